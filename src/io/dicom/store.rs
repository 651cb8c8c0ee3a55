//! The files of a folder or a zip, behind one interface.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use zip::ZipArchive;

use crate::io::ScanError;

const MAX_FILES: usize = 200_000;
/// Twice the largest scan that is read.
const MAX_ZIP_BYTES: u64 = 8 << 30;

type Archive = ZipArchive<BufReader<File>>;

pub struct Store {
    root: PathBuf,
    /// Relative to the root.
    pub names: Vec<PathBuf>,
    /// For a zip: each name's entry, and open copies of the archive, so that threads inflate side by side.
    zip: Option<(Vec<usize>, Mutex<Vec<Archive>>)>,
}

fn is_metadata(name: &Path) -> bool {
    name.iter().any(|part| part == "__MACOSX")
        || name.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
}

fn open_zip(path: &Path) -> std::io::Result<Archive> {
    Ok(ZipArchive::new(BufReader::new(File::open(path)?))?)
}

impl Store {
    /// The files under `root`, to `depth` folders down.
    pub fn folder(root: &Path, depth: usize) -> Result<Self, ScanError> {
        let files =
            walkdir::WalkDir::new(root).max_depth(depth).into_iter().flatten().filter(|entry| entry.path().is_file());
        let names = files
            .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()))
            .filter(|name| !is_metadata(name));
        let mut names: Vec<PathBuf> = names.take(MAX_FILES + 1).collect();
        names.sort();
        Self { root: root.into(), names, zip: None }.within_limits()
    }

    pub fn zip(path: &Path) -> Result<Self, ScanError> {
        let damaged = |_| ScanError::unreadable(path, "it is a truncated or damaged zip");
        let mut archive = open_zip(path).map_err(damaged)?;
        let (mut names, mut entries, mut bytes) = (Vec::new(), Vec::new(), 0_u64);
        for index in 0..archive.len().min(MAX_FILES + 1) {
            let entry = archive.by_index_raw(index).map_err(|error| damaged(error.into()))?;
            if entry.encrypted() {
                return Err(ScanError::unreadable(path, "it is protected by a password, so unpack it first"));
            }
            bytes = bytes.saturating_add(entry.size());
            let name = PathBuf::from(&*String::from_utf8_lossy(entry.name_raw()));
            if entry.is_file() && !is_metadata(&name) {
                names.push(name);
                entries.push(index);
            }
        }
        if bytes > MAX_ZIP_BYTES {
            return Err(ScanError::TooMuch { path: path.into(), limit: "8 GiB when unpacked" });
        }
        Self { root: path.into(), names, zip: Some((entries, Mutex::new(vec![archive]))) }.within_limits()
    }

    fn within_limits(self) -> Result<Self, ScanError> {
        if self.names.len() > MAX_FILES {
            Err(ScanError::TooMuch { path: self.root, limit: "200,000 files" })
        } else {
            Ok(self)
        }
    }

    /// `read` gets the file, and its length.
    pub fn read<T>(&self, file: usize, read: impl FnOnce(&mut dyn Read, u64) -> T) -> std::io::Result<T> {
        let Some((entries, idle)) = &self.zip else {
            let mut file = File::open(self.root.join(&self.names[file]))?;
            let bytes = file.metadata()?.len();
            return Ok(read(&mut file, bytes));
        };
        let idle = || idle.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let reused = idle().pop();
        let mut archive = reused.map_or_else(|| open_zip(&self.root), Ok)?;
        let mut entry = archive.by_index(entries[file])?;
        let bytes = entry.size();
        let result = read(&mut entry, bytes);
        drop(entry);
        idle().push(archive);
        Ok(result)
    }
}
