"""The two networks of Bayat et al. The published size is width 64, on a 180³ grid enlarged by 512/180."""

import math

from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        convolution, norm = (nn.Conv2d, nn.InstanceNorm2d) if dimensions == 2 else (nn.Conv3d, nn.InstanceNorm3d)
        self.layers = nn.Sequential(
            convolution(width, width, 3, padding=1),
            norm(width, affine=True),
            nn.ReLU(),
            convolution(width, width, 3, padding=1),
            norm(width, affine=True),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


class SqueezeAndExcitation(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(width // 16, 4)
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, width, 1), nn.Sigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(features)


def completer(width: int) -> nn.Sequential:
    """From the shrunken defective skull to the whole one."""

    def normed(layer: nn.Module) -> nn.Sequential:
        return nn.Sequential(layer, nn.BatchNorm3d(width), nn.ReLU())

    return nn.Sequential(
        normed(nn.Conv3d(1, width, 3, padding=1)),
        *(normed(nn.Conv3d(width, width, 3, 2, 1)) for _ in range(2)),
        *(Residual(3, width) for _ in range(4)),
        *(normed(nn.ConvTranspose3d(width, width, 3, 2, 1, output_padding=1)) for _ in range(2)),
        nn.Conv3d(width, 1, 3, padding=1),
        nn.Sigmoid(),
    )


def upsampler(width: int, enlargement: float) -> nn.Sequential:
    """From a slice of the completed skull, and the shrunken slice of the defective one, to a full-size slice."""

    def enlarge() -> nn.Sequential:
        layers = nn.Upsample(scale_factor=math.sqrt(enlargement)), nn.Conv2d(width, width, 3, padding=1)
        return nn.Sequential(*layers, nn.InstanceNorm2d(width, affine=True), nn.ReLU())

    return nn.Sequential(
        nn.Conv2d(2, width, 3, padding=1),
        SqueezeAndExcitation(width),
        *(Residual(2, width) for _ in range(2)),
        enlarge(),
        enlarge(),
        nn.Conv2d(width, 1, 3, padding=1),
        nn.Sigmoid(),
    )
