//! The parts, their checks and their settings.

use eframe::egui::{self, RichText, Ui};

use super::{folded, grid, length, steps};
use crate::app::theme::{self, Icon};
use crate::app::tools::Tool;
use crate::app::{Action, Session};
use crate::export;
use crate::implant::{Edit, Material, Settings, Style};

pub fn material(ui: &mut Ui, settings: &mut Settings) {
    ui.horizontal(|ui| {
        ui.weak("Material");
        for material in [Material::Peek, Material::Pmma, Material::Titanium] {
            if ui
                .selectable_label(settings.material == material, material.name())
                .on_hover_text("Use this material's usual dimensions")
                .clicked()
            {
                *settings = Settings::preset(material);
            }
        }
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
        length(ui, "Diameter", &mut settings.hole_diameter_mm, 1.0..=6.0, "Of every hole");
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

fn direction(ui: &mut Ui, session: &mut Session) {
    let Some(at) =
        session.case.defects().and_then(|defects| defects.found.get(session.selected)).map(|defect| defect.centre)
    else {
        return;
    };
    let is_own = |edit: &Edit| matches!(edit, Edit::Direction { at: other, .. } if (other - at).norm() < 8.0);
    ui.horizontal(|ui| {
        ui.weak("Insertion");
        let is_chosen = session.draft.edits.iter().any(is_own);
        let automatic = ui
            .selectable_label(!is_chosen, "Automatic")
            .on_hover_text("The direction that loses least to undercuts")
            .clicked();
        let from_view = ui
            .selectable_label(is_chosen, "Along 3D view")
            .on_hover_text("Turn the 3D view to look along the way in, then click this")
            .clicked();
        session.draft.edits.retain(|edit| !((automatic || from_view) && is_own(edit)));
        session
            .draft
            .edits
            .extend(from_view.then(|| Edit::Direction { at, removal: session.viewing.towards_viewer() }));
    });
}

fn choice(ui: &mut Ui, session: &mut Session) {
    let Some(defects) = session.case.defects().cloned() else { return };
    if defects.found.is_empty() {
        theme::notice(ui, Icon::TICK, theme::GOOD, "No defect found.");
    }
    for (index, defect) in defects.found.iter().enumerate() {
        let name = format!("Defect {}: {}, {:.0} cm²", index + 1, defect.side.name(), defect.opening_mm2 / 100.0);
        ui.horizontal(|ui| {
            if ui
                .selectable_label(session.selected == index && defects.found.len() > 1, name)
                .on_hover_text("Turn to face this defect")
                .clicked()
            {
                session.selected = index;
                session.face_defect();
            }
            let mut wanted = !session.draft.leaves_out(defect.centre);
            if (defects.found.len() > 1 || !wanted) && ui.checkbox(&mut wanted, "Make").changed() {
                session.draft.set_left_out(defect.centre, !wanted);
            }
        });
    }
}

pub fn show(ui: &mut Ui, session: &mut Session, actions: &mut Vec<Action>) {
    choice(ui, session);
    for (number, implant) in session.case.parts().iter().flat_map(|parts| (1..).zip(&parts.implants)) {
        for fault in implant.iter().flat_map(|implant| &implant.faults) {
            theme::notice(ui, Icon::WARNING, theme::ERROR, &format!("Implant {number}: {fault}"));
        }
    }
    if let Some(implant) = session.implant().filter(|_| session.case.parts().is_some()).cloned() {
        if implant.faults.is_empty() {
            theme::notice(ui, Icon::TICK, theme::GOOD, "Closed, clear of bone and free to slide in.");
        }
        export::notes(&session.case, &implant)
            .iter()
            .for_each(|note| theme::notice(ui, Icon::WARNING, theme::WARNING, note));
        folded(ui, "Measurements", |ui| {
            grid(ui, "checks", |ui| {
                for (label, value) in export::checks(&implant) {
                    ui.label(RichText::new(label).size(13.0).weak());
                    ui.label(RichText::new(value).size(13.0));
                    ui.end_row();
                }
            });
            if let Some(at) = implant.measures.widest_gap_lps.filter(|_| ui.button("Show the widest gap").clicked()) {
                session.viewing.rim = implant
                    .rim
                    .iter()
                    .position(|point| point.at == at)
                    .map(|place| (place as f32 + 0.5) / implant.rim.len() as f32);
            }
        });
    }
    folded(ui, "Dimensions and holes", |ui| dimensions(ui, &mut session.draft.settings));
    if Tool::Tab.is_available(&session.case) {
        folded(ui, "Edit by hand", |ui| {
            steps::tools(ui, session, [&Tool::SHAPING[..2], &Tool::SHAPING[2..]], actions);
            direction(ui, session);
        });
    }
}
