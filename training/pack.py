"""Fills the work folder of a pack: `python -m training.pack kernels|training WORK INTO`."""

import shutil
import sys
from pathlib import Path

import numpy as np
import torch

from . import corpus, export
from .recipes import RECIPES

BUNDLED = Path(__file__).parent.parent / "assets/models"
DEFAULT_NETWORKS = ("segment", "coarse", "fine")


def weights(names: tuple[str, ...], into: Path, with_onnx: bool) -> None:
    """The bundled weights as PyTorch files, which need no ONNX to be read."""
    for recipe in (RECIPES[name] for name in names):
        folder = into / "models" / recipe.model
        folder.mkdir(parents=True, exist_ok=True)
        for stem, network in recipe.networks().items():
            export.read_network(network, BUNDLED / recipe.model / f"{stem}.onnx")
            torch.save(network.state_dict(), folder / f"{stem}.pt")
            if with_onnx:
                shutil.copy(BUNDLED / recipe.model / f"{stem}.onnx", folder)


def data(work: Path, into: Path) -> None:
    """To fit the pack, masks are coarsened to 0.8 mm, and the values of CTs and charts are rounded."""
    for path in [*corpus.files(work, "whole"), *corpus.files(work, "holed")]:
        mask = corpus.mask(path)
        ratios = (0.8 / mask.lps_from_voxel[:3, :3].norm(dim=0)).clamp(min=1)
        share = torch.nn.functional.interpolate(
            mask.values[None, None].float(), scale_factor=(1 / ratios).flip(0).tolist(), mode="trilinear"
        )
        voxel_from_coarse = torch.diag(torch.cat([ratios, torch.ones(1)]))
        voxel_from_coarse[:3, 3] = (ratios - 1) / 2
        corpus.save_mask(
            into / path.relative_to(work),
            (share[0, 0] > 0.5).numpy(),
            (mask.lps_from_voxel @ voxel_from_coarse).numpy(),
        )
    for path in [
        *corpus.files(work, "whole-vaults"),
        *corpus.files(work, "holed-vaults"),
        *corpus.files(work, "scans"),
        work / "surface.npz",
    ]:
        arrays = {name: array.numpy() for name, array in corpus.load(path).items()}
        if "vault" in arrays:
            arrays["vault"] = (np.round(arrays["vault"] * 4) / 4).astype(np.float16)
        if "hu" in arrays:  # The air's and the soft tissue's noise is most of a scan's size, and training adds its own.
            arrays["hu"] = np.where(
                arrays["hu"] < -850, -1000, np.where(np.abs(arrays["hu"] - 30) < 70, 32, arrays["hu"] // 80 * 80 + 40)
            ).astype(np.int16)
        arrays |= {
            name: (np.round(array * 16) / 16).astype(np.float16)
            for name, array in arrays.items()
            if name.endswith("residuals")
        }
        corpus.save(into / path.relative_to(work), **arrays)
    shutil.copy(work / "atlas.npz", into)


if __name__ == "__main__":
    kind, source, target = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    weights(DEFAULT_NETWORKS if kind == "training" else tuple(RECIPES), target, with_onnx=kind == "kernels")
    if kind == "training":
        data(source, target)
