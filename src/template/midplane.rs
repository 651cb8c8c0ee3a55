//! The plane in which the healthy side is mirrored.

use std::ops::RangeInclusive;

use nalgebra::{Affine3, Matrix3, Rotation3};

use crate::complete::Pose;
use crate::volume::{Point, Vector};

/// The user's changes to the plane that the skull's own symmetry gives.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Midplane {
    /// Towards the patient's left.
    pub shift_mm: f32,
    /// Its front end goes towards the patient's left.
    pub turn_degrees: f32,
    /// Its top goes towards the patient's left.
    pub tilt_degrees: f32,
}

impl Midplane {
    /// Of each of the three. The plane of symmetry is never further out than this.
    pub const RANGE: RangeInclusive<f32> = -10.0..=10.0;

    /// A point of it, and its unit normal.
    pub fn plane(&self, pose: &Pose) -> (Point, Vector) {
        let turned = Rotation3::from_euler_angles(0.0, self.tilt_degrees.to_radians(), self.turn_degrees.to_radians());
        let normal = (pose.lps_from_atlas * (turned * Vector::x())).normalize();
        (pose.centre() + normal * self.shift_mm, normal)
    }

    pub fn reflection(&self, pose: &Pose) -> Affine3<f32> {
        let (through, normal) = self.plane(pose);
        let flip = Matrix3::identity() - 2.0 * normal * normal.transpose();
        let shift = 2.0 * normal * normal.dot(&through.coords);
        Affine3::from_matrix_unchecked(flip.to_homogeneous().append_translation(&shift))
    }
}
