"""What the models' benchmarks share: the product's command line, images as arrays, and Markdown tables."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

# Between the samples along a ray.
STEP_MM = 0.1


@dataclass
class Bench:
    binary: Path
    data: Path
    models: list[str]
    only: list[str]
    """The scans or the kinds of defect to score, or none for all."""
    scratch: Path

    def includes(self, name: str) -> bool:
        return not self.only or name in self.only

    def run(self, *words: object, given: str = "") -> str:
        models = [word for model in self.models for word in ("--model", model)]
        command = [str(self.binary), "--device", "cpu", *models, *map(str, words)]
        return subprocess.run(command, input=given, text=True, check=True, capture_output=True).stdout

    def write(self, name: str, image: sitk.Image) -> Path:
        sitk.WriteImage(image, self.scratch / name)
        return self.scratch / name

    def output(self, command: str, source: Path, *options: object) -> sitk.Image:
        """The image that a command makes of a file. It stays in `output.nii` until the next command."""
        self.run(command, source, "-o", self.scratch / "output.nii", *options)
        return sitk.ReadImage(self.scratch / "output.nii")

    def evaluate(self, truth: Path, *options: object) -> Any:
        """The scores of the last output."""
        return json.loads(self.run("evaluate", self.scratch / "output.nii", truth, *options))


def main(description: str | None, tables: list[Callable[[Bench], None]]) -> None:
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=by_name)
    parser.add_argument("data", type=Path, help="the public data")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/calvaria")
    parser.add_argument("--model", action="append", default=[], help="a name or a folder, in place of the default")
    parser.add_argument("--only", nargs="+", default=[], help="some of the scans, or of the kinds of defect")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        by_name[args.table](Bench(args.binary, args.data, args.model, args.only, Path(scratch)))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def lps_from_steps(image: sitk.Image) -> np.ndarray:
    return np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()


def points(mask: sitk.Image) -> np.ndarray:
    """The LPS positions of a mask's voxels."""
    return np.argwhere(sitk.GetArrayViewFromImage(mask))[:, ::-1] @ lps_from_steps(mask).T + mask.GetOrigin()


def values_at(image: sitk.Image, lps: np.ndarray) -> np.ndarray:
    """Interpolated, and NaN outside the image."""
    voxels = (lps - image.GetOrigin()) @ np.linalg.inv(lps_from_steps(image)).T
    indices = np.moveaxis(voxels, -1, 0)[::-1]
    return ndimage.map_coordinates(sitk.GetArrayViewFromImage(image), indices, float, 1, cval=np.nan)


def last_true(rays: np.ndarray) -> np.ndarray:
    """The index of the last true sample in each row."""
    return rays.shape[1] - 1 - rays[:, ::-1].argmax(1)
