//! Finds a skull's pose and size by fitting the mean skull to it, then sets the midplane by its own symmetry.
//!
//! The *atlas frame* has its origin 80 mm under the mean skull's vertex, LPS axes, and the midplane at x = 0.

use nalgebra::{Affine3, Matrix3, Rotation3, SVector, Similarity3};
use rayon::prelude::*;

use super::CompletionError;
use crate::mesh;
use crate::segment::Skull;
use crate::volume::{Field, Grid, Normal, Point, Vector, Volume};

/// The width over which the networks' inputs go from bone to none.
pub(super) const EDGE_MM: f32 = 1.2;
/// How far bone attracts a landmark.
const REACH_MM: f32 = 20.0;
/// The depth in the coarse, slightly thickened skull at which a landmark rests.
const DEPTH_MM: f32 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pose {
    pub lps_from_atlas: Affine3<f32>,
    /// The skull's size relative to the mean.
    pub scale: f32,
    /// From 0, where every landmark lies in bone, to 1.
    pub misfit: f32,
}

#[derive(Clone, Copy)]
struct Fit {
    rotation: Rotation3<f32>,
    centre: Point,
    log_scales: Vector,
    cost: f32,
}

/// The distance to bone and its gradient.
fn probe(distance: &Field) -> impl Fn(Point) -> (f32, Vector) + Sync {
    let sample = distance.sampler(REACH_MM);
    move |point| {
        (
            sample(point),
            Vector::from_fn(|a, _| {
                (sample(point + Vector::ith(a, 1.0)) - sample(point - Vector::ith(a, 1.0))).clamp(-2.0, 2.0) / 2.0
            }),
        )
    }
}

impl Fit {
    fn at(centre: Point, rotation: Rotation3<f32>) -> Self {
        Self { rotation, centre, log_scales: Vector::zeros(), cost: 0.0 }
    }

    fn refined(mut self, landmarks: &[Point], probe: &impl Fn(Point) -> (f32, Vector), tolerances_mm: &[f32]) -> Self {
        // Skulls differ by some 5% in proportion and 15% in size. The weights are in mm² a squared log scale.
        let prior = Matrix3::identity() * 60.0 - Matrix3::repeat(18.0);
        for &tolerance_mm in tolerances_mm {
            let scales = self.log_scales.map(f32::exp);
            let term = |landmark: &Point| {
                let scaled = landmark.coords.component_mul(&scales);
                let (mm, slope) = probe(self.centre + self.rotation * scaled);
                let local = self.rotation.inverse() * slope;
                let slopes = [scaled.cross(&local), slope, scaled.component_mul(&local)];
                (mm + DEPTH_MM, SVector::<f32, 9>::from_fn(|i, _| slopes[i / 3][i % 3]))
            };
            let mut normal = Normal::of(landmarks.iter().map(term), tolerance_mm);
            let mut block = normal.matrix.fixed_view_mut::<3, 3>(6, 6);
            block += prior;
            let mut rows = normal.gradient.fixed_rows_mut::<3>(6);
            rows += prior * self.log_scales;
            let step = normal.step(SVector::from_fn(|i, _| if i / 3 == 1 { 0.003 } else { 10.0 }));
            self.cost = normal.cost + self.log_scales.dot(&(prior * self.log_scales)) / 60.0;
            self.rotation *= Rotation3::new(step.fixed_rows::<3>(0).into_owned());
            self.centre += step.fixed_rows::<3>(3);
            self.log_scales += step.fixed_rows::<3>(6);
        }
        self
    }

    fn placed(&self, landmark: &Point) -> Point {
        self.centre + self.rotation * landmark.coords.component_mul(&self.log_scales.map(f32::exp))
    }

