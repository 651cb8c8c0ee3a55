"""The rim network: on the chart, it gives back what the wall round a hole has lost, and says how sure it is."""

from dataclasses import dataclass
from pathlib import Path
from random import choice, gauss, random, uniform

import torch
from torch import Tensor, nn

from .. import heads
from ..corpus import Split
from ..fit import forward
from ..synthesis import chart, rims
from ..synthesis.cases import LEAST_RAYS
from ..synthesis.defects import Defect
from ..synthesis.vaults import THINNED_SHARE, THINNEST
from . import shape

INPUTS, OUTPUTS = 8, 4
# A batch has a few patches from each of a few skulls. A patch's side is in pixels.
SKULLS, PATCHES, PATCH = 5, 3, 44
# The sound wall's trend is followed at each of these blurs in turn. It fades where they meet under this share of wall.
TREND_PIXELS, FADING_SHARE = (10, 4, 2), 0.02
# The inputs' units, and how many of them an input can show.
USUAL_DEPARTURE_MM, MOST_UNITS, USUAL_WALL_MM = 1.5, 4.0, 6.0
# The share of the skulls that stand for a scan with thick slices.
RIPPLED_SHARE = 0.3
# No mask places a table more exactly.
LEAST_ERROR_MM = 0.03
# A ray whose outer table is less sure than this, and its thickness than twice this, counts as part of the hole.
UNSURE_MM = 0.2
# Irregularity beyond this counts as an error.
SIMPLE_WALL_MM = 0.65
# The blurs that give how far past the untrusted rays a healed edge may reach, some 16 mm, and that error, half as far.
HEALED_PIXELS, JUMP_PIXELS = 5, 2.5


def trend(departures: Tensor, is_sound: Tensor) -> Tensor:
    """A smooth chart that follows the sound rays, and goes on a little way beyond them."""
    estimate = torch.zeros_like(departures)
    for sigma in TREND_PIXELS:
        unexplained = chart.blurred((departures - estimate).where(is_sound, 0), sigma)
        estimate += unexplained / (chart.blurred(is_sound, sigma) + FADING_SHARE)
    return estimate


def inputs(measured: Tensor, untrusted: Tensor, mean: Tensor) -> Tensor:
    """The measured wall, beside the one that the sound bone nearby suggests."""
    has_wall = measured[0].isfinite()
    expected = mean + trend(measured - mean, has_wall & ~untrusted)
    departures = (chart.tables(measured - expected) / USUAL_DEPARTURE_MM).clamp(-MOST_UNITS, MOST_UNITS)
    share_of_wall = (measured[1] / expected[1].clamp(min=1)).clamp(max=2)
    walls = (torch.stack([measured[1], expected[1], mean[1]]) / USUAL_WALL_MM).clamp(max=MOST_UNITS)
    return torch.stack([*departures, share_of_wall, *walls, has_wall, untrusted]).nan_to_num()


def reach(untrusted: Tensor, sigma_pixels: float = HEALED_PIXELS) -> Tensor:
    """By default, the rays that the network corrects."""
    return chart.blurred(untrusted, sigma_pixels) > 0.05


@dataclass
class Rim:
    """As in the product's `complete::rim`."""

    vault: Tensor
    errors_mm: Tensor
    hole: Tensor

    @staticmethod
    def restore(
        network: nn.Module, measured: Tensor, untrusted: Tensor, mean: Tensor, irregularity_mm: Tensor
    ) -> "Rim":
        gains, log_errors = network(inputs(measured, untrusted, mean)[None])[0].split(2)
        errors_mm = (log_errors.exp() - LEAST_ERROR_MM).relu() * reach(untrusted)
        is_unsure = (errors_mm[0] > UNSURE_MM) & (errors_mm[1] > 2 * UNSURE_MM)
        errors_mm += (irregularity_mm - SIMPLE_WALL_MM).relu() * reach(untrusted, JUMP_PIXELS)
        return Rim(measured + gains * reach(untrusted), errors_mm, is_unsure.where(measured[0].isfinite(), untrusted))


def found(lost: Tensor) -> Tensor:
    """What the coarse network might mark, widened as the product widens it. It may overlook much of a healed edge."""
    is_open = lost > (uniform(0.15, 0.9) + 0.1 * rims.waves(4)).clamp(0.1, 0.95)
    return chart.blurred(is_open, choice([1, 1.3, 1.6, 2])) + 0.08 * rims.waves(3).clamp(-1, 1) > uniform(0.1, 0.35)


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        self.heads = split.of(heads.load(work))
        self.mean = shape.load(work).means()

    def vault(self) -> tuple[Tensor, Tensor]:
        """A real vault, which may be mirrored, thinned or rippled by thick slices, and the rays that have a wall."""
        head = choice(self.heads)
        thinning = uniform(THINNEST, 1) if random() < THINNED_SHARE else gauss(1, 0.1)
        vault = head.whole_vault * torch.tensor([1, thinning])[:, None, None]
        if random() < RIPPLED_SHARE:
            vault += uniform(0, 0.3) * torch.stack([rims.waves(1), rims.waves(1)])
        has_wall = head.vault[0].isfinite()
        return (vault.flip(-1), has_wall.flip(-1)) if random() < 0.5 else (vault, has_wall)

    def patches(self) -> list[Tensor]:
        """The inputs, what the outer radius and the thickness have lost, and each pixel's weight."""
        vault, has_wall = self.vault()
        remaining, lost = rims.remaining(vault, Defect.random())
        measured, untrusted = remaining.where(has_wall, torch.nan), found(lost * has_wall)
        counts = reach(untrusted) & measured[0].isfinite()
        sites = (counts & untrusted).nonzero()
        if len(sites) < LEAST_RAYS:
            return self.patches()
        whole = torch.cat([inputs(measured, untrusted, self.mean), (vault - measured).nan_to_num(), counts[None]])
        corners = (sites[torch.randint(len(sites), [PATCHES])] - PATCH // 2).clamp(0, chart.SIZE - PATCH)
        return [whole[:, y : y + PATCH, x : x + PATCH] for y, x in corners]

    def batch(self) -> Tensor:
        return torch.stack([patch for _ in range(SKULLS) for patch in self.patches()]).half()


def loss(networks: nn.ModuleDict, batch: Tensor) -> Tensor:
    """The outputs are the gains of the outer radius and of the thickness in mm, then the logarithms of their errors."""
    batch = batch.flip([axis for axis in (2, 3) if random() < 0.5]).float()
    channels, truth, weights = (batch.mT if random() < 0.5 else batch).split([INPUTS, 2, 1], 1)
    gains, log_errors = forward(networks["rim"], channels).split(2, 1)
    errors_mm = (gains - truth).abs().clamp(max=10) + LEAST_ERROR_MM
    # Laplace's likelihood teaches the errors. The gains have their own loss, in which stray bone weighs little.
    # Past twenty times the stated error it rises in a straight line, or one outlier would swamp a step.
    log_ratio = errors_mm.detach().log() - log_errors
    surprise = log_ratio.clamp(max=3).exp() * (1 + (log_ratio - 3).relu()) + log_errors
    return ((4 * errors_mm.log1p() + surprise / 2) * weights).sum() / weights.sum()
