"""The chart network: corrects the processes' outer radius and thickness across a hole, and says how sure it is.

The processes are linear, and treat the two quantities apart. The network sees both, over the whole head.
"""

from collections.abc import Callable
from dataclasses import dataclass
from dataclasses import fields as fields_of
from pathlib import Path
from random import choice, random, randrange, uniform

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import corpus, surface
from ..corpus import Split
from ..fit import Pool, forward
from ..synthesis import chart, fields, vaults
from ..synthesis.defects import Cutter, Defect
from . import shape

SIZE = surface.PREDICTED_SIZE
INPUTS, OUTPUTS = 14, 3
# One solution of the processes serves this many skulls with the same hole.
SKULLS_A_HOLE = 20
BATCH = 16


def shrunken(charts: Tensor) -> Tensor:
    """A stack of charts, sampled at the network's pixels."""
    small = F.interpolate(charts.flatten(0, -3)[None], size=SIZE, mode="bilinear", align_corners=True)
    return small.view(*charts.shape[:-2], SIZE, SIZE)


def zone_of(hole: Tensor) -> Tensor:
    """Where the network has a say: one in the hole and some 4 mm around it, and falling to zero beyond."""
    return shrunken((8 * chart.smoothed(hole[None].float(), 2)).clamp(max=1))[0]


@dataclass
class Evidence:
    """What is known of a batch of skulls, at the network's pixels. Both quantities are residuals from the mean."""

    measured: Tensor
    """NaN where a ray met no wall, or passed through the hole."""
    predicted: Tensor
    spread: Tensor
    """The standard deviation of the predicted outer radius."""
    zone: Tensor


def inputs(evidence: Evidence, means: Tensor) -> Tensor:
    trusted = evidence.measured[:, :1].isfinite()
    best = torch.where(trusted, evidence.measured, evidence.predicted * evidence.zone)
    detail = (evidence.measured - evidence.predicted).nan_to_num() * evidence.zone
    outer, thickness = best.split(1, 1)
    _, y, z = chart.directions(SIZE).unbind(-1)
    place = torch.stack([means[0] / 10 - 8, means[1] / 5 - 1, y, z]).expand(len(best), -1, -1, -1)
    channels = [
        outer / 4,
        thickness / 2,
        (outer - outer.flip(-1)) / 2,
        thickness.flip(-1) / 2,
        detail,
        trusted,
        trusted.flip(-1),
        evidence.zone,
        evidence.spread * evidence.zone,
        place,
    ]
    return torch.cat(channels, 1).clamp(-4, 4)


