"""One image of a recording."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""[height, width, 3], in OpenCV's channel order: blue, green, red."""


@dataclass(frozen=True)
class Frame:
    """Pixels are read on demand, so that a list of frames is small.

    `decode` raises `ImageError` for an image that cannot be read.
    """

    name: str
    stamp: float
    decode: Callable[[], Image]
