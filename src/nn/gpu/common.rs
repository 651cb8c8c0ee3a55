//! What the kernels share. A slab is laid out by z, y, x and padded channel, and is read four channels at a time.

use std::ops::Range;

use cubecl::prelude::*;
use cubecl::server::Handle;

use crate::nn::RunError;
use crate::nn::graph::{Activation, Shape};

/// The units of every cube. Any device allows this many.
pub const UNITS: usize = 128;

pub type Four = Vector<f32, Const<4>>;

/// Enough cubes for `units` units, in rows that no device finds too long.
pub fn cubes(units: usize) -> CubeCount {
    let (count, rows) = (units.div_ceil(UNITS), units.div_ceil(UNITS * 32768));
    CubeCount::Static(count.div_ceil(rows) as u32, rows as u32, 1)
}

#[derive(Clone)]
pub struct Buffer {
    pub handle: Handle,
    /// Of its numbers.
    pub count: usize,
}

impl Buffer {
    pub fn of<T: bytemuck::Pod>(client: &Client, values: &[T]) -> Self {
        Self { handle: client.create_from_slice(bytemuck::cast_slice(values)), count: values.len() }
    }

    pub fn empty(client: &Client, floats: usize) -> Result<Self, RunError> {
        let (bytes, limit) = (floats * size_of::<f32>(), client.properties().memory.max_page_size);
        if bytes as u64 > limit {
            let (needs, allows) = (bytes >> 20, limit >> 20);
            return Err(RunError::Gpu(format!(
                "a tensor needs {needs} MiB in one buffer, and the device allows {allows}"
            )));
        }
        Ok(Self { handle: client.empty(bytes), count: floats })
    }

    #[allow(unsafe_code)]
    pub fn arg(&self) -> BufferArg {
        // SAFETY: the handle was allocated with `count` values, and checked launches stay within them.
        unsafe { BufferArg::from_raw_parts(self.handle.clone(), self.count) }
    }
}

/// Some planes of a tensor, on the device.
#[derive(Clone)]
pub struct Planes {
    pub values: Buffer,
    pub shape: Shape,
    pub planes: Range<usize>,
}

impl Planes {
    pub fn extent(&self) -> ExtentLaunch {
        extent(&self.shape, &self.planes)
    }

    pub fn source(&self, table: &Buffer) -> SourceLaunch {
        SourceLaunch::new(self.values.arg(), table.arg(), self.extent())
    }
}

/// Where a buffer's values lie in their tensor.
#[derive(CubeLaunch, CubeType)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub first_z: usize,
    pub depth: usize,
    /// Padded channels, in fours.
    pub fours: usize,
}

pub fn extent(shape: &Shape, planes: &Range<usize>) -> ExtentLaunch {
    ExtentLaunch::new(shape.size[0], shape.size[1], planes.start, planes.len(), shape.padded_channels() / 4)
}

#[cube]
impl Extent {
    pub fn count(&self) -> usize {
        self.width * self.height * self.depth * self.fours
    }

    /// The first four of a voxel. Along an axis with one voxel, every index gives that voxel.
    pub fn at(&self, x: usize, y: usize, z: usize) -> usize {
        let plane = select(self.depth == 1, 0usize, z - self.first_z);
        ((plane * self.height + y.min(self.height - 1)) * self.width + x.min(self.width - 1)) * self.fours
    }

    /// The x, y and z of the voxel that holds four number `index`.
    pub fn voxel(&self, index: usize) -> (usize, usize, usize) {
        let voxel = index / self.fours;
        (voxel % self.width, voxel / self.width % self.height, voxel / (self.width * self.height) + self.first_z)
    }
}

/// A tensor that may be pooled or resized as it is read.
#[derive(CubeLaunch, CubeType)]
pub struct Source {
    pub values: Box<[Four]>,
    /// For each x of the result, then each y, then each z, the taps as pairs of an index and a weight.
    pub table: Box<[f32]>,
    pub extent: Extent,
}

#[cube]
impl Source {
    /// The greatest, or the weighted sum, of the box of inputs under a voxel of `to`.
    #[allow(clippy::too_many_arguments)]
    pub fn gather(
        &self,
        to: &Extent,
        x: usize,
        y: usize,
        z: usize,
        four: usize,
        #[comptime] taps: [usize; 3],
        #[comptime] greatest: bool,
    ) -> Four {
        let (taps_x, taps_y, taps_z) = (comptime!(taps[0]), comptime!(taps[1]), comptime!(taps[2]));
        let mut result = Four::new(comptime!(if greatest { -3e38f32 } else { 0.0 }).runtime());
        for tap in 0..comptime!(taps_x * taps_y * taps_z) {
            let i = 2 * (x * taps_x + tap % taps_x);
            let j = 2 * (to.width * taps_x + y * taps_y + tap / taps_x % taps_y);
            let k = 2 * (to.width * taps_x + to.height * taps_y + z * taps_z + tap / (taps_x * taps_y));
            let voxel = self.extent.at(self.table[i] as usize, self.table[j] as usize, self.table[k] as usize);
            if greatest {
                result = result.max(self.values[voxel + four]);
            } else {
                result +=
                    self.values[voxel + four] * Four::new(self.table[i + 1] * self.table[j + 1] * self.table[k + 1]);
            }
        }
        result
    }

    /// As it is stored or, with `taps` along each axis, resized.
    pub fn read(
        &self,
        to: &Extent,
        x: usize,
        y: usize,
        z: usize,
        four: usize,
        #[comptime] taps: Option<usize>,
    ) -> Four {
        if comptime!(taps.is_some()) {
            self.gather(to, x, y, z, four, comptime!([taps.unwrap_or(1); 3]), false)
        } else {
            self.values[self.extent.at(x, y, z) + four]
        }
    }
}

#[cube]
pub fn activate(value: Four, #[comptime] activation: Activation) -> Four {
    match activation {
        Activation::None => value,
        Activation::Relu => value.max(Four::new(0.0)),
        Activation::Sigmoid => Four::new(1.0) / (Four::new(1.0) + (Four::new(0.0) - value).min(Four::new(80.0)).exp()),
    }
}
