//! How today's scalp and brain meet one part.

use rayon::prelude::*;

use super::Scalp;
use crate::complete::chart::{self, Chart, SPHERE_MM};
use crate::implant::{TEMPLE, TEMPLE_MM};
use crate::mesh::{Mesh, Tree};
use crate::region::dome::{Dome, quantile};
use crate::region::{Footprint, sheet};
use crate::volume::{Point, Vector, Volume};

/// The scalp settles back onto today's within this much of the outline.
const SETTLES_MM: f32 = 14.0;
/// Skin shows no finer detail of what lies under it.
const DRAPE_MM: f32 = 3.0;
/// Behind the ear and under this sine of elevation, the muscles of the neck lie on the skull, and say nothing of the brain.
const NECK_SINE: f32 = -0.2;
/// The ear lies this far behind the vault's centre, as a sine.
const EAR_SINE: f32 = 0.1;
/// About 3 cm². What holds on fewer rays is noise.
const LEAST_RAYS: usize = 70;

#[derive(Debug, Clone)]
pub struct Cover {
    /// At each of the part's vertices, from its outer face to today's skin. Negative where the skin has sunk below that.
    pub room_mm: Vec<f32>,
    /// How far the skin moves outward with the repair. It is zero away from the part.
    pub(super) change: Chart,
    /// Each of these three is the worst that holds over some square centimetres, with its place.
    /// How far the skin must rise.
    pub rise: Option<(f32, Point)>,
    pub thinnest: Option<(f32, Point)>,
    /// How far what lies under the scalp stands out of the part's outer face.
    pub bulge: Option<(f32, Point)>,
    /// By what share the skin over the part grows in area.
    pub stretch: f32,
    /// How much thinner the temple's soft tissue is than the other side's, where the part reaches a temple.
    pub lost_muscle_mm: Option<f32>,
}

/// Smooth, and continued over the rays that have no value.
fn draped(chart: &Chart) -> Chart {
    sheet::fitted(chart, DRAPE_MM / SPHERE_MM)
}

/// The greatest value that holds on [`LEAST_RAYS`], and the point of a surface that has it.
fn worst(dome: &Dome, values: &Chart, radii: &Chart) -> Option<(f32, Point)> {
    let mut pixels: Vec<_> =
        values.grid.all().voxels().filter(|&pixel| (values[pixel] + radii[pixel]).is_finite()).collect();
    pixels.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    let value = values[*pixels.get(LEAST_RAYS)?];
    // Of the worst rays, the one that lies among the most others.
    let points: Vec<Point> = pixels[..LEAST_RAYS].iter().map(|&pixel| dome.point(radii, pixel)).collect();
    let apart_mm = |own: &Point| points.iter().map(|other| (other - own).norm()).sum::<f32>();
    Some((value, *points.iter().min_by(|a, b| apart_mm(a).total_cmp(&apart_mm(b)))?))
}

impl Scalp {
    /// The thickness of the other side's soft tissue. Where that has no bone either, the scalp around speaks.
    fn healthy_thickness(&self) -> Chart {
        let mirrored = chart::flipped(&self.over_bone);
        draped(&mirrored.zip(&self.over_bone, |mirrored, own| if mirrored.is_nan() { own } else { mirrored }))
    }

    /// The muscle that lay on a region runs on over the bone beside it, where its thickness can be measured.
    fn lost_muscle_mm(&self, footprint: &Footprint) -> Option<f32> {
        const BESIDE_MM: f32 = 20.0;
        let dome = &self.dome;
        let temples = [TEMPLE, chart::mirrored(TEMPLE)].map(|temple| dome.pose.lps_from_atlas * Point::from(temple));
        let temple = temples.into_iter().find(|&temple| footprint.distance_to(temple) < TEMPLE_MM / 2.0)?;
        let lost = chart::flipped(&self.over_bone).zip(&self.over_bone, |healthy, own| healthy - own);
        let of_temple = dome.chart(|ray| {
            let on_bone = dome.along(ray, dome.value(&self.bone, ray)?);
            let is_near = (on_bone - temple).norm() < 1.3 * TEMPLE_MM && footprint.distance_to(on_bone) < BESIDE_MM;
            dome.value(&lost, ray).filter(|_| is_near)
        });
        quantile(&of_temple, 0.5, LEAST_RAYS / 2).map(|mm| mm.max(0.0))
    }

    pub fn over(&self, part: &Mesh, footprint: &Footprint) -> Cover {
        const BEYOND_HEAD_MM: f32 = 160.0;
        let dome = &self.dome;
        let tree = Tree::new(part);
        let beside = dome.chart(|ray| Some(footprint.distance_to(dome.along(ray, SPHERE_MM)).min(2.0 * SETTLES_MM)));
        let outer_face = |ray: Vector| {
            dome.value(&beside, ray).filter(|&mm| mm < -DRAPE_MM)?;
            Some(BEYOND_HEAD_MM - tree.cast(dome.along(ray, BEYOND_HEAD_MM), -ray, BEYOND_HEAD_MM)?.distance_mm)
        };
        let face = draped(&dome.chart(outer_face));
        let on_part = |chart: &Chart| chart.zip(&beside, |value, mm| if mm < 0.0 { value } else { f32::NAN });
        let room = self.skin.zip(&face, |skin, face| skin - face);
        let thickness = self.healthy_thickness();
        let rise = on_part(&thickness.zip(&room, |thickness, room| thickness - room));

        let anchored = rise.zip(&beside, |rise, mm| if mm < SETTLES_MM { rise } else { 0.0 });
        let change = draped(&anchored).zip(&beside, |change, mm| if mm < 1.5 * SETTLES_MM { change } else { 0.0 });
        let skin = on_part(&self.skin);
        let area_mm2 = |radii: &Chart| dome.surface(&on_part(&draped(radii))).area_mm2();
        let stretch = area_mm2(&skin.zip(&change, |skin, change| skin + change)) / area_mm2(&skin) - 1.0;

        // A swollen scalp is no brain, and neither is bone that will be cut away.
        let bulge = Volume::from_voxels(room.grid, |pixel| {
            let ray = chart::direction(room.grid.position(pixel));
            let is_under_scalp = ray.z > NECK_SINE || ray.y < EAR_SINE;
            let is_open = self.bone[pixel].is_nan() && beside[pixel] < 0.0 && is_under_scalp;
            if is_open { room[pixel] - thickness[pixel].max(self.over_opening[pixel]) } else { f32::NAN }
        });
        let own_thickness = self.over_bone.zip(&self.over_opening, f32::min);
        let thinness = own_thickness.zip(&beside, |own, mm| if mm < SETTLES_MM { -own } else { f32::NAN });
        Cover {
            room_mm: part.vertices.par_iter().map(|&at| dome.value_at(&room, at).unwrap_or(f32::NAN)).collect(),
            rise: worst(dome, &rise, &face),
            thinnest: worst(dome, &thinness, &self.skin).map(|(negated_mm, at)| (-negated_mm, at)),
            bulge: worst(dome, &bulge, &face),
            stretch: if stretch.is_finite() { stretch } else { 0.0 },
            lost_muscle_mm: self.lost_muscle_mm(footprint),
            change,
        }
    }
}
