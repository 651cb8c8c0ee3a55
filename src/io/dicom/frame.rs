//! One image of a DICOM file: what its header says, and its pixels.

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_encoding::text::{SpecificCharacterSet, TextCodec};
use dicom_object::{DefaultDicomObject, InMemDicomObject};
use dicom_pixeldata::{PixelDecoder, PixelRepresentation};

use super::object::guarded;
use crate::io::Identity;
use crate::io::samples::MAX_SIDE;
use crate::io::stack::AIR_HU;
use crate::volume::{Point, Vector};

#[derive(Debug, Clone)]
pub struct Frame {
    pub file: usize,
    pub index: u32,
    pub position: Option<Point>,
    pub thickness_mm: Option<f32>,
    pub instance: f32,
    slope: f32,
    intercept: f32,
}

/// What the frames of one volume have in common.
#[derive(Debug, Clone)]
pub struct Kind {
    pub identity: Identity,

    pub modality: String,
    /// Columns, then rows.
    pub pixels: [u64; 2],
    /// Along a row, then down a column.
    pub pixel_mm: Option<[f32; 2]>,
    pub directions: Option<[Vector; 2]>,
    pub is_localizer: bool,
    pub is_derived: bool,
    pub body_part: String,
}

impl Kind {
    pub fn matches(&self, other: &Self) -> bool {
        let both = |a: Option<f32>| a.is_none_or(|difference| difference < 2e-3);
        (&self.identity.series_uid, &self.identity.patient_id, self.pixels, self.is_localizer)
            == (&other.identity.series_uid, &other.identity.patient_id, other.pixels, other.is_localizer)
            && self.directions.is_some() == other.directions.is_some()
            && both(
                self.pixel_mm.zip(other.pixel_mm).map(|(a, b)| (a[0] / b[0] - 1.0).abs() + (a[1] / b[1] - 1.0).abs()),
            )
            && both(self.directions.zip(other.directions).map(|(a, b)| (a[0] - b[0]).norm().max((a[1] - b[1]).norm())))
    }
}

/// Decodes text that switches to Japanese, Korean or Chinese by an ISO 2022 escape. `dicom-object` reads it as Latin-1.
fn unescaped(text: &str) -> Option<String> {
    let sets = [("\x1b$B", "ISO_IR 87"), ("\x1b$)C", "ISO_IR 149"), ("\x1b$)A", "GBK")];
    let (escape, set) = sets.into_iter().find(|set| text.contains(set.0))?;
    // The Japanese decoder follows its escapes itself.
    let text = if set == "ISO_IR 87" { text.into() } else { text.replace(escape, "").replace("\x1b(B", "") };
    let bytes: Vec<u8> = text.chars().map(|character| u8::try_from(character).ok()).collect::<Option<_>>()?;
    SpecificCharacterSet::from_code(set)?.decode(&bytes).ok()
}

fn text(object: &InMemDicomObject, tag: Tag) -> String {
    let text = object.get(tag).and_then(|element| element.to_str().ok()).unwrap_or_default();
    unescaped(&text).unwrap_or(text.into()).replace(char::is_control, " ").trim().to_owned()
}

fn numbers<const N: usize>(object: &InMemDicomObject, tag: Tag) -> Option<[f32; N]> {
    let values = object.get(tag)?.to_multi_float32().ok()?;
    values.first_chunk().copied().filter(|values: &[f32; N]| values.iter().all(|value| value.is_finite()))
}

fn item(object: &InMemDicomObject, sequence: Tag, index: usize) -> Option<&InMemDicomObject> {
    object.get(sequence)?.items()?.get(index)
}

/// An attribute of one frame: from its own functional group, the shared one, or the top level, in that order.
fn of_frame<const N: usize>(object: &InMemDicomObject, frame: u32, group: Tag, tag: Tag) -> Option<[f32; N]> {
    let groups =
        [(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, frame as usize), (tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE, 0)];
    let nested =
        groups.into_iter().find_map(|(sequence, index)| numbers(item(item(object, sequence, index)?, group, 0)?, tag));
    nested.or_else(|| numbers(object, tag))
}

/// The frames of a file. Reports and directories have none.
pub fn frames(object: &InMemDicomObject, file: usize) -> Vec<(Kind, Frame)> {
    let number = |tag| numbers(object, tag).map(|[number]| number);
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
    };
    // One frame past the limit is enough to have the series refused.
    let count = (number(tags::NUMBER_OF_FRAMES).unwrap_or(1.0) as u32).clamp(1, MAX_SIDE as u32 + 1);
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
            body_part: text(object, tags::BODY_PART_EXAMINED),
        };
        let frame = Frame {
            file,
            index,
            position: of_frame(object, index, tags::PLANE_POSITION_SEQUENCE, tags::IMAGE_POSITION_PATIENT)
                .map(Point::from),
            thickness_mm: single(tags::PIXEL_MEASURES_SEQUENCE, tags::SLICE_THICKNESS).filter(|&mm| mm > 0.0),
            instance: number(tags::INSTANCE_NUMBER).unwrap_or_default(),
            slope: single(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, tags::RESCALE_SLOPE)
                .filter(|&slope| slope != 0.0)
                .unwrap_or(1.0),
            intercept: single(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, tags::RESCALE_INTERCEPT).unwrap_or(0.0),
        };
        (kind, frame)
    };
    (0..count).map(frame).collect()
}

impl Frame {
    /// The frame's `count` rescaled values, row by row.
    pub fn pixels(&self, object: &DefaultDicomObject, count: usize) -> Result<Vec<f32>, String> {
        let syntax = object.meta().transfer_syntax();
        let image = guarded(|| object.decode_pixel_data_frame(self.index))
            .map_err(|cause| format!("{cause} (transfer syntax {syntax})"))?;
        let (allocated, stored) = (u32::from(image.bits_allocated()), u32::from(image.bits_stored()));
        if image.samples_per_pixel() != 1 || ![8, 16, 32].contains(&allocated) || !(1..=allocated).contains(&stored) {
            return Err("it is not a greyscale image".into());
        }
        let bytes = image.data().get(..count * allocated as usize / 8).ok_or("it has too few pixels")?;
        let top = u32::from(image.high_bit()).clamp(stored - 1, allocated - 1);
        let signed = image.pixel_representation() == PixelRepresentation::Signed;
        let rescaled = |bits: u32| {
            let aligned = bits << (31 - top);
            let value =
                if signed { ((aligned as i32) >> (32 - stored)) as f32 } else { (aligned >> (32 - stored)) as f32 };
            value * self.slope + self.intercept
        };
        let mut values: Vec<f32> = match allocated {
            8 => bytes.iter().map(|&byte| rescaled(byte.into())).collect(),
            16 => bytes.as_chunks().0.iter().map(|&bytes| rescaled(u16::from_le_bytes(bytes).into())).collect(),
            _ => bytes.as_chunks().0.iter().map(|&bytes| rescaled(u32::from_le_bytes(bytes))).collect(),
        };
        // Padding outside the reconstructed circle must read as air. Most already does, and keeps its value.
        let padding = |tag| numbers(object, tag).map(|[value]| rescaled(value as i32 as u32));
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
