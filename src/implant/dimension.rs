//! Each number among a part's settings, described once. The check and the slider both derive from this.

use std::ops::RangeInclusive;

use super::{Edit, SettingError, Settings, Style};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dimension {
    Thickness,
    Clearance,
    LeastEdge,
    HoleDiameter,
    HolePitch,
    HoleMargin,
    Overlap,
    TemporalBuildUp,
    Draft,
    Kerf,
}

impl Dimension {
    /// Each range depends only on the dimensions before it.
    pub const ALL: [Self; 10] = [
        Self::Thickness,
        Self::Clearance,
        Self::LeastEdge,
        Self::HoleDiameter,
        Self::HolePitch,
        Self::HoleMargin,
        Self::Overlap,
        Self::TemporalBuildUp,
        Self::Draft,
        Self::Kerf,
    ];

    pub fn of(self, settings: &mut Settings) -> &mut f32 {
        match self {
            Self::Thickness => &mut settings.thickness_mm,
            Self::Clearance => &mut settings.clearance_mm,
            Self::LeastEdge => &mut settings.least_edge_mm,
            Self::HoleDiameter => &mut settings.hole_diameter_mm,
            Self::HolePitch => &mut settings.hole_pitch_mm,
            Self::HoleMargin => &mut settings.hole_margin_mm,
            Self::Overlap => &mut settings.overlap_mm,
            Self::TemporalBuildUp => &mut settings.temporal_build_up_mm,
            Self::Draft => &mut settings.draft_degrees,
            Self::Kerf => &mut settings.kerf_mm,
        }
    }

    pub fn range(self, settings: &Settings) -> RangeInclusive<f32> {
        let is_screwed = settings.style == Style::Onlay && settings.rim_holes;
        match self {
            // The engraving is half a millimetre deep.
            Self::Thickness if settings.engrave => 1.5..=12.0,
            Self::Thickness => 0.6..=12.0,
            Self::Clearance => 0.0..=2.0,
            // An edge as thick as the whole part would leave nothing of it.
            Self::LeastEdge => 0.3..=((settings.thickness_mm * 7.5).round() / 10.0).min(4.0),
            Self::HoleDiameter => Edit::HOLE_DIAMETER_MM,
            // These three leave material round each hole.
            Self::HolePitch => settings.hole_diameter_mm + 2.0..=50.0,
            Self::HoleMargin => settings.hole_diameter_mm / 2.0 + 2.0..=30.0,
            Self::Overlap if is_screwed => settings.hole_diameter_mm + 3.0..=20.0,
            Self::Overlap => 2.0..=20.0,
            Self::TemporalBuildUp => 0.0..=10.0,
            Self::Draft => 0.0..=25.0,
            // From a piezoelectric blade to a craniotome's router.
            Self::Kerf => 0.5..=3.5,
        }
    }

    pub fn unit(self) -> &'static str {
        if self == Self::Draft { "°" } else { " mm" }
    }

    /// As a message names it.
    fn name(self, settings: &Settings) -> &'static str {
        match self {
            Self::Thickness if settings.engrave => "thickness of an engraved part",
            Self::Thickness => "thickness",
            Self::Clearance => "clearance",
            Self::LeastEdge => "least edge thickness",
            Self::HoleDiameter => "hole diameter",
            Self::HolePitch => "hole pitch",
            Self::HoleMargin => "hole margin",
            Self::Overlap => "overlap",
            Self::TemporalBuildUp => "temporal build-up",
            Self::Draft => "draft angle",
            Self::Kerf => "saw's kerf",
        }
    }

    pub(super) fn check(self, settings: &Settings) -> Result<(), SettingError> {
        let range = self.range(settings);
        let value = *self.of(&mut settings.clone());
        SettingError::check_in(self.unit(), self.name(settings), value, *range.start(), *range.end())
    }
}
