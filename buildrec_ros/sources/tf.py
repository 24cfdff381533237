"""A transform tree like tf2's buffer, with no need of ROS."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Transform, is_unit
from buildrec_ros.sources.frames import stamp_ns

MAX_GAP_S = 2.0
JUMP_TOLERANCE_NS = 500_000_000
MAX_SAMPLES = 20_000
MAX_FRAMES = 10_000

Sample = tuple[float, ...]
"""x, y, z, qx, qy, qz, qw."""


class TransformError(InputError):
    """Two frames are not connected, or not at that time."""


def frame_name(frame_id: str) -> str:
    """A frame's name without the leading slash of early ROS 1."""
    return frame_id.removeprefix("/")


@dataclass
class _Link:
    """The poses of a frame in its parent, in order of time. A static link has one."""

    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)


class TransformTree:
    """Keeps the last `history_s` of each moving frame."""

    def __init__(self, history_s: float = 10.0) -> None:
        self._history_ns = round(history_s * 1e9)
        self._links: dict[str, _Link] = {}

    def add(self, message: Any, static: bool = False) -> None:
        """Take in a tf2_msgs/TFMessage, or anything of that shape."""
        for each in message.transforms:
            pose = each.transform
            self.add_pose(each.header, each.child_frame_id, pose.translation, pose.rotation, static)

    def add_pose(
        self, header: Any, child: str, position: Any, orientation: Any, static: bool = False
    ) -> None:
        """Take in the pose of `child` in the header's frame. As in tf2, a void one is ignored."""
        parent, child = frame_name(header.frame_id), frame_name(child)
        p, q = position, orientation
        sample = (p.x, p.y, p.z, q.x, q.y, q.z, q.w)
        usable = math.hypot(*sample[:3]) < 1e9 and is_unit(sample[3:])
        if not (usable and parent and child and parent != child):
            return
        stamp = stamp_ns(header.stamp)
        link = self._links.get(child)
        if link is None and len(self._links) >= MAX_FRAMES:
            return
        if (
            link is None
            or static
            or link.static
            or link.parent != parent
            or stamp < link.stamps[-1] - MAX_GAP_S * 1e9  # the clock jumped back
        ):
            link = self._links[child] = _Link(parent, static)
        at = bisect_left(link.stamps, stamp)
        end = at + (link.stamps[at : at + 1] == [stamp])
        link.stamps[at:end], link.samples[at:end] = [stamp], [sample]
        old = bisect_left(link.stamps, link.stamps[-1] - self._history_ns)
        old = max(old, len(link.stamps) - MAX_SAMPLES)
        del link.stamps[:old], link.samples[:old]

    def forget_after(self, time_ns: int) -> None:
        """The clock has jumped back to this time: drop the frames that have yet to follow it."""
        self._links = {
            child: link
            for child, link in self._links.items()
            if link.static or link.stamps[-1] <= time_ns + JUMP_TOLERANCE_NS
        }

    def ancestors(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame_name(frame)]
        while (link := self._links.get(chain[-1])) and link.parent not in chain:
            chain.append(link.parent)
        return chain

    def moves(self, frame: str) -> bool:
        """Whether the frame hangs from its parent by a transform that is not static."""
        link = self._links.get(frame_name(frame))
        return link is not None and not link.static

    def lookup(self, target: str, source: str, time_ns: int | None = None) -> Transform:
        """`target_from_source` at that time, or from the newest transforms. Never extrapolated."""
        up, down = self.ancestors(source), self.ancestors(target)
        common = next((frame for frame in up if frame in down), None)
        if common is None:
            raise TransformError(f"TF does not connect '{source}' to '{target}'")
        common_from_source = self._chain(up[: up.index(common)], time_ns)
        return self._chain(down[: down.index(common)], time_ns).inverse() @ common_from_source

    def fixed_to(self, frame: str) -> list[Transform]:
        """The poses, in this frame, of all that static transforms join to it."""

        def body(each: str) -> str:
            return next(
                (f for f in self.ancestors(each) if self.moves(f)), self.ancestors(each)[-1]
            )

        ours = body(frame)
        return [self.lookup(frame, each) for each in {ours, *self._links} if body(each) == ours]

    def odometry(self, base: str, map_frame: str) -> tuple[str, int] | None:
        """The frame in which odometry moves the base, and the newest time that it is known for.

        That is the root short of the map, whose link jumps whenever a localiser changes its mind.
        """
        chain = list(takewhile(lambda frame: frame != map_frame, self.ancestors(base)))
        stamps = [self._links[frame].stamps[-1] for frame in chain[:-1] if self.moves(frame)]
        return (chain[-1], min(stamps)) if stamps else None

    def has_parent(self, frame: str, since_ns: int) -> bool:
        """Whether a static transform, or one stamped since then, gives the frame a parent."""
        link = self._links.get(frame)
        return link is not None and (link.static or link.stamps[-1] >= since_ns)

    def _chain(self, frames: list[str], time_ns: int | None) -> Transform:
        result = Transform.identity()
        for frame in frames:
            result = _pose_at(frame, self._links[frame], time_ns) @ result
        return result


def _pose_at(frame: str, link: _Link, time_ns: int | None) -> Transform:
    if link.static or time_ns is None:
        return _transform(link.samples[-1])
    at = bisect_left(link.stamps, time_ns)
    if link.stamps[at : at + 1] == [time_ns]:
        return _transform(link.samples[at])
    what = f"the pose of '{frame}' in '{link.parent}' at {time_ns / 1e9:.3f} s is unknown"
    if not 0 < at < len(link.stamps):
        first, last = link.stamps[0] / 1e9, link.stamps[-1] / 1e9
        raise TransformError(f"{what}: there are poses from {first:.3f} to {last:.3f} s")
    start, end = link.stamps[at - 1 : at + 1]
    if end - start > MAX_GAP_S * 1e9:
        raise TransformError(f"{what}: it falls in a gap of {(end - start) / 1e9:.1f} s")
    before, after = map(_transform, link.samples[at - 1 : at + 1])
    return before.interpolate(after, (time_ns - start) / (end - start))


def _transform(sample: Sample) -> Transform:
    return Transform.from_pose(sample[:3], sample[3:])
