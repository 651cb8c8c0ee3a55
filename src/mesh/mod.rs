//! Triangle meshes: extraction from fields, simplification, queries and validity.

mod blocks;
mod cubes;
mod extract;
mod fill;
mod patches;
mod reduce;
mod thin_out;
mod tree;
mod validity;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::volume::{Point, Vector, Volume, packed};
pub use extract::{extract, extract_open};
pub use patches::Patchwork;
pub use tree::{Hit, Tree};
pub use validity::Flaw;

/// Triangles wind anticlockwise as seen from outside.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mesh {
    #[serde(with = "packed_points")]
    pub vertices: Vec<Point>,
    #[serde(with = "packed")]
    pub triangles: Vec<[u32; 3]>,
}

mod packed_points {
    use super::{Point, packed};

    pub fn serialize<S: serde::Serializer>(points: &[Point], serializer: S) -> Result<S::Ok, S::Error> {
        packed::serialize(&points.iter().map(|&point| point.into()).collect::<Vec<[f32; 3]>>(), serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Point>, D::Error> {
        Ok(packed::deserialize::<[f32; 3], D>(deserializer)?.into_iter().map(Point::from).collect())
    }
}

/// Twice the area, along the normal.
pub fn area_normal([a, b, c]: [Point; 3]) -> Vector {
    (b - a).cross(&(c - a))
}

pub fn middle([a, b, c]: [Point; 3]) -> Point {
    Point::from((a.coords + b.coords + c.coords) / 3.0)
}

impl Mesh {
    #[inline]
    pub fn corners(&self, triangle: usize) -> [Point; 3] {
        let [a, b, c] = self.triangles[triangle];
        [self.vertices[a as usize], self.vertices[b as usize], self.vertices[c as usize]]
    }

    /// Whether it has triangles, and each has three finite corners. [`Tree::flaw`] says whether it is a solid.
    pub fn is_well_formed(&self) -> bool {
        let has_corners = self.triangles.as_flattened().iter().all(|&vertex| (vertex as usize) < self.vertices.len());
        !self.triangles.is_empty() && has_corners && self.vertices.iter().all(|vertex| vertex.coords.norm().is_finite())
    }

    pub fn faces(&self) -> impl ExactSizeIterator<Item = [Point; 3]> {
        (0..self.triangles.len()).map(|triangle| self.corners(triangle))
    }

    /// How many holes go through a closed surface of one body, by Euler's formula.
    pub fn tunnels(&self) -> usize {
        (self.triangles.len() / 2 + 2).saturating_sub(self.vertices.len()) / 2
    }

    pub fn volume_mm3(&self) -> f32 {
        let apex = self.vertices.first().copied().unwrap_or_default();
        (self.faces().map(|face| f64::from((face[0] - apex).dot(&area_normal(face)))).sum::<f64>() / 6.0) as f32
    }

    /// The centre of the surface.
    pub fn centre(&self) -> Point {
        let (sum, area) = self.faces().fold((nalgebra::Vector3::zeros(), 0.0), |(sum, area), face @ [a, b, c]| {
            let weight = f64::from(area_normal(face).norm());
            (sum + (a.coords + b.coords + c.coords).cast::<f64>() * weight, area + 3.0 * weight)
        });
        (sum / area).cast().into()
    }

    pub fn vertex_normals(&self) -> Vec<Vector> {
        let mut normals = vec![Vector::zeros(); self.vertices.len()];
        for (triangle, face) in self.triangles.iter().zip(self.faces()) {
            let normal = area_normal(face);
            triangle.iter().for_each(|&vertex| normals[vertex as usize] += normal);
        }
        normals
            .par_iter_mut()
            .with_min_len(1 << 14)
            .for_each(|normal| *normal = normal.try_normalize(0.0).unwrap_or_default());
        normals
    }

    pub fn area_mm2(&self) -> f32 {
        self.faces().map(|face| area_normal(face).norm() / 2.0).sum()
    }

    /// Turned or mirrored about the origin, and still facing outward.
    pub fn transformed(&self, new_from_old: &nalgebra::Matrix3<f32>) -> Self {
        let is_mirrored = new_from_old.determinant() < 0.0;
        Self {
            vertices: self.vertices.iter().map(|vertex| new_from_old * vertex).collect(),
            triangles: self
                .triangles
                .iter()
                .map(|&[a, b, c]| if is_mirrored { [a, c, b] } else { [a, b, c] })
                .collect(),
        }
    }

    /// With the vertices that coincide made one, as an STL file needs.
    pub fn welded(&self) -> Self {
        let mut welded = Self::default();
        let mut known = rustc_hash::FxHashMap::default();
        let mut index_of = |vertex: Point| {
            // Adding zero makes a negative zero positive.
            *known.entry(vertex.map(|mm| (mm + 0.0).to_bits())).or_insert_with(|| {
                welded.vertices.push(vertex);
                welded.vertices.len() as u32 - 1
            })
        };
        let triangles = self.faces().map(|face| face.map(&mut index_of));
        let triangles = triangles.filter(|[a, b, c]| a != b && b != c && c != a).collect();
        Self { triangles, ..welded }
    }

    /// The surface through a point for each pixel of an image, as far as it has points and they lie close together.
    pub fn of_image(points: &Volume<Point>, longest_edge_mm: f32) -> Self {
        let [width, height, _] = points.grid.size.map(|count| count as u32);
        let corners = (1..height).flat_map(|y| (1..width).map(move |x| y * width + x));
        let halves = |last: u32| [[last - width - 1, last - width, last], [last - width - 1, last, last - 1]];
        let is_small = |triangle: &[u32; 3]| {
            let [a, b, c] = triangle.map(|vertex| points.values[vertex as usize]);
            [a - b, b - c, c - a].iter().all(|edge| edge.norm() < longest_edge_mm)
        };
        let all = Self { vertices: points.values.clone(), triangles: Vec::new() };
        all.subset(corners.flat_map(halves).filter(is_small))
    }

    pub fn append(&mut self, other: &Self) {
        let first = self.vertices.len() as u32;
        self.triangles.extend(other.triangles.iter().map(|triangle| triangle.map(|vertex| first + vertex)));
        self.vertices.extend(&other.vertices);
    }

    /// A mesh of the given triangles alone, without the vertices that they leave unused.
    pub fn subset(&self, triangles: impl IntoIterator<Item = [u32; 3]>) -> Self {
        let (mut vertices, mut moved) = (Vec::new(), vec![u32::MAX; self.vertices.len()]);
        let mut place = |old: u32| {
            if moved[old as usize] == u32::MAX {
                moved[old as usize] = vertices.len() as u32;
                vertices.push(self.vertices[old as usize]);
            }
            moved[old as usize]
        };
        let triangles = triangles.into_iter().map(|triangle| triangle.map(&mut place)).collect();
        Self { vertices, triangles }
    }

    /// Fewer triangles, by collapsing edges whose quadric error is under `error_mm`. `locked` vertices stay.
    ///
    /// The result can be flawed or stray further than the error says: check it.
    fn simplified(&self, error_mm: f32, locked: &[bool], options: meshopt::SimplifyOptions) -> Vec<[u32; 3]> {
        let positions: Vec<[f32; 3]> = self.vertices.iter().map(|&vertex| vertex.into()).collect();
        let Ok(vertices) = meshopt::VertexDataAdapter::new(bytemuck::cast_slice(&positions), size_of::<[f32; 3]>(), 0)
        else {
            return self.triangles.clone();
        };
        let options = options | meshopt::SimplifyOptions::ErrorAbsolute;
        meshopt::simplify_with_locks(self.triangles.as_flattened(), &vertices, locked, 0, error_mm, options, None)
            .as_chunks()
            .0
            .to_vec()
    }

    /// Every distance along a ray at which it meets the surface. For more than a few rays, build a [`Tree`].
    pub fn crossings(&self, from: Point, direction: Vector) -> Vec<f32> {
        (0..self.triangles.len())
            .into_par_iter()
            .with_min_len(1 << 14)
            .filter_map(|triangle| tree::pierce(self.corners(triangle), from, direction))
            .collect()
    }

    /// The line segments in which a plane cuts the surface.
    pub fn section(&self, through: Point, normal: Vector) -> Vec<[Point; 2]> {
        let heights: Vec<f32> = self.vertices.iter().map(|vertex| (vertex - through).dot(&normal)).collect();
        let cut = |triangle: &[u32; 3]| {
            let mut ends = (0..3).filter_map(|side| {
                let (a, b) = (triangle[side] as usize, triangle[(side + 1) % 3] as usize);
                ((heights[a] < 0.0) != (heights[b] < 0.0))
                    .then(|| self.vertices[a].lerp(&self.vertices[b], heights[a] / (heights[a] - heights[b])))
            });
            Some([ends.next()?, ends.next()?])
        };
        self.triangles.iter().filter_map(cut).collect()
    }
}
