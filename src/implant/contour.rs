//! How edits by hand move the part's faces. The rim stays flush whatever they do.

use super::site::Site;
use super::{Edit, Settings};
use crate::complete::chart;
use crate::region::sheet::Image;
use crate::volume::{Point, Vector, Volume};

/// An edit fades to nothing towards the rim, over no less than this, or the surface would fold.
const STEEPEST_FADE_MM: f32 = 4.0;
/// The deepest part of the left temporal fossa in the atlas frame, how far the hollow reaches, and how far from the rim
/// its build-up has its full height.
pub const TEMPLE: Vector = Vector::new(50.7, -39.0, -11.0);
pub const TEMPLE_MM: f32 = 32.0;
const TEMPLE_FADE_MM: f32 = 12.0;

/// One at the middle, and zero with no slope at `radius_mm`.
fn bump(distance_mm: f32, radius_mm: f32) -> f32 {
    (1.0 - (distance_mm / radius_mm).min(1.0).powi(2)).powi(2)
}

pub fn smoothstep(x: f32) -> f32 {
    x.clamp(0.0, 1.0).powi(2) * (3.0 - 2.0 * x.clamp(0.0, 1.0))
}

/// How much of an edit each place gets: all of it at the point that was picked, and smoothly less from there.
pub struct Falloff<'a> {
    site: &'a Site,
    middle: Point,
    radius_mm: f32,
    fade_mm: f32,
}

impl<'a> Falloff<'a> {
    pub fn around(site: &'a Site, at: Point, radius_mm: f32) -> Self {
        let fade_mm = site.sheet.value(&site.from_rim, at).min(radius_mm).max(STEEPEST_FADE_MM);
        Self { site, middle: site.on_contour(at), radius_mm, fade_mm }
    }

    /// It is the same all along a point's ray.
    pub fn share(&self, point: Point) -> f32 {
        let from_rim_mm = self.site.sheet.value(&self.site.from_rim, point);
        let from_middle_mm = (self.site.on_contour(point) - self.middle).norm();
        bump(from_middle_mm, self.radius_mm) * smoothstep(from_rim_mm / self.fade_mm)
    }

    /// Adds its share of a change to a surface.
    fn apply(&self, surface: &mut Image, change_mm: impl Fn([usize; 3], f32) -> f32 + Sync) {
        let sheet = &self.site.sheet;
        let share = |pixel| self.share(sheet.centre + sheet.ray(sheet.grid.position(pixel)));
        surface.update(|pixel, mm| mm + share(pixel) * change_mm(pixel, mm));
    }
}

/// A blur, and then the blur of what that took away. So bumps go, and the vault keeps its curve.
fn evened_out(surface: &Image, sigma_mm: f32) -> Image {
    let blurred = surface.clone().blurred(sigma_mm);
    let lost = surface.zip(&blurred, |sharp, blurred| sharp - blurred).blurred(sigma_mm);
    blurred.zip(&lost, |blurred, lost| blurred + lost)
}

/// The radii of the contour, and how far the outer face is built up over it.
pub struct Contour {
    pub radii: Image,
    pub build_up: Image,
}

impl Contour {
    fn build_up_temples(&mut self, site: &Site, mm: f32) {
        for temple in [TEMPLE, chart::mirrored(TEMPLE)] {
            let middle = site.pose.lps_from_atlas * Point::from(temple);
            Falloff { site, middle, radius_mm: TEMPLE_MM, fade_mm: TEMPLE_FADE_MM }
                .apply(&mut self.build_up, |_, _| mm);
        }
    }

    fn smooth(&mut self, falloff: &Falloff) {
        /// Of the brush's radius. Bumps up to about the brush's own size go.
        const BLUR_SHARE: f32 = 0.4;
        for surface in [&mut self.radii, &mut self.build_up] {
            let even = evened_out(surface, BLUR_SHARE * falloff.radius_mm);
            falloff.apply(surface, |pixel, mm| even[pixel] - mm);
        }
    }

    pub fn edited(site: &Site, radii: Image, settings: &Settings, edits: &[Edit]) -> Self {
        let mut contour = Self { build_up: Volume::filled(radii.grid, 0.0), radii };
        if settings.temporal_build_up_mm > 0.0 {
            contour.build_up_temples(site, settings.temporal_build_up_mm);
        }
        for edit in edits {
            match *edit {
                Edit::Raise { at, mm, radius_mm } => {
                    Falloff::around(site, at, radius_mm).apply(&mut contour.radii, |_, _| mm);
                }
                Edit::BuildUp { at, mm, radius_mm } => {
                    Falloff::around(site, at, radius_mm).apply(&mut contour.build_up, |_, _| mm);
                }
                Edit::Smooth { at, radius_mm } => contour.smooth(&Falloff::around(site, at, radius_mm)),
                _ => {}
            }
            // What is taken back is build-up, and never the part's own thickness.
            contour.build_up.update(|_, mm| mm.max(0.0));
        }
        contour
    }
}
