//! The rim of the orbit, where a part is no longer a height over the vault's centre.
//!
//! The bone there turns back into the orbit, and the rays from the centre graze it. So an inlay deepens into a bar, and
//! takes its surface from the restored bone itself.

use nalgebra::Matrix3;

use super::contour::smoothstep;
use crate::complete::{Pose, chart};
use crate::mesh;
use crate::region::Restored;
use crate::region::sheet::{self, Image, Sheet};
use crate::volume::{Field, Grid, Point, Vector, Volume};

/// How far back from its front an inlay follows the bone into the orbit.
const DEPTH_MM: f32 = 8.0;
/// The rim is the last of the vault that the rays see, and turns out of their sight this much further on.
const RIM_MM: f32 = 3.0;
const HIDDEN_MM: f32 = 4.0;
/// The bar has its full depth this far from the rim, and thins to the plate over that much more.
const BAR_MM: f32 = 3.0;
const FADE_MM: f32 = 9.0;
/// Seen from the vault's centre, the orbits' rims lie within this angle of straight ahead.
const WIDEST_DEGREES: f32 = 48.0;
/// Less is a nick in the rim, which the plate covers.
const LEAST_MM2: f32 = 20.0;
/// The restored bone's sinus is narrower than twice this. A part is solid.
const SINUS_MM: f32 = 4.0;
/// The other brow counts where it stands further out than this.
const ASYMMETRY_MM: f32 = 0.3;
const VOXEL_MM: f32 = 0.7;

#[derive(Clone)]
pub struct Brow {
    /// One at the rim that is missing, and zero where the part is a plate.
    share: Image,
    /// How far the part may reach past the edge of the vault.
    pub overhang: Image,
    /// The restored bone, without its sinus.
    bone: Field,
}

/// The forehead and the orbits' rims.
pub fn ahead(sheet: &Sheet, pose: &Pose) -> Image<bool> {
    let atlas_from_lps = pose.atlas_from_lps();
    Volume::from_fn(sheet.grid, |at| {
        let ray = atlas_from_lps * sheet.ray(at);
        ray.x.abs().atan2(-ray.y).to_degrees() < WIDEST_DEGREES
    })
}

/// What a brow is found from. The two distances are negative inside.
pub struct Surroundings<'a> {
    pub sheet: &'a Sheet,
    pub pose: &'a Pose,
    pub contour: &'a Image,
    pub to_vault: &'a Image,
    pub to_missing: &'a Image,
}

impl Surroundings<'_> {
    fn missing_rim(&self) -> Image<bool> {
        let is_ahead = ahead(self.sheet, self.pose);
        Volume::from_voxels(self.sheet.grid, |pixel| {
            is_ahead[pixel] && self.to_missing[pixel] < 0.0 && self.to_vault[pixel] > -RIM_MM
        })
    }

    /// The bone across the midplane, mirrored onto a grid and shifted until it lies on the bone that is left there.
    fn twin(&self, host: &Field, around: Grid) -> Field {
        /// From the widest misfit that counts, to the narrowest.
        const TOLERANCES_MM: [f32; 8] = [3.0, 3.0, 2.0, 2.0, 1.5, 1.5, 1.0, 1.0];
        const REACH_MM: f32 = 4.0;
        /// Keeps the shift small along any direction that the bone does not settle.
        const DAMPING: f32 = 0.01;
        let atlas_from_lps = self.pose.atlas_from_lps();
        let across =
            |point: Point| self.pose.lps_from_atlas * Point::from(chart::mirrored((atlas_from_lps * point).coords));
        let bone = host.sampler(Field::OUTSIDE_MM);
        let mirrored = Volume::from_fn(around, |point| bone(across(point))).redistanced(REACH_MM);
        let twin = mirrored.sampler(REACH_MM);
        let surface = mesh::extract_open(&host.resample(around.coarsened([2; 3]), Field::OUTSIDE_MM)).vertices;
        let mut shift = Vector::zeros();
        for tolerance_mm in TOLERANCES_MM {
            let mut stiffness = Matrix3::identity() * DAMPING * (1 + surface.len()) as f32;
            let mut pull = Vector::zeros();
            for point in surface.iter().map(|point| point + shift).filter(|&point| twin(point).abs() < REACH_MM - 1.0) {
                let normal = mirrored.normal(point, 1.0);
                let weight = (1.0 + (twin(point) / tolerance_mm).powi(2)).powi(-2);
                stiffness += normal * normal.transpose() * weight;
                pull -= normal * twin(point) * weight;
            }
            shift += stiffness.try_inverse().unwrap_or_default() * pull;
        }
        Volume::from_fn(around, |point| twin(point + shift))
    }

    fn restored_bone(&self, share: &Image, host: &Field, predicted: &Field) -> Field {
        let grid = self.sheet.grid;
        let places = grid.all().voxels().filter(|&pixel| share[pixel] > 0.0).map(|pixel| grid.position(pixel));
        let on_contour: Vec<Point> = places.map(|at| self.sheet.point(self.contour, at)).collect();
        let around = Grid::around(on_contour, self.sheet.axes, VOXEL_MM, DEPTH_MM + SINUS_MM + 2.0);
        let twin = self.twin(host, around);
        let [host, predicted] = [host, predicted].map(|solid| solid.resample(around, Field::OUTSIDE_MM));
        // The prediction meets the bone flush. Away from it, the other brow fills out what the prediction leaves short.
        let restored = Volume::from_voxels(around, |voxel| {
            let doubt_mm = ASYMMETRY_MM + (Field::OUTSIDE_MM - host[voxel].max(0.0)) / 2.0;
            host[voxel].min(predicted[voxel]).min(twin[voxel] + doubt_mm)
        });
        without_sinus(&restored)
    }
}

