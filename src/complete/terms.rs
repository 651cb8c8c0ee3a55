//! The terms whose sum is the surface model's covariance.
//!
//! A term is `(φ(a) · φ(b)) × (direct(chord(a, b)) + mirrored(chord(a, b')))`, where `φ` is a stack of charts and `b'` is
//! `b` across the midplane. The charts and both tables come from the model's file.

use std::array::from_fn;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use glam::Vec4;
use rayon::prelude::*;

use super::chart::{self, Chart};
use crate::volume::{Vector, simd};

/// The terms that fill one AVX2 register.
const LANES: usize = 8;
/// The columns of a covariance that one job computes.
const COLUMNS: usize = 32;

/// A value for each term.
type Lanes = [f32; LANES];

pub struct Term<'a> {
    pub charts: Vec<Chart>,
    /// The direct and then the mirrored kernel, each at even chords from zero to the sphere's diameter.
    pub tables: &'a [f32],
}

/// A few terms, whose kernels are looked up together.
pub struct Terms {
    charts: Vec<Vec<Chart>>,
    /// The direct and the mirrored kernels.
    tables: [Vec<Lanes>; 2],
}

/// Each term's `φ` in some directions.
struct Features {
    /// By term, with a row for each ray.
    whole: Vec<Mat<f32>>,
    /// By ray, the first value of each. Most terms have no other.
    firsts: Vec<Lanes>,
}

/// From a direction to `b` and to its mirror image, as fractions of the sphere's diameter.
#[inline(always)]
fn chords([x, y, z]: [f32; 3], b: Vector) -> [f32; 2] {
    let in_midplane = (y - b.y).powi(2) + (z - b.z).powi(2);
    [((x - b.x).powi(2) + in_midplane).sqrt() / 2.0, ((x + b.x).powi(2) + in_midplane).sqrt() / 2.0]
}

#[inline(always)]
fn dot(a: Lanes, b: Lanes) -> f32 {
    let products: Lanes = from_fn(|lane| a[lane] * b[lane]);
    (Vec4::from_slice(&products[..4]) + Vec4::from_slice(&products[4..])).element_sum()
}

impl Terms {
    pub fn grouped(terms: &[Term]) -> Vec<Self> {
        let together = |few: &[Term]| {
            let length = few[0].tables.len() / 2;
            let entry = |index: usize| from_fn(|lane| few.get(lane).map_or(0.0, |term| term.tables[index]));
            let tables = [0, length].map(|start| (start..start + length).map(entry).collect());
            Self { charts: few.iter().map(|term| term.charts.clone()).collect(), tables }
        };
        let alike = terms.chunk_by(|a, b| a.tables.len() == b.tables.len());
        alike.flat_map(|alike| alike.chunks(LANES)).map(together).collect()
    }

    /// The sum of each term's two kernels, at two [`chords`].
    #[inline(always)]
    fn kernels(&self, chords: [f32; 2]) -> Lanes {
        #[inline(always)]
        fn look_up(table: &[Lanes], chord: f32) -> Lanes {
            let at = chord * (table.len() as i32 - 1) as f32;
            let below = (at as i32).min(table.len() as i32 - 2);
            let (pair, share) = (&table[below as usize..][..2], at - below as f32);
            from_fn(|lane| pair[0][lane] + (pair[1][lane] - pair[0][lane]) * share)
        }
        let direct = look_up(&self.tables[0], chords[0]);
        let mirrored = look_up(&self.tables[1], chords[1]);
        from_fn(|lane| direct[lane] + mirrored[lane])
    }

    fn features(&self, rays: &[Vector]) -> Features {
        let of_term = |charts: &Vec<Chart>| {
            let pixels: Vec<_> = rays.iter().map(|&ray| chart::pixel(ray, charts[0].grid.size[0])).collect();
            Mat::from_fn(rays.len(), charts.len(), |ray, index| charts[index].interpolate(pixels[ray]))
        };
        let whole: Vec<Mat<f32>> = self.charts.par_iter().map(of_term).collect();
        let first = |ray: usize| from_fn(|lane| whole.get(lane).map_or(0.0, |phi| phi[(ray, 0)]));
        Features { firsts: (0..rays.len()).map(first).collect(), whole }
    }

    pub fn variances(&self, rays: &[Vector]) -> Vec<f32> {
        let features = self.features(rays).whole;
        let variance = |(index, &ray): (usize, &Vector)| {
            let kernels = self.kernels(chords(ray.into(), ray));
            features.iter().zip(kernels).map(|(phi, kernel)| phi.row(index).squared_norm_l2() * kernel).sum()
        };
        rays.iter().enumerate().map(variance).collect()
    }

    /// With `lower`, only the lower triangle is computed.
    pub fn add_to(&self, covariance: &mut Mat<f32>, rows: &[Vector], columns: &[Vector], lower: bool) {
        let (left, right) = rayon::join(|| self.features(rows), || self.features(columns));
        let [xs, ys, zs] = [0, 1, 2].map(|a| rows.iter().map(|ray| ray[a]).collect::<Vec<f32>>());
        covariance.par_col_chunks_mut(COLUMNS).enumerate().for_each(|(chunk, mut block)| {
            let start = COLUMNS * chunk;
            let top = if lower { start } else { 0 };
            let height = rows.len() - top;
            let product = |lane: usize| {
                let mut product = Mat::zeros(height, block.ncols());
                let right = right.whole[lane].subrows(start, block.ncols()).transpose();
                matmul(&mut product, Accum::Replace, left.whole[lane].get(top.., ..), right, 1.0, Par::Seq);
                (lane, product)
            };
            let stacked = (0..self.charts.len()).filter(|&lane| self.charts[lane].len() > 1);
            let products: Vec<(usize, Mat<f32>)> = stacked.map(product).collect();

            let mut lengths = vec![[0.0; 2]; height];
            let mut weights = vec![[0.0; LANES]; height];
            for column in 0..block.ncols() {
                let (ray, own) = (columns[start + column], right.firsts[start + column]);
                let sums = block.as_mut().col_mut(column).try_as_col_major_mut().expect("a matrix lies by columns");
                simd(
                    #[inline(always)]
                    || {
                        let others = xs[top..].iter().zip(&ys[top..]).zip(&zs[top..]);
                        for (lengths, ((&x, &y), &z)) in lengths.iter_mut().zip(others) {
                            *lengths = chords([x, y, z], ray);
                        }
                        for (weights, other) in weights.iter_mut().zip(&left.firsts[top..]) {
                            *weights = from_fn(|lane| own[lane] * other[lane]);
                        }
                        for (lane, product) in &products {
                            for (weights, &weight) in weights.iter_mut().zip(product.col_as_slice(column)) {
                                weights[*lane] = weight;
                            }
                        }
                        for (sum, (&lengths, &weights)) in
                            sums.as_slice_mut()[top..].iter_mut().zip(lengths.iter().zip(&weights))
                        {
                            *sum += dot(self.kernels(lengths), weights);
                        }
                    },
                );
            }
        });
    }
}
