//! The default method. A coarse network finds the holes, a network on the chart restores their rims, the surface model
//! continues the vault across them, and a fine network corrects it in a box around them. All work in the atlas frame.

use std::collections::HashMap;
use std::sync::Arc;

use nalgebra::Matrix3;

use super::chart::{self, Chart, Vault};
use super::pose::EDGE_MM;
use super::rim::Rim;
use super::surface::SurfaceModel;
use super::{Bone, CompletionError, Method, Pose};
use crate::nn::{Array, Engine, Model, ModelError, Network, Request, RunError};
use crate::progress::Progress;
use crate::segment::Skull;
use crate::volume::{Bits, Field, Grid, Point, Vector, Volume, pieces};

const COARSE_MM: f32 = 2.5;
/// The height of the coarse grid's middle over the atlas frame's origin.
const COARSE_RAISE_MM: f32 = 8.0;
/// Less than a 20 mm hole in thin bone fills.
const LEAST_COARSE_VOXELS: usize = 20;
/// The share of missing bone from which a coarse voxel counts as part of a hole.
const SURELY_MISSING: f32 = 0.3;
const ZONE_BLUR_MM: f32 = 3.0;
/// The slope of the fine network's logits across a surface.
const MM_A_LOGIT: f32 = 0.3;
/// How far from a proposed table the fine network is told the distance to it.
const TABLE_REACH_MM: f32 = 3.0;
/// Where the network sees bone that is not missing, a proposal may stand this far proud and add no sliver.
const SLIVER_MM: f32 = 0.4;

pub struct VaultMethod {
    coarse: Network,
    rim: Network,
    fine: Network,
    mean_skull: Volume<f32>,
    surface: Arc<SurfaceModel>,
}

/// The skull, its mirror image and the mean skull, on the mean's grid. The root keeps thin bone well apart from none.
pub fn coarse_inputs(skull: &Field, pose: &Pose, mean_skull: &Volume<f32>) -> [Volume<f32>; 3] {
    let bone = pose.occupancy(skull, mean_skull.grid).map(f32::sqrt);
    let mirror = chart::flipped(&bone);
    [bone, mirror, mean_skull.map(|share| share.max(0.0).sqrt())]
}

/// The bone, its mirror image, the distances to the proposed tables, and the zone that the coarse network marks.
pub fn fine_inputs(skull: &Field, pose: &Pose, proposal: &Vault, blurred_missing: &Volume<f32>) -> [Volume<f32>; 5] {
    let (grid, voxel_from_atlas) = (blurred_missing.grid, skull.grid.voxel_from_lps() * pose.lps_from_atlas);
    let bone = |point: Point| {
        (0.5 - skull.interpolate_or(voxel_from_atlas * point, Field::OUTSIDE_MM) / EDGE_MM).clamp(0.0, 1.0)
    };
    let channels = Volume::from_fn(grid, |point| {
        let (pixel, radius) = (chart::pixel(point.coords, chart::SIZE), point.coords.norm().max(1.0));
        let (outer, thickness) = (proposal.outer.interpolate(pixel), proposal.thickness.interpolate(pixel));
        // The twin across the midplane lies as deep under the outer table as the point itself.
        let rise = proposal.outer.interpolate(Point::new((chart::SIZE - 1) as f32 - pixel.x, pixel.y, 0.0)) - outer;
        let twin = chart::mirrored(point.coords) * (1.0 + rise / radius);
        let table = |mm: f32| (mm / TABLE_REACH_MM).clamp(-1.0, 1.0);
        [bone(point), bone(twin.into()), 1.0 - table(radius - outer), 1.0 + table(radius - outer + thickness)]
    });
    let [bone, mirror, outer, inner] = [0, 1, 2, 3].map(|channel| channels.map(|all| all[channel]));
    [bone, mirror, outer, inner, blurred_missing.map(|share| (5.0 * share).min(1.0))]
}

