"""Times Calvaria beside its peers on the CPU, in one run, and prints the ratios. Each time is the best of a few."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import peer
import scans
import SimpleITK as sitk
import torch  # noqa: F401  Its conda-forge build needs its own C++ library to be loaded before ONNX Runtime's.
from scipy import ndimage
from skimage import measure, morphology

BINARY = peer.ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/calvaria"
RUNS = 2
# By channel, z, y and x: each as the product runs it, or a block of that.
TENSORS = {
    "vault/coarse": (3, 72, 96, 72),
    "vault/rim": (8, 1, 192, 192),
    "vault/fine": (5, 104, 136, 64),
    "cutcnn-3d/network": (1, 96, 128, 128),
    "cutcnn-multiview/axial": (1, 32, 256, 264),
    "bayat/coarse": (1, 56, 80, 64),
    "bayat/upsampler": (2, 126, 80, 64),
}
PLANAR = ("vault/rim", "cutcnn-multiview/axial", "bayat/upsampler")
Result = TypeVar("Result")


def timed(work: Callable[[], Result], runs: int = RUNS) -> tuple[Result, float]:
    def once() -> tuple[Result, float]:
        start, result = time.perf_counter(), work()
        return result, time.perf_counter() - start

    return min((once() for _ in range(runs)), key=lambda run: run[1])


def row(name: str, own: float, peer_name: str, others: float, unit: str = "s ") -> None:
    print(f"{name:40} {own:7.3f} {unit}   {peer_name:14} {others:7.3f} {unit}   {others / own:6.1f} ×", flush=True)


def process(*words: object) -> tuple[float, float]:
    """A whole process's seconds and peak gigabytes. GNU time starts it, or it would count this one's memory."""
    with tempfile.NamedTemporaryFile("r") as peak:
        command = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, words)]
        seconds = timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))[1]
        return seconds, int(peak.read()) * 1024 / 1e9


def probe(*words: object) -> Any:
    command = [str(BINARY), "--device", "cpu", "probe", *map(str, words)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def network(folder: Path, name: str, volume: np.ndarray, runs: int) -> tuple[float, str]:
    """Runs all three on the same dense tensor. Returns the faster peer's seconds and name."""
    volume.tofile(folder / "in")
    file = peer.ROOT / f"assets/models/{name}.onnx"
    own = probe("network", file, folder / "in", folder / "out", *volume.shape[:0:-1], "--runs", runs)["seconds"]
    batch, times = volume.swapaxes(0, 1).copy() if name in PLANAR else volume[None], []
    for engine, load in peer.ENGINES.items():
        expected, seconds = timed(partial(load(name), batch), runs)
        error = np.fromfile(folder / "out", np.float32) - expected.swapaxes(0, 1).ravel()
        assert np.abs(error).max() < 1e-3 * np.abs(expected).max()
        times.append((seconds, engine))
    row(f"{name}, dense", min(own.values()), *min(times)[::-1])
    return min(times)


def energy(bone: np.ndarray, preference: np.ndarray, link: np.ndarray) -> int:
    parted = [np.delete(weights, -1, a)[np.diff(bone, axis=a)].sum() for a, weights in enumerate(peer.links(link))]
    return int(sum(parted) - preference[bone].sum())


def stages(scan: Path, folder: Path) -> str:
    """Returns the name of the faster engine."""
    replies = [probe("stages", scan, folder) for _ in range(RUNS)]
    own = {stage: min(reply["seconds"][stage] for reply in replies) for stage in replies[0]["seconds"]}
    print(replies[0]["engine"], ", ".join(f"{stage} {seconds:.3f} s" for stage, seconds in own.items()), sep="\n")
    images = {stem: sitk.ReadImage(folder / f"{stem}.nii") for stem in ("input", "preference", "link", "cut")}
    volume, preference, link, bone = (sitk.GetArrayFromImage(image) for image in images.values())
    preference, link, bone = preference.astype(np.int32), link.astype(np.int32), bone > 0

    random = np.random.default_rng(0)
    for name, shape in TENSORS.items():
        network(folder, name, random.random(shape, np.float32), 5)
    seconds, engine = network(folder, "lean/network", volume[None], RUNS)
    row("segmentation network, as shipped", own["network"], engine, seconds)
    others, seconds = timed(lambda: peer.cut(preference, link))
    assert energy(others, preference, link) == energy(bone, preference, link)
    row("graph cut, built and solved", own["cut"], "PyMaxflow", seconds)
    row("a stroke, with its mesh", own["stroke"], "PyMaxflow", seconds)
    print(f"The graph takes {replies[0]['graph_bytes'] / 1e6:.0f} MB.")

    image, seconds = timed(lambda: peer.read(scan))
    row("reading", own["read"], "SimpleITK", seconds)
    peers: dict[str, tuple[str, Callable[[], object]]] = {
        "resample": ("SimpleITK", lambda: sitk.Resample(image, images["input"])),
        "components": ("SciPy", lambda: ndimage.label(bone)),
        "distance": ("SimpleITK", lambda: sitk.SignedMaurerDistanceMap(images["cut"])),
        "opening": ("SciPy", lambda: ndimage.binary_opening(bone, morphology.ball(2))),
        "surface": ("scikit-image", partial(measure.marching_cubes, preference.clip(-900).astype(np.float32), 0)),
    }
    for stage, (library, work) in peers.items():
        row(stage, own[stage], library, timed(work)[1])
    return engine


def whole(name: str, scan: Path, engine: str, folder: Path) -> tuple[float, float]:
    seconds, gigabytes = process(sys.executable, peer.__file__, scan, engine)
    same = process(BINARY, "--device", "cpu", "probe", "peer", scan)
    plan = process(BINARY, "--device", "cpu", "plan", scan, "-o", folder / "whole", "--force")
    assert json.loads((folder / "whole/report.json").read_text())["implants"], f"{name} has no defect"
    row(f"{name}: the peer's stages", same[0], "peer.py", seconds)
    row(f"{name}: their memory", same[1], "peer.py", gigabytes, "GB")
    row(f"{name}: all of plan, in {plan[1]:.2f} GB", plan[0], "peer.py", seconds)
    return plan


def edits(scan: Path, engine: str) -> None:
    """The peer has no edits, so each stands beside its whole run."""
    seconds, _ = process(sys.executable, peer.__file__, scan, engine)
    replies = [probe("edits", scan) for _ in range(RUNS)]
    length_mm, width_mm, _ = replies[0]["size_mm"]
    for name in replies[0]["seconds"]:
        own = min(reply["seconds"][name] for reply in replies)
        row(f"{length_mm:.0f} × {width_mm:.0f} mm: {name}", own, "peer.py", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path, help="a folder with one uncompressed DICOM series of an intact head")
    parser.add_argument("defect", type=Path, help="a NIfTI CT of a head with a defect")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        series = scans.with_defect(args.series, folder / "cut", scans.ROUND_HOLE)
        fine = scans.refined(args.defect, folder / "fine.nii.gz")
        engine = stages(series, folder)
        whole("series", series, engine, folder)
        small, large = whole("defect", args.defect, engine, folder), whole("0.4 mm", fine, engine, folder)
        voxels = sitk.ReadImage(fine).GetNumberOfPixels() / sitk.ReadImage(args.defect).GetNumberOfPixels()
        seconds, memory = np.divide(large, small)
        print(f"At {voxels:.0f} times the voxels, plan takes {seconds:.1f} × the time and {memory:.1f} × the memory.")
        edits(scans.with_defect(args.series, folder / "large", scans.HEMICRANIECTOMY), engine)


if __name__ == "__main__":
    main()
