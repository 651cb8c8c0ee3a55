//! What the kernels share. A slab is laid out by z, y, x and padded channel, and is read four channels at a time.

use std::ops::Range;

use cubecl::prelude::*;

use crate::nn::graph::{Activation, Shape};

pub type Four = Vector<f32, Const<4>>;

/// Some planes of a tensor.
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

#[cube]
pub fn activate(value: Four, #[comptime] activation: Activation) -> Four {
    match activation {
        Activation::None => value,
        Activation::Relu => value.max(Four::new(0.0)),
        Activation::Sigmoid => Four::new(1.0) / (Four::new(1.0) + (Four::new(0.0) - value).min(Four::new(80.0)).exp()),
    }
}
