//! A frame's stored values. No decoder gets to allocate more than the header's rows and columns call for.

use dicom_dictionary_std::{tags, uids};
use dicom_encoding::adapters::PixelDataObject;
use dicom_encoding::{Codec, TransferSyntaxIndex};
use dicom_object::DefaultDicomObject;
use dicom_transfer_syntax_registry::TransferSyntaxRegistry;

use super::attribute::number;
use super::jpeg;
use super::object::guarded;

const TOO_FEW: &str = "it has too few pixels";

/// How a value lies in the bits of its pixel.
#[derive(Clone, Copy)]
pub struct Depth {
    allocated: u32,
    stored: u32,
    top: u32,
    is_signed: bool,
}

impl Depth {
    pub fn of(object: &DefaultDicomObject) -> Result<Self, String> {
        let whole = |tag| number(object, tag).map(|value| value as u32);
        let allocated = whole(tags::BITS_ALLOCATED).unwrap_or(0);
        let stored = whole(tags::BITS_STORED).unwrap_or(allocated);
        let is_grey = whole(tags::SAMPLES_PER_PIXEL) == Some(1) && [1, 8, 16, 32].contains(&allocated);
        if !is_grey || !(1..=allocated).contains(&stored) {
            return Err("it is not a greyscale image".into());
        }
        let top = whole(tags::HIGH_BIT).unwrap_or(0).clamp(stored - 1, allocated - 1);
        Ok(Self { allocated, stored, top, is_signed: whole(tags::PIXEL_REPRESENTATION) == Some(1) })
    }

    #[inline]
    pub fn value(self, bits: u32) -> f32 {
        let aligned = bits << (31 - self.top);
        let unused = 32 - self.stored;
        if self.is_signed { ((aligned as i32) >> unused) as f32 } else { (aligned >> unused) as f32 }
    }

    /// `count` values, after the `skipped` ones.
    fn values(self, bytes: &[u8], skipped: usize, count: usize) -> Option<Vec<f32>> {
        if self.allocated == 1 {
            let bit = |index: usize| Some(f32::from(bytes.get(index / 8)? >> (index % 8) & 1));
            return (skipped..skipped + count).map(bit).collect();
        }
        let width = self.allocated as usize / 8;
        let bytes = bytes.get(skipped * width..)?.get(..count * width)?;
        Some(match width {
            1 => bytes.iter().map(|&byte| self.value(byte.into())).collect(),
            2 => bytes.as_chunks().0.iter().map(|&bytes| self.value(u16::from_le_bytes(bytes).into())).collect(),
            _ => bytes.as_chunks().0.iter().map(|&bytes| self.value(u32::from_le_bytes(bytes))).collect(),
        })
    }
}

/// The first `count` bytes of a PackBits stream.
fn unpacked(mut packed: &[u8], count: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < count {
        match *packed.split_off_first()? as i8 {
            i8::MIN => {}
            literal @ 0.. => bytes.extend(packed.split_off(..=literal as usize)?),
            repeats => {
                bytes.extend(std::iter::repeat_n(*packed.split_off_first()?, 1 + repeats.unsigned_abs() as usize))
            }
        }
    }
    bytes.truncate(count);
    Some(bytes)
}

/// Each byte of the pixels is packed apart, the highest first.
fn run_length(fragment: &[u8], depth: Depth, count: usize) -> Option<Vec<f32>> {
    let header: [u32; 16] = bytemuck::pod_read_unaligned(fragment.get(..64)?);
    let offsets = header.get(1..=header[0] as usize).filter(|offsets| 8 * offsets.len() == depth.allocated as usize)?;
    let planes = offsets.iter().map(|&offset| unpacked(fragment.get(offset as usize..)?, count));
    let planes: Vec<Vec<u8>> = planes.collect::<Option<_>>()?;
    let bits = |pixel: usize| planes.iter().fold(0, |bits, plane| bits << 8 | u32::from(plane[pixel]));
    Some((0..count).map(|pixel| depth.value(bits(pixel))).collect())
}

/// The columns and rows that a JPEG 2000 code stream states for its one component.
fn jpeg_2000_size(stream: &[u8]) -> Option<[usize; 2]> {
    const START_AND_SIZE: [u8; 4] = [0xff, 0x4f, 0xff, 0x51];
    /// Each tile takes kilobytes to describe, and no encoder makes more than this.
    const MOST_TILES: usize = 1024;
    let start = stream.windows(4).position(|bytes| bytes == START_AND_SIZE)?;
    let fields = stream.get(start + 8..start + 42)?;
    let field = |index: usize| u32::from_be_bytes(bytemuck::pod_read_unaligned(&fields[4 * index..][..4])) as usize;
    let size = [field(0).checked_sub(field(2))?, field(1).checked_sub(field(3))?];
    let tiles = size[0].div_ceil(field(4).max(1)).saturating_mul(size[1].div_ceil(field(5).max(1)));
    (fields[32..] == [0, 1] && tiles <= MOST_TILES).then_some(size)
}

fn decoded(object: &DefaultDicomObject, frame: u32, size: [usize; 2], depth: Depth) -> Result<Vec<f32>, String> {
    const JPEG_2000_FAMILY: [&str; 2] = ["1.2.840.10008.1.2.4.9", "1.2.840.10008.1.2.4.20"];
    let syntax = object.meta().transfer_syntax();
    let count = size[0] * size[1];
    let stream = || object.frame_pixel_data(frame).ok_or("it lacks this frame");
    let codec = TransferSyntaxRegistry.get(syntax).map(|known| known.codec());
    match (syntax, codec) {
        (uids::RLE_LOSSLESS, _) => Ok(run_length(&stream()?, depth, count).ok_or("its runs are damaged")?),
        (uids::JPEG_LOSSLESS | uids::JPEG_LOSSLESS_SV1, _) => {
            let samples = jpeg::lossless(&stream()?, size).ok_or("its lossless JPEG is damaged")?;
            Ok(samples.into_iter().map(|sample| depth.value(sample.into())).collect())
        }
        (_, Some(Codec::EncapsulatedPixelData(Some(decoder), _))) => {
            let is_jpeg_2000 = JPEG_2000_FAMILY.iter().any(|family| syntax.starts_with(family));
            if if is_jpeg_2000 { jpeg_2000_size(&stream()?) } else { jpeg::size(&stream()?) } != Some(size) {
                return Err("its compressed image is damaged, or not of the size that its header states".into());
            }
            let mut bytes = Vec::new();
            guarded(|| decoder.decode_frame(object, frame, &mut bytes))?;
            Ok(depth.values(&bytes, 0, count).ok_or(TOO_FEW)?)
        }
        (_, Some(Codec::None | Codec::Dataset(_))) => {
            let bytes = object.get(tags::PIXEL_DATA).and_then(|pixels| pixels.to_bytes().ok()).ok_or(TOO_FEW)?;
            Ok(depth.values(&bytes, frame as usize * count, count).ok_or(TOO_FEW)?)
        }
        _ => Err("its compression is not supported".into()),
    }
}

/// Row by row. `size` is the columns, then the rows.
pub fn stored(object: &DefaultDicomObject, frame: u32, size: [usize; 2], depth: Depth) -> Result<Vec<f32>, String> {
    decoded(object, frame, size, depth)
        .map_err(|cause| format!("{cause} (transfer syntax {})", object.meta().transfer_syntax()))
}
