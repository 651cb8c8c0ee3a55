"""What looks like a defect and needs no part: steps from motion, streaks, a craniotomy's kerf and open sutures."""

import math
from random import choice, gauss, random, uniform

import torch
from torch import Tensor

from . import fields
from .defects import Defect
from .fields import step


def moved_between_slices(points: Tensor) -> Tensor:
    """Where a scan shows each point if the patient moved: one slab, or all above a slice, is shifted and turned."""
    height = points @ fields.rotation(12)[2]
    low_mm = uniform(-40, 60)
    in_slab = (height > low_mm) & (height < low_mm + choice([uniform(4, 25), math.inf]))
    shifted = points @ fields.rotation(1.5).T + torch.randn(3) * torch.tensor([2.5, 2.5, 1])
    return shifted.where(in_slab[..., None], points)


def streaked(bone: Tensor, points: Tensor) -> Tensor:
    """Bright and dark rays from a piece of metal, in a few slices."""
    x, y, z = ((points - torch.randn(3) * 35) @ fields.rotation(12)).unbind(-1)
    angle = torch.atan2(y, x)
    rays = sum((angle * uniform(5, 30)).add(uniform(0, 7)).cos() for _ in range(3)) / 3
    strength = step(uniform(1.5, 5) - z.abs(), 2.5) * (-torch.hypot(x, y) / uniform(25, 70)).exp()
    return (bone + 2 * strength * step(rays - 0.5, 0.3)).clamp(max=1) * (1 - strength * step(-rays - 0.5, 0.3))


def spared_by_gap(from_middle_mm: Tensor, width_mm: float, voxel_mm: float) -> Tensor:
    return 1 - step(width_mm / 2 - from_middle_mm, voxel_mm) + step(-width_mm / 2 - from_middle_mm, voxel_mm)


def spared_by_kerf(points: Tensor, voxel_mm: float) -> Tensor:
    """The share of bone that is left round a flap that is back in its place."""
    return spared_by_gap(Defect.random().beside(points), uniform(1, 4), voxel_mm)


def spared_by_sutures(points: Tensor, voxel_mm: float) -> Tensor:
    x, y, z = points.unbind(-1)
    coronal = y + gauss(25, 6) - 0.25 * (z - 40)
    lambdoid = z - gauss(25, 8) + 0.9 * x.abs() - 0.5 * (y - 80)
    sagittal = x.abs() + (-coronal * (random() < 0.6)).clamp(min=0) + (-lambdoid).clamp(min=0) + (10 - z).clamp(min=0)
    lines = [sagittal, coronal.abs() + (-10 - z).clamp(min=0), lambdoid.abs() * 0.7 + (30 - y).clamp(min=0)]
    return spared_by_gap(torch.stack(lines).amin(0), uniform(1, 5), voxel_mm)
