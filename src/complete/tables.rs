//! The tables network. It sees the whole head on the chart, corrects both tables of the surface model's proposal, and says
//! how sure it is of the outer one.

use super::chart::{self, Chart, Vault};
use crate::nn::{Engine, Model, ModelError, Network, Request, RunError};
use crate::progress::Progress;
use crate::volume::Volume;

/// The usual departures of the outer radius and the thickness from the mean, and how many of them an input can show.
const USUAL_OUTER_MM: f32 = 4.0;
const USUAL_THICKNESS_MM: f32 = 2.0;
const MOST_DEPARTURE: f32 = 4.0;
/// A wall that lies further than this from the proposal says no more about it.
const MOST_RESIDUAL_MM: f32 = 3.0;
/// Brings the mean thickness to the size of the other inputs.
const THICK_WALL_MM: f32 = 10.0;

/// What is known of a vault with a hole.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// NaN where a ray meets no wall.
    pub measured: &'a Vault,
    /// One in the rays across which the surface model has continued the vault.
    pub hole: &'a Chart,
    pub proposal: &'a Vault,
    pub mean: &'a Vault,
}

impl Evidence<'_> {
    /// Six charts of the patient, their mirror images, and four that say where on the vault a pixel is.
    pub fn inputs(&self) -> Vec<Chart> {
        let has_wall = self.measured.outer.zip(self.hole, |mm, hole| mm.is_finite() && hole == 0.0);
        let best = |measured: &Chart, proposed: &Chart| {
            Volume::from_voxels(has_wall.grid, |ray| if has_wall[ray] { measured[ray] } else { proposed[ray] })
        };
        let best = Vault {
            outer: best(&self.measured.outer, &self.proposal.outer),
            thickness: best(&self.measured.thickness, &self.proposal.thickness),
        };
        let departure =
            |usual_mm: f32| move |own: f32, mean: f32| ((own - mean) / usual_mm).clamp(-MOST_DEPARTURE, MOST_DEPARTURE);
        let residual = |own: f32, proposed: f32| (own - proposed).clamp(-MOST_RESIDUAL_MM, MOST_RESIDUAL_MM);
        let own = [
            best.outer.zip(&self.mean.outer, departure(USUAL_OUTER_MM)),
            best.thickness.zip(&self.mean.thickness, departure(USUAL_THICKNESS_MM)),
            best.outer.zip(&self.proposal.outer, residual),
            best.inner().zip(&self.proposal.inner(), residual),
            has_wall.map(f32::from),
            self.hole.clone(),
        ];
        let mirrored = own.each_ref().map(chart::flipped);
        let directions = [0, 1, 2].map(|axis| chart::from_fn(|ray| ray[axis]));
        let usual_wall = self.mean.thickness.map(|mm| mm / THICK_WALL_MM);
        own.into_iter().chain(mirrored).chain(directions).chain([usual_wall]).collect()
    }
}

/// The factor on the network's band. A skull that has lost most of its top is posed lower than the generated ones that the
/// network has seen, and errs by more than it expects. The figures were chosen on the validation skulls.
fn widening(hole: &Chart) -> f32 {
    /// The top of the vault lies over this sine of elevation.
    const TOP_FROM_SINE: f32 = 0.3;
    /// The shares of the top from which the band widens, and at which it is widest.
    const LOST_SHARES: [f32; 2] = [0.5, 0.8];
    const WIDEST: f32 = 1.75;
    let top: Vec<f32> =
        chart::spiral(2000).filter(|ray| ray.z > TOP_FROM_SINE).map(|ray| chart::value(hole, ray)).collect();
    let lost_share = top.iter().sum::<f32>() / top.len() as f32;
    let [from, to] = LOST_SHARES;
    1.0 + (WIDEST - 1.0) * ((lost_share - from) / (to - from)).clamp(0.0, 1.0)
}

pub struct Corrected {
    pub vault: Vault,
    /// Half the width of the band that holds the true outer table nine times in ten.
    pub band_mm: Chart,
}

pub struct Tables {
    pub network: Network,
}

impl Tables {
    pub fn load(model: &Model) -> Result<Self, ModelError> {
        Ok(Self { network: model.network("tables.onnx", 2, [16, 3])? })
    }

    pub fn correct(&self, evidence: Evidence, engine: &Engine, progress: &Progress) -> Result<Corrected, RunError> {
        let inputs = evidence.inputs();
        let outputs = engine.run(&self.network, Request::new(&inputs, "Continuing the vault", progress))?;
        let (outer_rise, inner_rise, log_band) = (&outputs[0], &outputs[1], &outputs[2]);
        if outer_rise.grid.size != evidence.hole.grid.size {
            return Err(RunError::Shape("its output is not the size of its input".into()));
        }
        let outer = evidence.proposal.outer.zip(outer_rise, |radius, rise| radius + rise);
        let inner = evidence.proposal.inner().zip(inner_rise, |radius, rise| radius + rise);
        let thickness = outer.zip(&inner, |outer, inner| outer - inner);
        let widening = widening(evidence.hole);
        Ok(Corrected { vault: Vault { outer, thickness }, band_mm: log_band.map(|log| widening * log.exp()) })
    }
}
