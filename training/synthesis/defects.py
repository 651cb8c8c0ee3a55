"""Surgical defects, in the atlas frame. Each is a function that gives how far points lie outside it, in mm."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import choice, choices, gauss, randint, random, uniform

import torch
from torch import Tensor
from torch.nn import functional as F

from . import chart
from .fields import log_uniform, nod, rotation

Cutter = Callable[[Tensor], Tensor]
VAULT_MM = 76.0
# How much lower than any other a suboccipital defect may reach.
SUBOCCIPITAL_DROP_MM = 18.0


def towards(azimuth_degrees: float, elevation_degrees: float) -> Tensor:
    """Azimuth runs from the front to the patient's left."""
    azimuth, elevation = math.radians(azimuth_degrees), math.radians(elevation_degrees)
    return torch.tensor(
        [math.sin(azimuth) * math.cos(elevation), -math.cos(azimuth) * math.cos(elevation), math.sin(elevation)]
    )


def outline(length_mm: float, width_mm: float) -> tuple[Tensor, Tensor]:
    """A flap's radius at even angles, curved or with straight cuts between burr holes, and the holes' centres."""
    angle = torch.linspace(-math.pi, math.pi, 181)
    radius = 1 / torch.hypot(angle.cos() / length_mm, angle.sin() / width_mm)
    roughness = choice([0.04, 0.1, 0.16])
    radius *= 1 + sum(gauss(0, roughness / k) * (k * angle + uniform(0, 7)).cos() for k in range(2, randint(4, 12)))
    count = randint(4, 8)
    corners = ((torch.arange(count) + 0.5 * torch.rand(count)) * 180 / count).long()
    points = torch.stack([angle.cos(), angle.sin()], 1) * radius[:, None]
    if random() < 0.25:
        start, edge = points[corners], points[corners].roll(-1, 0) - points[corners]
        normal = torch.stack([edge[:, 1], -edge[:, 0]], 1)
        radius = radius / (points @ (normal / (normal * start).sum(1, keepdim=True)).T).amax(1).clamp(min=1)
    return radius, points[corners][: choice([0, 0, 0, 1, count])]


def flap(site: Tensor, length_mm: float, width_mm: float, turn_degrees: float) -> Cutter:
    """A craniectomy whose walls converge on a point at or behind the vault's centre."""
    level = F.normalize(torch.linalg.cross(torch.tensor([0, 0.01, 1]), site), dim=0)
    upright, turn = torch.linalg.cross(site, level), math.radians(gauss(0, turn_degrees))
    axes = torch.stack(
        [level * math.cos(turn) + upright * math.sin(turn), upright * math.cos(turn) - level * math.sin(turn), site]
    )
    radius, burr_holes = outline(length_mm, width_mm)
    behind = choice([0, 0, uniform(-20, 30), uniform(0, 300) if length_mm < 45 else 0])
    burr_mm = uniform(3.5, 7)

    def outside(points: Tensor) -> Tensor:
        u, v, height = (points @ axes.T).unbind(-1)
        across = torch.hypot(u, v).clamp(min=1e-3)
        along = torch.atan2(across, height + behind) * (VAULT_MM + behind)
        index = (torch.atan2(v, u) / math.tau + 0.5) * 180
        below = index.long().clamp(max=179)
        distance = along - torch.lerp(radius[below], radius[below + 1], index - below)
        for x, y in burr_holes:
            distance = distance.minimum(torch.hypot(u * along / across - x, v * along / across - y) - burr_mm)
        return distance.maximum(-height)  # Walls that are nearly parallel would cut the far side too.

    return outside


def box(axes: Tensor, half_mm: float, front_mm: float, floor_mm: float) -> Cutter:
    """Open to the back and the top, with drill holes at its corners."""
    middle_mm = gauss(0, 4)
    drill_mm = choice([0, uniform(3, 7), uniform(3, 7)])

    def outside(points: Tensor) -> Tensor:
        x, y, z = (points @ axes).unbind(-1)
        x = (x - middle_mm).abs() - half_mm
        return x.maximum(front_mm - y).minimum(torch.hypot(x, y - front_mm) - drill_mm).maximum(floor_mm - z)

    return outside


def skullfix() -> Cutter:
    """SkullFix's box is square to the scanner, in which heads nod by some 12°."""
    return box(rotation(3.5) @ nod(gauss(0, 12)), uniform(34, 45), uniform(6, 26), uniform(20, 38))


def any_box() -> Cutter:
    return box(rotation(60), uniform(20, 46), uniform(0, 35), uniform(12, 48))


def any_flap() -> Cutter:
    size = log_uniform(9, 55)
    site = towards(uniform(-180, 180), math.degrees(math.asin(uniform(-0.25, 1))))
    return flap(site, size * uniform(1, 1.35), size, 90)


def side() -> int:
    return choice([-1, 1])


