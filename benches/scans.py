"""Makes the benchmark's scans from two that the user has."""

from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk


def with_defect(series: Path, folder: Path) -> Path:
    """A copy of a DICOM series of an intact head, with a hole some 80 mm across high on its left side."""
    slices = [pydicom.dcmread(name) for name in sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series))]
    hu = np.stack([image.pixel_array * float(image.RescaleSlope) + float(image.RescaleIntercept) for image in slices])
    heights, pixel_mm = np.array([float(image.ImagePositionPatient[2]) for image in slices]), slices[0].PixelSpacing[0]
    level = np.abs(heights - (heights[(hu > 700).sum((1, 2)) > 500].max() - 50)).argmin()
    rows, columns = np.nonzero(hu[level] > 900)
    y, x = np.indices(hu.shape[1:])
    across = ((y - np.median(rows)) ** 2 + (x - np.percentile(columns, 97)) ** 2) * float(pixel_mm) ** 2
    folder.mkdir()
    for index, image in enumerate(slices):
        hole = (across + (heights[index] - heights[level]) ** 2 < 42**2) & (hu[index] > 60)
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
