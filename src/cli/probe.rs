//! What training and the benchmarks ask of the binary. Each answers in JSON; none is for users, or stays the same.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::commands::Context;
use super::timing::timed;
use crate::case::Case;
use crate::complete::{Pose, chart};
use crate::io::{self, Head};
use crate::nn::{self, Kernel, Network, Request};
use crate::segment::Segmentation;
use crate::volume::{Field, Grid, Point, Volume};

#[derive(clap::Subcommand)]
pub enum Probe {
    /// A skull's pose and vault, given `landmarks` and `radii` on standard input
    Measure { skull: PathBuf },
    /// Runs an ONNX file on raw floats, laid out by channel, z, y and x, and times it
    Network {
        file: PathBuf,
        input: PathBuf,
        output: PathBuf,
        /// Along x, y and z
        #[arg(num_args = 3)]
        size: Vec<usize>,
        #[arg(long, default_value_t = 1)]
        runs: usize,
        /// On a GPU, in place of the fastest
        #[arg(long)]
        kernel: Option<Kernel>,
    },
    /// Times each stage on a scan, and writes the network's input and maps into a folder for the peers
    Stages { scan: PathBuf, folder: PathBuf },
    /// Times edits of a scan's first part, each through to the checked part
    Edits { scan: PathBuf },
    /// Does what the benchmark's peer does: from a scan to the skull's mesh and the missing bone
    Peer { scan: PathBuf },
    /// The predicted outer contour's 90% band, at LPS points on standard input
    Band { skull: PathBuf },
}

impl Context<'_> {
    pub(super) fn head(&self, path: &std::path::Path) -> Result<Head> {
        Ok(Head::of(&io::read(path, self.reading, self.progress)?)?)
    }

    fn measure(&self, path: &std::path::Path) -> Result<Value> {
        #[derive(Deserialize)]
        struct Atlas {
            landmarks: Vec<Point>,
            radii: Vec<f32>,
        }
        let (atlas, skull): (Atlas, _) =
            (serde_json::from_reader(std::io::stdin().lock())?, Segmentation::of_mask(&self.head(path)?).skull);
        ensure!(atlas.radii.len() == chart::SIZE.pow(2), "The radii must fill a chart.");
        let (pose, radii) =
            (Pose::of(&skull, &atlas.landmarks)?, Volume { grid: chart::grid(chart::SIZE), values: atlas.radii });
        let vault =
            chart::Vault::measure(skull.field.sampler(Field::OUTSIDE_MM), &skull.view, &pose.lps_from_atlas, &radii);
        Ok(
            json!({"lps_from_atlas": pose.lps_from_atlas.matrix().transpose(), "misfit": pose.misfit, "outer": vault.outer.values, "thickness": vault.thickness.values}),
        )
    }

    fn band(&self, path: &std::path::Path) -> Result<Value> {
        let points: Vec<Point> = serde_json::from_reader(std::io::stdin().lock())?;
        let prediction = Case::new(self.head(path)?).update_survey(self.tools, self.progress)?.prediction.value.clone();
        let (pose, Some(bone)) = (prediction.pose, &prediction.bone) else { return Ok(Value::Null) };
        let whole = bone.whole.sampler(Field::OUTSIDE_MM);
        let at = |point: &Point| {
            let (ray, radius) = ((point - pose.centre()).normalize(), (point - pose.centre()).norm());
            let [_, outer] = chart::wall(|mm| whole(pose.centre() + ray * mm), radius - 20.0, radius + 12.0)?;
            Some([outer - radius, chart::value(bone.uncertainty.as_ref()?, pose.atlas_from_lps() * ray) * pose.scale])
        };
        Ok(json!({"centre": pose.centre(), "error_and_band": points.iter().map(at).collect::<Vec<_>>()}))
    }
}

impl Probe {
    pub fn run(&self, context: &Context) -> Result<String> {
        let answer = match self {
            Self::Measure { skull } => context.measure(skull)?,
            Self::Peer { scan } => context.peer(scan)?,
            Self::Edits { scan } => context.edits(scan)?,
            Self::Band { skull } => context.band(skull)?,
            Self::Stages { scan, folder } => context.stages(scan, folder)?,
            Self::Network { file, input, output, size, runs, kernel } => {
                let (network, grid) = (
                    Network::from_onnx(&std::fs::read(file)?, file.parent())?,
                    Grid::centred([size[0], size[1], size[2]], 1.0),
                );
                let values: Vec<f32> = bytemuck::pod_collect_to_vec(&std::fs::read(input)?);
                let inputs: Vec<_> = values
                    .chunks_exact(grid.voxel_count().max(1))
                    .map(|values| Volume { grid, values: values.into() })
                    .collect();
                let (engine, mut seconds, mut outputs) = (context.tools.engine()?, json!({}), Vec::new());
                let forced = engine.by_kernel().into_iter().find(|offered| Some(offered.0) == *kernel);
                ensure!(forced.is_some() == kernel.is_some(), "The device does not offer that kernel.");
                let engine = forced.as_ref().map_or(engine, |forced| &forced.1);
                for run in 0..*runs {
                    outputs = timed(&mut seconds, &run.to_string(), || {
                        engine.run(&network, Request::new(&inputs, "Running", context.progress))
                    })?;
                }
                std::fs::write(
                    output,
                    outputs
                        .iter()
                        .flat_map(|volume| bytemuck::cast_slice::<f32, u8>(&volume.values))
                        .copied()
                        .collect::<Vec<u8>>(),
                )?;
                let (flops, gpu_bytes) = (network.flops(grid.size)?, nn::gpu_traffic(&network, grid.size)?);
                json!({"seconds": seconds, "flops": flops, "gpu_bytes": gpu_bytes, "engine": engine.description()})
            }
        };
        Ok(format!("{answer}\n"))
    }
}
