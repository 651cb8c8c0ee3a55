//! Label maps: which of their segments is the skull, and how much of a mask's box was ever scanned.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::head::{cranial_cavity_mm3, two_values};
use super::samples::within_limits;
use super::{Finding, ScanError, Stored, Voxels};
use crate::volume::{Bits, Grid, Point, Volume, VoxelBox};

/// More than any atlas of the body has. An image has thousands of values.
const MOST_LABELS: usize = 160;
const SKULL_WORDS: [&str; 5] = ["skull", "crani", "calvari", "schädel", "crâne"];

#[derive(Debug, Clone, PartialEq)]
pub struct Segment {
    pub name: String,
    /// Its value in its layer.
    pub value: i16,
    pub layer: usize,
}

/// Each segment's number and name, for the user to choose from.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SegmentList(pub Vec<(usize, String)>);

impl std::fmt::Display for SegmentList {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        const MOST_LISTED: usize = 12;
        let entry = |(number, name): &(usize, String)| format!("{number} ({})", name.replace(char::is_control, " "));
        let listed: Vec<String> = self.0.iter().take(MOST_LISTED).map(entry).collect();
        match self.0.len() {
            0 => write!(formatter, "none"),
            1..=MOST_LISTED => write!(formatter, "{}", listed.join(", ")),
            _ => write!(formatter, "{}, and more", listed.join(", ")),
        }
    }
}

/// Segments that overlap lie in different layers.
pub struct LabelMap {
    pub layers: Vec<Volume<i16>>,
    pub segments: Vec<Segment>,
}

/// The labels of a volume that has a few whole values, each in solid stretches. An image changes from voxel to voxel.
pub fn labels_in(voxels: &Voxels) -> Option<Vec<i16>> {
    /// Voxels of one value in a row, on average.
    const SOLID_RUN: usize = 2;
    #[derive(Default)]
    struct Tally {
        voxels: usize,
        runs: usize,
    }
    let Voxels::Whole(volume) = voxels else { return None };
    let mut tallies: BTreeMap<i16, Tally> = BTreeMap::new();
    for run in volume.values.chunk_by(|a, b| a == b).filter(|run| run[0] != 0) {
        let tally = tallies.entry(run[0]).or_default();
        tally.voxels += run.len();
        tally.runs += 1;
        if run[0] < 0 || tallies.len() > MOST_LABELS {
            return None;
        }
    }
    let solid = tallies.values().filter(|tally| tally.voxels >= SOLID_RUN * tally.runs).count();
    (2 * solid >= tallies.len()).then(|| tallies.into_keys().collect())
}

impl Segment {
    pub fn unnamed(value: i16, layer: usize) -> Self {
        Self { name: format!("label {value}"), value, layer }
    }

    fn is_named_skull(&self) -> bool {
        let name = self.name.to_lowercase();
        let is_something_else =
            ["intracrani", "base", "implant", "plasty", "defect"].iter().any(|word| name.contains(word));
        SKULL_WORDS.iter().any(|word| name.contains(word)) && !is_something_else
    }
}

fn only<T>(mut found: impl Iterator<Item = T>) -> Option<T> {
    found.next().filter(|_| found.next().is_none())
}

impl LabelMap {
    /// The number by which the user names a segment: its value or, where layers share values, its place from 1.
    fn number(&self, place: usize) -> usize {
        if self.layers.len() > 1 { place + 1 } else { self.segments[place].value as usize }
    }

    fn list(&self) -> SegmentList {
        SegmentList(
            self.segments
                .iter()
                .enumerate()
                .map(|(place, segment)| (self.number(place), segment.name.clone()))
                .collect(),
        )
    }

    fn asked_for(&self, label: &str) -> Option<&Segment> {
        let named = self.segments.iter().filter(|segment| segment.name.to_lowercase() == label.to_lowercase());
        let numbered = (0..self.segments.len()).find(|&place| label.parse() == Ok(self.number(place)));
        only(named).or(numbered.map(|place| &self.segments[place]))
    }

    fn cavity_mm3(&self, segment: &Segment) -> Option<f32> {
        let layer = &self.layers[segment.layer];
        cranial_cavity_mm3(&Bits::of(layer, |value| value == segment.value), &layer.grid)
    }

    /// The only segment that encloses a cranial cavity or, where a scalp does so too, the one that is called a skull.
    fn evident_skull(&self) -> Option<&Segment> {
        /// A part of the skull, such as its base, encloses less than this share of what the whole does.
        const RIVAL_SHARE: f32 = 0.5;
        let cavity = |segment| Some((segment, self.cavity_mm3(segment)?));
        let hollow: Vec<(&Segment, f32)> = self.segments.par_iter().filter_map(cavity).collect();
        let largest_mm3 = hollow.iter().map(|&(_, mm3)| mm3).fold(0.0, f32::max);
        let rivals = hollow.iter().filter(|&&(_, mm3)| mm3 > RIVAL_SHARE * largest_mm3).map(|&(segment, _)| segment);
        only(rivals.clone()).or_else(|| only(rivals.filter(|segment| segment.is_named_skull())))
    }

