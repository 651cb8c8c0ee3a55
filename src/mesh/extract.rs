//! Marching cubes, in parallel over planes.

use rayon::prelude::*;

use super::Mesh;
use super::cubes::{Edge, TRIANGLES};
use crate::volume::{Bits, Field, Grid, Point, Vector, Voxel};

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

fn crossings(grid: &Grid, inside: &Bits, value: &impl Fn(Voxel) -> f32, z: usize) -> Crossings {
    let [width, height, depth] = grid.size;
    let mut found = Crossings::default();
    for y in 0..height {
        found.row_starts.push(found.keys.len());
        let (row, behind, above) =
            (inside.row(y, z), inside.row((y + 1).min(height - 1), z), inside.row(y, (z + 1).min(depth - 1)));
        for word in 0..row.len() {
            let changes = [Bits::ahead(row, word), behind[word], above[word]].map(|next| next ^ row[word]);
            for bit in Bits::ones(changes[0] | changes[1] | changes[2]) {
                let voxel = [64 * word + bit, y, z];
                let (here, centre) = (value(voxel), grid.position(voxel));
                for axis in (0..3).filter(|&axis| changes[axis] >> bit & 1 == 1 && (axis > 0 || voxel[0] + 1 < width)) {
                    let next = value(std::array::from_fn(|a| voxel[a] + usize::from(a == axis)));
                    let fraction = (here / (here - next)).clamp(MARGIN, 1.0 - MARGIN);
                    found.keys.push((3 * voxel[0] + axis) as u32);
                    found.positions.push(centre + grid.steps.column(axis) * fraction);
                }
            }
        }
    }
    found.row_starts.push(found.keys.len());
    found
}

/// The triangles of the cubes between planes `z` and `z + 1`, given both planes' vertices and first indices.
fn triangles(inside: &Bits, z: usize, planes: &[Crossings], firsts: &[usize]) -> Vec<[u32; 3]> {
    let ([width, height, _], table) = (inside.size, &*TRIANGLES);
    let mut triangles = Vec::with_capacity(planes[0].keys.len() + planes[1].keys.len());
    // The vertices of a row of cubes, by key, plane and the parity of y.
    let mut vertices = vec![[[0; 2]; 2]; 3 * width];
    for y in 0..height {
        for (level, Crossings { row_starts, keys, .. }) in planes[..2].iter().enumerate() {
            (row_starts[y]..row_starts[y + 1])
                .for_each(|i| vertices[keys[i] as usize][level][y % 2] = (firsts[level] + i) as u32);
        }
        let Some(y) = y.checked_sub(1) else { continue };
        let rows = [0, 1, 2, 3].map(|row| inside.row(y + row % 2, z + row / 2));
        for word in 0..rows[0].len() {
            let corners: [u64; 8] =
                std::array::from_fn(|c| if c % 2 == 0 { rows[c / 2][word] } else { Bits::ahead(rows[c / 2], word) });
            let mixed = corners.iter().fold(0, |mixed, corner| mixed | (corner ^ corners[0]));
            for bit in Bits::ones(mixed).filter(|bit| 64 * word + bit + 1 < width) {
                let pattern =
                    corners.iter().rev().fold(0, |pattern, corner| pattern << 1 | (corner >> bit & 1) as usize);
                let near = &vertices[3 * (64 * word + bit)..][..6];
                let vertex =
                    |Edge { corner, axis }| near[3 * (corner & 1) + axis][corner >> 2 & 1][(y + (corner >> 1)) % 2];
                triangles.extend(table[pattern].iter().map(|&[a, b, c]| [vertex(a), vertex(b), vertex(c)]));
            }
        }
    }
    triangles
}

fn march(grid: Grid, inside: &Bits, value: impl Fn(Voxel) -> f32 + Sync) -> Mesh {
    let planes = (0..grid.size[2]).into_par_iter().with_min_len(8).map(|z| crossings(&grid, inside, &value, z));
    let planes: Vec<Crossings> = planes.collect();
    let lengths = planes.iter().map(|plane| plane.keys.len());
    let firsts: Vec<usize> = lengths.scan(0, |next, length| Some(std::mem::replace(next, *next + length))).collect();
    let layer = |z: usize| triangles(inside, z, &planes[z..], &firsts[z..]);
    let (vertices, mut triangles) = rayon::join(
        || planes.iter().map(|plane| &plane.positions[..]).collect::<Vec<_>>().concat(),
        || (0..planes.len() - 1).into_par_iter().with_min_len(8).map(layer).collect::<Vec<_>>().concat(),
    );
    if grid.steps.determinant() < 0.0 {
        triangles.iter_mut().for_each(|triangle| triangle.swap(0, 1));
    }
    Mesh { vertices, triangles }
}

/// The surface within the field's grid. It is open where the solid reaches the outermost voxels.
pub fn extract_open(field: &Field) -> Mesh {
    march(field.grid, &Bits::of(field, |mm| mm < 0.0), |voxel| field[voxel])
}

/// The closed, manifold, outward surface of a solid. It is capped where the solid reaches the end of its grid.
pub fn extract(field: &Field) -> Mesh {
    let Grid { size, origin, steps } = field.grid;
    let padded = Grid { size: size.map(|n| n + 2), origin: origin - steps * Vector::repeat(1.0), steps };
    march(padded, &Bits::of(field, |mm| mm < 0.0).padded(), |voxel| {
        let source = std::array::from_fn(|a| voxel[a].max(1).min(size[a]) - 1);
        if (0..3).all(|a| source[a] + 1 == voxel[a]) { field[source] } else { field[source].abs() }
    })
}
