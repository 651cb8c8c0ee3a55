//! The joints between a part's pieces: straight cuts, with knobs as in a jigsaw and room for plates between those.

use nalgebra::{Matrix3, Rotation3, Unit};

use super::contour::smoothstep;
use super::outline::Blank;
use super::{DesignError, Edit, Site};
use crate::region::sheet;
use crate::volume::{Point, Vector, distance_to_segment};

/// Between the faces of two pieces.
const GAP_MM: f32 = 0.25;
/// A knob's head lies this far into the earlier piece, and its neck starts this far within the later one.
const HEAD_MM: f32 = 6.5;
const ROOT_MM: f32 = 4.0;
const HEAD_RADIUS_MM: f32 = 4.3;
const NECK_RADIUS_MM: f32 = 2.6;
/// From the joint to each hole of a plate.
const PLATE_HOLE_MM: f32 = 6.0;
/// Knobs and plates take turns at no less than this pitch, and stay this far from the rim.
const PITCH_MM: f32 = 13.0;
const FROM_RIM_MM: f32 = 9.0;
const MOST_STATIONS: usize = 7;
/// The walls of a knob run along the later piece's way in. Past this angle to the face they would leave knife edges.
const STEEPEST_DEGREES: f32 = 30.0;

/// A knob of the later piece, in a socket of the earlier one.
#[derive(Debug, Clone, Copy)]
struct Knob {
    root: Point,
    head: Point,
    /// The later piece's way out.
    axis: Vector,
}

impl Knob {
    fn distance(&self, point: Point) -> f32 {
        /// Further along its axis, a knob could only meet another stretch of the part.
        const REACH_MM: f32 = 14.0;
        /// Rounds the corner between the neck and the head.
        const FILLET_MM: f32 = 1.0;
        let flat = |at: Point| at - self.axis * (at - self.head).dot(&self.axis);
        let head = (flat(point) - self.head).norm() - HEAD_RADIUS_MM;
        let neck = distance_to_segment([flat(self.root), self.head], flat(point)) - NECK_RADIUS_MM;
        let fillet = smoothstep(1.0 - (head - neck).abs() / (2.0 * FILLET_MM)) * FILLET_MM / 3.0;
        (head.min(neck) - fillet).max((point - self.head).dot(&self.axis).abs() - REACH_MM)
    }
}

/// A cut in a plane through the vault's centre, so that it is square to the part all along.
#[derive(Debug, Clone)]
pub struct Joint {
    /// On the contour.
    pub middle: Point,
    /// The plane's unit normal, towards the later piece.
    pub across: Vector,
    knobs: Vec<Knob>,
    /// Where a plate crosses it, as the holes in the earlier piece and in the later.
    pub plates: Vec<[Point; 2]>,
}

/// The places on the sheet that a part covers, and the direction in which they spread the most.
fn spread(site: &Site) -> (Vec<Point>, Vector) {
    let places: Vec<Point> = site.footprint.places_within(0.0).collect();
    let middle = places.iter().map(|at| at.coords).sum::<Vector>() / places.len() as f32;
    let scatter: Matrix3<f32> = places.iter().map(|at| at.coords - middle).map(|off| off * off.transpose()).sum();
    let radians = (2.0 * scatter.m12).atan2(scatter.m11 - scatter.m22) / 2.0;
    (places, Vector::new(radians.cos(), radians.sin(), 0.0))
}

impl Joint {
    /// Through the rays of two points. The later piece lies on the side that is `onward`.
    fn through(site: &Site, [from, to]: [Point; 2], onward: Vector) -> Self {
        let centre = site.sheet.centre;
        let normal = (from - centre).cross(&(to - centre)).try_normalize(1e-3).unwrap_or(onward);
        let across = normal * normal.dot(&onward).signum();
        Self { middle: site.on_contour(from.lerp(&to, 0.5)), across, knobs: Vec::new(), plates: Vec::new() }
    }

    /// Across the region's length, between pieces of equal area, unless an edit has moved them. They have no knobs yet.
    pub fn all(site: &Site, pieces: usize, edits: &[Edit]) -> Vec<Self> {
        const HALF_LINE_MM: f32 = 20.0;
        let (mut places, lengthwise) = spread(site);
        places.sort_by(|a, b| a.coords.dot(&lengthwise).total_cmp(&b.coords.dot(&lengthwise)));
        let on_contour = |at: Point| site.point(&site.outer, at);
        let usual = |number: usize| {
            let at = Point::from(lengthwise * places[number * places.len() / pieces].coords.dot(&lengthwise));
            let aside = lengthwise.cross(&Vector::z()) * HALF_LINE_MM;
            Self::through(site, [at - aside, at + aside].map(on_contour), on_contour(at + lengthwise) - on_contour(at))
        };
        let mut joints: Vec<Self> = (1..pieces).map(usual).collect();
        for edit in edits {
            let Edit::Joint { at, through } = *edit else { continue };
            let away_mm = |joint: &Self| joint.side(at.lerp(&through, 0.5)).abs();
            if let Some(nearest) = joints.iter_mut().min_by(|a, b| away_mm(a).total_cmp(&away_mm(b))) {
                *nearest = Self::through(site, [at, through], nearest.across);
            }
        }
        joints
    }

