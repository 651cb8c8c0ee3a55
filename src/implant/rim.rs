//! Walks round a part's edge, and measures the gap and the step there on the two meshes.

use nalgebra::{Matrix4, Vector4};
use rayon::prelude::*;

use super::measures::Inspection;
use super::{Edit, Hole, Style};
use crate::region::sheet;
use crate::volume::{Field, Point, Vector, Volume};

/// An edge with no bone this near is free.
const FREE_MM: f32 = 3.0;
const STATION_MM: f32 = 1.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RimPoint {
    /// On the outer contour, where the part ends.
    pub at: Point,
    /// Along the surface, away from the part.
    pub outward: Vector,
    pub normal: Vector,
    /// The length of rim that this point stands for.
    pub length_mm: f32,
    /// From the seating face to the bone. `None` on a free edge.
    pub gap_mm: Option<f32>,
    /// How far the part stands above the healthy contour beyond any taper.
    pub step_mm: Option<f32>,
}

/// Its gap and its step.
impl std::fmt::Display for RimPoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.gap_mm {
            Some(mm) => write!(formatter, "gap {mm:.1} mm")?,
            None => write!(formatter, "free edge")?,
        }
        self.step_mm.map_or(Ok(()), |mm| write!(formatter, ", step {mm:+.1} mm"))
    }
}

impl Inspection<'_> {
    /// Fits one parabola to the part inside the rim and to the bone outside it, and gives the jump between them.
    fn step(&self, at: Point, outward: Vector, normal: Vector) -> Option<f32> {
        let height = |tree: &crate::mesh::Tree, along: f32| {
            Some(6.0 - tree.cast(at + outward * along + normal * 6.0, -normal, 14.0)?.distance_mm)
        };
        let healthy = (0..24)
            .map(|step| step as f32 / 2.0)
            .find(|&along| self.site.distance_to(at + outward * along) > super::site::TAPER_MM - 1.0)?
            .max(1.0);
        let on_part =
            [1.5, 2.5, 3.5, 4.5, 7.5].map(|inward| height(self.fit.part, -inward).map(|mm| (-inward, 1.0, mm)));
        let on_bone = [0.0, 1.0, 2.0, 3.0, 6.0]
            .map(|more| height(self.fit.bone, healthy + more).map(|mm| (healthy + more, 0.0, mm)));
        // A ray that falls into a hole or a pit says nothing of the contour.
        let on_contour = |&(along, _, mm): &(f32, f32, f32)| {
            let point = at + outward * along + normal * mm;
            ((point - self.site.sheet.centre).norm() - self.site.sheet.value(&self.blank.top, point)).abs() < 2.0
        };
        let [on_part, on_bone] =
            [on_part, on_bone].map(|heights| heights.into_iter().flatten().filter(on_contour).collect::<Vec<_>>());
        // So short a run of points would trade curvature against the jump, so the contour's own curvature guides it.
        let contour = |along: f32| {
            (self.site.point(&self.blank.top, self.site.sheet.flatten(at + outward * along)) - at).dot(&normal)
        };
        let bend = (contour(-8.0) + contour(8.0)) / 128.0;
        let (mut matrix, mut moments) =
            (Matrix4::from_diagonal(&Vector4::new(0.0, 0.0, 400.0, 0.0)), Vector4::new(0.0, 0.0, 400.0 * bend, 0.0));
        for &(along, is_part, mm) in on_part.iter().chain(&on_bone) {
            let row = Vector4::new(1.0, along, along * along, is_part);
            (matrix, moments) = (matrix + row * row.transpose(), moments + row * mm);
        }
        (on_part.len() >= 3 && on_bone.len() >= 3).then(|| Some(matrix.cholesky()?.solve(&moments)[3])).flatten()
    }

    /// A tab stands on the bone, and its height is no step in the contour.
    fn is_at_a_tab(&self, at: Point) -> bool {
        /// From a tab's screw to where its shoulders have died away.
        const REACH_MM: f32 = 11.0;
        let is_near = |hole: &Hole| matches!(hole.made_by, Some(Edit::Tab { width_mm, .. }) if (hole.at - at).norm() < REACH_MM + width_mm / 2.0);
        self.holes.iter().any(is_near)
    }

    /// The least distance to bone from the face that lies under a rim point.
    fn gap(&self, at: Point, outward: Vector) -> Option<f32> {
        let (centre, sheet) = (self.site.sheet.centre, &self.site.sheet);
        let (top, bottom, ray) =
            (sheet.value(&self.blank.top, at), sheet.value(&self.blank.bottom, at), (at - centre).normalize());
        let probes = match self.settings.style {
            Style::Inlay => [0.2, 0.35, 0.5, 0.65, 0.8].map(|share| centre + ray * (top + (bottom - top) * share)),
            Style::Onlay => [1.0, 2.0, 3.0, 4.0, 5.0].map(|inward| centre + ray * (bottom - 0.5) - outward * inward),
        };
        let mut gaps: Vec<f32> = probes
            .iter()
            .filter_map(|&probe| {
                Some(self.fit.bone.closest(self.fit.part.closest(probe, 8.0)?.point, FREE_MM)?.distance_mm)
            })
            .collect();
        gaps.sort_by(f32::total_cmp);
        (gaps.len() >= 2).then(|| gaps[gaps.len() / 2])
    }
}

/// The rim in order round the part. `shape` is the part without its holes.
pub fn survey(inspection: &Inspection, shape: &Field) -> Vec<RimPoint> {
    let (site, blank, solid) = (inspection.site, inspection.blank, shape.sampler(Field::OUTSIDE_MM));
    let least = |at: Point| {
        let (top, bottom) = (site.point(&blank.top, at), site.point(&blank.bottom, at));
        [0.15, 0.3, 0.5].iter().map(|&share| solid(top.lerp(&bottom, share))).fold(0.6, f32::min).max(-0.6)
    };
    let footprint = Volume::from_fn(site.sheet.grid, least).redistanced(4.0);
    let line = sheet::level_line(&footprint);
    let places = sheet::evenly(&line, (sheet::length_mm(&line) / STATION_MM) as usize, 0.0);
    let smooth = footprint.blurred(1.5);
    let station = |index: usize| {
        let place = places[index];
        let (at, normal) = (site.point(&blank.top, place), site.normal(&blank.top, place));
        let slope = sheet::gradient(&smooth, site.sheet.pixel(at)).try_normalize(1e-6)?;
        let ahead = site.point(&blank.top, place + slope.push(0.0)) - at;
        let outward = (ahead - normal * ahead.dot(&normal)).normalize();
        let length_mm = (site.point(&blank.top, places[(index + 1) % places.len()]) - at).norm().min(3.0 * STATION_MM);
        let gap_mm = inspection.gap(at, outward);
        let step_mm = gap_mm
            .filter(|_| inspection.settings.style == Style::Inlay && !inspection.is_at_a_tab(at))
            .and_then(|_| inspection.step(at, outward, normal));
        Some(RimPoint { at, outward, normal, length_mm, gap_mm, step_mm })
    };
    (0..places.len()).into_par_iter().filter_map(station).collect()
}
