"""Bone and edge maps from CT: the default network and both CutCNN forms."""

from collections.abc import Callable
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
REAL_SHARE = 0.28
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
        # A label is a whole voxel. Within the voxels at its surface, the half-maximum places the edge.
        peak, floor = fields.greatest(hu, 4).clamp(300, 1800), (-fields.greatest(-hu, 2)).clamp(-1000, 40)
        floor = torch.where(floor < -200, floor, 40)
        bone = torch.where((bone - 0.55).abs() < 0.4, anatomy.step((hu - floor) / (peak - floor) - 0.5, 0.25), bone)
        bone = anatomy.at_half_maximum(bone)
        known = scan.sample(labels == 2, points) < 0.3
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


@dataclass
class Truth:
    image: Tensor
    share: Tensor
    edge: Tensor
    known: Tensor


Criterion = Callable[[Tensor, Truth], Tensor]


def is_thin(share: Tensor) -> Tensor:
    """Bone that fills little of its surroundings, in volumes or in slices."""
    around = share
    for axis in range(1, share.dim()):
        around = sum(around.roll(shift, axis) for shift in range(-2, 3)) / 5
    return (share > 0.5) & (around < 0.42)


def cross_entropy(logits: Tensor, truth: Truth) -> Tensor:
    """Against the share of bone, so that the probability places the surface within the voxel."""
    background, bone, edge = logits.unbind(1)
    # Dense voxels that are not bone, and thin sheets that are, are rare, and the costly mistakes lie there.
    weight = truth.known * (1 + 4 * ((truth.image > 1.25) & (truth.share < 0.05)) + 2 * is_thin(truth.share))
    region = F.binary_cross_entropy_with_logits(bone - background, truth.share, weight)
    return 10 * region + 2 * F.binary_cross_entropy_with_logits(edge, truth.edge, truth.known)


def dice(logits: Tensor, truth: Truth) -> Tensor:
    """CutCNN's loss: one ratio over background, bone and edge. From random weights it can silence the edge for good."""
    bone, known = (truth.share > 0.5).float(), truth.known[:, None]
    predicted = torch.cat([logits[:, :2].softmax(1), logits[:, 2:].sigmoid()], 1) * known
    wanted = torch.stack([1 - bone, bone, truth.edge], 1) * known
    return 1 - 2 * (predicted * wanted).sum() / (predicted + wanted).sum()


def batch(samples: Samples, count: int) -> Tensor:
    """The fields of `Truth`, stacked."""
    image, share, known = samples.patches(count).unbind(1)
    return torch.stack([image, share, edge_of((share > 0.5).float()), known])


def volume_loss(criterion: Criterion, patches: int, networks: nn.ModuleDict, samples: Samples) -> Tensor:
    truth = Truth(*batch(samples, patches))
    return criterion(forward(networks["network"], truth.image[:, None]), truth)


def multiview_loss(criterion: Criterion, networks: nn.ModuleDict, samples: Samples) -> Tensor:
    stack, losses = batch(samples, 3), []
    for axis, view in enumerate(VIEWS):
        truth = Truth(*stack.movedim(2 + axis, 2)[:, :, randint(0, 7) :: 8].flatten(1, 2))
        losses.append(criterion(forward(networks[view], truth.image[:, None]), truth))
    return torch.stack(losses).mean()
