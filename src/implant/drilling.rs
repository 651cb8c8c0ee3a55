//! Where a part's holes go.

use super::joint::Portion;
use super::outline::Blank;
use super::screw::LEAST_BONE_MM;
use super::site::Site;
use super::soundness::LEAST_WEB_MM;
use super::tab::Tab;
use super::{Edit, Hole, Purpose, Settings, Style};
use crate::complete::chart;
use crate::region::sheet::{self, Image};
use crate::volume::{Field, Point, Vector, Volume, Voxel, distance_to_segment};

const RIM_PITCH_MM: f32 = 15.0;
/// The material that must remain around a hole.
const WEB_MM: f32 = 1.5;
/// No hole's edge is placed this near an air cell.
const SINUS_MM: f32 = 5.0;
/// No hole but a plate's weakens a joint, or the knobs in it.
const FROM_JOINT_MM: f32 = 4.0;
/// Holes of two kinds stay this share of their pitch apart.
const APART: f32 = 0.6;
/// How far over the blank a tab may stand, and the step at which the part is sampled along a hole.
const OVER_BLANK_MM: f32 = 5.0;
const STEP_MM: f32 = 0.1;

/// What decides the holes.
pub struct Drilling<'a> {
    pub site: &'a Site,
    pub blank: &'a Blank,
    pub skull: &'a Field,
    /// The part before any hole is made.
    pub shape: &'a Field,
    /// Air cells, metal that stays, and the engraving.
    pub keep_clear: &'a [Point],
    pub settings: &'a Settings,
    pub tabs: &'a [Tab],
    pub portion: Portion<'a>,
}

fn mean(points: impl ExactSizeIterator<Item = Point>) -> Point {
    let count = points.len().max(1) as f32;
    Point::from(points.map(|point| point.coords).sum::<Vector>() / count)
}

