"""Cuts blocks out of skull masks and real CTs, operates on them, and scans each with several scanners."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from random import choice, choices, random, randrange, uniform

import numpy as np
import torch
from scipy import ndimage as ndi
from torch import Tensor
from torch.nn import functional as F

from .. import corpus, labels
from ..corpus import Image
from . import anatomy, dental, fields, objects, scanner, surgery
from .tissue import AIR_HU, VOXEL_MM, Tissue, at_half_maximum

SPACING_MM = 0.8
# A block's side, in the network's voxels and in the tissue's.
SIDE, TISSUE_SIDE = 64, 104
# A scan costs far less than the tissue that it measures.
SCANNERS = 4
# Of the blocks that are cut from the vault.
OPERATED_SHARE = 0.75
CLIPPED_SHARE, ENDED_SHARE = 0.05, 0.06
# What adds less than this to soft tissue is never taken for bone.
CLUTTER_HU = 180
# Of the blocks that are cut from the teeth.
FILLED_SHARE = 0.85
VAULT_HEIGHT_MM = 100
# Teeth are what is this dense, this far under the vertex.
TOOTH_HU, TOOTH_DEPTH_MM = 2200, 150


class Region(Enum):
    """Where a block is cut, with its share of the blocks. The vault is what implants are planned on."""

    VAULT = 0.45
    THIN = 0.17
    BASE = 0.29
    TEETH = 0.09


@dataclass
class Block:
    """Volumes on the network's grid. All but `scans` are shares of each voxel."""

    scans: Tensor
    """The HU that each scanner measures."""
    bone: Tensor
    metal: Tensor
    cement: Tensor
    clutter: Tensor
    """What was added, is dense and is not bone: objects, implants and streaks."""
    known: Tensor


def some_points(mask: Image) -> Tensor:
    """The LPS positions of every third voxel along each axis."""
    return fields.transform(mask.lps_from_voxel, mask.values[::3, ::3, ::3].nonzero().flip(1) * 3.0)


