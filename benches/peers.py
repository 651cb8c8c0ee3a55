"""Times Calvaria beside its peers on one scan, in one run: `python benches/peers.py SCAN`."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnxruntime
import SimpleITK as sitk
from scipy import ndimage
from skimage import measure

import maxflow

ROOT = Path(__file__).parent.parent
MODELS = ROOT / "assets/models"
Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start, result = time.perf_counter(), work()
    return result, time.perf_counter() - start


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def row(name: str, own: float, peer_name: str, peer: float) -> None:
    print(f"{name:34} {own:7.3f} s   {peer_name:14} {peer:7.3f} s   {peer / own:6.1f} ×", flush=True)


def probe(binary: Path, *words: object) -> Any:
    return json.loads(
        subprocess.run(
            [binary, "--device", "cpu", "probe", *map(str, words)], check=True, stdout=subprocess.PIPE
        ).stdout
    )


def whole_process(binary: Path, *words: object) -> None:
    start, process = time.perf_counter(), subprocess.Popen([binary, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(f"calvaria {words[0]:25} {time.perf_counter() - start:7.3f} s   {usage.ru_maxrss / 1e6:.2f} GB", flush=True)


def read(scan: Path) -> sitk.Image:
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(scan)) if scan.is_dir() else scan)


def network(binary: Path, folder: Path, file: str, volume: np.ndarray) -> float:
    """Both on the same dense tensor, warm. Returns ONNX Runtime's seconds."""
    session = onnxruntime.InferenceSession(MODELS / file)
    expected, peer = min(
        (timed(lambda: session.run(None, {"input": volume[None]})[0]) for _ in range(2)), key=lambda run: run[1]
    )
    volume.tofile(folder / "in")
    reply = probe(binary, "network", MODELS / file, folder / "in", folder / "out", *volume.shape[:0:-1], "--runs", 2)
    assert np.abs(np.fromfile(folder / "out", np.float32) - expected.ravel()).max() < 1e-3 * np.abs(expected).max()
    row(f"{file}, dense", min(reply["seconds"].values()), "ONNX Runtime", peer)
    return peer


def cut(preference: np.ndarray, link: np.ndarray, own: np.ndarray) -> tuple[float, int]:
    """Builds and solves the same graph, checks that the two cuts have one energy, and returns the seconds and bytes."""
    pairs = [np.minimum(link, np.roll(link, -1, axis)) for axis in range(3)]

    def solve() -> tuple[np.ndarray, int]:
        before = resident_bytes()
        graph = maxflow.Graph[int](preference.size, 3 * preference.size)
        nodes = graph.add_grid_nodes(preference.shape)
        for axis, weights in enumerate(pairs):
            structure = np.zeros((3, 3, 3))
            structure[tuple(1 + (a == axis) for a in range(3))] = 1
            graph.add_grid_edges(nodes, weights, structure, symmetric=True)
        graph.add_grid_tedges(nodes, preference.clip(min=0), (-preference).clip(min=0))
        graph.maxflow()
        return ~graph.get_grid_segments(nodes), resident_bytes() - before

    def energy(bone: np.ndarray) -> int:
        parted = sum(np.delete(weights, -1, axis)[np.diff(bone, axis=axis)].sum() for axis, weights in enumerate(pairs))
        return int(parted - preference[bone].sum())

    (bone, size), seconds = timed(solve)
    assert energy(bone) == energy(own), (energy(bone), energy(own))
    return seconds, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path, help="a NIfTI file, or a folder that holds one DICOM series")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/calvaria")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        whole_process(args.binary, "plan", args.scan, "-o", folder / "whole")
        reply = probe(args.binary, "stages", args.scan, folder)
        own = reply["seconds"]
        print(reply["engine"], ", ".join(f"{stage} {seconds:.3f} s" for stage, seconds in own.items()), sep="\n")
        images = {stem: sitk.ReadImage(folder / f"{stem}.nii") for stem in ("input", "preference", "link", "cut")}
        volume, preference, link, bone = (sitk.GetArrayFromImage(image) for image in images.values())

        scan, seconds = timed(lambda: read(args.scan))
        row("reading", own["read"], "SimpleITK", seconds)
        row("resampling", own["resample"], "SimpleITK", timed(lambda: sitk.Resample(scan, images["input"]))[1])
        row(
            "segmentation network, as shipped",
            own["network"],
            "ONNX Runtime",
            network(args.binary, folder, "lean/network.onnx", volume[None]),
        )
        random = np.random.default_rng(0)
        network(args.binary, folder, "vault/coarse.onnx", random.random((3, 72, 96, 72), np.float32))
        network(args.binary, folder, "vault/fine.onnx", random.random((5, 104, 136, 64), np.float32))
        seconds, peer_bytes = cut(preference.astype(np.int64), link.astype(np.int64), bone > 0)
        row("graph cut, built and solved", own["cut"], "PyMaxflow", seconds)
        row("a stroke, with its mesh", own["stroke"], "PyMaxflow", seconds)
        print(f"graph: {reply['graph_bytes'] / 1e6:.0f} MB, and PyMaxflow's {peer_bytes / 1e6:.0f} MB")
        row("components", own["components"], "SciPy", timed(lambda: ndimage.label(bone))[1])
        row("distance", own["distance"], "SimpleITK", timed(lambda: sitk.SignedMaurerDistanceMap(images["cut"]))[1])
        row("opening", own["opening"], "SciPy", timed(lambda: ndimage.binary_opening(bone, iterations=2))[1])
        row(
            "surface",
            own["surface"],
            "scikit-image",
            timed(lambda: measure.marching_cubes(preference.clip(-900), 0))[1],
        )


if __name__ == "__main__":
    main()