impl VaultMethod {
    pub fn load(
        model: &Model,
        arrays: &HashMap<String, Array>,
        surface: Arc<SurfaceModel>,
    ) -> Result<Self, ModelError> {
        let Some((&[depth @ (1..), height @ (1..), width @ (1..)], mean)) =
            arrays.get("mean").map(|array| (&array.dims[..], array.values.clone()))
        else {
            return Err(model.invalid("shape.onnx has no valid mean"));
        };
        let mut grid = Grid::centred([width, height, depth], COARSE_MM);
        grid.origin.z += COARSE_RAISE_MM;
        Ok(Self {
            coarse: model.network("coarse.onnx", 3, [3, 1])?,
            rim: model.network("rim.onnx", 2, [8, 4])?,
            fine: model.network("fine.onnx", 3, [5, 2])?,
            mean_skull: Volume { grid, values: mean },
            surface,
        })
    }

    /// How surely each coarse voxel is missing bone, around the pieces that are large enough to be a defect.
    fn find(&self, work: Work) -> Result<Volume<f32>, CompletionError> {
        let inputs = coarse_inputs(&work.skull.field, work.pose, &self.mean_skull);
        let request = Request::new(&inputs, "Finding the defect", work.progress);
        let logits = work.engine.run(&self.coarse, request)?.swap_remove(0);
        let mut kept = Volume::filled(logits.grid, 0);
        for piece in pieces(&Bits::of(&logits, |logit| logit > -1.0)) {
            if piece.voxels().filter(|&voxel| logits[voxel] > 0.0).count() >= LEAST_COARSE_VOXELS {
                piece.voxels().for_each(|voxel| kept[voxel] = 1);
            }
        }
        Ok(kept.dilated(1).zip(&logits, |kept, logit| f32::from(kept) / (1.0 + (-logit).exp())))
    }

    /// One where a ray passes through a hole or an outline, or so near one that the bone may be tapered or cut at a slant.
    fn untrusted_rays(&self, holes: &Volume<f32>, outlined: &Chart) -> Chart {
        let near = holes.bounds(|share| share > SURELY_MISSING).map(|bounds| holes.crop(holes.grid.grown(bounds, 1)));
        let missing = near.as_ref().map(|near| near.sampler(0.0));
        let pierces = |ray: Vector| {
            let radius = chart::value(&self.surface.radii, ray);
            let mut along = (-24..14).map(|step| Point::from(ray * (radius + step as f32 * 1.25)));
            missing.is_some_and(|missing| along.any(|at| missing(at) > SURELY_MISSING))
        };
        let open = chart::from_fn(|ray| f32::from(pierces(ray))).zip(outlined, f32::max);
        // This widens the hole by about 3 mm.
        chart::blurred(open, 1.3).map(|share| f32::from(share > 0.13))
    }

    /// The fine network's share in the result at a point.
    ///
    /// It knows the places where the vault is no simple wall, such as the brow. Elsewhere it sees too little, and the surface
    /// model is the better guess. The figures were chosen on the validation skulls.
    fn trust(&self, at: Point) -> f32 {
        /// The irregularities at which its share is none, and all.
        const IRREGULAR_MM: [f32; 2] = [0.8, 1.5];
        const LEAST_SHARE: f32 = 0.15;
        let [from, to] = IRREGULAR_MM;
        ((self.surface.irregularity_mm(at.coords) - from) / (to - from)).clamp(LEAST_SHARE, 1.0)
    }

    /// The proposed wall within the zone, as the fine network corrects it.
    fn correct(&self, work: Work, zone: &Zone, proposal: &Vault) -> Result<Bone, RunError> {
        let grid = zone.share.grid;
        let inputs = fine_inputs(&work.skull.field, work.pose, proposal, &zone.share);
        let request = Request::new(&inputs, "Shaping the missing bone", work.progress);
        let logits = work.engine.run(&self.fine, Request { wanted: Some(&zone.cells), ..request })?;
        if logits[0].grid.size != grid.size {
            return Err(RunError::Shape("its output is not the size of its input".into()));
        }
        let [_, _, under_outer, over_inner, _] = inputs;
        let both = Volume::from_voxels(grid, |voxel| {
            if !Zone::holds(zone.share[voxel]) {
                return [Field::OUTSIDE_MM; 2];
            }
            let mm = |logit: f32| (-logit * MM_A_LOGIT).clamp(-TABLE_REACH_MM, TABLE_REACH_MM);
            let [whole, missing] = [0, 1].map(|channel| mm(logits[channel][voxel]));
            let proposed = TABLE_REACH_MM * (1.0 - under_outer[voxel].min(over_inner[voxel]));
            let blended = proposed + (whole - proposed) * self.trust(grid.position(voxel));
            let not_there = missing - whole.max(0.0) - SLIVER_MM;
            [blended, blended.max(not_there)].map(|mm| mm.clamp(-2.0, 2.0))
        });
        let grid = grid.transformed(&work.pose.lps_from_atlas);
        let [whole, missing] = [0, 1].map(|channel| Volume { grid, ..both.map(|both| both[channel]) });
        Ok(Bone { whole, missing, uncertainty: None })
    }

