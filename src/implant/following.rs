//! A site whose contour follows the patient's own bone, and still meets the rim flush.
//!
//! The template only says how far the true contour lies from the model's. So the model supplies whatever it lacks.

use super::DesignError;
use super::contour::smoothstep;
use super::site::{SMOOTHING_MM, Site, TAPER_MM};
use crate::complete::chart;
use crate::mesh::Mesh;
use crate::region::sheet::{self, Image};
use crate::segment::Skull;
use crate::template::Template;
use crate::volume::{Volume, Voxel};

/// Bone that lies further from the model's contour is something else: the base, or the zygomatic arch.
const FURTHEST_MM: f32 = 12.0;
/// The bone this near a gap in the template may be a bevel, which falls away from the contour.
const BESIDE_GAP_MM: f32 = 4.0;
/// A template with bone over less of a region than this says little of its contour.
const LEAST_KNOWN: f32 = 0.6;
/// The band of sound bone on which the template is made flush, and the detail of its misfit that is carried inward.
const BAND_MM: f32 = 12.0;
const MISFIT_MM: f32 = 4.0;
/// The model knows the rim best, and gives way to the template over this much.
const FADE_MM: f32 = 6.0;
/// Thinner slices than this show every detail that a contour has.
const SHARP_SLICE_MM: f32 = 2.0;

impl Site {
    /// How far a template's outer table stands over the contour, and NaN where it has none to go by.
    fn heights_of(&self, template: &Template, host: &Skull) -> Image {
        let bone = template.bone(host, &self.pose);
        let sheet = &self.sheet;
        let heights = Volume::from_voxels(sheet.grid, |pixel| {
            let ray = sheet.ray(sheet.grid.position(pixel));
            let contour = self.outer[pixel];
            let wall =
                || chart::wall(|mm| bone(sheet.centre + ray * mm), contour - 2.0 * FURTHEST_MM, contour + FURTHEST_MM);
            let is_wanted = self.missing[pixel] < BAND_MM + BESIDE_GAP_MM;
            let height = is_wanted.then(wall).flatten().map(|[_, outer]| outer - contour);
            height.filter(|mm| mm.abs() < FURTHEST_MM).unwrap_or(f32::NAN)
        });
        let to_gap = sheet::outline_distance(&heights.map(f32::is_nan), BESIDE_GAP_MM + 1.0);
        let is_known = |pixel: Voxel| to_gap[pixel] > BESIDE_GAP_MM && self.allowed[pixel] < 0.0;
        Volume::from_voxels(sheet.grid, |pixel| if is_known(pixel) { heights[pixel] } else { f32::NAN })
    }

    fn share_known(&self, heights: &Image) -> f32 {
        let within = self.missing.values.iter().zip(&heights.values).filter(|(mm, _)| **mm < 0.0);
        within.clone().filter(|(_, height)| height.is_finite()).count() as f32 / within.count().max(1) as f32
    }

    /// How far the contour must move to follow some heights, of which no detail finer than `detail_mm` is true.
    fn shift_to(&self, heights: &Image, detail_mm: f32) -> Image {
        let on_band = Volume::from_voxels(heights.grid, |pixel| {
            let is_sound = self.missing[pixel] > TAPER_MM && self.bone[pixel].is_finite();
            if is_sound { heights[pixel] } else { f32::NAN }
        });
        let misfit = sheet::fitted(&on_band, MISFIT_MM.max(detail_mm));
        let flush = sheet::fitted(&heights.zip(&misfit, |height, misfit| height - misfit), detail_mm);
        flush.zip(&self.from_rim, |mm, from_rim_mm| mm * smoothstep(from_rim_mm / FADE_MM))
    }

    pub fn following(&self, template: &Template, host: &Skull) -> Result<Self, DesignError> {
        let heights = self.heights_of(template, host);
        if self.share_known(&heights) < LEAST_KNOWN {
            return Err(match template {
                Template::Mirror(_) => DesignError::NoMirrorImage,
                Template::Reference(_) => DesignError::NoBoneInReference,
            });
        }
        let mut site = self.clone();
        let shift = match template {
            Template::Mirror(_) => {
                let shift = self.shift_to(&heights, SMOOTHING_MM);
                // No head is symmetric, so the truth is still as near to the model's contour as its band says.
                site.uncertainty = site.uncertainty.map(|band| band.zip(&shift, |band, mm| band + mm.abs()));
                shift
            }
            Template::Reference(reference) => {
                let slice_mm = reference.slice_step.norm();
                let as_it_fits =
                    |band: f32, height: f32| if height.is_nan() { band } else { reference.residual.p90_mm };
                site.uncertainty = site.uncertainty.map(|band| band.zip(&heights, as_it_fits).blurred(FADE_MM));
                if slice_mm < SHARP_SLICE_MM {
                    site.brow.iter_mut().for_each(|brow| brow.copy(template.bone(host, &self.pose)));
                }
                self.shift_to(&heights, slice_mm.max(SMOOTHING_MM))
            }
        };
        site.outer = self.outer.zip(&shift, |radius, mm| radius + mm);
        site.from_model_mm = Some(shift.values.iter().fold(0.0, |most, mm| mm.abs().max(most)));
        Ok(site)
    }

    /// The contour over the missing bone, to look at.
    pub fn contour_surface(&self) -> Mesh {
        const LONGEST_EDGE_MM: f32 = 5.0;
        let grid = self.sheet.grid;
        let point = |pixel| {
            let radius = if self.missing[pixel] < TAPER_MM { self.outer[pixel] } else { f32::NAN };
            self.sheet.centre + self.sheet.ray(grid.position(pixel)) * radius
        };
        Mesh::of_image(&Volume::from_voxels(grid, point), LONGEST_EDGE_MM)
    }
}
