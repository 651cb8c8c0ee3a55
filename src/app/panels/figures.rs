//! The selected part's measurements, and the user's own.

use eframe::egui::{self, RichText, Ui};

use super::{Form, history};
use crate::app::Action;
use crate::app::widgets::caption;
use crate::case::Parts;
use crate::export;

fn table(ui: &mut Ui, name: &str, rows: impl IntoIterator<Item = (&'static str, String)>) {
    egui::Grid::new(name).num_columns(2).min_col_width(82.0).spacing([4.0, 4.0]).show(ui, |ui| {
        for (label, value) in rows {
            ui.label(RichText::new(label).size(12.5).weak());
            ui.add(egui::Label::new(RichText::new(value).size(12.5)).wrap());
            ui.end_row();
        }
    });
}

fn of_head(parts: &Parts, selected: usize) -> Vec<(&'static str, String)> {
    let cover = parts.of_regions.get(selected).and_then(|part| part.as_ref()?.cover.as_deref());
    let rows = [
        ("Intracranial", parts.cavity().map(|cavity| cavity.to_string())),
        ("Scalp rises", cover.and_then(|cover| cover.rise).map(|(mm, _)| format!("up to {:.1} mm", mm.max(0.0)))),
        ("Thinnest scalp", cover.and_then(|cover| cover.thinnest).map(|(mm, _)| format!("{mm:.1} mm"))),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

fn of_part(ui: &mut Ui, form: &mut Form) {
    let session = form.session;
    let Some((implant, parts)) = session.implant().zip(session.case.results.parts.as_ref()) else { return };
    caption(ui, "The part");
    table(ui, "part", export::measures(implant));
    let widest = implant.rim.iter().position(|point| Some(point.at) == implant.measures.widest_gap_lps);
    if let Some(place) = widest.filter(|_| ui.button("Show the widest gap").clicked()) {
        form.controls.rim = Some((place as f32 + 0.5) / implant.rim.len() as f32);
    }
    caption(ui, "The head, with every part in place");
    table(ui, "head", of_head(parts, session.selected));
}

pub fn show(ui: &mut Ui, form: &mut Form) {
    of_part(ui, form);
    caption(ui, "Your measurements");
    let measurements = &form.session.viewing.measurements;
    if measurements.is_empty() {
        ui.weak("The toolbar has a ruler, an angle and a tape.");
    }
    for (index, measurement) in measurements.iter().enumerate() {
        let place = measurement.line[0];
        let visit = if measurement.slice_normal.is_some() { Action::MoveSlices(place) } else { Action::GoTo(place) };
        form.actions.extend(history::row(ui, &measurement.to_string(), Some(visit), Action::DropMeasurement(index)));
    }
}
