"""The publishers, subscriptions and timers of an active node, closed together."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher

_DEPTH = 10


class Ports(ExitStack):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node = node
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)

    def publisher(self, kind: type, topic: str) -> Publisher:
        publisher = self._node.create_publisher(kind, topic, _DEPTH)
        self.callback(self._node.destroy_publisher, publisher)
        return publisher

    def subscribe(self, kind: type, topic: str, receive: Callable[[Any], None]) -> None:
        subscription = self._node.create_subscription(kind, topic, receive, _DEPTH)
        self.callback(self._node.destroy_subscription, subscription)

    def every(self, period_s: float, tick: Callable[[], None]) -> None:
        """On the steady clock, which goes on when simulated time stops or never starts."""
        timer = self._node.create_timer(period_s, tick, clock=self._steady)
        self.callback(self._node.destroy_timer, timer)
