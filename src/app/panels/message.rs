//! What has just failed or been done, over the views, where the user is looking.

use eframe::egui::{self, Align2, Rect, Stroke, vec2};

use crate::app::theme::{self, Icon};
use crate::app::{Action, Message, widgets};

pub fn show(context: &egui::Context, views: Rect, message: &Message, actions: &mut Vec<Action>) {
    const WIDTH: f32 = 420.0;
    let (icon, colour) = if message.is_error { (Icon::OctagonX, theme::ERROR) } else { (Icon::Check, theme::GOOD) };
    let frame = egui::Frame::popup(&context.global_style()).stroke(Stroke::new(1.0, colour)).inner_margin(10);
    let area = egui::Area::new(egui::Id::unique("message"))
        .pivot(Align2::CENTER_TOP)
        .fixed_pos(views.center_top() + vec2(0.0, 30.0));
    area.show(context, |ui| {
        frame.show(ui, |ui| {
            ui.set_width(WIDTH);
            widgets::notice(ui, icon, colour, &message.text);
            ui.horizontal(|ui| {
                ui.add_space(20.0);
                for (label, path) in &message.offers {
                    actions.extend(ui.button(*label).clicked().then(|| Action::Launch(path.clone())));
                }
                actions.extend(ui.button("Dismiss").clicked().then_some(Action::Dismiss));
            });
        });
    });
}
