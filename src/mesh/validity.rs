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

/// Each triangle three times, once from each corner, in order of that corner. Counting is quicker than comparing.
fn spokes(triangles: &[[u32; 3]]) -> Vec<[u32; 3]> {
    let corners = triangles.as_flattened();
    let mut places = vec![0_u32; corners.iter().max().map_or(0, |&last| last as usize + 1)];
    corners.iter().for_each(|&vertex| places[vertex as usize] += 1);
    let mut total = 0;
    for place in &mut places {
        total += std::mem::replace(place, total);
    }
    let mut spokes = vec![[0; 3]; corners.len()];
    for spoke in triangles.iter().flat_map(|&[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]]) {
        let place = &mut places[spoke[0] as usize];
        spokes[*place as usize] = spoke;
        *place += 1;
    }
    spokes
}

/// The vertices around which the triangles do not form exactly one closed fan.
pub(super) fn irregular(triangles: &[[u32; 3]]) -> Vec<(u32, Flaw)> {
    let flaw = |fan: &mut [[u32; 3]]| {
        fan.sort_unstable_by_key(|spoke| spoke[1]);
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
    spokes(triangles).par_chunk_by_mut(|a, b| a[0] == b[0]).filter_map(|fan| Some((fan[0][0], flaw(fan)?))).collect()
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
