//! Size-3 convolution by Winograd's F(4 × 4, 3 × 3) within planes (Lavin and Gray 2016), and directly across them.
//!
//! It takes a quarter of the multiplications. Each input plane is transformed once and serves three output planes.

use pulp::Simd;

use super::Job;
use super::kernel::{self, Tap};
use super::plane::{BAND, Band, GROUP, Line};
use crate::nn::graph::{Convolution, LANES};
use crate::nn::needed::spans;

const SIDE: usize = BAND + 2;
const POINTS: usize = SIDE * SIDE;
type Group = [Line; GROUP];

/// With few input channels, the transforms cost more than they save.
pub fn suits(convolution: &Convolution) -> bool {
    let window = convolution.window;
    !convolution.transposed
        && window.size[..2] == [3, 3]
        && window.stride == [1; 3]
        && window.padding[..2] == [[1, 1]; 2]
        && convolution.inputs >= 4
}

/// The transformed weights, by point, tap along z, input channel and padded output channel.
pub fn weights(convolution: &Convolution) -> Vec<f32> {
    const G: [[f32; 3]; SIDE] =
        [[6.0, 0.0, 0.0], [-4.0, -4.0, -4.0], [-4.0, 4.0, -4.0], [1.0, 2.0, 4.0], [1.0, -2.0, 4.0], [0.0, 0.0, 24.0]];
    let (depth, per_tap) = (convolution.window.size[2], convolution.inputs * convolution.bias.len());
    let mut transformed = vec![0.0; POINTS * depth * per_tap];
    for (index, sums) in transformed.chunks_mut(per_tap).enumerate() {
        let (point, tap_z) = (index / depth, index % depth);
        for tap in 0..9 {
            let factor = G[point / SIDE][tap / 3] * G[point % SIDE][tap % 3] / (24.0 * 24.0);
            sums.iter_mut()
                .zip(&convolution.weights[(9 * tap_z + tap) * per_tap..])
                .for_each(|(sum, weight)| *sum += factor * weight);
        }
    }
    transformed
}

/// `a + factor * b`.
#[inline(always)]
fn plus<S: Simd>(simd: S, a: S::f32s, factor: f32, b: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(simd.splat_f32s(factor), b, a)
}

#[inline(always)]
fn into_points<S: Simd>(s: S, d: [S::f32s; SIDE]) -> [S::f32s; SIDE] {
    let (even, odd) = (plus(s, d[4], -4.0, d[2]), plus(s, d[3], -4.0, d[1]));
    let (wide_even, wide_odd) = (s.sub_f32s(d[4], d[2]), s.sub_f32s(d[3], d[1]));
    [
        plus(s, plus(s, d[4], -5.0, d[2]), 4.0, d[0]),
        s.add_f32s(even, odd),
        s.sub_f32s(even, odd),
        plus(s, wide_even, 2.0, wide_odd),
        plus(s, wide_even, -2.0, wide_odd),
        plus(s, plus(s, d[5], -5.0, d[3]), 4.0, d[1]),
    ]
}

#[inline(always)]
fn from_points<S: Simd>(s: S, m: [S::f32s; SIDE]) -> [S::f32s; BAND] {
    let (sum, difference) = (s.add_f32s(m[1], m[2]), s.sub_f32s(m[1], m[2]));
    let (wide_sum, wide_difference) = (s.add_f32s(m[3], m[4]), s.sub_f32s(m[3], m[4]));
    [
        s.add_f32s(s.add_f32s(m[0], sum), wide_sum),
        plus(s, difference, 2.0, wide_difference),
        plus(s, sum, 4.0, wide_sum),
        s.add_f32s(plus(s, difference, 8.0, wide_difference), m[5]),
    ]
}

/// Transforms the tiles of one plane that start at `tiles` and `y`, into `points`, by point and chunk.
#[inline(always)]
fn transform<S: Simd>(simd: S, job: &Job, plane: &[Line], tiles: &[usize], y: usize, points: &mut [Group]) {
    let layout = job.input.layout;
    for chunk in 0..layout.chunks {
        for (slot, &x) in tiles.iter().enumerate() {
            for part in 0..kernel::parts::<S>() {
                let mut rows = [[simd.splat_f32s(0.0); SIDE]; SIDE];
                for (dy, row) in rows.iter_mut().enumerate() {
                    let lines = &plane[layout.at(x as isize - 1, (y + dy) as isize - 1, chunk)..][..SIDE];
                    *row = into_points(simd, std::array::from_fn(|dx| kernel::load::<S>(&lines[dx], part)));
                }
                for column in 0..SIDE {
                    for (row, value) in
                        into_points(simd, std::array::from_fn(|dy| rows[dy][column])).into_iter().enumerate()
                    {
                        kernel::store::<S>(
                            &mut points[(row * SIDE + column) * layout.chunks + chunk][slot],
                            part,
                            value,
                        );
                    }
                }
            }
        }
    }
}

