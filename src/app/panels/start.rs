//! What the window shows with no case open.

use std::path::PathBuf;

use eframe::egui::{RichText, Ui, vec2};

use crate::app::theme::{self, Icon};
use crate::app::widgets::{self, Look};
use crate::app::{Action, Question, Source};

pub fn show(ui: &mut Ui, recent: &[PathBuf], autosaves: &[PathBuf], actions: &mut Vec<Action>) {
    ui.vertical_centered(|ui| {
        ui.add_space((ui.available_height() - 480.0).max(20.0) / 2.0);
        ui.label(RichText::new("Plan a cranial implant").size(28.0));
        ui.weak("Open a head CT or a skull mask, or drop one on this window.");
        ui.add_space(18.0);
        let mut offer = |ui: &mut Ui, icon, label: &str, look, action| {
            actions.extend(widgets::button(ui, icon, label, look, vec2(320.0, 38.0)).clicked().then_some(action))
        };
        if let Some(autosave) = autosaves.first() {
            ui.colored_label(theme::WARNING, "Calvaria stopped with work that was not saved.");
            offer(ui, Icon::Undo2, "Restore unsaved work", Look::Lit, Action::Open(Source::Autosave(autosave.clone())));
            offer(ui, Icon::X, "Discard it", Look::Plain, Action::DropAutosave(autosave.clone()));
            ui.add_space(18.0);
        }
        offer(
            ui,
            Icon::FolderOpen,
            "Open DICOM folder",
            Look::lit_if(autosaves.is_empty()),
            Action::Ask(Question::OpenFolder),
        );
        offer(ui, Icon::File, "Open file", Look::Plain, Action::Ask(Question::OpenFile));
        offer(ui, Icon::Skull, "Try the demo head", Look::Plain, Action::Open(Source::Demo));
        ui.label(RichText::new("DICOM, zip, NIfTI, NRRD, STL or a saved case").small().weak());
        if !recent.is_empty() {
            ui.add_space(18.0);
            ui.weak("Recent cases");
        }
        for path in recent {
            let link = ui
                .link(path.file_stem().unwrap_or_default().to_string_lossy())
                .on_hover_text(path.display().to_string());
            actions.extend(link.clicked().then(|| Action::Open(Source::Path(path.clone()))));
        }
    });
}
