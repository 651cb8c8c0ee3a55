//! The operations that are not convolutions. Plain loops serve, inlined so that they take the widest vectors.

use rayon::prelude::*;

use super::plane::{Band, Line, Source};
use crate::nn::graph::{Activation, LANES, Operation, Resize, Window};
use crate::volume::simd;

#[inline(always)]
fn each(value: impl Fn(usize) -> f32) -> Line {
    let mut line = Line::default();
    for (channel, lane) in line.0.iter_mut().enumerate() {
        *lane = value(channel);
    }
    line
}

#[inline(always)]
fn mix(a: &Line, b: &Line, share: f32) -> Line {
    each(|c| a.0[c] + (b.0[c] - a.0[c]) * share)
}

#[inline(always)]
fn max_pool(window: &Window, input: &Source, band: &mut Band) {
    let size = input.layout.shape.size;
    let along = |a: usize, index: usize| {
        let read = (0..window.size[a]).filter_map(move |tap| window.source(false, a, index, tap));
        read.map(|i| i as usize).filter(move |&i| i < size[a])
    };
    let columns: Vec<Vec<usize>> = (0..band.layout.shape.size[0]).map(|x| along(0, x).collect()).collect();
    band.for_rows(
        #[inline(always)]
        |row, y, z, chunk| {
            row.fill(Line([f32::MIN; LANES]));
            for source in along(2, z).flat_map(|z| along(1, y).map(move |y| input.row(y, z, chunk))) {
                for (most, column) in row.iter_mut().zip(&columns) {
                    for line in column.iter().map(|&x| &source[x]) {
                        *most = each(|c| if line.0[c] > most.0[c] { line.0[c] } else { most.0[c] });
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn resize(resize: &Resize, input: &Source, band: &mut Band) {
    let size = input.layout.shape.size;
    let columns: Vec<_> = (0..band.layout.shape.size[0]).map(|x| resize.sources(0, x, size[0])).collect();
    let mut mixed = vec![Line::default(); size[0]];
    band.for_rows(
        #[inline(always)]
        |row, y, z, chunk| {
            let ((y0, y1, v), (z0, z1, w)) = (resize.sources(1, y, size[1]), resize.sources(2, z, size[2]));
            let [a, b, c, d] = [(y0, z0), (y1, z0), (y0, z1), (y1, z1)].map(|(y, z)| input.row(y, z, chunk));
            if !resize.linear {
                for (line, column) in row.iter_mut().zip(&columns) {
                    *line = a[column.0];
                }
                return;
            }
            for (x, line) in mixed.iter_mut().enumerate() {
                let near = mix(&a[x], &b[x], v);
                *line = if z0 == z1 { near } else { mix(&near, &mix(&c[x], &d[x], v), w) };
            }
            for (line, &(x0, x1, u)) in row.iter_mut().zip(&columns) {
                *line = mix(&mixed[x0], &mixed[x1], u);
            }
        },
    );
}

/// Each channel's sum, and the sum of its squares.
fn sums(row: &[Line]) -> [[f64; LANES]; 2] {
    simd(
        #[inline(always)]
        || {
            let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
            for line in row {
                for c in 0..LANES {
                    let value = f64::from(line.0[c]);
                    (sums[c], squares[c]) = (sums[c] + value, squares[c] + value * value);
                }
            }
            [sums, squares]
        },
    )
}

fn mean(input: &Source, band: &mut Band) {
    let [width, height, depth] = input.layout.shape.size;
    let by_plane = band.layout.shape.size[2] == depth;
    band.for_rows(|row, _, z, chunk| {
        let planes = if by_plane { z..z + 1 } else { 0..depth };
        let rows = (planes.start * height..planes.end * height).into_par_iter().with_min_len(32);
        let rows: Vec<_> = rows.map(|row| sums(input.row(row % height, row / height, chunk))).collect();
        let mean =
            |power: usize, c: usize| rows.iter().map(|sums| sums[power][c]).sum::<f64>() / (width * rows.len()) as f64;
        row[0] = each(|c| mean(0, c) as f32);
        row[1..].fill(each(|c| (mean(1, c) - mean(0, c).powi(2)).max(0.0) as f32));
    });
}

#[inline(always)]
fn combine(inputs: &[Source], band: &mut Band, operation: impl Fn(f32, f32) -> f32) {
    band.for_rows(
        #[inline(always)]
        |row, y, z, chunk| {
            let (first, second) = (inputs[0].row(y, z, chunk), inputs[1].row(y, z, chunk));
            row.iter_mut()
                .zip(first)
                .zip(second.iter().cycle())
                .for_each(|((line, a), b)| *line = each(|c| operation(a.0[c], b.0[c])));
        },
    );
}

#[inline(always)]
fn concatenate(inputs: &[Source], band: &mut Band) {
    let (split, channels) = (inputs[0].layout.shape.channels, band.layout.shape.channels);
    band.for_rows(
        #[inline(always)]
        |row, y, z, chunk| {
            let origin =
                |channel: usize| if channel < split { (&inputs[0], channel) } else { (&inputs[1], channel - split) };
            if split.is_multiple_of(LANES) {
                let (input, channel) = origin(chunk * LANES);
                return row.copy_from_slice(input.row(y, z, channel / LANES));
            }
            for lane in 0..LANES.min(channels - chunk * LANES) {
                let (input, channel) = origin(chunk * LANES + lane);
                row.iter_mut()
                    .zip(input.row(y, z, channel / LANES))
                    .for_each(|(line, source)| line.0[lane] = source.0[channel % LANES]);
            }
        },
    );
}

fn softmax(input: &Source, band: &mut Band) {
    let channels = input.layout.shape.channels;
    band.for_rows(|row, y, z, chunk| {
        let rows: Vec<&[Line]> = (0..input.layout.chunks).map(|chunk| input.row(y, z, chunk)).collect();
        for (x, line) in row.iter_mut().enumerate() {
            let logits = || rows.iter().flat_map(|row| row[x].0).take(channels);
            let greatest = logits().fold(f32::MIN, f32::max);
            let total: f32 = logits().map(|logit| (logit - greatest).exp()).sum();
            let share = |c: usize| (rows[chunk][x].0[c] - greatest).exp() / total;
            *line = each(|c| if chunk * LANES + c < channels { share(c) } else { 0.0 });
        }
    });
}

#[inline(always)]
pub fn compute(operation: &Operation, inputs: &[Source], band: &mut Band) {
    match operation {
        Operation::Convolution(_) => unreachable!("convolutions have their own kernels"),
        Operation::MaxPool(window) => max_pool(window, &inputs[0], band),
        Operation::Resize(how) => resize(how, &inputs[0], band),
        Operation::Mean { .. } => mean(&inputs[0], band),
        Operation::Affine { scale, shift, epsilon } => band.for_rows(
            #[inline(always)]
            |row, y, z, chunk| {
                let (mut scale, shift, mut mean) =
                    (each(|c| scale[chunk * LANES + c]), &shift[chunk * LANES..][..LANES], Line::default());
                if let Some(moments) = inputs.get(1).map(|moments| moments.row(0, z, chunk)) {
                    (mean, scale) = (moments[0], each(|c| scale.0[c] / (moments[1].0[c] + epsilon).sqrt()));
                }
                row.iter_mut()
                    .zip(inputs[0].row(y, z, chunk))
                    .for_each(|(line, source)| *line = each(|c| (source.0[c] - mean.0[c]) * scale.0[c] + shift[c]));
            },
        ),
        Operation::Leak { slopes } => band.for_rows(
            #[inline(always)]
            |row, y, z, chunk| {
                let slopes = each(|c| slopes[chunk * LANES + c]);
                let leaked = |source: &Line| each(|c| source.0[c].max(0.0) + source.0[c].min(0.0) * slopes.0[c]);
                row.iter_mut().zip(inputs[0].row(y, z, chunk)).for_each(|(line, source)| *line = leaked(source));
            },
        ),
        Operation::Softmax => softmax(&inputs[0], band),
        Operation::Add => combine(inputs, band, |a, b| a + b),
        Operation::Multiply => combine(inputs, band, |a, b| a * b),
        Operation::Concatenate => concatenate(inputs, band),
    }
}

#[inline(always)]
pub fn activate(activation: Activation, band: &mut Band) {
    let channels = band.layout.shape.channels;
    match activation {
        Activation::None => {}
        Activation::Relu => band.for_rows(
            #[inline(always)]
            |row, _, _, _| row.iter_mut().for_each(|line| *line = each(|c| line.0[c].max(0.0))),
        ),
        Activation::Sigmoid => band.for_rows(
            #[inline(always)]
            |row, _, _, chunk| {
                let values = row.iter_mut().flat_map(|line| line.0.iter_mut().take(channels - chunk * LANES));
                values.for_each(|value| *value = 1.0 / (1.0 + (-*value).exp()));
            },
        ),
    }
}
