//! Tells the patient's sound bone from what an earlier operation has cut free: a flap, or what is left of one.

use super::rays::Rays;
use super::wall::is_simple;
use super::{Anatomy, Wall};
use crate::complete::chart::{self, Chart, SPHERE_MM, Vault};
use crate::complete::{Pose, SurfaceModel};

use crate::volume::{Field, Piece, Point, Vector, Volume};

/// A kerf parts at least the outer table. Deeper, it may be slanted, healed or blurred shut.
const OUTER_TABLE_MM: f32 = 2.5;
/// A gap that no disc of this radius fits is a kerf, and not a hole.
pub const KERF_RADIUS_MM: f32 = 3.0;
/// A flap may have healed to the skull along stretches of up to twice this.
pub const BRIDGE_RADIUS_MM: f32 = 13.0;
/// The width of the band along an edge by whose area its length is measured.
const BAND_MM: f32 = 1.8;
/// A shorter slit is a vessel's groove, or the narrow end of a hole.
const LEAST_KERF_MM: f32 = 25.0;
/// Bone that the skull holds by less than this share of its edge is an island.
const ISLAND_HOLD: f32 = 0.1;
/// The same for bone among kerfs. A bulge of the sound rim is held by about half of its edge.
const REMNANT_HOLD: f32 = 0.42;
/// Less bone than this is a rough spot in the rim.
const LEAST_MM2: f32 = 12.0;

/// The level of the outer table around each ray, which passes over a kerf. NaN where there is no bone near.
fn level(measured: &Vault) -> Chart {
    const BLUR_PIXELS: f32 = 1.2;
    const LEAST_WEIGHT: f32 = 0.02;
    let weights = chart::blurred(measured.outer.map(|mm| f32::from(mm.is_finite())), BLUR_PIXELS);
    let sums = chart::blurred(measured.outer.map(|mm| if mm.is_finite() { mm } else { 0.0 }), BLUR_PIXELS);
    sums.zip(&weights, |sum, weight| if weight > LEAST_WEIGHT { sum / weight } else { f32::NAN })
}

/// The points of a ray that lie in the outer table, or just over it, in LPS.
fn through_outer_table(ray: Vector, level_mm: f32, pose: &Pose) -> impl Iterator<Item = Point> {
    const STEP_MM: f32 = 0.5;
    let steps = (OUTER_TABLE_MM / STEP_MM) as i32;
    let centre = pose.centre();
    let along = pose.lps_from_atlas * ray;
    (-steps..=steps).map(move |step| centre + along * (level_mm + step as f32 * STEP_MM))
}

/// The rays along which the outer table is much fainter than beside them. A network may bridge a kerf that the CT shows.
fn faint(hu: &Volume<i16>, level: &Chart, pose: &Pose) -> Rays {
    const BESIDE_MM: f32 = 4.0;
    /// A closed suture keeps more of the table's density than this.
    const FAINT_SHARE: f32 = 0.42;
    const SOFT_HU: f32 = 40.0;
    let hu = hu.sampler(SOFT_HU);
    let peaks = Rays::chart_of(|ray| {
        let level_mm = chart::value(level, ray);
        if level_mm.is_nan() {
            0.0
        } else {
            through_outer_table(ray, level_mm, pose).map(hu).fold(SOFT_HU, f32::max) - SOFT_HU
        }
    });
    let beside = peaks.clone().blurred(BESIDE_MM / SPHERE_MM);
    Rays::of_chart(&peaks.zip(&beside, |own, beside| own < FAINT_SHARE * beside))
}

