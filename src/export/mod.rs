//! The folder that goes to a manufacturer. It carries the case code and, unless the user asks, no patient detail.

mod archive;
mod bone;
mod folder;
mod measures;
mod pdf;
mod proposal;
mod report;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::case::{Case, Note, Parts, Region, Restoration};
use crate::complete::Defect;
use crate::implant::{self, Guide, Implant, Revision};
use crate::io::{self, WriteError};
use crate::mesh::Mesh;
use crate::nn::Manifest;
use crate::progress::{Cancelled, Progress};
use crate::region::Removal;
use crate::scalp::Cover;
use crate::segment::Skull;
use crate::volume::{Field, Volume};
pub use archive::{ArchiveError, check_source};
pub use bone::test_fit_model;
pub use folder::check_folder;
pub use measures::measures;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("The design is out of date: design the implant again before exporting.")]
    Stale,
    #[error("Implant {0} failed a check, so nothing was written. {1}")]
    Failed(usize, Note),
    #[error("{} is not empty: choose a new folder or, if it holds an earlier plan, use --force to replace that.", .0.display())]
    NotEmpty(PathBuf),
    #[error("{} holds {}, which is not part of a plan, so it was not replaced.", .0.display(), .1)]
    Foreign(PathBuf, String),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Options {
    /// Replace an earlier plan in the folder, whole.
    pub replace: bool,
    pub mould: bool,
    pub name_in_pdf: bool,
    /// Also write the files for the hospital's archive, which name the patient.
    pub dicom: bool,
}

/// What is to be made for one region.
struct Order<'a> {
    /// The region's, from 1.
    number: usize,
    region: &'a Region,
    implant: &'a Implant,
    guide: Option<&'a Guide>,
    removal: &'a Removal,
    cover: Option<&'a Cover>,
    notes: &'a [Note],
}

/// A part or a piece, as its files and the summary name it: `1`, or `1-2` for the second piece of the first part.
pub fn bodies(number: usize, implant: &Implant) -> impl Iterator<Item = (String, &Implant)> {
    let name =
        move |piece: usize| if implant.pieces.is_empty() { format!("{number}") } else { format!("{number}-{piece}") };
    (1..).map(name).zip(implant.bodies())
}

/// A case's current results, in which no part has a fault.
struct Approved<'a> {
    case: &'a Case,
    parts: &'a Parts,
    restoration: &'a Restoration,
    regions: &'a [Region],
    orders: Vec<Order<'a>>,
}

/// A skull on the scan's grid. A ready mask keeps its own voxels.
pub fn skull_mask(case: &Case, skull: &Skull) -> Volume<u8> {
    if case.head.is_mask {
        case.head.hu.map(|hu| u8::from(hu > 0)).resample_nearest(case.head.scan_grid)
    } else {
        skull.field.mask_on(case.head.scan_grid)
    }
}

/// The host on the scan's grid.
pub fn host_mask(case: &Case, restoration: &Restoration) -> Volume<u8> {
    let host = skull_mask(case, restoration.host());
    // A ready mask's voxels are still all there, and those that stand out of its smoothed surface go with the rest.
    let removed = restoration.removals().filter_map(|removal| removal.solid.as_ref()).filter(|_| case.head.is_mask);
    removed.fold(host, |host, solid| {
        let stays = restoration.host().field.resample_with(host.grid, Field::OUTSIDE_MM, |mm| mm < 0.0);
        let goes =
            solid.resample_with(host.grid, Field::OUTSIDE_MM, |mm| mm < 0.5).zip(&stays, |near, stays| near && !stays);
        host.zip(&goes, |bone, goes| bone & u8::from(!goes))
    })
}

/// The missing bone on the scan's grid. It shares no voxel with the skull's mask.
pub fn missing_mask(skull_mask: &Volume<u8>, defects: &[Defect]) -> Volume<u8> {
    let mut mask = Defect::mask_on(defects, skull_mask.grid);
    mask.for_rows(|row, y, z| row.iter_mut().zip(skull_mask.row(y, z)).for_each(|(missing, bone)| *missing &= !bone));
    mask
}

fn create(path: PathBuf, fill: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>) -> Result<(), WriteError> {
    let written = File::create(&path)
        .map(|file| BufWriter::with_capacity(1 << 18, file))
        .and_then(|mut file| fill(&mut file).and_then(|()| file.flush()));
    written.map_err(|cause| WriteError::Io { path, cause })
}

impl<'a> Approved<'a> {
    fn of(case: &'a Case, regions: &'a [Region], parts: &'a Parts) -> Result<Self, ExportError> {
        let restoration = &*parts.restoration;
        let mut orders = Vec::new();
        for (index, part) in parts.iter() {
            let number = index + 1;
            if let Some(fault) = part.fault() {
                return Err(ExportError::Failed(number, fault.clone()));
            }
            let (made, removal) = parts.made(index).zip(restoration.removal(index)).ok_or(ExportError::Stale)?;
            let guide = made.guide.as_deref();
            orders.push(Order {
                number,
                region: &regions[index],
                implant: &made.implant,
                guide,
                removal,
                cover: part.cover.as_deref(),
                notes: &part.notes,
            });
        }
        Ok(Self { case, parts, restoration, regions, orders })
    }

