//! Why a file could not be read or written, in one sentence each.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Finding;
use super::samples::{MAX_SIDE, MAX_VOXELS};
use crate::progress::Cancelled;

#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error("{} does not exist.", .0.display())]
    Missing(PathBuf),
    #[error("{} is truncated: it ends before its image does.", .0.display())]
    Truncated(PathBuf),
    #[error("{} cannot be read: {cause}.", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{} holds no DICOM image and is not a NIfTI, NRRD, STL, PLY or OBJ file.", .0.display())]
    NoImage(PathBuf),
    #[error(
        "The scan is too large: it claims {} × {} × {} voxels, and the limits are {MAX_SIDE} on a side and {MAX_VOXELS} in all.",
        .0[0], .0[1], .0[2]
    )]
    TooLarge([u64; 3]),
    #[error("{} is too large: it holds more than {limit}.", path.display())]
    TooMuch { path: PathBuf, limit: &'static str },
    #[error("There is not enough memory for a scan of {0} voxels.")]
    OutOfMemory(usize),
    #[error("The files show {0} patients: choose a series with --series, from the list that `calvaria info` prints.")]
    SeveralPatients(usize),
    #[error("There is no series {wanted}: `calvaria info` lists the {count} that were found.")]
    NoSuchSeries { wanted: String, count: usize },
    #[error("{0}")]
    Unfit(Finding),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl ScanError {
    pub(super) fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.into(), cause: cause.to_string() }
    }

    pub(super) fn from_io(path: &Path) -> impl Fn(std::io::Error) -> Self + Copy {
        move |error| match error.kind() {
            ErrorKind::NotFound => Self::Missing(path.into()),
            ErrorKind::UnexpectedEof => Self::Truncated(path.into()),
            _ => Self::unreadable(path, error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{} must end in .nii, .nii.gz or .nrrd.", .0.display())]
    Extension(PathBuf),
    #[error("{} cannot be written: {}.", path.display(), cause.kind())]
    Io { path: PathBuf, cause: std::io::Error },
}
