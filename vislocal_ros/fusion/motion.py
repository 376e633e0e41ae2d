"""How the robot moves along the graph of places between two distinct views."""

import numpy as np

from vislocal_ros.geometry import Floats, Integers
from vislocal_ros.maps.places import Places

VELOCITIES = np.arange(-5, 6)
"""Places per distinct view. Views rather than seconds, so no speed or frame rate is assumed."""

_KEEP_VELOCITY = 0.8
_ANY_VELOCITY = 0.02
_SLIP = 0.15
_TO_TWIN = 0.05
_OVERRUN = 5
"""Spots beyond each end of a traversal, from which the end place can still be seen."""


class Track:
    """Numbers the spots where the robot may be: every place, and a few beyond each end."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self.spot_of: Integers = np.arange(len(places)) + _OVERRUN * (2 * places.traversal + 1)
        spots = np.arange(self.spot_of[-1] + _OVERRUN + 1)
        self.place_of: Integers = ((self.spot_of[1:] + self.spot_of[:-1]) / 2).searchsorted(spots)
        """The nearest place."""
        self.overrun: Integers = np.abs(spots - self.spot_of[self.place_of])
        """How many steps a spot lies beyond that place."""

        change = np.abs(np.subtract.outer(VELOCITIES, VELOCITIES))
        nearby = np.where(change > 0, 0.3**change, 0)
        self._acceleration = (
            _KEEP_VELOCITY * (change == 0)
            + (1 - _KEEP_VELOCITY - _ANY_VELOCITY) * nearby / nearby.sum(axis=1, keepdims=True)
            + _ANY_VELOCITY / len(VELOCITIES)
        )

    def spots_at(self, places: Integers) -> Integers:
        """The spots from which these places are seen: their own, and those beyond an end."""
        spots = self.spot_of[places, None] + np.arange(-_OVERRUN, _OVERRUN + 1)
        spots = spots.clip(0, len(self.place_of) - 1)
        return np.unique(spots[self.place_of[spots] == places[:, None]])

    def advance(self, spots: Integers, mass: Floats) -> tuple[Integers, Floats]:
        """Moves mass [spots, velocities, ...] one view on. What runs off the track is lost."""
        mass = np.einsum("sv...,vw->sw...", mass, self._acceleration)
        twins = self.spot_of[self.places.twin[self.place_of[spots]]]
        origins = np.concatenate([spots, np.where(self.overrun[spots] > 0, spots, twins)])
        mass = np.concatenate([(1 - _TO_TWIN) * mass, _TO_TWIN * mass])

        targets = origins[:, None, None] + VELOCITIES[:, None] + np.arange(-1, 2)
        inside = targets.clip(0, len(self.place_of) - 1)
        traversal = self.places.traversal
        kept = (targets == inside) & (
            traversal[self.place_of[inside]] == traversal[self.place_of[origins]][:, None, None]
        )
        source, velocity, slip = np.nonzero(kept)
        reached, row = np.unique(targets[kept], return_inverse=True)
        moved = np.zeros((len(reached), *mass.shape[1:]))
        share = np.array([_SLIP, 1 - 2 * _SLIP, _SLIP])[slip, None]
        np.add.at(moved, (row, velocity), mass[source, velocity] * share)
        return reached, moved

    def within_reach(self, start: int, end: int) -> bool:
        """Whether the robot can get from one spot to the other in one view."""
        twin = self.spot_of[self.places.twin[self.place_of[start]]]
        return bool(min(abs(end - start), abs(end - twin)) <= VELOCITIES.max() + 1)
