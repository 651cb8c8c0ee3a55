//! The 3D view.

use std::sync::Arc;

use eframe::egui::{self, Align2, Response, Stroke, Ui, vec2};

use super::canvas::{Content, Graphics};
use super::outlines::Sight;
use super::overlay::{self, Frame};
use super::{SCENE, pan_and_zoom, use_pen};
use crate::app::tools::Tool;
use crate::app::{Action, Session, theme};
use crate::implant::Implant;
use crate::render::{BONE_COLOUR, ColourMap, Colouring, GUIDE_COLOUR, IMPLANT_COLOUR, REMOVED_COLOUR, Shape, Surface};
use crate::segment::Skull;
use crate::volume::{Field, Point, Vector};

const STALE_COLOUR: [f32; 3] = [0.5, 0.55, 0.6];
const MISSING_COLOUR: [f32; 3] = [0.9, 0.6, 0.75];
const METAL_COLOUR: [f32; 3] = [0.75, 0.5, 1.0];
const CEMENT_COLOUR: [f32; 3] = [0.5, 0.58, 0.95];
const MOULD_COLOUR: [f32; 3] = [0.72, 0.72, 0.76];
const LOOSE_COLOUR: [f32; 3] = [0.95, 0.55, 0.2];

/// A part's mould, as it is drawn.
pub struct Mould {
    pub of: Arc<Implant>,
    /// The inner and the outer.
    pub halves: [Shape; 2],
}

impl Mould {
    /// Opened, with the part between its halves.
    fn surfaces(&self, session: &Session, plain: impl Fn(&Shape, [f32; 3], f32) -> Surface) -> Vec<Surface> {
        const OPEN_MM: f32 = 35.0;
        let apart = self.of.removal * (OPEN_MM + session.viewing.slide_mm);
        let [inner, outer] = &self.halves;
        let cast = session.assets.parts.iter().filter(|part| Arc::ptr_eq(&part.of.implant, &self.of));
        let halves = [(inner, -apart), (outer, apart)]
            .map(|(half, offset)| Surface { offset, ..plain(half, MOULD_COLOUR, 1.0) });
        cast.map(|part| plain(&part.implant, IMPLANT_COLOUR, 1.0)).chain(halves).collect()
    }
}

