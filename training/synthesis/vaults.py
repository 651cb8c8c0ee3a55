"""Makes more vaults of the few that there are, as charts of the outer radius and the thickness less their means."""

import math
from dataclasses import dataclass
from random import choice, gauss, random, uniform

import torch
from torch import Tensor

from . import chart, fields

THINNEST_MM = 0.8
RAYS = chart.directions()


@dataclass
class Residuals:
    values: Tensor
    known: Tensor
    """Where the values were measured, and not filled in."""


def moved(vault: Residuals) -> Residuals:
    """The same features a few millimetres off, and half of the time on the other side.

    Left and right move alike. Otherwise the mirror image would be a worse guide than it is in real heads.
    """
    symmetric = torch.tensor([[1.0, 0, 0], [0, 1, 1], [0, 1, 1]])
    rays = RAYS.to(vault.values.device) @ (torch.eye(3) + 0.05 * torch.randn(3, 3) * symmetric)
    rays = chart.mirrored(rays) if random() < 0.5 else rays
    sampled = chart.values(torch.cat([vault.values, vault.known[None]]), rays)
    return Residuals(sampled[:2], sampled[2] > 0.999)


def mixed(first: Residuals, second: Residuals) -> Residuals:
    """The weights' squares sum to one, so that the mixture is as far from the mean as a real vault."""
    angle = uniform(0, math.pi / 4)
    return Residuals(first.values * math.cos(angle) + second.values * math.sin(angle), first.known & second.known)


def thinned(values: Tensor, means: Tensor) -> Tensor:
    """The training masks are low thresholds of adults' skulls. The product's own bone, and a child's, are thinner."""
    thickness = values[1] + means[1]
    shaved_mm = uniform(0, 1.3)
    thinner = (thickness * choice([1, uniform(0.6, 1.1)]) - shaved_mm).clamp(min=THINNEST_MM)
    return torch.stack([values[0] - shaved_mm / 2, thinner - means[1]])


def dented(values: Tensor) -> Tensor:
    """A broad flattening or bulge on one side, as in plagiocephaly."""
    closeness = RAYS.to(values.device) @ fields.direction() - 1
    bump = gauss(0, 3) * (closeness / uniform(0.12, 0.4)).exp()
    return torch.stack([values[0] + bump, values[1]])


def varied(vaults: list[Residuals], means: Tensor) -> Residuals:
    vault = moved(choice(vaults))
    if random() < 0.6:
        vault = mixed(vault, moved(choice(vaults)))
    values = vault.values * (1 + 0.12 * torch.randn(2, 1, 1))
    if random() < 0.25:
        values = thinned(values, means)
    if random() < 0.06:
        values = dented(values)
    return Residuals(values, vault.known)


def posed_without(hole: Tensor, residuals: Tensor, means: Tensor) -> Tensor:
    """A stack of vaults as they would be measured had their poses been fitted without the bone of a hole.

    Each was posed whole, which tells something of the bone in the hole. To first order, a change of pose adds a
    shift and a stretch along each axis to the outer radius.
    """
    rays = RAYS.to(residuals.device)
    modes = torch.cat([rays, rays**2 * means[0, ..., None] / chart.SPHERE_MM], -1).flatten(0, 1)
    outer = residuals[:, 0].clamp(-5, 5).flatten(1)
    # Below this, the rays graze the base and the face.
    on_vault = chart.pixel_areas(chart.SIZE) * (rays[..., 2] > -0.45)

    def fitted(weights: Tensor) -> Tensor:
        weighted = modes * weights.view(-1, 1)
        # The base and the face, which are off the chart, hold the pose too.
        held = 0.02 * on_vault.sum() * torch.eye(6)
        return torch.linalg.solve(weighted.T @ modes + held, (outer @ weighted).T).T

    change = fitted(on_vault) - fitted(on_vault * ~hole) + 0.3 * torch.randn(len(residuals), 6)
    return residuals + torch.stack([(change @ modes.T).view_as(residuals[:, 0]), 0 * residuals[:, 1]], 1)
