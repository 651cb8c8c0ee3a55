"""Prints the segmentation tables of docs/models.md.

simulated    overlap with the exact truth of the simulated CTs, and the share of foreign objects that is kept
edge         how far the outer vault of real CTs lies from the half-maximum of their edge
robustness   how far the vault of real CTs moves when the scan is sharpened, blurred, made noisy or scaled
holes        the area of the vault of real CTs in which the CT shows a wall, and the skull has none
implants     how much of a mesh or a cement plate, put into a real CT, is called bone
"""

from collections.abc import Callable, Iterator

import numpy as np
import SimpleITK as sitk
from old_implants import IMPLANTS, Opening
from product import STEP_MM, Bench, last_true, main, points, print_header, print_row, values_at
from scipy import ndimage
from scipy.spatial import KDTree

CHECKING_CTS = ("pcir-head", "frontal-defect", "suboccipital-defect", "child-head", "cerr-head-neck", "ge-tilted")
# With thicker slices, the half-maximum is itself too uncertain to measure against.
THIN_CTS = ("pcir-head", "frontal-defect", "cq500-thin-1", "cq500-thin-2", "cq500-thin-3", "visible-female")
OPERATED_CTS = ("pcir-head", "frontal-defect", "suboccipital-defect")
# The vault is taken as the bone within this height of the vertex, which ends about at the brow.
VAULT_HEIGHT_MM = 75
# The squama reaches this far under the vault's floor. The lowest rays from there rise to the brow, and dip behind.
SQUAMA_DEPTH_MM, FLOOR_SLOPE = 30, 0.6
# Denser than any soft tissue, or a vessel with contrast beside it.
FAINTEST_WALL_HU = 250
SCALP_HU = 40
AIR_HU = -1000


def scans(bench: Bench, names: tuple[str, ...]) -> Iterator[tuple[str, sitk.Image]]:
    """Each CT as the product reads it."""
    for name in filter(bench.includes, names):
        yield name, bench.output("convert", next((bench.data / "ct").glob(f"{name}.*")))


def simulated(bench: Bench) -> None:
    print_header("λ", "Dice", "Mean surface distance", "Foreign objects kept")
    for smoothness in (1, 0):
        rows = []
        for scan in sorted((bench.data / "simulated-ct").glob("*/ct.nii.gz")):
            labels = sitk.ReadImage(scan.with_name("truth.nii.gz"))
            skull = bench.output("segment", scan, "--lambda", smoothness)
            scores = bench.evaluate(bench.write("truth.nii", labels == 1))
            found = sitk.GetArrayFromImage(sitk.Resample(skull, labels, interpolator=sitk.sitkNearestNeighbor))
            kept = found[sitk.GetArrayViewFromImage(labels) == 2].mean()
            rows.append((scores["dice"], scores["mean_surface_distance_mm"], kept))
        dice, distance_mm, kept = np.mean(rows, axis=0)
        print_row(smoothness, f"{dice:.4f}", f"{distance_mm:.2f} mm", f"{kept:.1%}")


def vault_centre(skull: sitk.Image) -> np.ndarray:
    """The middle of the vault's floor, in LPS."""
    bone = points(skull)
    vault = bone[bone[:, 2] > bone[:, 2].max() - VAULT_HEIGHT_MM]
    return np.array([*(vault.min(0) + vault.max(0))[:2] / 2, vault[:, 2].min()])


def directions(count: int) -> np.ndarray:
    rays = np.random.default_rng(0).normal(size=(count, 3))
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def rays_through_vault(skull: sitk.Image) -> np.ndarray:
    """LPS points, by ray and by radius, from the middle of the vault's floor."""
    rays = directions(8000)
    return vault_centre(skull) + rays[rays[:, 2] > 0][:, None] * np.arange(45, 112, STEP_MM)[:, None]


def edge(bench: Bench) -> None:
    reach = round(3 / STEP_MM)
    print_header("Scan", "Mean offset", "Mean distance")
    for name, ct in scans(bench, THIN_CTS):
        skull = bench.output("segment", bench.write("ct.nii", ct))
        rays = rays_through_vault(skull)
        hu = values_at(ct, rays)
        in_bone = values_at(skull, rays) > 0.5
        around_surface = (last_true(in_bone)[:, None] + np.arange(-reach, reach + 1)).clip(0, hu.shape[1] - 1)
        profiles = np.take_along_axis(hu, around_surface, 1)
        profiles = profiles[in_bone.any(1) & np.isfinite(profiles).all(1)]
        half_maximum = (profiles.max(1, keepdims=True) + SCALP_HU) / 2
        offsets_mm = (reach - last_true(profiles > half_maximum)) * STEP_MM
        print_row(name, f"{offsets_mm.mean():+.2f} mm", f"{np.abs(offsets_mm).mean():.2f} mm")


def blurred_in_plane(hu: np.ndarray, spacing: np.ndarray, sigma_mm: float) -> np.ndarray:
    return ndimage.gaussian_filter(hu, [0, *(sigma_mm / spacing[1:])])


# Takes HU and the spacing, by z, y and x.
Change = Callable[[np.ndarray, np.ndarray], np.ndarray]
CHANGES: dict[str, Change] = {
    "Sharpened": lambda hu, spacing: hu + 1.5 * (hu - blurred_in_plane(hu, spacing, 1.0)),
    "Blurred": lambda hu, spacing: blurred_in_plane(hu, spacing, 0.7),
    "Noise of 60 HU": lambda hu, _: hu + 60 * np.random.default_rng(0).standard_normal(hu.shape, np.float32),
    "HU × 0.8": lambda hu, _: hu * 0.8,
    "HU × 1.2": lambda hu, _: hu * 1.2,
}


