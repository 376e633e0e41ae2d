"""Keyframes on disk, in chunks that are written once and memory-mapped."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vislocal_ros.errors import MapError
from vislocal_ros.geometry import Floats, Pose
from vislocal_ros.maps.manifest import Chunk, Part
from vislocal_ros.maps.writer import MapWriter
from vislocal_ros.sources.frame import Image

_CHUNK_KEYFRAMES = 128
# A patch is a projection of a unit vector, less the mean: its components stay well within ±1.
_PATCH_SCALE = np.float32(127)


@dataclass(frozen=True)
class Features:
    """What the network makes of one image."""

    patches: Floats
    """[rows, columns, dimensions]"""
    stable: Floats
    """[rows, columns]: the share of each patch that is stable structure."""


@dataclass(frozen=True)
class Keyframe:
    name: str
    stamp: float
    pose: Pose
    features: Features
    thumbnail: Image


def write_chunks(writer: MapWriter, keyframes: Iterable[Keyframe], traversal: int) -> list[Chunk]:
    """Holds one chunk in memory at a time."""
    packed = map(_packed, keyframes)
    chunks = []
    while batch := list(islice(packed, _CHUNK_KEYFRAMES)):
        records, patches, stable, thumbnails = zip(*batch, strict=True)
        chunks.append(
            Chunk(
                traversal=traversal,
                keyframes=writer.add(json.dumps(records).encode(), "json"),
                patches=writer.add_array(np.stack(patches)),
                stable=writer.add_array(np.stack(stable)),
                thumbnails=writer.add(b"".join(thumbnails), "mjpeg"),
            )
        )
    return chunks


def _packed(keyframe: Keyframe) -> tuple[dict[str, Any], NDArray[Any], NDArray[Any], bytes]:
    jpeg = cv2.imencode(".jpg", keyframe.thumbnail, [cv2.IMWRITE_JPEG_QUALITY, 60])[1].tobytes()
    record = {
        "name": keyframe.name,
        "stamp": keyframe.stamp,
        "pose": keyframe.pose.as_array().tolist(),
        "thumbnail_bytes": len(jpeg),
    }
    patches = np.rint(keyframe.features.patches * _PATCH_SCALE).clip(-127, 127).astype(np.int8)
    return record, patches, np.rint(keyframe.features.stable * 255).astype(np.uint8), jpeg


class Keyframes:
    """All of a camera's keyframes, numbered across its chunks."""

    def __init__(self, folder: Path, chunks: Sequence[Chunk]) -> None:
        self._folder, self._chunks = folder, chunks
        self.names: list[str] = []
        poses, counts = [], []
        for chunk in chunks:
            records = self._records(chunk)
            self.names += [record["name"] for record in records]
            poses.append(np.array([record["pose"] for record in records], float))
            counts.append(len(records))
        self.poses: Floats = np.concatenate(poses)
        self.traversals = np.repeat([chunk.traversal for chunk in chunks], counts)
        self._starts = np.cumsum([0, *counts])
        # Each mapping holds a file descriptor, and its touched pages count as resident memory.
        self._mapped = lru_cache(maxsize=8)(partial(_map_array, folder))

    def __len__(self) -> int:
        return len(self.names)

    def features(self, keyframe: int) -> Features:
        chunk, row = self._locate(keyframe)
        return Features(
            self._mapped(chunk.patches)[row] / _PATCH_SCALE,
            self._mapped(chunk.stable)[row] / np.float32(255),
        )

    def thumbnail(self, keyframe: int) -> Image:
        chunk, row = self._locate(keyframe)
        sizes = [record["thumbnail_bytes"] for record in self._records(chunk)]
        path = chunk.thumbnails.path(self._folder)
        jpeg = np.fromfile(path, np.uint8, count=sizes[row], offset=sum(sizes[:row]))
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))

    def _locate(self, keyframe: int) -> tuple[Chunk, int]:
        number = int(self._starts.searchsorted(keyframe, side="right")) - 1
        return self._chunks[number], keyframe - int(self._starts[number])

    def _records(self, chunk: Chunk) -> list[dict[str, Any]]:
        return list(json.loads(chunk.keyframes.path(self._folder).read_bytes()))


def _map_array(folder: Path, part: Part) -> NDArray[Any]:
    try:
        return np.asarray(np.load(part.path(folder), mmap_mode="r", allow_pickle=False))
    except FileNotFoundError as error:
        raise MapError(f"{folder} was replaced or removed while in use. Start again.") from error
