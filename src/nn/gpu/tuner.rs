//! Finds the fastest kernel for each form of convolution by timing them, and keeps the answers on disk.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use cubecl::prelude::Client;

use super::conv::{Kernel, Layer, Operands};
use super::failure;
use crate::nn::RunError;

/// A trial grows until it outlasts the latency of a launch by far, or takes the whole slab.
const TRIAL: Duration = Duration::from_millis(3);

/// A cache that cannot be read or written only costs a new tuning.
pub struct Tuner {
    offered: Vec<Kernel>,
    file: Option<PathBuf>,
    /// Names the device, its driver and these kernels. Choices that were made for another are void.
    system: String,
    choices: BTreeMap<String, Kernel>,
}

/// The least time that a kernel takes for a plane.
fn trial(client: &Client, layer: &Layer, kernel: Kernel, operands: &Operands) -> Result<Duration, RunError> {
    let time = |depth: usize| {
        let start = Instant::now();
        layer.launch(client, kernel, operands, depth);
        pollster::block_on(client.sync()).map(|()| start.elapsed()).map_err(failure)
    };
    // The first launch compiles.
    let (mut depth, most, _) = (1, operands.output.planes.len(), time(1)?);
    let mut elapsed = time(depth)?;
    while elapsed < TRIAL && depth < most {
        depth = (4 * depth).min(most);
        elapsed = time(depth)?;
    }
    for _ in 0..if elapsed < 10 * TRIAL { 3 } else { 0 } {
        elapsed = elapsed.min(time(depth)?);
    }
    Ok(elapsed / depth as u32)
}

impl Tuner {
    pub fn new(adapter: &wgpu::AdapterInfo, offered: Vec<Kernel>) -> Self {
        let wgpu::AdapterInfo { name, driver, driver_info, backend, .. } = adapter;
        let system = format!("{name}, {driver} {driver_info}, {backend}, Calvaria {}", env!("CARGO_PKG_VERSION"));
        let file = crate::io::user_folders().map(|folders| folders.cache_dir().join("kernels.json"));
        let kept = file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
        let kept: Option<(String, _)> = kept;
        let choices = kept.filter(|kept| kept.0 == system).map(|kept| kept.1).unwrap_or_default();
        Self { offered, file, system, choices }
    }

    fn save(&self) -> Option<()> {
        let file = self.file.as_ref()?;
        std::fs::create_dir_all(file.parent()?).ok()?;
        let bytes = serde_json::to_vec_pretty(&(&self.system, &self.choices)).ok()?;
        crate::io::write_atomically(file, &tempfile::Builder::new(), |file| file.write_all(&bytes)).ok()
    }

    pub fn fastest(&mut self, client: &Client, layer: &Layer, operands: &Operands) -> Result<Kernel, RunError> {
        let key = format!("{:?}", layer.form);
        let mut suited = self.offered.clone();
        suited.retain(|kernel| kernel.suits(client, layer.form));
        if let Some(&kernel) = self.choices.get(&key).filter(|kernel| suited.contains(kernel)) {
            return Ok(kernel);
        }
        // A kernel that the driver refuses is passed over.
        let timed =
            suited.into_iter().filter_map(|kernel| Some((trial(client, layer, kernel, operands).ok()?, kernel)));
        let (_, kernel) = timed.min_by_key(|timed| timed.0).ok_or(RunError::Gpu("no kernel ran on it".into()))?;
        self.choices.insert(key, kernel);
        self.save();
        Ok(kernel)
    }
}
