//! Everything that the user decides. Undo and redo move between values of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::implant::{Edit, SettingError, Settings};
use crate::segment::Scribble;
use crate::volume::Point;

/// What turns the network's maps into the skull.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Corrections {
    pub scribbles: Vec<Arc<Scribble>>,
    /// The weight of the cut's smoothness.
    pub lambda: f32,
}

impl Default for Corrections {
    fn default() -> Self {
        Self { scribbles: Vec::new(), lambda: 1.0 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub corrections: Corrections,
    /// Of the missing bone's erosion and dilation. `None` takes the model's own.
    pub radius_mm: Option<f32>,
    pub settings: Settings,
    /// Each applies to the part that it is nearest.
    pub edits: Vec<Edit>,
    /// The centres of the defects that get no part.
    pub left_out: Vec<Point>,
}

impl Plan {
    pub const MAX_LAMBDA: f32 = 20.0;

    pub fn validate(&self) -> Result<(), SettingError> {
        SettingError::check_in("", "cut's λ", self.corrections.lambda, 0.0, Self::MAX_LAMBDA)?;
        SettingError::check(
            "radius of erosion and dilation",
            self.radius_mm.unwrap_or(0.0),
            0.0,
            crate::complete::MAX_RADIUS_MM,
        )?;
        self.settings.validate().and(self.edits.iter().try_for_each(Edit::validate))
    }

    /// A defect keeps its place in `left_out` while small changes of the skull move its centre.
    pub fn leaves_out(&self, centre: Point) -> bool {
        self.left_out.iter().any(|other| (other - centre).norm() < 8.0)
    }

    pub fn set_left_out(&mut self, centre: Point, left_out: bool) {
        self.left_out.retain(|other| (other - centre).norm() >= 8.0);
        self.left_out.extend(left_out.then_some(centre));
    }
}
