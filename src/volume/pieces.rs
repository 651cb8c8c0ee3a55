//! Connected components, found on runs of voxels.

use serde::{Deserialize, Serialize};

use super::{Bits, Voxel, VoxelBox};

/// Voxels that are joined through their faces.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Piece {
    /// Each is one voxel high and deep.
    runs: Vec<VoxelBox>,
    pub voxel_count: usize,
}

impl Piece {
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
        runs.extend(mask.runs(y, z).map(|run| VoxelBox { low: [run.start, y, z], high: [run.end, y + 1, z + 1] }));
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
