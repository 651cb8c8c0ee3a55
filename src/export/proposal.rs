//! The design proposal that a surgeon approves: pictures, rim sections, dimensions, settings and checks.

use rayon::prelude::*;

use super::pdf::{self, MARGIN, POINTS_A_MM, Pages, WIDTH};
use super::report::NOTICE;
use super::{Approved, Order, measures};
use crate::case::Note;
use crate::implant::{Edit, Implant, Settings, Style};
use crate::mesh::{self, Mesh};
use crate::render::{
    self, BONE_COLOUR, Camera, ColourMap, Colouring, Figure, GUIDE_COLOUR, IMPLANT_COLOUR, REMOVED_COLOUR,
};
use crate::volume::{Point, Vector};

const PICTURE_PIXELS: usize = 520;
const PASSED: &str = "Passed: one closed body, clear of bone and metal and free to slide in. It covers its region, has just the \
                      listed holes, and has no wall, neck or spur that is too thin. Each screw is in solid bone.";
const SECTIONS: usize = 8;
/// Sections are printed at this many times life size.
const SECTION_SCALE: f32 = 1.5;

fn settings_rows(settings: &Settings) -> Vec<(&'static str, String)> {
    let mm = |value: f32| format!("{value} mm");
    let holes = |on: bool, text: String| if on { text } else { "none".into() };
    vec![
        ("Material", settings.material.name().into()),
        (
            "Style",
            if settings.style == Style::Inlay {
                "inlay".into()
            } else {
                format!("onlay, {} overlap", mm(settings.overlap_mm))
            },
        ),
        ("Thickness", if settings.full_thickness { "that of the bone".into() } else { mm(settings.thickness_mm) }),
        ("Least edge", mm(settings.least_edge_mm)),
        ("Clearance", mm(settings.clearance_mm)),
        ("Temporal build-up", mm(settings.temporal_build_up_mm)),
        (
            "Drainage holes",
            holes(
                settings.drainage_holes,
                format!("{} wide, {} apart", mm(settings.hole_diameter_mm), mm(settings.hole_pitch_mm)),
            ),
        ),
        ("Rim holes", holes(settings.rim_holes, format!("{} wide", mm(settings.hole_diameter_mm)))),
    ]
}

/// Three pictures side by side, each with its caption.
fn pictures(pages: &mut Pages, views: [(&str, Vec<Figure>, Camera); 3]) {
    let images: Vec<Vec<u8>> =
        views.par_iter().map(|(_, meshes, camera)| render::picture(meshes, camera, PICTURE_PIXELS)).collect();
    pages.take(WIDTH / 3.0 + 12.0);
    for (place, ((caption, ..), image)) in views.iter().zip(images).enumerate() {
        let x = MARGIN + place as f32 * WIDTH / 3.0;
        pages.image([x, pages.y + 12.0], WIDTH / 3.0, image);
        pages.text([x, pages.y + 2.0], 7.5, false, caption);
    }
}

/// Writes a short text at a point's place on a picture, whose lower left corner is at `picture`.
fn mark(pages: &mut Pages, picture: [f32; 2], camera: Camera, point: Point, text: &str) {
    const SIDE: f32 = WIDTH / 3.0;
    let at = camera.project(point, glam::Vec2::splat(SIDE));
    pages.text([picture[0] + at.x - 2.0, picture[1] + SIDE - at.y - 2.5], 7.0, true, text);
}

/// Each with its grade and, if it has a place, the letter that marks that on the picture.
fn notes(pages: &mut Pages, notes: &[Note]) {
    let mut letters = 'A'..='Z';
    pages.heading(11.0, if notes.is_empty() { "No notes" } else { "Notes" });
    for note in notes {
        let letter = note.at.and_then(|_| letters.next()).map(|letter| format!(" ({letter})")).unwrap_or_default();
        pages.paragraph(&format!("{}{letter}: {note}", note.grade.name().to_uppercase()));
    }
}

