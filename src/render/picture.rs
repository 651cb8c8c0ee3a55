//! Draws meshes for the report on the CPU, because `plan` must work on a machine with no graphics driver.

use glam::{Mat3, Vec2, Vec3};

use super::{Camera, ColourMap};
use crate::mesh::Mesh;
use crate::volume::Vector;

/// Each pixel is the mean of this many samples along each side.
const SAMPLES: usize = 2;

/// A mesh in a picture.
#[derive(Clone, Copy)]
pub struct Figure<'a> {
    pub mesh: &'a Mesh,
    pub normals: &'a [Vector],
    pub colour: [f32; 3],
    /// In place of that colour: a map, and a value for each vertex.
    pub map: Option<(ColourMap, &'a [f32])>,
}

impl<'a> Figure<'a> {
    pub fn plain(mesh: &'a Mesh, normals: &'a [Vector], colour: [f32; 3]) -> Self {
        Self { mesh, normals, colour, map: None }
    }

    fn colour_at(&self, vertex: usize) -> Vec3 {
        let mapped = self.map.and_then(|(map, values)| Some(map.colour(*values.get(vertex)?)));
        Vec3::from_array(mapped.unwrap_or(self.colour))
    }
}

/// A square RGB picture on white, row by row from the top.
pub fn picture(figures: &[Figure], camera: &Camera, pixels: usize) -> Vec<u8> {
    let side = pixels * SAMPLES;
    let [right, up, towards] = camera.axes();
    let light = (towards + up * 0.45 - right * 0.3).normalize();
    let mut samples = vec![(f32::MIN, Vec3::ONE); side * side];
    for figure @ &Figure { mesh, normals, .. } in figures {
        let projected: Vec<Vec3> =
            mesh.vertices.iter().map(|&vertex| camera.project(vertex, Vec2::splat(side as f32))).collect();
        for triangle in &mesh.triangles {
            let [a, b, c] = triangle.map(|vertex| projected[vertex as usize]);
            let area = (c - a).truncate().perp_dot((b - a).truncate());
            if area <= 0.0 {
                continue;
            }
            let (low, high) = (a.min(b).min(c).ceil(), a.max(b).max(c).min(Vec3::splat(side as f32 - 1.0)));
            if low.x > high.x || low.y > high.y {
                continue;
            }
            let lit = |vertex: usize| figure.colour_at(vertex) * (0.25 + 0.75 * normals[vertex].dot(&light).max(0.0));
            let colours =
                Mat3::from_cols(lit(triangle[0] as usize), lit(triangle[1] as usize), lit(triangle[2] as usize));
            for (x, y) in (low.y as usize..(high.y + 1.0) as usize)
                .flat_map(|y| (low.x as usize..(high.x + 1.0) as usize).map(move |x| (x, y)))
            {
                let [p, q, r] = [a, b, c].map(|corner| corner.truncate() - Vec2::new(x as f32, y as f32));
                let weights = Vec3::new(r.perp_dot(q), p.perp_dot(r), q.perp_dot(p)) / area;
                let (depth, sample) = (weights.dot(Vec3::new(a.z, b.z, c.z)), &mut samples[y * side + x]);
                if weights.min_element() >= -1e-4 && depth > sample.0 {
                    // What lies far behind, seen through a hole, is darker.
                    *sample = (depth, colours * weights * (1.0 + depth / 250.0).clamp(0.45, 1.0));
                }
            }
        }
    }
    let pixel = |index: usize| {
        let corner = index / pixels * SAMPLES * side + index % pixels * SAMPLES;
        let sum: Vec3 = (0..SAMPLES * SAMPLES).map(|i| samples[corner + i / SAMPLES * side + i % SAMPLES].1).sum();
        (sum * 255.0 / (SAMPLES * SAMPLES) as f32).to_array().map(|value| value as u8)
    };
    (0..pixels * pixels).flat_map(pixel).collect()
}
