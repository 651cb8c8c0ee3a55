"""A block of a head before a scanner has blurred it, with the truth about each voxel."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .fields import blur, greatest, step

VOXEL_MM = 0.5
AIR_HU = -1000.0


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

    def paint(self, share: Tensor, hu: float | Tensor) -> None:
        """Puts something that is not bone beside the bone."""
        self.hu = torch.lerp(self.hu, torch.as_tensor(hu, dtype=self.hu.dtype), share * (1 - self.bone))
        self.known = self.known.maximum(share * (1 - self.bone))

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
    return share.maximum(step(blurred / greatest(blurred, 3).clamp(min=0.25) - 0.5, 0.33))
