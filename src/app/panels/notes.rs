//! The notes: counted, graded, and each a way to its place.

use eframe::egui::{self, RichText, Sense, Ui};

use super::Form;
use crate::app::remarks::{self, Remark};
use crate::app::theme::{self, Icon};
use crate::app::{Action, widgets};
use crate::case::Grade;

/// One line that is in view on every page.
pub fn tally(ui: &mut Ui, form: &Form) {
    let remarks = form.session.remarks();
    ui.horizontal(|ui| {
        for (grade, word) in [(Grade::Fault, "fault"), (Grade::Warning, "warning"), (Grade::Information, "remark")] {
            let count: usize = remarks.iter().filter(|remark| remark.grade == grade).map(|remark| remark.count).sum();
            let (_, colour) = theme::of_grade(grade);
            let colour = if count == 0 { theme::QUIET.gamma_multiply(0.6) } else { colour };
            ui.label(
                RichText::new(format!("{count} {word}{}", if count == 1 { "" } else { "s" })).size(13.0).color(colour),
            );
            ui.add_space(4.0);
        }
    });
}

fn heading(index: usize, remark: &Remark) -> Option<String> {
    let parts = [
        (!remark.places.is_empty()).then(|| format!("Marked {}", remarks::letter(index))),
        (remark.count > 1).then(|| format!("{} alike", remark.count)),
        remark.region.map(|region| format!("Region {}", region + 1)),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")).filter(|heading| !heading.is_empty())
}

/// Returns whether it was clicked.
fn card(ui: &mut Ui, index: usize, remark: &Remark) -> bool {
    let (icon, colour) = theme::of_grade(remark.grade);
    let fill = if remark.grade == Grade::Information { theme::PANEL } else { theme::PANEL.lerp_to_gamma(colour, 0.12) };
    let card = egui::Frame::new().fill(fill).corner_radius(4).inner_margin(6).show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.spacing_mut().item_spacing.y = 2.0;
        widgets::notice(ui, icon, colour, &remark.sentence);
        if let Some(heading) = heading(index, remark) {
            ui.horizontal(|ui| {
                ui.add_space(20.0);
                ui.label(RichText::new(heading).small().color(colour));
            });
        }
    });
    if remark.places.is_empty() {
        return false;
    }
    let link = ui.interact(card.response.rect, ui.scope_id().with(index), Sense::click());
    link.widget_info(|| {
        egui::WidgetInfo::labeled(egui::Role::Button, true, format!("Go to {}", remarks::letter(index)))
    });
    let hint = if remark.places.len() > 1 { "Go to the next of its places" } else { "Go there" };
    link.on_hover_cursor(egui::CursorIcon::PointingHand).on_hover_text(hint).clicked()
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let remarks = session.remarks();
    let has_parts = session.case.results.parts.as_ref().is_some_and(|parts| parts.iter().next().is_some());
    if has_parts && session.case.surveyed().is_some() && remarks.iter().all(|remark| remark.grade != Grade::Fault) {
        widgets::notice(ui, Icon::Check, theme::GOOD, "Whole, covers its region, and free to slide in.");
    } else if remarks.is_empty() {
        ui.weak("Nothing needs your eye so far.");
    }
    for (index, remark) in remarks.iter().enumerate() {
        if card(ui, index, remark) {
            let shown = remark.places.iter().position(|&place| place == session.viewing.crosshair);
            let next = shown.map_or(0, |shown| (shown + 1) % remark.places.len());
            form.actions.push(Action::GoTo(remark.places[next]));
        }
    }
}
