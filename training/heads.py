"""The training skulls in the atlas frame."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from . import atlas, corpus
from .synthesis import chart, fields

SHAPE = (180, 240, 180)
"""The coarse grid's box at 1 mm."""


@dataclass
class Head:
    path: Path
    lps_from_atlas: Tensor
    vault: Tensor
    """Charts of the outer radius and the thickness, NaN where there is no measurement."""
    unknown: Tensor
    """The rays through and beside a hole for which there is no truth."""

    @property
    def walls(self) -> Tensor:
        """The rays that would meet a wall in the whole skull."""
        return self.vault[0].isfinite() | self.unknown

    @cached_property
    def whole_vault(self) -> Tensor:
        return chart.filled(self.vault)

    @cached_property
    def bone(self) -> Tensor:
        """The share of bone around each 1 mm voxel, in 255ths. It is kept on disk, where processes share it."""
        kept = self.path.with_suffix(".npy")
        if not kept.exists():
            unfinished = self.path.with_suffix(f".{os.getpid()}.npy")
            np.save(unfinished, self.resampled().numpy())
            unfinished.replace(kept)
        return torch.from_numpy(np.load(kept, mmap_mode="c"))

    def ratios_towards(self, other: "Head") -> Tensor:
        """A chart of factors on the radius, which warp this skull a random part of the way onto another."""
        return 1 + random() * chart.smoothed(self.vault[:1] / other.vault[:1] - 1, 9)

    def resampled(self) -> Tensor:
        mask = corpus.mask(self.path).cropped()
        spacing = mask.lps_from_voxel[:3, :3].norm(dim=0).flip(0).tolist()
        kernels = [
            fields.gaussian(torch.arange(n), n, 0.42 / mm) for n, mm in zip(mask.values.shape, spacing, strict=True)
        ]
        size = torch.tensor(mask.values.shape[::-1]) - 1
        voxel_from_unit = torch.diag(torch.tensor([*((n - 1) / 2 for n in SHAPE[::-1]), 1]))
        voxel_from_unit[2, 3] = atlas.COARSE_RAISE_MM
        theta = (mask.voxel_from_lps @ self.lps_from_atlas @ voxel_from_unit)[:3] * (2 / size[:, None])
        theta[:, 3] -= 1
        grid = F.affine_grid(theta[None], [1, 1, *SHAPE], align_corners=True)
        share = F.grid_sample(fields.along(mask.values.float(), *kernels)[None, None], grid, align_corners=True)
        return (share[0, 0] * 255).round().byte()


def voxels(points: Tensor) -> Tensor:
    """The indices in `Head.bone` of points in the atlas frame."""
    return points + (torch.tensor(SHAPE[::-1]) - 1) / 2 - torch.tensor([0, 0, atlas.COARSE_RAISE_MM])


def load(work: Path, folders: tuple[str, ...] = ("whole", "holed")) -> list[Head]:
    _, y, z = chart.directions().unbind(-1)
    heads = []
    for folder in folders:
        for path in corpus.files(work, folder):
            arrays = corpus.load(work / f"{folder}-vaults" / path.name)
            hole = arrays["vault"][0].isnan() & (z > -0.1) & (z + y > 0.45) & (folder == "holed")
            unknown = chart.smoothed(hole.float(), 2.5) > 0.03
            heads.append(
                Head(path, arrays["lps_from_atlas"], arrays["vault"].float().where(~unknown, torch.nan), unknown)
            )
    return heads
