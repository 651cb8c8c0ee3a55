//! A plane of the CT, with the skull over it and the implant's true outline on it.

use eframe::egui::{self, Color32, Response, Stroke, Ui};

use super::canvas::{Content, Graphics};
use super::outlines::Sight;
use super::overlay::Frame;
use super::{NAMES, pan_and_zoom, use_pen};
use crate::app::tools::Tool;
use crate::app::{Action, Session, theme};
use crate::implant::RimPoint;
use crate::render::{Camera, Shape, Slice};

const SAGITTAL: usize = 2;

fn rim_point(session: &Session) -> Option<RimPoint> {
    let rim = &session.implant()?.rim;
    rim.get((session.controls.rim? * rim.len() as f32) as usize % rim.len().max(1)).copied()
}

/// Notches of the wheel, and presses of the arrow keys, since the last frame.
fn steps(ui: &Ui) -> f32 {
    let step = |event: &egui::Event| match event {
        egui::Event::MouseWheel { unit, delta, modifiers, .. } if modifiers.is_none() => {
            delta.y / if *unit == egui::MouseWheelUnit::Point { 30.0 } else { 1.0 }
        }
        egui::Event::Key { key: egui::Key::ArrowUp, pressed: true, .. } => 1.0,
        egui::Event::Key { key: egui::Key::ArrowDown, pressed: true, .. } => -1.0,
        _ => 0.0,
    };
    ui.input(|input| input.events.iter().map(step).sum())
}

/// What is shown as a line where the slice cuts it, a layer at a time.
fn outlined(session: &Session) -> Vec<(Vec<Shape>, Color32)> {
    let Session { assets, controls, overlays, .. } = session;
    let layers = controls.layers;
    let unless_stale = |colour| if session.case.parts().is_some() { colour } else { theme::QUIET };
    let bodies = |part| session.preview_of(part).map_or(&part.bodies[..], std::slice::from_ref).to_vec();
    let guides = assets.parts.iter().filter(|_| layers.guide > 0.0).filter_map(|part| part.guide.clone());
    let one = |shape: Option<&Shape>| Vec::from_iter(shape.cloned());
    let mut outlined = vec![
        (one(overlays.mirror().map(|table| &table.shape)), theme::MIRROR),
        (one(overlays.reference().map(|table| &table.shape)), theme::REFERENCE),
        (one(overlays.repaired()), theme::SKIN),
        (assets.parts.iter().flat_map(bodies).collect(), unless_stale(theme::IMPLANT)),
        (guides.collect(), unless_stale(theme::GUIDE)),
    ];
    let candidates = overlays.candidates().iter();
    outlined.extend(
        candidates.map(|(source, made)| (one(made.as_ref().ok().map(|made| &made.0)), theme::of_source(*source))),
    );
    outlined
}

fn paint_outlines(ui: &Ui, view: usize, frame: &Frame, session: &Session, graphics: &mut Graphics) {
    for (layer, (shapes, colour)) in outlined(session).into_iter().enumerate() {
        let segment =
            |ends: &[_; 2]| egui::Shape::line_segment(ends.map(|end| frame.project(end)), Stroke::new(1.4, colour));
        ui.painter().extend(graphics.outline(view, layer, shapes, &frame.camera).iter().map(segment));
    }
}

/// The line in which the mirror's plane crosses the slice, unless the two are nearly parallel.
fn paint_midplane(ui: &Ui, frame: &Frame, session: &Session) {
    const HALF_MM: f32 = 110.0;
    let Some(survey) = session.case.results.survey.as_ref().filter(|_| session.overlays.mirror().is_some()) else {
        return;
    };
    let (through, across) = session.draft.midplane.plane(survey.pose());
    let normal = frame.camera.axes()[2];
    let Some(along) = across.cross(&normal).try_normalize(0.5) else { return };
    let in_plane = across.cross(&along);
    let middle = through + in_plane * (frame.camera.target - through).dot(&normal) / in_plane.dot(&normal);
    let ends = [-HALF_MM, HALF_MM].map(|mm| frame.project(middle + along * mm));
    ui.painter().extend(egui::Shape::dashed_line(&ends, Stroke::new(1.0, theme::MIRROR), 6.0, 4.0));
}

