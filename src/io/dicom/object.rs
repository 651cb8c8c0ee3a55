//! Opens DICOM files as they are really written: with or without a preamble, and with any file meta group.

use std::io::{BufReader, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use dicom_core::value::{DataSetSequence, PixelFragmentSequence};
use dicom_core::{DataElement, Length, PrimitiveValue, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_encoding::TransferSyntaxIndex;
use dicom_object::{DefaultDicomObject, FileMetaTableBuilder, InMemDicomObject};
use dicom_parser::dataset::{DataSetReader, DataToken};
use dicom_transfer_syntax_registry::TransferSyntaxRegistry;

/// Holds any file meta group.
const PREFIX_BYTES: u64 = 4096;
/// Real files nest their sequences five or six deep.
const DEEPEST_NESTING: usize = 32;
/// Even a slice of air deflates no further than this.
const MOST_INFLATION: u64 = 256;

pub enum Unopened {
    NotDicom,
    Damaged(String),
}

fn is_explicit(element: &[u8]) -> bool {
    element[4..6].iter().all(u8::is_ascii_uppercase)
}

/// What a file's first bytes say.
struct Start {
    /// Of the data set.
    offset: usize,
    /// The transfer syntax of the pixels.
    stated: String,
    /// That of the elements. Files that say they are explicit are not always so, and a private syntax says nothing.
    parsed_as: &'static str,
}

impl Start {
    fn new(offset: usize, first_element: &[u8], stated: Option<String>) -> Self {
        let parsed_as = match stated.as_deref() {
            Some(uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN) => uids::EXPLICIT_VR_LITTLE_ENDIAN,
            Some(BIG_ENDIAN) => BIG_ENDIAN,
            _ if is_explicit(first_element) => uids::EXPLICIT_VR_LITTLE_ENDIAN,
            _ => uids::IMPLICIT_VR_LITTLE_ENDIAN,
        };
        Self { offset, stated: stated.unwrap_or(parsed_as.into()), parsed_as }
    }

    /// Only the transfer syntax is taken from the meta group, whose other values and whose length are often wrong.
    fn of(prefix: &[u8]) -> Option<Self> {
        const META_GROUP: usize = 2;
        const FIRST_GROUP: usize = 8;
        const TRANSFER_SYNTAX: usize = 0x10;
        let magic = [128, 0].into_iter().find(|&at| prefix.get(at..at + 4) == Some(b"DICM"));
        let mut at = magic.map_or(0, |at| at + 4);
        let mut syntax = None;
        loop {
            let element = prefix.get(at..at + 12)?;
            let number = |from: usize, to: usize| {
                element[from..to].iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
            };
            if number(0, 2) != META_GROUP {
                return (at > 0 || number(0, 2) == FIRST_GROUP).then(|| Self::new(at, element, syntax));
            }
            let (start, length) = match &element[4..6] {
                b"OB" | b"OW" | b"UN" | b"UR" | b"UT" => (at + 12, number(8, 12)),
                _ if is_explicit(element) => (at + 8, number(6, 8)),
                _ => (at + 8, number(4, 8)),
            };
            if number(2, 4) == TRANSFER_SYNTAX {
                let uid = String::from_utf8_lossy(prefix.get(start..start + length)?);
                syntax = Some(uid.trim_end_matches(['\0', ' ']).to_owned());
            }
            at = start + length;
        }
    }
}

/// Retired, and still met.
const BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

/// Runs a parser or a decoder on a user's bytes. Some of them panic on damaged input.
pub fn guarded<T, E: std::error::Error>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let innermost = |error: E| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        causes.last().map(ToString::to_string)
    };
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|error| innermost(error).unwrap_or_default()),
        Err(_) => Err("its contents are damaged".into()),
    }
}

/// Builds an object from the parser's tokens. The parser allocates whatever a length claims, so each is checked first.
struct Builder<I> {
    tokens: I,
    most_bytes: u64,
    with_pixels: bool,
}

impl<I: Iterator<Item = Result<DataToken, dicom_parser::dataset::read::Error>>> Builder<I> {
    fn next(&mut self) -> Result<Option<DataToken>, String> {
        guarded(|| self.tokens.next().transpose())
    }

