//! Puts a plan's files in place together, so that two patients' files never mix.

use std::fs;
use std::path::{Path, PathBuf};

use super::ExportError;
use crate::io::WriteError;

/// Written last and removed first, so a folder that has it holds a whole plan.
pub const REPORT: &str = "report.json";
const STAGING_PREFIX: &str = ".calvaria-";

fn is_plan_file(name: &str) -> bool {
    let pattern: String =
        name.split('-').map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit())).collect::<Vec<_>>().join("-");
    let numbered = [
        "implant-.stl",
        "implant-.3mf",
        "host-bone-.stl",
        "mould--inner.stl",
        "mould--outer.stl",
        "guide-.stl",
        "outline-.mrk.json",
    ];
    [REPORT, "proposal.pdf", "skull.stl", "skull.nii.gz", "missing.nii.gz"].contains(&name)
        || numbered.contains(&&*pattern)
}

/// What file managers, and an export that was killed, leave in a folder.
fn is_litter(name: &str) -> bool {
    name.starts_with(STAGING_PREFIX) || [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name)
}

fn failure(path: &Path) -> impl Fn(std::io::Error) -> WriteError + Copy {
    move |cause| WriteError::Io { path: path.into(), cause }
}

/// The files of the earlier plan that would be replaced, its report first, or why the folder cannot be used.
pub fn check_folder(folder: &Path, replace: bool) -> Result<Vec<PathBuf>, ExportError> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(failure(folder))?;
    let mut names: Vec<String> = entries
        .iter()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .filter(|name| !is_litter(name))
        .collect();
    names.sort_by_key(|name| name != REPORT);
    // Without a report, even a file with a plan's name is the user's own.
    match names.iter().find(|name| names[0] != REPORT || !is_plan_file(name) || folder.join(name).is_dir()) {
        _ if !replace && !names.is_empty() => Err(ExportError::NotEmpty(folder.into())),
        Some(name) => Err(ExportError::Foreign(folder.into(), name.clone())),
        None => Ok(names.iter().map(|name| folder.join(name)).collect()),
    }
}

/// Has `write` fill a hidden folder, and only then puts its files in the place of the earlier plan's.
pub fn fill(
    folder: &Path,
    replace: bool,
    write: impl FnOnce(&Path) -> Result<(), ExportError>,
) -> Result<(), ExportError> {
    let (existed, failure) = (folder.exists(), failure(folder));
    check_folder(folder, replace)?;
    fs::create_dir_all(folder).map_err(failure)?;
    let filled = tempfile::Builder::new()
        .prefix(STAGING_PREFIX)
        .tempdir_in(folder)
        .map_err(|error| failure(error).into())
        .and_then(|staging| {
            write(staging.path())?;
            check_folder(folder, replace)?.iter().try_for_each(fs::remove_file).map_err(failure)?;
            let written = check_folder(staging.path(), true)?;
            Ok(written
                .iter()
                .rev()
                .try_for_each(|file| fs::rename(file, folder.join(file.file_name().unwrap_or_default())))
                .map_err(failure)?)
        });
    if filled.is_err() && !existed {
        fs::remove_dir(folder).ok();
    }
    filled
}