def thinnest(bone: Image, sites: Tensor) -> Tensor:
    """The tenth of some sites that has the least bone within a few millimetres."""
    sites = sites[:: len(sites) // 4000 + 1]
    around = fields.transform(bone.voxel_from_lps, sites[:, None] + fields.lattice([4] * 3, 2).view(-1, 3))
    last = torch.tensor(bone.values.shape[::-1]) - 1
    x, y, z = around.round().long().clamp(min=0).minimum(last).unbind(-1)
    return sites[bone.values[z, y, x].sum(1).argsort()[: len(sites) // 10]]


def envelope(sites: Tensor) -> Image:
    """The signed distance to the skull with its openings closed, on a coarse grid."""
    spacing_mm, closing_mm = 3.0, 27.0
    origin = sites.amin(0) - closing_mm - 2 * spacing_mm
    voxels = ((sites - origin) / spacing_mm).round().long().flip(1).cpu().numpy()
    empty = np.ones(voxels.max(0) + int(closing_mm / spacing_mm) + 3, bool)
    empty[tuple(voxels.T)] = False
    grown = ndi.distance_transform_edt(empty, spacing_mm) < closing_mm
    grown = np.stack([ndi.binary_fill_holes(plane) for plane in grown])
    distance_mm = ndi.gaussian_filter(closing_mm - ndi.distance_transform_edt(grown, spacing_mm), 1)
    lps_from_voxel = torch.diag(torch.tensor([spacing_mm] * 3 + [1]))
    lps_from_voxel[:3, 3] = origin
    return Image(torch.tensor(distance_mm, dtype=torch.float32), lps_from_voxel)


@dataclass
class Site:
    """The place of a block in a head."""

    lps_from_block: Tensor
    region: Region

    def read(self, image: Image, side: int = TISSUE_SIDE) -> Tensor:
        points = fields.lattice([side] * 3, VOXEL_MM * TISSUE_SIDE / side)
        return fields.sample(image.values, fields.transform(image.voxel_from_lps @ self.lps_from_block, points))

    def read_smooth(self, image: Image) -> Tensor:
        """For an image with no detail, at a fraction of the cost."""
        side = TISSUE_SIDE // 4
        enlarge = fields.linear((torch.arange(TISSUE_SIDE) - 1.5) / 4, side)
        return fields.along(self.read(image, side), enlarge, enlarge, enlarge)


class Skull:
    """A skull mask, which is given soft tissue and densities."""

    already_scanned = False

    def __init__(self, bone: Image) -> None:
        self.bone = bone
        anywhere = some_points(bone)
        self.envelope = envelope(anywhere)
        is_high = anywhere[:, 2] > anywhere[:, 2].max() - VAULT_HEIGHT_MM
        high = anywhere[is_high]
        base = high if is_high.all() else anywhere[~is_high]
        envelope_mm = fields.sample(self.envelope.values, fields.transform(self.envelope.voxel_from_lps, high))
        vault = high[envelope_mm > -10]
        self.sites = {Region.BASE: base, Region.VAULT: vault, Region.THIN: thinnest(bone, high)}

    def site(self, region: Region) -> Site:
        """A random pose near bone. The greater scales give a child's head."""
        sites = self.sites.get(region, self.sites[Region.BASE])
        lps_from_block = torch.eye(4)
        lps_from_block[:3, :3] = fields.rotation(14) * (uniform(1.15, 1.5) if random() < 0.15 else uniform(0.85, 1.2))
        lps_from_block[:3, 3] = sites[randrange(len(sites))] + torch.randn(3) * 4
        return Site(lps_from_block, region)

    def tissue(self, site: Site) -> Tissue:
        return anatomy.tissue(site.read(self.bone), site.read_smooth(self.envelope), site.region is Region.VAULT)


class Scan(Skull):
    """A real CT with model-made labels."""

    already_scanned = True

    def __init__(self, path: Path) -> None:
        arrays = corpus.load(path)
        self.hu = Image(arrays["hu"], arrays["lps_from_voxel"])
        self.doubt = Image(arrays["labels"] == labels.DOUBT, arrays["lps_from_voxel"])
        super().__init__(Image(arrays["labels"] == labels.BONE, arrays["lps_from_voxel"]))
        dense = some_points(Image(arrays["hu"] > TOOTH_HU, arrays["lps_from_voxel"]))
        teeth = dense[dense[:, 2] < self.sites[Region.VAULT][:, 2].max() - TOOTH_DEPTH_MM]
        if len(teeth):
            self.sites[Region.TEETH] = teeth

    def tissue(self, site: Site) -> Tissue:
        hu = site.read(self.hu)
        bone = at_half_maximum(with_exact_edge(site.read(self.bone), hu))
        doubt = F.interpolate(site.read(self.doubt, TISSUE_SIDE * 3 // 4)[None, None], TISSUE_SIDE)[0, 0]
        return Tissue.unoperated(hu, bone, (doubt < 0.3).float(), site.read_smooth(self.envelope))


def with_exact_edge(bone: Tensor, hu: Tensor) -> Tensor:
    """A label is a whole voxel. Within the voxels at its surface, the half-maximum of the CT places the edge."""
    peak = fields.greatest(hu, 4).clamp(300, 1800)
    darkest = -fields.greatest(-hu, 2)
    floor = torch.where(darkest < -200, darkest.clamp(min=AIR_HU), 40)
    at_surface = (bone - 0.55).abs() < 0.4
    return torch.where(at_surface, fields.step((hu - floor) / (peak - floor) - 0.5, 0.25), bone)


def make(head: Skull) -> Block:
    region = choices(list(Region), [region.value for region in Region])[0]
    tissue = head.tissue(head.site(region))
    untouched = tissue.hu
    if region is Region.VAULT and random() < OPERATED_SHARE:
        surgery.operate(tissue)
    objects.add_objects(tissue)
    if head.already_scanned:  # What was added must be as blurred as the rest.
        changed = fields.greatest(((tissue.hu - untouched).abs() > 25).float(), 1)
        tissue.hu = torch.lerp(tissue.hu, fields.blur(tissue.hu, uniform(0.5, 1)), changed)
    if region is Region.TEETH and random() < FILLED_SHARE:
        dental.add_fillings(tissue)
    block = scanned(tissue, untouched, head.already_scanned)
    if random() < CLIPPED_SHARE:
        clip_view(block)
    if random() < ENDED_SHARE:
        end_series(block)
    return block


def scanned(tissue: Tissue, untouched_hu: Tensor, already_scanned: bool) -> Block:
    at = (torch.arange(SIDE) - (SIDE - 1) / 2) * SPACING_MM / VOXEL_MM + (TISSUE_SIDE - 1) / 2
    # In thick slices, sound bone looks like cement, so they must never teach that it is.
    thin_slices = bool(tissue.cement.any())
    scans = [scanner.scan(tissue.hu, tissue.metal, at, already_scanned, thin_slices) for _ in range(SCANNERS)]
    is_denser = tissue.hu > untouched_hu.clamp(min=0) + CLUTTER_HU
    shares = (tissue.bone, tissue.metal, tissue.cement, is_denser * (1 - tissue.bone), tissue.known)
    shrink = [fields.gaussian(at, TISSUE_SIDE, 0.62)] * 3
    bone, metal, cement, clutter, known = (fields.along(share, *shrink).half() for share in shares)
    return Block(torch.stack(scans).half(), bone, metal, cement, clutter, (known > 0.7).half())


def clip_view(block: Block) -> None:
    """Ends the field of view inside the block. The product fills what lies beyond with air, and finds nothing there."""
    towards = torch.tensor([choice([-1, 1]), uniform(-0.3, 0.3), 0])
    beyond = fields.ramp(block.bone.shape, torch.full([3], SIDE / 2), towards) > uniform(0, SIDE / 2)
    block.scans.masked_fill_(beyond, AIR_HU)
    for share in (block.bone, block.metal, block.cement, block.clutter):
        share.masked_fill_(beyond, 0)


def end_series(block: Block) -> None:
    """Ends the series inside the block. The product repeats the last slice beyond it."""
    last = randrange(SIDE * 2 // 5, SIDE * 4 // 5)
    block.scans[:, last + 1 :] = block.scans[:, last, None]
    block.known[last + 1 :] = 0
