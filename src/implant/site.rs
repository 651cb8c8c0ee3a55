//! What a region and the bone around it look like from the vault's centre. No setting of the part changes any of it.

use super::Style;
use super::brow::{self, Brow, Surroundings};
use crate::complete::{Pose, Side, chart};
use crate::region::sheet::{self, Image, Sheet};
use crate::region::{Footprint, Profile, Ray, Restored, Wall};
use crate::volume::{Point, Vector, Volume, Voxel};

/// Detail finer than this in the predicted contour is noise, or the steps of a thick-sliced scan.
pub const SMOOTHING_MM: f32 = 2.2;
/// How far beyond the predicted missing bone a healed edge may still fall away.
pub const TAPER_MM: f32 = 3.0;
/// How far beyond its outline a region takes in missing bone: over a long bevel, or a wall that was cut at a slant.
const BEVEL_MM: f32 = 18.0;
/// A part reaches across to bone that lies within twice this of its outline. Elsewhere its edge is free.
const MEETS_BONE_MM: f32 = 3.0;
/// Beyond its outline a part has no tongue narrower than twice this.
const SPUR_MM: f32 = 4.0;
/// Bone that lies further under the contour than the deepest bevel is the skull's base, and seats no part.
const DEEPEST_SEAT_MM: f32 = 7.0;
/// The blur that rounds off the ridge where two sides of a rim are equally near.
const CREASE_MM: f32 = 3.5;
/// Distances on the sheet are true this far: past the widest flange and a tab beyond it.
const REACH_MM: f32 = 32.0;

#[derive(Clone)]
pub struct Site {
    pub footprint: Footprint,
    /// The footprint's.
    pub sheet: Sheet,
    pub pose: Pose,
    /// Where the wall would lie, going by the bone around the outline alone.
    pub wall: Wall,
    pub side: Side,
    /// The radius of the restored outer contour, smooth, and continued past free edges.
    pub outer: Image,
    /// The restored wall's thickness along the ray.
    pub thickness: Image,
    /// The radius of the remaining bone's outer table, NaN where there is none.
    pub bone: Image,
    /// The next three are signed distances on the sheet, negative inside.
    /// Where any bone is missing, a bevel included.
    pub missing: Image,
    /// Where the wall is missing right through.
    pub opening: Image,
    /// Where a part may lie: within the outline, or on the vault's bone.
    pub allowed: Image,
    /// How far within the missing bone a place lies, on the vault. It is smooth, so that what fades by it has no crease.
    pub from_rim: Image,
    pub uncertainty: Option<Image>,
    /// The furthest that the contour lies from the model's, where it follows a template.
    pub from_model_mm: Option<f32>,
    pub(super) brow: Option<Brow>,
}

/// A smooth contour through the measured radii that bridges the rim, where healed bone rolls away below it.
fn contour(measured: &Image, missing: &Image) -> Image {
    let on_rim = |mm: f32| (-1.5..TAPER_MM).contains(&mm);
    let off_rim = measured.zip(missing, |radius, mm| if on_rim(mm) { f32::NAN } else { radius });
    let bridge = sheet::fitted(&off_rim, SMOOTHING_MM);
    let lifted = Volume::from_voxels(measured.grid, |pixel| {
        if on_rim(missing[pixel]) && measured[pixel] < bridge[pixel] { bridge[pixel] } else { measured[pixel] }
    });
    sheet::fitted(&lifted, SMOOTHING_MM)
}

/// The outline's inside and the bone that a part can lie on, with the narrow gaps between the two closed.
fn allowed(outline: &Image, is_seat: &Image<bool>) -> Image {
    let held = outline.zip(is_seat, |mm, is_seat| mm < 0.0 || is_seat);
    let closed =
        sheet::outline_distance(&held, MEETS_BONE_MM + 2.0).map(|mm| mm - MEETS_BONE_MM).offset(-MEETS_BONE_MM);
    closed.opened(SPUR_MM).zip(outline, f32::min).redistanced(REACH_MM)
}

