"""Maps of bone, its edge, metal and cement from CT: the default network and both CutCNN forms."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import choice, randint, random, sample

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import corpus
from ..corpus import Split
from ..fit import Pool, forward
from ..synthesis import blocks, fields

REAL_SHARE = 0.36
# In this share of the steps, each patch is shown under two scanners.
PAIRED_SHARE = 0.15
# The share of the patches that are cut around something dense that is not bone. The others are cut around bone.
OBJECT_SHARE = 0.4
# Fainter than this, a mesh with no bone under it looks like the squama.
FAINT_METAL_HU = 2200
# A bone kernel can make the squama brighter than this, and it is then most easily taken for metal.
BRIGHT_WALL_HU = 1400
# In the loss for bone, against 1 for thick bone and 5 for thin.
IMPLANT_WEIGHT = 0.5
# The slope of the odds across the surface, as the product's cut assumes it.
MM_A_NAT = 0.22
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
    """Stacks of patches or of slices. The truth is as in `blocks.Block`."""

    image: Tensor
    bone: Tensor
    metal: Tensor
    cement: Tensor
    clutter: Tensor
    known: Tensor
    edge: Tensor
    paired: bool
    """Whether the two halves of each stack show the same tissue."""

    def slices(self, axis: int, every: int) -> "Batch":
        first = randint(0, every - 1)
        stacks = (self.image, self.bone, self.metal, self.cement, self.clutter, self.known, self.edge)
        image, bone, metal, cement, clutter, known, edge = (
            stack.movedim(1 + axis, 1)[:, first::every].flatten(0, 1) for stack in stacks
        )
        return Batch(image, bone, metal, cement, clutter, known, edge, self.paired)


@dataclass(frozen=True)
class Patching:
    """How a network's steps are cut from the blocks."""

    sides: tuple[int, ...]
    """In voxels. Each step takes one of them."""
    voxels: int
    """A step has the even number of patches that comes nearest to this."""
    uses: int
    """Patches cut from each block."""

    def count(self, side: int) -> int:
        return 2 * round(self.voxels / side**3 / 2)


# Small patches hold more surface for their cost. A few large ones accustom the deepest level to a lack of padding.
FOR_LEAN = Patching(sides=(48,) * 7 + (64,), voxels=480_000, uses=16)
FOR_CUTCNN_3D = Patching(sides=(48,), voxels=440_000, uses=24)
FOR_CUTCNN_MULTIVIEW = Patching(sides=(40,), voxels=380_000, uses=40)


