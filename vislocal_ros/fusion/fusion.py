"""Keeps the belief from one observation to the next."""

import logging
import math
from dataclasses import replace

from vislocal_ros.config import FusionConfig
from vislocal_ros.fusion.belief import Belief, correct, predict, present
from vislocal_ros.fusion.estimate import Estimate, State, estimate, likeliest, verified
from vislocal_ros.fusion.motion import Track
from vislocal_ros.maps.map import Map
from vislocal_ros.observation import Observation

log = logging.getLogger(__name__)


class Fusion:
    def __init__(self, map: Map, config: FusionConfig) -> None:
        self._map, self._config = map, config
        self._track = Track(map.places)
        self._foreign_revision = map.revision
        self.forget()

    def forget(self) -> None:
        self._prior = self._belief = Belief()
        self._estimate: Estimate | None = None
        self._spot: int | None = None
        self._verified_stamp = math.nan

    def observe(self, observation: Observation) -> bool:
        """Returns False for an observation of another map, which is dropped."""
        if observation.revision != self._map.revision:
            if observation.revision != self._foreign_revision:
                log.warning(
                    "Dropping observations of map revision %08x: %s is revision %08x. Give every "
                    "node the same map.",
                    *(observation.revision, self._map.path, self._map.revision),
                )
            self._foreign_revision = observation.revision
            return False
        if self._estimate is None:
            self._verified_stamp = observation.stamp
        # A repeated view takes the place of the last one, so standing still adds no evidence.
        # But one that keeps contradicting the belief must wear it down: the robot was carried.
        unverified_s = abs(observation.stamp - self._verified_stamp)
        if not observation.repeated or unverified_s > self._config.uncertain_after_s:
            self._prior = predict(self._belief, self._track)
        self._belief = correct(self._prior, observation, self._track)
        belief = present(self._belief, observation, self._track)
        result = estimate(belief, observation, self._track, self._map.keyframes, self._config)

        spot = likeliest(belief, self._track)
        if verified(spot, observation, self._track):
            self._verified_stamp = observation.stamp
        # A leap to elsewhere is announced by one `uncertain` frame, however clear the new view.
        leapt = self._spot is not None and not self._track.within_reach(self._spot, spot)
        if leapt and result.state is State.TRACKING:
            result = replace(result, state=State.UNCERTAIN)
        self._estimate, self._spot = result, spot if result.pose else None
        return True

    def estimate(self, stamp: float) -> Estimate:
        """At `stamp`: without fresh images the state turns `uncertain`, then `lost`."""
        latest = self._estimate
        if latest is None:
            return Estimate(stamp, State.LOST, None, 0.0)
        age = stamp - latest.stamp
        if age <= self._config.uncertain_after_s or latest.state is State.LOST:
            return latest
        if age >= self._config.lost_after_s:
            return _lost(latest)
        fading = 1 - age / self._config.lost_after_s
        return replace(latest, state=State.UNCERTAIN, confidence=latest.confidence * fading)


def _lost(estimate: Estimate) -> Estimate:
    return Estimate(estimate.stamp, State.LOST, estimate.match, 0.0)
