//! Finds the fastest kernel for each form of convolution by timing them.

use std::time::{Duration, Instant};

use cubecl::prelude::Client;

use super::conv::{Kernel, Layer, Operands};
use super::{Record, failure};
use crate::nn::RunError;

/// A trial grows until it outlasts the latency of a launch by far, or takes the whole slab.
const TRIAL: Duration = Duration::from_millis(3);

pub struct Tuner<'a> {
    /// The kernels that may be chosen.
    pub accepted: &'a [Kernel],
    pub record: &'a mut Record,
}

/// The least time that a kernel takes for a plane.
fn trial(client: &Client, layer: &Layer, kernel: Kernel, operands: &Operands) -> Result<Duration, RunError> {
    let time = |depth: usize| {
        let start = Instant::now();
        layer.launch(client, kernel, operands, depth);
        // A plain `sync` does not report a launch that failed.
        pollster::block_on(client.sync_buffers([&operands.output.values.handle]))
            .map(|()| start.elapsed())
            .map_err(failure)
    };
    // The first launch compiles.
    time(1)?;
    let most = operands.output.planes.len();
    let mut depth = 1;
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

impl Tuner<'_> {
    pub fn fastest(&mut self, client: &Client, layer: &Layer, operands: &Operands) -> Result<Kernel, RunError> {
        let key = format!("{:?}", layer.form);
        let mut suited = self.accepted.to_vec();
        suited.retain(|kernel| kernel.suits(client, layer.form));
        if let Some(&kernel) = self.record.fastest.get(&key).filter(|kernel| suited.contains(kernel)) {
            return Ok(kernel);
        }
        // A kernel that the driver refuses is passed over.
        let timed =
            suited.into_iter().filter_map(|kernel| Some((trial(client, layer, kernel, operands).ok()?, kernel)));
        let (_, kernel) = timed.min_by_key(|timed| timed.0).ok_or(RunError::Gpu("no kernel ran on it".into()))?;
        self.record.fastest.insert(key, kernel);
        self.record.save();
        Ok(kernel)
    }
}
