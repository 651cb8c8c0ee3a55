//! What the user decides about a part. Every length is in millimetres.

use serde::{Deserialize, Serialize};

use super::Dimension;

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

/// Where the outer contour comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ContourSource {
    /// The completion model
    #[default]
    Model,
    /// The other side of the head
    Mirror,
    /// An earlier scan
    Reference,
}

impl ContourSource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "the model",
            Self::Mirror => "the mirrored side",
            Self::Reference => "the earlier scan",
        }
    }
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
    pub contour: ContourSource,
    /// How many interlocking pieces the part is made in.
    pub pieces: usize,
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
    pub const MOST_PIECES: usize = 4;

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
            contour: ContourSource::Model,
            pieces: 1,
        }
    }

    /// A material's usual dimensions. What the operation decides stays as it is.
    pub fn in_material(&self, material: Material) -> Self {
        let Self { temporal_build_up_mm, draft_degrees, kerf_mm, contour, pieces, .. } = *self;
        Self { temporal_build_up_mm, draft_degrees, kerf_mm, contour, pieces, ..Self::preset(material) }
    }

    /// With as much temporal build-up as there may be, up to `mm`.
    pub fn built_up(&self, mm: f32) -> Self {
        Self { temporal_build_up_mm: mm.min(*Dimension::TemporalBuildUp.range(self).end()), ..self.clone() }
    }

    pub fn most_least_edge_mm(&self) -> f32 {
        *Dimension::LeastEdge.range(self).end()
    }

    pub fn validate(&self) -> Result<(), SettingError> {
        Dimension::ALL.into_iter().try_for_each(|dimension| dimension.check(self))?;
        SettingError::check_in("", "number of pieces", self.pieces as f32, 1.0, Self::MOST_PIECES as f32)?;
        if self.style == Style::Onlay && self.full_thickness {
            return Err(SettingError::FullThicknessOnlay);
        }
        Ok(())
    }

    /// Moves each dimension into the range that the others leave it.
    pub fn make_valid(&mut self) {
        self.full_thickness &= self.style == Style::Inlay;
        for dimension in Dimension::ALL {
            let range = dimension.range(self);
            let value = dimension.of(self);
            *value = value.clamp(*range.start(), *range.end());
        }
    }
}
