"""Puts a mesh or a cement plate into a real CT, for `segmentation.py implants`. It shares no code with training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import SimpleITK as sitk
from product import lps_from_steps
from scipy import ndimage

# In LPS, from the vault's centre to the left parietal bone.
TOWARDS_HOLE = np.array([0.76, 0.3, 0.58])
HOLE_RADIUS_MM = 30
# Around the hole, this much of the scan is operated on.
MARGIN_MM = 22
RIM_MM = 20
FLANGE_MM = 8
CEMENT_GAP_MM, CEMENT_THICKNESS_MM = 1, 5
# Implants are drawn on voxels of about this size, and then blurred as by a scanner.
FINE_MM, BLUR_MM = 0.3, 0.45
TITANIUM_HU, SOFT_HU, CLIPPED_HU = 7500, 35, 3071


@dataclass
class Place:
    """Where each fine voxel lies."""

    lps: np.ndarray
    """By z, y, x and coordinate."""
    height_mm: np.ndarray
    """Over the outer table."""
    outside_mm: np.ndarray
    """From the hole's edge, negative within it."""


# Gives the voxels that an implant fills, and its HU.
Implant = Callable[[Place], tuple[np.ndarray, float | np.ndarray]]


def mesh(thickness_mm: float, place: Place) -> tuple[np.ndarray, float]:
    """Bars of 1.2 mm at a pitch of 3.5 mm."""
    first = np.cross(TOWARDS_HOLE, [0, 0.6, 0.8])
    axes = np.stack([first, np.cross(TOWARDS_HOLE, first)], 1) / np.linalg.norm(first)
    on_bar = (place.lps @ axes.astype(np.float32) % 3.5 < 1.2).any(-1)
    in_sheet = (place.height_mm > 0.2) & (place.height_mm < 0.2 + thickness_mm)
    return on_bar & in_sheet & (place.outside_mm < FLANGE_MM), TITANIUM_HU


def cement(hu: float, bubbles: bool, place: Place) -> tuple[np.ndarray, float | np.ndarray]:
    in_plate = (place.height_mm < 0) & (place.height_mm > -CEMENT_THICKNESS_MM) & (place.outside_mm < -CEMENT_GAP_MM)
    if not bubbles:
        return in_plate, hu
    grain = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(in_plate.shape, np.float32), 0.7 / FINE_MM)
    return in_plate, np.where(grain > 1.8 * grain.std(), -800, hu)


IMPLANTS: dict[str, Implant] = {
    "Mesh of 0.8 mm": partial(mesh, 0.8),
    "Mesh of 0.4 mm": partial(mesh, 0.4),
    "Cement, 500 HU": partial(cement, 500, False),
    "Cement, 900 HU": partial(cement, 900, False),
    "The same with bubbles": partial(cement, 900, True),
}


class Opening:
    """A round hole in the vault of a CT."""

    def __init__(self, ct: sitk.Image, skull: sitk.Image, centre: np.ndarray) -> None:
        self.ct = ct
        self.spacing = np.array(ct.GetSpacing()[::-1])
        self.parts = np.round(self.spacing / FINE_MM).astype(int)
        all_bone = sitk.GetArrayFromImage(skull) > 0
        self.box = box_around_hole(skull, centre)
        bone = all_bone[self.box]
        lps = self.positions(np.ones(3, int))
        outside_mm = distance_from_edge(lps - centre)
        height_mm = height_over_table(bone, np.linalg.norm(lps - centre, axis=-1), self.spacing)

        with_halo = ndimage.distance_transform_edt(~bone, self.spacing) < 2.5
        removed = ndimage.gaussian_filter((with_halo & (outside_mm < 0)).astype(np.float32), BLUR_MM / self.spacing)
        self.hu = sitk.GetArrayFromImage(ct).astype(np.float32)
        self.hu[self.box] -= removed * (self.hu[self.box] - SOFT_HU).clip(min=0)
        self.rim = np.zeros_like(all_bone)
        self.rim[self.box] = bone & (outside_mm > 1) & (outside_mm < RIM_MM)
        self.place = Place(self.positions(self.parts), self.refined(height_mm), self.refined(outside_mm))

    def positions(self, parts: np.ndarray) -> np.ndarray:
        """The LPS positions in the box, with each voxel divided into parts."""
        sides = [(np.arange(s.start * n, s.stop * n) + 0.5) / n - 0.5 for s, n in zip(self.box, parts, strict=True)]
        voxels = np.stack(np.meshgrid(*sides, indexing="ij")[::-1], -1, dtype=np.float32)
        return voxels @ lps_from_steps(self.ct).T.astype(np.float32) + np.array(self.ct.GetOrigin(), np.float32)

    def refined(self, field: np.ndarray) -> np.ndarray:
        return ndimage.zoom(field, self.parts, np.float32, order=1, mode="nearest", grid_mode=True)

    def scanned(self, fine: np.ndarray, blur_mm: float) -> np.ndarray:
        blurred = ndimage.gaussian_filter(fine.astype(np.float32), blur_mm * self.parts / self.spacing)
        shape = [length for side, n in zip(fine.shape, self.parts, strict=True) for length in (side // n, n)]
        return blurred.reshape(shape).mean((1, 3, 5))

    def filled_with(self, implant: Implant) -> tuple[sitk.Image, np.ndarray]:
        """The CT with an implant, and the share of each voxel that it fills."""
        filled, implant_hu = implant(self.place)
        hu = self.hu.copy()
        hu[self.box] += self.scanned(filled * (implant_hu - SOFT_HU), BLUR_MM)
        image = sitk.GetImageFromArray(hu.clip(max=CLIPPED_HU).astype(np.int16))
        image.CopyInformation(self.ct)
        share = np.zeros_like(hu)
        share[self.box] = self.scanned(filled, 0)
        return image, share


def box_around_hole(skull: sitk.Image, centre: np.ndarray) -> tuple[slice, ...]:
    ray = (skull.TransformPhysicalPointToIndex((centre + mm * TOWARDS_HOLE).tolist()) for mm in range(40, 110))
    middle = np.array(next(voxel for voxel in ray if skull[voxel]))
    reach = np.ceil((HOLE_RADIUS_MM + MARGIN_MM) / np.array(skull.GetSpacing())).astype(int)
    low = (middle - reach).clip(min=0)
    high = (middle + reach).clip(max=skull.GetSize())
    return tuple(slice(start, stop) for start, stop in zip(low[::-1], high[::-1], strict=True))


def distance_from_edge(from_centre: np.ndarray) -> np.ndarray:
    """The hole is a cylinder about the ray towards it."""
    return np.linalg.norm(np.cross(from_centre, TOWARDS_HOLE), axis=-1) - HOLE_RADIUS_MM


def height_over_table(bone: np.ndarray, radius_mm: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """A voxel is outside the skull if it is further from the vault's centre than the nearest bone."""
    nearest = ndimage.distance_transform_edt(~bone, spacing, return_distances=False, return_indices=True)
    outside = ~bone & (radius_mm > radius_mm[tuple(nearest)])
    outside = ndimage.binary_opening(np.pad(outside, 2, "edge"), iterations=2)[2:-2, 2:-2, 2:-2]
    signed_mm = ndimage.distance_transform_edt(outside, spacing) - ndimage.distance_transform_edt(~outside, spacing)
    return ndimage.gaussian_filter(signed_mm, 1.5 / spacing)
