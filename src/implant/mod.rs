//! From a region to a part that goes in, fits and can be made.
//!
//! A [`Site`] describes the region once. From it and the settings come a blank, a way out, a solid that is clear of the
//! bone, its holes, a mesh, and the checks on that mesh.

mod air;
mod assembly;
mod brow;
mod clearance;
mod contour;
mod design;
mod dimension;
mod drilling;
mod edge;
mod edit;
mod engraving;
mod fault;
mod fit;
mod following;
mod guide;
mod hole;
mod imported;
mod insertion;
mod joint;
mod measures;
mod mending;
mod mould;
mod outline;
mod revision;
mod rim;
mod screw;
mod settings;
mod site;
mod solid;
mod soundness;
mod split;
mod tab;
mod tab_places;

use crate::complete::Side;
use crate::mesh::Mesh;
use crate::progress::Cancelled;
use crate::segment::Skull;
use crate::volume::{Field, Point, Vector, Volume};
pub use air::AirCell;
pub use contour::{Falloff, TEMPLE, TEMPLE_MM};
pub use design::design;
pub use dimension::Dimension;
pub use edit::Edit;
pub use fault::Fault;
pub use fit::Fit;
pub use guide::{Guide, SLIP_MM, guide};
pub use hole::{Hole, Purpose};
pub use imported::{Imported, inspect};
pub use measures::{Measures, Spread, SurfaceMaps};
pub use mould::mould;
pub use revision::Revision;
pub use rim::RimPoint;
pub use screw::BoneMap;
pub use settings::{ContourSource, Material, SettingError, Settings, Style};
pub use site::Site;
pub use soundness::{MOST_INTRUSION_MM, Soundness};
pub use tab_places::TabPlaces;

/// How far the written mesh may lie from the surface of the part's field.
pub const TOLERANCE_MM: f32 = 0.05;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum DesignError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("Nothing is left of the part: reduce the trimming, the clearance or the least edge thickness.")]
    NothingLeft,
    #[error("The part is too small for its engraving: turn the engraving off.")]
    NoRoomToEngrave,
    #[error(
        "There is too little sound vault around the outline for a cutting guide to sit on: draw the outline further from the face, the base or the other gaps."
    )]
    NoSeatForGuide,
    #[error("The other side has no bone over much of this region, so it cannot be mirrored: take the model's contour.")]
    NoMirrorImage,
    #[error("The earlier scan has no bone over much of this region: choose one from before the operation.")]
    NoBoneInReference,
    #[error("The contour is to follow an earlier scan, and the case has none: open one, or take the model's contour.")]
    NoReference,
    #[error("A joint is too short to interlock: move it to where the part is wider, or make fewer pieces.")]
    JointTooShort,
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// What a part is designed against.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub skull: &'a Skull,
    /// The skull's surface, as it is exported.
    pub surface: &'a Mesh,
    /// `None` for a ready mask, which shows no air.
    pub hu: Option<&'a Volume<i16>>,
    /// The centres of the voxels of metal that stay beside the region.
    pub metal: &'a [Point],
    pub case_code: &'a str,
}

#[derive(Debug, Clone)]
pub struct Implant {
    pub revision: Revision,
    pub mesh: Mesh,
    /// The part without holes or engraving, which is what a mould can release. Its grid's z axis is `removal`.
    pub blank: Field,
    /// A unit vector out of the head.
    pub removal: Vector,
    pub side: Side,
    pub holes: Vec<Hole>,
    pub rim: Vec<RimPoint>,
    pub air_cells: Vec<AirCell>,
    pub measures: Measures,
    pub maps: SurfaceMaps,
    /// A part with any is not exported.
    pub faults: Vec<Fault>,
    /// In the order in which they go in, each with its own faults. Where there are any, this is their assembly.
    pub pieces: Vec<Implant>,
}

impl Implant {
    /// What is manufactured: its pieces, or else itself.
    pub fn bodies(&self) -> &[Self] {
        if self.pieces.is_empty() { std::slice::from_ref(self) } else { &self.pieces }
    }
}
