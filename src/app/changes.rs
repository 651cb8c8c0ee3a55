//! What the panels ask of the plan. Each goes into the draft, which becomes one step to undo when the pointer lifts.

use super::Session;
use super::controls::Controls;
use super::tools::Tool;
use crate::case::Item;
use crate::implant::{Edit, Settings};
use crate::template::Midplane;

/// Those that concern a part are about the selected one.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// Before there is any region, they are those that all will start from.
    Settings(Settings),
    Midplane(Midplane),
    Lambda(f32),
    CleanUp(f32),
    /// Has the part go in along the 3D view's line of sight, or along the best direction.
    InsertAlongView(bool),
    /// Puts an edit in the place of the selected hole or tab, or deletes that.
    Fixture(Option<Edit>),
    DropImported,
    Delete(Item),
}

impl Session {
    pub(super) fn settings(&self) -> Settings {
        self.region().map_or_else(|| self.draft.settings.clone(), |region| region.settings)
    }

    fn insert_along_view(&mut self, along_view: bool) {
        let Some(region) = self.region() else { return };
        let direction = Edit::Direction { at: region.outline.points()[0], removal: self.viewing.towards_viewer() };
        let edits = &mut self.draft.choice(&region).edits;
        edits.retain(|edit| !matches!(edit, Edit::Direction { .. }));
        edits.extend(along_view.then_some(direction));
    }

    pub(super) fn apply(&mut self, change: Change) {
        match (change, self.region()) {
            (Change::Settings(settings), Some(region)) => {
                self.draft.choice(&region).settings = Some(settings);
            }
            (Change::Settings(settings), None) => self.draft.settings = settings,
            (Change::Midplane(midplane), _) => self.draft.midplane = midplane,
            (Change::Lambda(lambda), _) => self.draft.corrections.lambda = lambda,
            (Change::CleanUp(radius_mm), _) => {
                self.draft.radius_mm = Some(radius_mm);
                self.controls.layers.missing = 0.6;
            }
            (Change::InsertAlongView(along_view), _) => self.insert_along_view(along_view),
            (Change::Fixture(edit), _) => self.replace_fixture(edit),
            (Change::DropImported, Some(region)) => self.draft.choice(&region).imported = None,
            (Change::DropImported, None) => {}
            (Change::Delete(item), _) => {
                let survey = self.case.results.survey.clone();
                self.change(|case| case.edit(|plan| plan.delete(item, survey.as_deref())));
            }
        }
    }

    pub(super) fn set_controls(&mut self, controls: Controls) {
        if controls.cut_mm.is_some() && self.controls.cut_mm.is_none() {
            self.viewing.cut_open();
        }
        self.controls = controls;
        self.put_down_foreign_tool();
    }

    /// A tool that stayed in hand on another page would act when the user only means to turn the head.
    pub(super) fn put_down_foreign_tool(&mut self) {
        if self.pen.tool.step().is_some_and(|step| step != self.controls.step) {
            self.pen.pick(Tool::Navigate);
        }
    }

    pub(super) fn pick(&mut self, tool: Tool) {
        self.pen.pick(tool);
        self.controls.step = tool.step().unwrap_or(self.controls.step);
    }
}
