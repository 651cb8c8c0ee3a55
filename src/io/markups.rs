//! Closed curves in 3D Slicer's markups format, `.mrk.json`.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::volume::Point;

const SCHEMA: &str = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#";
const CLOSED_CURVE: &str = "ClosedCurve";
/// Slicer writes about 600 bytes a point, so this holds dozens of the longest outlines.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum MarkupsError {
    #[error("{} cannot be opened: {}.", .0.display(), .1.kind())]
    Unreadable(PathBuf, std::io::Error),
    #[error("{} is not a markups file of 3D Slicer: {}.", .0.display(), .1)]
    Malformed(PathBuf, serde_json::Error),
    #[error("{} holds no closed curve: in 3D Slicer, draw the outline with the Closed curve tool.", .0.display())]
    NoClosedCurve(PathBuf),
}

#[derive(Serialize, Deserialize)]
struct File {
    #[serde(rename = "@schema", default)]
    schema: String,
    markups: Vec<Markup>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Markup {
    r#type: String,
    /// The format's own default is LPS.
    #[serde(default)]
    coordinate_system: Space,
    #[serde(default)]
    coordinate_units: Units,
    #[serde(default)]
    control_points: Vec<ControlPoint>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Space {
    #[default]
    Lps,
    Ras,
}

/// Slicer names a unit, or gives its code, the code's scheme and its name.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "its units are neither mm nor um")]
enum Units {
    Named(Unit),
    Coded(Unit, String, String),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Mm,
    Um,
}

impl Default for Units {
    fn default() -> Self {
        Self::Named(Unit::Mm)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ControlPoint {
    #[serde(default)]
    position: Position,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    position_status: Option<String>,
}

/// A point that has not been placed yet has no numbers.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a point's position is not three numbers")]
enum Position {
    Placed([f32; 3]),
    Unplaced(String),
}

impl Default for Position {
    fn default() -> Self {
        Self::Unplaced(String::new())
    }
}

impl Markup {
    fn points(&self) -> Vec<Point> {
        let (Units::Named(unit) | Units::Coded(unit, ..)) = self.coordinate_units;
        let mm_a_unit = match unit {
            Unit::Mm => 1.0,
            Unit::Um => 1e-3,
        };
        let across = if self.coordinate_system == Space::Ras { -1.0 } else { 1.0 };
        let in_lps = |point: &ControlPoint| match (&point.position, point.position_status.as_deref()) {
            (&Position::Placed([x, y, z]), None | Some("defined")) => {
                Some(Point::new(across * x, across * y, z) * mm_a_unit)
            }
            _ => None,
        };
        self.control_points.iter().filter_map(in_lps).collect()
    }
}

/// The points of each closed curve in a file, in LPS millimetres.
pub fn read(path: &Path) -> Result<Vec<Vec<Point>>, MarkupsError> {
    let mut text = String::new();
    // Editors on Windows put a byte order mark first, or save as UTF-16.
    let decode = |file: std::fs::File| encoding_rs_io::DecodeReaderBytes::new(file.take(MAX_BYTES));
    let read = std::fs::File::open(path).and_then(|file| decode(file).read_to_string(&mut text));
    read.map_err(|cause| MarkupsError::Unreadable(path.into(), cause))?;
    let file: File = serde_json::from_str(&text).map_err(|cause| MarkupsError::Malformed(path.into(), cause))?;
    let closed = file.markups.iter().filter(|markup| markup.r#type == CLOSED_CURVE);
    let curves: Vec<Vec<Point>> = closed.map(Markup::points).collect();
    if curves.is_empty() { Err(MarkupsError::NoClosedCurve(path.into())) } else { Ok(curves) }
}

pub fn write(file: &mut impl Write, points: &[Point]) -> std::io::Result<()> {
    let control_point =
        |&point: &Point| ControlPoint { position: Position::Placed(point.into()), position_status: None };
    let curve = Markup {
        r#type: CLOSED_CURVE.into(),
        coordinate_system: Space::Lps,
        coordinate_units: Units::default(),
        control_points: points.iter().map(control_point).collect(),
    };
    Ok(serde_json::to_writer_pretty(file, &File { schema: SCHEMA.into(), markups: vec![curve] })?)
}
