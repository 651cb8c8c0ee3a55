//! The kernels that are not convolutions.

use cubecl::prelude::*;

use super::common::{Buffer, Extent, Four, Planes, Source, UNITS, activate, cubes};
use crate::nn::RunError;
use crate::nn::graph::{Activation, Operation, Step};

/// `constants` is the step's table, or its scales and shifts.
pub fn compute(
    client: &Client,
    step: &Step,
    inputs: &[Planes],
    constants: &Buffer,
    output: &Planes,
) -> Result<(), RunError> {
    let (first, last, activation) = (&inputs[0], &inputs[inputs.len() - 1], step.activation);
    let (count, dim) = (|| cubes(output.values.count / 4), CubeDim::new_1d(UNITS as u32));
    let (a, b, out, to) = (|| first.values.arg(), || last.values.arg(), || output.values.arg(), || output.extent());
    let gather =
        |taps, most| gather::launch(client, count(), dim, first.source(constants), out(), to(), taps, most, activation);
    let mix = |how, epsilon| {
        mix::launch(
            client,
            count(),
            dim,
            a(),
            b(),
            constants.arg(),
            out(),
            last.extent(),
            to(),
            epsilon,
            how,
            activation,
        )
    };
    match step.operation {
        Operation::Convolution(_) => unreachable!("convolutions have their own kernels"),
        Operation::MaxPool(window) => gather(window.size, true),
        Operation::Resize(resize) => gather([resize.taps(); 3], false),
        Operation::Mean { .. } => {
            let means = output.planes.len() * output.shape.padded_channels();
            let (sums, voxels) = (Buffer::empty(client, 2 * UNITS * means)?, first.values.count / means);
            partial_sums::launch(client, cubes(means / 4 * UNITS), dim, a(), sums.arg(), to(), voxels);
            moments::launch(client, count(), dim, a(), sums.arg(), out(), to(), voxels, activation);
        }
        Operation::Affine { epsilon, .. } if inputs.len() == 2 => mix(Blend::Normalise, epsilon),
        Operation::Affine { .. } => mix(Blend::Affine, 0.0),
        Operation::Leak { .. } => mix(Blend::Leak, 0.0),
        Operation::Softmax => softmax::launch(client, count(), dim, a(), out(), to(), first.shape.channels, activation),
        Operation::Add => mix(Blend::Add, 0.0),
        Operation::Multiply => mix(Blend::Multiply, 0.0),
        Operation::Concatenate => {
            let (split, [left, right]) = (first.shape.channels, [first, last].map(|part| part.shape.padded_channels()));
            concatenate::launch(client, count(), dim, a(), b(), out(), to(), split, left, right, activation);
        }
    }
    Ok(())
}

#[cube(launch)]
pub fn copy(input: &[Four], output: &mut [Four], from: usize, to: usize, count: usize) {
    if ABSOLUTE_POS < count {
        output[to + ABSOLUTE_POS] = input[from + ABSOLUTE_POS];
    }
}

/// From one block of values a channel to channels last.
#[cube(launch)]
pub fn interleave(input: &[f32], output: &mut [f32], voxels: usize, channels: usize, padded: usize) {
    if ABSOLUTE_POS < voxels * padded {
        let channel = ABSOLUTE_POS % padded;
        output[ABSOLUTE_POS] =
            select(channel < channels, input[channel.min(channels - 1) * voxels + ABSOLUTE_POS / padded], 0.0f32);
    }
}

#[cube(launch)]
pub fn separate(input: &[f32], output: &mut [f32], voxels: usize, channels: usize, padded: usize) {
    if ABSOLUTE_POS < voxels * channels {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS % voxels * padded + ABSOLUTE_POS / voxels];
    }
}

/// Pooling and resizing.
#[cube(launch)]
fn gather(
    input: &Source,
    output: &mut [Four],
    to: Extent,
    #[comptime] taps: [usize; 3],
    #[comptime] greatest: bool,
    #[comptime] activation: Activation,
) {
    if ABSOLUTE_POS < to.count() {
        let (x, y, z) = to.voxel(ABSOLUTE_POS);
        output[ABSOLUTE_POS] =
            activate(input.gather(&to, x, y, z, ABSOLUTE_POS % to.fours, taps, greatest), activation);
    }
}

