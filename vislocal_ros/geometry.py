"""Poses and angles. Metres and radians; body axes as in REP 103 (x forward, y left, z up)."""

import math
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Pose:
    """A position and a unit quaternion."""

    x: float
    y: float
    z: float = 0.0
    qx: float = 0.0
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0

    @classmethod
    def from_yaw(cls, x: float, y: float, yaw: float, z: float = 0.0) -> "Pose":
        return cls(x, y, z, qz=math.sin(yaw / 2), qw=math.cos(yaw / 2))

    @property
    def yaw(self) -> float:
        return float(yaw_of(self.as_array()))

    def as_array(self) -> Floats:
        """[7]: x, y, z, qx, qy, qz, qw."""
        return np.array(astuple(self))


def yaw_of(poses: Floats) -> Floats:
    """Headings [...] of poses [..., 7]."""
    qx, qy, qz, qw = np.moveaxis(poses[..., 3:], -1, 0)
    return np.asarray(np.arctan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz)))


def wrap_angle(angle: Floats) -> Floats:
    """The same angle in [−π, π)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def rotation_between(first: Floats, second: Floats) -> Floats:
    """Angle [...] of the rotation from one pose [..., 7] to another."""
    cosine = np.abs(np.sum(first[..., 3:] * second[..., 3:], axis=-1))
    return np.asarray(2 * np.arccos(np.minimum(cosine, 1.0)))


def mean_pose(poses: Floats, weights: Floats) -> Floats:
    """Weighted mean [7] of poses [n, 7]; the rotation is the chordal mean."""
    position = np.average(poses[:, :3], axis=0, weights=weights)
    quaternion = np.linalg.eigh((poses[:, 3:].T * weights) @ poses[:, 3:])[1][:, -1]
    return np.concatenate([position, quaternion if quaternion[3] >= 0 else -quaternion])
