//! The proposal as an Encapsulated PDF, and each part as an Encapsulated STL.

use dicom_dictionary_std::{tags, uids};

use super::dataset::{Code, Dataset, SeriesKind, Source};
use crate::implant::Implant;
use crate::io;

pub const MODELS: SeriesKind = SeriesKind {
    class_uid: uids::ENCAPSULATED_STL_STORAGE,
    modality: "M3D",
    number: 9002,
    description: "Cranial implants",
};
const PROPOSAL: SeriesKind = SeriesKind {
    class_uid: uids::ENCAPSULATED_PDF_STORAGE,
    modality: "DOC",
    number: 9003,
    description: "Design proposal",
};
const MODEL_FROM_CT: Code = ["85040-4", "LN", "CT 3D CAM model"];
const MILLIMETRE: Code = ["mm", "UCUM", "mm"];

fn encapsulating(file: Dataset, title: String, media_type: &str, mut document: Vec<u8>) -> Dataset {
    let length = document.len();
    // Every value has an even length.
    document.resize(length.next_multiple_of(2), 0);
    file.with(tags::ACQUISITION_DATE_TIME, "")
        .with(tags::DOCUMENT_TITLE, title)
        .with(tags::MIME_TYPE_OF_ENCAPSULATED_DOCUMENT, media_type)
        .with(tags::ENCAPSULATED_DOCUMENT_LENGTH, length as u32)
        .with(tags::ENCAPSULATED_DOCUMENT, document)
}

pub fn pdf(source: &Source, case_code: &str, proposal: Vec<u8>) -> std::io::Result<Vec<u8>> {
    let file = source.instance(&source.series(PROPOSAL), 1);
    encapsulating(file, format!("Design proposal, case {case_code}"), "application/pdf", proposal)
        .with(tags::CONVERSION_TYPE, "WSD")
        .with(tags::BURNED_IN_ANNOTATION, "YES")
        .with_items(tags::CONCEPT_NAME_CODE_SEQUENCE, [])
        .into_file()
}

/// The file with this `number` in the `series` of models.
pub fn stl(source: &Source, series: &Dataset, number: usize, name: &str, body: &Implant) -> std::io::Result<Vec<u8>> {
    let mut model = Vec::new();
    io::write_stl(&mut model, &body.mesh, &format!("REV={}", body.revision))?;
    let file = source.placed(source.instance(series, number));
    encapsulating(file, format!("Implant {name}, revision {}", body.revision), "model/stl", model)
        .with(tags::BURNED_IN_ANNOTATION, "NO")
        .with_code(tags::CONCEPT_NAME_CODE_SEQUENCE, MODEL_FROM_CT)
        .with_code(tags::MEASUREMENT_UNITS_CODE_SEQUENCE, MILLIMETRE)
        .into_file()
}
