//! Puts a plan's files in place together, so that two patients' files never mix.

use std::fs;
use std::path::{Path, PathBuf};

use super::ExportError;
use crate::io::{TEMPORARY_PREFIX, WriteError};

/// Written last and removed first, so a folder that has it holds a whole plan.
pub const REPORT: &str = "report.json";

/// The folder, within a plan's, of the files for the archive.
pub const DICOM: &str = "dicom";

pub fn holds_a_plan(folder: &Path) -> bool {
    [REPORT, "skull.stl"].iter().all(|name| folder.join(name).is_file())
}

fn is_plan_file(name: &str) -> bool {
    let words: Vec<&str> = name.split('-').map(|word| word.trim_start_matches(|c: char| c.is_ascii_digit())).collect();
    let single = [REPORT, "proposal.pdf", "skull.stl", "skull.nii.gz", "missing.nii.gz"];
    let numbered = [
        "implant-.stl",
        "implant-.3mf",
        "host-bone-.stl",
        "mould--inner.stl",
        "mould--outer.stl",
        "guide-.stl",
        "outline-.mrk.json",
    ];
    let of_pieces = ["implant--.stl", "implant--.3mf", "mould---inner.stl", "mould---outer.stl"];
    let unnumbered = &*words.join("-");
    single.contains(&name) || numbered.contains(&unnumbered) || of_pieces.contains(&unnumbered)
}

fn is_of_plan(folder: &Path, name: &str) -> bool {
    let path = folder.join(name);
    let is_ours = |name: &String| is_litter(name) || super::archive::is_archive_file(name);
    if path.is_dir() {
        name == DICOM && names(&path).is_ok_and(|names| names.iter().all(is_ours))
    } else {
        is_plan_file(name)
    }
}

fn remove(path: &Path) -> std::io::Result<()> {
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

/// What file managers, and an export that was killed, leave in a folder.
fn is_litter(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) || [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name)
}

fn failure(path: &Path) -> impl Fn(std::io::Error) -> WriteError + Copy {
    move |cause| WriteError::Io { path: path.into(), cause }
}

fn names(folder: &Path) -> std::io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// The files of the earlier plan that would be replaced, its report first, or why the folder cannot be used.
pub fn check_folder(folder: &Path, replace: bool) -> Result<Vec<PathBuf>, ExportError> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut names = names(folder).map_err(failure(folder))?;
    names.retain(|name| !is_litter(name));
    names.sort_by_key(|name| name != REPORT);
    // Without a report, even a file with a plan's name is the user's own.
    match names.iter().find(|name| names[0] != REPORT || !is_of_plan(folder, name)) {
        _ if !replace && !names.is_empty() => Err(ExportError::NotEmpty(folder.into())),
        Some(name) => Err(ExportError::Foreign(folder.into(), name.clone())),
        None => Ok(names.iter().map(|name| folder.join(name)).collect()),
    }
}

/// Where a plan's folder, or the one that will replace it, waits during the swap.
fn beside(folder: &Path, role: &str) -> PathBuf {
    folder.with_file_name(format!("{TEMPORARY_PREFIX}{role}-{}", folder.file_name().unwrap_or_default().display()))
}

/// Removes what an export into this folder left when it was killed. It holds a patient's skull, and perhaps a name.
fn sweep(folder: &Path) -> std::io::Result<()> {
    let inside =
        names(folder)?.into_iter().filter(|name| name.starts_with(TEMPORARY_PREFIX)).map(|name| folder.join(name));
    let mut left = inside.chain(["new", "old"].map(|role| beside(folder, role))).filter(|path| path.exists());
    left.try_for_each(|path| remove(&path))
}

/// Swaps the whole folder, so that it never holds less than a whole plan. Returns false, having changed nothing, where
/// the folder cannot be renamed: it is a drive's root, its parent is read-only, or a program works in it.
fn swap(staging: &Path, folder: &Path) -> std::io::Result<bool> {
    let [new, old] = ["new", "old"].map(|role| beside(folder, role));
    if std::env::current_dir().is_ok_and(|current| current.canonicalize().is_ok_and(|current| current == folder)) {
        return Ok(false);
    }
    fs::set_permissions(staging, folder.metadata()?.permissions()).ok();
    if fs::rename(staging, &new).is_err() {
        return Ok(false);
    }
    if fs::rename(folder, &old).is_err() {
        return fs::rename(&new, staging).map(|()| false);
    }
    fs::rename(&new, folder)?;
    fs::remove_dir_all(old).map(|()| true)
}

fn put_in_place(staging: &Path, folder: &Path, replace: bool) -> Result<(), ExportError> {
    let failure = failure(folder);
    let earlier = check_folder(folder, replace)?;
    if !earlier.is_empty() && swap(staging, folder).map_err(failure)? {
        return Ok(());
    }
    earlier.iter().try_for_each(|path| remove(path)).map_err(failure)?;
    for file in check_folder(staging, true)?.iter().rev() {
        fs::rename(file, folder.join(file.file_name().unwrap_or_default())).map_err(failure)?;
    }
    Ok(())
}

/// Has `write` fill a hidden folder, and only then puts its files in the place of the earlier plan's.
pub fn fill(
    folder: &Path,
    replace: bool,
    write: impl FnOnce(&Path) -> Result<(), ExportError>,
) -> Result<(), ExportError> {
    let existed = folder.exists();
    let failure = failure(folder);
    check_folder(folder, replace)?;
    fs::create_dir_all(folder).map_err(failure)?;
    let folder = &folder.canonicalize().map_err(failure)?;
    let filled = || {
        sweep(folder).map_err(failure)?;
        let staging = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(folder).map_err(failure)?;
        write(staging.path())?;
        put_in_place(staging.path(), folder, replace)
    };
    filled().inspect_err(|_| {
        if !existed {
            fs::remove_dir(folder).ok();
        }
    })
}
