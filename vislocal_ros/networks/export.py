"""Writes a trained network as ONNX, for any image size and without DINOv2's own tensors."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from vislocal_ros.config import Backend, NetworkConfig
from vislocal_ros.errors import NetworkError
from vislocal_ros.networks.model import PlaceNetwork
from vislocal_ros.networks.training import Trained
from vislocal_ros.runtime.assembly import BACKBONE_PREFIX, assemble
from vislocal_ros.runtime.backbone import PATCH_PIXELS
from vislocal_ros.runtime.engines import start_engine
from vislocal_ros.runtime.quantization import RANGE_PREFIX


def export(trained: Trained, path: Path, config: NetworkConfig, trained_on: str) -> None:
    """The pretrained tensors become inputs of the graph, which `assemble` fills in by name."""
    network = trained.network.eval()
    model = _traced(network)
    graph = model.graph
    for tensor in [each for each in graph.initializer if each.name.startswith(BACKBONE_PREFIX)]:
        graph.input.append(
            onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        )
        graph.initializer.remove(tensor)
    for name, bounds in trained.input_ranges.items():
        graph.initializer.append(onnx.numpy_helper.from_array(bounds, RANGE_PREFIX + name))
    # The exporter's notes hold stack traces, and so the paths of the machine that trained.
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    onnx.helper.set_model_props(model, {"trained_on": trained_on})
    onnx.save(model, path, format="protobuf")
    _check_against_torch(network, config.model_copy(update={"weights": str(path)}))


def _traced(network: PlaceNetwork) -> onnx.ModelProto:
    rows, columns = (PATCH_PIXELS * torch.export.Dim(name, min=2) for name in ("rows", "columns"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            network,
            (torch.zeros(2, 6 * PATCH_PIXELS, 9 * PATCH_PIXELS, 3, dtype=torch.uint8),),
            output_names=["patches", "stable"],
            dynamic_shapes={"image": {0: torch.export.Dim("batch"), 1: rows, 2: columns}},
            opset_version=20,
            optimize=False,  # Folding constants would merge the pretrained tensors into others.
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    return model


@torch.no_grad()
def _check_against_torch(network: PlaceNetwork, config: NetworkConfig) -> None:
    size = (10 * PATCH_PIXELS, 13 * PATCH_PIXELS)
    image = np.random.default_rng(0).integers(0, 256, (1, *size, 3), np.uint8)
    outputs = start_engine(assemble(config, size)[0], Backend.CPU, threads=1).run(image)
    for output, expected in zip(outputs, network(torch.from_numpy(image)), strict=True):
        if not np.allclose(output, expected.numpy(), atol=2e-3):
            raise NetworkError("The exported network disagrees with torch. Update torch and onnx.")
