"""Reads the public skull masks and CTs into the work folder. Only this module needs an imaging library."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage as ndi

from . import corpus

# The other CTs are kept for checking.
TRAINING_CTS = ("visible-male", "visible-female", "unc-head")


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


def model_label(hu: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Labels a real CT by rule: 1 bone, 0 not bone, 2 in doubt. Bone ends at the half-maximum of its edge."""
    peak = ndi.maximum_filter(hu, 2 * np.ceil(1.9 / spacing).astype(int) + 1).clip(max=1800)
    dense = (hu > 220) & (hu > (peak + 40) / 2)
    pieces = ndi.label(ndi.binary_dilation(hu > 260))[0]
    skeleton = np.isin(pieces, np.flatnonzero(np.bincount(pieces.ravel())[1:] * spacing.prod() > 30000) + 1)
    dense &= skeleton
    closed = ndi.distance_transform_edt(ndi.distance_transform_edt(~dense, spacing) < 4, spacing) >= 4
    bone = dense | (closed & (hu > 200))
    faint = (hu > 130) & ~ndi.binary_dilation(bone) & (ndi.distance_transform_edt(~bone, spacing) < 8)
    doubt = (~bone & closed & (hu > -20)) | faint | ndi.binary_dilation(hu > 2600, iterations=2)
    return np.where(doubt, 2, bone).astype(np.uint8)


def scans(data: Path, work: Path) -> None:
    for name in TRAINING_CTS:
        hu, lps_from_voxel = read(data / "ct" / f"{name}.nii.gz")
        labels = model_label(hu, np.linalg.norm(lps_from_voxel[:3, :3], axis=0)[::-1])
        # Steps of 16 HU are under the noise that training adds, and halve the size of the pack.
        corpus.save(
            work / "scans" / f"{name}.npz",
            hu=(hu.clip(-1000) // 16 * 16).astype(np.int16),
            labels=labels,
            lps_from_voxel=lps_from_voxel,
        )


def masks(data: Path, work: Path) -> None:
    for source, folder in (("train", "whole"), ("holed", "holed")):
        for path in sorted((data / "skulls" / source).glob("*.nrrd")):
            values, lps_from_voxel = read(path)
            corpus.save_mask(work / folder / f"{path.stem}.npz", values > 0, lps_from_voxel)
