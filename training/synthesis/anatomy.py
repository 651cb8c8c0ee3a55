"""Turns a block of a skull mask into tissue densities, with exact truth."""

from dataclasses import dataclass
from random import random, uniform

import torch
from torch import Tensor

from .fields import blur, direction, greatest, lattice, log_uniform, noise, pick

VOXEL_MM = 0.5
AIR_HU = -1000.0


@dataclass
class Tissue:
    """A block at `VOXEL_MM`, before a scanner has blurred it."""

    hu: Tensor
    bone: Tensor
    """The share of each voxel that is bone."""
    known: Tensor
    """Zero where the truth is in doubt."""


def step(field: Tensor, width: float) -> Tensor:
    return (field / width + 0.5).clamp_(0, 1)


def cut_defect(level: Tensor) -> Tensor:
    """Removes a ball from the blurred mask, with a sawn or a healed edge."""
    site = pick(level > 0.5)
    if site is None:
        return level
    radius = uniform(4, 45)
    centre = (site.flip(0) - (torch.tensor(level.shape[::-1]) - 1) / 2) * VOXEL_MM + direction() * radius * uniform(
        0, 0.8
    )
    outside = (lattice(level.shape, VOXEL_MM) - centre).norm(dim=-1) - radius + noise(level.shape, 25)
    if random() < 0.5:
        return level.minimum(step(outside, 1.5))
    taper = (1 - outside / uniform(2, 8)).clamp(0, 1)
    return torch.lerp(level, blur(level * step(outside, 6), 3.5) - 0.12, taper) * step(outside + 1, 1.5)


def bone_density(bone: Tensor) -> Tensor:
    """Two tables around marrow, with sutures, and thin sheets that are fainter than their thickness suggests."""
    shape, depth = bone.shape, blur(bone, uniform(1.6, 3.6))
    cortex = uniform(900, 1900) * (1 + uniform(0, 0.12) * noise(shape, 30))
    marrow = uniform(60, 1000) + uniform(0, 160) * noise(shape, uniform(2, 6)) + uniform(0, 200) * noise(shape, 35)
    inner = step(depth - uniform(0.68, 0.95) + uniform(0, 0.04) * noise(shape, 25), uniform(0.02, 0.2))
    density = torch.lerp(cortex, marrow.clamp(min=-30).minimum(cortex), inner)
    if random() < 0.5:
        density *= 1 - uniform(0.2, 0.75) * (1 - step(blur(bone, 2.5) - 0.42, 0.3))
    if random() < 0.35:
        suture = (noise(shape, 90) + 0.04 * noise(shape, 4)).abs() < uniform(0.008, 0.025)
        density *= 1 - uniform(0.2, 0.7) * suture
    return density


def soft_density(bone: Tensor, outside_head_mm: Tensor) -> Tensor:
    """Brain, muscle and fat under a scalp, with air in sinuses and at times inside the head."""
    shape, near = bone.shape, blur(bone, 7)
    soft = uniform(15, 55) + uniform(0, 14) * noise(shape, 12)
    if random() < 0.6:
        soft -= 130 * step(noise(shape, 18) - uniform(0, 1), 0.3) * step(outside_head_mm + 6, 3)
    air = step(outside_head_mm - log_uniform(2, 22) + noise(shape, 40), 0.6) * (near < 0.3)
    if random() < 0.55:
        pockets = noise(shape, uniform(15, 50)) + uniform(0, 6) * (near - 0.3) - uniform(0, 1.3)
        air = air.maximum(step(pockets, 0.08))
    return torch.lerp(soft, torch.tensor(AIR_HU), air)


def at_half_maximum(bone: Tensor) -> Tensor:
    """Bone as a sharp scan shows it: a sheet that is thinner than the blur is as wide as it, and has no holes."""
    blurred = blur(bone, 1.1)
    return bone.maximum(step(blurred / greatest(blurred, 3).clamp(min=0.25) - 0.5, 0.33))


def air_cells(bone: Tensor) -> Tensor:
    """Sinuses and mastoid cells: air that hollows thick bone out, often to a wall thinner than a voxel."""
    wall = uniform(0.57, 0.8) + 0.06 * noise(bone.shape, 14)
    return step(blur(bone, 2) - wall, 0.18) * step(noise(bone.shape, log_uniform(10, 70)) - uniform(-0.5, 0.6), 0.1)


def tissue(mask: Tensor, outside_head_mm: Tensor) -> Tissue:
    # The masks are low thresholds, so a higher level of their blur gives bone as thin as it really is.
    level = blur(mask, uniform(0.7, 1.1)) if random() < 0.55 else blur(mask, 1.5) - uniform(0, 0.2)
    if random() < 0.35:
        level = cut_defect(level)
    bone = step(level - 0.5, 0.33)
    hu = torch.lerp(soft_density(bone, outside_head_mm), bone_density(bone), bone)
    if random() < 0.35:
        air = air_cells(bone)
        hu, bone = torch.lerp(hu, torch.tensor(AIR_HU), air), (bone - air).clamp(min=0)
    return Tissue(hu, at_half_maximum(bone), torch.ones_like(bone))
