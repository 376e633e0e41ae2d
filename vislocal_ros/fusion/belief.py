"""A causal belief over places. Each step is a pure function of a belief and an observation.

A hypothesis is a spot and a velocity. Its weight is split in two: the robot really is there, or it
is somewhere off this map that happens to look most like that spot. The sum ranks the spots even
where the evidence is too thin to vouch for any; the split says whether to trust the winner.
"""

from dataclasses import dataclass, field

import numpy as np

from vislocal_ros.fusion.motion import VELOCITIES, Track
from vislocal_ros.geometry import Floats, Integers, Mask
from vislocal_ros.observation import Candidates, Observation

_MOST_SPOTS = 64
_CARRIED = 1e-5
"""Weight with which a candidate place may start afresh, as when the robot is carried there."""
_FIRST_SIGHT = 0.07
"""Probability that a new hypothesis is real, before its evidence."""
_LEAVE = 0.01
_ENTER = 0.02
_COUNTED_PLACES = 5


@dataclass(frozen=True)
class Belief:
    spots: Integers = field(default_factory=lambda: np.empty(0, int))
    """[n], ascending"""
    mass: Floats = field(default_factory=lambda: np.empty((0, len(VELOCITIES), 2)))
    """[n, velocities, 2], summing to 1: really there, and only looking like it."""
    counted: tuple[int, ...] = ()
    """The last distinct best matches, whose evidence is already in `mass`."""


def predict(belief: Belief, track: Track) -> Belief:
    spots, mass = track.advance(belief.spots, belief.mass)
    mass = mass @ np.array([[1 - _LEAVE, _LEAVE], [_ENTER, 1 - _ENTER]])
    return Belief(spots, mass, belief.counted)


def correct(belief: Belief, observation: Observation, track: Track) -> Belief:
    candidates = observation.candidates
    born = track.spots_at(candidates["place"])
    spots = np.union1d(belief.spots, born)
    mass = np.zeros((len(spots), *belief.mass.shape[1:]))
    mass[spots.searchsorted(belief.spots)] = belief.mass
    fresh = np.array([_FIRST_SIGHT, 1 - _FIRST_SIGHT])
    mass[spots.searchsorted(born)] += _CARRIED / len(VELOCITIES) * fresh

    listed, seen = seen_from(spots, observation, track)
    log_likelihood = np.where(listed, seen["log_likelihood"], observation.unlisted)
    log_likelihood += np.where(listed & (track.overrun[spots] > 1), seen["displaced"], 0)
    weight = mass.sum(axis=2) * np.exp(log_likelihood - log_likelihood.max())[:, None]

    evidence = np.where(listed, seen["evidence"], min(candidates["evidence"].min(), -4.0))[:, None]
    before = np.log(mass[..., 0] + 1e-300) - np.log(mass[..., 1] + 1e-300)
    log_odds = before + evidence
    best = int(candidates["place"][candidates["log_likelihood"].argmax()])
    counted = belief.counted
    if best in counted:
        # Another look at the same place repeats the same coincidence, if it is one.
        alone = np.log(_FIRST_SIGHT / (1 - _FIRST_SIGHT)) + evidence
        log_odds = np.minimum(log_odds, np.maximum(before, alone))
    else:
        counted = (*counted, best)[-_COUNTED_PLACES:]
    real = 0.5 + 0.5 * np.tanh(log_odds / 2)

    kept = np.sort(np.argsort(-weight.sum(axis=1))[:_MOST_SPOTS])
    mass = (weight[..., None] * np.stack([real, 1 - real], axis=2))[kept]
    return Belief(spots[kept], mass / mass.sum(), counted)


def seen_from(spots: Integers, observation: Observation, track: Track) -> tuple[Mask, Candidates]:
    """For each spot, whether its place is a candidate, and if so which."""
    same = track.place_of[spots, None] == observation.candidates["place"]
    return same.any(axis=1), observation.candidates[same.argmax(axis=1)]
