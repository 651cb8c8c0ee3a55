"""A block of a head before a scanner has blurred it, with the truth about each voxel."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .fields import blur, greatest, step

VOXEL_MM = 0.5
AIR_HU = -1000.0
# The blur that smooths the outer table, in voxels. Heights are exact to about twice as far from it.
TABLE_BLUR = 3.5
# A sharp scan shows a sheet of 1.2 mm at this share of its density. A thicker one needs no widening.
THIN_PEAK = 0.7


@dataclass
class Tissue:
    """Volumes at `VOXEL_MM`. `bone`, `metal` and `cement` are shares of each voxel."""

    hu: Tensor
    bone: Tensor
    metal: Tensor
    cement: Tensor
    known: Tensor
    """Zero where the truth is in doubt."""
    envelope_mm: Tensor
    """The rough signed distance to the skull with its openings closed: positive in the scalp and the air."""

    @staticmethod
    def unoperated(hu: Tensor, bone: Tensor, known: Tensor, envelope_mm: Tensor) -> "Tissue":
        return Tissue(hu, bone, torch.zeros_like(bone), torch.zeros_like(bone), known, envelope_mm)

    def height_over_table_mm(self) -> Tensor:
        """Near the table, the height is read from the blurred solid head. Further off, the envelope is close enough."""
        solid = self.bone.maximum(step(-self.envelope_mm - 2.5, 1))
        level = blur(solid, TABLE_BLUR).clamp_(0.002, 0.998)
        # The logistic curve at 1.7 times the slope is within 1% of the Gaussian's integral.
        close_mm = -level.logit() * (TABLE_BLUR * VOXEL_MM / 1.7)
        return torch.lerp(close_mm, self.envelope_mm, step(close_mm.abs() - 4.5, 3))

    def paint(self, share: Tensor, hu: float | Tensor) -> None:
        """Puts something that is not bone beside the bone."""
        beside_bone = share * (1 - self.bone)
        self.hu = torch.lerp(self.hu, torch.as_tensor(hu, dtype=self.hu.dtype), beside_bone)
        self.known = self.known.maximum(beside_bone)

    def replace(self, share: Tensor, hu: float | Tensor) -> None:
        """Puts something that is not bone in place of whatever is there."""
        self.hu = torch.lerp(self.hu, torch.as_tensor(hu, dtype=self.hu.dtype), share)
        self.bone = self.bone.minimum(1 - share)
        self.known = self.known.maximum(share)

    def label_metal(self, share: Tensor) -> None:
        self.metal = self.metal.maximum(at_half_maximum(share).minimum(1 - self.bone))


def at_half_maximum(share: Tensor) -> Tensor:
    """A body as a sharp scan shows it: a sheet that is thinner than the blur is as wide as it, and has no holes."""
    blurred = blur(share, 1.1)
    peak = greatest(blurred, 3).clamp_(min=0.25)
    widened = step(blurred / peak - 0.5, 0.33)
    # Thick bone stays as it is, or its small cells and canals would be filled.
    return share.maximum(widened * step(THIN_PEAK - peak, 0.15))
