//! A solid's surface in patches, so that an edit of its field re-meshes only what it touches.

use rayon::prelude::*;

use super::{Mesh, extract};
use crate::volume::{Field, Point, Vector, Volume, Voxel, VoxelBox};

/// Voxels along the side of a patch's brick.
const BRICK: usize = 32;
/// A patch is meshed with the cubes around its own, so that its normals agree with its neighbours'.
const HALO: usize = 2;

/// What its owner made of each brick's mesh and normals. Together the meshes have exactly the triangles of [`extract`].
#[derive(Clone)]
pub struct Patchwork<T>(Vec<Option<T>>);

fn patch(field: &Field, brick: Voxel) -> Option<(Mesh, Vec<Vector>)> {
    let (grid, voxel_from_lps) = (field.grid, field.grid.voxel_from_lps());
    let own = VoxelBox { low: brick.map(|i| i * BRICK), high: brick.map(|i| (i + 1) * BRICK) };
    let mut mesh = extract(&field.crop(grid.grown(own, HALO)));
    let normals = mesh.vertex_normals();
    mesh.triangles.retain(|triangle| {
        let [a, b, c] = triangle.map(|vertex| mesh.vertices[vertex as usize].coords);
        let middle = voxel_from_lps * Point::from((a + b + c) / 3.0);
        (0..3).all(|a| (middle[a] as usize).min(grid.size[a] - 1) / BRICK == brick[a])
    });
    (!mesh.triangles.is_empty()).then_some((mesh, normals))
}

impl<T: Clone + Send + Sync> Patchwork<T> {
    pub fn new(field: &Field, make: impl Fn(Mesh, Vec<Vector>) -> T + Sync) -> Self {
        Self(vec![None; field.grid.coarsened([BRICK; 3]).voxel_count()]).updated(field, &[field.grid.all()], make)
    }

    /// For a field that differs from this patchwork's own only within `changes`.
    pub fn updated(&self, field: &Field, changes: &[VoxelBox], make: impl Fn(Mesh, Vec<Vector>) -> T + Sync) -> Self {
        let mut stale = Volume::filled(field.grid.coarsened([BRICK; 3]), false);
        for VoxelBox { low, high } in changes.iter().map(|&change| field.grid.grown(change, HALO)) {
            let bricks = VoxelBox { low: low.map(|i| i / BRICK), high: high.map(|i| i.div_ceil(BRICK)) };
            bricks.voxels().for_each(|brick| stale[brick] = true);
        }
        let current = |(index, old): (usize, &Option<T>)| match stale.values[index] {
            true => patch(field, stale.grid.voxel(index)).map(|(mesh, normals)| make(mesh, normals)),
            false => old.clone(),
        };
        Self(self.0.par_iter().with_max_len(4).enumerate().map(current).collect())
    }

    pub fn patches(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }
}
