//! Which voxels of each tensor the wanted outputs depend on.

use std::ops::Range;

use crate::nn::Request;
use crate::nn::graph::{Network, Operation, Shape};
use crate::volume::Volume;

/// Beyond this many input voxels, a skull's shell fills its box and nothing is saved.
const USEFUL_REACH: usize = 24;

#[derive(Clone, Copy, Default)]
pub struct Needed<'a> {
    /// `None` where every voxel is needed.
    wanted: Option<&'a Volume<u8>>,
    /// How many input voxels one of the tensor's spans, along each axis.
    scale: [usize; 3],
    /// How far beyond the wanted voxels the tensor is needed, in input voxels.
    reach: usize,
}

impl<'a> Needed<'a> {
    /// One for each tensor.
    pub fn of(network: &Network, shapes: &[Shape], wanted: Option<&'a Volume<u8>>) -> Vec<Self> {
        let whole = shapes[0].size;
        let scale = |tensor: usize| [0, 1, 2].map(|a| whole[a] / shapes[tensor].size[a]);
        let aligned = shapes.iter().all(|shape| (0..3).all(|a| whole[a].is_multiple_of(shape.size[a])));
        let Some(wanted) =
            wanted.filter(|wanted| aligned && wanted.grid.size == whole.map(|n| n.div_ceil(Request::CELL)))
        else {
            return shapes.iter().map(|_| Self::default()).collect();
        };
        let mut reach = vec![0; shapes.len()];
        for (index, step) in network.steps.iter().enumerate().rev() {
            let (input, output) = (scale(step.inputs[0]), scale(index + 1));
            let further = |a: usize| match &step.operation {
                Operation::Convolution(c) if c.transposed => {
                    output[a] * (c.window.size[a] - c.window.stride[a] + c.window.padding[a][0])
                }
                Operation::Convolution(crate::nn::graph::Convolution { window, .. }) | Operation::MaxPool(window) => {
                    input[a] * window.padding[a][0].max((window.size[a] - 1).saturating_sub(window.padding[a][0]))
                }
                Operation::Resize(_) => input[a].max(output[a]),
                Operation::Mean { .. } => whole[a],
                _ => 0,
            };
            for (slot, &tensor) in step.inputs.iter().enumerate() {
                let further = if slot == 0 { (0..3).map(further).max().unwrap_or(0) } else { 0 };
                reach[tensor] = reach[tensor].max(reach[index + 1] + further);
            }
        }
        let needed =
            |(tensor, reach)| Self { wanted: (reach <= USEFUL_REACH).then_some(wanted), scale: scale(tensor), reach };
        reach.into_iter().enumerate().map(needed).collect()
    }

    /// The stretches along x that are needed in any of some rows and planes, of a tensor `width` voxels wide.
    pub fn stretches(&self, rows: Range<usize>, planes: Range<usize>, width: usize) -> Vec<Range<usize>> {
        let Self { wanted: Some(wanted), scale, reach } = *self else { return std::iter::once(0..width).collect() };
        let cells = |voxels: &Range<usize>, a: usize| {
            (voxels.start * scale[a]).saturating_sub(reach) / Request::CELL
                ..(voxels.end * scale[a] + reach).div_ceil(Request::CELL).min(wanted.grid.size[a])
        };
        let mut any = vec![0; wanted.grid.size[0]];
        for row in cells(&planes, 2).flat_map(|z| cells(&rows, 1).map(move |y| wanted.row(y, z))) {
            any.iter_mut().zip(row).for_each(|(any, cell)| *any |= cell);
        }
        let mut stretches: Vec<Range<usize>> = Vec::new();
        for cell in (0..any.len()).filter(|&cell| any[cell] != 0) {
            let start = (cell * Request::CELL).saturating_sub(reach) / scale[0];
            let end = ((cell + 1) * Request::CELL + reach).div_ceil(scale[0]).min(width);
            match stretches.last_mut().filter(|last| last.end >= start) {
                Some(last) => last.end = end,
                None => stretches.push(start..end),
            }
        }
        stretches
    }
}

/// The first x of each of the fewest spans of `width` voxels that cover the stretches and start at multiples of `align`.
pub fn spans(stretches: &[Range<usize>], width: usize, align: usize) -> Vec<usize> {
    let mut spans: Vec<usize> = Vec::new();
    for stretch in stretches {
        let start = (stretch.start / align * align).max(spans.last().map_or(0, |last| last + width));
        spans.extend((start..stretch.end).step_by(width));
    }
    spans
}
