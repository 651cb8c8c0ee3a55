//! The bar over the views. It has one row, and every control keeps its place.

use std::ops::RangeInclusive;

use eframe::egui::{self, Ui};

use super::Form;
use crate::app::Action;
use crate::app::tools::Tool;
use crate::app::views::{BONE_WINDOW_HU, SOFT_WINDOW_HU};
use crate::app::widgets::{self, Look};
use crate::render::Colouring;
use crate::volume::Vector;

fn standard_views(ui: &mut Ui, form: &mut Form) {
    let facing = ui.add_enabled(form.session.region().is_some(), egui::Button::new("Facing the region"));
    form.ask_if(facing.clicked(), Action::LookFrom(None));
    let [x, y, z] = [Vector::x(), Vector::y(), Vector::z()];
    for (name, side) in [("Front", -y), ("Back", y), ("Left", x), ("Right", -x), ("Top", z), ("Below", -z)] {
        form.ask_if(ui.button(name).clicked(), Action::LookFrom(Some(side)));
    }
}

/// A switch, and a slider that works while it is on.
fn optional(ui: &mut Ui, label: &str, hint: &str, value: &mut Option<f32>, range: RangeInclusive<f32>) {
    let mut is_on = value.is_some();
    let mut amount = value.unwrap_or(0.0);
    widgets::switch(ui, &mut is_on, label).on_hover_text(hint);
    ui.add_enabled(is_on, egui::Slider::new(&mut amount, range).show_value(false).trailing_fill(false))
        .on_hover_text(hint);
    *value = is_on.then_some(amount);
}

fn colours(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let chosen = &mut form.controls.colouring;
    let menu = egui::ComboBox::from_id_salt("colours")
        .width(176.0)
        .height(f32::INFINITY)
        .selected_text(chosen.name())
        .show_ui(ui, |ui| {
            for colouring in Colouring::ALL {
                let row = |ui: &mut Ui| ui.selectable_value(chosen, colouring, colouring.name());
                // By itself, the menu closes only for the mouse.
                if ui.add_enabled_ui(session.has(colouring), row).inner.clicked() {
                    ui.close();
                }
            }
        });
    menu.response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::ComboBox, true, "Colour"));
    menu.response.on_hover_text("What the colour shows in the 3D view");
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    ui.horizontal(|ui| {
        ui.set_height(widgets::ROW_POINTS);
        ui.spacing_mut().slider_width = 62.0;
        for tool in Tool::VIEWING {
            let (icon, label, hint) = tool.description();
            let look = Look::lit_if(session.pen.tool == tool);
            let button =
                ui.add_enabled_ui(tool.is_available(&session.case), |ui| widgets::icon_button(ui, icon, label, look));
            form.pick_if(button.inner.on_hover_text(hint).clicked(), tool);
        }
        let windows = [(BONE_WINDOW_HU, "Bony", "The bone window"), (SOFT_WINDOW_HU, "Soft", "The soft-tissue window")];
        widgets::choice(ui, 96.0, &mut form.controls.window_hu, &windows);
        ui.menu_button("Look from", |ui| standard_views(ui, form));
        ui.add_enabled_ui(session.assets.skull.is_some(), |ui| {
            optional(ui, "Cut open", "Cut the 3D view through the crosshair", &mut form.controls.cut_mm, -80.0..=80.0);
        });
        ui.add_enabled_ui(session.implant().is_some(), |ui| {
            let hint = "Step round the rim, in sections at right angles to it";
            optional(ui, "Rim sections", hint, &mut form.controls.rim, 0.0..=0.999);
        });
        colours(ui, form);
    });
}
