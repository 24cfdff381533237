"""Telling a late frame from a clock that jumped back, as when a bag loops."""

from enum import Enum, auto

MAX_LATENESS_NS = 10**9


class Order(Enum):
    NEXT = auto()
    LATE = auto()
    JUMPED_BACK = auto()
    NEW_SEQUENCE = auto()


class Timeline:
    """Follows the stamps of one camera."""

    def __init__(self) -> None:
        self._newest_ns: int | None = None
        self._late_ns: int | None = None
        self._sequence = ""

    def place(self, stamp_ns: int, sequence: str = "") -> Order:
        """Where a frame falls. One a little in the past is late, unless time runs on from there."""
        if self._newest_ns is not None and sequence != self._sequence:
            order = Order.NEW_SEQUENCE
        elif self._newest_ns is None or stamp_ns >= self._newest_ns:
            order = Order.NEXT
        elif self._newest_ns - stamp_ns > MAX_LATENESS_NS or (
            self._late_ns is not None and stamp_ns > self._late_ns
        ):
            order = Order.JUMPED_BACK
        else:
            self._late_ns = stamp_ns
            return Order.LATE
        self._newest_ns, self._late_ns, self._sequence = stamp_ns, None, sequence
        return order
