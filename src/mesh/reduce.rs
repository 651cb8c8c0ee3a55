//! Simplification that is checked, and mended where it strays or breaks the mesh.

use rayon::prelude::*;

use super::{Mesh, Tree, area_normal, middle};
use crate::volume::{Grid, Point, Vector, Volume};

const ATTEMPTS: usize = 6;

impl Mesh {
    /// The places where a simplified form of this valid mesh is flawed, or either lies over `tolerance_mm` from the other.
    fn faults(&self, own: &Tree, simple: &Mesh, tolerance_mm: f32) -> Vec<Point> {
        let tree = Tree::new(simple);

        let mut faults: Vec<Point> =
            self.vertices.par_iter().copied().filter(|&vertex| !tree.is_near(vertex, tolerance_mm)).collect();
        let strays = |&face: &[Point; 3]| !own.is_near(middle(face), tolerance_mm) || area_normal(face).norm() < 1e-7;
        faults.par_extend(
            (0..simple.triangles.len()).into_par_iter().map(|index| simple.corners(index)).filter(strays).map(middle),
        );
        faults.extend(simple.irregular_vertices().iter().map(|irregular| simple.vertices[irregular.0 as usize]));
        faults.extend(tree.self_intersections().into_iter().map(|index| middle(simple.corners(index))));
        faults
    }

    /// The middles of those of some triangles on this mesh's vertices that face against its surface, as in a pleat.
    fn folds(&self, triangles: &[[u32; 3]], normals: &[Vector]) -> Vec<Point> {
        /// A sliver on a sharp edge may lean this far, as a cosine, from all of its corners' normals.
        const AGAINST: f32 = -0.2;
        let fold = |triangle: &[u32; 3]| {
            let face = triangle.map(|vertex| self.vertices[vertex as usize]);
            let normal = area_normal(face).normalize();
            triangle.iter().all(|&vertex| normals[vertex as usize].dot(&normal) < AGAINST).then(|| middle(face))
        };
        triangles.iter().filter_map(fold).collect()
    }

    /// As few triangles as will stay valid and within `tolerance_mm` of this valid mesh. At worst, the mesh itself.
    pub fn reduced(&self, tolerance_mm: f32) -> Self {
        let mut locked = vec![false; self.vertices.len()];
        let simplify = |locked: &[bool]| self.simplified(0.3 * tolerance_mm, locked, meshopt::SimplifyOptions::None);
        let normals = self.vertex_normals();
        let (own, mut triangles) = rayon::join(|| Tree::new(self), || simplify(&locked));
        let cells = Grid::around(self.vertices.iter().copied(), nalgebra::Matrix3::identity(), 1.0, 2.0);
        let cell_from_lps = cells.voxel_from_lps();
        for attempt in 0..ATTEMPTS {
            let simple = self.subset(triangles.iter().copied());
            let mut faults = self.faults(&own, &simple, tolerance_mm);
            faults.extend(self.folds(&triangles, &normals));
            if faults.is_empty() {
                return simple;
            }
            // The vertices in the cells around a fault are kept in the next attempt.
            let mut near = Volume::filled(cells, 0);
            faults.iter().filter_map(|fault| cells.nearest(cell_from_lps * fault)).for_each(|cell| near[cell] = 1);
            let near = near.dilated(attempt.div_ceil(2));
            locked.iter_mut().zip(&self.vertices).for_each(|(locked, vertex)| {
                *locked |= cells.nearest(cell_from_lps * vertex).is_some_and(|cell| near[cell] == 1)
            });
            triangles = simplify(&locked);
        }
        self.clone()
    }
}
