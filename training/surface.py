"""The surface model: Gaussian processes over direction for the vault's outer radius and its thickness.

A covariance is a sum of terms `(φ(a) · φ(b)) × (direct(chord(a, b)) + mirrored(chord(a, b')))`, where `φ` is a stack of
charts and `b'` is `b` across the midplane. The product reads the charts and tables, and knows no more of the kernels.
"""

import math
from functools import cache

import torch
from torch import Tensor

from .synthesis import chart

QUANTITIES = ("outer", "thickness")
PREDICTED_SIZE = 96
# Spirals with rays about 10 and 5 mm apart. The denser serves near a hole and its mirror image.
SPARSE_RAYS, DENSE_RAYS = 800, 3000
# With fewer rays on bone, the product refuses the skull.
LEAST_OBSERVED = 50


def chords(a: Tensor, b: Tensor) -> Tensor:
    """Distances on the sphere from each of `a` to each of `b`, and to each of their mirror images."""
    return (2 - 2 * torch.stack([a @ b.T, a @ chart.mirrored(b).T])).clamp_(min=0).sqrt_() * chart.SPHERE_MM


def matern(chord_mm: Tensor, length_mm: float) -> Tensor:
    """Rough at short lengths (ν = 3/2) and smooth at long ones (ν = 5/2)."""
    if length_mm < 25:
        x = chord_mm * (math.sqrt(3) / length_mm)
        return (1 + x) * (-x).exp()
    x = chord_mm * (math.sqrt(5) / length_mm)
    return (1 + x + x * x / 3) * (-x).exp()


def rim_covariance(rays: Tensor, errors_mm: Tensor) -> Tensor:
    """Of a restored rim's errors, as in the product's `complete::process`, which gives the reasons."""
    own, shared, shared_over_mm = 1, 2, 15
    apart = chords(rays, rays)[0] / shared_over_mm
    together = (1 + apart) * (-apart).exp()
    return torch.outer(errors_mm, errors_mm) * (shared * together + own * torch.eye(len(rays)))


def nine_in_ten(spread_mm: Tensor) -> Tensor:
    """The band, as in the product's `complete::surface`."""
    return spread_mm * (2.1 * spread_mm**0.15).clamp(max=2.3)


def near(hole: Tensor, sigma_pixels: float, least_share: float) -> Tensor:
    """The pixels within about twice `sigma_pixels` of a hole or its mirror image."""
    return chart.blurred(hole | hole.flip(1), sigma_pixels) > least_share


def predicted(hole: Tensor) -> Tensor:
    """The pixels in which the vault is proposed. Elsewhere it is the mean."""
    return near(hole, 8, 0.015)


@cache
def spiral_pixels(count: int) -> Tensor:
    x, y = chart.pixels(chart.spiral(count)).round().long().T
    chosen = torch.zeros(chart.SIZE, chart.SIZE, dtype=torch.bool)
    chosen[y, x] = True
    return chosen


def observed(walls: Tensor, hole: Tensor) -> Tensor:
    """The directions in which a fit reads the wall. Beside the hole it reads every other pixel, for the slope."""
    index = torch.arange(chart.SIZE)
    every_other = (index[:, None] + index) % 2 == 0
    spiral = spiral_pixels(DENSE_RAYS).where(near(hole, 3.5, 0.025), spiral_pixels(SPARSE_RAYS))
    chosen = every_other.where(chart.blurred(hole, 1.2) > 0.04, spiral)
    return chart.directions()[chosen & walls & ~hole]
