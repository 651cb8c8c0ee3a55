//! A mask at one bit a voxel, so that empty and solid stretches are passed over 64 voxels at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::{Grid, Region, Value, Volume};

pub struct Bits {
    pub size: [usize; 3],
    /// Each row starts on a word, and the bits past its end are zero.
    words: Vec<u64>,
}

impl Bits {
    pub fn of<T: Value>(volume: &Volume<T>, test: impl Fn(T) -> bool + Sync) -> Self {
        let size = volume.grid.size;
        let per_row = size[0].div_ceil(64);
        let mut words = vec![0; per_row * size[1] * size[2]];
        let rows = words.par_chunks_mut(per_row.max(1)).zip(volume.values.par_chunks(size[0].max(1)));
        rows.with_min_len(64).for_each(|(words, row)| {
            for (word, values) in words.iter_mut().zip(row.chunks(64)) {
                let mut bytes = [0; 64];
                bytes.iter_mut().zip(values).for_each(|(byte, &value)| *byte = u8::from(test(value)));
                // The product gathers the low bit of each of eight bytes into its top byte.
                let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
                *word = bytes.as_chunks().0.iter().rev().fold(0, |word, eight| word << 8 | gather(eight));
            }
        });
        Self { size, words }
    }

    #[inline]
    pub fn row(&self, y: usize, z: usize) -> &[u64] {
        let per_row = self.size[0].div_ceil(64);
        &self.words[(z * self.size[1] + y) * per_row..][..per_row]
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

    pub fn bounds(&self) -> Option<Region> {
        let rows = (0..self.size[2]).flat_map(|z| (0..self.size[1]).map(move |y| (y, z)));
        rows.flat_map(|(y, z)| {
            self.runs(y, z).map(move |run| Region { low: [run.start, y, z], high: [run.end, y + 1, z + 1] })
        })
        .reduce(Region::union)
    }
}
