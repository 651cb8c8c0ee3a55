//! The GPU executor, on cubecl. Slabs stay on the device from upload to download.

mod adapter;
mod common;
mod conv;
mod fuse;
mod record;
mod simple;
mod tuner;

use std::ops::Range;

use cubecl::prelude::*;

use super::RunError;
use super::graph::{Network, Operation, Resize, Shape, Step, Window};
use super::needed::Needed;
use super::schedule::{self, Executor, Input, Request, Sink};
pub use adapter::Adapter;
use common::{Buffer, Planes, UNITS, cubes};
pub use conv::Kernel;
use conv::{Layer, Operands};
pub use record::{Record, Watch};
pub use tuner::Tuner;

/// Small GPUs bind at most 128 MiB a buffer, and a slab is joined with its neighbours' planes to be read.
const SLAB_BYTES: usize = 32 << 20;
/// Keeps a dispatch far under Windows' two-second watchdog on an integrated GPU.
const SLAB_FLOPS: usize = 20_000_000_000;

fn failure(error: impl ToString) -> RunError {
    RunError::Gpu(error.to_string().lines().next().unwrap_or_default().into())
}

fn plane_floats(shape: &Shape) -> usize {
    shape.size[0] * shape.size[1] * shape.padded_channels()
}

/// The table of `Source::gather`, from the inputs and weights of each output index along each axis.
fn table(size: [usize; 3], taps: impl Fn(usize, usize) -> Vec<(usize, f32)>) -> Vec<f32> {
    let outputs = (0..3).flat_map(|axis| (0..size[axis]).map(move |index| (axis, index)));
    outputs.flat_map(|(axis, index)| taps(axis, index)).flat_map(|(input, weight)| [input as f32, weight]).collect()
}

fn resize_table(resize: &Resize, from: [usize; 3]) -> Vec<f32> {
    table(resize.size(from), |axis, index| {
        let (first, second, share) = resize.sources(axis, index, from[axis]);
        [(first, 1.0 - share), (second, share)][..resize.taps()].into()
    })
}

fn pool_table(window: &Window, from: [usize; 3], to: [usize; 3]) -> Vec<f32> {
    table(to, |axis, index| {
        let read = (0..window.size[axis]).filter_map(|tap| window.source(false, axis, index, tap));
        read.map(|i| (i.clamp(0, from[axis] as isize - 1) as usize, 1.0)).collect()
    })
}

/// How many bytes a network moves to and from the device's memory, if each launch reads each of its inputs once.
pub fn traffic(network: &Network, size: [usize; 3]) -> Result<usize, RunError> {
    let (network, _) = network.reading_through();
    let mut floats = 0;
    let shapes = network.shapes(size)?;
    let whole = |tensor: usize| plane_floats(&shapes[tensor]) * shapes[tensor].size[2];
    for (index, step) in network.steps.iter().enumerate() {
        // At the most, each input is also read and written once as its slabs are joined.
        floats += whole(index + 1) + step.inputs.iter().map(|&input| 3 * whole(input)).sum::<usize>();
    }
    Ok((floats + whole(0) + whole(network.steps.len())) * size_of::<f32>())
}

/// How convolutions get their kernel.
pub enum Choice<'a> {
    Fastest(Tuner<'a>),
    /// Wherever it suits.
    Only(Kernel),
}

pub fn run(
    adapter: &Adapter,
    choice: Choice,
    network: &Network,
    request: Request,
    sink: &mut Sink,
) -> Result<(), RunError> {
    let size = request.inputs[0].grid.size;
    let needed = Needed::of(network, &network.shapes(size)?, request.wanted);
    let (network, stored) = network.reading_through();
    let needed = needed.into_iter().zip(stored).filter_map(|(needed, stored)| stored.then_some(needed)).collect();
    let shapes = network.shapes(size)?;
    let result = adapter::guarded(|| {
        let gpu = Gpu::new(&adapter.client, choice, &network, &shapes, needed);
        schedule::run(gpu, &network, &shapes, request, sink)
    });
    match result {
        // Only the CPU can tell a faulty device from damaged weights.
        Err(RunError::NotFinite) => Err(failure("it gave values that are not numbers")),
        result => result,
    }
}

struct Gpu<'a> {
    client: &'a Client,
    choice: Choice<'a>,
    network: &'a Network,
    shapes: &'a [Shape],
    /// Both by step. A convolution has a table for each source; another step has one, or its scales and shifts.
    layers: Vec<Option<Layer>>,
    tables: Vec<Vec<Buffer>>,
    /// By tensor.
    needed: Vec<Needed<'a>>,
    /// One number, which a kernel sets when it reads a value that is too large for 16 bits.
    overflowed: Buffer,
}

