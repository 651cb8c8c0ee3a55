//! The left panel: a page for each step, and under them the one thing to do next.

use eframe::egui::{Frame, Label, Panel, RichText, Ui, vec2};

use super::{Form, export, page, part, regions, skull};
use crate::app::controls::Step;
use crate::app::theme::Icon;
use crate::app::tools::Tool;
use crate::app::widgets::{self, Look};
use crate::app::{Action, Question, Session};

/// The main action, or the one that would be if it could be taken.
struct Next {
    icon: Icon,
    label: &'static str,
    /// What it does, or why it cannot be taken.
    hint: &'static str,
    action: Option<Action>,
}

impl Session {
    /// Why the parts cannot be exported, if they cannot.
    pub(super) fn hindrance(&self) -> Option<&'static str> {
        let Some(parts) = self.case.parts().filter(|_| self.draft == *self.case.plan()) else {
            return Some("The implant is not up to date.");
        };
        if parts.iter().any(|(_, part)| part.fault().is_some()) {
            return Some("A fault blocks the export: see the notes.");
        }
        parts.iter().next().is_none().then_some("No region has a part yet.")
    }
}

fn next(session: &Session, is_busy: bool) -> Next {
    let case = &session.case;
    if case.results.skull.is_none() && !case.head.is_mask {
        let hint = "Finds the bone, without drains or staples.";
        return Next { icon: Icon::Skull, label: "Segment", hint, action: Some(Action::Segment) };
    }
    // A design that failed or was cancelled is not tried again unasked.
    let has_stopped = case.parts().is_none() && session.attempted.as_ref() == Some(case.plan()) && !is_busy;
    if case.surveyed().is_none() || has_stopped {
        let hint = match case.results.parts {
            Some(_) => "The implant is out of date.",
            None => "Finds the missing bone, and fits a part.",
        };
        return Next { icon: Icon::Puzzle, label: "Design implant", hint, action: Some(Action::Design) };
    }
    let hindrance = session.hindrance();
    let hint = hindrance.unwrap_or("Writes the part, the skull and the proposal.");
    Next {
        icon: Icon::Upload,
        label: "Export STL",
        hint,
        action: hindrance.is_none().then_some(Action::Ask(Question::ExportFolder)),
    }
}

fn foot(ui: &mut Ui, form: &mut Form) {
    let Next { icon, label, hint, action } = next(form.session, form.is_busy);
    let size = vec2(ui.available_width(), 38.0);
    ui.add_space(6.0);
    let button =
        ui.add_enabled_ui(action.is_some() && !form.is_busy, |ui| widgets::button(ui, icon, label, Look::Lit, size));
    form.actions.extend(action.filter(|_| button.inner.clicked()));
    ui.vertical_centered(|ui| ui.add(Label::new(RichText::new(hint).small().weak()).truncate()));
}

impl Form<'_> {
    /// The action for a click on a tool's button, which puts it down if it is in hand.
    pub(super) fn pick_if(&mut self, is_clicked: bool, tool: Tool) {
        self.ask_if(is_clicked, Action::Pick(if self.session.pen.tool == tool { Tool::Navigate } else { tool }));
    }

    pub(super) fn tool_row(&mut self, ui: &mut Ui, tools: &[Tool]) {
        let gap = ui.spacing().item_spacing.x;
        let size = vec2((ui.available_width() + gap) / tools.len() as f32 - gap - 0.5, 0.0);
        ui.horizontal(|ui| {
            for &tool in tools {
                let (icon, label, hint) = tool.description();
                let look = Look::lit_if(self.session.pen.tool == tool);
                let button = ui.add_enabled_ui(tool.is_available(&self.session.case), |ui| {
                    widgets::button(ui, icon, label, look, size)
                });
                self.pick_if(button.inner.on_hover_text(hint).clicked(), tool);
            }
        });
    }

    /// The size of the tool in hand if it is one of `tools`, or else of the first of them.
    pub(super) fn tool_size(&mut self, ui: &mut Ui, tools: &[Tool]) {
        let in_hand = self.session.pen.tool;
        let has_size = tools.contains(&in_hand) && in_hand.diameter_mm(&mut self.controls).is_some();
        let Some((mm, range)) = if has_size { in_hand } else { tools[0] }.diameter_mm(&mut self.controls) else {
            return;
        };
        widgets::grid(ui, "tool size", |ui| {
            widgets::slider(ui, "Tool size", mm, range, " mm").on_hover_text("The width of what the tool touches");
        });
    }
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    let steps = [
        (Step::Skull, "Skull", "Find the bone, and correct it"),
        (Step::Regions, "Regions", "Decide what is replaced"),
        (Step::Part, "Part", "Its material, contour and fixation"),
        (Step::Export, "Export", "What is sent, and to whom"),
    ];
    widgets::choice(ui, ui.available_width(), &mut form.controls.step, &steps);
    Panel::bottom("next").frame(Frame::new()).resizable(false).exact_size(66.0).show(ui, |ui| foot(ui, form));
    let step = form.controls.step;
    page(ui, step as usize, |ui| match step {
        Step::Skull => skull::show(ui, form),
        Step::Regions => regions::show(ui, form),
        Step::Part => part::show(ui, form),
        Step::Export => export::show(ui, form),
    });
}
