"""One command a model: makes its data if need be, trains for a time budget, and exports."""

import argparse
import math
from functools import partial
from itertools import islice
from pathlib import Path

import torch
from torch import nn

from . import export, feed
from .corpus import Split
from .fit import Objective, Pool, Run, Schedule, fit, seed_all, seeded
from .folder import Folder
from .recipes import RECIPES, Recipe
from .tasks import segment, shape

ROOT = Path(__file__).parent.parent
FRESH_RATE, RESUMED_RATE = 0.012, 0.004
# A published loss only finishes what the warm-up has trained.
FINISHING_RATE = 0.0006
VALIDATION_BATCHES = 40
# Where batches are used again, they are drawn from this many of the latest.
REPLAYED_BATCHES = 150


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
    parser.add_argument("--seed", type=int, default=0, help="of the first weights and of the samples")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--workers", type=int, default=0, help="processes that make the samples, as a GPU needs")
    parser.add_argument("--uses", type=int, default=1, help="of each batch, where making them is the slower part")
    parser.add_argument("--fresh", action="store_true", help="start from random weights")
    parser.add_argument(
        "--new-atlas", action="store_true", help="average the skulls anew, in place of the bundled mean"
    )
    parser.add_argument("--warm-up", action="store_true", help="under cross-entropy, for a published method")
    parser.add_argument("--shrink-mm", type=float, help="with `--minutes 0`: draws the bone's surfaces inwards")
    parser.add_argument("--width", type=int, help="of a fresh network")
    parser.add_argument("--depth", type=int, help="of a fresh U-Net")
    args = parser.parse_args()
    if args.shrink_mm and (args.what != "segment" or args.minutes):
        parser.error("--shrink-mm needs `segment` and `--minutes 0`")
    return args


def make_data(args: argparse.Namespace, with_atlas: bool) -> None:
    from . import atlas, prepare

    if not (args.work / "scans").exists():
        prepare.masks(args.data, args.work)
        prepare.scans(args.data, args.work)
    if with_atlas and not (args.work / "holed-vaults").exists():
        atlas.build(args.work, args.binary, args.new_atlas)


def build_networks(args: argparse.Namespace, recipe: Recipe, folder: Folder) -> nn.ModuleDict:
    size = {name: value for name in ("width", "depth") if (value := getattr(args, name))}
    networks = nn.ModuleDict(recipe.networks(**size))
    if not args.fresh:
        folder.read(networks)
    for network in networks.values():
        is_3d = next(network.parameters()).dim() == 5
        network.to(args.device, memory_format=torch.channels_last_3d if is_3d else torch.channels_last)
    return networks


def peak_rate(args: argparse.Namespace, recipe: Recipe) -> float:
    if args.rate:
        return float(args.rate)
    if args.fresh:
        return FRESH_RATE
    return FINISHING_RATE if recipe.warm_up_loss and not args.warm_up else RESUMED_RATE


def held_out_batches(args: argparse.Namespace, recipe: Recipe) -> list[object]:
    """The same in every run with as many workers, so that runs compare."""
    with seeded(0):
        samples = recipe.samples(args.work, Split.VALIDATION)
        return list(islice(feed.batches(samples.batch, args.workers, args.device), VALIDATION_BATCHES))


def train(args: argparse.Namespace, recipe: Recipe, networks: nn.ModuleDict, folder: Folder) -> None:
    run = Run(networks, args.work / "runs" / f"{args.what}.pt")
    loss = recipe.warm_up_loss if args.warm_up and recipe.warm_up_loss else recipe.loss
    held_out = held_out_batches(args, recipe)
    objective = Objective(feed.on_device(loss, args.device), held_out)
    best = math.inf if args.fresh else objective.validate(networks)
    print(f"The validation loss to beat is {best:.4f}.", flush=True)
    if run.path.exists() and not args.fresh:
        run.resume()
    # A resumed run must not see its first samples again.
    seed_all(args.seed + run.steps + 1)
    batches = feed.batches(recipe.samples(args.work, Split.TRAINING).batch, args.workers, args.device)
    pool = Pool(partial(next, batches), REPLAYED_BATCHES, args.uses)
    fit(run, objective, pool.draw, Schedule(args.minutes, peak_rate(args, recipe), args.fresh), best, folder.write)


def main() -> None:
    args = arguments()
    recipe = RECIPES["fine" if args.what == "shape" else args.what]
    if args.data:
        make_data(args, with_atlas=recipe.model in ("vault", "bayat"))
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    seed_all(args.seed)

    folder = Folder.in_work(args.work, recipe.model)
    if args.what in ("rim", "fine") and not (args.work / "surface.npz").exists():
        shape.adopt(args.work, export.read_arrays(folder.path / "shape.onnx"))
    if args.what == "shape":
        export.write_arrays(shape.train(args.work, args.minutes), folder.path / "shape.onnx")
        folder.stamp_version()
    else:
        networks = build_networks(args, recipe, folder)
        if args.minutes:
            train(args, recipe, networks, folder)
        else:
            if args.shrink_mm:
                segment.shrink(networks["network"], args.shrink_mm)
            folder.write(networks)
    print(f"The model is in {folder.path}.")


if __name__ == "__main__":
    main()