/// The rays that find the outer table parted, where a sound vault has no gaps.
pub fn clefts(anatomy: Anatomy, measured: &Vault, surface: &SurfaceModel) -> Rays {
    let Anatomy { skull, pose, maps, .. } = anatomy;
    let level = level(measured);
    let bone = skull.field.sampler(Field::OUTSIDE_MM);
    let beyond_view = skull.view.box_distance();
    let open = Rays::of(|ray| {
        let level_mm = chart::value(&level, ray);
        level_mm.is_nan() || through_outer_table(ray, level_mm, pose).all(|point| bone(point) > 0.0)
    });
    let parted = maps.map_or(open.clone(), |maps| open.with(&faint(&maps.hu, &level, pose)));
    parted.filtered(|ray| {
        // `max` passes over a NaN.
        let radius_mm = chart::value(&level, ray).max(chart::value(&surface.radii, ray)) + OUTER_TABLE_MM;
        is_simple(surface, ray) && beyond_view(pose.lps_from_atlas * Point::from(ray * radius_mm)) < 0.0
    })
}

/// The rays at which the outermost bone steps far up or down, as where calcified dura hangs from under the rim.
pub fn cliffs(measured: &Vault, surface: &SurfaceModel) -> Rays {
    /// The level runs halfway up a step, so this finds those of about 4 mm.
    const OFF_LEVEL_MM: f32 = 1.3;
    let off_level = measured.outer.zip(&level(measured), |own, level| (own - level).abs());
    Rays::of(|ray| chart::value(&off_level, ray) > OFF_LEVEL_MM && is_simple(surface, ray))
}

/// The rays through the loose pieces that lie in the wall. Those are bone, though no part of the skull.
pub fn through_loose_pieces(anatomy: Anatomy, wall: &Wall) -> Rays {
    /// Closes the gaps between the rays of neighbouring voxels.
    const VOXEL_MM: f32 = 1.0;
    let grid = anatomy.skull.field.grid;
    let atlas_from_lps = anatomy.pose.atlas_from_lps();
    let points = anatomy.segmentation.loose.iter().flat_map(Piece::voxels).map(|voxel| grid.position(voxel));
    let in_wall = points.filter(|&point| wall.depth(point).is_in_wall());
    Rays::through(in_wall.map(|point| (atlas_from_lps * point).coords)).grown(VOXEL_MM).shrunk(VOXEL_MM)
}

/// How a piece of bone among gaps is bordered, in millimetres of its edge.
struct Borders {
    held_mm: f32,
    free_mm: f32,
    kerf_mm: f32,
}

impl Borders {
    fn hold(&self) -> f32 {
        self.held_mm / (self.held_mm + self.free_mm)
    }
}

/// The bone that the gaps have cut free, wholly or but for a few bridges.
///
/// A strip of sound bone between two holes is also held at its ends alone. It borders no kerf, and so it stays.
pub fn remnants(gaps: &Rays) -> Rays {
    let enclosed = gaps.enclosing(BRIDGE_RADIUS_MM);
    let kerfs = gaps.without(&gaps.opened(KERF_RADIUS_MM).grown(BAND_MM));
    let [by_skull, by_gap, by_kerf] = [&enclosed.others(), gaps, &kerfs].map(|rays| rays.grown(BAND_MM));
    let bordered = |piece: Rays| {
        let length_mm = |band: &Rays| piece.within(band).area_mm2() / BAND_MM;
        let borders =
            Borders { held_mm: length_mm(&by_skull), free_mm: length_mm(&by_gap), kerf_mm: length_mm(&by_kerf) };
        (piece, borders)
    };
    let mut remnants = Rays::none();
    for area in enclosed.pieces(LEAST_MM2) {
        let candidates: Vec<(Rays, Borders)> = area.without(gaps).pieces(LEAST_MM2).into_iter().map(bordered).collect();
        let loosely_held = candidates.iter().filter(|(_, borders)| borders.hold() < REMNANT_HOLD);
        let was_sawn = loosely_held.map(|(_, borders)| borders.kerf_mm).sum::<f32>() >= LEAST_KERF_MM;
        let most_hold = if was_sawn { REMNANT_HOLD } else { ISLAND_HOLD };
        let free = candidates.iter().filter(|(_, borders)| borders.hold() < most_hold);
        remnants = remnants.with(&free.map(|(piece, _)| piece).sum());
    }
    remnants
}
