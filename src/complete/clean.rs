//! From a method's raw answer to defects: subtraction, erosion and dilation, components, and a test that each is a hole.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::chart;
use super::{CompletionError, Pose, Prediction};
use crate::progress::Progress;
use crate::segment::Skull;
use crate::volume::{Field, Grid, Point, Vector, Volume, frame_around};

pub const MAX_RADIUS_MM: f32 = 5.0;
const VOXEL_MM: f32 = 0.6;
/// A hole 20 mm across opens 314 mm², and a burr hole of 14 mm, which needs no implant, 154.
const LEAST_OPENING_MM2: f32 = 170.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Left,
    Right,
    Midline,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Defect {
    pub missing: Field,
    pub centre: Point,
    pub volume_mm3: f32,
    /// The area that is open right through the vault, within the field of view.
    pub opening_mm2: f32,
    pub side: Side,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Left => "left",
            Self::Right => "right",
            Self::Midline => "midline",
        }
    }
}

fn opening_mm2(missing: &Field, skull: &Skull, pose: &Pose) -> f32 {
    const RAYS: usize = 30_000;
    let (missing, bone, beyond_view) =
        (missing.sampler(Field::OUTSIDE_MM), skull.field.sampler(Field::OUTSIDE_MM), skull.view.box_distance());
    let centre = pose.centre();
    let area = |ray: Vector| {
        let at = |mm: f32| centre + ray * mm;
        let [inner, outer] = chart::wall(|mm| missing(at(mm)), 35.0, 125.0)?;
        let open = (0..)
            .map(|step| inner - 3.0 + step as f32 / 2.0)
            .take_while(|&mm| mm < outer + 3.0)
            .all(|mm| bone(at(mm)) > 0.0);
        (open && beyond_view(at(outer)) < 0.0)
            .then(|| 4.0 * std::f32::consts::PI * (outer * pose.scale).powi(2) / RAYS as f32)
    };
    chart::spiral(RAYS)
        .map(|ray| pose.lps_from_atlas * ray)
        .collect::<Vec<_>>()
        .into_par_iter()
        .filter_map(area)
        .collect::<Vec<_>>()
        .iter()
        .sum()
}

/// Whether the scan ends on the defect's rim. Where the whole rim is in view, the bone across it need not be.
fn runs_out_of_view(points: &[Point], skull: &Skull) -> bool {
    let (bone, beyond_view) = (skull.field.sampler(Field::OUTSIDE_MM), skull.view.box_distance());
    let beside_bone = |point: Point| {
        (0..6).any(|side| bone(point + Vector::ith(side / 2, if side % 2 == 0 { 2.0 } else { -2.0 })) < 0.0)
    };
    let on_rim = points.iter().filter(|&&point| beyond_view(point).abs() < 1.5 && beside_bone(point));
    on_rim.count() as f32 * VOXEL_MM.powi(3) > 12.0
}

impl Prediction {
    /// The defects, largest first. `radius_mm` replaces the model's own radius of erosion and dilation.
    pub fn defects(
        &self,
        skull: &Skull,
        radius_mm: Option<f32>,
        progress: &Progress,
    ) -> Result<Vec<Defect>, CompletionError> {
        let Some(bone) = &self.bone else { return Ok(Vec::new()) };
        let radius_mm = radius_mm.unwrap_or(self.cleaning.radius_mm).min(MAX_RADIUS_MM);
        let substantial = |field: &Field| {
            let least_voxels = LEAST_OPENING_MM2 / 2.0 / field.grid.voxel_mm3();
            field.pieces().into_iter().filter(move |piece| piece.voxel_count as f32 > least_voxels)
        };
        let mut defects = Vec::new();
        for rough in substantial(&bone.missing) {
            progress.report("Cleaning up the missing bone", 0.0)?;
            let points = rough.voxels().map(|voxel| bone.missing.grid.position(voxel)).collect::<Vec<_>>();
            let outward: Vector = points.iter().map(|point| point - self.pose.centre()).sum();
            let grid = Grid::around(points, frame_around(outward + Vector::z()), VOXEL_MM, 2.5);
            let (mut field, remaining) = (
                bone.missing.isolated(&rough).resample(grid, Field::OUTSIDE_MM),
                skull.field.sampler(Field::OUTSIDE_MM),
            );
            field.update(|voxel, mm| if mm < 1.0 { mm.max(-remaining(grid.position(voxel))) } else { mm });
            let field = if radius_mm > 0.0 { field.opened(radius_mm) } else { field };
            for piece in substantial(&field) {
                let (missing, points) =
                    (field.isolated(&piece), piece.voxels().map(|voxel| grid.position(voxel)).collect::<Vec<_>>());
                let opening_mm2 = opening_mm2(&missing, skull, &self.pose);
                if opening_mm2 < LEAST_OPENING_MM2 {
                    continue;
                } else if runs_out_of_view(&points, skull) {
                    return Err(CompletionError::RunsOutOfView);
                }
                let centre =
                    points[0] + points.iter().map(|point| point - points[0]).sum::<Vector>() / points.len() as f32;
                let atlas_from_lps = self.pose.atlas_from_lps();
                let side = match points.iter().filter(|&point| (atlas_from_lps * point).x > 0.0).count() as f32
                    / points.len() as f32
                {
                    0.8.. => Side::Left,
                    ..0.2 => Side::Right,
                    _ => Side::Midline,
                };
                defects.push(Defect {
                    missing,
                    centre,
                    volume_mm3: points.len() as f32 * grid.voxel_mm3(),
                    opening_mm2,
                    side,
                });
            }
        }
        defects.sort_by(|a, b| b.volume_mm3.total_cmp(&a.volume_mm3));
        defects.truncate(if self.cleaning.largest_only { 1 } else { usize::MAX });
        Ok(defects)
    }
}

impl Defect {
    /// One where a centre of `grid` lies in any defect.
    pub fn mask_on(defects: &[Self], grid: Grid) -> Volume<u8> {
        let masks = defects.iter().map(|defect| defect.missing.mask_on(grid));
        masks.reduce(|all, mask| all.zip(&mask, u8::max)).unwrap_or_else(|| Volume::filled(grid, 0))
    }
}
