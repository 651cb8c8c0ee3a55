//! The window: a thin user of the case. Panels and views only draw and return [`Action`]s; `actions` carries them out.

mod actions;
mod assets;
mod autosave;
mod changes;
mod controls;
mod dialogs;
mod exhibit;
mod fixtures;
mod job;
mod launch;
mod measuring;
mod opening;
mod outlining;
mod overlays;
mod panels;
mod picture;
mod preview;
mod remarks;
mod reorienting;
mod session;
mod store;
mod theme;
mod tools;
mod views;
mod widgets;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

use eframe::egui;

use crate::case::Tools;
use crate::io::{Catalogue, ReadOptions, SegmentList};
pub use actions::Action;
use autosave::Autosave;
pub use changes::Change;
pub use dialogs::{Chooser, Launcher, Question};
use job::Job;
pub use launch::run;
pub use opening::Source;
pub use outlining::Outlining;
pub use remarks::{Remark, gathered};
pub use session::Session;
pub use store::Store;
use views::Graphics;

/// What the window needs from the machine. Tests give it their own.
#[derive(Clone)]
pub struct Environment {
    pub tools: Tools,
    pub reading: ReadOptions,
    pub store: Store,
    pub chooser: Chooser,
    pub launcher: Launcher,
}

/// A folder with several series, from which the user picks one.
struct SeriesChoice {
    catalogue: Arc<Catalogue>,
    thumbnails: Vec<Option<egui::TextureHandle>>,
    /// None until the user picks, where there are several patients.
    chosen: Option<usize>,
}

/// A question that must be answered before anything else.
enum Prompt {
    Unsaved(Box<Action>),
    Replace(PathBuf),
    Orientation(Box<reorienting::Reorienting>),
    Segment { source: Source, segments: SegmentList },
    Series(SeriesChoice),
    Shortcuts,
}

pub struct Message {
    pub text: String,
    pub is_error: bool,
    /// What can be opened from it, each with its button's label.
    pub offers: Vec<(&'static str, PathBuf)>,
}

impl Message {
    fn error(cause: impl ToString) -> Self {
        Self { text: cause.to_string(), is_error: true, offers: Vec::new() }
    }

    fn done(text: impl ToString) -> Self {
        Self { is_error: false, ..Self::error(text) }
    }

    fn offering(mut self, label: &'static str, path: PathBuf) -> Self {
        self.offers.push((label, path));
        self
    }
}

pub struct App {
    environment: Environment,
    context: egui::Context,
    graphics: Graphics,
    session: Option<Session>,
    /// Starting a job drops the one before, which cancels it and discards whatever it makes.
    job: Option<Job>,
    /// A file dialog that is open.
    asking: Option<Job>,
    /// Makes the skin's layer, beside any other job.
    drawing: Option<Job>,
    prompt: Option<Prompt>,
    message: Option<Message>,
    autosave: Autosave,
    recent: Vec<PathBuf>,
    may_close: bool,
}

impl App {
    pub fn new(creation: &eframe::CreationContext, environment: Environment) -> anyhow::Result<Self> {
        let state =
            creation.wgpu_render_state.clone().ok_or_else(|| anyhow::anyhow!("The window has no graphics device."))?;
        theme::apply(&creation.egui_ctx);
        Ok(Self {
            autosave: Autosave::new(&environment.store),
            recent: environment.store.recent(),
            environment,
            context: creation.egui_ctx.clone(),
            graphics: Graphics::new(state),
            session: None,
            job: None,
            asking: None,
            drawing: None,
            prompt: None,
            message: None,
            may_close: false,
        })
    }

    pub fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    pub fn message(&self) -> Option<&Message> {
        self.message.as_ref()
    }

    /// Whether the user is waiting for a job or a dialog.
    pub fn is_working(&self) -> bool {
        self.job.is_some() || self.asking.is_some() || self.drawing.is_some()
    }

    /// Whether that, or an autosave, is under way.
    pub fn is_busy(&self) -> bool {
        self.is_working() || self.autosave.is_writing()
    }

    /// What the keyboard, a dropped file and the window's close button ask for.
    fn requests(&mut self) -> Vec<Action> {
        let dropped = self.context.input(|input| input.raw.dropped_files.first().map(|file| file.path().to_owned()));
        let mut actions = Vec::from_iter(dropped.map(|path| Action::Open(Source::Path(path))));
        if self.context.input(|input| input.viewport().close_requested()) && !self.may_close {
            self.context.send_viewport_cmd(egui::ViewportCommand::CancelClose);
            actions.push(Action::Quit);
        }
        if self.prompt.is_none() && !self.context.egui_wants_keyboard_input() {
            actions.extend(panels::shortcuts::pressed(&self.context));
        }
        actions
    }
}

impl eframe::App for App {
    fn logic(&mut self, _: &egui::Context, _: &mut eframe::Frame) {
        self.collect();
        self.requests().into_iter().for_each(|action| self.act(action));
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let mut actions = Vec::new();
        panels::show(self, ui, &mut actions);
        if !actions.is_empty() {
            ui.ctx().request_repaint();
        }
        actions.into_iter().for_each(|action| self.act(action));
        if let Some(session) = &mut self.session {
            if !ui.input(|input| input.pointer.any_down()) {
                session.commit_draft();
            }
            session.update_preview(&self.graphics.renderer);
            session.update_overlays(&self.graphics.renderer);
        }
        self.keep_up();
        // A few frames on screen show that this graphics back end works.
        if ui.ctx().cumulative_frame_nr() == 2 {
            self.environment.store.started();
        }
    }

    fn on_exit(&mut self) {
        if self.may_close {
            self.autosave.remove();
        }
    }
}
