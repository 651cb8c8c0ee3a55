"""Aligns the skulls and averages them. The product's own binary finds each pose and measures each vault."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from . import corpus
from .folder import BUNDLED
from .synthesis import chart, fields

# The coarse network's grid, x by y by z, and the height of its middle over the atlas frame's origin.
COARSE_SIZE, COARSE_MM, COARSE_RAISE_MM = (72, 96, 72), 2.5, 8.0
ROUNDS = 3
LANDMARKS = 1500


def coarse_points(subdivision: int = 1) -> Tensor:
    shape = [n * subdivision for n in COARSE_SIZE[::-1]]
    return fields.lattice(shape, COARSE_MM / subdivision) + torch.tensor([0, 0, COARSE_RAISE_MM])


def coarse_voxels(points: Tensor) -> Tensor:
    """The indices in the coarse grid of points in the atlas frame."""
    return (points - torch.tensor([0, 0, COARSE_RAISE_MM])) / COARSE_MM + (torch.tensor(COARSE_SIZE) - 1) / 2


def first_guess(skull: corpus.Image) -> Tensor:
    """Upright, with the origin 80 mm under the vertex and in the middle of the bone above it."""
    points = fields.transform(skull.lps_from_voxel, skull.values[::4, ::4, ::4].nonzero().flip(1) * 4.0)
    lps_from_atlas = torch.eye(4)
    lps_from_atlas[2, 3] = points[:, 2].max() - 80
    vault = points[points[:, 2] > lps_from_atlas[2, 3]]
    lps_from_atlas[:2, 3] = (vault.amin(0) + vault.amax(0))[:2] / 2
    return lps_from_atlas


def mean_skull(skulls: list[corpus.Image], poses: list[Tensor]) -> Tensor:
    """How often each coarse voxel is bone, over the skulls and their mirror images."""
    points = coarse_points()
    voxels = (fields.transform(skull.voxel_from_lps @ pose, points) for skull, pose in zip(skulls, poses, strict=True))
    mean = torch.stack(
        [fields.sample(skull.values, at, "zeros") for skull, at in zip(skulls, voxels, strict=True)]
    ).mean(0)
    return (mean + mean.flip(2)) / 2


def guide(mean: Tensor) -> dict[str, Tensor]:
    """What pose finding and measuring need: points on the ridges of the mean skull, and its radius along each ray."""
    smooth = fields.blur(mean, 0.7)
    ridge = coarse_points()[(smooth > 0.25) & (smooth > 1.45 * fields.blur(mean, 2.2))]
    landmarks = ridge[torch.randperm(len(ridge), generator=torch.Generator().manual_seed(0))[:LANDMARKS]]
    radii = torch.arange(45, 112, 1.0)
    rays = chart.directions()[..., None, :] * radii[:, None]
    weights = fields.sample(smooth, coarse_voxels(rays), "zeros") ** 4 + 1e-9
    return {"landmarks": landmarks, "radii": chart.smoothed((weights * radii).sum(-1) / weights.sum(-1) + 3, 2)}


def measure(binary: Path, skull: corpus.Image, arrays: dict[str, Tensor]) -> dict[str, np.ndarray]:
    from . import prepare  # Training reads this module's grid on machines that have no imaging library.

    request = json.dumps({"landmarks": arrays["landmarks"].tolist(), "radii": arrays["radii"].flatten().tolist()})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "skull.nrrd"
        prepare.write(path, skull.values.numpy(), skull.lps_from_voxel.numpy())
        done = subprocess.run(
            [binary, "probe", "measure", path], input=request, text=True, stdout=subprocess.PIPE, check=True
        )
    reply = json.loads(done.stdout)
    vault = np.array([reply["outer"], reply["thickness"]], np.float32).reshape(2, chart.SIZE, chart.SIZE)
    return {
        "lps_from_atlas": np.array(reply["lps_from_atlas"], np.float32).reshape(4, 4),
        "vault": vault,
        "misfit": np.array(reply["misfit"]),
    }


def average(work: Path, binary: Path) -> dict[str, Tensor]:
    """A new atlas, from half of the whole skulls."""
    skulls = [corpus.mask(path) for path in corpus.files(work, "whole")[::2]]
    poses = [first_guess(skull) for skull in skulls]
    for _ in range(ROUNDS - 1):
        arrays = guide(mean_skull(skulls, poses))
        poses = [torch.tensor(measure(binary, skull, arrays)["lps_from_atlas"]) for skull in skulls]
    mean = mean_skull(skulls, poses)
    return {"mean": mean, **guide(mean)}


def bundled() -> dict[str, Tensor]:
    """The atlas that the bundled networks were trained in.

    `irregularity` is the spread of the wall's thickness that no kernel of 8 mm or more explains. The product's
    thresholds for a simple wall were set on it, so it is carried over and never fitted again.
    """
    from . import export

    arrays = export.read_arrays(BUNDLED / "vault/shape.onnx")
    return {name: arrays[name] for name in ("mean", "landmarks", "radii", "irregularity")}


def build(work: Path, binary: Path, anew: bool) -> None:
    """Writes the atlas, and each skull's pose and vault in it."""
    arrays = bundled() | (average(work, binary) if anew else {})
    corpus.save(work / "atlas.npz", **{name: array.numpy() for name, array in arrays.items()})
    for folder in ("whole", "holed"):
        for path in corpus.files(work, folder):
            # `Head.bone` keeps the skull in its last pose there.
            path.with_suffix(".npy").unlink(missing_ok=True)
            corpus.save(work / f"{folder}-vaults" / path.name, **measure(binary, corpus.mask(path), arrays))
