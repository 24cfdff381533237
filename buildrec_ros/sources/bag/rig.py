"""Finding where a bag's poses come from, and which body carries the camera."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from buildrec_ros.errors import InputError
from buildrec_ros.sources.bag.options import TF_POSES, BagOptions
from buildrec_ros.sources.bag.reader import TF_MESSAGE, Bag
from buildrec_ros.sources.bag.topics import named_topic, topics_of
from buildrec_ros.sources.tf import TransformTree, frame_name

ODOMETRY = "nav_msgs/msg/Odometry"
POSE_TYPES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
    ODOMETRY,
)
BASE_FRAMES = ("base_footprint", "base_link")
DEFAULT_MAP_FRAME = "map"
SURVEY_NS = 10 * 10**9
# Commands to the robot and our own answers: poses, but no record of where it was.
_NOT_A_TRACK = ("initialpose", "goal_pose", "goal", "current_goal", "set_pose", "landmark_pose")


@dataclass(frozen=True)
class PoseSource:
    """`topic`, or TF, gives the pose of `body` in `frame`. `body_guessed`: nothing names it."""

    topic: str
    frame: str
    body: str
    body_guessed: bool = False


def is_odometry(frame: str) -> bool:
    return "odom" in frame.lower()


def tf_topics(bag: Bag, static: bool) -> list[str]:
    return [t for t in topics_of(bag, [TF_MESSAGE]) if t.endswith("_static") == static]


def static_tree(bag: Bag) -> TransformTree:
    """The fixed transforms, which hold for the whole bag wherever in it they were recorded."""
    tree = TransformTree()
    for record in bag.records(tf_topics(bag, static=True)):
        with suppress(InputError):
            tree.add(bag.decode(record), static=True)
    return tree


def base_frame_of(chain: list[str], options: BagOptions) -> str:
    """The robot's base among the camera's ancestors, or "" if none has a usual name."""
    return frame_name(options.base_frame) or next((f for f in BASE_FRAMES if f in chain), "")


def find_pose_source(bag: Bag, camera_frame: str, options: BagOptions) -> PoseSource | None:
    """The source that the user named, or else the only one in a lasting frame, or the only one."""
    if options.pose_topic not in ("", TF_POSES):
        topic = named_topic(bag, options.pose_topic, POSE_TYPES, "poses")
        tree = _survey(bag, camera_frame, options, whole=False)
        return _from_topic(bag, topic, tree.ancestors(camera_frame), options)
    tree = _survey(bag, camera_frame, options, whole=True)
    from_tf = _from_tf(tree, camera_frame, options)
    if options.pose_topic:
        if from_tf is None:
            chain = " < ".join(tree.ancestors(camera_frame))
            raise InputError(f"TF in bag {bag.path} does not move the camera; it knows: {chain}")
        return from_tf
    topics = [t for t in topics_of(bag, POSE_TYPES) if t.rpartition("/")[2] not in _NOT_A_TRACK]
    sources = [_from_topic(bag, t, tree.ancestors(camera_frame), options) for t in topics]
    if from_tf:
        if [source.frame for source in sources] == [from_tf.frame] and is_odometry(from_tf.frame):
            return from_tf  # a driver sends the same odometry both ways
        sources.append(from_tf)
    wanted = [source for source in sources if source.frame == frame_name(options.map_frame)]
    sources = wanted or [source for source in sources if not is_odometry(source.frame)] or sources
    if len(sources) > 1:
        raise InputError(
            f"bag {bag.path} has several sources of poses; choose one with --pose-topic: "
            + ", ".join(f"{source.topic} (in '{source.frame}')" for source in sources)
        )
    return sources[0] if sources else None


def find_odometry(
    bag: Bag, camera_frame: str, options: BagOptions, topic: str = ""
) -> PoseSource | None:
    """Wheel odometry: the named topic, or else TF's, or else a topic's in an odometry frame."""
    if topic:
        return _from_topic(bag, named_topic(bag, topic, [ODOMETRY], "odometry"), [""], BagOptions())
    tree = _survey(bag, camera_frame, BagOptions(), whole=False)
    for chain in map(tree.ancestors, (camera_frame, options.base_frame, *BASE_FRAMES)):
        for below, frame in pairwise(chain):
            if is_odometry(frame) and tree.moves(below):
                return PoseSource(TF_POSES, frame, base_frame_of(chain, options) or below)
    return find_odometry_topic(bag)


def find_odometry_topic(bag: Bag) -> PoseSource | None:
    """The nav_msgs/Odometry in an odometry frame that has the shortest name."""
    sources = [_from_topic(bag, each, [""], BagOptions()) for each in topics_of(bag, [ODOMETRY])]
    smooth = [source for source in sources if is_odometry(source.frame) and source.body]
    return min(smooth, key=lambda source: len(source.topic), default=None)


def _survey(bag: Bag, camera_frame: str, options: BagOptions, whole: bool) -> TransformTree:
    """The shape of the tree. A localiser may join the map to it at any time in the bag."""
    tree, end_ns = static_tree(bag), None
    goal = frame_name(options.map_frame) or DEFAULT_MAP_FRAME
    for record in bag.records(tf_topics(bag, static=False)):
        end_ns = end_ns or record.time_ns + SURVEY_NS
        with suppress(InputError):
            tree.add(bag.decode(record))
        if goal in tree.ancestors(camera_frame) or (record.time_ns > end_ns and not whole):
            break
    return tree


def _from_tf(tree: TransformTree, camera_frame: str, options: BagOptions) -> PoseSource | None:
    body = camera_frame
    if options.camera_mounting:
        known = [frame for frame in BASE_FRAMES if len(tree.ancestors(frame)) > 1]
        body = base_frame_of(known, options)
    chain = tree.ancestors(body)
    named = frame_name(options.map_frame) or DEFAULT_MAP_FRAME
    frame = named if named in chain else chain[-1]
    # A chain that ends at the base is a mounting, even if it pans or comes on the moving topic.
    if frame in BASE_FRAMES or not any(map(tree.moves, chain[: chain.index(frame)])):
        return None
    return PoseSource(TF_POSES, frame, body)


def _from_topic(bag: Bag, topic: str, chain: list[str], options: BagOptions) -> PoseSource:
    first = bag.first(topic)
    frame = frame_name(first.header.frame_id) or DEFAULT_MAP_FRAME
    if body := frame_name(options.base_frame or getattr(first, "child_frame_id", "")):
        return PoseSource(topic, frame, body)
    outside = (frame, DEFAULT_MAP_FRAME, "world", "earth")
    on_robot = [each for each in chain[1:] if each not in outside and not is_odometry(each)]
    body = base_frame_of(chain, options) or [chain[0], *on_robot][-1]
    return PoseSource(topic, frame, body, body_guessed=True)
