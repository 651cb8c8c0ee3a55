//! Draws meshes for the report on the CPU, because `plan` must work on a machine with no graphics driver.

use glam::{Mat3, Vec2, Vec3};

use super::{Camera, ColourMap};
use crate::mesh::Mesh;
use crate::volume::{Vector, simd};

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

/// The nearest depth and its colour at each sample of a square.
struct Canvas {
    side: usize,
    depths: Vec<f32>,
    colours: Vec<[u8; 3]>,
}

impl Canvas {
    /// `lit` gives the corners' colours, and is only called for a triangle that faces the camera and may hold a sample.
    #[inline(always)]
    fn fill(&mut self, [a, b, c]: [Vec3; 3], lit: impl Fn() -> Mat3) {
        let area = (c - a).truncate().perp_dot((b - a).truncate());
        let low = a.min(b).min(c).ceil().max(Vec3::ZERO);
        let high = a.max(b).max(c).min(Vec3::splat(self.side as f32 - 1.0));
        if area <= 0.0 || low.x > high.x || low.y > high.y {
            return;
        }
        let colours = lit();
        let per_area = area.recip();
        for y in low.y as i32..(high.y + 1.0) as i32 {
            for x in low.x as i32..(high.x + 1.0) as i32 {
                let [p, q, r] = [a, b, c].map(|corner| corner.truncate() - Vec2::new(x as f32, y as f32));
                let weights = Vec3::new(r.perp_dot(q), p.perp_dot(r), q.perp_dot(p)) * per_area;
                if weights.min_element() < -1e-4 {
                    continue;
                }
                let depth = weights.dot(Vec3::new(a.z, b.z, c.z));
                let index = y as usize * self.side + x as usize;
                if depth > self.depths[index] {
                    // What lies far behind, seen through a hole, is darker.
                    let colour = colours * weights * (1.0 + depth / 250.0).clamp(0.45, 1.0);
                    self.depths[index] = depth;
                    self.colours[index] = (colour * 255.0).to_array().map(|value| value as u8);
                }
            }
        }
    }

    /// The mean of a pixel's samples.
    fn pixel(&self, x: usize, y: usize) -> [u8; 3] {
        let corner = SAMPLES * (y * self.side + x);
        let samples = (0..SAMPLES * SAMPLES).map(|i| self.colours[corner + i / SAMPLES * self.side + i % SAMPLES]);
        let sums = samples.fold([0; 3], |sums, colour| std::array::from_fn(|c| sums[c] + usize::from(colour[c])));
        sums.map(|sum| (sum / (SAMPLES * SAMPLES)) as u8)
    }
}

/// A square RGB picture on white, row by row from the top.
pub fn picture(figures: &[Figure], camera: &Camera, pixels: usize) -> Vec<u8> {
    let side = pixels * SAMPLES;
    let [right, up, towards] = camera.axes();
    let light = (towards + up * 0.45 - right * 0.3).normalize();
    let mut canvas = Canvas { side, depths: vec![f32::MIN; side * side], colours: vec![[u8::MAX; 3]; side * side] };
    for figure @ &Figure { mesh, normals, .. } in figures {
        let projected: Vec<Vec3> =
            mesh.vertices.iter().map(|&vertex| camera.project(vertex, Vec2::splat(side as f32))).collect();
        let lit = |vertex: usize| figure.colour_at(vertex) * (0.25 + 0.75 * normals[vertex].dot(&light).max(0.0));
        simd(
            #[inline(always)]
            || {
                for triangle in &mesh.triangles {
                    let [a, b, c] = triangle.map(|vertex| vertex as usize);
                    canvas.fill([projected[a], projected[b], projected[c]], || Mat3::from_cols(lit(a), lit(b), lit(c)));
                }
            },
        );
    }
    let pixels: Vec<[u8; 3]> = (0..pixels * pixels).map(|index| canvas.pixel(index % pixels, index / pixels)).collect();
    pixels.into_flattened()
}
