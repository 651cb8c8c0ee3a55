//! The soft tissue round a repair: the scalp that must close over a part, and the brain that must fit under it.

mod cavity;
mod cover;
mod skin;

pub use cavity::Cavity;
pub use cover::Cover;
pub use skin::{repaired_skin, skin_surface};

use crate::complete::Pose;
use crate::complete::chart::{Chart, SPHERE_MM};
use crate::region::dome::Dome;
use crate::region::sheet;
use crate::segment::Skull;
use crate::volume::{Field, Vector, Volume};

/// Halfway between air and the fat under the skin.
const SKIN_HU: f32 = -500.0;
const STEP_MM: f32 = 0.5;

/// The scalp as it is today.
pub struct Scalp {
    dome: Dome,
    /// The radii of the skin, and of the outer table where there is one.
    skin: Chart,
    bone: Chart,
    /// Along the ray, from the skin to the bone.
    over_bone: Chart,
    /// The same where there is no bone, as far as a layer of fat shows where the scalp ends.
    over_opening: Chart,
}

/// Where a ray leaves the head, past `from_mm`. A bubble, or a fold of the ear, is not the outside.
fn skin_along(hu: impl Fn(f32) -> f32, from_mm: f32) -> Option<f32> {
    const FURTHEST_MM: f32 = 135.0;
    const AIR_BEYOND_MM: [f32; 3] = [1.5, 3.0, 4.5];
    let mut radii = (0..).map(|step| from_mm + step as f32 * STEP_MM).take_while(|&mm| mm < FURTHEST_MM);
    let leaves = |&mm: &f32| {
        hu(mm + STEP_MM) < SKIN_HU && hu(mm) >= SKIN_HU && AIR_BEYOND_MM.iter().all(|beyond| hu(mm + beyond) < SKIN_HU)
    };
    let inside = radii.find(leaves)?;
    Some(inside + STEP_MM * (hu(inside) - SKIN_HU) / (hu(inside) - hu(inside + STEP_MM)))
}

/// From the skin to just under the deepest fat. No fat lies within the skull.
fn depth_of_fat(hu: impl Fn(f32) -> f32, skin_mm: f32) -> Option<f32> {
    const FAT_HU: std::ops::Range<f32> = -200.0..-20.0;
    /// Nearer to the skin, the air outside blurs in and reads as fat.
    const SHALLOWEST_MM: f32 = 2.0;
    const DEEPEST_MM: f32 = 14.0;
    const GALEA_MM: f32 = 1.0;
    let depths = (0..).map(|step| DEEPEST_MM - step as f32 * STEP_MM);
    depths.take_while(|&mm| mm >= SHALLOWEST_MM).find(|mm| FAT_HU.contains(&hu(skin_mm - mm))).map(|mm| mm + GALEA_MM)
}

/// Leaves out the tissue that is too thick to be scalp, or stands out of the scalp around it.
fn without_ears(thickness: &Chart) -> Chart {
    const THICKEST_MM: f32 = 24.0;
    const PROUD_MM: f32 = 3.0;
    const AROUND_MM: f32 = 12.0;
    let scalp = thickness.map(|mm| if mm < THICKEST_MM { mm } else { f32::NAN });
    let around = sheet::fitted(&scalp, AROUND_MM / SPHERE_MM);
    scalp.zip(&around, |own, around| if own < around + PROUD_MM { own } else { f32::NAN })
}

impl Scalp {
    /// `skull` is as it was scanned.
    pub fn of(hu: &Volume<i16>, skull: &Skull, pose: &Pose) -> Self {
        /// No flap sinks nearer than this to the vault's centre.
        const DEEPEST_MM: f32 = 30.0;
        let dome = Dome::of(pose);
        // Where the scan ends, so does what is known: tissue goes on, and the ray finds no skin.
        let hu = hu.sampler(0.0);
        let along = |ray: Vector| move |mm: f32| hu(dome.along(ray, mm));
        let bone = dome.outer_table(skull.field.sampler(Field::OUTSIDE_MM));
        let skin = dome.chart(|ray| skin_along(along(ray), dome.value(&bone, ray).unwrap_or(DEEPEST_MM)));
        let over_bone = without_ears(&skin.zip(&bone, |skin, bone| skin - bone));
        let over_opening = dome.chart(|ray| match dome.value(&bone, ray) {
            Some(_) => None,
            None => depth_of_fat(along(ray), dome.value(&skin, ray)?),
        });
        Self { dome, skin, bone, over_bone, over_opening }
    }
}
