"""Renders the bundled demo head from the skulls' mean shape: `python -m training.demo WORK assets/demo-head.nii.gz`."""

import random
import sys
from pathlib import Path

import torch
from torch import Tensor

from . import atlas, heads, prepare
from .synthesis import chart, defects, fields
from .synthesis.fields import step
from .synthesis.tissue import AIR_HU


def mean_bone(population: list[heads.Head], points: Tensor, vault: Tensor) -> Tensor:
    """How often each point is bone, once every skull and its mirror image have been warped onto the mean vault."""
    total, radius = torch.zeros(points.shape[:3]), points.norm(dim=-1)
    for head in population:
        shift = chart.smoothed((head.vault[:1] - vault[:1]).clamp(-6, 6), 4)
        total += fields.sample(
            head.bone, heads.voxels(points * (1 + chart.values(shift, points)[0] / radius)[..., None]), "zeros"
        )
    return (total + total.flip(2)) / (2 * 255 * len(population))


def render(work: Path) -> Tensor:
    population = [head for head in heads.load(work) if not head.unknown.any()]
    points = fields.lattice(heads.SHAPE, 1) + torch.tensor([0, 0, atlas.COARSE_RAISE_MM])
    vault = torch.stack([head.whole_vault for head in population]).mean(0)
    mean = fields.blur(mean_bone(population, points, vault), 0.6)
    # The face and the base vary more than the vault, so their mean is fainter.
    whole = step(mean - (0.47 - 0.24 * step(5 - points[..., 2], 50)), 0.25)
    # The squama is too thin to survive the mean, so the mean wall stands in for it.
    outer, thickness = chart.values(chart.smoothed(vault, 1), points)
    wall = step(thickness.clamp(3, 4) / 2 - (points.norm(dim=-1) - outer + thickness / 2).abs(), 1)
    whole = whole.maximum(wall * step(mean - 0.17, 0.06) * step(points[..., 1] + 55, 10) * step(points[..., 2] + 36, 6))
    defect = defects.Defect(
        defects.flap(defects.towards(72, 30), 44, 33, 0), depth_mm=25, floor_mm=-30, taper_mm=3, lip=0.7, power=0.6
    )
    bone = whole.minimum(step(defect.kept_mm(points, *chart.values(vault, points)), 1))

    head = step(chart.values(chart.smoothed(vault[:1], 3), points)[0] + 5 - points.norm(dim=-1), 1)
    head = step(fields.blur(head.maximum(step(fields.blur(whole, 4) - 0.03, 0.01)), 3) - 0.4, 0.13)
    density = 1500 - 850 * step(fields.blur(bone, 1.3) - 0.9, 0.15)
    return fields.blur(torch.lerp(AIR_HU + 1040 * head, density, bone), 0.5)


if __name__ == "__main__":
    random.seed(4)
    torch.manual_seed(0)
    lps_from_voxel = torch.eye(4)
    lps_from_voxel[:3, 3] = -heads.voxels(torch.zeros(3))
    # The lowest slices, which few of the scans reach, are left out. Steps of 8 HU halve the file.
    hu = (render(Path(sys.argv[1])) / 8).round().short()[14:] * 8
    lps_from_voxel[2, 3] += 14
    prepare.write(Path(sys.argv[2]), hu.numpy(), lps_from_voxel.numpy())
