"""What is in a scan and is not bone: drains, staples, plates, cement, calcifications, vessels, a head rest."""

import math
from random import choice, randint, random, uniform

import torch
from torch import Tensor
from torch.nn import functional as F

from .anatomy import VOXEL_MM, Tissue
from .fields import blur, direction, lattice, log_uniform, noise, pick


def stamp(like: Tensor, centres: Tensor, radius_mm: float) -> Tensor:
    """A mask of balls around voxel positions (z, y, x)."""
    radius = radius_mm / VOXEL_MM
    offsets = lattice([2 * math.ceil(radius) + 1] * 3, 1).view(-1, 3)
    voxels = (centres[:, None] + offsets[offsets.norm(dim=1) <= radius]).round().long().view(-1, 3)
    z, y, x = voxels[((voxels >= 0) & (voxels < torch.tensor(like.shape))).all(1)].T
    mask = torch.zeros_like(like, dtype=torch.bool)
    mask[z, y, x] = True
    return mask


def curve(through: Tensor, heading: Tensor, length_mm: float, bend: float) -> Tensor:
    t = torch.arange(-length_mm / 2, length_mm / 2, VOXEL_MM)[:, None] / VOXEL_MM
    return through + t * heading + bend * (t**2 * direction() / 200 + t**3 * direction() / 30000)


def outward(near: Tensor, site: Tensor) -> Tensor:
    """The direction away from the bone next to a voxel."""
    inner = site.clamp(2, min(near.shape) - 3)
    slopes = [near[tuple(inner - axis)] - near[tuple(inner + axis)] for axis in 2 * torch.eye(3, dtype=torch.long)]
    return F.normalize(torch.stack(slopes) + 1e-5 * direction(), dim=0)


def fill(block: Tissue, mask: Tensor, hu: float | Tensor, through_bone: bool = False) -> None:
    block.hu = torch.lerp(block.hu, torch.as_tensor(hu), mask * (1.0 if through_bone else 1 - block.bone))
    block.known = block.known.maximum(mask)
    if through_bone:
        block.bone = block.bone * ~mask


def tube(block: Tissue, near: Tensor) -> None:
    """A drain, a marker or a vessel with contrast, at times running along the bone or into it."""
    site = pick((near < 0.3) & (near > choice([-1, 0.002, 0.05])) & (block.hu > choice([-300, -300, -2000])))
    if site is not None:
        heading = F.normalize(
            torch.linalg.cross(outward(near, site), direction()) + choice([0.2, 0.7]) * direction(), dim=0
        )
        path, radius = curve(site, heading, uniform(30, 130), uniform(0.2, 1.5)), uniform(0.7, 2.6)
        mask = stamp(near, path, radius)
        if radius > 1.3 and random() < 0.4:
            mask &= ~stamp(near, path, radius * 0.55)
        fill(block, mask, choice([log_uniform(170, 2800), uniform(700, 1800)]))


def staples(block: Tissue, near: Tensor) -> None:
    free = (near < 0.2) & (block.hu > -300) & ((near > 0.0005) | (blur(block.hu, 2) < -150))
    sites = [site for _ in range(randint(2, 9)) if (site := pick(free)) is not None]
    if sites:
        paths = torch.cat([curve(site, direction(), uniform(2, 9), uniform(0, 15)) for site in sites])
        fill(block, stamp(near, paths, uniform(0.5, 1.1)), log_uniform(1500, 12000))


def plate(block: Tissue, near: Tensor) -> None:
    """Metal that lies on the bone: a disc, a strip or a mesh, with screws."""
    site = pick((near > 0.3) & (near < 0.45) & (block.bone < 0.1))
    if site is None:
        return
    normal = outward(near, site)
    first = F.normalize(torch.linalg.cross(normal, direction()), dim=0)
    offsets = lattice(near.shape, 1).flip(-1) + (torch.tensor(near.shape) - 1) / 2 - site
    u, v, height = (offsets @ axis * VOXEL_MM for axis in (first, torch.linalg.cross(normal, first), normal))
    length, width = log_uniform(4, 30), log_uniform(2.5, 20)
    mask = (
        ((u / length) ** 2 + (v / width) ** 2 < 1)
        & (near > uniform(0.06, 0.3))
        & (height.abs() < 2.5 + (u**2 + v**2) / 150)
    )
    if random() < 0.35:
        pitch = uniform(0.9, 2)
        mask &= (u * pitch).sin() + (v * pitch).sin() < uniform(0, 1)
    hu = log_uniform(2400, 9000)
    fill(block, mask, hu)
    if random() < 0.4:
        screws = [curve(site + side * first * length - 3 * normal, normal, 5, 0) for side in (-1, 1)]
        fill(block, stamp(near, torch.cat(screws), 0.8), hu, through_bone=True)


def lump(block: Tissue, near: Tensor) -> None:
    """A calcification away from the bone, or cement against it."""
    touching = random() < 0.25
    site = pick((block.hu > -300) & ((near > 0.02) & (near < 0.3) if touching else near < 1e-4))
    if site is not None:
        mask = stamp(near, curve(site, direction(), uniform(1, 8), 3), uniform(2.5, 6) if touching else uniform(1, 5))
        hu = log_uniform(250, 2500 if touching else 1200)
        fill(block, mask & (touching | (near < 0.1)), hu * (1 + uniform(0, 0.2) * noise(near.shape, 4)))


def head_rest(block: Tissue, _near: Tensor) -> None:
    """One or two curved shells in the air, along the scanner's axis, and at times a solid rail."""
    clear = blur((block.hu > -600).float(), uniform(1, 5)) < 0.03
    site = pick(clear)
    if site is None:
        return
    radius, angle = log_uniform(70, 400), uniform(0, math.tau)
    points = lattice(clear.shape, VOXEL_MM)
    offsets = points[0, :, :, :2] - points[tuple(site)][:2] - radius * torch.tensor([math.cos(angle), math.sin(angle)])
    across = offsets.norm(dim=-1) - radius + uniform(-0.3, 0.3) * points[..., 2]
    shell = across.abs() < log_uniform(0.5, 4)
    if random() < 0.3:
        shell |= (across - uniform(4, 14)).abs() < uniform(0.5, 1.5)
    if random() < 0.4:
        rail = (points[0, :, :, :2] - points[tuple(site)][:2]).abs() < torch.rand(2) * 12 + 2
        fill(block, rail.all(-1) & clear, log_uniform(80, 700) + uniform(0, 60) * noise(clear.shape, 5))
    fill(block, shell & clear & (noise(clear.shape, 120) > -0.9), log_uniform(100, 1500))


def add_objects(block: Tissue) -> None:
    near = blur(block.bone, 2.4)
    for add, chance in (
        (tube, 0.45),
        (tube, 0.4),
        (staples, 0.3),
        (plate, 0.35),
        (lump, 0.35),
        (lump, 0.15),
        (head_rest, 0.5),
    ):
        if random() < chance:
            add(block, near)
