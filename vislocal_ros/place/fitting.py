"""Derives the vocabulary, the index and the places from a map's keyframes, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from vislocal_ros.geometry import Floats, Integers
from vislocal_ros.maps.keyframes import Keyframes
from vislocal_ros.maps.manifest import Fitted
from vislocal_ros.maps.writer import MapWriter
from vislocal_ros.place.grouping import Grouping
from vislocal_ros.place.index import index_shard
from vislocal_ros.place.vocabulary import Vocabulary, boosted, unit
from vislocal_ros.progress import track

_SAMPLE_KEYFRAMES = 256
_SHARD_KEYFRAMES = 256
_STANDING_COSINE = 0.93


def spread(count: int, most: int) -> Integers:
    """Up to `most` of the numbers below `count`, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def fit(writer: MapWriter, keyframes: Keyframes, boost: float, metric: bool) -> Fitted:
    views = np.fromiter(_distinct_views(keyframes), int)
    chosen = views[spread(len(views), _SAMPLE_KEYFRAMES)]
    sample = np.stack([keyframes.features(each).patches for each in chosen])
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


def _distinct_views(keyframes: Keyframes) -> Iterator[int]:
    """A long stop would fill the sample, and the vocabulary would learn its sensor noise."""
    last = None
    for keyframe in range(len(keyframes)):
        view = unit(keyframes.features(keyframe).patches.ravel())
        if last is None or view @ last < _STANDING_COSINE:
            last = view
            yield keyframe
