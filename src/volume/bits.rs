//! A mask at one bit a voxel, so that empty and solid stretches are passed over 64 voxels at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::{Grid, Value, Volume, Voxel, VoxelBox, simd};

#[derive(Clone)]
pub struct Bits {
    pub size: [usize; 3],
    /// Each row starts on a word, and the bits past its end are zero.
    words: Vec<u64>,
}

impl Bits {
    pub fn empty(size: [usize; 3]) -> Self {
        Self { size, words: vec![0; size[0].div_ceil(64) * size[1] * size[2]] }
    }

    pub fn of<T: Value>(volume: &Volume<T>, test: impl Fn(T) -> bool + Sync) -> Self {
        let (mut bits, width) = (Self::empty(volume.grid.size), volume.grid.size[0].max(1));
        let rows = bits.words.par_chunks_mut(width.div_ceil(64)).zip(volume.values.par_chunks(width));
        rows.with_min_len(64).for_each(|(words, row)| {
            simd(
                #[inline(always)]
                || {
                    for (word, values) in words.iter_mut().zip(row.chunks(64)) {
                        for (bit, &value) in values.iter().enumerate() {
                            *word |= u64::from(test(value)) << bit;
                        }
                    }
                },
            );
        });
        bits
    }

    /// The same mask within a border of one empty voxel.
    pub fn padded(&self) -> Self {
        let mut padded = Self::empty(self.size.map(|n| n + 2));
        let per_row = padded.size[0].div_ceil(64);
        for (y, z) in self.rows() {
            let (row, first) = (self.row(y, z), padded.word([0, y + 1, z + 1]));
            let word = |w: usize| row.get(w).copied().unwrap_or(0);
            (0..per_row).for_each(|w| padded.words[first + w] = word(w) << 1 | word(w.wrapping_sub(1)) >> 63);
        }
        padded
    }

    fn rows(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let [_, height, depth] = self.size;
        (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z)))
    }

    #[inline]
    fn word(&self, [x, y, z]: Voxel) -> usize {
        (z * self.size[1] + y) * self.size[0].div_ceil(64) + x / 64
    }

    #[inline]
    pub fn get(&self, voxel: Voxel) -> bool {
        self.words[self.word(voxel)] >> (voxel[0] % 64) & 1 == 1
    }

    #[inline]
    pub fn set(&mut self, voxel: Voxel, value: bool) {
        let (word, bit) = (self.word(voxel), voxel[0] % 64);
        self.words[word] = self.words[word] & !(1 << bit) | u64::from(value) << bit;
    }

    /// The voxels at which another mask of this size differs.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = Voxel> {
        let (per_row, height) = (self.size[0].div_ceil(64), self.size[1]);
        self.words.iter().zip(&other.words).enumerate().flat_map(move |(w, (a, b))| {
            Self::ones(a ^ b).map(move |bit| [w % per_row * 64 + bit, w / per_row % height, w / per_row / height])
        })
    }

    #[inline]
    pub fn row(&self, y: usize, z: usize) -> &[u64] {
        &self.words[self.word([0, y, z])..][..self.size[0].div_ceil(64)]
    }

    /// A word of a row, with each bit replaced by that of the next voxel along x.
    #[inline]
    pub fn ahead(row: &[u64], word: usize) -> u64 {
        row[word] >> 1 | row.get(word + 1).map_or(0, |next| next << 63)
    }

    /// The positions of a word's set bits.
    #[inline]
    pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let bit = word.trailing_zeros() as usize;
            word &= word.wrapping_sub(1);
            (bit < 64).then_some(bit)
        })
    }

    /// The stretches of set voxels in a row.
    pub fn runs(&self, y: usize, z: usize) -> impl Iterator<Item = Range<usize>> {
        let row = self.row(y, z);
        let changes =
            (0..row.len()).flat_map(move |w| Self::ones(row[w] ^ Self::ahead(row, w)).map(move |bit| 64 * w + bit + 1));
        let mut ends = (row[0] & 1 == 1).then_some(0).into_iter().chain(changes);
        std::iter::from_fn(move || Some(ends.next()?..ends.next()?))
    }

    /// One for each cell of `factors` voxels of `grid` that has a set voxel within `margin` voxels of it.
    pub fn cells(&self, grid: &Grid, factors: [usize; 3], margin: usize) -> Volume<u8> {
        let mut cells = Volume::filled(grid.coarsened(factors), 0);
        cells.for_rows(|row, y, z| {
            let span = |cell: usize, a: usize| {
                (cell * factors[a]).saturating_sub(margin)..((cell + 1) * factors[a] + margin).min(self.size[a])
            };
            for run in span(z, 2).flat_map(|z| span(y, 1).flat_map(move |y| self.runs(y, z))) {
                row[run.start.saturating_sub(margin) / factors[0]
                    ..(run.end + margin).min(self.size[0]).div_ceil(factors[0])]
                    .fill(1);
            }
        });
        cells
    }

    pub fn bounds(&self) -> Option<VoxelBox> {
        let of_row = |(y, z): (usize, usize)| {
            let row = self.row(y, z);
            let (first, last) = (row.iter().position(|&word| word != 0)?, row.iter().rposition(|&word| word != 0)?);
            let low = [64 * first + row[first].trailing_zeros() as usize, y, z];
            Some(VoxelBox { low, high: [64 * last + 64 - row[last].leading_zeros() as usize, y + 1, z + 1] })
        };
        self.rows().filter_map(of_row).reduce(VoxelBox::union)
    }
}
