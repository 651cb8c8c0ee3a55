//! What a file that goes back to the archive must repeat of the series that it was made from.

use std::sync::Arc;

use dicom_dictionary_std::tags;
use dicom_object::InMemDicomObject;

use super::attribute::text;
use super::series::Series;
use crate::volume::{Point, Vector};

/// The patient and the study, as the files spell them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Visit {
    pub patient_name: String,
    pub birth_date: String,
    pub sex: String,
    pub study_time: String,
    pub study_id: String,
    pub accession_number: String,
    pub referring_physician: String,
}

/// One file of a series.
#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    pub class_uid: String,
    pub instance_uid: String,
    pub series_uid: String,
    pub has_several_frames: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SourceSlice {
    pub image: Arc<Image>,
    /// Its place in its file, from zero.
    pub frame: u32,
    /// Of its first pixel.
    pub position: Point,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Provenance {
    pub visit: Arc<Visit>,
    /// Columns, then rows.
    pub pixels: [u16; 2],
    /// Each along a row, then down a column.
    pub pixel_mm: [f32; 2],
    pub directions: [Vector; 2],
    pub thickness_mm: f32,
    /// In order along their normal.
    pub slices: Vec<SourceSlice>,
}

impl Visit {
    pub(super) fn of(object: &InMemDicomObject) -> Self {
        Self {
            patient_name: text(object, tags::PATIENT_NAME),
            birth_date: text(object, tags::PATIENT_BIRTH_DATE),
            sex: text(object, tags::PATIENT_SEX),
            study_time: text(object, tags::STUDY_TIME),
            study_id: text(object, tags::STUDY_ID),
            accession_number: text(object, tags::ACCESSION_NUMBER),
            referring_physician: text(object, tags::REFERRING_PHYSICIAN_NAME),
        }
    }
}

impl Image {
    pub(super) fn of(object: &InMemDicomObject, frame_count: u32) -> Self {
        Self {
            class_uid: text(object, tags::SOP_CLASS_UID),
            instance_uid: text(object, tags::SOP_INSTANCE_UID),
            series_uid: text(object, tags::SERIES_INSTANCE_UID),
            has_several_frames: frame_count > 1,
        }
    }
}

impl Provenance {
    /// `None` where the files do not place every slice.
    pub(super) fn of(series: &Series) -> Option<Self> {
        let kind = &series.kind;
        let [columns, rows] = kind.pixels.map(u16::try_from);
        let slices = series.frames.iter().map(|frame| {
            Some(SourceSlice { image: frame.image.clone(), frame: frame.index, position: frame.position? })
        });
        Some(Self {
            visit: kind.visit.clone(),
            pixels: [columns.ok()?, rows.ok()?],
            pixel_mm: kind.pixel_mm?,
            directions: kind.directions?,
            thickness_mm: series.frames[0].thickness_mm.unwrap_or(series.step_mm()),
            slices: slices.collect::<Option<_>>()?,
        })
    }
}
