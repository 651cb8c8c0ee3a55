//! The surface model: measures the vault that is there, and continues both of its tables across a hole.

use std::collections::HashMap;

use super::chart::{self, Chart, Vault};
use super::process::{Process, charts};
use super::rays::{Edge, Rays};
use super::{CompletionError, Pose, Rim};
use crate::nn::{Array, Model, ModelError};
use crate::segment::Skull;
use crate::volume::{Field, Vector};

/// From the outer table's standard deviation to the band that holds it nine times in ten, by cross-validation.
///
/// A normal distribution's factor of 1.65 holds in a small hole. Across a large one the errors have longer tails.
fn nine_in_ten(spread_mm: f32) -> f32 {
    spread_mm * (2.1 * spread_mm.powf(0.15)).min(2.3)
}

/// A vault that is continued across a hole.
pub struct Span {
    pub vault: Vault,
    /// Half the width of the band that holds the true outer table nine times in ten.
    pub band_mm: Chart,
}

pub struct SurfaceModel {
    /// The mean skull's radius along each ray, near which a wall is looked for.
    pub radii: Chart,
    irregularity_mm: Chart,
    outer: Process,
    thickness: Process,
}

impl SurfaceModel {
    /// Past this [`Self::irregularity_mm`] there is no simple wall.
    pub const SIMPLE_WALL_MM: f32 = 0.65;

    pub fn load(model: &Model, arrays: &HashMap<String, Array>) -> Result<Self, ModelError> {
        let lacks = |what: &str| model.invalid(format!("shape.onnx has no valid {what}"));
        let chart = |name: &str| arrays.get(name).and_then(charts).and_then(|mut charts| charts.pop());
        let process = |quantity| Process::of(arrays, quantity).ok_or_else(|| lacks(quantity));
        Ok(Self {
            radii: chart("radii").filter(|radii| radii.grid.size[0] == chart::SIZE).ok_or_else(|| lacks("radii"))?,
            irregularity_mm: chart("irregularity").ok_or_else(|| lacks("irregularity"))?,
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
        chart::value(&self.irregularity_mm, direction)
    }

    pub fn mean(&self) -> Vault {
        Vault { outer: self.outer.mean.clone(), thickness: self.thickness.mean.clone() }
    }

    /// The vault in and near the rays at which `untrusted` is one, going by the other rays alone.
    pub fn propose(&self, measured: &Vault, untrusted: &Chart) -> Result<Vault, CompletionError> {
        let rays = Rays::around(untrusted, &measured.outer, Edge::Loose);
        let mean = |process: &Process, measured: &Chart| Some(process.condition(measured, None, &rays)?.mean());
        let (outer, thickness) =
            rayon::join(|| mean(&self.outer, &measured.outer), || mean(&self.thickness, &measured.thickness));
        outer.zip(thickness).map(|(outer, thickness)| Vault { outer, thickness }).ok_or(CompletionError::Surface)
    }

    /// The same from a restored rim, which gives a closer fit.
    pub fn span(&self, rim: &Rim) -> Result<Span, CompletionError> {
        let rays = Rays::around(&rim.hole, &rim.vault.outer, Edge::Exact);
        let (vault, errors_mm) = (&rim.vault, &rim.errors_mm);
        let outer = || {
            let fit = self.outer.condition(&vault.outer, Some(&errors_mm.outer), &rays)?;
            Some((fit.mean(), fit.spread()))
        };
        let thickness = || Some(self.thickness.condition(&vault.thickness, Some(&errors_mm.thickness), &rays)?.mean());
        let (Some((outer, spread)), Some(thickness)) = rayon::join(outer, thickness) else {
            return Err(CompletionError::Surface);
        };
        Ok(Span { vault: Vault { outer, thickness }, band_mm: spread.map(nine_in_ten) })
    }
}
