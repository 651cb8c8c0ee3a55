//! The one inner loop, shared by direct and Winograd convolution, for AVX-512, AVX2 and NEON.

use std::ops::Range;

use pulp::Simd;

use super::plane::{GROUP, Line};

/// One term of a sum of products: some channels of a run of voxels, and their weights.
#[derive(Clone, Copy)]
pub struct Tap<'a> {
    /// Starts at the first voxel.
    pub voxels: &'a [f32],
    /// By input channel and output chunk.
    pub weights: &'a [Line],
    /// At most sixteen.
    pub channels: usize,
}

/// Sums `X` voxels by `V` vectors of output channels in registers, and stores them in `sums`, by chunk and voxel.
#[inline(always)]
#[allow(unsafe_code)]
fn block<S: Simd, const X: usize, const V: usize>(
    simd: S,
    taps: &[Tap],
    step: usize,
    chunks: usize,
    [first, voxel, chunk]: [usize; 3],
    sums: &mut [[Line; GROUP]],
) {
    let per_line = size_of::<Line>() / size_of::<S::f32s>();
    let mut registers = [[simd.splat_f32s(0.0); V]; X];
    for tap in taps {
        let voxels = &tap.voxels[(first + voxel) * step..][..(X - 1) * step + tap.channels];
        let weights: &[S::f32s] =
            bytemuck::cast_slice(&tap.weights[chunk..][..(tap.channels - 1) * chunks + V / per_line]);
        for channel in 0..tap.channels.min(16) {
            // SAFETY: `weights` was cut to end with the last channel's `V` vectors.
            let weight: [S::f32s; V] =
                std::array::from_fn(|v| unsafe { *weights.get_unchecked(channel * chunks * per_line + v) });
            for (x, registers) in registers.iter_mut().enumerate() {
                // SAFETY: `voxels` was cut to end with the last voxel's channels.
                let value = simd.splat_f32s(unsafe { *voxels.get_unchecked(x * step + channel) });
                for v in 0..V {
                    registers[v] = simd.mul_add_e_f32s(value, weight[v], registers[v]);
                }
            }
        }
    }
    for (x, registers) in registers.iter().enumerate() {
        for (v, &register) in registers.iter().enumerate() {
            bytemuck::cast_slice_mut::<f32, S::f32s>(&mut sums[chunk + v / per_line][voxel + x].0)[v % per_line] =
                register;
        }
    }
}

/// For a group of `voxels` that lie `step` floats apart, and perhaps a few more, the sum over `taps` for every chunk in `sums`.
#[inline(always)]
pub fn multiply<S: Simd>(simd: S, taps: &[Tap], step: usize, voxels: Range<usize>, sums: &mut [[Line; GROUP]]) {
    const HALF: usize = GROUP / 2;
    let first = voxels.start;
    let count = voxels.len();
    let chunks = sums.len();
    if size_of::<S::f32s>() == size_of::<Line>() {
        for chunk in (0..chunks).step_by(2) {
            match (count > HALF, chunk + 1 < chunks) {
                (true, true) => block::<S, GROUP, 2>(simd, taps, step, chunks, [first, 0, chunk], sums),
                (true, false) => block::<S, GROUP, 1>(simd, taps, step, chunks, [first, 0, chunk], sums),
                (false, true) => block::<S, HALF, 2>(simd, taps, step, chunks, [first, 0, chunk], sums),
                (false, false) => block::<S, HALF, 1>(simd, taps, step, chunks, [first, 0, chunk], sums),
            }
        }
        return;
    }
    for chunk in 0..chunks {
        for voxel in (0..count).step_by(HALF) {
            match size_of::<S::f32s>() {
                32 => block::<S, HALF, 2>(simd, taps, step, chunks, [first, voxel, chunk], sums),
                16 => block::<S, HALF, 4>(simd, taps, step, chunks, [first, voxel, chunk], sums),
                _ => block::<S, HALF, 16>(simd, taps, step, chunks, [first, voxel, chunk], sums),
            }
        }
    }
}

/// Vector `part` of a line.
#[inline(always)]
pub fn load<S: Simd>(line: &Line, part: usize) -> S::f32s {
    bytemuck::cast_slice(&line.0)[part]
}

#[inline(always)]
pub fn store<S: Simd>(line: &mut Line, part: usize, value: S::f32s) {
    bytemuck::cast_slice_mut(&mut line.0)[part] = value;
}

pub const fn parts<S: Simd>() -> usize {
    size_of::<Line>() / size_of::<S::f32s>()
}

/// What follows a convolution's sum: the bias, a second input, and a floor that is zero for ReLU.
#[inline(always)]
pub fn finish<S: Simd>(simd: S, sum: S::f32s, bias: S::f32s, added: Option<S::f32s>, floor: f32) -> S::f32s {
    let biased = simd.add_f32s(sum, bias);
    let total = match added {
        Some(added) => simd.add_f32s(biased, added),
        None => biased,
    };
    simd.max_f32s(simd.splat_f32s(floor), total)
}
