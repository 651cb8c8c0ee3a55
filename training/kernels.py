"""Checks and times the product's kernels against PyTorch, by layer and by network: `python -m training.kernels`."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from . import export
from .folder import BUNDLED
from .recipes import RECIPES

RUNS = 3
# Of the largest output. It allows for 16-bit products.
TOLERANCE = 1e-2


def layer_file(layer: nn.Module, inputs: int) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "layer.onnx"
        export.write_network(layer, [1, inputs, 8, 8, 8], path)
        return path.read_bytes()


def cases(models: Path, side: int) -> Iterator[tuple[str, nn.Module, bytes, Tensor]]:
    for width, shrink in ((16, 1), (32, 2), (64, 4)):
        layers = {
            "3×3×3": nn.Conv3d(width, width, 3, padding=1, bias=False),
            "stride 2": nn.Conv3d(width, 2 * width, 2, 2, bias=False),
            "transposed": nn.ConvTranspose3d(width, 16, 2, 2, bias=False),
        }
        for name, layer in layers.items():
            assert isinstance(layer, nn.Conv3d | nn.ConvTranspose3d)
            yield (
                f"{name}, {width} channels",
                layer,
                layer_file(layer, width),
                torch.rand(1, width, *[side // shrink // (1 + layer.transposed)] * 3),
            )
    for recipe in RECIPES.values():
        for stem, network in recipe.networks().items():
            path = models / recipe.model / f"{stem}.onnx"
            export.read_network(network, path)
            first = next(network.parameters())
            shape = (1, first.shape[1], side, side, side) if first.dim() == 5 else (side, first.shape[1], side, side)
            yield f"{recipe.model}/{stem}", network.eval(), path.read_bytes(), torch.rand(shape)


@torch.no_grad()
def peer_seconds(network: nn.Module, batch: Tensor) -> float:
    """On a GPU: cuDNN in half precision, channels last. Like the product's time, it includes both transfers."""
    device, precision = ("cuda", torch.half) if torch.cuda.is_available() else ("cpu", torch.float)
    network, times = network.to(device, precision), []
    layout = torch.channels_last_3d if batch.dim() == 5 else torch.channels_last
    for _ in range(RUNS):
        start = time.perf_counter()
        network(batch.to(device, precision, memory_format=layout)).float().cpu()
        times.append(time.perf_counter() - start)
    return min(times)


def own(binary: Path, device: str, kernel: str | None, file: bytes, batch: Tensor) -> tuple[np.ndarray, Any]:
    """The product's output by channel, z, y and x, and its account of the run."""
    volume = batch[0] if batch.dim() == 5 else batch.transpose(0, 1)
    with tempfile.TemporaryDirectory() as folder:
        network, source, result = (Path(folder) / name for name in ("network.onnx", "input", "output"))
        network.write_bytes(file)
        volume.contiguous().numpy().tofile(source)
        command = [
            binary.resolve(),
            "--device",
            device,
            "probe",
            "network",
            network,
            source,
            result,
            *volume.shape[:0:-1],
            "--runs",
            RUNS,
            *(["--kernel", kernel] if kernel else []),
        ]
        reply = json.loads(subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout)
        return np.fromfile(result, np.float32), reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("calvaria"))
    parser.add_argument("--models", type=Path, default=BUNDLED, help="the folder of the model folders")
    parser.add_argument("--device", default="gpu", choices=["gpu", "cpu"])
    parser.add_argument("--kernel", choices=["direct", "tiled", "matrix"], help="in place of the fastest")
    parser.add_argument("--side", type=int, default=160, help="of the input, a multiple of 32")
    args, wrong = parser.parse_args(), []
    torch.backends.cudnn.benchmark = True
    for name, network, file, batch in cases(args.models, args.side):
        with torch.no_grad():
            expected = network(batch).transpose(0, 1).flatten().numpy()
        output, reply = own(args.binary, args.device, args.kernel, file, batch)
        seconds, flops, engine = min(reply["seconds"].values()), reply["flops"], reply["engine"]
        error, peer = float(np.abs(output - expected).max() / np.abs(expected).max()), peer_seconds(network, batch)
        print(
            f"{name:28} error {error:.0e}  {1000 * seconds:8.1f} ms  {flops / seconds / 1e9:6.0f} GFLOP/s"
            f"  {reply['gpu_bytes'] / seconds / 1e9:5.0f} GB/s  {peer / seconds:5.2f} × PyTorch  {engine}"
        )
        wrong += [name] * (not error < TOLERANCE or not engine.lower().startswith(args.device))
    if wrong:
        raise SystemExit(f"Wrong, or not run on the {args.device}: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
