//! What a GPU must pass before it is given a patient: each kernel against the CPU's answer, and a race against the CPU.

use std::time::{Duration, Instant};

use super::gpu::{self, Adapter, Choice, Kernel, Record, Tuner, Watch};
use super::{Network, Request, RunError, Sink, cpu};
use crate::progress::Progress;
use crate::volume::{Grid, Volume};

const STAGE: &str = "Preparing the GPU";
/// More than one tile of any kernel along x and y.
const SMALL: [usize; 3] = [48, 32, 16];
/// Enough work to tell a real device's kernels apart.
const LARGE: [usize; 3] = [192, 192, 32];
/// How far a kernel's outputs may be from the CPU's, as a share of the largest: in 32 bits, and in 16.
const TOLERANCE: f32 = 2e-3;
const HALF_TOLERANCE: f32 = 2e-2;

/// A curved, rippled plate in soft tissue, with the values that bone has in a network's input. It differs along every axis.
fn phantom(network: &Network, least: [usize; 3]) -> Result<Vec<Volume<f32>>, RunError> {
    let mut sizes = [16, 32, 64].into_iter().map(|multiple| least.map(|length| length.next_multiple_of(multiple)));
    let size = sizes.find(|&size| network.shapes(size).is_ok());
    let grid = Grid::centred(size.ok_or(RunError::Gpu("the network takes no trial of a usual size".into()))?, 1.0);
    let channel = |channel: usize| {
        Volume::from_fn(grid, |at| {
            let from_plate = at.y + 0.4 * at.z - 0.005 * at.x * at.x + channel as f32;
            let ripple = (1.3 * at.x).sin() * (0.7 * at.y + 2.1 * at.z).cos();
            1.0 + 1.2 * (-from_plate * from_plate / 12.0).exp() + 0.05 * ripple
        })
    };
    Ok((0..network.input_channels()).map(channel).collect())
}

/// The outputs by plane and then by channel, in whatever slabs they are made.
fn outputs(run: impl FnOnce(&mut Sink) -> Result<(), RunError>) -> Result<Vec<f32>, RunError> {
    let mut values = Vec::new();
    run(&mut |planes, channels| {
        let area = channels[0].len() / planes.len();
        for plane in 0..planes.len() {
            channels.iter().for_each(|channel| values.extend(&channel[plane * area..][..area]));
        }
    })?;
    Ok(values)
}

fn agrees(kernel: Kernel, values: &[f32], expected: &[f32]) -> bool {
    let largest = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let allowed = largest * if kernel == Kernel::Matrix { HALF_TOLERANCE } else { TOLERANCE };
    values.iter().zip(expected).all(|(value, expected)| (value - expected).abs() <= allowed)
}

/// One network on one GPU.
pub struct Trial<'a> {
    pub adapter: &'a Adapter,
    pub record: &'a mut Record,
    pub network: &'a Network,
    pub progress: &'a Progress,
}

impl Trial<'_> {
    fn agreeing_kernels(&self) -> Result<Vec<Kernel>, RunError> {
        let inputs = phantom(self.network, SMALL)?;
        let request = Request::new(&inputs, STAGE, self.progress);
        let expected = outputs(|sink| cpu::run(self.network, request, sink))?;
        let mut agreeing = Vec::new();
        for &kernel in &self.adapter.kernels {
            match outputs(|sink| gpu::run(self.adapter, Choice::Only(kernel), self.network, request, sink)) {
                Ok(values) => agreeing.extend(agrees(kernel, &values, &expected).then_some(kernel)),
                Err(RunError::Gpu(_)) => {}
                Err(other) => return Err(other),
            }
        }
        // Every other kernel leaves to the direct one what does not suit it.
        Ok(if agreeing.contains(&Kernel::Direct) { agreeing } else { Vec::new() })
    }

    /// The kernels that the network may use. The first time, they are checked and tuned.
    fn accepted(&mut self) -> Result<Vec<Kernel>, RunError> {
        let digest = self.network.digest();
        let accepted = match self.record.accepted.get(&digest) {
            Some(accepted) => accepted.clone(),
            None => {
                let _watch = Watch::start();
                let accepted = self.agreeing_kernels()?;
                if !accepted.is_empty() {
                    self.time_with(&accepted)?;
                }
                self.record.accepted.insert(digest, accepted.clone());
                self.record.save();
                accepted
            }
        };
        if accepted.is_empty() {
            return Err(RunError::Gpu("its results differ from the CPU's".into()));
        }
        Ok(accepted)
    }

    fn timing_inputs(&self) -> Result<Vec<Volume<f32>>, RunError> {
        phantom(self.network, if self.adapter.is_emulated() { SMALL } else { LARGE })
    }

    fn run_with(&mut self, accepted: &[Kernel], request: Request, sink: &mut Sink) -> Result<(), RunError> {
        let tuner = Tuner { accepted, record: self.record };
        gpu::run(self.adapter, Choice::Fastest(tuner), self.network, request, sink)
    }

    fn time_with(&mut self, accepted: &[Kernel]) -> Result<Duration, RunError> {
        let inputs = self.timing_inputs()?;
        let start = Instant::now();
        self.run_with(accepted, Request::new(&inputs, STAGE, self.progress), &mut |_, _| ())?;
        Ok(start.elapsed())
    }

    fn time_on_cpu(&self) -> Result<Duration, RunError> {
        let inputs = self.timing_inputs()?;
        let start = Instant::now();
        cpu::run(self.network, Request::new(&inputs, STAGE, self.progress), &mut |_, _| ())?;
        Ok(start.elapsed())
    }

    /// Compiles the kernels, so that the first real run need not wait for that.
    pub fn warm(&mut self) -> Result<Duration, RunError> {
        let accepted = self.accepted()?;
        let _watch = Watch::start();
        self.time_with(&accepted)
    }

    /// The first network that is asked decides for all. Each side has two runs, since the first takes fresh memory.
    pub fn beats_the_cpu(&mut self) -> Result<bool, RunError> {
        if self.record.is_faster.is_none() {
            let on_gpu = self.warm()?.min(self.warm()?);
            let on_cpu = self.time_on_cpu()?.min(self.time_on_cpu()?);
            self.record.is_faster = Some(on_gpu < on_cpu);
            self.record.save();
        }
        Ok(self.record.is_faster == Some(true))
    }

    pub fn run(&mut self, request: Request, sink: &mut Sink) -> Result<(), RunError> {
        let accepted = self.accepted()?;
        self.run_with(&accepted, request, sink)
    }
}
