"""Derives the vocabulary, the index and the places from a map's keyframes, in bounded memory."""

import numpy as np

from vislocal_ros.geometry import Floats, Integers, rotation_between
from vislocal_ros.maps.keyframes import Keyframes
from vislocal_ros.maps.manifest import Fitted
from vislocal_ros.maps.writer import MapWriter
from vislocal_ros.place.index import index_shard
from vislocal_ros.place.vocabulary import SAME_VIEW, Vocabulary
from vislocal_ros.progress import track

_SAMPLE_KEYFRAMES = 256
_SHARD_KEYFRAMES = 256
# With poses, views further apart are other places however alike they look.
_PLACE_M = 0.4
_PLACE_RAD = 0.17


def spread(count: int, most: int) -> Integers:
    """Up to `most` of the numbers below `count`, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def fit(writer: MapWriter, keyframes: Keyframes, boost: float, metric: bool) -> Fitted:
    sample = np.stack(
        [keyframes.features(each).patches for each in spread(len(keyframes), _SAMPLE_KEYFRAMES)]
    )
    vocabulary = Vocabulary.fit(sample.reshape(-1, sample.shape[-1]))

    def describe(keyframe: int) -> Floats:
        features = keyframes.features(keyframe)
        return vocabulary.describe(vocabulary.whiten(features.patches), features.stable, boost)

    starts_place = np.zeros(len(keyframes), np.int32)
    first, first_descriptor = 0, describe(0)
    shards = []
    for start in track(range(0, len(keyframes), _SHARD_KEYFRAMES), "Indexing"):
        numbers = range(start, min(start + _SHARD_KEYFRAMES, len(keyframes)))
        descriptors = np.stack([describe(each) for each in numbers])
        shards.append(writer.add(index_shard(descriptors), "faiss"))
        for keyframe, descriptor in zip(numbers, descriptors, strict=True):
            same_view = descriptor @ first_descriptor > SAME_VIEW
            if not (same_view and _may_share_place(keyframes, first, keyframe, metric)):
                starts_place[keyframe] = 1
                first, first_descriptor = keyframe, descriptor
    return Fitted(
        vocabulary=writer.add_array(vocabulary.as_array()),
        index=shards,
        places=writer.add_array(np.cumsum(starts_place, dtype=np.int32)),
    )


def _may_share_place(keyframes: Keyframes, first: int, second: int, metric: bool) -> bool:
    here, there = keyframes.poses[[first, second]]
    apart_m, apart_rad = np.linalg.norm((here - there)[:3]), rotation_between(here, there)
    near = apart_m < _PLACE_M and apart_rad < _PLACE_RAD
    return bool(
        keyframes.traversals[first] == keyframes.traversals[second] and (near or not metric)
    )
