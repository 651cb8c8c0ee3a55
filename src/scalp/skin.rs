//! The head's surface, today and after the repair.

use rayon::prelude::*;

use super::{Cover, SKIN_HU};
use crate::complete::Pose;
use crate::mesh::{self, Mesh};
use crate::region::dome::Dome;
use crate::volume::{Field, Grid, Volume};

/// The skin of a CT, without the couch and the air within the head.
pub fn skin_surface(hu: &Volume<i16>) -> Mesh {
    const VOXEL_MM: f32 = 1.3;
    /// The slope of the density across the skin.
    const HU_A_MM: f32 = 400.0;
    /// A head rest's shell, and a tube, are thinner than twice this. What lies near the rest is put back.
    const SHELL_RADIUS_MM: f32 = 3.5;
    const NEAR_MM: f32 = 2.0;
    let grid = Grid::around(hu.grid.corners(), hu.grid.directions(), VOXEL_MM, 0.0);
    let outside = |hu: f32| ((SKIN_HU - hu) / HU_A_MM).clamp(-Field::OUTSIDE_MM, Field::OUTSIDE_MM);
    let mut tissue = hu.resample_with(grid, -1000.0, outside).blurred(VOXEL_MM / 2.0);
    tissue.fill_voids();
    let mut core = tissue.opened(SHELL_RADIUS_MM);
    core.keep_largest_piece();
    let mut head = tissue.zip(&core.offset(NEAR_MM), f32::max);
    head.keep_largest_piece();
    mesh::extract(&head)
}

/// Today's skin, moved to where the healthy side's soft tissue would lie over some parts.
pub fn repaired_skin(today: &Mesh, covers: &[&Cover], pose: &Pose) -> Mesh {
    let dome = Dome::of(pose);
    let mut repaired = today.clone();
    repaired.vertices.par_iter_mut().for_each(|vertex| {
        let change_mm: f32 = covers.iter().filter_map(|cover| dome.value_at(&cover.change, *vertex)).sum();
        *vertex += (*vertex - pose.centre()).normalize() * change_mm;
    });
    repaired
}
