"""A rendered town with exact poses, for the demo, the tests and training."""

from vislocal_ros.simulation.camera import Pinhole
from vislocal_ros.simulation.looks import LOOKS
from vislocal_ros.simulation.recording import record
from vislocal_ros.simulation.renderer import Renderer, View
from vislocal_ros.simulation.route import drive
from vislocal_ros.simulation.town import Town

__all__ = ["LOOKS", "Pinhole", "Renderer", "Town", "View", "drive", "record"]
