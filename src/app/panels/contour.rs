//! Where a part's outer contour comes from: the model, the other side of the head, or an earlier scan.

use eframe::egui::{self, RichText, Ui};

use super::{Form, dimensions};
use crate::app::overlays::Candidate;
use crate::app::theme::{self, Icon};
use crate::app::views::Layers;
use crate::app::widgets::{self, caption, switch};
use crate::app::{Action, Change, Question};
use crate::case::Item;
use crate::implant::{ContourSource, Dimension};
use crate::io::Finding;
use crate::template::Midplane;

fn source(ui: &mut Ui, form: &mut Form) {
    let options = [
        (ContourSource::Model, "Model", "Predicted from the whole skull"),
        (ContourSource::Mirror, "Mirror", "The other side of the head, made flush at the rim"),
        (ContourSource::Reference, "Earlier scan", "The patient's own bone, from before the operation"),
    ];
    let has_reference = form.session.draft.reference.is_some();
    let mut is_lacking = false;
    form.with_settings(|settings| {
        let mut source = settings.contour;
        widgets::choice(ui, ui.available_width(), &mut source, &options);
        is_lacking = source != settings.contour && source == ContourSource::Reference && !has_reference;
        settings.contour = if is_lacking { settings.contour } else { source };
    });
    form.ask_if(is_lacking, Action::Refuse("Open an earlier scan first, further down this page."));
}

/// A line for each source, so that the controls under them stay where they are.
fn comparison(ui: &mut Ui, candidates: &[Candidate]) {
    for source in [ContourSource::Model, ContourSource::Mirror, ContourSource::Reference] {
        let made = candidates.iter().find(|(own, _)| *own == source).map(|(_, made)| made);
        let verdict = match made {
            Some(Ok(_)) if source == ContourSource::Model => String::new(),
            Some(Ok((_, mm))) => format!(": up to {mm:.1} mm off"),
            Some(Err(_)) => ": has no bone there".into(),
            None => String::new(),
        };
        let colour = if made.is_some() { theme::of_source(source) } else { theme::QUIET.gamma_multiply(0.5) };
        let line = RichText::new(format!("—  From {}{verdict}", source.name())).size(13.0).color(colour);
        ui.add(egui::Label::new(line).truncate());
    }
}

fn veil(ui: &mut Ui, opacity: &mut f32, label: &str) {
    let mut is_shown = *opacity > 0.0;
    if switch(ui, &mut is_shown, label).changed() {
        *opacity = if is_shown { Layers::VEIL } else { 0.0 };
    }
}

fn midplane(ui: &mut Ui, form: &mut Form) {
    veil(ui, &mut form.controls.layers.mirror, "Show the mirrored side");
    let before = form.session.draft.midplane;
    let mut midplane = before;
    widgets::grid(ui, "midplane", |ui| {
        let rows = [
            ("Shift", &mut midplane.shift_mm, " mm", "Moves the midplane towards the patient's left"),
            ("Turn", &mut midplane.turn_degrees, "°", "Moves its front towards the patient's left"),
            ("Tilt", &mut midplane.tilt_degrees, "°", "Moves its top towards the patient's left"),
        ];
        for (label, value, unit, hint) in rows {
            widgets::slider(ui, label, value, Midplane::RANGE, unit).on_hover_text(hint);
        }
    });
    if midplane != before {
        form.controls.layers.mirror = form.controls.layers.mirror.max(Layers::VEIL);
        form.change(Change::Midplane(midplane));
    }
}

/// Each earlier study of this patient among the files that the scan came from.
fn offers(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    for finding in &session.case.head.findings {
        let Finding::OtherStudy { series, is_later: false } = *finding else { continue };
        let Some(source) = session.source.as_ref().and_then(|source| source.sibling(series)) else { continue };
        let label = format!("Use the earlier study, series {series}");
        let is_asked = widgets::wide_button(ui, Icon::History, &label, "It is among the files that you opened", true);
        form.ask_if(is_asked, Action::UseReference(source));
    }
}

fn reference(ui: &mut Ui, form: &mut Form) {
    offers(ui, form);
    ui.horizontal(|ui| {
        let file = ui.button("Open a file…").on_hover_text("A CT, a skull mask or a mesh of this patient, in any pose");
        form.ask_if(file.clicked(), Action::Ask(Question::ReferenceFile));
        form.ask_if(
            ui.button("Open a folder…").on_hover_text("A DICOM study").clicked(),
            Action::Ask(Question::ReferenceFolder),
        );
    });
    let Some(reference) = &form.session.draft.reference else { return };
    ui.label(RichText::new(format!("It fits to {}", reference.residual)).size(13.0));
    veil(ui, &mut form.controls.layers.reference, "Show the earlier skull");
    form.ask_if(ui.button("Close the earlier scan").clicked(), Action::Change(Change::Delete(Item::Reference)));
}

fn temple(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let part = session.case.results.parts.as_ref().and_then(|parts| parts.of_regions.get(session.selected)?.as_ref());
    let lost_mm = part.and_then(|part| part.cover.as_ref()?.lost_muscle_mm);
    let label = lost_mm.map_or("Fill for the lost muscle".into(), |mm| format!("Fill for the lost muscle, {mm:.1} mm"));
    let hint =
        "As much as the temple's soft tissue is thinner than the other side's. It needs a CT, and a part at the temple";
    form.with_settings(|settings| {
        dimensions::sliders(ui, settings, &[Dimension::TemporalBuildUp]);
        if widgets::wide_button(ui, Icon::Mountain, &label, hint, lost_mm.is_some()) {
            *settings = settings.built_up(lost_mm.unwrap_or(0.0));
        }
    });
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    ui.add_enabled_ui(form.session.case.surveyed().is_some(), |ui| {
        source(ui, form);
        switch(ui, &mut form.controls.compares_contours, "Compare them in the slices");
        comparison(ui, form.session.overlays.candidates());
        temple(ui, form);
        caption(ui, "The mirror's midplane");
        midplane(ui, form);
        caption(ui, "An earlier scan");
        ui.add_enabled_ui(!form.is_busy, |ui| reference(ui, form));
    });
}
