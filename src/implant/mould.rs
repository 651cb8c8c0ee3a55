//! A two-part mould for casting a part in PMMA: two shells that part along the part's way out.

use rayon::prelude::*;

use super::{Implant, engraving};
use crate::mesh::{self, Mesh};
use crate::region::sheet::{self, Image};
use crate::volume::{Field, Grid, Point, Vector, Volume, distance_to_segment};

const VOXEL_MM: f32 = 0.5;
/// Stiff enough to be clamped on dough that has not set.
const WALL_MM: f32 = 5.0;
/// How far the flange, on which the halves meet, reaches past the part.
const FLANGE_MM: f32 = 16.0;
/// The gutter that takes the overflow runs round the part, behind a land that pinches the flash off.
const LAND_MM: f32 = 2.0;
const GUTTER_RADIUS_MM: f32 = 2.0;
const KEY_RADIUS_MM: f32 = 3.0;
const KEY_PLAY_MM: f32 = 0.2;
/// How far round the flange the three keys stand. They are uneven, so that the halves fit one way only.
const KEY_TURNS: [f32; 3] = [0.05, 0.33, 0.72];
const VENT_RADIUS_MM: f32 = 1.5;
/// Beyond this a field's value does not matter.
const FAR_MM: f32 = 1.5;

/// The mould's plan, seen along the way out. Places are in millimetres from the grid's first voxel, along its axes.
struct Layout {
    /// The height at which the halves meet: the middle of the part, continued smoothly beyond its edge.
    parting: Image,
    /// The signed distance to the part's silhouette.
    beside: Image,
    keys: Vec<Point>,
    vent: Point,
}

impl Layout {
    fn of(part: &Field) -> Self {
        let [width, height, depth] = part.grid.size;
        let flat = Grid { size: [width, height, 1], ..part.grid };
        let middle = Volume::from_voxels(flat, |[x, y, _]| {
            let mut inside = (0..depth).filter(|&z| part[[x, y, z]] < 0.0);
            inside
                .next()
                .map_or(f32::NAN, |first| (first + inside.next_back().unwrap_or(first)) as f32 / 2.0 * VOXEL_MM)
        });
        let headroom_mm = WALL_MM + KEY_RADIUS_MM + 1.0;
        let parting =
            sheet::fitted(&middle, 1.5).map(|mm| mm.clamp(headroom_mm, depth as f32 * VOXEL_MM - headroom_mm));
        let beside = sheet::outline_distance(&middle.map(f32::is_finite), FLANGE_MM + 2.0);
        let on_parting = |at: Point| Point::new(at.x, at.y, parting.interpolate(at / VOXEL_MM));
        let key_line = sheet::level_line(&beside.map(|mm| mm - FLANGE_MM + KEY_RADIUS_MM + 2.0));
        let keys = KEY_TURNS.iter().filter_map(|turn| key_line.get((turn * key_line.len() as f32) as usize));
        let highest = flat.all().voxels().filter(|&pixel| middle[pixel].is_finite());
        let vent = highest.max_by(|&a, &b| parting[a].total_cmp(&parting[b])).unwrap_or_default();
        Self { keys: keys.map(|&at| on_parting(at)).collect(), vent: flat.position(vent), parting, beside }
    }

    /// A key is a dome on a post, so that it has no undercut where the parting surface slopes.
    fn to_key(&self, at: Point) -> f32 {
        let to_dome = |key: &Point| (at - key).sup(&Vector::new(f32::MIN, f32::MIN, 0.0)).norm() - KEY_RADIUS_MM;
        self.keys.iter().map(to_dome).fold(f32::MAX, f32::min)
    }
}

/// The part, drawn out of one half: everything from its surface to the other half.
fn swept(part: &Field, is_outer: bool) -> Field {
    let [width, height, depth] = part.grid.size;
    let area = width * height;
    let mut swept = part.clone();
    for step in 1..depth {
        let (z, from) = if is_outer { (depth - 1 - step, depth - step) } else { (step, step - 1) };
        let before = swept.values[from * area..][..area].to_vec();
        let plane = swept.values[z * area..][..area].par_iter_mut();
        plane.zip(before).with_min_len(1 << 14).for_each(|(mm, before)| *mm = mm.min(before));
    }
    swept
}

