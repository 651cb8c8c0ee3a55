//! Models, the device, and the two parameters of the methods.

use eframe::egui::{self, Ui};

use super::{grid, length};
use crate::app::{Action, Question, Session};
use crate::case::{Plan, Tools};
use crate::complete::MAX_RADIUS_MM;
use crate::nn::{Device, Model, Role};

pub fn show(ui: &mut Ui, session: &mut Session, tools: &Tools, actions: &mut Vec<Action>) {
    grid(ui, "advanced", |ui| {
        for (role, name) in [(Role::Segmentation, "Skull model"), (Role::Completion, "Defect model")] {
            let label = ui.label(name);
            let menu = egui::ComboBox::from_id_salt(name).selected_text(tools.model_name(role)).show_ui(ui, |ui| {
                for model in Model::bundled_names()
                    .filter(|name| Model::open(name.as_ref()).is_ok_and(|model| model.manifest.role == role))
                {
                    actions.extend(
                        ui.selectable_label(tools.model_name(role) == model, model)
                            .clicked()
                            .then(|| Action::UseModel(model.into())),
                    );
                }
                actions.extend(ui.button("Load model…").clicked().then_some(Action::Ask(Question::ModelFolder)));
            });
            menu.response.labelled_by(label.id);
            ui.end_row();
        }
        ui.label("Device");
        ui.horizontal(|ui| {
            for (device, name) in [(Device::Auto, "Auto"), (Device::Gpu, "GPU"), (Device::Cpu, "CPU")] {
                actions.extend(
                    ui.selectable_label(tools.device() == device, name).clicked().then_some(Action::UseDevice(device)),
                );
            }
        });
        ui.end_row();
        if !session.case.head.is_mask {
            let label = ui.label("Cut's λ");
            let slider = egui::Slider::new(&mut session.draft.corrections.lambda, 0.0..=Plan::MAX_LAMBDA)
                .logarithmic(true)
                .smallest_positive(0.05);
            ui.add(slider.clamping(egui::SliderClamping::Edits).update_while_editing(false))
                .labelled_by(label.id)
                .on_hover_text("Higher gives a smoother skull, and loses thin bone");
            ui.end_row();
        }
        if let Some(own_mm) =
            session.case.results.survey.as_ref().map(|survey| survey.prediction.value.cleaning.radius_mm)
        {
            let before_mm = session.draft.radius_mm.unwrap_or(own_mm);
            let mut radius_mm = before_mm;
            length(
                ui,
                "Clean-up",
                &mut radius_mm,
                0.0..=MAX_RADIUS_MM,
                "The radius of the erosion and dilation of the missing bone, which is shown in pink",
            );
            if radius_mm != before_mm {
                session.draft.radius_mm = Some(radius_mm);
                session.viewing.layers.missing = 0.6;
            }
        }
    });
    ui.horizontal(|ui| {
        let results = &session.case.results;
        for (label, enabled, action) in [
            ("Segment again", results.maps.is_some(), Action::Segment),
            ("Predict again", session.case.parts().is_some(), Action::Design),
        ] {
            actions.extend(
                ui.add_enabled(enabled, egui::Button::new(label))
                    .on_hover_text("Run the chosen model afresh")
                    .clicked()
                    .then_some(action),
            );
        }
    });
}
