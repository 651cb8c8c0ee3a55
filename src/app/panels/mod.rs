//! The window's layout, and everything in it but the views.

mod advanced;
mod bars;
mod design;
mod display;
mod orientation;
mod prompts;
mod regions;
mod shaping;
pub mod shortcuts;
mod start;
mod steps;

use std::ops::RangeInclusive;

use eframe::egui::{self, CentralPanel, Frame, Panel, Ui};

use super::{Action, App, theme, views};

/// Wide enough for two tool buttons side by side, and narrow enough to leave a 1280-pixel screen its views.
const SIDE_POINTS: f32 = 300.0;

/// A labelled slider in millimetres, as a row of a two-column grid.
fn length(ui: &mut Ui, label: &str, mm: &mut f32, range: RangeInclusive<f32>, hint: &str) {
    let label = ui.label(label).on_hover_text(hint);
    let slider = egui::Slider::new(mm, range)
        .suffix(" mm")
        .max_decimals(1)
        .clamping(egui::SliderClamping::Edits)
        .update_while_editing(false);
    ui.add(slider).labelled_by(label.id).on_hover_text(hint);
    ui.end_row();
}

fn grid(ui: &mut Ui, name: &str, rows: impl FnOnce(&mut Ui)) {
    egui::Grid::new(name).num_columns(2).min_col_width(84.0).spacing([6.0, 5.0]).show(ui, rows);
}

/// A section that is folded away until it is wanted.
fn folded(ui: &mut Ui, title: &str, contents: impl FnOnce(&mut Ui)) {
    egui::CollapsingHeader::new(title).show_unindented(ui, contents);
}

pub fn show(app: &mut App, ui: &mut Ui, actions: &mut Vec<Action>) {
    let bar = Frame::new().fill(theme::PANEL).inner_margin(egui::Margin::symmetric(10, 6));
    Panel::top("header").frame(bar).show(ui, |ui| bars::header(app, ui, actions));
    Panel::bottom("status").frame(bar).show(ui, |ui| bars::status(app, ui, actions));
    let centre = CentralPanel::default().frame(Frame::new().fill(theme::BACKGROUND));
    if let Some(session) = &mut app.session {
        Panel::left("steps").frame(bar).resizable(false).exact_size(SIDE_POINTS).show(ui, |ui| {
            egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                steps::show(ui, session, app.job.is_some(), actions);
                ui.separator();
                folded(ui, "Display", |ui| display::options(ui, session));
                folded(ui, "Advanced", |ui| advanced::show(ui, session, &app.environment.tools, actions));
            });
        });
        let height =
            Panel::top("tools").frame(bar).show(ui, |ui| display::toolbar(ui, session, actions)).response.rect.height();
        // A panel is drawn at the height of its last frame, so a toolbar that has just wrapped needs another.
        if ui.data_mut(|data| std::mem::replace(data.get_temp_mut_or_default(egui::Id::unique("toolbar")), height))
            != height
        {
            ui.ctx().request_repaint();
        }
        centre.show(ui, |ui| views::show(ui, session, &mut app.graphics, &mut app.message, actions));
    } else {
        app.graphics.clear();
        centre.show(ui, |ui| start::show(ui, &app.recent, &app.autosave.orphans, actions));
    }
    app.prompt.take_if(|prompt| prompts::show(ui.ctx(), prompt, actions));
}
