//! Voxel values as files store them, and the limits on how many there may be.

use std::io::Read;
use std::path::Path;

use super::ScanError;
use crate::volume::{Grid, Value, Volume, simd};

pub const MAX_VOXELS: u64 = 1024 * 1024 * 2048;
pub const MAX_SIDE: u64 = 16384;

/// Whole numbers, which nearly every CT holds, take half the memory.
#[derive(Debug, Clone, PartialEq)]
pub enum Voxels {
    Whole(Volume<i16>),
    Real(Volume<f32>),
}

impl Voxels {
    pub fn grid(&self) -> Grid {
        match self {
            Self::Whole(volume) => volume.grid,
            Self::Real(volume) => volume.grid,
        }
    }

    pub fn map<T: Value>(&self, convert: impl Fn(f32) -> T + Sync) -> Volume<T> {
        match self {
            Self::Whole(volume) => volume.map(|value| convert(value.into())),
            Self::Real(volume) => volume.map(convert),
        }
    }

    pub fn resample(&self, grid: Grid) -> Volume<f32> {
        match self {
            Self::Whole(volume) => volume.resample_with(grid, None, |value| value),
            Self::Real(volume) => volume.resample_with(grid, None, |value| value),
        }
    }

    /// Adds values at the end, changing to reals when the first comes that is not a 16-bit whole number.
    #[inline(always)]
    pub(super) fn append(&mut self, values: &[f32]) -> Result<(), ScanError> {
        match self {
            Self::Whole(volume) => {
                let (start, mut exact) = (volume.values.len(), true);
                volume.values.extend(values.iter().map(|&value| {
                    let whole = i16::nearest(value);
                    exact &= f32::from(whole) == value;
                    whole
                }));
                if !exact {
                    let mut reals: Volume<f32> = with_room_for(volume.grid)?;
                    reals.values.extend(volume.values[..start].iter().map(|&value| f32::from(value)));
                    reals.values.extend(values);
                    *self = Self::Real(reals);
                }
            }
            Self::Real(volume) => volume.values.extend(values),
        }
        Ok(())
    }

    /// Nothing yet, to be filled by `append`. Memory is only touched as values arrive.
    pub(super) fn with_room_for(grid: Grid) -> Result<Self, ScanError> {
        with_room_for(grid).map(Self::Whole)
    }
}

pub(super) fn with_room_for<T>(grid: Grid) -> Result<Volume<T>, ScanError> {
    let mut values = Vec::new();
    values.try_reserve_exact(grid.voxel_count()).map_err(|_| ScanError::OutOfMemory(grid.voxel_count()))?;
    Ok(Volume { grid, values })
}

pub(super) fn within_limits(size: [u64; 3]) -> Result<[usize; 3], ScanError> {
    let fits = size.iter().all(|&n| n <= MAX_SIDE) && size.iter().product::<u64>() <= MAX_VOXELS;
    if fits { Ok(size.map(|n| n as usize)) } else { Err(ScanError::TooLarge(size)) }
}

/// A type in which volumes are kept and written.
pub trait Stored: Value + bytemuck::Pod + Into<f32> {
    const NUMBER: Number;
    fn nearest(value: f32) -> Self;
}

impl Stored for u8 {
    const NUMBER: Number = Number::U8;
    fn nearest(value: f32) -> Self {
        (value + 0.5) as u8
    }
}

impl Stored for i16 {
    const NUMBER: Number = Number::I16;
    #[inline]
    fn nearest(value: f32) -> Self {
        // Adding 1.5 × 2²³ leaves the rounded value in the low bits. Unlike a cast, this vectorises.
        (value.clamp(-32768.0, 32767.0) + 12_582_912.0).to_bits() as i16
    }
}

impl Stored for f32 {
    const NUMBER: Number = Number::F32;
    fn nearest(value: f32) -> Self {
        value
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Number {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl Number {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    fn decode(self, little_endian: &[u8], values: &mut Vec<f32>) {
        macro_rules! each {
            ($number:ty) => {
                values.extend(little_endian.as_chunks().0.iter().map(|&bytes| <$number>::from_le_bytes(bytes) as f32))
            };
        }
        match self {
            Self::U8 => each!(u8),
            Self::I8 => each!(i8),
            Self::U16 => each!(u16),
            Self::I16 => each!(i16),
            Self::U32 => each!(u32),
            Self::I32 => each!(i32),
            Self::U64 => each!(u64),
            Self::I64 => each!(i64),
            Self::F32 => each!(f32),
            Self::F64 => each!(f64),
        }
    }
}

/// How the voxels of a NIfTI or NRRD file are laid out.
pub(super) struct Layout {
    pub number: Number,
    pub big_endian: bool,
    pub slope: f32,
    pub intercept: f32,
}

impl Layout {
    /// Reads the first volume of a stream, and on to its end if there is little more, so that a checksum is checked.
    pub fn read(&self, mut stream: impl Read, grid: Grid, path: &Path) -> Result<Voxels, ScanError> {
        const CHUNK_VOXELS: usize = 1 << 16;
        let mut voxels = Voxels::with_room_for(grid)?;
        let (mut bytes, mut values) = (vec![0; CHUNK_VOXELS * self.number.bytes()], Vec::new());
        for start in (0..grid.voxel_count()).step_by(CHUNK_VOXELS) {
            let bytes = &mut bytes[..(grid.voxel_count() - start).min(CHUNK_VOXELS) * self.number.bytes()];
            stream.read_exact(bytes).map_err(ScanError::from_io(path))?;
            if self.big_endian {
                bytes.chunks_mut(self.number.bytes()).for_each(<[u8]>::reverse);
            }
            values.clear();
            simd(
                #[inline(always)]
                || {
                    self.number.decode(bytes, &mut values);
                    // Tools write NaN where a resampled image had no data.
                    values.iter_mut().for_each(|v| {
                        *v = if v.is_finite() { *v * self.slope + self.intercept } else { super::stack::AIR_HU }
                    });
                    voxels.append(&values)
                },
            )?;
        }
        std::io::copy(&mut stream.take(1024), &mut std::io::sink()).map_err(ScanError::from_io(path))?;
        Ok(voxels)
    }
}
