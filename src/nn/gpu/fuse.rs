//! Lets each convolution read through the resizing and the concatenation before it, so that neither is stored.

use crate::nn::graph::{Activation, LANES, Network, Operation};

impl Network {
    /// The network so changed, and which of the present tensors it still stores.
    pub(in crate::nn) fn reading_through(&self) -> (Self, Vec<bool>) {
        let readers = |tensor: usize| self.steps.iter().flat_map(|step| &step.inputs).filter(|&&t| t == tensor).count();
        let maker = |tensor: usize| {
            let step = &self.steps[tensor.checked_sub(1)?];
            (readers(tensor) == 1 && step.activation == Activation::None).then_some((&step.operation, &step.inputs))
        };
        let (mut steps, mut stored) = (self.steps.clone(), vec![true; self.channels.len()]);
        for step in &mut steps {
            let Operation::Convolution(convolution) = &mut step.operation else { continue };
            let mut sources = vec![step.inputs[0]];
            if let Some((Operation::Concatenate, parts)) = maker(sources[0])
                && self.channels[parts[0]].is_multiple_of(LANES)
            {
                (stored[step.inputs[0]], sources) = (false, parts.clone());
            }
            let mut through = |source: &mut usize| {
                let (Operation::Resize(resize), inputs) = maker(*source)? else { return None };
                stored[std::mem::replace(source, inputs[0])] = false;
                Some(*resize)
            };
            convolution.sources = sources.iter_mut().map(&mut through).collect();
            step.inputs.splice(..1, sources);
        }
        let renumbered = |tensor: usize| stored[..tensor].iter().filter(|&&stored| stored).count();
        steps.iter_mut().flat_map(|step| &mut step.inputs).for_each(|tensor| *tensor = renumbered(*tensor));
        let network = Self {
            steps: steps.into_iter().zip(&stored[1..]).filter_map(|(step, stored)| stored.then_some(step)).collect(),
            channels: self
                .channels
                .iter()
                .zip(&stored)
                .filter_map(|(&count, stored)| stored.then_some(count))
                .collect(),
            planar: self.planar,
        };
        (network, stored)
    }
}
