"""Fillings, and the streaks that a reconstruction draws from them."""

import math
from random import choice, gauss, randint, random, uniform

import torch
from torch import Tensor

from .fields import distance_from, gaussian, log_uniform, noise, pick, step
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


def add_layer(block: Tissue, slices: Tensor, centres: Tensor, radii: Tensor, strength_hu: float) -> None:
    """Puts discs of metal into some slices, with their streaks. `slices` is the share of each slice."""
    size = len(block.hu)
    from_centres = [distance_from([1, size, size], torch.tensor([0, *centre]))[0] for centre in centres]
    outside = (torch.stack(from_centres) - radii[:, None, None]).amin(0)
    fillings = slices * step(uniform(0, 1.5) * noise([1, size, size], 6)[0] - outside, 1)
    block.replace(fillings, uniform(6000, 20000))
    block.metal = block.metal.maximum(fillings)

    streaks = back_projected(measurement_error(paths_through(centres - size / 2, radii)), size)
    streaks *= step(outside, 2)
    streaks *= strength_hu / (streaks.std() + 1e-6)
    # Scatter lights up the tissue around the metal.
    glow = uniform(0, 1) * strength_hu * (-outside.clamp(min=0) * VOXEL_MM / uniform(3, 12)).exp()
    block.hu = (block.hu + slices * (streaks + glow)).clamp_(min=AIR_HU)


def add_fillings(block: Tissue) -> None:
    """Fillings are drawn in layers, because each slice meets other parts of them and so has streaks of its own."""
    site = pick((block.bone > 0.5) & (block.hu > DENSE_HU))
    if site is None:
        site = pick(block.bone > 0.5)
    if site is None:
        return
    distant = random() < DISTANT_SHARE
    centres = along_jaw(site[1:] + distant * (45 * torch.randn(2)).clamp(-70, 70))
    strength_hu = log_uniform(150, 700) if distant else uniform(300, 1300)
    thickness = uniform(1, 2.5) / VOXEL_MM
    count = randint(2, 5)
    heights = torch.arange(len(block.hu))[:, None, None] - site[0]
    for layer in range(count):
        slices = step(thickness / 2 - (heights - (layer - count / 2) * thickness).abs(), 1)
        radii = (1 + 3.5 * torch.rand(len(centres))) / VOXEL_MM
        add_layer(block, slices, centres + 3 * torch.randn_like(centres), radii, strength_hu * uniform(0.5, 1.2))
