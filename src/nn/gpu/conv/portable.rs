//! Convolution in 32-bit floats on any device, reading either the tensor itself or a patch of it in shared memory.

use cubecl::prelude::*;

use super::form::{Finish, Form, Reads, own_tile};
use crate::nn::gpu::common::{Four, UNITS};

/// Each unit sums this many rows by sixteen output channels, so a load serves at least sixteen multiplications.
const ROWS: usize = 4;
/// Neighbouring units take neighbouring columns, and so different banks of the shared memory.
const WIDTH: usize = 32;
pub const TILE: [usize; 3] = [WIDTH, UNITS / WIDTH * ROWS, 1];

fn patch_size(form: Form) -> [usize; 2] {
    [0, 1].map(|a| form.axes[a].reach(TILE[a]))
}

pub fn shared_bytes(form: Form) -> usize {
    patch_size(form).iter().product::<usize>() * size_of::<[f32; 4]>()
}

#[cube(launch)]
pub fn convolve(
    reads: &Reads,
    weights: &[Four],
    finish: &Finish,
    output: &mut [Four],
    #[comptime] form: Form,
    #[comptime] shares: bool,
) {
    let tile = own_tile(&finish.extent, form, TILE);
    let (column, first_row) = (UNIT_POS as usize % WIDTH, UNIT_POS as usize / WIDTH * ROWS);
    let (pitch, area) = (comptime!(patch_size(form)[0]), comptime!(patch_size(form)[0] * patch_size(form)[1]));
    let (taps_x, plane_taps) = (comptime!(form.axes[0].taps), comptime!(form.plane_taps()));
    // By channel, y and x.
    let mut patch = Shared::<[f32]>::new_slice(comptime!(if shares { 4 * area } else { 1 }));
    let mut sums = Array::<Four>::new(comptime!(4 * ROWS));
    #[unroll]
    for i in 0..comptime!(4 * ROWS) {
        sums[i] = Four::new(0.0);
    }

    for stage in 0..finish.stages(comptime!(form.axes[2].taps * form.input_fours).runtime()) {
        let (tap_z, four) = (stage / comptime!(form.input_fours), stage % comptime!(form.input_fours));
        if shares {
            sync_cube();
            for i in range_stepped(UNIT_POS as usize, area, UNITS) {
                let value =
                    reads.four(tile.from_x + i % pitch, tile.from_y + i / pitch, tile.from_z + tap_z, four, form);
                #[unroll]
                for lane in 0..4usize {
                    patch[lane * area + i] = value.extract(lane);
                }
            }
            sync_cube();
        }
        for tap in 0..plane_taps {
            let mut values = Array::<f32>::new(comptime!(4 * ROWS));
            #[unroll]
            for row in 0..ROWS {
                let x = column * comptime!(form.axes[0].stride) + tap % taps_x;
                let y = (first_row + row) * comptime!(form.axes[1].stride) + tap / taps_x;
                if shares {
                    #[unroll]
                    for lane in 0..4usize {
                        values[4 * row + lane] = patch[lane * area + y * pitch + x];
                    }
                } else {
                    let value = reads.four(tile.from_x + x, tile.from_y + y, tile.from_z + tap_z, four, form);
                    #[unroll]
                    for lane in 0..4usize {
                        values[4 * row + lane] = value.extract(lane);
                    }
                }
            }
            let channel = (tile.first_tap + tap_z * plane_taps + tap) * comptime!(16 * form.input_chunks()) + 4 * four;
            #[unroll]
            for i in 0..16usize {
                let weight = weights[((channel + i / 4) * comptime!(form.chunks) + tile.chunk) * 4 + i % 4];
                #[unroll]
                for row in 0..ROWS {
                    sums[4 * row + i % 4] += Four::new(values[4 * row + i / 4]) * weight;
                }
            }
        }
    }
    #[unroll]
    for i in 0..comptime!(4 * ROWS) {
        finish.write(output, &tile, column, first_row + i / 4, i % 4, sums[i], form);
    }
}
