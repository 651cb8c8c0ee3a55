//! A convolution as the kernels see it: what they read, where their tile lies, and how they write.
//!
//! A transposed convolution is one plain convolution for each *phase*, the remainder of an output's index by the stride.

use std::ops::Range;

use cubecl::prelude::*;

use crate::nn::gpu::common::{Extent, Four, Source, activate};
use crate::nn::graph::{Activation, Convolution, LANES, Step};
use crate::nn::needed::Needed;

/// Output `index * phases + phase` reads `taps` inputs from `index * stride + (phase + lead) / phases - back` on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Axis {
    pub taps: usize,
    pub stride: usize,
    pub phases: usize,
    lead: usize,
    back: usize,
}

impl Axis {
    fn of(convolution: &Convolution, axis: usize) -> Self {
        let window = convolution.window;
        let (size, stride, before) = (window.size[axis], window.stride[axis], window.padding[axis][0]);
        if convolution.transposed {
            let taps = size.div_ceil(stride);
            Self { taps, stride: 1, phases: stride, lead: before, back: taps - 1 }
        } else {
            Self { taps: size, stride, phases: 1, lead: 0, back: before }
        }
    }

    /// How many inputs a run of outputs reads.
    pub fn reach(&self, outputs: usize) -> usize {
        (outputs - 1) * self.stride + self.taps
    }
}

/// All that a kernel is compiled for. It holds no size of a tensor, so one kernel serves every scan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Form {
    pub axes: [Axis; 3],
    /// For each source, the inputs that a resized voxel mixes along each axis.
    resizes: [Option<usize>; 2],
    concatenates: bool,
    /// The input channels that are not padding, in fours.
    pub input_fours: usize,
    /// The output channels, in sixteens.
    pub chunks: usize,
    adds: bool,
    activation: Activation,
}

impl Form {
    pub fn of(step: &Step, convolution: &Convolution) -> Self {
        let sources = &convolution.sources;
        Self {
            axes: [0, 1, 2].map(|axis| Axis::of(convolution, axis)),
            resizes: [0, 1].map(|slot| sources.get(slot).copied().flatten().map(|resize| resize.taps())),
            concatenates: sources.len() == 2,
            input_fours: convolution.inputs.div_ceil(4),
            chunks: convolution.bias.len() / LANES,
            adds: step.inputs.len() > sources.len(),
            activation: step.activation,
        }
    }

    pub fn plane_taps(&self) -> usize {
        self.axes[0].taps * self.axes[1].taps
    }

    pub fn input_chunks(&self) -> usize {
        self.input_fours.div_ceil(4)
    }

    /// By phase, tap, padded input channel and padded output channel.
    pub fn weights(&self, convolution: &Convolution) -> Vec<f32> {
        let (size, per_tap) = (convolution.window.size, convolution.inputs * convolution.bias.len());
        let all = |count: [usize; 3]| crate::volume::VoxelBox { low: [0; 3], high: count }.voxels();
        let mut weights = Vec::new();
        for phase in all(self.axes.map(|axis| axis.phases)) {
            for tap in all(self.axes.map(|axis| axis.taps)) {
                let [x, y, z] = std::array::from_fn(|a| match self.axes[a] {
                    _ if !convolution.transposed => tap[a],
                    Axis { taps, phases, lead, .. } => (phase[a] + lead) % phases + (taps - 1 - tap[a]) * phases,
                });
                let end = weights.len() + self.input_chunks() * LANES * convolution.bias.len();
                if x < size[0] && y < size[1] && z < size[2] {
                    weights.extend(&convolution.weights[((z * size[1] + y) * size[0] + x) * per_tap..][..per_tap]);
                }
                weights.resize(end, 0.0);
            }
        }
        weights
    }

    /// How many tiles of a width and a height lie along x and along y. The tiles of one stretch's phases are neighbours.
    fn tiles(&self, output: [usize; 3], tile: [usize; 3]) -> [usize; 2] {
        [0, 1].map(|a| output[a].div_ceil(tile[a] * self.axes[a].phases) * self.axes[a].phases)
    }

    /// One cube for each [`Tile`] of a width, a height and a number of chunks.
    pub fn cubes(&self, output: [usize; 3], depth: usize, tile: [usize; 3]) -> CubeCount {
        let [columns, rows] = self.tiles(output, tile);
        CubeCount::Static((columns * self.chunks / tile[2]) as u32, rows as u32, depth as u32)
    }

