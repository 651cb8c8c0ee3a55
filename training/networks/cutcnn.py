"""The U-Net of Kodym, Španěl and Herout, in two or three dimensions. The published size is width 16, depth 5."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from . import units
from .units import Units


def two_convolutions(dimensions: int, inputs: int, outputs: int) -> nn.Sequential:
    return Units(*units.layers(dimensions, inputs, outputs), *units.layers(dimensions, outputs, outputs))


class CutCnn(nn.Module):
    """Gives the logits of background, bone and edge."""

    def __init__(self, dimensions: int, width: int, depth: int) -> None:
        super().__init__()
        widths = [width << level for level in range(depth)]
        self.down = nn.ModuleList(two_convolutions(dimensions, a, b) for a, b in pairwise([1, *widths]))
        self.up = nn.ModuleList(two_convolutions(dimensions, a + b, b) for a, b in pairwise(widths[::-1]))
        self.pool = nn.MaxPool2d(2) if dimensions == 2 else nn.MaxPool3d(2)
        self.head = nn.Conv2d(width, 3, 1) if dimensions == 2 else nn.Conv3d(width, 3, 1)
        self.upsampling = "bilinear" if dimensions == 2 else "trilinear"

    def forward(self, image: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for down in self.down:
            levels.append(down(self.pool(levels[-1]) if levels else image))
        features = levels.pop()
        for up in self.up:
            features = up(torch.cat([F.interpolate(features, scale_factor=2, mode=self.upsampling), levels.pop()], 1))
        return self.head(features)
