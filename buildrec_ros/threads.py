"""How many cores the work may take, and sharing it between them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack
from functools import cache, partial
from threading import Lock
from typing import TypeVar

import cv2
import numpy as np
from threadpoolctl import LibController, ThreadpoolController, threadpool_limits

from buildrec_ros.arrays import Array

Item = TypeVar("Item")
Result = TypeVar("Result")
SCRATCH_BYTES = 24_000_000
_helping = Lock()


def limit_threads(count: int) -> None:
    """Keep recognition in this process to `count` threads; 0 allows every core."""
    count = count or len(os.sched_getaffinity(0))
    cv2.setNumThreads(count)
    threadpool_limits(count)


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse.

    That saves an image a fifth of its time in page faults. See M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(SCRATCH_BYTES, np.uint8)


class _SerialAlgebra(ContextDecorator):
    """A frame's matrices are too small to share out, and waiting BLAS threads spin.

    The limit is the whole process's, so the first thread in sets it and the last one out lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0
        self._limited: list[tuple[LibController, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                counts = ((each, each.get_num_threads()) for each in _libraries().lib_controllers)
                self._limited = [(library, count) for library, count in counts if count != 1]
                for library, _ in self._limited:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, count in self._limited:
                    library.set_num_threads(count)


serial_algebra = _SerialAlgebra()


def side_by_side(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run the first task here and, if a second core may be used and is free, the others on it."""
    if len(tasks) < 2 or cv2.getNumThreads() < 2 or not _helping.acquire(blocking=False):
        return [task() for task in tasks]
    try:
        others = _helper(os.getpid()).submit(lambda: [task() for task in tasks[1:]])
        return [tasks[0](), *others.result()]
    finally:
        _helping.release()


def by_halves(function: Callable[..., Array], *arrays: Array) -> Array:
    """Apply a function that treats each row by itself to both halves of the arrays at once."""
    halves = zip(*(np.array_split(array, 2) for array in arrays), strict=True)
    return np.concatenate(side_by_side([partial(function, *half) for half in halves]))


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on one thread for each usable core, holding only a few items at a time."""
    keep_freed_memory()
    workers = len(os.sched_getaffinity(0))
    pending: deque[Future[Result]] = deque()
    with threadpool_limits(1), ExitStack() as stack:
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@cache
def _helper(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since a thread does not outlive a fork."""
    return ThreadPoolExecutor(1)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
