//! The window's layout, and everything in it but the views.
//!
//! On the left is what the user does, with the next step at its foot. On the right is what the case has to say. So no
//! control moves when a note comes or goes.

mod advanced;
mod bars;
mod contour;
mod dimensions;
mod drawings;
mod export;
mod figures;
mod history;
mod layers;
mod message;
mod notes;
mod orientation;
mod part;
mod prompts;
mod regions;
mod shaping;
pub mod shortcuts;
mod skull;
mod start;
mod steps;
mod toolbar;

use eframe::egui::{self, CentralPanel, Frame, Panel, Ui};

use super::changes::Change;
use super::controls::{Controls, Review};
use super::{Action, App, Session, theme, views, widgets};
use crate::case::Tools;

/// Together they leave a 1280-pixel screen its views.
const LEFT_POINTS: f32 = 296.0;
const RIGHT_POINTS: f32 = 264.0;

/// What a panel reads, and where it leaves what the user has asked for. It cannot change the session.
pub struct Form<'a> {
    pub session: &'a Session,
    pub tools: &'a Tools,
    /// Whether a job is running.
    pub is_busy: bool,
    /// A copy of the session's.
    pub controls: Controls,
    pub actions: &'a mut Vec<Action>,
}

impl Form<'_> {
    fn ask_if(&mut self, is_asked: bool, action: Action) {
        self.actions.extend(is_asked.then_some(action));
    }

    fn change(&mut self, change: Change) {
        self.actions.push(Action::Change(change));
    }

    fn finish(self) {
        if self.controls != self.session.controls {
            // First, so that it does not undo what the other actions do to the controls.
            self.actions.insert(0, Action::SetControls(Box::new(self.controls)));
        }
    }
}

/// A page that scrolls by itself, under its panel's tabs.
fn page(ui: &mut Ui, name: impl std::hash::Hash + std::fmt::Debug, contents: impl FnOnce(&mut Ui)) {
    egui::ScrollArea::vertical().id_salt(name).auto_shrink(false).show(ui, contents);
}

fn review(ui: &mut Ui, form: &mut Form) {
    let tabs = [
        (Review::Notes, "Notes", "What needs your eye"),
        (Review::Figures, "Figures", "The part's measurements, and your own"),
        (Review::History, "History", "Your strokes, outlines and edits"),
        (Review::View, "View", "What the views show"),
    ];
    widgets::choice(ui, ui.available_width(), &mut form.controls.review, &tabs);
    notes::tally(ui, form);
    let shown = form.controls.review;
    page(ui, shown as usize, |ui| match shown {
        Review::Notes => notes::show(ui, form),
        Review::Figures => figures::show(ui, form),
        Review::History => history::show(ui, form),
        Review::View => layers::show(ui, form),
    });
}

pub fn show(app: &mut App, ui: &mut Ui, actions: &mut Vec<Action>) {
    let bar = Frame::new().fill(theme::PANEL).inner_margin(egui::Margin::symmetric(10, 6));
    Panel::bottom("status").frame(bar).show(ui, |ui| bars::status(app, ui, actions));
    let header = Panel::top("header").frame(bar);
    if let Some(session) = &app.session {
        let tools = &app.environment.tools;
        let mut form = Form { session, tools, is_busy: app.job.is_some(), controls: session.controls.clone(), actions };
        header.show(ui, |ui| bars::header_of_case(ui, &mut form));
        Panel::left("steps")
            .frame(bar)
            .resizable(false)
            .exact_size(LEFT_POINTS)
            .show(ui, |ui| steps::show(ui, &mut form));
        Panel::top("tools").frame(bar).show(ui, |ui| toolbar::show(ui, &mut form));
        Panel::right("review")
            .frame(bar)
            .resizable(false)
            .exact_size(RIGHT_POINTS)
            .show(ui, |ui| review(ui, &mut form));
        form.finish();
    } else {
        header.show(ui, |ui| ui.horizontal(|ui| bars::title_and_menu(ui, None, actions)));
        app.graphics.clear();
    }
    let centre =
        CentralPanel::default().frame(Frame::new().fill(theme::BACKGROUND)).show(ui, |ui| match &mut app.session {
            Some(session) => views::show(ui, session, &mut app.graphics, actions),
            None => start::show(ui, &app.recent, &app.autosave.orphans, actions),
        });
    app.message.iter().for_each(|said| message::show(ui.ctx(), centre.response.rect, said, actions));
    app.prompt.take_if(|prompt| prompts::show(ui.ctx(), prompt, actions));
}
