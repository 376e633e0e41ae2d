"""Random changes of scale, rotation, skew and colour (Naseer et al., section III-B), and flips."""

import cv2
import numpy as np

from vislocal_ros.geometry import Floats
from vislocal_ros.sources.frame import Image


def augmented(image: Image, label: Floats, random: np.random.Generator) -> tuple[Image, Floats]:
    height, width = label.shape
    centre = (width * random.uniform(0.3, 0.7), height * random.uniform(0.3, 0.7))
    warp = cv2.getRotationMatrix2D(centre, random.uniform(-6, 6), random.uniform(0.9, 1.5))
    skew = random.uniform(-0.1, 0.1)
    warp[0] += (0, skew, -skew * centre[1])
    if random.random() < 0.5:
        warp[0] = (0, 0, width - 1) - warp[0]
    size = (width, height)
    colours = cv2.warpAffine(image, warp, size, borderMode=cv2.BORDER_REFLECT) / np.float32(255)
    labels = cv2.warpAffine(
        label, warp, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
    )

    # Grey, dark and washed-out images are what a robot meets at night and in snow.
    grey = colours.mean(axis=2, keepdims=True)
    saturation = 0.0 if random.random() < 0.2 else random.uniform(0.6, 1.3)
    colours = np.clip(grey + saturation * (colours - grey), 0, 1) ** random.lognormal(0, 0.35)
    colours = colours * random.uniform(0.6, 1.3) * random.uniform(0.92, 1.08, 3)
    return np.clip(255 * colours, 0, 255).astype(np.uint8), np.asarray(labels, np.float32)
