//! Ends a part along a fair curve, before the bone has thinned it to a knife edge or eaten it into lace.
//!
//! This works on the sheet, so it does not depend on how many voxels the part is thick.

use super::outline::Blank;
use super::site::Site;
use crate::region::sheet::{self, Image};
use crate::volume::{Field, Point, Volume};

/// The part ends where it is thinner than this share of the least edge. Rounding takes the edge the rest of the way.
const SHARE_OF_LEAST_EDGE: f32 = 0.75;
/// A neck or a spur narrower than twice the first of these goes. The others are tried where bone still pierces the part.
const NECK_RADII_MM: [f32; 3] = [1.5, 2.2, 3.0];
/// The blur that takes the slices' serration off the edge, and how far the part may stand out of the fair curve.
const FAIRING_MM: f32 = 1.3;
const SLACK_MM: f32 = 0.3;
const REACH_MM: f32 = 5.0;

/// How much of the part each ray passes through, across its faces.
fn thickness(part: &Field, site: &Site, blank: &Blank) -> Image {
    const STEP_MM: f32 = 0.2;
    /// A tab stands this far over the blank, and this far past its outline.
    const TAB_OVER_MM: f32 = 6.0;
    const TAB_PAST_MM: f32 = 14.0;
    let sheet = &site.sheet;
    let solid = part.sampler(Field::OUTSIDE_MM);
    Volume::from_voxels(sheet.grid, |pixel| {
        if blank.outline[pixel] > 1.0 && site.on_vault(&site.missing, pixel) > TAB_PAST_MM {
            return 0.0;
        }
        let ray = sheet.ray(sheet.grid.position(pixel));
        let radii = (-3..).map(|step| blank.bottom[pixel] + step as f32 * STEP_MM);
        let radii = radii.take_while(|&mm| mm < blank.top[pixel] + TAB_OVER_MM);
        let filled: f32 = radii.map(|mm| (0.5 - solid(sheet.centre + ray * mm) / STEP_MM).clamp(0.0, 1.0)).sum();
        filled * STEP_MM * blank.lean[pixel]
    })
}

/// The signed distance on the sheet to where the part is sound.
fn sound(thickness: &Image, least_mm: f32) -> Image {
    // Levelling the thickness off keeps the edge between two pixels where the part ends in an upright wall.
    let thick_enough = thickness.map(|mm| least_mm - mm.min(2.0 * least_mm));
    let is_pierced = |edge: &Image| sheet::parts(&edge.map(|mm| mm > SLACK_MM)).len() > 1;
    let without_necks = |radius_mm: f32| thick_enough.opened(radius_mm).redistanced(REACH_MM).blurred(FAIRING_MM);
    let whole = NECK_RADII_MM.into_iter().map(without_necks).find(|edge| !is_pierced(edge));
    whole.unwrap_or_else(|| without_necks(NECK_RADII_MM[0]))
}

/// The places within a part at which it is thinner than an edge may be, though it is sound all round them.
pub fn weak_spots(part: &Field, site: &Site, blank: &Blank, least_edge_mm: f32) -> Vec<Point> {
    let is_thin = thickness(part, site, blank).map(|mm| mm < least_edge_mm);
    let enclosed = sheet::parts(&is_thin).into_iter().filter(|piece| !piece.contains([0; 3]));
    let middles = enclosed.filter_map(|piece| piece.voxels().nth(piece.voxel_count / 2));
    middles.map(|pixel| site.point(&site.outer, site.sheet.grid.position(pixel))).collect()
}

pub fn trim(part: &mut Field, site: &Site, blank: &Blank, least_edge_mm: f32) {
    let edge = sound(&thickness(part, site, blank), SHARE_OF_LEAST_EDGE * least_edge_mm);
    let grid = part.grid;
    part.update(|voxel, mm| {
        let beyond_mm = || site.sheet.value(&edge, grid.position(voxel)) - SLACK_MM;
        if mm < 1.0 { mm.max(beyond_mm().min(1.0)) } else { mm }
    });
}
