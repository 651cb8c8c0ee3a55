//! The ways to convolve on a GPU, and the one place that launches them.

mod form;
mod matrix;
mod portable;

use std::ops::Range;

use cubecl::prelude::*;
use half::f16;
use serde::{Deserialize, Serialize};

use super::common::{Buffer, Planes, UNITS, extent};
use crate::nn::graph::{Convolution, Shape, Step};
use crate::nn::needed::Needed;
pub use form::Form;
use form::{FinishLaunch, ReadsLaunch};
use matrix::Matrices;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kernel {
    /// 32-bit, straight from the tensor. It takes any convolution.
    Direct,
    /// 32-bit, through shared memory.
    Tiled,
    /// 16-bit with 32-bit sums, on cooperative matrices.
    Matrix,
}

impl Kernel {
    pub fn offered(client: &Client, shares_memory: bool) -> Vec<Self> {
        let sharing = [Self::Tiled].into_iter().chain(Matrices::of(client).map(|_| Self::Matrix));
        [Self::Direct].into_iter().chain(sharing.filter(|_| shares_memory)).collect()
    }

    /// Whether its patch fits the device's shared memory.
    pub fn suits(self, client: &Client, form: Form) -> bool {
        let bytes = match self {
            Self::Direct => 0,
            Self::Tiled => portable::shared_bytes(form),
            Self::Matrix => matrix::shared_bytes(form),
        };
        bytes <= client.properties().hardware.max_shared_memory_size
    }
}

/// A convolution's constants, on the device.
pub struct Layer {
    pub form: Form,
    weights: Buffer,
    halves: Option<(Buffer, Matrices)>,
    bias: Buffer,
}

/// The tensors of one launch.
pub struct Operands<'a> {
    /// One or two, each with the table of its resizing.
    pub sources: Vec<(&'a Planes, &'a Buffer)>,
    /// What the sources would fill if they were stored.
    pub input: (Shape, Range<usize>),
    pub added: Option<&'a Planes>,
    pub output: &'a Planes,
    pub needed: Needed<'a>,
    pub overflowed: &'a Buffer,
}

impl Layer {
    pub fn new(client: &Client, step: &Step, convolution: &Convolution) -> Self {
        let form = Form::of(step, convolution);
        let weights = form.weights(convolution);
        let halves = || Buffer::of(client, &weights.iter().copied().map(f16::from_f32).collect::<Vec<_>>());
        Self {
            form,
            halves: Matrices::of(client).map(|matrices| (halves(), matrices)),
            weights: Buffer::of(client, &weights),
            bias: Buffer::of(client, &convolution.bias),
        }
    }

    /// Computes the first `depth` planes of the output.
    pub fn launch(&self, client: &Client, kernel: Kernel, operands: &Operands, depth: usize) {
        let Operands { sources, input, added, output, needed, overflowed } = operands;
        let form = self.form;
        let halves = self.halves.as_ref().filter(|_| kernel == Kernel::Matrix);
        let tile = if halves.is_some() { matrix::tile(form) } else { portable::TILE };
        let planes = output.planes.start..output.planes.start + depth;
        let cubes = form.cubes(output.shape.size, depth, tile);
        let wanted = Buffer::of(client, &form.wanted_cubes(needed, output.shape.size, planes, tile));

        let [first, second] = [sources[0], sources[sources.len() - 1]].map(|(planes, table)| planes.source(table));
        let reads = ReadsLaunch::new(first, second, extent(&input.0, &input.1));
        let added = added.map_or(&self.bias, |added| &added.values);
        let finish = FinishLaunch::new(self.bias.arg(), added.arg(), wanted.arg(), output.extent());
        let dim = CubeDim::new_1d(UNITS as u32);
        let output = output.values.arg();
        if let Some((weights, matrices)) = halves {
            let weights = weights.arg();
            matrix::convolve::launch(
                client,
                cubes,
                dim,
                reads,
                weights,
                finish,
                output,
                overflowed.arg(),
                form,
                *matrices,
            );
        } else {
            let shares = kernel == Kernel::Tiled;
            portable::convolve::launch(client, cubes, dim, reads, self.weights.arg(), finish, output, form, shares);
        }
    }
}