/// Turns the `products`, by point and chunk, back into voxels of plane `z`.
#[inline(always)]
fn restore<S: Simd>(simd: S, job: &Job, products: &[Group], tiles: &[usize], z: usize, band: &mut Band) {
    let chunks = band.layout.chunks;
    for chunk in 0..chunks {
        for (slot, &x) in tiles.iter().enumerate() {
            for part in 0..kernel::parts::<S>() {
                let load = |line| kernel::load::<S>(line, part);
                let mut columns = [[simd.splat_f32s(0.0); BAND]; SIDE];
                for (column, values) in columns.iter_mut().enumerate() {
                    *values = from_points(
                        simd,
                        std::array::from_fn(|row| load(&products[(row * SIDE + column) * chunks + chunk][slot])),
                    );
                }
                for (dy, y) in band.rows.clone().enumerate().take(BAND) {
                    let sums = from_points(simd, std::array::from_fn(|column| columns[column][dy]));
                    let (added, row) =
                        (job.added.map(|added| &added.row(y, z, chunk)[x..]), &mut band.row(y, z, chunk)[x..]);
                    for (dx, sum) in sums.into_iter().enumerate() {
                        if let Some(line) = row.get_mut(dx) {
                            let value = kernel::finish(
                                simd,
                                sum,
                                load(&job.bias[chunk]),
                                added.map(|added| load(&added[dx])),
                                job.floor,
                            );
                            kernel::store::<S>(line, part, value);
                        }
                    }
                }
            }
        }
    }
}

/// `scratch` is kept between jobs, to stay in the core's cache.
#[inline(always)]
pub fn convolve<S: Simd>(simd: S, job: &Job, band: &mut Band, scratch: &mut Vec<Group>) {
    let (inputs, window) = (job.convolution.inputs, job.convolution.window);
    let (depth, chunks_in, chunks_out) = (window.size[2], job.input.layout.chunks, band.layout.chunks);
    let per_plane = POINTS * chunks_in;
    scratch.resize(scratch.len().max(depth * per_plane + POINTS * chunks_out), Group::default());
    let (ring, products) = scratch.split_at_mut(depth * per_plane);
    let stretches = job.needed.stretches(band.rows.clone(), band.planes.clone(), band.layout.shape.size[0]);

    for tiles in spans(&stretches, BAND, BAND).chunks(GROUP) {
        let mut transformed_to = 0;
        for z in band.planes.clone() {
            let sources = (0..depth).map(|tap| (tap, (z + tap) as isize - window.padding[2][0] as isize));
            let sources: Vec<(usize, usize, &[Line])> =
                sources.filter_map(|(tap, z)| Some((tap, z as usize, job.input.plane(z)?))).collect();
            for &(_, source, plane) in &sources {
                if source >= transformed_to {
                    transform(simd, job, plane, tiles, band.rows.start, &mut ring[source % depth * per_plane..]);
                    transformed_to = source + 1;
                }
            }
            let in_ring: Vec<_> = sources.iter().map(|&(tap, source, _)| (tap, source % depth * per_plane)).collect();
            let mut taps = Vec::with_capacity(depth * chunks_in);
            for point in 0..POINTS {
                taps.clear();
                for &(tap, first) in &in_ring {
                    for chunk in 0..chunks_in {
                        taps.push(Tap {
                            voxels: bytemuck::cast_slice(&ring[first + point * chunks_in + chunk]),
                            weights: &job.weights[((point * depth + tap) * inputs + chunk * LANES) * chunks_out..],
                            channels: (inputs - chunk * LANES).min(LANES),
                        });
                    }
                }
                kernel::multiply(simd, &taps, LANES, 0..tiles.len(), &mut products[point * chunks_out..][..chunks_out]);
            }
            restore(simd, job, products, tiles, z, band);
        }
    }
}
