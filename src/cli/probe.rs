//! What training and the benchmarks ask of the binary. Each answers in JSON; none is for users, or stays the same.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::commands::Context;
use crate::case::Case;
use crate::complete::{Pose, chart};
use crate::io::{self, Head};
use crate::maxflow::Energy;
use crate::mesh::{Mesh, Patchwork};
use crate::nn::{self, Kernel, Network, Request};
use crate::segment::{Cutter, Label, Scribble, Seed, Seeds, Segmentation};
use crate::volume::{Field, Grid, Point, Vector, Volume};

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
    /// Does what the benchmark's peer does: from a scan to the skull's mesh and the missing bone
    Peer { scan: PathBuf },
    /// The predicted outer contour's 90% band, at LPS points on standard input
    Band { skull: PathBuf },
}

fn timed<T>(seconds: &mut Value, name: &str, work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    seconds[name] = start.elapsed().as_secs_f64().into();
    result
}

impl Context<'_> {
    fn head(&self, path: &std::path::Path) -> Result<Head> {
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

    fn peer(&self, path: &std::path::Path) -> Result<Value> {
        let (_warming, mut case) = (self.tools.warm(), Case::new(self.head(path)?));
        let triangles = case.update_skull(self.tools, self.progress)?.surface().triangles.len();
        Ok(json!({"triangles": triangles, "defects": case.update_survey(self.tools, self.progress)?.defects.len()}))
    }

    /// The seconds from each of several strokes on the vault to its new mesh.
    fn strokes(&self, case: &mut Case, surface: &Mesh) -> Result<Vec<f64>> {
        let mut skull = case.update_skull(self.tools, self.progress)?.segmentation.skull.clone();
        let mut patches = Patchwork::new(&skull.field, |mesh, _| Arc::new(mesh));
        let stroke = |turn: usize| {
            let outward = Vector::new((turn as f32).cos(), (turn as f32).sin(), 1.5).normalize();
            let height = |point: &&Point| point.coords.dot(&outward);
            let at =
                surface.vertices.iter().max_by(|a, b| height(a).total_cmp(&height(b))).copied().unwrap_or_default();
            let path = [-14.0, 14.0].map(|mm| at - outward + (outward.cross(&Vector::z()) + outward * 0.3) * mm).into();
            let seed = Some(Seed { label: [Label::NotBone, Label::Bone][turn % 2], spreads: true });
            case.edit(|plan| {
                plan.corrections.scribbles.push(Arc::new(Scribble::Stroke { path, radius_mm: 2.0, seed }))
            });
            let (start, now) =
                (Instant::now(), case.update_skull(self.tools, self.progress)?.segmentation.skull.clone());
            patches = patches.updated(&now.field, &now.field.differences(&skull.field), |mesh, _| Arc::new(mesh));
            skull = now;
            Ok(start.elapsed().as_secs_f64())
        };
        (0..7).map(stroke).collect()
    }

    fn stages(&self, path: &std::path::Path, folder: &std::path::Path) -> Result<Value> {
        let (mut seconds, (tools, progress)) = (json!({}), (self.tools, self.progress));
        let scan = timed(&mut seconds, "read", || io::read(path, self.reading, progress))?;
        let mut case = Case::new(timed(&mut seconds, "find head", || Head::of(&scan))?);
        let segmenter = tools.segmenter()?;
        case.run_network(tools, progress)?;
        let maps = timed(&mut seconds, "network", || case.run_network(tools, progress))?.value.clone();
        timed(&mut seconds, "resample", || segmenter.resample(&case.head));

        let (grid, mut cutter) = (maps.odds.grid, Cutter::new(maps.clone(), 1.0));
        let cut = timed(&mut seconds, "cut", || cutter.solve(&Seeds::default(), progress))?;
        let (cut, graph_bytes) = (Volume::from_voxels(grid, |voxel| u8::from(cut.get(voxel))), cutter.graph_bytes());
        let energy = cutter.energy();
        io::write_volume(&folder.join("input.nii"), &segmenter.input(&maps.hu))?;
        io::write_volume(&folder.join("cut.nii"), &cut)?;
        io::write_volume(
            &folder.join("preference.nii"),
            &Volume::from_voxels(grid, |voxel| energy.preference(voxel) as f32),
        )?;
        io::write_volume(
            &folder.join("link.nii"),
            &Volume::from_voxels(grid, |voxel| f32::from(energy.link(voxel, voxel))),
        )?;

        let skull = case.update_skull(tools, progress)?;
        let field = &skull.segmentation.skull.field;
        let surface = timed(&mut seconds, "surface", || skull.surface().clone());
        // As for the peers, the second run counts. The first may wait for the system to hand over fresh memory.
        for _ in 0..2 {
            timed(&mut seconds, "components", || field.pieces());
            timed(&mut seconds, "distance", || field.redistanced(5.0));
            timed(&mut seconds, "opening", || field.opened(1.6));
        }
        timed(&mut seconds, "missing bone", || case.update_survey(tools, progress))?;
        timed(&mut seconds, "design", || case.update_parts(tools, progress))?;
        case.edit(|plan| plan.settings.thickness_mm += 1.0);
        timed(&mut seconds, "change of setting", || case.update_parts(tools, progress))?;
        let options = crate::export::Options { replace: true, ..Default::default() };
        timed(&mut seconds, "export", || crate::export::write(&case, &folder.join("plan"), options, progress))?;
        timed(&mut seconds, "save", || case.save(&folder.join("case")))?;
        timed(&mut seconds, "reopen", || Case::open(&folder.join("case")))?;
        let mut strokes = self.strokes(&mut case, &surface)?;
        strokes.sort_by(f64::total_cmp);
        (seconds["stroke"], seconds["slowest stroke"]) =
            (strokes[strokes.len() / 2].into(), strokes.last().copied().into());
        Ok(json!({"seconds": seconds, "graph_bytes": graph_bytes, "engine": tools.engine()?.description()}))
    }
}

impl Probe {
    pub fn run(&self, context: &Context) -> Result<String> {
        let answer = match self {
            Self::Measure { skull } => context.measure(skull)?,
            Self::Peer { scan } => context.peer(scan)?,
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
