//! Decides which of the bone within an outline goes.
//!
//! The sound rim stays where it only just reaches past the outline, so a clean hole needs no saw. So does what lies under
//! the wall, such as calcified dura or the sphenoid's ridge, and what lies over it, such as the zygomatic arch.

use std::collections::VecDeque;

use super::cut::is_in_reach;
use super::wall::is_simple;
use super::{Anatomy, Cut};
use crate::complete::SurfaceModel;
use crate::volume::{Bits, Field, Piece, Point, Vector, Volume, Voxel, VoxelBox, pieces};

/// Bone that reaches no further than this past the outline is the rim's own roughness.
const ROUGHNESS_MM: f32 = 2.0;
/// How far along the wall a cut reaches from the bone that calls for it. It carries the cut back out to the outline.
const SIDEWAYS_MM: f32 = 5.0;
/// Less bone than this on the rim is a spur, which the part goes round.
const LEAST_MM3: f32 = 40.0;
/// Calcified dura is thinner than twice this, and a fragment of the skull is thicker over at least a share of it.
const DURA_HALF_MM: f32 = 1.4;
const THICK_SHARE: f32 = 0.06;
/// A part is 3 or 4 mm thick, and the wall's estimate may be a little high.
const UNDER_PART_MM: f32 = 6.0;
/// Less bone than this under the wall does not mislead the contour.
const LEAST_DURA_MM3: f32 = 120.0;

/// The bone in a box around one region, and which of it goes.
pub struct Excision<'a> {
    cut: Cut<'a>,
    pub bone: Field,
    pub taken: Volume<bool>,
    /// Whether `bone` holds more than the host did.
    pub has_loose_pieces: bool,
}

impl<'a> Excision<'a> {
    /// The loose pieces within the outline are put back, so that the same rules decide on them.
    pub fn new(cut: Cut<'a>, host: &Field, around: VoxelBox, anatomy: Anatomy) -> Self {
        let mut bone = host.crop(around);
        let is_within = |voxel: Voxel| {
            let point = host.grid.position(voxel);
            cut.footprint.distance_to(point) < 0.0 && is_in_reach(cut.wall.depth(point))
        };
        let mostly_within =
            |piece: &&Piece| 2 * piece.voxels().filter(|&voxel| is_within(voxel)).count() > piece.voxel_count;
        let loose: Vec<&Piece> = anatomy.segmentation.loose.iter().filter(mostly_within).collect();
        for voxel in loose.iter().flat_map(|piece| piece.voxels()) {
            for near in host.grid.neighbours(voxel).chain([voxel]) {
                let Some(here) = around.place(near) else { continue };
                let mm = anatomy.segmentation.skull.field[near].abs();
                bone[here] = bone[here].min(if near == voxel { -mm } else { mm });
            }
        }
        if !loose.is_empty() {
            bone = bone.redistanced(Field::OUTSIDE_MM);
        }
        Self { cut, taken: Volume::filled(bone.grid, false), bone, has_loose_pieces: !loose.is_empty() }
    }

    /// The bone that is left and passes a test.
    fn remaining(&self, test: impl Fn(Point) -> bool + Sync) -> Vec<Piece> {
        let grid = self.bone.grid;
        let passes = |voxel| self.bone[voxel] < 0.0 && !self.taken[voxel] && test(grid.position(voxel));
        pieces(&Bits::of(&Volume::from_voxels(grid, passes), |passes| passes))
    }

    fn is_well_inside(&self, point: Point) -> bool {
        self.cut.footprint.distance_to(point) < -ROUGHNESS_MM
    }

    /// Takes the bone in the wall, and from there all that is joined to it along the rays, and out to the cut.
    ///
    /// No cut starts in bone that is `sound`: there the wall's estimate only brushes it, as it may the sphenoid's wing.
    pub fn saw(&mut self, is_sound: impl Fn(Point) -> bool + Sync) {
        let grid = self.bone.grid;
        let mut in_wall = self.remaining(|point| {
            self.is_well_inside(point) && self.cut.wall.depth(point).is_in_wall() && !is_sound(point)
        });
        in_wall.retain(|piece| piece.volume_mm3(&grid) >= LEAST_MM3);
        self.take_from(&in_wall);
    }

    /// A guide leads the saw all the way round, so it also takes the rim's roughness.
    pub fn saw_all_round(&mut self) {
        let is_on_rim = |point: Point| (-SIDEWAYS_MM..0.0).contains(&self.cut.distance_to(point));
        self.take_from(&self.remaining(|point| is_on_rim(point) && self.cut.wall.depth(point).is_in_wall()));
    }

    fn take_from(&mut self, in_wall: &[Piece]) {
        let grid = self.bone.grid;
        let centre = self.cut.footprint.sheet.centre;
        let with_ray = |voxel: Voxel| (voxel, (grid.position(voxel) - centre).normalize());
        let mut front: VecDeque<(Voxel, Vector)> = in_wall.iter().flat_map(Piece::voxels).map(with_ray).collect();
        front.iter().for_each(|&(voxel, _)| self.taken[voxel] = true);
        while let Some((voxel, first_ray)) = front.pop_front() {
            for next in grid.neighbours(voxel) {
                let point = grid.position(next);
                let goes = self.bone[next] < 0.0
                    && !self.taken[next]
                    && (point - centre).cross(&first_ray).norm() < SIDEWAYS_MM
                    && self.cut.distance_to(point) < 0.0
                    && is_in_reach(self.cut.wall.depth(point));
                if goes {
                    self.taken[next] = true;
                    front.push_back((next, first_ray));
                }
            }
        }
    }

