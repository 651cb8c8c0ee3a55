//! The default method. A coarse network finds the holes, the surface model proposes a vault across them, and a fine network
//! corrects that proposal in a box around them. All three work in the atlas frame.

use std::collections::HashMap;
use std::sync::Arc;

use nalgebra::Matrix3;

use super::chart::{self, Chart, Vault};
use super::pose::EDGE_MM;
use super::surface::SurfaceModel;
use super::{Bone, CompletionError, Method, Pose};
use crate::nn::{Array, Engine, Model, ModelError, Network, Request};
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
/// The half-width of a normal distribution's 90% band, in standard deviations.
const NINE_IN_TEN: f32 = 1.645;

pub struct VaultMethod {
    coarse: Network,
    fine: Network,
    mean_skull: Volume<f32>,
    surface: Arc<SurfaceModel>,
}

/// The skull, its mirror image and the mean skull, on the mean's grid. The root keeps thin bone well apart from none.
pub fn coarse_inputs(skull: &Field, pose: &Pose, mean_skull: &Volume<f32>) -> [Volume<f32>; 3] {
    let bone = pose.occupancy(skull, mean_skull.grid).map(f32::sqrt);
    let mirror = Volume::from_voxels(bone.grid, |[x, y, z]| bone[[bone.grid.size[0] - 1 - x, y, z]]);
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
        let table = |mm: f32| (mm / 3.0).clamp(-1.0, 1.0);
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
            fine: model.network("fine.onnx", 3, [5, 2])?,
            mean_skull: Volume { grid, values: mean },
            surface,
        })
    }

    /// How surely each coarse voxel is missing bone, around the pieces that are large enough to be a defect.
    fn find(
        &self,
        skull: &Skull,
        pose: &Pose,
        engine: &Engine,
        progress: &Progress,
    ) -> Result<Volume<f32>, CompletionError> {
        let inputs = coarse_inputs(&skull.field, pose, &self.mean_skull);
        let logits = engine.run(&self.coarse, Request::new(&inputs, "Finding the defect", progress))?.swap_remove(0);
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

    /// The fine network's share in the result at a point, given the blurred share of bone around it.
    ///
    /// It knows the rim, and the places where the vault is no simple wall, such as the brow. Across the middle of a large
    /// hole it sees too little, and the surface model is the better guess. The figures were chosen on the validation skulls.
    fn trust(&self, at: Point, near_bone: f32) -> f32 {
        let irregularity_mm = self.surface.irregularity_mm(at.coords);
        (near_bone / 0.55).max((irregularity_mm - 0.8) / 0.7).clamp(0.2, 1.0)
    }

    /// The bone in the `holes` that were found, and in the rays that are `outlined` whether or not any was found there.
    fn shape(
        &self,
        skull: &Skull,
        pose: &Pose,
        holes: &Volume<f32>,
        outlined: &Chart,
        engine: &Engine,
        progress: &Progress,
    ) -> Result<Option<Bone>, CompletionError> {
        let hole = self.untrusted_rays(holes, outlined);
        if !hole.values.contains(&1.0) {
            return Ok(None);
        }
        progress.report("Continuing the vault", 0.0)?;
        let bone = skull.field.sampler(Field::OUTSIDE_MM);
        let measured = self.surface.measure(skull, pose);
        let (proposal, spread) = self.surface.propose(&measured, &hole, true)?;
        let holes = with_outlined_wall(holes, outlined, &proposal);
        let Some(bounds) = holes.bounds(|share| share > SURELY_MISSING) else { return Ok(None) };

        let grid = Grid::around(holes.grid.crop(bounds).corners(), Matrix3::identity(), 1.0, 10.0).padded_to(8);
        let blurred = holes.blurred(ZONE_BLUR_MM).resample(grid, 0.0);
        let in_zone = |share: f32| share > 0.02;
        let wanted = Bits::of(&blurred, in_zone).cells(&grid, [Request::CELL; 3], 0);
        let correct = |proposal: &Vault| {
            let inputs = fine_inputs(&skull.field, pose, proposal, &blurred);
            let logits = engine.run(
                &self.fine,
                Request { wanted: Some(&wanted), ..Request::new(&inputs, "Shaping the missing bone", progress) },
            )?;
            if logits[0].grid.size != grid.size {
                return Err(crate::nn::RunError::Shape("its output is not the size of its input".into()));
            }
            let near_bone = inputs[0].clone().blurred(2.0);
            let both = Volume::from_voxels(grid, |voxel| {
                if !in_zone(blurred[voxel]) {
                    return [Field::OUTSIDE_MM; 2];
                }
                let [whole, missing] = [0, 1].map(|channel| (-logits[channel][voxel] * MM_A_LOGIT).clamp(-3.0, 3.0));
                let proposed = 3.0 * (1.0 - inputs[2][voxel].min(inputs[3][voxel]));
                let blended = proposed + (whole - proposed) * self.trust(grid.position(voxel), near_bone[voxel]);
                // Where the network sees bone that is not missing, a proposal that stands a little proud adds no sliver.
                [blended, blended.max(missing - whole.max(0.0) - 0.4)].map(|mm| mm.clamp(-2.0, 2.0))
            });
            let in_lps = grid.transformed(&pose.lps_from_atlas);
            Ok([0, 1].map(|channel| Volume { grid: in_lps, ..both.map(|both| both[channel]) }))
        };

        // The fine network is at its best beside the bone. With the rim that it restores, the surface model has a smaller hole to span.
        let [whole, _] = correct(&proposal)?;
        let restored = whole.sampler(Field::OUTSIDE_MM);
        let in_hole = self.surface.radii.zip(&hole, |radius, hole| if hole > 0.0 { radius } else { f32::NAN });
        let with_rim =
            Vault::measure(|point| bone(point).min(restored(point)), &skull.view, &pose.lps_from_atlas, &in_hole);
        let open = Volume::from_voxels(hole.grid, |ray| {
            let has_wall = (measured.outer[ray] - with_rim.outer[ray]).abs() < with_rim.thickness[ray];
            if has_wall { 0.0 } else { hole[ray] }
        });
        let pick = |restored: &Chart, measured: &Chart| {
            Volume::from_voxels(hole.grid, |ray| if hole[ray] > 0.0 { restored[ray] } else { measured[ray] })
        };
        let with_rim = Vault {
            outer: pick(&with_rim.outer, &measured.outer),
            thickness: pick(&with_rim.thickness, &measured.thickness),
        };
        let [whole, missing] = correct(&self.surface.propose(&with_rim, &open, false)?.0)?;
        Ok(Some(Bone { whole, missing, uncertainty: spread.map(|spread| spread.map(|mm| NINE_IN_TEN * mm)) }))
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
        vec![&self.coarse, &self.fine]
    }

    fn predict(
        &self,
        skull: &Skull,
        pose: &Pose,
        outlined: &Chart,
        engine: &Engine,
        progress: &Progress,
    ) -> Result<Option<Bone>, CompletionError> {
        let holes = self.find(skull, pose, engine, progress)?;
        self.shape(skull, pose, &holes, outlined, engine, progress)
    }
}
