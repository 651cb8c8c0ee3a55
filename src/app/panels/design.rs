//! The parts, their checks and their settings.

use eframe::egui::{self, RichText, Ui};

use super::{folded, grid, length, shaping};
use crate::app::theme::{self, Icon};
use crate::app::views::Layers;
use crate::app::{Action, Session};
use crate::case::{Grade, Note, Parts};
use crate::export;
use crate::implant::{Dimension, Edit, Implant, Material, Settings, Style};

/// Shows the selected region's settings or, before there is any region, those that all will start from.
fn with_settings(session: &mut Session, show: impl FnOnce(&mut Settings)) {
    let Some(region) = session.region() else { return show(&mut session.draft.settings) };
    let mut settings = region.settings.clone();
    show(&mut settings);
    if settings != region.settings {
        session.draft.choice(&region).settings = Some(settings);
    }
}

pub fn material(ui: &mut Ui, session: &mut Session) {
    with_settings(session, |settings| {
        ui.horizontal(|ui| {
            ui.weak("Material");
            for material in [Material::Peek, Material::Pmma, Material::Titanium] {
                let choice = ui.selectable_label(settings.material == material, material.name());
                if choice.on_hover_text("Use this material's usual dimensions").clicked() {
                    *settings = settings.in_material(material);
                }
            }
        });
    });
}

fn dimensions(ui: &mut Ui, settings: &mut Settings) {
    ui.horizontal(|ui| {
        ui.radio_value(&mut settings.style, Style::Inlay, "Inlay")
            .on_hover_text("Sits in the defect, flush with the outer table");
        ui.radio_value(&mut settings.style, Style::Onlay, "Onlay")
            .on_hover_text("Lies over the defect, with a flange that is screwed to the bone");
    });
    settings.full_thickness &= settings.style == Style::Inlay;
    ui.add_enabled(
        settings.style == Style::Inlay,
        egui::Checkbox::new(&mut settings.full_thickness, "As thick as the bone"),
    );
    grid(ui, "dimensions", |ui| {
        if !settings.full_thickness {
            length(ui, "Thickness", &mut settings.thickness_mm, 0.6..=12.0, "Measured inward from the outer contour");
        }
        length(ui, "Clearance", &mut settings.clearance_mm, 0.0..=2.0, "To the bone, across the insertion direction");
        let most_mm = settings.most_least_edge_mm();
        settings.least_edge_mm = settings.least_edge_mm.min(most_mm);
        if settings.style == Style::Inlay {
            length(
                ui,
                "Least edge",
                &mut settings.least_edge_mm,
                0.3..=most_mm,
                "On a bevel, the part ends where it thins to this",
            );
        } else {
            length(ui, "Overlap", &mut settings.overlap_mm, 2.0..=20.0, "How far the flange reaches over the bone");
        }
        length(ui, "Build-up", &mut settings.temporal_build_up_mm, 0.0..=10.0, "Raises the temple, against hollowing");
    });
    ui.checkbox(&mut settings.drainage_holes, "Drainage holes");
    ui.checkbox(&mut settings.rim_holes, if settings.style == Style::Inlay { "Suture holes" } else { "Screw holes" });
    grid(ui, "holes", |ui| {
        length(
            ui,
            "Diameter",
            &mut settings.hole_diameter_mm,
            Edit::HOLE_DIAMETER_MM,
            "Of every hole that has no size of its own",
        );
        length(ui, "Pitch", &mut settings.hole_pitch_mm, 4.0..=50.0, "Between drainage holes");
        length(
            ui,
            "Margin",
            &mut settings.hole_margin_mm,
            3.0..=30.0,
            "From the edge of the opening to the nearest holes",
        );
    });
    ui.checkbox(&mut settings.engrave, "Engrave code, side and arrow");
}

