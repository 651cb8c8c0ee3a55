"""The training loop of every network: a time budget, one optimiser, averaged weights, and the best of them kept."""

import copy
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from .optimiser import Optimiser

WARM_UP_STEPS = 40
# The rate falls to zero over this last share of the budget.
FALLING_SHARE = 0.75
# Batches are small, so a fresh run ends with the statistics that inference uses. A resumed run keeps them throughout.
FROZEN_NORM_FROM = 0.7
# The average forgets with this share of the steps so far, and at most over this many steps.
AVERAGED_SHARE, AVERAGED_STEPS = 0.1, 400
# Only a gradient this many times the usual one is clipped. A fixed limit would mute the rare, hard samples.
OUTLIER_FACTOR = 2.5
VALIDATION_SECONDS, LEAST_VALIDATIONS = 240, 8
Sample = TypeVar("Sample")


class Pool(Generic[Sample]):
    """Serves each sample about `uses` times, because making one costs as much as a training step."""

    def __init__(self, make: Callable[[], Sample], size: int, uses: int) -> None:
        self.make = make
        self.size = size
        self.uses = uses
        self.draws = 0
        self.samples: list[Sample] = []

    def draw(self) -> Sample:
        if self.uses == 1:
            return self.make()
        # Until the pool has filled a little, the same few samples would come back too often.
        if self.draws % self.uses == 0 or len(self.samples) < self.size // 6:
            if len(self.samples) == self.size:
                self.samples.pop(random.randrange(self.size))
            self.samples.append(self.make())
        self.draws += 1
        return random.choice(self.samples)


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draws the same random numbers every time, and leaves the run's own sequence as it was."""
    state = random.getstate()
    with torch.random.fork_rng():
        seed_all(seed)
        yield
    random.setstate(state)


@dataclass
class Objective:
    loss: Callable[[nn.ModuleDict, Any], Tensor]
    held_out: list[Any]
    """Batches from skulls that the run does not train on."""

    @torch.no_grad()
    def validate(self, networks: nn.ModuleDict) -> float:
        networks.eval()
        with seeded(0):
            return sum(self.loss(networks, batch).item() for batch in self.held_out) / len(self.held_out)


def floats(networks: nn.Module) -> list[Tensor]:
    """The weights and the norms' statistics."""
    return [*networks.parameters(), *(buffer for buffer in networks.buffers() if buffer.is_floating_point())]


class Run:
    """Everything that a run needs to go on where it stopped."""

    def __init__(self, networks: nn.ModuleDict, path: Path) -> None:
        self.networks = networks
        self.averaged = copy.deepcopy(networks)
        self.optimiser = Optimiser(networks)
        self.steps = 0
        self.usual_gradient = 1.0
        self.path = path

    def parts(self) -> dict[str, Any]:
        return {"networks": self.networks, "averaged": self.averaged, "optimiser": self.optimiser}

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self.path.with_suffix(".part")
        torch.save({name: part.state_dict() for name, part in self.parts().items()} | {"steps": self.steps}, unfinished)
        unfinished.replace(self.path)

    def resume(self) -> None:
        state = torch.load(self.path, next(self.networks.parameters()).device)
        for name, part in self.parts().items():
            part.load_state_dict(state[name])
        self.steps = state["steps"]

    def step(self, loss: Tensor, rate: float) -> None:
        self.networks.zero_grad()
        loss.backward()
        limit = OUTLIER_FACTOR * self.usual_gradient
        length = nn.utils.clip_grad_norm_(self.networks.parameters(), limit, error_if_nonfinite=True)
        self.usual_gradient += 0.02 * (min(length.item(), limit) - self.usual_gradient)
        self.optimiser.step(rate)
        self.steps += 1
        share = 1 / min(1 + AVERAGED_SHARE * self.steps, AVERAGED_STEPS)
        with torch.no_grad():
            torch._foreach_lerp_(floats(self.averaged), floats(self.networks), share)


@dataclass
class Schedule:
    minutes: float
    peak_rate: float
    fresh: bool

    def rate(self, steps: int, spent: float) -> float:
        return self.peak_rate * min((steps + 1) / WARM_UP_STEPS, 1, (1 - spent) / FALLING_SHARE)

    def set_mode(self, networks: nn.Module, spent: float) -> None:
        networks.train()
        for module in networks.modules():
            if isinstance(module, _BatchNorm):
                module.momentum = 0.1 if spent < FROZEN_NORM_FROM / 2 else 0.01
                module.train(self.fresh and spent < FROZEN_NORM_FROM)


def fit(
    run: Run,
    objective: Objective,
    batch: Callable[[], Any],
    schedule: Schedule,
    best: float,
    keep: Callable[[nn.ModuleDict], None],
) -> None:
    """Trains until the budget is spent, and calls `keep` with the averaged weights whenever they beat `best`."""
    start = time.monotonic()
    first_step = run.steps
    spent = 0.0
    while spent < 1:
        losses = []
        validation_time = time.monotonic() + min(VALIDATION_SECONDS, 60 * schedule.minutes / LEAST_VALIDATIONS)
        while spent < 1 and time.monotonic() < validation_time:
            schedule.set_mode(run.networks, spent)
            loss = objective.loss(run.networks, batch())
            run.step(loss, schedule.rate(run.steps - first_step, spent))
            losses.append(loss.item())
            spent = (time.monotonic() - start) / (60 * schedule.minutes)
        score = objective.validate(run.averaged)
        run.save()
        if score < best:
            keep(run.averaged)
        verdict = ", kept" if score < best else ""
        best = min(best, score)
        mean_loss = sum(losses) / len(losses)
        print(f"{spent:4.0%} step {run.steps}: training {mean_loss:.4f}, validation {score:.4f}{verdict}", flush=True)


def forward(network: nn.Module, batch: Tensor) -> Tensor:
    """Runs a network channels last, in bfloat16 where the device computes in it."""
    layout = torch.channels_last_3d if batch.dim() == 5 else torch.channels_last
    has_bfloat16 = batch.is_cuda or torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(batch.device.type, torch.bfloat16, enabled=has_bfloat16):
        return network(batch.contiguous(memory_format=layout)).float()