/// Pans, zooms and steps the view, and returns its camera. `station` is the place on the rim that it shows, if any.
fn steer(
    ui: &Ui,
    response: &Response,
    view: usize,
    station: Option<RimPoint>,
    session: &mut Session,
) -> (Camera, bool) {
    const STEPS_ROUND_RIM: f32 = 100.0;
    let Session { viewing, controls, case, .. } = session;
    let at_rim = |rim: RimPoint| {
        Camera::new(rim.at - rim.normal * 4.0, rim.outward.cross(&rim.normal), rim.normal, viewing.rim_span_mm)
    };
    let mut camera = station.map_or(viewing.cameras[view], at_rim);
    let pans = pan_and_zoom(ui, response, &mut camera);
    let steps = if response.hovered() { steps(ui) } else { 0.0 };
    if steps != 0.0 {
        ui.ctx().request_repaint();
    }
    if let Some(rim) = station {
        viewing.rim_span_mm = camera.span_mm;
        viewing.crosshair = rim.at;
        controls.rim = controls.rim.map(|share| (share + steps / STEPS_ROUND_RIM).rem_euclid(1.0));
        return (camera, pans);
    }
    let grid = case.head.hu.grid;
    let normal = camera.axes()[2];
    let moved = viewing.crosshair + normal.abs() * steps / (grid.voxel_from_lps() * normal).amax();
    if grid.box_distance()(moved) < 5.0 {
        viewing.crosshair = moved;
    }
    camera.target += normal * (viewing.crosshair - camera.target).dot(&normal);
    viewing.cameras[view] = camera;
    (camera, pans)
}

/// Across for the window's width, and up and down for its level.
fn dragged_window([low, high]: [f32; 2], drag: egui::Vec2) -> [f32; 2] {
    let level = (low + high) / 2.0 - drag.y * (high - low) / 400.0;
    let width = ((high - low) * (drag.x / 200.0).exp()).clamp(10.0, 8000.0);
    [level - width / 2.0, level + width / 2.0]
}

pub fn show(
    ui: &Ui,
    response: &Response,
    view: usize,
    session: &mut Session,
    graphics: &mut Graphics,
    actions: &mut Vec<Action>,
) -> Frame {
    let station = rim_point(session).filter(|_| view == SAGITTAL);
    let (camera, pans) = steer(ui, response, view, station, session);
    let frame = Frame { camera, rect: response.rect };
    let dragged =
        response.interact_pointer_pos().filter(|_| response.dragged_by(egui::PointerButton::Primary) && !pans);
    match (session.pen.tool, dragged) {
        (Tool::Navigate, Some(pointer)) => session.viewing.crosshair = frame.unproject(pointer),
        (Tool::Contrast, Some(_)) => {
            session.controls.window_hu = dragged_window(session.controls.window_hu, response.drag_delta())
        }
        _ => {}
    }
    let hu = &session.case.head.hu;
    let probed = response.hover_pos().map(|pointer| frame.unproject(pointer));
    session.viewing.probe =
        session.viewing.probe.or(probed.and_then(|at| Some((at, hu[hu.grid.voxel_at(at)?].into()))));
    let under = |place| Some(frame.unproject(place));
    let sight = Sight { frame: &frame, is_slice: true, head_centre: session.case.head.centre, under: &under };
    if !pans {
        use_pen(session, response, &sight, actions);
    }
    if response.clicked() || dragged.is_some() {
        ui.ctx().request_repaint(); // The views that were drawn before this one follow the crosshair.
    }

    let Session { assets, viewing, controls, .. } = &*session;
    let overlay = assets.skull.as_ref().filter(|_| controls.show_overlay).map(|skull| skull.overlay.clone());
    let slice = Slice { camera, ct: assets.ct.clone(), overlay, window_hu: controls.window_hu };
    graphics.paint(ui, view, frame.rect, Content::Slice(Box::new(slice)));
    if controls.show_overlay {
        paint_outlines(ui, view, &frame, session, graphics);
        paint_midplane(ui, &frame, session);
        sight.paint(ui, session);
    }
    sight.paint_marks(ui, session);
    if let Some(rim) = station {
        frame.title(ui, &format!("Rim: {rim}"));
    } else {
        // It has no letter: a scanner's origin may lie far to one side, and "L" would then name a slice on the right.
        let position_mm = viewing.crosshair.coords.dot(&camera.axes()[2].abs());
        frame.title(ui, &format!("{}   {position_mm:.1} mm", NAMES[view]));
        frame.crosshair(ui, viewing.crosshair);
        frame.side_letters(ui);
    }
    frame
}
