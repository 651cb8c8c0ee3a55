//! Convolution of any size, stride and padding, plain or transposed, as a sum over its taps.

use pulp::Simd;

use super::Job;
use super::kernel::{self, Tap};
use super::plane::{Band, GROUP, Line};
use crate::nn::graph::LANES;
use crate::nn::needed::spans;

/// The taps of one output row, for the voxels from `first_x` on that read the same weights.
#[inline(always)]
fn gather<'a>(job: &Job<'a>, [first_x, y, z]: [usize; 3], taps: &mut Vec<Tap<'a>>) {
    let (convolution, layout) = (job.convolution, job.input.layout);
    let (window, chunks) = (convolution.window, job.bias.len());
    let along = |axis: usize, index: usize| {
        (0..window.size[axis])
            .filter_map(move |tap| Some((tap, window.source(convolution.transposed, axis, index, tap)?)))
    };
    let side_by_side = if layout.lanes < LANES { window.size[0] } else { 1 };
    taps.clear();
    for (tap_z, plane) in along(2, z).filter_map(|(tap, z)| Some((tap, job.input.plane(z)?))) {
        for (tap_y, y) in along(1, y) {
            for chunk in 0..layout.chunks {
                for (tap_x, x) in along(0, first_x).step_by(side_by_side) {
                    let tap = (tap_z * window.size[1] + tap_y) * window.size[0] + tap_x;
                    taps.push(Tap {
                        voxels: &bytemuck::cast_slice(plane)[layout.at(x, y, chunk) * layout.lanes..],
                        weights: &job.weights[(tap * convolution.inputs + chunk * LANES) * chunks..],
                        channels: (convolution.inputs - chunk * LANES).min(LANES) * side_by_side,
                    });
                }
            }
        }
    }
}

#[inline(always)]
pub fn convolve<S: Simd>(simd: S, job: &Job, band: &mut Band) {
    let (stride, width) = (job.convolution.window.stride[0], band.layout.shape.size[0]);
    // A transposed convolution reads the same weights at every `stride`-th output.
    let (phases, step) = if job.convolution.transposed { (stride, 1) } else { (1, stride) };
    let step = step * job.input.layout.lanes;
    let mut taps = Vec::new();
    let mut sums = vec![[Line::default(); GROUP]; band.layout.chunks];
    for z in band.planes.clone() {
        let groups = spans(&job.needed.stretches(band.rows.clone(), z..z + 1, width), GROUP * phases, phases);
        for (y, phase) in band
            .rows
            .clone()
            .flat_map(|y| (0..phases.min(width)).map(move |phase| (y, phase)))
            .filter(|_| !groups.is_empty())
        {
            gather(job, [phase, y, z], &mut taps);
            for &start in &groups {
                let group = start / phases;
                // With a constant step, the voxels' addresses need no registers.
                match step {
                    1 => kernel::multiply(simd, &taps, 1, group..group + GROUP, &mut sums),
                    2 => kernel::multiply(simd, &taps, 2, group..group + GROUP, &mut sums),
                    16 => kernel::multiply(simd, &taps, 16, group..group + GROUP, &mut sums),
                    32 => kernel::multiply(simd, &taps, 32, group..group + GROUP, &mut sums),
                    _ => kernel::multiply(simd, &taps, step, group..group + GROUP, &mut sums),
                }
                for (chunk, sums) in sums.iter().enumerate() {
                    let (added, row) = (job.added.map(|added| added.row(y, z, chunk)), band.row(y, z, chunk));
                    let mut x = group * phases + phase;
                    for sum in sums {
                        if x >= width {
                            break;
                        }
                        for part in 0..kernel::parts::<S>() {
                            let load = |line| kernel::load::<S>(line, part);
                            let value = kernel::finish(
                                simd,
                                load(sum),
                                load(&job.bias[chunk]),
                                added.map(|added| load(&added[x])),
                                job.floor,
                            );
                            kernel::store::<S>(&mut row[x], part, value);
                        }
                        x += phases;
                    }
                }
            }
        }
    }
}
