//! Marching cubes, in parallel over planes.

use rayon::prelude::*;

use super::Mesh;
use super::cubes::TRIANGLES;
use crate::volume::{Bits, Field, Grid, Point, Vector, Volume};

/// How near, in voxels, a vertex may come to a voxel's centre. It keeps vertices distinct in 32-bit STL coordinates.
const MARGIN: f32 = 0.02;

/// The vertices on the edges that start in one plane of voxels.
#[derive(Default)]
struct Crossings {
    row_starts: Vec<usize>,
    /// `3 * x + axis`, ascending within each row.
    keys: Vec<u32>,
    positions: Vec<Point>,
}

fn crossings(field: &Field, inside: &Bits, z: usize) -> Crossings {
    let [width, height, depth] = field.grid.size;
    let mut found = Crossings::default();
    for y in 0..height {
        found.row_starts.push(found.keys.len());
        let (row, behind, above) =
            (inside.row(y, z), inside.row((y + 1).min(height - 1), z), inside.row(y, (z + 1).min(depth - 1)));
        for word in 0..row.len() {
            let changes = [Bits::ahead(row, word), behind[word], above[word]].map(|next| next ^ row[word]);
            for bit in Bits::ones(changes[0] | changes[1] | changes[2]) {
                let voxel = [64 * word + bit, y, z];
                for axis in (0..3).filter(|&axis| changes[axis] >> bit & 1 == 1 && (axis > 0 || voxel[0] + 1 < width)) {
                    let next = field[std::array::from_fn(|a| voxel[a] + usize::from(a == axis))];
                    let fraction = (field[voxel] / (field[voxel] - next)).clamp(MARGIN, 1.0 - MARGIN);
                    found.keys.push((3 * voxel[0] + axis) as u32);
                    found.positions.push(field.grid.position(voxel) + field.grid.steps.column(axis) * fraction);
                }
            }
        }
    }
    found.row_starts.push(found.keys.len());
    found
}

/// The triangles of the cubes between planes `z` and `z + 1`, given both planes' vertices and first indices.
fn triangles(inside: &Bits, z: usize, planes: &[Crossings], firsts: &[usize]) -> Vec<[u32; 3]> {
    let [width, height, _] = inside.size;
    let mut triangles = Vec::new();
    for y in 0..height - 1 {
        let rows = [0, 1, 2, 3].map(|row| inside.row(y + row % 2, z + row / 2));
        for word in 0..rows[0].len() {
            let corners: [u64; 8] =
                std::array::from_fn(|c| if c % 2 == 0 { rows[c / 2][word] } else { Bits::ahead(rows[c / 2], word) });
            let mixed = corners.iter().fold(0, |mixed, corner| mixed | (corner ^ corners[0]));
            for bit in Bits::ones(mixed).filter(|bit| 64 * word + bit + 1 < width) {
                let pattern =
                    corners.iter().rev().fold(0, |pattern, corner| pattern << 1 | (corner >> bit & 1) as usize);
                triangles.extend(TRIANGLES[pattern].iter().map(|edges| {
                    edges.map(|edge| {
                        let (x, y, level) =
                            (64 * word + bit + (edge.corner & 1), y + (edge.corner >> 1 & 1), edge.corner >> 2);
                        let (start, end) = (planes[level].row_starts[y], planes[level].row_starts[y + 1]);
                        let rank =
                            planes[level].keys[start..end].partition_point(|&key| (key as usize) < 3 * x + edge.axis);
                        (firsts[level] + start + rank) as u32
                    })
                }));
            }
        }
    }
    triangles
}

/// The surface within the field's grid. It is open where the solid reaches the outermost voxels.
pub fn extract_open(field: &Field) -> Mesh {
    let inside = Bits::of(field, |mm| mm < 0.0);
    let planes: Vec<Crossings> =
        (0..field.grid.size[2]).into_par_iter().map(|z| crossings(field, &inside, z)).collect();
    let (mut vertices, mut firsts) = (Vec::new(), Vec::new());
    for plane in &planes {
        firsts.push(vertices.len());
        vertices.extend(&plane.positions);
    }
    let layers = (0..planes.len() - 1).into_par_iter().map(|z| triangles(&inside, z, &planes[z..], &firsts[z..]));
    let mut triangles = layers.collect::<Vec<_>>().concat();
    if field.grid.steps.determinant() < 0.0 {
        triangles.iter_mut().for_each(|triangle| triangle.swap(0, 1));
    }
    Mesh { vertices, triangles }
}

/// The closed, manifold, outward surface of a solid. It is capped where the solid reaches the end of its grid.
pub fn extract(field: &Field) -> Mesh {
    let Some(solid) = field.bounds(|mm| mm < 0.0) else { return Mesh::default() };
    if (0..3).all(|a| solid.low[a] > 0 && solid.high[a] < field.grid.size[a]) {
        return extract_open(field);
    }
    let Grid { size, origin, steps } = field.grid;
    let padded = Grid { size: size.map(|n| n + 2), origin: origin - steps * Vector::repeat(1.0), steps };
    extract_open(&Volume::from_voxels(padded, |voxel| {
        let source = std::array::from_fn(|a| voxel[a].clamp(1, size[a]) - 1);
        if source.map(|i| i + 1) == voxel { field[source] } else { field[source].abs() }
    }))
}
