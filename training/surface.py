"""The surface model: Gaussian processes over direction for the vault's outer radius and its thickness.

A covariance is a sum of terms `(φ(a) · φ(b)) × (direct(chord(a, b)) + mirrored(chord(a, b')))`, where `φ` is a stack of
charts and `b'` is `b` across the midplane. The product reads the charts and tables, and knows no more of the kernels.
"""

import math

import torch
from torch import Tensor

from .synthesis import chart

QUANTITIES = ("outer", "thickness")
PREDICTED_SIZE = 96
# Spirals with rays about 8.5 and 3.7 mm apart. The denser serves near a hole and its mirror image.
SPARSE_RAYS, DENSE_RAYS = 1100, 6000
# A rough fit takes one ray in this many.
ROUGH = 2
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


def near(hole: Tensor, sigma_pixels: float, least_share: float) -> Tensor:
    """The pixels within about twice `sigma_pixels` of a hole or its mirror image."""
    return chart.smoothed((hole | hole.flip(1)).float(), sigma_pixels) > least_share


def predicted(hole: Tensor) -> Tensor:
    """The pixels in which the vault is proposed. Elsewhere it is the mean."""
    return near(hole, 8, 0.015)


def observed(walls: Tensor, hole: Tensor, thinning: float = 1) -> Tensor:
    """The directions in which intact bone is measured, among the rays that meet `walls`."""
    close, usable = near(hole, 3.5, 0.025), walls & ~hole
    chosen = []
    for count, region in ((SPARSE_RAYS, usable & ~close), (DENSE_RAYS, usable & close)):
        rays = chart.spiral(int(count / thinning))
        chosen.append(rays[chart.values(torch.stack([usable, region]).float(), rays).amin(0) > 0.999])
    return torch.cat(chosen)