fn without_sinus(bone: &Field) -> Field {
    bone.offset(SINUS_MM).offset(-SINUS_MM).redistanced(DEPTH_MM / 2.0).blurred(VOXEL_MM)
}

impl Brow {
    /// `None` where no orbit has lost its rim.
    pub fn of(around: Surroundings, restored: Restored) -> Option<Self> {
        let rim = around.missing_rim();
        let area_mm2 = rim.values.iter().filter(|&&is_rim| is_rim).count() as f32 * sheet::PIXEL_MM.powi(2);
        let predicted = restored.bone.filter(|_| area_mm2 >= LEAST_MM2)?;
        let from_rim = sheet::outline_distance(&rim, BAR_MM + FADE_MM + 1.0);
        let share = from_rim.map(|mm| 1.0 - smoothstep((mm - BAR_MM) / FADE_MM));
        Some(Self {
            overhang: share.zip(around.to_vault, |share, mm| HIDDEN_MM * share * smoothstep(1.0 + mm / RIM_MM)),
            bone: around.restored_bone(&share, &restored.bare.field, &predicted.whole),
            share,
        })
    }

    /// Takes the shape of a brow that is known.
    pub fn copy(&mut self, bone: impl Fn(Point) -> f32 + Sync) {
        self.bone = without_sinus(&Volume::from_fn(self.bone.grid, bone));
    }

    /// The radii of an inlay's inner face, with the bar behind it.
    pub fn deepened(&self, top: &Image, bottom: &Image) -> Image {
        Volume::from_voxels(top.grid, |pixel| {
            let lacks_mm = (DEPTH_MM - (top[pixel] - bottom[pixel])).max(0.0);
            bottom[pixel] - lacks_mm * self.share[pixel]
        })
    }

    pub fn share(&self, sheet: &Sheet, point: Point) -> f32 {
        sheet.value(&self.share, point)
    }

    /// How far a point lies outside the part's outer face, given its height over the plate's, and how far edits have
    /// raised the contour there.
    pub fn face(&self) -> impl Fn(&Sheet, Point, [f32; 2]) -> f32 + Sync {
        /// The bone's own surface stands no further out of the smoothed contour than this.
        const PROUD_MM: f32 = 2.5;
        let bone = self.bone.sampler(Field::OUTSIDE_MM);
        move |sheet, point, [over_plate_mm, raised_mm]| {
            let share = self.share(sheet, point);
            if share <= 0.0 {
                return over_plate_mm;
            }
            let unraised = point - (point - sheet.centre).normalize() * raised_mm;
            let outside_bone_mm = bone(unraised).max(over_plate_mm - PROUD_MM);
            over_plate_mm + (outside_bone_mm - over_plate_mm) * share
        }
    }
}
