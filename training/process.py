"""The Gaussian process of one quantity, with the parameters that are fitted, and the arrays that the product reads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from . import surface
from .synthesis import chart

STORED_SIZE, RANK, TABLE_SIZE = 64, 80, 2048
LENGTHS_MM = (4.0, 9.0, 20.0, 45.0, 110.0)
# In mm². No mask places a table more exactly.
LEAST_VARIANCE = 0.004
# The standard deviations of a pose's errors. Symmetry holds it from side to side.
POSE_SHIFTS_MM, POSE_SCALE, POSE_NOD_RADIANS = (0.45, 2.25, 6.0), 0.045, 0.045
# The same for the vertex's height, of which the bone under the vault's widest part says little.
CROWN_MM = 3.0


def resized(charts: Tensor, size: int) -> Tensor:
    return F.interpolate(
        charts[None], size=size, mode="bilinear", align_corners=True, antialias=size < charts.shape[-1]
    )[0]


def symmetric(charts: Tensor) -> Tensor:
    return (charts + charts.flip(-1)) / 2


def pose_errors(mean_radius: Tensor) -> Tensor:
    """How the mean vault's radius changes under each likely error of its pose or its height, as a stack of charts.

    A skull that lacks much of its vault is posed less surely. A process that takes the pose for true then misplaces the
    vault by millimetres, and is sure of it.
    """
    points = chart.directions() * mean_radius[..., None]
    nod = torch.linalg.cross(torch.tensor([1.0, 0, 0]).expand_as(points), points)
    motions = [*torch.diag(torch.tensor(POSE_SHIFTS_MM)), POSE_SCALE * points, POSE_NOD_RADIANS * nod]

    def rise(moved: Tensor) -> Tensor:
        return moved.norm(dim=-1) - chart.values(mean_radius[None], moved)[0]

    # Two thirds of each motion is small enough for the change to be nearly linear in it.
    changes = [(rise(points + by / 1.5) - rise(points - by / 1.5)) * 1.5 / 2 for by in motions]
    crown = CROWN_MM * chart.directions()[..., 2].clamp(min=0) ** 2
    return resized(torch.stack([*changes, crown]), STORED_SIZE)


def kernel_tables() -> Tensor:
    """Each kernel at even chords, from zero to the sphere's diameter."""
    chords = torch.linspace(0, 2 * chart.SPHERE_MM, TABLE_SIZE)
    return torch.stack([surface.matern(chords, mm) for mm in LENGTHS_MM])


class Kernels:
    """The Matérn kernels between two sets of directions, which no parameter changes."""

    def __init__(self, a: Tensor, b: Tensor) -> None:
        chords = surface.chords(a, b)
        self.a, self.b, self.values = a, b, torch.stack([surface.matern(chords, mm) for mm in LENGTHS_MM])


