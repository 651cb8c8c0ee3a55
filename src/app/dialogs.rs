//! The system's file dialogs.

use std::path::{Path, PathBuf};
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
    ArchiveFolder,
    ReferenceFile,
    ReferenceFolder,
    Part,
    /// Of the view with this index.
    Picture(usize),
}

/// Called off the window's thread. `None` where the user cancels.
pub type Chooser = Arc<dyn Fn(&Question) -> Option<PathBuf> + Send + Sync>;

/// Opens a file or a folder in the program that the system has for it.
pub type Launcher = Arc<dyn Fn(&Path) -> std::io::Result<()> + Send + Sync>;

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
        Question::ArchiveFolder => dialog.set_title("Choose where to put the files for the archive").pick_folder(),
        Question::ReferenceFile => dialog.set_title("Open an earlier scan or skull of this patient").pick_file(),
        Question::ReferenceFolder => dialog.set_title("Open an earlier DICOM study of this patient").pick_folder(),
        Question::Part => {
            dialog.set_title("Import a part").add_filter("Mesh", &["stl", "STL", "ply", "obj"]).pick_file()
        }
        Question::Picture(_) => {
            dialog.set_title("Save a picture").set_file_name("view.png").add_filter("PNG", &["png"]).save_file()
        }
    }
}
