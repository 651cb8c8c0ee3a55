"""A model folder, as the product loads it: `model.toml` and a file for each network."""

import copy
import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

BUNDLED = Path(__file__).parent.parent / "assets/models"


@dataclass
class Folder:
    path: Path
    with_onnx: bool = True
    """Without ONNX, weights are written as PyTorch files, which another machine exports."""

    @staticmethod
    def in_work(work: Path, model: str, with_onnx: bool) -> "Folder":
        """It starts as a copy of the bundled model."""
        path = work / "models" / model
        if not path.exists():
            shutil.copytree(BUNDLED / model, path)
        return Folder(path, with_onnx)

    def read(self, networks: nn.ModuleDict) -> None:
        for stem, network in networks.items():
            # Weights that came back from a machine without ONNX are the newest file.
            files = [self.path / f"{stem}.{suffix}" for suffix in ("onnx", "pt")]
            newest = max((path for path in files if path.exists()), key=lambda path: path.stat().st_mtime)
            if newest.suffix == ".pt":
                network.load_state_dict(torch.load(newest, torch.get_default_device()))
            else:
                from . import export

                export.read_network(network, newest)

    def write(self, networks: nn.ModuleDict) -> None:
        for stem, network in networks.items():
            if self.with_onnx:
                from . import export

                first = next(network.parameters())
                example_shape = [1, first.shape[1], *[32] * (first.dim() - 2)]
                export.write_network(copy.deepcopy(network), example_shape, self.path / f"{stem}.onnx")
            else:
                torch.save(network.state_dict(), self.path / f"{stem}.pt")
        if self.with_onnx:
            self.stamp_version()

    def stamp_version(self) -> None:
        """The version is a digest of the weights, so that a report names exactly the model that made it."""
        digest = hashlib.sha256()
        for path in sorted(self.path.glob("*.onnx")):
            digest.update(path.read_bytes())
        manifest = self.path / "model.toml"
        line = f'version = "{digest.hexdigest()[:8]}"'
        manifest.write_text(re.sub(r"(?m)^version = .*$", line, manifest.read_text()))
