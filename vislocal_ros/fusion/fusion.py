"""Keeps the belief from one observation to the next."""

import logging
from dataclasses import replace

from vislocal_ros.config import FusionConfig
from vislocal_ros.fusion.belief import Belief, correct, predict, present
from vislocal_ros.fusion.estimate import Estimate, State, estimate, likeliest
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
        # A repeated view takes the place of the last one, so standing still adds no evidence.
        if not observation.repeated:
            self._prior = predict(self._belief, self._track)
        before, previous = self._belief, self._estimate
        self._belief = correct(self._prior, observation, self._track)
        self._estimate = estimate(
            present(self._belief, observation, self._track),
            observation,
            self._track,
            self._map.keyframes,
            self._config,
        )
        # A leap to elsewhere is announced by one `uncertain` frame, however clear the new view.
        if self._estimate.state is State.TRACKING and previous and previous.pose:
            spots = (likeliest(each, self._track) for each in (before, self._belief))
            if not self._track.within_reach(*spots):
                self._estimate = replace(self._estimate, state=State.UNCERTAIN)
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
            return Estimate(latest.stamp, State.LOST, latest.match, 0.0)
        fading = 1 - age / self._config.lost_after_s
        return replace(latest, state=State.UNCERTAIN, confidence=latest.confidence * fading)
