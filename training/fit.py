"""The training loop: a time budget, one optimiser and one schedule for every network."""

import time
from collections.abc import Callable, Iterable
from random import choice, randrange
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

# Batches are small, so the last part of a run trains with the statistics that inference uses.
FROZEN_NORM_FROM = 0.8
CHECKPOINT_SECONDS = 120
Sample = TypeVar("Sample")


class Pool(Generic[Sample]):
    """Serves each sample about `uses` times, because making one costs as much as a training step."""

    def __init__(self, make: Callable[[], Sample], size: int, uses: int) -> None:
        self.make, self.size, self.uses, self.draws = make, size, uses, 0
        self.samples: list[Sample] = []

    def draw(self) -> Sample:
        if self.draws % self.uses == 0 or len(self.samples) < 12:
            if len(self.samples) == self.size:
                self.samples.pop(randrange(self.size))
            self.samples.append(self.make())
        self.draws += 1
        return choice(self.samples)


class Orthogonal:
    """Momentum whose update is orthogonalised by Newton-Schulz steps (Muon, Jordan et al. 2024)."""

    def __init__(self, kernels: Iterable[Tensor]) -> None:
        self.momenta = [(kernel, torch.zeros_like(kernel)) for kernel in kernels]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for kernel, momentum in self.momenta:
            if kernel.grad is None:
                continue
            momentum.lerp_(kernel.grad, 0.07)
            update = kernel.grad.lerp(momentum, 0.93).flatten(1)
            update = update / (update.norm() + 1e-12)
            for _ in range(5):
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            kernel.mul_(1 - 0.03 * rate).sub_(update.view(kernel.shape), alpha=rate)


def fit(
    network: nn.Module, loss: Callable[[], Tensor], minutes: float, rate: float, checkpoint: Callable[[], None]
) -> None:
    """Trains until the budget is spent. The rate warms up, then falls to zero at the end of the budget."""
    kernels = {p for p in network.parameters() if p.dim() > 2 and min(p.shape[:2]) >= 8}
    orthogonal = Orthogonal(kernels)
    adam = torch.optim.AdamW([p for p in network.parameters() if p not in kernels], betas=(0.9, 0.99), weight_decay=0)
    start = saved = time.monotonic()
    steps, recent = 0, []
    network.train()
    while (spent := (time.monotonic() - start) / (60 * minutes)) < 1:
        steps += 1
        for module in network.modules():
            if isinstance(module, _BatchNorm):
                module.momentum = 0.1 if spent < 0.5 else 0.01
                module.train(spent < FROZEN_NORM_FROM)
        now = rate * min(steps / 30, 1, (1 - spent) / 0.75) * (1 if spent < FROZEN_NORM_FROM else 0.4)
        network.zero_grad()
        value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1, error_if_nonfinite=True)
        orthogonal.step(now)
        adam.param_groups[0]["lr"] = now / 3
        adam.step()
        recent.append(value.item())
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            print(f"{spent:4.0%} step {steps} loss {sum(recent) / len(recent):.4f}", flush=True)
            checkpoint()
            saved, recent = time.monotonic(), []
    print(f"{steps} steps in {minutes:g} minutes", flush=True)
    checkpoint()


def forward(network: nn.Module, batch: Tensor) -> Tensor:
    """Runs a network channels last, in bfloat16 where the device computes in it."""
    layout = torch.channels_last_3d if batch.dim() == 5 else torch.channels_last
    with torch.autocast(
        batch.device.type, torch.bfloat16, enabled=batch.is_cuda or torch.cpu._is_avx512_bf16_supported()
    ):
        return network(batch.contiguous(memory_format=layout)).float()
