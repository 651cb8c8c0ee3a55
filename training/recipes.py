"""What each training command makes: its networks, their files, its samples and its loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor, nn

from .corpus import Split
from .networks.bayat import completer, upsampler
from .networks.cutcnn import CutCnn
from .networks.lean import LeanUNet
from .tasks import bayat, coarse, fine, rim, segment


class Samples(Protocol):
    def batch(self) -> Any: ...


@dataclass
class Recipe:
    model: str
    """The model folder that the networks belong to."""
    networks: Callable[..., dict[str, nn.Module]]
    """By file stem. Keyword arguments set their size."""
    samples: Callable[[Path, Split], Samples]
    loss: Callable[[nn.ModuleDict, Any], Tensor]
    """Of one batch of the samples."""
    warm_up_loss: Callable[[nn.ModuleDict, Any], Tensor] | None = None
    """For a published loss that does not train well from random weights."""


def lean(
    stem: str, inputs: int, outputs: int, width: int = 16, depth: int = 4, sparse: bool = False
) -> dict[str, nn.Module]:
    return {stem: LeanUNet(3, inputs, outputs, [width * (level + 1) for level in range(depth)], sparse)}


def on_the_chart(width: int = 24, depth: int = 3) -> dict[str, nn.Module]:
    """Fresh weights correct nothing."""
    network = LeanUNet(2, rim.INPUTS, rim.OUTPUTS, [width * (level + 1) for level in range(depth)])
    for weight in network.head.parameters():
        nn.init.zeros_(weight)
    return {"rim": network}


def two_stages(width: int = 32) -> dict[str, nn.Module]:
    """The 2D network is half as wide, as in the authors' code."""
    return {"coarse": completer(width), "upsampler": upsampler(width // 2, bayat.ENLARGEMENT)}


RECIPES = {
    "segment": Recipe(
        "lean",
        partial(lean, "network", 1, 5, sparse=True),
        partial(segment.Samples, segment.FOR_LEAN),
        partial(segment.volume_loss, segment.cross_entropy),
    ),
    "cutcnn-3d": Recipe(
        "cutcnn-3d",
        lambda width=16, depth=3: {"network": CutCnn(3, width, depth)},
        partial(segment.Samples, segment.FOR_CUTCNN_3D),
        partial(segment.volume_loss, segment.dice),
        partial(segment.volume_loss, segment.cross_entropy),
    ),
    "cutcnn-multiview": Recipe(
        "cutcnn-multiview",
        lambda width=16, depth=3: {view: CutCnn(2, width, depth) for view in segment.VIEWS},
        partial(segment.Samples, segment.FOR_CUTCNN_MULTIVIEW),
        partial(segment.multiview_loss, segment.dice),
        partial(segment.multiview_loss, segment.cross_entropy),
    ),
    "coarse": Recipe(
        "vault",
        partial(lean, "coarse", 3, 1),
        coarse.Samples,
        coarse.loss,
    ),
    "rim": Recipe("vault", on_the_chart, rim.Samples, rim.loss),
    "fine": Recipe(
        "vault",
        partial(lean, "fine", 5, 2, depth=3),
        fine.Samples,
        fine.loss,
    ),
    "bayat": Recipe("bayat", two_stages, bayat.Samples, bayat.loss, bayat.warm_up_loss),
}
