//! The plan as DICOM, in the study and the frame of reference of its scan. These files name the patient.

mod dataset;
mod documents;
mod segmentation;

use std::io::Write;
use std::path::Path;

use super::{Approved, ExportError, bodies, create, proposal};
use crate::io::{Head, Provenance, WriteError};
use crate::mesh::Mesh;
use dataset::Source;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum ArchiveError {
    #[error("The scan was not read from DICOM, so there is no study to put the plan in: plan on the DICOM series.")]
    NotDicom,
    #[error(
        "The plan cannot be laid on the study's slices, because the input is a segmentation or its orientation was changed: plan on the CT series as it is."
    )]
    NoSlices,
    #[error("The scan's files lack the UID of {0}, so an archive could not tie the plan to them.")]
    NoUid(&'static str),
    #[error("These files name the patient, and that folder goes to the manufacturer: choose one outside it.")]
    InPlanFolder,
}

/// What the files need of a head's source, or why it cannot have any.
pub fn check_source(head: &Head) -> Result<&Provenance, ArchiveError> {
    let identity = &head.identity;
    let lack = if identity.series_uid.is_empty() { ArchiveError::NotDicom } else { ArchiveError::NoSlices };
    let provenance = identity.provenance.as_deref().ok_or(lack)?;
    let images = provenance.slices.iter().map(|slice| &slice.image);
    let mut uids =
        [(&identity.study_uid, "their study"), (&identity.frame_of_reference_uid, "their frame of reference")]
            .into_iter()
            .chain(images.flat_map(|image| [(&image.instance_uid, "each slice"), (&image.class_uid, "their class")]));
    uids.find(|(uid, _)| uid.is_empty()).map_or(Ok(provenance), |(_, what)| Err(ArchiveError::NoUid(what)))
}

pub(super) fn is_archive_file(name: &str) -> bool {
    let stem = name.strip_suffix(".dcm");
    stem.is_some_and(|stem| ["segmentation", "proposal"].contains(&stem) || stem.starts_with("implant-"))
}

/// Into a new folder. `skull` is the host's surface.
pub(super) fn write(plan: &Approved, skull: &Mesh, folder: &Path) -> Result<(), ExportError> {
    let head = &plan.case.head;
    let source = Source::new(&head.identity, check_source(head)?);
    std::fs::create_dir(folder).map_err(|cause| WriteError::Io { path: folder.into(), cause })?;
    let file = |name: &str, bytes: &dyn Fn() -> std::io::Result<Vec<u8>>| {
        create(folder.join(format!("{name}.dcm")), |file| file.write_all(&bytes()?))
    };
    file("segmentation", &|| segmentation::file(plan, &source))?;
    file("proposal", &|| documents::pdf(&source, &plan.case.code, proposal::proposal(plan, skull, true)?))?;
    let models = source.series(documents::MODELS);
    let all = plan.orders.iter().flat_map(|order| bodies(order.number, order.implant));
    for (number, (name, body)) in (1..).zip(all) {
        file(&format!("implant-{name}"), &|| documents::stl(&source, &models, number, &name, body))?;
    }
    Ok(())
}
