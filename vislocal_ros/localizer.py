"""Localizes a camera on a map.

image ─► network ─► boosted descriptor ─► FAISS ─► patch matching ─► belief ─► estimate
         └───────────────── place.recognizer ──────────────────┘     └── fusion ──┘
"""

import math
import os
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from vislocal_ros.config import Config
from vislocal_ros.errors import InputError
from vislocal_ros.fusion.estimate import Estimate
from vislocal_ros.fusion.fusion import Fusion
from vislocal_ros.maps.map import Map
from vislocal_ros.place.recognizer import PlaceRecognizer
from vislocal_ros.sources.frame import Image, Size
from vislocal_ros.sources.images import as_image, decode_image, read_image
from vislocal_ros.sources.recording import PathLike

AnyImage = NDArray[Any] | bytes | PathLike


class Localizer:
    """Follows one camera. With `single_shot`, each image is judged alone."""

    def __init__(
        self, map: Map | PathLike, config: Config | None = None, *, single_shot: bool = False
    ) -> None:
        self.map = map if isinstance(map, Map) else Map.open(map)
        self.config = config or Config()
        self.single_shot = single_shot
        self._camera = PlaceRecognizer(self.map, self.config)
        self._fusion = Fusion(self.map, self.config.fusion)
        self.input_size = self.map.manifest.front.input_size
        self.engine_name = self._camera.engine_name

    def localize(self, image: AnyImage, stamp: float) -> Estimate:
        """`image` is an array (grey, or BGR as OpenCV has it), an image file, or its bytes."""
        self.observe(image, stamp)
        return self.estimate(stamp)

    def observe(self, image: AnyImage, stamp: float) -> None:
        """Folds an image, taken at `stamp` seconds, into the belief."""
        pixels = _pixels(image, self.input_size)
        if self.single_shot:
            self.reset()
        self._fusion.observe(self._camera.observe(pixels, _seconds(stamp)))

    def estimate(self, stamp: float) -> Estimate:
        """What is known at `stamp`, which may be later than the last image."""
        return self._fusion.estimate(_seconds(stamp))

    def reset(self) -> None:
        """Forgets every image so far."""
        self._camera.forget()
        self._fusion.forget()


def _pixels(image: AnyImage, at_least: Size) -> Image:
    if isinstance(image, bytes):
        return decode_image(image, at_least)
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image), at_least)
    return as_image(image)


def _seconds(stamp: float) -> float:
    if not math.isfinite(stamp):
        raise InputError(f"The stamp is {stamp}. Give the image's time in seconds.")
    return float(stamp)
