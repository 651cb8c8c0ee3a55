//! The cutting guide: a frame that is screwed to the patient's bone, with a slot for the saw.
//!
//! The slot's outer wall continues the face of the cut, and the slot is as wide as the saw's kerf and a little play. So
//! the kerf falls in the bone that goes, and the host is left as it was planned. Bridges across the slot hold the rail
//! that forms its inner wall, and the bone under them is cut once the guide is off.

use nalgebra::{Matrix6, Vector6};

use super::fit::{self, Fit};
use super::screw::LEAST_BONE_MM;
use super::site::{SMOOTHING_MM, Site};
use super::{DesignError, Fault, Hole, Host, Purpose, TOLERANCE_MM, engraving, outline, solid};
use crate::complete::chart;
use crate::mesh::{self, Mesh, Tree};
use crate::progress::Progress;
use crate::region::Cut;
use crate::region::sheet::{self, Image};
use crate::volume::{Field, Grid, Point, Vector, Volume, distance_to_segment, frame_around};

const VOXEL_MM: f32 = 0.4;
/// Stiff enough in printed nylon or resin, and tall enough to steer a blade.
const HEIGHT_MM: f32 = 4.0;
/// The blank reaches this far into the bone, which then shapes its under side.
const SEAT_MM: f32 = 1.0;
const FRAME_MM: f32 = 11.0;
const RAIL_MM: f32 = 4.0;
/// What the slot has over the kerf, so that the blade does not cut the guide.
const PLAY_MM: f32 = 0.2;
const BRIDGE_WIDTH_MM: f32 = 5.0;
const BRIDGE_PITCH_MM: f32 = 50.0;
const SCREW_DIAMETER_MM: f32 = 2.1;
/// The guide spans a gap in the bone that is narrower than twice this, as an old kerf or a burr hole is.
const SPANS_MM: f32 = 7.0;
/// The plate that carries the label, as a capsule beside the frame.
const LABEL_RADIUS_MM: f32 = 6.5;
/// The slip for which the guide's lift is stated: one that would spoil the part's fit.
pub const SLIP_MM: f32 = 3.0;

#[derive(Debug, Clone)]
pub struct Guide {
    pub mesh: Mesh,
    /// A unit vector out of the head.
    pub removal: Vector,
    /// For the screws that fix it.
    pub holes: Vec<Hole>,
    /// How far it stands off the bone, root mean square, once it has slipped by [`SLIP_MM`] in the way that shows least.
    pub lift_mm: f32,
    /// Of the line along which bone is sawn.
    pub share_of_cut_guided: f32,
    /// A guide with any is not exported.
    pub faults: Vec<Fault>,
}

/// The guide before it meets the bone.
struct Layout<'a> {
    site: &'a Site,
    cut: Cut<'a>,
    slot_mm: f32,
    /// The radius of the bone that the guide lies on, NaN where there is none.
    bone: Image,
    /// The same, smooth.
    seat: Image,
    top: Image,
    /// The signed distance to where there is bone to lie on.
    supported: Image,
    bridges: Vec<Point>,
    /// The middle of the label, on the sheet, and the ends of its plate.
    label: Point,
    plate: [Point; 2],
}

/// The outer table as it is before the operation, with whatever has grown on it beside the cut.
fn outer_table(site: &Site, skull: &Field) -> Image {
    const UNDER_CONTOUR_MM: f32 = 6.0;
    const OVER_CONTOUR_MM: f32 = 16.0;
    /// Over the contour, bone counts only where it rises from the wall. The zygomatic arch stands clear of it.
    const CLEAR_MM: f32 = 2.0;
    let bone = skull.sampler(Field::OUTSIDE_MM);
    Volume::from_voxels(site.sheet.grid, |pixel| {
        let ray = site.sheet.ray(site.sheet.grid.position(pixel));
        let contour = site.outer[pixel];
        let is_near = site.outline()[pixel] > -3.0 * RAIL_MM && site.allowed[pixel] < 0.0;
        let solid = |mm: f32| bone(site.sheet.centre + ray * mm);
        let wall = is_near.then(|| chart::wall(solid, contour - 3.0 * UNDER_CONTOUR_MM, contour + OVER_CONTOUR_MM));
        let is_seat = |&[inner, outer]: &[f32; 2]| inner < contour + CLEAR_MM && outer > contour - UNDER_CONTOUR_MM;
        wall.flatten().filter(is_seat).map_or(f32::NAN, |[_, outer]| outer)
    })
}

/// Evenly spaced points of a closed line, about `pitch_mm` apart and at least three, shifted by a share of that.
fn spaced(line: &[Point], pitch_mm: f32, shift: f32) -> Vec<Point> {
    sheet::evenly(line, ((sheet::length_mm(line) / pitch_mm).round() as usize).max(3), shift)
}

