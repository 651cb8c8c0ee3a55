//! The vault as it is known once the fine network has restored the rim of a hole, which leaves a smaller hole to span.

use super::chart::{Chart, Vault};
use crate::volume::Volume;

pub struct Rim {
    pub vault: Vault,
    /// One in the rays that still have no wall.
    pub hole: Chart,
}

impl Rim {
    /// `restored` is the wall of the bone and its restoration together, in the rays at which `untrusted` is one.
    pub fn of(measured: &Vault, restored: &Vault, untrusted: &Chart) -> Self {
        let best = |restored: &Chart, measured: &Chart| {
            Volume::from_voxels(untrusted.grid, |ray| if untrusted[ray] > 0.0 { restored[ray] } else { measured[ray] })
        };
        let has_own_bone = |ray| (measured.outer[ray] - restored.outer[ray]).abs() < restored.thickness[ray];
        Self {
            vault: Vault {
                outer: best(&restored.outer, &measured.outer),
                thickness: best(&restored.thickness, &measured.thickness),
            },
            hole: Volume::from_voxels(untrusted.grid, |ray| if has_own_bone(ray) { 0.0 } else { untrusted[ray] }),
        }
    }
}
