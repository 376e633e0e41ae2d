"""The pretrained DINOv2-S: where its weights come from, and the grid of patches that it sees."""

import math
import os
from pathlib import Path

import cv2
import numpy as np

from vislocal_ros.errors import NetworkError
from vislocal_ros.geometry import Floats
from vislocal_ros.sources.frame import Image

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
PATCH_PIXELS = 14


def input_size(shape: tuple[int, ...], patches: int) -> tuple[int, int]:
    """Height and width in pixels of the grid of about `patches` that best keeps the aspect."""
    height, width = shape[:2]
    rows = min(max(round(math.sqrt(patches * height / width)), 2), patches // 2)
    return rows * PATCH_PIXELS, round(patches / rows) * PATCH_PIXELS


def resized(image: Image, size: tuple[int, int]) -> Image:
    """The image at `size` (height, width), without aliasing."""
    height, width = size
    if image.shape[0] < height or image.shape[1] < width:
        return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC))
    # OpenCV averages areas many times faster when it halves than at any other ratio.
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * rows, : 2 * columns]
        image = np.asarray(cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))


def pretrained_weights(path: Path | None = None) -> dict[str, Floats]:
    """DINOv2-S's tensors by name, from `path` or else from the Hugging Face hub or its cache."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = path.expanduser() if path else _download()
    try:
        return dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise NetworkError(
            f"{path} cannot be read ({error}). It must be model.safetensors of {REPOSITORY}."
        ) from error


def _download() -> Path:
    # Read on import. With telemetry on, the client calls the hub even for a cached file.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import hf_hub_download

    try:
        # With a pinned revision, a cached file is returned without any request.
        return Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except Exception as error:  # The hub passes on the errors of whichever HTTP client it uses.
        raise NetworkError(
            f"{REPOSITORY} (88 MB, needed once) cannot be downloaded: {error}. Connect to the "
            "internet, or copy its model.safetensors here and add --set network.backbone=FILE."
        ) from error
