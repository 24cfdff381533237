"""Slow work that a callback awaits while frames are answered."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rclpy.node import Node
from rclpy.task import Future

Result = TypeVar("Result")


class Background:
    """Runs one task at a time, in order."""

    def __init__(self, node: Node) -> None:
        self._node, self._pool = node, ThreadPoolExecutor(1)

    async def run(self, task: Callable[[], Result]) -> Result:
        executor = self._node.executor
        assert executor
        done, work = Future(executor=executor), self._pool.submit(task)

        def wake(_: object) -> None:
            done.set_result(None)
            executor.wake()

        work.add_done_callback(wake)
        await done
        return work.result()