    /// Fits again without the landmarks that lie in a hole of the vault. The rim draws those towards itself, so a skull
    /// that has lost its top would be posed too low and too small.
    fn without_holes(self, landmarks: &[Point], probe: &impl Fn(Point) -> (f32, Vector)) -> Self {
        /// Under this height lie the face and the base, whose gaps every skull has.
        const VAULT_FROM_MM: f32 = -15.0;
        /// Bone is looked for this many steps of 3 mm each way along a landmark's ray.
        const STEPS: i32 = 5;
        /// A fit that has sunk holds bone with some landmarks that belong in the hole, and they would keep it down.
        const MARGIN_MM: f32 = 20.0;
        /// A skull with fewer landmarks in holes than one in this many has not sunk.
        const FEW: usize = 40;
        let is_open = |landmark: &&Point| {
            let at = self.placed(landmark);
            let ray = (at - self.centre).normalize();
            landmark.z > VAULT_FROM_MM && (-STEPS..=STEPS).all(|step| probe(at + ray * 3.0 * step as f32).0 > 0.5)
        };
        let open: Vec<&Point> = landmarks.iter().filter(is_open).collect();
        let is_clear = |landmark: &Point| open.iter().all(|&other| (landmark - other).norm() > MARGIN_MM);
        let kept: Vec<Point> = landmarks.iter().copied().filter(is_clear).collect();
        // What is left of a scan that holds little but the vault may not settle a pose.
        if open.len() < landmarks.len() / FEW || kept.len() < landmarks.len() / 3 {
            return self;
        }
        let tolerances_mm = [[8.0; 8], [6.0; 8], [5.0; 8]].concat();
        Self { cost: self.cost, ..self.refined(&kept, probe, &tolerances_mm) }
    }

    /// Turns and shifts the midplane until the surface's mirror image lies on the surface.
    fn symmetric(mut self, surface: &[Point], probe: &impl Fn(Point) -> (f32, Vector)) -> Self {
        for tolerance_mm in [4.0, 3.0, 2.0, 1.5].into_iter().flat_map(|mm| [mm; 6]) {
            let term = |point: &Point| {
                let own = self.rotation.inverse() * (point - self.centre);
                let (mm, slope) = probe(self.centre + self.rotation * Vector::new(-own.x, own.y, own.z));
                let local = self.rotation.inverse() * slope;
                // For the plane's shift along x, and its normal's lean towards y and z.
                (mm, 2.0 * Vector::new(local.x, -own.y * local.x - own.x * local.y, -own.z * local.x - own.x * local.z))
            };
            let step = Normal::of(surface.iter().map(term), tolerance_mm).step(Vector::new(0.003, 5.0, 5.0));
            self.centre += self.rotation * Vector::x() * step.x;
            self.rotation *= Rotation3::new(Vector::new(0.0, -step.z, step.y));
        }
        self
    }
}

/// Steps of the first fit, from wide to narrow.
const ROUGH_TOLERANCES_MM: [f32; 12] = [16.0, 16.0, 12.0, 12.0, 9.0, 9.0, 7.0, 7.0, 6.0, 6.0, 5.0, 5.0];

/// A scan whose spacing along one axis is wrong by a factor.
#[derive(Clone, Copy)]
struct Distortion {
    axis: Vector,
    factor: f32,
}

impl Distortion {
    fn stretched(self, vector: Vector) -> Vector {
        vector + self.axis * (self.factor - 1.0) * vector.dot(&self.axis)
    }

    /// Whether a fit has bone where the vault ends along the axis. A skull that only lacks its top fits a squashed one too.
    fn has_its_ends(
        self,
        fit: Fit,
        middle: Point,
        landmarks: &[Point],
        probe: &impl Fn(Point) -> (f32, Vector),
    ) -> bool {
        const END_SHARE: usize = 8;
        const ON_BONE_MM: f32 = 3.0;
        let axis = fit.rotation.inverse() * self.axis;
        let mut vault: Vec<&Point> = landmarks.iter().filter(|landmark| landmark.z > 0.0).collect();
        vault.sort_by(|a, b| b.coords.dot(&axis).abs().total_cmp(&a.coords.dot(&axis).abs()));
        let is_on_bone = |landmark: &&&Point| {
            probe(middle + self.stretched(fit.placed(landmark) - middle)).0 < ON_BONE_MM * self.factor.max(1.0)
        };
        let ends = &vault[..vault.len() / END_SHARE];
        3 * ends.iter().filter(is_on_bone).count() >= ends.len()
    }

