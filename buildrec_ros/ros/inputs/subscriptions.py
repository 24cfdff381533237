"""Subscriptions whose messages stay in DDS until they are wanted.

A message that a newer one replaces there is never copied or deserialised, and costs Python nothing.
"""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from buildrec_ros.ros.internals import no_qos_warnings, take_waiting


class Gate(ReentrantCallbackGroup):
    """The executor serves this group's subscriptions only while it `is_open`."""

    def __init__(self, is_open: bool) -> None:
        super().__init__()
        self.is_open = is_open

    def can_execute(self, entity: Any) -> bool:
        return self.is_open


def deferred(node: Node, message_type: type, topic: str, qos: QoSProfile) -> Subscription:
    """A subscription that only `take_waiting` reads."""
    gate = Gate(is_open=False)
    return node.create_subscription(message_type, topic, lambda _: None, qos, callback_group=gate)


class MatchedSubscription:
    """A subscription to the newest message of a topic, with the QoS that its publishers offer.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort one loses
    most large images. With `latched`, it also gets what was published before it came.
    """

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        callback: Callable[..., None],
        gate: Gate,
        latched: bool = False,
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self.publishers, self.depth = 0, 1
        self.subscription: Subscription | None = None
        self._node, self._type, self._name = node, message_type, topic
        self._callback, self._gate, self._latched = callback, gate, latched

    def follow(self) -> None:
        """Subscribe, or subscribe anew if the publishers have changed."""
        offers = [end.qos_profile for end in self._node.get_publishers_info_by_topic(self.topic)]
        self.publishers = len(offers)
        wanted = QoSProfile(depth=self.depth)
        if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers):
            wanted.reliability = ReliabilityPolicy.BEST_EFFORT
        elif self._latched and {o.durability for o in offers} == {DurabilityPolicy.TRANSIENT_LOCAL}:
            wanted.durability = DurabilityPolicy.TRANSIENT_LOCAL
        if self.subscription is None or self.subscription.qos_profile != wanted:
            self.close()
            self.subscription = self._node.create_subscription(
                self._type,
                self._name,
                self._callback,
                wanted,
                callback_group=self._gate,
                # rclpy would warn of the mismatch that the next call mends.
                event_callbacks=no_qos_warnings(),
            )

    def waiting(self) -> list[Any]:
        return list(take_waiting(self.subscription)) if self.subscription else []

    def newest(self) -> Any:
        """The message that waits behind a closed gate, or None."""
        return next(reversed(self.waiting()), None)

    def close(self) -> None:
        if self.subscription is not None:
            self._node.destroy_subscription(self.subscription)
            self.subscription = None
