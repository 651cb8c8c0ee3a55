//! One image of a DICOM file: what its header says, and its pixels.

use std::sync::Arc;

use dicom_dictionary_std::{tags, uids};
use dicom_object::DefaultDicomObject;

use super::attribute::{items, number, numbers, of_frame, text};
use super::pixels::{self, Depth};
use super::provenance::{Image, Visit};
use crate::io::Identity;
use crate::io::samples::MAX_SIDE;
use crate::io::stack::AIR_HU;
use crate::volume::{Point, Vector};

#[derive(Debug, Clone)]
pub struct Frame {
    pub file: usize,
    pub index: u32,
    pub image: Arc<Image>,
    pub position: Option<Point>,
    pub thickness_mm: Option<f32>,
    pub instance: f32,
    /// The numbers of its series and of its acquisition.
    pub pass: [Option<f32>; 2],
    /// In a segmentation that keeps its segments apart: the one that it shows.
    pub segment: Option<i16>,
    slope: f32,
    intercept: f32,
}

/// What the frames of one volume have in common.
#[derive(Debug, Clone)]
pub struct Kind {
    pub identity: Identity,
    pub visit: Arc<Visit>,
    pub modality: String,
    /// Columns, then rows.
    pub pixels: [u64; 2],
    /// Along a row, then down a column.
    pub pixel_mm: Option<[f32; 2]>,
    pub directions: Option<[Vector; 2]>,
    pub is_localizer: bool,
    pub is_derived: bool,
    pub is_lossy: bool,
    pub body_part: String,
    kernel: String,
    /// Those of a segmentation, by number and name.
    pub segments: Arc<[(i16, String)]>,
}

impl Kind {
    pub fn has_the_geometry_of(&self, other: &Self) -> bool {
        let is_rounding = |difference: Option<f32>| difference.is_none_or(|difference| difference < 2e-3);
        let sizes =
            self.pixel_mm.zip(other.pixel_mm).map(|(a, b)| (a[0] / b[0] - 1.0).abs() + (a[1] / b[1] - 1.0).abs());
        let turn = self.directions.zip(other.directions).map(|(a, b)| (a[0] - b[0]).norm().max((a[1] - b[1]).norm()));
        (&self.identity.patient_id, self.pixels, self.is_localizer)
            == (&other.identity.patient_id, other.pixels, other.is_localizer)
            && self.directions.is_some() == other.directions.is_some()
            && is_rounding(sizes)
            && is_rounding(turn)
    }

    /// Whether two series lie in one frame of reference, and were reconstructed alike.
    pub fn is_one_sitting_with(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|kind| {
            (&kind.identity.study_uid, &kind.identity.frame_of_reference_uid, &kind.kernel, kind.is_derived)
        });
        own == others && !self.identity.frame_of_reference_uid.is_empty() && self.has_the_geometry_of(other)
    }

    /// Later studies sort after earlier ones.
    pub fn study_time(&self) -> [String; 2] {
        [self.identity.date.clone(), self.visit.study_time.clone()]
    }
}

fn is_lossy(object: &DefaultDicomObject) -> bool {
    let always_lossy = [uids::JPEG_BASELINE8_BIT, uids::JPEG_EXTENDED12_BIT];
    let mostly_lossy = [uids::JPEG2000, uids::JPEGLS_NEAR_LOSSLESS];
    let syntax = object.meta().transfer_syntax();
    match &*text(object, tags::LOSSY_IMAGE_COMPRESSION) {
        "01" => true,
        "00" => always_lossy.contains(&syntax),
        _ => always_lossy.contains(&syntax) || mostly_lossy.contains(&syntax),
    }
}

