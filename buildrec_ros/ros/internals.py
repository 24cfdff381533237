"""All that the node needs of rclpy beyond its public interface. It holds from Humble to Kilted."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode
from rclpy.subscription import Subscription, SubscriptionEventCallbacks


def take_waiting(subscription: Subscription) -> Iterator[Any]:
    """The messages that wait in DDS, oldest first, and those that come meanwhile, up to a limit."""
    for _ in range(2 * subscription.qos_profile.depth):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        yield taken[0]


def numbered(callback: Callable[[Any, int | None], None]) -> Callable[..., None]:
    """A subscription's callback that passes on each message's sequence number, where there is one.

    Jazzy gives it to a callback whose signature needs two arguments. Humble always gives one.
    """

    @wraps(lambda message, delivery: None)
    def receive(message: Any, delivery: dict[str, Any] | None = None) -> None:
        callback(message, (delivery or {}).get("publication_sequence_number"))

    return receive


def no_qos_warnings() -> SubscriptionEventCallbacks:
    """The module that defines this class has another name in Humble."""
    return SubscriptionEventCallbacks(use_default_callbacks=False)


class SturdyLifecycleNode(LifecycleNode):
    """rclpy's own dies of a transition that it cannot make, as when a manager configures a node
    that has started itself."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        service = next(each for each in self.services if each.srv_type is ChangeState)
        self._change_state, service.callback = service.callback, self._try_to_change_state

    def _try_to_change_state(
        self, request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        try:
            return self._change_state(request, response)
        except RuntimeError:
            self.get_logger().warning(f"transition {request.transition.id} is not possible now")
            return ChangeState.Response(success=False)
