"""Trains both networks of Bayat et al. end to end, with an L1 loss on the coarse volume and another on fine slices."""

from dataclasses import dataclass, replace
from pathlib import Path
from random import choice, choices, randint, random

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import heads
from ..corpus import Split
from ..fit import forward
from ..synthesis import chart, fields
from ..synthesis.defects import Defect, skullfix
from ..synthesis.fields import step

# The coarse grid, as model.toml states it, by z, y and x. It holds the vault and leaves the face out.
SHAPE, SPACING_MM, RAISE_MM = (56, 80, 64), 2.5, 18.0
# Each of the two enlargements is then 1.5, which gives whole sizes on the coarse grid.
ENLARGEMENT = 2.25
SLICES = 5
# How much more the warm-up cares for the voxels in and around a hole.
HOLE_WEIGHT = 10
# The paper trains on SkullFix's defect alone. Here it is in this share of the skulls.
SKULLFIX_SHARE = 0.8


@dataclass
class Skulls:
    """The share of bone at some points, with and without the defects."""

    defective: Tensor
    whole: Tensor

    def weights(self) -> Tensor:
        missing = (self.whole - self.defective > 0.05).float()
        around = F.avg_pool2d(missing, 5, 1, 2) > 0
        return 1 + HOLE_WEIGHT * around


@dataclass
class Sample:
    coarse: Skulls
    matching: Tensor
    """The matrix that interpolates the coarse slices at the height of each fine one."""
    shrunken: Skulls
    fine: Skulls


def some_defects() -> list[Defect]:
    if random() >= SKULLFIX_SHARE:
        return [Defect.random() for _ in range(randint(1, 2))]
    return [replace(Defect.random(skullfix), taper_mm=0)]


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        self.heads = split.of(heads.load(work, ("whole",)))
        self.blurred = [fields.blur(head.bone.float(), 0.62).round().byte() for head in self.heads]
        self.points = fields.lattice(SHAPE, SPACING_MM) + torch.tensor([0, 0, RAISE_MM])
        self.plane = fields.lattice([1, *(int(n * ENLARGEMENT) for n in SHAPE[1:])], SPACING_MM / ENLARGEMENT)

    def batch(self) -> Sample:
        index = choice(range(len(self.heads)))
        head = self.heads[index]
        defects = some_defects()
        shift = torch.randn(3) * torch.tensor([0.4, 0.8, 0.8])
        warp = fields.rotation(1) * (1 + 0.015 * torch.randn(3)) * torch.tensor([choice([-1, 1]), 1, 1])
        ratios = head.ratios_towards(choice(self.heads))

        def skulls(bone: Tensor, points: Tensor) -> Skulls:
            points = points @ warp.T + shift
            points = points * chart.values(ratios, points)[0, ..., None]
            whole = fields.sample(bone, heads.voxels(points), "zeros") / 255
            near, kept = whole > 0, torch.ones_like(whole)
            at = points[near]
            vault = chart.values(head.whole_vault, at)
            kept[near] = torch.stack([step(defect.kept_mm(at, *vault), SPACING_MM) for defect in defects]).prod(0)
            return Skulls(whole * kept, whole)

        coarse = skulls(self.blurred[index], self.points)
        # Slices through a hole teach the most.
        levels = (torch.arange(int(SHAPE[0] * ENLARGEMENT)) + 0.5) / ENLARGEMENT - 0.5
        chances = 3 + (coarse.whole - coarse.defective).sum((1, 2)).sqrt()[levels.round().long()]
        at = levels[choices(range(len(levels)), chances.tolist(), k=SLICES)]
        shrunken = self.points[:1] + torch.tensor([0, 0, SPACING_MM]) * at[:, None, None, None]
        fine = self.plane + shrunken[:, :1, :1] * torch.tensor([0, 0, 1])
        return Sample(
            coarse, fields.linear(at, SHAPE[0]), skulls(self.blurred[index], shrunken), skulls(head.bone, fine)
        )


def answers(networks: nn.ModuleDict, sample: Sample) -> list[tuple[Tensor, Skulls]]:
    """The logits of each network, which is all of it but its sigmoid, with their truth."""
    completed = forward(networks["coarse"][:-1], sample.coarse.defective[None, None])[0, 0]
    matching = torch.tensordot(sample.matching, completed.sigmoid(), 1)
    slices = torch.stack([matching, sample.shrunken.defective], 1)
    return [(completed, sample.coarse), (forward(networks["upsampler"][:-1], slices)[:, 0], sample.fine)]


def loss(networks: nn.ModuleDict, sample: Sample) -> Tensor:
    return 20 * sum(F.l1_loss(logits.sigmoid(), truth.whole) for logits, truth in answers(networks, sample))


def warm_up_loss(networks: nn.ModuleDict, sample: Sample) -> Tensor:
    """From random weights, L1 saturates the sigmoid while the networks only copy, and a hole then has no gradient."""
    return 20 * sum(
        F.binary_cross_entropy_with_logits(logits, truth.whole, truth.weights())
        for logits, truth in answers(networks, sample)
    )
