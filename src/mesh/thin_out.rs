//! Quick simplification of a large surface that is looked at, and not manufactured.

use rayon::prelude::*;
use rustc_hash::FxHashMap as HashMap;

use super::Mesh;
use crate::volume::Point;

/// Blocks of this side are simplified apart, on every core, and each fits the processor's cache.
const BLOCK_MM: f32 = 24.0;
const ATTEMPTS: usize = 4;

/// Some of a mesh's triangles, with vertices of their own.
struct Block {
    mesh: Mesh,
    /// Each vertex's index in the whole mesh.
    origins: Vec<u32>,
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

    /// As triangles of the whole mesh.
    fn simplified(&self, error_mm: f32, locked: &[bool]) -> Vec<[u32; 3]> {
        let locked: Vec<bool> = self.origins.iter().map(|&vertex| locked[vertex as usize]).collect();
        // Slivers would shade as scratches.
        let triangles = self.mesh.simplified(error_mm, &locked, meshopt::SimplifyOptions::RegularizeLight);
        triangles.into_iter().map(|triangle| triangle.map(|vertex| self.origins[vertex as usize])).collect()
    }
}

impl Mesh {
    fn blocks(&self) -> Vec<Block> {
        let mut by_place: HashMap<[i32; 3], Vec<[u32; 3]>> = HashMap::default();
        for &triangle in &self.triangles {
            let place = self.vertices[triangle[0] as usize].map(|mm| (mm / BLOCK_MM).floor() as i32);
            by_place.entry(place.into()).or_default().push(triangle);
        }
        let groups: Vec<_> = by_place.into_values().collect();
        groups.par_iter().map(|triangles| Block::of(self, triangles)).collect()
    }

    /// Which vertices lie within some rings of triangles of the flawed ones.
    fn around(&self, flawed: &[u32], rings: usize) -> Vec<bool> {
        let mut near = vec![false; self.vertices.len()];
        flawed.iter().for_each(|&vertex| near[vertex as usize] = true);
        for _ in 0..rings {
            let touches = |triangle: &&[u32; 3]| triangle.iter().any(|&vertex| near[vertex as usize]);
            let ring: Vec<[u32; 3]> = self.triangles.par_iter().filter(touches).copied().collect();
            ring.as_flattened().iter().for_each(|&vertex| near[vertex as usize] = true);
        }
        near
    }

    /// A closed, manifold surface about `error_mm` from this one, and the very same wherever `must_stay` says so.
    pub fn thinned_out(&self, error_mm: f32, must_stay: impl Fn(Point) -> bool + Sync) -> Self {
        let blocks = self.blocks();
        let mut users = vec![0_u8; self.vertices.len()];
        blocks.iter().flat_map(|block| &block.origins).for_each(|&vertex| users[vertex as usize] += 1);
        let is_locked = |(&vertex, &users): (&Point, &u8)| users > 1 || must_stay(vertex);
        let mut locked: Vec<bool> = self.vertices.par_iter().zip(&users).map(is_locked).collect();
        let mut simple: Vec<_> = blocks.par_iter().map(|block| block.simplified(error_mm, &locked)).collect();
        for attempt in 1..=2 * ATTEMPTS {
            let joined = simple.concat();
            let flawed: Vec<u32> = super::validity::irregular(&joined).iter().map(|&(vertex, _)| vertex).collect();
            if flawed.is_empty() {
                return self.subset(joined);
            }
            let near = self.around(&flawed, 2 * attempt);
            locked.iter_mut().zip(&near).for_each(|(locked, near)| *locked |= near);
            let has_flaw = |block: &Block| block.origins.iter().any(|&vertex| near[vertex as usize]);
            blocks.par_iter().zip(&mut simple).filter(|(block, _)| has_flaw(block)).for_each(|(block, triangles)| {
                // A block that is flawed again and again is left as it was.
                *triangles = block.simplified(if attempt < ATTEMPTS { error_mm } else { 0.0 }, &locked);
            });
        }
        self.clone()
    }
}
