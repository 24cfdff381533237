"""Which views a database under construction holds, and under which landmarks."""

import logging
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count

import numpy as np

from buildrec_ros.database import codec
from buildrec_ros.database.facts import View

MAX_NAMESAKES = 16  # the latest views of one name, among which a repeated photograph is sought
_log = logging.getLogger(__name__)


class Roster:
    """`read` gives the view and the JPEG that were entered at an index.

    `labels` are the views' indices in `ids`, and `names` are hashes of their names.
    """

    def __init__(self, read: Callable[[int], tuple[View, bytes]]) -> None:
        self._read = read
        self.ids: dict[str, int] = {}
        self.labels: list[int] = []
        self.names: list[int] = []
        self._namesakes: dict[int, list[int]] = defaultdict(list)
        self._guesses: dict[str, str] = {}

    def enter(self, landmark: str, name_hash: int) -> None:
        self._namesakes[name_hash].append(len(self.labels))
        self.labels.append(self.ids.setdefault(landmark, len(self.ids)))
        self.names.append(name_hash)

    def admit(self, view: View, jpeg: bytes, guessed_from: str) -> View | None:
        """The view under its final id, or None if the very same one is there already."""
        holders = list(self._holders(view, jpeg))
        if guessed_from:
            if guessed_from not in self._guesses:
                self._guesses[guessed_from] = holders[0] if holders else self._free_id(view)
            view = replace(view, landmark=self._guesses[guessed_from])
        return None if view.landmark in holders else view

    def warn_of_respellings(self) -> None:
        """One building under two ids would rival itself, and never be recognized."""
        first_of: dict[str, str] = {}
        for key in self.ids:
            plain = " ".join(unicodedata.normalize("NFKC", key).casefold().split()).rstrip(".")
            if (first := first_of.setdefault(plain, key)) != key:
                _log.warning(
                    "%r and %r are two landmarks: if they are one building, spell them alike",
                    *(first, key),
                )

    def _holders(self, view: View, jpeg: bytes) -> Iterable[str]:
        """The landmarks that have this photograph, however an earlier release encoded it."""
        for index in self._namesakes[name_hash(view)][-MAX_NAMESAKES:]:
            other, other_jpeg = self._read(index)
            if _identity(other) == _identity(view) and _look_alike(jpeg, other_jpeg):
                yield other.landmark

    def _free_id(self, view: View) -> str:
        """Two files of one name need not show one building, so a guess joins no landmark."""
        if view.landmark not in self.ids:
            return view.landmark
        numbered = (f"{view.landmark}_{number}" for number in count(2))
        free = next(key for key in numbered if key not in self.ids)
        _log.warning(
            "%s becomes landmark %r, as there is a %r already. To join that, give --landmark",
            *(view.name, free, view.landmark),
        )
        return free


def name_hash(view: View) -> int:
    return zlib.crc32(view.name.encode(errors="surrogatepass"))


def _identity(view: View) -> bytes:
    return codec.encode_view(
        replace(view, landmark="", geotag=None, sequence="", pose_error=(0, 0), is_key_frame=False)
    )


def _look_alike(first: bytes, second: bytes) -> bool:
    if first == second:
        return True
    ours, theirs = (codec.thumbnail(codec.decode_image(jpeg)) for jpeg in (first, second))
    return bool(np.abs(ours - theirs).max() < codec.SAME_LEVELS)
