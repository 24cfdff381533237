"""Measures that need a recording's stamps."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from buildrec_ros.evaluation.trials import Trial
from buildrec_ros.tracking.frame import Step
from buildrec_ros.tracking.timeline import Order

PAUSE_S = 60.0
JUMP_M = 5.0
JUMP_SPEED_M_S = 30.0

Verdict = Callable[[Trial], bool | None]


@dataclass(frozen=True)
class Delay:
    """Until the first right answer. A right answer at once takes one frame and no seconds."""

    frames: int
    seconds: float


class RecoveryJudge:
    """Judges the belief, and a relocalization asked for at the start of each encounter."""

    def __init__(self) -> None:
        self._last: Trial | None = None
        self._asked_ns = 0

    def __call__(self, step: Step, trial: Trial) -> Trial:
        if trial.stamp_ns is None or trial.truth is None:
            return trial
        if step.order in (Order.JUMPED_BACK, Order.NEW_SEQUENCE) or (
            trial.truth and not (self._last and _continues(self._last, trial))
        ):
            self._asked_ns = trial.stamp_ns
        self._last, believed, error = trial, step.belief.landmark_id, trial.pose_error
        return replace(
            trial,
            belief_right=believed in trial.truth if believed else None,
            seed_right=not error.wrong if error and step.may_seed(self._asked_ns) else None,
        )


def judged_seconds(trials: Sequence[Trial]) -> float:
    """How long the recording ran with ground truth, without pauses and steps back of the clock."""
    return sum(_step_s(a, b) or 0.0 for a, b in pairwise(trials) if b.truth is not None)


def recovery_delays(trials: Sequence[Trial], is_right: Verdict) -> list[Delay | None]:
    """One for each encounter with a landmark; None if it passed without a right answer."""
    return [_delay(encounter, is_right) for encounter in _encounters(trials)]


def longest_gap_s(trials: Sequence[Trial], is_right: Verdict) -> float:
    """The longest wait for a right answer, had the robot been kidnapped at the worst moment."""
    longest = 0.0
    for encounter in _encounters(trials):
        gap = 0.0
        for before, after in pairwise(encounter):
            gap = 0.0 if is_right(before) else gap + (_step_s(before, after) or 0.0)
            longest = max(longest, gap)
    return longest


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


def _delay(encounter: Sequence[Trial], is_right: Verdict) -> Delay | None:
    seconds = 0.0
    for index, trial in enumerate(encounter):
        seconds += _step_s(encounter[max(index - 1, 0)], trial) or 0.0
        if is_right(trial):
            return Delay(index + 1, seconds)
    return None


def _step_s(before: Trial, after: Trial) -> float | None:
    """The time between two frames, or None across a break in the recording."""
    if before.stamp_ns is None or after.stamp_ns is None:
        return None
    step_s = (after.stamp_ns - before.stamp_ns) / 1e9
    return step_s if 0 <= step_s <= PAUSE_S else None
