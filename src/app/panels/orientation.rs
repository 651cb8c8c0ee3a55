//! The prompt in which the user turns a scan until the head is upright.

use eframe::egui::{self, Ui, vec2};
use nalgebra::Matrix3;

use crate::app::reorienting::{Reorienting, VIEWS};
use crate::app::{Action, Source, theme};

const PICTURE_POINTS: f32 = 148.0;

/// A quarter turn about each of LPS's axes, which is the line of sight of the picture in that place.
#[rustfmt::skip]
const QUARTER_TURNS: [Matrix3<f32>; 3] = [
    Matrix3::new(1.0, 0.0, 0.0,   0.0, 0.0, 1.0,   0.0, -1.0, 0.0),
    Matrix3::new(0.0, 0.0, 1.0,   0.0, 1.0, 0.0,   -1.0, 0.0, 0.0),
    Matrix3::new(0.0, -1.0, 0.0,   1.0, 0.0, 0.0,   0.0, 0.0, 1.0),
];
const MIRRORS: [(&str, usize); 3] =
    [("Flip top and bottom", 2), ("Flip front and back", 1), ("Flip left and right", 0)];

/// The change that the user has asked for, if any.
fn pictures(ui: &mut Ui, reorienting: &mut Reorienting) -> Option<Matrix3<f32>> {
    let mut change = None;
    ui.columns(VIEWS.len(), |columns| {
        let textures = reorienting.pictures(columns[0].ctx());
        for (place, ui) in columns.iter_mut().enumerate() {
            let caption = VIEWS[place].0;
            ui.add(egui::Image::new((textures[place].id(), vec2(PICTURE_POINTS, PICTURE_POINTS))).alt_text(caption));
            change = ui.button("Turn").clicked().then_some(QUARTER_TURNS[place]).or(change);
            ui.vertical(|ui| ui.small(caption));
        }
    });
    ui.horizontal(|ui| {
        for (label, axis) in MIRRORS {
            let mut mirror = Matrix3::identity();
            mirror[(axis, axis)] = -1.0;
            change = ui.button(label).clicked().then_some(mirror).or(change);
        }
    });
    change
}

/// Returns the action that opens the scan, once it may be taken.
pub fn show(ui: &mut Ui, reorienting: &mut Reorienting) -> Option<Action> {
    ui.heading("How does the head lie?");
    ui.label(&reorienting.reason);
    if let Some(change) = pictures(ui, reorienting) {
        reorienting.orientation = reorienting.orientation.changed(change);
        reorienting.is_confirmed = false;
    }
    ui.label(format!("The file's axes then run towards {}.", reorienting.orientation));
    let warning = "Left and right cannot be told from the anatomy. A wrong answer gives an implant for the wrong side.";
    ui.colored_label(theme::WARNING, warning);
    ui.checkbox(&mut reorienting.is_confirmed, "The defect is on the side that the patient's notes say");
    let oriented = Source::Oriented(Box::new(reorienting.source.clone()), reorienting.orientation);
    reorienting.is_confirmed.then_some(Action::Open(oriented))
}
