//! The surface model: a Gaussian process over direction, conditioned on the intact bone.
//!
//! Its covariance is a sum of terms `(φ(a) · φ(b)) × (direct(chord(a, b)) + mirrored(chord(a, b')))`, where `φ` is a stack
//! of charts and `b'` is `b` across the midplane. The charts and both tables come from the model's file.

use std::collections::HashMap;

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::Solve;
use faer::{Accum, Mat, Par, Side};
use glam::Vec4;
use rayon::prelude::*;

use super::chart::{self, Chart};
use crate::nn::Array;
use crate::volume::{Bits, Vector, Volume, simd};

/// Rays about 8.5 mm apart, and 3.7 mm apart near a hole and its mirror image.
const SPARSE_RAYS: usize = 1100;
const DENSE_RAYS: usize = 6000;
/// A rough fit to fewer rays, as in a scan of only part of the head, would save no time worth its error.
const FEW_RAYS: usize = 250;
const PREDICTED_SIZE: usize = 96;

/// How many rays a fit observes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Full,
    /// Every other one. That takes under half of the time, and adds about a twentieth to the error, which serves for
    /// telling what lies in the wall.
    Rough,
}

/// Up to four terms, whose kernels are looked up together.
struct Terms {
    charts: Vec<Vec<Chart>>,
    /// The direct and the mirrored kernels, at even chords from zero to the sphere's diameter.
    tables: [Vec<Vec4>; 2],
}

impl Terms {
    /// The sum of each term's two kernels, given the chords as fractions of the diameter.
    #[inline(always)]
    fn kernels(&self, chords: [f32; 2]) -> Vec4 {
        let look_up = |table: &[Vec4], chord: f32| {
            let at = chord * (table.len() as i32 - 1) as f32;
            let below = (at as i32).min(table.len() as i32 - 2);
            let pair = &table[below as usize..][..2];
            pair[0] + (pair[1] - pair[0]) * (at - below as f32)
        };
        look_up(&self.tables[0], chords[0]) + look_up(&self.tables[1], chords[1])
    }

    /// Each term's `φ`, a row for each ray.
    fn features(&self, rays: &[Vector]) -> Vec<Mat<f32>> {
        let of_term = |charts: &Vec<Chart>| {
            let pixels: Vec<_> = rays.iter().map(|&ray| chart::pixel(ray, charts[0].grid.size[0])).collect();
            Mat::from_fn(rays.len(), charts.len(), |ray, index| charts[index].interpolate(pixels[ray]))
        };
        self.charts.par_iter().map(of_term).collect()
    }

    /// With `lower`, only the lower triangle is computed.
    fn add_to(&self, covariance: &mut Mat<f32>, rows: &[Vector], columns: &[Vector], lower: bool) {
        let (left, right) = rayon::join(|| self.features(rows), || self.features(columns));
        let [xs, ys, zs] = [0, 1, 2].map(|a| rows.iter().map(|ray| ray[a]).collect::<Vec<f32>>());
        covariance.par_col_chunks_mut(32).enumerate().for_each(|(chunk, mut block)| {
            let first = if lower { 32 * chunk } else { 0 };
            let mut products = [(); 4].map(|()| Mat::zeros(rows.len() - first, block.ncols()));
            for ((products, left), right) in products.iter_mut().zip(&left).zip(&right) {
                let right = right.subrows(32 * chunk, block.ncols()).transpose();
                matmul(products, Accum::Replace, left.get(first.., ..), right, 1.0, Par::Seq);
            }
            let mut lengths = vec![[0.0; 2]; rows.len() - first];
            for (column, &ray) in columns[32 * chunk..][..block.ncols()].iter().enumerate() {
                let [a, b, c, d] = products.each_ref().map(|products| products.col_as_slice(column));
                let sums = block.as_mut().col_mut(column).try_as_col_major_mut().expect("a matrix lies by columns");
                let sums = &mut sums.as_slice_mut()[first..];
                simd(
                    #[inline(always)]
                    || {
                        let others = xs[first..].iter().zip(&ys[first..]).zip(&zs[first..]);
                        for (lengths, ((&x, &y), &z)) in lengths.iter_mut().zip(others) {
                            *lengths = chords([x, y, z], ray);
                        }
                        for (i, (sum, &lengths)) in sums.iter_mut().zip(&lengths).enumerate() {
                            *sum += self.kernels(lengths).dot(Vec4::new(a[i], b[i], c[i], d[i]));
                        }
                    },
                );
            }
        });
    }
}

pub struct Process {
    pub mean: Chart,
    /// The variance of what is too fine to predict.
    pub noise: Chart,
    terms: Vec<Terms>,
}

/// The square images in an array's last two dimensions.
fn charts(array: &Array) -> Option<Vec<Chart>> {
    let &[.., height, size @ (2..)] = &array.dims[..] else { return None };
    let chart = |values: &[f32]| Volume { grid: chart::grid(size), values: values.into() };
    (height == size && !array.values.is_empty()).then(|| array.values.chunks(size * size).map(chart).collect())
}

