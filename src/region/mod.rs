//! Regions: closed outlines on the vault. Whatever lies in the wall inside one is removed, and a part fills it.
//!
//! That one idea serves a hole, an old flap, a mesh and a tumour. A region holds the rays from the vault's centre that
//! pass within its outline, so a point of the outline may lie at any depth.

mod cut;
pub mod dome;
mod excision;
mod flaps;
mod footprint;
mod foreign;
mod outline;
mod profile;
mod propose;
mod rays;
mod removal;
pub mod sheet;
mod wall;

pub use cut::Cut;
pub use footprint::Footprint;
pub use foreign::metal_that_stays;
pub use outline::Outline;
pub use profile::{Profile, Ray, Restored};
pub use propose::{Kind, Proposal, propose};
pub use removal::{Operated, Removal, Theatre};
pub use wall::Wall;

use crate::complete::Pose;
use crate::segment::{Maps, Segmentation, Skull};

/// What the scan shows, before anything is removed.
#[derive(Clone, Copy)]
pub struct Anatomy<'a> {
    /// With true distances.
    pub skull: &'a Skull,
    /// It also has the loose pieces.
    pub segmentation: &'a Segmentation,
    /// `None` for a ready mask, which shows no metal or cement.
    pub maps: Option<&'a Maps>,
    pub pose: &'a Pose,
}

/// Why a region can have no part.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum RegionError {
    #[error("An outline needs from 3 to {} points, each with a finite position.", Outline::MOST_POINTS)]
    Points,
    #[error("The outline crosses itself: move or delete the points at the crossing.")]
    Crosses,
    #[error("The outline encloses under {} mm², which is too little for a part.", Footprint::LEAST_MM2)]
    TooSmall,
    #[error(
        "The outline lies {0:.0} mm from the vault: check that it was drawn on this scan, in the space that it states."
    )]
    OffVault(f32),
    #[error("The outline overlaps that of region {0}: draw one outline round both, or part them.")]
    Overlaps(usize),
    #[error("It runs out of the field of view: plan on a scan that shows its whole rim.")]
    OutOfView,
    #[error("The line must run right across the outline, from outside it to outside it.")]
    LineMisses,
}
