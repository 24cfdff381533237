import pytest

from buildrec_ros.tracking.timeline import Order, Timeline

NEXT, LATE, BACK = Order.NEXT, Order.LATE, Order.JUMPED_BACK


@pytest.mark.parametrize(
    ("stamps_s", "expected"),
    [
        ([0, 0, 0], [NEXT, NEXT, NEXT]),
        ([5, 5.2, 5.1, 5.3], [NEXT, NEXT, LATE, NEXT]),
        ([5, 9, 5, 5.1], [NEXT, NEXT, BACK, NEXT]),
        ([5, 5.5, 5, 5.1, 5.2], [NEXT, NEXT, LATE, BACK, NEXT]),
    ],
    ids=["unstamped camera", "one late frame", "bag loops", "bag shorter than a second loops"],
)
def test_late_frames_are_told_from_jumps(stamps_s, expected):
    timeline = Timeline()
    assert [timeline.place(round(stamp * 1e9)) for stamp in stamps_s] == expected
