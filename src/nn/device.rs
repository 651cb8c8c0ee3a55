//! The one place that picks the executor.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::gpu::{self, Adapter, Choice, Kernel, Watch};
use super::trial::Trial;
use super::{Network, Request, RunError, Sink, cpu};
use crate::progress::Progress;
use crate::volume::{Grid, Vector, Volume};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, clap::ValueEnum)]
pub enum Device {
    /// A real GPU if it is right and faster, and the CPU otherwise.
    #[default]
    Auto,
    /// The same with an emulated GPU too, for testing the choice where there is no real one.
    #[value(hide = true)]
    AutoOrEmulated,
    /// A GPU, even one that is slower, is emulated in software, or has crashed before.
    Gpu,
    Cpu,
}

/// Why a GPU is not used.
enum Setback {
    Failed(String),
    Slower,
    Crashed,
}

/// Runs networks on the chosen device. Clones share the memory of a GPU's failure.
#[derive(Clone, Default)]
pub struct Engine {
    gpu: Option<&'static Adapter>,
    must_be_faster: bool,
    /// The one that a GPU uses, with no trial, in place of the fastest.
    kernel: Option<Kernel>,
    setback: Arc<OnceLock<Setback>>,
}

impl Engine {
    pub fn new(device: Device) -> Result<Self, RunError> {
        Ok(match device {
            Device::Cpu => Self::default(),
            Device::Gpu => {
                Watch::forget_crashes();
                Self { gpu: Some(Adapter::best(true).map_err(RunError::NoGpu)?), ..Self::default() }
            }
            _ if Watch::saw_a_crash() => Self { setback: Arc::new(Setback::Crashed.into()), ..Self::default() },
            _ => Self { gpu: Adapter::best(device != Device::Auto).ok(), must_be_faster: true, ..Self::default() },
        })
    }

    /// For each kernel that the GPU offers, an engine that uses it wherever it can.
    pub fn by_kernel(&self) -> Vec<(Kernel, Self)> {
        let kernels = self.gpu.iter().flat_map(|adapter| adapter.kernels.clone());
        kernels.map(|kernel| (kernel, Self { gpu: self.gpu, kernel: Some(kernel), ..Self::default() })).collect()
    }

    /// Whether the next network will be offered to a GPU.
    pub fn uses_gpu(&self) -> bool {
        self.gpu.is_some() && self.setback.get().is_none()
    }

    pub fn gpu_memory_pools(&self) -> usize {
        self.gpu.map_or(0, Adapter::memory_pools)
    }

    /// Those that have passed their trial on this network.
    pub fn accepted_kernels(&self, network: &Network) -> Vec<Kernel> {
        self.gpu.and_then(|adapter| adapter.record().accepted.get(&network.digest()).cloned()).unwrap_or_default()
    }

    /// What the networks run on, for the user.
    pub fn description(&self) -> String {
        let cpu = format!("CPU ({}, {} threads)", cpu::instructions(), rayon::current_num_threads());
        match (self.gpu, self.setback.get()) {
            (Some(adapter), None) => format!("GPU ({})", adapter.info.name),
            (None, None) => cpu,
            (_, Some(Setback::Failed(cause))) => format!("{cpu}, because the GPU failed: {cause}"),
            (_, Some(Setback::Slower)) => format!("{cpu}, which is faster than the GPU"),
            (_, Some(Setback::Crashed)) => {
                format!("{cpu}, because an earlier start ended in the GPU's driver; choose the GPU to try it again")
            }
        }
    }

    /// Returns whether a GPU did the work. After a setback it is given no more.
    fn offer(
        &self,
        network: &Network,
        progress: &Progress,
        work: impl FnOnce(&mut Trial) -> Result<(), RunError>,
    ) -> Result<bool, RunError> {
        let Some(adapter) = self.gpu.filter(|_| self.uses_gpu()) else { return Ok(false) };
        let mut trial = Trial { adapter, record: &mut adapter.record(), network, progress };
        let is_worth_it = if self.must_be_faster { trial.beats_the_cpu() } else { Ok(true) };
        let setback = match is_worth_it.and_then(|is_worth_it| is_worth_it.then(|| work(&mut trial)).transpose()) {
            Ok(Some(())) => return Ok(true),
            Ok(None) => Setback::Slower,
            Err(RunError::Gpu(cause)) => Setback::Failed(cause),
            Err(other) => return Err(other),
        };
        self.setback.get_or_init(|| setback);
        Ok(false)
    }

    /// Has a GPU check, tune and compile a network's kernels, so that its first real run need not wait for that.
    pub fn warm(&self, network: &Network, progress: &Progress) -> Result<(), RunError> {
        self.offer(network, progress, |trial| trial.warm().map(drop)).map(drop)
    }

    /// Gives the output to `sink` as it is made. If a GPU fails, the CPU gives all of it again.
    pub fn stream(&self, network: &Network, request: Request, sink: &mut Sink) -> Result<(), RunError> {
        let (takes, given) = (network.input_channels(), request.inputs.len());
        if takes != given {
            return Err(RunError::Shape(format!("it takes {takes} channels and was given {given}")));
        }
        let is_done = self.offer(network, request.progress, |trial| match self.kernel {
            Some(kernel) => gpu::run(trial.adapter, Choice::Only(kernel), network, request, sink),
            None => trial.run(request, sink),
        })?;
        if is_done { Ok(()) } else { cpu::run(network, request, sink) }
    }

    /// One volume for each output channel. They fill the inputs' box, at the output's own resolution.
    pub fn run(&self, network: &Network, request: Request) -> Result<Vec<Volume<f32>>, RunError> {
        let grid = request.inputs.first().ok_or_else(|| RunError::Shape("it was given no channel".into()))?.grid;
        let size = network.output_size(grid.size)?;
        let ratios = Vector::from_fn(|a, _| grid.size[a] as f32 / size[a] as f32);
        let steps = grid.steps * nalgebra::Matrix3::from_diagonal(&ratios);
        let grid = Grid { size, origin: grid.origin + grid.steps * ratios.add_scalar(-1.0) / 2.0, steps };
        let mut outputs: Vec<_> = (0..network.output_channels()).map(|_| Volume::filled(grid, 0.0)).collect();
        self.stream(network, request, &mut |planes, channels| {
            for (output, values) in outputs.iter_mut().zip(channels) {
                output.values[grid.index([0, 0, planes.start])..][..values.len()].copy_from_slice(values);
            }
        })?;
        Ok(outputs)
    }
}
