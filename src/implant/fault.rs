//! Why a part may not be made. Each sentence says what to change.

use crate::mesh::Flaw;
use crate::volume::Point;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(
        "The part cannot be made, because {0}: change its thickness or least edge thickness slightly, or move the nearest hole."
    )]
    Invalid(Flaw),
    #[error("The part reaches {0:.2} mm into bone: increase the clearance.")]
    Overlap(f32),
    #[error("The part catches on bone on its way in: choose another insertion direction, or increase the clearance.")]
    Blocked,
    #[error("The removal direction does not lead out of the head: choose another, or let it be found automatically.")]
    Inward,
    #[error(
        "The part covers only {:.0}% of its region: choose another insertion direction, reduce the clearance, or cut the outline back.",
        (100.0 * .0).floor()
    )]
    Uncovered(f32),
    #[error(
        "The part has {found} openings through it, where {listed} holes were planned: make it thicker, raise its contour, or move the outline past the bone that pierces it."
    )]
    Tunnels { found: usize, listed: usize },
    #[error(
        "A hole or a tab's screw lies off the part, or breaks out of its edge: move it further in, or take back the trim beside it."
    )]
    BrokenHole(Point),
    #[error("The part has a wall, a neck or a spur of only {mm:.2} mm: trim it there, or reduce the overlap.")]
    Thin { mm: f32, at: Point },
    #[error(
        "The part reaches {mm:.1} mm past the inner table, into the cranial cavity: make it thinner, or raise its contour."
    )]
    Intrudes { mm: f32, at: Point },
    #[error("A screw would enter an air cell: move it.")]
    ScrewInAir(Point),
    #[error("A screw has only {mm:.1} mm of bone to hold it: move it.")]
    ScrewUnheld { mm: f32, at: Point },
    #[error("A screw would meet metal that stays: move it.")]
    ScrewOnMetal(Point),
    #[error(
        "The part overlaps metal that stays: trim it there, or move the outline over the metal, so that it is removed."
    )]
    OnMetal(Point),
    #[error("A piece meets one that is already in place, or catches on it: move the joint, or make fewer pieces.")]
    PiecesCollide(Point),
    #[error("A joint does not interlock, or has no room for a plate: move it to where the part is wider.")]
    LooseJoint(Point),
    #[error("Most of the part's edge meets no bone: check that it was made for this scan, and has not been moved.")]
    Adrift,
}

impl Fault {
    pub fn place(&self) -> Option<Point> {
        match *self {
            Self::BrokenHole(at) | Self::ScrewInAir(at) | Self::ScrewOnMetal(at) | Self::OnMetal(at) => Some(at),
            Self::PiecesCollide(at) | Self::LooseJoint(at) => Some(at),
            Self::Thin { at, .. } | Self::Intrudes { at, .. } | Self::ScrewUnheld { at, .. } => Some(at),
            _ => None,
        }
    }

    /// Whether a wider margin from the bone may mend it.
    pub(super) fn is_of_contact(&self) -> bool {
        matches!(self, Self::Overlap(_) | Self::Blocked | Self::Invalid(_) | Self::Tunnels { .. })
    }
}
