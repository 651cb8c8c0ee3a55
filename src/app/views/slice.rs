//! A plane of the CT, with the skull over it and the implant's true outline on it.

use eframe::egui::{self, Response, Stroke, Ui};

use super::canvas::{Content, Graphics};
use super::outlines::Sight;
use super::overlay::{Frame, side_letter};
use super::{NAMES, pan_and_zoom, use_pen};
use crate::app::tools::Tool;
use crate::app::{Action, Session, theme};
use crate::implant::RimPoint;
use crate::render::{Camera, Slice};

const SAGITTAL: usize = 2;

fn rim_point(session: &Session) -> Option<RimPoint> {
    let rim = &session.implant()?.rim;
    rim.get((session.viewing.rim? * rim.len() as f32) as usize % rim.len().max(1)).copied()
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

/// Where the slice cuts the implants and, while they are shown, the guides.
fn paint_parts(ui: &Ui, view: usize, frame: &Frame, session: &Session, graphics: &mut Graphics) {
    let parts = &session.assets.parts;
    let implants = parts.iter().map(|part| session.preview_of(part).unwrap_or(&part.implant).clone()).collect();
    let guides =
        parts.iter().filter(|_| session.viewing.layers.guide > 0.0).filter_map(|part| part.guide.clone()).collect();
    let is_current = session.case.parts().is_some();
    for (layer, (shapes, colour)) in [(implants, theme::IMPLANT), (guides, theme::GUIDE)].into_iter().enumerate() {
        let stroke = Stroke::new(1.4, if is_current { colour } else { theme::QUIET });
        let segments = graphics.outline(view, layer, shapes, &frame.camera).iter();
        ui.painter().extend(segments.map(|ends| egui::Shape::line_segment(ends.map(|end| frame.project(end)), stroke)));
    }
}

pub fn show(
    ui: &Ui,
    response: &Response,
    view: usize,
    session: &mut Session,
    graphics: &mut Graphics,
    actions: &mut Vec<Action>,
) -> (Frame, Result<(), &'static str>) {
    let (station, viewing, grid) =
        (rim_point(session).filter(|_| view == SAGITTAL), &mut session.viewing, session.case.head.hu.grid);
    let mut camera = station.map_or(viewing.cameras[view], |rim| {
        Camera::new(rim.at - rim.normal * 4.0, rim.outward.cross(&rim.normal), rim.normal, viewing.rim_span_mm)
    });
    let (normal, pans, steps) =
        (camera.axes()[2], pan_and_zoom(ui, response, &mut camera), if response.hovered() { steps(ui) } else { 0.0 });
    if let Some(rim) = station {
        (viewing.rim_span_mm, viewing.rim, viewing.crosshair) =
            (camera.span_mm, viewing.rim.map(|share| (share + steps / 100.0).rem_euclid(1.0)), rim.at);
    } else {
        let moved = viewing.crosshair + normal.abs() * steps / (grid.voxel_from_lps() * normal).amax();
        viewing.crosshair = if steps != 0.0 && grid.box_distance()(moved) < 5.0 { moved } else { viewing.crosshair };
        camera.target += normal * (viewing.crosshair - camera.target).dot(&normal);
        viewing.cameras[view] = camera;
    }
    let frame = Frame { camera, rect: response.rect };

    let dragged =
        response.interact_pointer_pos().filter(|_| response.dragged_by(egui::PointerButton::Primary) && !pans);
    match (session.pen.tool, dragged) {
        (Tool::Navigate, Some(pointer)) => viewing.crosshair = frame.unproject(pointer),
        (Tool::Contrast, Some(_)) => {
            let ([low, high], drag) = (viewing.window_hu, response.drag_delta());
            let (level, width) = (
                (low + high) / 2.0 - drag.y * (high - low) / 400.0,
                ((high - low) * (drag.x / 200.0).exp()).clamp(10.0, 8000.0),
            );
            viewing.window_hu = [level - width / 2.0, level + width / 2.0];
        }
        _ => {}
    }
    let under_pointer = response.hover_pos().map(|pointer| frame.unproject(pointer));
    viewing.probe =
        viewing.probe.or(under_pointer.and_then(|at| Some((at, session.case.head.hu[grid.voxel_at(at)?].into()))));
    let under = |place| Some(frame.unproject(place));
    let sight = Sight { frame: &frame, is_slice: true, head_centre: session.case.head.centre, under: &under };
    let used = if pans { Ok(()) } else { use_pen(session, response, &sight, actions) };
    if steps != 0.0 || response.clicked() || dragged.is_some() {
        ui.ctx().request_repaint(); // The views that were drawn before this one follow the crosshair.
    }

    let (assets, viewing) = (&session.assets, &session.viewing);
    let overlay = assets.skull.as_ref().filter(|_| viewing.show_overlay).map(|skull| skull.overlay.clone());
    graphics.paint(
        ui,
        view,
        frame.rect,
        Content::Slice(Box::new(Slice { camera, ct: assets.ct.clone(), overlay, window_hu: viewing.window_hu })),
    );
    if viewing.show_overlay {
        paint_parts(ui, view, &frame, session, graphics);
        sight.paint(ui, session);
    }
    if let Some(rim) = station {
        frame.title(ui, &format!("Rim section: {rim}"));
    } else {
        let position = normal.abs() * viewing.crosshair.coords.dot(&normal.abs());
        frame.title(
            ui,
            &format!("{}   {} {:.1} mm", NAMES[view], side_letter(position + normal.abs() * 1e-3), position.norm()),
        );
        frame.crosshair(ui, viewing.crosshair);
        frame.side_letters(ui);
    }
    (frame, used)
}
