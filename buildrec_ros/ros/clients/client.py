"""A plain node for the commands that talk to the recognizer."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock

from buildrec_ros.ros.messages import to_stamp

POLL_S = 0.02


class Client:
    """Owns the simulated clock. Callbacks run only inside `wait`, on the caller's thread."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.clock = node.create_publisher(Clock, "/clock", 10)
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def set_time(self, time_ns: int) -> None:
        self.clock.publish(Clock(clock=to_stamp(time_ns)))

    def wait(self, done: Callable[[], object], timeout_s: float) -> bool:
        """Whether `done` came true in time."""
        deadline = time.monotonic() + timeout_s
        while not done():
            if (left_s := deadline - time.monotonic()) <= 0:
                return False
            self._executor.spin_once(min(left_s, POLL_S))
        return True

    def pause(self, seconds: float) -> None:
        self.wait(lambda: False, seconds)


@contextmanager
def connected(name: str, namespace: str = "", ros_args: Sequence[str] = ()) -> Iterator[Client]:
    """A client in a context of its own. Ctrl-C stays Python's KeyboardInterrupt."""
    context = rclpy.Context()
    rclpy.init(
        args=["--ros-args", *ros_args],
        context=context,
        signal_handler_options=SignalHandlerOptions.NO,
    )
    with ExitStack() as stack:
        stack.callback(context.shutdown)
        node = Node(name, namespace=namespace, context=context)
        stack.callback(node.destroy_node)  # or its latched topics would outlive it
        yield Client(node)
