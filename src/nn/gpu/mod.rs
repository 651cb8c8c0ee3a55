//! The GPU executor, on cubecl. Slabs stay on the device from upload to download.

mod common;
mod direct;
mod simple;

use std::ops::Range;

use cubecl::prelude::*;
use cubecl::server::Handle;

use super::RunError;
use super::graph::{Convolution, LANES, Network, Operation, Shape, Step};
use super::schedule::{Executor, Input};
use common::extent;
use simple::{Blend, UNITS};

/// Small GPUs bind at most 128 MiB a buffer, and a slab is joined with its neighbours' planes to be read.
const SLAB_BYTES: usize = 32 << 20;
/// Keeps a dispatch far under Windows' two-second watchdog on an integrated GPU.
const SLAB_FLOPS: usize = 20_000_000_000;

#[derive(Clone)]
pub struct Buffer {
    handle: Handle,
    floats: usize,
}

impl Buffer {
    #[allow(unsafe_code)]
    fn arg(&self) -> BufferArg {
        // SAFETY: the handle was allocated with `floats` values, and checked launches stay within them.
        unsafe { BufferArg::from_raw_parts(self.handle.clone(), self.floats) }
    }
}

/// Enough cubes for `units` units, in rows that no device finds too long.
fn cubes(units: usize) -> CubeCount {
    let (count, rows) = (units.div_ceil(UNITS), units.div_ceil(UNITS * 32768));
    CubeCount::Static(count.div_ceil(rows) as u32, rows as u32, 1)
}

fn plane_floats(shape: &Shape) -> usize {
    shape.size[0] * shape.size[1] * shape.padded_channels()
}

/// The table of `simple::gather`, and its taps along each axis.
fn gather_table(operation: &Operation, from: &Shape, to: &Shape) -> (Vec<f32>, [usize; 3]) {
    let entries = |axis: usize, index: usize| match operation {
        Operation::MaxPool(window) => {
            let read = (0..window.size[axis]).filter_map(|tap| window.source(false, axis, index, tap));
            read.flat_map(|i| [i.clamp(0, from.size[axis] as isize - 1) as f32, 1.0]).collect()
        }
        Operation::Resize(resize) => {
            let (first, second, share) = resize.sources(axis, index, from.size[axis]);
            if resize.linear { vec![first as f32, 1.0 - share, second as f32, share] } else { vec![first as f32, 1.0] }
        }
        _ => Vec::new(),
    };
    let table = (0..3).flat_map(|axis| (0..to.size[axis]).flat_map(move |index| entries(axis, index))).collect();
    (table, [0, 1, 2].map(|axis| entries(axis, 0).len() / 2))
}

/// The weights with each tap's input channels padded to a multiple of four.
fn padded_weights(convolution: &Convolution) -> Vec<f32> {
    let (outputs, inputs) = (convolution.bias.len(), convolution.inputs);
    let padding = std::iter::repeat_n(0.0, (inputs.next_multiple_of(4) - inputs) * outputs);
    convolution.weights.chunks(inputs * outputs).flat_map(|tap| tap.iter().copied().chain(padding.clone())).collect()
}

pub struct Gpu<'a> {
    client: &'a Client,
    network: &'a Network,
    shapes: &'a [Shape],
    /// Each step's weights or table, and its bias.
    constants: Vec<[Buffer; 2]>,
}

impl<'a> Gpu<'a> {
    pub fn new(client: &'a Client, network: &'a Network, shapes: &'a [Shape]) -> Self {
        let mut gpu = Self { client, network, shapes, constants: Vec::new() };
        let constants = |(step, to): (&Step, &Shape)| {
            let unused = || vec![0.0; 4];
            let values = match &step.operation {
                Operation::Convolution(convolution) => [padded_weights(convolution), convolution.bias.clone()],
                Operation::MaxPool(_) | Operation::Resize(_) => {
                    [gather_table(&step.operation, &shapes[step.inputs[0]], to).0, unused()]
                }
                Operation::Affine { scale, shift, .. } => [[&scale[..], shift].concat(), unused()],
                _ => [unused(), unused()],
            };
            values.map(|values| gpu.create(&values))
        };
        gpu.constants = network.steps.iter().zip(&shapes[1..]).map(constants).collect();
        gpu
    }

