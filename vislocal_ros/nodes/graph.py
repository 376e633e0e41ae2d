"""Which nodes run and how they are wired, for the launch file, the demo and the tests alike.

Only the standard library is imported: `ros2 launch` may run under another Python than the nodes.
"""

import json
import sys
from dataclasses import dataclass

PACKAGE = "vislocal_ros"

IMAGE = "image"
OBSERVATION = "place/observation"
PLACE_POSE = "place/pose"
POSE = "pose"
STATE = "state"


@dataclass(frozen=True)
class Program:
    name: str
    """Of the executable, its module and its node."""
    namespace: str
    parameters: dict[str, str | bool | float]
    remappings: dict[str, str]

    def command(self) -> list[str]:
        """Starts it under this Python, with no need of `ros2` or a colcon build."""
        words = [sys.executable, "-m", f"{PACKAGE}.nodes.{self.name}", "--ros-args"]
        for old, new in {"__ns": "/" + self.namespace.strip("/"), **self.remappings}.items():
            words += ["-r", f"{old}:={new}"]
        for key, value in self.parameters.items():
            # ROS reads the value as YAML, so a path needs its quotes.
            words += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
        return words


def localization(
    map: str,
    *,
    image: str = IMAGE,
    namespace: str = "",
    config: str = "",
    use_sim_time: bool = False,
) -> list[Program]:
    """image ─► place_node ─► place/observation ─► fusion_node ─► pose, state"""
    parameters: dict[str, str | bool | float] = {"map": map, "use_sim_time": use_sim_time}
    if config:
        parameters["config"] = config
    return [
        Program("place_node", namespace, parameters, {IMAGE: image}),
        Program("fusion_node", namespace, parameters, {}),
    ]
