"""Publishes a recording as a camera."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from statistics import median

from rclpy.context import Context
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from sensor_msgs.msg import Image

from vislocal_ros.errors import InputError
from vislocal_ros.nodes.messages import image_to_message, seconds
from vislocal_ros.progress import track
from vislocal_ros.sources.recording import DEFAULT_RATE_HZ, Recording

_DISCOVERY_S = 2.0
_SETTLE_S = 0.5
"""A subscriber learns of the match later than we do, and misses what comes before."""


@contextmanager
def plain_node(name: str, namespace: str = "") -> Iterator[Node]:
    """In a context of its own, which leaves signals to Python and writes no log file."""
    context = Context()
    try:
        context.init(["--ros-args", "--disable-external-lib-logs"])
        node = Node(name, namespace=namespace, context=context)
    except RuntimeError as error:
        raise InputError(f"ROS cannot start: {error}") from error
    try:
        yield node
    finally:
        node.destroy_node()
        context.try_shutdown()


class Camera:
    """Reliable, which serves best-effort subscribers too."""

    def __init__(self, node: Node, topic: str) -> None:
        self._clock = node.get_clock()
        try:
            self.publisher = node.create_publisher(Image, topic, 2)
        except (InvalidTopicNameException, ValueError) as error:
            raise InputError(
                f"{topic!r} is not a topic name. Give one like /camera/image."
            ) from error

    def play(self, recording: Recording) -> Iterator[tuple[int, float]]:
        """At the recording's pace. Yields each frame's number and stamp as it is published."""
        frames = recording.frames
        gaps = [after.stamp - before.stamp for before, after in pairwise(frames)]
        gaps.append(median(gaps or [1 / DEFAULT_RATE_HZ]))
        recording.unreadable = 0
        due = time.monotonic()
        for number, frame in enumerate(track(frames, "Replaying")):
            if (image := recording.read(frame)) is not None:
                message = image_to_message(image)
                time.sleep(max(due - time.monotonic(), 0))
                message.header.stamp = self._clock.now().to_msg()
                self.publisher.publish(message)
                yield number, seconds(message.header.stamp)
            # After a stall it goes on from there, with no burst to catch up.
            due = max(due + gaps[number], time.monotonic())
        recording.check_any_read()
        time.sleep(max(due - time.monotonic(), 0))


def replay(recording: Recording, topic: str, loop: bool) -> None:
    with plain_node("replay") as node:
        camera = Camera(node, topic)
        deadline = time.monotonic() + _DISCOVERY_S
        while not camera.publisher.get_subscription_count() and time.monotonic() < deadline:
            time.sleep(0.05)
        time.sleep(_SETTLE_S)
        while list(camera.play(recording)) and loop:
            pass
        camera.publisher.wait_for_all_acked(Duration(seconds=1))
