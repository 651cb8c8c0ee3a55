"""One command a model: makes its data if need be, trains for a time budget, and exports."""

import argparse
import copy
import shutil
from pathlib import Path

import torch
from torch import nn

from .fit import fit
from .recipes import RECIPES
from .tasks import shape

ROOT = Path(__file__).parent.parent
BUNDLED = ROOT / "assets/models"
FRESH_RATE = 0.012


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("what", choices=[*RECIPES, "shape"])
    parser.add_argument("--data", type=Path, help="the public data, needed until the work folder has been made from it")
    parser.add_argument(
        "--work", type=Path, default=ROOT / "training/work", help="for the data as arrays, and the results"
    )
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/calvaria", help="finds the skulls' poses")
    parser.add_argument("--minutes", type=float, default=30, help="the budget; 0 only exports")
    parser.add_argument(
        "--rate", type=float, help="the peak learning rate; by default, a resumed run has less than a fresh one"
    )
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--fresh", action="store_true", help="start from random weights")
    parser.add_argument("--warm-up", action="store_true", help="under cross-entropy, for a published method")
    parser.add_argument("--width", type=int, help="of a fresh network")
    parser.add_argument("--depth", type=int, help="of a fresh U-Net")
    parser.add_argument(
        "--checkpoints", action="store_true", help="read and write PyTorch files, where ONNX is not installed"
    )
    return parser.parse_args()


def make_data(args: argparse.Namespace, with_atlas: bool) -> None:
    from . import atlas, prepare

    if not (args.work / "scans").exists():
        prepare.masks(args.data, args.work)
        prepare.scans(args.data, args.work)
    if with_atlas and not (args.work / "holed-vaults").exists():
        atlas.build(args.work, args.binary)


def resume(network: nn.Module, path: Path) -> None:
    if path.suffix == ".pt":
        network.load_state_dict(torch.load(path, torch.get_default_device()))
    else:
        from . import export

        export.read_network(network, path)


def save(network: nn.Module, path: Path) -> None:
    if path.suffix == ".pt":
        torch.save(network.state_dict(), path)
    else:
        from . import export

        first = next(network.parameters())
        export.write_network(copy.deepcopy(network), [1, first.shape[1], *[32] * (first.dim() - 2)], path)


def fit_shape(args: argparse.Namespace, folder: Path) -> None:
    from . import export

    export.write_arrays(shape.fit(args.work, args.minutes if args.what == "shape" else 4), folder / "shape.onnx")


def main() -> None:
    args = arguments()
    recipe = RECIPES.get(args.what, RECIPES["fine"])
    if args.data:
        make_data(args, with_atlas=recipe.model in ("vault", "bayat"))
    torch.set_default_device(args.device)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True

    # The result is a whole model folder, which starts as a copy of the bundled one.
    folder = args.work / "models" / recipe.model
    if not folder.exists():
        shutil.copytree(BUNDLED / recipe.model, folder)
    if args.what == "shape" or (args.what == "fine" and not (args.work / "surface.npz").exists()):
        fit_shape(args, folder)
    if args.what == "shape":
        return

    size = {name: value for name in ("width", "depth") if (value := getattr(args, name))}
    networks = nn.ModuleDict(recipe.networks(**size))
    for stem, network in networks.items():
        # Weights that came back from a machine without ONNX are the newest file.
        files = [path for path in (folder / f"{stem}.onnx", folder / f"{stem}.pt") if path.exists()]
        if not args.fresh:
            resume(network, max(files, key=lambda path: path.stat().st_mtime))
        network.to(
            memory_format=torch.channels_last_3d if next(network.parameters()).dim() == 5 else torch.channels_last
        )

    def checkpoint() -> None:
        for stem, network in networks.items():
            save(network, folder / f"{stem}.{'pt' if args.checkpoints else 'onnx'}")

    if args.minutes:
        samples = recipe.samples(args.work)
        loss = recipe.warm_up_loss if args.warm_up and recipe.warm_up_loss else recipe.loss
        # A published loss only finishes what the warm-up has trained.
        finishing = recipe.warm_up_loss is not None and not args.warm_up
        rate = args.rate or FRESH_RATE * (1 if args.fresh else 0.05 if finishing else 0.5)
        fit(networks, lambda: loss(networks, samples), args.minutes, rate, checkpoint)
    else:
        checkpoint()
    print(f"The model is in {folder}.")


if __name__ == "__main__":
    main()
