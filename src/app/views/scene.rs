//! The 3D view.

use std::sync::Arc;

use eframe::egui::{self, Align2, Response, Stroke, Ui, vec2};

use super::canvas::{Content, Graphics};
use super::outlines::Sight;
use super::overlay::{self, Frame};
use super::surfaces::Scene;
use super::{SCENE, pan_and_zoom, use_pen};
use crate::app::tools::Tool;
use crate::app::{Action, Session, theme};
use crate::render::{Camera, Shape, Surface};
use crate::segment::Skull;
use crate::volume::{Field, Point, Vector};

/// Tells the wall that faces the viewer from the inside of the skull, which is seen through a hole.
struct NearWall {
    skull: Option<Arc<Skull>>,
    towards_viewer: Vector,
}

impl NearWall {
    /// As cosines: this far round the back no outside is in sight, and a table that faces the middle this much is the inner.
    const BEHIND: f32 = -0.45;
    const FACES_MIDDLE: f32 = -0.35;

    fn of(session: &Session, towards_viewer: Vector) -> Self {
        Self {
            skull: session.case.results.skull.as_ref().map(|skull| skull.segmentation.skull.clone()),
            towards_viewer,
        }
    }

    fn holds(&self, point: Point) -> bool {
        self.skull.as_ref().is_none_or(|skull| {
            let outward = (point - skull.centre).normalize();
            let is_on_skull = skull.field.sampler(Field::OUTSIDE_MM)(point).abs() < 0.5;
            let is_inner_table = is_on_skull && skull.field.normal(point, 1.5).dot(&outward) < Self::FACES_MIDDLE;
            outward.dot(&self.towards_viewer) > Self::BEHIND && !is_inner_table
        })
    }
}

/// The nearest visible point under a place on the screen, where it lies when its part is seated.
fn pick(surfaces: &[Surface], through_these: &[Shape], frame: &Frame, place: egui::Pos2) -> Option<Point> {
    let (through, towards) = (frame.unproject(place), frame.camera.axes()[2]);
    let is_solid = |surface: &&Surface| surface.opacity > 0.3 && !through_these.contains(&surface.shape);
    let hits = surfaces.iter().filter(is_solid).flat_map(|surface| {
        let visible =
            move |mm: &f32| surface.cut.is_none_or(|(at, normal)| (through + towards * *mm - at).dot(&normal) <= 0.0);
        surface
            .shape
            .crossings(through - surface.offset, towards)
            .into_iter()
            .filter(visible)
            .map(|mm| (mm, surface.offset))
    });
    hits.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(mm, offset)| through + towards * mm - offset)
}

fn zoom_by_wheel(ui: &Ui, response: &Response, camera: &mut Camera) {
    let wheel = ui.input(|input| input.smooth_scroll_delta.y);
    if let Some(pointer) = response.hover_pos().filter(|_| wheel != 0.0) {
        camera.zoom(
            (wheel / 300.0).exp(),
            overlay::glam(pointer - response.rect.min),
            overlay::glam(response.rect.size()),
        );
    }
}

fn use_pen_on(
    surfaces: &[Surface],
    frame: &Frame,
    response: &Response,
    session: &mut Session,
    actions: &mut Vec<Action>,
) {
    // What changes the plan acts on the near wall, unless the view has been cut open to reach the inside.
    let only_looks = Tool::VIEWING.contains(&session.pen.tool);
    let may_reach_inside = only_looks || session.controls.cut_mm.is_some();
    let near_wall = NearWall::of(session, frame.camera.axes()[2]);
    // An outline's point is dragged to the bone under a guide or an overlay, and not onto that.
    let overlays = &session.overlays;
    let mut veils: Vec<Shape> = session.assets.parts.iter().filter_map(|part| part.guide.clone()).collect();
    veils.extend([overlays.mirror(), overlays.reference()].into_iter().flatten().map(|table| table.shape.clone()));
    let skins = overlays.skin.iter().map(|(_, shape)| shape).chain(overlays.repaired());
    veils.extend(skins.filter(|_| !only_looks).cloned());
    let under = |place| pick(surfaces, &veils, frame, place).filter(|&at| may_reach_inside || near_wall.holds(at));
    let sight = Sight { frame, is_slice: false, head_centre: session.case.head.centre, under: &under };
    use_pen(session, response, &sight, actions);
}

fn annotate_head(ui: &Ui, frame: &Frame, session: &Session) {
    let sight = Sight { frame, is_slice: false, head_centre: session.case.head.centre, under: &|_| None };
    let midline =
        session.overlays.mirror().into_iter().flat_map(|table| &table.midline).filter(|ends| sight.shows(ends[0]));
    let stroke = Stroke::new(1.5, theme::MIRROR);
    ui.painter().extend(midline.map(|ends| egui::Shape::line_segment(ends.map(|end| frame.project(end)), stroke)));
    sight.paint(ui, session);
    sight.paint_marks(ui, session);
    if session.controls.rim.is_some() {
        ui.painter().circle_stroke(frame.project(session.viewing.crosshair), 5.0, Stroke::new(2.0, theme::WARNING));
    }
}

pub fn show(
    ui: &Ui,
    response: &Response,
    session: &mut Session,
    graphics: &mut Graphics,
    actions: &mut Vec<Action>,
) -> Frame {
    let shows_head = session.viewing.exhibit.is_none();
    let scene = Scene::of(session);
    let map = scene.map;
    let surfaces = scene.surfaces();
    let mut camera = session.viewing.cameras[SCENE];
    let pans = pan_and_zoom(ui, response, &mut camera);
    zoom_by_wheel(ui, response, &mut camera);
    if shows_head && !pans {
        use_pen_on(&surfaces, &Frame { camera, rect: response.rect }, response, session, actions);
    }
    // A drag that did not begin with a tool on a surface turns the view.
    if response.dragged_by(egui::PointerButton::Primary) && !pans && !session.pen.is_down() {
        camera.orbit(overlay::glam(response.drag_delta()) / 150.0);
    }
    if response.clicked() {
        ui.ctx().request_repaint();
    }
    session.viewing.cameras[SCENE] = camera;

    let frame = Frame { camera, rect: response.rect };
    let is_empty = surfaces.is_empty();
    graphics.paint(ui, SCENE, frame.rect, Content::Scene(camera, surfaces));
    if shows_head {
        annotate_head(ui, &frame, session);
    }
    frame.title(ui, "3D");
    frame.orientation_marker(ui);
    if is_empty {
        overlay::label(
            ui,
            frame.rect.center(),
            Align2::CENTER_CENTER,
            "The skull appears here after Segment",
            theme::QUIET,
        );
    } else if !session.assets.parts.is_empty() && session.case.parts().is_none() {
        let top = frame.rect.center_top() + vec2(0.0, 6.0);
        overlay::label(ui, top, Align2::CENTER_TOP, "The implant is out of date", theme::WARNING);
    } else if let Some(map) = map {
        frame.legend(ui, session.controls.colouring.name(), &map);
    }
    frame
}
