//! The list of regions, and the tools for their outlines.

use eframe::egui::{self, Ui};

use super::{design, steps};
use crate::app::outlining::Outlining;
use crate::app::theme::{self, Icon};
use crate::app::tools::Tool;
use crate::app::{Action, Session};
use crate::case::Region;
use crate::complete::Pose;
use crate::region::Footprint;

fn row(ui: &mut Ui, index: usize, regions: &[Region], is_selected: bool, pose: &Pose) -> Option<Outlining> {
    let region = &regions[index];
    let number = index + 1;
    let row = ui.horizontal(|ui| {
        let name = ui.selectable_label(is_selected && regions.len() > 1, format!("{number}: {}", region.name(pose)));
        let selected = name.on_hover_text("Turn to face this region, and change its outline and its part").clicked();
        let mut make = region.make;
        let toggled = if region.is_in_place() && !make {
            ui.button("Replace it").on_hover_text("Take it out, and make a part in its place").clicked()
        } else {
            let may_be_left = regions.len() > 1 || region.is_offered() || !make;
            may_be_left && ui.checkbox(&mut make, "Make").changed()
        };
        toggled.then_some(Outlining::Make(index, !region.make)).or(selected.then_some(Outlining::Select(index)))
    });
    region.note_if_left().filter(|_| region.is_offered()).iter().for_each(|note| _ = design::note(ui, note));
    row.inner
}

fn margin(ui: &mut Ui, margin_mm: &mut f32) -> Option<Outlining> {
    let grow = ui
        .button("Grow by")
        .on_hover_text("Move the whole outline outward by this margin, or inward by a negative one");
    let range = -Footprint::MOST_MARGIN_MM..=Footprint::MOST_MARGIN_MM;
    ui.add(egui::DragValue::new(margin_mm).range(range).speed(0.1).max_decimals(1).suffix(" mm")).labelled_by(grow.id);
    grow.clicked().then_some(Outlining::Grow(*margin_mm))
}

fn discard(ui: &mut Ui, region: &Region) -> Option<Outlining> {
    let button = match region.kind {
        Some(_) => ui
            .add_enabled(region.is_drawn, egui::Button::new("Reset outline"))
            .on_hover_text("Go back to the proposed outline"),
        None => ui.button("Delete region"),
    };
    button.clicked().then_some(Outlining::Discard)
}

pub fn list(ui: &mut Ui, session: &Session, actions: &mut Vec<Action>) {
    let Some(survey) = session.case.surveyed() else { return };
    let regions = session.regions();
    if regions.is_empty() {
        theme::notice(ui, Icon::TICK, theme::GOOD, "No defect found. To plan a resection, draw its outline.");
    }
    let commands =
        (0..regions.len()).filter_map(|index| row(ui, index, &regions, index == session.selected, survey.pose()));
    actions.extend(commands.map(Action::Outline));
}

pub fn tools(ui: &mut Ui, session: &mut Session, actions: &mut Vec<Action>) {
    steps::tools(ui, session, &[&Tool::OUTLINING], actions);
    let command = ui.horizontal(|ui| match session.region() {
        _ if session.pen.tool == Tool::Draw => {
            let finish = ui.add_enabled(session.pen.clicks.len() >= 3, egui::Button::new("Close the outline"));
            finish.clicked().then_some(Outlining::Finish)
        }
        Some(region) => margin(ui, &mut session.pen.margin_mm).or(discard(ui, &region)),
        None => None,
    });
    actions.extend(command.inner.map(Action::Outline));
}
