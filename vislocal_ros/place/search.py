"""From an image's features to candidate places: a short list, re-ranked by patch matching."""

from functools import lru_cache

import numpy as np

from vislocal_ros.config import PlaceConfig
from vislocal_ros.geometry import Floats, Integers
from vislocal_ros.maps.keyframes import Features
from vislocal_ros.maps.map import Map
from vislocal_ros.observation import CANDIDATE, Observation
from vislocal_ros.place.fitting import spread
from vislocal_ros.place.index import Index
from vislocal_ros.place.matching import PatchGrid, match
from vislocal_ros.place.vocabulary import SAME_VIEW, Vocabulary

_LONG_LIST = 400
_NEIGHBOURS = np.arange(-4, 5)
_REFERENCE_PLACES = 256
_UNRELATED_RANKS = np.linspace(0.1, 0.4, 7)

_SHARPNESS = 5.0
_DESCRIPTOR_WEIGHT = 0.2
_ZOOM_PENALTY = 3.0
_FLOOR = 0.02
_BACKGROUND_FACTOR = 1.2
_EVEN_MARGIN = 0.1
_EVIDENCE_SLOPE = 8.0
_BLANK = -20.0
_DISPLACED_ZOOM = 0.08
_DISPLACED_SLOPE = 60.0
_SIGMA_YAW = 0.08
_NOMINAL_FIELD_OF_VIEW = 1.3


class Search:
    def __init__(self, map: Map, config: PlaceConfig) -> None:
        front = map.manifest.front
        self._map, self._config, self._boost = map, config, front.boost
        self._vocabulary = Vocabulary.from_bytes(map.read(front.fitted.vocabulary))
        self._index = Index(map.read(shard) for shard in front.fitted.index)
        self._grid = PatchGrid(*map.keyframes.features(0).stable.shape)
        self._patches = lru_cache(maxsize=512)(self._whitened)
        # A fixed sample stands for the whole map, so that a frame's cost does not grow with it.
        self._reference = map.places.middle_keyframe[spread(len(map.places), _REFERENCE_PLACES)]
        self._reference_descriptors = self._index.descriptors(self._reference)
        self.forget()

    def forget(self) -> None:
        self._recent: list[int] = []
        self._last_view: Floats | None = None

    def observe(self, features: Features, stamp: float, *, blank: bool = False) -> Observation:
        """A `blank` image gets its candidates too, but none of them is verified."""
        patches = self._vocabulary.whiten(features.patches)
        descriptor = self._vocabulary.describe(patches, features.stable, self._boost)
        reference = self._reference_descriptors @ descriptor
        keyframes = self._short_list(descriptor)
        count = len(keyframes)
        standardised = self._index.descriptors(keyframes) @ descriptor - reference.mean()
        standardised /= reference.std() + 1e-6

        # What this image scores with places of the same kind that it does not show.
        ranks = np.ceil(_UNRELATED_RANKS * (len(reference) - 1)).astype(int)
        unrelated = self._reference[np.argsort(-reference)[ranks]]
        matches = match(patches, [self._patches(each) for each in (*keyframes, *unrelated)])
        scores, shifts = self._grid.vote(matches.partner, matches.cosine * matches.mutual)
        background = float(np.median(scores[count:]))
        scores = np.maximum(scores[:count], background / 2 + 1e-6)

        # Patches that match everywhere, such as the robot's own body, tell nothing of the zoom.
        telling = (matches.cosine[:count] - np.median(matches.cosine[count:], axis=0)).clip(min=0)
        zoom = np.abs(self._grid.zoom(matches.partner[:count], telling * matches.mutual[:count]))

        candidates = np.empty(count, CANDIDATE)
        candidates["place"] = self._map.places.of_keyframe[keyframes]
        candidates["keyframe"] = keyframes
        candidates["log_likelihood"] = (
            _SHARPNESS * np.log(scores) + _DESCRIPTOR_WEIGHT * standardised - _ZOOM_PENALTY * zoom
        )
        margin = np.log(scores / (_FLOOR + _BACKGROUND_FACTOR * background))
        candidates["evidence"] = _BLANK if blank else _EVIDENCE_SLOPE * (margin - _EVEN_MARGIN)
        candidates["displaced"] = np.minimum(_DISPLACED_SLOPE * (zoom - _DISPLACED_ZOOM), 0)
        candidates["sigma_yaw"] = np.hypot(_SIGMA_YAW, _NOMINAL_FIELD_OF_VIEW * shifts[:count])

        best = candidates[candidates["log_likelihood"].argmax()]
        if not self._recent or best["evidence"] > 0:
            self._trusted = int(best["place"])
        self._recent = [int(best["place"]), self._trusted]
        repeated = self._last_view is not None and bool(descriptor @ self._last_view > SAME_VIEW)
        if not repeated:
            self._last_view = descriptor
        unlisted = min(_SHARPNESS * np.log(background + 1e-6), best["log_likelihood"])
        return Observation(stamp, self._map.revision, candidates, float(unlisted), repeated)

    def _short_list(self, descriptor: Floats) -> Integers:
        """The best look of the most similar places, and of those around the recent matches."""
        places = self._map.places
        ranked = self._index.search(descriptor, _LONG_LIST)
        looks: dict[int, int] = {}
        for place, keyframe in zip(places.of_keyframe[ranked].tolist(), ranked, strict=True):
            looks.setdefault(place, keyframe)
        around = places.along(np.array(self._recent, int)[:, None], _NEIGHBOURS).ravel().tolist()
        chosen = dict.fromkeys([*list(looks)[: self._config.short_list], *around])
        return np.array([looks.get(place, places.middle_keyframe[place]) for place in chosen])

    def _whitened(self, keyframe: int) -> Floats:
        return self._vocabulary.whiten(self._map.keyframes.features(keyframe).patches)
