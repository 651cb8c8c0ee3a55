//! Where the holes and the tabs go.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::outline::Blank;
use super::site::Site;
use super::soundness::{LEAST_WEB_MM, ring};
use super::{Edit, Settings, Style};
use crate::complete::chart;
use crate::region::sheet::{Image, level_line, level_lines};

use crate::volume::{Field, Point, Vector, Volume};

const RIM_PITCH_MM: f32 = 15.0;
/// The material that must remain around a hole.
const WEB_MM: f32 = 1.5;
/// No hole is placed this near an air cell.
const SINUS_MM: f32 = 5.0;
/// Thinner bone does not hold a screw.
pub const LEAST_BONE_MM: f32 = 1.5;
pub const TAB_WIDTH_MM: f32 = 7.0;
pub const TAB_THICKNESS_MM: f32 = 1.2;
/// From the edge of the missing bone to a tab's screw, and to its root on the part.
const TAB_SCREW_MM: f32 = 6.0;
const TAB_ROOT_MM: f32 = 5.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Drainage,
    Suture,
    Screw,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hole {
    pub purpose: Purpose,
    /// On the outer face.
    pub at: Point,
    pub axis: Vector,
    /// For a screw: the solid bone along its axis, up to the first gap.
    pub bone_mm: Option<f32>,
}

/// From its root to its screw, on the outer contour.
#[derive(Debug, Clone, Copy)]
pub struct Tab(pub [Point; 2]);

/// `count` points at even steps round a closed line. `shift` is where in its step each lies, from 0 to 1.
pub fn evenly(line: &[Point], count: usize, shift: f32) -> Vec<Point> {
    let sides = line.iter().zip(line.iter().cycle().skip(1)).map(|(from, to)| (to - from).norm());
    let walked_mm: Vec<f32> = sides
        .scan(0.0, |sum, side| {
            *sum += side;
            Some(*sum)
        })
        .collect();
    let Some(&length_mm) = walked_mm.last() else { return Vec::new() };
    let point = |index: usize| {
        let wanted_mm = length_mm * (index as f32 + shift) / count as f32;
        line[walked_mm.partition_point(|&mm| mm < wanted_mm).min(line.len() - 1)]
    };
    (0..count).map(point).collect()
}

/// The depths under a point at which a screw enters bone, and at which it meets the first gap in it.
pub fn bone_along(skull: &Field, at: Point, axis: Vector) -> Option<Range<f32>> {
    const STEP_MM: f32 = 0.1;
    /// The thickest part lies no further over the bone than this, and no bone is thicker than that.
    const DEEPEST_ENTRY_MM: f32 = 14.0;
    const DEEPEST_MM: f32 = 35.0;
    let bone = skull.sampler(Field::OUTSIDE_MM);
    let mut depths = (0..(DEEPEST_MM / STEP_MM) as usize).map(|step| step as f32 * STEP_MM);
    let entry = depths.find(|&mm| bone(at - axis * mm) < 0.0).filter(|&mm| mm < DEEPEST_ENTRY_MM)?;
    Some(entry..depths.find(|&mm| bone(at - axis * mm) >= 0.0).unwrap_or(DEEPEST_MM))
}

pub fn bone_under(skull: &Field, at: Point, axis: Vector) -> f32 {
    bone_along(skull, at, axis).map_or(0.0, |bone| bone.end - bone.start)
}

pub fn tabs(site: &Site, edits: &[Edit]) -> Vec<Tab> {
    let line = |image: &Image, mm: f32| {
        let shifted = Volume::from_voxels(image.grid, |pixel| site.on_vault(image, pixel) - mm);
        level_lines(&shifted).into_iter().flatten().map(|at| site.point(&site.outer, at)).collect::<Vec<_>>()
    };
    let nearest =
        |points: &[Point], to: Point| points.iter().copied().min_by(|a, b| (a - to).norm().total_cmp(&(b - to).norm()));
    let tab = |edit: &Edit| {
        let Edit::Tab(at) = *edit else { return None };
        let screw = nearest(&line(&site.missing, TAB_SCREW_MM), nearest(&line(&site.missing, 0.0), at)?)?;
        Some(Tab([nearest(&line(&site.opening, -TAB_ROOT_MM), screw)?, screw]))
    };
    edits.iter().filter_map(tab).collect()
}

/// What decides the holes, besides the settings and the edits.
pub struct Ground<'a> {
    pub site: &'a Site,
    pub blank: &'a Blank,
    pub skull: &'a Field,
    /// The part before any hole is made.
    pub shape: &'a Field,
    /// Air cells, metal that stays, and the engraving.
    pub keep_clear: &'a [Point],
}

