"""The launch file, under the real `ros2 launch`."""

import os
import shutil
import subprocess

import pytest

from vislocal_ros import State
from vislocal_ros.nodes.environment import require_ros
from vislocal_ros.sources.recording import Recording


def test_the_launch_file_localizes(request, tmp_path):
    pytest.importorskip("launch_ros", reason="launch and launch_ros come only with a ROS install")
    prefix = ["ros2", "pkg", "prefix", "vislocal_ros"]
    if not shutil.which("ros2") or subprocess.run(prefix, capture_output=True).returncode:
        pytest.skip("`ros2` finds no vislocal_ros: build it with colcon and source the workspace")
    require_ros()
    from vislocal_ros.nodes.replay import Camera
    from vislocal_ros.nodes.rig import child, listening

    map = request.getfixturevalue("town_map")
    day = Recording(request.getfixturevalue("town_recordings") / "day")
    day.frames = day.frames[80:120]
    config, log = tmp_path / "config.yaml", tmp_path / "log"
    config.write_text("fusion: {uncertain_after_s: 5, lost_after_s: 10}")
    with listening() as rig, log.open("wb") as output:
        os.environ["ROS_LOG_DIR"] = str(tmp_path)
        rig.camera = Camera(rig.node, "front/image_raw")
        command = ["ros2", "launch", "--noninteractive", "vislocal_ros", "localize.launch.py"]
        command += [f"map:={map.path}", f"config:={config}", "image:=front/image_raw"]
        command += [f"namespace:={rig.node.get_namespace()}", "use_sim_time:=false"]
        with child(command, output) as rig.processes["launch"]:
            rig.wait_until_connected()
            ticks = rig.play(day)
    tracked = [tick for tick in ticks if tick.state is State.TRACKING]
    assert tracked
    for tick in tracked:
        assert tick.pose.as_array()[:2] == pytest.approx(
            map.keyframes.poses[80 + tick.frame, :2], abs=3
        )
    assert log.read_text().count("process has finished cleanly") == 2
