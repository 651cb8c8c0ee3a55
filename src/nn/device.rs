//! The one place that picks the adapter and the executor.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cubecl::prelude::Client;
use cubecl::wgpu::{AutoGraphicsApi, RuntimeOptions, WgpuDevice, WgpuDeviceKind, try_init_setup};
use serde::{Deserialize, Serialize};

use super::cpu::{self, Cpu};
use super::gpu::{Choice, Gpu, Kernel, Tuner};
use super::{Network, Request, RunError, Sink, schedule};
use crate::progress::Progress;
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
    info: wgpu::AdapterInfo,
    kernels: Vec<Kernel>,
    /// Held while a network runs, so that no other work disturbs a timing.
    tuner: Mutex<Tuner>,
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

/// Without this Vulkan extension, cubecl 0.11 declares shared memory in invalid SPIR-V, which crashes the driver.
#[allow(unsafe_code)]
fn shares_memory(adapter: &wgpu::Adapter) -> bool {
    #[cfg(not(target_vendor = "apple"))]
    // SAFETY: the adapter's capabilities are only read.
    if let Some(vulkan) = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() } {
        return vulkan.physical_device_capabilities().supports_extension(c"VK_KHR_workgroup_memory_explicit_layout");
    }
    adapter.get_info().backend != wgpu::Backend::Vulkan
}

/// Inference has its own device, never the window's, so that frames do not wait on kernels and outlive their failure.
fn open(kind: &WgpuDeviceKind) -> Result<Adapter, String> {
    let open = || {
        let (device, options) =
            (WgpuDevice::new(kind.clone()), RuntimeOptions::try_default().map_err(|error| error.to_string())?);
        let setup = try_init_setup::<AutoGraphicsApi>(&device, options).map_err(|error| error.to_string())?;
        let (client, info) = (cubecl::Device::Wgpu(device).client(), setup.adapter.get_info());
        let kernels = Kernel::offered(&client, shares_memory(&setup.adapter));
        Ok(Adapter { tuner: Tuner::new(&info, kernels.clone()).into(), client, info, kernels })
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
    /// The one that a GPU uses in place of the fastest.
    kernel: Option<Kernel>,
    gpu_failure: Arc<OnceLock<String>>,
}

impl Engine {
    pub fn new(device: Device) -> Result<Self, RunError> {
        let gpu = match device {
            Device::Auto => adapter(false).ok(),
            Device::Gpu => Some(adapter(true).map_err(RunError::NoGpu)?),
            Device::Cpu => None,
        };
        Ok(Self { gpu, kernel: None, gpu_failure: Arc::default() })
    }

    /// For each kernel that the GPU offers, an engine that uses it wherever it can.
    pub fn by_kernel(&self) -> Vec<(Kernel, Self)> {
        let kernels = self.gpu.iter().flat_map(|adapter| adapter.kernels.clone());
        kernels
            .map(|kernel| (kernel, Self { gpu: self.gpu, kernel: Some(kernel), gpu_failure: Arc::default() }))
            .collect()
    }

    /// Whether the next network will run on a GPU.
    pub fn uses_gpu(&self) -> bool {
        self.gpu.is_some() && self.gpu_failure.get().is_none()
    }

    /// What the networks run on, for the user.
    pub fn description(&self) -> String {
        let cpu = format!("CPU ({}, {} threads)", cpu::instructions(), rayon::current_num_threads());
        match (self.gpu, self.gpu_failure.get()) {
            (Some(adapter), None) => format!("GPU ({})", adapter.info.name),
            (_, Some(cause)) => format!("{cpu}, because the GPU failed: {cause}"),
            (None, None) => cpu,
        }
    }

    /// Has a GPU compile and tune a network's kernels, so that its first real run need not wait for that.
    pub fn warm(&self, network: &Network, progress: &Progress) -> Result<(), RunError> {
        let Some(adapter) = self.gpu else { return Ok(()) };
        // Enough work to tell the kernels apart, which is little where the GPU is emulated.
        let size = if adapter.info.device_type == wgpu::DeviceType::Cpu { [32, 32, 16] } else { [192, 192, 32] };
        let inputs = vec![Volume::filled(Grid::centred(size, 1.0), 0.0); network.input_channels()];
        self.on_gpu(adapter, network, Request::new(&inputs, "Preparing the GPU", progress), &mut |_, _| ())
    }

    fn on_gpu(&self, adapter: &Adapter, network: &Network, request: Request, sink: &mut Sink) -> Result<(), RunError> {
        let size = request.inputs[0].grid.size;
        let network = network.shapes(size).map(|_| network.reading_through())?;
        let (shapes, mut tuner) = (network.shapes(size)?, adapter.tuner.lock().unwrap_or_else(PoisonError::into_inner));
        let choice = self.kernel.map_or(Choice::Fastest(&mut tuner), Choice::Only);
        let run =
            || schedule::run(Gpu::new(&adapter.client, choice, &network, &shapes), &network, &shapes, request, sink);
        match catch_unwind(AssertUnwindSafe(run)) {
            // A value may be too large for 16 bits, and the CPU can tell that from damaged weights.
            Ok(Err(RunError::NotFinite)) => Err(RunError::Gpu("it gave values that are not numbers".into())),
            result => result.unwrap_or_else(|_| Err(RunError::Gpu("its driver stopped".into()))),
        }
    }

    /// Gives the output to `sink` as it is made. If a GPU fails, the CPU gives all of it again.
    pub fn stream(&self, network: &Network, request: Request, sink: &mut Sink) -> Result<(), RunError> {
        let (takes, given) = (network.input_channels(), request.inputs.len());
        if takes != given {
            return Err(RunError::Shape(format!("it takes {takes} channels and was given {given}")));
        }
        if let Some(adapter) = self.gpu.filter(|_| self.uses_gpu()) {
            match self.on_gpu(adapter, network, request, sink) {
                Err(RunError::Gpu(cause)) => self.gpu_failure.get_or_init(|| cause),
                result => return result,
            };
        }
        let shapes = network.shapes(request.inputs[0].grid.size)?;
        schedule::run(Cpu::new(network, &shapes, request.wanted), network, &shapes, request, sink)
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
