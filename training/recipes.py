"""What each training command makes: its networks, their files, its samples and its loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from .networks.bayat import completer, upsampler
from .networks.cutcnn import CutCnn
from .networks.lean import LeanUNet
from .tasks import bayat, coarse, fine, segment


@dataclass
class Recipe:
    model: str
    """The model folder that the networks belong to."""
    networks: Callable[..., dict[str, nn.Module]]
    """By file stem. Keyword arguments set their size."""
    samples: Callable[[Path], Any]
    loss: Callable[[nn.ModuleDict, Any], Tensor]
    rate: float = 0.012


def lean(stem: str, inputs: int, outputs: int, width: int = 16, depth: int = 4) -> dict[str, nn.Module]:
    return {stem: LeanUNet(inputs, outputs, [width * (level + 1) for level in range(depth)])}


RECIPES = {
    "segment": Recipe(
        "lean",
        partial(lean, "network", 1, 3),
        segment.Samples,
        lambda networks, samples: segment.calibrated_loss(networks["network"], samples),
    ),
    "cutcnn-3d": Recipe(
        "cutcnn-3d",
        lambda width=16, depth=3: {"network": CutCnn(3, width, depth)},
        segment.Samples,
        lambda networks, samples: segment.cutcnn_3d_loss(networks["network"], samples),
    ),
    "cutcnn-multiview": Recipe(
        "cutcnn-multiview",
        lambda width=16, depth=3: {view: CutCnn(2, width, depth) for view in segment.VIEWS},
        segment.Samples,
        segment.multiview_loss,
    ),
    "coarse": Recipe(
        "vault",
        partial(lean, "coarse", 3, 1),
        coarse.Samples,
        lambda networks, samples: coarse.loss(networks["coarse"], samples),
    ),
    "fine": Recipe(
        "vault",
        partial(lean, "fine", 5, 2, depth=3),
        fine.Samples,
        lambda networks, samples: fine.loss(networks["fine"], samples),
    ),
    "bayat": Recipe(
        "bayat",
        lambda width=16: {"coarse": completer(width), "upsampler": upsampler(width, bayat.ENLARGEMENT)},
        bayat.Samples,
        bayat.loss,
        rate=0.006,
    ),
}
