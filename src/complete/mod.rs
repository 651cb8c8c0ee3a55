//! From the skull to its missing bone. A method predicts it; pose finding and clean-up are shared.

mod bayat;
pub mod chart;
mod clean;
mod pose;
mod process;
mod rays;
mod rim;
mod surface;
mod terms;
mod vault;

use std::sync::Arc;

use crate::nn::{Engine, Model, ModelError, Network, RunError};
use crate::progress::{Cancelled, Progress};
use crate::segment::Skull;
use crate::volume::{Field, Point};
use chart::Chart;
pub use clean::{Defect, MAX_RADIUS_MM, Side};
pub use pose::Pose;
pub use rim::{Rim, rim_inputs};
use serde::{Deserialize, Serialize};
pub use surface::SurfaceModel;
pub use vault::{coarse_inputs, fine_inputs};

/// No training skull is above 0.25. A large defect and a short field of view each add to that.
const WORST_MISFIT: f32 = 0.62;
/// From an infant's head to well past the largest adult's.
const SCALES: std::ops::Range<f32> = 0.6..1.35;

#[derive(Debug, thiserror::Error)]
pub enum CompletionError {
    #[error("The bone does not have the shape of a skull, or too little of the vault was scanned.")]
    NotASkull,
    #[error(
        "The skull is {0:.1} times an adult's size, a size that no head has: check the file's voxel size and units."
    )]
    Size(f32),
    #[error(
        "No head has these proportions: {along}, the skull is {factor:.1} times what its other sizes call for. Check the file's voxel spacing."
    )]
    Proportions { factor: f32, along: &'static str },
    #[error("The surface model cannot be fitted to this skull.")]
    Surface,
    #[error(transparent)]
    Run(#[from] RunError),
}

impl From<Cancelled> for CompletionError {
    fn from(cancelled: Cancelled) -> Self {
        Self::Run(cancelled.into())
    }
}

/// A method's answer, in a box around the defects, before any clean-up.
#[derive(Debug, Clone, PartialEq)]
pub struct Bone {
    /// The skull with its defects filled. It holds only in and near `missing`.
    pub whole: Field,
    pub missing: Field,
    /// Half the width of the band that holds the true outer surface nine times in ten, in the atlas frame's millimetres.
    pub uncertainty: Option<Chart>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    pub pose: Pose,
    /// `None` where nothing is missing.
    pub bone: Option<Bone>,
    pub cleaning: Cleaning,
}

/// A model's own clean-up.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Cleaning {
    /// Of the erosion and the dilation, unless the user sets another.
    pub radius_mm: f32,
    pub largest_only: bool,
}

trait Method: Send + Sync {
    fn networks(&self) -> Vec<&Network>;

    /// `outlined` is one in the rays that regions enclose. A method may restore those even where it finds no hole.
    fn predict(
        &self,
        skull: &Skull,
        pose: &Pose,
        outlined: &Chart,
        engine: &Engine,
        progress: &Progress,
    ) -> Result<Option<Bone>, CompletionError>;
}

pub struct Completer {
    pub model: Model,
    landmarks: Vec<Point>,
    cleaning: Cleaning,
    method: Box<dyn Method>,
    /// Says where the wall should be, whichever method shapes the bone.
    pub surface: Arc<SurfaceModel>,
}

impl Completer {
    pub fn load(model: Model) -> Result<Self, ModelError> {
        let arrays = model.arrays("shape.onnx")?;
        let landmarks = arrays.get("landmarks").filter(|array| matches!(array.dims[..], [(100..), 3]));
        let landmarks = landmarks
            .ok_or_else(|| model.invalid("shape.onnx has no landmarks"))?
            .values
            .as_chunks()
            .0
            .iter()
            .map(|&at| at.into())
            .collect();
        let (method, surface): (Box<dyn Method>, _) = match &*model.manifest.method {
            "vault" => {
                let surface = Arc::new(SurfaceModel::load(&model, &arrays)?);
                (Box::new(vault::VaultMethod::load(&model, &arrays, surface.clone())?), surface)
            }
            "bayat" => (Box::new(bayat::Bayat::load(&model)?), Self::load(Model::open("vault".as_ref())?)?.surface),
            other => return Err(model.invalid(format!("its method is {other}, and completion knows vault and bayat"))),
        };
        let cleaning: Cleaning = model.settings()?;
        if !(0.0..=clean::MAX_RADIUS_MM).contains(&cleaning.radius_mm) {
            return Err(model.invalid(format!("radius_mm must be from 0 to {}", clean::MAX_RADIUS_MM)));
        }
        Ok(Self { landmarks, cleaning, method, surface, model })
    }

    pub fn networks(&self) -> Vec<&Network> {
        self.method.networks()
    }

    pub fn pose(&self, skull: &Skull) -> Result<Pose, CompletionError> {
        let pose = Pose::of(skull, &self.landmarks)?;
        if pose.misfit.is_nan() || pose.misfit > WORST_MISFIT {
            return Err(CompletionError::NotASkull);
        } else if !SCALES.contains(&pose.scale) {
            return Err(CompletionError::Size(pose.scale));
        }
        Ok(pose)
    }

    /// Finds the skull's pose, and whatever bone is missing from it.
    pub fn predict(&self, skull: &Skull, engine: &Engine, progress: &Progress) -> Result<Prediction, CompletionError> {
        progress.report("Finding the skull's pose", 0.0)?;
        self.restore(skull, self.pose(skull)?, &chart::from_fn(|_| 0.0), engine, progress)
    }

    /// The same for a skull whose pose is known, and whose bone is missing in the rays at which `outlined` is one.
    pub fn restore(
        &self,
        skull: &Skull,
        pose: Pose,
        outlined: &Chart,
        engine: &Engine,
        progress: &Progress,
    ) -> Result<Prediction, CompletionError> {
        let bone = self.method.predict(skull, &pose, outlined, engine, progress)?;
        Ok(Prediction { bone, pose, cleaning: self.cleaning })
    }
}
