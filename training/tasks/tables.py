"""The tables network: on the chart, it corrects both tables of the surface model's proposal and says how sure it is."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ..corpus import Split
from ..fit import forward
from ..synthesis import chart
from ..synthesis.cases import Cases
from ..synthesis.vaults import RAYS

INPUTS, OUTPUTS = 16, 3
BATCH = 16
# The usual departures of the outer radius and the thickness from the mean, and how many of them an input can show.
USUAL_MM, MOST_DEPARTURE = (4.0, 2.0), 4.0
# A wall that lies further than this from the proposal says no more about it.
MOST_RESIDUAL_MM = 3.0
# The share of the truth that the band is to hold.
CONFIDENCE = 0.9
# The loss of the rays beside a hole, where the product blends the proposal into the bone.
BESIDE_WEIGHT = 0.1


def tables(vault: Tensor) -> Tensor:
    """The outer and the inner radius."""
    return torch.stack([vault[0], vault[0] - vault[1]])


def inputs(measured: Tensor, hole: Tensor, proposal: Tensor, mean: Tensor) -> Tensor:
    """Six charts of the patient, their mirror images, and four that say where on the vault a pixel is."""
    has_wall = measured[0].isfinite() & ~hole
    best = measured.where(has_wall, proposal)
    departures = ((best - mean) / torch.tensor(USUAL_MM)[:, None, None]).clamp(-MOST_DEPARTURE, MOST_DEPARTURE)
    residuals = (tables(best) - tables(proposal)).clamp(-MOST_RESIDUAL_MM, MOST_RESIDUAL_MM)
    own = torch.stack([*departures, *residuals, has_wall, hole])
    return torch.cat([own, own.flip(-1), RAYS.permute(2, 0, 1), mean[1:] / 10])


class Samples:
    def __init__(self, work: Path, split: Split) -> None:
        self.cases = Cases(work, split, skulls_a_hole=40, first_fit_share=0)

    def sample(self) -> Tensor:
        """The inputs, how far each true table lies outside the proposed one, and each pixel's weight."""
        case = self.cases.draw()
        masks = torch.stack([case.head.walls, case.head.unknown]).float()
        walls, unknown = chart.values(masks, case.variation.source_of(RAYS * case.vault[0, ..., None]))
        measured = case.measured.where(walls > 0.5, torch.nan)

        is_beside = chart.smoothed(case.hole.float(), 3) > 0.03
        weights = (
            (case.hole + BESIDE_WEIGHT * is_beside) * chart.areas().clamp(min=0) * (walls > 0.99) * (unknown < 0.1)
        )
        # A small defect weighs more for each pixel, as it does in a mean of Dice scores.
        weights = weights / weights.sum().clamp(min=1).sqrt()
        truth = tables(case.vault) - tables(case.proposal)
        return torch.cat([inputs(measured, case.hole, case.proposal, self.cases.mean), truth, weights[None]]).half()

    def batch(self) -> Tensor:
        return torch.stack([self.sample() for _ in range(BATCH)])


def loss(networks: nn.ModuleDict, batch: Tensor) -> Tensor:
    """The outputs are each table's rise in mm, and the logarithm of the band's half-width around the outer table."""
    channels, truth, weights = batch.float().split([INPUTS, 2, 1], 1)
    rises, log_band = forward(networks["tables"], channels).split([2, 1], 1)
    errors_mm = (rises - truth).abs()
    # A ray that grazes the orbit may be centimetres out, and the logarithm keeps it from outweighing the vault.
    misplacement = errors_mm.log1p().sum(1, keepdim=True)
    excess = (errors_mm[:, :1].detach() + 0.02).log() - log_band
    quantile_loss = (CONFIDENCE * excess).maximum((CONFIDENCE - 1) * excess)
    return ((misplacement + 0.5 * quantile_loss) * weights).sum() / weights.sum()
