"""Turns patch matches into likelihoods, and into evidence of being on the map."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vislocal_ros.geometry import Floats, Mask
from vislocal_ros.observation import CANDIDATE, Candidates
from vislocal_ros.place.matching import PatchGrid, match

SCORE = np.dtype([("margin", "f4"), ("shift", "f4"), ("zoom", "f4")])
Scores = NDArray[np.void]

# The margin is ln(score / (floor + factor × background)). The background is what this image scores
# with other places of this map: it absorbs the light, the season and how alike the places are.
# The floor stops an image that matches nothing at all from earning a margin.
_FLOOR = 0.02
_BACKGROUND_FACTOR = 1.2

_SHARPNESS = 7.5
_DESCRIPTOR_WEIGHT = 0.4
_ZOOM_PENALTY = 5.0

# An image from off the map fits several look-alikes about equally well. So the margin that
# makes "on the map" and "off it" equally likely rises with the margin of the best rival.
_EVEN_MARGIN = 0.17
_RIVAL_WEIGHT = 0.6
_RIVAL_MARGINS = (-0.5, 0.45)
_EVIDENCE_PER_MARGIN = 10.0

_SAME_SCALE_ZOOMS = (0.05, 0.12)
_WEAK_EVIDENCE = 3.0
_SIGMA_YAW = 0.08
_NOMINAL_FIELD_OF_VIEW_RAD = 1.3


class Reranker:
    """Scores keyframes for one query, against what it scores with `unrelated` keyframes."""

    def __init__(self, grid: PatchGrid, query: Floats, unrelated: Sequence[Floats]) -> None:
        self._grid, self._query = grid, query
        matches = match(query, unrelated)
        scores, _ = grid.vote(matches.partner, matches.cosine * matches.mutual)
        self._background = max(float(np.median(scores)), 1e-6)
        self._usual_cosine = np.median(matches.cosine, axis=0)
        self._unrelated_margin = float(self._margin(np.median(scores)))
        self.unrelated_log_likelihood = _SHARPNESS * self._unrelated_margin

    def score(self, keyframes: Sequence[Floats]) -> Scores:
        matches = match(self._query, keyframes)
        peaks, shifts = self._grid.vote(matches.partner, matches.cosine * matches.mutual)
        # Patches that match everywhere, such as the robot's own body, tell nothing of the zoom.
        telling = (matches.cosine - self._usual_cosine).clip(min=0) * matches.mutual
        scores = np.empty(len(keyframes), SCORE)
        scores["margin"], scores["shift"] = self._margin(peaks), shifts
        scores["zoom"] = np.abs(self._grid.zoom(matches.partner, telling))
        return scores

    def candidates(self, scores: Scores, similarity: Floats, rivals: Mask) -> Candidates:
        """`similarity` is the descriptors' cosine, standardised over the map."""
        margin = scores["margin"]
        rival = np.clip(margin[rivals].max(initial=self._unrelated_margin + 0.1), *_RIVAL_MARGINS)
        candidates = np.zeros(len(scores), CANDIDATE)
        candidates["log_likelihood"] = (
            _SHARPNESS * margin + _DESCRIPTOR_WEIGHT * similarity - _ZOOM_PENALTY * scores["zoom"]
        )
        candidates["evidence"] = _EVIDENCE_PER_MARGIN * (
            margin - _EVEN_MARGIN - _RIVAL_WEIGHT * rival
        )
        # Only a strong match at the keyframe's own scale rules out having seen it from afar.
        same_scale = np.interp(scores["zoom"], _SAME_SCALE_ZOOMS, (1, 0))
        candidates["displaced"] = -same_scale * (candidates["evidence"] - _WEAK_EVIDENCE).clip(0)
        candidates["sigma_yaw"] = np.hypot(_SIGMA_YAW, _NOMINAL_FIELD_OF_VIEW_RAD * scores["shift"])
        return candidates

    def _margin(self, scores: Floats) -> Floats:
        scores = np.maximum(scores, self._background / 2)
        return np.asarray(np.log(scores / (_FLOOR + _BACKGROUND_FACTOR * self._background)))
