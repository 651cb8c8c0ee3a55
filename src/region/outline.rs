//! A smooth closed curve, and the few points through which the user shapes it.

use super::RegionError;
use crate::complete::{Pose, Side};
use crate::volume::{Point, Vector, distance_to_segment, frame_around};

/// How far a fitted curve may stray from the line that it stands for.
const FIT_MM: f32 = 0.5;
/// Fitted points lie no closer than this, so that each can be grabbed.
const LEAST_SPACING_MM: f32 = 2.5;
/// Nor further apart than this, so that moving one changes only the rim beside it.
const MOST_SPACING_MM: f32 = 22.0;
/// Points closer than this are one: a double click, or a file that repeats its first point.
const SAME_MM: f32 = 0.05;
/// The step at which a curve is sampled where only its course matters.
const ROUGH_STEP_MM: f32 = 3.0;

/// A centripetal Catmull-Rom spline, which has no loops or cusps between its points.
#[derive(Debug, Clone, PartialEq)]
pub struct Outline {
    points: Vec<Point>,
}

/// The slope at `here` of the spline through three points, by its own parameter.
fn tangent(before: Point, here: Point, after: Point) -> Vector {
    let arriving = (here - before).norm().sqrt().max(1e-3);
    let leaving = (after - here).norm().sqrt().max(1e-3);
    (here - before) / arriving - (after - before) / (arriving + leaving) + (after - here) / leaving
}

/// Whether two short arcs cross, as seen from the origin.
fn arcs_cross([a, b]: [Vector; 2], [c, d]: [Vector; 2]) -> bool {
    let straddles = |normal: Vector, ends: [Vector; 2]| (normal.dot(&ends[0]) < 0.0) != (normal.dot(&ends[1]) < 0.0);
    let same_side_of_head = (a + b).dot(&(c + d)) > 0.0;
    same_side_of_head && straddles(a.cross(&(b - a)), [c, d]) && straddles(c.cross(&(d - c)), [a, b])
}

/// The sides of a closed polygon, as seen from `centre`.
fn arcs(corners: &[Point], centre: Point) -> Vec<[Vector; 2]> {
    let next = corners.iter().cycle().skip(1);
    corners.iter().zip(next).map(|(from, to)| [from - centre, to - centre]).collect()
}

fn crosses_itself(corners: &[Point], centre: Point) -> bool {
    let arcs = arcs(corners, centre);
    let crosses_a_later_one = |(index, &arc): (usize, &[Vector; 2])| {
        // Neighbours share a corner, and the last side is the first one's neighbour.
        let end = arcs.len() - usize::from(index == 0);
        arcs[..end].iter().skip(index + 2).any(|&other| arcs_cross(arc, other))
    };
    arcs.iter().enumerate().any(crosses_a_later_one)
}

/// Reverses stretches of a closed tour for as long as that shortens it.
fn shorten(tour: &mut [Point]) {
    let count = tour.len();
    let mut improved = true;
    while std::mem::take(&mut improved) {
        for (first, last) in (1..count).flat_map(|first| (first + 1..count).map(move |last| (first, last))) {
            let before = tour[first - 1];
            let after = tour[(last + 1) % count];
            let now_mm = (tour[first] - before).norm() + (after - tour[last]).norm();
            let reversed_mm = (tour[last] - before).norm() + (after - tour[first]).norm();
            if reversed_mm < now_mm - SAME_MM {
                tour[first..=last].reverse();
                improved = true;
            }
        }
    }
}

impl Outline {
    /// Several times what a curve drawn by hand, or resampled every millimetre, has.
    pub const MOST_POINTS: usize = 2000;
    /// No scanner's table reaches this far.
    const FURTHEST_MM: f32 = 1e4;
    /// Ten times the way round a head.
    const LONGEST_MM: f32 = 6000.0;

    pub fn new(mut points: Vec<Point>) -> Result<Self, RegionError> {
        points.dedup_by(|a, b| (*a - *b).norm() < SAME_MM);
        if points.len() > 1 && (points[0] - points[points.len() - 1]).norm() < SAME_MM {
            points.pop();
        }
        let are_placed = points.iter().all(|point| point.coords.norm() < Self::FURTHEST_MM);
        let length_mm: f32 = points.windows(2).map(|pair| (pair[1] - pair[0]).norm()).sum();
        if are_placed && length_mm < Self::LONGEST_MM && (3..=Self::MOST_POINTS).contains(&points.len()) {
            Ok(Self { points })
        } else {
            Err(RegionError::Points)
        }
    }

