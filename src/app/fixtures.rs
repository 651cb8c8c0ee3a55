//! The hole, screw or tab that the user has selected, and what moving, resizing or deleting it does to the edits.

use super::Session;
use crate::implant::{Edit, Hole};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fixture {
    /// As it was when the part was last designed.
    pub hole: Hole,
    /// The edit that makes it or, for a hole that the settings have placed, the one that would.
    pub edit: Edit,
    is_by_hand: bool,
}

impl Fixture {
    pub fn of(hole: Hole) -> Self {
        Self { hole, edit: hole.made_by.unwrap_or(Edit::hole(hole.at)), is_by_hand: hole.made_by.is_some() }
    }
}

impl Session {
    /// The selection, unless an undo has taken it away. It follows its hole into each new part.
    pub(super) fn fixture(&self) -> Option<Fixture> {
        let fixture = self.pen.fixture?;
        let region = self.region()?;
        let is_its_hole =
            |hole: &&Hole| if fixture.is_by_hand { hole.made_by == Some(fixture.edit) } else { **hole == fixture.hole };
        let is_to_come = fixture.is_by_hand && region.edits.contains(&fixture.edit);
        let made = self.implant()?.holes.iter().find(is_its_hole).filter(|_| is_to_come || !fixture.is_by_hand);
        made.map(|&hole| Fixture { hole, ..fixture }).or(is_to_come.then_some(fixture))
    }

    /// Puts another edit in the selected fixture's place in the draft, or none.
    pub(super) fn replace_fixture(&mut self, with: Option<Edit>) {
        let Some((fixture, region)) = self.fixture().zip(self.region()) else { return };
        let edits = &mut self.draft.choice(&region).edits;
        if fixture.is_by_hand {
            edits.retain(|edit| *edit != fixture.edit);
        } else {
            edits.push(Edit::RemoveHole(fixture.hole.at));
        }
        edits.extend(with);
        self.pen.fixture = with.map(|edit| {
            let at = if edit.at() == fixture.edit.at() { fixture.hole.at } else { edit.at() };
            Fixture { hole: Hole { at, ..fixture.hole }, edit, is_by_hand: true }
        });
    }

    /// Gives the selected part a sound set of tabs, in place of any that it has.
    pub(super) fn place_tabs(&mut self) -> Result<(), &'static str> {
        let region = self.region().ok_or("Design the implant first.")?;
        let tabs = self.case.sound_tabs(self.selected);
        if tabs.is_empty() {
            return Err("No place round this rim has sound bone for a tab's screw.");
        }
        self.change(|case| case.edit(|plan| plan.choice(&region).set_tabs(tabs)));
        Ok(())
    }
}
