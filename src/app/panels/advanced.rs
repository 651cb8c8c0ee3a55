//! Models, the device, and the two parameters of the methods.

use eframe::egui::{self, Ui};

use super::Form;
use crate::app::widgets::{self, grid};
use crate::app::{Action, Change, Question};
use crate::case::Plan;
use crate::complete::MAX_RADIUS_MM;
use crate::nn::{Device, Model, Role};

fn model(ui: &mut Ui, form: &mut Form, role: Role, name: &str) {
    let label = ui.label(name);
    let in_use = form.tools.model_name(role);
    let has_role = |name: &&str| Model::open(name.as_ref()).is_ok_and(|model| model.manifest.role == role);
    let menu = egui::ComboBox::from_id_salt(name).selected_text(in_use).show_ui(ui, |ui| {
        for model in Model::bundled_names().filter(has_role) {
            form.ask_if(ui.selectable_label(in_use == model, model).clicked(), Action::UseModel(model.into()));
        }
        form.ask_if(ui.button("Load model…").clicked(), Action::Ask(Question::ModelFolder));
    });
    menu.response.labelled_by(label.id);
    ui.end_row();
}

fn parameters(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let mut lambda = session.draft.corrections.lambda;
    if !session.case.head.is_mask {
        let label = ui.label("Smoothness (λ)");
        let slider = egui::Slider::new(&mut lambda, 0.0..=Plan::MAX_LAMBDA).logarithmic(true).smallest_positive(0.05);
        let slider = ui.add(slider.clamping(egui::SliderClamping::Edits).update_while_editing(false));
        if slider.labelled_by(label.id).on_hover_text("Higher gives a smoother skull, and loses thin bone").changed() {
            form.change(Change::Lambda(lambda));
        }
        ui.end_row();
    }
    let Some(survey) = &session.case.results.survey else { return };
    let mut radius_mm = session.draft.radius_mm.unwrap_or(survey.prediction.value.cleaning.radius_mm);
    let hint = "The radius of the erosion and dilation of the missing bone, which is shown in pink";
    if widgets::slider(ui, "Clean-up", &mut radius_mm, 0.0..=MAX_RADIUS_MM, " mm").on_hover_text(hint).changed() {
        form.change(Change::CleanUp(radius_mm));
    }
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    grid(ui, "advanced", |ui| {
        model(ui, form, Role::Segmentation, "Skull model");
        model(ui, form, Role::Completion, "Defect model");
        ui.label("Device");
        let mut device = form.tools.device();
        let devices = [(Device::Auto, "Auto", ""), (Device::Gpu, "GPU", ""), (Device::Cpu, "CPU", "")];
        let is_changed = widgets::choice(ui, 156.0, &mut device, &devices);
        form.ask_if(is_changed, Action::UseDevice(device));
        ui.end_row();
        parameters(ui, form);
    });
    ui.horizontal(|ui| {
        let case = &form.session.case;
        let again = [
            ("Segment again", case.results.maps.is_some(), Action::Segment),
            ("Predict again", case.parts().is_some(), Action::Design),
        ];
        for (label, enabled, action) in again {
            let button = ui.add_enabled(enabled, egui::Button::new(label)).on_hover_text("Run the chosen model afresh");
            form.ask_if(button.clicked(), action);
        }
    });
}
