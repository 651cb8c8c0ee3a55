"""From a scan to the skull's mesh and through the completion networks, as a researcher would write it in Python.

It runs Calvaria's own weights on the same crop and spacing: `python benches/peer.py SCAN onnxruntime|pytorch`.
It finds no pose, fits no surface model, and leaves the rim network out, so it does less than Calvaria does.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, special
from skimage import measure

import maxflow

ROOT = Path(__file__).parent.parent
RECIPES = {"lean/network": "segment", "vault/coarse": "coarse", "vault/rim": "rim", "vault/fine": "fine"}
Network = Callable[[np.ndarray], np.ndarray]


def onnxruntime(name: str) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(ROOT / f"assets/models/{name}.onnx", options)
    return lambda batch: session.run(None, {"input": batch})[0]


def pytorch(name: str) -> Network:
    """Channels last, with its norms folded."""
    import torch

    sys.path.insert(0, str(ROOT))
    from training import export, recipes

    model, stem = name.split("/")
    network = recipes.RECIPES[RECIPES.get(name, model)].networks()[stem]
    export.read_network(network, ROOT / f"assets/models/{name}.onnx")
    first = next(network.parameters())
    layout = torch.channels_last_3d if first.dim() == 5 else torch.channels_last
    # In training mode with frozen norms, each unit folds its norm into its convolution.
    network.train().requires_grad_(False).to(memory_format=layout)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d | torch.nn.BatchNorm3d):
            module.eval()
    return lambda batch: network(torch.from_numpy(batch).contiguous(memory_format=layout)).numpy()


ENGINES = {"onnxruntime": onnxruntime, "pytorch": pytorch}


def read(scan: Path) -> sitk.Image:
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(scan)) if scan.is_dir() else scan)


def around(image: sitk.Image, mask: np.ndarray, margin_mm: float, spacing_mm: float) -> sitk.Image:
    """The image around a mask of its voxels, on cubic voxels, in sizes that the networks take."""
    spans = [np.flatnonzero(mask.any(axes))[[0, -1]] for axes in ((0, 1), (0, 2), (1, 2))]
    margin = margin_mm / np.array(image.GetSpacing())
    low, high = np.transpose(spans) + [-margin, margin]
    low, high = low.clip(0), np.minimum(high, image.GetSize())
    size = (np.ceil((high - low) * image.GetSpacing() / spacing_mm / 8) * 8).astype(int).tolist()
    origin = image.TransformContinuousIndexToPhysicalPoint(low.tolist())
    grid = origin, [spacing_mm] * 3, image.GetDirection()
    return sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *grid, 0, sitk.sitkFloat32, True)


def links(link: np.ndarray) -> list[np.ndarray]:
    return [np.minimum(link, np.roll(link, -1, axis)) for axis in range(3)]


def cut(preference: np.ndarray, link: np.ndarray) -> np.ndarray:
    graph = maxflow.Graph[int](preference.size, 3 * preference.size)
    nodes = graph.add_grid_nodes(preference.shape)
    for axis, weights in enumerate(links(link)):
        structure = np.zeros((3, 3, 3))
        structure[tuple(1 + (a == axis) for a in range(3))] = 1
        graph.add_grid_edges(nodes, weights, structure, symmetric=True)
    graph.add_grid_tedges(nodes, preference.clip(min=0), (-preference).clip(min=0))
    graph.maxflow()
    return ~graph.get_grid_segments(nodes)


def largest(mask: np.ndarray) -> np.ndarray:
    labels = ndimage.label(mask)[0]
    return labels == np.bincount(labels[mask], minlength=1).argmax()


def skull_of(scan: Path, load: Callable[[str], Network]) -> tuple[sitk.Image, int]:
    image = read(scan)
    head = around(image, sitk.GetArrayViewFromImage(image) > 280, 4, 0.8)
    del image
    hu = sitk.GetArrayViewFromImage(head)
    background, bone, edge = load("lean/network")((hu.clip(-1000, 3000)[None, None] + 1000) / 1000)[0, :3]
    odds, smoothness = (bone - background).clip(-12.7, 12.7), -special.log_expit(edge.clip(-12.7))
    del background, bone, edge
    inside = largest(cut((100 * odds).astype(np.int32), (15 * smoothness).astype(np.int32)))
    triangles = measure.marching_cubes(np.where(inside, odds.clip(0.5), odds.clip(max=-0.5)), 0)[1]
    skull = sitk.GetImageFromArray(inside.astype(np.uint8))
    skull.CopyInformation(head)
    return skull, len(triangles)


def complete(skull: sitk.Image, load: Callable[[str], Network]) -> np.ndarray:
    """Runs both networks on tensors of their usual sizes. Channels that need the surface model repeat the skull."""
    voxels = np.argwhere(sitk.GetArrayViewFromImage(skull)[::4, ::4, ::4])[:, ::-1] * 4.0
    vault = voxels[voxels[:, 2] > voxels[:, 2].max() - 90]
    middle = (vault.min(0) + vault.max(0)) / 2 - [0, 0, 45]
    origin = np.array(skull.TransformContinuousIndexToPhysicalPoint(middle.tolist())) - [90, 120, 90]
    grid = sitk.Transform(), sitk.sitkLinear, origin.tolist(), [2.5] * 3
    coarse = sitk.Resample(skull, [72, 96, 72], *grid, outputPixelType=sitk.sitkFloat32)
    bone = sitk.GetArrayFromImage(coarse)
    holes = load("vault/coarse")(np.stack([bone, bone[..., ::-1], ndimage.gaussian_filter(bone, 2)])[None])[0, 0]
    box = around(coarse, largest(holes >= min(holes.max(), 0)), 10, 1)
    near = sitk.GetArrayFromImage(sitk.Resample(skull, box, outputPixelType=sitk.sitkFloat32))
    return load("vault/fine")(np.stack([near] * 5)[None])


if __name__ == "__main__":
    skull, triangles = skull_of(Path(sys.argv[1]), ENGINES[sys.argv[2]])
    print(f"{triangles} triangles, and a fine output of {complete(skull, ENGINES[sys.argv[2]]).shape}")
