//! The colour maps on a part, in the window and the report alike.

use super::ColourMap;

/// What colour shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Colouring {
    Plain,
    Thickness,
    Gap,
    Uncertainty,
    Mirror,
    /// Each from here on has a shape of its own. This one is of the part.
    Room,
    /// On the host.
    Bone,
    /// On the earlier scan: how far it stands over the present one.
    Residual,
}

impl Colouring {
    pub const ALL: [Self; 8] = [
        Self::Plain,
        Self::Thickness,
        Self::Gap,
        Self::Uncertainty,
        Self::Mirror,
        Self::Room,
        Self::Bone,
        Self::Residual,
    ];

    /// Whether it is one of the four lists of values of a part's shape.
    pub fn is_of_design(self) -> bool {
        matches!(self, Self::Thickness | Self::Gap | Self::Uncertainty | Self::Mirror)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "Plain",
            Self::Thickness => "Thickness",
            Self::Gap => "Gap to bone",
            Self::Uncertainty => "Uncertainty",
            Self::Mirror => "Above the mirrored side",
            Self::Room => "Room under the skin",
            Self::Bone => "Bone for screws",
            Self::Residual => "Fit of the earlier scan",
        }
    }

    pub fn map(self, thickness_mm: f32) -> Option<ColourMap> {
        const RISING: [[f32; 3]; 5] =
            [[0.3, 0.1, 0.45], [0.23, 0.35, 0.6], [0.13, 0.6, 0.58], [0.42, 0.8, 0.36], [0.98, 0.9, 0.2]];
        const SIGNED: [[f32; 3]; 5] =
            [[0.15, 0.35, 0.8], [0.55, 0.7, 0.95], [0.95, 0.95, 0.95], [0.95, 0.6, 0.45], [0.8, 0.15, 0.15]];
        /// Red is too thin to hold a screw, and green takes its full bite.
        const HOLDING: [[f32; 3]; 5] =
            [[0.75, 0.1, 0.1], [0.9, 0.3, 0.2], [0.98, 0.82, 0.3], [0.55, 0.78, 0.45], [0.2, 0.55, 0.4]];
        let mut falling = SIGNED;
        falling.reverse();
        let (list, range, colours) = match self {
            Self::Plain => return None,
            Self::Thickness => (0, [0.0, (1.3 * thickness_mm / 2.0).ceil().max(1.0) * 2.0], RISING),
            Self::Gap => (1, [0.0, 2.0], RISING),
            Self::Uncertainty => (2, [0.0, 2.0], RISING),
            Self::Mirror => (3, [-4.0, 4.0], SIGNED),
            // White is about a sound scalp's thickness.
            Self::Room => (0, [-4.0, 16.0], falling),
            Self::Bone => (0, [0.0, 6.0], HOLDING),
            Self::Residual => (0, [-1.0, 1.0], SIGNED),
        };
        Some(ColourMap { list, range, colours })
    }
}

impl ColourMap {
    /// As the mesh shader gives it. Grey stands for no value.
    pub fn colour(&self, value: f32) -> [f32; 3] {
        if value.is_nan() {
            return [0.55; 3];
        }
        let [least, most] = self.range;
        let at = (self.colours.len() as f32 - 1.001) * ((value - least) / (most - least)).clamp(0.0, 1.0);
        let [below, above] = [0, 1].map(|next| glam::Vec3::from_array(self.colours[at as usize + next]));
        below.lerp(above, at.fract()).to_array()
    }
}
