//! The one place that picks the adapter and the executor.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use cubecl::prelude::Client;
use cubecl::wgpu::{AutoGraphicsApi, RuntimeOptions, WgpuDevice, WgpuDeviceKind, try_init_setup};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cpu::{self, Cpu};
use super::gpu::Gpu;
use super::{Network, Request, RunError, schedule};
use crate::volume::{Grid, Vector, Volume};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, clap::ValueEnum)]
pub enum Device {
    /// A real GPU if there is one, and the CPU otherwise or when it fails.
    #[default]
    Auto,
    /// A GPU, even one that is emulated in software.
    Gpu,
    Cpu,
}

struct Adapter {
    client: Client,
    name: String,
}

/// The kinds of adapter that the machine has, best first. A software one comes last.
fn kinds() -> &'static [WgpuDeviceKind] {
    static KINDS: OnceLock<Vec<WgpuDeviceKind>> = OnceLock::new();
    KINDS.get_or_init(|| {
        let backends = wgpu::Backends::PRIMARY;
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let present: Vec<_> = pollster::block_on(instance.enumerate_adapters(backends))
            .iter()
            .map(|adapter| adapter.get_info().device_type)
            .collect();
        let ranked = [
            (wgpu::DeviceType::DiscreteGpu, WgpuDeviceKind::DiscreteGpu(0)),
            (wgpu::DeviceType::IntegratedGpu, WgpuDeviceKind::IntegratedGpu(0)),
            (wgpu::DeviceType::VirtualGpu, WgpuDeviceKind::VirtualGpu(0)),
            (wgpu::DeviceType::Cpu, WgpuDeviceKind::Cpu),
        ];
        ranked.into_iter().filter(|kind| present.contains(&kind.0)).map(|kind| kind.1).collect()
    })
}

/// Inference has its own device, never the window's, so that frames do not wait on kernels and outlive their failure.
fn open(kind: &WgpuDeviceKind) -> Result<Adapter, String> {
    let open = || {
        let (device, options) =
            (WgpuDevice::new(kind.clone()), RuntimeOptions::try_default().map_err(|error| error.to_string())?);
        let setup = try_init_setup::<AutoGraphicsApi>(&device, options).map_err(|error| error.to_string())?;
        Ok(Adapter { client: cubecl::Device::Wgpu(device).client(), name: setup.adapter.get_info().name })
    };
    catch_unwind(open).unwrap_or_else(|_| Err("its driver stopped".into()))
}

/// The best adapter. cubecl registers a device once in a process.
fn adapter(software_too: bool) -> Result<&'static Adapter, String> {
    static BEST: OnceLock<Result<Adapter, String>> = OnceLock::new();
    let kind = kinds().first().filter(|&kind| software_too || *kind != WgpuDeviceKind::Cpu);
    let kind = kind.ok_or("no Vulkan, Metal or DirectX 12 adapter was found")?;
    BEST.get_or_init(|| open(kind)).as_ref().map_err(String::clone)
}

/// Runs networks on the chosen device. Clones share the memory of a GPU's failure.
#[derive(Clone)]
pub struct Engine {
    gpu: Option<&'static Adapter>,
    gpu_failure: Arc<OnceLock<String>>,
}

impl Engine {
    pub fn new(device: Device) -> Result<Self, RunError> {
        let gpu = match device {
            Device::Auto => adapter(false).ok(),
            Device::Gpu => Some(adapter(true).map_err(RunError::NoGpu)?),
            Device::Cpu => None,
        };
        Ok(Self { gpu, gpu_failure: Arc::default() })
    }

    /// Whether the next network will run on a GPU.
    pub fn uses_gpu(&self) -> bool {
        self.gpu.is_some() && self.gpu_failure.get().is_none()
    }

    /// What the networks run on, for the user.
    pub fn description(&self) -> String {
        let cpu = format!("CPU ({}, {} threads)", cpu::instructions(), rayon::current_num_threads());
        match (self.gpu, self.gpu_failure.get()) {
            (Some(adapter), None) => format!("GPU ({})", adapter.name),
            (_, Some(cause)) => format!("{cpu}, because the GPU failed: {cause}"),
            (None, None) => cpu,
        }
    }

    /// One volume for each output channel. They fill the inputs' box, at the output's own resolution.
    pub fn run(&self, network: &Network, request: Request) -> Result<Vec<Volume<f32>>, RunError> {
        if request.inputs.len() != network.input_channels() {
            return Err(RunError::Shape(format!(
                "it takes {} channels and was given {}",
                network.input_channels(),
                request.inputs.len()
            )));
        }
        let grid = request.inputs[0].grid;
        let shapes = network.shapes(grid.size)?;
        let on_gpu = self.gpu.filter(|_| self.uses_gpu()).map(|adapter| {
            let run = || schedule::run(Gpu::new(&adapter.client, network, &shapes), network, &shapes, request);
            catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(RunError::Gpu("its driver stopped".into())))
        });
        if let Some(Err(RunError::Gpu(cause))) = &on_gpu {
            self.gpu_failure.get_or_init(|| cause.clone());
        }
        let channels = match on_gpu {
            Some(Err(RunError::Gpu(_))) | None => {
                schedule::run(Cpu::new(network, &shapes, request.wanted), network, &shapes, request)?
            }
            Some(result) => result?,
        };
        if channels
            .par_iter()
            .flat_map(|values| values.par_chunks(1 << 16))
            .any(|values| values.iter().fold(false, |bad, v| bad | !v.is_finite()))
        {
            return Err(RunError::NotFinite);
        }
        let size = shapes[shapes.len() - 1].size;
        let ratios = Vector::from_fn(|a, _| grid.size[a] as f32 / size[a] as f32);
        let steps = grid.steps * nalgebra::Matrix3::from_diagonal(&ratios);
        let grid = Grid { size, origin: grid.origin + grid.steps * ratios.add_scalar(-1.0) / 2.0, steps };
        Ok(channels.into_iter().map(|values| Volume { grid, values }).collect())
    }
}
