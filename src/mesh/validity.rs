//! Whether a mesh bounds one solid that can be made.

use rayon::prelude::*;

use super::tree::pierce;
use super::{Mesh, Tree, area_normal};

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

/// Whether a side of one triangle passes through another, with which it shares no corner. Both of its ends must lie
/// further from the plane than rounding could put them.
fn pierces(mesh: &Mesh, own: usize, other: usize) -> bool {
    const ROUNDING_MM: f32 = 1e-4;
    let is_apart = mesh.triangles[own].map(|vertex| !mesh.triangles[other].contains(&vertex));
    if is_apart.into_iter().filter(|&is_apart| is_apart).count() < 2 {
        return false;
    }
    let corners = mesh.corners(own);
    let face = mesh.corners(other);
    let normal = area_normal(face).normalize();
    let heights = corners.map(|corner| (corner - face[0]).dot(&normal));
    [[0, 1], [1, 2], [2, 0]].into_iter().any(|[from, to]| {
        let straddles = heights[from].min(heights[to]) < -ROUNDING_MM && heights[from].max(heights[to]) > ROUNDING_MM;
        straddles
            && is_apart[from]
            && is_apart[to]
            && pierce(face, corners[from], corners[to] - corners[from]).is_some()
    })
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
    /// The triangles that cross another of the mesh.
    pub fn self_intersections(&self) -> Vec<usize> {
        self.pairs(|a, b| pierces(self.mesh(), a, b) || pierces(self.mesh(), b, a)).into_flattened()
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