    fn is_dura(&self, piece: &Piece) -> bool {
        let grid = self.bone.grid;
        let is_under = |voxel: &Voxel| {
            let depth = self.cut.wall.depth(grid.position(*voxel));
            depth.under_outer_mm > 0.0 && !depth.is_in_wall()
        };
        let thick = piece.voxels().filter(|&voxel| self.bone[voxel] < -DURA_HALF_MM).count();
        let is_thin = (thick as f32) < THICK_SHARE * piece.voxel_count as f32;
        // A crumb stays only where it is clear of the saw, and of any usual part.
        let is_in_the_way = |voxel: Voxel| {
            self.taken_beside(voxel) || self.cut.wall.depth(grid.position(voxel)).under_outer_mm < UNDER_PART_MM
        };
        let is_a_chip = piece.volume_mm3(&grid) < LEAST_DURA_MM3 && piece.voxels().any(is_in_the_way);
        is_thin && !is_a_chip && 2 * piece.voxels().filter(is_under).count() > piece.voxel_count
    }

    /// Takes what nothing holds within the outline: fragments, and whatever the saw has freed.
    pub fn clear_fragments(&mut self) {
        let grid = self.bone.grid;
        let lies_within = |voxel: Voxel| {
            let is_inner_voxel = grid.neighbours(voxel).count() == 6;
            is_inner_voxel && self.cut.footprint.distance_to(grid.position(voxel)) < ROUGHNESS_MM
        };
        let reaches_wall = |voxel: Voxel| {
            let depth = self.cut.wall.depth(grid.position(voxel));
            self.taken_beside(voxel) || (is_in_reach(depth) && !depth.is_over_wall())
        };
        let mut free = self.remaining(|_| true);
        free.retain(|piece| {
            piece.voxels().all(lies_within) && piece.voxels().any(reaches_wall) && !self.is_dura(piece)
        });
        free.iter().flat_map(Piece::voxels).for_each(|voxel| self.taken[voxel] = true);
    }

    fn taken_beside(&self, voxel: Voxel) -> bool {
        self.bone.grid.neighbours(voxel).any(|other| self.taken[other])
    }

    /// The bone that stays, and the bone that goes. Where the two meet on the cut, each has the cut's own surface.
    pub fn parted(&self) -> [Field; 2] {
        let grid = self.bone.grid;
        let half_voxel_mm = grid.spacing_mm()[0] / 2.0;
        let to_boundary = Volume::from_voxels(grid, |voxel| {
            let is_taken = self.taken[voxel];
            let is_other_bone = |other: Voxel| self.bone[other] < 0.0 && self.taken[other] != is_taken;
            if self.bone[voxel] >= 0.0 || !grid.neighbours(voxel).any(is_other_bone) {
                return Field::OUTSIDE_MM;
            }
            let to_cut = self.cut.distance_to(grid.position(voxel));
            let is_on_cut = (to_cut < 0.0) == is_taken && to_cut.abs() < 2.0 * half_voxel_mm;
            if is_on_cut { to_cut.abs().max(1e-3) } else { half_voxel_mm }
        });
        [false, true].map(|taken| {
            Volume::from_voxels(grid, |voxel| match self.bone[voxel] {
                mm @ 0.0.. => mm,
                _ if self.taken[voxel] != taken => to_boundary[voxel],
                mm => mm.max(-to_boundary[voxel]),
            })
        })
    }

    /// Each face between a voxel that goes and one that stays counts for its projection on a surface of any slope.
    pub fn sawn_mm2(&self) -> f32 {
        const MEAN_PROJECTION: f32 = 2.0 / 3.0;
        let grid = self.bone.grid;
        let taken = grid.all().voxels().filter(|&voxel| self.taken[voxel]);
        let faces = taken
            .flat_map(|voxel| grid.neighbours(voxel))
            .filter(|&other| self.bone[other] < 0.0 && !self.taken[other]);
        faces.count() as f32 * grid.spacing_mm()[0].powi(2) * MEAN_PROJECTION
    }

    /// The bone that stays close under the wall. The contour must not follow it.
    pub fn dura(&self, surface: &SurfaceModel) -> Vec<Piece> {
        let atlas_from_lps = self.cut.wall.pose.atlas_from_lps();
        let mut found = self.remaining(|point| {
            let depth = self.cut.wall.depth(point);
            let is_under = depth.under_outer_mm > 0.0 && is_in_reach(depth);
            is_under && self.is_well_inside(point) && is_simple(surface, (atlas_from_lps * point).coords)
        });
        found.retain(|piece| piece.volume_mm3(&self.bone.grid) >= LEAST_DURA_MM3);
        found
    }

    /// The wall under a mesh's flange. Metal blurs the bone that it lies on, and scar fills the gap between them.
    pub fn under_mesh(&self, metal: &[Piece], surface: &SurfaceModel) -> Vec<Piece> {
        /// A plate and its screws are less than this.
        const LEAST_MESH_MM3: f32 = 500.0;
        /// Parts of a flange pass for bone, so the whole width that one may have is left out.
        const FLANGE_MM: f32 = 11.0;
        const UNDER_WALL_MM: f32 = 3.0;
        if metal.iter().all(|piece| piece.volume_mm3(&self.bone.grid) < LEAST_MESH_MM3) {
            return Vec::new();
        }
        let atlas_from_lps = self.cut.wall.pose.atlas_from_lps();
        self.remaining(|point| {
            let depth = self.cut.wall.depth(point);
            self.cut.footprint.distance_to(point) < FLANGE_MM
                && depth.under_inner_mm < UNDER_WALL_MM
                && depth.under_outer_mm > -2.0 * UNDER_WALL_MM
                && is_simple(surface, (atlas_from_lps * point).coords)
        })
    }
}