@dataclass
class Batch:
    inputs: Tensor
    error: Tensor
    """The truth less the processes' prediction, of the outer radius and of the thickness."""
    spread: Tensor
    zone: Tensor
    weight: Tensor
    """Each pixel's share of the loss. It is zero where the truth is not known."""

    def pick(self, index: int) -> list[Tensor]:
        return [getattr(self, field.name)[index] for field in fields_of(self)]


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        self.surface = shape.load(work)
        self.means = self.surface.means()
        self.vaults = [self.whole_residuals(index) for index in range(len(self.surface.population))]
        self.varied = split is Split.TRAINING
        self.folds = split.of(list(range(corpus.HELD_OUT_EVERY)))
        self.holes = Pool(self.hole, size=150, uses=6 * SKULLS_A_HOLE)

    def whole_residuals(self, index: int) -> vaults.Residuals:
        """A hole for which there is no truth is filled as the processes would fill it."""
        head = self.surface.population[index]
        imputed = shape.resized(torch.stack([model.residuals[index] for model in self.surface.models]), chart.SIZE)
        residuals = torch.where(head.unknown, imputed, head.whole_vault - self.means)
        return vaults.Residuals(residuals, head.vault[0].isfinite())

    def visible(self, skull: int) -> Tensor:
        """The rays that meet a wall in one skull, at times in a scan that stops short of the base."""
        head = self.surface.population[skull]
        walls = head.vault[0].isfinite() | head.unknown
        if self.varied and random() < 0.15:
            return walls & (chart.directions() @ fields.rotation(8)[2] > uniform(-0.55, -0.2))
        return walls

    @torch.no_grad()
    def hole(self, kind: Callable[[], Cutter] | None = None, fold: int | None = None) -> Batch:
        """One hole in the skulls of one fold, which the processes leave out of their covariance."""
        skulls = list(range(choice(self.folds) if fold is None else fold, len(self.vaults), corpus.HELD_OUT_EVERY))
        visible = self.visible(choice(skulls))
        while True:
            defect = Defect.random(kind)
            cut = defect.rays(self.means, 0)
            if (cut & visible).sum() > 20:
                break
        # The product's first pass distrusts a margin around the hole, and its second restores that.
        hole = defect.rays(self.means, uniform(0, 5))
        trusted = visible & ~hole
        fold_vaults = [self.vaults[index] for index in skulls]
        if self.varied:
            fold_vaults = [vaults.varied(fold_vaults, self.means) for _ in range(SKULLS_A_HOLE)]
        residuals = vaults.posed_without(hole, torch.stack([vault.values for vault in fold_vaults]), self.means)

        zone = zone_of(hole)
        predicted, spread = self.condition(residuals, visible, hole, zone > 0.001, skulls)
        measured = shrunken(residuals.where(trusted, torch.nan))
        evidence = Evidence(measured, predicted, *(one.expand(len(residuals), 1, -1, -1) for one in (spread, zone)))
        known = shrunken(torch.stack([vault.known for vault in fold_vaults]).float()) > 0.999
        # The bone around the hole counts a little, so that the corrected surface meets it.
        weight = known * chart.pixel_areas(SIZE) * (shrunken(cut[None].float()) + 0.1 * zone)
        stacks = (
            inputs(evidence, shrunken(self.means)),
            shrunken(residuals) - predicted,
            evidence.spread,
            evidence.zone,
        )
        return Batch(*(stack.half() for stack in (*stacks, weight[:, None])))

    def condition(
        self, residuals: Tensor, visible: Tensor, hole: Tensor, wanted: Tensor, without: list[int]
    ) -> tuple[Tensor, Tensor]:
        """The processes' means for each skull, and the outer radius's standard deviation, where `wanted`."""
        rays = surface.observed(self.means.where(visible, torch.nan), hole, thinning=1.2)
        seen = shape.Kernels(rays, rays)
        across = shape.Kernels(chart.directions(SIZE)[wanted], rays)
        predicted = torch.zeros(len(residuals), 2, SIZE, SIZE)
        spreads = torch.zeros(2, SIZE, SIZE)
        for quantity, model in enumerate(self.surface.models):
            means, spread = model.posterior(seen, across, chart.values(residuals[:, quantity], rays).T, without)
            predicted[:, quantity, wanted] = means.T
            spreads[quantity, wanted] = spread
        return predicted, spreads[0]

    def batch(self) -> Batch:
        if not self.varied:
            return self.hole()
        picked = [self.holes.draw().pick(randrange(SKULLS_A_HOLE)) for _ in range(BATCH)]
        return Batch(*(torch.stack(stack) for stack in zip(*picked, strict=True)))


@dataclass
class Errors:
    """What remains after the network's corrections, in mm."""

    outer: Tensor
    inner: Tensor
    band: Tensor
    """Half the width of the stated 90% band of the outer table."""


def errors(networks: nn.ModuleDict, batch: Batch) -> Errors:
    outputs = forward(networks["shape"], batch.inputs.float()) * batch.zone
    outer, thickness = (batch.error - outputs[:, :2]).split(1, 1)
    return Errors(
        outer, outer - thickness, surface.NINE_IN_TEN * batch.spread.float().clamp(min=0.05) * outputs[:, 2:].exp()
    )


def loss(networks: nn.ModuleDict, batch: Batch) -> Tensor:
    """Absolute errors are least at each table's median, which is also where Dice is greatest."""
    left = errors(networks, batch)
    # Errors of many millimetres are rays that graze the face or the base, and must not outweigh the vault.
    distance = sum(4 * (table.abs() / 4).log1p() for table in (left.outer, left.inner))
    # This loss is least where the band is the error's 90th percentile, whatever its distribution.
    excess = (left.outer.detach().abs() + 0.01).log() - left.band.log()
    miscalibration = torch.maximum(0.9 * excess, -0.1 * excess)
    weight = batch.weight.float()
    # A large hole counts for more than a small one, but not in proportion.
    weight = weight / (weight.sum((1, 2, 3), keepdim=True) + 20).sqrt()
    return ((distance + miscalibration) * weight).sum() / weight.sum()
