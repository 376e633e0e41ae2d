"""The measures that the tests, the benchmarks and the demo share."""

from collections.abc import Iterable

import cv2
import numpy as np

from vislocal_ros.geometry import Floats


def intersection_over_union(pairs: Iterable[tuple[Floats, Floats]]) -> float:
    """IoU of the stable class over all pixels of (probability, label) pairs, at the label's size.

    A label is 1 where stable, 0 where not, and NaN where unlabelled. Such pixels do not count.
    """
    intersection = union = 0
    for probability, label in pairs:
        predicted = (cv2.resize(probability, label.shape[::-1]) > 0.5) & np.isfinite(label)
        intersection += int(np.count_nonzero(predicted & (label == 1)))
        union += int(np.count_nonzero(predicted | (label == 1)))
    return intersection / max(union, 1)