class Model(nn.Module):
    """One quantity: Matérn kernels whose strength varies over the vault, and the skulls' covariance, localised."""

    mean: Tensor
    bands: Tensor
    residuals: Tensor
    drifts: Tensor
    """Changes of the whole chart that the pose can cause."""

    def __init__(self, measured: Tensor, moves_with_pose: bool) -> None:
        super().__init__()
        mean = symmetric(
            chart.filled(chart.smoothed(measured.nanmean(0), 0.7).where(measured.isfinite().any(0), torch.nan))
        )
        residuals = chart.filled((measured - mean).clamp(-12, 12))
        # The spread of each band of detail is the first guess at the noise and at each kernel's strength.
        levels = [residuals, *(chart.smoothed(residuals, sigma) for sigma in (0.6, 1.5, 3, 7, 16)), 0 * residuals]
        spreads = torch.stack([((a - b) ** 2).mean(0) for a, b in zip(levels, levels[1:], strict=False)])
        self.register_buffer("mean", mean)
        self.register_buffer("bands", resized(symmetric(chart.smoothed(spreads, 1.5)).sqrt() + 0.03, STORED_SIZE))
        self.register_buffer("residuals", resized(residuals, STORED_SIZE))
        drifts = pose_errors(mean) if moves_with_pose else torch.zeros(1, STORED_SIZE, STORED_SIZE)
        self.register_buffer("drifts", drifts, persistent=False)
        self.gains = nn.Parameter(torch.zeros(len(spreads), 1, 1))
        self.local_gains = nn.Parameter(torch.zeros(len(spreads), 14, 14))
        self.mirroring = nn.Parameter(torch.ones(len(LENGTHS_MM)))
        self.sample_weights = nn.Parameter(torch.full([len(LENGTHS_MM) + 1], -2.0))
        self.sample_mirroring = nn.Parameter(torch.zeros(len(LENGTHS_MM)))

    def strengths(self) -> Tensor:
        """The noise's standard deviation, then each kernel's."""
        return self.bands * (self.gains + resized(symmetric(self.local_gains), STORED_SIZE) / 2).exp()

    def basis(self, without: Sequence[int] = ()) -> Tensor:
        rows = self.residuals[[index for index in range(len(self.residuals)) if index not in without]]
        return torch.cat([rows, rows.flip(-1)]) / (2 * len(rows)) ** 0.5

    def localisation(self) -> tuple[Tensor, Tensor]:
        """The sample covariance's constant share, and its share under each direct and mirrored kernel."""
        weights = self.sample_weights.exp()
        return weights[0], torch.stack([weights[1:], weights[1:] * self.sample_mirroring.sigmoid()], 1)

    def covariance(self, kernels: Kernels, basis: Tensor) -> Tensor:
        constant, weights = self.localisation()
        total = (chart.values(basis, kernels.a).T @ chart.values(basis, kernels.b)) * (
            constant + torch.tensordot(weights, kernels.values)
        )
        total = total + chart.values(self.drifts, kernels.a).T @ chart.values(self.drifts, kernels.b)
        a, b = (chart.values(self.strengths()[1:], rays) for rays in (kernels.a, kernels.b))
        for index, (direct, mirrored) in enumerate(kernels.values):
            total = total + torch.outer(a[index], b[index]) * (direct + self.mirroring[index].sigmoid() * mirrored)
        return total

    def factor(self, seen: Kernels, basis: Tensor, errors: Tensor | float = 0) -> Tensor:
        noise = chart.values(self.strengths()[:1], seen.a)[0] ** 2 + LEAST_VARIANCE
        return torch.linalg.cholesky(self.covariance(seen, basis) + torch.diag(noise) + errors)

    def predict(self, seen: Kernels, across: Kernels, residuals: Tensor, without: Sequence[int]) -> Tensor:
        """The residuals in the directions `across.a`, from each row of those in the directions `seen.a`."""
        basis = self.basis(without)
        return (self.covariance(across, basis) @ torch.cholesky_solve(residuals.T, self.factor(seen, basis))).T

    def surprise(self, seen: Kernels, across: Kernels, residuals: Tensor, truth: Tensor, without: int) -> Tensor:
        """The Laplace negative log likelihood of the truth, plus the error itself."""
        mean, spread = self.posterior(seen, across, residuals[:, None], [without])
        error = (mean[:, 0] - truth).abs()
        return (error * 1.25 / spread + spread.log()).mean() + 3 * error.clamp(max=2).mean()

    def posterior(
        self, seen: Kernels, across: Kernels, residuals: Tensor, without: Sequence[int], errors: Tensor | float = 0
    ) -> tuple[Tensor, Tensor]:
        """In the directions `across.a`: the mean for each column of `residuals`, and the standard deviation."""
        basis = self.basis(without)
        strengths = chart.values(self.strengths(), across.a) ** 2
        both = torch.cat([self.covariance(across, basis).T, residuals], 1)
        solved = torch.linalg.solve_triangular(self.factor(seen, basis, errors), both, upper=False)
        explained, whitened = solved.split([len(across.a), residuals.shape[1]], 1)
        # The prior variance at each ray, which includes its covariance with its own mirror image.
        own = torch.stack([surface.matern(2 * chart.SPHERE_MM * across.a[:, 0].abs(), mm) for mm in LENGTHS_MM])
        constant, weights = self.localisation()
        prior = (chart.values(basis, across.a) ** 2).sum(0) * (constant + weights[:, 0].sum() + weights[:, 1] @ own)
        prior = prior + (strengths[1:] * (1 + self.mirroring.sigmoid()[:, None] * own)).sum(0) + strengths[0]
        prior = prior + (chart.values(self.drifts, across.a) ** 2).sum(0)
        return explained.T @ whitened, (prior - (explained**2).sum(0)).clamp(min=LEAST_VARIANCE).sqrt()

    @torch.no_grad()
    def adopt(self, arrays: dict[str, Tensor]) -> None:
        """Takes the parameters that `arrays` wrote. The residuals of the skulls stay its own."""
        terms = range(1, len(LENGTHS_MM) + 1)
        noise = (arrays["noise"] - LEAST_VARIANCE).sqrt()
        self.mean.copy_(arrays["mean"])
        self.bands.copy_(torch.cat([noise[None], *(arrays[f"charts{term}"] for term in terms)]))
        self.mirroring.copy_(torch.stack([arrays[f"tables{term}"][1, 0] for term in terms]).logit())
        kernels = torch.cat([torch.ones(1, TABLE_SIZE), kernel_tables()]).double()
        direct, mirrored = torch.linalg.lstsq(kernels.T, arrays["tables0"].double().T).solution.T
        self.sample_weights.copy_(direct.log())
        self.sample_mirroring.copy_((mirrored / direct)[1:].logit())
        self.drifts.copy_(arrays.get(f"charts{len(LENGTHS_MM) + 1}", self.drifts))

    @torch.no_grad()
    def arrays(self) -> dict[str, Tensor]:
        tables = kernel_tables()
        # The components are ranked where the vault is smooth, not where rays graze the face.
        weight, basis = 1 / self.strengths()[:4].sum(0), self.basis()
        ranking = torch.linalg.svd((basis * weight).flatten(1), full_matrices=False)[0][:, :RANK]
        constant, weights = self.localisation()
        arrays = {"mean": self.mean, "noise": self.strengths()[0] ** 2 + LEAST_VARIANCE}
        arrays |= {
            "charts0": torch.tensordot(ranking.T, basis, 1).half(),
            "tables0": weights.T @ tables + torch.tensor([[1], [0]]) * constant,
        }
        for index, (strength, table) in enumerate(zip(self.strengths()[1:], tables, strict=True)):
            arrays[f"charts{index + 1}"] = strength[None]
            arrays[f"tables{index + 1}"] = torch.stack([table, table * self.mirroring[index].sigmoid()])
        if self.drifts.any():
            last = len(LENGTHS_MM) + 1
            arrays[f"charts{last}"] = self.drifts
            arrays[f"tables{last}"] = torch.tensor([[1.0], [0]]).repeat(1, TABLE_SIZE)
        return arrays
