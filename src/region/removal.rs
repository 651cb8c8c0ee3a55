//! Takes out of the skull what lies in the wall within each outline. What is left is the host.

use nalgebra::Affine3;

use super::excision::Excision;
use super::{Anatomy, Cut, Footprint, Proposal, foreign};
use crate::complete::{SurfaceModel, chart};
use crate::segment::{Foreign, Skull};
use crate::volume::{Field, Piece, Point, Volume, Voxel};

/// What the surgeon takes out of one region.
#[derive(Debug, Clone, Default)]
pub struct Removal {
    /// All of it. `None` where there is nothing.
    pub solid: Option<Field>,
    pub bone_mm3: f32,
    pub metal_mm3: f32,
    pub cement_mm3: f32,
    /// The area of the faces at which that bone is sawn from the host.
    pub sawn_mm2: f32,
}

impl Removal {
    /// Under this, a spur or a thin bridge is nibbled away with forceps, and needs no guide.
    const LEAST_SAWN_MM2: f32 = 40.0;

    pub fn needs_a_saw(&self) -> bool {
        self.sawn_mm2 >= Self::LEAST_SAWN_MM2
    }
}

/// A skull in the course of an operation.
pub struct Theatre<'a> {
    anatomy: Anatomy<'a>,
    surface: &'a SurfaceModel,
    proposals: Vec<(&'a Proposal, Footprint)>,
    atlas_from_lps: Affine3<f32>,
    /// `None` until something has changed.
    host: Option<Field>,
    /// The voxels of the host that the contour must not follow, on the skull's grid.
    untrusted: Vec<Voxel>,
}

/// What the operation leaves. Each is `None` where it is the skull itself.
pub struct Operated {
    pub host: Option<Skull>,
    /// The host without calcified dura, and without the bone that lay under a mesh: all that shaping may trust.
    pub bare: Option<Skull>,
}

impl<'a> Theatre<'a> {
    pub fn new(anatomy: Anatomy<'a>, proposals: &'a [Proposal], surface: &'a SurfaceModel) -> Self {
        let with_footprint =
            |proposal: &'a Proposal| Some((proposal, Footprint::of(&proposal.outline, anatomy.pose).ok()?));
        let proposals = proposals.iter().filter_map(with_footprint).collect();
        Self {
            anatomy,
            surface,
            proposals,
            atlas_from_lps: anatomy.pose.atlas_from_lps(),
            host: None,
            untrusted: Vec::new(),
        }
    }

    /// Whether a point lies in a proposal, and in no remnant of one.
    fn is_sound(&self, point: Point) -> bool {
        let ray = (self.atlas_from_lps * point).coords;
        let is_remnant = |proposal: &Proposal| chart::value(&proposal.remnants, ray) > 0.5;
        self.proposals.iter().any(|(_, footprint)| footprint.distance_to(point) < 0.0)
            && !self.proposals.iter().any(|(proposal, _)| is_remnant(proposal))
    }

    pub fn remove(&mut self, cut: Cut) -> Removal {
        let skull = &self.anatomy.skull.field;
        let around = cut.reach(&skull.grid);
        let mut excision = Excision::new(cut, self.host.as_ref().unwrap_or(skull), around, self.anatomy);
        excision.saw(|point| self.is_sound(point));
        excision.clear_fragments();
        if excision.sawn_mm2() >= Removal::LEAST_SAWN_MM2 {
            excision.saw_all_round();
            excision.clear_fragments();
        }
        let grid = excision.bone.grid;
        let bone_mm3 = excision.taken.values.iter().filter(|&&taken| taken).count() as f32 * grid.voxel_mm3();
        let [metal, cement] = [Foreign::Metal, Foreign::Cement]
            .map(|material| foreign::in_wall(material, self.anatomy, around, cut.footprint, cut.wall));
        let untrusted = [excision.dura(self.surface), excision.under_mesh(&metal, self.surface)].concat();
        self.untrusted.extend(untrusted.iter().flat_map(Piece::voxels).map(|voxel| around.uncropped(voxel)));
        if bone_mm3 == 0.0 && !excision.has_loose_pieces && metal.is_empty() && cement.is_empty() {
            return Removal::default();
        }
        let [stays, goes] = excision.parted();
        self.host.get_or_insert_with(|| skull.clone()).paste(&stays, around);

        let mut objects = Volume::filled(grid, 0);
        metal.iter().chain(&cement).flat_map(Piece::voxels).for_each(|voxel| objects[voxel] = 1);
        let solid = goes.zip(&Field::of_mask(&objects), f32::min);
        let volume_mm3 = |found: &[Piece]| found.iter().fold(0.0, |sum, piece| sum + piece.volume_mm3(&grid));
        Removal {
            solid: solid.bounds(|mm| mm < 0.0).map(|bounds| solid.crop(grid.grown(bounds, 2))),
            bone_mm3,
            metal_mm3: volume_mm3(&metal),
            cement_mm3: volume_mm3(&cement),
            sawn_mm2: excision.sawn_mm2(),
        }
    }

    pub fn finish(self) -> Operated {
        let skull = self.anatomy.skull;
        let as_skull = |field: Field| Skull { field, ..*skull }.with_true_distances();
        let bare = (!self.untrusted.is_empty()).then(|| {
            let mut field = self.host.clone().unwrap_or_else(|| skull.field.clone());
            self.untrusted.iter().for_each(|&voxel| field[voxel] = field[voxel].abs().max(0.1));
            as_skull(field)
        });
        Operated { host: self.host.map(as_skull), bare }
    }
}
