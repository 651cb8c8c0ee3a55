//! The part as a field, on a grid finer than any scan, whose z axis is the way out.

use super::brow::Brow;
use super::clearance::clear_of_bone;
use super::design::Brief;
use super::engraving::STROKE_RADIUS_MM;
use super::outline::Blank;
use super::site::Site;
use super::tab::{self, Tab};
use super::{Hole, Settings, Style, edge};
use crate::volume::{Field, Grid, Point, Vector, Volume, distance_to_segment, frame_around};

/// Beyond this a field's value does not matter.
pub const FAR_MM: f32 = 1.5;
/// A sheet that is this many voxels thick has no gaps between their centres, at any slope.
const CORE_VOXELS: f32 = 1.8;

fn grid_for(site: &Site, blank: &Blank, settings: &Settings, tabs: &[Tab], removal: Vector) -> Option<Grid> {
    let sheet = site.sheet.grid;
    let places = sheet.all().voxels().filter(|&pixel| blank.outline[pixel] < 0.5).map(|pixel| sheet.position(pixel));
    let mut points: Vec<Point> =
        places.flat_map(|at| [site.point(&blank.top, at), site.point(&blank.bottom, at)]).collect();
    points.first()?;
    points.extend(tabs.iter().flat_map(|tab| {
        (0..6).map(|side| tab.screw + Vector::ith(side / 2, if side % 2 == 0 { 1.0 } else { -1.0 }) * tab.width_mm)
    }));
    // A brow and a tab stand out of the blank.
    let margin_mm = if site.brow(settings.style).is_some() || !tabs.is_empty() { 3.6 } else { 1.6 };
    Some(Grid::around(points, frame_around(removal), (settings.thickness_mm / 2.4).min(0.4), margin_mm))
}

/// A field that is only computed in the blocks of voxels that its surface can reach.
pub fn near_surface(grid: Grid, distance: impl Fn(Point) -> f32 + Sync) -> Field {
    const BLOCK: usize = 4;
    let rough = Volume::from_fn(grid.coarsened([BLOCK; 3]), &distance);
    let reach_mm = FAR_MM + BLOCK as f32 * grid.spacing_mm()[0];
    let mut field = Volume::filled(grid, 0.0);
    field.for_rows(|row, y, z| {
        row.fill(FAR_MM);
        let blocks = rough.row(y / BLOCK, z / BLOCK).iter().enumerate().filter(|&(_, &mm)| mm <= reach_mm);
        for x in blocks.flat_map(|(block, _)| block * BLOCK..((block + 1) * BLOCK).min(grid.size[0])) {
            row[x] = distance(grid.position([x, y, z])).min(FAR_MM);
        }
    });
    field
}

/// The part before any hole is made, or `None` where nothing is left of it.
pub fn shape(brief: &Brief, blank: &Blank, tabs: &[Tab], removal: Vector, safety_mm: f32) -> Option<Field> {
    let Brief { host, site, settings, portion, .. } = *brief;
    let sheet = &site.sheet;
    let grid = grid_for(site, blank, settings, tabs, removal)?;
    let tabs = tab::Solids::new(site, blank, settings, tabs);
    let brow_face = site.brow(settings.style).map(Brow::face);
    let mut part = near_surface(grid, |point| {
        let [mut above, below, beyond] = blank.distances(sheet, point);
        if let Some(face) = &brow_face {
            above = face(sheet, point, [above, sheet.value(&blank.top, point) - sheet.value(&site.outer, point)]);
        }
        let whole =
            tabs.as_ref().map_or(above.max(below).max(beyond), |tabs| tabs.joined(point, [above, below, beyond]));
        whole.max(portion.distance(point))
    });
    clear_of_bone(&mut part, &host.skull.field, settings.clearance_mm, safety_mm);

    edge::trim(&mut part, site, blank, settings.least_edge_mm);

    // An onlay is even. The opening must leave a core of whole voxels, or it would eat a thin inlay into lace.
    if settings.style == Style::Inlay {
        let most_mm = settings.thickness_mm - CORE_VOXELS * grid.spacing_mm()[0];
        let least_mm =
            if settings.full_thickness { settings.least_edge_mm } else { settings.least_edge_mm.min(most_mm) };
        round_thin_edges(&mut part, least_mm, (settings.thickness_mm / 6.0).min(0.5));
    }
    part.keep_largest_piece().then_some(part)
}

/// Ends a solid, rounded, where it thins to `least_mm`, and takes the scan's ripple off it. This never adds material.
pub fn round_thin_edges(solid: &mut Field, least_mm: f32, ripple_mm: f32) {
    /// This deep, the solid's own field is kept, which is the truer one.
    const INNER_MM: f32 = -0.35;
    let opened = solid.opened(least_mm / 2.0);
    let smooth = opened.clone().blurred(ripple_mm);
    solid.update(|voxel, mm| {
        // The allowances leave alone the faces that the opening and the blur move by rounding only.
        if mm < INNER_MM && opened[voxel] < INNER_MM {
            mm
        } else {
            mm.max(opened[voxel] - 0.03).max(smooth[voxel] - 0.06)
        }
    });
}

/// Takes a capsule out of the part.
pub fn carve(part: &mut Field, axis: [Point; 2], radius_mm: f32) {
    let grid = part.grid;
    for voxel in grid.box_around(axis, radius_mm + 1.0).voxels() {
        part[voxel] = part[voxel].max(radius_mm - distance_to_segment(axis, grid.position(voxel)));
    }
}

pub fn drill(part: &mut Field, site: &Site, blank: &Blank, holes: &[Hole]) {
    /// The drill starts this far over the outer face, and ends this far under the inner.
    const RUN_OUT_MM: f32 = 3.0;
    for hole in holes {
        let depth_mm = (hole.at - site.sheet.centre).norm() - site.sheet.value(&blank.bottom, hole.at);
        let ends = [RUN_OUT_MM, -depth_mm - RUN_OUT_MM].map(|mm| hole.at + hole.axis * mm);
        carve(part, ends, hole.diameter_mm / 2.0);
    }
}

pub fn engrave(part: &mut Field, strokes: &[[Point; 2]]) {
    strokes.iter().for_each(|&stroke| carve(part, stroke, STROKE_RADIUS_MM));
}

/// Drops any chip that has come off the part, and fills any bubble that is shut in it. Each would be a second surface.
pub fn make_one_body(part: &mut Field) {
    part.keep_largest_piece();
    part.fill_voids();
}
