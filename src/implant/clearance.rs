//! Takes from a part what bone would touch, at its place or anywhere on its way out along its grid's z axis.

use rayon::prelude::*;

use super::solid::FAR_MM;
use crate::volume::{Field, Grid, Point, Vector, Volume, Voxel};

/// How far above a part bone can stand in its way, as the zygomatic arch does. The checks look all the way.
const OVERHANG_MM: f32 = 30.0;
/// Bone that is further off than the first cannot reach a part whose clearance is at most the second.
const NEAR_BONE_MM: f32 = 1.0;
const USUAL_CLEARANCE_MM: f32 = 0.6;
/// Columns are first looked at in squares of this many each way.
const SQUARE: usize = 4;

/// For each column, the lowest voxel that lies in or near the part.
fn floors(part: &Field) -> Volume<Option<usize>> {
    let [width, height, depth] = part.grid.size;
    let mut floors = Volume::filled(Grid { size: [width, height, 1], ..part.grid }, None);
    floors.for_rows(|floors, y, _| {
        for z in (0..depth).rev() {
            let near = floors.iter_mut().zip(part.row(y, z)).filter(|(_, mm)| **mm < FAR_MM);
            near.for_each(|(floor, _)| *floor = Some(z));
        }
    });
    floors
}

/// The bone, as the columns of a part's grid meet it.
struct Sweep<'a> {
    skull: &'a Field,
    /// The part's grid, in the skull's voxels.
    in_skull: Grid,
    voxel_mm: f32,
    /// The voxel of a column at which the sweep starts. It lies above the grid.
    top: usize,
    clearance_mm: f32,
    /// The offsets at which the clearance is probed, all round a column.
    ring: [Vector; 10],
}

impl<'a> Sweep<'a> {
    fn new(grid: Grid, skull: &'a Field, clearance_mm: f32) -> Self {
        let voxel_mm = grid.spacing_mm()[0];
        let in_skull = grid.transformed(&skull.grid.voxel_from_lps());
        let ring = std::array::from_fn(|probe| {
            let (sine, cosine) = (probe as f32 * std::f32::consts::TAU / 10.0).sin_cos();
            in_skull.steps * Vector::new(cosine, sine, 0.0) * (clearance_mm / voxel_mm)
        });
        let top = grid.size[2] + (OVERHANG_MM / voxel_mm) as usize;
        Self { skull, in_skull, voxel_mm, top, clearance_mm, ring }
    }

    fn to_bone(&self, at: Point) -> f32 {
        self.skull.interpolate_or(at, Field::OUTSIDE_MM)
    }

    fn to_bone_from_ring(&self, at: Point) -> f32 {
        self.ring.iter().map(|offset| self.to_bone(at + offset)).fold(self.to_bone(at), f32::min)
    }

    /// Whether no bone comes near any column of a square, from the lowest of their floors up.
    fn is_open(&self, [x, y, _]: Voxel, floors: &Volume<Option<usize>>) -> bool {
        let [width, height, _] = floors.grid.size;
        let rows = (y * SQUARE..height).take(SQUARE).map(|y| &floors.row(y, 0)[x * SQUARE..width]);
        let Some(&floor) = rows.flat_map(|row| row.iter().take(SQUARE).flatten()).min() else { return true };
        // Every other voxel along the square's middle is sampled, so none lies further than this from a sample.
        let aside = (SQUARE - 1) as f32 / 2.0;
        let from_sample_mm = Vector::new(aside, aside, 1.0).norm() * self.voxel_mm;
        let middles = self.in_skull.coarsened([SQUARE, SQUARE, 1]);
        let is_clear = |z: usize| self.to_bone(middles.position([x, y, z])) - from_sample_mm > NEAR_BONE_MM;
        self.clearance_mm <= USUAL_CLEARANCE_MM && (floor..=self.top).step_by(2).all(is_clear)
    }

    /// Goes down a column to its `floor`, and gives each voxel with the nearest that bone has come so far.
    fn down(&self, [x, y, floor]: Voxel) -> impl Iterator<Item = (usize, f32)> {
        let mut nearest_mm = f32::MAX;
        let mut free_mm = 0.0;
        (floor..self.top).rev().map(move |z| {
            // Bone comes no nearer than by the step that was taken, so in the open most steps need no sample.
            let at = || self.in_skull.position([x, y, z]);
            free_mm -= self.voxel_mm;
            if free_mm <= NEAR_BONE_MM {
                free_mm = self.to_bone(at());
            }
            let is_in_reach = free_mm < NEAR_BONE_MM || self.clearance_mm > USUAL_CLEARANCE_MM;
            // No probe round this place can find bone nearer than by its own distance from it.
            let may_be_nearer = free_mm - self.clearance_mm - self.voxel_mm / 2.0 < nearest_mm;
            if is_in_reach && may_be_nearer && nearest_mm > -FAR_MM {
                // Half steps catch bone that is thinner than a voxel.
                let above = at() + self.in_skull.steps.column(2) / 2.0;
                nearest_mm = nearest_mm.min(self.to_bone_from_ring(at())).min(self.to_bone_from_ring(above));
            }
            nearest_mm = nearest_mm.min(free_mm);
            (z, nearest_mm)
        })
    }
}

/// `skull` has true distances. `safety_mm` is kept from it in every direction, beside the clearance across the way out.
pub fn clear_of_bone(part: &mut Field, skull: &Field, clearance_mm: f32, safety_mm: f32) {
    let sweep = Sweep::new(part.grid, skull, clearance_mm);
    let floors = floors(part);
    let open = Volume::from_voxels(floors.grid.coarsened([SQUARE, SQUARE, 1]), |square| sweep.is_open(square, &floors));
    let feet = floors.grid.all().voxels().filter_map(|[x, y, _]| Some([x, y, floors[[x, y, 0]]?]));
    let feet: Vec<Voxel> = feet.filter(|[x, y, _]| !open[[x / SQUARE, y / SQUARE, 0]]).collect();

    let solid = &*part;
    let changes_over = |foot @ [x, y, _]: Voxel| {
        let in_grid = sweep.down(foot).filter(|&(z, _)| z < solid.grid.size[2]);
        in_grid.map(move |(z, to_bone_mm)| ([x, y, z], safety_mm - to_bone_mm)).filter(|&(voxel, mm)| mm > solid[voxel])
    };
    let changes: Vec<(Voxel, f32)> = feet.into_par_iter().flat_map_iter(changes_over).collect();
    changes.into_iter().for_each(|(voxel, mm)| part[voxel] = mm);
}