    fn create(&self, values: &[f32]) -> Buffer {
        Buffer { handle: self.client.create_from_slice(bytemuck::cast_slice(values)), floats: values.len() }
    }

    fn empty(&self, floats: usize) -> Result<Buffer, RunError> {
        let (bytes, limit) = (floats * size_of::<f32>(), self.client.properties().memory.max_page_size);
        if bytes as u64 > limit {
            return Err(RunError::Gpu(format!(
                "a tensor needs {} MiB in one buffer, and the device allows {}",
                bytes >> 20,
                limit >> 20
            )));
        }
        Ok(Buffer { handle: self.client.empty(bytes), floats })
    }

    /// Exactly the planes that a step reads, in one buffer.
    fn joined(&self, input: &Input<Buffer>) -> Result<Buffer, RunError> {
        if let [(planes, slab)] = input.slabs[..]
            && *planes == input.planes
        {
            return Ok(slab.clone());
        }
        let fours = plane_floats(&self.shapes[input.tensor]) / 4;
        let joined = self.empty(input.planes.len() * fours * 4)?;
        for (planes, slab) in &input.slabs {
            let shared = planes.start.max(input.planes.start)..planes.end.min(input.planes.end);
            let [from, to, count] = [shared.start - planes.start, shared.start - input.planes.start, shared.len()]
                .map(|planes| planes * fours);
            simple::copy::launch(
                self.client,
                cubes(count),
                CubeDim::new_1d(UNITS as u32),
                slab.arg(),
                joined.arg(),
                from,
                to,
                count,
            );
        }
        Ok(joined)
    }
}

