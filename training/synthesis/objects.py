"""What is in a scan and is not bone: drains, staples, plates, calcifications, vessels, pads, a head rest.

Most functions take `near`, the blurred bone: 0.5 at a table, and falling to zero over about 3 mm.
"""

import math
from random import choice, randint, random, uniform

import torch
from torch import Tensor
from torch.nn import functional as F

from .fields import blur, direction, distance_from, lattice, log_uniform, noise, pick, ramp, slope, step
from .tissue import VOXEL_MM, Tissue


def stamp(like: Tensor, centres: Tensor, radius_mm: float) -> Tensor:
    """Ones in balls around voxel positions (z, y, x)."""
    radius = radius_mm / VOXEL_MM
    offsets = lattice([2 * math.ceil(radius) + 1] * 3, 1).view(-1, 3)
    voxels = (centres[:, None] + offsets[offsets.norm(dim=1) <= radius]).round().long().view(-1, 3)
    z, y, x = voxels[((voxels >= 0) & (voxels < torch.tensor(like.shape))).all(1)].T
    mask = torch.zeros_like(like)
    mask[z, y, x] = 1
    return mask


def curve(through: Tensor, heading: Tensor, length_mm: float, bend: float) -> Tensor:
    t = torch.arange(-length_mm / 2, length_mm / 2, VOXEL_MM)[:, None] / VOXEL_MM
    return through + t * heading + bend * (t**2 * direction() / 200 + t**3 * direction() / 30000)


def across(normal: Tensor) -> Tensor:
    return F.normalize(torch.linalg.cross(normal, direction()), dim=0)


def tube(block: Tissue, near: Tensor) -> None:
    """A drain, a marker or a vessel with contrast, at times running along the bone or into it."""
    site = pick((near < 0.3) & (near > choice([-1, 0.002, 0.05])) & (block.hu > choice([-300, -300, -2000])))
    if site is None:
        return
    heading = F.normalize(across(slope(near, site, 2)) + choice([0.2, 0.7]) * direction(), dim=0)
    path = curve(site, heading, uniform(30, 130), uniform(0.2, 1.5))
    radius_mm = uniform(0.7, 2.6)
    mask = stamp(near, path, radius_mm)
    if radius_mm > 1.3 and random() < 0.4:
        mask -= stamp(near, path, radius_mm * 0.55)
    block.paint(mask, choice([log_uniform(170, 2500), uniform(700, 1800)]))


def drain_on_vault(block: Tissue, _near: Tensor) -> None:
    """A drain or a shunt under the scalp. It follows the outer table, touching it here and leaving it there."""
    shape = block.hu.shape
    height_mm = block.height_over_table_mm()
    site = pick((height_mm.abs() < 1) & (block.hu > -300))
    if site is None:
        return
    sideways = across(slope(block.envelope_mm, site, 8))
    aside_mm = ramp(shape, site, sideways * VOXEL_MM) + uniform(0, 3) * noise(shape, 70)
    radius_mm = uniform(1, 2.2)
    axis_height_mm = radius_mm * uniform(0.3, 1.2) + uniform(0, 1.2) * noise(shape, 50)
    from_axis_mm = (aside_mm.square_() + (height_mm - axis_height_mm).square_()).sqrt_()
    mask = step(radius_mm - from_axis_mm, VOXEL_MM)
    if radius_mm > 1.3 and random() < 0.25:
        mask -= step(0.5 * radius_mm - from_axis_mm, VOXEL_MM)
    block.paint(mask, choice([log_uniform(400, 2500), uniform(700, 1500)]))


def staples(block: Tissue, near: Tensor) -> None:
    """Staples in the skin, and clips near the bone."""
    free = (near < 0.2) & (block.hu > -300) & ((near > 0.0005) | (blur(block.hu, 2) < -150))
    sites = [site for _ in range(randint(2, 9)) if (site := pick(free)) is not None]
    if not sites:
        return
    paths = torch.cat([curve(site, direction(), uniform(2, 9), uniform(0, 15)) for site in sites])
    mask = stamp(near, paths, uniform(0.5, 1.1))
    block.paint(mask, log_uniform(1800, 9000))
    block.label_metal(mask)


