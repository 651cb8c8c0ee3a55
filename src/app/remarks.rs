//! Everything that there is to say about a case, with notes that are alike gathered into one.

use super::Session;
use crate::case::{Grade, Note};
use crate::volume::Point;

#[derive(Debug, Clone, PartialEq)]
pub struct Remark {
    pub grade: Grade,
    /// That of the first of its notes.
    pub sentence: String,
    /// The index of its region, where there are several.
    pub region: Option<usize>,
    pub count: usize,
    pub places: Vec<Point>,
}

/// Notes are alike where they differ in their figures alone.
fn without_figures(sentence: &str) -> String {
    sentence.chars().filter(|character| !character.is_ascii_digit()).collect()
}

/// The gravest first.
pub fn gathered(notes: impl IntoIterator<Item = (Option<usize>, Note)>) -> Vec<Remark> {
    let mut remarks: Vec<Remark> = Vec::new();
    for (region, Note { grade, sentence, at }) in notes {
        let is_alike = |other: &&mut Remark| {
            other.region == region && without_figures(&other.sentence) == without_figures(&sentence)
        };
        match remarks.iter_mut().find(is_alike) {
            Some(alike) => {
                alike.count += 1;
                alike.places.extend(at);
            }
            None => remarks.push(Remark { grade, sentence, region, count: 1, places: Vec::from_iter(at) }),
        }
    }
    remarks.sort_by_key(|remark| remark.grade);
    remarks
}

/// What marks the places of the remark with this index.
pub fn letter(index: usize) -> char {
    ('A'..='Z').nth(index).unwrap_or('+')
}

impl Session {
    pub fn remarks(&self) -> Vec<Remark> {
        let regions = self.regions();
        let whose = |index: usize| (regions.len() > 1).then_some(index);
        let of_scan = |sentence: String| (None, Note { grade: Grade::Warning, sentence, at: None });
        let mut notes: Vec<_> = self.case.head.findings.iter().map(|finding| of_scan(finding.to_string())).collect();
        for (index, region) in regions.iter().enumerate().filter(|(_, region)| region.is_offered()) {
            let at = self.case.surveyed().map(|survey| region.outline.middle(survey.pose()));
            notes.extend(region.note_if_left().map(|note| (whose(index), Note { at, ..note })));
        }
        // While a part is being designed again its notes stay, so that the list does not flicker.
        let parts = self.case.results.parts.iter().filter(|_| self.case.surveyed().is_some());
        for (index, part) in parts.flat_map(|parts| parts.iter()) {
            notes.extend(part.notes.iter().map(|note| (whose(index), note.clone())));
        }
        gathered(notes)
    }

    /// Moves the slices to a place, and turns the 3D view to face it.
    pub(super) fn go_to(&mut self, place: Point) {
        self.controls.rim = None;
        self.viewing.face(place, place - self.case.head.centre, self.case.head.centre);
    }
}
