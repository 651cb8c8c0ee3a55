//! Air cells beside a part. An open sinus changes the operation.

use super::site::Site;
use crate::mesh::Tree;
use crate::volume::{Field, Point, Vector, Volume};

const AIR_HU: i16 = -400;
const NEAR_MM: f32 = 3.0;
/// Cells lie in the rim, or open into the defect from it.
const BESIDE_RIM_MM: f32 = 15.0;
/// Of 26 directions. A cell that the operation has opened still has bone in the others.
const MOST_WAYS_OUT: usize = 10;

#[derive(Debug, Clone, PartialEq)]
pub struct AirCell {
    pub name: String,
    pub at: Point,
    pub distance_mm: f32,
}

/// Whether a ray meets bone within the width of a large sinus. `bone` is the distance to it, along the ray.
fn is_met(bone: impl Fn(f32) -> f32) -> bool {
    const STEP_MM: f32 = 0.6;
    const REACH_MM: f32 = 19.0;
    let mut along_mm = STEP_MM;
    while along_mm < REACH_MM {
        let free_mm = bone(along_mm);
        if free_mm < 0.0 {
            return true;
        }
        along_mm += free_mm.max(STEP_MM);
    }
    false
}

/// The voxels of air around a part that lie within the wall of the skull, not outside a sunken scalp.
pub fn enclosed(hu: &Volume<i16>, skull: &Field, site: &Site, part: &Field) -> Vec<Point> {
    const UNDER_CONTOUR_MM: f32 = 1.0;
    const BLOCK: usize = 4;
    let bone = skull.sampler(Field::OUTSIDE_MM);
    let directions: Vec<Vector> = (0..27)
        .map(|i| Vector::new((i % 3) as f32, (i / 3 % 3) as f32, (i / 9) as f32).add_scalar(-1.0))
        .filter_map(|d| d.try_normalize(0.1))
        .collect();
    let walled_in = |point: &Point| {
        let meets_bone = |direction: &&Vector| is_met(|mm| bone(point + *direction * mm));
        directions.iter().filter(|direction| !meets_bone(direction)).nth(MOST_WAYS_OUT).is_none()
    };
    let is_under_rim = |point: Point, slack_mm: f32| {
        let over_contour_mm = (point - site.sheet.centre).norm() - site.sheet.value(&site.outer, point);
        over_contour_mm < slack_mm - UNDER_CONTOUR_MM && site.distance_to(point).abs() < BESIDE_RIM_MM + slack_mm
    };
    // Nearly all the air round a part lies outside the head, and is passed over by whole blocks.
    let near = hu.grid.box_around(part.grid.corners(), 9.0);
    let blocks = hu.grid.crop(near).coarsened([BLOCK; 3]);
    let block_mm = Vector::from(blocks.spacing_mm()).norm();
    let may_hold_cells = Volume::from_fn(blocks, |middle| is_under_rim(middle, block_mm));
    hu.places_where(near, |voxel, value| {
        let point = || hu.grid.position(voxel);
        let block = std::array::from_fn(|a| (voxel[a] - near.low[a]) / BLOCK);
        value < AIR_HU && may_hold_cells[block] && is_under_rim(point(), 0.0) && walled_in(&point())
    })
}

/// The nearest place of each kind of cell that comes within 3 mm of the part, or of the rim's wall under it.
///
/// `voxel_mm3` is that of the air's voxels.
pub fn cells(air: &[Point], part: &Tree, site: &Site, voxel_mm3: f32) -> Vec<AirCell> {
    /// An inlay reaches no deeper. An onlay lies further from a cell, which is no less open for that.
    const WALL_MM: f32 = 9.0;
    // Air reaches about half a voxel beyond the centre of its last one.
    let half_voxel = voxel_mm3.cbrt() / 2.0;
    let atlas_from_lps = site.pose.atlas_from_lps();
    let cell = |&at: &Point| {
        let place = atlas_from_lps * at;
        let name = match (place.x.abs(), place.y, place.z) {
            (..45.0, ..-55.0, -32.0..35.0) => "frontal sinus",
            (35.0.., -15.0.., ..-10.0) => "mastoid air cells",
            _ => "air cells",
        };
        let is_in_rim = site.distance_to(at) < NEAR_MM && (site.on_contour(at) - at).norm() < WALL_MM;
        let reach_mm = if is_in_rim { 2.0 * WALL_MM } else { NEAR_MM + half_voxel };
        let distance_mm = (part.closest(at, reach_mm)?.distance_mm - half_voxel).max(0.0);
        Some(AirCell { name: name.into(), at, distance_mm })
    };
    let mut cells = air.iter().filter_map(cell).collect();
    keep_nearest(&mut cells);
    cells
}

/// Leaves one cell of each name.
pub fn keep_nearest(cells: &mut Vec<AirCell>) {
    cells.sort_by(|a, b| a.name.cmp(&b.name).then(a.distance_mm.total_cmp(&b.distance_mm)));
    cells.dedup_by(|a, b| a.name == b.name);
}
