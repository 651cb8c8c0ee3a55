//! Runs a segmentation model: one 3D network, or three 2D networks whose views are averaged.

use std::ops::Range;

use rayon::prelude::*;
use serde::Deserialize;

use super::Foreign;
use crate::io::{Head, Stored};
use crate::maxflow::BLOCK;
use crate::nn::{Engine, Model, ModelError, Network, Request, RunError, Sink};
use crate::progress::Progress;
use crate::volume::{Bits, Grid, Volume};

/// Nothing is bone that is neither this dense nor between, or right beside, voxels that are.
const CANDIDATE_HU: i16 = 140;
/// The steps in which the maps keep logarithms. One moves the surface by about 0.02 mm.
pub(super) const STEPS_A_NAT: f32 = 10.0;
/// The logits of background, bone and edge; and after those, the logits of metal and cement.
const BONE_CHANNELS: usize = 3;
const MATERIAL_CHANNELS: usize = 5;
/// Networks from elsewhere tell no edges, and give the first two alone.
const PLAIN_CHANNELS: usize = 2;
const STAGE: &str = "Finding bone";

/// What the network says, on its own grid. The logarithms are clamped, because a Dice loss saturates probabilities.
#[derive(Debug, Clone, PartialEq)]
pub struct Maps {
    pub hu: Volume<i16>,
    /// `ln(p1 / p0)`: how much more likely bone is than background. [`i8::MIN`] where there can be no bone.
    pub odds: Volume<i8>,
    /// `-ln(pe)`: how unlikely an edge is.
    pub smoothness: Volume<u8>,
    /// A [`Foreign`] material's code, or zero. `None` from a model that tells only bone from the rest.
    pub foreign: Option<Volume<u8>>,
    /// The model's own factor on λ. Calibrated odds are milder than those of a Dice loss, and need a milder cut.
    pub edge_weight: f32,
}

#[derive(Deserialize)]
struct Settings {
    spacing_mm: f32,
    size_multiple: usize,
    /// The input is HU clamped to this range, less `zero_hu` or else its lower end, over `scale_hu`.
    window_hu: [f32; 2],
    zero_hu: Option<f32>,
    scale_hu: f32,
    edge_weight: f32,
}

pub struct Segmenter {
    pub model: Model,
    settings: Settings,
    /// Each with the order in which it takes the volume's axes.
    networks: Vec<(Network, [usize; 3])>,
}

fn permuted(volume: &Volume<f32>, order: [usize; 3]) -> Volume<f32> {
    let grid = Grid::centred(order.map(|axis| volume.grid.size[axis]), 1.0);
    let back = inverse(order);
    Volume::from_voxels(grid, |voxel| volume[back.map(|axis| voxel[axis])])
}