fn place(at: Point) -> String {
    format!("LPS ({:.0}, {:.0}, {:.0})", at.x, at.y, at.z)
}

fn edits(pages: &mut Pages, edits: &[Edit]) {
    if !edits.is_empty() {
        pages.heading(11.0, "Edits by hand");
    }
    edits.iter().for_each(|edit| pages.paragraph(&format!("{edit}, at {}.", place(edit.at()))));
}

fn screws(pages: &mut Pages, implant: &Implant) {
    let screws = implant.holes.iter().filter_map(|hole| Some((hole.at, hole.bone_mm?)));
    let rows: Vec<(String, String)> = (1..)
        .zip(screws)
        .map(|(number, (at, mm))| (format!("Screw {number}"), format!("{mm:.1} mm of bone, {}", place(at))))
        .collect();
    if !rows.is_empty() {
        pages.heading(11.0, "Screws: choose each no longer than its bone and the part together");
    }
    pages.table(&rows);
}

/// A bar of a map's colours, with the values at its ends.
fn legend(pages: &mut Pages, left: f32, map: &ColourMap) {
    const STEPS: usize = 40;
    const STEP: f32 = 2.5;
    let [least, most] = map.range;
    for step in 0..STEPS {
        let [r, g, b] = map.colour(least + (most - least) * (step as f32 + 0.5) / STEPS as f32);
        pages
            .page
            .set_fill_rgb(r, g, b)
            .rect(left + 16.0 + STEP * step as f32, pages.y, STEP + 0.2, 6.0)
            .fill_nonzero();
    }
    pages.text([left, pages.y], 7.5, false, &format!("{least}"));
    pages.text([left + 20.0 + STEP * STEPS as f32, pages.y], 7.5, false, &format!("{most} mm"));
}

fn maps(pages: &mut Pages, implant: &Implant, part: Figure) {
    let camera = Camera::upright(implant.mesh.centre(), implant.removal, 1.2 * implant.measures.size_mm[0]);
    let maps = [
        (Colouring::Thickness, &implant.maps.thickness_mm),
        (Colouring::Mirror, &implant.maps.from_mirror_mm),
        (Colouring::Uncertainty, &implant.maps.uncertainty_mm),
    ];
    let figures = maps.map(|(colouring, values)| {
        let map = colouring.map(implant.measures.thickness_mm).map(|map| (map, &values[..]));
        (colouring.name(), Figure { map, ..part })
    });
    pages.keep_together(WIDTH / 3.0 + 50.0);
    pages.heading(11.0, "Maps, grey where there is no value");
    pictures(pages, figures.map(|(name, figure)| (name, vec![figure], camera)));
    pages.take(10.0);
    for (column, (map, _)) in figures.iter().filter_map(|(_, figure)| figure.map).enumerate() {
        legend(pages, MARGIN + column as f32 * WIDTH / 3.0, &map);
    }
}

/// Where the surgeon signs for the very revisions that this proposal shows.
fn approval(pages: &mut Pages, orders: &[Order]) {
    const HEIGHT: f32 = 95.0;
    let revision = |order: &Order| format!("implant {} in revision {}", order.number, order.implant.revision);
    pages.keep_together(HEIGHT);
    pages.heading(11.0, "Approval");
    pages.paragraph(&format!(
        "I have reviewed and approve {}.",
        orders.iter().map(revision).collect::<Vec<_>>().join(", and ")
    ));
    pages.take(42.0);
    for (column, label) in ["Name", "Signature", "Date"].into_iter().enumerate() {
        let left = MARGIN + column as f32 * WIDTH / 3.0;
        let line = pages.y + 10.0;
        pages
            .page
            .set_stroke_gray(0.3)
            .set_line_width(0.5)
            .move_to(left, line)
            .line_to(left + WIDTH / 3.0 - 15.0, line)
            .stroke();
        pages.text([left, pages.y], 7.5, false, label);
    }
}

