"""Fits the surface model, by how well it fills generated holes in skulls that its sample covariance leaves out."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import choice, uniform

import torch
from torch import Tensor, nn

from .. import corpus, heads, surface
from ..corpus import Split
from ..fit import Objective, Run, Schedule, fit, seeded
from ..process import STORED_SIZE, Kernels, Model, resized
from ..synthesis import chart
from ..synthesis.defects import Defect

# The model has few parameters, and they are logarithms.
RATE = 0.2
VALIDATION_TRIALS = 40


def kernels(rays: Tensor, wanted: Tensor) -> tuple[Kernels, Kernels]:
    """Among the `rays` that are seen, and from the `wanted` pixels of a chart to those."""
    return Kernels(rays, rays), Kernels(chart.directions(len(wanted))[wanted], rays)


def on_predicted_chart(wanted: Tensor) -> Tensor:
    return resized(wanted[None].float(), surface.PREDICTED_SIZE)[0] > 0.5


class Surface(nn.Module):
    def __init__(self, population: list[heads.Head]) -> None:
        super().__init__()
        self.population = population
        outer, thickness = torch.stack([head.vault for head in population], 1)
        self.models = [Model(outer, moves_with_pose=True), Model(thickness, moves_with_pose=False)]
        self.by_name = nn.ModuleDict(dict(zip(surface.QUANTITIES, self.models, strict=True)))

    def means(self) -> Tensor:
        return torch.stack([model.mean for model in self.models])

    def residuals(self, vault: Tensor, rays: Tensor) -> Tensor:
        return chart.values(vault - self.means(), rays)

    @torch.no_grad()
    def fill(self, index: int, hole: Tensor, wanted: Tensor) -> Tensor:
        """Both residuals on the `wanted` pixels of a chart, from the rest of one skull and from the other skulls."""
        head = self.population[index]
        rays = surface.observed(head.vault[0].isfinite(), hole)
        seen, across = kernels(rays, wanted)
        filled = torch.zeros(2, *wanted.shape)
        for quantity, residuals in enumerate(self.residuals(head.whole_vault, rays)):
            filled[quantity][wanted] = self.models[quantity].predict(seen, across, residuals[None], [index])[0]
        return filled

    @torch.no_grad()
    def propose(self, vaults: Tensor, rays: Tensor, wanted: Tensor, without: Sequence[int]) -> Tensor:
        """As the product does it: each of a stack of vaults, continued from some `rays` to the pixels `wanted`."""
        wanted = on_predicted_chart(wanted)
        seen, across = kernels(rays, wanted)
        proposals = []
        for model, charts in zip(self.models, vaults.unbind(1), strict=True):
            filled = torch.zeros(len(charts), *wanted.shape)
            filled[:, wanted] = model.predict(seen, across, chart.values(charts - model.mean, rays), without)
            proposals.append(model.mean + resized(filled, chart.SIZE))
        return torch.stack(proposals, 1)

    @torch.no_grad()
    def span(self, vault: Tensor, errors_mm: Tensor, hole: Tensor, without: Sequence[int]) -> tuple[Tensor, Tensor]:
        """As the product does it from a restored rim: the vault, and the band of its outer table."""
        rays = surface.observed(vault[0].isfinite(), hole)
        wanted = on_predicted_chart(surface.predicted(hole))
        seen, across = kernels(rays, wanted)
        residuals = chart.values((vault - self.means()).nan_to_num(), rays)
        errors = [surface.rim_covariance(rays, mm) for mm in chart.values(errors_mm, rays)]
        means, spreads = torch.zeros(2, len(self.models), *wanted.shape)
        for index, model in enumerate(self.models):
            mean, spread = model.posterior(seen, across, residuals[index, :, None], without, errors[index])
            means[index, wanted], spreads[index, wanted] = mean[:, 0], spread
        return self.means() + resized(means, chart.SIZE), surface.nine_in_ten(resized(spreads, chart.SIZE)[0])

    def whole_vault(self, index: int) -> Tensor:
        """A skull's own measurements, and what is imputed where it has none."""
        imputed = self.means() + resized(torch.stack([model.residuals[index] for model in self.models]), chart.SIZE)
        measured = self.population[index].vault
        return measured.where(measured.isfinite(), imputed)

    def impute(self) -> None:
        """Fills the holes for which there is no truth, so that those skulls can join the sample covariance."""
        for index, head in enumerate(self.population):
            if head.unknown.any():
                wanted = resized(head.unknown[None].float(), STORED_SIZE)[0] > 0.1
                for model, filled in zip(self.models, self.fill(index, head.unknown, wanted), strict=True):
                    model.residuals[index][wanted] = filled[wanted]

    def adopt(self, arrays: dict[str, Tensor]) -> None:
        for name, model in zip(surface.QUANTITIES, self.models, strict=True):
            prefix = f"{name}."
            model.adopt({key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)})

    def save(self, work: Path) -> None:
        """For the networks' samples."""
        self.impute()
        corpus.save(work / "surface.npz", **{name: array.cpu().numpy() for name, array in self.state_dict().items()})

    def arrays(self) -> dict[str, Tensor]:
        """What the product reads."""
        return {f"{name}.{key}": array for name, part in self.by_name.items() for key, array in part.arrays().items()}