impl Drilling<'_> {
    /// Where a line that comes in along `axis` first meets the part.
    fn entry(&self, on_blank: Point, axis: Vector) -> Option<Point> {
        const DEEPEST_MM: f32 = 20.0;
        let solid = self.shape.sampler(Field::OUTSIDE_MM);
        let heights = (0..(DEEPEST_MM / STEP_MM) as usize).map(|step| OVER_BLANK_MM - step as f32 * STEP_MM);
        let inside = heights.map(|mm| on_blank + axis * mm).find(|&point| solid(point) < -STEP_MM)?;
        Some(inside - axis * solid(inside))
    }

    fn hole(&self, purpose: Purpose, place: Point, diameter_mm: f32) -> Hole {
        let on_blank = self.site.point(&self.blank.top, place);
        let axis = self.site.normal(&self.blank.top, place);
        Hole::new(purpose, self.entry(on_blank, axis).unwrap_or(on_blank), axis, diameter_mm, self.skull)
    }

    fn usual_hole(&self, purpose: Purpose, place: Point) -> Hole {
        self.hole(purpose, place, self.settings.hole_diameter_mm)
    }

    fn image(&self, value: impl Fn(Voxel) -> f32 + Sync) -> Image {
        Volume::from_voxels(self.site.sheet.grid, value)
    }

    /// Whether the part, as the bone has left it, has material all round a hole, and nothing is in its way.
    fn has_room(&self, hole: &Hole) -> bool {
        let radius_mm = hole.diameter_mm / 2.0;
        let mut web = [LEAST_WEB_MM, WEB_MM].into_iter().flat_map(|web_mm| hole.ring(radius_mm + web_mm, 0.0));
        let is_off =
            |tab: &Tab| distance_to_segment([tab.root, tab.screw], hole.at) > tab.width_mm / 2.0 + radius_mm + WEB_MM;
        self.tabs.iter().all(is_off)
            && self.keep_clear.iter().all(|point| (point - hole.at).norm() > SINUS_MM + radius_mm)
            && web.all(|point| self.entry(point, hole.axis).is_some())
    }

    /// Evenly spaced holes along the line where an image is zero.
    fn along(&self, line: &Image, purpose: Purpose) -> impl Iterator<Item = Hole> {
        let points: Vec<Point> =
            sheet::level_line(line).into_iter().map(|at| self.site.point(&self.blank.top, at)).collect();
        let spaced = sheet::evenly(&points, (sheet::length_mm(&points) / RIM_PITCH_MM).round() as usize, 0.0);
        spaced.into_iter().map(move |point| self.usual_hole(purpose, self.site.sheet.flatten(point)))
    }

    /// Zero at the holes' margin from the edge of the opening, and negative further in.
    fn inset(&self) -> Image {
        self.image(|pixel| self.site.on_vault(&self.site.opening, pixel) + self.settings.hole_margin_mm).blurred(1.5)
    }

    fn flange_screws(&self) -> Vec<Hole> {
        let from_edge_mm = self.settings.overlap_mm / 2.0 + 0.5;
        let line = self.image(|pixel| self.site.on_vault(&self.site.missing, pixel) - from_edge_mm).blurred(2.0);
        self.along(&line, Purpose::Screw).filter(|screw| screw.bone_mm >= Some(LEAST_BONE_MM)).collect()
    }

    fn suture_holes(&self) -> Vec<Hole> {
        let bone = self.skull.sampler(Field::OUTSIDE_MM);
        // A suture needs bone across the rim from it.
        let reach_mm = self.settings.hole_margin_mm + 3.5;
        let has_bone = |hole: &Hole| chart::spiral(200).any(|ray| bone(hole.at + ray * reach_mm) < 0.0);
        self.along(&self.inset(), Purpose::Suture).filter(has_bone).collect()
    }

    /// Negative where drainage holes may lie: clear of any free edge, and within the ring of suture holes.
    fn drained_area(&self) -> Image {
        /// The blank's outline is only known this far in.
        const FROM_OUTLINE_MM: f32 = 6.5;
        let Settings { hole_pitch_mm, hole_margin_mm, rim_holes, style, .. } = *self.settings;
        let has_sutures = rim_holes && style == Style::Inlay;
        let within_ring_mm = if has_sutures { APART * hole_pitch_mm.min(RIM_PITCH_MM) } else { 0.0 };
        let from_outline_mm = hole_margin_mm.min(FROM_OUTLINE_MM);
        self.inset().zip(&self.blank.outline, |inset, outline| (inset + within_ring_mm).max(outline + from_outline_mm))
    }

    /// Places on the sheet in rows and columns at the true pitch. The first lies `phase` pitches from `middle`.
    fn lattice(&self, middle: Point, phase: [f32; 2]) -> Vec<Point> {
        const MOST_IN_A_ROW: usize = 100;
        let site = self.site;
        let pitch_mm = self.settings.hole_pitch_mm;
        let stepped = move |at: Point, step: Vector| {
            let true_mm = (site.point(&site.outer, at + step * pitch_mm) - site.point(&site.outer, at)).norm();
            at + step * pitch_mm * (step.norm() * pitch_mm / true_mm.max(0.1 * pitch_mm))
        };
        let walk = move |from: Point, step: Vector| {
            let places = std::iter::successors(Some(from), move |&at| Some(stepped(at, step)));
            places.take_while(|&at| site.sheet.grid.voxel_at(at).is_some()).take(MOST_IN_A_ROW)
        };
        let both_ways = |through: Point, step: Vector, phase: f32| {
            let first = stepped(through, step * phase);
            walk(first, step).chain(walk(first, -step).skip(1))
        };
        both_ways(middle, Vector::y(), phase[1]).flat_map(|row| both_ways(row, Vector::x(), phase[0])).collect()
    }

    /// A square pattern about the middle of its area. A row or a gap runs through that, whichever fills the area best.
    fn drainage_holes(&self) -> Vec<Hole> {
        let sheet = &self.site.sheet;
        let area = self.drained_area();
        let inside: Vec<Voxel> = sheet.grid.all().voxels().filter(|&pixel| area[pixel] < 0.0).collect();
        let middle = mean(inside.iter().map(|&pixel| sheet.grid.position(pixel)));
        let patterns = [[0.0, 0.0], [0.5, 0.0], [0.0, 0.5], [0.5, 0.5]].map(|phase| {
            let mut places = self.lattice(middle, phase);
            places.retain(|&at| area.interpolate(sheet.pixel_at(at)) < 0.0);
            places
        });
        // A millimetre off centre counts as much as a hole.
        let merit = |places: &Vec<Point>| places.len() as f32 - (mean(places.iter().copied()) - middle).norm();
        let best =
            patterns.into_iter().filter(|places| !places.is_empty()).max_by(|a, b| merit(a).total_cmp(&merit(b)));
        best.into_iter().flatten().map(|place| self.usual_hole(Purpose::Drainage, place)).collect()
    }

    /// Those that the settings ask for.
    fn automatic_holes(&self) -> Vec<Hole> {
        let settings = self.settings;
        let mut proposed = match settings.style {
            _ if !settings.rim_holes => Vec::new(),
            Style::Onlay => self.flange_screws(),
            Style::Inlay => self.suture_holes(),
        };
        if settings.drainage_holes {
            proposed.extend(self.drainage_holes());
        }
        proposed.retain(|hole| self.portion.distance(hole.at) < -FROM_JOINT_MM - hole.diameter_mm / 2.0);
        let for_plates =
            self.portion.plate_holes().map(|at| self.usual_hole(Purpose::Plate, self.site.sheet.flatten(at)));
        let mut holes: Vec<Hole> = Vec::new();
        for hole in for_plates.chain(proposed) {
            if holes.iter().all(|other| other.web_to(&hole) > WEB_MM) && self.has_room(&hole) {
                holes.push(hole);
            }
        }
        holes
    }

    pub fn holes(&self, edits: &[Edit]) -> Vec<Hole> {
        let sheet = &self.site.sheet;
        let mut holes = self.automatic_holes();
        for &edit in edits {
            let diameter_mm = match edit {
                Edit::AddHole { diameter_mm, .. } => diameter_mm.unwrap_or(self.settings.hole_diameter_mm),
                Edit::RemoveHole(_) => self.settings.hole_diameter_mm,
                _ => continue,
            };
            let purpose = if self.site.distance_to(edit.at()) > 0.0 { Purpose::Screw } else { Purpose::Drainage };
            let here = Hole { made_by: Some(edit), ..self.hole(purpose, sheet.flatten(edit.at()), diameter_mm) };
            holes.retain(|hole| hole.web_to(&here) > WEB_MM);
            holes.extend(matches!(edit, Edit::AddHole { .. }).then_some(here));
        }
        // A tab always has its screw.
        let screw = |tab: &Tab| Hole {
            made_by: Some(tab.edit),
            ..self.hole(Purpose::Screw, sheet.flatten(tab.screw), tab.diameter_mm)
        };
        self.tabs.iter().map(screw).chain(holes).collect()
    }
}
