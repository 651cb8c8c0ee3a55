//! Files in and out: scans, masks and meshes.

mod calibration;
mod dicom;
mod error;
mod finding;
mod head;
mod labels;
pub mod markups;
pub mod motion;
mod nifti;
mod nrrd;
mod orientation;
mod polygons;
mod samples;
mod stack;
mod surface;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use crate::mesh::Mesh;
use crate::progress::Progress;
use crate::volume::{Grid, Volume};
pub use dicom::{Catalogue, Image, Provenance, SourceSlice, Visit};
pub use error::{ScanError, WriteError};
pub use finding::Finding;
pub use head::Head;
use labels::Contents;
pub use labels::SegmentList;
pub use orientation::Orientation;
pub use samples::{Stored, Voxels};
pub use surface::{write_3mf, write_stl};

/// Who and what a DICOM series shows. Other formats leave it empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Identity {
    pub patient_name: String,
    pub patient_id: String,
    pub date: String,
    pub description: String,
    /// What ties anything that is made from the scan back to it, in the hospital's archive.
    pub study_uid: String,
    pub series_uid: String,
    pub frame_of_reference_uid: String,
    /// `None` unless the scan is a CT series, and lies as its files say.
    pub provenance: Option<Arc<Provenance>>,
}

/// Any decodable volume, on an orthogonal grid.
#[derive(Debug, Clone)]
pub struct Scan {
    pub voxels: Voxels,
    /// The box that was scanned. It is sheared where the gantry was tilted.
    pub view: Grid,
    pub identity: Identity,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// A place in the [`Catalogue`], counted from 1, or a series UID.
    pub series: Option<String>,
    pub orientation: Option<Orientation>,
    /// The name or the number of a label map's segment that is the skull.
    pub label: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Nifti,
    Nrrd,
    Surface(polygons::Format),
}

/// The format that a path's extension names, and whether it is gzipped.
fn format_of(path: &Path) -> Option<(Format, bool)> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let plain = name.strip_suffix(".gz");
    match plain.unwrap_or(&name).rsplit_once('.')?.1 {
        "nii" | "hdr" | "img" => Some((Format::Nifti, plain.is_some())),
        "nrrd" | "nhdr" => Some((Format::Nrrd, plain.is_some())),
        "stl" => Some((Format::Surface(polygons::Format::Stl), false)),
        "ply" => Some((Format::Surface(polygons::Format::Ply), false)),
        "obj" => Some((Format::Surface(polygons::Format::Obj), false)),
        _ => None,
    }
}

/// Whether [`read`] takes a path as DICOM: a folder, a zip or one file of a series.
pub fn is_dicom(path: &Path) -> bool {
    path.is_dir() || format_of(path).is_none() || dicom::has_magic(path)
}

fn contents(
    path: &Path,
    by_user: Option<Orientation>,
    progress: &Progress,
) -> Result<(Contents, Vec<Finding>), ScanError> {
    progress.report("Reading the scan", 0.0)?;
    let (voxels, findings) = match format_of(path) {
        Some((Format::Nrrd, _)) => return nrrd::read(path, by_user),
        Some((Format::Surface(format), _)) => polygons::read(path, format, by_user)?,
        _ => nifti::read(path, by_user)?,
    };
    Ok((Contents::Voxels(voxels), findings))
}

/// What there is to plan on: a CT, or a skull's mask.
pub fn read(path: &Path, options: &ReadOptions, progress: &Progress) -> Result<Scan, ScanError> {
    if is_dicom(path) {
        return Catalogue::of(path, progress)?.read(options, progress);
    }
    let (contents, mut findings) = contents(path, options.orientation, progress)?;
    let voxels = contents.image_or_skull(options.label.as_deref(), &mut findings);
    regular((labels::uncropped(voxels, false)?, findings))
}

/// A file's own values on its own grid, which may be sheared. Only DICOM is resampled.
pub fn read_stored(
    path: &Path,
    options: &ReadOptions,
    progress: &Progress,
) -> Result<(Voxels, Vec<Finding>), ScanError> {
    if is_dicom(path) {
        return read(path, options, progress).map(|scan| (scan.voxels, scan.findings));
    }
    let (contents, findings) = contents(path, options.orientation, progress)?;
    Ok((contents.values().map_err(ScanError::Unfit)?, findings))
}

/// As [`read`], but a map of labels keeps them all, unless one is asked for or they lie in layers.
pub fn read_values(path: &Path, options: &ReadOptions, progress: &Progress) -> Result<Scan, ScanError> {
    if is_dicom(path) || options.label.is_some() {
        return read(path, options, progress);
    }
    match read_stored(path, options, progress) {
        Err(ScanError::Unfit(Finding::Layered)) => read(path, options, progress),
        stored => regular(stored?),
    }
}

