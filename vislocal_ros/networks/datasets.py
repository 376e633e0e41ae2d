"""Labelled images for training: CamVid as it is distributed, or the rendered town."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from vislocal_ros.errors import InputError
from vislocal_ros.geometry import Floats, Pose
from vislocal_ros.sources.folder import open_folder
from vislocal_ros.sources.frame import Frame, Image

Example = Callable[[], tuple[Image, Floats]]
"""Loads an image and its label [height, width]: 1 stable, 0 not, NaN unlabelled."""

# Sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, cyclist, void.
_CAMVID_STABLE = np.array([0, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, np.nan], np.float32)
# None of them is the town of the demo and the tests, whose seed is 0.
_TOWN_SEEDS = {"train": (101, 102, 103, 104), "val": (105,), "test": (106,)}


@dataclass(frozen=True)
class Splits:
    name: str
    train: list[Example]
    val: list[Example]
    test: list[Example]


def camvid(root: Path) -> Splits:
    """The 11-class edition: `train`, `val` and `test`, with class ids in `trainannot` etc."""

    def split(name: str) -> list[Example]:
        if not (root / name).is_dir() or not (root / f"{name}annot").is_dir():
            raise InputError(
                f"{root} is not CamVid: it lacks {name}/ or {name}annot/. Give the folder that "
                "holds train, val, test and their annot folders, or the word 'town'."
            )
        return [
            partial(_camvid_example, frame, root / f"{name}annot" / f"{Path(frame.name).stem}.png")
            for frame in open_folder(root / name)
        ]

    return Splits("CamVid (non-commercial)", split("train"), split("val"), split("test"))


def _camvid_example(frame: Frame, label_path: Path) -> tuple[Image, Floats]:
    image = frame.decode()
    ids = cv2.imread(str(label_path), cv2.IMREAD_UNCHANGED) if label_path.is_file() else None
    if ids is None or ids.shape != image.shape[:2] or ids.max() >= len(_CAMVID_STABLE):
        raise InputError(
            f"{label_path} must be grey, of the size of {frame.name}, with class ids 0 to 11."
        )
    return image, _CAMVID_STABLE[ids.astype(np.intp)]


def town() -> Splits:
    """Views of rendered towns under every look, with the renderer's exact labels."""
    from vislocal_ros.simulation import LOOKS, Renderer, Town, drive

    @lru_cache(maxsize=1)  # A renderer's textures take hundreds of megabytes.
    def renderer(seed: int, look: str) -> Renderer:
        return Renderer(Town(seed), look, visit=seed, size=(480, 360))

    def example(seed: int, look: str, pose: Pose) -> tuple[Image, Floats]:
        view = renderer(seed, look).render(pose)
        return view.image, view.stable.astype(np.float32)

    def split(name: str) -> list[Example]:
        return [
            cache(partial(example, seed, look, pose))
            for seed in _TOWN_SEEDS[name]
            for look in LOOKS
            for pose in drive(Town(seed), visit=seed, step_m=9.0)
        ]

    return Splits("rendered towns", split("train"), split("val"), split("test"))
