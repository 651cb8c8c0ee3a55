"""The U-Net of the default models: little arithmetic at full resolution, and sums in place of concatenation."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from .units import Units, layers


class LeanUNet(nn.Module):
    """Each level halves the resolution, so sizes must be multiples of `2 ** (len(widths) - 1)`.

    With `sparse`, the way down starts from the input itself, so that full-resolution features only serve the voxels
    beside them, and the product need not compute them far from bone.
    """

    def __init__(self, dimensions: int, inputs: int, outputs: int, widths: Sequence[int], sparse: bool = False) -> None:
        super().__init__()

        def unit(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> Units:
            return Units(*layers(dimensions, inputs, outputs, size, stride))

        plain, transposed = (nn.Conv2d, nn.ConvTranspose2d) if dimensions == 2 else (nn.Conv3d, nn.ConvTranspose3d)
        self.sparse = sparse
        self.stem = unit(inputs, widths[0])
        self.down = nn.ModuleList(
            nn.Sequential(unit(fine, coarse, 2, 2), *(unit(coarse, coarse) for _ in range(2 if level else 1)))
            for level, (fine, coarse) in enumerate(pairwise(widths))
        )
        if sparse:
            self.down[0][0] = unit(inputs, widths[1], 4, 2)
        self.up = nn.ModuleList(transposed(coarse, fine, 2, 2, bias=False) for fine, coarse in pairwise(widths))
        self.merge = nn.ModuleList(unit(width, width) for width in widths[:-1])
        self.head = plain(widths[0], outputs, 1)

    def forward(self, volume: Tensor) -> Tensor:
        levels = [self.stem(volume)]
        for down in self.down:
            levels.append(down(volume if self.sparse and len(levels) == 1 else levels[-1]))
        features = levels.pop()
        for up, merge in reversed(list(zip(self.up, self.merge, strict=True))):
            features = merge(up(features) + levels.pop())
        return self.head(features)