impl Executor for Gpu<'_> {
    type Slab = Buffer;

    fn slab_depth(&self, tensor: usize) -> usize {
        let (shape, step) = (&self.shapes[tensor], tensor.checked_sub(1).map(|step| &self.network.steps[step]));
        let read = step.iter().flat_map(|step| &step.inputs).map(|&input| &self.shapes[input]);
        let floats =
            read.map(|input| plane_floats(input) * input.size[2] / shape.size[2]).fold(plane_floats(shape), usize::max);
        let flops = match step.map(|step| &step.operation) {
            Some(Operation::Convolution(c)) => 2 * plane_floats(shape) * c.window.taps() * c.inputs,
            _ => 1,
        };
        (SLAB_BYTES / size_of::<f32>() / floats).min(SLAB_FLOPS / flops).max(1)
    }

    fn upload(&mut self, channels: &[&[f32]], _: Range<usize>) -> Result<Buffer, RunError> {
        let (voxels, padded) = (channels[0].len(), self.shapes[0].padded_channels());
        let (slab, values) = (self.empty(voxels * padded)?, self.create(&channels.concat()));
        simple::interleave::launch(
            self.client,
            cubes(slab.floats),
            CubeDim::new_1d(UNITS as u32),
            values.arg(),
            slab.arg(),
            voxels,
            channels.len(),
            padded,
        );
        Ok(slab)
    }

    fn download(&mut self, slab: &Buffer, _: Range<usize>, channels: &mut [Vec<f32>]) -> Result<(), RunError> {
        let padded = channels.len().next_multiple_of(LANES);
        let voxels = slab.floats / padded;
        let values = self.empty(voxels * channels.len())?;
        simple::separate::launch(
            self.client,
            cubes(values.floats),
            CubeDim::new_1d(UNITS as u32),
            slab.arg(),
            values.arg(),
            voxels,
            channels.len(),
            padded,
        );
        let bytes = self
            .client
            .read_one(values.handle)
            .map_err(|error| RunError::Gpu(error.to_string().lines().next().unwrap_or_default().into()))?;
        for (channel, bytes) in channels.iter_mut().zip(bytes.chunks(voxels * size_of::<f32>())) {
            channel.extend(bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)));
        }
        Ok(())
    }

    fn compute(&mut self, index: usize, inputs: &[Input<Buffer>], planes: Range<usize>) -> Result<Buffer, RunError> {
        let (step, shape, [constants, bias]) =
            (&self.network.steps[index], &self.shapes[index + 1], &self.constants[index]);
        let (output, first) = (self.empty(planes.len() * plane_floats(shape))?, self.joined(&inputs[0])?);
        let second = inputs.get(1).map_or_else(|| Ok(bias.clone()), |input| self.joined(input))?;
        let last = &inputs[inputs.len() - 1];
        let (first_shape, last_shape) = (&self.shapes[inputs[0].tensor], &self.shapes[last.tensor]);
        let (from, to, other) =
            (extent(first_shape, &inputs[0].planes), extent(shape, &planes), extent(last_shape, &last.planes));
        let (client, dim, each_four, activation) =
            (self.client, CubeDim::new_1d(UNITS as u32), cubes(output.floats / 4), step.activation);
        let (how, epsilon) = match &step.operation {
            Operation::Affine { epsilon, .. } => {
                (if inputs.len() == 2 { Blend::Normalise } else { Blend::Affine }, *epsilon)
            }
            Operation::Add => (Blend::Add, 0.0),
            _ => (Blend::Multiply, 0.0),
        };
        match &step.operation {
            Operation::Convolution(Convolution { window, transposed, inputs: channels, .. }) => {
                let form = direct::Form {
                    window: *window,
                    transposed: *transposed,
                    input_fours: channels.div_ceil(4),
                    adds: inputs.len() == 2,
                    activation,
                };
                let across = form.units_across(shape.size[0]);
                let count = cubes(across * shape.size[1] * planes.len() * shape.padded_channels() / LANES);
                direct::convolve::launch(
                    client,
                    count,
                    dim,
                    first.arg(),
                    constants.arg(),
                    bias.arg(),
                    second.arg(),
                    output.arg(),
                    from,
                    to,
                    across,
                    form,
                );
            }
            Operation::MaxPool(_) | Operation::Resize(_) => {
                let (taps, greatest) = (
                    gather_table(&step.operation, first_shape, shape).1,
                    matches!(step.operation, Operation::MaxPool(_)),
                );
                simple::gather::launch(
                    client,
                    each_four,
                    dim,
                    first.arg(),
                    constants.arg(),
                    output.arg(),
                    from,
                    to,
                    taps,
                    greatest,
                    activation,
                );
            }
            Operation::Mean { .. } => {
                let (values, sums) = (
                    planes.len() * shape.padded_channels(),
                    self.empty(2 * UNITS * planes.len() * shape.padded_channels())?,
                );
                simple::partial_sums::launch(
                    client,
                    cubes(values / 4 * UNITS),
                    dim,
                    first.arg(),
                    sums.arg(),
                    extent(shape, &planes),
                    first.floats / values,
                );
                simple::moments::launch(
                    client,
                    each_four,
                    dim,
                    first.arg(),
                    sums.arg(),
                    output.arg(),
                    to,
                    first.floats / values,
                    activation,
                );
            }
            Operation::Affine { .. } | Operation::Add | Operation::Multiply => {
                simple::mix::launch(
                    client,
                    each_four,
                    dim,
                    first.arg(),
                    second.arg(),
                    constants.arg(),
                    output.arg(),
                    other,
                    to,
                    epsilon,
                    how,
                    activation,
                );
            }
            Operation::Concatenate => {
                let [first_padded, second_padded] = [first_shape, last_shape].map(Shape::padded_channels);
                simple::concatenate::launch(
                    client,
                    each_four,
                    dim,
                    first.arg(),
                    second.arg(),
                    output.arg(),
                    to,
                    first_shape.channels,
                    first_padded,
                    second_padded,
                    activation,
                );
            }
        }
        Ok(output)
    }
}