def hemicraniectomy() -> Cutter:
    return flap(towards(side() * gauss(92, 10), gauss(22, 8)), uniform(48, 78), uniform(34, 56), 10)


def bifrontal() -> Cutter:
    return flap(towards(gauss(0, 8), gauss(22, 8)), uniform(38, 72), uniform(22, 42), 5)


def fronto_orbital() -> Cutter:
    return flap(towards(side() * gauss(27, 10), gauss(0, 8)), uniform(12, 32), uniform(16, 34), 25)


def temporal() -> Cutter:
    return flap(towards(side() * gauss(80, 18), gauss(-5, 8)), uniform(12, 38), uniform(11, 28), 25)


def occipital() -> Cutter:
    return flap(towards(gauss(180, 25), gauss(-8, 14)), uniform(18, 45), uniform(15, 32), 25)


def suboccipital() -> Cutter:
    """It may join the foramen magnum."""
    return flap(towards(gauss(180, 20), gauss(-38, 8)), uniform(15, 35), uniform(13, 28), 25)


def vertex() -> Cutter:
    return flap(towards(uniform(-180, 180), uniform(60, 90)), uniform(12, 55), uniform(12, 48), 90)


def bilateral() -> Cutter:
    """Two flaps that face each other, so that neither has a mirror image."""
    azimuth, elevation, size_mm = gauss(88, 14), gauss(24, 8), uniform(25, 52)
    left, right = (
        flap(towards(sign * gauss(azimuth, 5), elevation), size_mm * uniform(1, 1.4), size_mm, 10) for sign in (1, -1)
    )
    return lambda points: left(points).minimum(right(points))


def near_total() -> Cutter:
    """Most of the vault, across the midline."""
    return flap(towards(uniform(-180, 180), uniform(50, 90)), uniform(75, 110), uniform(65, 95), 90)


# Each kind with how often it is drawn.
KINDS: dict[Callable[[], Cutter], float] = {
    hemicraniectomy: 2,
    bifrontal: 1.3,
    fronto_orbital: 1.8,
    temporal: 0.8,
    occipital: 1.1,
    suboccipital: 0.4,
    vertex: 0.8,
    any_flap: 2.6,
    skullfix: 2,
    any_box: 0.5,
    bilateral: 0.7,
    near_total: 0.7,
}


@dataclass
class Defect:
    outside: Cutter
    depth_mm: float
    """How far under the outer table the cut reaches: into the orbital roof, but not to the base's middle."""
    floor_mm: float
    taper_mm: float
    """Over what width a healed edge thins; zero for a fresh cut."""
    lip: float
    """Where in the wall a healed edge ends, from 0 at the outer table to 1 at the inner."""
    power: float

    @staticmethod
    def random(kind: Callable[[], Cutter] | None = None) -> "Defect":
        cutter = kind or choices(list(KINDS), list(KINDS.values()))[0]
        taper_mm = log_uniform(2.5, 12) if random() < 0.35 else 0
        floor_mm = uniform(-35, -22) - (SUBOCCIPITAL_DROP_MM if cutter is suboccipital else 0)
        return Defect(cutter(), uniform(18, 38), floor_mm, taper_mm, uniform(0.2, 1), uniform(0.4, 1))

    def beside(self, points: Tensor) -> Tensor:
        """How far points lie outside the outline. The vault reaches lower at the back than over the orbits."""
        floor = self.floor_mm - 0.25 * (points[..., 1] + 20).clamp(min=0)
        return self.outside(points).maximum(floor - points[..., 2])

    def kept_mm(self, points: Tensor, outer: Tensor, thickness: Tensor) -> Tensor:
        """Positive where bone remains. `outer` and `thickness` describe the whole vault on each point's ray."""
        return self.kept_at(self.beside(points), outer - points.norm(dim=-1), thickness)

    def kept_at(self, beside: Tensor, depth: Tensor, thickness: Tensor) -> Tensor:
        """The same from how far points lie outside the outline, and under the outer table."""
        kept = beside
        if self.taper_mm:
            lost = 1 - (beside / self.taper_mm).clamp(0, 1) ** self.power
            wedge = (depth - lost * self.lip * thickness).minimum(thickness * (1 - lost * (1 - self.lip)) - depth)
            kept = beside.minimum(wedge.maximum(beside - self.taper_mm))
        return kept.maximum(depth - self.depth_mm)

    def rays(self, vault: Tensor, margin_mm: float) -> Tensor:
        """The pixels of a chart whose rays pass within a margin of the defect."""
        return self.beside_tables(vault).amin(0) < margin_mm + 0.7 * self.taper_mm

    def open_rays(self, vault: Tensor, margin_mm: float) -> Tensor:
        """The same for the part of the defect that takes the whole wall."""
        return self.beside_tables(vault).amax(0) < margin_mm

    def beside_tables(self, vault: Tensor) -> Tensor:
        outer, thickness = vault
        return self.beside(chart.directions(len(outer)) * torch.stack([outer, outer - thickness])[..., None])