    /// The fit to the head as it would be without this distortion, and how out of proportion the scan then is along the axis.
    fn fit(self, start: Fit, landmarks: &[Point], probe: &impl Fn(Point) -> (f32, Vector)) -> (Fit, f32) {
        let undistorted = |point: Point| {
            let (mm, slope) = probe(start.centre + self.stretched(point - start.centre));
            let shortening = (slope.norm() + 1e-3) / (self.stretched(slope).norm() + 1e-3);
            (mm * shortening, self.stretched(slope) * shortening)
        };
        let fit = start.refined(landmarks, &undistorted, &ROUGH_TOLERANCES_MM);
        let along = (fit.rotation.inverse() * self.axis).map(|part| part * part).dot(&fit.log_scales);
        let across = (fit.log_scales.sum() - along) / 2.0;
        (fit, self.factor * (along - across).exp())
    }

    /// Refuses a skull that is only a skull once it is squashed or stretched along one of the scan's axes.
    fn check(
        skull: &Skull,
        best: Fit,
        landmarks: &[Point],
        probe: &(impl Fn(Point) -> (f32, Vector) + Sync),
    ) -> Result<(), CompletionError> {
        const FACTORS: [f32; 8] = [0.33, 0.42, 0.52, 0.65, 1.5, 1.9, 2.4, 3.0];
        /// Against the mean skull. The longest and the flattest synostoses lie within these.
        const PROPORTIONS: std::ops::Range<f32> = 0.7..1.42;
        /// The distorted fit must be that of a whole skull, and clearly the better one.
        const GOOD_COST: f32 = 0.32;
        const BETTER_BY: f32 = 0.04;
        let own_cost = best.refined(landmarks, probe, &ROUGH_TOLERANCES_MM[10..]).cost;
        let axes = skull.view.directions();
        let distortions: Vec<Self> =
            (0..3).flat_map(|a| FACTORS.map(|factor| Self { axis: axes.column(a).into(), factor })).collect();
        let starts = [Rotation3::identity(), best.rotation].map(|rotation| Fit::at(skull.centre, rotation));
        let fits = distortions
            .into_par_iter()
            .flat_map_iter(|own| starts.map(|start| (own, own.fit(start, landmarks, probe))));
        let Some((distortion, (fit, factor))) = fits.min_by(|a, b| a.1.0.cost.total_cmp(&b.1.0.cost)) else {
            return Ok(());
        };
        let is_better = fit.cost < GOOD_COST.min(own_cost - BETTER_BY);
        if is_better && !PROPORTIONS.contains(&factor) && distortion.has_its_ends(fit, skull.centre, landmarks, probe) {
            let along = ["from side to side", "from front to back", "from top to bottom"][distortion.axis.iamax()];
            return Err(CompletionError::Proportions { factor, along });
        }
        Ok(())
    }
}

/// The 24 ways to lie along the axes, each also tilted both ways about each axis.
fn starting_rotations() -> Vec<Rotation3<f32>> {
    let sides = || (0..6).map(|side| Vector::ith(side / 2, if side % 2 == 0 { 1.0 } else { -1.0 }));
    let square = sides().flat_map(|x| {
        sides().filter(move |y| y.dot(&x) == 0.0).map(move |y| Rotation3::from_basis_unchecked(&[x, y, x.cross(&y)]))
    });
    square
        .flat_map(|turn| sides().chain([Vector::zeros()]).map(move |axis| turn * Rotation3::new(axis * 0.55)))
        .collect()
}

