//! One step of fitting points to a surface.

use nalgebra::{SMatrix, SVector};

/// Gauss-Newton normal equations under the Geman-McClure loss, which ignores what lies far off: a defect, a jaw.
pub struct Normal<const N: usize> {
    pub matrix: SMatrix<f32, N, N>,
    pub gradient: SVector<f32, N>,
    pub cost: f32,
}

impl<const N: usize> Normal<N> {
    /// Each term is a residual, and its slope along each unknown.
    pub fn of(terms: impl ExactSizeIterator<Item = (f32, SVector<f32, N>)>, tolerance_mm: f32) -> Self {
        let share = 1.0 / terms.len() as f32;
        let mut sum = Self { matrix: SMatrix::zeros(), gradient: SVector::zeros(), cost: 0.0 };
        for (residual, slope) in terms {
            let inlier = 1.0 / (1.0 + (residual / tolerance_mm).powi(2));
            let weighted = slope * (share * inlier * inlier);
            sum.matrix += weighted * slope.transpose();
            sum.gradient += weighted * residual;
            sum.cost += share * (1.0 - inlier);
        }
        sum
    }

    pub fn step(&self, damping: SVector<f32, N>) -> SVector<f32, N> {
        (self.matrix + SMatrix::from_diagonal(&damping))
            .cholesky()
            .map_or(SVector::zeros(), |factor| -factor.solve(&self.gradient))
    }
}
