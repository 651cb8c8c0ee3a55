//! Bone of the patient's own that a contour can follow: the other side of the head, or an earlier scan.

mod midplane;
mod reference;
mod registration;

use std::sync::Arc;

use nalgebra::Affine3;

use crate::complete::Pose;
use crate::segment::Skull;
use crate::volume::{Field, Point};
pub use midplane::Midplane;
pub use reference::{Posed, Reference, ReferenceError, Residual};

#[derive(Debug, Clone, PartialEq)]
pub enum Template {
    Mirror(Midplane),
    Reference(Arc<Reference>),
}

impl Template {
    /// The distance to its bone, as that lies on the patient's `skull`.
    pub fn bone<'a>(&'a self, skull: &'a Skull, pose: &Pose) -> impl Fn(Point) -> f32 + Sync + use<'a> {
        let (field, own_from_lps) = match self {
            Self::Mirror(midplane) => (&skull.field, midplane.reflection(pose)),
            Self::Reference(reference) => (&reference.skull.field, Affine3::identity()),
        };
        let bone = field.sampler(Field::OUTSIDE_MM);
        move |point| bone(own_from_lps * point)
    }
}
