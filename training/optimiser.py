"""Muon (Jordan et al. 2024) for the convolutions' kernels, and Adam for every other weight."""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.93
WEIGHT_DECAY = 0.03
# Adam's steps are larger than Muon's at the same rate.
ADAM_SHARE = 1 / 3


def is_kernel(weight: Tensor) -> bool:
    """A first or last layer has too few channels on one side to be orthogonalised."""
    return weight.dim() > 2 and min(weight.shape[:2]) >= 8


def orthogonalised(update: Tensor) -> Tensor:
    """Five Newton-Schulz steps, with Muon's coefficients, bring every singular value near one."""
    update = update / (update.norm() + 1e-12)
    for _ in range(5):
        gram = update @ update.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        update = torch.addmm(update, polynomial, update, beta=3.4445)
    return update


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        self.kernels = [weight for weight in network.parameters() if is_kernel(weight)]
        self.momenta = [torch.zeros_like(kernel) for kernel in self.kernels]
        others = [weight for weight in network.parameters() if not is_kernel(weight)]
        self.adam = torch.optim.Adam(others, betas=(0.9, 0.99))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for kernel, momentum in zip(self.kernels, self.momenta, strict=True):
            if kernel.grad is None:
                continue
            momentum.lerp_(kernel.grad, 1 - MOMENTUM)
            update = orthogonalised(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
            kernel.mul_(1 - WEIGHT_DECAY * rate).sub_(update.view(kernel.shape), alpha=rate)
        self.adam.param_groups[0]["lr"] = rate * ADAM_SHARE
        self.adam.step()

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self.momenta, "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.momenta = state["momenta"]
        self.adam.load_state_dict(state["adam"])
