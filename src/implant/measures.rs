//! Measures a part's mesh, as it is written, against the host's mesh, as that is written.

use rayon::prelude::*;

use super::fit::{self, Fit};
use super::outline::Blank;
use super::site::{Site, TAPER_MM};
use super::soundness::Verdict;
use super::{Hole, RimPoint, Settings};
use crate::complete::chart;
use crate::mesh::{area_normal, middle};
use crate::volume::{Field, Point, Vector};

/// A part that sinks further than this before it meets bone has no seat.
const SEAT_MM: f32 = 3.0;
/// The colour maps show distances up to this.
const MAP_MM: f32 = 10.0;
/// They reach this far past the blank, as a brow does.
const BEYOND_OUTLINE_MM: f32 = 6.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    pub least: f32,
    pub median: f32,
    pub p95: f32,
    pub most: f32,
}

impl Spread {
    /// Of values that each have a weight, such as an area.
    fn of(weighted: impl IntoIterator<Item = (f32, f32)>) -> Option<Self> {
        let mut values: Vec<(f32, f32)> = weighted.into_iter().filter(|(value, _)| value.is_finite()).collect();
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (total, least, most) =
            (values.iter().map(|(_, weight)| weight).sum::<f32>(), values.first()?.0, values.last()?.0);
        let at = |share: f32| {
            let mut running = values
                .iter()
                .scan(0.0, |sum, &(value, weight)| Some((value, std::mem::replace(sum, *sum + weight) + weight)));
            running.find(|&(_, sum)| sum >= share * total).map_or(most, |found| found.0)
        };
        Some(Self { least, median: at(0.5), p95: at(0.95), most })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Measures {
    pub volume_mm3: f32,
    /// Along the part's longest side, across that, and along the way out.
    pub size_mm: [f32; 3],
    /// The median from the outer face, along its normal.
    pub thickness_mm: f32,
    /// The same over all the outer face, and where no bone lies beneath.
    pub thickness_spread_mm: Option<Spread>,
    pub thickness_over_opening_mm: Option<Spread>,
    pub gap_mm: Option<Spread>,
    /// Up or down.
    pub step_mm: Option<Spread>,
    pub free_edge_mm: f32,
    /// Where the gap is widest.
    pub widest_gap_lps: Option<Point>,
    /// How far the part sinks from its planned place before it meets bone. `None` where it has no seat.
    pub travel_to_seat_mm: Option<f32>,
    /// Of the region, less what was trimmed.
    pub share_of_opening_covered: f32,
    /// How far the inner face reaches past the inner table, and where. Negative where it stays within the wall.
    pub intrusion: Option<(f32, Point)>,
    /// Half the width of the 90% band of the predicted contour.
    pub uncertainty_mm: Option<Spread>,
    /// The furthest that the contour lies from the model's, where it follows a template.
    pub from_model_mm: Option<f32>,
}

/// A value for each vertex, NaN where there is none.
#[derive(Debug, Clone, Default)]
pub struct SurfaceMaps {
    pub thickness_mm: Vec<f32>,
    pub gap_mm: Vec<f32>,
    pub uncertainty_mm: Vec<f32>,
    /// Positive where the part stands proud of the mirrored healthy side.
    pub from_mirror_mm: Vec<f32>,
}

impl SurfaceMaps {
    /// How far the part lies from the mirrored side on average, if that has bone over most of it.
    pub fn mean_from_mirror_mm(&self) -> Option<f32> {
        let known = || self.from_mirror_mm.iter().filter(|mm| mm.is_finite());
        let count = known().count();
        (2 * count > self.from_mirror_mm.len()).then(|| known().map(|mm| mm.abs()).sum::<f32>() / count as f32)
    }
}

pub struct Inspection<'a> {
    pub fit: Fit<'a>,
    pub site: &'a Site,
    pub blank: &'a Blank,

    pub holes: &'a [Hole],
    pub settings: &'a Settings,
}

impl Inspection<'_> {
    /// From a point of the outer face, inward along its normal. NaN on the other faces.
    fn thickness(&self, point: Point, normal: Vector) -> f32 {
        let sheet = &self.site.sheet;
        let facing = normal.dot(&self.site.normal(&self.blank.top, sheet.flatten(point)));
        let is_on_brow = self.site.distance_to(point) < -TAPER_MM
            && self.site.brow(self.settings.style).is_some_and(|brow| brow.share(sheet, point) > 0.0);
        // A brow leaves the blank's face, to follow the bone.
        let [off_face_mm, least_facing] = if is_on_brow { [1.5, 0.8] } else { [0.1, 0.98] };
        let is_outer = self.blank.distances(sheet, point)[0].abs() < off_face_mm && facing > least_facing;
        let by_hole = || self.holes.iter().any(|hole| (hole.at - point).norm() < hole.diameter_mm / 2.0 + 0.8);
        let hit = (is_outer && !by_hole()).then(|| self.fit.part.cast(point - normal * 0.01, -normal, 30.0)).flatten();
        hit.map_or(f32::NAN, |hit| hit.distance_mm + 0.01)
    }