impl<'a> Layout<'a> {
    fn new(site: &'a Site, cut: Cut<'a>, skull: &Field, kerf_mm: f32, label: &str) -> Option<Self> {
        let bone = outer_table(site, skull);
        let seat = sheet::fitted(&bone.zip(&site.outer, |bone, contour| bone - contour), SMOOTHING_MM);
        let seat = seat.zip(&site.outer, |rise, contour| contour + rise);
        let on_bone = sheet::outline_distance(&bone.map(f32::is_finite), SPANS_MM + 2.0);
        let supported = on_bone.map(|mm| mm - SPANS_MM).offset(-SPANS_MM).redistanced(FRAME_MM).blurred(1.5);

        // At the top of the frame its edge runs level, as the label does.
        let on_frame = sheet::level_line(&site.outline().map(|mm| mm - FRAME_MM + LABEL_RADIUS_MM / 3.0));
        let half_length = Vector::x() * engraving::width_mm(label) / 2.0;
        let has_room = |&at: &Point| {
            let is_clear = |at: Point| {
                let pixel = site.sheet.pixel_at(at);
                supported.interpolate(pixel) < -LABEL_RADIUS_MM && site.outline().interpolate(pixel) > LABEL_RADIUS_MM
            };
            (-4..=4).all(|step| is_clear(at + half_length * (step as f32 / 3.0)))
        };
        let label = on_frame.into_iter().filter(has_room).max_by(|a, b| a.y.total_cmp(&b.y))?;
        let stretched = half_length / site.sheet.scale(label, seat.interpolate(site.sheet.pixel_at(label)));

        let top = outline::offset(site, &outline::lifted_over(&seat, &bone), HEIGHT_MM);
        let on_cut: Vec<Point> = sheet::level_line(site.outline()).iter().map(|&at| site.point(&seat, at)).collect();
        Some(Self {
            bridges: spaced(&on_cut, BRIDGE_PITCH_MM, 0.0),
            plate: [label - stretched, label + stretched].map(|at| site.point(&seat, at)),
            slot_mm: kerf_mm + PLAY_MM,
            site,
            cut,
            bone,
            seat,
            top,
            supported,
            label,
        })
    }

    /// How far a point lies beyond the guide's edges, whatever its height.
    fn beside(&self, point: Point) -> f32 {
        let sheet = &self.site.sheet;
        let on_seat = sheet.point(&self.seat, sheet.flatten(point));
        let to_cut = self.cut.distance_to(point);
        let to_outline = self.cut.footprint.distance_to(on_seat);
        let frame = (to_outline - FRAME_MM).min(distance_to_segment(self.plate, on_seat) - LABEL_RADIUS_MM);
        let window = -to_cut - self.slot_mm - RAIL_MM;
        let to_bridge = self.bridges.iter().map(|bridge| (bridge - on_seat).norm()).fold(f32::MAX, f32::min);
        // Measured along the slot, so that a bridge has straight sides.
        let along_mm = (to_bridge.powi(2) - to_outline.powi(2)).max(0.0).sqrt();
        let slot = (-to_cut).min(to_cut + self.slot_mm).min(along_mm - BRIDGE_WIDTH_MM / 2.0);
        frame.max(window).max(slot).max(sheet.value(&self.supported, point))
    }

    fn distance_to(&self, point: Point) -> f32 {
        let sheet = &self.site.sheet;
        let radius = (point - sheet.centre).norm();
        let height = (radius - sheet.value(&self.top, point)).max(sheet.value(&self.seat, point) - SEAT_MM - radius);
        if height > 3.0 * HEIGHT_MM { height } else { height.max(self.beside(point)) }
    }

    /// The places on the sheet at which the guide lies on bone.
    fn contacts(&self) -> Vec<Point> {
        let grid = self.site.sheet.grid;
        let on_bone =
            grid.all().voxels().filter(|&pixel| self.bone[pixel].is_finite()).map(|pixel| grid.position(pixel));
        on_bone.filter(|&at| self.beside(self.site.point(&self.seat, at)) < 0.0).collect()
    }

    /// A frame on a sphere slides any way and stays seated. The least that any slip lifts it says how unlike one its seat is.
    fn lift_mm(&self, contacts: &[Point]) -> f32 {
        let count = contacts.len() as f32;
        let points: Vec<Point> = contacts.iter().map(|&at| self.site.point(&self.seat, at)).collect();
        let middle = points.iter().map(|point| point.coords).sum::<Vector>() / count;
        let lever_mm = (points.iter().map(|point| (point.coords - middle).norm_squared()).sum::<f32>() / count).sqrt();
        let response = |(&at, point): (&Point, &Point)| {
            let normal = self.site.normal(&self.seat, at);
            let turn = (point.coords - middle).cross(&normal) / lever_mm;
            let row = Vector6::new(normal.x, normal.y, normal.z, turn.x, turn.y, turn.z);
            row * row.transpose()
        };
        let stiffness = contacts.iter().zip(&points).map(response).sum::<Matrix6<f32>>() / count;
        SLIP_MM * stiffness.symmetric_eigenvalues().min().max(0.0).sqrt()
    }

