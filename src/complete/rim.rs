//! The rim network. On the chart, it gives back what the wall round a hole has lost to a slanted cut or to healing, and says
//! how sure it is. Bone that lies off the contour, such as a sunken fragment, is as unsure as no bone.

use super::SurfaceModel;
use super::chart::{self, Chart, Vault};
use crate::nn::{Engine, Network, Request, RunError};
use crate::progress::Progress;
use crate::volume::Volume;

/// The trend of the sound wall is followed at each of these blurs in turn.
const TREND_PIXELS: [f32; 3] = [10.0, 4.0, 2.0];
/// The trend fades where a blur meets under this share of sound wall.
const FADING_SHARE: f32 = 0.02;
/// The inputs' units, and how many of them an input can show.
const USUAL_DEPARTURE_MM: f32 = 1.5;
const USUAL_WALL_MM: f32 = 6.0;
const MOST_UNITS: f32 = 4.0;
/// The network adds this to every error that it states.
const LEAST_ERROR_MM: f32 = 0.03;
/// A ray whose outer table is less sure than this, and its thickness than twice this, counts as part of the hole.
const UNSURE_MM: f32 = 0.2;
/// The blurs that give how far past the untrusted rays a healed edge may reach, some 16 mm, and a jump mislead, half that.
const HEALED_PIXELS: f32 = 5.0;
const JUMP_PIXELS: f32 = 2.5;

/// What keeps a chart in and near the `untrusted` rays, and makes it zero elsewhere.
fn kept_near(untrusted: &Chart, sigma_pixels: f32) -> impl Fn(&Chart) -> Chart {
    let nearness = chart::blurred(untrusted.clone(), sigma_pixels);
    move |chart| chart.zip(&nearness, |value, share| if share > 0.05 { value } else { 0.0 })
}

/// A smooth chart that follows the sound rays, and goes on a little way beyond them.
fn trend(measured: &Chart, mean: &Chart, is_sound: &Volume<bool>) -> Chart {
    let mut estimate = mean.clone();
    for sigma in TREND_PIXELS {
        let unexplained = measured.zip(&estimate, |own, estimate| own - estimate);
        let sums = chart::blurred(unexplained.zip(is_sound, |mm, is_sound| if is_sound { mm } else { 0.0 }), sigma);
        let shares = chart::blurred(is_sound.map(f32::from), sigma);
        estimate.update(|ray, mm| mm + sums[ray] / (shares[ray] + FADING_SHARE));
    }
    estimate
}

/// The measured wall, beside the one that the sound bone nearby suggests.
pub fn rim_inputs(measured: &Vault, untrusted: &Chart, mean: &Vault) -> [Chart; 8] {
    let has_wall = measured.outer.map(f32::is_finite);
    let is_sound = has_wall.zip(untrusted, |has_wall, untrusted| has_wall && untrusted == 0.0);
    let expected = Vault {
        outer: trend(&measured.outer, &mean.outer, &is_sound),
        thickness: trend(&measured.thickness, &mean.thickness, &is_sound),
    };
    let departure = |own: f32, expected: f32| ((own - expected) / USUAL_DEPARTURE_MM).clamp(-MOST_UNITS, MOST_UNITS);
    let wall = |mm: f32| (mm / USUAL_WALL_MM).min(MOST_UNITS);
    let where_measured = |chart: Chart| chart.zip(&has_wall, |value, has_wall| if has_wall { value } else { 0.0 });
    [
        where_measured(measured.outer.zip(&expected.outer, departure)),
        where_measured(measured.inner().zip(&expected.inner(), departure)),
        where_measured(measured.thickness.zip(&expected.thickness, |own, expected| (own / expected.max(1.0)).min(2.0))),
        where_measured(measured.thickness.map(wall)),
        expected.thickness.map(wall),
        mean.thickness.map(wall),
        has_wall.map(f32::from),
        untrusted.clone(),
    ]
}

/// What is known of a vault with a hole.
pub struct Rim {
    /// NaN where a ray meets no wall.
    pub vault: Vault,
    /// The mean errors of its two charts, which are zero where the wall is as it was measured.
    pub errors_mm: Vault,
    /// One in the rays that say nothing of the wall.
    pub hole: Chart,
}

impl Rim {
    /// `untrusted` is one in the rays through and beside a hole.
    pub(super) fn restore(
        network: &Network,
        measured: &Vault,
        untrusted: &Chart,
        surface: &SurfaceModel,
        engine: &Engine,
        progress: &Progress,
    ) -> Result<Self, RunError> {
        let inputs = rim_inputs(measured, untrusted, &surface.mean());
        let outputs = engine.run(network, Request::new(&inputs, "Restoring the rim", progress))?;
        if outputs[0].grid.size != untrusted.grid.size {
            return Err(RunError::Shape("its output is not the size of its input".into()));
        }
        let in_reach = kept_near(untrusted, HEALED_PIXELS);
        let with_gain = |measured: &Chart, gain: &Chart| measured.zip(&in_reach(gain), |mm, gain| mm + gain);
        let vault = Vault {
            outer: with_gain(&measured.outer, &outputs[0]),
            thickness: with_gain(&measured.thickness, &outputs[1]),
        };
        let errors = |logarithms: &Chart| in_reach(&logarithms.map(|log| (log.exp() - LEAST_ERROR_MM).max(0.0)));
        let errors_mm = Vault { outer: errors(&outputs[2]), thickness: errors(&outputs[3]) };
        let hole = Volume::from_voxels(untrusted.grid, |ray| {
            let is_unsure = errors_mm.outer[ray] > UNSURE_MM && errors_mm.thickness[ray] > 2.0 * UNSURE_MM;
            if measured.outer[ray].is_finite() { f32::from(is_unsure) } else { untrusted[ray] }
        });
        // Where there is no simple wall, neighbouring rays jump from one sheet of bone to another. That counts as an error, or
        // the jumps would be taken for a slope.
        let jump_mm = |ray| (surface.irregularity_mm(ray) - SurfaceModel::SIMPLE_WALL_MM).max(0.0);
        let jumps_mm = kept_near(untrusted, JUMP_PIXELS)(&chart::from_fn(jump_mm));
        let with_jumps = |errors_mm: &Chart| errors_mm.zip(&jumps_mm, |own, jump| own + jump);
        let errors_mm = Vault { outer: with_jumps(&errors_mm.outer), thickness: with_jumps(&errors_mm.thickness) };
        Ok(Self { vault, errors_mm, hole })
    }
}