def box_of_interest(block: blocks.Block, side: int) -> list[slice]:
    """A cube in the block that holds some bone, or some object."""
    site = fields.pick((block.clutter if random() < OBJECT_SHARE else block.bone) > 0.5)
    middle = [blocks.SIDE // 2] * 3 if site is None else site.tolist()
    starts = (min(max(at - randint(side // 4, 3 * side // 4), 0), blocks.SIDE - side) for at in middle)
    return [slice(start, start + side) for start in starts]


def patches(block: blocks.Block, scanners: list[int], side: int) -> Tensor:
    """One patch of a block in a random orientation, under each of some scanners: the first six fields of `Batch`."""
    box = box_of_interest(block, side)
    truth = [share[*box] for share in (block.bone, block.metal, block.cement, block.clutter, block.known)]
    stack = torch.stack([torch.stack([block.scans[scanner][*box], *truth]) for scanner in scanners])
    stack = stack.flip([axis for axis in (2, 3, 4) if random() < 0.5])
    if random() < 0.5:
        stack = stack.transpose(3, 4)
    if random() < 0.08:  # A series of coronal or sagittal slices.
        stack = stack.transpose(2, 3)
    return stack.float()


class Samples:
    def __init__(self, patching: Patching, work: Path, split: Split) -> None:
        self.patching = patching
        masks = (corpus.mask(path).cropped() for path in split.of(corpus.files(work, "whole")))
        self.skulls = [blocks.Skull(mask) for mask in masks]
        # Six real heads are too few to keep one back, so validation sees other blocks of the same heads.
        self.scans = [blocks.Scan(path) for path in corpus.files(work, "scans")]
        self.pool = Pool(self.block, size=500, uses=patching.uses if split is Split.TRAINING else 1)

    def block(self) -> blocks.Block:
        return blocks.make(choice(self.scans) if random() < REAL_SHARE else choice(self.skulls))

    def batch(self) -> Batch:
        paired = random() < PAIRED_SHARE
        side = choice(self.patching.sides)
        count = self.patching.count(side)
        views = 2 if paired else 1
        drawn = [patches(self.pool.draw(), sample(range(blocks.SCANNERS), views), side) for _ in range(count // views)]
        stack = torch.stack(drawn, 1).flatten(0, 1)
        hu, bone, metal, cement, clutter, known = stack.transpose(0, 1).contiguous()
        return Batch(normalise(hu), bone, metal, cement, clutter, known, edge_of((bone > 0.5).float()), paired)


Criterion = Callable[[Tensor, Batch], Tensor]


def neighbourhood_mean(share: Tensor) -> Tensor:
    """Over five voxels along each axis, in volumes or in slices."""
    for axis in range(1, share.dim()):
        index = torch.arange(share.shape[axis])
        window = ((index[:, None] - index).abs() <= 2).float()
        share = (share.movedim(axis, -1) @ (window / window.sum(0))).movedim(-1, axis)
    return share


def denser_than(hu: float, truth: Batch) -> Tensor:
    return truth.image > normalise(torch.tensor(hu))


def bone_weights(truth: Batch) -> Tensor:
    """The costly mistakes lie in rare voxels: dense ones that are not bone, thin sheets, and narrow gaps.

    Only the core of a sheet or a gap weighs more, so that its surface is drawn neither way. An implant that stands in
    for the wall weighs less than bone, so that a doubtful wall stays bone: a false hole is the worse mistake.
    """
    around = neighbourhood_mean(truth.bone)
    dense_far_from_bone = denser_than(200, truth) & (around < 0.03)
    clutter = (truth.clutter > 0.4) & (truth.bone < 0.3)
    thin = (truth.bone > 0.75) & (around < 0.42)
    gap = (truth.bone < 0.25) & (around > 0.5)
    bright_wall = thin & denser_than(BRIGHT_WALL_HU, truth)
    weights = 1 + 1.5 * dense_far_from_bone + 5 * clutter + 4 * thin + 10 * bright_wall + gap

    is_lump = neighbourhood_mean(truth.metal) > 0.45
    mesh = (truth.metal > 0.02) & (around < 0.05) & ~is_lump
    weights = weights.masked_fill(mesh | (truth.cement > 0.05), IMPLANT_WEIGHT)
    # A mesh that a scanner has blurred to the density of bone is no lesson: it would teach holes in the squama.
    faint = neighbourhood_mean(denser_than(FAINT_METAL_HU, truth).float()) == 0
    return truth.known * weights.masked_fill(mesh & faint, 0)


def surprise(logits: Tensor, shares: Tensor, weights: Tensor) -> Tensor:
    """Binary cross-entropy. On a CPU, PyTorch's own takes a sixth of a training step."""
    finite = logits.clamp(min=-60)
    return (weights * ((1 - shares) * finite - finite.sigmoid().log())).mean()


def disagreement(odds: Tensor) -> Tensor:
    """Between the two scanners' views of one head. It also counts where the truth is in doubt."""
    first, second = odds.chunk(2)
    return ((first.sigmoid() - second.sigmoid()) ** 2).mean()


def cross_entropy(logits: Tensor, truth: Batch) -> Tensor:
    """Against the share of bone, so that the probability places the surface within the voxel."""
    channels = logits.contiguous().unbind(1)
    odds = channels[BONE] - channels[BACKGROUND]
    loss = 10 * surprise(odds, truth.bone, bone_weights(truth))
    loss = loss + 1.5 * surprise(channels[EDGE], truth.edge, truth.known)
    if len(channels) > CEMENT:
        loss = loss + 6 * surprise(channels[METAL], truth.metal, truth.known)
        loss = loss + 4 * surprise(channels[CEMENT], truth.cement, truth.known)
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
    views = {view: batch.slices(axis, every=7) for axis, view in enumerate(VIEWS)}
    losses = [criterion(forward(networks[view], slices.image[:, None]), slices) for view, slices in views.items()]
    return torch.stack(losses).mean()


@torch.no_grad()
def shrink(network: nn.Module, mm: float) -> None:
    """Draws every surface inwards, or outwards for a negative distance."""
    network.get_parameter("head.bias")[BONE] -= mm / MM_A_NAT