    /// Between the bridges, in bone that stays and is thick enough to hold a screw.
    fn screws(&self, skull: &Field, shape: &Field) -> Vec<Hole> {
        const WEB_MM: f32 = 2.5;
        let site = self.site;
        let middle_of_frame = sheet::level_line(&site.outline().map(|mm| mm - FRAME_MM / 2.0 - 0.5));
        let on_top: Vec<Point> = middle_of_frame.iter().map(|&at| site.point(&self.top, at)).collect();
        let solid = shape.sampler(Field::OUTSIDE_MM);
        let screw = |at: Point| {
            let axis = site.normal(&self.top, site.sheet.flatten(at));
            let on_seat = at - axis * HEIGHT_MM;
            let hole = Hole::new(Purpose::Screw, at, axis, SCREW_DIAMETER_MM, skull);
            let is_held = hole.bone_mm >= Some(LEAST_BONE_MM) && solid(at - axis) < 0.0;
            let is_clear = self.beside(on_seat) < -WEB_MM && distance_to_segment(self.plate, on_seat) > LABEL_RADIUS_MM;
            (is_held && is_clear).then_some(hole)
        };
        // A screw that finds no place halfway between two bridges moves towards one of them.
        let choices = [0.5, 0.35, 0.65, 0.2, 0.8].map(|shift| spaced(&on_top, BRIDGE_PITCH_MM, shift));
        (0..choices[0].len()).filter_map(|index| choices.iter().find_map(|places| screw(places[index]))).collect()
    }

    /// The share of the sawn line that has the guide beside it.
    fn share_of_cut_guided(&self, guide: &Tree) -> f32 {
        let site = self.site;
        let just_inside = sheet::level_line(&site.outline().map(|mm| mm + self.slot_mm + 1.0));
        let sawn = just_inside.into_iter().filter(|&at| self.bone.interpolate(site.sheet.pixel_at(at)).is_finite());
        let guided: Vec<bool> = sawn.map(|at| guide.is_near(site.point(&self.top, at), self.slot_mm + 3.0)).collect();
        if guided.is_empty() { 1.0 } else { guided.iter().filter(|&&is| is).count() as f32 / guided.len() as f32 }
    }
}

/// `before` is the skull as it is before anything is sawn.
pub fn guide(before: Host, site: &Site, cut: Cut, kerf_mm: f32, progress: &Progress) -> Result<Guide, DesignError> {
    progress.report("Designing the cutting guide", 0.0)?;
    let skull = &before.skull.field;
    let label = format!("{} {}", before.case_code, engraving::side_and_arrow(site.side));
    let layout = Layout::new(site, cut, skull, kerf_mm, &label).ok_or(DesignError::NoSeatForGuide)?;
    let contacts = layout.contacts();
    let normals: Vector = contacts.iter().map(|&at| site.normal(&layout.seat, at)).sum();
    let removal = normals.try_normalize(1e-3).ok_or(DesignError::NoSeatForGuide)?;
    let corners = contacts.iter().flat_map(|&at| [site.point(&layout.seat, at), site.point(&layout.top, at)]);
    let grid = Grid::around(corners, frame_around(removal), VOXEL_MM, SPANS_MM);
    let blank = solid::near_surface(grid, |point| layout.distance_to(point));
    let bone = fit::bone_around(before.surface, &grid);
    let bone = Tree::new(&bone);

    let attempt = |safety_mm: f32| {
        progress.report("Designing the cutting guide", 0.4)?;
        let mut shape = blank.clone();
        super::clearance::clear_of_bone(&mut shape, skull, 0.0, safety_mm);
        solid::round_thin_edges(&mut shape, 1.0, 0.3);
        shape.keep_largest_piece().then_some(()).ok_or(DesignError::NoSeatForGuide)?;
        let holes = layout.screws(skull, &shape);
        for hole in &holes {
            solid::carve(
                &mut shape,
                [2.0, -HEIGHT_MM - 4.0].map(|mm| hole.at + hole.axis * mm),
                SCREW_DIAMETER_MM / 2.0,
            );
        }
        solid::engrave(&mut shape, &engraving::line(site, &layout.top, layout.label, &label));
        solid::make_one_body(&mut shape);
        let mesh = mesh::extract(&shape).reduced(TOLERANCE_MM);
        let own = Tree::new(&mesh);
        let faults = Fit { part: &own, bone: &bone, skull: before.skull, removal }.faults();
        let share_of_cut_guided = layout.share_of_cut_guided(&own);
        Ok(Guide { lift_mm: layout.lift_mm(&contacts), share_of_cut_guided, mesh, removal, holes, faults })
    };
    super::design::with_enough_safety(attempt, |guide| &guide.faults)
}
