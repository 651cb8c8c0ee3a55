//! The last page: what goes to the manufacturer, and what goes back to the hospital's archive.

use eframe::egui::{RichText, Ui};

use super::Form;
use crate::app::exhibit::Subject;
use crate::app::theme::Icon;
use crate::app::widgets::{self, caption, switch};
use crate::app::{Action, Question};
use crate::export;

fn exhibits(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let made = session.case.parts().and_then(|parts| parts.made(session.selected));
    let shown = session.viewing.exhibit.as_ref().map(|exhibit| exhibit.subject);
    let subjects = [
        (Subject::TestFit, "View the test-fit model", made.is_some()),
        (Subject::Mould, "View the mould", made.is_some()),
        (Subject::Guide, "View the cutting guide", made.is_some_and(|made| made.guide.is_some())),
    ];
    for (subject, label, exists) in subjects {
        let mut is_shown = shown == Some(subject);
        let is_changed =
            ui.add_enabled_ui(exists && !form.is_busy, |ui| switch(ui, &mut is_shown, label).changed()).inner;
        form.ask_if(is_changed, Action::Exhibit(is_shown.then_some(subject)));
    }
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    caption(ui, "For the manufacturer");
    let options = &mut form.controls.export;
    switch(ui, &mut options.mould, "Two-part mould").on_hover_text("For casting the part in PMMA");
    switch(ui, &mut options.name_in_pdf, "Patient's name in the PDF")
        .on_hover_text("Without this, the export carries only the case code");
    caption(ui, "Look before you send");
    exhibits(ui, form);

    caption(ui, "For the hospital's archive");
    let refusal = export::check_source(&form.session.case.head).err();
    let hint = "The skull, what is removed, the parts and the proposal, in the scan's own study";
    let is_ready = refusal.is_none() && form.session.hindrance().is_none() && !form.is_busy;
    form.ask_if(
        widgets::wide_button(ui, Icon::Archive, "Export DICOM…", hint, is_ready),
        Action::Ask(Question::ArchiveFolder),
    );
    let remark = refusal
        .map_or("These files name the patient, so they get a folder of their own.".into(), |cause| cause.to_string());
    ui.label(RichText::new(remark).small().weak());
}
