"""The fine network: corrects the surface model's proposal at 1 mm."""

from dataclasses import dataclass
from pathlib import Path
from random import choice, choices, gauss, random, randrange, uniform

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import atlas, corpus, heads, surface
from ..corpus import Split
from ..fit import forward
from ..synthesis import chart, fields, vaults
from ..synthesis.defects import Defect
from ..synthesis.fields import step
from ..synthesis.vaults import Variation
from . import shape

PATCH = 96
BATCH = 3
# What is smooth is computed at this spacing, and interpolated.
SMOOTH_MM = 2
ZONE_BLUR_MM = 3.0
# One fit of the surface model to a hole serves this many skulls.
SKULLS_A_HOLE = 10
# The cases from which a patch is drawn, so that a batch's holes differ.
WAITING_CASES = 25
# Further than this from a defect, the product ignores the network, and the loss nearly does.
USED_WITHIN_MM = 9.0
# Where the thickness is more irregular than this, skulls are not mixed.
SIMPLE_WALL_MM = 0.8


def mirror_points(points: Tensor, outer: Tensor) -> Tensor:
    """Where each point's twin lies across the midplane: as deep under the outer table as the point itself."""
    twins = chart.mirrored(points)
    rise = chart.values(outer[None], twins)[0] - chart.values(outer[None], points)[0]
    return twins * (1 + rise / points.norm(dim=-1).clamp(min=1))[..., None]


def inputs(heights: Tensor, bone: Tensor, mirror: Tensor, blurred_missing: Tensor) -> Tensor:
    """The bone, its mirror image, the `heights` over the proposed tables, and the coarse network's zone."""
    outer, inner = (heights / 3).clamp(-1, 1)
    return torch.stack([bone, mirror, 1 - outer, 1 + inner, (5 * blurred_missing).clamp(max=1)])


def heights_over(vault: Tensor, points: Tensor) -> Tensor:
    """Over the outer table and over the inner, along the rays."""
    outer, thickness = chart.values(vault, points)
    height = points.norm(dim=-1) - outer
    return torch.stack([height, height + thickness])


def enlarged(smooth: Tensor) -> Tensor:
    """From `SMOOTH_MM` to a patch's voxels."""
    side = len(smooth)
    enlarge = fields.linear((torch.arange(PATCH) - (PATCH - 1) / 2) / SMOOTH_MM + (side - 1) / 2, side)
    return fields.along(smooth.contiguous(), enlarge, enlarge, enlarge)


