"""The fine network: corrects the surface model's proposal at 1 mm."""

from pathlib import Path
from random import gauss, random, randrange, uniform

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import atlas, corpus, heads
from ..corpus import Split
from ..fit import forward
from ..synthesis import chart, fields, vaults
from ..synthesis.cases import Case, Cases
from ..synthesis.fields import step

# A patch's side in mm, and the patches of a batch. A CPU takes too long over patches that hold a whole hole.
PATCH, BATCH = (96, 3) if torch.cuda.is_available() else (48, 4)
# What is smooth is computed at this spacing, and interpolated.
SMOOTH_MM = 2
ZONE_BLUR_MM = 3.0
# Further than this from a defect, the product ignores the network, and the loss nearly does.
USED_WITHIN_MM = 9.0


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


def site(case: Case) -> Tensor:
    """A point in the missing wall."""
    sites = (vaults.RAYS * (case.vault[0] - case.vault[1] / 2)[..., None])[case.cut]
    return sites[randrange(len(sites))]


def whole_bone(case: Case, points: Tensor) -> Tensor:
    """The share of bone in a patch, from its smooth lattice."""
    voxels = heads.voxels(case.variation.source_of(points))
    unit = voxels * (2 / (torch.tensor(heads.SHAPE[::-1]) - 1)) - 1
    grid = torch.stack([enlarged(along) for along in unit.unbind(-1)], -1)
    return F.grid_sample(case.head.bone.float()[None, None], grid[None], align_corners=True)[0, 0] / 255


class Place:
    """Where the points of a smooth lattice lie, relative to a case's defect and its true wall."""

    def __init__(self, case: Case, points: Tensor) -> None:
        self.case = case
        self.points = points
        self.beside_mm = case.defect.beside(points)
        outer, self.thickness_mm = chart.values(case.vault, points)
        self.depth_mm = outer - points.norm(dim=-1)

    def kept(self) -> Tensor:
        """The share of a patch's voxels that the defect spares."""
        return step(self.case.defect.kept_at(*map(enlarged, (self.beside_mm, self.depth_mm, self.thickness_mm))), 1.3)

    def zone(self, heights: Tensor, mean_skull: Tensor) -> Tensor:
        """What the coarse network might mark. It is made without the true bone, whose shape could be read from it."""
        shape, defect = self.depth_mm.shape, self.case.defect
        over_outer, over_inner = heights + uniform(0, 2.5) * fields.noise(shape, 14)
        wall = step((-over_outer).minimum(over_inner), atlas.COARSE_MM)
        usual = fields.sample(mean_skull, atlas.coarse_voxels(self.points), "zeros")
        wall = wall.maximum(usual * step(-4 - over_inner, 6) * uniform(0, 2)).clamp(max=1)
        margin_mm = gauss(0, 1) + uniform(0, 0.7) * defect.taper_mm + uniform(0, 1.5) * fields.noise(shape, 5)
        within = step(margin_mm - self.beside_mm, atlas.COARSE_MM) * (over_outer > -defect.depth_mm)
        strength = (uniform(-0.3, 0.6) + 0.25 * fields.noise(shape, 8)).exp()
        return enlarged(fields.blur(wall * within, ZONE_BLUR_MM / SMOOTH_MM) * strength)

    def weights(self) -> Tensor:
        unknown = chart.values(self.case.head.unknown[None].float(), self.case.variation.source_of(self.points))[0]
        is_used = (self.beside_mm < USED_WITHIN_MM + self.case.defect.taper_mm) & (self.depth_mm < 45)
        return enlarged((unknown < 0.1) * (0.05 + 0.95 * is_used))


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        self.cases = Cases(work, split, skulls_a_hole=10)
        self.mean_skull = corpus.load(work / "atlas.npz")["mean"]

    def patch(self) -> Tensor:
        """The five inputs, then the whole bone, the missing bone, and each voxel's weight."""
        case = self.cases.draw()
        points = fields.lattice([PATCH // SMOOTH_MM + 1] * 3, SMOOTH_MM) + site(case) * 0.9 + torch.randn(3) * 6
        place = Place(case, points)
        twins = mirror_points(points, case.proposal[0])
        # The product's bone comes from masks of any voxel size, so its edge is more or less sharp.
        edge = min(uniform(0.6, 0.95) / case.variation.thinning, 1)

        whole, kept = whole_bone(case, points), place.kept()
        bone = step(whole.minimum(kept) - 0.5, edge)
        mirror = step(whole_bone(case, twins).minimum(Place(case, twins).kept()) - 0.5, edge)
        heights = heights_over(case.proposal, points)
        zone = place.zone(heights, self.mean_skull)
        channels = inputs(torch.stack([enlarged(height) for height in heights]), bone, mirror, zone)
        return torch.cat([channels, torch.stack([whole, whole.minimum(1 - kept), place.weights()])]).half()

    def batch(self) -> Tensor:
        return torch.stack([self.patch() for _ in range(BATCH)])


def loss(networks: nn.ModuleDict, batch: Tensor) -> Tensor:
    """A small defect weighs more for each voxel, as it does in a mean of Dice scores."""
    batch = (batch.flip(-1) if random() < 0.5 else batch).float()
    channels, truth, weights = batch.split([5, 2, 1], 1)
    errors = F.binary_cross_entropy_with_logits(forward(networks["fine"], channels), truth, weights, reduction="none")
    missing_mm3 = truth[:, 1].sum((1, 2, 3))
    return (errors.sum((1, 2, 3, 4)) / (missing_mm3 + 2000).sqrt()).mean() / 100
