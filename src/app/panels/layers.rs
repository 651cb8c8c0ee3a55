//! What the views show. Nothing here changes the plan.

use eframe::egui::{self, Ui};

use super::Form;
use crate::app::widgets::switch;

pub fn show(ui: &mut Ui, form: &mut Form) {
    let controls = &mut form.controls;
    switch(ui, &mut controls.show_overlay, "Outlines on the slices");
    egui::Grid::new("layers").num_columns(2).min_col_width(60.0).spacing([4.0, 5.0]).show(ui, |ui| {
        let label = ui.label("Slide the part out");
        let slide = egui::Slider::new(&mut controls.slide_mm, 0.0..=50.0).show_value(false);
        ui.add(slide).labelled_by(label.id).on_hover_text("Draw the implant out along its way in");
        ui.end_row();
        ui.weak("Layers");
        ui.end_row();
        for (name, opacity, usual) in controls.layers.named() {
            let mut is_shown = *opacity > 0.0;
            let toggle = switch(ui, &mut is_shown, name);
            if toggle.changed() {
                *opacity = if is_shown { usual } else { 0.0 };
            }
            let slider = ui.add(egui::Slider::new(opacity, 0.0..=1.0).show_value(false));
            slider.on_hover_text(format!("{name}: how solid it is in the 3D view"));
            ui.end_row();
        }
    });
}
