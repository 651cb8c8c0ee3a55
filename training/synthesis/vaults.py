"""Makes more vaults of the few that there are. A vault is two charts: the outer radius and the thickness."""

import math
from dataclasses import dataclass
from random import gauss, random, uniform

import torch
from torch import Tensor
from torch.nn import functional as F

from . import chart, fields

# The training masks are low thresholds of adults' skulls. The product's own bone, and a child's, are thinner.
THINNED_SHARE, THINNEST = 0.3, 0.55
MIXED_SHARE, DENTED_SHARE = 0.85, 0.08
# A skull without its top 55 mm is posed this much too low, too small and too far back. A hole that takes a share of
# that top has the share's square of the effect.
TOP_FROM_SINE, SAG_MM, SAG_SCALE, SAG_NOD_DEGREES = 0.3, 1.5, 0.01, 0.5
RAYS = chart.directions()


@dataclass
class PoseError:
    """From the frame in which a skull with a hole is posed to the frame of the whole skull."""

    matrix: Tensor
    shift_mm: Tensor

    @staticmethod
    def random(lost_top: float) -> "PoseError":
        sag = lost_top**2 * uniform(0.5, 1.3)
        scale = 1 - sag * SAG_SCALE + gauss(0, 0.005)
        matrix = scale * fields.rotation(0.4) @ fields.nod(-sag * SAG_NOD_DEGREES + gauss(0, 0.6))
        return PoseError(matrix, torch.randn(3) * torch.tensor([0.3, 0.7, 0.8]) - torch.tensor([0, 0, sag * SAG_MM]))

    def measure(self, vault: Tensor) -> Tensor:
        """The vault along the rays of the wrong pose. Two steps bring each ray's end onto the outer table."""
        scale = self.matrix.det() ** (1 / 3)
        turned = RAYS @ self.matrix.T
        radius = torch.full(RAYS.shape[:-1], chart.SPHERE_MM)
        for _ in range(2):
            ends = turned * radius[..., None] + self.shift_mm
            outer, thickness = chart.values(vault, ends)
            radius = radius + (outer - ends.norm(dim=-1)) / scale
        return torch.stack([radius, thickness / scale])


def lost_top(hole: Tensor) -> float:
    """The share of the vault's top that a hole takes."""
    top = chart.areas() * (RAYS[..., 2] > TOP_FROM_SINE)
    return float((top * hole).sum() / top.sum())


@dataclass
class Traits:
    """The smooth part of a skull's departure from the mean, which can be traded for another's."""

    outer_mm: Tensor
    log_thickness: Tensor

    @staticmethod
    def of(vault: Tensor, mean: Tensor, is_simple_wall: Tensor) -> "Traits":
        departures = torch.stack([vault[0] - mean[0], (vault[1].clamp(min=1) / mean[1].clamp(min=1)).log()])
        return Traits(*chart.smoothed(chart.filled(departures.clamp(-12, 12).where(is_simple_wall, torch.nan)), 2))

    def flipped(self) -> "Traits":
        return Traits(self.outer_mm.flip(-1), self.log_thickness.flip(-1))


def towards_another(own: Traits, other: Traits) -> Traits:
    """The change that mixes two skulls. The weights' squares sum to one, so that the mixture departs as far."""
    angle = uniform(-1, 1) * math.pi / 3 if random() < MIXED_SHARE else 0

    def change(own: Tensor, other: Tensor) -> Tensor:
        return gauss(1, 0.1) * (own * math.cos(angle) + other * math.sin(angle)) - own

    return Traits(change(own.outer_mm, other.outer_mm), change(own.log_thickness, other.log_thickness))


def dent_mm() -> Tensor:
    """A broad flattening or bulge on one side, as in plagiocephaly."""
    closeness = RAYS @ fields.direction() - 1
    return gauss(0, 3) * (closeness / uniform(0.12, 0.4)).exp()


@dataclass
class Variation:
    """A new skull, as a warp of a real one: its anatomy slides over the vault, and its wall is moved and squeezed."""

    source_from_ray: Tensor
    """Turns a direction of the new skull into one of the real skull."""
    warp: Tensor
    """Charts of the real outer radius and thickness, of how far the outer table rises, and of the wall's stretch."""
    pose: PoseError
    thinning: float

    @staticmethod
    def random(source: Tensor, mean_radius: Tensor, own: Traits, other: Traits, lost_top: float) -> "Variation":
        """`source` is the real vault, and `mean_radius` is smooth."""
        # Left and right slide alike. Otherwise the mirror image would be a worse guide than it is in real heads.
        alike = torch.tensor([[1.0, 0, 0], [0, 1, 1], [0, 1, 1]])
        source_from_ray = torch.eye(3) + 0.035 * torch.randn(3, 3) * alike
        if random() < 0.5:
            source_from_ray[0] *= -1
        change = towards_another(own, other.flipped() if random() < 0.5 else other)
        charts = torch.stack([*source, change.outer_mm - mean_radius, change.log_thickness])
        outer, thickness, rise_mm, log_stretch = chart.values(charts, RAYS @ source_from_ray.T)
        rise_mm = rise_mm + mean_radius + (dent_mm() if random() < DENTED_SHARE else 0)
        thinning = uniform(THINNEST, 1) if random() < THINNED_SHARE else gauss(1, 0.05)
        warp = torch.stack([outer, thickness, rise_mm, thinning * log_stretch.clamp(-0.5, 0.5).exp()])
        return Variation(source_from_ray, warp, PoseError.random(lost_top), thinning)

    def vault(self) -> Tensor:
        outer, thickness, rise_mm, stretch = self.warp
        return self.pose.measure(torch.stack([outer + rise_mm, thickness * stretch]))

    def source_of(self, points: Tensor) -> Tensor:
        """Where points of the new skull lie in the real one."""
        # The squeeze reaches this far beyond each table, so that it has no kink on either.
        margin_mm = 3.0
        points = points @ self.pose.matrix.T + self.pose.shift_mm
        outer, thickness, rise_mm, stretch = chart.values(self.warp, points)
        depth = outer + rise_mm - points.norm(dim=-1)
        squeezed = depth.clamp(min=-margin_mm).minimum(thickness * stretch + margin_mm)
        radius = outer - depth - squeezed * (1 / stretch - 1)
        return F.normalize(points @ self.source_from_ray.T, dim=-1) * radius[..., None]
