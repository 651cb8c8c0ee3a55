//! Edits to a part by hand: its fixation, its contour and its way in.

use eframe::egui::{self, Ui};

use super::{folded, grid, length, steps};
use crate::app::fixtures::Fixture;
use crate::app::tools::Tool;
use crate::app::{Action, Session};
use crate::case::Region;
use crate::implant::{Edit, Purpose, Style};
use crate::render::Colouring;

fn describe(fixture: &Fixture) -> String {
    let kind = match (fixture.edit, fixture.hole.purpose) {
        (Edit::Tab { .. }, _) => "Tab",
        (_, Purpose::Screw) => "Screw",
        (_, Purpose::Plate) => "Hole for a plate",
        (_, Purpose::Suture) => "Suture hole",
        (_, Purpose::Drainage) => "Drainage hole",
    };
    match fixture.hole.bone_mm.zip(fixture.hole.safe_length_mm) {
        Some((bone_mm, length_mm)) => format!("{kind}: {bone_mm:.1} mm of bone, safe length {length_mm:.1} mm"),
        None => kind.into(),
    }
}

fn sizes(ui: &mut Ui, edit: &mut Edit, usual_diameter_mm: f32) {
    if let Edit::Tab { width_mm, .. } = edit {
        length(ui, "Tab width", width_mm, Edit::TAB_WIDTH_MM, "At least 3 mm more than its hole");
    }
    if let Edit::Tab { diameter_mm, .. } | Edit::AddHole { diameter_mm, .. } = edit {
        let before = diameter_mm.unwrap_or(usual_diameter_mm);
        let mut mm = before;
        length(ui, "This hole", &mut mm, Edit::HOLE_DIAMETER_MM, "The diameter of the selected hole alone");
        if mm != before {
            *diameter_mm = Some(mm);
        }
    }
}

fn selection(ui: &mut Ui, session: &mut Session, region: &Region, actions: &mut Vec<Action>) {
    let Some(fixture) = session.fixture().filter(|_| session.pen.tool == Tool::Select) else { return };
    ui.label(describe(&fixture));
    let mut edit = fixture.edit;
    grid(ui, "fixture", |ui| sizes(ui, &mut edit, region.settings.hole_diameter_mm));
    if edit != fixture.edit {
        session.replace_fixture(Some(edit));
    }
    actions.extend(ui.button("Delete it").clicked().then_some(Action::DeleteFixture));
}

fn fixation(ui: &mut Ui, session: &mut Session, region: &Region, actions: &mut Vec<Action>) {
    steps::tools(ui, session, &[&Tool::FIXING], actions);
    ui.horizontal(|ui| {
        let may_have_tabs = region.settings.style == Style::Inlay && session.case.parts().is_some();
        let place = ui.add_enabled(may_have_tabs, egui::Button::new("Place tabs"));
        let place = place.on_hover_text("A set of tabs round the rim, each with its screw in sound bone");
        actions.extend(place.clicked().then_some(Action::PlaceTabs));
        let mut shows_bone = session.viewing.colouring == Colouring::Bone;
        if ui.checkbox(&mut shows_bone, "Show bone thickness").changed() {
            session.viewing.colouring = if shows_bone { Colouring::Bone } else { Colouring::Plain };
        }
    });
    selection(ui, session, region, actions);
}

fn direction(ui: &mut Ui, session: &mut Session, region: &Region) {
    let is_direction = |edit: &Edit| matches!(edit, Edit::Direction { .. });
    let is_chosen = region.edits.iter().any(is_direction);
    ui.horizontal(|ui| {
        ui.weak("Insertion");
        let automatic =
            ui.selectable_label(!is_chosen, "Automatic").on_hover_text("The direction that loses least to undercuts");
        let from_view = ui
            .selectable_label(is_chosen, "Along 3D view")
            .on_hover_text("Turn the 3D view to look along the way in, then click this");
        let along_view = Edit::Direction { at: region.outline.points()[0], removal: session.viewing.towards_viewer() };
        if automatic.clicked() || from_view.clicked() {
            let edits = &mut session.draft.choice(region).edits;
            edits.retain(|edit| !is_direction(edit));
            edits.extend(from_view.clicked().then_some(along_view));
        }
    });
}

pub fn show(ui: &mut Ui, session: &mut Session, actions: &mut Vec<Action>) {
    let Some(region) = session.region().filter(|region| region.make) else { return };
    folded(ui, "Tabs, screws and holes", |ui| fixation(ui, session, &region, actions));
    folded(ui, "Shape by hand", |ui| {
        steps::tools(ui, session, &[&Tool::SHAPING[..2], &Tool::SHAPING[2..]], actions);
        direction(ui, session, &region);
    });
}
