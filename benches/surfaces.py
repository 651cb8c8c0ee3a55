"""Measures two things about surfaces that overlap scores do not show.

edge SCAN...   how far the segmented outer vault lies from the half-maximum of the CT's edge, and its false holes
band SKULLS    how often the true outer surface lies in the stated 90% band; SKULLS/*/ holds complete.nrrd and defects
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

BINARY = Path(__file__).parent.parent / "target/release/calvaria"
STEP_MM = 0.1


def run(*words: object, given: str = "") -> str:
    return subprocess.run(
        [BINARY, "--device", "cpu", *map(str, words)], input=given, text=True, check=True, stdout=subprocess.PIPE
    ).stdout


def axes(image: sitk.Image) -> np.ndarray:
    return np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()


def points(image: sitk.Image) -> np.ndarray:
    return np.argwhere(sitk.GetArrayViewFromImage(image))[:, ::-1] @ axes(image).T + image.GetOrigin()


def along(image: sitk.Image, at: np.ndarray) -> np.ndarray:
    voxels = (at - image.GetOrigin()) @ np.linalg.inv(axes(image)).T
    return ndimage.map_coordinates(
        sitk.GetArrayViewFromImage(image), np.moveaxis(voxels, -1, 0)[::-1], float, 1, cval=np.nan
    )


def last(inside: np.ndarray) -> np.ndarray:
    return inside.shape[1] - 1 - inside[:, ::-1].argmax(1)


def edge(scan: Path, folder: Path) -> None:
    run("convert", scan, "-o", folder / "ct.nii")
    run("segment", scan, "-o", folder / "skull.nii")
    ct, skull = (sitk.ReadImage(folder / name) for name in ("ct.nii", "skull.nii"))
    bone = points(skull)
    vault = bone[bone[:, 2] > bone[:, 2].max() - 75]
    centre = np.array([*(vault.min(0) + vault.max(0))[:2] / 2, vault[:, 2].min()])
    rays = np.random.default_rng(0).normal(size=(8000, 3))
    rays = (rays / np.linalg.norm(rays, axis=1, keepdims=True))[rays[:, 2] > 0]
    at = centre + rays[:, None] * np.arange(45, 112, STEP_MM)[:, None]
    hu, share = along(ct, at), along(skull, at)
    found, surface, rows = (share > 0.5).any(1), last(share > 0.5), np.arange(len(rays))[:, None]
    # From 3 mm under the segmented surface to 3 mm over it. The scalp beside the bone is taken as 40 HU.
    profile = hu[rows, (surface[:, None] + np.arange(-30, 31)).clip(0, hu.shape[1] - 1)]
    offsets = (30 - last(profile > (profile.max(1, keepdims=True) + 40) / 2))[
        found & np.isfinite(profile).all(1)
    ] * STEP_MM
    holes = (~found & np.isfinite(hu[:, :450]).all(1)).mean()
    print(f"{scan.name:24} mean {offsets.mean():+.2f} mm, absolute {np.abs(offsets).mean():.2f}, holes {holes:.2%}")


def band(skulls: Path, folder: Path) -> None:
    shares = []
    for file in sorted(path for path in skulls.glob("*/*.nrrd") if path.stem != "complete"):
        whole, missing = sitk.ReadImage(file.with_name("complete.nrrd")), sitk.ReadImage(file)
        sitk.WriteImage((whole > 0) & (missing == 0), folder / "skull.nii")
        inside = points(missing)
        inside, centre = inside[:: len(inside) // 400], points(whole)[::50].mean(0)
        rays = (inside - centre) / np.linalg.norm(inside - centre, axis=1, keepdims=True)
        at = inside[:, None] + rays[:, None] * np.arange(0, 15, STEP_MM)[:, None]
        outer = at[np.arange(len(at)), last(along(whole, at) > 0.5)]
        reply = json.loads(run("probe", "band", folder / "skull.nii", given=json.dumps(outer.tolist())))
        shares.append(np.mean([abs(error) <= half for error, half in filter(None, reply["error_and_band"])]))
    print(f"The truth lies in the band at {np.mean(shares):.0%} of the points of {len(shares)} defects.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for argument in sys.argv[2:]:
            {"edge": edge, "band": band}[sys.argv[1]](Path(argument), Path(name))
