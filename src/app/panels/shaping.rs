//! Edits to a part by hand: its fixation, its contour and its way in.

use eframe::egui::{self, Ui};

use super::Form;
use crate::app::fixtures::Fixture;
use crate::app::tools::Tool;
use crate::app::widgets::{self, caption, grid, slider};
use crate::app::{Action, Change};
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
        slider(ui, "Tab width", width_mm, Edit::TAB_WIDTH_MM, " mm").on_hover_text("At least 3 mm more than its hole");
    }
    if let Edit::Tab { diameter_mm, .. } | Edit::AddHole { diameter_mm, .. } = edit {
        let before = diameter_mm.unwrap_or(usual_diameter_mm);
        let mut mm = before;
        slider(ui, "This hole", &mut mm, Edit::HOLE_DIAMETER_MM, " mm")
            .on_hover_text("The diameter of the selected hole alone");
        if mm != before {
            *diameter_mm = Some(mm);
        }
    }
}

fn selection(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let Some(fixture) = session.fixture().filter(|_| session.pen.tool == Tool::Select) else { return };
    form.ask_if(ui.button("Delete it").clicked(), Action::Change(Change::Fixture(None)));
    let mut edit = fixture.edit;
    grid(ui, "fixture", |ui| sizes(ui, &mut edit, session.settings().hole_diameter_mm));
    if edit != fixture.edit {
        form.change(Change::Fixture(Some(edit)));
    }
    ui.label(describe(&fixture));
}

pub fn fixation(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    form.tool_row(ui, &Tool::FIXING);
    ui.horizontal(|ui| {
        let may_have_tabs = session.settings().style == Style::Inlay && session.case.parts().is_some();
        let place = ui.add_enabled(may_have_tabs, egui::Button::new("Place tabs"));
        form.ask_if(
            place.on_hover_text("A set of tabs round the rim, each with its screw in sound bone").clicked(),
            Action::PlaceTabs,
        );
        let mut shows_bone = form.controls.colouring == Colouring::Bone;
        if widgets::switch(ui, &mut shows_bone, "Show bone thickness").changed() {
            form.controls.colouring = if shows_bone { Colouring::Bone } else { Colouring::Plain };
        }
    });
    selection(ui, form);
}

pub fn by_hand(ui: &mut Ui, form: &mut Form) {
    form.tool_row(ui, &Tool::SHAPING[..2]);
    form.tool_row(ui, &Tool::SHAPING[2..]);
    form.tool_size(ui, &Tool::SHAPING);
    caption(ui, "The way in");
    let is_chosen = form
        .session
        .region()
        .is_some_and(|region| region.edits.iter().any(|edit| matches!(edit, Edit::Direction { .. })));
    ui.horizontal(|ui| {
        let along_view =
            ui.button("Along the 3D view").on_hover_text("Turn the 3D view to look along the way in, then click this");
        form.ask_if(along_view.clicked(), Action::Change(Change::InsertAlongView(true)));
        let automatic = ui.add_enabled(is_chosen, egui::Button::new("Automatic"));
        let automatic = automatic.on_hover_text("The direction that loses least to undercuts");
        form.ask_if(automatic.clicked(), Action::Change(Change::InsertAlongView(false)));
    });
}
