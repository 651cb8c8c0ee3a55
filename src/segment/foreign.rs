//! What is in the head and is neither bone nor soft tissue.

use super::Maps;
use crate::volume::Voxel;

/// Denser than enamel, and under the 3071 at which most scanners saturate.
const METAL_HU: i16 = 2900;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Foreign {
    /// Mesh, plates, screws and clips.
    Metal = 1,
    /// Cement, and other old implants.
    Cement = 2,
}

impl Foreign {
    /// The code in [`Maps::foreign`] for a network's two logits.
    pub(super) fn code(metal: f32, cement: f32) -> u8 {
        if metal.max(cement) <= 0.0 {
            0
        } else if metal > cement {
            Self::Metal as u8
        } else {
            Self::Cement as u8
        }
    }
}

impl Maps {
    /// What a voxel holds, if the cut does not make it bone.
    pub fn foreign_at(&self, voxel: Voxel) -> Option<Foreign> {
        let code = self.foreign.as_ref().map_or(0, |codes| codes[voxel]);
        if code == Foreign::Metal as u8 || self.hu[voxel] > METAL_HU {
            Some(Foreign::Metal)
        } else {
            (code == Foreign::Cement as u8).then_some(Foreign::Cement)
        }
    }
}
