"""Reads the public skull masks and CTs into the work folder. Only this module needs an imaging library."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from . import corpus, labels

# The other CTs are kept for checking.
TRAINING_CTS = ("cq500-thin-1", "cq500-thin-2", "cq500-thin-3", "visible-male", "visible-female", "unc-head")


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    image = sitk.ReadImage(path)
    lps_from_voxel = np.eye(4, dtype=np.float32)
    lps_from_voxel[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    lps_from_voxel[:3, 3] = image.GetOrigin()
    return sitk.GetArrayFromImage(image), lps_from_voxel


def write(path: Path, values: np.ndarray, lps_from_voxel: np.ndarray) -> None:
    image, steps = sitk.GetImageFromArray(values), lps_from_voxel[:3, :3].astype(float)
    spacing = np.linalg.norm(steps, axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    image.SetOrigin(lps_from_voxel[:3, 3].tolist())
    sitk.WriteImage(image, path)


def scans(data: Path, work: Path) -> None:
    for name in TRAINING_CTS:
        hu, lps_from_voxel = read(data / "ct" / f"{name}.nii.gz")
        spacing = np.linalg.norm(lps_from_voxel[:3, :3], axis=0)[::-1]
        # Steps of 16 HU are under the noise that training adds, and halve the size of the pack.
        corpus.save(
            work / "scans" / f"{name}.npz",
            hu=(hu.clip(-1000) // 16 * 16).astype(np.int16),
            labels=labels.label(hu, spacing),
            lps_from_voxel=lps_from_voxel,
        )


def masks(data: Path, work: Path) -> None:
    for source, folder in (("train", "whole"), ("holed", "holed")):
        for path in sorted((data / "skulls" / source).glob("*.nrrd")):
            values, lps_from_voxel = read(path)
            corpus.save_mask(work / folder / f"{path.stem}.npz", values > 0, lps_from_voxel)
