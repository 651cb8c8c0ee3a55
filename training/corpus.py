"""The training data as plain arrays in a work folder, which `prepare` fills."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor


@dataclass
class Image:
    values: Tensor
    lps_from_voxel: Tensor

    @property
    def voxel_from_lps(self) -> Tensor:
        return self.lps_from_voxel.inverse()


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
