//! Which voxels of each tensor the wanted outputs depend on.

use crate::nn::Request;
use crate::nn::graph::{Network, Operation, Shape};
use crate::volume::{Region, Volume};

/// The default needs every voxel.
#[derive(Default)]
pub struct Needed {
    /// The needed cells, and how many input voxels one of the tensor's spans along each axis.
    cells: Option<(Volume<u8>, [usize; 3])>,
}

impl Needed {
    /// One for each tensor.
    pub fn of(network: &Network, shapes: &[Shape], wanted: Option<&Volume<u8>>) -> Vec<Self> {
        let whole = shapes[0].size;
        let scale = |tensor: usize| [0, 1, 2].map(|a| whole[a] / shapes[tensor].size[a]);
        let aligned = shapes.iter().all(|shape| (0..3).all(|a| whole[a].is_multiple_of(shape.size[a])));
        let Some(wanted) =
            wanted.filter(|wanted| aligned && wanted.grid.size == whole.map(|n| n.div_ceil(Request::CELL)))
        else {
            return shapes.iter().map(|_| Self::default()).collect();
        };
        // How far beyond the wanted voxels each tensor is needed, in input voxels.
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
        // Beyond a few cells, a skull's shell fills its box and nothing is saved.
        let cells = |tensor: usize| Some(reach[tensor].div_ceil(Request::CELL)).filter(|&cells| cells <= 6);
        (0..shapes.len())
            .map(|tensor| Self { cells: cells(tensor).map(|cells| (wanted.clone().dilated(cells), scale(tensor))) })
            .collect()
    }

    /// The first x of each of the fewest spans of `width` voxels that cover what is needed of a region's rows.
    pub fn spans(&self, region: Region, width: usize) -> Vec<usize> {
        let Some((cells, scale)) = &self.cells else { return (0..region.high[0]).step_by(width).collect() };
        let along =
            |a: usize| region.low[a] * scale[a] / Request::CELL..(region.high[a] * scale[a]).div_ceil(Request::CELL);
        let mut any = vec![0; cells.grid.size[0]];
        for row in along(2).flat_map(|z| along(1).map(move |y| cells.row(y, z))) {
            any.iter_mut().zip(row).for_each(|(any, cell)| *any |= cell);
        }
        let mut spans: Vec<usize> = Vec::new();
        for cell in (0..any.len()).filter(|&cell| any[cell] != 0) {
            let end = ((cell + 1) * Request::CELL).div_ceil(scale[0]).min(region.high[0]);
            // Multiples of 4 keep Winograd tiles and the two phases of a stride of 2 aligned.
            let align = if width <= 24 { 4 } else { width };
            let mut start =
                (cell * Request::CELL / scale[0] / align * align).max(spans.last().map_or(0, |last| last + width));
            while start < end {
                spans.push(start);
                start += width;
            }
        }
        spans
    }
}
