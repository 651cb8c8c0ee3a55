//! Simplification that is checked, and mended where it strays or breaks the mesh.

use super::blocks::{Block, Triangles};
use super::validity::irregular;
use super::{Mesh, Tree, area_normal, middle};
use crate::volume::{Point, Vector};

/// A smaller block is quicker to mend, and leaves more seams at full detail.
const BLOCK_MM: f32 = 28.0;
const ATTEMPTS: usize = 6;
/// The share of the tolerance that the simplifier is allowed. Its own error is a mean, and the tolerance a limit.
const ERROR_SHARE: f32 = 0.3;
/// How far round a fault the vertices are kept at the first attempt to mend it, and how much further at each later one.
const KEPT_MM: f32 = 0.5;

/// What holds for every block of one mesh.
struct Reduction {
    tolerance_mm: f32,
    /// By vertex.
    normals: Vec<Vector>,
}

impl Reduction {
    /// The places where a simplified block strays from the block, or faces against it, as in a pleat.
    fn faults(&self, own: &Tree, normals: &[Vector], simple: &Mesh) -> Vec<Point> {
        /// A sliver on a sharp edge may lean this far, as a cosine, from all of its corners' normals.
        const AGAINST: f32 = -0.2;
        const LEAST_AREA_MM2: f32 = 1e-7;
        let is_faulty = |&(triangle, face): &(&[u32; 3], [Point; 3])| {
            let (normal, area_mm2) = (area_normal(face).normalize(), area_normal(face).norm());
            let is_folded = triangle.iter().all(|&vertex| normals[vertex as usize].dot(&normal) < AGAINST);
            is_folded || area_mm2 < LEAST_AREA_MM2 || !own.is_near(middle(face), self.tolerance_mm)
        };
        let faces = simple.triangles.iter().zip(simple.faces()).filter(is_faulty).map(|(_, face)| middle(face));

        let tree = Tree::new(simple);
        // Neighbouring vertices nearly always lie by the same triangle.
        let mut last = 0;
        let strays =
            |&vertex: &Point| tree.near(vertex, self.tolerance_mm, last).inspect(|&near| last = near).is_none();
        simple.vertices.iter().copied().filter(strays).chain(faces).collect()
    }

    /// As triangles of the whole mesh. At worst, the block itself.
    fn of_block(&self, block: &Block, locked: &[bool]) -> Triangles {
        let own = Tree::new(&block.mesh);
        let normals = block.own(&self.normals);
        let mut locked = locked.to_vec();
        let mut simple = block.mesh.clone();
        for attempt in 1..=ATTEMPTS {
            let error_mm = ERROR_SHARE * self.tolerance_mm;
            simple.triangles = block.mesh.simplified(error_mm, &locked, meshopt::SimplifyOptions::None);
            if simple.triangles.is_empty() {
                break;
            }
            let faults = self.faults(&own, &normals, &simple);
            if faults.is_empty() {
                return block.in_whole(&simple.triangles);
            }
            let reach_mm = KEPT_MM * attempt as f32;
            for (locked, vertex) in locked.iter_mut().zip(&simple.vertices) {
                *locked |= faults.iter().any(|fault| (fault - vertex).norm_squared() < reach_mm * reach_mm);
            }
        }
        block.in_whole(&block.mesh.triangles)
    }
}

impl Mesh {
    /// The vertices of some triangles on this mesh's vertices at which they are not manifold, or cross each other.
    fn flawed_vertices(&self, triangles: &Triangles) -> Vec<u32> {
        let simple = self.subset(triangles.iter().copied());
        let crossing = Tree::new(&simple).self_intersections().into_iter().flat_map(|index| triangles[index]);
        irregular(triangles).into_iter().map(|(vertex, _)| vertex).chain(crossing).collect()
    }

    /// As few triangles as will stay valid and within `tolerance_mm` of this valid mesh. At worst, the mesh itself.
    pub fn reduced(&self, tolerance_mm: f32) -> Self {
        let reduction = Reduction { tolerance_mm, normals: self.vertex_normals() };
        let simplify = |block: &Block, locked: &[bool], _| reduction.of_block(block, locked);
        self.simplified_in_blocks(BLOCK_MM, |_| false, simplify, |triangles| self.flawed_vertices(triangles))
    }
}
