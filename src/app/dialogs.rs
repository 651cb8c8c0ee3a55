//! The system's file dialogs.

use std::path::PathBuf;
use std::sync::Arc;

use crate::case::EXTENSION;

#[derive(Debug, Clone, PartialEq)]
pub enum Question {
    OpenFile,
    OpenFolder,
    ModelFolder,
    /// With a name to suggest.
    SaveCase(String),
    ExportFolder,
}

/// Called off the window's thread. `None` where the user cancels.
pub type Chooser = Arc<dyn Fn(&Question) -> Option<PathBuf> + Send + Sync>;

pub fn native(question: &Question) -> Option<PathBuf> {
    let dialog = rfd::FileDialog::new();
    match question {
        Question::OpenFile => dialog.set_title("Open a scan or a case").pick_file(),
        Question::OpenFolder => dialog.set_title("Open a DICOM folder or CD").pick_folder(),
        Question::ModelFolder => dialog.set_title("Choose a model's folder").pick_folder(),
        Question::SaveCase(name) => {
            dialog.set_title("Save the case").set_file_name(name).add_filter("Calvaria case", &[EXTENSION]).save_file()
        }
        Question::ExportFolder => dialog.set_title("Choose where to put the plan's folder").pick_folder(),
    }
}
