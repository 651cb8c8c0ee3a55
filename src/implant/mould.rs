//! A two-part mould for casting a part in PMMA. The halves part along the part's way out.

use rayon::prelude::*;

use crate::mesh::{self, Mesh};
use crate::region::sheet;
use crate::volume::{Field, Grid, Point, Vector, Volume};

const VOXEL_MM: f32 = 0.5;
const WALL_MM: f32 = 14.0;
const FLOOR_MM: f32 = 6.0;
const KEY_RADIUS_MM: f32 = 4.0;
const KEY_PLAY_MM: f32 = 0.2;
const VENT_RADIUS_MM: f32 = 1.5;

/// The inner half, which has the keys, and the outer half, which has their sockets and the vent.
///
/// `part` is on a grid whose z axis is the way out. Each half is what remains when the part is swept out of it, so both
/// release it.
pub fn mould(part: &Field) -> [Mesh; 2] {
    let solid = part.bounds(|mm| mm < 0.0).map_or(part.grid, |region| part.grid.crop(region));
    let mut grid = Grid::around(solid.corners(), part.grid.directions(), VOXEL_MM, WALL_MM + 1.0);
    let trimmed = ((WALL_MM - FLOOR_MM - KEY_RADIUS_MM / 2.0) / VOXEL_MM) as usize;
    (grid.origin, grid.size[2]) = (grid.position([0, 0, trimmed]), grid.size[2] - 2 * trimmed);
    let (part, [width, height, depth]) = (part.redistanced(1.5).resample(grid, 1.5), grid.size);

    // The halves meet at the middle of the part, continued smoothly beyond its edge. Heights are in voxels.
    let flat = Grid::centred([width, height, 1], VOXEL_MM);
    let middle = Volume::from_voxels(flat, |[x, y, _]| {
        let mut inside = (0..depth).filter(|&z| part[[x, y, z]] < 0.0);
        inside.next().map_or(f32::NAN, |first| (first + inside.next_back().unwrap_or(first)) as f32 / 2.0)
    });
    let lowest = (FLOOR_MM + 1.0) / VOXEL_MM;
    let parting = sheet::fitted(&middle, 1.5).map(|z| z.clamp(lowest, depth as f32 - 1.0 - lowest));
    let inset = ((WALL_MM / 2.0 + 1.0) / VOXEL_MM) as usize;
    // Three keys, so that the halves fit one way only.
    let keys = [[inset, inset], [width - 1 - inset, inset], [inset, height - 1 - inset]]
        .map(|[x, y]| Point::new(x as f32, y as f32, parting[[x, y, 0]]));
    let vent = flat
        .all()
        .voxels()
        .filter(|&pixel| middle[pixel].is_finite())
        .max_by(|&a, &b| parting[a].total_cmp(&parting[b]))
        .unwrap_or_default();
    let outside_block = grid.box_distance();

    [false, true].map(|outer| {
        // The part, drawn out of this half: everything from its surface to the other half.
        let mut swept = part.clone();
        let area = width * height;
        for step in 1..depth {
            let (z, from) = if outer { (depth - 1 - step, depth - step) } else { (step, step - 1) };
            let before = swept.values[from * area..][..area].to_vec();
            swept.values[z * area..][..area]
                .par_iter_mut()
                .zip(before)
                .with_min_len(1 << 14)
                .for_each(|(mm, before)| *mm = mm.min(before));
        }
        let mut half = Volume::from_voxels(grid, |voxel @ [x, y, z]| {
            let at = Point::from(voxel.map(|i| i as f32));
            let above = (z as f32 - parting[[x, y, 0]]) * VOXEL_MM;
            // A key is a dome on a post, so that it has no undercut where the parting surface slopes.
            let key = keys
                .iter()
                .map(|key| (at - key).sup(&Vector::new(f32::MIN, f32::MIN, 0.0)).norm() * VOXEL_MM - KEY_RADIUS_MM)
                .fold(f32::MAX, f32::min);
            let to_vent = (at.xy() - Point::from(vent.map(|i| i as f32)).xy()).norm() * VOXEL_MM;
            let body = if outer {
                (0.05 - above).max(KEY_PLAY_MM - key).max(VENT_RADIUS_MM - to_vent)
            } else {
                (above + 0.05).min(key)
            };
            body.max(-swept[voxel]).max(outside_block(grid.position(voxel)) + 1.1).clamp(-1.5, 1.5)
        });
        half.keep_largest_piece();
        mesh::extract(&half).reduced(super::TOLERANCE_MM)
    })
}
