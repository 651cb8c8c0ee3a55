//! The pointer's hold on a part's holes, screws and tabs.

use eframe::egui::{Align2, PointerButton, Pos2, Response, Stroke, Ui, vec2};

use super::outlines::Sight;
use super::overlay;
use crate::app::fixtures::Fixture;
use crate::app::tools::Tool;
use crate::app::{Session, theme};
use crate::implant::Hole;
use crate::volume::Point;

impl Sight<'_> {
    /// Selects the hole under the pointer, and its region.
    fn select(&self, session: &mut Session, pointer: Pos2) {
        let Some(parts) = session.case.parts().cloned() else { return };
        let implants = parts.iter().filter_map(|(index, _)| Some((index, parts.implant(index)?)));
        let holes: Vec<(usize, Hole)> =
            implants.flat_map(|(index, implant)| implant.holes.iter().map(move |&hole| (index, hole))).collect();
        let places: Vec<Point> = holes.iter().map(|(_, hole)| hole.at).collect();
        let grabbed = self.grabbed(&places, pointer).map(|place| holes[place]);
        session.pen.fixture = grabbed.map(|(_, hole)| Fixture::of(hole));
        session.selected = grabbed.map_or(session.selected, |(index, _)| index);
    }

    pub fn move_fixtures(&self, session: &mut Session, response: &Response) {
        let Some(pointer) = response.interact_pointer_pos() else { return };
        if response.clicked() {
            self.select(session, pointer);
        } else if response.drag_started_by(PointerButton::Primary) {
            // A drag that starts beside every hole turns the view, and keeps the selection.
            let before = session.pen.fixture.take();
            self.select(session, response.ctx.input(|input| input.pointer.press_origin()).unwrap_or(pointer));
            session.pen.path.extend(session.pen.fixture.map(|fixture| fixture.hole.at));
            session.pen.fixture = session.pen.fixture.or(before);
        }
        if let Some(at) = session.pen.path.last_mut() {
            *at = self.place(pointer, Some(*at)).unwrap_or(*at);
        }
        if let Some(to) = response.drag_stopped().then(|| session.pen.path.pop()).flatten() {
            session.replace_fixture(session.fixture().map(|fixture| fixture.edit.moved(to)));
        }
    }

    pub fn paint_fixture(&self, ui: &Ui, session: &Session) {
        let Some(Fixture { hole, .. }) = session.fixture().filter(|_| session.pen.tool == Tool::Select) else { return };
        let dragged_to = session.pen.path.last().copied();
        let at = dragged_to.unwrap_or(hole.at);
        if !self.shows(at) {
            return;
        }
        let radius = self.frame.points(hole.diameter_mm / 2.0) + 4.0;
        ui.painter().circle_stroke(self.frame.project(at), radius, Stroke::new(2.0, theme::OUTLINE));
        if let Some(mm) = hole.safe_length_mm.filter(|_| dragged_to.is_none() && session.case.parts().is_some()) {
            let beside = self.frame.project(at) + vec2(radius + 4.0, 0.0);
            let size = format!("{:.1} × {mm:.1} mm", hole.diameter_mm);
            overlay::label(ui, beside, Align2::LEFT_CENTER, &size, theme::OUTLINE);
        }
    }
}
