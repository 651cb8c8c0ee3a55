//! The CPU executor: SIMD, on every core.

mod direct;
mod kernel;
mod plane;
mod simple;
mod winograd;

use std::cell::RefCell;
use std::ops::Range;

use rayon::prelude::*;

use super::RunError;
use super::graph::{Activation, Convolution, LANES, Network, Operation, Shape};
use super::needed::Needed;
use super::schedule::{self, Executor, Input, Request, Sink};
use crate::volume::{Volume, simd};
use plane::{BAND, Band, GROUP, Layout, Line, Plane, Source};

thread_local! {
    static SCRATCH: RefCell<Vec<[Line; GROUP]>> = const { RefCell::new(Vec::new()) };
}

/// What the bands of one convolution share.
struct Job<'a> {
    convolution: &'a Convolution,
    weights: &'a [Line],
    bias: &'a [Line],
    input: &'a Source<'a>,
    added: Option<&'a Source<'a>>,
    floor: f32,
    needed: Needed<'a>,
}

struct Convolve<'a, 'b>(&'a Job<'a>, &'a mut Band<'b>, &'a mut Vec<[Line; GROUP]>);

impl pulp::WithSimd for Convolve<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) {
        let Self(job, band, scratch) = self;
        if winograd::suits(job.convolution) {
            winograd::convolve(simd, job, band, scratch)
        } else {
            direct::convolve(simd, job, band)
        }
    }
}

/// The widest instructions that the processor has.
pub fn instructions() -> &'static str {
    struct Name;
    impl pulp::WithSimd for Name {
        type Output = &'static str;
        fn with_simd<S: pulp::Simd>(self, _: S) -> &'static str {
            match size_of::<S::f32s>() {
                64 => "AVX-512",
                32 => "AVX2",
                16 => "NEON",
                _ => "scalar",
            }
        }
    }
    pulp::Arch::new().dispatch(Name)
}

pub fn run(network: &Network, request: Request, sink: &mut Sink) -> Result<(), RunError> {
    let shapes = network.shapes(request.inputs[0].grid.size)?;
    schedule::run(Cpu::new(network, &shapes, request.wanted), network, &shapes, request, sink)
}

struct Cpu<'a> {
    network: &'a Network,
    /// By step.
    weights: Vec<Vec<Line>>,
    /// These three are by tensor. A spare plane is only reused for its own tensor, so its border is still zero.
    layouts: Vec<Layout>,
    needed: Vec<Needed<'a>>,
    spare: Vec<Vec<Plane>>,
}

impl<'a> Cpu<'a> {
    fn new(network: &'a Network, shapes: &[Shape], wanted: Option<&'a Volume<u8>>) -> Self {
        let weights = network.steps.par_iter().map(|step| match &step.operation {
            Operation::Convolution(convolution) if winograd::suits(convolution) => {
                plane::lines(&winograd::weights(convolution))
            }
            Operation::Convolution(convolution) => plane::lines(&convolution.weights),
            _ => Vec::new(),
        });
        let layouts = shapes.iter().enumerate().map(|(tensor, &shape)| Layout::of(network, tensor, shape)).collect();
        Self {
            network,
            weights: weights.collect(),
            layouts,
            needed: Needed::of(network, shapes, wanted),
            spare: vec![Vec::new(); shapes.len()],
        }
    }

    fn slab(&mut self, tensor: usize, depth: usize) -> Vec<Plane> {
        let (spare, layout) = (&mut self.spare[tensor], self.layouts[tensor]);
        let mut slab = spare.split_off(spare.len().saturating_sub(depth));
        slab.par_extend((slab.len()..depth).into_par_iter().map(|_| layout.blank()));
        slab
    }

    fn source<'b>(&self, input: &Input<'b, Vec<Plane>>) -> Source<'b> {
        let planes = input.slabs.iter().flat_map(|(range, slab)| range.clone().zip(slab));
        let planes = planes.filter(|(z, _)| input.planes.contains(z)).map(|(_, plane)| &plane[..]).collect();
        Source { layout: self.layouts[input.tensor], first_z: input.planes.start, planes }
    }
}

