//! The face along which a region is sawn, and how far the operation reaches from it.

use super::wall::Depth;
use super::{Footprint, RegionError, Wall};
use crate::segment::Skull;
use crate::volume::{Grid, Point, VoxelBox};

/// How far under the wall a cut follows the bone, and how far over it: a tumour grows both ways.
const DEEPEST_MM: f32 = 12.0;
const HIGHEST_MM: f32 = 35.0;

pub(super) fn is_in_reach(depth: Depth) -> bool {
    depth.under_inner_mm < DEEPEST_MM && depth.under_outer_mm > -HIGHEST_MM
}

/// It passes through the outline on the outer table, and narrowing inward.
#[derive(Clone, Copy)]
pub struct Cut<'a> {
    pub footprint: &'a Footprint,
    pub wall: &'a Wall,
    pub draft_degrees: f32,
}

impl Cut<'_> {
    /// Refuses an outline that does not lie on this skull's vault, or whose rim the scan does not show.
    pub fn check(&self, skull: &Skull) -> Result<(), RegionError> {
        /// Points may be placed on a tumour, or deep in a slice, but not all of them.
        const TYPICALLY_MM: f32 = 12.0;
        let curve = self.footprint.outline.curve(2.0);
        let mut away: Vec<f32> = curve.iter().map(|&point| self.wall.depth(point).under_outer_mm.abs()).collect();
        away.sort_by(f32::total_cmp);
        let beyond_view = skull.view.box_distance();
        let beyond_bone = skull.field.grid.box_distance();
        if away[away.len() / 2] > TYPICALLY_MM {
            Err(RegionError::OffVault(away[away.len() / 2]))
        } else if curve.iter().any(|&point| beyond_view(point) > 0.0)
            || curve.iter().all(|&point| beyond_bone(point) > 0.0)
        {
            Err(RegionError::OutOfView)
        } else {
            Ok(())
        }
    }
    /// Negative on the side that is removed.
    pub fn distance_to(&self, point: Point) -> f32 {
        // Far over the bone no saw follows the draft, which would only take more of what overhangs the outline.
        const DRAFTED_OVER_MM: f32 = 8.0;
        let depth_mm = self.wall.depth(point).under_outer_mm.max(-DRAFTED_OVER_MM);
        self.footprint.distance_to(point) + depth_mm * self.draft_degrees.to_radians().tan()
    }

    /// The voxels of `grid` that may hold anything to remove.
    pub(super) fn reach(&self, grid: &Grid) -> VoxelBox {
        /// A mesh's flange reaches this far past the outline.
        const FLANGE_MM: f32 = 18.0;
        let sheet = &self.footprint.sheet;
        let ends = |at: Point| {
            let [inner, outer] = self.wall.tables(sheet.ray(at));
            [inner, outer + HIGHEST_MM - FLANGE_MM].map(|mm| sheet.centre + sheet.ray(at) * mm)
        };
        grid.box_around(self.footprint.places().step_by(7).flat_map(ends), FLANGE_MM)
    }
}