    /// Each once, in the order in which they ran.
    fn models(&self) -> Vec<&'a Manifest> {
        let completion = [&self.restoration.survey.prediction.model, &self.restoration.prediction.model];
        let mut models: Vec<&Manifest> =
            self.case.results.maps.iter().map(|maps| &maps.model).chain(completion).collect();
        models.dedup();
        models
    }

    fn write_meshes(&self, folder: &Path, skull: &Mesh, options: Options) -> Result<(), WriteError> {
        let case = format!("CASE={}", self.case.code);
        let stl = |name: String, mesh: &Mesh, label: &str| {
            create(folder.join(name + ".stl"), |file| io::write_stl(file, mesh, label))
        };
        stl("skull".into(), skull, &case)?;
        for &Order { number, region, implant, guide, .. } in &self.orders {
            for (name, body) in bodies(number, implant) {
                let label = format!("{case} REV={} {}", body.revision, region.settings.material.name());
                stl(format!("implant-{name}"), &body.mesh, &label)?;
                create(folder.join(format!("implant-{name}.3mf")), |file| io::write_3mf(file, &body.mesh, &label))?;
                let halves = options.mould.then(|| implant::mould(body, &self.case.code));
                for (half, mesh) in ["inner", "outer"].iter().zip(halves.iter().flatten()) {
                    stl(format!("mould-{name}-{half}"), mesh, &label)?;
                }
            }
            stl(format!("host-bone-{number}"), &bone::test_fit_model(&self.restoration.host().field, implant), &case)?;
            let outline = folder.join(format!("outline-{number}.mrk.json"));
            create(outline, |file| io::markups::write(file, region.outline.points()))?;
            if let Some(guide) = guide {
                stl(format!("guide-{number}"), &guide.mesh, &format!("{case} REV={}", Revision::of_mesh(&guide.mesh)))?;
            }
        }
        Ok(())
    }

    fn simple_skull(&self) -> Mesh {
        let guides = self.orders.iter().filter_map(|order| Some(&order.guide?.mesh));
        let made: Vec<&Mesh> = self.orders.iter().map(|order| &order.implant.mesh).chain(guides).collect();
        bone::simple_skull(self.restoration.surface(), &made)
    }

    fn write_proposal(&self, folder: &Path, skull: &Mesh, options: Options) -> Result<(), ExportError> {
        let proposal = || proposal::proposal(self, skull, options.name_in_pdf);
        create(folder.join("proposal.pdf"), |file| file.write_all(&proposal()?))?;
        if options.dicom { archive::write(self, skull, &folder.join(folder::DICOM)) } else { Ok(()) }
    }

    fn write_records(&self, folder: &Path) -> Result<(), WriteError> {
        let skull = host_mask(self.case, self.restoration);
        io::write_volume(&folder.join("skull.nii.gz"), &skull)?;
        io::write_volume(&folder.join("missing.nii.gz"), &missing_mask(&skull, &self.restoration.missing))?;
        create(folder.join(folder::REPORT), |file| Ok(serde_json::to_writer_pretty(file, &report::Report::of(self))?))
    }
}

/// Writes a case's plan into a folder, whole or not at all.
pub fn write(case: &Case, folder: &Path, options: Options, progress: &Progress) -> Result<(), ExportError> {
    let regions = case.regions();
    let approved = Approved::of(case, &regions, case.parts().ok_or(ExportError::Stale)?)?;
    folder::fill(folder, options.replace, |staging| {
        progress.report("Writing the plan", 0.0)?;
        let skull = approved.simple_skull();
        let the_rest =
            || rayon::join(|| approved.write_meshes(staging, &skull, options), || approved.write_records(staging));
        let (proposal, (meshes, records)) = rayon::join(|| approved.write_proposal(staging, &skull, options), the_rest);
        proposal?;
        meshes?;
        records?;
        Ok(progress.report("Writing the plan", 1.0)?)
    })
}

/// Writes only the files for the hospital's archive, into a new folder within `parent`, and returns that.
pub fn write_archive(case: &Case, parent: &Path, progress: &Progress) -> Result<PathBuf, ExportError> {
    let regions = case.regions();
    let approved = Approved::of(case, &regions, case.parts().ok_or(ExportError::Stale)?)?;
    if parent.ancestors().any(folder::holds_a_plan) {
        return Err(ArchiveError::InPlanFolder.into());
    }
    progress.report("Writing for the archive", 0.0)?;
    let name = |copy: usize| {
        if copy == 1 { format!("archive-{}", case.code) } else { format!("archive-{}-{copy}", case.code) }
    };
    let folder =
        (1..).map(|copy| parent.join(name(copy))).find(|folder| !folder.exists()).expect("names never run out");
    let written = archive::write(&approved, &approved.simple_skull(), &folder);
    written.inspect_err(|_| drop(std::fs::remove_dir_all(&folder))).map(|()| folder)
}