@dataclass
class Trial:
    """One generated hole in one skull."""

    skull: int
    seen: Tensor
    """The directions of the bone that remains."""
    targets: Tensor
    known: Tensor
    """Both residuals in the directions `seen`."""
    truth: Tensor


def trial(surface_model: Surface, skulls: list[int]) -> Trial:
    while True:
        index = choice(skulls)
        head = surface_model.population[index]
        defect = Defect.random()
        cut = defect.rays(head.whole_vault, 0) & head.vault[0].isfinite()
        targets = chart.spiral(3000)
        targets = targets[chart.values(cut[None].float(), targets)[0] > 0.999]
        if len(targets) > 20:
            break
    targets = targets[:: 1 + len(targets) // 200]
    seen = surface.observed(head.vault[0].isfinite(), defect.open_rays(head.whole_vault, uniform(-0.5, 2)))
    # A skull with a defect is posed a little less well than a whole one.
    shift_mm = torch.randn(3) * 0.3

    def residuals(rays: Tensor) -> Tensor:
        moved = torch.stack([rays @ shift_mm, torch.zeros(len(rays))])
        return chart.values(head.whole_vault, rays) - chart.values(surface_model.means(), rays) + moved

    return Trial(index, seen, targets, residuals(seen), residuals(targets))


def loss(models: nn.ModuleDict, hole: Trial) -> Tensor:
    seen = Kernels(hole.seen, hole.seen)
    across = Kernels(hole.targets, hole.seen)
    surprises = [
        model.surprise(seen, across, known, truth, hole.skull)
        for model, known, truth in zip(models.values(), hole.known, hole.truth, strict=True)
    ]
    return torch.stack(surprises).sum()


def load(work: Path) -> Surface:
    model = Surface(heads.load(work))
    model.load_state_dict(corpus.load(work / "surface.npz"))
    return model.requires_grad_(False)


def irregularity_mm(work: Path) -> Tensor:
    """How unpredictable the wall's thickness is. It is large at the brow, the orbits and the base."""
    return resized(corpus.load(work / "atlas.npz")["irregularity"][None], chart.SIZE)[0]


def adopt(work: Path, arrays: dict[str, Tensor]) -> None:
    """Puts a model that was fitted before into the work folder."""
    model = Surface(heads.load(work))
    model.adopt(arrays)
    model.save(work)


def train(work: Path, minutes: float) -> dict[str, Tensor]:
    """Fits the model anew, keeps it in the work folder for the networks, and returns the product's arrays."""
    model = Surface(heads.load(work))
    model.impute()
    skulls = list(range(len(model.population)))
    with seeded(0):
        held_out = [trial(model, Split.VALIDATION.of(skulls)) for _ in range(VALIDATION_TRIALS)]
    objective = Objective(loss, held_out)
    run = Run(copy.deepcopy(model.by_name), work / "runs/shape.pt")

    def keep(best: nn.ModuleDict) -> None:
        model.by_name.load_state_dict(best.state_dict())

    fit(
        run,
        objective,
        lambda: trial(model, Split.TRAINING.of(skulls)),
        Schedule(minutes, RATE, fresh=True),
        math.inf,
        keep,
    )
    model.save(work)
    return model.arrays() | corpus.load(work / "atlas.npz")
