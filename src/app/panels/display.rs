//! How the case is looked at. Nothing here changes the plan.

use eframe::egui::{self, Ui};

use super::{grid, steps};
use crate::app::tools::Tool;
use crate::app::views::{BONE_WINDOW_HU, SOFT_WINDOW_HU};
use crate::app::{Action, Session};
use crate::render::Colouring;
use crate::volume::Vector;

fn standard_views(ui: &mut Ui, session: &mut Session) {
    let (x, y, z) = (Vector::x(), Vector::y(), Vector::z());
    if ui.add_enabled(session.region().is_some(), egui::Button::new("Facing the region")).clicked() {
        session.face_region();
    }
    for (name, side) in [("Front", -y), ("Back", y), ("Left", x), ("Right", -x), ("Top", z), ("Below", -z)] {
        if ui.button(name).clicked() {
            session.viewing.look_from(side);
        }
    }
}

/// A switch, and a slider while it is on.
fn optional(
    ui: &mut Ui,
    label: &str,
    hint: &str,
    value: &mut Option<f32>,
    range: std::ops::RangeInclusive<f32>,
) -> bool {
    let switch = ui.selectable_label(value.is_some(), label).on_hover_text(hint);
    let clicked = switch.clicked();
    if clicked {
        *value = value.xor(Some(0.0));
    }
    if let Some(value) = value {
        ui.add(egui::Slider::new(value, range).show_value(false).trailing_fill(false)).labelled_by(switch.id);
    }
    clicked && value.is_some()
}

pub fn toolbar(ui: &mut Ui, session: &mut Session, actions: &mut Vec<Action>) {
    ui.horizontal_wrapped(|ui| {
        ui.set_row_height(26.0);
        ui.spacing_mut().slider_width = 80.0;
        Tool::VIEWING.into_iter().for_each(|tool| steps::tool_button(ui, session, tool, 0.0, actions));
        for (name, window_hu) in [("Bone window", BONE_WINDOW_HU), ("Soft tissue", SOFT_WINDOW_HU)] {
            ui.selectable_value(&mut session.viewing.window_hu, window_hu, name);
        }
        ui.separator();
        ui.menu_button("Look from", |ui| standard_views(ui, session));
        if session.assets.skull.is_some()
            && optional(
                ui,
                "Cut open",
                "Cut the 3D view through the crosshair",
                &mut session.viewing.cut_mm,
                -80.0..=80.0,
            )
        {
            session.viewing.cut_open();
        }
        if session.implant().is_some() {
            let viewing = &mut session.viewing;
            optional(
                ui,
                "Rim sections",
                "Step round the rim, in sections at right angles to it",
                &mut viewing.rim,
                0.0..=0.999,
            );
            ui.menu_button(format!("Colour: {}", viewing.colouring.name()), |ui| {
                Colouring::ALL.into_iter().for_each(|colouring| {
                    drop(ui.selectable_value(&mut viewing.colouring, colouring, colouring.name()))
                });
            });
            ui.allocate_ui_with_layout(
                egui::vec2(150.0, 26.0),
                egui::Layout::left_to_right(egui::Align::Center),
                |ui| {
                    let label = ui.label("Slide out");
                    ui.add(egui::Slider::new(&mut viewing.slide_mm, 0.0..=50.0).show_value(false))
                        .labelled_by(label.id)
                        .on_hover_text("Draw the implant out along its insertion path");
                },
            );
        }
    });
}

pub fn options(ui: &mut Ui, session: &mut Session) {
    ui.checkbox(&mut session.viewing.show_overlay, "Skull and implant on the slices");
    grid(ui, "opacities", |ui| {
        for (name, opacity) in session.viewing.layers.named() {
            let mut shown = *opacity > 0.0;
            let switch = ui.checkbox(&mut shown, name);
            if switch.changed() {
                *opacity = f32::from(shown);
            }
            ui.add(egui::Slider::new(opacity, 0.0..=1.0).show_value(false))
                .labelled_by(switch.id)
                .on_hover_text("Opacity in the 3D view");
            ui.end_row();
        }
    });
}
