//! Separable filters, written so that every pass runs along contiguous rows and vectorises.

use super::{Value, Volume, simd};

impl<T: Value> Volume<T> {
    /// Folds into each voxel of `into` this volume's voxels within `radius` along `axis`.
    ///
    /// `fold` takes the running value, a neighbour and the weight of its distance. The outermost voxels continue outward.
    fn fold_along<W: Copy + Sync>(
        &self,
        into: &mut Self,
        axis: usize,
        weights: &[W],
        fold: impl Fn(T, T, W) -> T + Sync,
    ) {
        let (radius, last) = (weights.len() as isize - 1, self.grid.size[axis] as isize - 1);
        into.for_rows(|row, y, z| {
            simd(
                #[inline(always)]
                || {
                    for offset in -radius..=radius {
                        let weight = weights[offset.unsigned_abs()];
                        let moved = |i: usize| (i as isize + offset).clamp(0, last) as usize;
                        let source =
                            self.row(if axis == 1 { moved(y) } else { y }, if axis == 2 { moved(z) } else { z });
                        let shift = if axis == 0 { offset.unsigned_abs().min(row.len()) } else { 0 };
                        let kept = row.len() - shift;
                        let (inner, source, end, end_value) = if offset < 0 {
                            let (end, inner) = row.split_at_mut(shift);
                            (inner, &source[..kept], end, source[0])
                        } else {
                            let (inner, end) = row.split_at_mut(kept);
                            (inner, &source[shift..], end, source[source.len() - 1])
                        };
                        inner.iter_mut().zip(source).for_each(|(value, &other)| *value = fold(*value, other, weight));
                        end.iter_mut().for_each(|value| *value = fold(*value, end_value, weight));
                    }
                },
            );
        });
    }

    /// One fold along each axis in turn, each starting from the default value.
    fn separable<W: Copy + Sync>(
        mut self,
        weights: impl Fn(usize) -> Vec<W>,
        fold: impl Fn(T, T, W) -> T + Sync,
    ) -> Self {
        let mut other = Self::filled(self.grid, T::default());
        for axis in 0..3 {
            self.fold_along(&mut other, axis, &weights(axis), &fold);
            std::mem::swap(&mut self, &mut other);
            if axis < 2 {
                other.for_rows(|row, _, _| row.fill(T::default()));
            }
        }
        self
    }
}

impl Volume<f32> {
    pub fn blurred(self, sigma_mm: f32) -> Self {
        let spacing = self.grid.spacing_mm();
        let weights = |axis: usize| {
            let sigma = sigma_mm / spacing[axis];
            let bell: Vec<f32> =
                (0..=(2.5 * sigma).ceil() as usize).map(|i| (-0.5 * (i as f32 / sigma).powi(2)).exp()).collect();
            let total = 2.0 * bell.iter().sum::<f32>() - bell[0];
            bell.iter().map(|weight| weight / total).collect()
        };
        self.separable(weights, |sum, value, weight: f32| sum + value * weight)
    }
}

impl Volume<u8> {
    /// The greatest value within a cube that reaches `voxels` from each voxel.
    pub fn dilated(self, voxels: usize) -> Self {
        self.separable(|_| vec![(); voxels + 1], |most, value, ()| most.max(value))
    }

    /// The binomial blur of a mask of zeros and ones, in 64ths.
    pub fn blurred_mask(self) -> Self {
        self.separable(|_| vec![2, 1], |sum, value, weight: u8| sum + value * weight)
    }
}
