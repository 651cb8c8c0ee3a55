//! Everything that the user can ask for, and the one place that carries it out.

use std::path::{Path, PathBuf};

use eframe::egui;

use super::changes::Change;
use super::controls::Controls;
use super::exhibit::Subject;
use super::job::{Job, Outcome};
use super::session::Session;
use super::tools::Tool;
use super::{App, Message, Outlining, Prompt, Question, Source};
use crate::case::{Case, EXTENSION};
use crate::nn::{Device, Role};
use crate::progress::Progress;
use crate::volume::{Point, Vector};

#[derive(Clone)]
pub enum Action {
    Ask(Question),
    Open(Source),
    /// Asks how the open scan lies, for this reason.
    Reorient(String),
    Close,
    Quit,
    /// Goes on with an action that would lose unsaved work.
    Discarding(Box<Action>),
    /// Saves, asking where if need be, and then does another action.
    Save {
        ask: bool,
        then: Option<Box<Action>>,
    },
    Segment,
    Design,
    Export {
        folder: PathBuf,
        replace: bool,
    },
    UseReference(Source),
    /// Opens a file or a folder in another program.
    Launch(PathBuf),
    /// Says why something that the user tried was not done.
    Refuse(&'static str),
    Dismiss,
    Cancel,
    UseModel(PathBuf),
    UseDevice(Device),
    DropAutosave(PathBuf),
    ShowShortcuts,

    // The rest need an open case.
    Undo,
    Redo,
    Change(Change),
    Outline(Outlining),
    PlaceTabs,
    Pick(Tool),
    SetControls(Box<Controls>),
    /// Shows something of the selected part by itself, or the head again.
    Exhibit(Option<Subject>),
    /// Moves the slices to a place, and turns the 3D view to it.
    GoTo(Point),
    /// Moves the slices alone.
    MoveSlices(Point),
    /// From a side, or from the one that faces the selected region.
    LookFrom(Option<Vector>),
    DropMeasurement(usize),
}

pub(super) fn outcome(change: impl FnOnce(&mut App) + Send + 'static) -> anyhow::Result<Outcome> {
    Ok(Box::new(change))
}

impl App {
    pub(super) fn start(
        &mut self,
        stage: &'static str,
        work: impl FnOnce(&Progress) -> anyhow::Result<Outcome> + Send + 'static,
    ) {
        self.message = None;
        self.job = Some(Job::spawn(&self.context, stage, work));
    }

    fn ask(&mut self, question: Question, then: impl FnOnce(&mut App, PathBuf) + Send + 'static) {
        let chooser = self.environment.chooser.clone();
        self.asking.get_or_insert_with(|| {
            Job::spawn(&self.context, "", move |_| match chooser(&question) {
                Some(path) => outcome(move |app| then(app, path)),
                None => outcome(|_| ()),
            })
        });
    }

    /// A dialog or a prompt that is still open was about this case, and must not act on the next.
    pub(super) fn close(&mut self) {
        self.session = None;
        self.job = None;
        self.asking = None;
        self.drawing = None;
        self.prompt = None;
        self.message = None;
    }

    fn use_model(&mut self, model: &Path) {
        let tools = &mut self.environment.tools;
        self.message = Some(tools.set_model(model).map_or_else(Message::error, |role| {
            let step = if role == Role::Segmentation { "Segment again" } else { "Predict again" };
            let name = tools.model_name(role);
            Message::done(format!("The model {name} is loaded. Results that are already made change with {step}."))
        }));
    }

    fn answered(&mut self, question: &Question, path: PathBuf) {
        match (question, &self.session) {
            (Question::ModelFolder, _) => self.use_model(&path),
            (Question::ExportFolder, Some(session)) => {
                self.export(path.join(format!("plan-{}", session.case.code)), false)
            }
            (Question::ArchiveFolder, _) => self.export_for_archive(path),
            (Question::OpenFile | Question::OpenFolder, _) => self.act(Action::Open(Source::Path(path))),
            (Question::ReferenceFile | Question::ReferenceFolder, _) => self.use_reference(Source::Path(path)),
            (Question::Part, _) => self.import(path),
            (Question::Picture(view), _) => self.save_picture(*view, path),
            (Question::ExportFolder | Question::SaveCase(_), _) => {}
        }
    }

