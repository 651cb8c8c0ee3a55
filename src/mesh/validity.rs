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

/// Whether a side of one triangle passes through another `face`. Only a side whose ends are both `is_apart` from that
/// face's corners counts, and they must lie further from its plane than rounding could put them.
#[inline(always)]
fn pierces(corners: [Point; 3], is_apart: [bool; 3], face: [Point; 3]) -> bool {
    const ROUNDING_MM: f32 = 1e-4;
    let normal = area_normal(face);
    let rounding = ROUNDING_MM * normal.norm();
    let height = |corner: usize| if is_apart[corner] { (corners[corner] - face[0]).dot(&normal) } else { 0.0 };
    let heights = [height(0), height(1), height(2)];
    let straddles = |heights: &[f32]| heights.iter().any(|&h| h < -rounding) & heights.iter().any(|&h| h > rounding);
    let side_pierces = |[from, to]: [usize; 2]| {
        straddles(&[heights[from], heights[to]]) && pierce(face, corners[from], corners[to] - corners[from]).is_some()
    };
    straddles(&heights) && [[0, 1], [1, 2], [2, 0]].into_iter().any(side_pierces)
}

fn cross_each_other(mesh: &Mesh, first: usize, second: usize) -> bool {
    let apart = |own: usize, other: usize| {
        let [a, b, c] = mesh.triangles[other];
        mesh.triangles[own].map(|vertex| (vertex != a) & (vertex != b) & (vertex != c))
    };
    let (own, other) = (mesh.corners(first), mesh.corners(second));
    pierces(own, apart(first, second), other) || pierces(other, apart(second, first), own)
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
        self.pairs(|a, b| cross_each_other(self.mesh(), a, b)).into_flattened()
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
