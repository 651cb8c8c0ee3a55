//! The changes that the user makes to a part by hand.

use std::ops::RangeInclusive;

use super::SettingError;
use crate::volume::{Point, Vector};

/// One change by hand, placed by a point on or near the part.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    /// Over bone it is for a screw. With no diameter of its own, it has that of the settings.
    AddHole {
        at: Point,
        diameter_mm: Option<f32>,
    },
    RemoveHole(Point),
    /// A fixation tab at the nearest place on the rim. The diameter is that of its screw's hole.
    Tab {
        at: Point,
        width_mm: f32,
        diameter_mm: Option<f32>,
    },
    /// Raises both faces smoothly around a point, or lowers them where `mm` is negative.
    Raise {
        at: Point,
        mm: f32,
        radius_mm: f32,
    },
    /// Raises the outer face alone, in place of lost muscle. A negative one takes some of that back.
    BuildUp {
        at: Point,
        mm: f32,
        radius_mm: f32,
    },
    /// Evens out the bumps and dents within a disc.
    Smooth {
        at: Point,
        radius_mm: f32,
    },
    /// Draws the outline back from a disc.
    Trim {
        at: Point,
        radius_mm: f32,
    },
    /// The direction, out of the head, along which the part near `at` comes out.
    Direction {
        at: Point,
        removal: Vector,
    },
    /// Moves the nearest joint of a part in pieces onto the line through two points.
    Joint {
        at: Point,
        through: Point,
    },
}

impl Edit {
    pub const HOLE_DIAMETER_MM: RangeInclusive<f32> = 1.0..=6.0;
    pub const TAB_WIDTH_MM: RangeInclusive<f32> = 5.0..=14.0;
    pub const USUAL_TAB_WIDTH_MM: f32 = 7.0;
    pub const MOST_RISE_MM: f32 = 10.0;
    pub const CONTOUR_RADIUS_MM: RangeInclusive<f32> = 5.0..=80.0;
    pub const TRIM_RADIUS_MM: RangeInclusive<f32> = 1.0..=40.0;

    pub fn hole(at: Point) -> Self {
        Self::AddHole { at, diameter_mm: None }
    }

    pub fn tab(at: Point) -> Self {
        Self::Tab { at, width_mm: Self::USUAL_TAB_WIDTH_MM, diameter_mm: None }
    }

    fn place(&mut self) -> &mut Point {
        match self {
            Self::RemoveHole(at)
            | Self::AddHole { at, .. }
            | Self::Tab { at, .. }
            | Self::Raise { at, .. }
            | Self::BuildUp { at, .. }
            | Self::Smooth { at, .. }
            | Self::Trim { at, .. }
            | Self::Joint { at, .. }
            | Self::Direction { at, .. } => at,
        }
    }

    pub fn at(mut self) -> Point {
        *self.place()
    }

    pub fn moved(mut self, to: Point) -> Self {
        *self.place() = to;
        self
    }

    pub fn validate(&self) -> Result<(), SettingError> {
        let check =
            |name, value, range: RangeInclusive<f32>| SettingError::check(name, value, *range.start(), *range.end());
        let check_diameter =
            |mm: Option<f32>| mm.map_or(Ok(()), |mm| check("hole diameter", mm, Self::HOLE_DIAMETER_MM));
        let check_radius = |mm: f32| check("radius of a contour edit", mm, Self::CONTOUR_RADIUS_MM);
        check("position of an edit", self.at().coords.norm(), 0.0..=1e5)?;
        match *self {
            Self::AddHole { diameter_mm, .. } => check_diameter(diameter_mm),
            Self::RemoveHole(_) => Ok(()),
            Self::Tab { width_mm, diameter_mm, .. } => {
                check("width of a tab", width_mm, Self::TAB_WIDTH_MM)?;
                check_diameter(diameter_mm)
            }
            Self::Raise { mm, radius_mm, .. } | Self::BuildUp { mm, radius_mm, .. } => {
                check("rise of a contour edit", mm, -Self::MOST_RISE_MM..=Self::MOST_RISE_MM)?;
                check_radius(radius_mm)
            }
            Self::Smooth { radius_mm, .. } => check_radius(radius_mm),
            Self::Trim { radius_mm, .. } => check("radius of a trim", radius_mm, Self::TRIM_RADIUS_MM),
            Self::Joint { at, through } => {
                check("distance between a joint's two points", (through - at).norm(), 5.0..=300.0)
            }
            Self::Direction { removal, .. } => check("length of the removal direction", removal.norm(), 0.001..=1e6),
        }
    }
}

/// What it does, without its place.
impl std::fmt::Display for Edit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::AddHole { diameter_mm: None, .. } => write!(formatter, "Hole added"),
            Self::AddHole { diameter_mm: Some(mm), .. } => write!(formatter, "Hole added, {mm:.1} mm wide"),
            Self::RemoveHole(_) => write!(formatter, "Hole removed"),
            Self::Tab { width_mm, .. } => write!(formatter, "Tab, {width_mm:.1} mm wide"),
            Self::Raise { mm, radius_mm, .. } => {
                write!(formatter, "Contour moved {mm:+.1} mm, within {radius_mm:.0} mm")
            }
            Self::BuildUp { mm, radius_mm, .. } => write!(formatter, "Built up {mm:+.1} mm, within {radius_mm:.0} mm"),
            Self::Smooth { radius_mm, .. } => write!(formatter, "Smoothed within {radius_mm:.0} mm"),
            Self::Trim { radius_mm, .. } => write!(formatter, "Trimmed back by {radius_mm:.0} mm"),
            Self::Joint { .. } => write!(formatter, "Joint moved"),
            Self::Direction { removal, .. } => {
                let [x, y, z] = removal.normalize().into();
                write!(formatter, "Way out along ({x:.2}, {y:.2}, {z:.2})")
            }
        }
    }
}
