"""What a scanner does to tissue, followed by the product's resampling to the network's grid."""

import math
from dataclasses import dataclass
from random import choice, gauss, randint, random, uniform

import torch
from torch import Tensor

from .fields import along, blur, gaussian, lattice, linear, log_uniform, noise, pick, step
from .tissue import AIR_HU, VOXEL_MM

# The greatest value that twelve bits hold.
CLIPPED_HU = 3071
STREAK_ANGLES = 720
# A bone kernel resolves a thin wall, and makes it as bright as a mesh. Of the other scans, some are sharpened later.
BONE_KERNEL_SHARE, SHARPENED_SHARE = 0.2, 0.22
# Ranges of the step between slices, which are equally likely.
THIN_STEPS_MM = ((0.4, 0.8), (0.5, 1.3), (0.8, 1.3), (0.8, 1.3), (1.2, 2.2))
THICK_STEPS_MM = ((1.5, 3.2), (3, 7.5))


def rays_from(size: int, centre: Tensor) -> Tensor:
    """Light and dark rays through a point (y, x) of a slice: of about unit strength there, and fading."""
    y, x = (lattice([1, size, size], 1)[0, ..., :2].flip(-1) + (size - 1) / 2 - centre).unbind(-1)
    fine, broad = (noise([1, 1, STREAK_ANGLES], log_uniform(*grains))[0, 0] for grains in ((4, 20), (20, 90)))
    by_angle = fine + broad * uniform(0.3, 1.3) + uniform(0, 0.7)
    angle = (torch.atan2(y, x) % math.pi / math.pi * STREAK_ANGLES).long().clamp(max=STREAK_ANGLES - 1)
    return by_angle[angle] / (1 + torch.hypot(x, y) * VOXEL_MM / log_uniform(4, 22))


def streaked(hu: Tensor, metal: Tensor) -> Tensor:
    """Faint streaks in the slices through metal, and at times strong ones from metal outside the block."""
    size = len(hu)
    site = pick(metal > 0.5)
    strength_hu = uniform(0, 110)
    if site is None:
        if random() < 0.93:
            return hu
        site = size / 2 + torch.randn(3) * torch.tensor([25, 80, 80])
        strength_hu = uniform(100, 800)
    for _ in range(randint(1, 3)):
        slices = step(uniform(1, 4) - (torch.arange(size) - site[0] - gauss(0, 3)).abs() * VOXEL_MM, uniform(1, 3))
        hu = hu + strength_hu * slices[:, None, None] * rays_from(size, site[1:] + 3 * torch.randn(2))
    return hu


@dataclass
class Sampling:
    """Where a scanner samples the block, in the block's voxels."""

    pixel: float
    slice_step: float
    pixels: Tensor
    slices: Tensor

    @staticmethod
    def random(size: int, thin_slices: bool) -> "Sampling":
        pixel = uniform(0.4, 1) / VOXEL_MM
        step_mm = uniform(*choice(THIN_STEPS_MM if thin_slices else THIN_STEPS_MM + THICK_STEPS_MM))
        slice_step = step_mm / VOXEL_MM
        pixels = torch.arange(-uniform(0, pixel), size + pixel, pixel)
        slices = torch.arange(-uniform(0, slice_step), size + slice_step, slice_step)
        return Sampling(pixel, slice_step, pixels, slices)

    def measure(self, hu: Tensor, blur_mm: float) -> Tensor:
        sigma = blur_mm / VOXEL_MM
        kernel = gaussian(self.pixels, len(hu), sigma)
        profile = gaussian(self.slices, len(hu), max(self.slice_step * uniform(0.2, 0.52), sigma * uniform(0.7, 1)))
        return along(hu, profile, kernel, kernel)

    def smoothed(self, image: Tensor, across_mm: float, between_slices_mm: float) -> Tensor:
        depth, width, _ = image.shape
        across = gaussian(torch.arange(width), width, across_mm / VOXEL_MM / self.pixel)
        between = gaussian(torch.arange(depth), depth, between_slices_mm / VOXEL_MM / self.slice_step + 1e-3)
        return along(image, between, across, across)

    def interpolate(self, image: Tensor, at: Tensor) -> Tensor:
        across = linear((at - self.pixels[0]) / self.pixel, len(self.pixels))
        return along(image, linear((at - self.slices[0]) / self.slice_step, len(self.slices)), across, across)


def sharpened(image: Tensor, sampling: Sampling) -> Tensor:
    """A bone kernel. It overshoots at every edge, so that skin beside air can be as bright as thin bone."""
    width_mm = uniform(0.5, 1.6)
    smooth = sampling.smoothed(image, width_mm, choice([0, 0, width_mm]))
    return image + log_uniform(0.4, 3) * (image - smooth)


def grain(image: Tensor, sampling: Sampling) -> Tensor:
    """Noise: white, blotchy as from an iterative reconstruction, or fine as from a sharp one."""
    white = torch.randn_like(image)
    smooth = sampling.smoothed(white, uniform(0.4, 1), 0)
    coloured = choice([white, white, smooth, white - 0.8 * smooth])
    return coloured / coloured.std() * choice([log_uniform(3, 30), log_uniform(3, 30), uniform(20, 90)])


def miscalibrated(image: Tensor) -> Tensor:
    """The tube's voltage, a wrong scale and offset, and the cupping and grey air of a cone beam."""
    if random() < 0.3:
        image = image * uniform(0.7, 1.3) + gauss(0, 25)
    elif random() < 0.7:
        image = image + (image - 60).clamp(min=0) * uniform(-0.22, 0.35)
    if random() < 0.25:
        in_head = step(blur(image, 0.7) + 500, 900)
        cupping = uniform(-250, 330) + uniform(0, 130) * noise(image.shape, len(image[0]) * uniform(0.6, 1.5))
        image = image + cupping * choice([in_head, in_head, 1])
        image = image + choice([0, uniform(0, 350)]) * (1 - in_head)
    return image


def scan(hu: Tensor, metal: Tensor, at: Tensor, already_scanned: bool, thin_slices: bool) -> Tensor:
    """HU at the voxel indices `at` along each axis, through a random kernel, pixel size, slice thickness and dose."""
    sampling = Sampling.random(len(hu), thin_slices)
    bone_kernel = random() < BONE_KERNEL_SHARE
    if already_scanned:
        blur_mm = 0.2 if bone_kernel else choice([0.2, 0.2, uniform(0.2, 0.8)])
    else:
        blur_mm = uniform(0.2, 0.4) if bone_kernel else choice([uniform(0.3, 0.65), uniform(0.35, 0.95)])
    image = sampling.measure(streaked(hu, metal), blur_mm)
    if bone_kernel or random() < SHARPENED_SHARE:
        image = sharpened(image, sampling)
    image = miscalibrated(image) + grain(image, sampling)
    image = image.clamp(choice([-1024, AIR_HU]), choice([CLIPPED_HU, CLIPPED_HU, 30000]))
    return sampling.interpolate(image, at)
