"""Operations on the vault of a block, real or rendered: what is cut out, and what is put in its place."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import choice, choices, random, uniform

import torch
from torch import Tensor
from torch.nn import functional as F

from .fields import blur, direction, distance_from, log_uniform, noise, pick, ramp, slope, step
from .tissue import AIR_HU, VOXEL_MM, Tissue, at_half_maximum

# No flap reaches deeper under the outer table than the thickest vault.
DEEPEST_MM = 15.0
# A thinner plate would look like the squama, which has no marrow either.
THINNEST_CEMENT_MM = 3.8


@dataclass
class Flap:
    """Where a surgeon cuts."""

    outside_mm: Tensor
    """The distance along the vault from the outline, negative inside it."""
    height_mm: Tensor
    """The height over the outer table."""
    normal: Tensor
    """Outwards, by z, y and x."""
    soft_hu: Tensor
    """The tissue that fills a cut."""

    def inside(self, margin_mm: float = 0) -> Tensor:
        return step(margin_mm - self.outside_mm, VOXEL_MM)

    def layer(self, low_mm: float | Tensor, high_mm: float | Tensor) -> Tensor:
        """The share of each voxel that lies between two heights."""
        return (step(self.height_mm - low_mm, VOXEL_MM) - step(self.height_mm - high_mm, VOXEL_MM)).clamp_(min=0)

    def dome(self, width_mm: float) -> Tensor:
        """Rises smoothly from 0 at the outline to 1 in the middle."""
        return 1 - (-((self.outside_mm.clamp(max=0) / width_mm) ** 2)).clamp_(min=-20).exp_()


def plan_flap(block: Tissue) -> Flap | None:
    """A round flap with its rim in the block, or so large that the block sees only its middle."""
    shape = block.hu.shape
    site = pick((block.bone > 0.5) & (block.envelope_mm > -3))
    if site is None:
        return None
    normal = slope(block.envelope_mm, site, 8)
    along_vault = F.normalize(torch.linalg.cross(normal, direction()), dim=0)
    radius_mm = choice([uniform(6, 25), uniform(20, 45), uniform(35, 70)])
    centre = site + along_vault * radius_mm * uniform(0, 0.8) / VOXEL_MM
    outside_mm = distance_from(shape, centre) * VOXEL_MM - radius_mm + uniform(0.2, 1.5) * noise(shape, 40)
    height_mm = block.height_over_table_mm()
    soft_hu = uniform(10, 60) + uniform(0, 15) * noise(shape, 6)
    return Flap(outside_mm, height_mm, normal, soft_hu)


def cut_out(block: Tissue, flap: Flap, share: Tensor) -> None:
    """Takes bone away, with the halo that a real scan shows around it."""
    with_halo = step(blur(block.bone, 2) - 0.03, 0.04).maximum((block.hu > 110).float())
    share = share * step(flap.height_mm + DEEPEST_MM, 1)
    block.known = block.known.maximum(share)
    block.replace(share * with_halo, flap.soft_hu.where(block.hu > -250, block.hu))


def cut_with_healed_rim(block: Tissue, flap: Flap) -> None:
    """The bone thins over some millimetres towards the hole."""
    worn = (1 - flap.outside_mm / uniform(2, 9)).clamp(0, 1)
    core = blur(block.bone * step(flap.outside_mm, 5), 3)
    kept = torch.lerp(torch.ones_like(core), step(core - 0.25 - 0.45 * worn, 0.12), step(worn - 0.15, 0.3))
    cut_out(block, flap, (1 - kept).maximum(flap.inside()))


def reshape_scalp(block: Tissue, flap: Flap) -> None:
    """Over a hole, the scalp thins, sinks or bulges. Its skin may be dense with scar."""
    dome = flap.dome(uniform(5, 22))
    middle_mm = choice([uniform(-18, -2), uniform(-4, 4), uniform(0, 5), uniform(8, 18)])
    scalp = (block.hu > -400) & (flap.outside_mm.abs() < 4)
    rim_mm = min(float(flap.height_mm[scalp].max()), 14) if scalp.any() else 6
    over_skin_mm = flap.height_mm - (rim_mm + (middle_mm - rim_mm) * dome)
    reshaped = step(-flap.outside_mm - 1.5, 3) * (1 - block.bone)
    swollen = step(-over_skin_mm, 0.6) * (block.hu < -200) * dome
    block.paint(reshaped * swollen, flap.soft_hu)
    block.paint(reshaped * step(over_skin_mm + uniform(1, 4), 0.8) * (block.hu > -400), uniform(20, 130))
    block.paint(reshaped * step(over_skin_mm, 0.6), AIR_HU)


def calcify_dura(block: Tissue, flap: Flap) -> None:
    """Faint, patchy plaques under the hole. Denser ones could not be told from thin bone."""
    depth_mm = uniform(3, 8) + uniform(0, 6) * flap.dome(15)
    patches = step(noise(block.hu.shape, uniform(8, 30)) - uniform(0.2, 1), 0.4)
    sheet = flap.layer(-depth_mm - uniform(0.6, 1.6), -depth_mm) * flap.inside(-uniform(0, 5)) * (block.hu > -300)
    block.paint(sheet * patches, uniform(130, 380))


def craniectomy(block: Tissue, flap: Flap) -> None:
    if random() < 0.4:
        cut_with_healed_rim(block, flap)
    else:
        cut_out(block, flap, flap.inside())
    if random() < 0.75:
        reshape_scalp(block, flap)
    if random() < 0.25:
        calcify_dura(block, flap)


def saw_kerf(block: Tissue, flap: Flap) -> None:
    """A cut all round the flap, at times through a burr hole."""
    kerf = step(uniform(1, 3) / 2 - flap.outside_mm.abs(), VOXEL_MM)
    site = pick((kerf > 0.5) & (block.bone > 0.5))
    if site is not None and random() < 0.5:
        from_site_mm = distance_from(kerf.shape, site) * VOXEL_MM
        along_mm = ramp(kerf.shape, site, flap.normal) * VOXEL_MM
        from_axis_mm = (from_site_mm**2 - along_mm**2).clamp(min=0).sqrt()
        kerf = kerf.maximum(step(uniform(3, 7) - from_axis_mm, VOXEL_MM))
    cut_out(block, flap, kerf)


def craniotomy(block: Tissue, flap: Flap) -> None:
    """The flap is put back, and small plates bridge the kerf."""
    saw_kerf(block, flap)
    if random() < 0.6:
        bridges = step(noise(block.hu.shape, 22) - uniform(0.7, 1.3), 0.1) * (flap.outside_mm.abs() < uniform(4, 8))
        plates = flap.layer(0, uniform(0.5, 1.2)) * bridges
        block.paint(plates, uniform(3000, 8000))
        block.label_metal(plates)


def resorbed_flap(block: Tissue, flap: Flap) -> None:
    """What remains of a flap that the body has eaten into is still bone."""
    shape = block.hu.shape
    saw_kerf(block, flap)
    faded = torch.lerp(flap.soft_hu, block.hu, uniform(0.55, 1))
    block.hu = torch.lerp(block.hu, faded, flap.inside() * (block.hu > 100))
    core = blur(block.bone, 2.5) - uniform(0.1, 0.3) * noise(shape, uniform(10, 35))
    cut_out(block, flap, flap.inside() * step(uniform(0.3, 0.7) - core, 0.12))


def thin_wall(block: Tissue, flap: Flap) -> None:
    """No operation: sound bone that thins to one sheet, as in the squama. It is what a mesh must be told from."""
    shape = block.hu.shape
    thinnest_mm = (uniform(0.6, 2.4) + uniform(0, 0.3) * noise(shape, uniform(12, 40))).clamp(min=0.55)
    dome = flap.dome(uniform(4, 16))
    top_mm = -0.3 + uniform(0, 0.6) * noise(shape, 25) * dome
    bottom_mm = top_mm - thinnest_mm - 8 * (1 - dome)
    cut_out(block, flap, flap.inside() * step(bottom_mm - flap.height_mm, VOXEL_MM).maximum(step(dome - 0.8, 0.2)))
    sheet = flap.layer(bottom_mm, top_mm) * step(dome - 0.6, 0.2)
    # Grooves and sutures mottle the sheet, though never as evenly as a mesh's holes.
    mottling = (1 + uniform(0, 0.25) * noise(shape, log_uniform(4, 16))).clamp_(min=0.5)
    block.hu = torch.lerp(block.hu, uniform(700, 2400) * mottling, sheet)
    block.bone = block.bone.maximum(at_half_maximum(sheet))


def perforations(flap: Flap) -> Tensor:
    """The share of a mesh that is metal: a grid of bars, or a sheet with round holes."""
    shape = flap.height_mm.shape
    first = F.normalize(torch.linalg.cross(flap.normal, direction()), dim=0)
    second = torch.linalg.cross(flap.normal, first)
    # A third of the meshes have holes in a lattice of any direction, as a curved sheet shows far from its middle.
    axes = [first, second] if random() < 0.65 else list(torch.linalg.qr(torch.randn(3, 3))[0])
    radians_a_voxel = math.tau * VOXEL_MM / log_uniform(2.4, 7)
    waves = torch.stack([(ramp(shape, 9 * torch.rand(3), axis) * radians_a_voxel).cos_() for axis in axes])
    if random() < 0.5:
        return step(waves.amax(0) - uniform(0, 0.75), 0.6)
    return step(uniform(-0.1, 0.5) - waves.mean(0), 0.4)


def titanium_mesh(block: Tissue, flap: Flap) -> None:
    """A perforated sheet over the hole and over the bone round it."""
    cut_out(block, flap, flap.inside())
    lift_mm = choice([0, uniform(0, 0.6), uniform(0, 1.5)]) + choice([0, uniform(-3, 2)]) * flap.dome(20)
    extent = flap.inside(choice([uniform(0, 5), uniform(5, 14), uniform(5, 14)]))
    thickness_mm = uniform(0.5, 1.3)
    sheet = flap.layer(lift_mm, lift_mm + thickness_mm) * extent
    metal = sheet * perforations(flap)
    # A fainter mesh would look like the squama, and the network would then leave holes in sound bone.
    fill = float(metal.sum() / (sheet.sum() + 1))
    mean_hu = log_uniform(2800, 6000) / thickness_mm
    block.paint(metal, min(mean_hu / max(fill, 0.2), 9000))
    block.label_metal(sheet)
    block.known = block.known.maximum(block.metal)


def cement_plate(block: Tissue, flap: Flap) -> None:
    """A plate of one material, without tables: acrylic, a polymer or a ceramic."""
    shape = block.hu.shape
    former_bone = step(blur(block.bone, 2) - 0.45, 0.2) * step(flap.height_mm + DEEPEST_MM, 1)
    cut_out(block, flap, flap.inside())
    if random() < 0.4:
        body = former_bone.maximum(flap.layer(-THINNEST_CEMENT_MM, 0))
    else:
        top_mm = uniform(-1, 1) + choice([0, uniform(0, 0.7)]) * noise(shape, 30)
        body = flap.layer(
            top_mm - uniform(THINNEST_CEMENT_MM, 8) + choice([0, uniform(0, 0.6)]) * noise(shape, 25), top_mm
        )
    plate = body * flap.inside(-choice([0, uniform(0.3, 1.2), uniform(0.5, 2.5)])) * (1 - block.bone)
    mean_hu = choice([uniform(220, 700), uniform(500, 950), uniform(700, 1050)])
    hu = mean_hu * (1 + choice([0, uniform(0, 0.1)]) * noise(shape, uniform(3, 12)))
    # Without bubbles, the densest plates could not be told from solid bone.
    dense = mean_hu > 880
    if dense or random() < 0.5:
        bubbles = step(noise(shape, uniform(2, 5)) - uniform(1.1, 1.8 if dense else 2.3), 0.4)
        hu = torch.lerp(hu, torch.tensor(uniform(AIR_HU, -200)), bubbles)
    block.paint(plate, hu)
    block.cement = block.cement.maximum(plate)


OPERATIONS: dict[Callable[[Tissue, Flap], None], float] = {
    thin_wall: 3.4,
    craniectomy: 1.8,
    craniotomy: 1.0,
    resorbed_flap: 0.5,
    titanium_mesh: 1.6,
    cement_plate: 2.1,
}


def operate(block: Tissue) -> None:
    flap = plan_flap(block)
    if flap is not None:
        operation = choices(list(OPERATIONS), list(OPERATIONS.values()))[0]
        operation(block, flap)
