"""The heading of a camera that looks where it is going."""

import math

import numpy as np

from vislocal_ros.geometry import Floats

_CHORD_LIMITS_M = (0.2, 5.0)
_MIN_SAMPLES_OF_JITTER = 8


def headings_from_motion(positions: Floats) -> Floats | None:
    """Yaw [n] along a track [n, 2], or None if it never moves by more than its jitter.

    The track is cut into chords much longer than the jitter. Their directions are interpolated by
    distance rather than time, so the heading holds through a stop.
    """
    chord_m = _chord_length_m(positions)
    points = positions.tolist()
    corners, along_m = [points[0]], []
    corner_along_m = [0.0]
    for point in points:
        distance_m = math.dist(point, corners[-1])
        along_m.append(corner_along_m[-1] + distance_m)
        if distance_m >= chord_m:
            corners.append(point)
            corner_along_m.append(along_m[-1])
    if len(corners) < 2:
        return None
    dx, dy = np.diff(corners, axis=0).T
    middles_m = np.convolve(corner_along_m, [0.5, 0.5], "valid")
    return np.asarray(np.interp(along_m, middles_m, np.unwrap(np.arctan2(dy, dx))))


def _chord_length_m(positions: Floats) -> float:
    # A position that is merely repeated says nothing about the jitter.
    fixes = positions[np.diff(positions, axis=0, prepend=np.nan).any(axis=1)]
    # Third differences cancel smooth motion; of white noise their median length is 5.3 σ.
    jitter = np.linalg.norm(np.diff(fixes, n=3, axis=0), axis=1)
    ten_sigma_m = 2 * np.median(jitter) if len(jitter) >= _MIN_SAMPLES_OF_JITTER else 0.0
    return float(np.clip(ten_sigma_m, *_CHORD_LIMITS_M))
