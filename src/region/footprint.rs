//! An outline as an image of signed distances, from which it can be measured, grown and cut back.

use super::sheet::{self, Image, Sheet};
use super::{Outline, RegionError};
use crate::complete::{Pose, chart};
use crate::segment::Skull;
use crate::volume::{Field, Point, Vector, Volume};

/// Distances are true this far from the outline: past the widest margin, flange and guide.
const REACH_MM: f32 = 32.0;
/// The corners that a change of the outline leaves are rounded by a blur this wide.
const FAIRING_MM: f32 = 2.0;

#[derive(Debug, Clone)]
pub struct Footprint {
    pub outline: Outline,
    pub sheet: Sheet,
    /// Negative inside, in the sheet's millimetres.
    pub distance: Image,
}

impl Footprint {
    /// A burr hole is three times this.
    pub const LEAST_MM2: f32 = 50.0;
    pub const MOST_MARGIN_MM: f32 = 25.0;

    pub fn of(outline: &Outline, pose: &Pose) -> Result<Self, RegionError> {
        const NEAREST_VAULT_MM: f32 = 30.0;
        const FURTHEST_VAULT_MM: f32 = 130.0;
        let curve = outline.curve(sheet::PIXEL_MM);
        let off_vault = |point: &Point| {
            let radius = (point - pose.centre()).norm();
            (radius - FURTHEST_VAULT_MM * pose.scale).max(NEAREST_VAULT_MM * pose.scale - radius) > 0.0
        };
        if let Some(point) = curve.iter().find(|point| off_vault(point)) {
            return Err(RegionError::OffVault(((point - pose.centre()).norm() - chart::SPHERE_MM * pose.scale).abs()));
        }
        if outline.crosses_itself(pose.centre()) {
            return Err(RegionError::Crosses);
        } else if outline.area_mm2(pose) < Self::LEAST_MM2 {
            return Err(RegionError::TooSmall);
        }
        let sheet = Sheet::facing(pose, outline.axis(pose), &curve, REACH_MM);
        Ok(Self { outline: outline.clone(), distance: sheet.distance_to_loop(&curve, REACH_MM), sheet })
    }

    /// How far a point lies from the outline's rays, at its own depth. Negative within them.
    #[inline]
    pub fn distance_to(&self, point: Point) -> f32 {
        let at = self.sheet.flatten(point);
        let on_sheet = self.distance.interpolate_or(self.sheet.pixel_at(at), f32::INFINITY);
        on_sheet * self.sheet.scale(at, (point - self.sheet.centre).norm())
    }

    /// The places on the sheet that lie inside.
    pub(super) fn places(&self) -> impl Iterator<Item = Point> {
        self.places_within(0.0)
    }

    /// Those that lie at least `margin_mm` inside.
    pub fn places_within(&self, margin_mm: f32) -> impl Iterator<Item = Point> {
        let grid = self.sheet.grid;
        let places = grid.all().voxels().map(move |pixel| (self.distance[pixel], grid.position(pixel)));
        places.filter(move |&(mm, at)| mm < -margin_mm * self.sheet.stretch(at)).map(|(_, at)| at)
    }

    /// The place that is furthest from the outline, on the sheet.
    pub(super) fn middle(&self) -> Point {
        // Far inside, the distance levels off, and the nearest place to the sheet's own middle wins.
        let depth = |at: &Point| self.distance.interpolate(self.sheet.pixel_at(*at)) + at.coords.norm() / 100.0;
        self.places().min_by(|a, b| depth(a).total_cmp(&depth(b))).unwrap_or_default()
    }

    /// The outline moved outward by `margin_mm`, or inward where that is negative.
    pub fn grown(&self, margin_mm: f32, skull: &Skull) -> Result<Outline, RegionError> {
        let radii = self.radii(skull);
        let moved = Volume::from_voxels(self.sheet.grid, |pixel| {
            let scale = self.sheet.scale(self.sheet.grid.position(pixel), radii[pixel]);
            // Where the vault slopes to the rays, a step along it crosses fewer of them.
            let slope = sheet::gradient(&radii, Point::from(pixel.map(|i| i as f32)));
            let across = sheet::gradient(&self.distance, Point::from(pixel.map(|i| i as f32)));
            self.distance[pixel] * scale.hypot(slope.dot(&across)) - margin_mm
        });
        outline_of(&self.sheet, &moved, &radii)
    }

    /// The larger of the two sides into which a line parts the region.
    pub fn cut_back(&self, line: &[Point], skull: &Skull) -> Result<Outline, RegionError> {
        /// Wide enough to part the pixels on its two sides.
        const SLIT_MM: f32 = 0.7;
        let to_line = self.sheet.distance_to_line(line, 2.0 * SLIT_MM);
        let sides = sheet::parts(&self.distance.zip(&to_line, |inside, line| inside < 0.0 && line > SLIT_MM));
        let [larger, _, ..] = &sides[..] else { return Err(RegionError::LineMisses) };
        let kept = sheet::outline_distance(&sheet::mask_of(self.sheet.grid, larger), REACH_MM);
        // The outline stays as it is away from the line, and the cut is faired.
        let faired = kept.blurred(FAIRING_MM).zip(&self.distance, |kept, whole| (kept - SLIT_MM).max(whole));
        outline_of(&self.sheet, &faired, &self.radii(skull))
    }

    /// The outer table near the outline, continued smoothly from the outline where there is none.
    fn radii(&self, skull: &Skull) -> Image {
        const SEARCH_MM: f32 = 10.0;
        const SMOOTHING_MM: f32 = 2.5;
        let sheet = &self.sheet;
        let mut on_curve = Volume::filled(sheet.grid, f32::NAN);
        for point in self.outline.curve(sheet::PIXEL_MM / 2.0) {
            for pixel in sheet.grid.box_around([sheet.flatten(point)], sheet::PIXEL_MM).voxels() {
                on_curve[pixel] = (point - sheet.centre).norm();
            }
        }
        let guess = sheet::fitted(&on_curve, SMOOTHING_MM);
        let bone = skull.field.sampler(Field::OUTSIDE_MM);
        let measured = Volume::from_voxels(sheet.grid, |pixel| {
            let ray = sheet.ray(sheet.grid.position(pixel));
            let solid = |mm: f32| bone(sheet.centre + ray * mm);
            let wall = || chart::wall(solid, guess[pixel] - 2.0 * SEARCH_MM, guess[pixel] + SEARCH_MM);
            (self.distance[pixel] > 0.0).then(wall).flatten().map_or(on_curve[pixel], |[_, outer]| outer)
        });
        sheet::fitted(&measured, SMOOTHING_MM)
    }

    /// One in the rays of a chart that pass within `margin_mm` of any of the regions.
    pub fn on_chart(footprints: &[&Self], pose: &Pose, margin_mm: f32) -> chart::Chart {
        chart::from_fn(|ray: Vector| {
            let point = pose.lps_from_atlas * Point::from(ray * chart::SPHERE_MM);
            f32::from(footprints.iter().any(|footprint| footprint.distance_to(point) < margin_mm))
        })
    }
}

/// The outline of the largest area in which `distance` is negative, laid on a surface.
pub(super) fn outline_of(sheet: &Sheet, distance: &Image, radii: &Image) -> Result<Outline, RegionError> {
    let line: Vec<Point> = sheet::level_line(distance).into_iter().map(|at| sheet.point(radii, at)).collect();
    Outline::fitting(&line)
}