/// The first half of a mean. Each of [`UNITS`] units for each four of each output plane sums its share of `voxels` inputs,
/// and their squares. The first input is taken from each, so that the variance keeps its precision.
#[cube(launch)]
pub fn partial_sums(input: &[Four], sums: &mut [Four], to: Extent, voxels: usize) {
    let (four, share, plane) =
        (ABSOLUTE_POS % to.fours, ABSOLUTE_POS / to.fours % UNITS, ABSOLUTE_POS / (to.fours * UNITS));
    if plane < to.depth {
        let (mut sum, mut squares) = (Four::new(0.0), Four::new(0.0));
        for step in 0..(voxels + UNITS - 1 - share) / UNITS {
            let value = input[(plane * voxels + step * UNITS + share) * to.fours + four]
                - input[plane * voxels * to.fours + four];
            sum += value;
            squares += value * value;
        }
        sums[2 * ABSOLUTE_POS] = sum;
        sums[2 * ABSOLUTE_POS + 1] = squares;
    }
}

/// The mean in each plane's first voxel, and the variance in its second.
#[cube(launch)]
pub fn moments(
    input: &[Four],
    sums: &[Four],
    output: &mut [Four],
    to: Extent,
    voxels: usize,
    #[comptime] activation: Activation,
) {
    if ABSOLUTE_POS < to.count() {
        let (four, moment, plane) =
            (ABSOLUTE_POS % to.fours, ABSOLUTE_POS / to.fours % to.width, ABSOLUTE_POS / (to.fours * to.width));
        let (mut mean, mut square) = (Four::new(0.0), Four::new(0.0));
        for share in 0..UNITS {
            let index = 2 * ((plane * UNITS + share) * to.fours + four);
            mean += sums[index] / Four::new(voxels as f32);
            square += sums[index + 1] / Four::new(voxels as f32);
        }
        let variance = (square - mean * mean).max(Four::new(0.0));
        output[ABSOLUTE_POS] =
            activate(select(moment == 0, mean + input[plane * voxels * to.fours + four], variance), activation);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Blend {
    Affine,
    Normalise,
    Leak,
    Add,
    Multiply,
}

/// `constants` holds each channel's scale, then each one's shift.
#[cube(launch)]
#[allow(clippy::too_many_arguments)]
pub fn mix(
    first: &[Four],
    second: &[Four],
    constants: &[Four],
    output: &mut [Four],
    other: Extent,
    to: Extent,
    epsilon: f32,
    #[comptime] how: Blend,
    #[comptime] activation: Activation,
) {
    if ABSOLUTE_POS < to.count() {
        let (x, y, z) = to.voxel(ABSOLUTE_POS);
        let (four, value) = (ABSOLUTE_POS % to.fours, first[ABSOLUTE_POS]);
        let result = match how {
            Blend::Affine => value * constants[four] + constants[to.fours + four],
            Blend::Normalise => {
                let spread = (second[other.at(1, 0, z) + four] + Four::new(epsilon)).sqrt();
                (value - second[other.at(0, 0, z) + four]) / spread * constants[four] + constants[to.fours + four]
            }
            Blend::Leak => value.max(Four::new(0.0)) + value.min(Four::new(0.0)) * constants[four],
            Blend::Add => value + second[other.at(x, y, z) + four],
            Blend::Multiply => value * second[other.at(x, y, z) + four],
        };
        output[ABSOLUTE_POS] = activate(result, activation);
    }
}

#[cube(launch)]
pub fn softmax(input: &[f32], output: &mut [Four], to: Extent, channels: usize, #[comptime] activation: Activation) {
    if ABSOLUTE_POS < to.count() {
        let first = ABSOLUTE_POS / to.fours * to.fours * 4;
        let mut greatest = input[first];
        for channel in 1..channels {
            greatest = greatest.max(input[first + channel]);
        }
        let mut total = 0.0f32;
        for channel in 0..channels {
            total += (input[first + channel] - greatest).exp();
        }
        let mut result = Four::new(0.0);
        #[unroll]
        for lane in 0..4usize {
            let channel = ABSOLUTE_POS % to.fours * 4 + lane;
            if channel < channels {
                result.insert(lane, (input[first + channel] - greatest).exp() / total);
            }
        }
        output[ABSOLUTE_POS] = activate(result, activation);
    }
}

/// The first input's `split` channels, then the second's.
#[cube(launch)]
#[allow(clippy::too_many_arguments)]
pub fn concatenate(
    first: &[f32],
    second: &[f32],
    output: &mut [Four],
    to: Extent,
    split: usize,
    first_padded: usize,
    second_padded: usize,
    #[comptime] activation: Activation,
) {
    if ABSOLUTE_POS < to.count() {
        let (voxel, mut result) = (ABSOLUTE_POS / to.fours, Four::new(0.0));
        #[unroll]
        for lane in 0..4usize {
            let channel = ABSOLUTE_POS % to.fours * 4 + lane;
            if channel < split {
                result.insert(lane, first[voxel * first_padded + channel]);
            } else if channel - split < second_padded {
                result.insert(lane, second[voxel * second_padded + channel - split]);
            }
        }
        output[ABSOLUTE_POS] = activate(result, activation);
    }
}
