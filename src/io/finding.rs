//! What a user should know about a scan before trusting an implant made from it.

use serde::{Deserialize, Serialize};

use super::{Orientation, SegmentList};
use crate::volume::Point;

/// Thicker slices make the fit less certain than the clearance.
const THIN_SLICE_MM: f32 = 1.25;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    #[error(
        "Slices are up to {mm:.2} mm thick or apart; over {THIN_SLICE_MM} mm, the fit is less certain than the clearance."
    )]
    ThickSlices { mm: f32 },
    #[error("The bone is clipped at the vertex by the field of view.")]
    VertexClipped,
    #[error("Slices {:.2} to {:.2} mm apart, with a tilt of {tilt_degrees:.1}°, were resampled onto an even, orthogonal grid.", steps_mm[0], steps_mm[1])]
    Resampled { tilt_degrees: f32, steps_mm: [f32; 2] },
    #[error("Slices are missing: there is a gap of {gap_mm:.1} mm at the LPS position ({:.1}, {:.1}, {:.1}) mm.", centre.x, centre.y, centre.z)]
    MissingSlices { centre: Point, gap_mm: f32 },
    #[error("All slices are at one position, so they do not form a volume.")]
    OnePosition,
    #[error("The scan has one slice only.")]
    OneSlice,
    #[error("The slice in {file} is truncated or cannot be decoded: {cause}.")]
    BadSlice { file: String, cause: String },
    #[error("The scan's modality is {modality}, and planning needs a CT.")]
    NotCt { modality: String },
    #[error("The scan is a time series of {volumes} volumes, and planning needs a single one.")]
    TimeSeries { volumes: usize },
    #[error("The values, from {lowest} to {highest}, are neither Hounsfield units nor a mask of two values.")]
    NotHounsfield { lowest: f32, highest: f32 },
    #[error(
        "The values are shifted or scaled from Hounsfield units, and were calibrated by taking {air} for air and {tissue} for soft tissue."
    )]
    Calibrated { air: f32, tissue: f32 },
    #[error("There is no head in the scan, which spans {:.0} × {:.0} × {:.0} mm.", extent_mm[0], extent_mm[1], extent_mm[2])]
    NoHead { extent_mm: [f32; 3] },
    #[error(
        "The skull is about {width_mm:.0} mm wide, a size that no head has: check the file's voxel size and units."
    )]
    ImplausibleSize { width_mm: f32 },
    #[error("The file states no orientation, so left and right are unknown: state it with --orientation.")]
    NoOrientation,
    #[error("The file states no pixel spacing or slice positions, so its size is unknown.")]
    NoGeometry,
    #[error("The file's qform and sform disagree on left and right: state the orientation with --orientation.")]
    SidesDisagree,
    #[error(
        "The orientation {given} was given by hand{}. Left and right cannot be told from the anatomy: confirm the side.",
        stated.map(|own| format!(", in place of the file's {own}")).unwrap_or_default()
    )]
    OrientationGiven { given: Orientation, stated: Option<Orientation> },
    #[error("The surface states no space, and was taken to be in LPS millimetres: confirm the side.")]
    SpaceAssumed,
    #[error(
        "The head moved by about {mm:.1} mm between two passes of the scanner that overlap, so they do not form one volume."
    )]
    Moved { mm: f32, first_slice: Point, last_slice: Point },
    #[error("{count} series that continue one another were joined.")]
    Joined { count: usize },
    #[error("The files also hold {} study of this patient's head, as series {series}.", if *is_later { "a later" } else { "an earlier" })]
    OtherStudy { series: usize, is_later: bool },
    #[error("The images were compressed with loss, which can move the bone's surface.")]
    Lossy,
    #[error("Of {count} segments, number {number} was taken for the skull.")]
    SegmentChosen { number: usize, count: usize },
    #[error("No one segment is evidently the skull: choose with --label, from {segments}.")]
    WhichSegment { segments: SegmentList },
    #[error("The file has no such segment. It has {segments}.")]
    NoSuchSegment { segments: SegmentList },
    #[error("The file holds segments in several layers, and one volume of labels is needed here.")]
    Layered,
}

impl Finding {
    pub(super) fn thick_slices(mm: f32) -> Option<Self> {
        (mm > THIN_SLICE_MM + 0.01).then_some(Self::ThickSlices { mm })
    }

    pub fn prevents_planning(&self) -> bool {
        !matches!(
            self,
            Self::ThickSlices { .. }
                | Self::VertexClipped
                | Self::Resampled { .. }
                | Self::Calibrated { .. }
                | Self::OrientationGiven { .. }
                | Self::SpaceAssumed
                | Self::Joined { .. }
                | Self::OtherStudy { .. }
                | Self::Lossy
                | Self::SegmentChosen { .. }
        )
    }
}
