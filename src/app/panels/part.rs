//! The third page: what the selected region's part is made of, and how it is shaped and fixed.

use eframe::egui::Ui;

use super::{Form, contour, dimensions, shaping};
use crate::app::theme::Icon;
use crate::app::tools::Tool;
use crate::app::widgets::{self, caption, folded};
use crate::app::{Action, Change, Outlining, Question};
use crate::implant::{Material, Settings};

/// Says whose part the page is about, and lets the user pick another where there are several.
fn whose(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let regions = session.regions();
    let name =
        regions.get(session.selected).zip(session.case.surveyed()).map(|(region, survey)| region.name(survey.pose()));
    caption(ui, &name.map_or("For every part".into(), |name| format!("For the {name}")));
    if regions.len() > 1 {
        let labels: Vec<String> = (1..=regions.len()).map(|number| format!("No. {number}")).collect();
        let options: Vec<_> = labels.iter().enumerate().map(|(index, label)| (index, &**label, "")).collect();
        let mut selected = session.selected;
        let is_changed = widgets::choice(ui, ui.available_width(), &mut selected, &options);
        form.ask_if(is_changed, Action::Outline(Outlining::Select(selected)));
    }
}

fn material(ui: &mut Ui, settings: &mut Settings) {
    let hint = "Takes this material's usual style, thickness and holes";
    let options =
        [Material::Peek, Material::Pmma, Material::Titanium].map(|material| (material, material.name(), hint));
    let mut material = settings.material;
    if widgets::choice(ui, ui.available_width(), &mut material, &options) {
        *settings = settings.in_material(material);
    }
}

fn pieces(ui: &mut Ui, form: &mut Form) {
    let hint = "Each piece gets a way in of its own, and locks into the one before";
    let options = [(1, "Whole", ""), (2, "In two", hint), (3, "In three", hint), (4, "In four", hint)];
    form.with_settings(|settings| _ = widgets::choice(ui, ui.available_width(), &mut settings.pieces, &options));
    form.tool_row(ui, &[Tool::Joint]);
}

fn made_elsewhere(ui: &mut Ui, form: &mut Form, is_imported: bool) {
    let hint = "An STL that was finished in another program, on this scan. It is checked as any part is";
    let is_asked = widgets::wide_button(ui, Icon::Import, "Import a part…", hint, form.session.case.survey().is_some());
    form.ask_if(is_asked, Action::Ask(Question::Part));
    let hint = "Drop the imported part, and design one here";
    let is_asked = widgets::wide_button(ui, Icon::Undo2, "Back to the designed part", hint, is_imported);
    form.ask_if(is_asked, Action::Change(Change::DropImported));
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    let region = form.session.region();
    let is_imported = region.as_ref().is_some_and(|region| region.imported.is_some());
    whose(ui, form);
    form.with_settings(|settings| material(ui, settings));
    ui.add_space(2.0);
    let mut section = |ui: &mut Ui, title, contents: &dyn Fn(&mut Ui, &mut Form)| {
        folded(ui, title, |ui| drop(ui.add_enabled_ui(!is_imported, |ui| contents(ui, form))));
    };
    section(ui, "Style and thickness", &|ui, form| form.with_settings(|settings| dimensions::of_body(ui, settings)));
    section(ui, "Outer contour", &contour::show);
    section(ui, "Pattern of holes", &|ui, form| form.with_settings(|settings| dimensions::of_holes(ui, settings)));
    section(ui, "Tabs, screws and holes", &shaping::fixation);
    section(ui, "Shape by hand", &shaping::by_hand);
    section(ui, "Pieces", &pieces);
    folded(ui, "A part made elsewhere", |ui| made_elsewhere(ui, form, is_imported));
}
