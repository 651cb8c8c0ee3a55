//! Puts a CT whose values are shifted or scaled, as a cone-beam scanner's are, back into Hounsfield units.

use super::{Finding, Stored};
use crate::volume::Volume;

const AIR_HU: f32 = -1000.0;
/// The median of a head's brain, muscle and fat.
const TISSUE_HU: f32 = 30.0;
/// A scanner that is calibrated reads air and soft tissue within these.
const TRUE_AIR_HU: std::ops::Range<f32> = -1100.0..-900.0;
const TRUE_TISSUE_HU: std::ops::Range<f32> = -70.0..120.0;
/// The softer half of a CT's tissue spans less than this, even when it is cupped. An MRI's spans far more.
const WIDEST_TISSUE_HU: f32 = 240.0;
/// The densest fiftieth of a head is bone.
const LEAST_BONE_HU: f32 = 350.0;
/// A picture that was saved through a display window has more than this share of its tissue at its top value.
const MOST_CLIPPED: f32 = 0.02;

/// The values that a scan gives air and soft tissue.
#[derive(Debug, Clone, Copy)]
pub struct Calibration {
    air: f32,
    tissue: f32,
}

fn quantile(sorted: &[f32], share: f32) -> Option<f32> {
    sorted.get((share * sorted.len() as f32) as usize).copied()
}

fn within(sorted: &[f32], range: std::ops::Range<f32>) -> &[f32] {
    &sorted[sorted.partition_point(|&value| value < range.start)..sorted.partition_point(|&value| value < range.end)]
}

/// Whether at least one value in 200 lies in a range.
fn is_common(sorted: &[f32], range: std::ops::Range<f32>) -> bool {
    200 * within(sorted, range).len() >= sorted.len()
}

impl Calibration {
    pub fn hu(self, value: f32) -> f32 {
        AIR_HU + (value - self.air) * (TISSUE_HU - AIR_HU) / (self.tissue - self.air)
    }

    /// Parts the values in two, each about its own median, and accepts that if the upper ones look like a head in a CT.
    fn fitted(sorted: &[f32]) -> Option<Self> {
        const ROUNDS: usize = 8;
        let mut fit = Self { air: quantile(sorted, 0.25)?, tissue: quantile(sorted, 0.95)? };
        let mut head = sorted;
        for _ in 0..ROUNDS {
            let air;
            (air, head) = sorted.split_at(sorted.partition_point(|&value| value < (fit.air + fit.tissue) / 2.0));
            fit = Self { air: quantile(air, 0.5)?, tissue: quantile(head, 0.5)? };
        }
        let hu = |share: f32| quantile(head, share).map(|value| fit.hu(value));
        let is_clipped = quantile(head, 1.0 - MOST_CLIPPED) == head.last().copied();
        (hu(0.6)? - hu(0.15)? < WIDEST_TISSUE_HU && hu(0.98)? > LEAST_BONE_HU && !is_clipped).then_some(fit)
    }

    /// `None` where the values are Hounsfield units as they stand.
    pub fn of<T: Stored>(volume: &Volume<T>) -> Result<Option<Self>, Finding> {
        // A prime stride meets every column.
        let sample = volume.values.iter().step_by(volume.values.len() / 100_003 + 1);
        let mut sorted: Vec<f32> = sample.map(|&value| value.into()).filter(|value: &f32| value.is_finite()).collect();
        sorted.sort_by(f32::total_cmp);
        let tissue = quantile(within(&sorted, -300.0..400.0), 0.5);
        if is_common(&sorted, TRUE_AIR_HU) && tissue.is_none_or(|tissue| TRUE_TISSUE_HU.contains(&tissue)) {
            return Ok(None);
        }
        match Self::fitted(&sorted) {
            Some(fit) => Ok(Some(fit)),
            None if is_common(&sorted, -1150.0..-700.0) => Ok(None),
            None => {
                let [lowest, highest] = [sorted.first(), sorted.last()].map(|end| end.copied().unwrap_or(f32::NAN));
                Err(Finding::NotHounsfield { lowest, highest })
            }
        }
    }

    pub fn finding(self) -> Finding {
        Finding::Calibrated { air: self.air, tissue: self.tissue }
    }
}
