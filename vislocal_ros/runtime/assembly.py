"""Joins trained weights and DINOv2's tensors into the network that a map keeps. Needs no torch."""

from importlib.resources import files
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from vislocal_ros.config import NetworkConfig
from vislocal_ros.errors import NetworkError
from vislocal_ros.runtime.backbone import REPOSITORY, pretrained_weights

BACKBONE_PREFIX = "backbone."
_SHIPPED = ("camvid", "town")


def assemble(config: NetworkConfig, size: tuple[int, int]) -> tuple[bytes, str]:
    """An ONNX model for one BGR image of `size` (height, width), and what it was trained on."""
    model = _trained(config.weights)
    pretrained = pretrained_weights(config.backbone)
    image, *missing = model.graph.input
    for entry in missing:
        tensor = pretrained.get(entry.name.removeprefix(BACKBONE_PREFIX))
        shape = tuple(each.dim_value for each in entry.type.tensor_type.shape.dim)
        if tensor is None or tensor.shape != shape:
            raise NetworkError(
                f"{config.backbone or config.weights} does not fit: {entry.name} is missing or of "
                f"another shape. The backbone must be model.safetensors of {REPOSITORY}."
            )
        model.graph.initializer.append(onnx.numpy_helper.from_array(tensor, entry.name))
    del model.graph.input[1:]
    for dimension, value in zip(image.type.tensor_type.shape.dim, (1, *size, 3), strict=True):
        dimension.dim_value = value
    notes = {entry.key: entry.value for entry in model.metadata_props}
    return model.SerializeToString(), notes.get("trained_on", "unknown")


def _trained(weights: str) -> onnx.ModelProto:
    shipped = files("vislocal_ros") / "weights" / f"{weights}.onnx"
    remedy = f"Set network.weights to {', '.join(_SHIPPED)} or a file from `vislocal train`."
    try:
        source = shipped if weights in _SHIPPED else Path(weights).expanduser()
        model = onnx.load_model_from_string(source.read_bytes())
    except (OSError, DecodeError) as error:
        raise NetworkError(f"The weights {weights} cannot be read ({error}). {remedy}") from error
    if [output.name for output in model.graph.output] != ["patches", "stable"]:
        raise NetworkError(f"{weights} holds another kind of network. {remedy}")
    return model
