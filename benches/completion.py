"""Prints the completion tables of docs/models.md, on the validation skulls.

overlap   the missing bone against the truth, by kind of defect
band      how often the true outer surface lies in the stated 90% band, with two kinds that have no mirror image
intact    the whole skulls that are given a defect, as they are and with steps from motion
"""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from product import STEP_MM, Bench, last_true, lps_from_steps, main, points, print_header, print_row, values_at

POINTS_A_DEFECT = 400
# The arguments of `moved`.
MOTIONS = {
    "none": (0, 0, (0, 0)),
    "a slab through the temples, by 4 mm": (80, 15, (4, 1)),
    "all under the parietal eminences, by 4 mm": (45, 200, (3, -3)),
}


@dataclass
class Case:
    kind: str
    whole: sitk.Image
    missing: sitk.Image

    @property
    def skull(self) -> sitk.Image:
        return self.whole & (self.missing == 0)


def whole_skulls(bench: Bench) -> Iterator[tuple[str, sitk.Image]]:
    for path in sorted((bench.data / "skulls/validation").glob("*/complete.nrrd")):
        yield path.parent.name, sitk.ReadImage(path) > 0


def published_cases(bench: Bench) -> Iterator[Case]:
    for name, whole in whole_skulls(bench):
        for path in sorted((bench.data / "skulls/validation" / name).glob("*.nrrd")):
            if path.stem != "complete" and bench.includes(path.stem):
                yield Case(path.stem, whole, sitk.ReadImage(path) > 0)


def unmirrored_cases(bench: Bench) -> Iterator[Case]:
    """The top 55 mm of each vault, and two facing holes about 85 mm across."""
    for _, whole in whole_skulls(bench):
        mask = sitk.GetArrayFromImage(whole)
        voxels = np.argwhere(mask)
        x, y, z = (voxels[:, ::-1] @ lps_from_steps(whole).T).T
        depth_mm = z.max() - z
        in_vault = depth_mm < 60
        aside_mm = np.abs(x - x[in_vault].mean())
        from_axis_mm = np.hypot((y - y[in_vault].mean()) / 1.25, depth_mm - 58)
        for kind, cut in (("near-total", depth_mm < 55), ("bilateral", (from_axis_mm < 38) & (aside_mm > 25))):
            if bench.includes(kind):
                missing = np.zeros_like(mask)
                missing[tuple(voxels[cut].T)] = 1
                image = sitk.GetImageFromArray(missing)
                image.CopyInformation(whole)
                yield Case(kind, whole, image)


def overlap(bench: Bench) -> None:
    """A refused case, like an empty result, has a Dice of zero and no distances."""
    by_kind = defaultdict(list)
    for case in published_cases(bench):
        skull = bench.write("skull.nii", case.skull)
        try:
            found = bench.output("complete", skull)
        except subprocess.CalledProcessError:
            by_kind[case.kind].append((0, 0, np.nan, 0))
            continue
        scores = bench.evaluate(bench.write("truth.nii", case.missing), "--skull", skull)
        volumes = [np.count_nonzero(sitk.GetArrayViewFromImage(mask)) for mask in (found, case.missing)]
        by_kind[case.kind].append(
            (scores["dice"], scores["border_dice"], scores["hd95_mm"] or np.nan, volumes[0] / volumes[1])
        )
    by_kind["all"] = [row for rows in by_kind.values() for row in rows]
    print_header("Defects", "Cases", "Dice", "Worst", "Border Dice", "HD95", "Volume")
    for kind, rows in by_kind.items():
        dice, border, hd95_mm, volume = np.nanmean(rows, axis=0)
        worst = min(row[0] for row in rows)
        cells = f"{dice:.4f}", f"{worst:.3f}", f"{border:.3f}", f"{hd95_mm:.2f} mm", f"{volume - 1:+.1%}"
        print_row(kind, len(rows), *cells)


def outer_table(case: Case) -> np.ndarray:
    """LPS points on the true outer surface of the missing bone."""
    inside = points(case.missing)
    inside = inside[:: len(inside) // POINTS_A_DEFECT]
    outwards = inside - points(case.whole[::4, ::4, ::4]).mean(0)
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
    rays = inside[:, None] + outwards[:, None] * np.arange(0, 15, STEP_MM)[:, None]
    last_inside = rays[np.arange(len(rays)), last_true(values_at(case.whole, rays) > 0.5)]
    return last_inside + outwards * STEP_MM / 2


def band(bench: Bench) -> None:
    by_kind = defaultdict(list)
    for cases in (published_cases(bench), unmirrored_cases(bench)):
        for case in cases:
            skull = bench.write("skull.nii", case.skull)
            reply = json.loads(bench.run("probe", "band", skull, given=json.dumps(outer_table(case).tolist())))
            error_mm, band_mm = np.transpose([pair for pair in reply["error_and_band"] if pair])
            held = np.abs(error_mm) <= band_mm
            by_kind[case.kind].append((held.mean(), band_mm.mean(), np.abs(error_mm).mean(), error_mm.mean()))
    print_header("Defects", "Truth in the band", "Worst case", "Mean band", "Mean error", "Bias")
    for kind, rows in by_kind.items():
        held, band_mm, error_mm, bias_mm = np.mean(rows, axis=0)
        worst = min(row[0] for row in rows)
        print_row(kind, f"{held:.0%}", f"{worst:.0%}", f"±{band_mm:.2f} mm", f"{error_mm:.2f} mm", f"{bias_mm:+.2f} mm")


def moved(whole: sitk.Image, depth_mm: float, slab_mm: float, shift_mm: tuple[float, float]) -> sitk.Image:
    """The slices of a slab that starts `depth_mm` under the vertex are shifted along x and y."""
    mask = sitk.GetArrayFromImage(whole)
    *pixel_mm, slice_mm = whole.GetSpacing()
    top = np.flatnonzero(mask.any((1, 2)))[-1] - round(depth_mm / slice_mm)
    slab = slice(max(top - round(slab_mm / slice_mm), 0), top)
    mask[slab] = np.roll(mask[slab], np.divide(shift_mm, pixel_mm).round().astype(int), (2, 1))
    image = sitk.GetImageFromArray(mask)
    image.CopyInformation(whole)
    return image


def intact(bench: Bench) -> None:
    given_a_defect: dict[str, list[str]] = {motion: [] for motion in MOTIONS}
    for name, whole in whole_skulls(bench):
        for motion, (depth_mm, slab_mm, shift_mm) in MOTIONS.items():
            skull = bench.write("skull.nii", moved(whole, depth_mm, slab_mm, shift_mm))
            if sitk.GetArrayFromImage(bench.output("complete", skull)).any():
                given_a_defect[motion].append(name)
    print_header("Motion", "Whole skulls that are given a defect")
    for motion, names in given_a_defect.items():
        print_row(motion, ", ".join(names) or "none")


if __name__ == "__main__":
    main(__doc__, [overlap, band, intact])
