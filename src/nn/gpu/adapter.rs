//! Finds the machine's best GPU, and opens it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use cubecl::prelude::Client;
use cubecl::wgpu::{AutoGraphicsApi, RuntimeOptions, WgpuBackend, WgpuDevice, WgpuDeviceKind, try_init_setup};
use cubecl_environment::stream::{StreamPolicy, set_policy};
use wgpu::{Backend, DeviceType};

use super::{Kernel, Record, Watch, failure};
use crate::nn::RunError;

/// The kinds of adapter, best first.
const KINDS: [(DeviceType, WgpuDeviceKind); 4] = [
    (DeviceType::DiscreteGpu, WgpuDeviceKind::DiscreteGpu(0)),
    (DeviceType::IntegratedGpu, WgpuDeviceKind::IntegratedGpu(0)),
    (DeviceType::VirtualGpu, WgpuDeviceKind::VirtualGpu(0)),
    (DeviceType::Cpu, WgpuDeviceKind::Cpu),
];

/// Inference has its own device, never the window's, so that frames do not wait on kernels and outlive their failure.
pub struct Adapter {
    pub(super) client: Client,
    pub info: wgpu::AdapterInfo,
    pub kernels: Vec<Kernel>,
    record: Mutex<Record>,
}

/// Turns a panic in a driver, or in the libraries over it, into an error.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, RunError>) -> Result<T, RunError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(failure("its driver stopped")))
}

fn best_device() -> Option<WgpuDevice> {
    let _watch = Watch::start();
    let backends = wgpu::Backends::from_env().unwrap_or(wgpu::Backends::PRIMARY);
    let descriptor = wgpu::InstanceDescriptor { backends, ..wgpu::InstanceDescriptor::new_without_display_handle() };
    let adapters = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    KINDS.into_iter().find_map(|(device_type, kind)| {
        let mut infos = adapters.iter().map(wgpu::Adapter::get_info);
        let backend = match infos.find(|info| info.device_type == device_type)?.backend {
            Backend::Vulkan => WgpuBackend::Vulkan,
            Backend::Dx12 => WgpuBackend::Dx12,
            Backend::Metal => WgpuBackend::Metal,
            Backend::Gl => WgpuBackend::Gl,
            Backend::BrowserWebGpu | Backend::Noop => return None,
        };
        Some(WgpuDevice::new(kind).on(backend))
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
    adapter.get_info().backend != Backend::Vulkan
}

impl Adapter {
    fn open(device: &WgpuDevice) -> Result<Self, RunError> {
        let _watch = Watch::start();
        // Otherwise each thread, and so each job of the window, gets a pool of memory that is never freed.
        set_policy(StreamPolicy::Single);
        let options = RuntimeOptions::try_default().map_err(failure)?;
        let setup = try_init_setup::<AutoGraphicsApi>(device, options).map_err(failure)?;
        let client = cubecl::Device::Wgpu(device.clone()).client();
        let info = setup.adapter.get_info();
        let kernels = Kernel::offered(&client, shares_memory(&setup.adapter));
        Ok(Self { record: Record::of(&info).into(), client, info, kernels })
    }

    /// cubecl registers a device once in a process, so every call gives the same one.
    pub fn best(emulated_too: bool) -> Result<&'static Self, String> {
        static DEVICE: OnceLock<Option<WgpuDevice>> = OnceLock::new();
        static BEST: OnceLock<Result<Adapter, String>> = OnceLock::new();
        let device = DEVICE.get_or_init(|| catch_unwind(best_device).ok().flatten()).as_ref();
        let device = device.filter(|device| emulated_too || device.kind != WgpuDeviceKind::Cpu);
        let device = device.ok_or("no Vulkan, Metal or DirectX 12 adapter was found")?;
        let open = || guarded(|| Self::open(device)).map_err(RunError::into_cause);
        BEST.get_or_init(open).as_ref().map_err(String::clone)
    }

    pub fn is_emulated(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    /// It is held while a network runs, so that no other work disturbs a timing.
    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn memory_pools(&self) -> usize {
        self.client.memory_report(cubecl::MemoryScope::Device).streams.len()
    }
}
