"""The fine network: corrects the surface model's proposal at 1 mm, at the rim and where the bone is no simple wall."""

from dataclasses import dataclass
from pathlib import Path
from random import choice, random, randrange, uniform

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import heads, surface
from ..corpus import Split
from ..fit import Pool, forward
from ..synthesis import chart, fields
from ..synthesis.defects import Defect
from ..synthesis.fields import step
from . import shape

PATCH = 48
BATCH = 4
ZONE_BLUR_MM = 3.0
# The slope of the network's logits across a surface, as the product takes it.
MM_A_LOGIT = 0.3


def mirror_points(points: Tensor, outer: Tensor) -> Tensor:
    """Where each point's twin lies across the midplane: as deep under the outer table as the point itself."""
    twins = chart.mirrored(points)
    rise = chart.values(outer[None], twins)[0] - chart.values(outer[None], points)[0]
    return twins * (1 + rise / points.norm(dim=-1).clamp(min=1))[..., None]


def inputs(points: Tensor, bone: Tensor, mirror: Tensor, vault: Tensor, blurred_missing: Tensor) -> Tensor:
    """The bone, its mirror image, the distances to the proposed tables, and the zone that the coarse network marks."""
    outer, thickness = chart.values(vault, points)
    height = points.norm(dim=-1) - outer
    tables = [(distance / 3).clamp(-1, 1) for distance in (height, height + thickness)]
    return torch.stack([bone, mirror, 1 - tables[0], 1 + tables[1], (5 * blurred_missing).clamp(max=1)])


@dataclass
class Case:
    head: heads.Head
    defect: Defect
    proposal: Tensor
    sites: Tensor


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        self.surface = shape.load(work)
        self.indices = split.of(list(range(len(self.surface.population))))
        self.cases = Pool(self.case, size=60, uses=7)
        self.patches = Pool(self.patch, size=300, uses=2)

    def case(self) -> Case:
        while True:
            index, defect = choice(self.indices), Defect.random()
            head = self.surface.population[index]
            cut = defect.rays(head.whole_vault, 0) & head.vault[0].isfinite()
            if cut.sum() > 20 and (cut & head.unknown.flip(1)).sum() < 0.5 * cut.sum():
                break
        hole = defect.rays(head.whole_vault, uniform(2, 5))
        size = surface.PREDICTED_SIZE
        wanted = shape.resized(surface.near(hole, 8)[None].float(), size)[0] > 0
        proposal = self.surface.means() + shape.resized(self.surface.fill(index, hole, size, wanted, 1.5), chart.SIZE)
        sites = (chart.directions() * (head.whole_vault[0] - head.whole_vault[1] / 2)[..., None])[cut]
        return Case(head, defect, proposal, sites)

    def patch(self) -> Tensor:
        """The five inputs, then the whole bone, the missing bone, and where both are known."""
        case = self.cases.draw()
        points = fields.lattice([PATCH] * 3, 1) + case.sites[randrange(len(case.sites))] + torch.randn(3) * 5
        # The product's bone comes from masks of any voxel size, so its edge is more or less sharp.
        sharpness = uniform(0.8, 1.4)

        def bone(at: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            whole = fields.sample(case.head.bone, heads.voxels(at), "zeros") / 255
            near, kept = whole > 0, torch.ones_like(whole)
            kept[near] = step(case.defect.kept_mm(at[near], *chart.values(case.head.whole_vault, at[near])), 1.3)
            return step(whole.minimum(kept) - 0.5, 1 / sharpness), whole, whole.minimum(1 - kept)

        (remaining, whole, missing), mirror = bone(points), bone(mirror_points(points, case.proposal[0]))[0]
        # The zone is made from the truth, so it is moved along the ray, well beyond the coarse network's own error.
        # Otherwise the network learns to read the surface's place from it.
        shift = F.normalize(points.mean((0, 1, 2)), dim=0) * uniform(-4.5, 4.5) + torch.randn(3)
        moved = fields.sample(missing, fields.lattice(missing.shape, 1) + (PATCH - 1) / 2 + shift)
        zone = fields.blur(moved, ZONE_BLUR_MM) * (uniform(-0.2, 1.1) + 0.3 * fields.noise(missing.shape, 16)).exp()
        known = chart.values(case.head.unknown[None].float(), points)[0] < 0.3
        return torch.cat(
            [inputs(points, remaining, mirror, case.proposal, zone), torch.stack([whole, missing, known])]
        ).half()

    def batch(self) -> Tensor:
        return torch.stack([self.patches.draw().flip([3] if random() < 0.5 else []) for _ in range(BATCH)]).float()


@torch.no_grad()
def shrink(network: nn.Module, mm: float) -> None:
    """Moves every surface of the restored bone inwards.

    The product measures the rim that the network restores, and continues the vault from it, so a slight bias at the
    rim spreads over the whole hole. Only the whole pipeline shows how much: `benches/completion.py overlap`.
    """
    network.get_parameter("head.bias")[0] -= mm / MM_A_LOGIT


def loss(networks: nn.ModuleDict, batch: Tensor) -> Tensor:
    errors = F.binary_cross_entropy_with_logits(
        forward(networks["fine"], batch[:, :5]), batch[:, 5:7], reduction="none"
    )
    return 10 * (errors * batch[:, 7:]).mean()
