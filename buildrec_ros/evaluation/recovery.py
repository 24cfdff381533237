"""Measures that need a recording's stamps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from buildrec_ros.evaluation.trials import Outcome, Trial

PAUSE_S = 60.0
JUMP_M = 5.0
JUMP_SPEED_M_S = 30.0


@dataclass(frozen=True)
class Delay:
    """Until the first right answer. A right answer at once takes one frame and no seconds."""

    frames: int
    seconds: float


def judged_seconds(trials: Sequence[Trial]) -> float:
    """How long the recording ran with ground truth, without pauses and steps back of the clock."""
    return sum(_step_s(a, b) or 0.0 for a, b in pairwise(trials) if b.truth is not None)


def recovery_delays(trials: Sequence[Trial]) -> list[Delay | None]:
    """One for each encounter with a landmark; None if it passed without a right answer."""
    return [_delay(encounter) for encounter in _encounters(trials)]


def _encounters(trials: Sequence[Trial]) -> Iterator[list[Trial]]:
    """Unbroken runs of frames that show the same landmark."""
    run: list[Trial] = []
    for trial in trials:
        if trial.truth is None or trial.stamp_ns is None:
            continue
        if run and not _continues(run[-1], trial):
            yield run
            run = []
        if trial.truth:
            run.append(trial)
    if run:
        yield run


def _continues(before: Trial, after: Trial) -> bool:
    step_s = _step_s(before, after)
    if step_s is None or set(before.truth or ()).isdisjoint(after.truth or ()):
        return False
    if before.true_position and after.true_position:
        moved_m = math.dist(before.true_position, after.true_position)
        return moved_m <= max(JUMP_M, JUMP_SPEED_M_S * step_s)
    return True


def _delay(encounter: Sequence[Trial]) -> Delay | None:
    seconds = 0.0
    for index, trial in enumerate(encounter):
        seconds += _step_s(encounter[max(index - 1, 0)], trial) or 0.0
        if trial.outcome is Outcome.RIGHT:
            return Delay(index + 1, seconds)
    return None


def _step_s(before: Trial, after: Trial) -> float | None:
    """The time between two frames, or None across a break in the recording."""
    if before.stamp_ns is None or after.stamp_ns is None:
        return None
    step_s = (after.stamp_ns - before.stamp_ns) / 1e9
    return step_s if 0 <= step_s <= PAUSE_S else None