/// A part that was made elsewhere, in each place where its file may mean it to lie. The likeliest comes first.
pub fn read_part(path: &Path) -> Result<Vec<Mesh>, ScanError> {
    match format_of(path) {
        Some((Format::Surface(format), _)) => polygons::read_part(path, format),
        _ => Err(ScanError::unreadable(path, "a part must be an STL, PLY or OBJ file")),
    }
}

/// The bundled head: the training skulls' mean shape with a defect, rendered as a CT.
pub fn demo() -> Result<Scan, ScanError> {
    let stream = flate2::bufread::GzDecoder::new(&include_bytes!("../../assets/demo-head.nii.gz")[..]);
    let identity = Identity {
        patient_name: "Demo head".into(),
        description: "Rendered from a mean skull".into(),
        ..Identity::default()
    };
    Ok(Scan { identity, ..regular(nifti::read_stream(Box::new(stream), Path::new("the demo head"), None, None)?)? })
}

/// The scan of a file whose slices are evenly spaced.
fn regular((voxels, mut findings): (Voxels, Vec<Finding>)) -> Result<Scan, ScanError> {
    let view = voxels.grid();
    let slices: Vec<_> = (0..view.size[2]).map(|z| view.position([0, 0, z])).collect();
    let voxels = stack::orthogonal(voxels, &slices, &mut findings)?;
    findings.extend(Finding::thick_slices(view.spacing_mm().into_iter().fold(0.0, f32::max)));
    findings.extend(view.size.contains(&1).then_some(Finding::OneSlice));
    Ok(Scan { voxels, view, identity: Identity::default(), findings })
}

/// How the name of every file and folder starts that is still being written.
pub const TEMPORARY_PREFIX: &str = ".calvaria-";

/// A temporary file or folder's builder that gives it the permissions of any other new one.
pub fn ordinary_temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder
}

/// Where the user's data and caches belong.
pub fn user_folders() -> Option<directories::ProjectDirs> {
    directories::ProjectDirs::from("", "", "Calvaria")
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Removes the half-written files that a killed process has left in a folder. One that is still being written is locked.
pub fn sweep_temporaries(folder: &Path) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_temporary = entry.file_name().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes());
        if is_temporary && entry.path().is_file() && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            std::fs::remove_file(entry.path()).ok();
        }
    }
}

/// Replaces `path` with what `fill` writes, or leaves it as it was.
pub fn write_atomically(
    path: &Path,
    temporary: &tempfile::Builder,
    fill: impl FnOnce(&mut BufWriter<&File>) -> std::io::Result<()>,
) -> Result<(), WriteError> {
    let write = || {
        sweep_temporaries(folder_of(path));
        let file = temporary.tempfile_in(folder_of(path))?;
        // A file system without locks also refuses the sweep's.
        file.as_file().try_lock().ok();
        let mut writer = BufWriter::with_capacity(1 << 18, file.as_file());
        fill(&mut writer)?;
        writer.into_inner()?.sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|cause| WriteError::Io { path: path.into(), cause })
}

/// Refuses a path at which [`write_volume`] could not write, before any work is spent.
pub fn check_volume_path(path: &Path) -> Result<(), WriteError> {
    let name = path.to_string_lossy().to_lowercase();
    let known = [".nii", ".nii.gz", ".nrrd"].iter().any(|ending| name.ends_with(ending));
    if known { Ok(()) } else { Err(WriteError::Extension(path.into())) }
}

/// Writes NIfTI or NRRD, as the extension says.
pub fn write_volume<T: Stored>(path: &Path, volume: &Volume<T>) -> Result<(), WriteError> {
    check_volume_path(path)?;
    let values = bytemuck::cast_slice(&volume.values);
    write_atomically(path, &ordinary_temporary(), |file| match format_of(path) {
        Some((Format::Nrrd, _)) => {
            file.write_all(nrrd::header::<T>(&volume.grid).as_bytes())?;
            gzip(file, &[values])
        }
        Some((_, true)) => gzip(file, &[&nifti::header::<T>(&volume.grid), values]),
        _ => file.write_all(&nifti::header::<T>(&volume.grid)).and_then(|()| file.write_all(values)),
    })
}

fn gzip(file: &mut impl Write, parts: &[&[u8]]) -> std::io::Result<()> {
    let mut encoder = flate2::write::GzEncoder::new(file, flate2::Compression::new(2));
    parts.iter().try_for_each(|part| encoder.write_all(part))?;
    encoder.try_finish()
}
