//! Whether a mesh is a solid that can be put on the bone and taken off again. It reads the two meshes, and nothing that
//! a design has computed.

use rayon::prelude::*;

use super::Fault;
use crate::mesh::{Mesh, Tree, area_normal, middle};
use crate::segment::Skull;
use crate::volume::{Field, Grid, Point, Vector};

/// Two meshes that touch can cross by this much through rounding alone.
const CONTACT_MM: f32 = 0.02;
/// The least cosine between a way out and the direction away from the head's middle.
const LEAST_OUTWARD: f32 = 0.2;

/// The bone beside a part's grid, and all that lies over it along the grid's z axis.
pub fn bone_around(skull: &Mesh, grid: &Grid) -> Mesh {
    const BESIDE_MM: f32 = 16.0;
    let voxel_from_lps = grid.voxel_from_lps();
    let margin = BESIDE_MM / grid.spacing_mm()[0];
    let near = |vertex: &Point| {
        let at = voxel_from_lps * vertex;
        at.z > -margin && (0..2).all(|a| (-margin..grid.size[a] as f32 + margin).contains(&at[a]))
    };
    let near: Vec<bool> = skull.vertices.par_iter().map(near).collect();
    skull.subset(skull.triangles.iter().copied().filter(|triangle| near[triangle[0] as usize]))
}

/// A mesh's vertices, and the middles of its triangles.
pub fn samples(mesh: &Mesh) -> Vec<Point> {
    mesh.vertices.iter().copied().chain(mesh.faces().map(middle)).collect()
}

#[derive(Clone, Copy)]
pub struct Fit<'a> {
    pub part: &'a Tree<'a>,
    pub bone: &'a Tree<'a>,
    pub skull: &'a Skull,
    pub removal: Vector,
}

/// How far a point lies just under a surface.
fn depth_under(surface: &Tree, point: Point) -> Option<f32> {
    let hit = surface.closest(point, 0.5)?;
    let normal = area_normal(surface.mesh().corners(hit.triangle)).normalize();
    // At an edge or a corner, one triangle's normal does not tell the sides apart.
    ((hit.point - point).dot(&normal) > 0.99 * hit.distance_mm).then_some(hit.distance_mm)
}

impl Fit<'_> {
    /// The depth of the deepest of the part's points in bone, and of the bone's vertices in the part.
    fn overlap_mm(&self, points: &[Point]) -> f32 {
        const DEEPEST_MM: f32 = 5.0;
        let bone = self.skull.field.sampler(Field::OUTSIDE_MM);
        let in_bone = |&point: &Point| match bone(point) {
            ..-0.1 => Some(self.bone.closest(point, DEEPEST_MM).map_or(DEEPEST_MM, |hit| hit.distance_mm)),
            ..0.5 => depth_under(self.bone, point),
            _ => None,
        };
        let in_part = self.bone.mesh().vertices.par_iter().filter_map(|&vertex| depth_under(self.part, vertex));
        points.par_iter().filter_map(in_bone).chain(in_part).reduce(|| 0.0, f32::max)
    }

    fn is_blocked(&self, points: &[Point]) -> bool {
        // A ray that only grazes the bone is no obstacle: halfway to its exit, it must lie well inside.
        let enters = |at: Point| {
            let exit = self.bone.cast(at + self.removal * 1e-3, self.removal, f32::MAX);
            exit.is_some_and(|exit| self.bone.closest(at.lerp(&exit.point, 0.5), 2.0 * CONTACT_MM).is_none())
        };
        let faces_ray = |triangle: usize| area_normal(self.bone.mesh().corners(triangle)).dot(&self.removal) < 0.0;
        let hits = points.par_iter().filter_map(|&point| self.bone.cast(point, self.removal, f32::MAX));
        hits.any(|hit| faces_ray(hit.triangle) && enters(hit.point))
    }

    pub fn faults(&self) -> Vec<Fault> {
        let points = samples(self.part.mesh());
        let overlap_mm = self.overlap_mm(&points);
        let outward = (self.part.mesh().centre() - self.skull.centre).normalize();
        let faults = [
            self.part.flaw().map(Fault::Invalid),
            (overlap_mm > CONTACT_MM).then_some(Fault::Overlap(overlap_mm)),
            (self.removal.dot(&outward) < LEAST_OUTWARD).then_some(Fault::Inward),
            self.is_blocked(&points).then_some(Fault::Blocked),
        ];
        faults.into_iter().flatten().collect()
    }
}
