//! The way through a case, from the top down, with the next step lit.

use eframe::egui::{self, Align2, FontId, Rect, RichText, Ui, vec2};

use super::{design, folded, grid, length, regions};
use crate::app::theme::{self, Icon, Look};
use crate::app::tools::Tool;
use crate::app::{Action, Question, Session};

fn heading(ui: &mut Ui, number: usize, title: &str, done: bool) {
    ui.add_space(4.0);
    ui.horizontal(|ui| {
        let centre = ui.allocate_space(vec2(20.0, 20.0)).1.center();
        ui.painter().circle_filled(centre, 10.0, theme::CONTROL);
        if done {
            Icon::TICK.paint(ui.painter(), Rect::from_center_size(centre, vec2(12.0, 12.0)), theme::GOOD);
        } else {
            ui.painter().text(
                centre,
                Align2::CENTER_CENTER,
                number.to_string(),
                FontId::proportional(12.0),
                theme::TEXT,
            );
        }
        ui.label(RichText::new(title).size(15.0));
    });
}

fn step_button(ui: &mut Ui, icon: Icon, label: &str, hint: &str, enabled: bool, is_next: bool) -> bool {
    let (look, size) = if is_next {
        (Look::Next, vec2(ui.available_width(), 36.0))
    } else {
        (Look::Plain, vec2(ui.available_width(), 26.0))
    };
    ui.add_enabled_ui(enabled, |ui| theme::button(ui, icon, label, look, size)).inner.on_hover_text(hint).clicked()
}

pub fn tool_button(ui: &mut Ui, session: &Session, tool: Tool, width: f32, actions: &mut Vec<Action>) {
    let ((icon, label, hint), look) =
        (tool.description(), if session.pen.tool == tool { Look::Selected } else { Look::Plain });
    let button = ui
        .add_enabled_ui(tool.is_available(&session.case), |ui| theme::button(ui, icon, label, look, vec2(width, 0.0)))
        .inner;
    actions.extend(button.on_hover_text(hint).clicked().then_some(Action::Pick(if look == Look::Selected {
        Tool::Navigate
    } else {
        tool
    })));
}

/// Tools in rows, and the size of the one in hand.
pub fn tools(ui: &mut Ui, session: &mut Session, rows: &[&[Tool]], actions: &mut Vec<Action>) {
    for row in rows {
        let width = (ui.available_width() + 6.0) / row.len() as f32 - 6.0;
        ui.horizontal(|ui| {
            row.iter().for_each(|&tool| {
                tool_button(ui, session, tool, if row.len() == 2 { width } else { width - 12.0 }, actions)
            })
        });
    }
    if rows.concat().contains(&session.pen.tool)
        && let Some((mm, range)) = session.pen.diameter_mm()
    {
        grid(ui, "tool size", |ui| length(ui, "Tool size", mm, range, "The width of what the tool touches"));
        if session.pen.tool.paints().flatten().is_some() {
            ui.checkbox(&mut session.pen.spreads, "Spread to the object's edges")
                .on_hover_text("Without this, only what you paint changes");
        }
    }
}

fn scan(ui: &mut Ui, session: &Session) {
    let head = &session.case.head;
    let [x, y, z] = head.scan_grid.spacing_mm();
    ui.weak(format!("{}, {x:.2} × {y:.2} × {z:.2} mm", if head.is_mask { "Skull mask" } else { "Head CT" }));
    head.findings.iter().for_each(|finding| theme::notice(ui, Icon::WARNING, theme::WARNING, &finding.to_string()));
}

fn export(ui: &mut Ui, session: &mut Session, busy: bool, actions: &mut Vec<Action>) {
    let parts: Vec<_> = session.case.parts().iter().flat_map(|parts| parts.iter()).collect();
    let is_sound = parts.iter().all(|(_, part)| part.fault().is_none());
    let ready = !parts.is_empty() && is_sound && session.draft == *session.case.plan();
    let hint = "Write the implant, the skull, a test-fit model and the design proposal into a new folder";
    actions.extend(
        step_button(ui, Icon::EXPORT, "Export STL", hint, ready && !busy, ready)
            .then_some(Action::Ask(Question::ExportFolder)),
    );
    folded(ui, "Export options", |ui| {
        ui.horizontal(|ui| {
            ui.checkbox(&mut session.export.mould, "Two-part mould").on_hover_text("For casting the part in PMMA");
            let is_shown = session.viewing.mould.is_some();
            let view = ui.add_enabled(ready && !busy, egui::Button::selectable(is_shown, "View the mould"));
            if view.clicked() && session.viewing.mould.take().is_none() {
                actions.push(Action::ShowMould);
            }
        });
        ui.checkbox(&mut session.export.name_in_pdf, "Patient's name in the PDF")
            .on_hover_text("Without this, the export carries only the case code");
    });
}

pub fn show(ui: &mut Ui, session: &mut Session, busy: bool, actions: &mut Vec<Action>) {
    let case = &session.case;
    let segmented = case.results.skull.is_some();
    let predicted = case.surveyed().is_some();
    let designed = case.parts().is_some();
    let is_stale = case.results.parts.is_some() && !predicted;
    let is_mask = case.head.is_mask;
    heading(ui, 1, "Open the scan", true);
    scan(ui, session);
    if !is_mask {
        heading(ui, 2, "Find the skull", segmented);
        if !segmented {
            actions.extend(
                step_button(
                    ui,
                    Icon::SKULL,
                    "Segment",
                    "Find the bone, and leave out drains, staples and the head rest",
                    !busy,
                    true,
                )
                .then_some(Action::Segment),
            );
        }
        heading(ui, 3, "Correct it, if need be", predicted);
        tools(ui, session, &[&Tool::CORRECTING[..3], &Tool::CORRECTING[3..]], actions);
    }
    heading(ui, if is_mask { 2 } else { 4 }, "Make the implant", designed);
    if is_stale {
        theme::notice(ui, Icon::WARNING, theme::WARNING, "The skull has changed, so the implant is out of date.");
    }
    design::material(ui, session);
    if !predicted || (!designed && !busy) {
        let hint = "Find the missing bone and make a part that fits";
        actions.extend(
            step_button(ui, Icon::IMPLANT, "Design implant", hint, segmented && !busy, segmented)
                .then_some(Action::Design),
        );
    }
    regions::list(ui, session, actions);
    regions::tools(ui, session, actions);
    design::show(ui, session, actions);
    heading(ui, if is_mask { 3 } else { 5 }, "Send it to be made", false);
    export(ui, session, busy, actions);
}
