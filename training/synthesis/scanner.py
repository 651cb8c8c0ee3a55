"""What a scanner does to tissue, followed by the product's resampling to the network's grid."""

from random import choice, randint, random, uniform

import torch
from torch import Tensor

from .anatomy import AIR_HU, VOXEL_MM
from .fields import along, gaussian, lattice, linear, log_uniform, pick


def streaks(hu: Tensor) -> Tensor:
    """Light and dark rays in the slices around metal, or around fillings that lie outside the block."""
    site = pick(hu > 2800)
    if site is None and random() < 0.92:
        return hu
    points = lattice(hu.shape, VOXEL_MM)
    centre = points[tuple(site)] if site is not None else torch.randn(3) * torch.tensor([40, 40, 12])
    x, y = (points[0, :, :, :2] - centre[:2]).unbind(-1)
    rays = sum((2 * randint(2, 25) * torch.atan2(y, x) + uniform(0, 7)).sin() for _ in range(6)) / (
        1 + torch.hypot(x, y) / 12
    )
    slices = (-(((points[:, :1, :1, 2] - centre[2]) / uniform(1, 4)) ** 2)).exp()
    return hu + uniform(0, 160) * rays * slices


def scan(hu: Tensor, at: Tensor, already_scanned: bool) -> Tensor:
    """HU at the voxel indices `at` along each axis, through a random kernel, pixel size, slice thickness and dose."""
    size = len(hu)
    pixel = uniform(0.4, 1) / VOXEL_MM
    step = (
        choice([uniform(0.4, 0.8), uniform(0.8, 1.3), uniform(0.8, 1.3), uniform(1.2, 2), log_uniform(1.5, 5)])
        / VOXEL_MM
    )
    pixels, slices = (
        torch.arange(-uniform(0, pixel), size + pixel, pixel),
        torch.arange(-uniform(0, step), size + step, step),
    )
    sigma = 0.4 if already_scanned else uniform(0.25, 0.75) / VOXEL_MM
    kernel = gaussian(pixels, size, sigma)
    if random() < 0.3:
        kernel = kernel + uniform(0.2, 0.9) * (kernel - gaussian(pixels, size, 2 * sigma))
    profile = gaussian(slices, size, max(step * uniform(0.3, 0.55), sigma * uniform(0.7, 1)))
    image = along(streaks(hu), profile, kernel, kernel)
    image = (image + log_uniform(3, 60) * torch.randn_like(image)).clamp(-1024, choice([3071, 3071, 30000]))
    if random() < 0.08:  # The field of view ends inside the block.
        image[
            lattice(image.shape, 1) @ torch.tensor([0, uniform(-0.3, 0.3), choice([-1, 1])])
            > uniform(0, len(image) / 2)
        ] = AIR_HU
    across = linear((at - pixels[0]) / pixel, len(pixels))
    return along(image, linear((at - slices[0]) / step, len(slices)), across, across)
