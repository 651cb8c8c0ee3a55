//! The two-stage method of Bayat et al.: a 3D network completes the shrunken skull, and a 2D network enlarges each slice.

use serde::Deserialize;

use super::chart::Chart;
use super::{Bone, CompletionError, Method, Pose};
use crate::nn::{Engine, Model, ModelError, Network, Request};
use crate::progress::Progress;
use crate::segment::Skull;
use crate::volume::{Field, Grid, Volume};

#[derive(Deserialize)]
struct Settings {
    /// The coarse grid, whose middle lies `raise_mm` over the atlas frame's origin.
    size: [usize; 3],
    spacing_mm: f32,
    raise_mm: f32,
    /// How many fine slices there are to a coarse one.
    enlargement: f32,
}

pub struct Bayat {
    settings: Settings,
    shape: Network,
    upsampler: Network,
}

impl Bayat {
    pub fn load(model: &Model) -> Result<Self, ModelError> {
        let settings: Settings = model.settings()?;
        if !settings.size.iter().all(|n| (8..=256).contains(n))
            || !(0.5..=8.0).contains(&settings.spacing_mm)
            || !(1.0..=4.0).contains(&settings.enlargement)
        {
            return Err(
                model.invalid("size must be from 8 to 256, spacing_mm from 0.5 to 8, and enlargement from 1 to 4")
            );
        }
        Ok(Self {
            settings,
            shape: model.network("coarse.onnx", 3, [1, 1])?,
            upsampler: model.network("upsampler.onnx", 2, [2, 1])?,
        })
    }
}

impl Method for Bayat {
    fn networks(&self) -> Vec<&Network> {
        vec![&self.shape, &self.upsampler]
    }

    fn predict(
        &self,
        skull: &Skull,
        pose: &Pose,
        _outlined: &Chart,
        engine: &Engine,
        progress: &Progress,
    ) -> Result<Option<Bone>, CompletionError> {
        let Settings { size, spacing_mm, raise_mm, enlargement } = self.settings;
        let mut coarse = Grid::centred(size, spacing_mm);
        coarse.origin.z += raise_mm;
        let completed = engine
            .run(&self.shape, Request::new(&[pose.occupancy(&skull.field, coarse)], "Completing the skull", progress))?
            .swap_remove(0);

        let mut slices = coarse;
        slices.size[2] = (size[2] as f32 * enlargement) as usize;
        slices.steps[(2, 2)] /= enlargement;
        slices.origin.z -= (spacing_mm - slices.steps[(2, 2)]) / 2.0;
        // The coarse slices are twice as far apart as the paper's, so the matching one is interpolated.
        let inputs = [completed.resample(slices, 0.0), pose.occupancy(&skull.field, slices)];
        let fine = engine.run(&self.upsampler, Request::new(&inputs, "Refining each slice", progress))?.swap_remove(0);

        // The output is all but binary, so the surface lies halfway between voxel centres.
        let grid = fine.grid.transformed(&pose.lps_from_atlas);
        let whole = Volume { grid, ..fine.map(|share| (0.5 - share) * spacing_mm / enlargement) }
            .blurred(0.5 * spacing_mm / enlargement);
        let missing = whole.zip(&skull.field.resample(grid, Field::OUTSIDE_MM), |whole, bone| whole.max(-bone));
        Ok(Some(Bone { whole, missing, uncertainty: None }))
    }
}
