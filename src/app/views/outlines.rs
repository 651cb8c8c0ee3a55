//! The regions' outlines over a view, and the pointer's hold on their points.

use eframe::egui::{self, Align2, Color32, PointerButton, Pos2, Response, Stroke, Ui};

use super::overlay::{self, Frame};
use crate::app::outlining::Outlining;
use crate::app::tools::Tool;
use crate::app::{Action, Session, theme};
use crate::region::Outline;
use crate::volume::Point;

/// How near the pointer must come to a point or a curve, on the screen.
const GRAB_POINTS: f32 = 9.0;
/// A slice shows the points that lie this near it.
const SLAB_MM: f32 = 3.0;
/// The 3D view hides what faces away from it by more than this cosine, seen from the head's middle.
const FAR_SIDE: f32 = -0.12;
const CURVE_STEP_MM: f32 = 1.5;

/// A view, as far as outlines are concerned.
pub struct Sight<'a> {
    pub frame: &'a Frame,
    pub is_slice: bool,
    pub head_centre: Point,
    /// The patient's point under a place on the screen, if there is one.
    pub under: &'a dyn Fn(Pos2) -> Option<Point>,
}

impl Sight<'_> {
    fn height(&self, point: Point) -> f32 {
        (point - self.frame.camera.target).dot(&self.frame.camera.axes()[2])
    }

    pub fn shows(&self, point: Point) -> bool {
        if self.is_slice {
            self.height(point).abs() < SLAB_MM
        } else {
            (point - self.head_centre).normalize().dot(&self.frame.camera.axes()[2]) > FAR_SIDE
        }
    }

    /// Over a hole there is no surface, and the point lies as far from the head's middle as one beside it.
    pub fn place(&self, pointer: Pos2, beside: Option<Point>) -> Option<Point> {
        let over_hole = |beside: Point| {
            let towards = self.frame.camera.axes()[2];
            let offset = self.frame.unproject(pointer) - self.head_centre;
            let across = offset - towards * offset.dot(&towards);
            let square = (beside - self.head_centre).norm_squared() - across.norm_squared();
            (square > 0.0).then(|| self.head_centre + across + towards * square.sqrt())
        };
        (self.under)(pointer).or_else(|| over_hole(beside?))
    }

    /// The index of the nearest of some points that is in sight and in the pointer's reach.
    pub fn grabbed(&self, points: &[Point], pointer: Pos2) -> Option<usize> {
        let in_sight = points.iter().enumerate().filter(|(_, point)| self.shows(**point));
        let distances = in_sight.map(|(index, &point)| (index, self.frame.project(point).distance(pointer)));
        distances.filter(|&(_, away)| away < GRAB_POINTS).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    fn draw(&self, session: &mut Session, response: &Response, actions: &mut Vec<Action>) {
        let Some(pointer) = response.interact_pointer_pos().filter(|_| response.clicked()) else { return };
        let clicks = &mut session.pen.clicks;
        if clicks.len() >= 3 && self.grabbed(&clicks[..1], pointer).is_some() {
            actions.push(Action::Outline(Outlining::Finish));
        } else {
            clicks.extend(self.place(pointer, clicks.last().copied()));
        }
    }

    fn move_points(&self, session: &mut Session, response: &Response, actions: &mut Vec<Action>) {
        let Some(region) = session.region() else { return };
        let Some(pointer) = response.interact_pointer_pos() else { return };
        let points = region.outline.points();
        let held = &mut session.pen.held;
        if response.drag_started_by(PointerButton::Primary) {
            let pressed_at = response.ctx.input(|input| input.pointer.press_origin()).unwrap_or(pointer);
            *held = self.grabbed(points, pressed_at).map(|index| (index, points[index]));
        }
        if let Some((_, at)) = held {
            *at = self.place(pointer, Some(*at)).unwrap_or(*at);
        }
        let command = if response.drag_stopped() {
            held.take().map(|(index, to)| Outlining::MovePoint(index, to))
        } else if response.secondary_clicked() {
            self.grabbed(points, pointer).map(Outlining::DeletePoint)
        } else if response.clicked() && self.grabbed(points, pointer).is_none() {
            let curve = region.outline.curve(CURVE_STEP_MM / 3.0);
            self.grabbed(&curve, pointer).map(|index| Outlining::AddPoint(curve[index]))
        } else {
            None
        };
        actions.extend(command.map(Action::Outline));
    }

    fn cut_back(&self, session: &mut Session, response: &Response, actions: &mut Vec<Action>) {
        let Some(region) = session.region() else { return };
        let line = &mut session.pen.path;
        let pressed_at = response.ctx.input(|input| input.pointer.press_origin());
        let started = pressed_at.filter(|_| response.drag_started_by(PointerButton::Primary));
        let dragged = response.interact_pointer_pos().filter(|_| response.dragged_by(PointerButton::Primary));
        for pointer in started.into_iter().chain(dragged) {
            let beside = line.last().copied().unwrap_or(region.outline.points()[0]);
            line.extend(self.place(pointer, Some(beside)));
        }
        if response.drag_stopped() && !line.is_empty() {
            actions.push(Action::Outline(Outlining::CutBack(std::mem::take(line))));
        }
    }

    /// Feeds the pointer to the outline tool that is in hand.
    pub fn use_pen(&self, session: &mut Session, response: &Response, actions: &mut Vec<Action>) {
        match session.pen.tool {
            Tool::Draw => self.draw(session, response, actions),
            Tool::MovePoints => self.move_points(session, response, actions),
            Tool::CutBack => self.cut_back(session, response, actions),
            _ => {}
        }
    }

    fn paint_line(&self, ui: &Ui, line: &[Point], colour: Color32) {
        let painter = ui.painter();
        for pair in line.windows(2) {
            let ends = [pair[0], pair[1]].map(|end| self.frame.project(end));
            if self.is_slice && (self.height(pair[0]) < 0.0) != (self.height(pair[1]) < 0.0) {
                painter.circle_stroke(ends[0].lerp(ends[1], 0.5), 4.0, Stroke::new(1.5, colour));
            } else if !self.is_slice && self.shows(pair[0]) {
                painter.line_segment(ends, Stroke::new(2.0, colour));
            }
        }
    }

    fn paint_curve(&self, ui: &Ui, outline: &Outline, colour: Color32) {
        let mut curve = outline.curve(CURVE_STEP_MM);
        curve.push(curve[0]);
        self.paint_line(ui, &curve, colour);
    }

    fn paint_points(&self, ui: &Ui, points: &[Point]) {
        for &point in points.iter().filter(|point| self.shows(**point)) {
            ui.painter().circle(self.frame.project(point), 3.5, theme::OUTLINE, Stroke::new(1.0, Color32::BLACK));
        }
    }

    pub fn paint(&self, ui: &Ui, session: &Session) {
        let pen = &session.pen;
        let regions = session.regions();
        let is_editing = Tool::OUTLINING.contains(&pen.tool);
        for (index, region) in regions.iter().enumerate() {
            let is_selected = index == session.selected;
            // A part that is up to date shows its own edge.
            if region.make && !is_editing && session.case.parts().is_some_and(|parts| parts.made(index).is_some()) {
                continue;
            }
            let moved = pen
                .held
                .filter(|_| is_selected)
                .and_then(|(point, to)| region.outline.with_point_moved(point, to).ok());
            let outline = moved.as_ref().unwrap_or(&region.outline);
            self.paint_curve(
                ui,
                outline,
                if is_selected { theme::OUTLINE } else { theme::OUTLINE.gamma_multiply(0.55) },
            );
            if is_selected && pen.tool == Tool::MovePoints {
                self.paint_points(ui, outline.points());
            }
            let top = outline.points().iter().max_by(|a, b| a.z.total_cmp(&b.z));
            if let Some(&top) = top.filter(|top| regions.len() > 1 && !self.is_slice && self.shows(**top)) {
                let above = self.frame.project(top) - egui::vec2(0.0, 6.0);
                overlay::label(ui, above, Align2::CENTER_BOTTOM, &(index + 1).to_string(), theme::OUTLINE);
            }
        }
        if pen.tool == Tool::Draw {
            match Outline::through_clicks(pen.clicks.clone(), self.head_centre) {
                Ok(outline) => self.paint_curve(ui, &outline, theme::OUTLINE),
                Err(_) => self.paint_line(ui, &pen.clicks, theme::OUTLINE),
            }
            self.paint_points(ui, &pen.clicks);
        }
        self.paint_fixture(ui, session);
        if let (Tool::Joint, [from, .., to]) = (pen.tool, &pen.path[..]) {
            ui.painter().line_segment([from, to].map(|&end| self.frame.project(end)), Stroke::new(2.0, theme::TEXT));
        } else if pen.tool == Tool::CutBack {
            ui.painter()
                .line(pen.path.iter().map(|&at| self.frame.project(at)).collect(), Stroke::new(2.0, theme::TEXT));
        }
    }
}
