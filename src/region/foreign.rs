//! The metal and the old implants that lie in a region's wall.

use super::rays::Rays;
use super::{Anatomy, Footprint, Removal, Wall};
use crate::segment::{Foreign, Maps, Skull};
use crate::volume::{Bits, Piece, Point, Volume, VoxelBox, pieces};

/// A mesh lies on the outer table, and staples in the scalp lie further out.
const OVER_WALL_MM: f32 = 3.5;
/// An implant may have sunk. A clip on a vessel lies deeper.
const UNDER_WALL_MM: f32 = 6.0;
/// A plate that only reaches the rim is still in the way.
const BESIDE_MM: f32 = 1.5;
/// Less than a small screw is noise.
const LEAST_MM3: f32 = 6.0;
/// So is less cement than plugs a burr hole.
const LEAST_CEMENT_MM3: f32 = 100.0;

fn is_by_wall(point: Point, wall: &Wall) -> bool {
    let depth = wall.depth(point);
    depth.under_outer_mm > -OVER_WALL_MM && depth.under_inner_mm < UNDER_WALL_MM
}

/// The pieces of one material that reach into the wall within an outline. Each is whole, with a mesh's flange.
///
/// They are on the crop of the skull's grid to `around`.
pub fn in_wall(
    material: Foreign,
    anatomy: Anatomy,
    around: VoxelBox,
    footprint: &Footprint,
    wall: &Wall,
) -> Vec<Piece> {
    let Some(maps) = anatomy.maps else { return Vec::new() };
    let grid = anatomy.skull.field.grid.crop(around);
    let held = Volume::from_voxels(grid, |voxel| {
        let in_skull = around.uncropped(voxel);
        maps.foreign_at(in_skull) == Some(material) && anatomy.segmentation.skull.field[in_skull] > 0.0
    });
    let is_in_the_way = |point: Point| footprint.distance_to(point) < BESIDE_MM && is_by_wall(point, wall);
    let mut found = pieces(&Bits::of(&held, |held| held));
    let least_mm3 = if material == Foreign::Cement { LEAST_CEMENT_MM3 } else { LEAST_MM3 };
    found.retain(|piece| piece.volume_mm3(&grid) >= least_mm3);
    found.retain(|piece| piece.voxels().any(|voxel| is_in_the_way(grid.position(voxel))));
    found
}

/// The voxels of the metal that is not removed, and that a part, its tabs or its screws could meet.
pub fn metal_that_stays(
    maps: &Maps,
    host: &Skull,
    removals: &[&Removal],
    footprint: &Footprint,
    wall: &Wall,
) -> Vec<Point> {
    /// The widest flange, and a screw beyond it.
    const NEAR_MM: f32 = 24.0;
    let around = host.field.grid.box_around(footprint.outline.curve(NEAR_MM / 4.0), NEAR_MM);
    let grid = host.field.grid.crop(around);
    let removed: Vec<_> = removals.iter().flat_map(|removal| &removal.solid).map(|solid| solid.sampler(1.0)).collect();
    let stays = Volume::from_voxels(grid, |voxel| {
        let in_skull = around.uncropped(voxel);
        let is_metal = maps.foreign_at(in_skull) == Some(Foreign::Metal) && host.field[in_skull] > 0.0;
        is_metal && removed.iter().all(|removed| removed(grid.position(voxel)) > 0.0)
    });
    let mut found = pieces(&Bits::of(&stays, |stays| stays));
    found.retain(|piece| piece.volume_mm3(&grid) >= LEAST_MM3);
    let points = found.iter().flat_map(Piece::voxels).map(|voxel| grid.position(voxel));
    points.filter(|&point| footprint.distance_to(point) < NEAR_MM && is_by_wall(point, wall)).collect()
}

/// Those of some rays that meet cement in or near the wall.
pub fn through_cement(rays: &Rays, anatomy: Anatomy, wall: &Wall) -> Rays {
    const STEP_MM: f32 = 0.8;
    let Some(maps) = anatomy.maps else { return Rays::none() };
    let grid = maps.hu.grid;
    let voxel_from_lps = grid.voxel_from_lps();
    rays.filtered(|direction| {
        let ray = (anatomy.pose.lps_from_atlas * direction).normalize();
        let [inner, outer] = wall.tables(ray);
        let radii =
            (0..).map(|step| inner - UNDER_WALL_MM + step as f32 * STEP_MM).take_while(|&mm| mm < outer + OVER_WALL_MM);
        let mut voxels = radii.filter_map(|mm| grid.nearest(voxel_from_lps * (anatomy.pose.centre() + ray * mm)));
        voxels.any(|voxel| maps.foreign_at(voxel) == Some(Foreign::Cement))
    })
}
