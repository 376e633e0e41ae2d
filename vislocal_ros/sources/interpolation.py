"""Poses at the stamps of frames, from poses at other stamps."""

from collections.abc import Sequence

import numpy as np

from vislocal_ros.errors import InputError
from vislocal_ros.geometry import Floats
from vislocal_ros.sources.frame import Frame

_SAME_TIME_S = 1e-3  # Files round their stamps.
_GAP_IN_USUAL_STEPS = 2.5  # One missed pose is no gap.
_GAP_LIMITS_S = (0.5, 5.0)


class UnposedFrameError(InputError):
    """A frame lies beyond the poses, or in a gap between them."""

    def __init__(self, message: str, nearest: int) -> None:
        super().__init__(message)
        self.nearest = nearest
        """Index of the pose nearest in time."""


def interpolate_poses(stamps: Floats, poses: Floats, frames: Sequence[Frame]) -> Floats:
    """Poses [frames, 7] from poses [n, 7] at increasing stamps [n]."""
    times = np.array([frame.stamp for frame in frames])
    after = np.minimum(np.searchsorted(stamps, times), len(stamps) - 1)
    before = np.maximum(after - 1, 0)
    span_s = stamps[after] - stamps[before]
    share = np.clip((times - stamps[before]) / np.where(span_s > 0, span_s, np.inf), 0, 1)
    nearest = np.where(share < 0.5, before, after)

    usual_step_s = np.median(np.diff(stamps)) if len(stamps) > 1 else 0.0
    max_span_s = np.clip(_GAP_IN_USUAL_STEPS * usual_step_s, *_GAP_LIMITS_S)
    beyond = (times < stamps[0]) | (times > stamps[-1])
    unposed = (beyond | (span_s > max_span_s)) & (np.abs(times - stamps[nearest]) > _SAME_TIME_S)
    for index in np.flatnonzero(unposed).tolist():
        ranges = (
            f"the poses run from {stamps[0]:.3f} to {stamps[-1]:.3f} s "
            f"and the frames from {times.min():.3f} to {times.max():.3f} s"
        )
        if times.max() < stamps[0] or times.min() > stamps[-1]:
            message = (
                f"the clocks do not overlap: {ranges}; "
                "give the frames' stamps with --stamps, or add a column called frame"
            )
        else:
            where = (
                f"beyond the poses: {ranges}"
                if beyond[index]
                else f"in a gap of {span_s[index]:.2f} s, and at most {max_span_s:.2f} s is bridged"
            )
            message = (
                f"{unposed.sum()} of {len(frames)} frames have no pose; {frames[index].name} at "
                f"{times[index]:.3f} s lies {where}; add poses or remove those images"
            )
        raise UnposedFrameError(message, int(nearest[index]))
    return _blend(poses[before], poses[after], share[:, None])


def _blend(first: Floats, second: Floats, share: Floats) -> Floats:
    """Along a straight line, and the shorter arc at a steady rate of turn."""
    cosine = np.sum(first[:, 3:] * second[:, 3:], axis=1, keepdims=True)
    arc = np.arccos(np.minimum(np.abs(cosine), 1.0)) / np.pi
    # Slerp's weights but for a common factor, in a form that holds at an arc of zero.
    rotation = (1 - share) * np.sinc((1 - share) * arc) * first[:, 3:]
    rotation += np.copysign(share * np.sinc(share * arc), cosine) * second[:, 3:]
    position = (1 - share) * first[:, :3] + share * second[:, :3]
    return np.hstack([position, rotation / np.linalg.norm(rotation, axis=1, keepdims=True)])
