//! Three linked slice views and a 3D view. Each is drawn to a texture when it changes, and annotated over that.

mod canvas;
mod fixtures;
mod layers;
mod marks;
mod outlines;
mod overlay;
mod scene;
mod slice;
mod surfaces;

use std::sync::Arc;

use eframe::egui::{self, Rect, Sense, Ui, vec2};

use super::exhibit::Exhibit;
use super::measuring::Measurement;
use super::theme::{self, Icon};
use super::tools::Tool;
use super::{Action, Question, Session};
use crate::implant::Edit;
use crate::io::Head;
use crate::render::Camera;
use crate::volume::{Point, Vector};
pub use canvas::Graphics;
pub use layers::Layers;
use outlines::Sight;
use overlay::Frame;

pub const BONE_WINDOW_HU: [f32; 2] = [-500.0, 1500.0];
pub const SOFT_WINDOW_HU: [f32; 2] = [-135.0, 215.0];
const SCENE: usize = 3;
const NAMES: [&str; 4] = ["Axial", "Coronal", "Sagittal", "3D"];

pub struct Viewing {
    /// In the order of [`NAMES`].
    cameras: [Camera; 4],
    /// Where each view was last drawn.
    frames: [Option<Frame>; 4],
    pub crosshair: Point,
    /// While there is one, the 3D view shows it in place of the head.
    pub exhibit: Option<Exhibit>,
    pub measurements: Vec<Measurement>,
    /// Whether a picture is being taken, which the views' own buttons stay out of.
    pub is_posing: bool,
    cut_normal: Vector,
    rim_span_mm: f32,
    enlarged: Option<usize>,
    /// The HU under the pointer, and where that is.
    pub probe: Option<(Point, f32)>,
}

impl Viewing {
    pub fn new(head: &Head) -> Self {
        // Radiological convention: from the feet, from the front, and from the patient's left.
        let sides = [-Vector::z(), -Vector::y(), Vector::x(), Vector::new(0.45, -1.0, 0.25)];
        Self {
            cameras: sides.map(|side| Camera::upright(head.centre - Vector::z() * 5.0, side, 235.0)),
            frames: [None; 4],
            crosshair: head.centre,
            exhibit: None,
            measurements: Vec::new(),
            is_posing: false,
            cut_normal: Vector::z(),
            rim_span_mm: 45.0,
            enlarged: None,
            probe: None,
        }
    }

    /// Moves the slices to a place on the head, and turns the 3D view to look at it from `outward`.
    pub fn face(&mut self, place: Point, outward: Vector, head_centre: Point) {
        self.crosshair = place;
        self.cameras[SCENE] = Camera::upright(head_centre.lerp(&place, 0.25), outward, 215.0);
    }

    pub fn look_from(&mut self, side: Vector) {
        self.cameras[SCENE] = Camera::upright(self.cameras[SCENE].target, side, self.cameras[SCENE].span_mm);
    }

    pub fn towards_viewer(&self) -> Vector {
        self.cameras[SCENE].axes()[2]
    }

    /// Cuts the 3D view open through the crosshair, along the present line of sight, and turns to see the cut.
    pub fn cut_open(&mut self) {
        let [right, _, towards] = self.cameras[SCENE].axes();
        self.cut_normal = right;
        self.look_from(right + towards * 0.6);
    }

    pub fn rect_of(&self, view: usize) -> Option<Rect> {
        Some(self.frames.get(view)?.as_ref()?.rect)
    }

    pub fn on_screen(&self, view: usize, point: Point) -> Option<egui::Pos2> {
        Some(self.frames.get(view)?.as_ref()?.project(point))
    }
}

fn layout(area: Rect, enlarged: Option<usize>) -> [Option<Rect>; 4] {
    if enlarged.is_some() {
        return std::array::from_fn(|view| (enlarged == Some(view)).then_some(area));
    }
    let half = (area.size() - vec2(3.0, 3.0)) / 2.0;
    [vec2(0.0, 0.0), vec2(0.0, 1.0), vec2(1.0, 1.0), vec2(1.0, 0.0)]
        .map(|place| Some(Rect::from_min_size(area.min + place * (half + vec2(3.0, 3.0)), half)))
}

/// Zooms with the right button or Ctrl and the wheel, and pans with the middle button or Shift, as 3D Slicer does.
fn pan_and_zoom(ui: &Ui, response: &egui::Response, camera: &mut Camera) -> bool {
    let (size, drag) = (overlay::glam(response.rect.size()), response.drag_delta());
    let pans = response.dragged_by(egui::PointerButton::Middle)
        || (response.dragged_by(egui::PointerButton::Primary) && ui.input(|input| input.modifiers.shift));
    if pans {
        camera.pan(overlay::glam(drag), size);
    } else if response.dragged_by(egui::PointerButton::Secondary) {
        camera.zoom((drag.y / 200.0).exp(), size / 2.0, size);
    }
    if let Some(pointer) = response.hover_pos().filter(|_| ui.input(egui::InputState::zoom_delta) != 1.0) {
        camera.zoom(ui.input(egui::InputState::zoom_delta), overlay::glam(pointer - response.rect.min), size);
    }
    pans
}

/// How far a drag has pulled a point out of the head. Seen from the side, the point follows the pointer. Seen from
/// above, where it cannot, a drag up the screen raises it.
fn pulled_mm(sight: &Sight, at: Point, pointer: egui::Pos2) -> f32 {
    /// The sine of the least angle between the line of sight and the way out at which the point can follow.
    const FROM_THE_SIDE: f32 = 0.5;
    const POINTS_A_MM: f32 = 30.0;
    let frame = sight.frame;
    let drag = pointer - frame.project(at);
    let a_millimetre_out = frame.project(at + (at - sight.head_centre).normalize()) - frame.project(at);
    let mm = if a_millimetre_out.length() > frame.points(FROM_THE_SIDE) {
        drag.dot(a_millimetre_out) / a_millimetre_out.length_sq()
    } else {
        -drag.y / POINTS_A_MM
    };
    mm.clamp(-Edit::MOST_RISE_MM, Edit::MOST_RISE_MM)
}

