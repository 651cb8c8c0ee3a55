"""Scores `vault` on every whole training skull, and finds its ceilings: `python -m training.crossvalidate`.

Each skull is left out of the covariance for its own defects. It is scored along the rays, with no fine network.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from . import corpus, surface
from .fit import seeded
from .folder import Folder
from .process import resized
from .recipes import on_the_chart
from .synthesis import chart, defects, rims
from .synthesis.cases import LEAST_RAYS
from .tasks import shape
from .tasks.rim import Rim, found

KINDS = ("skullfix", "hemicraniectomy", "bifrontal", "occipital", "any_flap", "bilateral", "near_total")
# Rays that graze the base or the orbit measure a thicker wall than this, which no chart describes.
THICKEST_MM = 13.0


def length_mm(*walls: Tensor) -> Tensor:
    """How much of each ray lies in every one of some vaults."""
    outer, inner = torch.stack([chart.tables(wall) for wall in walls], 1)
    return (outer.amin(0) - inner.amax(0)).clamp(min=0).nan_to_num()


@dataclass
class Trial:
    truth: Tensor
    remaining: Tensor
    lost: Tensor
    """The share of each ray's wall."""

    def weights(self) -> Tensor:
        return chart.areas() * (self.lost > 0) * (self.truth[1] < THICKEST_MM)

    def dice(self, vault: Tensor) -> float:
        def missing(*walls: Tensor) -> Tensor:
            return ((length_mm(*walls) - length_mm(self.remaining, *walls)) * self.weights()).sum()

        return float(2 * missing(vault, self.truth) / (missing(vault) + missing(self.truth)))

    def across_hole(self, values: Tensor) -> float:
        weights = self.weights() * (self.lost > 0.999)
        return float((values.nan_to_num() * weights).sum() / weights.sum())


def trial(model: shape.Surface, skull: int, kind: Callable[[], defects.Cutter]) -> Trial:
    head = model.population[skull]
    has_wall = head.vault[0].isfinite()
    while True:
        remaining, lost = rims.remaining(head.whole_vault, defects.Defect.random(kind))
        drawn = Trial(head.vault, remaining.where(has_wall, torch.nan), lost * has_wall)
        if ((drawn.weights() > 0) & (lost > 0.999)).sum() >= LEAST_RAYS:
            return drawn


def scores(model: shape.Surface, rim: Rim, skull: int, case: Trial) -> dict[str, float]:
    vault, band_mm = model.span(rim.vault, rim.errors_mm, rim.hole, [skull])
    from_true_rim, _ = model.span(case.truth, torch.zeros_like(vault), case.lost > 0.999, [skull])
    error_mm = vault[0] - case.truth[0]
    on_coarse_chart = resized(resized(chart.filled(case.truth), surface.PREDICTED_SIZE), chart.SIZE)
    return {
        "Dice": case.dice(vault),
        "True hole": case.dice(from_true_rim),
        "True outer table": case.dice(torch.stack([case.truth[0], vault[1]])),
        "The truth": case.dice(on_coarse_chart),
        "Outer error, mm": case.across_hole(error_mm.abs()),
        "Bias, mm": case.across_hole(error_mm),
        "Truth in the band": case.across_hole((error_mm.abs() < band_mm).float()),
    }


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(__file__).parent / "work")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    args = parser.parse_args()
    model = shape.load(args.work)
    networks = nn.ModuleDict(on_the_chart()).eval()
    Folder.in_work(args.work, "vault").read(networks)
    # The population begins with the whole skulls.
    skulls = range(len(corpus.files(args.work, "whole")))
    irregularity_mm = shape.irregularity_mm(args.work)

    def row(skull: int, kind: str) -> dict[str, float]:
        case = trial(model, skull, getattr(defects, kind))
        rim = Rim.restore(networks["rim"], case.remaining, found(case.lost), model.means(), irregularity_mm)
        return scores(model, rim, skull, case)

    for kind in args.only:
        with seeded(0):
            rows = [row(skull, kind) for skull in skulls]
        columns = {name: torch.tensor([scored[name] for scored in rows]) for name in rows[0]}
        means = ", ".join(f"{name} {values.mean():.3f}" for name, values in columns.items())
        print(f"{kind}: {means}; Dice's standard error {columns['Dice'].std() / len(rows) ** 0.5:.3f}", flush=True)


if __name__ == "__main__":
    main()
