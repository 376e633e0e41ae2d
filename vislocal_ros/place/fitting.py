"""Derives the vocabulary, the index and the places from a map's keyframes, in bounded memory."""

import numpy as np

from vislocal_ros.geometry import Floats, Integers
from vislocal_ros.maps.keyframes import Keyframes
from vislocal_ros.maps.manifest import Fitted
from vislocal_ros.maps.writer import MapWriter
from vislocal_ros.place.grouping import Grouping
from vislocal_ros.place.index import index_shard
from vislocal_ros.place.vocabulary import Vocabulary, boosted
from vislocal_ros.progress import track

_SAMPLE_KEYFRAMES = 256
_SHARD_KEYFRAMES = 256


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
        return vocabulary.describe(
            vocabulary.whiten(features.patches), boosted(features.stable, boost)
        )

    shards = []
    grouping = Grouping(keyframes, metric)
    for start in track(range(0, len(keyframes), _SHARD_KEYFRAMES), "Indexing"):
        numbers = range(start, min(start + _SHARD_KEYFRAMES, len(keyframes)))
        descriptors = np.stack([describe(each) for each in numbers])
        shards.append(writer.add(index_shard(descriptors), "faiss"))
        for descriptor in descriptors:
            grouping.add(descriptor)
    return Fitted(
        vocabulary=writer.add_array(vocabulary.as_array()),
        index=shards,
        places=writer.add_array(np.array(grouping.place_of_keyframe, np.int32)),
        reach=writer.add_array(grouping.reach()),
    )
