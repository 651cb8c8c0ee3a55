//! The places of the notes, and the user's measurements, over a view.

use eframe::egui::{Align2, Color32, FontId, Stroke, Ui, vec2};

use super::outlines::Sight;
use super::overlay::label;
use crate::app::controls::Review;
use crate::app::measuring::Measurement;
use crate::app::{Session, remarks, theme};

impl Sight<'_> {
    /// Each is a ring round its place, with its note's letter beside it.
    fn paint_remarks(&self, ui: &Ui, session: &Session) {
        const RADIUS: f32 = 7.0;
        for (index, remark) in session.remarks().iter().enumerate() {
            let (_, colour) = theme::of_grade(remark.grade);
            for &place in remark.places.iter().filter(|&&place| self.shows(place)) {
                let at = self.frame.project(place);
                let badge = at + vec2(11.0, -11.0);
                ui.painter().circle_stroke(at, RADIUS, Stroke::new(3.0, Color32::BLACK.gamma_multiply(0.5)));
                ui.painter().circle_stroke(at, RADIUS, Stroke::new(1.5, colour));
                ui.painter().circle_filled(badge, RADIUS, colour);
                ui.painter().text(
                    badge,
                    Align2::CENTER_CENTER,
                    remarks::letter(index),
                    FontId::proportional(11.0),
                    Color32::BLACK,
                );
            }
        }
    }

    fn paint_measurement(&self, ui: &Ui, measurement: &Measurement) {
        let line: Vec<_> = measurement.line.iter().map(|&point| self.frame.project(point)).collect();
        let ends = [line[0], line[line.len() - 1]];
        let labelled = if measurement.is_angle { line[line.len() / 2] } else { ends[1] };
        ui.painter().line(line, Stroke::new(1.5, theme::WARNING));
        ends.into_iter().for_each(|end| _ = ui.painter().circle_filled(end, 2.5, theme::WARNING));
        if !measurement.is_angle || measurement.line.len() == 3 {
            let is_at_right = labelled.x > self.frame.rect.center().x + self.frame.rect.width() / 6.0;
            let (aside, anchor) = if is_at_right { (-8.0, Align2::RIGHT_BOTTOM) } else { (8.0, Align2::LEFT_BOTTOM) };
            label(ui, labelled + vec2(aside, -4.0), anchor, &measurement.to_string(), theme::WARNING);
        }
    }

    pub fn paint_marks(&self, ui: &Ui, session: &Session) {
        if session.controls.review == Review::Notes {
            self.paint_remarks(ui, session);
        }
        let camera = self.frame.camera;
        let slice_normal = self.is_slice.then(|| camera.axes()[2]);
        let under_way = session.measurement_under_way();
        let all = session.viewing.measurements.iter().chain(&under_way);
        let own = all.filter(|own| own.is_on(slice_normal, camera.target) && own.line.iter().any(|&at| self.shows(at)));
        own.for_each(|measurement| self.paint_measurement(ui, measurement));
    }
}
