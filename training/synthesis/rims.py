"""What the rays from the vault's centre measure at the rim of a defect, which may be slanted, rounded or healed."""

from functools import cache
from random import choice, gauss, random, randrange, uniform

import torch
from torch import Tensor

from . import chart, fields
from .defects import Defect
from .fields import log_uniform

# The depths at which a ray is tested, from 0 at the outer table to 1 at the inner.
DEPTHS = torch.linspace(0, 1, 25)[:, None]
# The shares of the rims that have healed, and of the holes in which some bone lies out of place.
HEALED_SHARE, STRAY_SHARE = 0.6, 0.3
# The share of the healed rims that stand for one that was segmented from a CT.
DRAWN_IN_SHARE = 0.6
# No edge has thinned further than this from the outline.
WIDEST_TAPER_MM = 18.0


@cache
def noise(sigma_pixels: float) -> Tensor:
    """A smooth random field of unit variance, much wider than a chart."""
    return fields.noise([1, 4 * chart.SIZE, 4 * chart.SIZE], 1.6 * sigma_pixels)[0]


def waves(sigma_pixels: float) -> Tensor:
    """A chart of that noise. Cutting it out is far quicker than making it."""
    y, x = (randrange(3 * chart.SIZE) for _ in range(2))
    return choice([-1, 1]) * noise(sigma_pixels)[y : y + chart.SIZE, x : x + chart.SIZE]


def recession_mm(near: Tensor, is_healed: bool) -> Tensor:
    """How far the edge has drawn back from the outline, at each depth of the rays `near` it."""
    usual_mm = log_uniform(1.2, 13) if is_healed else log_uniform(0.02, 0.5)
    unevenness = uniform(-0.2, 0.45)
    taper_mm = (usual_mm * (max(unevenness, 0) * waves(8)[near]).exp()).clamp(max=WIDEST_TAPER_MM)
    lip = (gauss(0.55, 0.28) + max(unevenness, 0) / 2 * waves(10)[near]).clamp(0.02, 0.98)
    from_lip = ((lip - DEPTHS) / lip).maximum((DEPTHS - lip) / (1 - lip))
    # A power of one makes a wedge, and two a rounded edge.
    return taper_mm * from_lip ** log_uniform(0.8, 2.8)


def lost_shares(kept_mm: Tensor) -> Tensor:
    """The shares of the wall that are gone on its outside and on its inside, given a field that is positive in bone."""
    above, below = kept_mm[:-1], kept_mm[1:]
    lost = 1 - (above.maximum(below) / (above - below).abs().clamp(min=1e-6)).clamp(0, 1)
    is_outside = torch.arange(len(lost))[:, None] < kept_mm.argmax(0)
    return torch.stack([(lost * is_outside).mean(0), (lost * ~is_outside).mean(0)])


def rounding_mm(kept_mm: Tensor, is_healed: bool) -> Tensor:
    """What the outer radius and the thickness lose where smoothing takes the corner between a table and the edge."""
    width_mm = log_uniform(0.3, 1.5 if is_healed else 0.8)
    outer, inner = uniform(0.2, 0.8) * (-kept_mm[[0, -1]].abs() / width_mm).exp()
    return torch.stack([outer, outer + inner])


def drawn_in_mm(lost: Tensor) -> Tensor:
    """What the outer radius and the thickness lose where a segmentation draws both tables in towards an edge."""
    nearness = chart.blurred(lost, choice([0.8, 1.1, 1.5])) * uniform(0.3, 1.5)
    return torch.stack([nearness, nearness * uniform(1.6, 2.8)])


def stray_bone(vault: Tensor) -> Tensor:
    """Patches off the contour, such as sunken fragments, calcified dura or the base behind an opening."""
    offset_mm = -log_uniform(2, 25) if random() < 0.85 else log_uniform(3, 15)
    outer = vault[0] + offset_mm * (1 + 0.3 * waves(5)) + uniform(0, 0.5) * waves(1)
    thickness = log_uniform(1, 8) * (0.4 * waves(2)).exp()
    return torch.stack([outer, thickness]).where(waves(choice([2, 3, 5])) > uniform(-0.5, 1.5), torch.nan)


def remaining(vault: Tensor, defect: Defect) -> tuple[Tensor, Tensor]:
    """The wall that each ray meets, or NaN, and the share of its own wall that it has lost. `vault` has no gaps."""
    beside_mm = defect.beside_tables(vault) + uniform(0.05, 0.3) * torch.randn_like(vault)
    near = (beside_mm.amin(0) < WIDEST_TAPER_MM) & (beside_mm.amax(0) > 0)
    at_outer, at_inner = beside_mm[:, near]
    is_healed = random() < HEALED_SHARE
    kept_mm = at_outer.lerp(at_inner, DEPTHS) - recession_mm(near, is_healed)
    lost_outside, lost_inside = lost_shares(kept_mm)

    lost = (beside_mm.amax(0) <= 0).float()
    lost[near] = lost_outside + lost_inside
    losses_mm = torch.zeros_like(vault)
    losses_mm[:, near] = torch.stack([lost_outside, lost[near]]) * vault[1, near] + rounding_mm(kept_mm, is_healed)
    if is_healed and random() < DRAWN_IN_SHARE:
        losses_mm += drawn_in_mm(lost)
    # A ray can miss a sliver.
    wall = vault - losses_mm
    has_bone = (lost == 0) | ((lost < 0.999) & (wall[1] > uniform(0.2, 0.8)))
    behind = stray_bone(vault) if random() < STRAY_SHARE else torch.nan
    return wall.where(has_bone, behind), lost
