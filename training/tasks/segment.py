"""Bone and edge maps from CT: the default network and both CutCNN forms."""

from dataclasses import dataclass
from pathlib import Path
from random import choice, randint, random, uniform

import numpy as np
import torch
from scipy import ndimage as ndi
from torch import Tensor, nn
from torch.nn import functional as F

from .. import corpus
from ..corpus import Image
from ..fit import Pool, forward
from ..synthesis import anatomy, fields, objects, scanner

SPACING_MM = 0.8
BLOCK, FINE_BLOCK, PATCH = 80, 128, 64
REAL_SHARE = 0.22
# In the order of the axis that each view slices.
VIEWS = ("axial", "coronal", "sagittal")


def normalise(hu: Tensor) -> Tensor:
    """As `[input]` in model.toml states it. Air is zero, like the networks' padding."""
    return (hu.clamp(-1000, 3000) + 1000) / 1000


@dataclass
class Source:
    """Something to cut blocks from, with points on its bone."""

    image: Image
    sites: Tensor

    def block(self) -> Tensor:
        """The LPS points of a block of random pose and scale near bone."""
        axes = fields.rotation(14) * uniform(0.85, 1.2)
        points = fields.lattice([FINE_BLOCK] * 3, anatomy.VOXEL_MM)
        return points @ axes.T + self.sites[randint(0, len(self.sites) - 1)] + torch.randn(3) * 9

    def sample(self, values: Tensor, points: Tensor) -> Tensor:
        return fields.sample(values, fields.transform(self.image.voxel_from_lps, points))


def source(image: Image, bone: Tensor) -> Source:
    return Source(image, fields.transform(image.lps_from_voxel, bone[::5, ::5, ::5].nonzero().flip(1) * 5.0))


def outside_head_mm(skull: Source) -> Image:
    """The signed distance to the skull with its openings closed, on a coarse grid."""
    spacing, closing = 3.0, 27.0
    origin = skull.sites.amin(0) - closing - 2 * spacing
    voxels = ((skull.sites - origin) / spacing).round().long().flip(1).cpu().numpy()
    empty = np.ones(voxels.max(0) + int(closing / spacing) + 3, bool)
    empty[tuple(voxels.T)] = False
    grown = ndi.distance_transform_edt(empty, spacing) < closing
    grown = np.stack([ndi.binary_fill_holes(plane) for plane in grown])
    distance = ndi.gaussian_filter(closing - ndi.distance_transform_edt(grown, spacing), 1)
    lps_from_voxel = torch.diag(torch.tensor([spacing] * 3 + [1]))
    lps_from_voxel[:3, 3] = origin
    return Image(torch.tensor(distance, dtype=torch.float32), lps_from_voxel)