@dataclass
class Case:
    head: heads.Head
    variation: Variation
    vault: Tensor
    defect: Defect
    proposal: Tensor
    cut: Tensor
    """The rays through the defect."""

    def site(self) -> Tensor:
        """In the missing wall."""
        sites = (vaults.RAYS * (self.vault[0] - self.vault[1] / 2)[..., None])[self.cut]
        return sites[randrange(len(sites))]

    def whole(self, points: Tensor) -> Tensor:
        """The share of bone in a patch, from its smooth lattice."""
        voxels = heads.voxels(self.variation.source_of(points))
        unit = voxels * (2 / (torch.tensor(heads.SHAPE[::-1]) - 1)) - 1
        grid = torch.stack([enlarged(along) for along in unit.unbind(-1)], -1)
        return F.grid_sample(self.head.bone.float()[None, None], grid[None], align_corners=True)[0, 0] / 255

    def kept(self, points: Tensor) -> Tensor:
        """The share of a patch's voxels that the defect spares."""
        outer, thickness = chart.values(self.vault, points)
        smooth = (self.defect.beside(points), outer - points.norm(dim=-1), thickness)
        return step(self.defect.kept_at(*map(enlarged, smooth)), 1.3)

    def zone(self, points: Tensor, mean_skull: Tensor) -> Tensor:
        """What the coarse network might mark. It is made without the true bone, whose shape could be read from it."""
        shape = points.shape[:-1]
        over_outer, over_inner = heights_over(self.proposal, points) + uniform(0, 2.5) * fields.noise(shape, 14)
        wall = step((-over_outer).minimum(over_inner), atlas.COARSE_MM)
        usual = fields.sample(mean_skull, (points - atlas.coarse_points()[0, 0, 0]) / atlas.COARSE_MM, "zeros")
        wall = wall.maximum(usual * step(-4 - over_inner, 6) * uniform(0, 2)).clamp(max=1)
        margin_mm = gauss(0, 1) + uniform(0, 0.7) * self.defect.taper_mm + uniform(0, 1.5) * fields.noise(shape, 5)
        within = step(margin_mm - self.defect.beside(points), atlas.COARSE_MM) * (over_outer > -self.defect.depth_mm)
        strength = (uniform(-0.3, 0.6) + 0.25 * fields.noise(shape, 8)).exp()
        return enlarged(fields.blur(wall * within, ZONE_BLUR_MM / SMOOTH_MM) * strength)

    def weights(self, points: Tensor) -> Tensor:
        unknown = chart.values(self.head.unknown[None].float(), self.variation.source_of(points))[0]
        depth_mm = chart.values(self.vault[:1], points)[0] - points.norm(dim=-1)
        is_used = (self.defect.beside(points) < USED_WITHIN_MM + self.defect.taper_mm) & (depth_mm < 45)
        return enlarged((unknown < 0.1) * (0.05 + 0.95 * is_used))


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        self.surface = shape.load(work)
        self.heads = self.surface.population
        self.mean_skull = corpus.load(work / "atlas.npz")["mean"]
        self.mean = self.surface.means()
        self.mean_radius = chart.smoothed(self.mean[0], 6)
        self.usual_walls = torch.stack([head.walls for head in self.heads]).float().mean(0) > 0.7
        is_simple_wall = self.usual_walls & (self.surface.irregularity_mm() < SIMPLE_WALL_MM)
        self.vaults = [self.surface.whole_vault(index) for index in range(len(self.heads))]
        self.traits = [vaults.Traits.of(vault, self.mean, is_simple_wall) for vault in self.vaults]
        firsts = split.of(list(range(corpus.HELD_OUT_EVERY)))
        self.folds = [range(first, len(self.heads), corpus.HELD_OUT_EVERY) for first in firsts]
        self.waiting: list[Case] = []

    def cases(self) -> list[Case]:
        """One hole in new skulls, each mixed from two of one fold. The surface model is kept from knowing that fold."""
        defect = Defect.random()
        cut = defect.rays(self.mean, 0) & self.usual_walls
        fold = choice(self.folds)
        has_truth = [index for index in fold if (cut & self.heads[index].unknown).sum() < 0.15 * cut.sum()]
        if cut.sum() < 20 or not has_truth:
            return []

        def varied(index: int) -> Variation:
            traits = self.traits[index], self.traits[choice(fold)]
            return Variation.random(self.vaults[index], self.mean_radius, *traits, vaults.lost_top(cut))

        chosen = choices(has_truth, k=SKULLS_A_HOLE)
        variations = [varied(index) for index in chosen]
        wholes = torch.stack([variation.vault() for variation in variations])
        # The product distrusts a margin around the hole. Here it must also hold the hole of every one of the skulls.
        hole = defect.rays(self.mean, uniform(1, 5)) | torch.stack([defect.rays(whole, 0.5) for whole in wholes]).any(0)
        seen = surface.observed(self.usual_walls, hole)
        proposals = self.surface.propose(wholes, seen, surface.near(hole, 7.5), without=fold)
        made = zip(chosen, variations, wholes, proposals, strict=True)
        return [Case(self.heads[i], variation, whole, defect, proposal, cut) for i, variation, whole, proposal in made]

    def patch(self) -> Tensor:
        """The five inputs, then the whole bone, the missing bone, and each voxel's weight."""
        while len(self.waiting) < WAITING_CASES:
            self.waiting += self.cases()
        case = self.waiting.pop(randrange(len(self.waiting)))
        points = fields.lattice([PATCH // SMOOTH_MM + 1] * 3, SMOOTH_MM) + case.site() * 0.9 + torch.randn(3) * 6
        twins = mirror_points(points, case.proposal[0])
        # The product's bone comes from masks of any voxel size, so its edge is more or less sharp.
        edge = min(uniform(0.6, 0.95) / case.variation.thinning, 1)

        whole, kept = case.whole(points), case.kept(points)
        bone = step(whole.minimum(kept) - 0.5, edge)
        mirror = step(case.whole(twins).minimum(case.kept(twins)) - 0.5, edge)
        heights = torch.stack([enlarged(height) for height in heights_over(case.proposal, points)])
        channels = inputs(heights, bone, mirror, case.zone(points, self.mean_skull))
        return torch.cat([channels, torch.stack([whole, whole.minimum(1 - kept), case.weights(points)])]).half()

    def batch(self) -> Tensor:
        return torch.stack([self.patch() for _ in range(BATCH)])


def loss(networks: nn.ModuleDict, batch: Tensor) -> Tensor:
    """A small defect weighs more for each voxel, as it does in a mean of Dice scores."""
    batch = (batch.flip(-1) if random() < 0.5 else batch).float()
    channels, truth, weights = batch.split([5, 2, 1], 1)
    errors = F.binary_cross_entropy_with_logits(forward(networks["fine"], channels), truth, weights, reduction="none")
    missing_mm3 = truth[:, 1].sum((1, 2, 3))
    return (errors.sum((1, 2, 3, 4)) / (missing_mm3 + 2000).sqrt()).mean() / 100
