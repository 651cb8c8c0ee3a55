//! What each ray of a sheet meets: the restored wall, and what is left of it.

use super::sheet::{self, Image, Sheet};
use crate::complete::{Bone, Defect, Pose, chart};
use crate::segment::Skull;
use crate::volume::{Bits, Field, Grid, Point, Volume};

/// A wall that rises more steeply than this, seen from the centre, is not vault: it is the orbit, or the skull's base.
const STEEPEST: f32 = 1.7;
/// The orbit's walls join the vault through necks that are narrower than twice this.
const ORBIT_NECK_MM: f32 = 1.5;
/// Foramina and pits, which the vault passes over, are narrower than twice this.
const FORAMEN_MM: f32 = 4.5;
/// The steepness is taken across two pixels, and so reads a pixel short of the vault's true edge.
const EDGE_MM: f32 = 0.5;
/// The prediction is trusted this far around the missing bone, where it closes the seam.
const SEAM_MM: f32 = 1.5;
/// Where the mean skull's wall can lie, along any ray.
pub(super) const RADII_MM: [f32; 2] = [42.0, 118.0];
/// How far under and over the missing bone the same wall can reach, as it does around a sinus.
const WALL_REACH_MM: [f32; 2] = [14.0, 9.0];

#[derive(Clone, Copy, Default)]
pub struct Ray {
    /// The radii of the inner and the outer table.
    pub restored: Option<[f32; 2]>,
    /// The outer table of what remains of that wall.
    pub bone: Option<f32>,
    pub is_missing: bool,
}

/// A skull, and the bone that was predicted for it.
#[derive(Clone, Copy)]
pub struct Restored<'a> {
    pub host: &'a Skull,
    /// What of the host the prediction was made from.
    pub bare: &'a Skull,
    pub bone: Option<&'a Bone>,
    /// The pieces of the missing bone that matter here.
    pub defects: &'a [&'a Defect],
}

pub struct Profile {
    pub rays: Image<Ray>,
    /// Whether the restored wall is gentle enough to measure.
    pub gentle: Image<bool>,
    /// The signed distance to where the restored wall is vault, negative inside.
    pub vault: Image,
}

fn seam_zone(missing: &Field) -> Field {
    let coarse = Grid::around(missing.grid.corners(), missing.grid.directions(), 1.0, 1.0);
    missing.resample(coarse, Field::OUTSIDE_MM).offset(SEAM_MM)
}

/// The same solid, with the value at which a ray may take long strides wherever no surface is near.
fn levelled_off(solid: &Field) -> Field {
    /// At the 0.6 mm of a defect's voxels, a cell is wider than a stride.
    const CELL: usize = 4;
    let near = Bits::of(solid, |mm| mm < 0.0).cells(&solid.grid, [CELL; 3], 0).dilated(1);
    Volume::from_voxels(
        solid.grid,
        |voxel| if near[voxel.map(|i| i / CELL)] > 0 { solid[voxel] } else { Field::OUTSIDE_MM },
    )
}

fn agree(wall: [f32; 2], expected: [f32; 2]) -> bool {
    /// Further from where the wall should be, bone is something else: the base, or the zygomatic arch.
    const APART_MM: f32 = 5.0;
    (wall[1] - expected[1]).abs() < APART_MM
}

fn rays(
    sheet: &Sheet,
    Restored { host, bare, bone, defects }: Restored,
    pose: &Pose,
    expected: impl Fn(Point) -> Option<[f32; 2]> + Sync,
) -> Image<Ray> {
    let zones: Vec<Field> = defects.iter().map(|defect| seam_zone(&defect.missing)).collect();
    let zones: Vec<_> = zones.iter().map(|zone| zone.sampler(Field::OUTSIDE_MM)).collect();
    let missing: Vec<Field> = defects.iter().map(|defect| levelled_off(&defect.missing)).collect();
    let missing: Vec<_> = missing.iter().map(|missing| missing.sampler(Field::OUTSIDE_MM)).collect();
    let remaining = bare.field.sampler(Field::OUTSIDE_MM);
    let host = host.field.sampler(Field::OUTSIDE_MM);
    let predicted = bone.map(|bone| bone.whole.sampler(Field::OUTSIDE_MM));
    let whole = |point: Point| predicted.map_or(Field::OUTSIDE_MM, |predicted| predicted(point));
    let in_seam_zone = |point: Point| {
        let zone_mm = zones.iter().map(|zone| zone(point)).fold(Field::OUTSIDE_MM, f32::min);
        if zone_mm < Field::OUTSIDE_MM { zone_mm.max(whole(point)) } else { zone_mm }
    };
    let [nearest, furthest] = RADII_MM.map(|mm| mm * pose.scale);
    Volume::from_fn(sheet.grid, |at| {
        let ray = sheet.ray(at);
        let point = |mm: f32| sheet.centre + ray * mm;
        let lost = missing.iter().find_map(|missing| chart::wall(|mm| missing(point(mm)), nearest, furthest));
        let wall_near = |[inner, outer]: [f32; 2], added: &dyn Fn(Point) -> f32| {
            let solid = |mm: f32| added(point(mm)).min(remaining(point(mm)));
            chart::wall(solid, inner - WALL_REACH_MM[0], outer + WALL_REACH_MM[1])
        };
        let expected = expected(at);
        let restored = match (lost, expected) {
            (Some(lost), _) => wall_near(lost, &in_seam_zone),
            (None, Some(expected)) => {
                wall_near(expected, &whole).filter(|wall| agree(*wall, expected)).or(Some(expected))
            }
            (None, None) => chart::wall(|mm| remaining(point(mm)), nearest, furthest),
        };
        let left = restored.and_then(|[inner, outer]| chart::wall(|mm| host(point(mm)), inner - 1.0, outer + 3.0));
        Ray { restored, bone: left.map(|[_, outer]| outer), is_missing: lost.or(expected).is_some() }
    })
}

impl Profile {
    /// `expected` gives the wall at the places that must have one, whether or not any bone was predicted there.
    pub fn of(
        sheet: &Sheet,
        restored: Restored,
        pose: &Pose,
        expected: impl Fn(Point) -> Option<[f32; 2]> + Sync,
    ) -> Self {
        const REACH_MM: f32 = 26.0;
        let rays = rays(sheet, restored, pose, expected);
        let radii = rays.map(|ray| ray.restored.map_or(f32::NAN, |[_, outer]| outer));
        let gentle = Volume::from_voxels(sheet.grid, |pixel| {
            let slope = sheet::gradient(&radii, Point::from(pixel.map(|i| i as f32))).norm();
            slope / sheet.scale(sheet.grid.position(pixel), radii[pixel]) < STEEPEST
        });
        let core = sheet::largest_part(&sheet::outline_distance(&gentle, 4.0).map(|mm| mm < -ORBIT_NECK_MM));
        let grown_mm = ORBIT_NECK_MM + EDGE_MM + FORAMEN_MM;
        let grown = sheet::outline_distance(&core, grown_mm + 2.5).map(|mm| mm - grown_mm);
        Self { vault: grown.offset(-FORAMEN_MM).redistanced(REACH_MM), rays, gentle }
    }

    /// Where the vault's wall is missing right through.
    pub fn opening(&self) -> Image<bool> {
        self.rays.zip(&self.vault, |ray, vault_mm| vault_mm < 0.0 && ray.is_missing && ray.bone.is_none())
    }
}
