//! The header, with the patient, and the status line, with the job.

use eframe::egui::{self, Align, Layout, RichText, Ui, Vec2};

use super::Form;
use crate::app::theme::Icon;
use crate::app::widgets::{self, Look};
use crate::app::{Action, App, Question, Session, Source};
use crate::io::Identity;

fn patient(identity: &Identity) -> String {
    let date = match (identity.date.get(..4), identity.date.get(4..6), identity.date.get(6..8)) {
        (Some(year), Some(month), Some(day)) => format!("{year}-{month}-{day}"),
        _ => identity.date.clone(),
    };
    let parts: Vec<&str> = [&identity.patient_name, &identity.patient_id, &date, &identity.description]
        .into_iter()
        .map(String::as_str)
        .filter(|part| !part.is_empty())
        .collect();
    if parts.is_empty() { "The file names no patient".into() } else { parts.join("  ·  ") }
}

pub fn title_and_menu(ui: &mut Ui, session: Option<&Session>, actions: &mut Vec<Action>) {
    ui.set_height(widgets::ROW_POINTS);
    ui.heading("Calvaria");
    ui.add_space(8.0);
    let is_open = session.is_some();
    let items = [
        ("Open a scan or case…", true, Action::Ask(Question::OpenFile)),
        ("Open a DICOM folder…", true, Action::Ask(Question::OpenFolder)),
        ("Open the demo", true, Action::Open(Source::Demo)),
        ("Save case as…", is_open, Action::Save { ask: true, then: None }),
        (
            "Correct the orientation…",
            session.is_some_and(|open| open.source.is_some()),
            Action::Reorient(String::new()),
        ),
        ("Close case", is_open, Action::Close),
        ("Keyboard and mouse", true, Action::ShowShortcuts),
        ("Quit", true, Action::Quit),
    ];
    ui.menu_button("File", |ui| {
        for (label, enabled, action) in items {
            actions.extend(ui.add_enabled(enabled, egui::Button::new(label)).clicked().then_some(action));
        }
    });
}

pub fn header_of_case(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let case = &session.case;
    let may_save = session.is_unsaved() || session.path.is_none();
    let buttons = [
        (
            Icon::Save,
            "Save",
            "Save the case, with its scan (Ctrl+S)",
            may_save,
            Action::Save { ask: false, then: None },
        ),
        (Icon::Undo2, "Undo", "Take back the last edit (Ctrl+Z)", case.can_undo(), Action::Undo),
        (Icon::Redo2, "Redo", "Make that edit again (Ctrl+Shift+Z)", case.can_redo(), Action::Redo),
    ];
    ui.horizontal(|ui| {
        title_and_menu(ui, Some(session), form.actions);
        for (icon, label, hint, enabled, action) in buttons {
            let button =
                ui.add_enabled_ui(enabled, |ui| widgets::button(ui, icon, label, Look::Plain, Vec2::ZERO)).inner;
            form.ask_if(button.on_hover_text(hint).clicked(), action);
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            widgets::switch(ui, &mut form.controls.hide_patient, "Hide patient")
                .on_hover_text("Hide the name, ID and date, for a screenshot");
            ui.add_space(8.0);
            ui.weak(format!("Case {}", case.code))
                .on_hover_text("Exports carry this code in place of the patient's name");
            ui.add_space(8.0);
            if !form.controls.hide_patient {
                ui.add(egui::Label::new(patient(&case.head.identity)).truncate());
            }
        });
    });
}

pub fn status(app: &App, ui: &mut Ui, actions: &mut Vec<Action>) {
    let engine = app.environment.tools.engine_description().map(|engine| format!("Networks: {engine}  ·  "));
    let probe =
        app.session.as_ref().filter(|session| !session.case.head.is_mask).and_then(|session| session.viewing.probe);
    ui.horizontal(|ui| {
        ui.set_height(22.0);
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.label(RichText::new(engine.unwrap_or_default() + "Research use only").small().weak());
            if let Some((at, hu)) = probe {
                ui.label(RichText::new(format!("{hu:.0} HU at {:.1}, {:.1}, {:.1} mm", at.x, at.y, at.z)).small());
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| match (&app.job, &app.session) {
                (Some(job), _) => {
                    let (stage, fraction) = job.status();
                    ui.add(egui::ProgressBar::new(fraction).desired_width(276.0).corner_radius(4).text(stage));
                    actions.extend(ui.button("Cancel").clicked().then_some(Action::Cancel));
                    ui.ctx().request_repaint_after_secs(0.25);
                }
                (_, Some(session)) => {
                    drop(ui.add(egui::Label::new(RichText::new(session.pen.tool.description().2).weak()).truncate()))
                }
                _ => {}
            });
        });
    });
}
