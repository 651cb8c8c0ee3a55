//! A mesh in blocks that are simplified apart: on every core, and each within the processor's cache.

use rayon::prelude::*;
use rustc_hash::FxHashMap as HashMap;

use super::Mesh;

/// Some of a mesh's triangles, with vertices of their own.
pub struct Block {
    pub mesh: Mesh,
    /// Each vertex's index in the whole mesh.
    pub origins: Vec<u32>,
}

impl Block {
    fn of(whole: &Mesh, triangles: &[[u32; 3]]) -> Self {
        let mut origins = Vec::new();
        let mut places = HashMap::default();
        let mut place = |vertex: u32| {
            *places.entry(vertex).or_insert_with(|| {
                origins.push(vertex);
                origins.len() as u32 - 1
            })
        };
        let triangles = triangles.iter().map(|triangle| triangle.map(&mut place)).collect();
        let vertices = origins.iter().map(|&vertex| whole.vertices[vertex as usize]).collect();
        Self { mesh: Mesh { vertices, triangles }, origins }
    }

    /// Those of the whole mesh's values that belong to its vertices.
    pub fn own<T: Copy>(&self, by_vertex: &[T]) -> Vec<T> {
        self.origins.iter().map(|&vertex| by_vertex[vertex as usize]).collect()
    }

    pub fn in_whole(&self, triangles: &[[u32; 3]]) -> Vec<[u32; 3]> {
        triangles.iter().map(|triangle| triangle.map(|vertex| self.origins[vertex as usize])).collect()
    }

    pub fn has_any(&self, by_vertex: &[bool]) -> bool {
        self.origins.iter().any(|&vertex| by_vertex[vertex as usize])
    }
}

impl Mesh {
    pub(super) fn blocks(&self, side_mm: f32) -> Vec<Block> {
        let mut by_place: HashMap<[i32; 3], Vec<[u32; 3]>> = HashMap::default();
        for &triangle in &self.triangles {
            let place = self.vertices[triangle[0] as usize].map(|mm| (mm / side_mm).floor() as i32);
            by_place.entry(place.into()).or_default().push(triangle);
        }
        let groups: Vec<_> = by_place.into_values().collect();
        groups.par_iter().map(|triangles| Block::of(self, triangles)).collect()
    }

    /// Which vertices lie within some rings of triangles of the flawed ones.
    pub(super) fn around(&self, flawed: &[u32], rings: usize) -> Vec<bool> {
        let mut near = vec![false; self.vertices.len()];
        flawed.iter().for_each(|&vertex| near[vertex as usize] = true);
        for _ in 0..rings {
            let touches = |triangle: &&[u32; 3]| triangle.iter().any(|&vertex| near[vertex as usize]);
            let ring: Vec<[u32; 3]> = self.triangles.par_iter().filter(touches).copied().collect();
            ring.as_flattened().iter().for_each(|&vertex| near[vertex as usize] = true);
        }
        near
    }

    /// Which vertices are shared between blocks, and so must stay.
    pub(super) fn seams(&self, blocks: &[Block]) -> Vec<bool> {
        let mut users = vec![0_u8; self.vertices.len()];
        blocks.iter().flat_map(|block| &block.origins).for_each(|&vertex| users[vertex as usize] += 1);
        users.into_iter().map(|users| users > 1).collect()
    }
}