    /// By plane, row and column of the cubes, one where a cube has an output that is needed.
    pub fn wanted_cubes(
        &self,
        needed: &Needed,
        output: [usize; 3],
        planes: Range<usize>,
        tile: [usize; 3],
    ) -> Vec<u32> {
        let [columns, rows] = self.tiles(output, tile);
        let spanned = |a: usize, index: usize| {
            let length = tile[a] * self.axes[a].phases;
            let start = index / self.axes[a].phases * length;
            start..start + length
        };
        let mut wanted = Vec::new();
        for (z, row) in planes.flat_map(|z| (0..rows).map(move |row| (z, row))) {
            let stretches = needed.stretches(spanned(1, row), z..z + 1, output[0]);
            for along in (0..columns).map(|column| spanned(0, column)) {
                let is_needed = stretches.iter().any(|stretch| stretch.start < along.end && along.start < stretch.end);
                wanted.extend(std::iter::repeat_n(u32::from(is_needed), self.chunks / tile[2]));
            }
        }
        wanted
    }
}

/// A cube's outputs: those of one phase in part of a plane.
#[derive(CubeType)]
pub struct Tile {
    /// The first output.
    x: usize,
    y: usize,
    z: usize,
    pub chunk: usize,
    /// The first input. In the padding before a tensor, it wraps round to far beyond it.
    pub from_x: usize,
    pub from_y: usize,
    pub from_z: usize,
    /// Where its phase starts among all the taps.
    pub first_tap: usize,
}

#[cube]
fn first_input(output: usize, #[comptime] axis: Axis) -> usize {
    let phases = comptime!(axis.phases);
    output / phases * comptime!(axis.stride) + (output % phases + comptime!(axis.lead)) / phases - comptime!(axis.back)
}

#[cube]
pub fn own_tile(to: &Extent, #[comptime] form: Form, #[comptime] size: [usize; 3]) -> Tile {
    let (across, down, up) =
        (comptime!(form.axes[0].phases), comptime!(form.axes[1].phases), comptime!(form.axes[2].phases));
    let groups = comptime!(form.chunks / size[2]);
    let (column, row) = (CUBE_POS_X as usize / groups, CUBE_POS_Y as usize);
    let x = column / across * comptime!(across * size[0]) + column % across;
    let y = row / down * comptime!(down * size[1]) + row % down;
    let z = CUBE_POS_Z as usize + to.first_z;
    Tile {
        x,
        y,
        z,
        chunk: CUBE_POS_X as usize % groups * comptime!(size[2]),
        from_x: first_input(x, comptime!(form.axes[0])),
        from_y: first_input(y, comptime!(form.axes[1])),
        from_z: first_input(z, comptime!(form.axes[2])),
        first_tap: ((z % up * down + y % down) * across + x % across)
            * comptime!(form.plane_taps() * form.axes[2].taps),
    }
}

/// The input: one or two tensors side by side, each of which may be resized as it is read.
#[derive(CubeLaunch, CubeType)]
pub struct Reads {
    pub first: Source,
    pub second: Source,
    /// What they would fill if they were stored.
    pub extent: Extent,
}

#[cube]
impl Reads {
    /// Four channels of a voxel, and zeros in the padding.
    pub fn four(&self, x: usize, y: usize, z: usize, four: usize, #[comptime] form: Form) -> Four {
        let (whole, mut value) = (&self.extent, Four::new(0.0));
        if x < whole.width && y < whole.height && z - whole.first_z < whole.depth {
            let (first, second) = (comptime!(form.resizes[0]), comptime!(form.resizes[1]));
            if comptime!(form.concatenates) && four >= self.first.extent.fours {
                value = self.second.read(whole, x, y, z, four - self.first.extent.fours, second);
            } else {
                value = self.first.read(whole, x, y, z, four, first);
            }
        }
        value
    }
}

/// What follows the sum of products.
#[derive(CubeLaunch, CubeType)]
pub struct Finish {
    pub bias: Box<[Four]>,
    pub added: Box<[Four]>,
    /// From [`Form::wanted_cubes`].
    pub wanted: Box<[u32]>,
    pub extent: Extent,
}

#[cube]
impl Finish {
    /// How many of a sum's `stages` this cube computes. One that is not wanted still writes, so that all values are numbers.
    pub fn stages(&self, stages: usize) -> usize {
        let cube = (CUBE_POS_Z * CUBE_COUNT_Y + CUBE_POS_Y) * CUBE_COUNT_X + CUBE_POS_X;
        self.wanted[cube as usize] as usize * stages
    }

    /// Writes four channels of an output, given by its place in the tile, unless it lies beyond the tensor.
    #[allow(clippy::too_many_arguments)]
    pub fn write(
        &self,
        output: &mut [Four],
        tile: &Tile,
        column: usize,
        row: usize,
        four: usize,
        sum: Four,
        #[comptime] form: Form,
    ) {
        let (x, y) = (tile.x + column * comptime!(form.axes[0].phases), tile.y + row * comptime!(form.axes[1].phases));
        if x < self.extent.width && y < self.extent.height {
            let index = self.extent.at(x, y, tile.z) + 4 * tile.chunk + four;
            let mut total = sum + self.bias[4 * tile.chunk + four];
            if comptime!(form.adds) {
                total += self.added[index];
            }
            output[index] = activate(total, comptime!(form.activation));
        }
    }
}