/// Feeds the pointer to the pen.
fn use_pen(session: &mut Session, response: &egui::Response, sight: &Sight, actions: &mut Vec<Action>) {
    let tool = session.pen.tool;
    if Tool::OUTLINING.contains(&tool) {
        return sight.use_pen(session, response, actions);
    } else if tool == Tool::Select {
        return sight.move_fixtures(session, response);
    }
    let Sight { frame, under, .. } = sight;
    let primary = egui::PointerButton::Primary;
    let pressed_at = response
        .ctx
        .input(|input| input.pointer.press_origin())
        .filter(|_| response.drag_started_by(primary) && tool.is_dragged());
    let goes_on = response.dragged_by(primary)
        && (pressed_at.is_some() || !session.pen.path.is_empty())
        && response.drag_delta() != egui::Vec2::ZERO;
    let places =
        pressed_at.into_iter().chain(response.interact_pointer_pos().filter(|_| goes_on || response.clicked()));
    let points: Vec<Point> = places.map_while(under).collect();
    let pen = &mut session.pen;
    let slice_normal = sight.is_slice.then(|| frame.camera.axes()[2]);
    // An angle lies in one view, and starts afresh in another.
    if !points.is_empty() && std::mem::replace(&mut pen.slice_normal, slice_normal) != slice_normal {
        pen.clicks.clear();
    }
    for point in points {
        // In 3D the pointer can slip off an edge onto what lies far behind, and a stroke must not bridge that.
        if !tool.paints().is_some_and(|_| {
            pen.path.last().is_some_and(|last| (point - last).dot(&frame.camera.axes()[2]).abs() > 15.0)
        }) {
            pen.path.push(point);
        }
    }
    match (tool, pen.path.first()) {
        (_, Some(&at)) if tool.raises() => {
            let pulled = response.interact_pointer_pos().map(|pointer| pulled_mm(sight, at, pointer));
            pen.rise_mm = pulled.filter(|_| !response.clicked()).unwrap_or(pen.rise_mm);
        }
        (Tool::Navigate | Tool::Contrast, Some(&at)) => session.viewing.crosshair = at,
        _ => {}
    }
    if response.clicked() || response.drag_stopped() {
        actions.extend(session.lift_pen().err().map(Action::Refuse));
    }
}

/// A small button in a view's upper right corner, counted from the right.
fn corner_button(ui: &Ui, rect: Rect, place: f32, icon: Icon, label: String, hint: &str) -> bool {
    const SIDE: f32 = 24.0;
    let corner = Rect::from_min_size(rect.right_top() + vec2(-3.0 - SIDE * (place + 1.0), 3.0), vec2(SIDE, SIDE));
    let button = ui.interact(corner, ui.scope_id().with(&label), Sense::click()).on_hover_text(hint);
    button.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Button, true, &label));
    theme::paint_icon(
        ui.painter(),
        icon,
        corner.center(),
        15.0,
        if button.hovered() { theme::TEXT } else { theme::QUIET },
    );
    button.clicked()
}

fn corner_buttons(ui: &Ui, rect: Rect, view: usize, viewing: &mut Viewing, actions: &mut Vec<Action>) {
    let name = NAMES[view];
    let hint = "Fill the window with this view, or go back to all four";
    if corner_button(ui, rect, 0.0, Icon::Maximize2, format!("Enlarge {name}"), hint) {
        viewing.enlarged = viewing.enlarged.xor(Some(view));
        ui.ctx().request_repaint();
    }
    if corner_button(ui, rect, 1.0, Icon::Camera, format!("Save a picture of {name}"), "Save a picture of this view") {
        actions.push(Action::Ask(Question::Picture(view)));
    }
}

pub fn show(ui: &mut Ui, session: &mut Session, graphics: &mut Graphics, actions: &mut Vec<Action>) {
    session.viewing.probe = None;
    session.viewing.frames = [None; 4];
    let current = session.case.parts().and_then(|parts| parts.implant(session.selected));
    session.viewing.exhibit.take_if(|shown| current.is_none_or(|implant| !Arc::ptr_eq(implant, &shown.of)));
    for (view, rect) in layout(ui.max_rect(), session.viewing.enlarged).into_iter().enumerate() {
        let Some(rect) = rect.filter(|rect| rect.is_positive()) else { continue };
        let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(rect).id_salt(view));
        ui.set_clip_rect(rect);
        let response = ui.interact(rect, ui.scope_id().with("view"), Sense::CLICK | Sense::DRAG);
        response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Image, true, format!("{} view", NAMES[view])));
        let frame = if view == SCENE {
            scene::show(ui, &response, session, graphics, actions)
        } else {
            slice::show(ui, &response, view, session, graphics, actions)
        };
        let diameter_mm = session.pen.tool.diameter_mm(&mut session.controls).map(|(mm, _)| *mm);
        response
            .hover_pos()
            .zip(diameter_mm)
            .into_iter()
            .for_each(|(pointer, mm)| frame.pen(ui, &session.pen, pointer, mm));
        frame.scale_bar(ui);
        session.viewing.frames[view] = Some(frame);
        if !session.viewing.is_posing {
            corner_buttons(ui, rect, view, &mut session.viewing, actions);
        }
    }
}
