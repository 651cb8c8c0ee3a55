"""The coarse network: where is bone missing? It sees the whole skull, its mirror image and the mean skull."""

from pathlib import Path
from random import choice, choices, random, uniform

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import atlas, corpus, heads
from ..corpus import Split
from ..fit import forward
from ..synthesis import chart, fields, lookalikes
from ..synthesis.defects import Defect
from ..synthesis.fields import step

# The shares of the skulls that have each of the `lookalikes`.
MOVED_SHARE, STREAKED_SHARE, KERF_SHARE, SUTURES_SHARE = 0.2, 0.12, 0.15, 0.08


def inputs(bone: Tensor, mean: Tensor) -> Tensor:
    """The root keeps thin bone, which fills little of a voxel, well apart from none."""
    return torch.stack([bone, bone.flip(2), mean]).sqrt()


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        self.heads = split.of(heads.load(work))
        self.mean = corpus.load(work / "atlas.npz")["mean"]
        self.points = atlas.coarse_points()
        # Each voxel holds the mean over a coarse voxel around it.
        self.bones = [fields.blur(head.bone.float(), 0.62).round().byte() for head in self.heads]

    def batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """The network's inputs, the missing bone, and where that is known."""
        index, shape = choice(range(len(self.heads))), self.mean.shape
        head, other = self.heads[index], choice(self.heads)
        # The skull is warped part of the way onto another, then given the error that pose finding leaves.
        ratio = head.ratios_towards(other)
        points = self.points @ (fields.rotation(1.3) * (1 + 0.025 * torch.randn(3))).T + torch.randn(3) * torch.tensor(
            [0.6, 2, 2]
        )
        points = chart.mirrored(points) if random() < 0.5 else points
        if random() < MOVED_SHARE:
            points = lookalikes.moved_between_slices(points)
        ratio, outer, thickness, unknown = chart.values(
            torch.cat([ratio, head.whole_vault, head.unknown[None]]), points
        )
        points = points * ratio[..., None]
        whole = fields.sample(self.bones[index], heads.voxels(points), "zeros") / 255

        z = points[..., 2]
        if random() < 0.6:  # Drawn at the half-maximum, bone is thinner, and the base's thin sheets have gaps.
            loss = uniform(0, 0.3) + uniform(0, 0.22) * (fields.noise(shape, 4) + 0.5).clamp(0, 2) * step(5 - z, 20)
            whole = ((whole - loss) / (1 - loss.clamp(max=0.3))).clamp(min=0)
        if random() < 0.3:  # A jaw and a neck.
            whole = whole.maximum(step(fields.noise(shape, 4) - 1.2, 0.5) * (z < -58) * (points[..., 0].abs() < 55))
        if random() < 0.3:  # The scan's lower edge.
            whole = whole * step(points @ fields.rotation(9)[2] + uniform(5, 60), atlas.COARSE_MM)

        near = whole > 0
        kept = torch.ones_like(whole)
        for _ in range(choices([0, 1, 2, 3], [1, 3, 4, 2])[0]):
            kept[near] *= step(Defect.random().kept_mm(points[near], outer[near], thickness[near]), atlas.COARSE_MM)
        bone = whole * kept
        if random() < KERF_SHARE:
            bone[near] *= lookalikes.spared_by_kerf(points[near], atlas.COARSE_MM)
        if random() < SUTURES_SHARE:
            bone[near] *= lookalikes.spared_by_sutures(points[near], atlas.COARSE_MM)
        if random() < STREAKED_SHARE:
            bone = lookalikes.streaked(bone, points)
        return inputs(bone.clamp(min=0), self.mean), whole * (1 - kept), (unknown < 0.3).float()


def loss(networks: nn.ModuleDict, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    channels, missing, known = batch
    logits = forward(networks["coarse"], channels[None])[0, 0]
    # Thin bone counts as much as thick: the task is to find the hole.
    truth = (missing * 1.8).clamp(max=1)
    found = logits.sigmoid() * known
    dice = (2 * (found * truth).sum() + 50) / ((found**2 + truth**2 * known).sum() + 50)
    return 30 * F.binary_cross_entropy_with_logits(logits, truth, known) + 1 - dice
