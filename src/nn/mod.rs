//! Runs ONNX networks on our own kernels. It knows operations, not architectures.
//!
//! A file becomes a [`Network`] of fused steps, a schedule streams those steps through the volume a few planes at a
//! time, and an executor, on the CPU or on a GPU, computes each piece.

mod cpu;
mod device;
mod fuse;
mod gpu;
mod graph;
mod model;
mod needed;
mod onnx;
mod schedule;
mod trial;

use crate::progress::Cancelled;
pub use device::{Device, Engine};
pub use gpu::{Kernel, traffic as gpu_traffic};
pub use graph::Network;
pub use model::{Manifest, Model, ModelError, Role};
pub use onnx::Array;
pub use schedule::{Request, Sink};

#[derive(Debug, thiserror::Error)]
pub enum NetworkError {
    #[error("it is truncated or is not an ONNX file")]
    NotOnnx,
    #[error("it uses {0}, which is not supported")]
    Unsupported(String),
    #[error("its weights are in {0:?}, which is not beside it or is cut short")]
    NoWeights(String),
    #[error("its {0} is malformed")]
    Malformed(String),
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("The network does not fit its input: {0}.")]
    Shape(String),
    #[error("No GPU can be used: {0}.")]
    NoGpu(String),
    #[error("The GPU failed: {0}.")]
    Gpu(String),
    #[error("The network gave values that are not numbers, so its weights are damaged.")]
    NotFinite,
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl RunError {
    /// Without the words that say that the GPU failed.
    fn into_cause(self) -> String {
        if let Self::Gpu(cause) = self { cause } else { self.to_string() }
    }
}
