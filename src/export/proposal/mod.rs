//! The design proposal that a surgeon approves: the case, each part, and the place to sign.

mod figures;
mod part;

use super::pdf::{Area, Ink, Pages, Place, WIDTH};
use super::report::NOTICE;
use super::{Approved, Order};
use crate::io::Identity;
use crate::mesh::Mesh;
use crate::render::{BONE_COLOUR, Figure};
use part::{Chapter, HEADING};

fn patient(pages: &mut Pages, identity: &Identity) {
    for (label, text) in [("Patient", &identity.patient_name), ("ID", &identity.patient_id)] {
        // A name with letters missing could be taken for another.
        let text = if pages.can_print(text) { text } else { "(this computer has no font for its script)" };
        pages.paragraph(&format!("{label}: {text}"));
    }
    pages.paragraph(&format!("Scanned on {}.", identity.date));
}

fn regions_left(pages: &mut Pages, plan: &Approved) {
    if plan.regions.is_empty() {
        pages.paragraph("No defect was found.");
    }
    for (number, region) in (1..).zip(plan.regions) {
        let name = region.name(plan.restoration.survey.pose());
        region.note_if_left().iter().for_each(|note| pages.paragraph(&format!("Region {number}: {name}. {note}")));
    }
}

fn scan_and_models(pages: &mut Pages, plan: &Approved) {
    let head = &plan.case.head;
    let kind = if head.is_mask { "a skull mask" } else { "a CT" };
    let [x, y, z] = head.scan_grid.spacing_mm();
    pages.heading(HEADING, "Scan and models");
    pages.paragraph(&format!("The scan is {kind} with voxels of {x:.2} × {y:.2} × {z:.2} mm."));
    head.findings.iter().for_each(|finding| pages.paragraph(&finding.to_string()));
    let models: Vec<String> =
        plan.models().iter().map(|model| format!("{} version {}", model.name, model.version)).collect();
    pages.paragraph(&format!("Calvaria {}, with the models {}.", env!("CARGO_PKG_VERSION"), models.join(" and ")));
}

/// Where the surgeon signs for the very revisions that this proposal shows.
fn approval(pages: &mut Pages, orders: &[Order]) {
    const FIELD: Place = Place::new(WIDTH / 3.0 - 15.0, 32.0);
    let revision = |order: &Order| format!("implant {} in revision {}", order.number, order.implant.revision);
    let revisions: Vec<String> = orders.iter().map(revision).collect();
    pages.keep_together(3.0 * FIELD.y);
    pages.heading(HEADING, "Approval");
    pages.paragraph(&format!("I have reviewed and approve {}.", revisions.join(", and ")));
    let band = pages.take(FIELD.y + 12.0);
    for (column, label) in ["Name", "Signature", "Date"].into_iter().enumerate() {
        let line = band + Place::new(column as f32 * WIDTH / 3.0, FIELD.y);
        pages.add(Ink::Block { area: Area { corner: line, size: Place::new(FIELD.x, 0.5) }, colour: [0.3; 3] });
        pages.caption(line + Place::Y * 9.0, label);
    }
}

/// `skull` is the host's surface.
pub(super) fn proposal(plan: &Approved, skull: &Mesh, with_name: bool) -> std::io::Result<Vec<u8>> {
    let Approved { case, restoration, .. } = *plan;
    let normals = skull.vertex_normals();
    let host = Figure::plain(skull, &normals, BONE_COLOUR);
    let mut pages = Pages::new(format!("Case {}. {NOTICE}", case.code));
    pages.heading(16.0, &format!("Design proposal, case {}", case.code));
    pages.paragraph(&format!("Planned on {}.", chrono::Local::now().date_naive()));
    if with_name {
        patient(&mut pages, &case.head.identity);
    }
    regions_left(&mut pages, plan);
    for (place, order) in plan.orders.iter().enumerate() {
        if place > 0 {
            pages.turn();
        }
        let has_screws = order.implant.holes.iter().any(|hole| hole.bone_mm.is_some());
        let bone_map = has_screws.then(|| restoration.bone_map(order.number - 1)).flatten();
        Chapter { order, pose: restoration.survey.pose(), host, bone_map }.write(&mut pages);
    }
    if let Some(cavity) = plan.parts.cavity().filter(|_| !plan.orders.is_empty()) {
        pages.paragraph(&format!("With every part in place, the intracranial volume is {cavity}."));
    }
    scan_and_models(&mut pages, plan);
    if !plan.orders.is_empty() {
        approval(&mut pages, &plan.orders);
    }
    pages.finish()
}
