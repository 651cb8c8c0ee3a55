//! A hole through a part or a guide.

use serde::{Deserialize, Serialize};

use super::{Edit, screw};
use crate::volume::{Field, Point, Vector, frame_around};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Drainage,
    Suture,
    Screw,
    /// One of a pair, for a plate across a joint.
    Plate,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hole {
    pub purpose: Purpose,
    /// On the outer face.
    pub at: Point,
    /// A unit vector out of the head.
    pub axis: Vector,
    pub diameter_mm: f32,
    /// For a screw: the solid bone along its axis, up to the first gap.
    pub bone_mm: Option<f32>,
    /// For a screw in bone: from the outer face to its tip.
    pub safe_length_mm: Option<f32>,
    /// `None` for the holes that the settings place.
    pub made_by: Option<Edit>,
}

impl Hole {
    pub fn new(purpose: Purpose, at: Point, axis: Vector, diameter_mm: f32, skull: &Field) -> Self {
        let bone = (purpose == Purpose::Screw).then(|| screw::bone_along(skull, at, axis));
        Self {
            purpose,
            at,
            axis,
            diameter_mm,
            bone_mm: bone.clone().map(|bone| bone.map_or(0.0, |bone| bone.end - bone.start)),
            safe_length_mm: bone.flatten().as_ref().map(screw::safe_length_mm),
            made_by: None,
        }
    }

    /// Points round its axis, at a height over the outer face.
    pub fn ring(&self, radius_mm: f32, height_mm: f32) -> impl Iterator<Item = Point> + use<> {
        const POINTS: usize = 16;
        let frame = frame_around(self.axis);
        let middle = self.at + self.axis * height_mm;
        let turns = (0..POINTS).map(|point| point as f32 * std::f32::consts::TAU / POINTS as f32);
        turns.map(move |turn| middle + frame * Vector::new(turn.cos(), turn.sin(), 0.0) * radius_mm)
    }

    /// The material between it and another hole.
    pub fn web_to(&self, other: &Self) -> f32 {
        (self.at - other.at).norm() - (self.diameter_mm + other.diameter_mm) / 2.0
    }
}
