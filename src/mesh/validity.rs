//! Whether a mesh bounds one solid that can be made.

use rayon::prelude::*;

use super::tree::pierce;
use super::{Mesh, Tree, area_normal};
use crate::volume::Point;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("its surface is not closed")]
    Open,
    #[error("its surface is not manifold")]
    NotManifold,
    #[error("its surface faces inward")]
    Inward,
    #[error("its surface crosses itself")]
    SelfIntersecting,
    #[error("it is in {0} pieces")]
    Bodies(usize),
}

/// Whether an edge passes through a triangle, with both of its ends further from the plane than rounding could put them.
fn passes_through(face: [Point; 3], from: Point, to: Point) -> bool {
    const ROUNDING_MM: f32 = 1e-4;
    let normal = area_normal(face).normalize();
    let (a, b) = ((from - face[0]).dot(&normal), (to - face[0]).dot(&normal));
    a.min(b) < -ROUNDING_MM && a.max(b) > ROUNDING_MM && pierce(face, from, to - from).is_some()
}

/// The vertices around which the triangles do not form exactly one closed fan.
pub(super) fn irregular(triangles: &[[u32; 3]]) -> Vec<(u32, Flaw)> {
    let mut spokes: Vec<[u32; 3]> = triangles.iter().flat_map(|&[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]]).collect();
    spokes.par_sort_unstable();
    let flaw = |fan: &[[u32; 3]]| {
        if fan.len() < 3 || fan.windows(2).any(|pair| pair[0][1] == pair[1][1]) {
            return Some(Flaw::NotManifold);
        }
        let mut at = 0;
        for step in 1..=fan.len() {
            let Some(next) = fan.iter().position(|spoke| spoke[1] == fan[at][2]) else { return Some(Flaw::Open) };
            if (next == 0) != (step == fan.len()) {
                return Some(Flaw::NotManifold);
            }
            at = next;
        }
        None
    };
    spokes.par_chunk_by(|a, b| a[0] == b[0]).filter_map(|fan| Some((fan[0][0], flaw(fan)?))).collect()
}

impl Mesh {
    pub fn irregular_vertices(&self) -> Vec<(u32, Flaw)> {
        irregular(&self.triangles)
    }

    /// The number of connected surfaces.
    pub fn body_count(&self) -> usize {
        let mut parents: Vec<usize> = (0..self.vertices.len()).collect();
        for triangle in &self.triangles {
            let roots = triangle.map(|vertex| crate::volume::root(&mut parents, vertex as usize));
            roots.iter().for_each(|&root| parents[root] = roots[0].min(roots[1]).min(roots[2]));
        }
        parents.iter().enumerate().filter(|&(vertex, &parent)| vertex == parent).count()
    }
}

impl Tree<'_> {
    /// The triangles that have an edge through another triangle of the mesh.
    pub fn self_intersections(&self) -> Vec<usize> {
        let mesh = self.mesh();
        let crosses = |&index: &usize| {
            let (own, face, mut found) = (mesh.triangles[index], mesh.corners(index), false);
            self.for_nearby(face, |other| {
                let apart = |side: usize| !mesh.triangles[other].contains(&own[side % 3]);
                found |= (0..3).any(|i| {
                    apart(i) && apart(i + 1) && passes_through(mesh.corners(other), face[i], face[(i + 1) % 3])
                });
            });
            found
        };
        (0..mesh.triangles.len()).into_par_iter().filter(crosses).collect()
    }

    /// The first reason why the mesh is not one closed, manifold, outward body that is free of self-intersection.
    pub fn flaw(&self) -> Option<Flaw> {
        let mesh = self.mesh();
        (mesh.irregular_vertices().first().map(|irregular| irregular.1))
            .or_else(|| Some(mesh.body_count()).filter(|&count| count != 1).map(Flaw::Bodies))
            .or_else(|| (mesh.volume_mm3() <= 0.0).then_some(Flaw::Inward))
            .or_else(|| (!self.self_intersections().is_empty()).then_some(Flaw::SelfIntersecting))
    }
}