impl Executor for Cpu<'_> {
    type Slab = Vec<Plane>;

    fn slab_depth(&self, tensor: usize) -> usize {
        let shape = self.layouts[tensor].shape;
        // A slab of about this size is still in the last-level cache when the next step reads it.
        const SLAB_BYTES: usize = 4 << 20;
        let plane_bytes = shape.size[0] * shape.size[1] * shape.padded_channels() * size_of::<f32>();
        // Winograd's transforms of a plane serve its neighbours too, unless the network keeps its planes apart.
        (SLAB_BYTES / plane_bytes).next_power_of_two().clamp(if self.network.planar { 1 } else { 8 }, 32)
    }

    fn upload(&mut self, channels: &[&[f32]], planes: Range<usize>) -> Result<Self::Slab, RunError> {
        let (mut slab, layout) = (self.slab(0, planes.len()), self.layouts[0]);
        let [width, height, _] = layout.shape.size;
        slab.par_iter_mut().enumerate().for_each(|(z, plane)| {
            let floats: &mut [f32] = bytemuck::cast_slice_mut(plane);
            for (y, (channel, values)) in (0..height).flat_map(|y| channels.iter().enumerate().map(move |c| (y, c))) {
                let row = &mut floats[layout.at(0, y as isize, channel / LANES) * layout.lanes + channel % LANES..];
                let values = &values[(z * height + y) * width..][..width];
                match layout.lanes {
                    1 => row[..width].copy_from_slice(values),
                    lanes => row.iter_mut().step_by(lanes).zip(values).for_each(|(float, &value)| *float = value),
                }
            }
        });
        Ok(slab)
    }

    fn download(&mut self, slab: &Self::Slab, planes: Range<usize>, values: &mut [f32]) -> Result<(), RunError> {
        let (layout, needed) = (self.layouts[self.network.steps.len()], &self.needed[self.network.steps.len()]);
        let [width, height, _] = layout.shape.size;
        let mut by_plane: Vec<Vec<&mut [f32]>> = slab.iter().map(|_| Vec::new()).collect();
        values.chunks_mut(width * height).enumerate().for_each(|(i, part)| by_plane[i % slab.len()].push(part));
        by_plane.into_par_iter().zip(slab).zip(planes).for_each(|((mut parts, plane), z)| {
            for first in (0..height).step_by(BAND) {
                let rows = first..(first + BAND).min(height);
                let stretches = needed.stretches(rows.clone(), z..z + 1, width);
                for (y, stretch) in rows.flat_map(|y| stretches.iter().map(move |stretch| (y, stretch))) {
                    for (channel, part) in parts.iter_mut().enumerate() {
                        let lines = &layout.row(plane, y, channel / LANES)[stretch.clone()];
                        let values = part[y * width + stretch.start..].iter_mut();
                        values.zip(lines).for_each(|(value, line)| *value = line.0[channel % LANES]);
                    }
                }
            }
        });
        Ok(())
    }

    fn compute(
        &mut self,
        index: usize,
        inputs: &[Input<Self::Slab>],
        planes: Range<usize>,
    ) -> Result<Self::Slab, RunError> {
        let mut slab = self.slab(index + 1, planes.len());
        let (step, sources) =
            (&self.network.steps[index], inputs.iter().map(|input| self.source(input)).collect::<Vec<_>>());
        let mut bands = self.layouts[index + 1].bands(&mut slab, planes.start);
        let bands = bands.par_iter_mut().with_max_len(1);
        if let Operation::Convolution(convolution) = &step.operation {
            let (floor, after) = if step.activation == Activation::Relu {
                (0.0, Activation::None)
            } else {
                (f32::NEG_INFINITY, step.activation)
            };
            let (weights, bias, needed) =
                (&self.weights[index], &plane::lines(&convolution.bias), self.needed[index + 1]);
            let job = Job { convolution, weights, bias, input: &sources[0], added: sources.get(1), floor, needed };
            bands.for_each(|band| {
                SCRATCH.with_borrow_mut(|scratch| pulp::Arch::new().dispatch(Convolve(&job, band, scratch)));
                simple::activate(after, band);
            });
        } else {
            bands.for_each(|band| {
                simd(
                    #[inline(always)]
                    || {
                        simple::compute(&step.operation, &sources, band);
                        simple::activate(step.activation, band);
                    },
                );
            });
        }
        Ok(slab)
    }

    fn release(&mut self, tensor: usize, slab: Self::Slab) {
        self.spare[tensor].extend(slab);
    }
}