    /// The skull's mask, and a finding where there was a choice.
    pub fn skull(&self, label: Option<&str>) -> Result<(Voxels, Option<Finding>), Finding> {
        let segment = match (label, &self.segments[..]) {
            (Some(label), _) => {
                self.asked_for(label).ok_or_else(|| Finding::NoSuchSegment { segments: self.list() })?
            }
            (None, [single]) => single,
            (None, _) => self.evident_skull().ok_or_else(|| Finding::WhichSegment { segments: self.list() })?,
        };
        let mask = self.layers[segment.layer].map(|value| i16::from(value == segment.value));
        // A segment's name is the user's text, and may be the patient's name. Findings go to the manufacturer.
        let place = self.segments.iter().position(|other| other == segment).unwrap_or_default();
        let count = self.segments.len();
        Ok((Voxels::Whole(mask), (count > 1).then_some(Finding::SegmentChosen { number: self.number(place), count })))
    }
}

/// The area of bone in the outermost layer of its box, on one side.
fn cut_area_mm2(bone: &Bits, grid: &Grid, bounds: VoxelBox, axis: usize, is_high: bool) -> f32 {
    let mut face = bounds;
    face.low[axis] = if is_high { bounds.high[axis] - 1 } else { bounds.low[axis] };
    face.high[axis] = face.low[axis] + 1;
    face.voxels().filter(|&voxel| bone.get(voxel)).count() as f32 * grid.voxel_mm3() / grid.spacing_mm()[axis]
}

/// A mask with room round it, if its box was cropped to its bone. Such a box is no field of view.
///
/// A side on which the box cuts right through the skull stays where it is, since the scan may have ended there.
fn with_room<T: Stored>(mask: &Volume<T>, is_surely_cropped: bool) -> Result<Option<Volume<T>>, ScanError> {
    /// A crop leaves no more than this round the bone, on all six sides. A scan leaves room for the scalp.
    const CROP_MARGIN_MM: f32 = 3.0;
    /// A side that only touches the vault meets some hundreds of square millimetres, and a cut through it thousands.
    const CUT_MM2: f32 = 1400.0;
    /// The missing bone may bulge this far past all that remains.
    const ROOM_MM: f32 = 30.0;
    let Some([background, foreground]) = two_values(mask) else { return Ok(None) };
    let grid = mask.grid;
    let bone = Bits::of(mask, |value| value.into() == foreground);
    let Some(bounds) = bone.bounds() else { return Ok(None) };
    let spacing = grid.spacing_mm();
    let is_tight = |axis: usize| {
        let spare = bounds.low[axis].max(grid.size[axis] - bounds.high[axis]);
        spare <= 1 || spare as f32 * spacing[axis] <= CROP_MARGIN_MM
    };
    if !(is_surely_cropped || (0..3).all(is_tight)) {
        return Ok(None);
    }
    let room = |axis: usize, is_high: bool| {
        let is_cut = cut_area_mm2(&bone, &grid, bounds, axis, is_high) > CUT_MM2;
        if is_cut || !is_tight(axis) { 0 } else { ((ROOM_MM / spacing[axis]).ceil() as usize).min(grid.size[axis]) }
    };
    let low = [0, 1, 2].map(|axis| room(axis, false));
    let high = [0, 1, 2].map(|axis| low[axis] + grid.size[axis]);
    let size = within_limits([0, 1, 2].map(|axis| (high[axis] + room(axis, true)) as u64))?;
    let origin = grid.lps_from_voxel() * Point::from(low.map(|voxels| -(voxels as f32)));
    let mut roomy = Volume::filled(Grid { size, origin, ..grid }, T::nearest(background));
    roomy.paste(mask, VoxelBox { low, high });
    Ok(Some(roomy))
}

pub fn uncropped(voxels: Voxels, is_surely_cropped: bool) -> Result<Voxels, ScanError> {
    let roomy = match &voxels {
        Voxels::Whole(volume) => with_room(volume, is_surely_cropped)?.map(Voxels::Whole),
        Voxels::Real(volume) => with_room(volume, is_surely_cropped)?.map(Voxels::Real),
    };
    Ok(roomy.unwrap_or(voxels))
}

/// What a file holds.
pub enum Contents {
    Voxels(Voxels),
    /// The file names its segments.
    Segments(LabelMap),
}

impl Contents {
    /// As it is stored. Layers have no such form.
    pub fn values(self) -> Result<Voxels, Finding> {
        match self {
            Self::Voxels(voxels) => Ok(voxels),
            Self::Segments(mut map) if map.layers.len() == 1 => Ok(Voxels::Whole(map.layers.remove(0))),
            Self::Segments(_) => Err(Finding::Layered),
        }
    }

    /// An image or a mask as it is, and of a label map the skull. A map with no evident skull gets a finding.
    pub fn image_or_skull(self, label: Option<&str>, findings: &mut Vec<Finding>) -> Voxels {
        let mut map = match self {
            Self::Segments(map) => map,
            Self::Voxels(voxels) => match (labels_in(&voxels), voxels) {
                // Two values are a mask, whichever they are.
                (Some(labels), Voxels::Whole(volume))
                    if label.is_some() || (labels.len() > 1 && two_values(&volume).is_none()) =>
                {
                    LabelMap {
                        layers: vec![volume],
                        segments: labels.iter().map(|&value| Segment::unnamed(value, 0)).collect(),
                    }
                }
                (_, voxels) => {
                    findings.extend(label.map(|_| Finding::NoSuchSegment { segments: SegmentList::default() }));
                    return voxels;
                }
            },
        };
        let (voxels, finding) =
            map.skull(label).unwrap_or_else(|refusal| (Voxels::Whole(map.layers.swap_remove(0)), Some(refusal)));
        findings.extend(finding);
        voxels
    }
}
