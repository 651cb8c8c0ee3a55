"""Turns a block of a skull mask into tissue densities, with exact truth. Blurs and grains are in voxels."""

from random import random, uniform

import torch
from torch import Tensor

from .fields import blur, log_uniform, noise, step
from .tissue import AIR_HU, Tissue, at_half_maximum

FAT_HU = -100.0
# The diploë may be as faint as soft tissue. In the base, what is that faint is a canal or a cell full of fluid.
LEAST_DIPLOE_HU, LEAST_MARROW_HU = 20.0, 220.0
# Marrow that is nearly as dense as its tables would look like cement.
DENSEST_MARROW_SHARE = 0.65
# Some bone is cortex right through, but for its canals. They must not pass for the bubbles of cement.
SOLID_SHARE = 0.12


def bone_density(bone: Tensor, least_marrow_hu: float) -> Tensor:
    """Two tables around marrow, with sutures, and thin sheets that are fainter than their thickness suggests."""
    shape = bone.shape
    cortex_hu = uniform(1100, 1900)
    cortex = cortex_hu * (1 + uniform(0, 0.12) * noise(shape, 30))
    marrow = uniform(20, 160) * noise(shape, uniform(2, 6)) + uniform(0, 160) * noise(shape, 35)
    marrow += uniform(least_marrow_hu + 80, DENSEST_MARROW_SHARE * cortex_hu)
    depth = blur(bone, uniform(1.2, 3.2))
    in_marrow = step(depth - uniform(0.74, 0.96) + uniform(0, 0.03) * noise(shape, 25), uniform(0.02, 0.15))
    density = torch.lerp(cortex, marrow.clamp(min=least_marrow_hu).minimum(cortex), in_marrow)
    if random() < SOLID_SHARE:
        canals = step(noise(shape, uniform(3, 8)) - uniform(1.2, 2.2), 0.6)
        density = cortex * (1 - uniform(0.3, 0.9) * canals * in_marrow)
    if random() < 0.4:
        thin = 1 - step(blur(bone, 2.5) - 0.42, 0.3)
        density *= 1 - uniform(0.2, 0.75) * thin
    if random() < 0.35:
        suture = (noise(shape, 90) + 0.04 * noise(shape, 4)).abs() < uniform(0.008, 0.025)
        density *= 1 - uniform(0.2, 0.7) * suture
    return density


def soft_density(bone: Tensor, envelope_mm: Tensor) -> Tensor:
    """Brain, muscle, fat and skin, with air in sinuses and at times inside the head."""
    shape = bone.shape
    near_bone = blur(bone, 7)
    scalp_mm = log_uniform(2.5, 20)
    over_skin_mm = envelope_mm - scalp_mm + noise(shape, 40)
    soft = uniform(15, 55) + uniform(0, 14) * noise(shape, 12)
    if random() < 0.5:
        pockets_of_fat = step(noise(shape, 18) - uniform(0, 1), 0.3) * step(envelope_mm + 6, 3)
        soft = torch.lerp(soft, torch.tensor(FAT_HU), pockets_of_fat)
    if random() < 0.6:
        under_skin = step(over_skin_mm + scalp_mm * uniform(0.4, 0.9), 1)
        soft = torch.lerp(soft, torch.tensor(uniform(FAT_HU, 0)), under_skin)
        soft = torch.lerp(soft, torch.tensor(uniform(20, 110)), step(over_skin_mm + uniform(1, 2.5), 0.6))
    air = step(over_skin_mm, 0.6) * (near_bone < 0.3)
    if random() < 0.4:
        pockets = noise(shape, uniform(15, 50)) + uniform(0, 6) * (near_bone - 0.3) - uniform(0, 1.3)
        air = air.maximum(step(pockets, 0.08))
    return torch.lerp(soft, torch.tensor(AIR_HU), air)


def air_cells(bone: Tensor) -> Tensor:
    """Sinuses and mastoid cells: air that hollows thick bone out, often to a wall thinner than a voxel."""
    wall = uniform(0.57, 0.8) + 0.06 * noise(bone.shape, 14)
    cells = step(noise(bone.shape, log_uniform(10, 70)) - uniform(-0.5, 0.6), 0.1)
    return step(blur(bone, 2) - wall, 0.18) * cells


def thinned(mask: Tensor) -> Tensor:
    """The masks are low thresholds, so a higher level of their blur gives bone as thin as it really is."""
    if random() < 0.6:
        return step(blur(mask, uniform(0.5, 1)) - 0.5, 0.33)
    if random() < 0.5:
        return step(blur(mask, 1.5) - uniform(0.5, 0.7), 0.33)
    # As thin as a child's bone. The level follows the sheet's own peak, so that no hole opens.
    blurred = blur(mask, 1.8)
    peak = (1.5 * blur(blurred, 2.5)).clamp(0.55, 1)
    return step(blurred / peak - uniform(0.6, 0.8), 0.25)


def tissue(mask: Tensor, envelope_mm: Tensor, in_vault: bool) -> Tissue:
    bone = thinned(mask)
    density = bone_density(bone, LEAST_DIPLOE_HU if in_vault else LEAST_MARROW_HU)
    hu = torch.lerp(soft_density(bone, envelope_mm), density, bone)
    if random() < 0.22:
        air = air_cells(bone)
        hu = torch.lerp(hu, torch.tensor(AIR_HU), air)
        bone = (bone - air).clamp(min=0)
    return Tissue.unoperated(hu, at_half_maximum(bone), torch.ones_like(bone), envelope_mm)
