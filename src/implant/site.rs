//! What a defect and the bone around it look like from the vault's centre. No setting changes any of it.

use super::sheet::{self, Image, Sheet};
use crate::complete::{Bone, Defect, Pose, Side, chart};
use crate::segment::Skull;
use crate::volume::{Field, Point, Vector, Volume, Voxel};

/// Room for the widest flange, and for a tab beyond it.
const MARGIN_MM: f32 = 26.0;
/// Detail finer than this in the predicted contour is noise, or the steps of a thick-sliced scan.
const SMOOTHING_MM: f32 = 2.2;
/// How far beyond the predicted missing bone a healed edge may still fall away.
pub const TAPER_MM: f32 = 3.0;
/// A wall that rises more steeply than this, seen from the centre, is not vault: it is the orbit, or the skull's base.
const STEEPEST: f32 = 1.7;

pub struct Site {
    pub sheet: Sheet,
    pub pose: Pose,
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
    /// Where the restored wall is vault.
    pub vault: Image,
    pub uncertainty: Option<Image>,
}

#[derive(Clone, Copy, Default)]
struct Ray {
    restored: Option<[f32; 2]>,
    /// The outer table of what remains of that wall.
    bone: Option<f32>,
    is_missing: bool,
}

/// A smooth contour through the measured radii that bridges the rim, where healed bone rolls away below it.
fn contour(measured: &Image, missing: &Image) -> Image {
    let on_rim = |mm: f32| (-1.5..TAPER_MM).contains(&mm);
    let bridge =
        sheet::fitted(&measured.zip(missing, |radius, mm| if on_rim(mm) { f32::NAN } else { radius }), SMOOTHING_MM);
    let lifted = Volume::from_voxels(measured.grid, |pixel| {
        if on_rim(missing[pixel]) && measured[pixel] < bridge[pixel] { bridge[pixel] } else { measured[pixel] }
    });
    sheet::fitted(&lifted, SMOOTHING_MM)
}

impl Site {
    pub fn of(skull: &Skull, pose: &Pose, bone: &Bone, defect: &Defect) -> Self {
        let grid = defect.missing.grid;
        let points: Vec<Point> = defect
            .missing
            .pieces()
            .iter()
            .flat_map(|piece| piece.voxels())
            .step_by(7)
            .map(|voxel| grid.position(voxel))
            .collect();
        let sheet = Sheet::around(pose.centre(), &points, pose.lps_from_atlas * Vector::new(0.0, -0.1, 1.0), MARGIN_MM);
        let [remaining, whole, missing] =
            [&skull.field, &bone.whole, &defect.missing].map(|field| field.sampler(Field::OUTSIDE_MM));
        // The prediction is trusted in and just around the missing bone, where it closes the seam.
        let zone = defect
            .missing
            .resample(crate::volume::Grid::around(grid.corners(), grid.directions(), 1.0, 1.0), Field::OUTSIDE_MM)
            .offset(1.5);
        let zone = zone.sampler(Field::OUTSIDE_MM);
        let (from_mm, to_mm) = (42.0 * pose.scale, 118.0 * pose.scale);
        let rays = Volume::from_fn(sheet.grid, |at| {
            let ray = sheet.ray(at);
            let point = |mm: f32| sheet.centre + ray * mm;
            let lost = chart::wall(|mm| missing(point(mm)), from_mm, to_mm);
            let [from_mm, to_mm] = lost.map_or([from_mm, to_mm], |[inner, outer]| [inner - 14.0, outer + 9.0]);
            let restored = chart::wall(
                |mm| lost.map_or(f32::MAX, |_| whole(point(mm)).max(zone(point(mm)))).min(remaining(point(mm))),
                from_mm,
                to_mm,
            );
            let bone =
                restored.and_then(|[inner, outer]| chart::wall(|mm| remaining(point(mm)), inner - 1.0, outer + 1.0));
            Ray { restored, bone: bone.map(|wall| wall[1]), is_missing: lost.is_some() }
        });

        let measured = rays.map(|ray| ray.restored.map_or(f32::NAN, |wall| wall[1]));
        let gentle = Volume::from_voxels(sheet.grid, |pixel| {
            let slope = sheet::gradient(&measured, Point::from(pixel.map(|i| i as f32))).norm();
            slope / sheet.scale(sheet.grid.position(pixel), measured[pixel]) < STEEPEST
        });
        // Opening parts the vault from the orbit's walls, and closing passes over foramina and pits.
        let vault = sheet::largest_part(&sheet::outline_distance(&gentle, 4.0).map(|mm| mm < -1.5));
        let vault = sheet::outline_distance(&vault, 9.0)
            .map(|mm| mm - 6.5)
            .redistanced(7.0)
            .map(|mm| mm + 4.5)
            .redistanced(MARGIN_MM);
        let in_vault = |value: &dyn Fn(Ray) -> Option<f32>| {
            let values = rays.values.iter().zip(&vault.values).zip(&gentle.values);
            let values =
                values.map(|((&ray, &mm), &gentle)| value(ray).filter(|_| gentle && mm < 0.0).unwrap_or(f32::NAN));
            Volume { grid: sheet.grid, values: values.collect() }
        };
        let region = |inside: &dyn Fn(Ray) -> bool| in_vault(&|ray| inside(ray).then_some(0.0)).map(f32::is_finite);
        let distance = |region: Image<bool>| sheet::outline_distance(&region, 32.0);
        let missing = distance(region(&|ray| ray.is_missing));
        let atlas_from_lps = pose.atlas_from_lps();
        Self {
            outer: contour(&in_vault(&|ray| Some(ray.restored?[1])), &missing),
            thickness: sheet::fitted(&in_vault(&|ray| ray.restored.map(|[inner, outer]| outer - inner)), SMOOTHING_MM),
            bone: in_vault(&|ray| ray.bone),
            missing,
            opening: distance(rays.zip(&vault, |ray, mm| mm < 0.0 && ray.bone.is_none())),
            uncertainty: bone.uncertainty.as_ref().map(|band| {
                Volume::from_fn(sheet.grid, |at| chart::value(band, atlas_from_lps * sheet.ray(at)) * pose.scale)
            }),
            vault,
            sheet,
            pose: *pose,
            side: defect.side,
        }
    }

    /// The point of a surface over a place on the sheet.
    pub fn point(&self, surface: &Image, at: Point) -> Point {
        self.sheet.centre
            + self.sheet.ray(at) * surface.interpolate(((at - self.sheet.grid.origin) / sheet::PIXEL_MM).into())
    }

    /// The outward unit normal of a surface over a place on the sheet.
    pub fn normal(&self, surface: &Image, at: Point) -> Vector {
        let tangent =
            |a: usize| self.point(surface, at + Vector::ith(a, 1.0)) - self.point(surface, at - Vector::ith(a, 1.0));
        tangent(0).cross(&tangent(1)).normalize()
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
