"""Fills the work folder of a pack: `python -m training.pack skulls|measurements WORK INTO`."""

import shutil
import sys
from pathlib import Path

import numpy as np

from . import corpus


def rounded(values: np.ndarray, step: float) -> np.ndarray:
    return np.round(values / step) * step


def measurements(work: Path, into: Path) -> None:
    """The vaults and the CTs, rounded to fit the pack."""
    for path in [*corpus.files(work, "whole-vaults"), *corpus.files(work, "holed-vaults")]:
        arrays = dict(np.load(path))
        arrays["vault"] = rounded(arrays["vault"], 1 / 16).astype(np.float16)
        corpus.save(into / path.relative_to(work), **arrays)
    for path in corpus.files(work, "scans"):
        arrays = dict(np.load(path))
        hu = arrays["hu"]
        # The noise of air and of soft tissue is most of a scan's size, and training adds its own.
        arrays["hu"] = np.select([hu < -850, np.abs(hu - 30) < 70], [-1000, 32], rounded(hu, 64)).astype(np.int16)
        corpus.save(into / path.relative_to(work), **arrays)
    for name in ("atlas.npz", "surface.npz"):
        shutil.copy(work / name, into)


def skulls(work: Path, into: Path) -> None:
    for folder in ("whole", "holed"):
        shutil.copytree(work / folder, into / folder, ignore=shutil.ignore_patterns("*.npy"))


if __name__ == "__main__":
    kind, source, target = sys.argv[1:]
    {"skulls": skulls, "measurements": measurements}[kind](Path(source), Path(target))
