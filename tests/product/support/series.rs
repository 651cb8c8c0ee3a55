//! Writes the phantom as DICOM.

use std::path::Path;

use calvaria::volume::{Point, Vector};
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};

use super::phantom;

pub const COLUMNS: usize = 64;
pub const ROWS: usize = 88;
/// Along a row, and down a column.
const PIXEL_MM: [f32; 2] = [2.0, 1.8];

#[derive(Clone)]
pub struct Series {
    pub directions: [Vector; 2],
    /// The middle of each slice.
    pub centres: Vec<Point>,
    pub thickness_mm: f32,
}

pub fn set(object: &mut InMemDicomObject, tag: Tag, vr: VR, value: impl Into<PrimitiveValue>) {
    object.put(DataElement::new(tag, vr, value.into()));
}

pub fn set_numbers(object: &mut InMemDicomObject, tag: Tag, numbers: &[f32]) {
    set(object, tag, VR::DS, numbers.iter().map(|number| format!("{number:.5}")).collect::<Vec<_>>().join("\\"));
}

pub fn set_pixels(object: &mut InMemDicomObject, stored: impl IntoIterator<Item = u16>) {
    set(object, tags::PIXEL_DATA, VR::OW, PrimitiveValue::U16(stored.into_iter().collect()));
}

pub fn encode(object: InMemDicomObject, syntax: &str) -> Vec<u8> {
    let meta = FileMetaTableBuilder::new()
        .transfer_syntax(syntax)
        .media_storage_sop_class_uid(uids::CT_IMAGE_STORAGE)
        .media_storage_sop_instance_uid("1.2.3");
    let mut bytes = Vec::new();
    object.with_meta(meta).unwrap().write_all(&mut bytes).unwrap();
    bytes
}

/// Names that say nothing of the order.
pub fn write_files(folder: &Path, files: impl IntoIterator<Item = Vec<u8>>) {
    std::fs::create_dir_all(folder).unwrap();
    files
        .into_iter()
        .enumerate()
        .for_each(|(index, bytes)| std::fs::write(folder.join(format!("IM{}", index * 37 % 211)), bytes).unwrap());
}

impl Series {
    /// Slices at these offsets along `table` from the phantom's centre.
    pub fn along(directions: [Vector; 2], table: Vector, offsets_mm: impl IntoIterator<Item = f32>) -> Self {
        Self {
            directions,
            centres: offsets_mm.into_iter().map(|mm| phantom::CENTRE + table * mm).collect(),
            thickness_mm: 2.0,
        }
    }

    pub fn even(directions: [Vector; 2], table: Vector) -> Self {
        Self::along(directions, table, (-31..=31).map(|step| 2.0 * step as f32))
    }

    pub fn axial() -> Self {
        Self::even([Vector::x(), Vector::y()], Vector::z())
    }

    fn position(&self, slice: usize, column: usize, row: usize) -> Point {
        let [along, down] = self.directions;
        self.centres[slice]
            + along * PIXEL_MM[0] * (column as f32 - COLUMNS as f32 / 2.0)
            + down * PIXEL_MM[1] * (row as f32 - ROWS as f32 / 2.0)
    }

    pub fn hu(&self, slice: usize) -> impl Iterator<Item = f32> {
        (0..ROWS * COLUMNS)
            .map(move |pixel| phantom::hu(self.position(slice, pixel % COLUMNS, pixel / COLUMNS)).round())
    }

    pub fn object(&self, slice: usize) -> InMemDicomObject {
        let mut object = InMemDicomObject::new_empty();
        for (tag, vr, text) in [
            (tags::MODALITY, VR::CS, "CT"),
            (tags::PATIENT_NAME, VR::PN, "Phantom^Ball"),
            (tags::PATIENT_ID, VR::LO, "ID-4711"),
            (tags::SERIES_INSTANCE_UID, VR::UI, "1.2.3.4"),
            (tags::PHOTOMETRIC_INTERPRETATION, VR::CS, "MONOCHROME2"),
        ] {
            set(&mut object, tag, vr, text);
        }
        let sizes = [
            (tags::ROWS, ROWS as u16),
            (tags::COLUMNS, COLUMNS as u16),
            (tags::SAMPLES_PER_PIXEL, 1),
            (tags::PIXEL_REPRESENTATION, 0),
        ];
        for (tag, number) in
            sizes.into_iter().chain([(tags::BITS_ALLOCATED, 16), (tags::BITS_STORED, 16), (tags::HIGH_BIT, 15)])
        {
            set(&mut object, tag, VR::US, number);
        }
        set_numbers(&mut object, tags::IMAGE_POSITION_PATIENT, self.position(slice, 0, 0).coords.as_slice());
        set_numbers(
            &mut object,
            tags::IMAGE_ORIENTATION_PATIENT,
            &[self.directions[0].as_slice(), self.directions[1].as_slice()].concat(),
        );
        set_numbers(&mut object, tags::PIXEL_SPACING, &[PIXEL_MM[1], PIXEL_MM[0]]);
        set_numbers(&mut object, tags::SLICE_THICKNESS, &[self.thickness_mm]);
        set_numbers(&mut object, tags::RESCALE_INTERCEPT, &[-1024.0]);
        set_numbers(&mut object, tags::RESCALE_SLOPE, &[1.0]);
        set_pixels(&mut object, self.hu(slice).map(|hu| (hu + 1024.0) as u16));
        object
    }

    /// Each slice's file, after `change` has had its object.
    pub fn files(&self, change: impl Fn(usize, &mut InMemDicomObject)) -> Vec<Vec<u8>> {
        let file = |slice: usize| {
            let mut object = self.object(slice);
            change(slice, &mut object);
            encode(object, uids::EXPLICIT_VR_LITTLE_ENDIAN)
        };
        (0..self.centres.len()).map(file).collect()
    }

    pub fn plain_files(&self) -> Vec<Vec<u8>> {
        self.files(|_, _| {})
    }
}
