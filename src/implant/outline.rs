//! The part before it meets the bone: two surfaces and an outline over the site, shaped by the settings and the edits.

use super::contour::Contour;
use super::joint::Portion;
use super::site::{Site, TAPER_MM};
use super::{Edit, Settings, Style};
use crate::region::sheet::{self, Image};
use crate::volume::{Point, Volume};

/// The air between a flange and the highest bone under it.
const FLANGE_GAP_MM: f32 = 0.12;
/// The cosine of the steepest slope that a face is taken to have, seen along a ray.
const LEAST_LEAN: f32 = 0.4;
/// The same for an onlay, whose flange climbs the side of the orbit's rim and must keep its thickness there.
const LEAST_ONLAY_LEAN: f32 = 0.15;

/// Each image is in true millimetres.
#[derive(Clone)]
pub struct Blank {
    /// The radii of the outer and the inner face.
    pub top: Image,
    pub bottom: Image,
    /// The cosine between the ray and the faces' normal.
    pub lean: Image,
    /// The signed distance to the outline.
    pub outline: Image,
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

/// The signed distance to where a part may reach, less the user's trims. The bone itself does the rest of the trimming.
fn outline(site: &Site, settings: &Settings, edits: &[Edit]) -> Image {
    const FAR_MM: f32 = 8.0;
    const ROUNDING_MM: f32 = 2.5;
    /// Rounding may put back this much of what a trim took.
    const SLACK_MM: f32 = 0.3;
    // An inlay may lie on all of a bevel.
    let reach_mm = if settings.style == Style::Onlay { settings.overlap_mm } else { TAPER_MM };
    let sharp = Volume::from_voxels(site.sheet.grid, |pixel| {
        let beyond_mm = (site.on_vault(&site.missing, pixel) - reach_mm).max(site.on_vault(&site.allowed, pixel));
        let here = site.point(&site.outer, site.sheet.grid.position(pixel));
        let overhang_mm = site.brow(settings.style).map_or(0.0, |brow| brow.overhang[pixel]);
        (beyond_mm - overhang_mm).clamp(-FAR_MM, FAR_MM).max(within_trims(site, edits, here))
    });
    sharp.clone().blurred(ROUNDING_MM).zip(&sharp, |smooth, sharp| smooth.max(sharp - SLACK_MM))
}

/// How far a point of the contour lies within any trim.
fn within_trims(site: &Site, edits: &[Edit], point: Point) -> f32 {
    let within = |edit: &Edit| match *edit {
        Edit::Trim { at, radius_mm } => radius_mm - (point - site.on_contour(at)).norm(),
        _ => f32::MIN,
    };
    edits.iter().map(within).fold(f32::MIN, f32::max)
}

/// The outer face of an onlay. On slopes too steep for an offset to follow, it goes by the slope.
fn sheet_over(site: &Site, inner: &Image, lean: &Image, thickness_mm: f32) -> Image {
    /// On gentler slopes the offset is the truer of the two, and wins.
    const NEARLY: f32 = 0.95;
    let offset = offset(site, inner, thickness_mm);
    Volume::from_voxels(inner.grid, |pixel| offset[pixel].max(inner[pixel] + NEARLY * thickness_mm / lean[pixel]))
}

impl Blank {
    pub fn new(site: &Site, settings: &Settings, edits: &[Edit]) -> Self {
        let sheet = &site.sheet;
        let unedited = if settings.style == Style::Onlay { over_bone(site) } else { site.outer.clone() };
        let Contour { radii, build_up } = Contour::edited(site, unedited, settings, edits);
        let least_lean = if settings.style == Style::Onlay { LEAST_ONLAY_LEAN } else { LEAST_LEAN };
        let lean = Volume::from_fn(sheet.grid, |at| site.normal(&radii, at).dot(&sheet.ray(at)).max(least_lean));
        let built_up = |surface: &Image| surface.zip(&build_up, |radius, more| radius + more);
        let as_thick_as_bone = |pixel| {
            let least_mm = 1.5 * settings.least_edge_mm / lean[pixel];
            radii[pixel] - site.thickness[pixel].max(least_mm)
        };
        let [top, bottom] = match settings.style {
            // A sheet of metal is bent over its build-up, and stays as thin as it is.
            Style::Onlay => [sheet_over(site, &built_up(&radii), &lean, settings.thickness_mm), built_up(&radii)],
            Style::Inlay if settings.full_thickness => {
                [built_up(&radii), Volume::from_voxels(sheet.grid, as_thick_as_bone)]
            }
            Style::Inlay => [built_up(&radii), offset(site, &radii, -settings.thickness_mm)],
        };
        let bottom = site.brow(settings.style).map(|brow| brow.deepened(&top, &bottom)).unwrap_or(bottom);
        Self { top, bottom, lean, outline: outline(site, settings, edits) }
    }

    /// Without what lies well beyond a piece's joints. The joints themselves are cut in 3D.
    pub fn cut_to(mut self, portion: Portion, site: &Site) -> Self {
        /// A joint's faces may lean this far across the part's thickness.
        const LEANING_MM: f32 = 3.0;
        let grid = self.outline.grid;
        let beyond_mm = |pixel| portion.distance(site.point(&self.top, grid.position(pixel))) - LEANING_MM;
        self.outline.update(|pixel, mm| mm.max(beyond_mm(pixel)));
        self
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
        along + (point - sheet.centre - ray * along).dot(&normal) / normal.dot(&ray).max(LEAST_LEAN)
    });
    // Where the offset surface folds, the search can end short of the distance asked for.
    moved.zip(surface, |moved, from| from + mm * ((moved - from) / mm).clamp(1.0, 2.5))
}
