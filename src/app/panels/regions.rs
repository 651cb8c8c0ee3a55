//! The second page: the regions, and the tools for their outlines.

use eframe::egui::{self, Align, Layout, Ui};

use super::{Form, dimensions};
use crate::app::Action;
use crate::app::outlining::Outlining;
use crate::app::theme::{self, Icon};
use crate::app::tools::Tool;
use crate::app::widgets::{self, caption};
use crate::case::Region;
use crate::complete::Pose;
use crate::implant::Dimension;
use crate::region::Footprint;

fn row(ui: &mut Ui, index: usize, region: &Region, is_selected: bool, pose: &Pose) -> Option<Outlining> {
    let fill = if is_selected { theme::CONTROL } else { theme::BACKGROUND };
    let card = egui::Frame::new().fill(fill).corner_radius(4).inner_margin(6).show(ui, |ui| {
        ui.set_width(ui.available_width());
        let name =
            egui::Label::new(format!("{}: {}", index + 1, region.name(pose))).truncate().sense(egui::Sense::click());
        let name = ui.add(name).on_hover_cursor(egui::CursorIcon::PointingHand);
        let is_picked = name.on_hover_text("Turn to face this region, and change its outline and its part").clicked();
        let label = if region.is_in_place() { "Replace it" } else { "Make a part" };
        let is_toggled = widgets::switch(ui, &mut region.make.clone(), label).changed();
        is_toggled.then_some(Outlining::Make(index, !region.make)).or(is_picked.then_some(Outlining::Select(index)))
    });
    card.inner
}

fn list(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let Some(survey) = session.case.surveyed() else {
        return drop(ui.weak("Design implant proposes them. You can also draw one."));
    };
    let regions = session.regions();
    if regions.is_empty() {
        widgets::notice(ui, Icon::Check, theme::GOOD, "No defect found. To plan a resection, draw its outline.");
    }
    for (index, region) in regions.iter().enumerate() {
        form.actions.extend(row(ui, index, region, index == session.selected, survey.pose()).map(Action::Outline));
    }
}

fn margin(ui: &mut Ui, margin_mm: &mut f32) -> Option<Outlining> {
    let hint = "Move the whole outline outward by this margin, or inward by a negative one";
    let grow = ui.button("Grow by").on_hover_text(hint);
    let range = -Footprint::MOST_MARGIN_MM..=Footprint::MOST_MARGIN_MM;
    ui.add(egui::DragValue::new(margin_mm).range(range).speed(0.1).fixed_decimals(1).suffix(" mm"))
        .labelled_by(grow.id);
    grow.clicked().then_some(Outlining::Grow(*margin_mm))
}

/// Closes the outline that is being drawn, or else drops the selected one.
fn finish_or_discard(ui: &mut Ui, form: &Form) -> Option<Outlining> {
    let pen = &form.session.pen;
    let (label, enabled, command) = match form.session.region() {
        _ if pen.tool == Tool::Draw => ("Close the outline", pen.clicks.len() >= 3, Outlining::Finish),
        Some(Region { kind: None, .. }) => ("Delete region", true, Outlining::Discard),
        region => ("Reset outline", region.is_some_and(|region| region.is_drawn), Outlining::Discard),
    };
    ui.add_enabled(enabled, egui::Button::new(label)).clicked().then_some(command)
}

pub fn before_and_after(ui: &mut Ui, form: &mut Form) {
    let mut shows_removal = form.controls.layers.shows_removal();
    let options = [(true, "What is removed", "In red, with the cutting guide on it"), (false, "Part in place", "")];
    let is_offered = form.session.removes_anything() || shows_removal;
    if ui.add_enabled_ui(is_offered, |ui| widgets::choice(ui, ui.available_width(), &mut shows_removal, &options)).inner
    {
        form.controls.layers.show_removal(shows_removal);
    }
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    caption(ui, "Outline");
    form.tool_row(ui, &Tool::OUTLINING);
    ui.horizontal(|ui| {
        let grown = ui.add_enabled_ui(session.region().is_some(), |ui| margin(ui, &mut form.controls.margin_mm)).inner;
        let ended = ui.with_layout(Layout::right_to_left(Align::Center), |ui| finish_or_discard(ui, form)).inner;
        form.actions.extend(grown.or(ended).map(Action::Outline));
    });
    caption(ui, "Where bone is sawn");
    let removal =
        session.case.results.restoration.as_ref().and_then(|restoration| restoration.removal(session.selected));
    ui.add_enabled_ui(removal.is_some_and(|removal| removal.sawn_mm2 > 0.0), |ui| {
        form.with_settings(|settings| dimensions::sliders(ui, settings, &[Dimension::Draft, Dimension::Kerf]));
    });
    before_and_after(ui, form);
    caption(ui, "What is replaced");
    list(ui, form);
}
