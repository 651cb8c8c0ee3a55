//! The part before it meets the bone: two surfaces and an outline over the site, shaped by the settings and the edits.

use super::site::{Site, TAPER_MM};
use super::{Edit, Settings, Style};
use crate::region::sheet::{self, Image};
use crate::volume::{Point, Vector, Volume};

/// Contour edits fade to nothing over this width, so that the rim stays flush.
const FLUSH_MM: f32 = 12.0;
/// The air between a flange and the highest bone under it.
const FLANGE_GAP_MM: f32 = 0.12;
/// The deepest part of the left temporal fossa, as a direction in the atlas frame, and how far the hollow reaches.
const TEMPLE: Vector = Vector::new(0.78, -0.6, -0.17);
const TEMPLE_MM: f32 = 32.0;

/// Each image is in true millimetres.
pub struct Blank {
    /// The radii of the outer and the inner face.
    pub top: Image,
    pub bottom: Image,
    /// The cosine between the ray and the faces' normal.
    pub lean: Image,
    /// The signed distance to the outline.
    pub outline: Image,
}

/// One at the middle, and zero with no slope at `radius_mm`.
fn bump(distance_mm: f32, radius_mm: f32) -> f32 {
    (1.0 - (distance_mm / radius_mm).min(1.0).powi(2)).powi(2)
}

pub fn smoothstep(x: f32) -> f32 {
    x.clamp(0.0, 1.0).powi(2) * (3.0 - 2.0 * x.clamp(0.0, 1.0))
}

/// The contour, raised smoothly over every bump of the bone, for what must lie on it.
pub fn over_bone(site: &Site) -> Image {
    lifted_over(&site.outer, &site.bone)
}

pub fn lifted_over(surface: &Image, bone: &Image) -> Image {
    let mut lifted = surface.clone();
    for sigma_mm in [4.0, 3.0, 2.0, 2.0, 1.5, 1.5] {
        // Each pass adds the local quartic mean of what still stands proud, which leans towards its peaks.
        let proud = bone.zip(&lifted, |bone, lifted| if bone > lifted { (bone - lifted).min(2.0) } else { 0.0 });
        lifted = proud
            .map(|mm| mm.powi(4))
            .blurred(sigma_mm)
            .map(|mm| mm.max(0.0).powf(0.25))
            .blurred(sigma_mm)
            .zip(&lifted, |rise, lifted| lifted + rise);
    }
    lifted.map(|mm| mm + FLANGE_GAP_MM)
}

impl Blank {
    pub fn new(site: &Site, settings: &Settings, edits: &[Edit]) -> Self {
        let (sheet, grid) = (&site.sheet, site.sheet.grid);
        let from = |pixel, other: Point| {
            (site.point(&site.outer, grid.position(pixel)) - site.point(&site.outer, sheet.flatten(other))).norm()
        };
        let fade = |pixel| smoothstep(-site.on_vault(&site.missing, pixel) / FLUSH_MM);
        // A raised point comes out at its full height, unless it is so near the rim that this would fold the surface.
        let fade_at = |at: Point| grid.nearest(sheet.pixel(at)).map_or(1.0, fade).max(0.5);
        let mut contour = if settings.style == Style::Onlay { over_bone(site) } else { site.outer.clone() };
        contour.update(|pixel, radius| {
            let rise = |edit: &Edit| {
                if let Edit::Raise { at, mm, radius_mm } = *edit {
                    mm * bump(from(pixel, at), radius_mm) / fade_at(at)
                } else {
                    0.0
                }
            };
            radius + edits.iter().map(rise).sum::<f32>() * fade(pixel)
        });
        let temples = [TEMPLE, crate::complete::chart::mirrored(TEMPLE)]
            .map(|ray| site.pose.lps_from_atlas * Point::from(ray * 65.0));
        let build_up = Volume::from_voxels(grid, |pixel| {
            let here = site.point(&site.outer, grid.position(pixel));
            settings.temporal_build_up_mm
                * fade(pixel)
                * temples.iter().map(|temple| bump((here - temple).norm(), TEMPLE_MM)).sum::<f32>()
        });

        let lean = Volume::from_fn(grid, |at| site.normal(&contour, at).dot(&sheet.ray(at)).max(0.4));
        let side = if settings.style == Style::Onlay { 1.0 } else { -1.0 };
        let mut other = offset(site, &contour, side * settings.thickness_mm);
        if settings.full_thickness {
            other = Volume::from_voxels(grid, |pixel| {
                contour[pixel] - site.thickness[pixel].max(1.5 * settings.least_edge_mm / lean[pixel])
            });
        }
        let raised = |surface: &Image| surface.zip(&build_up, |radius, more| radius + more);
        let (top, bottom) =
            if settings.style == Style::Onlay { (raised(&other), raised(&contour)) } else { (raised(&contour), other) };

        // An inlay may lie on all of a bevel. The bone itself does the trimming.
        let reach_mm = if settings.style == Style::Onlay { settings.overlap_mm } else { TAPER_MM };
        let mut outline = Volume::from_voxels(grid, |pixel| {
            (site.on_vault(&site.missing, pixel) - reach_mm).max(site.on_vault(&site.allowed, pixel)).clamp(-8.0, 8.0)
        });
        outline.update(|pixel, mm| {
            let trimmed = |edit: &Edit| {
                if let Edit::Trim { at, radius_mm } = *edit { radius_mm - from(pixel, at) } else { f32::MIN }
            };
            edits.iter().map(trimmed).fold(mm, f32::max)
        });
        // Blurring rounds the corners, and taking the greater keeps every trim.
        let outline = outline.clone().blurred(2.5).zip(&outline, |smooth, sharp| smooth.max(sharp - 0.3));
        Self { top, bottom, lean, outline }
    }

    /// How far a point lies above the outer face, below the inner face, and beyond the outline.
    #[inline]
    pub fn distances(&self, sheet: &sheet::Sheet, point: Point) -> [f32; 3] {
        let (pixel, radius) = (sheet.pixel(point), (point - sheet.centre).norm());
        let lean = self.lean.interpolate(pixel);
        [
            (radius - self.top.interpolate(pixel)) * lean,
            (self.bottom.interpolate(pixel) - radius) * lean,
            self.outline.interpolate(pixel),
        ]
    }
}

/// The radii of the surface that lies `mm` from another along its normals.
pub fn offset(site: &Site, surface: &Image, mm: f32) -> Image {
    let sheet = &site.sheet;
    let moved = Volume::from_fn(sheet.grid, |at| {
        // Finds the place whose offset point lies on this ray.
        let (mut foot, mut point) = (at, sheet.centre);
        for _ in 0..4 {
            point = site.point(surface, foot) + site.normal(surface, foot) * mm;
            foot += (at - sheet.flatten(point)).cap_magnitude(mm.abs() * 1.5) * 0.8;
        }
        let (normal, ray) = (site.normal(surface, foot), sheet.ray(at));
        let along = (point - sheet.centre).dot(&ray);
        along + (point - sheet.centre - ray * along).dot(&normal) / normal.dot(&ray).max(0.4)
    });
    // Where the offset surface folds, the search can end short of the distance asked for.
    moved.zip(surface, |moved, from| from + mm * ((moved - from) / mm).clamp(1.0, 2.5))
}
