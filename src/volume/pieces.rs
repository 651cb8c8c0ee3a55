//! Connected components, found on runs of voxels.

use serde::{Deserialize, Serialize};

use super::{Bits, Grid, Voxel, VoxelBox};

/// Voxels that are joined through their faces.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    /// Each is one voxel high and deep.
    runs: Vec<VoxelBox>,
    pub voxel_count: usize,
}

impl Piece {
    /// All of a mask, joined or not.
    pub fn of(mask: &Bits) -> Self {
        let [_, height, depth] = mask.size;
        let runs: Vec<VoxelBox> =
            (0..height * depth).flat_map(|row| runs_of(mask, row % height, row / height)).collect();
        Self { voxel_count: runs.iter().map(|run| run.high[0] - run.low[0]).sum(), runs }
    }

    pub fn volume_mm3(&self, grid: &Grid) -> f32 {
        self.voxel_count as f32 * grid.voxel_mm3()
    }

    /// Whether it has voxels, and all of them lie on `grid`.
    pub fn fits(&self, grid: &Grid) -> bool {
        let on_grid = |run: &VoxelBox| (0..3).all(|a| run.low[a] < run.high[a] && run.high[a] <= grid.size[a]);
        !self.runs.is_empty() && self.runs.iter().all(on_grid)
    }
    pub fn voxels(&self) -> impl Iterator<Item = Voxel> {
        self.runs.iter().flat_map(|run| (run.low[0]..run.high[0]).map(|x| [x, run.low[1], run.low[2]]))
    }

    pub fn contains(&self, voxel: Voxel) -> bool {
        let next =
            self.runs.partition_point(|run| (run.low[2], run.low[1], run.high[0]) <= (voxel[2], voxel[1], voxel[0]));
        self.runs.get(next).is_some_and(|run| run.low[1..] == voxel[1..] && run.low[0] <= voxel[0])
    }

    pub fn bounds(&self) -> VoxelBox {
        self.runs.iter().copied().fold(self.runs[0], VoxelBox::union)
    }
}

fn runs_of(mask: &Bits, y: usize, z: usize) -> impl Iterator<Item = VoxelBox> {
    mask.runs(y, z).map(move |run| VoxelBox { low: [run.start, y, z], high: [run.end, y + 1, z + 1] })
}

/// The representative of a set in a union-find forest.
pub(crate) fn root(parents: &mut [usize], mut run: usize) -> usize {
    while parents[run] != run {
        parents[run] = parents[parents[run]];
        run = parents[run];
    }
    run
}

/// The pieces of a mask, largest first.
pub fn pieces(mask: &Bits) -> Vec<Piece> {
    let [_, height, depth] = mask.size;
    let (mut runs, mut parents, mut row_starts) = (Vec::new(), Vec::new(), vec![0]);
    for row in 0..height * depth {
        let (y, z) = (row % height, row / height);
        runs.extend(runs_of(mask, y, z));
        parents.extend(parents.len()..runs.len());
        row_starts.push(runs.len());
        for earlier in [(y > 0).then(|| row - 1), row.checked_sub(height)].into_iter().flatten() {
            let (mut a, mut b) = (row_starts[row], row_starts[earlier]);
            while a < runs.len() && b < row_starts[earlier + 1] {
                if runs[a].low[0] < runs[b].high[0] && runs[b].low[0] < runs[a].high[0] {
                    let (a, b) = (root(&mut parents, a), root(&mut parents, b));
                    parents[a.max(b)] = a.min(b);
                }
                if runs[a].high[0] < runs[b].high[0] { a += 1 } else { b += 1 }
            }
        }
    }
    let (mut found, mut piece_of) = (Vec::new(), vec![0; runs.len()]);
    for (index, run) in runs.into_iter().enumerate() {
        let first = root(&mut parents, index);
        if first == index {
            piece_of[index] = found.len();
            found.push(Piece::default());
        }
        let piece = &mut found[piece_of[first]];
        piece.voxel_count += run.high[0] - run.low[0];
        piece.runs.push(run);
    }
    found.sort_by_key(|piece| std::cmp::Reverse(piece.voxel_count));
    found
}