    /// The bone in the `holes` that were found, and in the rays that are `outlined` whether or not any was found there.
    fn shape(&self, work: Work, holes: &Volume<f32>, outlined: &Chart) -> Result<Option<Bone>, CompletionError> {
        let untrusted = self.untrusted_rays(holes, outlined);
        if !untrusted.values.contains(&1.0) {
            return Ok(None);
        }
        work.progress.report("Continuing the vault", 0.0)?;
        let measured = self.surface.measure(work.skull, work.pose);
        let rim = Rim::restore(&self.rim, &measured, &untrusted, &self.surface, work.engine, work.progress)?;
        let span = self.surface.span(&rim)?;
        let Some(zone) = Zone::around(&with_outlined_wall(holes, outlined, &span.vault)) else { return Ok(None) };
        Ok(Some(Bone { uncertainty: Some(span.band_mm), ..self.correct(work, &zone, &span.vault)? }))
    }
}

/// The skull that is being completed, and what runs the networks.
#[derive(Clone, Copy)]
struct Work<'a> {
    skull: &'a Skull,
    pose: &'a Pose,
    engine: &'a Engine,
    progress: &'a Progress,
}

/// Where the fine network works: in and around the holes, on a grid of 1 mm in the atlas frame.
struct Zone {
    /// The blurred share of missing bone.
    share: Volume<f32>,
    /// The cells of a request that hold any of the zone.
    cells: Volume<u8>,
}

impl Zone {
    fn around(holes: &Volume<f32>) -> Option<Self> {
        const MARGIN_MM: f32 = 10.0;
        let bounds = holes.bounds(|share| share > SURELY_MISSING)?;
        let grid = Grid::around(holes.grid.crop(bounds).corners(), Matrix3::identity(), 1.0, MARGIN_MM).padded_to(8);
        let share = holes.clone().blurred(ZONE_BLUR_MM).resample(grid, 0.0);
        let cells = Bits::of(&share, Self::holds).cells(&grid, [Request::CELL; 3], 0);
        Some(Self { share, cells })
    }

    /// Whether a voxel with this blurred share is within the zone, which ends about 6 mm from a hole.
    fn holds(share: f32) -> bool {
        share > 0.02
    }
}

/// Marks as missing the proposed wall within the outlines, beside what the coarse network found.
fn with_outlined_wall(holes: &Volume<f32>, outlined: &Chart, proposal: &Vault) -> Volume<f32> {
    let mut holes = holes.clone();
    let grid = holes.grid;
    holes.update(|voxel, found| {
        let ray = grid.position(voxel).coords;
        let thickness = chart::value(&proposal.thickness, ray);
        let middle = chart::value(&proposal.outer, ray) - thickness / 2.0;
        let in_wall = 0.5 + (thickness / 2.0 - (ray.norm() - middle).abs()) / COARSE_MM;
        found.max(in_wall.clamp(0.0, 1.0) * chart::value(outlined, ray))
    });
    holes
}

impl Method for VaultMethod {
    fn networks(&self) -> Vec<&Network> {
        vec![&self.coarse, &self.rim, &self.fine]
    }

    fn predict(
        &self,
        skull: &Skull,
        pose: &Pose,
        outlined: &Chart,
        engine: &Engine,
        progress: &Progress,
    ) -> Result<Option<Bone>, CompletionError> {
        let work = Work { skull, pose, engine, progress };
        self.shape(work, &self.find(work)?, outlined)
    }
}