def plate(block: Tissue, near: Tensor) -> None:
    """Metal that lies on the bone: a disc or a strip, at times with holes and screws."""
    site = pick((near > 0.3) & (near < 0.45) & (block.bone < 0.1) & (block.envelope_mm > choice([-3, -3, -99])))
    if site is None:
        return
    normal = -slope(near, site, 2)
    first = across(normal)
    u, v, height = (
        ramp(near.shape, site, axis * VOXEL_MM) for axis in (first, torch.linalg.cross(normal, first), normal)
    )
    length_mm = log_uniform(4, 30)
    width_mm = log_uniform(2, 15)
    outline = (u / length_mm) ** 2 + (v / width_mm) ** 2 < 1
    on_this_table = height.abs() < 2.5 + (u**2 + v**2) / 150
    mask = (outline & on_this_table & (near > uniform(0.08, 0.32))) * (1 - block.bone)
    if random() < 0.3:
        pitch = uniform(0.9, 2)
        mask *= (u * pitch).sin() + (v * pitch).sin() < uniform(0, 1)
    hu = choice([uniform(2300, 3500), log_uniform(2500, 9000)])
    block.paint(mask, hu)
    if random() < 0.4:
        shanks = [curve(site + side * first * length_mm - 3 * normal, normal, 5, 0) for side in (-1, 1)]
        screws = stamp(near, torch.cat(shanks), 0.8)
        block.replace(screws, hu)
        mask = mask.maximum(screws)
    block.label_metal(mask)


def calcification(block: Tissue, near: Tensor) -> None:
    site = pick((block.hu > -300) & (near < choice([1e-4, 1e-4, 0.02])))
    if site is None:
        return
    mask = stamp(near, curve(site, direction(), uniform(1, 8), 3), uniform(1, 5))
    block.paint(mask * (near < 0.1), log_uniform(200, 1200) * (1 + uniform(0, 0.2) * noise(near.shape, 4)))


def pad(block: Tissue, near: Tensor) -> None:
    """A cushion, a dressing or a mask that lies against the scalp."""
    air = (block.hu < -500) & (block.envelope_mm > 1)
    site = pick(air)
    if site is None:
        return
    beside_skin = blur((~air).float(), uniform(2, 8)) > uniform(0.03, 0.3)
    patch = step(uniform(20, 70) - distance_from(near.shape, site) * VOXEL_MM, 1)
    block.paint(patch * (air & beside_skin), choice([uniform(-700, -100), uniform(-100, 350)]))


def head_rest(block: Tissue, _near: Tensor) -> None:
    """One or two curved shells in the air, along the scanner's axis, and at times a solid rail."""
    clear = blur((block.hu > -600).float(), uniform(1, 5)) < 0.03
    site = pick(clear)
    if site is None:
        return
    radius_mm = log_uniform(70, 400)
    angle = uniform(0, math.tau)
    points = lattice(clear.shape, VOXEL_MM)
    from_site = points[0, :, :, :2] - points[tuple(site)][:2]
    from_axis = from_site - radius_mm * torch.tensor([math.cos(angle), math.sin(angle)])
    beyond_mm = from_axis.norm(dim=-1) - radius_mm + uniform(-0.3, 0.3) * points[..., 2]
    half_width_mm = log_uniform(0.5, 4)
    shell = beyond_mm.abs() < half_width_mm
    if random() < 0.3:
        shell |= (beyond_mm - uniform(4, 14)).abs() < uniform(0.5, 1.5)
    if random() < 0.4:
        rail = (from_site.abs() < torch.rand(2) * 12 + 2).all(-1)
        block.paint((rail & clear).float(), log_uniform(80, 700) + uniform(0, 60) * noise(clear.shape, 5))
    # Only a thin shell is as dense as bone.
    hu = log_uniform(100, 1500 / max(half_width_mm, 1))
    block.paint((shell & clear & (noise(clear.shape, 120) > -0.9)).float(), hu)


# Each with its chance of being in a block.
OBJECTS = (
    (tube, 0.4),
    (tube, 0.25),
    (drain_on_vault, 0.35),
    (staples, 0.25),
    (plate, 0.35),
    (calcification, 0.3),
    (pad, 0.15),
    (head_rest, 0.22),
)


def add_objects(block: Tissue) -> None:
    near = blur(block.bone, 2.4)
    for add, chance in OBJECTS:
        if random() < chance:
            add(block, near)
