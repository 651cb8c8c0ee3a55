"""Grids, filters and noise. Volumes are indexed z, y, x; points and directions are x, y, z."""

import math
from collections.abc import Sequence
from random import gauss, uniform

import torch
from torch import Tensor
from torch.nn import functional as F


def lattice(shape: Sequence[int], spacing_mm: float) -> Tensor:
    """The voxel centres of a grid that is centred on the origin."""
    z, y, x = torch.meshgrid(*((torch.arange(n) - (n - 1) / 2) * spacing_mm for n in shape), indexing="ij")
    return torch.stack([x, y, z], -1)


def transform(matrix: Tensor, points: Tensor) -> Tensor:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def sample(volume: Tensor, voxels: Tensor, padding: str = "border") -> Tensor:
    """Trilinear values at fractional voxel indices. Only the box that they span is converted to floats."""
    flat = voxels.reshape(-1, 3)
    last = torch.tensor(volume.shape[::-1]) - 1
    low = torch.stack([column.min() for column in flat.T]).floor().long().clamp(min=0).minimum(last - 1)
    high = torch.stack([column.max() for column in flat.T]).ceil().long().maximum(low + 1).minimum(last)
    box = volume[low[2] : high[2] + 1, low[1] : high[1] + 1, low[0] : high[0] + 1].float()
    unit = ((flat - low) * (2 / (high - low)) - 1).view(1, 1, 1, -1, 3)
    return F.grid_sample(box[None, None], unit, padding_mode=padding, align_corners=True).view(voxels.shape[:-1])


def along(volume: Tensor, z: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """Applies one matrix along each axis: any separable filter or resampling."""
    return y @ (z @ volume.flatten(1)).view(-1, *volume.shape[1:]) @ x.T


def gaussian(at: Tensor, size: int, sigma: float) -> Tensor:
    """The matrix that takes Gaussian means of `size` samples around the indices `at`."""
    weights = (-0.5 * ((at[:, None] - torch.arange(size)) / sigma) ** 2).softmax(1)
    return weights * (weights > 1e-6)  # Denormal numbers would slow the products down.


def linear(at: Tensor, size: int) -> Tensor:
    """The matrix that interpolates `size` samples at the indices `at`."""
    return (1 - (at.clamp(0, size - 1)[:, None] - torch.arange(size)).abs()).clamp(min=0)


def blur(volume: Tensor, sigma: float) -> Tensor:
    return along(volume, *(gaussian(torch.arange(n), n, sigma) for n in volume.shape))


def greatest(volume: Tensor, radius: int) -> Tensor:
    """The greatest value in the cube around each voxel."""
    for axis in range(3):
        for shift in [1] * (2 - radius % 2) + [2] * ((radius - 1) // 2):
            source, volume, length = volume, volume.clone(), volume.shape[axis] - shift
            for first, second in ((0, shift), (shift, 0)):
                volume.narrow(axis, first, length).clamp_(min=source.narrow(axis, second, length))
    return volume


def noise(shape: Sequence[int], grain: float) -> Tensor:
    """A smooth random field of unit variance, with features about `grain` voxels wide."""
    knots = [int(n / grain) + 3 for n in shape]
    matrices = [
        gaussian(torch.arange(n) / grain + uniform(0.5, 1.5), k, 0.6) for n, k in zip(shape, knots, strict=True)
    ]
    return along(torch.randn(knots), *(m / m.norm(dim=1, keepdim=True) for m in matrices))


def direction() -> Tensor:
    return F.normalize(torch.randn(3), dim=0)


def rotation(sigma_degrees: float) -> Tensor:
    x, y, z = (math.radians(gauss(0, sigma_degrees)) for _ in range(3))
    return torch.linalg.matrix_exp(torch.tensor([[0, -z, y], [z, 0, -x], [-y, x, 0]]))


def nod(degrees: float) -> Tensor:
    """The rotation about the axis from ear to ear."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return torch.tensor([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


def log_uniform(low: float, high: float) -> float:
    return math.exp(uniform(math.log(low), math.log(high)))


def pick(mask: Tensor) -> Tensor | None:
    """The index (z, y, x) of a random voxel of the mask, looking at every third along each axis."""
    found = mask[::3, ::3, ::3].nonzero()
    return found[torch.randint(len(found), ())] * 3 if len(found) else None


def step(field: Tensor, width: float) -> Tensor:
    """Rises from 0 to 1 over `width`, as the field passes zero."""
    return (field / width).add_(0.5).clamp_(0, 1)


def offsets_from(shape: Sequence[int], origin: Tensor) -> list[Tensor]:
    """The voxels' offsets from an index (z, y, x) along each axis, shaped to broadcast over the volume."""
    z, y, x = (torch.arange(n) - at for n, at in zip(shape, origin.float(), strict=True))
    return [z[:, None, None], y[:, None], x]


def distance_from(shape: Sequence[int], origin: Tensor) -> Tensor:
    """In voxels, from an index (z, y, x)."""
    z, y, x = offsets_from(shape, origin)
    return (z**2 + y**2 + x**2).sqrt_()


def ramp(shape: Sequence[int], origin: Tensor, towards: Tensor) -> Tensor:
    """How far each voxel lies from an index in a direction, both by z, y and x."""
    z, y, x = offsets_from(shape, origin)
    return z * towards[0] + y * towards[1] + x * towards[2]


def slope(volume: Tensor, site: Tensor, reach: int) -> Tensor:
    """The direction (z, y, x) in which a smooth volume rises at an index."""
    inner = site.clamp(reach, min(volume.shape) - reach - 1)
    steps = reach * torch.eye(3, dtype=torch.long)
    rises = torch.stack([volume[tuple(inner + axis)] - volume[tuple(inner - axis)] for axis in steps])
    return F.normalize(rises + 1e-5 * direction(), dim=0)
