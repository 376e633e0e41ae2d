"""Groups keyframes into places, and measures how fast the view changes along them.

So a stop in the teach run is one place, and the belief behaves alike at any frame rate.
"""

from collections import deque
from itertools import takewhile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vislocal_ros.geometry import Floats, Integers, rotation_between
from vislocal_ros.maps.keyframes import Keyframes
from vislocal_ros.place.vocabulary import SAME_VIEW

# With poses, views further apart are other places however alike they look.
_PLACE_M = 0.4
_PLACE_RAD = 0.17
_OVERLAPPING_VIEW = 0.5
_LEAST_REACH, _MOST_REACH = 2, 12
_SMOOTHING_PLACES = 10


class Grouping:
    """Takes the keyframes' descriptors in order."""

    def __init__(self, keyframes: Keyframes, metric: bool) -> None:
        self._keyframes, self._metric = keyframes, metric
        self._views: deque[Floats] = deque(maxlen=_MOST_REACH)
        self._overlaps: list[int] = []
        self._first = 0
        self.place_of_keyframe: list[int] = []

    def add(self, descriptor: Floats) -> None:
        keyframe = len(self.place_of_keyframe)
        same_view = self._views and descriptor @ self._views[0] > SAME_VIEW
        if not (same_view and self._may_share_place(self._first, keyframe)):
            earlier = takewhile(lambda view: view @ descriptor > _OVERLAPPING_VIEW, self._views)
            self._overlaps.append(len(list(earlier)))
            self._views.appendleft(descriptor)
            self._first = keyframe
        self.place_of_keyframe.append(len(self._overlaps) - 1)

    def reach(self) -> Integers:
        """For each place, over how many places to either side the view stays much the same."""
        padded = np.pad(self._overlaps, _SMOOTHING_PLACES, mode="symmetric")
        typical = np.median(sliding_window_view(padded, 2 * _SMOOTHING_PLACES + 1), axis=1)
        return np.asarray(typical.clip(min=_LEAST_REACH), np.int32)

    def _may_share_place(self, first: int, second: int) -> bool:
        here, there = self._keyframes.poses[[first, second]]
        apart_m, apart_rad = np.linalg.norm((here - there)[:3]), rotation_between(here, there)
        near = not self._metric or (apart_m < _PLACE_M and apart_rad < _PLACE_RAD)
        return bool(near and np.ptp(self._keyframes.traversals[[first, second]]) == 0)
