//! Opens DICOM files as they are really written: with or without a preamble, and with any file meta group.

use std::io::{BufReader, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use dicom_core::{DataElement, PrimitiveValue, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::file::ReadPreamble;
use dicom_object::{DefaultDicomObject, FileMetaTableBuilder, OpenFileOptions};

/// Holds any file meta group.
const PREFIX_BYTES: u64 = 4096;

pub enum Unopened {
    NotDicom,
    Damaged(String),
}

/// Where the data set starts in a file's first bytes, and its transfer syntax.
///
/// Only the transfer syntax is taken from the meta group, whose other values and whose length are often wrong.
fn data_set(prefix: &[u8]) -> Option<(usize, String)> {
    let magic = [128, 0].into_iter().find(|&at| prefix.get(at..at + 4) == Some(b"DICM"));
    let (mut at, mut syntax) = (magic.map_or(0, |at| at + 4), None);
    let is_explicit = |element: &[u8]| element[4..6].iter().all(u8::is_ascii_uppercase);
    loop {
        let element = prefix.get(at..at + 12)?;
        let number = |from: usize, to: usize| {
            element[from..to].iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
        };
        if number(0, 2) != 2 {
            let guess =
                if is_explicit(element) { uids::EXPLICIT_VR_LITTLE_ENDIAN } else { uids::IMPLICIT_VR_LITTLE_ENDIAN };
            return (at > 0 || number(0, 2) == 8).then(|| (at, syntax.unwrap_or(guess.into())));
        }
        let (start, length) = match &element[4..6] {
            b"OB" | b"OW" | b"UN" | b"UR" | b"UT" => (at + 12, number(8, 12)),
            _ if is_explicit(element) => (at + 8, number(6, 8)),
            _ => (at + 8, number(4, 8)),
        };
        if number(2, 4) == 0x10 {
            syntax = Some(
                String::from_utf8_lossy(prefix.get(start..start + length)?).trim_end_matches(['\0', ' ']).to_owned(),
            );
        }
        at = start + length;
    }
}

/// Runs a parser or a decoder on a user's bytes. Some of them panic on damaged input.
pub fn guarded<T, E: std::error::Error>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let innermost = |error: E| {
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
            .last()
            .map(ToString::to_string)
    };
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|error| innermost(error).unwrap_or_default()),
        Err(_) => Err("its contents are damaged".into()),
    }
}

pub fn open(stream: &mut dyn Read, with_pixels: bool) -> Result<DefaultDicomObject, Unopened> {
    let mut prefix = Vec::new();
    stream.take(PREFIX_BYTES).read_to_end(&mut prefix).map_err(|error| Unopened::Damaged(error.to_string()))?;
    let has_magic = prefix.get(128..132) == Some(b"DICM");
    let unopened = |cause: String| if has_magic { Unopened::Damaged(cause) } else { Unopened::NotDicom };
    let (start, syntax) = data_set(&prefix).ok_or_else(|| unopened("it ends in its header".into()))?;

    let meta = FileMetaTableBuilder::new()
        .transfer_syntax(syntax)
        .media_storage_sop_class_uid("0")
        .media_storage_sop_instance_uid("0");
    let mut clean = b"DICM".to_vec();
    guarded(|| meta.build()?.write(&mut clean)).map_err(unopened)?;
    clean.extend(&prefix[start..]);
    let options = OpenFileOptions::new().read_preamble(ReadPreamble::Never);
    let options = if with_pixels { options.read_to(tags::PIXEL_DATA) } else { options.read_until(tags::PIXEL_DATA) };
    let mut object =
        guarded(|| options.from_reader(BufReader::new(Cursor::new(clean).chain(stream)))).map_err(unopened)?;
    // Files from before the standard leave out what was then always so.
    let defaults = [
        (tags::PHOTOMETRIC_INTERPRETATION, VR::CS, PrimitiveValue::from("MONOCHROME2")),
        (tags::SAMPLES_PER_PIXEL, VR::US, 1_u16.into()),
    ];
    for (tag, vr, value) in defaults {
        if object.get(tag).is_none() {
            object.put(DataElement::new(tag, vr, value));
        }
    }
    Ok(object)
}