    /// Through points that were clicked round a region or, from slice to slice, to and fro across it.
    pub fn through_clicks(mut points: Vec<Point>, centre: Point) -> Result<Self, RegionError> {
        if crosses_itself(&points, centre) {
            shorten(&mut points);
        }
        Self::new(points)
    }

    /// With few points, close to a closed line that is given densely.
    pub fn fitting(line: &[Point]) -> Result<Self, RegionError> {
        const FIRST_POINTS: usize = 6;
        if line.len() < FIRST_POINTS {
            return Err(RegionError::TooSmall);
        }
        let mut chosen: Vec<usize> = (0..FIRST_POINTS).map(|n| n * line.len() / FIRST_POINTS).collect();
        loop {
            let outline = Self { points: chosen.iter().map(|&index| line[index]).collect() };
            let middle_if_poor = |span: usize| {
                let end = chosen.get(span + 1).copied().unwrap_or(line.len());
                let stretch = &line[chosen[span]..end];
                outline.fits_poorly(span, stretch).then_some(chosen[span] + stretch.len() / 2)
            };
            let more: Vec<usize> = (0..chosen.len()).filter_map(middle_if_poor).collect();
            if more.is_empty() {
                return Self::new(outline.points);
            }
            chosen.extend(more);
            chosen.sort_unstable();
        }
    }

    fn fits_poorly(&self, span: usize, stretch: &[Point]) -> bool {
        let length_mm: f32 = stretch.windows(2).map(|pair| (pair[1] - pair[0]).norm()).sum();
        let strays = |&point: &Point| self.distance_to_span(span, point) > FIT_MM;
        let can_be_halved = stretch.len() > 2 && length_mm > 2.0 * LEAST_SPACING_MM;
        can_be_halved && (length_mm > MOST_SPACING_MM || stretch.iter().any(strays))
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The curve from one point up to the next, about every `step_mm`.
    fn span(&self, span: usize, step_mm: f32) -> impl Iterator<Item = Point> + use<> {
        let count = self.points.len();
        let [before, from, to, after] = [count - 1, 0, 1, 2].map(|offset| self.points[(span + offset) % count]);
        let length_mm = (to - from).norm();
        let leaving = tangent(before, from, to) * length_mm.sqrt();
        let arriving = tangent(from, to, after) * length_mm.sqrt();
        let steps = ((length_mm / step_mm).ceil() as usize).max(1);
        (0..steps).map(move |step| {
            let t = step as f32 / steps as f32;
            from + (to - from) * (t * t * (3.0 - 2.0 * t)) + (leaving * (1.0 - t) - arriving * t) * (t * (1.0 - t))
        })
    }

    fn distance_to_span(&self, span: usize, point: Point) -> f32 {
        let end = self.points[(span + 1) % self.points.len()];
        let line: Vec<Point> = self.span(span, 1.0).chain([end]).collect();
        line.windows(2).map(|pair| distance_to_segment([pair[0], pair[1]], point)).fold(f32::MAX, f32::min)
    }

    /// Once round, about every `step_mm`.
    pub fn curve(&self, step_mm: f32) -> Vec<Point> {
        (0..self.points.len()).flat_map(|span| self.span(span, step_mm)).collect()
    }

    pub fn with_point_moved(&self, index: usize, to: Point) -> Result<Self, RegionError> {
        let mut points = self.points.clone();
        points[index] = to;
        Self::new(points)
    }

    /// With one more point, in the span that is nearest to it.
    pub fn with_point(&self, point: Point) -> Result<Self, RegionError> {
        let distances = (0..self.points.len()).map(|span| (span, self.distance_to_span(span, point)));
        let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(span, _)| span);
        let mut points = self.points.clone();
        points.insert(nearest + 1, point);
        Self::new(points)
    }

    pub fn without_point(&self, index: usize) -> Result<Self, RegionError> {
        let mut points = self.points.clone();
        points.remove(index);
        Self::new(points)
    }