/// The directions in which to observe and to predict, around a set of rays through holes.
pub struct Rays {
    observed: Vec<Vector>,
    /// Pixels of the predicted chart, with their directions.
    predicted: Vec<(usize, Vector)>,
}

impl Rays {
    /// `hole` is one where rays may not be trusted, and `measured` is NaN where they met no wall.
    pub fn around(hole: &Chart, measured: &Chart, detail: Detail) -> Self {
        let both = hole.zip(&chart::flipped(hole), f32::max);
        let [close, wanted] = [3.5, 8.0].map(|pixels| chart::blurred(both.clone(), pixels));
        let usable = |ray: &Vector| chart::value(hole, *ray) < 1e-3 && chart::value(measured, *ray).is_finite();
        let thinning = if detail == Detail::Rough { 2 } else { 1 };
        let spiral = |count: usize, near: bool| {
            chart::spiral(count / thinning)
                .filter(|ray| (chart::value(&close, *ray) > 0.025) == near)
                .collect::<Vec<_>>()
        };
        let observed: Vec<Vector> =
            [spiral(SPARSE_RAYS, false), spiral(DENSE_RAYS, true)].concat().into_iter().filter(usable).collect();
        if detail == Detail::Rough && observed.len() < FEW_RAYS {
            return Self::around(hole, measured, Detail::Full);
        }
        let grid = chart::grid(PREDICTED_SIZE);
        let near = Bits::of(&wanted.resample(grid, 0.0), |share| share > 0.015);
        let pixels = (0..PREDICTED_SIZE).flat_map(|y| near.runs(y, 0).flatten().map(move |x| [x, y, 0]));
        Self {
            observed,
            predicted: pixels.map(|pixel| (grid.index(pixel), chart::direction(grid.position(pixel)))).collect(),
        }
    }
}

impl Process {
    pub fn of(arrays: &HashMap<String, Array>, quantity: &str) -> Option<Self> {
        let array = |name: &str| arrays.get(&format!("{quantity}.{name}"));
        let term = |index: usize| {
            let tables = array(&format!("tables{index}")).filter(|tables| matches!(tables.dims[..], [2, (2..)]))?;
            Some((charts(array(&format!("charts{index}"))?)?, &tables.values))
        };
        let terms: Vec<(Vec<Chart>, &Vec<f32>)> = (0..).map_while(term).collect();
        let together = |four: &[(Vec<Chart>, &Vec<f32>)]| {
            let entry = |i: usize| Vec4::from_array(std::array::from_fn(|t| four.get(t).map_or(0.0, |term| term.1[i])));
            let tables =
                [0, 1].map(|table| (table * four[0].1.len() / 2..).take(four[0].1.len() / 2).map(entry).collect());
            Terms { charts: four.iter().map(|term| term.0.clone()).collect(), tables }
        };
        let terms: Vec<Terms> =
            terms.chunk_by(|a, b| a.1.len() == b.1.len()).flat_map(|alike| alike.chunks(4)).map(together).collect();
        let mean =
            charts(array("mean")?)?.pop().filter(|mean| mean.grid.size[0] == chart::SIZE && !terms.is_empty())?;
        Some(Self { mean, noise: charts(array("noise")?)?.pop()?, terms })
    }

    fn covariance(&self, rows: &[Vector], columns: &[Vector], lower: bool) -> Mat<f32> {
        let mut covariance = Mat::zeros(rows.len(), columns.len());
        self.terms.iter().for_each(|terms| terms.add_to(&mut covariance, rows, columns, lower));
        covariance
    }

    /// The posterior mean, which is the prior's far from any hole.
    pub fn condition(&self, measured: &Chart, rays: &Rays) -> Option<Chart> {
        let seen = Some(&rays.observed).filter(|seen| seen.len() >= 50)?;
        let mut covariance = self.covariance(seen, seen, true);
        seen.iter().enumerate().for_each(|(i, &ray)| covariance[(i, i)] += chart::value(&self.noise, ray));
        let factor = covariance.llt(Side::Lower).ok()?;
        let weights = factor.solve(Mat::from_fn(seen.len(), 1, |i, _| {
            chart::value(measured, seen[i]) - chart::value(&self.mean, seen[i])
        }));

        let wanted: Vec<Vector> = rays.predicted.iter().map(|predicted| predicted.1).collect();
        let across = self.covariance(seen, &wanted, false);
        let (residuals, mut coarse) = (across.transpose() * weights, Volume::filled(chart::grid(PREDICTED_SIZE), 0.0));
        rays.predicted.iter().enumerate().for_each(|(i, predicted)| coarse.values[predicted.0] = residuals[(i, 0)]);
        Some(coarse.resample(self.mean.grid, 0.0).zip(&self.mean, |residual, mean| residual + mean))
    }
}

/// From a direction to `b` and to its mirror image, as fractions of the sphere's diameter.
#[inline(always)]
fn chords([x, y, z]: [f32; 3], b: Vector) -> [f32; 2] {
    let in_midplane = (y - b.y).powi(2) + (z - b.z).powi(2);
    [((x - b.x).powi(2) + in_midplane).sqrt() / 2.0, ((x + b.x).powi(2) + in_midplane).sqrt() / 2.0]
}