fn inverse(order: [usize; 3]) -> [usize; 3] {
    let mut back = [0; 3];
    order.into_iter().enumerate().for_each(|(place, axis)| back[axis] = place);
    back
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The cells of [`BLOCK`] voxels in which there may be bone.
fn candidates(hu: &Volume<i16>) -> Volume<u8> {
    const { assert!(BLOCK == Request::CELL) };
    let dense = Bits::of(hu, |hu| hu > CANDIDATE_HU).cells(&hu.grid, [BLOCK; 3], 1);
    // Closing takes in fatty marrow between the tables.
    dense.dilated(1).map(|near| 1 - near).dilated(1).map(|far| 1 - far)
}

impl Segmenter {
    pub fn load(model: Model) -> Result<Self, ModelError> {
        let settings: Settings = model.settings()?;
        if !(0.3..=3.0).contains(&settings.spacing_mm)
            || !(1..=64).contains(&settings.size_multiple)
            || !settings.scale_hu.is_normal()
        {
            return Err(
                model.invalid("spacing_mm must be from 0.3 to 3, size_multiple from 1 to 64, and scale_hu not zero")
            );
        }
        let files: &[_] = match &*model.manifest.method {
            "volume" => &[("network.onnx", 3, [0, 1, 2])],
            "multiview" => {
                &[("axial.onnx", 2, [0, 1, 2]), ("coronal.onnx", 2, [0, 2, 1]), ("sagittal.onnx", 2, [1, 2, 0])]
            }
            other => {
                return Err(
                    model.invalid(format!("its method is {other}, and segmentation knows volume and multiview"))
                );
            }
        };
        let network = |&(file, dimensions, order): &(&str, usize, [usize; 3])| {
            let with = |channels: usize| model.network(file, dimensions, [1, channels]);
            Ok((with(MATERIAL_CHANNELS).or_else(|_| with(PLAIN_CHANNELS)).or_else(|_| with(BONE_CHANNELS))?, order))
        };
        Ok(Self { networks: files.iter().map(network).collect::<Result<_, ModelError>>()?, settings, model })
    }

    /// Those that all of its networks give.
    fn channels(&self) -> usize {
        self.networks.iter().map(|(network, _)| network.output_channels()).fold(MATERIAL_CHANNELS, usize::min)
    }

    pub fn networks(&self) -> Vec<&Network> {
        self.networks.iter().map(|(network, _)| network).collect()
    }

    /// The head at the model's spacing, cropped to its dense voxels.
    pub fn resample(&self, head: &Head) -> Volume<i16> {
        let scanned = head.hu.grid;
        let dense = head.hu.bounds(|hu| hu > 2 * CANDIDATE_HU).map_or(scanned, |region| scanned.crop(region));
        let dense = scanned.crop(scanned.box_around(dense.corners(), 4.0));
        let grid = Grid::around(dense.corners(), scanned.upright_axes(), self.settings.spacing_mm, 0.0)
            .padded_to(self.settings.size_multiple);
        head.hu.resample_with(grid, None, i16::nearest)
    }

    pub fn input(&self, hu: &Volume<i16>) -> Volume<f32> {
        let Settings { window_hu: [low, high], zero_hu, scale_hu, .. } = self.settings;
        let zero_hu = zero_hu.unwrap_or(low);
        hu.map(|hu| (f32::from(hu).max(low).min(high) - zero_hu) / scale_hu)
    }

    /// Gives the logits to `sink`, in the order of the networks' channels.
    fn infer(&self, request: Request, engine: &Engine, sink: &mut Sink) -> Result<(), RunError> {
        let input = &request.inputs[0];
        for (network, order) in &self.networks {
            let size = order.map(|axis| input.grid.size[axis]);
            if network.output_size(size)? != size {
                return Err(RunError::Shape("its output is not the size of its input".into()));
            }
        }
        if let [(network, _)] = &self.networks[..] {
            return engine.stream(network, request, sink);
        }
        // The probability of bone, and then that of each later channel.
        let mut means = vec![Volume::filled(input.grid, 0.0); self.channels() - 1];
        for (network, order) in &self.networks {
            let outputs =
                engine.run(network, Request { inputs: &[permuted(input, *order)], wanted: None, ..request })?;
            let bone = outputs[1].zip(&outputs[0], |bone, background| sigmoid(bone - background));
            let others = outputs[2..].iter().map(|logits| logits.map(sigmoid));
            for (mean, view) in means.iter_mut().zip([bone].into_iter().chain(others)) {
                mean.update(|voxel, sum| sum + view[order.map(|axis| voxel[axis])] / self.networks.len() as f32);
            }
        }
        means.iter_mut().for_each(|mean| mean.update(|_, p| (p.max(1e-6) / (1.0 - p).max(1e-6)).ln()));
        let background = vec![0.0; input.values.len()];
        let logits: Vec<&[f32]> =
            [&background[..]].into_iter().chain(means.iter().map(|mean| &mean.values[..])).collect();
        sink(0..input.grid.size[2], &logits);
        Ok(())
    }

    pub fn maps(&self, head: &Head, engine: &Engine, progress: &Progress) -> Result<Maps, RunError> {
        progress.report(STAGE, 0.0)?;
        let hu = self.resample(head);
        let (grid, wanted, beyond_view) = (hu.grid, candidates(&hu), head.view.box_distance());
        let [width, height, _] = grid.size;
        let costs: [u8; 256] =
            std::array::from_fn(|i| u8::nearest(-sigmoid((i as f32 - 128.0) / STEPS_A_NAT).ln() * STEPS_A_NAT));
        let (mut odds, mut smoothness) = (Volume::filled(grid, i8::MIN), Volume::filled(grid, costs[0]));
        let mut foreign = Volume::filled(grid, 0);
        let even_odds = vec![0.0; width];
        let steps = |nats: f32| i16::nearest(nats * STEPS_A_NAT).clamp(-127, 127);
        let mut sink = |planes: Range<usize>, logits: &[&[f32]]| {
            let voxels = planes.start * height * width..planes.end * height * width;
            let rows = odds.values[voxels.clone()].par_chunks_mut(width);
            let rows = rows.zip(smoothness.values[voxels.clone()].par_chunks_mut(width));
            let rows = rows.zip(foreign.values[voxels].par_chunks_mut(width)).enumerate().with_min_len(64);
            rows.for_each(|(row, ((odds, smoothness), foreign))| {
                let (y, z) = (row % height, planes.start + row / height);
                let [background, bone] = [0, 1].map(|channel| &logits[channel][row * width..][..width]);
                let edge = logits.get(PLAIN_CHANNELS).map_or(&even_odds[..], |edge| &edge[row * width..][..width]);
                let in_view = |x: usize| beyond_view(grid.position([x, y, z])) < self.settings.spacing_mm / 2.0;
                let cells = wanted.row(y / BLOCK, z / BLOCK).iter().enumerate().filter(|cell| *cell.1 != 0);
                // The scanned box is convex.
                let all_in_view = in_view(0) && in_view(width - 1);
                for x in cells.flat_map(|(cell, _)| cell * BLOCK..((cell + 1) * BLOCK).min(width)) {
                    odds[x] = if all_in_view || in_view(x) { steps(bone[x] - background[x]) as i8 } else { i8::MIN };
                    smoothness[x] = costs[(steps(edge[x]) + 128) as usize];
                    if let [_, _, _, metal, cement] = *logits {
                        foreign[x] = Foreign::code(metal[row * width + x], cement[row * width + x]);
                    }
                }
            });
        };
        let inputs = [self.input(&hu)];
        self.infer(Request { wanted: Some(&wanted), ..Request::new(&inputs, STAGE, progress) }, engine, &mut sink)?;
        let foreign = (self.channels() == MATERIAL_CHANNELS).then_some(foreign);
        Ok(Maps { hu, odds, smoothness, foreign, edge_weight: self.settings.edge_weight })
    }
}
