"""Timing a frame's stages."""

import time


class Stopwatch:
    """Charges the time since the last lap to a named stage."""

    def __init__(self) -> None:
        self.stage_ms: dict[str, float] = {}
        self._start = self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.stage_ms[stage] = self.stage_ms.get(stage, 0.0) + 1000 * (now - self._last)
        self._last = now

    @property
    def total_ms(self) -> float:
        return 1000 * (time.perf_counter() - self._start)
