"""The training data as plain arrays in a work folder, which `prepare` fills."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

# One skull in this many is kept out of training, to validate on.
HELD_OUT_EVERY = 11
Item = TypeVar("Item")


class Split(Enum):
    TRAINING = "training"
    VALIDATION = "validation"

    def of(self, skulls: list[Item]) -> list[Item]:
        held_out = self is Split.VALIDATION
        return [skull for index, skull in enumerate(skulls) if (index % HELD_OUT_EVERY == 0) == held_out]


@dataclass
class Image:
    values: Tensor
    lps_from_voxel: Tensor

    @property
    def voxel_from_lps(self) -> Tensor:
        return self.lps_from_voxel.inverse()

    def cropped(self) -> "Image":
        """A mask in the box around its voxels and a layer of empty ones, which takes a fraction of the memory."""
        profiles = (self.values.amax(others).nonzero() for others in ((1, 2), (0, 2), (0, 1)))
        box = [slice(max(int(found[0]) - 1, 0), int(found[-1]) + 2) for found in profiles]
        voxel_from_cropped = torch.eye(4)
        voxel_from_cropped[:3, 3] = torch.tensor([side.start for side in box[::-1]])
        return Image(self.values[*box].clone(), self.lps_from_voxel @ voxel_from_cropped)


def save(path: Path, **arrays: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, allow_pickle=False, **arrays)


def load(path: Path) -> dict[str, Tensor]:
    with np.load(path) as arrays:
        return {name: torch.tensor(array) for name, array in arrays.items()}


def mask(path: Path) -> Image:
    """A skull mask, stored as each slice's change from the last, at eight voxels a byte."""
    with np.load(path) as arrays:
        values = np.unpackbits(np.bitwise_xor.accumulate(arrays["changes"], axis=0), axis=2)
        return Image(torch.tensor(values), torch.tensor(arrays["lps_from_voxel"]))


def save_mask(path: Path, values: np.ndarray, lps_from_voxel: np.ndarray) -> None:
    changes = np.packbits(values, axis=2)
    changes[1:] ^= changes[:-1].copy()
    save(path, changes=changes, lps_from_voxel=lps_from_voxel)


def files(work: Path, folder: str) -> list[Path]:
    found = sorted((work / folder).glob("*.npz"))
    if not found:
        raise SystemExit(f"{work / folder} holds no training data: pass --data to make it.")
    return found
