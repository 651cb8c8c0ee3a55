//! The vault as it is known once the fine network has restored the rim of a hole, which leaves a smaller hole to span.

use super::chart::{Chart, Vault};
use crate::volume::Volume;

/// A restored inner table this near the bone's own is that table. The restoration can only add to the bone, so its noise
/// would thicken the rim, and with it all that is continued from the rim.
const SAME_INNER_MM: f32 = 0.8;
/// The outer table is always the restored one: in a CT it rounds off towards the hole, which would flatten the contour.
const SAME_OUTER_MM: f32 = 0.0;

pub struct Rim {
    pub vault: Vault,
    /// One in the rays that still have no wall.
    pub hole: Chart,
}

impl Rim {
    /// `restored` is the wall of the bone and its restoration together, in the rays at which `untrusted` is one.
    pub fn of(measured: &Vault, restored: &Vault, untrusted: &Chart) -> Self {
        let table = |measured: &Chart, restored: &Chart, same_mm: f32| {
            Volume::from_voxels(untrusted.grid, |ray| {
                let is_own = untrusted[ray] == 0.0 || (measured[ray] - restored[ray]).abs() < same_mm;
                if is_own { measured[ray] } else { restored[ray] }
            })
        };
        let outer = table(&measured.outer, &restored.outer, SAME_OUTER_MM);
        let inner = table(&measured.inner(), &restored.inner(), SAME_INNER_MM);
        let has_own_bone = |ray| (measured.outer[ray] - restored.outer[ray]).abs() < restored.thickness[ray];
        Self {
            vault: Vault { thickness: outer.zip(&inner, |outer, inner| outer - inner), outer },
            hole: Volume::from_voxels(untrusted.grid, |ray| if has_own_bone(ray) { 0.0 } else { untrusted[ray] }),
        }
    }
}
