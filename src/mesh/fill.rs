//! The solid that a surface bounds, though the surface may be open, inside out, or made of shells that overlap.

use rayon::prelude::*;

use super::Mesh;
use crate::volume::{Grid, Point, Volume};

/// Where a line of voxels passes through the surface.
struct Crossing {
    /// The line's first voxel.
    line: usize,
    /// In voxels along it.
    at: f32,
    /// Plus or minus one, by the side of the triangle that it meets.
    sense: i32,
}

/// The crossings of one triangle, given in voxels, with the lines along an axis.
fn crossings(face: [Point; 3], axis: usize, grid: &Grid) -> impl Iterator<Item = Crossing> {
    let [u, v] = [(axis + 1) % 3, (axis + 2) % 3];
    let covered = move |along: usize| {
        let [low, high] = [f32::min, f32::max].map(|pick| pick(pick(face[0][along], face[1][along]), face[2][along]));
        (low.ceil() as usize)..((high + 1.0) as usize).min(grid.size[along])
    };
    let lines = covered(u).flat_map(move |i| covered(v).map(move |j| (i, j)));
    lines.filter_map(move |(i, j)| {
        let flat =
            face.map(|corner| glam::DVec2::new(f64::from(corner[u]) - i as f64, f64::from(corner[v]) - j as f64));
        let weights = [1, 2, 0].map(|corner| flat[corner].perp_dot(flat[(corner + 1) % 3]));
        let total: f64 = weights.iter().sum();
        let mut first = [0; 3];
        first[u] = i;
        first[v] = j;
        weights.iter().all(|weight| weight * total > 0.0).then(|| Crossing {
            line: grid.index(first),
            at: ((0..3).map(|corner| weights[corner] * f64::from(face[corner][axis])).sum::<f64>() / total) as f32,
            sense: total.signum() as i32,
        })
    })
}

/// Whether each stretch between two of a line's crossings lies inside. `None` where the line leaks through an opening.
fn stretches(line: &[Crossing]) -> Option<Vec<bool>> {
    let windings = line.iter().scan(0, |winding, crossing| {
        *winding += crossing.sense;
        Some(*winding)
    });
    if windings.clone().last() == Some(0) {
        Some(windings.map(|winding| winding != 0).collect())
    } else {
        // Some triangles face the wrong way, and only their count can be trusted.
        line.len().is_multiple_of(2).then(|| (0..line.len()).map(|place| place.is_multiple_of(2)).collect())
    }
}

impl Mesh {
    /// One where a voxel lies inside. The three lines through each voxel vote, and one that leaks abstains.
    pub fn mask_on(&self, grid: Grid) -> Volume<i16> {
        const INSIDE: i16 = 2;
        const ABSTAINS: i16 = 1;
        let voxel_from_lps = grid.voxel_from_lps();
        let mut votes = Volume::filled(grid, 0);
        for axis in 0..3 {
            let of_triangle = |index| crossings(self.corners(index).map(|corner| voxel_from_lps * corner), axis, &grid);
            let mut all: Vec<Crossing> = (0..self.triangles.len()).into_par_iter().flat_map_iter(of_triangle).collect();
            all.par_sort_unstable_by(|a, b| a.line.cmp(&b.line).then(a.at.total_cmp(&b.at)));
            let stride: usize = grid.size[..axis].iter().product();
            for line in all.chunk_by(|a, b| a.line == b.line) {
                let mut vote = |from: f32, to: f32, vote: i16| {
                    let voxels = (from.ceil() as usize)..(to.ceil() as usize).min(grid.size[axis]);
                    voxels.for_each(|step| votes.values[line[0].line + step * stride] += vote);
                };
                let Some(inside) = stretches(line) else {
                    vote(0.0, f32::MAX, ABSTAINS);
                    continue;
                };
                let stretches = line.windows(2).zip(inside).filter(|&(_, is_inside)| is_inside);
                stretches.for_each(|(ends, _)| vote(ends[0].at, ends[1].at, INSIDE));
            }
        }
        votes.update(|_, votes| i16::from(votes > 3 * ABSTAINS));
        votes
    }
}
