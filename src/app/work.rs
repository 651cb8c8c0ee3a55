//! The jobs that the window starts: on request, or to keep the results up with the plan.

use std::path::PathBuf;

use super::actions::outcome;
use super::controls::Step;
use super::exhibit::{Exhibit, Subject};
use super::job::Job;
use super::session::{Revision, Session};
use super::{Action, App, Message, Prompt, Source};
use crate::case::{Case, CaseError, Tools};
use crate::export::{self, ExportError};
use crate::nn::Role;
use crate::progress::Progress;
use crate::render::Colouring;
use crate::{io, scalp};

impl App {
    /// Runs stages on a copy of the case. What they have made by an error, such as the skull, is kept.
    fn update(&mut self, stage: &'static str, work: fn(&mut Case, &Tools, &Progress) -> Result<(), CaseError>) {
        let Some(session) = &mut self.session else { return };
        session.commit_draft();
        session.attempted = Some(session.case.plan().clone());
        let mut case = session.case.clone();
        let assets = session.assets.clone();
        let tools = self.environment.tools.clone();
        let renderer = self.graphics.renderer.clone();
        self.start(stage, move |progress| {
            let result = work(&mut case, &tools, progress);
            progress.report("Drawing", 1.0)?;
            let assets = assets.updated(&case, &renderer);
            // It is worked out here, so that no frame waits for it.
            _ = case.parts().map(|parts| parts.cavity());
            outcome(move |app| {
                if let Some(session) = &mut app.session {
                    session.adopt(case.results, assets);
                    session.attempted.take_if(|_| result.is_ok());
                }
                if let Err(error @ CaseError::Posture(_)) = &result {
                    app.reorient(super::opening::cause_of(error));
                }
                app.message = result.err().map(Message::error);
            })
        });
    }

    pub(super) fn segment(&mut self) {
        if self.session.as_ref().is_some_and(|session| !session.case.head.is_mask) {
            self.update("Finding bone", |case, tools, progress| {
                case.run_network(tools, progress)?;
                case.update_skull(tools, progress).map(drop)
            });
        }
    }

    pub(super) fn design(&mut self) {
        let Some(session) = &mut self.session else { return };
        if session.controls.step == Step::Skull {
            session.controls.step = Step::Part;
            session.put_down_foreign_tool();
        }
        self.update("Finding the defect", |case, tools, progress| {
            // With nothing out of date, the user wants the prediction afresh, as after a change of model.
            if case.parts().is_some() {
                case.forget(Role::Completion);
            }
            case.update_parts(tools, progress).map(drop)
        });
    }

    pub(super) fn use_reference(&mut self, source: Source) {
        let Some(mut case) = self.session.as_ref().map(|session| session.case.clone()) else { return };
        let tools = self.environment.tools.clone();
        self.start("Reading the earlier scan", move |progress| {
            let reference = case.register(source.head(progress)?, &tools, progress)?;
            outcome(move |app| {
                let Some(session) = &mut app.session else { return };
                session.change(|case| case.edit(|plan| plan.set_reference(Some(reference))));
                session.controls.colouring = Colouring::Residual;
            })
        });
    }

    pub(super) fn import(&mut self, path: PathBuf) {
        self.start("Reading the part", move |_| {
            let placements = io::read_part(&path)?;
            outcome(move |app| {
                let Some(session) = &mut app.session else { return };
                match session.change(|case| case.import(placements)) {
                    Ok(index) => session.selected = index,
                    Err(error) => app.message = Some(Message::error(error)),
                }
            })
        });
    }

    pub(super) fn save(&mut self, path: PathBuf, then: Option<Box<Action>>) {
        let Some(case) = self.session.as_ref().map(|session| session.case.clone()) else { return };
        self.start("Saving the case", move |_| {
            case.save(&path)?;
            outcome(move |app| {
                app.recent = app.environment.store.add_recent(&path);
                if let Some(session) = &mut app.session {
                    session.path = Some(path);
                    session.saved = Some(Revision::of(&case));
                }
                app.message = Some(Message::done("The case is saved."));
                then.into_iter().for_each(|action| app.act(*action));
            })
        });
    }

    pub(super) fn export(&mut self, folder: PathBuf, replace: bool) {
        let Some(Session { case, controls, .. }) = &self.session else { return };
        let case = case.clone();
        let options = export::Options { replace, ..controls.export };
        self.start("Writing the plan", move |progress| match export::write(&case, &folder, options, progress) {
            Err(ExportError::NotEmpty(_)) => outcome(move |app| app.prompt = Some(Prompt::Replace(folder))),
            Err(error) => Err(error.into()),
            Ok(()) => outcome(move |app| {
                let exported = Message::done(format!("Exported to {}", folder.display()));
                let exported = exported.offering("Open the proposal", folder.join("proposal.pdf"));
                app.message = Some(exported.offering("Open the folder", folder));
            }),
        });
    }

    pub(super) fn export_for_archive(&mut self, parent: PathBuf) {
        let Some(case) = self.session.as_ref().map(|session| session.case.clone()) else { return };
        self.start("Writing for the archive", move |progress| {
            let folder = export::write_archive(&case, &parent, progress)?;
            let written = Message::done(format!("The DICOM files are in {}. They name the patient.", folder.display()));
            outcome(move |app| app.message = Some(written.offering("Open the folder", folder)))
        });
    }

    pub(super) fn exhibit(&mut self, subject: Subject) {
        let Some(session) = &self.session else { return };
        let Some(parts) = session.case.parts() else { return };
        let Some(made) = parts.made(session.selected).cloned() else { return };
        let restoration = parts.restoration.clone();
        let code = session.case.code.clone();
        let renderer = self.graphics.renderer.clone();
        self.start("Making the model", move |_| {
            let exhibit = Exhibit::new(subject, &made, &restoration, &code, &renderer);
            outcome(move |app| {
                if let Some(session) = &mut app.session {
                    session.viewing.exhibit = Some(exhibit);
                }
            })
        });
    }

    fn draw_skin(&mut self) {
        let Some(session) = self.session.as_ref().filter(|session| session.wants_skin()) else { return };
        if session.overlays.skin.is_some() || self.drawing.is_some() {
            return;
        }
        let head = session.case.head.clone();
        let renderer = self.graphics.renderer.clone();
        self.drawing = Some(Job::spawn(&self.context, "", move |_| {
            let skin = scalp::skin_surface(&head.hu);
            let shape = renderer.shape(skin.clone(), &[]);
            outcome(move |app| {
                if let Some(session) = &mut app.session {
                    session.overlays.skin = Some((skin, shape));
                }
                app.context.request_repaint();
            })
        }));
    }

    /// Starts the updates that need no network, and so follow each edit unasked; and keeps the autosave current.
    pub(super) fn keep_up(&mut self) {
        self.draw_skin();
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
            self.message = Some(Message::error(format!("Unsaved work is not being kept, so save the case. {error}")));
        }
    }
}