    pub(super) fn crosses_itself(&self, centre: Point) -> bool {
        crosses_itself(&self.curve(ROUGH_STEP_MM), centre)
    }

    /// The curve's sides, as unit vectors from the vault's centre.
    fn unit_arcs(&self, pose: &Pose) -> Vec<[Vector; 2]> {
        let arcs = arcs(&self.curve(ROUGH_STEP_MM), pose.centre());
        arcs.into_iter().map(|arc| arc.map(|end| end.normalize())).collect()
    }

    /// The unit direction from the vault's centre through the middle of the region.
    ///
    /// A curve has two sides. The region is the smaller, or the upper where the curve all but halves the head.
    pub fn axis(&self, pose: &Pose) -> Vector {
        const NEARLY_HALVES: f32 = 0.35;
        let arcs = self.unit_arcs(pose);
        let length: f32 = arcs.iter().map(|[from, to]| (to - from).norm()).sum();
        let mean = arcs.iter().map(|[from, to]| from * (to - from).norm()).sum::<Vector>() / length;
        if mean.norm() > NEARLY_HALVES {
            return mean.normalize();
        }
        let normal: Vector = arcs.iter().map(|[from, to]| from.cross(to)).sum();
        (normal * normal.dot(&pose.up()).signum()).try_normalize(1e-6).unwrap_or(pose.up())
    }

    /// As seen from the vault's centre, at the points' mean distance from it.
    pub fn area_mm2(&self, pose: &Pose) -> f32 {
        let axis = self.axis(pose);
        let solid_angle = |[from, to]: &[Vector; 2]| {
            2.0 * axis.dot(&from.cross(to)).atan2(1.0 + axis.dot(from) + axis.dot(to) + from.dot(to))
        };
        self.unit_arcs(pose).iter().map(solid_angle).sum::<f32>().abs() * self.mean_radius_mm(pose).powi(2)
    }

    fn mean_radius_mm(&self, pose: &Pose) -> f32 {
        self.points.iter().map(|point| (point - pose.centre()).norm()).sum::<f32>() / self.points.len() as f32
    }

    /// On the region's axis, about where the vault is.
    pub fn middle(&self, pose: &Pose) -> Point {
        pose.centre() + self.axis(pose) * self.mean_radius_mm(pose)
    }

    pub fn side(&self, pose: &Pose) -> Side {
        const RINGS: usize = 8;
        let axis = self.axis(pose);
        // Rings between the axis and the curve that each stand for the same area.
        let shares = (0..RINGS).map(|ring| ((ring as f32 + 0.5) / RINGS as f32).sqrt());
        let across = |[ray, _]: [Vector; 2]| shares.clone().map(move |share| pose.centre() + axis.lerp(&ray, share));
        Side::of(&self.unit_arcs(pose).into_iter().flat_map(across).collect::<Vec<_>>(), pose)
    }

    /// Whether a point's ray lies in the region.
    pub fn encloses(&self, point: Point, pose: &Pose) -> bool {
        let ray = (point - pose.centre()).normalize();
        let outside = -self.axis(pose);
        // The way from the ray to the far side of the head is taken in two arcs, so that each is short enough.
        let halfway = (ray + outside).try_normalize(1e-3).unwrap_or(frame_around(ray).column(0).into());
        let arcs = self.unit_arcs(pose);
        let crossings = |way: [Vector; 2]| arcs.iter().filter(|&&arc| arcs_cross(arc, way)).count();
        (crossings([ray, halfway]) + crossings([halfway, outside])) % 2 == 1
    }

    pub fn overlaps(&self, other: &Self, pose: &Pose) -> bool {
        let others = other.unit_arcs(pose);
        let cross = self.unit_arcs(pose).iter().any(|&arc| others.iter().any(|&other| arcs_cross(arc, other)));
        cross || self.encloses(other.just_inside(pose), pose) || other.encloses(self.just_inside(pose), pose)
    }

    /// A point of the region, a millimetre from the curve's first.
    pub fn just_inside(&self, pose: &Pose) -> Point {
        let first = self.points[0];
        let along = tangent(self.points[self.points.len() - 1], first, self.points[1]);
        let across = along.cross(&(first - pose.centre())).normalize();
        if self.encloses(first + across, pose) { first + across } else { first - across }
    }
}