    fn maps(&self) -> SurfaceMaps {
        let mesh = self.fit.part.mesh();
        let site = self.site;
        let sheet = &site.sheet;
        let bone = self.fit.skull.field.sampler(Field::OUTSIDE_MM);
        let atlas_from_lps = site.pose.atlas_from_lps();
        let each =
            |value: &(dyn Fn(Point) -> f32 + Sync)| mesh.vertices.par_iter().map(|&vertex| value(vertex)).collect();
        let mirror = crate::volume::Volume::from_fn(sheet.grid, |at| {
            if self.blank.outline.interpolate(sheet.pixel_at(at)) > BEYOND_OUTLINE_MM {
                return f32::NAN;
            }
            let (ray, radius) = (
                site.pose.lps_from_atlas * chart::mirrored(atlas_from_lps * sheet.ray(at)),
                sheet.value(&self.blank.top, sheet.centre + sheet.ray(at)),
            );
            chart::wall(|mm| bone(sheet.centre + ray * mm), radius - 25.0, radius + MAP_MM)
                .map_or(f32::NAN, |[_, outer]| radius - outer)
        });
        let through = |vertex: Point| {
            let (normal, top) = (
                site.normal(&self.blank.top, sheet.flatten(vertex)),
                site.point(&self.blank.top, sheet.flatten(vertex)),
            );
            let entry = self.fit.part.cast(top + normal * 3.0, -normal, 12.0);
            entry
                .and_then(|entry| self.fit.part.cast(entry.point - normal * 0.01, -normal, 30.0))
                .map_or(f32::NAN, |exit| exit.distance_mm + 0.01)
        };
        SurfaceMaps {
            thickness_mm: each(&through),
            gap_mm: each(&|vertex| self.fit.bone.closest(vertex, 3.0).map_or(f32::NAN, |hit| hit.distance_mm)),
            uncertainty_mm: each(&|vertex| {
                site.uncertainty.as_ref().map_or(f32::NAN, |band| sheet.value(band, vertex))
            }),
            from_mirror_mm: each(&|vertex| sheet.value(&mirror, vertex)),
        }
    }

    fn size_mm(&self) -> [f32; 3] {
        let vertices = &self.fit.part.mesh().vertices;
        let frame = crate::volume::frame_around(self.fit.removal);
        let extent = |axis: Vector| {
            vertices
                .iter()
                .map(|v| v.coords.dot(&axis))
                .fold([f32::MAX, f32::MIN], |[low, high], at| [low.min(at), high.max(at)])
        };
        let width = |axis: Vector| Some(extent(axis)).map_or(0.0, |[low, high]| high - low);
        let widths: Vec<f32> = (0..36)
            .map(|step| (5.0 * step as f32).to_radians())
            .map(|turn| width(frame * Vector::new(turn.cos(), turn.sin(), 0.0)))
            .collect();
        let longest = (0..36).max_by(|&a, &b| widths[a].total_cmp(&widths[b])).unwrap_or(0);
        [widths[longest], widths[(longest + 18) % 36], width(self.fit.removal)]
    }

    pub fn run(&self, rim: &[RimPoint], verdict: &Verdict) -> (Measures, SurfaceMaps) {
        let mesh = self.fit.part.mesh();
        let site = self.site;
        let faces: Vec<(Point, Vector)> = mesh.faces().map(|face| (middle(face), area_normal(face))).collect();
        let points = fit::samples(mesh);
        let thicknesses: Vec<(f32, f32)> =
            faces.par_iter().map(|&(at, normal)| (self.thickness(at, normal.normalize()), normal.norm())).collect();
        // The thickness is measured along the normal, so a bevel can end it this far inside the opening's outline.
        let over_opening = |face: &(Point, Vector)| {
            site.sheet.value(&site.opening, face.0).max(site.sheet.value(&self.blank.outline, face.0)) < -4.0
        };
        let thickness_spread_mm = Spread::of(thicknesses.iter().copied());
        let along_rim = |value: fn(&RimPoint) -> Option<f32>| {
            Spread::of(rim.iter().filter_map(|point| Some((value(point)?, point.length_mm))))
        };
        let travel = points
            .par_iter()
            .filter_map(|&point| Some(self.fit.bone.cast(point, -self.fit.removal, SEAT_MM)?.distance_mm))
            .min_by(f32::total_cmp);
        let uncertainty =
            |face: &(Point, Vector)| Some((site.sheet.value(site.uncertainty.as_ref()?, face.0), face.1.norm()));
        let measures = Measures {
            volume_mm3: mesh.volume_mm3(),
            size_mm: self.size_mm(),
            thickness_mm: thickness_spread_mm.map_or(0.0, |spread| spread.median),
            thickness_spread_mm,
            thickness_over_opening_mm: Spread::of(
                thicknesses.iter().zip(&faces).filter(|(_, face)| over_opening(face)).map(|(&value, _)| value),
            ),
            gap_mm: along_rim(|point| point.gap_mm),
            step_mm: along_rim(|point| point.step_mm.map(f32::abs)),
            free_edge_mm: rim
                .iter()
                .filter(|point| point.gap_mm.is_none())
                .fold(0.0, |sum, point| sum + point.length_mm),
            widest_gap_lps: rim
                .iter()
                .filter_map(|point| Some((point.gap_mm?, point.at)))
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .map(|widest| widest.1),
            travel_to_seat_mm: travel,
            share_of_opening_covered: verdict.share_covered,
            intrusion: verdict.intrusion,
            uncertainty_mm: Spread::of(faces.iter().filter_map(uncertainty)),
            from_model_mm: site.from_model_mm,
        };
        (measures, self.maps())
    }
}
