"""Functions of direction from the vault's centre, as in the product's `complete::chart`."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

SIZE = 192
EDGE_RADIANS = math.radians(140)
SPHERE_MM = 80.0


def directions(size: int = SIZE) -> Tensor:
    v, u = torch.meshgrid(*[torch.linspace(-EDGE_RADIANS, EDGE_RADIANS, size)] * 2, indexing="ij")
    angle = torch.hypot(u, v).clamp(min=1e-6)
    return torch.stack([u * angle.sin() / angle, v * angle.sin() / angle, angle.cos()], -1)


def pixels(towards: Tensor) -> Tensor:
    """The fractional column and row of each of some vectors."""
    return (places(towards) + 1) * (SIZE - 1) / 2


def places(towards: Tensor) -> Tensor:
    """From -1 to 1 across the chart."""
    across = torch.hypot(towards[..., 0], towards[..., 1]).clamp(min=1e-6)
    return towards[..., :2] * (torch.atan2(across, towards[..., 2]) / across / EDGE_RADIANS)[..., None]


def values(charts: Tensor, towards: Tensor) -> Tensor:
    """Each of a stack of charts, in the directions of the vectors `towards`."""
    sampled = F.grid_sample(charts[None], places(towards).view(1, 1, -1, 2), padding_mode="border", align_corners=True)
    return sampled.view(len(charts), *towards.shape[:-1])


def tables(vault: Tensor) -> Tensor:
    """The outer and the inner radius, from the outer radius and the thickness."""
    return torch.stack([vault[0], vault[0] - vault[1]])


def mirrored(vectors: Tensor) -> Tensor:
    return vectors * torch.tensor([-1.0, 1, 1])


def spiral(count: int) -> Tensor:
    """Evenly spread directions: those of a Fibonacci lattice of `count` that lie on the chart."""
    index = torch.arange(count, dtype=torch.float64)
    z, turn = 1 - (2 * index + 1) / count, index * math.pi * (3 - math.sqrt(5))
    across = (1 - z**2).sqrt()
    return torch.stack([across * turn.cos(), across * turn.sin(), z], -1)[z > math.cos(EDGE_RADIANS)].float()


def smoothed(charts: Tensor, sigma: float) -> Tensor:
    """A Gaussian mean, `sigma` pixels wide, of the pixels that have a value. Far from any it is zero."""
    index = torch.arange(charts.shape[-1])
    kernel = (-0.5 * ((index[:, None] - index) / sigma) ** 2).clamp(min=-18).exp()
    return (kernel @ charts.nan_to_num() @ kernel) / (kernel @ charts.isfinite().float() @ kernel + 1e-2)


@cache
def blur_matrix(sigma: float) -> Tensor:
    """The product's Gaussian: it ends at 2.5 sigma, and the outermost pixels continue outward."""
    offsets = torch.arange(-math.ceil(2.5 * sigma), math.ceil(2.5 * sigma) + 1)
    bell = (-0.5 * (offsets / sigma) ** 2).softmax(0)
    sources = (torch.arange(SIZE)[:, None] + offsets).clamp(0, SIZE - 1)
    return torch.zeros(SIZE, SIZE).scatter_add(1, sources, bell.expand(SIZE, -1))


def blurred(charts: Tensor, sigma: float) -> Tensor:
    """For charts with no gaps. Each `sigma`, in pixels, is remembered."""
    return blur_matrix(sigma) @ charts.float() @ blur_matrix(sigma).T


def filled(charts: Tensor) -> Tensor:
    """Continues charts smoothly into their gaps."""
    estimate = torch.zeros_like(charts)
    for sigma in (40, 20, 10, 5, 2.5):
        estimate += smoothed(charts - estimate, sigma)
    return charts.where(charts.isfinite(), estimate)


def areas() -> Tensor:
    """Each pixel's area on the sphere, relative to the vertex's."""
    return torch.sinc(directions()[..., 2].acos() / math.pi)
