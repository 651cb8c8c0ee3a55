//! What is written and drawn over a view.

use eframe::egui::{self, Align2, Color32, FontId, Pos2, Rect, Stroke, Ui, vec2};

use crate::app::theme;
use crate::app::tools::{Pen, Tool};
use crate::render::{Camera, ColourMap};
use crate::volume::{Point, Vector};

/// A camera, and where on the screen it looks out.
#[derive(Clone, Copy)]
pub struct Frame {
    pub camera: Camera,
    pub rect: Rect,
}

pub fn glam(vector: egui::Vec2) -> glam::Vec2 {
    glam::Vec2::new(vector.x, vector.y)
}

/// The letter of the patient's side that a direction points to most.
fn side_letter(direction: Vector) -> &'static str {
    [["L", "R"], ["P", "A"], ["S", "I"]][direction.iamax()][usize::from(direction[direction.iamax()] < 0.0)]
}

/// Text with a shadow, to be read on bone and on black alike.
pub fn label(ui: &Ui, at: Pos2, anchor: Align2, text: &str, colour: Color32) {
    for (offset, colour) in [(1.0, Color32::BLACK), (0.0, colour)] {
        ui.painter().text(at + vec2(offset, offset), anchor, text, FontId::proportional(13.0), colour);
    }
}

impl Frame {
    pub fn project(&self, point: Point) -> Pos2 {
        let pixel = self.camera.project(point, glam(self.rect.size()));
        self.rect.min + vec2(pixel.x, pixel.y)
    }

    pub fn unproject(&self, place: Pos2) -> Point {
        self.camera.unproject(glam(place - self.rect.min), glam(self.rect.size()))
    }

    pub fn points(&self, mm: f32) -> f32 {
        mm / self.camera.mm_a_pixel(glam(self.rect.size()))
    }

    pub fn title(&self, ui: &Ui, text: &str) {
        label(ui, self.rect.min + vec2(8.0, 6.0), Align2::LEFT_TOP, text, theme::TEXT);
    }

    pub fn side_letters(&self, ui: &Ui) {
        let [right, up, _] = self.camera.axes();
        for (direction, anchor) in [
            (right, Align2::RIGHT_CENTER),
            (-right, Align2::LEFT_CENTER),
            (up, Align2::CENTER_TOP),
            (-up, Align2::CENTER_BOTTOM),
        ] {
            label(ui, anchor.pos_in_rect(&self.rect.shrink(7.0)), anchor, side_letter(direction), theme::TEXT);
        }
    }

    /// The patient's axes, in the lower right corner.
    pub fn orientation_marker(&self, ui: &Ui) {
        let ([right, up, towards], centre) = (self.camera.axes(), self.rect.right_bottom() - vec2(44.0, 44.0));
        for direction in (0..6)
            .map(|side| Vector::ith(side / 2, if side % 2 == 0 { 1.0 } else { -1.0 }))
            .filter(|direction| direction.dot(&towards) > -0.8)
        {
            let (tip, colour) = (
                vec2(direction.dot(&right), -direction.dot(&up)),
                if direction.dot(&towards) < -0.1 { theme::QUIET } else { theme::TEXT },
            );
            ui.painter().line_segment([centre, centre + tip * 22.0], Stroke::new(1.0, theme::QUIET));
            label(ui, centre + tip * 31.0, Align2::CENTER_CENTER, side_letter(direction), colour);
        }
    }

    pub fn scale_bar(&self, ui: &Ui) {
        let mm =
            [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0].into_iter().find(|&mm| self.points(mm) > 40.0).unwrap_or(200.0);
        let (start, tick) = (self.rect.left_bottom() + vec2(10.0, -10.0), vec2(0.0, -4.0));
        let end = start + vec2(self.points(mm), 0.0);
        ui.painter().line(vec![start + tick, start, end, end + tick], Stroke::new(1.0, theme::TEXT));
        label(ui, start.lerp(end, 0.5) + tick, Align2::CENTER_BOTTOM, &format!("{mm} mm"), theme::TEXT);
    }

    pub fn crosshair(&self, ui: &Ui, at: Point) {
        for along in [vec2(1.0, 0.0), vec2(-1.0, 0.0), vec2(0.0, 1.0), vec2(0.0, -1.0)] {
            let ends = [10.0, self.rect.size().max_elem()].map(|points| self.project(at) + along * points);
            ui.painter()
                .with_clip_rect(self.rect.shrink(24.0))
                .line_segment(ends, Stroke::new(1.0, theme::QUIET.gamma_multiply(0.45)));
        }
    }

    pub fn legend(&self, ui: &Ui, title: &str, map: &ColourMap) {
        let (bar, mut mesh) =
            (Rect::from_min_size(self.rect.min + vec2(10.0, 52.0), vec2(10.0, 110.0)), egui::Mesh::default());
        for (step, colour) in (0..).zip(map.colours) {
            let share = step as f32 / 4.0;
            let y = bar.bottom() - share * bar.height();
            [bar.left(), bar.right()]
                .into_iter()
                .for_each(|x| mesh.colored_vertex(egui::pos2(x, y), theme::flat(colour)));
            if step > 0 {
                mesh.add_triangle(2 * step - 2, 2 * step - 1, 2 * step);
                mesh.add_triangle(2 * step - 1, 2 * step + 1, 2 * step);
            }
            label(
                ui,
                egui::pos2(bar.right() + 5.0, y),
                Align2::LEFT_CENTER,
                &format!("{:.1}", egui::lerp(map.range[0]..=map.range[1], share)),
                theme::TEXT,
            );
        }
        ui.painter().add(mesh);
        label(ui, bar.min - vec2(2.0, 10.0), Align2::LEFT_BOTTOM, &format!("{title}, mm"), theme::TEXT);
    }

    /// The tool's size at the pointer, and the stroke that is under way.
    pub fn pen(&self, ui: &Ui, pen: &Pen, pointer: Pos2, diameter_mm: f32) {
        let colour = match pen.tool {
            Tool::Bone => theme::GOOD,
            Tool::NotBone => theme::OUTLINE,
            _ => theme::TEXT,
        };
        let width = self.points(diameter_mm);
        ui.painter().circle_stroke(pointer, width / 2.0, Stroke::new(1.0, colour));
        if pen.tool.paints().is_some() {
            let path = pen.path.iter().map(|&point| self.project(point)).collect();
            ui.painter().line(path, Stroke::new(width, colour.gamma_multiply(0.5)));
        } else if pen.rise_mm != 0.0 {
            label(
                ui,
                pointer + vec2(14.0, 0.0),
                Align2::LEFT_CENTER,
                &format!("{:+.1} mm", pen.rise_mm),
                theme::WARNING,
            );
        }
    }
}
