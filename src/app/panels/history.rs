//! The strokes, outlines and edits of the case. Any one can be deleted, and the rest stay.

use eframe::egui::{self, RichText, Ui};

use super::Form;
use crate::app::theme::Icon;
use crate::app::widgets::{self, Look};
use crate::app::{Action, Change};

/// A line with a button that deletes it. Returns the action that the user has taken, if any.
pub fn row(ui: &mut Ui, text: &str, visit: Option<Action>, delete: Action) -> Option<Action> {
    let row = ui.horizontal(|ui| {
        let is_deleted = widgets::icon_button(ui, Icon::Trash2, &format!("Delete: {text}"), Look::Plain).clicked();
        let line = ui.add(egui::Label::new(RichText::new(text).size(13.0)).wrap().sense(egui::Sense::click()));
        let is_visited =
            visit.is_some() && line.on_hover_cursor(egui::CursorIcon::PointingHand).on_hover_text("Go there").clicked();
        if is_deleted { Some(delete) } else { visit.filter(|_| is_visited) }
    });
    row.inner
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    let entries = form.session.draft.history();
    if entries.is_empty() {
        ui.weak("Your strokes, outlines and edits will be listed here.");
    }
    for (number, entry) in (1..).zip(entries) {
        let delete = Action::Change(Change::Delete(entry.item));
        form.actions.extend(row(ui, &format!("{number}. {}", entry.what), entry.at.map(Action::GoTo), delete));
    }
}