impl Pose {
    /// `landmarks` are points in the mean skull's bone, in random order.
    pub fn of(skull: &Skull, landmarks: &[Point]) -> Result<Self, CompletionError> {
        let (field, sample) = (&skull.field, skull.field.sampler(Field::OUTSIDE_MM));
        let grid = Grid::around(field.grid.corners(), field.grid.directions(), 2.0, 8.0);
        // The least of several samples keeps bone that is thinner than the coarse voxels.
        let spread =
            [[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]].map(|d| Vector::from(d) * 0.55);
        let distance = Volume::from_fn(grid, |point| spread.iter().map(|d| sample(point + d)).fold(f32::MAX, f32::min))
            .redistanced(REACH_MM);
        let probe = probe(&distance);

        // The file's own orientation settles a near tie, as when only the top of the vault was scanned.
        let ranked = |mut fits: Vec<Fit>| {
            let cost = |fit: &Fit| fit.cost + 0.04 * (fit.rotation.angle().max(0.8) - 0.8).min(1.0);
            fits.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
            fits
        };
        let start = |rotation| Fit::at(skull.centre, rotation);
        let few = &landmarks[..landmarks.len().min(200)];
        let fits = ranked(
            starting_rotations()
                .into_par_iter()
                .map(|turn| start(turn).refined(few, &probe, &ROUGH_TOLERANCES_MM))
                .collect(),
        );
        let fine: Vec<f32> = [8.0, 6.0, 5.0].into_iter().flat_map(|mm| [mm; 10]).collect();
        let best = ranked(fits[..8].par_iter().map(|fit| fit.refined(landmarks, &probe, &fine)).collect())[0];
        Distortion::check(skull, best, few, &probe)?;

        let surface = mesh::extract_open(&distance).vertices;
        let surface: Vec<Point> = surface
            .iter()
            .step_by(surface.len() / 6000 + 1)
            .copied()
            .filter(|point| (point - best.centre).norm() < 125.0)
            .collect();
        let best = best.without_holes(landmarks, &probe).symmetric(&surface, &probe);
        let scale = best.log_scales.mean().exp().clamp(0.1, 10.0);
        let lps_from_atlas =
            nalgebra::convert(Similarity3::from_parts(best.centre.into(), best.rotation.into(), scale));
        Ok(Self { lps_from_atlas, scale, misfit: best.cost })
    }

    pub fn atlas_from_lps(&self) -> Affine3<f32> {
        self.lps_from_atlas.inverse()
    }

    /// The share of bone in each voxel of a grid in the atlas frame, from eight samples in each.
    pub(super) fn occupancy(&self, skull: &Field, grid: Grid) -> Volume<f32> {
        let in_skull = grid.transformed(&(skull.grid.voxel_from_lps() * self.lps_from_atlas));
        let offsets: [Vector; 8] = std::array::from_fn(|corner| {
            in_skull.steps * Vector::from_fn(|a, _| (corner >> a & 1) as f32 / 2.0 - 0.25)
        });
        let share = |at: Point| (0.5 - skull.interpolate_or(at, Field::OUTSIDE_MM) / EDGE_MM).clamp(0.0, 1.0);
        // From this far away, no sample reaches the bone's edge.
        let clear_mm = (skull.grid.steps * offsets[0]).norm() + EDGE_MM / 2.0;
        Volume::from_voxels(grid, |voxel| {
            let middle = in_skull.position(voxel);
            if skull.interpolate_or(middle, Field::OUTSIDE_MM) > clear_mm {
                return 0.0;
            }
            offsets.iter().map(|offset| share(middle + offset)).sum::<f32>() / 8.0
        })
    }

    /// Whether the skull is as small as that of a child of two, whose sutures may be open.
    pub fn is_growing(&self) -> bool {
        const TODDLER_SCALE: f32 = 0.85;
        self.scale < TODDLER_SCALE
    }

    /// The unit vector towards the vertex.
    pub fn up(&self) -> Vector {
        (self.lps_from_atlas * Vector::z()).normalize()
    }

    pub fn centre(&self) -> Point {
        self.lps_from_atlas * Point::origin()
    }
}
