"""Fillings, and the streaks that a reconstruction draws from them."""

import math
from random import choice, gauss, randint, random, uniform

import torch
from torch import Tensor

from .fields import distance_from, gaussian, log_uniform, pick, step
from .tissue import AIR_HU, VOXEL_MM, Tissue

ANGLES = 120
# The detector's width in voxels. It spans a jaw on either side of the block.
DETECTOR = 512
# Enamel and the cortex of the jaw are denser than this.
DENSE_HU = 1500
# A block beside the teeth sees their streaks, and no filling.
DISTANT_SHARE = 0.3


def normals() -> Tensor:
    """The direction (y, x) along the detector in each view."""
    angles = (torch.arange(ANGLES) + 0.5) * math.pi / ANGLES
    return torch.stack([angles.sin(), angles.cos()], 1)


def paths_through(centres: Tensor, radii: Tensor) -> Tensor:
    """The length of metal on each ray, by view and by detector. Centres (y, x) are from the block's middle."""
    detector = torch.arange(DETECTOR) - DETECTOR / 2
    from_centres = detector - (centres @ normals().T)[..., None]
    return 2 * (radii[:, None, None] ** 2 - from_centres**2).clamp(min=0).sqrt().sum(0)


def measurement_error(paths: Tensor) -> Tensor:
    """A hardened beam understates long paths, and the few photons that pass make them noisy."""
    longest = log_uniform(5, 25)
    measured = longest * (paths / longest).tanh()
    views = torch.arange(ANGLES)
    scatter = gaussian(views, ANGLES, uniform(0.3, 2)) @ torch.randn(ANGLES, 1)
    return measured - paths + measured * scatter * uniform(0.05, 0.5)


def back_projected(sinogram: Tensor, size: int) -> Tensor:
    """Filtered back-projection, with a soft kernel."""
    frequencies = torch.fft.rfftfreq(DETECTOR)
    ramp = frequencies * (-((frequencies / uniform(0.12, 0.3)) ** 2)).exp()
    filtered = torch.fft.irfft(torch.fft.rfft(sinogram) * ramp)
    across = torch.arange(size) - size / 2
    pixels = torch.cartesian_prod(across, across)
    detectors = (normals() @ pixels.T + DETECTOR / 2).round().long()
    return filtered.gather(1, detectors).mean(0).view(size, size)


def along_jaw(first: Tensor) -> Tensor:
    """The centres (y, x) of fillings in neighbouring teeth, and mostly in those across the mouth too."""
    centres = first + torch.randn(randint(1, 4), 2) * torch.tensor([14, 5])
    if random() < 0.25:
        return centres
    opposite = first + torch.tensor([gauss(0, 15), choice([-1, 1]) * uniform(35, 55) / VOXEL_MM])
    return torch.cat([centres, opposite + torch.randn(randint(1, 4), 2) * torch.tensor([14, 5])])


def add_row(block: Tissue, middle: Tensor, strength_hu: float) -> Tensor:
    """Puts fillings into the slices around a voxel, and gives the HU of their streaks."""
    size = len(block.hu)
    centres = along_jaw(middle[1:])
    radii = (1.5 + 3 * torch.rand(len(centres))) / VOXEL_MM
    outside = torch.stack(
        [
            distance_from([1, size, size], torch.tensor([0, *centre]))[0] - radius
            for centre, radius in zip(centres, radii, strict=True)
        ]
    ).amin(0)
    from_middle_mm = (torch.arange(size) - middle[0]).abs()[:, None, None] * VOXEL_MM
    slices = step(uniform(0.7, 3) - from_middle_mm, 1.5)
    fillings = step(-outside - 4 * (1 - slices), 1) * (slices > 0)
    block.replace(fillings, uniform(8000, 20000))
    block.metal = block.metal.maximum(fillings)

    streaks = back_projected(measurement_error(paths_through(centres - size / 2, radii)), size)
    streaks *= step(outside, 2)
    streaks *= strength_hu / (streaks.std() + 1e-6)
    # Scatter lights up the tissue around the metal.
    glow = uniform(0, 1) * strength_hu * (-outside.clamp(min=0) * VOXEL_MM / uniform(3, 12)).exp()
    return slices * (streaks + glow)


def add_fillings(block: Tissue) -> None:
    """One or two rows of fillings, as in the upper and the lower jaw."""
    site = pick((block.bone > 0.5) & (block.hu > DENSE_HU))
    if site is None:
        site = pick(block.bone > 0.5)
    if site is None:
        return
    distant = random() < DISTANT_SHARE
    middle = site + distant * torch.tensor([0, gauss(0, 45), gauss(0, 45)]).clamp(-70, 70)
    streaks = torch.zeros_like(block.hu)
    for row in range(randint(1, 2)):
        offset = row * torch.tensor([gauss(0, 8), gauss(0, 6), gauss(0, 6)])
        streaks += add_row(block, middle + offset, log_uniform(150, 700) if distant else uniform(300, 1500))
    block.hu = (block.hu + streaks).clamp_(min=AIR_HU)
