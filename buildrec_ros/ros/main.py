"""Runs the recognizer node until it is told to stop."""

import logging
import os
import signal
import sys
import threading
import traceback

from buildrec_ros.errors import BuildrecError
from buildrec_ros.ros.installation import require_ros

EXIT_ERROR = 2
GRACE_S = 1.5


def main() -> int:
    logging.basicConfig(format="recognizer: %(message)s")
    stop = _stop_on_signal()
    try:
        _run(stop)
    except BuildrecError as error:
        print(f"recognizer: {error}", file=sys.stderr)
        return EXIT_ERROR
    return 0


def _run(stop: threading.Event) -> None:
    require_ros()
    import rclpy

    from buildrec_ros.ros.node import RecognizerNode
    from buildrec_ros.ros.parameters import typed_parameters

    try:
        rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    except RuntimeError as error:  # arguments or a parameter file that cannot be parsed
        raise BuildrecError(" ".join(str(error).split())) from error
    node = RecognizerNode(typed_parameters(sys.argv))
    try:
        node.autostart()
        executor = rclpy.get_global_executor()
        executor.add_node(node)
        while not stop.is_set():
            try:
                executor.spin_once()
            except BuildrecError as error:  # a damaged view, met while drawing
                node.get_logger().error(str(error), throttle_duration_sec=5)
            except Exception:  # one callback must not take the robot's node down
                node.get_logger().error(traceback.format_exc(), throttle_duration_sec=5)
    finally:
        node.destroy_node()
        rclpy.shutdown()


def _stop_on_signal() -> threading.Event:
    """An exception thrown into rclpy at any point would leave tracebacks, so signals set a flag."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        stop.set()
        # The node writes no file, so a slow frame or a long load may be cut off.
        deadline = threading.Timer(GRACE_S, os._exit, [0])
        deadline.daemon = True
        deadline.start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


if __name__ == "__main__":
    sys.exit(main())
