"""Feeds a GPU: batches are made by worker processes on the CPU, and each is used a few times."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

# Workers are asked in turn, so each keeps this many ready for when another is slow.
READY_BATCHES = 6


class Endless(IterableDataset):
    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make

    def __iter__(self) -> Iterator[Any]:
        while True:
            yield self.make()


def moved(batch: Any, device: str) -> Any:
    """A tensor, or a tuple or a dataclass that holds some."""
    if isinstance(batch, Tensor):
        return batch.to(device)
    if isinstance(batch, tuple | list):
        return tuple(moved(part, device) for part in batch)
    if dataclasses.is_dataclass(batch) and not isinstance(batch, type):
        return dataclasses.replace(batch, **{name: moved(part, device) for name, part in vars(batch).items()})
    return batch


def batches(make: Callable[[], Any], workers: int, device: str) -> Iterator[Any]:
    """With no workers, they are made in this process. The workers' seeds follow from PyTorch's own."""
    forking: dict[str, Any] = {"multiprocessing_context": "fork", "prefetch_factor": READY_BATCHES} if workers else {}
    loader = iter(DataLoader(Endless(make), batch_size=None, num_workers=workers, **forking))
    return (moved(batch, device) for batch in loader)


def on_device(loss: Callable[[Any, Any], Tensor], device: str) -> Callable[[Any, Any], Tensor]:
    """The same loss, with the tensors that it makes on the device."""

    def placed(networks: Any, batch: Any) -> Tensor:
        with torch.device(device):
            return loss(networks, batch)

    # Naming a default device slows every operation down.
    return loss if device == "cpu" else placed
