//! The surface model: a Gaussian process over direction, conditioned on the intact bone.

use std::collections::HashMap;

use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, Side};

use super::chart::{self, Chart};
use super::rays::Rays;
use super::terms::{Term, Terms};
use crate::nn::Array;
use crate::volume::{Grid, Vector, Volume, Voxel};

/// With fewer rays on bone, there is no fit.
const LEAST_OBSERVED: usize = 50;

pub struct Process {
    pub mean: Chart,
    /// The variance of what is too fine to predict.
    noise: Chart,
    terms: Vec<Terms>,
}

/// The square images in an array's last two dimensions.
pub fn charts(array: &Array) -> Option<Vec<Chart>> {
    let &[.., height, size @ (2..)] = &array.dims[..] else { return None };
    let chart = |values: &[f32]| Volume { grid: chart::grid(size), values: values.into() };
    (height == size && !array.values.is_empty()).then(|| array.values.chunks(size * size).map(chart).collect())
}

fn directions(grid: Grid, pixels: &[Voxel]) -> Vec<Vector> {
    pixels.iter().map(|&pixel| chart::direction(grid.position(pixel))).collect()
}

/// Adds to the lower triangle. Neighbouring rays of a restored rim err together, and a fit that took their errors for
/// independent would follow a false slope far into the hole. The result changes little with these figures.
fn add_rim_errors(covariance: &mut Mat<f32>, rays: &[Vector], errors_mm: impl Iterator<Item = f32>) {
    /// The variance of a ray's own error and of the one that it shares, for a mean error of one.
    const OWN: f32 = 1.0;
    const SHARED: f32 = 2.0;
    const SHARED_OVER_MM: f32 = 15.0;
    let erring: Vec<(usize, f32)> = errors_mm.enumerate().filter(|&(_, mm)| mm > 0.0).collect();
    for (place, &(column, column_mm)) in erring.iter().enumerate() {
        covariance[(column, column)] += OWN * column_mm * column_mm;
        for &(row, row_mm) in &erring[place..] {
            let apart = (rays[row] - rays[column]).norm() * chart::SPHERE_MM / SHARED_OVER_MM;
            covariance[(row, column)] += SHARED * row_mm * column_mm * (1.0 + apart) * (-apart).exp();
        }
    }
}

/// A process, given the wall in some rays.
pub struct Posterior<'a> {
    process: &'a Process,
    rays: &'a Rays,
    factor: Llt<f32>,
    /// The covariances of the observed rays, by row, with the predicted ones.
    across: Mat<f32>,
    /// The observed departures from the mean.
    departures: Mat<f32>,
}

impl Process {
    pub fn of(arrays: &HashMap<String, Array>, quantity: &str) -> Option<Self> {
        let array = |name: &str| arrays.get(&format!("{quantity}.{name}"));
        let term = |index: usize| {
            let tables = array(&format!("tables{index}")).filter(|tables| matches!(tables.dims[..], [2, (2..)]))?;
            Some(Term { charts: charts(array(&format!("charts{index}"))?)?, tables: &tables.values })
        };
        let terms = Terms::grouped(&(0..).map_while(term).collect::<Vec<_>>());
        let mean =
            charts(array("mean")?)?.pop().filter(|mean| mean.grid.size[0] == chart::SIZE && !terms.is_empty())?;
        Some(Self { mean, noise: charts(array("noise")?)?.pop()?, terms })
    }

    fn covariance(&self, rows: &[Vector], columns: &[Vector], lower: bool) -> Mat<f32> {
        let mut covariance = Mat::zeros(rows.len(), columns.len());
        self.terms.iter().for_each(|terms| terms.add_to(&mut covariance, rows, columns, lower));
        covariance
    }

    /// `errors_mm` are those of a restored rim, beyond the process's own noise.
    pub fn condition<'a>(
        &'a self,
        measured: &Chart,
        errors_mm: Option<&Chart>,
        rays: &'a Rays,
    ) -> Option<Posterior<'a>> {
        let pixels = Some(&rays.observed).filter(|pixels| pixels.len() >= LEAST_OBSERVED)?;
        let seen = directions(measured.grid, pixels);
        let mut covariance = self.covariance(&seen, &seen, true);
        for (i, &ray) in seen.iter().enumerate() {
            covariance[(i, i)] += chart::value(&self.noise, ray);
        }
        if let Some(errors_mm) = errors_mm {
            add_rim_errors(&mut covariance, &seen, pixels.iter().map(|&pixel| errors_mm[pixel]));
        }
        Some(Posterior {
            process: self,
            rays,
            factor: covariance.llt(Side::Lower).ok()?,
            across: self.covariance(&seen, &directions(Rays::predicted_grid(), &rays.predicted), false),
            departures: Mat::from_fn(pixels.len(), 1, |i, _| measured[pixels[i]] - self.mean[pixels[i]]),
        })
    }
}

impl Posterior<'_> {
    /// It is the prior's far from any hole.
    pub fn mean(&self) -> Chart {
        let departures = self.across.transpose() * self.factor.solve(&self.departures);
        let mut coarse = Volume::filled(Rays::predicted_grid(), 0.0);
        for (i, &pixel) in self.rays.predicted.iter().enumerate() {
            coarse[pixel] = departures[(i, 0)];
        }
        let prior = &self.process.mean;
        coarse.resample(prior.grid, 0.0).zip(prior, |departure, mean| departure + mean)
    }

    /// The standard deviation. It varies slowly and costs far more than the mean, so every other pixel is computed.
    pub fn spread(&self) -> Chart {
        let grid = Rays::predicted_grid();
        let is_even = |&(_, pixel): &(usize, Voxel)| pixel.iter().all(|n| n.is_multiple_of(2));
        let (columns, pixels): (Vec<usize>, Vec<Voxel>) =
            self.rays.predicted.iter().copied().enumerate().filter(is_even).unzip();
        let mut explained = Mat::from_fn(self.across.nrows(), columns.len(), |row, i| self.across[(row, columns[i])]);
        self.factor.L().solve_lower_triangular_in_place(&mut explained);

        let rays = directions(grid, &pixels);
        let priors: Vec<_> = self.process.terms.iter().map(|terms| terms.variances(&rays)).collect();
        let halved = Grid { size: grid.size.map(|n| n.div_ceil(2)), steps: grid.steps * 2.0, ..grid };
        let mut spread = Volume::filled(halved, 0.0);
        for (i, (pixel, &ray)) in pixels.iter().zip(&rays).enumerate() {
            let prior: f32 = priors.iter().map(|variances| variances[i]).sum();
            let variance = prior - explained.col(i).squared_norm_l2() + chart::value(&self.process.noise, ray);
            spread[pixel.map(|n| n / 2)] = variance.max(0.0).sqrt();
        }
        spread.resample(self.process.mean.grid, 0.0)
    }
}
