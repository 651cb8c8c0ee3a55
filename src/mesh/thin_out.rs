//! Quick simplification of a large surface that is looked at, and not manufactured.

use rayon::prelude::*;

use super::Mesh;
use super::blocks::Block;
use crate::volume::Point;

const BLOCK_MM: f32 = 24.0;
const ATTEMPTS: usize = 4;

impl Block {
    /// As triangles of the whole mesh.
    fn simplified(&self, error_mm: f32, locked: &[bool]) -> Vec<[u32; 3]> {
        // Slivers would shade as scratches.
        self.in_whole(&self.mesh.simplified(error_mm, &self.own(locked), meshopt::SimplifyOptions::RegularizeLight))
    }
}

impl Mesh {
    /// A closed, manifold surface about `error_mm` from this one, and the very same wherever `must_stay` says so.
    pub fn thinned_out(&self, error_mm: f32, must_stay: impl Fn(Point) -> bool + Sync) -> Self {
        let blocks = self.blocks(BLOCK_MM);
        let is_locked = |(&vertex, is_on_seam): (&Point, bool)| is_on_seam || must_stay(vertex);
        let mut locked: Vec<bool> = self.vertices.par_iter().zip(self.seams(&blocks)).map(is_locked).collect();
        let mut simple: Vec<_> = blocks.par_iter().map(|block| block.simplified(error_mm, &locked)).collect();
        for attempt in 1..=2 * ATTEMPTS {
            let joined = simple.concat();
            let flawed: Vec<u32> = super::validity::irregular(&joined).iter().map(|&(vertex, _)| vertex).collect();
            if flawed.is_empty() {
                return self.subset(joined);
            }
            let near = self.around(&flawed, 2 * attempt);
            locked.iter_mut().zip(&near).for_each(|(locked, near)| *locked |= near);
            blocks.par_iter().zip(&mut simple).filter(|(block, _)| block.has_any(&near)).for_each(
                |(block, triangles)| {
                    // A block that is flawed again and again is left as it was.
                    *triangles = block.simplified(if attempt < ATTEMPTS { error_mm } else { 0.0 }, &locked);
                },
            );
        }
        self.clone()
    }
}
