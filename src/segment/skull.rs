//! The one bone surface that completion, design, checks and exports share.

use std::sync::Arc;

use crate::io::Head;
use crate::volume::{Bits, Field, Grid, Piece, Point, pieces};

/// A finer mask is resampled: its smoothed surface holds no more detail, and the time would grow with its voxels.
const FINEST_MM: f32 = 0.6;
/// A loose piece under this size is a fragment or a calcification. A vertebra has some 8,000 mm³.
const LOOSE_MM3: f32 = 2500.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Skull {
    /// On cubic voxels. It levels off about two millimetres from the surface.
    pub field: Field,
    /// The box that was scanned: beyond it, nothing is known.
    pub view: Grid,
    /// The middle of the cranial cavity.
    pub centre: Point,
}

impl Skull {
    /// The same surface, with true distances around it.
    ///
    /// A segmentation's field only places the surface. Where the network is unsure, or a stroke overrules it, that field
    /// stays near zero far from any bone, so nothing that keeps its distance from bone may read it.
    pub fn with_true_distances(&self) -> Self {
        Self { field: self.field.redistanced(Field::OUTSIDE_MM), ..*self }
    }
}

/// A ready mask as a field on cubic voxels.
fn field_of_mask(head: &Head) -> Field {
    let mask = head.hu.map(|hu| u8::from(hu > 0));
    let cubic_mm = mask.grid.spacing_mm().into_iter().fold(1.0, f32::min).max(FINEST_MM);
    Field::of_mask_on(&mask, Grid::around(mask.grid.corners(), mask.grid.upright_axes(), cubic_mm, 0.0))
}

/// Whether most of what lies around a piece is air, as around a part of the couch. A jaw or a vertebra lies in tissue.
fn is_in_air(piece: &Piece, grid: &Grid, head: &Head) -> bool {
    const AROUND_MM: f32 = 9.0;
    const AIR_HU: f32 = -500.0;
    let (hu, samples) = (head.hu.sampler(f32::NAN), piece.voxels().step_by(piece.voxel_count / 100 + 1));
    let corners = Grid::centred([2; 3], 2.0 * AROUND_MM).corners();
    let around = samples.flat_map(|voxel| corners.map(|corner| hu(grid.position(voxel) + corner.coords)));
    let (air, tissue) =
        around.fold((0, 0), |(air, tissue), hu| (air + u32::from(hu < AIR_HU), tissue + u32::from(hu >= AIR_HU)));
    !head.is_mask && air > tissue
}

/// Whether a piece lacks a cortex, as the plastic of a couch does. Over a quarter of a vertebra is cortex.
fn is_faint(piece: &Piece, grid: &Grid, head: &Head) -> bool {
    const CORTEX_HU: f32 = 250.0;
    let hu = head.hu.sampler(f32::NAN);
    let samples = piece.voxels().step_by(piece.voxel_count / 100 + 1);
    let values: Vec<f32> = samples.map(|voxel| hu(grid.position(voxel))).collect();
    let in_cortex = values.iter().filter(|&&hu| hu > CORTEX_HU).count();
    !head.is_mask && 4 * in_cortex < values.len()
}

#[derive(Debug, Clone)]
pub struct Segmentation {
    pub skull: Arc<Skull>,
    /// Pieces that touch no other, and are small, faint or in the air. They are not part of the skull.
    pub loose: Vec<Piece>,
}

impl Segmentation {
    /// Sets the pieces that are small, faint or in the air aside, but for those that the user `keeps`.
    pub(super) fn of_field(mut field: Field, inside: &Bits, head: &Head, keeps: impl Fn(&Piece) -> bool) -> Self {
        let grid = field.grid;
        let is_loose = |piece: &Piece| {
            piece.volume_mm3(&grid) < LOOSE_MM3 || is_in_air(piece, &grid, head) || is_faint(piece, &grid, head)
        };
        let loose: Vec<Piece> =
            pieces(inside).into_iter().skip(1).filter(|piece| is_loose(piece) && !keeps(piece)).collect();
        loose.iter().for_each(|piece| field.remove(piece));
        Self { skull: Arc::new(Skull { field, view: head.view, centre: head.centre }), loose }
    }

    pub fn of_mask(head: &Head) -> Self {
        let field = field_of_mask(head);
        let inside = Bits::of(&field, |mm| mm < 0.0);
        Self::of_field(field, &inside, head, |_| false)
    }
}
