//! A network as a list of fused steps, and the shapes that they give.
//!
//! Every tensor is a stack of planes along z. A 2D network treats each plane on its own, so it runs on a whole volume
//! as if that were its batch.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use super::RunError;

/// Channels are stored last and padded to a multiple of this, which fills an AVX-512 register.
pub const LANES: usize = 16;
/// More than any plane of a head needs, and few enough that a damaged file cannot exhaust the memory.
const MAX_PLANE_VALUES: usize = 1 << 28;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// Along x, y and z.
    pub size: [usize; 3],
    pub channels: usize,
}

impl Shape {
    pub fn padded_channels(&self) -> usize {
        self.channels.next_multiple_of(LANES)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Window {
    pub size: [usize; 3],
    pub stride: [usize; 3],
    /// Before the first voxel and after the last.
    pub padding: [[usize; 2]; 3],
}

impl Window {
    pub fn taps(&self) -> usize {
        self.size.iter().product()
    }

    /// The input index that tap `tap` of output `index` reads along an axis. It may lie outside the input.
    #[inline]
    pub fn source(&self, transposed: bool, axis: usize, index: usize, tap: usize) -> Option<isize> {
        let (stride, before) = (self.stride[axis] as isize, self.padding[axis][0] as isize);
        if transposed {
            let spread = index as isize + before - tap as isize;
            (spread % stride == 0).then_some(spread / stride)
        } else {
            Some(index as isize * stride + tap as isize - before)
        }
    }

    /// Those of an input's `depth` planes that the output's `planes` read.
    pub fn planes_read(&self, transposed: bool, planes: Range<usize>, depth: usize) -> Range<usize> {
        let read = planes.flat_map(|z| (0..self.size[2]).filter_map(move |tap| self.source(transposed, 2, z, tap)));
        let clamped = read.map(|z| z.clamp(0, depth as isize - 1) as usize);
        clamped.clone().min().unwrap_or(0)..clamped.max().unwrap_or(0) + 1
    }
}

#[derive(Debug, Clone)]
pub struct Convolution {
    pub window: Window,
    pub transposed: bool,
    /// What a transposed convolution adds to its output's size.
    pub extra: [usize; 3],
    pub inputs: usize,
    pub outputs: usize,
    /// By tap (z, y, x), input channel and padded output channel.
    pub weights: Vec<f32>,
    /// By padded output channel.
    pub bias: Vec<f32>,
    /// One for each of the step's first inputs, which are read side by side: how it is resized on the way. Only a network
    /// that is made for a GPU has more than one, or any resizing.
    pub sources: Vec<Option<Resize>>,
}

impl Convolution {
    /// The size at which it reads a source of `size`.
    pub fn source_size(&self, slot: usize, size: [usize; 3]) -> [usize; 3] {
        self.sources[slot].map_or(size, |resize| resize.size(size))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Resize {
    pub scales: [f32; 3],
    pub linear: bool,
    /// Whether voxel centres are mapped onto each other, rather than first corners.
    pub centred: bool,
}

impl Resize {
    pub fn size(&self, from: [usize; 3]) -> [usize; 3] {
        std::array::from_fn(|a| (from[a] as f32 * self.scales[a]) as usize)
    }

    /// How many inputs an output mixes along each axis.
    pub fn taps(&self) -> usize {
        1 + usize::from(self.linear)
    }

    fn planes_read(&self, planes: Range<usize>, depth: usize) -> Range<usize> {
        self.sources(2, planes.start, depth).0..self.sources(2, planes.end - 1, depth).1 + 1
    }

    /// The two input indices that output `index` mixes along an axis of `length` inputs, and the share of the second.
    pub fn sources(&self, axis: usize, index: usize, length: usize) -> (usize, usize, f32) {
        let shift = if self.centred { 0.5 } else { 0.0 };
        let at = ((index as f32 + shift) / self.scales[axis] - shift).clamp(0.0, (length - 1) as f32);
        let below = at as i32;
        let share = if self.linear { at - below as f32 } else { 0.0 };
        (below as usize, below as usize + usize::from(share > 0.0), share)
    }
}

#[derive(Debug, Clone)]
pub enum Operation {
    /// An input after its sources is added to the result, before the activation.
    Convolution(Convolution),
    MaxPool(Window),
    Resize(Resize),
    /// The mean of each channel, over the volume or, in a 2D network, over each plane. With `spread`, a second voxel
    /// holds the variance.
    Mean {
        spread: bool,
    },
    /// Scales and shifts each channel, after normalising it by the mean and variance in a second input, if there is one.
    Affine {
        scale: Vec<f32>,
        shift: Vec<f32>,
        epsilon: f32,
    },
    /// The second input may have a single voxel along any axis.
    Add,
    Multiply,
    Concatenate,
    /// Scales each channel's negative values.
    Leak {
        slopes: Vec<f32>,
    },
    /// Over the channels.
    Softmax,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Activation {
    #[default]
    None,
    Relu,
    Sigmoid,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub operation: Operation,
    /// Tensor 0 is the network's input, and tensor `i + 1` is the result of step `i`.
    pub inputs: Vec<usize>,
    pub activation: Activation,
}

/// The last step's result is the output.
#[derive(Debug, Clone)]
pub struct Network {
    pub(super) steps: Vec<Step>,
    pub(super) channels: Vec<usize>,
    pub(super) planar: bool,
}

impl Step {
    fn size(&self, inputs: &[[usize; 3]], planar: bool) -> Option<[usize; 3]> {
        let first = match &self.operation {
            Operation::Convolution(convolution) => convolution.source_size(0, inputs[0]),
            _ => inputs[0],
        };
        let each = |size: &dyn Fn(usize) -> Option<usize>| Some([size(0)?, size(1)?, size(2)?]);
        let slid = |w: &Window| {
            each(&|a| Some((first[a] + w.padding[a][0] + w.padding[a][1]).checked_sub(w.size[a])? / w.stride[a] + 1))
        };
        match &self.operation {
            Operation::Convolution(Convolution { window: w, transposed, extra, sources, .. }) => {
                let spread = |a: usize| {
                    ((first[a] - 1) * w.stride[a] + w.size[a] + extra[a]).checked_sub(w.padding[a][0] + w.padding[a][1])
                };
                if *transposed { each(&spread) } else { slid(w) }
                    .filter(|size| inputs.get(sources.len()).is_none_or(|added| added == size))
            }
            Operation::MaxPool(window) => slid(window),
            Operation::Resize(resize) => Some(resize.size(first)),
            Operation::Mean { spread } => Some([1 + usize::from(*spread), 1, if planar { first[2] } else { 1 }]),
            Operation::Affine { .. } | Operation::Leak { .. } | Operation::Softmax => Some(first),
            Operation::Add | Operation::Multiply => {
                each(&|a| (inputs[1][a] == first[a] || inputs[1][a] == 1).then_some(first[a]))
            }
            Operation::Concatenate => (inputs[1] == first).then_some(first),
        }
    }

    /// The planes of input `slot`, which has `depth` of them, that the output's `planes` are computed from.
    pub(super) fn planes_read(&self, slot: usize, planes: Range<usize>, depth: usize, planar: bool) -> Range<usize> {
        match &self.operation {
            Operation::Convolution(convolution) if slot < convolution.sources.len() => {
                let seen = convolution.source_size(slot, [depth; 3])[2];
                let read = convolution.window.planes_read(convolution.transposed, planes, seen);
                convolution.sources[slot].map_or(read.clone(), |resize| resize.planes_read(read, depth))
            }
            Operation::MaxPool(window) => window.planes_read(false, planes, depth),
            Operation::Resize(resize) => resize.planes_read(planes, depth),
            Operation::Mean { .. } if !planar => 0..depth,
            _ if depth == 1 => 0..1,
            _ => planes,
        }
    }
}

impl Network {
    pub fn input_channels(&self) -> usize {
        self.channels[0]
    }

    pub fn output_channels(&self) -> usize {
        self.channels[self.steps.len()]
    }

    /// Tells networks apart, by their steps' inputs and their convolutions' weights.
    pub(super) fn digest(&self) -> u64 {
        let mut hasher = rustc_hash::FxHasher::default();
        for step in &self.steps {
            step.inputs.hash(&mut hasher);
            if let Operation::Convolution(convolution) = &step.operation {
                hasher.write(bytemuck::cast_slice(&convolution.weights));
            }
        }
        hasher.finish()
    }

    /// Whether the network is two-dimensional.
    pub fn is_planar(&self) -> bool {
        self.planar
    }

    pub(super) fn without_last_softmax(mut self) -> Self {
        let earlier = self.steps.len() - 1;
        let is_of_earlier = |last: &mut Step| {
            matches!(last.operation, Operation::Softmax)
                && last.activation == Activation::None
                && last.inputs == [earlier]
        };
        if earlier > 0 && self.steps.pop_if(is_of_earlier).is_some() {
            self.channels.pop();
        }
        self
    }

    /// The shape of every tensor, for an input of `size`.
    pub(super) fn shapes(&self, size: [usize; 3]) -> Result<Vec<Shape>, RunError> {
        let mut shapes = vec![Shape { size, channels: self.channels[0] }];
        for (step, &channels) in self.steps.iter().zip(&self.channels[1..]) {
            let inputs: Vec<[usize; 3]> = step.inputs.iter().map(|&tensor| shapes[tensor].size).collect();
            let usable = |s: &[usize; 3]| {
                s.iter().all(|n| (1..1 << 14).contains(n)) && s[0] * s[1] * channels < MAX_PLANE_VALUES
            };
            let made = step.size(&inputs, self.planar).filter(usable);
            let size =
                made.ok_or_else(|| RunError::Shape(format!("step {} cannot take sizes {inputs:?}", shapes.len())))?;
            shapes.push(Shape { size, channels });
        }
        Ok(shapes)
    }

    pub fn output_size(&self, size: [usize; 3]) -> Result<[usize; 3], RunError> {
        Ok(self.shapes(size)?[self.steps.len()].size)
    }

    /// The multiplications and additions of the convolutions, done plainly, on an input of `size`.
    pub fn flops(&self, size: [usize; 3]) -> Result<f64, RunError> {
        let shapes = self.shapes(size)?;
        let of_step = |(step, output): (&Step, &Shape)| match &step.operation {
            Operation::Convolution(c) => {
                let voxels: usize = if c.transposed { &shapes[step.inputs[0]] } else { output }.size.iter().product();
                2.0 * (voxels * c.window.taps() * c.inputs * c.outputs) as f64
            }
            _ => 0.0,
        };
        Ok(self.steps.iter().zip(&shapes[1..]).map(of_step).sum())
    }
}