/// One half, as a shell of even thickness behind its working face.
fn half(part: &Field, layout: &Layout, is_outer: bool) -> Field {
    let grid = part.grid;
    let swept = swept(part, is_outer);
    let block = Volume::from_voxels(grid, |voxel @ [x, y, _]| {
        let at = grid.position(voxel);
        let above = at.z - layout.parting[[x, y, 0]];
        let body = if is_outer {
            (0.05 - above).max(KEY_PLAY_MM - layout.to_key(at))
        } else {
            let from_gutter = layout.beside[[x, y, 0]] - LAND_MM - GUTTER_RADIUS_MM;
            let gutter = from_gutter.hypot(above.min(0.0)) - GUTTER_RADIUS_MM;
            (above + 0.05).max(-gutter).min(layout.to_key(at))
        };
        body.max(-swept[voxel]).clamp(-FAR_MM, FAR_MM)
    });
    let mut shell = block.redistanced(WALL_MM + FAR_MM);
    shell.update(|voxel @ [x, y, _], depth_mm| {
        let vent = if is_outer { VENT_RADIUS_MM - (grid.position(voxel) - layout.vent).xy().norm() } else { -FAR_MM };
        block[voxel].max(-WALL_MM - depth_mm).max(layout.beside[[x, y, 0]] - FLANGE_MM).max(vent).clamp(-FAR_MM, FAR_MM)
    });
    shell
}

/// Cuts a label into the back of a half, under the middle of the part, to be read from that side.
fn label(half: &mut Field, layout: &Layout, text: &str, is_outer: bool) {
    /// From the vent, or the place under it.
    const ASIDE_MM: f32 = 7.0;
    let grid = half.grid;
    let mirror = if is_outer { 1.0 } else { -1.0 };
    let deepest = layout.beside.grid.all().voxels().min_by(|&a, &b| layout.beside[a].total_cmp(&layout.beside[b]));
    let mut middle = grid.position(deepest.unwrap_or_default());
    if (middle.y - layout.vent.y).abs() < ASIDE_MM {
        middle.y = layout.vent.y - ASIDE_MM;
    }
    let on_back = |offset: Vector| {
        let at = middle + Vector::new(mirror * offset.x, offset.y, 0.0);
        let [x, y, _] = grid.nearest(at / VOXEL_MM)?;
        let mut solid = (0..grid.size[2]).filter(|&z| half[[x, y, z]] < 0.0);
        Some(Point::new(at.x, at.y, if is_outer { solid.next_back() } else { solid.next() }? as f32 * VOXEL_MM))
    };
    let strokes = engraving::flat(text).into_iter().filter_map(|[from, to]| Some([on_back(from)?, on_back(to)?]));
    for stroke in strokes.collect::<Vec<_>>() {
        for voxel in grid.box_around(stroke, FAR_MM).voxels() {
            let groove = engraving::STROKE_RADIUS_MM + 0.1 - distance_to_segment(stroke, grid.position(voxel));
            half[voxel] = half[voxel].max(groove);
        }
    }
}

/// The inner half, which has the keys and the gutter, and the outer half, which has the keys' sockets and the vent.
///
/// Each half is what remains when the part is swept out of it along the way out, so both release it.
pub fn mould(implant: &Implant, case_code: &str) -> [Mesh; 2] {
    let blank = &implant.blank;
    let solid = blank.bounds(|mm| mm < 0.0).map_or(blank.grid, |bounds| blank.grid.crop(bounds));
    let in_lps = Grid::around(solid.corners(), blank.grid.directions(), VOXEL_MM, FLANGE_MM + 2.0);
    let upright = Grid { origin: Point::origin(), ..Grid::centred(in_lps.size, VOXEL_MM) };
    let part = Volume { grid: upright, ..blank.redistanced(FAR_MM).resample(in_lps, FAR_MM) };
    let layout = Layout::of(&part);
    let text = format!("{case_code} {}", implant.revision);
    [false, true].map(|is_outer| {
        let mut half = half(&part, &layout, is_outer);
        label(&mut half, &layout, &text, is_outer);
        super::solid::make_one_body(&mut half);
        mesh::extract(&Volume { grid: in_lps, ..half }).reduced(super::TOLERANCE_MM)
    })
}
