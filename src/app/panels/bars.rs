//! The header, with the patient, and the status line, with the job.

use eframe::egui::{self, Align, Layout, RichText, Ui, Vec2};

use crate::app::theme::{self, Icon, Look};
use crate::app::{Action, App, Question, Source};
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

pub fn header(app: &mut App, ui: &mut Ui, actions: &mut Vec<Action>) {
    ui.horizontal(|ui| {
        ui.set_height(26.0);
        ui.heading("Calvaria");
        ui.add_space(8.0);
        ui.menu_button("File", |ui| {
            let open = app.session.is_some();
            for (label, enabled, action) in [
                ("Open a scan or case…", true, Action::Ask(Question::OpenFile)),
                ("Open a DICOM folder…", true, Action::Ask(Question::OpenFolder)),
                ("Open the demo", true, Action::Open(Source::Demo)),
                ("Save case as…", open, Action::Save { ask: true, then: None }),
                (
                    "Correct the orientation…",
                    app.session.as_ref().is_some_and(|open| open.source.is_some()),
                    Action::Reorient(String::new()),
                ),
                ("Close case", open, Action::Close),
                ("Keyboard and mouse", true, Action::ShowShortcuts),
                ("Quit", true, Action::Quit),
            ] {
                actions.extend(ui.add_enabled(enabled, egui::Button::new(label)).clicked().then_some(action));
            }
        });
        let Some(session) = &mut app.session else { return };
        for (icon, label, hint, enabled, action) in [
            (
                Icon::SAVE,
                "Save",
                "Save the case, with its scan (Ctrl+S)",
                session.is_unsaved() || session.path.is_none(),
                Action::Save { ask: false, then: None },
            ),
            (Icon::UNDO, "Undo", "Take back the last edit (Ctrl+Z)", session.case.can_undo(), Action::Undo),
            (Icon::REDO, "Redo", "Make that edit again (Ctrl+Shift+Z)", session.case.can_redo(), Action::Redo),
        ] {
            let button = ui.add_enabled_ui(enabled, |ui| theme::button(ui, icon, label, Look::Plain, Vec2::ZERO)).inner;
            actions.extend(button.on_hover_text(hint).clicked().then_some(action));
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.checkbox(&mut session.viewing.hide_patient, "Hide patient")
                .on_hover_text("Hide the name, ID and date, for a screenshot");
            ui.add_space(8.0);
            ui.weak(format!("Case {}", session.case.code))
                .on_hover_text("Exports carry this code in place of the patient's name");
            ui.add_space(8.0);
            if !session.viewing.hide_patient {
                ui.add(egui::Label::new(patient(&session.case.head.identity)).truncate());
            }
        });
    });
}

pub fn status(app: &mut App, ui: &mut Ui, actions: &mut Vec<Action>) {
    ui.with_layout(Layout::right_to_left(Align::Min), |ui| {
        ui.set_min_height(22.0);
        let engine = app
            .environment
            .tools
            .engine_description()
            .map(|engine| format!("Networks: {engine}  ·  "))
            .unwrap_or_default();
        ui.label(RichText::new(engine + "Research use only").small().weak());
        if let Some((at, hu)) =
            app.session.as_ref().filter(|session| !session.case.head.is_mask).and_then(|session| session.viewing.probe)
        {
            ui.label(RichText::new(format!("{hu:.0} HU at LPS ({:.1}, {:.1}, {:.1})", at.x, at.y, at.z)).small());
        }
        ui.with_layout(Layout::left_to_right(Align::Min), |ui| match (&app.job, &app.message, &app.session) {
            (Some(job), ..) => {
                let (stage, fraction) = job.status();
                ui.add(egui::ProgressBar::new(fraction).desired_width(280.0).corner_radius(4).text(stage));
                actions.extend(ui.button("Cancel").clicked().then_some(Action::Cancel));
                ui.ctx().request_repaint_after_secs(0.25);
            }
            (_, Some(message), _) if message.is_error => theme::notice(ui, Icon::WARNING, theme::ERROR, &message.text),
            (_, Some(message), _) => theme::notice(ui, Icon::TICK, theme::GOOD, &message.text),
            (.., Some(session)) => drop(ui.weak(session.pen.tool.description().2)),
            _ => {}
        });
    });
}
