//! Fixation tabs, which reach from a part over the rim and are screwed to the bone.

use super::contour::smoothstep;
use super::outline::{Blank, over_bone};
use super::site::Site;
use super::{Edit, Settings, Style};
use crate::region::sheet::{Image, level_lines};
use crate::volume::{Point, Volume, distance_to_segment};

pub const THICKNESS_MM: f32 = 1.2;
/// From the edge of the missing bone to a tab's screw, and to its root on the part.
const SCREW_MM: f32 = 6.0;
const ROOT_MM: f32 = 5.0;
/// A tab is at least this much wider than its screw's hole.
const WEBS_MM: f32 = 3.0;

/// Its points lie on the outer contour.
#[derive(Debug, Clone, Copy)]
pub struct Tab {
    pub root: Point,
    pub screw: Point,
    pub width_mm: f32,
    /// Of the screw's hole.
    pub diameter_mm: f32,
    pub edit: Edit,
}

/// The lines round a region on which tabs start, cross the rim and end.
pub struct Tracks {
    roots: Vec<Point>,
    rim: Vec<Point>,
    screws: Vec<Point>,
}

fn nearest(points: &[Point], to: Point) -> Option<Point> {
    points.iter().copied().min_by(|a, b| (a - to).norm().total_cmp(&(b - to).norm()))
}

impl Tracks {
    pub fn of(site: &Site) -> Self {
        let line = |distance: &Image, mm: f32| {
            let shifted = Volume::from_voxels(distance.grid, |pixel| site.on_vault(distance, pixel) - mm);
            level_lines(&shifted).into_iter().flatten().map(|at| site.point(&site.outer, at)).collect()
        };
        Self {
            roots: line(&site.opening, -ROOT_MM),
            rim: line(&site.missing, 0.0),
            screws: line(&site.missing, SCREW_MM),
        }
    }

    pub fn tab(&self, edit: Edit, settings: &Settings) -> Option<Tab> {
        let Edit::Tab { at, width_mm, diameter_mm } = edit else { return None };
        let screw = nearest(&self.screws, nearest(&self.rim, at)?)?;
        let diameter_mm = diameter_mm.unwrap_or(settings.hole_diameter_mm);
        // A part that is too narrow to have a line of roots has them on its rim.
        let root = nearest(&self.roots, screw).or(nearest(&self.rim, screw))?;
        Some(Tab { root, screw, width_mm: width_mm.max(diameter_mm + WEBS_MM), diameter_mm, edit })
    }
}

pub fn tabs(site: &Site, settings: &Settings, edits: &[Edit]) -> Vec<Tab> {
    if !edits.iter().any(|edit| matches!(edit, Edit::Tab { .. })) {
        return Vec::new();
    }
    let tracks = Tracks::of(site);
    edits.iter().filter_map(|&edit| tracks.tab(edit, settings)).collect()
}

/// A part's tabs as solids. On an inlay the outer face swells up to each, so that it has no step for the scalp to feel.
pub struct Solids<'a> {
    site: &'a Site,
    blank: &'a Blank,
    tabs: &'a [Tab],
    /// How far a tab would stand over the part's face. `None` on an onlay, whose tabs continue its flange.
    rise: Option<Image>,
}

fn rise(site: &Site, settings: &Settings) -> Image {
    /// Where the ramp starts and ends, from the edge of the opening.
    const RAMP_MM: [f32; 2] = [-8.5, -1.0];
    // Where the bone slopes, a clearance that is wider than usual takes as much off the tab's under side.
    let wider_mm = (settings.clearance_mm - Settings::default().clearance_mm).max(0.0);
    let thickness_mm = THICKNESS_MM.max(1.3 * settings.least_edge_mm) + wider_mm;
    let on_bone = over_bone(site);
    Volume::from_voxels(on_bone.grid, |pixel| {
        let [start, end] = RAMP_MM;
        let risen = smoothstep((site.on_vault(&site.opening, pixel) - start) / (end - start));
        (on_bone[pixel] + thickness_mm - site.outer[pixel]) * risen
    })
}

impl Tab {
    /// Negative within it, for a point of the contour.
    fn beside(&self, point: Point) -> f32 {
        distance_to_segment([self.root, self.screw], point) - self.width_mm / 2.0
    }

    /// How much of its rise the part's face has at a point of the contour: all under it, and none towards its root.
    fn swell(&self, point: Point) -> f32 {
        const SHOULDER_MM: f32 = 4.0;
        let along_mm = (point - self.root).dot(&(self.screw - self.root).normalize());
        smoothstep(1.0 - self.beside(point) / SHOULDER_MM)
            * smoothstep((along_mm + SHOULDER_MM) / (SHOULDER_MM + ROOT_MM))
    }
}

impl<'a> Solids<'a> {
    pub fn new(site: &'a Site, blank: &'a Blank, settings: &Settings, tabs: &'a [Tab]) -> Option<Self> {
        let rise = || (settings.style == Style::Inlay).then(|| rise(site, settings));
        (!tabs.is_empty()).then(|| Self { site, blank, tabs, rise: rise() })
    }

    /// The distance to the part with its tabs, from how far a point lies above, below and beyond the part alone.
    pub fn joined(&self, point: Point, [above, below, beyond]: [f32; 3]) -> f32 {
        /// A tab reaches this far down into an inlay, and the bone trims it where it lies on that.
        const SUNK_MM: f32 = 0.5;
        /// The swelling dies away over this much of the part's edge, so that it lays no lip on the bone.
        const EDGE_MM: f32 = 4.0;
        let Self { site, blank, .. } = self;
        let on_contour = site.on_contour(point);
        let beside = self.tabs.iter().map(|tab| tab.beside(on_contour)).fold(f32::MAX, f32::min);
        let Some(rise) = &self.rise else { return above.max(below).max(beyond.min(beside)) };
        let swell = self.tabs.iter().map(|tab| tab.swell(on_contour)).fold(0.0, f32::max);
        let rise_mm = swell * site.sheet.value(rise, point);
        let over_face_mm = (point - site.sheet.centre).norm() - site.sheet.value(&blank.top, point);
        let tab = beside.max(over_face_mm - rise_mm).max(-over_face_mm - SUNK_MM);
        let within_edge = smoothstep(site.sheet.value(&site.from_rim, point) / EDGE_MM);
        (above - rise_mm * within_edge).max(below).max(beyond).min(tab)
    }
}
