//! Overlap and distance between two masks, as the AutoImplant challenge defines them.

use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde_json::json;

use super::commands::Context;
use crate::io;
use crate::mesh::{Mesh, Tree};
use crate::volume::{Grid, Volume};

/// The border Dice counts voxels this near the remaining bone.
const BORDER_MM: f32 = 10.0;

/// The centres of the mask's voxels that lack a face neighbour, each as a triangle of no size, for a [`Tree`].
fn surface(mask: &Volume<u8>) -> Mesh {
    let exposed = |voxel| (0..6).any(|side| mask.grid.neighbour(voxel, side).is_none_or(|other| mask[other] == 0));
    let voxels = (0..mask.values.len())
        .into_par_iter()
        .filter(|&index| mask.values[index] != 0)
        .map(|index| mask.grid.voxel(index));
    let vertices: Vec<_> = voxels.filter(|&voxel| exposed(voxel)).map(|voxel| mask.grid.position(voxel)).collect();
    Mesh { triangles: (0..vertices.len() as u32).map(|vertex| [vertex; 3]).collect(), vertices }
}

/// Over the voxels that `counts` accepts. Two empty masks score zero.
fn dice(a: &Volume<u8>, b: &Volume<u8>, counts: impl Fn(usize) -> bool + Sync) -> f64 {
    let either =
        (0..a.values.len()).into_par_iter().filter(|&index| a.values[index] | b.values[index] != 0 && counts(index));
    let [both, total] = either
        .map(|i| [a.values[i] & b.values[i], a.values[i] + b.values[i]].map(u64::from))
        .reduce(|| [0; 2], |x, y| [x[0] + y[0], x[1] + y[1]]);
    2.0 * both as f64 / total.max(1) as f64
}

pub fn evaluate(context: &Context, prediction: &Path, truth: &Path, skull: Option<&Path>) -> Result<String> {
    let mask = |path: &Path, grid: Option<Grid>| {
        let mask = io::read_values(path, context.reading, context.progress)?.voxels.map(|value| u8::from(value > 0.0));
        anyhow::Ok(grid.filter(|&grid| grid != mask.grid).map(|grid| mask.resample_nearest(grid)).unwrap_or(mask))
    };
    let expected = mask(truth, None)?;
    let (grid, found) = (expected.grid, mask(prediction, Some(expected.grid))?);
    let surfaces = [surface(&found), surface(&expected)];
    ensure!(!surfaces[1].vertices.is_empty(), "{} is empty, so there is nothing to score against.", truth.display());

    let trees = surfaces.each_ref().map(Tree::new);
    let one_way = |from: usize| {
        surfaces[from]
            .vertices
            .par_iter()
            .filter_map(|&point| Some(trees[1 - from].closest(point, f32::MAX)?.distance_mm))
            .collect::<Vec<_>>()
    };
    let mut distances = [one_way(0), one_way(1)].concat();
    distances.par_sort_by(f32::total_cmp);
    let (count, voxel_mm) = (distances.len() as f64, grid.spacing_mm().into_iter().fold(0.0, f32::max));
    let rank = 0.95 * (count - 1.0);
    let hd95 = distances
        .get(rank as usize)
        .zip(distances.get(rank.ceil() as usize))
        .map(|(low, high)| low + (high - low) * rank.fract() as f32);

    let bone = skull.map(|path| mask(path, Some(grid))).transpose()?.map(|mask| surface(&mask));
    let border = bone.as_ref().map(Tree::new).map(|bone| {
        dice(&found, &expected, |index| bone.closest(grid.position(grid.voxel(index)), BORDER_MM + 1e-3).is_some())
    });
    // With an empty prediction there are no distances, and JSON gives their measures as null.
    let scores = json!({
        "dice": dice(&found, &expected, |_| true),
        "border_dice": border,
        "hd95_mm": hd95,
        "hausdorff_mm": distances.last(),
        "mean_surface_distance_mm": distances.iter().copied().map(f64::from).sum::<f64>() / count,
        "surface_dice": distances.partition_point(|&mm| mm <= voxel_mm + 1e-3) as f64 / count,
    });
    Ok(format!("{scores:#}\n"))
}
