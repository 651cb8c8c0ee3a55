//! Streams a network through a volume, above both executors.
//!
//! Each tensor is computed a slab of planes at a time, when a later step first needs them, and a slab is dropped once its
//! last reader has passed it. Unlike tiles with a halo, that computes nothing twice and is exact, and memory grows with the
//! planes' area, not with the volume.

use std::collections::VecDeque;
use std::ops::Range;

use rayon::prelude::*;

use super::RunError;
use super::graph::{Network, Shape};
use crate::progress::Progress;
use crate::volume::Volume;

/// What to run a network on.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// One volume a channel, on one grid.
    pub inputs: &'a [Volume<f32>],
    /// Where it is zero, the outputs are unspecified and an executor may skip work. Each voxel stands for
    /// [`Request::CELL`] voxels along each axis.
    pub wanted: Option<&'a Volume<u8>>,
    pub stage: &'static str,
    pub progress: &'a Progress,
}

impl<'a> Request<'a> {
    pub const CELL: usize = 4;

    pub fn new(inputs: &'a [Volume<f32>], stage: &'static str, progress: &'a Progress) -> Self {
        Self { inputs, wanted: None, stage, progress }
    }
}

/// Consecutive planes of one tensor, in slabs that may start before them and end after them.
pub struct Input<'a, Slab> {
    pub tensor: usize,
    pub planes: Range<usize>,
    pub slabs: Vec<&'a (Range<usize>, Slab)>,
}

/// Takes some planes of the output, as one slice of values a channel.
pub type Sink<'a> = dyn FnMut(Range<usize>, &[&[f32]]) + 'a;

pub trait Executor {
    type Slab;

    /// How many planes of a tensor to compute at once.
    fn slab_depth(&self, tensor: usize) -> usize;
    /// Planes of tensor 0, from one slice of values a channel.
    fn upload(&mut self, channels: &[&[f32]], planes: Range<usize>) -> Result<Self::Slab, RunError>;
    /// Planes of the last tensor, by channel, z, y and x.
    fn download(&mut self, slab: &Self::Slab, planes: Range<usize>, values: &mut [f32]) -> Result<(), RunError>;
    fn compute(
        &mut self,
        step: usize,
        inputs: &[Input<Self::Slab>],
        planes: Range<usize>,
    ) -> Result<Self::Slab, RunError>;
    /// Takes back a slab that no step will read again.
    fn release(&mut self, _tensor: usize, _slab: Self::Slab) {}
}

struct Stream<'a, E: Executor> {
    executor: E,
    network: &'a Network,
    shapes: &'a [Shape],
    request: Request<'a>,
    held: Vec<VecDeque<(Range<usize>, E::Slab)>>,
    /// How many planes of each tensor have been computed.
    done: Vec<usize>,
}

impl<E: Executor> Stream<'_, E> {
    fn planes_read(&self, step: usize, slot: usize, planes: Range<usize>) -> Range<usize> {
        let step = &self.network.steps[step];
        step.planes_read(slot, planes, self.shapes[step.inputs[slot]].size[2], self.network.planar)
    }

    /// Computes a tensor's planes up to `end`, and no more, so that few planes wait for their readers.
    fn advance(&mut self, tensor: usize, end: usize) -> Result<(), RunError> {
        let shape = &self.shapes[tensor];
        while self.done[tensor] < end {
            let planes = self.done[tensor]..(self.done[tensor] + self.executor.slab_depth(tensor)).min(end);
            let total = |count: &dyn Fn(usize) -> usize| (0..self.shapes.len()).map(count).sum::<usize>() as f32;
            self.request
                .progress
                .report(self.request.stage, total(&|t| self.done[t]) / total(&|t| self.shapes[t].size[2]))?;
            let slab = match tensor.checked_sub(1) {
                Some(step) => self.compute(step, planes.clone())?,
                None => {
                    let area = shape.size[0] * shape.size[1];
                    let channels: Vec<_> = self
                        .request
                        .inputs
                        .iter()
                        .map(|input| &input.values[planes.start * area..planes.end * area])
                        .collect();
                    self.executor.upload(&channels, planes.clone())?
                }
            };
            self.done[tensor] = planes.end;
            self.held[tensor].push_back((planes, slab));
            if let Some(step) = tensor.checked_sub(1) {
                self.network.steps[step].inputs.iter().for_each(|&input| self.release_passed(input));
            }
        }
        Ok(())
    }

    fn compute(&mut self, step: usize, planes: Range<usize>) -> Result<E::Slab, RunError> {
        let tensors = &self.network.steps[step].inputs;
        let read: Vec<Range<usize>> =
            (0..tensors.len()).map(|slot| self.planes_read(step, slot, planes.clone())).collect();
        tensors.iter().zip(&read).try_for_each(|(&tensor, read)| self.advance(tensor, read.end))?;
        let input = |(&tensor, planes): (&usize, Range<usize>)| {
            let slabs = self.held[tensor]
                .iter()
                .filter(|(held, _)| held.start < planes.end && planes.start < held.end)
                .collect();
            Input { tensor, planes, slabs }
        };
        let inputs: Vec<_> = tensors.iter().zip(read).map(input).collect();
        self.executor.compute(step, &inputs, planes)
    }

    fn release_passed(&mut self, tensor: usize) {
        let mut needed_from = usize::MAX;
        for (step, inputs) in self.network.steps.iter().map(|step| &step.inputs).enumerate() {
            let remaining = self.done[step + 1]..self.shapes[step + 1].size[2];
            for slot in (0..inputs.len()).filter(|&slot| inputs[slot] == tensor && !remaining.is_empty()) {
                needed_from = needed_from.min(self.planes_read(step, slot, remaining.clone()).start);
            }
        }
        while let Some((_, slab)) = self.held[tensor].pop_front_if(|(planes, _)| planes.end <= needed_from) {
            self.executor.release(tensor, slab);
        }
    }
}

pub fn run<E: Executor>(
    executor: E,
    network: &Network,
    shapes: &[Shape],
    request: Request,
    sink: &mut Sink,
) -> Result<(), RunError> {
    let (last, count) = (network.steps.len(), shapes.len());
    let (output, mut values) = (shapes[last], Vec::new());
    let mut stream = Stream {
        executor,
        network,
        shapes,
        request,
        held: (0..count).map(|_| VecDeque::new()).collect(),
        done: vec![0; count],
    };
    while stream.done[last] < output.size[2] {
        stream.advance(last, (stream.done[last] + stream.executor.slab_depth(last)).min(output.size[2]))?;
        while let Some((planes, slab)) = stream.held[last].pop_front() {
            let voxels = planes.len() * output.size[0] * output.size[1];
            values.resize(voxels * output.channels, 0.0);
            stream.executor.download(&slab, planes.clone(), &mut values)?;
            stream.executor.release(last, slab);
            if values.par_chunks(1 << 16).any(|values| values.iter().fold(false, |bad, v| bad | !v.is_finite())) {
                return Err(RunError::NotFinite);
            }
            sink(planes, &values.chunks(voxels).collect::<Vec<_>>());
        }
    }
    Ok(())
}
