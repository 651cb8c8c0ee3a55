"""A model folder, as the product loads it: `model.toml` and a file for each network."""

import copy
import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from . import export

BUNDLED = Path(__file__).parent.parent / "assets/models"


@dataclass
class Folder:
    path: Path

    @staticmethod
    def in_work(work: Path, model: str) -> "Folder":
        """It starts as a copy of the bundled model."""
        path = work / "models" / model
        if not path.exists():
            shutil.copytree(BUNDLED / model, path)
        return Folder(path)

    def read(self, networks: nn.ModuleDict) -> None:
        for stem, network in networks.items():
            export.read_network(network, self.path / f"{stem}.onnx")

    def write(self, networks: nn.ModuleDict) -> None:
        for stem, network in networks.items():
            first = next(network.parameters())
            example_shape = [1, first.shape[1], *[64] * (first.dim() - 2)]
            export.write_network(copy.deepcopy(network).cpu(), example_shape, self.path / f"{stem}.onnx")
        self.stamp_version()

    def stamp_version(self) -> None:
        """The version is a digest of the weights, so that a report names exactly the model that made it."""
        digest = hashlib.sha256()
        for path in sorted(self.path.glob("*.onnx")):
            digest.update(path.read_bytes())
        manifest = self.path / "model.toml"
        line = f'version = "{digest.hexdigest()[:8]}"'
        manifest.write_text(re.sub(r"(?m)^version = .*$", line, manifest.read_text()))