impl<'a> Gpu<'a> {
    fn new(
        client: &'a Client,
        choice: Choice<'a>,
        network: &'a Network,
        shapes: &'a [Shape],
        needed: Vec<Needed<'a>>,
    ) -> Self {
        let layer = |step: &Step| match &step.operation {
            Operation::Convolution(convolution) => Some(Layer::new(client, step, convolution)),
            _ => None,
        };
        let tables = |(step, to): (&Step, &Shape)| {
            let (from, unused) = (|slot: usize| shapes[step.inputs[slot]].size, || vec![0.0; 4]);
            let tables = match &step.operation {
                Operation::Convolution(convolution) => (convolution.sources.iter().enumerate())
                    .map(|(slot, resize)| resize.map_or_else(unused, |resize| resize_table(&resize, from(slot))))
                    .collect(),
                Operation::MaxPool(window) => vec![pool_table(window, from(0), to.size)],
                Operation::Resize(resize) => vec![resize_table(resize, from(0))],
                Operation::Affine { scale, shift, .. } => vec![[&scale[..], shift].concat()],
                Operation::Leak { slopes } => vec![slopes.clone()],
                _ => vec![unused()],
            };
            tables.iter().map(|values| Buffer::of(client, values)).collect()
        };
        let layers = network.steps.iter().map(layer).collect();
        let tables = network.steps.iter().zip(&shapes[1..]).map(tables).collect();
        Self { client, choice, network, shapes, layers, tables, needed, overflowed: Buffer::of(client, &[0u32]) }
    }

    fn blank(&self, tensor: usize, planes: Range<usize>) -> Result<Planes, RunError> {
        let shape = self.shapes[tensor];
        Ok(Planes { values: Buffer::empty(self.client, planes.len() * plane_floats(&shape))?, shape, planes })
    }

    /// Exactly the planes that a step reads, in one buffer.
    fn joined(&self, input: &Input<Planes>) -> Result<Planes, RunError> {
        if let [(planes, slab)] = input.slabs[..]
            && *planes == input.planes
        {
            return Ok(slab.clone());
        }
        let joined = self.blank(input.tensor, input.planes.clone())?;
        for (planes, slab) in &input.slabs {
            let shared = planes.start.max(input.planes.start)..planes.end.min(input.planes.end);
            let [from, to, count] = [shared.start - planes.start, shared.start - input.planes.start, shared.len()]
                .map(|planes| planes * plane_floats(&slab.shape) / 4);
            let dim = CubeDim::new_1d(UNITS as u32);
            simple::copy::launch(
                self.client,
                cubes(count),
                dim,
                slab.values.arg(),
                joined.values.arg(),
                from,
                to,
                count,
            );
        }
        Ok(joined)
    }
}

impl Executor for Gpu<'_> {
    type Slab = Planes;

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

    fn upload(&mut self, channels: &[&[f32]], planes: Range<usize>) -> Result<Planes, RunError> {
        let (slab, values) = (self.blank(0, planes)?, Buffer::of(self.client, &channels.concat()));
        let (count, dim) = (cubes(slab.values.count), CubeDim::new_1d(UNITS as u32));
        let (voxels, padded) = (channels[0].len(), slab.shape.padded_channels());
        simple::interleave::launch(
            self.client,
            count,
            dim,
            values.arg(),
            slab.values.arg(),
            voxels,
            channels.len(),
            padded,
        );
        Ok(slab)
    }

    fn download(&mut self, slab: &Planes, _: Range<usize>, values: &mut [f32]) -> Result<(), RunError> {
        let (separate, dim) = (Buffer::empty(self.client, values.len())?, CubeDim::new_1d(UNITS as u32));
        let (count, channels, padded) = (cubes(values.len()), slab.shape.channels, slab.shape.padded_channels());
        let voxels = values.len() / channels;
        simple::separate::launch(self.client, count, dim, slab.values.arg(), separate.arg(), voxels, channels, padded);
        let read = self.client.read(vec![separate.handle, self.overflowed.handle.clone()]).map_err(failure)?;
        if read[1][..size_of::<u32>()] != [0; 4] {
            return Err(failure("a value was too large for 16 bits"));
        }
        bytemuck::cast_slice_mut(values).copy_from_slice(&read[0][..voxels * channels * size_of::<f32>()]);
        Ok(())
    }

    fn compute(&mut self, index: usize, inputs: &[Input<Planes>], planes: Range<usize>) -> Result<Planes, RunError> {
        let (client, step, tables) = (self.client, &self.network.steps[index], &self.tables[index]);
        let inputs: Vec<Planes> = inputs.iter().map(|input| self.joined(input)).collect::<Result<_, _>>()?;
        let output = self.blank(index + 1, planes.clone())?;
        let (Operation::Convolution(convolution), Some(layer)) = (&step.operation, &self.layers[index]) else {
            return simple::compute(client, step, &inputs, &tables[0], &output).map(|()| output);
        };
        let size = convolution.source_size(0, inputs[0].shape.size);
        let read = convolution.window.planes_read(convolution.transposed, planes.clone(), size[2]);
        let operands = Operands {
            sources: inputs.iter().zip(tables).collect(),
            input: (Shape { size, channels: convolution.inputs }, read),
            added: inputs.get(tables.len()),
            output: &output,
            needed: self.needed[index + 1],
            overflowed: &self.overflowed,
        };
        let kernel = match &mut self.choice {
            Choice::Fastest(tuner) => tuner.fastest(client, layer, &operands)?,
            Choice::Only(kernel) if kernel.suits(client, layer.form) => *kernel,
            Choice::Only(_) => Kernel::Direct,
        };
        layer.launch(client, kernel, &operands, planes.len());
        Ok(output)
    }
}
