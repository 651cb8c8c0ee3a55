//! The fitted skull knows its own up and front. This compares them with what the file states.

use nalgebra::{Matrix3, Rotation3};

use crate::complete::Pose;
use crate::io::{Finding, Head, Orientation};
use crate::volume::Vector;

/// No neck lets a head tilt or turn further than this on a scanner's table.
const MOST_TILT_DEGREES: f32 = 115.0;
const MOST_TURN_DEGREES: f32 = 135.0;
/// A head may truly lie this far from upright. But so it does where a header has two axes swapped.
const UNUSUAL_DEGREES: f32 = 70.0;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum PostureError {
    #[error(
        "The head is {0} as the scan is oriented, so left and right may be swapped too: state the sides towards which the file's axes run with --orientation."
    )]
    Impossible(&'static str),
    #[error(
        "The file's own orientation, {stated}, agrees with the anatomy, and {given} could give a part for the wrong side: leave --orientation out."
    )]
    Overruled { given: Orientation, stated: Orientation },
}

/// How a head lies, in degrees.
struct Posture {
    /// Between its own up and the table's.
    tilt: f32,
    /// About its own up, once it is upright.
    turn: f32,
}

impl Posture {
    /// `change` turns or mirrors the head first.
    fn of(pose: &Pose, change: Matrix3<f32>) -> Self {
        let up = change * pose.up();
        let back = change * (pose.lps_from_atlas * Vector::y());
        let upright = Rotation3::rotation_between(&up, &Vector::z()).unwrap_or_default();
        Self { tilt: up.angle(&Vector::z()).to_degrees(), turn: (upright * back).angle(&Vector::y()).to_degrees() }
    }

    fn is_unusual(&self) -> bool {
        self.tilt.max(self.turn) > UNUSUAL_DEGREES
    }
}

pub(super) fn check(head: &Head, pose: &Pose) -> Result<(), PostureError> {
    for finding in &head.findings {
        if let Finding::OrientationGiven { given, stated: Some(stated) } = *finding
            && !Posture::of(pose, stated.relative_to(given)).is_unusual()
        {
            return Err(PostureError::Overruled { given, stated });
        }
    }
    match Posture::of(pose, Matrix3::identity()) {
        Posture { tilt: MOST_TILT_DEGREES.., .. } => Err(PostureError::Impossible("upside down")),
        Posture { turn: MOST_TURN_DEGREES.., .. } => Err(PostureError::Impossible("back to front")),
        _ => Ok(()),
    }
}

/// How far the head is tilted or turned, where that is unusual.
pub(super) fn unusual_degrees(pose: &Pose) -> Option<f32> {
    Some(Posture::of(pose, Matrix3::identity())).filter(Posture::is_unusual).map(|lie| lie.tilt.max(lie.turn))
}
