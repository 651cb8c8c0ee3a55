"""Trains both networks of Bayat et al. end to end, with an L1 loss on the coarse volume and another on fine slices."""

from pathlib import Path
from random import choice, sample

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import atlas, heads
from ..fit import forward
from ..synthesis import chart, fields
from ..synthesis.anatomy import step
from ..synthesis.defects import Defect

# Each of the two enlargements is then 1.5, which gives whole sizes on the coarse grid.
ENLARGEMENT = 2.25
SLICES = 12
# Under L1 alone the sigmoid saturates while the networks only copy their input, and a hole then has no gradient.
WARM_UP_STEPS = 1000


class Samples:
    def __init__(self, work: Path) -> None:
        self.heads = [head for head in heads.load(work) if not head.unknown.any()]
        self.blurred = [fields.blur(head.bone.float(), 0.62).round().byte() for head in self.heads]
        self.points, self.made = atlas.coarse_points(), 0

    def make(self) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The defective and the whole coarse skull; then, for some fine slices, their coarse slice, input and truth."""
        index, defect = choice(range(len(self.heads))), Defect.random()
        head, warp = (
            self.heads[index],
            fields.rotation(2) * (1 + 0.03 * torch.randn(3)) * torch.tensor([choice([-1, 1]), 1, 1]),
        )

        def skulls(bone: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
            points = points @ warp.T
            whole = fields.sample(bone, heads.voxels(points), "zeros") / 255
            near, kept = whole > 0, torch.ones_like(whole)
            kept[near] = step(
                defect.kept_mm(points[near], *chart.values(head.whole_vault, points[near])), atlas.COARSE_MM
            )
            return whole * kept, whole

        depth = len(self.points)
        fine = torch.tensor(sample(range(depth // 3, int(depth * ENLARGEMENT * 0.92)), SLICES))
        at = (fine + 0.5) / ENLARGEMENT - 0.5
        shrunken = self.points[:1] + torch.tensor([0, 0, atlas.COARSE_MM]) * at[:, None, None, None]
        full = fields.lattice(
            [1, *(int(n * ENLARGEMENT) for n in self.points.shape[1:3])], atlas.COARSE_MM / ENLARGEMENT
        )
        full = full + shrunken[:, :1, :1] * torch.tensor([0, 0, 1])
        defective, whole = skulls(self.blurred[index], self.points)
        return defective, whole, at.round().long(), skulls(self.blurred[index], shrunken)[0], skulls(head.bone, full)[1]


def loss(networks: nn.ModuleDict, samples: Samples) -> Tensor:
    defective, whole, matching, shrunken, truth = samples.make()
    # Each network without its last layer, the sigmoid.
    completed = forward(networks["coarse"][:-1], defective[None, None])[0, 0]
    enlarged = forward(networks["upsampler"][:-1], torch.stack([completed.sigmoid()[matching], shrunken], 1))[:, 0]
    samples.made += 1
    if samples.made < WARM_UP_STEPS:
        return 20 * (
            F.binary_cross_entropy_with_logits(completed, whole) + F.binary_cross_entropy_with_logits(enlarged, truth)
        )
    return 20 * (F.l1_loss(completed.sigmoid(), whole) + F.l1_loss(enlarged.sigmoid(), truth))