    fn check(&self, length: Length) -> Result<(), String> {
        let fits = length.get().is_none_or(|bytes| u64::from(bytes) <= self.most_bytes);
        fits.then_some(()).ok_or("it ends before its contents do".into())
    }

    fn fragments(&mut self) -> Result<PixelFragmentSequence<Vec<u8>>, String> {
        let mut offsets = Vec::new();
        let mut fragments = Vec::new();
        loop {
            match self.next()? {
                Some(DataToken::ItemStart { len }) => self.check(len)?,
                Some(DataToken::OffsetTable(table)) => offsets = table,
                Some(DataToken::ItemValue(bytes)) => fragments.push(bytes),
                Some(DataToken::ItemEnd) => {}
                _ => return Ok(PixelFragmentSequence::new(offsets, fragments)),
            }
        }
    }

    fn items(&mut self, depth: usize) -> Result<Vec<InMemDicomObject>, String> {
        if depth > DEEPEST_NESTING {
            return Err("its sequences are nested too deeply".into());
        }
        let mut items = Vec::new();
        while let Some(DataToken::ItemStart { .. }) = self.next()? {
            items.push(self.object(depth)?);
        }
        Ok(items)
    }

    /// Up to the end of an item or, at the top, of the pixels.
    fn object(&mut self, depth: usize) -> Result<InMemDicomObject, String> {
        let mut object = InMemDicomObject::new_empty();
        let skips_pixels = depth == 0 && !self.with_pixels;
        while depth > 0 || object.get(tags::PIXEL_DATA).is_none() {
            let element = match self.next()? {
                Some(DataToken::ElementHeader(header)) if !(skips_pixels && header.tag >= tags::PIXEL_DATA) => {
                    self.check(header.len)?;
                    let Some(DataToken::PrimitiveValue(value)) = self.next()? else { break };
                    DataElement::new(header.tag, header.vr, value)
                }
                Some(DataToken::SequenceStart { tag, len }) => {
                    DataElement::new(tag, VR::SQ, DataSetSequence::new(self.items(depth + 1)?, len))
                }
                Some(DataToken::PixelSequenceStart) if !skips_pixels => {
                    DataElement::new(tags::PIXEL_DATA, VR::OB, self.fragments()?)
                }
                _ => break,
            };
            object.put(element);
        }
        Ok(object)
    }
}

fn parse(
    start: &Start,
    stream: &mut dyn Read,
    file_bytes: u64,
    with_pixels: bool,
) -> Result<DefaultDicomObject, String> {
    let is_deflated = start.stated == uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN;
    let stream: Box<dyn Read> =
        if is_deflated { Box::new(flate2::read::DeflateDecoder::new(stream)) } else { Box::new(stream) };
    let syntax = TransferSyntaxRegistry.get(start.parsed_as).expect("the three plain syntaxes are always registered");
    let tokens = guarded(|| DataSetReader::new_with_ts(BufReader::new(stream), syntax))?;
    let most_bytes = file_bytes.saturating_mul(if is_deflated { MOST_INFLATION } else { 1 });
    let mut object = Builder { tokens, most_bytes, with_pixels }.object(0)?;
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
    let meta = FileMetaTableBuilder::new().transfer_syntax(&start.stated);
    let meta = guarded(|| meta.media_storage_sop_class_uid("0").media_storage_sop_instance_uid("0").build())?;
    Ok(object.with_exact_meta(meta))
}

pub fn open(stream: &mut dyn Read, file_bytes: u64, with_pixels: bool) -> Result<DefaultDicomObject, Unopened> {
    let mut prefix = Vec::new();
    stream.take(PREFIX_BYTES).read_to_end(&mut prefix).map_err(|error| Unopened::Damaged(error.to_string()))?;
    let has_magic = prefix.get(128..132) == Some(b"DICM");
    let unopened = |cause: String| if has_magic { Unopened::Damaged(cause) } else { Unopened::NotDicom };
    let start = Start::of(&prefix).ok_or_else(|| unopened("it ends in its header".into()))?;
    parse(&start, &mut Cursor::new(&prefix[start.offset..]).chain(stream), file_bytes, with_pixels).map_err(unopened)
}
