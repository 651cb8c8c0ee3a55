"""Maps of bone, its edge, metal and cement from CT: the default network and both CutCNN forms."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import choice, randint, random

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import corpus
from ..corpus import Split
from ..fit import Pool, forward
from ..synthesis import blocks

PATCH = 64
REAL_SHARE = 0.45
# In this share of the steps, both patches are one head under two scanners.
PAIRED_SHARE = 0.25
# Without more weight on the few voxels of cement, the network learns to find none.
CEMENT_WEIGHT = 2.0
# In the order of the axis that each view slices.
VIEWS = ("axial", "coronal", "sagittal")
# The networks' output channels. CutCNN has only the first three.
BACKGROUND, BONE, EDGE, METAL, CEMENT = range(5)


def normalise(hu: Tensor) -> Tensor:
    """As `window_hu` and `scale_hu` in model.toml state it. Air is zero, like the networks' padding."""
    return (hu.clamp(-1000, 3000) + 1000) / 1000


def edge_of(bone: Tensor) -> Tensor:
    """The mask dilated by its face neighbours, minus the mask."""
    padded = F.pad(bone, [1] * 6, mode="replicate")
    grown = bone
    for axis in (1, 2, 3):
        for shift in (-1, 1):
            grown = grown.maximum(padded.roll(shift, axis)[:, 1:-1, 1:-1, 1:-1])
    return grown - bone


@dataclass
class Batch:
    """Stacks of patches or of slices. `bone`, `metal` and `cement` are shares of each voxel."""

    image: Tensor
    bone: Tensor
    metal: Tensor
    cement: Tensor
    known: Tensor
    edge: Tensor
    paired: bool
    """Whether the two halves of each stack show the same tissue."""

    def slices(self, axis: int, every: int) -> "Batch":
        first = randint(0, every - 1)
        stacks = (self.image, self.bone, self.metal, self.cement, self.known, self.edge)
        image, bone, metal, cement, known, edge = (
            stack.movedim(1 + axis, 1)[:, first::every].flatten(0, 1) for stack in stacks
        )
        return Batch(image, bone, metal, cement, known, edge, self.paired)


def patches(block: blocks.Block, scanners: list[int]) -> Tensor:
    """One patch of a block in a random orientation, under each of some scanners: the first five fields of `Batch`."""
    box = [slice(start, start + PATCH) for start in (randint(0, blocks.SIDE - PATCH) for _ in range(3))]
    truth = [share[*box] for share in (block.bone, block.metal, block.cement, block.known)]
    stack = torch.stack([torch.stack([block.scans[scanner][*box], *truth]) for scanner in scanners])
    stack = stack.flip([axis for axis in (2, 3, 4) if random() < 0.5])
    if random() < 0.5:
        stack = stack.transpose(3, 4)
    if random() < 0.08:  # A series of coronal or sagittal slices.
        stack = stack.transpose(2, 3)
    return stack.float()


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        masks = (corpus.mask(path).cropped() for path in split.of(corpus.files(work, "whole")))
        self.skulls = [blocks.Skull(mask) for mask in masks]
        # Six real heads are too few to keep one back, so validation sees other blocks of the same heads.
        self.scans = [blocks.Scan(path) for path in corpus.files(work, "scans")]
        self.pool = Pool(self.block, size=170, uses=10 if split is Split.TRAINING else 1)

    def block(self) -> blocks.Block:
        return blocks.make(choice(self.scans) if random() < REAL_SHARE else choice(self.skulls))

    def batch(self) -> Batch:
        paired = random() < PAIRED_SHARE
        if paired:
            stack = patches(self.pool.draw(), [0, 1])
        else:
            stack = torch.cat([patches(self.pool.draw(), [randint(0, 1)]) for _ in range(2)])
        hu, bone, metal, cement, known = stack.transpose(0, 1).contiguous()
        return Batch(normalise(hu), bone, metal, cement, known, edge_of((bone > 0.5).float()), paired)


Criterion = Callable[[Tensor, Batch], Tensor]


def neighbourhood_mean(share: Tensor) -> Tensor:
    """Over five voxels along each axis, in volumes or in slices."""
    for axis in range(1, share.dim()):
        index = torch.arange(share.shape[axis])
        window = ((index[:, None] - index).abs() <= 2).float()
        share = (share.movedim(axis, -1) @ (window / window.sum(0))).movedim(-1, axis)
    return share


def bone_weights(truth: Batch) -> Tensor:
    """The costly mistakes lie in rare voxels: dense ones that are not bone, thin sheets, and narrow gaps.

    Cement and faint metal have no extra weight, because bone that is taken for them would be the worse mistake.
    """
    around = neighbourhood_mean(truth.bone)
    like_bone = truth.cement + truth.metal * (truth.image < 2)
    dense_but_not_bone = (truth.image > 1.2) & (truth.bone + like_bone < 0.05)
    thin = (truth.bone > 0.5) & (around < 0.42)
    gap = (truth.bone < 0.4) & (around > 0.5)
    # A mesh that a scanner has blurred to the density of bone is no lesson: it would teach holes in the squama.
    faint_metal = (neighbourhood_mean((truth.image > 3.2).float()) == 0) & (truth.metal > 0.05)
    return truth.known * ~faint_metal * (1 + 2 * dense_but_not_bone + 5 * thin + 1.5 * gap)


def disagreement(odds: Tensor) -> Tensor:
    """Between the two scanners' views of one head. It also counts where the truth is in doubt."""
    first, second = odds.chunk(2)
    return ((first.sigmoid() - second.sigmoid()) ** 2).mean()


def cross_entropy(logits: Tensor, truth: Batch) -> Tensor:
    """Against the share of bone, so that the probability places the surface within the voxel."""
    channels = logits.contiguous().unbind(1)
    odds = channels[BONE] - channels[BACKGROUND]
    loss = 10 * F.binary_cross_entropy_with_logits(odds, truth.bone, bone_weights(truth))
    loss = loss + 1.5 * F.binary_cross_entropy_with_logits(channels[EDGE], truth.edge, truth.known)
    if len(channels) > CEMENT:
        cement_weights = truth.known * (1 + (CEMENT_WEIGHT - 1) * truth.cement)
        loss = loss + 8 * F.binary_cross_entropy_with_logits(channels[METAL], truth.metal, truth.known)
        loss = loss + 6 * F.binary_cross_entropy_with_logits(channels[CEMENT], truth.cement, cement_weights)
    return loss + 10 * disagreement(odds) if truth.paired else loss


def dice(logits: Tensor, truth: Batch) -> Tensor:
    """CutCNN's loss: one ratio over background, bone and edge. From random weights it can silence the edge for good."""
    bone = (truth.bone > 0.5).float()
    known = truth.known[:, None]
    predicted = torch.cat([logits[:, :EDGE].softmax(1), logits[:, EDGE:].sigmoid()], 1) * known
    wanted = torch.stack([1 - bone, bone, truth.edge], 1) * known
    return 1 - 2 * (predicted * wanted).sum() / (predicted + wanted).sum()


def volume_loss(criterion: Criterion, networks: nn.ModuleDict, batch: Batch) -> Tensor:
    return criterion(forward(networks["network"], batch.image[:, None]), batch)


def multiview_loss(criterion: Criterion, networks: nn.ModuleDict, batch: Batch) -> Tensor:
    views = {view: batch.slices(axis, every=6) for axis, view in enumerate(VIEWS)}
    losses = [criterion(forward(networks[view], slices.image[:, None]), slices) for view, slices in views.items()]
    return torch.stack(losses).mean()
