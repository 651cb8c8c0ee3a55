"""Holes in new skulls, each with what the surface model proposes across it."""

from dataclasses import dataclass
from pathlib import Path
from random import choice, choices, random, randrange, uniform

import torch
from torch import Tensor

from .. import corpus, heads, surface
from ..corpus import Split
from ..tasks import shape
from . import chart, fields, vaults
from .defects import Defect
from .vaults import RAYS, Variation

# Where the thickness is more irregular than this, skulls are not mixed.
SIMPLE_WALL_MM = 0.8
# The shares of the cases with a second hole, and with a scan that ends above the base.
SECOND_HOLE_SHARE, CLIPPED_SHARE = 0.12, 0.2
# A smaller hole needs no implant.
LEAST_RAYS = 20
# A skull serves for a hole if it has no truth in at most this share of it.
MOST_UNKNOWN = 0.15


@dataclass
class Case:
    head: heads.Head
    variation: Variation
    vault: Tensor
    defect: Defect
    cut: Tensor
    """The rays through the defect."""
    proposal: Tensor


def out_of_view() -> Tensor:
    """The rays under a scan's lower edge."""
    return RAYS @ fields.rotation(9)[2] < -uniform(0.1, 0.7)


def untrusted(defect: Defect, wholes: Tensor) -> Tensor:
    """The rays that the fit leaves out. They must hold the hole of every one of the skulls."""
    margin_mm = uniform(-1, 1.5) + uniform(0, 0.4) * defect.taper_mm
    return defect.open_rays(wholes.amin(0), margin_mm) | defect.open_rays(wholes.amax(0), margin_mm)


def measuring_errors_mm(restored: Tensor) -> Tensor:
    """The steps of a mask's voxels, and the rim network's own error in the rays where it has `restored` the wall."""
    steps, waves = torch.randn(2, 2, chart.SIZE, chart.SIZE)
    waves = chart.blurred(waves, 3)
    return uniform(0, 0.1) * steps + uniform(0, 0.2) * waves / waves.std() * restored


class Cases:
    """One fit serves `skulls_a_hole` skulls, so many cases wait to be drawn."""

    def __init__(self, work: Path, split: Split, skulls_a_hole: int) -> None:
        self.skulls_a_hole = skulls_a_hole
        self.surface = shape.load(work)
        self.heads = self.surface.population
        self.mean = self.surface.means()
        self.mean_radius = chart.smoothed(self.mean[0], 6)
        self.usual_walls = torch.stack([head.walls for head in self.heads]).float().mean(0) > 0.7
        is_simple_wall = self.usual_walls & (shape.irregularity_mm(work) < SIMPLE_WALL_MM)
        self.vaults = [self.surface.whole_vault(index) for index in range(len(self.heads))]
        self.traits = [vaults.Traits.of(vault, self.mean, is_simple_wall) for vault in self.vaults]
        firsts = split.of(list(range(corpus.HELD_OUT_EVERY)))
        self.folds = [range(first, len(self.heads), corpus.HELD_OUT_EVERY) for first in firsts]
        self.waiting: list[Case] = []

    def varied(self, index: int, partner: int, cut: Tensor) -> Variation:
        traits = self.traits[index], self.traits[partner]
        return Variation.random(self.vaults[index], self.mean_radius, *traits, vaults.lost_top(cut))

    def with_one_hole(self) -> list[Case]:
        """New skulls, each mixed from two of one fold. The surface model is kept from knowing that fold."""
        defect = Defect.random()
        cut = defect.rays(self.mean, 0) & self.usual_walls
        fold = choice(self.folds)
        has_truth = [index for index in fold if (cut & self.heads[index].unknown).sum() < MOST_UNKNOWN * cut.sum()]
        if cut.sum() < LEAST_RAYS or not has_truth:
            return []
        chosen = choices(has_truth, k=self.skulls_a_hole)
        variations = [self.varied(index, choice(fold), cut) for index in chosen]
        wholes = torch.stack([variation.vault() for variation in variations])

        hole = untrusted(defect, wholes)
        if random() < SECOND_HOLE_SHARE:
            hole |= Defect.random().rays(self.mean, 0)
        is_seen = ~hole & ~(out_of_view() & (random() < CLIPPED_SHARE))
        seen = surface.observed(self.usual_walls & is_seen, hole)
        if len(seen) < surface.LEAST_OBSERVED:
            return []
        restored = defect.rays(self.mean, 0)
        measured = torch.stack([whole + measuring_errors_mm(restored) for whole in wholes])
        proposals = self.surface.propose(measured, seen, surface.predicted(hole), without=fold)
        made = zip(chosen, variations, wholes, proposals, strict=True)
        return [
            Case(self.heads[index], varied, whole, defect, cut, proposal) for index, varied, whole, proposal in made
        ]

    def draw(self) -> Case:
        """So that a batch's holes differ, a case is drawn from those of a few holes."""
        while len(self.waiting) < 3 * self.skulls_a_hole:
            self.waiting += self.with_one_hole()
        return self.waiting.pop(randrange(len(self.waiting)))
