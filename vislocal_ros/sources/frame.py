"""One image of a recording."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""[height, width, 3], in OpenCV's channel order: blue, green, red."""

Size = tuple[int, int]
"""Height and width in pixels."""


class Decode(Protocol):
    def __call__(self, at_least: Size | None = None, /) -> Image:
        """The image may come smaller than it was stored, where `at_least` allows it."""


@dataclass(frozen=True)
class Frame:
    """Pixels are read on demand, so that a list of frames is small.

    `decode` raises `ImageError` for an image that cannot be read.
    """

    name: str
    stamp: float
    decode: Decode
