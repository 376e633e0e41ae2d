"""What `place_node` does: images in, observations and vision-only poses out."""

import logging
from functools import cached_property

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2

from vislocal_ros.config import Config
from vislocal_ros.errors import ImageError
from vislocal_ros.fusion.estimate import State
from vislocal_ros.fusion.fusion import Fusion
from vislocal_ros.maps.map import Map
from vislocal_ros.nodes import graph
from vislocal_ros.nodes.camera_input import CameraInput
from vislocal_ros.nodes.messages import estimate_to_message, now, observation_to_cloud, seconds
from vislocal_ros.nodes.newest import on_newest
from vislocal_ros.nodes.ports import Ports
from vislocal_ros.place.recognizer import PlaceRecognizer
from vislocal_ros.sources.image_messages import decode_image_message

log = logging.getLogger(__name__)


class PlaceWork:
    def __init__(self, node: Node, map: Map, config: Config) -> None:
        self._node, self._map, self._config = node, map, config
        self._recognizer = PlaceRecognizer(map, config)

    def start(self, ports: Ports) -> None:
        self._observations = ports.publisher(PointCloud2, graph.OBSERVATION)
        self._poses = ports.publisher(PoseWithCovarianceStamped, graph.PLACE_POSE)
        offer = ports.enter_context(on_newest(self._observe, self._config.node.max_rate_hz))
        CameraInput(self._node, ports, graph.IMAGE, lambda image: offer((image, now(self._node))))

    @cached_property
    def _single_shot(self) -> Fusion:
        return Fusion(self._map, self._config.fusion)

    def _observe(self, arrival: tuple[Image, float]) -> None:
        message, received = arrival
        try:
            image = decode_image_message(message)
        except ImageError as error:
            log.warning("Skipped an image: %s.", error)
            return
        stamp = message.header.stamp
        observation = self._recognizer.observe(image, seconds(stamp))
        self._observations.publish(observation_to_cloud(observation, self._map, stamp, received))
        if self._poses.get_subscription_count():
            self._single_shot.forget()
            self._single_shot.observe(observation)
            estimate = self._single_shot.estimate(observation.stamp)
            if estimate.state is State.TRACKING:
                self._poses.publish(estimate_to_message(estimate, self._map, stamp))
