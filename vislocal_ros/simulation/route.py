"""A drive along the town's route."""

import numpy as np

from vislocal_ros.errors import InputError
from vislocal_ros.geometry import Floats, Pose
from vislocal_ros.simulation.town import Town

CAMERA_HEIGHT_M = 1.2
_LANE_M = -1.2  # left of the street's centre line
_TURN_RADIUS_M = 7.0
_WEAVE_M = 0.08  # amplitude of each of two waves
_SAMPLE_M = 0.05


def drive(town: Town, *, visit: int = 0, step_m: float = 1.0, offset_m: float = 0.0) -> list[Pose]:
    """The camera's poses, `step_m` apart, `offset_m` to the left of the usual line."""
    if not 0 < step_m < np.inf:
        raise InputError(f"A step of {step_m} m gets nowhere. Use a positive distance.")
    if not -1.5 <= offset_m <= 3.5:
        raise InputError(f"An offset of {offset_m} m hits parked cars. Use −1.5 to 3.5 m.")
    centre, along = _resample(_round_corners(np.array(town.waypoints)), _SAMPLE_M)
    rng = town.random("weave", visit)
    weave = sum(
        _WEAVE_M * np.sin(2 * np.pi * (along / rng.uniform(*wavelength_m) + rng.random()))
        for wavelength_m in ((18, 28), (40, 60))
    )
    heading = _heading(centre)
    left = np.column_stack([-np.sin(heading), np.cos(heading)])
    line = centre + left * np.reshape(_LANE_M + offset_m + weave, (-1, 1))
    samples, _ = _resample(np.column_stack([line, _heading(line)]), step_m)
    return [Pose.from_yaw(x, y, yaw, CAMERA_HEIGHT_M) for x, y, yaw in samples.tolist()]


def _round_corners(waypoints: Floats) -> Floats:
    """Replaces each right angle of a polyline [n, 2] by a quarter circle."""
    legs = np.diff(waypoints, axis=0)
    legs /= np.linalg.norm(legs, axis=1, keepdims=True)
    angle = np.linspace(0, np.pi / 2, 2000)[:, None]
    arcs = [
        corner + _TURN_RADIUS_M * (before * (np.sin(angle) - 1) + after * (1 - np.cos(angle)))
        for corner, before, after in zip(waypoints[1:-1], legs[:-1], legs[1:], strict=True)
    ]
    return np.concatenate([waypoints[:1], *arcs, waypoints[-1:]])


def _resample(line: Floats, step_m: float) -> tuple[Floats, Floats]:
    """Rows of [n, 2 or more] at even distances in x and y, and those distances."""
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(line[:, :2], axis=0), axis=1)))
    wanted = np.arange(0, along[-1], step_m)
    return np.column_stack([np.interp(wanted, along, column) for column in line.T]), wanted


def _heading(line: Floats) -> Floats:
    return np.unwrap(np.arctan2(np.gradient(line[:, 1]), np.gradient(line[:, 0])))