    fn outline(&mut self, command: Outlining) {
        let Some(session) = &mut self.session else { return };
        if command == Outlining::Finish && session.pen.tool != Tool::Draw {
            return;
        }
        let applied = session.outline(command);
        // The first outline may be drawn before anything has been designed.
        let needs_survey = applied.is_ok() && session.case.surveyed().is_none();
        self.message = applied.err().map(Message::error);
        if needs_survey {
            self.design();
        }
    }

    pub fn act(&mut self, action: Action) {
        let (action, is_sure) = if let Action::Discarding(action) = action { (*action, true) } else { (action, false) };
        let loses_work = matches!(action, Action::Open(_) | Action::Close | Action::Quit);
        if loses_work && !is_sure && self.session.as_ref().is_some_and(Session::is_unsaved) {
            self.prompt = Some(Prompt::Unsaved(Box::new(action)));
            return;
        }
        match (action, &mut self.session) {
            (Action::Ask(question), _) => self.ask(question.clone(), move |app, path| app.answered(&question, path)),
            (Action::Open(source), _) => self.open(source),
            (Action::Reorient(reason), _) => self.reorient(reason),
            (Action::Close, _) => self.close(),
            (Action::Quit, _) => {
                self.may_close = true;
                self.context.send_viewport_cmd(egui::ViewportCommand::Close);
            }
            (Action::Save { ask, then }, Some(session)) => match session.path.clone().filter(|_| !ask) {
                Some(path) => self.save(path, then),
                None => {
                    let name = format!("case-{}.{EXTENSION}", session.case.code);
                    self.ask(Question::SaveCase(name), |app, path| app.save(path, then));
                }
            },
            (Action::Segment, _) => self.segment(),
            (Action::Design, _) => self.design(),
            (Action::Export { folder, replace }, _) => self.export(folder, replace),
            (Action::UseReference(source), _) => self.use_reference(source),
            (Action::Launch(path), _) => {
                let failed = |cause: std::io::Error| format!("{} cannot be opened: {}.", path.display(), cause.kind());
                if let Err(cause) = (self.environment.launcher)(&path) {
                    self.message = Some(Message::error(failed(cause)));
                }
            }
            (Action::Refuse(cause), _) => self.message = Some(Message::error(cause)),
            (Action::Dismiss, _) => self.message = None,
            (Action::Cancel, _) if self.job.is_some() => self.job = None,
            (Action::Cancel, Some(session)) => session.pen.pick(Tool::Navigate),
            (Action::UseModel(model), _) => self.use_model(&model),
            (Action::UseDevice(device), _) => self.environment.tools.set_device(device),
            (Action::DropAutosave(path), _) => {
                self.autosave.orphans.retain(|other| *other != path || std::fs::remove_file(other).is_err())
            }
            (Action::ShowShortcuts, _) => self.prompt = Some(Prompt::Shortcuts),

            (Action::Undo, Some(session)) if !session.pen.clicks.is_empty() => _ = session.pen.clicks.pop(),
            (Action::Undo, Some(session)) => session.change(Case::undo),
            (Action::Redo, Some(session)) => session.change(Case::redo),
            (Action::Change(change), Some(session)) => session.apply(change),
            (Action::Outline(command), _) => self.outline(command),
            (Action::PlaceTabs, Some(session)) => self.message = session.place_tabs().err().map(Message::error),
            (Action::Pick(tool), Some(session)) if tool.is_available(&session.case) => session.pick(tool),
            (Action::SetControls(controls), Some(session)) => session.set_controls(*controls),
            (Action::Exhibit(Some(subject)), _) => self.exhibit(subject),
            (Action::Exhibit(None), Some(session)) => session.viewing.exhibit = None,
            (Action::GoTo(place), Some(session)) => session.go_to(place),
            (Action::MoveSlices(place), Some(session)) => session.viewing.crosshair = place,
            (Action::LookFrom(Some(side)), Some(session)) => session.viewing.look_from(side),
            (Action::LookFrom(None), Some(session)) => session.face_region(),
            (Action::DropMeasurement(index), Some(session)) => drop(session.viewing.measurements.remove(index)),
            _ => {}
        }
    }

    /// Takes in what jobs have finished.
    pub(super) fn collect(&mut self) {
        let finished = [&mut self.job, &mut self.asking, &mut self.drawing].map(Job::finished);
        for result in finished.into_iter().flatten() {
            match result {
                Ok(outcome) => outcome(self),
                Err(error) => self.message = Some(Message::error(error)),
            }
        }
    }
}
