"""What `fusion_node` does: observations in, `state` and `pose` out at a steady rate."""

import logging
import time
from dataclasses import dataclass

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from vislocal_ros.config import Config
from vislocal_ros.errors import InputError
from vislocal_ros.fusion.fusion import Fusion
from vislocal_ros.maps.map import Map
from vislocal_ros.nodes import graph
from vislocal_ros.nodes.age import StampAge
from vislocal_ros.nodes.messages import cloud_to_observation, estimate_to_message, now, seconds
from vislocal_ros.nodes.ports import Ports

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sighting:
    """When an image was taken: by its stamp, by the node's clock and by the steady clock."""

    stamp: Time
    ros_s: float
    steady_s: float


class FusionWork:
    def __init__(self, node: Node, map: Map, config: Config) -> None:
        self._node, self._map, self._config = node, map, config
        self._fusion = Fusion(map, config.fusion)
        self._since_taken = StampAge(config.node.other_clock_s)
        self._since_received = StampAge(config.node.other_clock_s)
        self._latest = _Sighting(Time(), 0.0, 0.0)

    def start(self, ports: Ports) -> None:
        self._state = ports.publisher(String, graph.STATE)
        self._pose = ports.publisher(PoseWithCovarianceStamped, graph.POSE)
        ports.subscribe(PointCloud2, graph.OBSERVATION, self._observe)
        ports.every(1 / self._config.node.pose_rate_hz, self._publish)

    def _observe(self, cloud: PointCloud2) -> None:
        try:
            observation, received = cloud_to_observation(cloud, self._map)
        except InputError as error:
            log.warning("Dropped an observation: %s.", error)
            return
        ros_s, steady_s = now(self._node), time.monotonic()
        # Whatever the camera's stamps say, an image is older than its arrival at `place_node`.
        age = max(
            self._since_taken(observation.stamp, ros_s), self._since_received(received, ros_s)
        )
        if age > self._config.fusion.uncertain_after_s:
            log.warning(
                "Images are %.1f s old by their stamps, too old for `tracking`. If they are not "
                "late, synchronize the clocks, set use_sim_time, or lower node.other_clock_s.",
                min(age, abs(ros_s - observation.stamp)),
            )
        self._fusion.observe(observation)
        self._latest = _Sighting(cloud.header.stamp, ros_s - age, steady_s - age)

    def _publish(self) -> None:
        latest = self._latest
        # The node's clock may stop or jump back; in a fast simulation it outruns the steady one.
        age = max(now(self._node) - latest.ros_s, time.monotonic() - latest.steady_s)
        estimate = self._fusion.estimate(seconds(latest.stamp) + age)
        self._state.publish(String(data=estimate.state.value))
        if estimate.pose:
            self._pose.publish(estimate_to_message(estimate, self._map, latest.stamp))