impl Ground<'_> {
    fn hole(&self, purpose: Purpose, place: Point) -> Hole {
        let (at, axis) = (self.site.point(&self.blank.top, place), self.site.normal(&self.blank.top, place));
        Hole { purpose, at, axis, bone_mm: (purpose == Purpose::Screw).then(|| bone_under(self.skull, at, axis)) }
    }

    /// Whether the part, as the bone has left it, has material all round a hole.
    fn has_web(&self, hole: &Hole, diameter_mm: f32) -> bool {
        const STEP_MM: f32 = 0.25;
        const STEPS: usize = 80;
        let solid = self.shape.sampler(Field::OUTSIDE_MM);
        let meets_part = |from: Point| (0..STEPS).any(|step| solid(from - hole.axis * (step as f32 * STEP_MM)) < -0.1);
        [LEAST_WEB_MM, WEB_MM].iter().flat_map(|web_mm| ring(hole, diameter_mm / 2.0 + web_mm)).all(meets_part)
    }

    /// Evenly spaced places along the line where an image is zero.
    fn along(&self, line: &Image) -> Vec<Point> {
        let points: Vec<Point> = level_line(line).into_iter().map(|at| self.site.point(&self.blank.top, at)).collect();
        let length_mm: f32 = points.windows(2).map(|pair| (pair[1] - pair[0]).norm()).sum();
        let spaced = evenly(&points, (length_mm / RIM_PITCH_MM).round() as usize, 0.0);
        spaced.into_iter().map(|point| self.site.sheet.flatten(point)).collect()
    }

    /// A square pattern of true distances from the middle of the opening.
    fn pattern(&self, pitch_mm: f32) -> Vec<Point> {
        let (site, sheet) = (self.site, &self.site.sheet);
        let open: Vec<Point> = sheet
            .grid
            .all()
            .voxels()
            .filter(|&pixel| site.opening[pixel] < 0.0)
            .map(|pixel| sheet.grid.position(pixel))
            .collect();
        let middle = Point::from(open.iter().map(|at| at.coords).sum::<Vector>() / open.len().max(1) as f32);
        let walk = |from: Point, step: Vector| {
            let next = move |at: &Point| {
                let mm = (site.point(&site.outer, at + step * pitch_mm) - site.point(&site.outer, *at)).norm();
                Some(at + step * (pitch_mm * pitch_mm / mm.max(0.2 * pitch_mm)))
            };
            std::iter::successors(Some(from), next).take_while(|&at| sheet.grid.voxel_at(at).is_some()).take(200)
        };
        let both_ways = |from: Point, step: Vector| walk(from, step).chain(walk(from, -step).skip(1));
        both_ways(middle, Vector::y()).flat_map(|start| both_ways(start, Vector::x())).collect()
    }

    pub fn holes(&self, settings: &Settings, edits: &[Edit], tabs: &[Tab]) -> Vec<Hole> {
        let (site, sheet, outline) = (self.site, &self.site.sheet, &self.blank.outline);
        let image = |value: &(dyn Fn([usize; 3]) -> f32 + Sync)| Volume::from_voxels(sheet.grid, value);
        let (web_mm, margin_mm) = (settings.hole_diameter_mm / 2.0 + WEB_MM, settings.hole_margin_mm);
        // Zero at the margin from the bone, a bevel and any free edge.
        let free = image(&|pixel| site.on_vault(&site.opening, pixel).max(outline[pixel]))
            .blurred(1.5)
            .map(|mm| mm.max(-31.0));
        let inset = image(&|pixel| site.on_vault(&site.opening, pixel) + margin_mm).blurred(1.5);

        let mut proposed = Vec::new();
        if settings.rim_holes && settings.style == Style::Onlay {
            let places = self.along(
                &image(&|pixel| site.on_vault(&site.missing, pixel) - settings.overlap_mm / 2.0 - 0.5).blurred(2.0),
            );
            proposed.extend(
                places
                    .into_iter()
                    .map(|at| self.hole(Purpose::Screw, at))
                    .filter(|screw| screw.bone_mm >= Some(LEAST_BONE_MM)),
            );
        } else if settings.rim_holes {
            // A suture needs bone across the rim from it.
            let bone = self.skull.sampler(Field::OUTSIDE_MM);
            let has_bone = |hole: &Hole| chart::spiral(200).any(|ray| bone(hole.at + ray * (margin_mm + 3.5)) < 0.0);
            proposed.extend(self.along(&inset).into_iter().map(|at| self.hole(Purpose::Suture, at)).filter(has_bone));
        }
        if settings.drainage_holes {
            let places = self.pattern(settings.hole_pitch_mm).into_iter().map(|at| self.hole(Purpose::Drainage, at));
            proposed.extend(places.filter(|hole| {
                sheet.value(&inset, hole.at) < 0.0 && sheet.value(&free, hole.at) < -margin_mm.min(7.0) + 0.5
            }));
        }

        let mut holes: Vec<Hole> = tabs.iter().map(|tab| self.hole(Purpose::Screw, sheet.flatten(tab.0[1]))).collect();
        let is_clear = |hole: &Hole| {
            self.keep_clear
                .iter()
                .chain(tabs.iter().map(|tab| &tab.0[0]))
                .all(|point| (point - hole.at).norm() > SINUS_MM + web_mm - WEB_MM)
        };
        for hole in proposed.into_iter().filter(|hole| self.has_web(hole, settings.hole_diameter_mm) && is_clear(hole))
        {
            let spacing_mm = (0.6 * settings.hole_pitch_mm.min(RIM_PITCH_MM)).max(settings.hole_diameter_mm + WEB_MM);
            holes.extend(holes.iter().all(|other| (other.at - hole.at).norm() > spacing_mm).then_some(hole));
        }
        for edit in edits {
            let purpose = if site.distance_to(edit.at()) > 0.0 { Purpose::Screw } else { Purpose::Drainage };
            let here = self.hole(purpose, sheet.flatten(edit.at()));
            if let Edit::AddHole(_) | Edit::RemoveHole(_) = edit {
                holes.retain(|hole| (hole.at - here.at).norm() > settings.hole_diameter_mm + WEB_MM);
                holes.extend(matches!(edit, Edit::AddHole(_)).then_some(here));
            }
        }
        holes
    }
}
