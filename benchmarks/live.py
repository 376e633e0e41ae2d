"""The live nodes under a 30 Hz 640×480 camera, in the rendered town.

The target is `pose` at 14 Hz, with 95% of the poses resting on an image under 150 ms old.
The camera and the listener run on the same cores as the nodes.
"""

import argparse
import tempfile
from pathlib import Path

from vislocal_ros.nodes.environment import require_ros

CAMERA_HZ = 30.0
SPEED_M_S = 3.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60.0, help="the route lasts about 90")
    parser.add_argument("--config", default="", help="settings for the nodes, as YAML")
    arguments = parser.parse_args()

    require_ros()
    from vislocal_ros.nodes.demo import repeat_town, teach_town
    from vislocal_ros.nodes.rig import localizing
    from vislocal_ros.nodes.ticks import as_text, figures

    with tempfile.TemporaryDirectory() as scratch:
        map = teach_town(Path(scratch))
        frames = round(arguments.seconds * CAMERA_HZ)
        night, truth = repeat_town(Path(scratch), SPEED_M_S / CAMERA_HZ, CAMERA_HZ, frames)
        with localizing(map.path, config=arguments.config) as rig:
            ticks = rig.play(night)
    # A machine that cannot keep up the camera's rate would flatter the nodes.
    achieved_hz = (ticks[-1].frame - ticks[0].frame) / (ticks[-1].heard - ticks[0].heard)
    camera = f"640×480 at {achieved_hz:.1f} Hz, {len(truth)} images"
    print(as_text({"Camera": camera} | figures(ticks, truth)))


if __name__ == "__main__":
    main()
