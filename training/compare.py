"""Compares the processes alone with the chart network, on the skulls that it was not trained on.

Usage: `python -m training.compare WORK`. The errors are along the rays, within generated holes.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from .corpus import Split
from .fit import seeded
from .folder import Folder
from .recipes import RECIPES
from .synthesis import chart
from .synthesis.defects import KINDS
from .tasks import refine

HOLES_A_KIND = 5


def hole_scores(errors: refine.Errors, batch: refine.Batch) -> Tensor:
    """Each table's mean error, and the share of the outer table that its band holds, as means over the skulls."""
    in_hole = batch.weight.float() * (batch.weight > 0.5 * chart.pixel_areas(refine.SIZE))
    measures = torch.cat([errors.outer.abs(), errors.inner.abs(), errors.outer.abs() <= errors.band], 1)
    return ((measures * in_hole).sum((2, 3)) / in_hole.sum((2, 3))).nanmean(0)


def scores(networks: nn.ModuleDict, batches: list[refine.Batch]) -> Tensor:
    return torch.stack([hole_scores(refine.errors(networks, batch), batch) for batch in batches]).nanmean(0)


@torch.no_grad()
def main(work: Path) -> None:
    samples = refine.Samples(work, Split.VALIDATION)
    untrained, trained = (nn.ModuleDict(RECIPES["chart"].networks()).eval() for _ in range(2))
    Folder(work / "models/vault").read(trained)
    print("| Holes | Outer table | Inner table | Truth in the band |\n| --- | --- | --- | --- |")
    rows = {}
    for kind in KINDS:
        with seeded(1):
            batches = [samples.hole(kind) for _ in range(HOLES_A_KIND)]
        rows[kind.__name__] = torch.stack([scores(networks, batches) for networks in (untrained, trained)])
    rows["mean"] = torch.stack(list(rows.values())).mean(0)
    for name, (before, after) in rows.items():
        tables = " | ".join(f"{before[table]:.3f} → {after[table]:.3f} mm" for table in range(2))
        print(f"| {name} | {tables} | {before[2]:.0%} → {after[2]:.0%} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
