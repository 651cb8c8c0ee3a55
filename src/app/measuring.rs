//! Rulers, angles and distances along the skull.

use super::Session;
use super::tools::Tool;
use crate::complete::chart;
use crate::region::sheet;
use crate::volume::{Field, Point, Vector};

#[derive(Debug, Clone, PartialEq)]
pub struct Measurement {
    /// Two ends, three corners, or a line along the bone.
    pub line: Vec<Point>,
    pub is_angle: bool,
    /// The normal of the slice that it was made on. `None` for the 3D view.
    pub slice_normal: Option<Vector>,
}

impl std::fmt::Display for Measurement {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let length_mm = sheet::length_mm(&self.line);
        match self.line[..] {
            [a, corner, b] if self.is_angle => {
                write!(formatter, "{:.1}°", (a - corner).angle(&(b - corner)).to_degrees())
            }
            [_] | [_, _] => write!(formatter, "{length_mm:.1} mm"),
            _ => write!(formatter, "{length_mm:.1} mm along the skull"),
        }
    }
}

impl Measurement {
    /// Whether it lies in the slice through a point, or was made in the 3D view, which has no normal.
    pub fn is_on(&self, slice_normal: Option<Vector>, through: Point) -> bool {
        /// Under half of the thinnest slice.
        const SAME_SLICE_MM: f32 = 0.2;
        match (self.slice_normal, slice_normal) {
            (Some(own), Some(normal)) => {
                own.dot(&normal) > 0.9999 && (self.line[0] - through).dot(&normal).abs() < SAME_SLICE_MM
            }
            (own, normal) => own.is_none() && normal.is_none(),
        }
    }
}

/// As a tape would lie between two points, over a surface that is given by its distance along each ray from `centre`.
///
/// It spans any gap in that surface in a straight line.
fn taped([from, to]: [Point; 2], centre: Point, radius_mm: impl Fn(Vector) -> Option<f32>) -> Vec<Point> {
    /// A tape does not follow anything finer.
    const STEP_MM: f32 = 4.0;
    let [first, last] = [from, to].map(|end| (end - centre).normalize());
    let steps = ((first.angle(&last) * (from - centre).norm() / STEP_MM) as usize).max(2);
    let rays = (0..=steps).map(|step| first.slerp(&last, step as f32 / steps as f32));
    rays.filter_map(|ray| Some(centre + ray * radius_mm(ray)?)).collect()
}

impl Session {
    /// Over the outer table, and over any part in place.
    fn along_skull(&self, ends: [Point; 2]) -> Vec<Point> {
        const RADII_MM: [f32; 2] = [35.0, 125.0];
        let results = &self.case.results;
        let parts = results.parts.iter().flat_map(|parts| parts.iter().filter_map(|(index, _)| parts.implant(index)));
        let skull = results.skull.iter().map(|skull| &skull.segmentation.skull.field);
        let solids: Vec<_> =
            parts.map(|part| &part.blank).chain(skull).map(|solid| solid.sampler(Field::OUTSIDE_MM)).collect();
        let centre = self.case.head.centre;
        let outer_table = |ray: Vector| {
            let solid = |mm: f32| solids.iter().map(|solid| solid(centre + ray * mm)).fold(Field::OUTSIDE_MM, f32::min);
            chart::wall(solid, RADII_MM[0], RADII_MM[1]).map(|[_, outer]| outer)
        };
        taped(ends, centre, outer_table)
    }

    /// What the tool in hand has measured so far.
    pub(super) fn measurement_under_way(&self) -> Option<Measurement> {
        let pen = &self.pen;
        let ends = pen.path.first().zip(pen.path.last()).map(|(&from, &to)| [from, to]).filter(|[from, to]| from != to);
        let (line, slice_normal) = match pen.tool {
            Tool::Ruler => (ends?.to_vec(), pen.slice_normal),
            Tool::Angle => (pen.clicks.clone(), pen.slice_normal),
            // It leaves any slice that misses the head's middle.
            Tool::Tape => (self.along_skull(ends?), None),
            _ => return None,
        };
        (!line.is_empty()).then_some(Measurement { line, is_angle: pen.tool == Tool::Angle, slice_normal })
    }

    /// Ends a drag or a click of a measuring tool.
    pub(super) fn measure(&mut self) {
        const CORNERS: usize = 3;
        if self.pen.tool == Tool::Angle {
            self.pen.clicks.extend(self.pen.path.drain(..).take(1));
            if self.pen.clicks.len() < CORNERS {
                return;
            }
        }
        self.viewing.measurements.extend(self.measurement_under_way());
        self.pen.pick(self.pen.tool);
    }
}
