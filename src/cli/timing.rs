//! The probes that time the product for its benchmarks.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::commands::Context;
use crate::case::{Case, Plan};
use crate::implant::Edit;
use crate::io::{self, Head};
use crate::maxflow::Energy;
use crate::mesh::{Mesh, Patchwork};
use crate::segment::{Cutter, Label, Scribble, Seed, Seeds};
use crate::volume::{Point, Vector, Volume};

pub(super) fn timed<T>(seconds: &mut Value, name: &str, work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    seconds[name] = start.elapsed().as_secs_f64().into();
    result
}

impl Context<'_> {
    pub(super) fn peer(&self, path: &Path) -> Result<Value> {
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

    pub(super) fn stages(&self, path: &Path, folder: &Path) -> Result<Value> {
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

    pub(super) fn edits(&self, path: &Path) -> Result<Value> {
        let mut case = Case::new(self.head(path)?);
        let parts = case.update_parts(self.tools, self.progress)?;
        let implant = parts.implant(0).context("The scan has no part.")?;
        let hole = implant.holes.first().context("The part has no hole.")?;
        let region = &case.regions()[0];
        let corner = region.outline.points()[0];
        let moved = region.outline.with_point_moved(0, corner.lerp(&implant.mesh.centre(), -0.03))?;

        let mut seconds = json!({});
        let mut time = |name: &str, change: &dyn Fn(&mut Plan)| {
            case.edit(change);
            let parts = timed(&mut seconds, name, || case.update_parts(self.tools, self.progress))?;
            parts.implant(0).map(drop).with_context(|| format!("There is no part after {name}."))
        };
        time("a setting", &|plan| plan.settings.thickness_mm += 1.0)?;
        time("a hole", &|plan| plan.choice(region).edits.push(Edit::RemoveHole(hole.at)))?;
        time("an outline's point", &|plan| plan.set_outline(region, moved.clone()))?;
        Ok(json!({"seconds": seconds, "size_mm": implant.measures.size_mm}))
    }
}