fn surfaces(session: &Session, map: Option<ColourMap>) -> Vec<Surface> {
    let Session { assets, viewing, .. } = session;
    let current = session.case.parts().is_some();
    let cut = viewing.cut_mm.map(|mm| (viewing.crosshair + viewing.cut_normal * mm, viewing.cut_normal));
    let plain = |shape: &Shape, colour, opacity| Surface {
        shape: shape.clone(),
        colour,
        opacity,
        offset: Vector::zeros(),
        map: None,
        cut,
    };
    if let Some(mould) = &viewing.mould {
        return mould.surfaces(session, plain);
    }
    let layers = viewing.layers;
    let maps_bone = viewing.colouring == Colouring::Bone;
    let unless_stale = |colour| if current { colour } else { STALE_COLOUR };
    let mut surfaces = Vec::new();
    for part in &assets.parts {
        let implant = match session.preview_of(part) {
            Some(preview) => plain(preview, IMPLANT_COLOUR, layers.implant),
            None => Surface {
                map: map.filter(|_| current && !maps_bone),
                ..plain(&part.implant, unless_stale(IMPLANT_COLOUR), layers.implant)
            },
        };
        surfaces.push(Surface { offset: part.of.implant.removal * viewing.slide_mm, ..implant });
        surfaces.extend(part.guide.iter().map(|guide| plain(guide, unless_stale(GUIDE_COLOUR), layers.guide)));
    }
    let bone_maps = assets.restored.iter().flat_map(|restored| &restored.bone_maps).filter(|_| maps_bone);
    surfaces.extend(bone_maps.map(|shape| Surface { map, ..plain(shape, BONE_COLOUR, layers.skull) }));
    let missing = assets.restored.iter().flat_map(|restored| &restored.missing);
    surfaces.extend(missing.map(|shape| plain(shape, MISSING_COLOUR, layers.missing)));
    if let Some(skull) = &assets.skull {
        surfaces.extend(skull.removed.iter().map(|shape| plain(shape, REMOVED_COLOUR, layers.removed)));
        surfaces.extend([
            plain(&skull.metal, METAL_COLOUR, layers.metal),
            plain(&skull.cement, CEMENT_COLOUR, layers.cement),
            plain(&skull.loose, LOOSE_COLOUR, layers.loose),
            plain(&skull.bone, BONE_COLOUR, layers.skull),
        ]);
    }
    surfaces
}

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
fn pick(surfaces: &[Surface], through_these: &[&Shape], frame: &Frame, place: egui::Pos2) -> Option<Point> {
    let (through, towards) = (frame.unproject(place), frame.camera.axes()[2]);
    let is_solid = |surface: &&Surface| surface.opacity > 0.3 && !through_these.contains(&&surface.shape);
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

pub fn show(
    ui: &Ui,
    response: &Response,
    session: &mut Session,
    graphics: &mut Graphics,
    actions: &mut Vec<Action>,
) -> (Frame, Result<(), &'static str>) {
    let shows_head = session.viewing.mould.is_none();
    let map = session
        .implant()
        .filter(|_| shows_head)
        .and_then(|implant| session.viewing.colouring.map(implant.measures.thickness_mm));
    let (surfaces, mut camera) = (surfaces(session, map), session.viewing.cameras[SCENE]);
    let pans = pan_and_zoom(ui, response, &mut camera);
    if let Some(pointer) = response.hover_pos() {
        let wheel = ui.input(|input| input.smooth_scroll_delta.y);
        if wheel != 0.0 {
            camera.zoom(
                (wheel / 300.0).exp(),
                overlay::glam(pointer - response.rect.min),
                overlay::glam(response.rect.size()),
            );
        }
    }
    let before = Frame { camera, rect: response.rect };
    // What changes the plan acts on the near wall, unless the view has been cut open to reach the inside.
    let may_reach_inside = Tool::VIEWING.contains(&session.pen.tool) || session.viewing.cut_mm.is_some();
    let near_wall = NearWall::of(session, camera.axes()[2]);
    // An outline's point is dragged to the bone under a guide, and not onto the guide.
    let parts = session.assets.parts.clone();
    let guides: Vec<&Shape> = parts.iter().flat_map(|part| &part.guide).collect();
    let under = |place| pick(&surfaces, &guides, &before, place).filter(|&at| may_reach_inside || near_wall.holds(at));
    let sight = Sight { frame: &before, is_slice: false, head_centre: session.case.head.centre, under: &under };
    let used = if pans || !shows_head { Ok(()) } else { use_pen(session, response, &sight, actions) };
    // A drag that did not begin with a tool on a surface turns the view.
    if response.dragged_by(egui::PointerButton::Primary) && !pans && !session.pen.is_down() {
        camera.orbit(overlay::glam(response.drag_delta()) / 150.0);
    }
    if response.clicked() {
        ui.ctx().request_repaint();
    }
    session.viewing.cameras[SCENE] = camera;

    let (frame, is_empty) = (Frame { camera, rect: response.rect }, surfaces.is_empty());
    graphics.paint(ui, SCENE, frame.rect, Content::Scene(camera, surfaces));
    if shows_head {
        Sight { frame: &frame, is_slice: false, head_centre: session.case.head.centre, under: &|_| None }
            .paint(ui, session);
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
        overlay::label(
            ui,
            frame.rect.center_top() + vec2(0.0, 6.0),
            Align2::CENTER_TOP,
            "The implant is out of date",
            theme::WARNING,
        );
    } else if let Some(map) = map {
        frame.legend(ui, session.viewing.colouring.name(), &map);
    }
    if session.viewing.rim.is_some() {
        ui.painter().circle_stroke(frame.project(session.viewing.crosshair), 5.0, Stroke::new(2.0, theme::WARNING));
    }
    (frame, used)
}
