//! What the user decides about a part. Every length is in millimetres.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Material {
    #[default]
    Peek,
    Pmma,
    Titanium,
}

impl Material {
    pub fn name(self) -> &'static str {
        match self {
            Self::Peek => "PEEK",
            Self::Pmma => "PMMA",
            Self::Titanium => "Titanium",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// Sits in the defect, flush with the outer table.
    Inlay,
    /// Lies over the defect, with a flange that is screwed to the bone.
    Onlay,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub material: Material,
    pub style: Style,
    pub thickness_mm: f32,
    /// An inlay as thick as the bone that it replaces, in place of `thickness_mm`.
    pub full_thickness: bool,
    pub clearance_mm: f32,
    pub least_edge_mm: f32,
    /// How far an onlay's flange reaches over the bone.
    pub overlap_mm: f32,
    pub drainage_holes: bool,
    /// Suture holes in an inlay, and screw holes in an onlay's flange.
    pub rim_holes: bool,
    pub hole_diameter_mm: f32,
    pub hole_pitch_mm: f32,
    /// From the edge of the opening in the bone to the centres of the nearest holes.
    pub hole_margin_mm: f32,
    pub temporal_build_up_mm: f32,
    /// The case code, the side and an arrow to the vertex, in the outer face.
    pub engrave: bool,
    /// How much a sawn face narrows inward, so that the part seats on it.
    pub draft_degrees: f32,
    /// The width of the saw's cut, for the guide's slot.
    pub kerf_mm: f32,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum SettingError {
    #[error("The {name} must be from {least} to {most}{unit}, and is {value}.")]
    Range { name: &'static str, least: f32, most: f32, unit: &'static str, value: f32 },
    #[error("An onlay lies over the bone, so it cannot have the full bone thickness.")]
    FullThicknessOnlay,
}

impl SettingError {
    pub fn check_in(unit: &'static str, name: &'static str, value: f32, least: f32, most: f32) -> Result<(), Self> {
        if (least..=most).contains(&value) { Ok(()) } else { Err(Self::Range { name, least, most, unit, value }) }
    }

    /// For a length.
    pub fn check(name: &'static str, value: f32, least: f32, most: f32) -> Result<(), Self> {
        Self::check_in(" mm", name, value, least, most)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::preset(Material::default())
    }
}

impl Settings {
    pub const MOST_DRAFT_DEGREES: f32 = 25.0;
    /// From a piezoelectric blade to a craniotome's router.
    pub const KERF_MM: std::ops::RangeInclusive<f32> = 0.5..=3.5;
    /// Thicknesses and drainage follow cleared devices, as `docs/implants.md` lists them.
    pub fn preset(material: Material) -> Self {
        let (style, thickness_mm, least_edge_mm) = match material {
            Material::Peek => (Style::Inlay, 3.0, 1.0),
            Material::Pmma => (Style::Inlay, 4.0, 1.0),
            Material::Titanium => (Style::Onlay, 0.8, 0.5),
        };
        Self {
            material,
            style,
            thickness_mm,
            full_thickness: false,
            clearance_mm: 0.3,
            least_edge_mm,
            overlap_mm: 8.0,
            drainage_holes: true,
            rim_holes: true,
            hole_diameter_mm: 2.0,
            hole_pitch_mm: 10.0,
            hole_margin_mm: 6.0,
            temporal_build_up_mm: 0.0,
            engrave: false,
            draft_degrees: 8.0,
            kerf_mm: 1.5,
        }
    }

    /// A material's usual dimensions. What the operation decides stays as it is.
    pub fn in_material(&self, material: Material) -> Self {
        let Self { temporal_build_up_mm, draft_degrees, kerf_mm, .. } = *self;
        Self { temporal_build_up_mm, draft_degrees, kerf_mm, ..Self::preset(material) }
    }

    /// An edge as thick as the whole part would leave nothing of it.
    pub fn most_least_edge_mm(&self) -> f32 {
        ((self.thickness_mm * 7.5).round() / 10.0).min(4.0)
    }

    pub fn validate(&self) -> Result<(), SettingError> {
        let check = SettingError::check;
        check("thickness", self.thickness_mm, 0.6, 12.0)?;
        check("clearance", self.clearance_mm, 0.0, 2.0)?;
        check("least edge thickness", self.least_edge_mm, 0.3, self.most_least_edge_mm())?;
        check("hole diameter", self.hole_diameter_mm, 1.0, 6.0)?;
        check("hole pitch", self.hole_pitch_mm, self.hole_diameter_mm + 2.0, 50.0)?;
        check("hole margin", self.hole_margin_mm, self.hole_diameter_mm / 2.0 + 2.0, 30.0)?;
        let screwed = self.style == Style::Onlay && self.rim_holes;
        check("overlap", self.overlap_mm, if screwed { self.hole_diameter_mm + 3.0 } else { 2.0 }, 20.0)?;
        check("temporal build-up", self.temporal_build_up_mm, 0.0, 10.0)?;
        SettingError::check_in("°", "draft angle", self.draft_degrees, 0.0, Self::MOST_DRAFT_DEGREES)?;
        check("saw's kerf", self.kerf_mm, *Self::KERF_MM.start(), *Self::KERF_MM.end())?;
        if self.style == Style::Onlay && self.full_thickness {
            return Err(SettingError::FullThicknessOnlay);
        }
        if self.engrave { check("thickness of an engraved part", self.thickness_mm, 1.5, 12.0) } else { Ok(()) }
    }
}
