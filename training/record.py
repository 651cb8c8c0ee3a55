"""Records what the Rust tests compare with: `python -m training.record`, after any change to a bundled network.

It holds ONNX Runtime's outputs for every bundled network, and the input tensors that training makes of one phantom.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from . import export, heads, surface
from .synthesis import chart, fields
from .synthesis.fields import step
from .tasks import coarse, fine, rim, segment, shape

ROOT = Path(__file__).parent.parent


def recording(values: Tensor, count: int, **more: Any) -> dict[str, Any]:
    # An odd stride that is no multiple of 3 or 5 visits every column of these tensors.
    every = next(n for n in range(max(values.numel() // count, 1), values.numel() + 1) if n % 2 and n % 3 and n % 5)
    return {"every": every, "values": [round(value, 4) for value in values.flatten()[::every].tolist()], **more}


def network(path: Path) -> dict[str, Any]:
    import onnxruntime  # After torch, whose conda-forge build needs its own C++ library to be the first loaded.

    session = onnxruntime.InferenceSession(path)
    dimensions = session.get_inputs()[0].shape
    planar = len(dimensions) == 4
    size = [64, 32, 2] if planar else [24, 16, 32]
    c, z, y, x = torch.meshgrid(*(torch.arange(n) for n in (dimensions[1], *size[::-1])), indexing="ij")
    waves = 1 + (0.31 * x + 0.17 * y + c).sin() * (0.23 * z - 0.11 * y).cos()
    output = torch.tensor(session.run(None, {"input": (waves.transpose(0, 1) if planar else waves[None]).numpy()})[0])
    return recording(output.transpose(0, 1), 100, size=size)


def inputs() -> dict[str, Any]:
    def bone(at: Tensor) -> Tensor:
        shell = ((at - torch.tensor([3, 0, 0])).norm(dim=-1) - 70).abs() - 3
        return step(-shell.maximum(18 - (at - torch.tensor([50, 0, 50])).norm(dim=-1)), 1.2)

    # As `coarse.Samples` blurs a head, at 1 mm.
    blurred = fields.blur(bone(fields.lattice([160] * 3, 1)), 0.62)
    shrunken = fields.sample(blurred, fields.lattice([64] * 3, 2.5) + 79.5)
    rays = F.normalize(chart.directions(), dim=-1)
    vault, points = (
        torch.stack([73 + 3 * rays[..., 0], 6 + rays[..., 1]]),
        fields.lattice([40] * 3, 1) + torch.tensor([45, 5, 45]),
    )
    return {
        "coarse": recording(coarse.inputs(shrunken, torch.full_like(shrunken, 0.25)) ** 2, 900),
        "fine": recording(
            fine.inputs(
                fine.heights_over(vault, points),
                bone(points),
                bone(fine.mirror_points(points, vault[0])),
                points[..., 2] / 300,
            ),
            700,
        ),
        "segment": recording(segment.normalise(torch.tensor([-3000, -1000, 0, 700, 3000, 9000])), 6),
    }


def bundled_surface() -> shape.Surface:
    """The components that the product reads stand in for the skulls."""
    arrays = export.read_arrays(ROOT / "assets/models/vault/shape.onnx")
    mean = torch.stack([arrays[f"{quantity}.mean"] for quantity in surface.QUANTITIES])
    model = shape.Surface([heads.Head(Path(), torch.eye(4), mean, torch.zeros_like(mean[0]).bool())])
    model.adopt(arrays)
    for quantity, part in zip(surface.QUANTITIES, model.models, strict=True):
        components = arrays[f"{quantity}.charts0"]
        part.residuals = components * len(components) ** 0.5
    return model


def on_the_chart() -> dict[str, Any]:
    """A lopsided vault with a hole, whose wall is measured a little way into the hole."""
    model = bundled_surface()
    x, y, z = chart.directions().unbind(-1)
    towards_hole = 0.8 * x + 0.6 * z
    hole = towards_hole > 0.88
    whole = model.means() + torch.stack([3 * (3 * y + x).sin() + 2 * x, (4 * z + 2 * x).cos()])
    has_wall = (z > -0.5) & (towards_hole < 0.9)
    measured = whole.where(has_wall, torch.nan)
    errors_mm = (3 * (towards_hole - 0.8)).clamp(min=0).expand_as(whole)
    vault, band_mm = model.span(measured, errors_mm, hole, without=[])
    return {
        "proposal": recording(vault * hole, 2000),
        "band": recording(band_mm * (towards_hole > 0.92), 1000),
        "rim": recording(rim.inputs(measured, hole, model.means()), 1200),
    }


if __name__ == "__main__":
    files = [path for path in sorted((ROOT / "assets/models").glob("*/*.onnx")) if path.stem != "shape"]
    networks = {f"{path.parent.name}/{path.name}": network(path) for path in files}
    (ROOT / "tests/data/recorded.json").write_text(
        json.dumps({"networks": networks, "inputs": inputs() | on_the_chart()}, separators=(",", ":")) + "\n"
    )
