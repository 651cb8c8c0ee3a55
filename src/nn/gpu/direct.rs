//! Convolution of any size, stride and padding, plain or transposed, in 32-bit floats on any device.

use cubecl::prelude::*;

use super::common::{Extent, Four, activate};
use crate::nn::graph::{Activation, Window};

/// Each unit sums this many voxels by sixteen output channels, so a load serves at least sixteen multiplications.
pub const VOXELS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Form {
    pub window: Window,
    pub transposed: bool,
    /// The input channels that are not padding, in fours.
    pub input_fours: usize,
    pub adds: bool,
    pub activation: Activation,
}

impl Form {
    /// A transposed convolution reads the same weights at every `stride`-th output, so a unit takes those.
    pub fn phases(&self) -> usize {
        if self.transposed { self.window.stride[0] } else { 1 }
    }

    /// How many units share a row of `width` voxels.
    pub fn units_across(&self, width: usize) -> usize {
        width.div_ceil(VOXELS * self.phases()) * self.phases()
    }
}

/// As `Window::source`. Where a tap reads nothing, the index wraps round to one beyond any tensor.
#[cube]
fn source(index: usize, tap: usize, #[comptime] form: Form, #[comptime] axis: usize) -> usize {
    let stride = comptime!(form.window.stride[axis]);
    let before = comptime!(form.window.padding[axis][0]);
    if comptime!(form.transposed) {
        let spread = index + before - tap;
        select(index + before >= tap && spread.is_multiple_of(stride), spread / stride, 0x4000_0000usize)
    } else {
        index * stride + tap - before
    }
}

/// `weights` are by tap, input channel (padded to a four) and output four.
#[cube(launch)]
#[allow(clippy::too_many_arguments)]
pub fn convolve(
    input: &[Four],
    weights: &[Four],
    bias: &[Four],
    added: &[Four],
    output: &mut [Four],
    from: Extent,
    to: Extent,
    across: usize,
    #[comptime] form: Form,
) {
    let (size_x, size_y, size_z) =
        (comptime!(form.window.size[0]), comptime!(form.window.size[1]), comptime!(form.window.size[2]));
    let (phases, input_fours) = (comptime!(form.phases()), comptime!(form.input_fours));
    // Neighbouring units share a chunk of outputs, and so read the same weights.
    let (column, row) = (ABSOLUTE_POS % across, ABSOLUTE_POS / across);
    let (y, plane, chunk) = (row % to.height, row / to.height % to.depth, row / (to.height * to.depth));
    if 4 * chunk >= to.fours {
        terminate!();
    }
    let (first_x, z) = (column / phases * phases * VOXELS + column % phases, plane + to.first_z);

    let mut sums = Array::<Four>::new(comptime!(4 * VOXELS));
    #[unroll]
    for i in 0..comptime!(4 * VOXELS) {
        sums[i] = bias[4 * chunk + i % 4];
    }
    for tap in 0..comptime!(size_z * size_y * size_x) {
        let source_z = source(z, tap / (size_x * size_y), form, 2usize) - from.first_z;
        let source_y = source(y, tap / size_x % size_y, form, 1usize);
        let is_read = comptime!(!form.transposed)
            || (first_x + comptime!(form.window.padding[0][0] + phases * size_x) - tap % size_x) % phases == 0;
        if source_z < from.depth && source_y < from.height && is_read {
            let line = (source_z * from.height + source_y) * from.width;
            for four in 0..input_fours {
                let mut values = Array::<Four>::new(VOXELS);
                #[unroll]
                for voxel in 0..VOXELS {
                    let x = source(first_x + voxel * phases, tap % size_x, form, 0usize);
                    let value = input[(line + x.min(from.width - 1)) * from.fours + four];
                    values[voxel] = select(x < from.width, value, Four::new(0.0));
                }
                #[unroll]
                for lane in 0..4usize {
                    #[unroll]
                    for part in 0..4usize {
                        let weight = weights[((tap * input_fours + four) * 4 + lane) * to.fours + 4 * chunk + part];
                        #[unroll]
                        for voxel in 0..VOXELS {
                            sums[4 * voxel + part] += Four::new(values[voxel].extract(lane)) * weight;
                        }
                    }
                }
            }
        }
    }
    #[unroll]
    for i in 0..comptime!(4 * VOXELS) {
        let x = first_x + i / 4 * phases;
        if x < to.width {
            let index = to.at(x, y, z) + 4 * chunk + i % 4;
            let mut sum = sums[i];
            if comptime!(form.adds) {
                sum += added[index];
            }
            output[index] = activate(sum, comptime!(form.activation));
        }
    }
}
