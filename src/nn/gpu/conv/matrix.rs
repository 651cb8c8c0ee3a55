//! Convolution on cooperative matrices: 16-bit products, 32-bit sums.
//!
//! A patch of sixteen input channels is kept in shared memory. For each tap, a run of its voxels is the left matrix as
//! it lies, and that tap's weights are the right.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;
use half::f16;

use super::form::{Finish, Form, Reads, own_tile};
use crate::nn::gpu::common::{Four, UNITS};

const WIDTH: usize = 16;
const HEIGHT: usize = 8;
const VOXELS: usize = WIDTH * HEIGHT;
const LARGEST_HALF: f32 = f16::MAX.to_f32_const();

/// The device's own matrices: `m` voxels by `k` input channels, times `k` by `n` output channels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Matrices {
    m: usize,
    n: usize,
    k: usize,
    /// The planes of units that a cube has at the least. A driver may make more, which then repeat their neighbours' sums.
    planes: usize,
}

impl Matrices {
    /// The largest that a device offers, among those that divide a tile.
    pub fn of(client: &Client) -> Option<Self> {
        let (half, single) = (f16::elem_type_native(), f32::elem_type_native());
        let offered = client.features().matmul.cmma.iter();
        let fitting = offered
            .filter(|shape| (shape.a_type, shape.b_type, shape.cd_type) == (half, half, single))
            .map(|shape| [shape.m, shape.n, shape.k].map(|size| size as usize))
            .filter(|sizes| sizes.iter().all(|size| [8, 16].contains(size)));
        let [m, n, k] = fitting.max_by_key(|sizes| sizes.iter().product::<usize>())?;
        let planes = UNITS.checked_div(client.properties().hardware.plane_size_max as usize)?.min(VOXELS / m);
        planes.is_power_of_two().then_some(Self { m, n, k, planes })
    }
}

/// A cube takes as many chunks of outputs as its registers hold, so that it loads each input once for all of them.
pub fn tile(form: Form) -> [usize; 3] {
    [WIDTH, HEIGHT, (2..=4).rfind(|&chunks| form.chunks.is_multiple_of(chunks)).unwrap_or(1)]
}

fn patch_size(form: Form) -> [usize; 2] {
    [form.axes[0].reach(WIDTH), form.axes[1].reach(HEIGHT)]
}

pub fn shared_bytes(form: Form) -> usize {
    patch_size(form).iter().product::<usize>() * size_of::<[f16; 16]>() + VOXELS * size_of::<[f32; 16]>()
}

#[cube(launch)]
pub fn convolve(
    reads: &Reads,
    weights: &[f16],
    finish: &Finish,
    output: &mut [Four],
    overflowed: &mut [u32],
    #[comptime] form: Form,
    #[comptime] matrices: Matrices,
) {
    let (m, n, k) = (comptime!(matrices.m), comptime!(matrices.n), comptime!(matrices.k));
    let (chunks, outputs) = (comptime!(tile(form)[2]), comptime!(16 * form.chunks));
    // Each plane sums `runs` of voxels by `columns` of output channels.
    let (runs, columns) = (comptime!(VOXELS / m / matrices.planes), comptime!(16 * chunks / n));
    let (pitch, area) = (comptime!(patch_size(form)[0]), comptime!(patch_size(form)[0] * patch_size(form)[1]));
    let (taps_x, plane_taps) = (comptime!(form.axes[0].taps), comptime!(form.plane_taps()));
    let (stride_x, stride_y) = (comptime!(form.axes[0].stride), comptime!(form.axes[1].stride));
    let own = own_tile(&finish.extent, form, comptime!(tile(form)));
    // cubecl 0.11 declares `PLANE_POS` in invalid SPIR-V. A driver that deals units out in another order fails its trial.
    let first_voxel = UNIT_POS as usize / comptime!(UNITS / matrices.planes) * runs * m;
    // Both by voxel and channel.
    let mut patch = Shared::<[f16]>::new_aligned_slice(comptime!(16 * area), 32usize);
    let mut results = Shared::<[f32]>::new_aligned_slice(comptime!(16 * VOXELS), 32usize);
    let mut sums = Sequence::<Matrix<f32>>::new();
    #[unroll]
    for _ in 0..comptime!(runs * columns) {
        sums.push(Matrix::<f32>::from_value(MatrixIdent::Accumulator, m, n, k, MatrixLayout::Undefined, 0.0));
    }

    for stage in 0..finish.stages(comptime!(form.axes[2].taps * form.input_chunks()).runtime()) {
        let (tap_z, chunk) = (stage / comptime!(form.input_chunks()), stage % comptime!(form.input_chunks()));
        sync_cube();
        for i in range_stepped(UNIT_POS as usize, comptime!(4 * area), UNITS) {
            let (x, y) = (own.from_x + i / 4 % pitch, own.from_y + i / 4 / pitch);
            let value = reads.four(x, y, own.from_z + tap_z, 4 * chunk + i % 4, form);
            #[unroll]
            for lane in 0..4usize {
                patch[4 * i + lane] = f16::cast_from(value.extract(lane));
                // A ReLU would hide the infinity.
                if value.extract(lane).abs() > LARGEST_HALF {
                    overflowed[0] = 1;
                }
            }
        }
        sync_cube();
        for step in 0..comptime!(plane_taps * 16 / k) {
            let (tap, lane) = (step * k / 16, step * k % 16);
            let mut values = Sequence::<Matrix<f16>>::new();
            #[unroll]
            for run in 0..runs {
                let voxel = first_voxel + run * m;
                let (x, y) = (voxel % WIDTH * stride_x + tap % taps_x, voxel / WIDTH * stride_y + tap / taps_x);
                let (from, stride) = (&patch[16 * (y * pitch + x) + lane..], comptime!(16 * stride_x as u32));
                values.push(Matrix::<f16>::from_slice(MatrixIdent::A, m, n, k, MatrixLayout::RowMajor, from, stride));
            }
            let tap = own.first_tap + tap_z * plane_taps + tap;
            let first = (16 * (tap * comptime!(form.input_chunks()) + chunk) + lane) * outputs + 16 * own.chunk;
            #[unroll]
            for column in 0..columns {
                let (from, stride) = (&weights[first + column * n..], comptime!(outputs as u32));
                let weight = Matrix::<f16>::from_slice(MatrixIdent::B, m, n, k, MatrixLayout::RowMajor, from, stride);
                #[unroll]
                for run in 0..runs {
                    let sum = &sums[comptime!(run * columns + column)];
                    cmma::execute(&values[run], &weight, sum, sum);
                }
            }
        }
    }

    #[unroll]
    for chunk in 0..chunks {
        sync_cube();
        #[unroll]
        for i in 0..comptime!(runs * 16 / n) {
            let (run, column) = (comptime!(i * n / 16), comptime!(i % (16 / n)));
            let sum = &sums[comptime!(run * columns + chunk * 16 / n + column)];
            cmma::store(&mut results[16 * (first_voxel + run * m) + column * n..], sum, 16, MatrixLayout::RowMajor);
        }
        sync_cube();
        for i in range_stepped(UNIT_POS as usize, comptime!(4 * VOXELS), UNITS) {
            let mut sum = Four::new(0.0);
            #[unroll]
            for lane in 0..4usize {
                sum.insert(lane, results[4 * i + lane]);
            }
            finish.write(output, &own, i / 4 % WIDTH, i / 4 / WIDTH, 4 * chunk + i % 4, sum, form);
        }
    }
}