fn sawing(ui: &mut Ui, settings: &mut Settings) {
    grid(ui, "sawing", |ui| {
        let hint = "How much the sawn face narrows inward, so that the part seats on it";
        let label = ui.label("Draft").on_hover_text(hint);
        let slider = egui::Slider::new(&mut settings.draft_degrees, Dimension::Draft.range(&Settings::default()));
        ui.add(slider.suffix("°").max_decimals(0).update_while_editing(false))
            .labelled_by(label.id)
            .on_hover_text(hint);
        ui.end_row();
        length(
            ui,
            "Saw's kerf",
            &mut settings.kerf_mm,
            Dimension::Kerf.range(&Settings::default()),
            "The width of the saw's cut, for the guide's slot",
        );
    });
}

/// Returns whether the user has asked to see its place.
pub fn note(ui: &mut Ui, note: &Note) -> bool {
    let (icon, colour) = match note.grade {
        Grade::Fault => (Icon::CROSS, theme::ERROR),
        Grade::Warning => (Icon::WARNING, theme::WARNING),
        Grade::Information => (Icon::INFORMATION, theme::QUIET),
    };
    let line = ui.scope(|ui| theme::notice(ui, icon, colour, &note.sentence)).response;
    let link = note.at.map(|_| line.interact(egui::Sense::click()).on_hover_cursor(egui::CursorIcon::PointingHand));
    link.is_some_and(|link| link.on_hover_text("Move the slices there").clicked())
}

/// The selected region's notes, and the faults of the others, which block the export as much.
fn notes(ui: &mut Ui, parts: &Parts, selected: usize, actions: &mut Vec<Action>) {
    for (index, part) in parts.iter() {
        if let Some(fault) = part.fault().filter(|_| index != selected) {
            note(ui, &Note { sentence: format!("Region {}: {}", index + 1, fault.sentence), ..fault.clone() });
        }
    }
    let Some((_, part)) = parts.iter().find(|&(index, _)| index == selected) else { return };
    if part.fault().is_none() {
        theme::notice(ui, Icon::TICK, theme::GOOD, "Whole, covers its region, and free to slide in.");
    }
    actions.extend(part.notes.iter().filter(|own| note(ui, own)).filter_map(|own| own.at).map(Action::GoTo));
}

fn before_and_after(ui: &mut Ui, shown: Layers, actions: &mut Vec<Action>) {
    ui.horizontal(|ui| {
        ui.weak("Show");
        for (name, layers) in [("What is removed", Layers::BEFORE), ("Part in place", Layers::AFTER)] {
            actions.extend(ui.selectable_label(shown == layers, name).clicked().then_some(Action::Show(layers)));
        }
    });
}

fn measurements(ui: &mut Ui, session: &mut Session, implant: &Implant) {
    grid(ui, "checks", |ui| {
        for (label, value) in export::measures(implant) {
            ui.label(RichText::new(label).size(13.0).weak());
            ui.label(RichText::new(value).size(13.0));
            ui.end_row();
        }
    });
    if let Some(at) = implant.measures.widest_gap_lps.filter(|_| ui.button("Show the widest gap").clicked()) {
        let place = implant.rim.iter().position(|point| point.at == at);
        session.viewing.rim = place.map(|place| (place as f32 + 0.5) / implant.rim.len() as f32);
    }
}

pub fn show(ui: &mut Ui, session: &mut Session, actions: &mut Vec<Action>) {
    let restoration = session.case.results.restoration.clone().filter(|_| session.case.surveyed().is_some());
    let removal = restoration.as_ref().and_then(|restoration| restoration.removal(session.selected));
    if session.removes_anything() {
        before_and_after(ui, session.viewing.layers, actions);
    }
    if let Some(parts) = session.case.parts().cloned() {
        notes(ui, &parts, session.selected, actions);
        if let Some(implant) = parts.implant(session.selected) {
            folded(ui, "Measurements", |ui| measurements(ui, session, implant));
        }
    }
    if removal.is_some_and(|removal| removal.sawn_mm2 > 0.0) {
        folded(ui, "The cut", |ui| with_settings(session, |settings| sawing(ui, settings)));
    }
    folded(ui, "Dimensions and holes", |ui| with_settings(session, |settings| dimensions(ui, settings)));
    shaping::show(ui, session, actions);
}