/// What is taken out, and the guide for it.
fn removal(pages: &mut Pages, order: &Order, host: Figure, facing: Camera) {
    let Some(solid) = &order.removal.solid else { return };
    let removed = mesh::extract(solid);
    let normals = removed.vertex_normals();
    let removed = Figure::plain(&removed, &normals, REMOVED_COLOUR);
    let normals = order.guide.map(|guide| guide.mesh.vertex_normals()).unwrap_or_default();
    let guide = order.guide.map(|guide| Figure::plain(&guide.mesh, &normals, GUIDE_COLOUR));
    let [right, _, towards] = facing.axes();
    let aslant = Camera::upright(facing.target, towards + right, facing.span_mm);
    pages.keep_together(WIDTH / 3.0 + 80.0);
    pages.heading(11.0, "To be removed, in red");
    let second = match guide {
        Some(guide) => ("The cutting guide in place", vec![host, removed, guide], facing),
        None => ("From the side", vec![host, removed], aslant),
    };
    pictures(pages, [("As it is", vec![host, removed], facing), second, ("What goes", vec![removed], facing)]);
    if let Some(guide) = order.guide {
        let Settings { kerf_mm, draft_degrees, .. } = order.region.settings;
        pages.paragraph(&format!(
            "Take out any old implant, seat guide-{}.stl with its arrow to the vertex, and fix it through its {} holes. \
             Saw through the slot, which takes a kerf of {kerf_mm} mm, with the blade against its outer wall: that leans \
             {draft_degrees}° inward, so that the part seats. Take the guide off, and finish the cut under its bridges.",
            order.number,
            guide.holes.len()
        ));
    }
}

fn part(pages: &mut Pages, plan: &Approved, order: &Order, host: Figure) {
    const SPAN_MM: f32 = 215.0;
    let implant = order.implant;
    let pose = plan.restoration.survey.pose();
    let facing = Camera::upright(pose.centre().lerp(&implant.mesh.centre(), 0.3), implant.removal, SPAN_MM);
    let front = Camera::upright(pose.centre(), -Vector::y(), SPAN_MM);
    let normals = implant.mesh.vertex_normals();
    let part = Figure::plain(&implant.mesh, &normals, IMPLANT_COLOUR);
    pages.heading(
        13.0,
        &format!("Implant {}, revision {}: {}", order.number, implant.revision, order.region.name(pose)),
    );
    pictures(
        pages,
        [
            ("The opening", vec![host], facing),
            ("In place, along the way in", vec![host, part], facing),
            ("From the front: the patient's right is on the left", vec![host, part], front),
        ],
    );
    let picture = [MARGIN + WIDTH / 3.0, pages.y + 12.0];
    let placed: Vec<(char, Point)> = ('A'..='Z').zip(order.notes.iter().filter_map(|note| note.at)).collect();
    placed.iter().for_each(|&(letter, at)| mark(pages, picture, facing, at, &letter.to_string()));
    sections(pages, host.mesh, implant, picture, facing);
    pages.heading(11.0, "Checks");
    pages.paragraph(PASSED);
    pages.table(&measures(implant));
    notes(pages, order.notes);
    pages.heading(11.0, "Settings");
    pages.table(&settings_rows(&order.region.settings));
    edits(pages, &order.region.edits);
    screws(pages, implant);
    removal(pages, order, host, facing);
    maps(pages, implant, part);
}

