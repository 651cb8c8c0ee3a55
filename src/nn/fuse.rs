//! Folds norms, sums and activations into the step that makes their input, so that no tensor is written for them.

use super::graph::{Activation, Network, Operation, Step};

impl Step {
    /// Takes `next`, which alone reads this step's result `own`, into this step if it can.
    fn absorb(&mut self, own: usize, next: &Step, earlier: impl Fn(usize) -> bool) -> bool {
        if self.activation != Activation::None {
            return false;
        }
        match (&mut self.operation, &next.operation, &next.inputs[..]) {
            (_, Operation::Affine { scale, shift, .. }, [_])
                if scale.iter().all(|&s| s == 1.0) && shift.iter().all(|&s| s == 0.0) => {}
            (Operation::Convolution(convolution), Operation::Affine { scale, shift, .. }, [_])
                if self.inputs.len() == 1 =>
            {
                convolution.weights.iter_mut().zip(scale.iter().cycle()).for_each(|(weight, scale)| *weight *= scale);
                convolution
                    .bias
                    .iter_mut()
                    .zip(scale)
                    .zip(shift)
                    .for_each(|((bias, scale), shift)| *bias = *bias * scale + shift);
            }
            (Operation::Convolution(_), Operation::Add, &[a, b]) if self.inputs.len() == 1 && earlier(a + b - own) => {
                self.inputs.push(a + b - own)
            }
            _ => return false,
        }
        self.activation = next.activation;
        true
    }
}

impl Network {
    pub(super) fn fused(self) -> Self {
        let mut readers = vec![0; self.channels.len()];
        self.steps.iter().flat_map(|step| &step.inputs).for_each(|&tensor| readers[tensor] += 1);
        let mut fused = Self { steps: Vec::new(), channels: vec![self.channels[0]], planar: self.planar };
        // For each old tensor, the new one that holds it. For each new one, whether a mean has shrunk it to a voxel.
        let (mut moved, mut pooled) = (vec![0], vec![false]);
        for (mut step, &channels) in self.steps.into_iter().zip(&self.channels[1..]) {
            let latest = fused.steps.len();
            let read_once = step.inputs.iter().any(|&tensor| moved[tensor] == latest && readers[tensor] == 1);
            step.inputs.iter_mut().for_each(|tensor| *tensor = moved[*tensor]);
            if matches!(step.operation, Operation::Add | Operation::Multiply) && pooled[step.inputs[0]] {
                step.inputs.reverse();
            }
            let same_size = |other: usize| other < latest && pooled[other] == pooled[latest];
            if !(read_once && fused.steps.last_mut().is_some_and(|last| last.absorb(latest, &step, same_size))) {
                pooled.push(matches!(step.operation, Operation::Mean { .. }) || pooled[step.inputs[0]]);
                fused.steps.push(step);
                fused.channels.push(channels);
            }
            moved.push(fused.steps.len());
        }
        fused
    }
}
