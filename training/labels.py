"""Model-labels a real CT by rule. Where the rule cannot tell, the voxel is left out of every loss."""

import numpy as np
from scipy import ndimage as ndi

BACKGROUND, BONE, DOUBT = 0, 1, 2
# Contrast in a vessel and the halo of thick bone are fainter than this.
LEAST_BONE_HU = 220
# Between this and bone lie the thinnest sheets, but also vessels and calcifications.
FAINT_HU = 130
# The skull and the spine are larger than this; a head rest's dense parts and a marker are not.
SKELETON_MM3 = 30000
# Wider than the marrow between two tables.
MARROW_RADIUS_MM = 4
# The petrous bone can reach the top of the scale too, but over less of a slice than a row of fillings.
FILLINGS_MM2 = 70
STREAK_REACH_MM = 45


def within(mask: np.ndarray, reach_mm: float, spacing: np.ndarray) -> np.ndarray:
    return ndi.distance_transform_edt(~mask, spacing) < reach_mm


def pieces_over(mask: np.ndarray, volume_mm3: float, spacing: np.ndarray) -> np.ndarray:
    pieces = ndi.label(mask)[0]
    large = np.bincount(pieces.ravel()) * spacing.prod() > volume_mm3
    return large[pieces] & mask


def body(hu: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The head with its sinuses, and without a head rest, which is thin even where it touches the scalp."""
    solid = np.stack([ndi.binary_fill_holes(plane) for plane in hu > -400])
    core = ndi.minimum_filter(solid, 2 * np.ceil(5 / spacing).astype(int) + 1)
    return ndi.maximum_filter(pieces_over(core, SKELETON_MM3, spacing), 2 * np.ceil(9 / spacing).astype(int) + 1)


def over_half_maximum(hu: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Bone ends where its edge is half way from soft tissue to the densest voxel within 2 mm."""
    peak = ndi.maximum_filter(hu, 2 * np.ceil(1.9 / spacing).astype(int) + 1).clip(max=1800)
    return (hu > LEAST_BONE_HU) & (hu > (peak + 40) / 2)


def without_streaks(labels: np.ndarray, hu: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """In the slices through fillings, bone must continue the bone of the clean slices above or below."""
    metal = pieces_over(hu > 0.97 * min(hu.max(), 3071), 15, spacing)
    through_fillings = metal.sum((1, 2)) * spacing[1:].prod() > FILLINGS_MM2
    streaked = ndi.binary_propagation(through_fillings, mask=metal.any((1, 2)))
    streaked = ndi.binary_dilation(streaked, iterations=int(np.ceil(2 / spacing[0])))
    if not streaked.any():
        return labels
    clean = np.flatnonzero(~streaked)
    labels = labels.copy()
    for z in np.flatnonzero(streaked):
        neighbours = [*clean[clean < z][-1:], *clean[clean > z][:1]]
        continued = within((labels[neighbours] == BONE).any(0), 3.5, spacing[1:])
        fillings = metal[max(z - 3, 0) : z + 4].any(0)
        labels[z][~continued & (labels[z] == BONE)] = DOUBT
        if fillings.any():
            labels[z][within(fillings, STREAK_REACH_MM, spacing[1:]) & ~continued] = BACKGROUND
            labels[z][within(fillings, 4, spacing[1:])] = DOUBT
            labels[z][within(fillings, 25, spacing[1:]) & continued] = DOUBT
    return labels


def label(hu: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """`spacing` is in mm, by z, y and x."""
    dense = over_half_maximum(hu, spacing)
    near_dense = ndi.binary_dilation(hu > 260)
    skeleton = pieces_over(near_dense & body(hu, spacing), SKELETON_MM3, spacing)
    # Bone in a thin part of the face, or a head rest that presses on the skull.
    attached = ndi.binary_dilation(ndi.binary_propagation(skeleton, mask=near_dense) & ~skeleton)
    tables = dense & skeleton
    closed = ~within(~within(tables, MARROW_RADIUS_MM, spacing), MARROW_RADIUS_MM, spacing)
    bone = tables | (closed & (hu > 200))

    # A faint sheet is brighter than its surroundings, and the halo beside thick bone is darker.
    ridge = hu > ndi.gaussian_filter(hu.astype(np.float32), 1.2 / spacing) - 20
    air_around = ndi.uniform_filter((hu < -500).astype(np.float32), np.round(30 / spacing).astype(int))
    skin = air_around > 0.4
    faint = (hu > FAINT_HU) & ridge & ~skin & ~ndi.binary_dilation(bone) & within(bone, 8, spacing)
    marrow_or_canal = ~bone & closed & (hu > -20)
    # A jaw or a vertebra that the scan cuts off is a small piece, but deep in the body.
    deep = ndi.minimum_filter(hu, [1, *(2 * np.ceil(3 / spacing[1:]).astype(int) + 1)]) > -400
    cut_off = ndi.binary_dilation(pieces_over((hu > 400) & ~skeleton & deep, 25, spacing), iterations=3)
    doubt = faint | marrow_or_canal | cut_off | attached | ndi.binary_dilation(hu > 2600, iterations=2)
    return without_streaks(np.where(doubt, DOUBT, bone).astype(np.uint8), hu, spacing)