/// Sections at right angles to the rim, each numbered on the picture above them.
fn sections(pages: &mut Pages, skull: &Mesh, implant: &Implant, picture: [f32; 2], camera: Camera) {
    let stations: Vec<_> =
        (0..SECTIONS).filter_map(|index| implant.rim.get(index * implant.rim.len() / SECTIONS)).collect();
    for (index, station) in stations.iter().enumerate() {
        mark(pages, picture, camera, station.at + station.outward * 6.0, &(index + 1).to_string());
    }
    pages.heading(11.0, &format!("Rim sections at {SECTION_SCALE}:1, with the part on the left"));
    let (width, height) = (WIDTH / 4.0, 72.0);
    for (index, station) in stations.iter().enumerate() {
        if index % 4 == 0 {
            pages.take(height + 14.0);
        }
        let (left, bottom) = (MARGIN + (index % 4) as f32 * width, pages.y + 12.0);
        let place = |point: Point| {
            let offset = (point - station.at) * SECTION_SCALE * POINTS_A_MM;
            [left + width / 2.0 + offset.dot(&station.outward), bottom + 0.75 * height + offset.dot(&station.normal)]
        };
        pages
            .page
            .save_state()
            .set_stroke_gray(0.75)
            .set_line_width(0.4)
            .rect(left, bottom, width - 6.0, height)
            .stroke();
        pages.page.rect(left, bottom, width - 6.0, height).clip_nonzero().end_path().set_line_width(0.9);
        for (mesh, [r, g, b]) in [(skull, [0.35, 0.3, 0.2]), (&implant.mesh, [0.0, 0.5, 0.7])] {
            pages.page.set_stroke_rgb(r, g, b);
            let cut = mesh.section(station.at, station.outward.cross(&station.normal));
            for [[x0, y0], [x1, y1]] in
                cut.into_iter().filter(|ends| (ends[0] - station.at).norm() < 25.0).map(|ends| ends.map(place))
            {
                pages.page.move_to(x0, y0).line_to(x1, y1).stroke();
            }
        }
        pages.page.restore_state();
        let gap = station.gap_mm.map_or("free edge".into(), |mm| format!("gap {mm:.1} mm"));
        let step = station.step_mm.map(|mm| format!(", step {mm:+.1} mm")).unwrap_or_default();
        pages.text([left, pages.y + 3.0], 7.5, false, &format!("{}: {gap}{step}", index + 1));
    }
}

pub(super) fn proposal(plan: &Approved, with_name: bool) -> Vec<u8> {
    let case = plan.case;
    let surface = &**plan.restoration.surface();
    let normals = surface.vertex_normals();
    let host = Figure::plain(surface, &normals, BONE_COLOUR);
    let mut pages = Pages::new(format!("Case {}. {NOTICE}", case.code));
    pages.heading(17.0, &format!("Design proposal, case {}", case.code));
    pages.paragraph(&format!("Planned on {}.", chrono::Local::now().date_naive()));
    if with_name {
        let identity = &case.head.identity;
        // A name with letters missing could be taken for another.
        let name = if pdf::is_printable(&identity.patient_name) {
            &identity.patient_name
        } else {
            "(the name is in a script that this report cannot print)"
        };
        pages.paragraph(&format!("Patient: {name}, ID {}, scanned {}", identity.patient_id, identity.date));
    }
    if plan.regions.is_empty() {
        pages.paragraph("No defect was found.");
    }
    for (number, region) in (1..).zip(plan.regions) {
        let name = region.name(plan.restoration.survey.pose());
        region.note_if_left().iter().for_each(|note| pages.paragraph(&format!("Region {number}: {name}. {note}")));
    }
    for (place, order) in plan.orders.iter().enumerate() {
        if place > 0 {
            pages.turn();
        }
        part(&mut pages, plan, order, host);
    }
    pages.heading(11.0, "Scan and models");
    let [x, y, z] = case.head.scan_grid.spacing_mm();
    pages.paragraph(&format!(
        "The scan is {} with voxels of {x:.2} × {y:.2} × {z:.2} mm.",
        if case.head.is_mask { "a skull mask" } else { "a CT" }
    ));
    case.head.findings.iter().for_each(|finding| pages.paragraph(&finding.to_string()));
    let models: Vec<String> =
        plan.models().iter().map(|model| format!("{} version {}", model.name, model.version)).collect();
    pages.paragraph(&format!("Calvaria {}, with the models {}.", env!("CARGO_PKG_VERSION"), models.join(" and ")));
    if !plan.orders.is_empty() {
        approval(&mut pages, &plan.orders);
    }
    pages.finish()
}