/// The frames of a file. Reports and directories have none.
pub fn frames(object: &DefaultDicomObject, file: usize) -> Vec<(Kind, Frame)> {
    let segment = |item| Some((number(item, tags::SEGMENT_NUMBER)? as i16, text(item, tags::SEGMENT_LABEL)));
    let segments: Arc<[_]> = items(object, tags::SEGMENT_SEQUENCE).iter().filter_map(segment).collect();
    let number = |tag| number(object, tag);
    let (Some(columns @ 1.0..), Some(rows @ 1.0..)) = (number(tags::COLUMNS), number(tags::ROWS)) else {
        return Vec::new();
    };
    let image_type = text(object, tags::IMAGE_TYPE);
    let identity = Identity {
        patient_name: text(object, tags::PATIENT_NAME).replace('^', " ").trim().to_owned(),
        patient_id: text(object, tags::PATIENT_ID),
        date: text(object, tags::STUDY_DATE),
        description: text(object, tags::SERIES_DESCRIPTION),
        study_uid: text(object, tags::STUDY_INSTANCE_UID),
        series_uid: text(object, tags::SERIES_INSTANCE_UID),
        frame_of_reference_uid: text(object, tags::FRAME_OF_REFERENCE_UID),
        provenance: None,
    };
    // One frame past the limit is enough to have the series refused.
    let count = (number(tags::NUMBER_OF_FRAMES).unwrap_or(1.0) as u32).clamp(1, MAX_SIDE as u32 + 1);
    let visit = Arc::new(Visit::of(object));
    let image = Arc::new(Image::of(object, count));
    let frame = |index: u32| {
        let single = |group, tag| of_frame(object, index, group, tag).map(|[number]| number);
        let directions =
            of_frame::<6>(object, index, tags::PLANE_ORIENTATION_SEQUENCE, tags::IMAGE_ORIENTATION_PATIENT);
        let directions = directions.map(|d| [&d[..3], &d[3..]].map(|d| Vector::from_column_slice(d).normalize()));
        let spacing = of_frame(object, index, tags::PIXEL_MEASURES_SEQUENCE, tags::PIXEL_SPACING);
        let kind = Kind {
            identity: identity.clone(),
            modality: text(object, tags::MODALITY),
            pixels: [columns as u64, rows as u64],
            pixel_mm: spacing.map(|[down, along]| [along, down]).filter(|mm| mm.iter().all(|&mm| mm > 0.0)),
            directions: directions.filter(|[along, down]| along.cross(down).norm() > 0.9),
            is_localizer: image_type.contains("LOCALIZER"),
            is_derived: image_type.contains("DERIVED"),
            is_lossy: is_lossy(object),
            body_part: text(object, tags::BODY_PART_EXAMINED),
            kernel: text(object, tags::CONVOLUTION_KERNEL),
            visit: visit.clone(),
            segments: segments.clone(),
        };
        let frame = Frame {
            file,
            index,
            image: image.clone(),
            position: of_frame(object, index, tags::PLANE_POSITION_SEQUENCE, tags::IMAGE_POSITION_PATIENT)
                .map(Point::from),
            thickness_mm: single(tags::PIXEL_MEASURES_SEQUENCE, tags::SLICE_THICKNESS).filter(|&mm| mm > 0.0),
            instance: number(tags::INSTANCE_NUMBER).unwrap_or_default(),
            pass: [tags::SERIES_NUMBER, tags::ACQUISITION_NUMBER].map(number),
            segment: single(tags::SEGMENT_IDENTIFICATION_SEQUENCE, tags::REFERENCED_SEGMENT_NUMBER)
                .map(|number| number as i16),
            slope: single(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, tags::RESCALE_SLOPE)
                .or(number(tags::MAXIMUM_FRACTIONAL_VALUE).map(f32::recip))
                .filter(|slope| slope.is_normal())
                .unwrap_or(1.0),
            intercept: single(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, tags::RESCALE_INTERCEPT).unwrap_or(0.0),
        };
        (kind, frame)
    };
    (0..count).map(frame).collect()
}

impl Frame {
    /// The frame's rescaled values, row by row. `size` is the columns, then the rows.
    pub fn pixels(&self, object: &DefaultDicomObject, size: [usize; 2]) -> Result<Vec<f32>, String> {
        let depth = Depth::of(object)?;
        let rescaled = |stored: f32| stored * self.slope + self.intercept;
        let mut values = pixels::stored(object, self.index, size, depth)?;
        values.iter_mut().for_each(|value| *value = rescaled(*value));
        // Padding outside the reconstructed circle must read as air. Most already does, and keeps its value.
        let padding = |tag| numbers(object, tag).map(|[value]| rescaled(depth.value(value as i32 as u32)));
        if let Some(first) = padding(tags::PIXEL_PADDING_VALUE).filter(|_| text(object, tags::MODALITY) == "CT") {
            let last = padding(tags::PIXEL_PADDING_RANGE_LIMIT).unwrap_or(first);
            let range = first.min(last).max(-999.0)..=first.max(last);
            if range.contains(&values[0]) {
                values.iter_mut().filter(|value| range.contains(value)).for_each(|value| *value = AIR_HU);
            }
        }
        Ok(values)
    }
}