impl Site {
    pub fn of(footprint: Footprint, restored: Restored, wall: &Wall) -> Self {
        let Footprint { sheet, distance: outline, .. } = &footprint;
        let pose = &wall.pose;
        let expected = |at: Point| (outline.interpolate(sheet.pixel_at(at)) < 0.0).then(|| wall.tables(sheet.ray(at)));
        let profile = Profile::of(sheet, restored, pose, expected);
        let measured = |value: &(dyn Fn(Ray) -> Option<f32> + Sync)| {
            Volume::from_voxels(sheet.grid, |pixel| {
                let is_vault = profile.gentle[pixel] && profile.vault[pixel].min(outline[pixel]) < 0.0;
                value(profile.rays[pixel]).filter(|_| is_vault).unwrap_or(f32::NAN)
            })
        };
        let distance_to = |inside: &(dyn Fn(Voxel) -> bool + Sync)| {
            sheet::outline_distance(&Volume::from_voxels(sheet.grid, inside), REACH_MM)
        };
        let lacks_bone = measured(&|ray| ray.is_missing.then_some(0.0));
        let lacks_bone = |pixel: Voxel| {
            // A part follows a bevel, and not a crack or a suture that leads away from the region.
            let reach_mm = if profile.rays[pixel].bone.is_some() { BEVEL_MM } else { MEETS_BONE_MM };
            outline[pixel] < 0.0 || (lacks_bone[pixel].is_finite() && outline[pixel] < reach_mm)
        };
        let outer = contour(&measured(&|ray| Some(ray.restored?[1])), &distance_to(&lacks_bone));
        let is_ahead = brow::ahead(sheet, pose);
        let is_seat = Volume::from_voxels(sheet.grid, |pixel| {
            // What is left behind a missing brow lies deep, and the brow is restored over it all the same.
            let is_near = |bone: f32| bone > outer[pixel] - DEEPEST_SEAT_MM || (is_ahead[pixel] && lacks_bone(pixel));
            profile.vault[pixel] < 0.0 && profile.rays[pixel].bone.is_some_and(is_near)
        });
        let allowed = allowed(outline, &is_seat);
        let missing = distance_to(&|pixel| lacks_bone(pixel) && allowed[pixel] < 0.0);
        let atlas_from_lps = pose.atlas_from_lps();
        let band_mm =
            |band| Volume::from_fn(sheet.grid, |at| chart::value(band, atlas_from_lps * sheet.ray(at)) * pose.scale);
        let on_vault = |pixel| missing[pixel] * sheet.scale(sheet.grid.position(pixel), outer[pixel]);
        let around = Surroundings { sheet, pose, contour: &outer, to_vault: &profile.vault, to_missing: &missing };
        Self {
            brow: Brow::of(around, restored),
            from_rim: Volume::from_voxels(sheet.grid, |pixel| -on_vault(pixel)).blurred(CREASE_MM),
            outer,
            thickness: sheet::fitted(&measured(&|ray| ray.restored.map(|[inner, outer]| outer - inner)), SMOOTHING_MM),
            bone: measured(&|ray| ray.bone),
            opening: distance_to(&|pixel| {
                allowed[pixel] < 0.0 && missing[pixel] < TAPER_MM && profile.rays[pixel].bone.is_none()
            }),
            missing,
            allowed,
            wall: wall.clone(),
            uncertainty: restored.bone.and_then(|bone| bone.uncertainty.as_ref()).map(band_mm),
            from_model_mm: None,
            sheet: sheet.clone(),
            pose: *pose,
            side: footprint.outline.side(pose),
            footprint,
        }
    }

    /// An onlay is a bent sheet, and ends at the rim.
    pub(super) fn brow(&self, style: Style) -> Option<&Brow> {
        self.brow.as_ref().filter(|_| style == Style::Inlay)
    }

    /// The signed distance on the sheet to the region's outline, negative inside.
    pub fn outline(&self) -> &Image {
        &self.footprint.distance
    }

    /// The point of a surface over a place on the sheet.
    pub fn point(&self, surface: &Image, at: Point) -> Point {
        self.sheet.point(surface, at)
    }

    /// Where a point's ray meets the outer contour.
    pub fn on_contour(&self, point: Point) -> Point {
        let ray = point - self.sheet.centre;
        self.sheet.centre + ray * (self.sheet.value(&self.outer, point) / ray.norm())
    }

    /// The outward unit normal of a surface over a place on the sheet.
    pub fn normal(&self, surface: &Image, at: Point) -> Vector {
        self.sheet.normal(surface, at)
    }

    /// A distance on the sheet, in the millimetres of the vault there.
    pub fn on_vault(&self, distance: &Image, pixel: Voxel) -> f32 {
        distance[pixel] * self.sheet.scale(self.sheet.grid.position(pixel), self.outer[pixel])
    }

    /// How far a point lies from the missing bone's outline, on the vault. Negative within it.
    pub fn distance_to(&self, point: Point) -> f32 {
        let Some(pixel) = self.sheet.grid.nearest(self.sheet.pixel(point)) else { return f32::INFINITY };
        self.on_vault(&self.missing, pixel)
    }
}
