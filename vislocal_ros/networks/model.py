"""The default preset's network: one pass gives the patch features and the stable mask."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from vislocal_ros.geometry import Floats
from vislocal_ros.networks.decoder import UPSAMPLING, Decoder
from vislocal_ros.networks.dinov2 import WIDTH, Dinov2, normalised

PATCH_DIMENSIONS = 96


class PlaceNetwork(nn.Module):
    def __init__(self, backbone_weights: Mapping[str, Floats]) -> None:
        super().__init__()
        self.backbone = Dinov2(backbone_weights)
        self.decoder = Decoder()
        self.projection = nn.Linear(WIDTH, PATCH_DIMENSIONS).requires_grad_(False)

    def encode(self, image: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
        """The frozen part: unit values [batch, rows, columns, 384], and the decoder's inputs."""
        rgb = normalised(image)
        early, late, values = self.backbone(rgb)
        size = (late.shape[1] * UPSAMPLING, late.shape[2] * UPSAMPLING)
        pixels = functional.interpolate(rgb, size=size, mode="bilinear")
        return functional.normalize(values, dim=-1), (early, late, pixels)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Patches [batch, rows, columns, 96] and P(stable) [batch, 4 rows, 4 columns]."""
        values, decoder_inputs = self.encode(image)
        return self.projection(values), torch.sigmoid(self.decoder(*decoder_inputs))
