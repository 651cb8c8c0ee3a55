//! The keyboard, and its list for the user.

use eframe::egui::{self, Key, KeyboardShortcut, Modifiers, Ui};

use crate::app::tools::Tool;
use crate::app::{Action, Change, Outlining, Question, widgets};

const MOUSE: [(&str, &str); 5] = [
    ("Wheel, or Up and Down", "Next slice; in 3D the wheel zooms"),
    ("Ctrl+wheel, or right drag", "Zoom"),
    ("Shift+drag, or middle drag", "Pan"),
    ("Drag in 3D", "Turn the head"),
    ("Click in 3D", "Move the slices there"),
];

/// A shortcut with Shift comes before the same one without, which would match it too.
fn keys() -> Vec<(KeyboardShortcut, &'static str, Action)> {
    let (command, shifted, none) = (Modifiers::COMMAND, Modifiers::COMMAND | Modifiers::SHIFT, Modifiers::NONE);
    let tools = [
        (Key::N, Tool::Navigate),
        (Key::W, Tool::Contrast),
        (Key::M, Tool::Ruler),
        (Key::B, Tool::Bone),
        (Key::X, Tool::NotBone),
        (Key::E, Tool::Eraser),
        (Key::D, Tool::Draw),
        (Key::P, Tool::MovePoints),
    ];
    let commands = [
        (shifted, Key::O, "Open a DICOM folder", Action::Ask(Question::OpenFolder)),
        (command, Key::O, "Open a scan or case", Action::Ask(Question::OpenFile)),
        (shifted, Key::S, "Save the case as", Action::Save { ask: true, then: None }),
        (command, Key::S, "Save the case", Action::Save { ask: false, then: None }),
        (shifted, Key::Z, "Redo", Action::Redo),
        (command, Key::Y, "Redo", Action::Redo),
        (command, Key::Z, "Undo", Action::Undo),
        (none, Key::Escape, "Cancel the job, or put the tool down", Action::Cancel),
        (none, Key::Enter, "Close the outline", Action::Outline(Outlining::Finish)),
        (none, Key::Delete, "Delete the selected hole or tab", Action::Change(Change::Fixture(None))),
        (none, Key::F1, "This list", Action::ShowShortcuts),
    ];
    let all =
        commands.into_iter().chain(tools.map(|(key, tool)| (none, key, tool.description().1, Action::Pick(tool))));
    all.map(|(modifiers, key, what, action)| (KeyboardShortcut::new(modifiers, key), what, action)).collect()
}

pub fn pressed(context: &egui::Context) -> Vec<Action> {
    keys()
        .into_iter()
        .filter(|(shortcut, ..)| context.input_mut(|input| input.consume_shortcut(shortcut)))
        .map(|(.., action)| action)
        .collect()
}

pub fn list(ui: &mut Ui) {
    let keys: Vec<_> =
        keys().into_iter().map(|(shortcut, what, _)| (ui.ctx().format_shortcut(&shortcut), what)).collect();
    widgets::grid(ui, "shortcuts", |ui| {
        for (how, what) in MOUSE.map(|(how, what)| (how.to_owned(), what)).into_iter().chain(keys) {
            ui.weak(how);
            ui.label(what);
            ui.end_row();
        }
    });
}
