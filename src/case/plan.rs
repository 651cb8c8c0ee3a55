//! Everything that the user decides. Undo and redo move between values of it.

use std::sync::Arc;

use crate::complete::MAX_RADIUS_MM;
use crate::implant::{ContourSource, Edit, Imported, SettingError, Settings};
use crate::region::Outline;
use crate::segment::Scribble;
use crate::template::{Midplane, Reference, Template};
use crate::volume::Point;

/// What turns the network's maps into the skull.
#[derive(Debug, Clone, PartialEq)]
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

/// What the user has decided about one region. Where it says nothing, the proposal or the plan speaks.
#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    /// A point of the proposal that this is about. By it, a choice outlives a correction of the skull.
    pub anchor: Point,
    /// The user's own, in place of every proposal that it overlaps.
    pub outline: Option<Outline>,
    pub make: Option<bool>,
    pub settings: Option<Settings>,
    pub edits: Vec<Edit>,
    /// A part that was made elsewhere, in place of a design.
    pub imported: Option<Imported>,
}

impl Choice {
    pub fn at(anchor: Point) -> Self {
        Self { anchor, outline: None, make: None, settings: None, edits: Vec::new(), imported: None }
    }

    pub fn drawn(outline: Outline) -> Self {
        Self { make: Some(true), outline: Some(outline.clone()), ..Self::at(outline.points()[0]) }
    }

    /// In place of any that it has.
    pub fn set_tabs(&mut self, tabs: Vec<Edit>) {
        self.edits.retain(|edit| !matches!(edit, Edit::Tab { .. }));
        self.edits.extend(tabs);
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    pub corrections: Corrections,
    /// Of the missing bone's erosion and dilation. `None` takes the model's own.
    pub radius_mm: Option<f32>,
    /// For each region that has none of its own.
    pub settings: Settings,
    pub choices: Vec<Choice>,
    pub reference: Option<Arc<Reference>>,
    pub midplane: Midplane,
}

impl Plan {
    pub const MAX_LAMBDA: f32 = 20.0;

    /// A region's own settings and edits are checked with its part, so that they stop no other.
    pub fn validate(&self) -> Result<(), SettingError> {
        SettingError::check_in("", "cut's λ", self.corrections.lambda, 0.0, Self::MAX_LAMBDA)?;
        SettingError::check("radius of erosion and dilation", self.radius_mm.unwrap_or(0.0), 0.0, MAX_RADIUS_MM)?;
        let Midplane { shift_mm, turn_degrees, tilt_degrees } = self.midplane;
        let [least, most] = [*Midplane::RANGE.start(), *Midplane::RANGE.end()];
        SettingError::check("shift of the midplane", shift_mm, least, most)?;
        SettingError::check_in("°", "turn of the midplane", turn_degrees, least, most)?;
        SettingError::check_in("°", "tilt of the midplane", tilt_degrees, least, most)?;
        self.settings.validate()
    }

    /// `None` for the model's own contour, and for a reference that the plan lacks.
    pub fn template(&self, source: ContourSource) -> Option<Template> {
        match source {
            ContourSource::Model => None,
            ContourSource::Mirror => Some(Template::Mirror(self.midplane)),
            ContourSource::Reference => self.reference.clone().map(Template::Reference),
        }
    }

    fn all_settings(&mut self) -> impl Iterator<Item = &mut Settings> {
        self.choices.iter_mut().flat_map(|choice| &mut choice.settings).chain([&mut self.settings])
    }

    /// Has every part follow an earlier scan or, with none, has those that did go back to the model.
    pub fn set_reference(&mut self, reference: Option<Arc<Reference>>) {
        let source = if reference.is_some() { ContourSource::Reference } else { ContourSource::Model };
        let changes = |settings: &&mut Settings| reference.is_some() || settings.contour == ContourSource::Reference;
        self.all_settings().filter(changes).for_each(|settings| settings.contour = source);
        self.reference = reference;
    }
}
