//! A DICOM segmentation: a frame for each segment in each slice that it touches, and none for the other slices.

use std::collections::BTreeMap;

use super::frame::Frame;
use super::series::Series;
use super::store::Store;
use crate::io::labels::{LabelMap, Segment};
use crate::io::samples::{MAX_VOXELS, within_limits};
use crate::io::{Finding, Orientation, ScanError, orientation};
use crate::progress::Progress;
use crate::volume::{Grid, Volume};

impl Series {
    /// From the first slice to the last, at the least step between two.
    fn even_grid(&self) -> Result<Grid, ScanError> {
        let (stacked, _, findings) = self.geometry(None)?;
        let is_fatal =
            |finding: &Finding| matches!(finding, Finding::OneSlice | Finding::OnePosition | Finding::NoGeometry);
        if let Some(finding) = findings.into_iter().find(is_fatal) {
            return Err(ScanError::Unfit(finding));
        }
        let least_mm = self.steps_mm().into_iter().fold(f32::MAX, f32::min);
        let steps = (self.length_mm() / least_mm).round();
        let size = within_limits([stacked.size[0] as u64, stacked.size[1] as u64, steps as u64 + 1])?;
        let mut grid = Grid { size, ..stacked };
        grid.steps.column_mut(2).scale_mut((stacked.size[2] - 1) as f32 / steps);
        Ok(grid)
    }

    /// A layer for each segment or, where the file is one map of labels, just that.
    pub(super) fn read_segments(
        &self,
        store: &Store,
        by_user: Option<Orientation>,
        progress: &Progress,
    ) -> Result<(LabelMap, Vec<Finding>), ScanError> {
        let stated = self.even_grid()?;
        let mut findings = Vec::new();
        let grid = orientation::place(self.kind.directions.map(|_| stated).as_slice(), stated, by_user, &mut findings);
        let frames: Vec<Frame> = self.all_frames().cloned().collect();
        let area = grid.size[0] * grid.size[1];
        let slices_a_mm = (grid.size[2] - 1) as f32 / self.length_mm();
        let mut layers: BTreeMap<Option<i16>, Volume<i16>> = BTreeMap::new();
        let mut open = None;
        for (place, frame) in frames.iter().enumerate() {
            progress.report("Reading the scan", place as f32 / frames.len() as f32)?;
            let values =
                self.decode(store, std::slice::from_ref(frame), &mut open).remove(0).map_err(ScanError::Unfit)?;
            if !layers.contains_key(&frame.segment) && ((layers.len() + 1) * grid.voxel_count()) as u64 > MAX_VOXELS {
                return Err(ScanError::TooLarge([area, grid.size[2], layers.len() + 1].map(|count| count as u64)));
            }
            let layer = layers.entry(frame.segment).or_insert_with(|| Volume::filled(grid, 0));
            let z =
                (((self.height(frame) - self.heights_mm().start) * slices_a_mm).round() as usize).min(grid.size[2] - 1);
            let label = |value: f32| frame.segment.map_or(value as i16, |number| number * i16::from(value >= 0.5));
            layer.values[z * area..].iter_mut().zip(values).for_each(|(voxel, value)| *voxel = label(value));
        }
        let segment = |(value, name): &(i16, String)| {
            let layer = layers.keys().position(|own| own.is_none_or(|own| own == *value))?;
            (*value > 0).then(|| Segment { name: name.clone(), value: *value, layer })
        };
        let segments = self.kind.segments.iter().filter_map(segment).collect();
        Ok((LabelMap { layers: layers.into_values().collect(), segments }, findings))
    }
}
