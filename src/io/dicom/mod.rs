//! DICOM as hospitals send it: a folder, a CD, a zip or one file of a series.

mod attribute;
mod frame;
mod grouping;
mod jpeg;
mod object;
mod passes;
mod pixels;
mod provenance;
mod segmentation;
mod series;
mod store;

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use rayon::prelude::*;

use super::labels::{self, Contents};
use super::{Finding, ReadOptions, Scan, ScanError};
use crate::progress::{Cancelled, Progress};
use crate::volume::Volume;
use object::Unopened;
pub use provenance::{Image, Provenance, SourceSlice, Visit};
use series::Series;
use store::Store;

fn first_bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(132).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn has_magic(path: &Path) -> bool {
    first_bytes(path).is_ok_and(|bytes| bytes.get(128..) == Some(b"DICM"))
}

/// The series under a path, from their headers alone.
pub struct Catalogue {
    store: Store,
    /// The best to plan on comes first.
    pub series: Vec<Series>,
    /// The series of the file that was opened, where one was.
    opened: Option<usize>,
    /// The DICOM files whose headers could not be read, with the cause.
    damaged: Vec<(usize, String)>,
}

impl Catalogue {
    pub fn of(path: &Path, progress: &Progress) -> Result<Self, ScanError> {
        let is_directory_file = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("DICOMDIR"));
        let (store, opened) = if path.is_dir() {
            (Store::folder(path, usize::MAX)?, None)
        } else if first_bytes(path).map_err(ScanError::from_io(path))?.starts_with(b"PK") {
            (Store::zip(path)?, None)
        } else if is_directory_file {
            (Store::folder(super::folder_of(path), usize::MAX)?, None)
        } else {
            let store = Store::folder(super::folder_of(path), 1)?;
            let file = store.names.iter().position(|name| Some(name.as_os_str()) == path.file_name());
            (store, Some(file.ok_or(ScanError::NoImage(path.into()))?))
        };

        let header = |file: usize| {
            progress.report("Looking for series", file as f32 / store.names.len() as f32)?;
            let object = store
                .read(file, |stream, bytes| object::open(stream, bytes, false))
                .unwrap_or_else(|error| Err(Unopened::Damaged(error.to_string())));
            Ok(object.map(|object| frame::frames(&object, file)))
        };
        let headers: Vec<_> = (0..store.names.len()).into_par_iter().map(header).collect::<Result<_, Cancelled>>()?;
        let mut frames = Vec::new();
        let mut damaged = Vec::new();
        for (file, header) in headers.into_iter().enumerate() {
            match header {
                Ok(own) => frames.extend(own),
                Err(Unopened::Damaged(cause)) => damaged.push((file, cause)),
                Err(Unopened::NotDicom) => {}
            }
        }
        let series = grouping::series_of(frames.into_iter());

        let holding = opened.map(|file| series.iter().position(|series| series.holds(file)));
        let catalogue = Self { store, series, opened: holding.flatten(), damaged };
        if catalogue.series.is_empty() || holding == Some(None) {
            let damage = catalogue.damage(|file| opened.is_none_or(|opened| opened == file));
            return Err(damage.map_or(ScanError::NoImage(path.into()), ScanError::Unfit));
        }
        Ok(catalogue)
    }

    fn damage(&self, concerns: impl Fn(usize) -> bool) -> Option<Finding> {
        let is_directory_file = |file: usize| self.store.names[file].ends_with("DICOMDIR");
        let (file, cause) = self.damaged.iter().find(|damaged| concerns(damaged.0) && !is_directory_file(damaged.0))?;
        Some(Finding::BadSlice { file: self.store.names[*file].display().to_string(), cause: cause.clone() })
    }

    /// The place of the series that is read: the one asked for, the opened file's, or the best of the only patient.
    pub fn choice(&self, wanted: Option<&str>) -> Result<usize, ScanError> {
        let count = self.series.len();
        if let Some(wanted) = wanted {
            let by_place =
                wanted.parse::<usize>().ok().filter(|place| (1..=count).contains(place)).map(|place| place - 1);
            let found = by_place.or_else(|| self.series.iter().position(|series| series.uid() == wanted));
            return found.ok_or_else(|| ScanError::NoSuchSeries { wanted: wanted.into(), count });
        }
        let patients: HashSet<_> =
            self.series.iter().map(|series| (&series.identity().patient_id, &series.identity().patient_name)).collect();
        self.opened.or((patients.len() == 1).then_some(0)).ok_or(ScanError::SeveralPatients(patients.len()))
    }

    pub fn middle_slice(&self, place: usize) -> Option<Volume<f32>> {
        self.series.get(place)?.middle(&self.store)
    }

    /// The best series of each other study of the same patient's head.
    fn other_studies(&self, chosen: &Series) -> Vec<Finding> {
        let mut named = HashSet::from([&chosen.identity().study_uid]);
        let is_rival = |series: &Series| {
            series.fitness().iter().all(|&is_met| is_met)
                && series.identity().patient_id == chosen.identity().patient_id
        };
        let others = (1..)
            .zip(&self.series)
            .filter(|(_, series)| is_rival(series) && named.insert(&series.identity().study_uid));
        let is_later = |series: &Series| series.kind.study_time() > chosen.kind.study_time();
        others.map(|(series, other)| Finding::OtherStudy { series, is_later: is_later(other) }).collect()
    }

    fn read_skull(&self, series: &Series, options: &ReadOptions, progress: &Progress) -> Result<Scan, ScanError> {
        let (map, mut findings) = series.read_segments(&self.store, options.orientation, progress)?;
        let mask = Contents::Segments(map).image_or_skull(options.label.as_deref(), &mut findings);
        Ok(Scan { identity: series.identity().clone(), ..super::regular((labels::uncropped(mask, true)?, findings))? })
    }

    pub fn read(&self, options: &ReadOptions, progress: &Progress) -> Result<Scan, ScanError> {
        let series = &self.series[self.choice(options.series.as_deref())?];
        if !series.kind.segments.is_empty() {
            return self.read_skull(series, options, progress);
        }
        let mut scan = series.read(&self.store, options.orientation, progress)?;
        // A file too damaged to name its series may be one of these slices if it lies among them.
        let folders: HashSet<_> = series.frames.iter().map(|frame| self.store.names[frame.file].parent()).collect();
        scan.findings.splice(..0, self.damage(|file| folders.contains(&self.store.names[file].parent())));
        scan.findings.extend(self.other_studies(series));
        scan.findings.extend(options.label.as_ref().map(|_| Finding::NoSuchSegment { segments: Default::default() }));
        Ok(scan)
    }
}
