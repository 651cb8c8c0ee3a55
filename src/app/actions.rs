//! Everything that the user can ask for, and the jobs that do it.

use std::path::{Path, PathBuf};

use eframe::egui;

use super::job::{Job, Outcome};
use super::session::{Revision, Session};
use super::tools::Tool;
use super::views::{Layers, Mould};
use super::{App, Message, Outlining, Prompt, Question, Source};
use crate::case::{self, Case, CaseError, EXTENSION};
use crate::export::{self, ExportError};
use crate::implant;
use crate::nn::{Device, Role};
use crate::progress::Progress;
use crate::volume::Point;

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
    Cancel,
    Undo,
    Redo,
    Pick(Tool),
    Outline(Outlining),
    PlaceTabs,
    DeleteFixture,
    Show(Layers),
    /// Makes the selected part's mould, and shows it alone.
    ShowMould,
    /// Moves the slices to a place.
    GoTo(Point),
    UseModel(PathBuf),
    UseDevice(Device),
    DropAutosave(PathBuf),
    ShowShortcuts,
}

pub(super) fn outcome(change: impl FnOnce(&mut App) + Send + 'static) -> anyhow::Result<Outcome> {
    Ok(Box::new(change))
}

impl App {
    fn say(&mut self, text: String, is_error: bool) {
        self.message = Some(Message { text, is_error });
    }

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
        self.prompt = None;
        self.message = None;
    }

    /// Runs stages on a copy of the case. What they have made by an error, such as the skull, is kept.
    fn update(&mut self, stage: &'static str, work: fn(&mut Case, &case::Tools, &Progress) -> Result<(), CaseError>) {
        let Some(session) = &mut self.session else { return };
        session.commit_draft();
        session.attempted = Some(session.case.plan().clone());
        let (mut case, assets, tools, renderer) = (
            session.case.clone(),
            session.assets.clone(),
            self.environment.tools.clone(),
            self.graphics.renderer.clone(),
        );
        self.start(stage, move |progress| {
            let result = work(&mut case, &tools, progress);
            progress.report("Drawing", 1.0)?;
            let assets = assets.updated(&case, &renderer);
            outcome(move |app| {
                if let Some(session) = &mut app.session {
                    session.adopt(case.results, assets);
                    session.attempted.take_if(|_| result.is_ok());
                }
                if let Err(error @ CaseError::Posture(_)) = &result {
                    app.reorient(super::opening::cause_of(error));
                }
                app.message = result.err().map(|error| Message { text: error.to_string(), is_error: true });
            })
        });
    }

    fn save(&mut self, path: PathBuf, then: Option<Box<Action>>) {
        let Some(case) = self.session.as_ref().map(|session| session.case.clone()) else { return };
        self.start("Saving the case", move |_| {
            case.save(&path)?;
            outcome(move |app| {
                app.recent = app.environment.store.add_recent(&path);
                if let Some(session) = &mut app.session {
                    (session.path, session.saved) = (Some(path), Some(Revision::of(&case)));
                }
                app.say("The case is saved.".into(), false);
                then.into_iter().for_each(|action| app.act(*action));
            })
        });
    }

    fn export(&mut self, folder: PathBuf, replace: bool) {
        let Some((case, options)) =
            self.session.as_ref().map(|session| (session.case.clone(), export::Options { replace, ..session.export }))
        else {
            return;
        };
        self.start("Writing the plan", move |progress| match export::write(&case, &folder, options, progress) {
            Err(ExportError::NotEmpty(_)) => outcome(move |app| app.prompt = Some(Prompt::Replace(folder))),
            result => result
                .map_err(Into::into)
                .and_then(|()| outcome(move |app| app.say(format!("Exported to {}", folder.display()), false))),
        });
    }

    fn show_mould(&mut self) {
        let Some(session) = &self.session else { return };
        let Some(implant) = session.implant().cloned() else { return };
        let code = session.case.code.clone();
        let renderer = self.graphics.renderer.clone();
        self.start("Making the mould", move |_| {
            let halves = implant::mould(&implant, &code).map(|half| renderer.shape(half, &[]));
            outcome(move |app| {
                if let Some(session) = &mut app.session {
                    session.viewing.mould = Some(Mould { of: implant, halves });
                }
            })
        });
    }

    fn use_model(&mut self, model: &Path) {
        match self.environment.tools.set_model(model) {
            Err(error) => self.say(error.to_string(), true),
            Ok(role) => {
                let step = if role == Role::Segmentation { "Segment again" } else { "Predict again" };
                self.say(
                    format!(
                        "The model {} is loaded. Results that are already made change with {step}.",
                        self.environment.tools.model_name(role)
                    ),
                    false,
                );
            }
        }
    }

    fn answered(&mut self, question: &Question, path: PathBuf) {
        match (question, &self.session) {
            (Question::ModelFolder, _) => self.use_model(&path),
            (Question::ExportFolder, Some(session)) => {
                self.export(path.join(format!("plan-{}", session.case.code)), false)
            }
            (Question::OpenFile | Question::OpenFolder, _) => self.act(Action::Open(Source::Path(path))),
            _ => {}
        }
    }

    pub fn act(&mut self, action: Action) {
        let (action, is_sure) = if let Action::Discarding(action) = action { (*action, true) } else { (action, false) };
        if !is_sure
            && matches!(action, Action::Open(_) | Action::Close | Action::Quit)
            && self.session.as_ref().is_some_and(Session::is_unsaved)
        {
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
            (Action::Save { ask, then }, Some(session)) => {
                match (session.path.clone().filter(|_| !ask), format!("case-{}.{EXTENSION}", session.case.code)) {
                    (Some(path), _) => self.save(path, then),
                    (None, name) => self.ask(Question::SaveCase(name), |app, path| app.save(path, then)),
                }
            }
            (Action::Segment, Some(session)) if !session.case.head.is_mask => {
                self.update("Finding bone", |case, tools, progress| {
                    case.run_network(tools, progress)?;
                    case.update_skull(tools, progress).map(drop)
                })
            }
            (Action::Outline(Outlining::Finish), Some(session)) if session.pen.tool != Tool::Draw => {}
            (Action::Outline(command), Some(session)) => {
                let applied = session.outline(command);
                // The first outline may be drawn before anything has been designed.
                let needs_survey = applied.is_ok() && session.case.surveyed().is_none();
                self.message = applied.err().map(|error| Message { text: error.to_string(), is_error: true });
                if needs_survey {
                    self.act(Action::Design);
                }
            }
            (Action::PlaceTabs, Some(session)) => {
                self.message = session.place_tabs().err().map(|text| Message { text: text.into(), is_error: true });
            }
            (Action::DeleteFixture, Some(session)) => session.replace_fixture(None),
            (Action::ShowMould, _) => self.show_mould(),
            (Action::GoTo(place), Some(session)) => session.viewing.crosshair = place,
            (Action::Show(layers), Some(session)) => session.viewing.layers = layers,
            (Action::Design, Some(session)) => {
                // A brush that stayed in hand would paint when the user turns the head to see the part.
                if Tool::CORRECTING.contains(&session.pen.tool) {
                    session.pen.pick(Tool::Navigate);
                }
                // With nothing out of date, the user wants the prediction afresh, as after a change of model.
                if session.case.parts().is_some() {
                    self.update("Finding the defect", |case, tools, progress| {
                        case.forget(Role::Completion);
                        case.update_parts(tools, progress).map(drop)
                    });
                } else {
                    self.update("Finding the defect", |case, tools, progress| {
                        case.update_parts(tools, progress).map(drop)
                    });
                }
            }
            (Action::Export { folder, replace }, _) => self.export(folder, replace),
            (Action::Cancel, _) if self.job.is_some() => self.job = None,
            (Action::Cancel, Some(session)) => session.pen.pick(Tool::Navigate),
            (Action::Undo, Some(session)) if !session.pen.clicks.is_empty() => _ = session.pen.clicks.pop(),
            (Action::Undo, Some(session)) => session.change(Case::undo),
            (Action::Redo, Some(session)) => session.change(Case::redo),
            (Action::Pick(tool), Some(session)) if tool.is_available(&session.case) => session.pen.pick(tool),
            (Action::UseModel(model), _) => self.use_model(&model),
            (Action::UseDevice(device), _) => self.environment.tools.set_device(device),
            (Action::DropAutosave(path), _) => {
                self.autosave.orphans.retain(|other| *other != path || std::fs::remove_file(other).is_err())
            }
            (Action::ShowShortcuts, _) => self.prompt = Some(Prompt::Shortcuts),
            _ => {}
        }
    }

    /// Takes in what jobs have finished.
    pub(super) fn collect(&mut self) {
        for result in [Job::finished(&mut self.job), Job::finished(&mut self.asking)].into_iter().flatten() {
            match result {
                Ok(outcome) => outcome(self),
                Err(error) => self.say(error.to_string(), true),
            }
        }
    }

    /// Starts the updates that need no network, and so follow each edit unasked; and keeps the autosave current.
    pub(super) fn keep_up(&mut self) {
        let Some(session) = &self.session else { return self.autosave.clear(&self.context) };
        let case = &session.case;
        self.job.take_if(|job| job.follows.as_ref().is_some_and(|plan| plan != case.plan()));
        if self.job.is_none() && session.attempted.as_ref() != Some(case.plan()) && session.draft == *case.plan() {
            let is_drawn = session.assets.show(case);
            let has_maps = case.head.is_mask || case.results.maps.is_some();
            if case.surveyed().is_none() && has_maps && (case.skull().is_none() || !is_drawn) {
                return self.update("Updating the skull", |case, tools, progress| {
                    case.update_skull(tools, progress).map(drop)
                });
            } else if case.surveyed().is_some() && (case.parts().is_none() || !is_drawn) {
                let plan = case.plan().clone();
                self.update("Designing the implant", |case, tools, progress| {
                    case.update_parts(tools, progress).map(drop)
                });
                return self.job.iter_mut().for_each(|job| job.follows = Some(plan.clone()));
            }
        }
        if !session.is_unsaved() {
            self.autosave.clear(&self.context);
        } else if let Err(error) = self.autosave.keep(case, &self.context) {
            self.say(format!("Unsaved work is not being kept, so save the case. {error}"), true);
        }
    }
}
