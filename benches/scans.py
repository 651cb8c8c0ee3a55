"""Makes the benchmark's scans from two that the user has."""

from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

# The half-axes of the cuts in mm: from side to side, from front to back, and upwards.
ROUND_HOLE, HEMICRANIECTOMY = (42, 42, 42), (55, 88, 52)


def with_defect(series: Path, folder: Path, half_axes_mm: tuple[int, int, int]) -> Path:
    """A copy of a DICOM series of an intact head, without the bone in an ellipsoid high on its left side."""
    slices = [pydicom.dcmread(name) for name in sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series))]
    hu = np.stack([image.pixel_array * float(image.RescaleSlope) + float(image.RescaleIntercept) for image in slices])
    heights, pixel_mm = np.array([float(image.ImagePositionPatient[2]) for image in slices]), slices[0].PixelSpacing[0]
    level = np.abs(heights - (heights[(hu > 700).sum((1, 2)) > 500].max() - 50)).argmin()
    rows, columns = np.nonzero(hu[level] > 900)
    y, x = np.indices(hu.shape[1:])
    wide_mm, long_mm, high_mm = half_axes_mm
    across = np.hypot((y - np.median(rows)) / long_mm, (x - np.percentile(columns, 97)) / wide_mm) * float(pixel_mm)
    folder.mkdir()
    for index, image in enumerate(slices):
        hole = (np.hypot(across, (heights[index] - heights[level]) / high_mm) < 1) & (hu[index] > 60)
        soft = (45 - float(image.RescaleIntercept)) / float(image.RescaleSlope)
        image.PixelData = np.where(hole, soft, image.pixel_array).astype(image.pixel_array.dtype).tobytes()
        image.save_as(folder / f"{index}.dcm")
    return folder


def refined(scan: Path, path: Path) -> Path:
    """A scan on voxels of 0.4 mm."""
    image = sitk.ReadImage(scan)
    size = (np.multiply(image.GetSize(), image.GetSpacing()) / 0.4).astype(int).tolist()
    grid = image.GetOrigin(), [0.4] * 3, image.GetDirection()
    sitk.WriteImage(sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *grid, -1000), path)
    return path