    /// How far a point lies on the later piece's side of the plane.
    fn side(&self, point: Point) -> f32 {
        (point - self.middle).dot(&self.across)
    }

    /// Negative on the later piece's side, knobs and all.
    fn distance(&self, point: Point) -> f32 {
        self.knobs.iter().map(|knob| knob.distance(point)).fold(-self.side(point), f32::min)
    }

    /// Evenly spaced points of the outer face along the joint, an odd number of them.
    fn stations(&self, site: &Site, blank: &Blank) -> Result<Vec<Point>, DesignError> {
        const STEP_RADIANS: f32 = 0.005;
        let centre = site.sheet.centre;
        let axis = Unit::new_normalize(self.across);
        let turned =
            |step: i32| centre + Rotation3::from_axis_angle(&axis, step as f32 * STEP_RADIANS) * (self.middle - centre);
        let is_inside = |point: &Point| {
            let pixel = site.sheet.grid.nearest(site.sheet.pixel(*point));
            pixel.is_some_and(|pixel| site.on_vault(&site.opening, pixel) < -FROM_RIM_MM && blank.outline[pixel] < -7.0)
        };
        let line: Vec<Point> = (-450..450).map(turned).map(|ray| site.on_contour(ray)).collect();
        let longest = line.split(|point| !is_inside(point)).max_by_key(|stretch| stretch.len()).unwrap_or_default();
        let spans = ((sheet::length_mm(longest) / PITCH_MM) as usize / 2 * 2).min(MOST_STATIONS - 1);
        let station = |index: usize| longest[index * (longest.len() - 1) / spans];
        (spans > 0).then(|| (0..=spans).map(station).collect()).ok_or(DesignError::JointTooShort)
    }

    /// Gives it its knobs and plates. Returns the direction nearest to `wanted` along which the later piece comes out of it.
    pub fn interlock(&mut self, site: &Site, blank: &Blank, wanted: Vector) -> Result<Vector, DesignError> {
        /// The later piece leans at least this much away from the joint, so that it does not scrape along it.
        const LEAST_LEAN: f32 = 0.02;
        let stations = self.stations(site, blank)?;
        let normal = |at: Point| site.normal(&blank.top, site.sheet.flatten(at));
        let middle = stations.len() / 2;
        let square = normal(stations[middle]);
        let upright = square.slerp(&wanted, (STEEPEST_DEGREES.to_radians() / square.angle(&wanted)).min(1.0));
        let axis = (upright + self.across * (LEAST_LEAN - upright.dot(&self.across)).max(0.0)).normalize();

        self.middle = stations[middle];
        for (index, &station) in stations.iter().enumerate() {
            let beside = |mm: f32| site.on_contour(station + self.across * mm);
            let is_gentle = normal(station).angle(&axis).to_degrees() < STEEPEST_DEGREES + 8.0;
            if index == middle || (index % 2 == middle % 2 && is_gentle) {
                self.knobs.push(Knob { root: beside(ROOT_MM), head: beside(-HEAD_MM), axis });
            } else {
                self.plates.push([-PLATE_HOLE_MM, PLATE_HOLE_MM].map(beside));
            }
        }
        Ok(axis)
    }
}

/// The share of a part that one of its pieces has.
#[derive(Clone, Copy)]
pub struct Portion<'a> {
    /// All of the part's, in order.
    pub joints: &'a [Joint],
    /// How many pieces go in before it.
    pub index: usize,
}

impl Portion<'_> {
    pub const WHOLE: Self = Self { joints: &[], index: 0 };

    pub fn is_whole(&self) -> bool {
        self.joints.is_empty()
    }

    /// To its joints, and negative within it.
    #[inline]
    pub fn distance(&self, point: Point) -> f32 {
        let past_earlier = self.joints[..self.index].iter().map(|joint| joint.distance(point));
        let before_next = self.joints.get(self.index).map(|joint| -joint.distance(point));
        past_earlier.chain(before_next).fold(f32::MIN, f32::max) + GAP_MM / 2.0
    }

    /// Whether a point is its own. One in the gap of a joint belongs to a piece too.
    pub fn owns(&self, point: Point) -> bool {
        self.distance(point) < GAP_MM / 2.0
    }

    pub fn is_at_a_joint(&self, point: Point) -> bool {
        /// As far as a joint's faces lean.
        const NEAR_MM: f32 = 3.0;
        self.distance(point) > -NEAR_MM
    }

    pub fn plate_holes(&self) -> impl Iterator<Item = Point> {
        let holes = self.joints.iter().flat_map(|joint| joint.plates.as_flattened()).copied();
        holes.filter(|&at| self.distance(at) < 0.0)
    }
}
