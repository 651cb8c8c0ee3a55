//! From a method's raw answer to defects: subtraction, erosion and dilation, components, and a test that each is a hole.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::chart;
use super::{Pose, Prediction};
use crate::progress::{Cancelled, Progress};
use crate::segment::Skull;
use crate::volume::{Bits, Field, Grid, Piece, Point, Vector, Volume, frame_around};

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

/// One piece of the missing bone.
#[derive(Debug, Clone)]
pub struct Defect {
    pub missing: Field,
    pub centre: Point,
    pub volume_mm3: f32,
    /// The area that is open right through the vault, within the field of view.
    pub opening_mm2: f32,
    pub side: Side,
    /// Whether the scan ends on its rim.
    pub runs_out_of_view: bool,
}

impl Side {
    /// The side on which at least four fifths of some points lie.
    pub fn of(points: &[Point], pose: &Pose) -> Self {
        let atlas_from_lps = pose.atlas_from_lps();
        let on_left = points.iter().filter(|&point| (atlas_from_lps * point).x > 0.0).count();
        match on_left as f32 / points.len() as f32 {
            0.8.. => Self::Left,
            ..0.2 => Self::Right,
            _ => Self::Midline,
        }
    }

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

/// The pieces of a solid that are large enough to fill a hole.
fn substantial(field: &Field) -> impl Iterator<Item = Piece> {
    field.pieces().into_iter().filter(|piece| piece.volume_mm3(&field.grid) > LEAST_OPENING_MM2 / 2.0)
}

fn points_of(piece: &Piece, grid: &Grid) -> Vec<Point> {
    piece.voxels().map(|voxel| grid.position(voxel)).collect()
}

impl Prediction {
    /// A rough piece on a finer grid that lies along it, less the skull, and without what is thinner than a ball.
    fn cleaned(&self, missing: &Field, rough: &Piece, skull: &Skull, radius_mm: f32) -> Field {
        let points = points_of(rough, &missing.grid);
        let outward: Vector = points.iter().map(|point| point - self.pose.centre()).sum();
        let grid = Grid::around(points, frame_around(outward + Vector::z()), VOXEL_MM, 2.5);
        let remaining = skull.field.sampler(Field::OUTSIDE_MM);
        let mut field = missing.isolated(rough).resample(grid, Field::OUTSIDE_MM);
        field.update(|voxel, mm| if mm < 1.0 { mm.max(-remaining(grid.position(voxel))) } else { mm });
        if radius_mm > 0.0 { field.opened(radius_mm) } else { field }
    }

    /// The pieces of the missing bone, largest first. `radius_mm` replaces the model's own radius of erosion and dilation.
    pub fn defects(
        &self,
        skull: &Skull,
        radius_mm: Option<f32>,
        progress: &Progress,
    ) -> Result<Vec<Defect>, Cancelled> {
        let Some(bone) = &self.bone else { return Ok(Vec::new()) };
        let radius_mm = radius_mm.unwrap_or(self.cleaning.radius_mm).min(MAX_RADIUS_MM);
        let mut defects = Vec::new();
        for rough in substantial(&bone.missing) {
            progress.report("Cleaning up the missing bone", 0.0)?;
            let field = self.cleaned(&bone.missing, &rough, skull, radius_mm);
            defects.extend(substantial(&field).map(|piece| Defect::of(&field, &piece, skull, &self.pose)));
        }
        defects.sort_by(|a, b| b.volume_mm3.total_cmp(&a.volume_mm3));
        if self.cleaning.largest_only {
            return Ok(Vec::from_iter(defects.into_iter().find(Defect::is_a_hole)));
        }
        Ok(defects)
    }
}

impl Defect {
    fn of(field: &Field, piece: &Piece, skull: &Skull, pose: &Pose) -> Self {
        let missing = field.isolated(piece);
        let points = points_of(piece, &field.grid);
        Self {
            centre: points[0] + points.iter().map(|point| point - points[0]).sum::<Vector>() / points.len() as f32,
            volume_mm3: piece.volume_mm3(&field.grid),
            opening_mm2: opening_mm2(&missing, skull, pose),
            side: Side::of(&points, pose),
            runs_out_of_view: runs_out_of_view(&points, skull),
            missing,
        }
    }

    /// Whether it opens enough of the vault to need an implant.
    pub fn is_a_hole(&self) -> bool {
        self.opening_mm2 >= LEAST_OPENING_MM2
    }

    /// Points throughout it, one or two millimetres apart.
    pub fn some_points(&self) -> Vec<Point> {
        let all = Piece::of(&Bits::of(&self.missing, |mm| mm < 0.0));
        all.voxels().step_by(7).map(|voxel| self.missing.grid.position(voxel)).collect()
    }

    /// One where a centre of `grid` lies in any defect.
    pub fn mask_on(defects: &[Self], grid: Grid) -> Volume<u8> {
        let masks = defects.iter().map(|defect| defect.missing.mask_on(grid));
        masks.reduce(|all, mask| all.zip(&mask, u8::max)).unwrap_or_else(|| Volume::filled(grid, 0))
    }
}
