//! Which frames form a volume, and which volume is the best to plan on.

use std::collections::BTreeMap;

use super::frame::{Frame, Kind};
use super::series::Series;

/// A series as long as this holds the whole vault.
const WHOLE_VAULT_MM: f32 = 150.0;
/// A shorter one is a scout, or a look at one place.
const USEFUL_MM: f32 = 90.0;

type Group = (Kind, Vec<Frame>);

/// Positions in two frames of reference have nothing to do with each other.
fn by_frame_of_reference(frames: Vec<(Kind, Frame)>) -> Vec<Group> {
    let count = frames.len();
    let mut groups: BTreeMap<String, Group> = BTreeMap::new();
    for (kind, frame) in frames {
        groups.entry(kind.identity.frame_of_reference_uid.clone()).or_insert((kind, Vec::new())).1.push(frame);
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    // Some anonymisers give every slice a UID of its own.
    if groups.len() == count {
        let others = groups.split_off(1);
        groups[0].1.extend(others.into_iter().flat_map(|group| group.1));
    }
    groups
}

/// Whether `upper` starts about where `lower` ends, in the same sitting and with the same reconstruction.
fn continues(lower: &Series, upper: &Series) -> bool {
    /// As for a missing slice.
    const WIDEST_STEPS: f32 = 1.6;
    let [first, second] = [lower, upper].map(|series| series.heights_mm());
    let shorter_mm = lower.length_mm().min(upper.length_mm());
    let gap_mm = second.start - first.end;
    let widest_mm = WIDEST_STEPS * lower.step_mm().max(upper.step_mm());
    lower.kind.is_one_sitting_with(&upper.kind) && shorter_mm > 0.0 && (-shorter_mm / 2.0..widest_mm).contains(&gap_mm)
}

/// The series that several short ones make together. Each of those is marked as a piece.
fn joined(series: &mut [Series]) -> Vec<Series> {
    /// No disc of one patient has more, and the search grows with their square.
    const MOST_PIECES: usize = 200;
    let is_short =
        |series: &Series| series.is_volume() && series.kind.modality == "CT" && series.length_mm() < WHOLE_VAULT_MM;
    let mut short: Vec<&mut Series> = series.iter_mut().filter(|series| is_short(series)).take(MOST_PIECES).collect();
    short.sort_by(|a, b| a.heights_mm().start.total_cmp(&b.heights_mm().start));
    let mut wholes = Vec::new();
    for first in 0..short.len() {
        let mut chain = vec![first];
        while let Some(&last) = chain.last().filter(|_| !short[first].is_a_piece) {
            let next =
                (last + 1..short.len()).filter(|&next| !short[next].is_a_piece && continues(short[last], short[next]));
            let Some(finest) = next.min_by(|&a, &b| short[a].step_mm().total_cmp(&short[b].step_mm())) else { break };
            chain.push(finest);
        }
        if chain.len() > 1 {
            wholes.push(Series::joined(&chain.iter().map(|&place| &*short[place]).collect::<Vec<_>>()));
            chain.iter().for_each(|&place| short[place].is_a_piece = true);
        }
    }
    wholes
}

impl Series {
    /// Whether it is a CT volume, and of the head as far as its names tell.
    pub(super) fn fitness(&self) -> [bool; 4] {
        let words = format!("{} {}", self.kind.body_part, self.identity().description).to_uppercase();
        let names = |parts: &[&str]| parts.iter().any(|part| words.contains(part));
        let is_elsewhere = names(&["CHEST", "THORAX", "LUNG", "ABDOMEN", "PELVIS", "SPINE", "KNEE"])
            && !names(&["HEAD", "SKULL", "BRAIN", "CRANI"]);
        [self.is_volume(), self.kind.modality == "CT", !is_elsewhere, self.length_mm() > USEFUL_MM]
    }

    /// Higher is better to plan on.
    fn merit(&self) -> impl Ord + use<> {
        /// Slices up to this thick serve better than thicker ones, even where they were reformatted from others.
        const THIN_MM: f32 = 3.05;
        /// Thinner slices than this are no better.
        const FINEST_TENTHS: f32 = 6.0;
        let thickness_mm = self.frames[0].thickness_mm.unwrap_or(0.0);
        let is_thin = self.step_mm().max(thickness_mm) < THIN_MM;
        let step_tenths = (10.0 * self.step_mm()).round().max(FINEST_TENTHS) as i32;
        let is_for_bone = self.identity().description.to_uppercase().contains("BONE");
        let sharpness = (is_thin, !self.kind.is_derived, -step_tenths, is_for_bone, self.frames.len());
        (self.fitness(), self.kind.study_time(), !self.is_a_piece, sharpness)
    }
}

/// The best to plan on comes first.
pub fn series_of(frames: impl Iterator<Item = (Kind, Frame)>) -> Vec<Series> {
    let mut by_uid: BTreeMap<String, Vec<Vec<(Kind, Frame)>>> = BTreeMap::new();
    for (kind, frame) in frames {
        let alike = by_uid.entry(kind.identity.series_uid.clone()).or_default();
        match alike.iter_mut().rfind(|group| group[0].0.has_the_geometry_of(&kind)) {
            Some(group) => group.push((kind, frame)),
            None => alike.push(vec![(kind, frame)]),
        }
    }
    let groups = by_uid.into_values().flatten().flat_map(by_frame_of_reference);
    let mut series: Vec<Series> = groups.map(|(kind, frames)| Series::new(kind, frames)).collect();
    let wholes = joined(&mut series);
    series.extend(wholes);
    series.sort_by_cached_key(|series| std::cmp::Reverse(series.merit()));
    series
}
