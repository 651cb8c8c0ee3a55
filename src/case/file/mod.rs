//! A case as one file: a line with the format's version, then gzipped CBOR.
//!
//! A change that an earlier file cannot be read under makes a new version. It needs a migration here, and a case of the
//! old version among the tests.

mod format1;
mod format2;
mod schema;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Case;
use crate::io::{self, WriteError};

pub const EXTENSION: &str = "calvaria";
const MAGIC: &str = "Calvaria case ";
const VERSION: u32 = 2;
const BUFFER_BYTES: usize = 1 << 18;
/// Several times a case of the largest scan.
const MAX_BYTES: u64 = 12 << 30;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{} cannot be opened: {}.", .0.display(), .1.kind())]
    Unreadable(PathBuf, std::io::Error),
    #[error("{} is damaged or truncated, and cannot be opened as a case.", .0.display())]
    Damaged(PathBuf),
    #[error("{} was saved by a newer Calvaria, in format {}: update Calvaria to open it.", .0.display(), .1)]
    Newer(PathBuf, u32),
}

/// Whether a file starts as a case does, whatever its name.
pub fn is_saved_case(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MAGIC.as_bytes()
}

/// Whether a path is to be opened as a case, and not as a scan.
pub fn is_case(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION)) || is_saved_case(path)
}

/// Compresses on every core, as a series of gzip members.
struct Packer<W> {
    file: W,
    waiting: Vec<u8>,
}

impl<W: Write> Write for Packer<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        const BATCH_BYTES: usize = 16 << 20;
        let taken = bytes.len().min(BATCH_BYTES - self.waiting.len());
        self.waiting.extend(&bytes[..taken]);
        if self.waiting.len() == BATCH_BYTES {
            self.flush()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        let member = |chunk: &[u8]| {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(2));
            encoder.write_all(chunk).and_then(|()| encoder.finish())
        };
        let members: Vec<Vec<u8>> = self.waiting.par_chunks(1 << 20).map(member).collect::<Result<_, _>>()?;
        self.waiting.clear();
        members.iter().try_for_each(|member| self.file.write_all(member))
    }
}

impl Case {
    /// Replaces the file whole or not at all. It holds the patient's scan and name, so only its owner may read it.
    pub fn save(&self, path: &Path) -> Result<(), WriteError> {
        io::write_atomically(path, tempfile::Builder::new().prefix(io::TEMPORARY_PREFIX), |file| {
            writeln!(file, "{MAGIC}{VERSION}")?;
            let mut packer = Packer { file, waiting: Vec::new() };
            ciborium::into_writer(&format2::Document::of(self), &mut packer).map_err(|error| match error {
                ciborium::ser::Error::Io(error) => error,
                ciborium::ser::Error::Value(cause) => std::io::Error::other(cause),
            })?;
            packer.flush()
        })
    }

    pub fn open(path: &Path) -> Result<Self, FileError> {
        const LONGEST_LINE: u64 = 32;
        let unreadable = |error| FileError::Unreadable(path.into(), error);
        let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path).map_err(unreadable)?);
        let mut line = Vec::new();
        file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).map_err(unreadable)?;
        let version = str::from_utf8(&line).ok().and_then(|line| line.strip_prefix(MAGIC)?.trim_end().parse().ok());
        let document = match version {
            Some(1) => unpack(file).map(format1::Document::migrated),
            Some(VERSION) => unpack(file),
            Some(newer @ VERSION..) => return Err(FileError::Newer(path.into(), newer)),
            _ => None,
        };
        let document = document.filter(format2::Document::is_sound).ok_or_else(|| FileError::Damaged(path.into()))?;
        Ok(document.into_case())
    }
}

/// `None` where the stream is damaged.
fn unpack<T: serde::de::DeserializeOwned>(file: impl BufRead) -> Option<T> {
    let mut stream = BufReader::with_capacity(BUFFER_BYTES, flate2::bufread::MultiGzDecoder::new(file).take(MAX_BYTES));
    let document = ciborium::from_reader_with_buffer(&mut stream, &mut vec![0; BUFFER_BYTES]).ok()?;
    // The last checksum is only read at the end of the stream.
    stream.fill_buf().is_ok_and(<[u8]>::is_empty).then_some(document)
}
