//! The surface model: measures the vault that is there, and continues both of its tables across a hole.

use std::collections::HashMap;

use super::chart::{self, Chart, Vault};
use super::process::{Detail, Process, Rays};
use super::{CompletionError, Pose};
use crate::nn::{Array, Model, ModelError};
use crate::segment::Skull;
use crate::volume::{Field, Vector, Volume};

pub struct SurfaceModel {
    /// The mean skull's radius along each ray, near which a wall is looked for.
    pub radii: Chart,
    outer: Process,
    thickness: Process,
}

impl SurfaceModel {
    pub fn load(model: &Model, arrays: &HashMap<String, Array>) -> Result<Self, ModelError> {
        let lacks = |what: &str| model.invalid(format!("shape.onnx has no valid {what}"));
        let radii = arrays.get("radii").filter(|array| array.dims == [chart::SIZE; 2]).ok_or_else(|| lacks("radii"))?;
        let process = |quantity| Process::of(arrays, quantity).ok_or_else(|| lacks(quantity));
        Ok(Self {
            radii: Volume { grid: chart::grid(chart::SIZE), values: radii.values.clone() },
            outer: process("outer")?,
            thickness: process("thickness")?,
        })
    }

    pub fn measure(&self, skull: &Skull, pose: &Pose) -> Vault {
        let bone = skull.field.sampler(Field::OUTSIDE_MM);
        Vault::measure(bone, &skull.view, &pose.lps_from_atlas, &self.radii)
    }

    /// How unpredictable the wall's thickness is in a direction of the atlas frame. It is large where the vault is no
    /// simple wall: at the brow, the orbits and the base.
    pub fn irregularity_mm(&self, direction: Vector) -> f32 {
        chart::value(&self.thickness.noise, direction).sqrt()
    }

    pub fn mean(&self) -> Vault {
        Vault { outer: self.outer.mean.clone(), thickness: self.thickness.mean.clone() }
    }

    /// The vault in and near the rays at which `hole` is one.
    pub fn propose(&self, measured: &Vault, hole: &Chart, detail: Detail) -> Result<Vault, CompletionError> {
        let rays = Rays::around(hole, &measured.outer, detail);
        let (outer, thickness) = rayon::join(
            || self.outer.condition(&measured.outer, &rays),
            || self.thickness.condition(&measured.thickness, &rays),
        );
        outer.zip(thickness).map(|(outer, thickness)| Vault { outer, thickness }).ok_or(CompletionError::Surface)
    }
}