class Samples:
    """Blocks of three channels: the network's input, the share of bone, and where that is known."""

    def __init__(self, work: Path) -> None:
        self.skulls = [source(mask, mask.values) for mask in map(corpus.mask, corpus.files(work, "whole"))]
        self.heads = [outside_head_mm(skull) for skull in self.skulls]
        scans = map(corpus.load, corpus.files(work, "scans"))
        self.scans = [(source(Image(s["hu"], s["lps_from_voxel"]), s["labels"] == 1), s["labels"]) for s in scans]
        self.pool = Pool(self.make, size=250, uses=6)

    def rendered(self) -> anatomy.Tissue:
        index = randint(0, len(self.skulls) - 1)
        skull, head = self.skulls[index], self.heads[index]
        points = skull.block()
        outside = fields.sample(head.values, fields.transform(head.voxel_from_lps, points[2::4, 2::4, 2::4]))
        outside = F.interpolate(outside[None, None], scale_factor=4, mode="trilinear")[0, 0]
        return anatomy.tissue(skull.sample(skull.image.values, points), outside)

    def real(self) -> anatomy.Tissue:
        scan, labels = choice(self.scans)
        points = scan.block()
        hu, bone = scan.sample(scan.image.values, points), scan.sample(labels == 1, points)
        # A label is a whole voxel, so it says nothing of where in that voxel the surface lies.
        known = (scan.sample(labels == 2, points) < 0.3) & ((bone - 0.5).abs() > 0.4)
        return anatomy.Tissue(torch.where(hu > 100, 100 + (hu - 100) * uniform(0.8, 1.25), hu), bone, known.float())

    def make(self) -> Tensor:
        real = random() < REAL_SHARE
        block = self.real() if real else self.rendered()
        objects.add_objects(block)
        at = (torch.arange(BLOCK) - (BLOCK - 1) / 2) * SPACING_MM / anatomy.VOXEL_MM + (FINE_BLOCK - 1) / 2
        voxel = [fields.gaussian(at, FINE_BLOCK, 0.62)] * 3
        image = normalise(scanner.scan(block.hu, at, real))
        return torch.stack([image, fields.along(block.bone, *voxel), fields.along(block.known, *voxel) > 0.7]).half()

    def patches(self, count: int) -> Tensor:
        def patch() -> Tensor:
            z, y, x = (randint(0, BLOCK - PATCH) for _ in range(3))
            block = self.pool.draw()[:, z : z + PATCH, y : y + PATCH, x : x + PATCH]
            block = block.flip([axis for axis in (1, 2, 3) if random() < 0.5])
            block = block.transpose(2, 3) if random() < 0.5 else block
            return block.transpose(1, 2) if random() < 0.08 else block  # A series of coronal or sagittal slices.

        return torch.stack([patch() for _ in range(count)]).float()


def edge_of(bone: Tensor) -> Tensor:
    """The mask dilated by its face neighbours, minus the mask."""
    padded = F.pad(bone, [1] * 6, mode="replicate")
    grown = bone
    for axis in (1, 2, 3):
        for shift in (-1, 1):
            grown = grown.maximum(padded.roll(shift, axis)[:, 1:-1, 1:-1, 1:-1])
    return grown - bone


def calibrated_loss(network: nn.Module, samples: Samples) -> Tensor:
    """Cross-entropy against the share of bone, so that the probability places the surface within the voxel."""
    image, share, known = samples.patches(2).unbind(1)
    background, bone, edge = forward(network, image[:, None]).unbind(1)
    # Dense voxels that are not bone are rare, and keeping one is the costly mistake.
    weight = known * (1 + 3 * ((image > 1.25) & (share < 0.05)))
    region = F.binary_cross_entropy_with_logits(bone - background, share, weight)
    return 10 * region + 2 * F.binary_cross_entropy_with_logits(edge, edge_of((share > 0.5).float()), known)


def dice_loss(logits: Tensor, bone: Tensor, edge: Tensor, known: Tensor) -> Tensor:
    """CutCNN's loss: one Dice ratio over background, bone and edge."""
    predicted = torch.cat([logits[:, :2].softmax(1), logits[:, 2:].sigmoid()], 1) * known[:, None]
    truth = torch.stack([1 - bone, bone, edge], 1) * known[:, None]
    return 1 - 2 * (predicted * truth).sum() / (predicted + truth).sum()


def cutcnn_3d_loss(network: nn.Module, samples: Samples) -> Tensor:
    image, share, known = samples.patches(1).unbind(1)
    bone = (share > 0.5).float()
    return dice_loss(forward(network, image[:, None]), bone, edge_of(bone), known)


def multiview_loss(networks: nn.ModuleDict, samples: Samples) -> Tensor:
    image, share, known = samples.patches(3).unbind(1)
    bone = (share > 0.5).float()
    stack = torch.stack([image, bone, edge_of(bone), known])
    losses = []
    for axis, view in enumerate(VIEWS):
        slices, *truth = stack.movedim(2 + axis, 2)[:, :, randint(0, 7) :: 8].flatten(1, 2)
        losses.append(dice_loss(forward(networks[view], slices[:, None]), *truth))
    return torch.stack(losses).mean()
