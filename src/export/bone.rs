//! The meshes of the patient's own bone that go with a plan.

use nalgebra::Matrix3;

use crate::implant::Implant;
use crate::mesh::{self, Mesh};
use crate::volume::{Field, Grid, Point, Volume};

/// The bone around a part, in one piece, to try the part in.
pub fn test_fit_model(skull: &Field, implant: &Implant) -> Mesh {
    const REACH_MM: f32 = 22.0;
    const CELL_MM: f32 = 3.0;
    let rim: Vec<Point> = implant.rim.iter().step_by(3).map(|point| point.at).collect();
    let around = skull.crop(skull.grid.box_around(rim.iter().copied(), REACH_MM + CELL_MM));
    let cells = Grid::around(around.grid.corners(), around.grid.directions(), CELL_MM, 0.0);
    let to_rim = |point: Point| rim.iter().map(|at| (at - point).norm_squared()).fold(1e6, f32::min).sqrt();
    let beyond = Volume::from_fn(cells, |point| to_rim(point) - REACH_MM);
    let mut host = around.zip(&beyond.resample(around.grid, 1.0), f32::max);
    host.keep_largest_piece();
    mesh::extract(&host)
}

/// The host with far fewer triangles, and unchanged within 8 mm of what is `made` to lie on it.
pub fn simple_skull(surface: &Mesh, made: &[&Mesh]) -> Mesh {
    /// Well under the finest scan's voxel.
    const ERROR_MM: f32 = 0.2;
    const CELL_MM: f32 = 4.0;
    const NEAR_CELLS: usize = 2;
    let cells = Grid::around(surface.vertices.iter().copied(), Matrix3::identity(), CELL_MM, 4.0 * CELL_MM);
    let cell_from_lps = cells.voxel_from_lps();
    let cell_of = |point: Point| cells.nearest(cell_from_lps * point);
    let mut near = Volume::filled(cells, 0);
    made.iter().flat_map(|mesh| &mesh.vertices).filter_map(|&vertex| cell_of(vertex)).for_each(|cell| near[cell] = 1);
    let near = near.dilated(NEAR_CELLS);
    surface.thinned_out(ERROR_MM, |vertex| cell_of(vertex).is_some_and(|cell| near[cell] == 1))
}
