//! What every file for the archive starts from: the patient, the study, a new series and this program.

use std::collections::BTreeMap;

use dicom_core::dictionary::DataDictionary;
use dicom_core::value::DataSetSequence;
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{StandardDataDictionary, tags, uids};
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};

use crate::io::{Identity, Image, Provenance};

/// Attributes, each with the value representation that the standard gives its tag.
#[derive(Clone)]
pub struct Dataset(InMemDicomObject);

/// A concept, by its value, its scheme and its meaning.
pub type Code = [&'static str; 3];

/// From a random UUID, which needs no registered root.
pub fn new_uid() -> String {
    format!("2.25.{}", uuid::Uuid::new_v4().as_u128())
}

impl Dataset {
    pub fn new() -> Self {
        Self(InMemDicomObject::new_empty())
    }

    pub fn of_code([value, scheme, meaning]: Code) -> Self {
        Self::new()
            .with(tags::CODE_VALUE, value)
            .with(tags::CODING_SCHEME_DESIGNATOR, scheme)
            .with(tags::CODE_MEANING, meaning)
    }

    pub fn of_image(image: &Image) -> Self {
        Self::new()
            .with(tags::REFERENCED_SOP_CLASS_UID, &*image.class_uid)
            .with(tags::REFERENCED_SOP_INSTANCE_UID, &*image.instance_uid)
    }

    pub fn with(mut self, tag: Tag, value: impl Into<PrimitiveValue>) -> Self {
        let representation = StandardDataDictionary.by_tag(tag).and_then(|entry| entry.vr.exact()).unwrap_or(VR::OB);
        self.0.put(DataElement::new(tag, representation, value.into()));
        self
    }

    /// The source's own text. A backslash would make two values of it.
    fn with_text(self, tag: Tag, text: &str) -> Self {
        self.with(tag, text.replace('\\', "/"))
    }

    pub fn with_decimals(self, tag: Tag, numbers: &[f32]) -> Self {
        /// The standard's limit. The shortest form of a number that is almost zero can be longer.
        const LONGEST: usize = 16;
        let written = |number: &f32| {
            Some(number.to_string()).filter(|text| text.len() <= LONGEST).unwrap_or(format!("{number:.8}"))
        };
        self.with(tag, PrimitiveValue::Strs(numbers.iter().map(written).collect()))
    }

    pub fn with_items(mut self, tag: Tag, items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<InMemDicomObject> = items.into_iter().map(|item| item.0).collect();
        self.0.put(DataElement::new(tag, VR::SQ, DataSetSequence::from(items)));
        self
    }

    pub fn with_code(self, tag: Tag, code: Code) -> Self {
        self.with_items(tag, [Self::of_code(code)])
    }

    pub fn into_file(self) -> std::io::Result<Vec<u8>> {
        let meta = FileMetaTableBuilder::new().transfer_syntax(uids::EXPLICIT_VR_LITTLE_ENDIAN);
        let mut bytes = Vec::new();
        self.0.with_meta(meta).map_err(std::io::Error::other)?.write_all(&mut bytes).map_err(std::io::Error::other)?;
        Ok(bytes)
    }
}

/// What tells one series of the plan from the others.
#[derive(Clone, Copy)]
pub struct SeriesKind {
    pub class_uid: &'static str,
    pub modality: &'static str,
    /// Past a scanner's own numbers.
    pub number: u32,
    pub description: &'static str,
}

pub struct Source<'a> {
    pub identity: &'a Identity,
    pub provenance: &'a Provenance,
    now: chrono::DateTime<chrono::Local>,
}

impl<'a> Source<'a> {
    pub fn new(identity: &'a Identity, provenance: &'a Provenance) -> Self {
        Self { identity, provenance, now: chrono::Local::now() }
    }

    /// What the files of a new series share.
    pub fn series(&self, kind: SeriesKind) -> Dataset {
        let visit = &self.provenance.visit;
        let sex = Some(&*visit.sex).filter(|sex| ["M", "F", "O"].contains(sex)).unwrap_or_default();
        Dataset::new()
            .with(tags::SPECIFIC_CHARACTER_SET, "ISO_IR 192")
            .with_text(tags::PATIENT_NAME, &visit.patient_name)
            .with_text(tags::PATIENT_ID, &self.identity.patient_id)
            .with_text(tags::PATIENT_BIRTH_DATE, &visit.birth_date)
            .with(tags::PATIENT_SEX, sex)
            .with(tags::STUDY_INSTANCE_UID, &*self.identity.study_uid)
            .with_text(tags::STUDY_DATE, &self.identity.date)
            .with_text(tags::STUDY_TIME, &visit.study_time)
            .with_text(tags::STUDY_ID, &visit.study_id)
            .with_text(tags::ACCESSION_NUMBER, &visit.accession_number)
            .with_text(tags::REFERRING_PHYSICIAN_NAME, &visit.referring_physician)
            .with(tags::SOP_CLASS_UID, kind.class_uid)
            .with(tags::SERIES_INSTANCE_UID, new_uid())
            .with(tags::MODALITY, kind.modality)
            .with(tags::SERIES_NUMBER, kind.number.to_string())
            .with(tags::SERIES_DESCRIPTION, kind.description)
            .with(tags::MANUFACTURER, "Calvaria")
            .with(tags::MANUFACTURER_MODEL_NAME, "Calvaria")
            .with(tags::DEVICE_SERIAL_NUMBER, "0")
            .with(tags::SOFTWARE_VERSIONS, env!("CARGO_PKG_VERSION"))
    }

    /// One file of a series.
    pub fn instance(&self, series: &Dataset, number: usize) -> Dataset {
        series
            .clone()
            .with(tags::SOP_INSTANCE_UID, new_uid())
            .with(tags::INSTANCE_NUMBER, number.to_string())
            .with(tags::CONTENT_DATE, self.now.format("%Y%m%d").to_string())
            .with(tags::CONTENT_TIME, self.now.format("%H%M%S").to_string())
    }

    /// For a file that has a place in the patient.
    pub fn placed(&self, file: Dataset) -> Dataset {
        file.with(tags::FRAME_OF_REFERENCE_UID, &*self.identity.frame_of_reference_uid)
            .with(tags::POSITION_REFERENCE_INDICATOR, "")
    }

    /// An item for each series of the scan, with its files.
    pub fn referenced_series(&self) -> impl Iterator<Item = Dataset> {
        let mut by_series: BTreeMap<&str, BTreeMap<&str, &Image>> = BTreeMap::new();
        for image in self.provenance.slices.iter().map(|slice| &*slice.image) {
            by_series.entry(&image.series_uid).or_default().insert(&image.instance_uid, image);
        }
        by_series.into_iter().map(|(uid, images)| {
            Dataset::new()
                .with(tags::SERIES_INSTANCE_UID, uid)
                .with_items(tags::REFERENCED_INSTANCE_SEQUENCE, images.into_values().map(Dataset::of_image))
        })
    }
}
