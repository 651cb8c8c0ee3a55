//! What the user has done to a case, as a list from which any one thing can be deleted.

use super::{Plan, Survey};
use crate::segment::{Label, Scribble};
use crate::volume::Point;

/// A place in a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Scribble(usize),
    /// These three are those of a choice, by its index.
    Outline(usize),
    Edit(usize, usize),
    Imported(usize),
    Reference,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub item: Item,
    pub what: String,
    pub at: Option<Point>,
}

fn of_scribble((index, scribble): (usize, &Scribble)) -> Entry {
    let (what, at) = match scribble {
        Scribble::Stroke { path, seed, .. } => {
            let what = match seed.map(|seed| seed.label) {
                Some(Label::Bone) => "Painted as bone",
                Some(Label::NotBone) => "Painted as not bone",
                None => "Strokes erased",
            };
            (what, path.get(path.len() / 2).copied())
        }
        Scribble::Solid { grid, voxels, seed } => {
            let what = if seed.label == Label::Bone { "Piece kept" } else { "Piece removed" };
            (what, voxels.voxels().next().map(|voxel| grid.position(voxel)))
        }
    };
    Entry { item: Item::Scribble(index), what: what.into(), at }
}

impl Plan {
    /// In the order of the stages, and within each in the order in which it was done.
    pub fn history(&self) -> Vec<Entry> {
        let scribbles = self.corrections.scribbles.iter().map(AsRef::as_ref);
        let mut entries: Vec<Entry> = scribbles.enumerate().map(of_scribble).collect();
        let earlier = |_| Entry { item: Item::Reference, what: "Earlier scan opened".into(), at: None };
        entries.extend(self.reference.as_ref().map(earlier));
        for (place, choice) in self.choices.iter().enumerate() {
            let mut add = |item, what: String, at| entries.push(Entry { item, what, at: Some(at) });
            if let Some(outline) = &choice.outline {
                add(Item::Outline(place), "Outline drawn".into(), outline.points()[0]);
            }
            for (index, edit) in choice.edits.iter().enumerate() {
                add(Item::Edit(place, index), edit.to_string(), edit.at());
            }
            if choice.imported.is_some() {
                add(Item::Imported(place), "Part imported".into(), choice.anchor);
            }
        }
        entries
    }

    /// Takes one thing out, and leaves all that was done after it. `item` is from this plan's history.
    pub fn delete(&mut self, item: Item, survey: Option<&Survey>) {
        match item {
            Item::Scribble(index) => drop(self.corrections.scribbles.remove(index)),
            Item::Outline(place) => {
                let regions = survey.map(|survey| self.regions(survey)).unwrap_or_default();
                match regions.iter().find(|region| region.choice == Some(place)) {
                    Some(region) => self.drop_outline(region),
                    None => drop(self.choices.remove(place)),
                }
            }
            Item::Edit(place, index) => _ = self.choices[place].edits.remove(index),
            Item::Imported(place) => self.choices[place].imported = None,
            Item::Reference => self.set_reference(None),
        }
    }
}
