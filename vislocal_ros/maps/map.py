"""A stored map, opened for reading."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vislocal_ros.maps.keyframes import Keyframes
from vislocal_ros.maps.manifest import VERSION, Manifest, Part, read_manifest, verify
from vislocal_ros.maps.places import Places


@dataclass(frozen=True)
class Map:
    path: Path
    manifest: Manifest
    revision: int
    keyframes: Keyframes
    places: Places

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Map":
        """Checks every part against its checksum, and raises `MapError` if one differs."""
        folder = Path(path).expanduser()
        manifest, revision = read_manifest(folder)
        folder = folder.resolve()
        for part in manifest.parts():
            verify(part, folder)
        keyframes = Keyframes(folder, manifest.front.chunks)
        places = Places(
            np.load(manifest.front.fitted.places.path(folder), allow_pickle=False),
            np.load(manifest.front.fitted.reach.path(folder), allow_pickle=False),
            keyframes.poses,
            keyframes.traversals,
            metric=manifest.frame_id == "map",
        )
        return cls(folder, manifest, revision, keyframes, places)

    @property
    def frame_id(self) -> str:
        """`map` if it was taught with poses; else `route`, where x counts frames."""
        return self.manifest.frame_id

    def read(self, part: Part) -> bytes:
        return part.path(self.path).read_bytes()

    def summary(self) -> dict[str, Any]:
        front = self.manifest.front
        size = sum(part.size for part in self.manifest.parts()) - front.network.size
        length = np.linalg.norm(np.diff(self.keyframes.poses[:, :3], axis=0), axis=1).sum()
        return {
            "path": str(self.path),
            "format_version": VERSION,
            "revision": f"{self.revision:08x}",
            "frame_id": self.frame_id,
            "keyframes": len(self.keyframes),
            "places": len(self.places),
            "length_m": round(float(length), 2) if self.places.metric else None,
            "traversals": [each.model_dump() for each in self.manifest.traversals],
            "preset": front.preset,
            "weights": front.weights,
            "image_size": {"width": front.image_size[1], "height": front.image_size[0]},
            "bytes_per_keyframe": round(size / len(self.keyframes)),
            "network_bytes": front.network.size,
        }
