//! Quick simplification of a large surface that is looked at, and not manufactured.

use super::Mesh;
use super::blocks::{Block, Triangles};
use super::validity::irregular;
use crate::volume::Point;

const BLOCK_MM: f32 = 24.0;
/// A block that is flawed this often is left as it was.
const ATTEMPTS: usize = 4;

impl Mesh {
    /// A closed, manifold surface about `error_mm` from this one, and the very same wherever `must_stay` says so.
    pub fn thinned_out(&self, error_mm: f32, must_stay: impl Fn(Point) -> bool + Sync) -> Self {
        let simplify = |block: &Block, locked: &[bool], attempt: usize| {
            let error_mm = if attempt < ATTEMPTS { error_mm } else { 0.0 };
            // Slivers would shade as scratches.
            block.in_whole(&block.mesh.simplified(error_mm, locked, meshopt::SimplifyOptions::RegularizeLight))
        };
        let flaws = |triangles: &Triangles| irregular(triangles).into_iter().map(|(vertex, _)| vertex).collect();
        self.simplified_in_blocks(BLOCK_MM, must_stay, simplify, flaws)
    }
}