def changed(ct: sitk.Image, change: Change) -> sitk.Image:
    hu = sitk.GetArrayFromImage(ct).astype(np.float32).clip(min=AIR_HU)
    spacing = np.array(ct.GetSpacing()[::-1])
    image = sitk.GetImageFromArray(change(hu, spacing).round().clip(-1024, 30000).astype(np.int16))
    image.CopyInformation(ct)
    return image


def largest_piece_mm3(mask: np.ndarray, other: np.ndarray, spacing: np.ndarray) -> float:
    """The largest piece of a mask that lies more than a millimetre, and more than a voxel, from another."""
    beside_other = ndimage.maximum_filter(other, 2 * np.round(1 / spacing).clip(min=1).astype(int) + 1)
    pieces = ndimage.label(mask & ~beside_other, np.ones((3, 3, 3)))[0]
    return float(np.bincount(pieces[pieces > 0], minlength=1).max() * spacing.prod())


def area_mm2(mask: np.ndarray, spacing: np.ndarray) -> float:
    """By the coarea formula, on a slight blur that takes the voxels' steps away."""
    slopes = np.gradient(ndimage.gaussian_filter(mask.astype(np.float32), 0.6), *spacing)
    return float(np.sqrt(sum(slope**2 for slope in slopes)).sum() * spacing.prod())


def robustness(bench: Bench) -> None:
    """Each cell is the volume that changes over the vault's area, and the largest piece that comes or goes."""
    print_header("Scan", *CHANGES)
    for name, ct in scans(bench, CHECKING_CTS):
        spacing = np.array(ct.GetSpacing()[::-1])
        skull = sitk.GetArrayFromImage(bench.output("segment", bench.write("ct.nii", ct))) > 0
        levels = np.flatnonzero(skull.any((1, 2)))
        upright = ct.GetDirection()[8] > 0
        below_vertex_mm = np.abs(np.arange(len(skull)) - levels[-1 if upright else 0]) * spacing[0]
        in_vault = below_vertex_mm < VAULT_HEIGHT_MM
        vault = skull[in_vault]
        area = area_mm2(vault, spacing)
        cells = []
        for change in CHANGES.values():
            rescanned = bench.write("ct.nii", changed(ct, change))
            after = sitk.GetArrayFromImage(bench.output("segment", rescanned))[in_vault] > 0
            moved_mm = (vault ^ after).sum() * spacing.prod() / area
            piece_mm3 = max(largest_piece_mm3(vault, after, spacing), largest_piece_mm3(after, vault, spacing))
            cells.append(f"{moved_mm:.2f} mm, {piece_mm3:.0f} mm³")
        print_row(name, *cells)


def false_holes_mm2(ct: sitk.Image, skull: sitk.Image) -> float:
    """The area of the rays that meet no bone, though the CT is dense where the nearest other ray meets it."""
    count = 60000
    rays = directions(count)
    rays = rays[rays[:, 2] > -FLOOR_SLOPE * rays[:, 1]]
    radii_mm = np.arange(45, 135, 0.4)
    centre = vault_centre(skull) - [0, 0, SQUAMA_DEPTH_MM]
    in_bone = values_at(skull, centre + rays[:, None] * radii_mm[:, None]) > 0.25
    meets = in_bone.any(1)
    nearest = KDTree(rays[meets]).query(rays[~meets])[1]
    wall_mm = radii_mm[in_bone[meets].argmax(1)][nearest]
    across_wall_mm = wall_mm[:, None] + np.arange(-3, 5, 0.4)
    hu = values_at(ct, centre + rays[~meets][:, None] * across_wall_mm[..., None])
    is_false = (hu > FAINTEST_WALL_HU).any(1)
    return float((4 * np.pi * wall_mm[is_false] ** 2).sum() / count)


def holes(bench: Bench) -> None:
    """The rim of a true hole adds a little, because it is dense and only partly bone."""
    changes = ("Sharpened", "Blurred", "HU × 1.2")
    print_header("Scan", "As scanned", *changes)
    for name, ct in scans(bench, CHECKING_CTS):
        versions = [ct, *(changed(ct, CHANGES[change]) for change in changes)]
        skulls = (bench.output("segment", bench.write("ct.nii", version)) for version in versions)
        print_row(name, *(f"{false_holes_mm2(ct, skull):.0f} mm²" for skull in skulls))


def implants(bench: Bench) -> None:
    """Each cell is the share of the implant that is called bone, and of the bone within 20 mm of it that is lost."""
    print_header("Scan", *IMPLANTS)
    for name, ct in scans(bench, OPERATED_CTS):
        skull = bench.output("segment", bench.write("ct.nii", ct))
        opening = Opening(ct, skull, vault_centre(skull))
        cells = []
        for implant in IMPLANTS.values():
            operated, share = opening.filled_with(implant)
            found = sitk.GetArrayFromImage(bench.output("segment", bench.write("ct.nii", operated))) > 0
            cells.append(f"{share[found].sum() / share.sum():.1%}, {1 - found[opening.rim].mean():.1%}")
        print_row(name, *cells)


if __name__ == "__main__":
    main(__doc__, [simulated, edge, robustness, holes, implants])
