//! A case's regions: the survey's proposals, as the user's choices leave them.

use super::{Choice, Plan, Survey};
use crate::complete::Pose;
use crate::implant::{Edit, Imported, Settings};
use crate::region::{Kind, Outline, Proposal};
use crate::template::Template;
use crate::volume::Point;

#[derive(Debug, Clone, PartialEq)]
pub struct Region {
    pub outline: Outline,
    /// What was found there. `None` where the user has drawn on sound bone.
    pub kind: Option<Kind>,
    /// Whether the outline is the user's, and not a proposal.
    pub is_drawn: bool,
    /// Whether it is cleared and given a part.
    pub make: bool,
    pub settings: Settings,
    pub edits: Vec<Edit>,
    /// What its settings have its contour follow.
    pub template: Option<Template>,
    pub imported: Option<Imported>,
    pub(super) runs_out_of_view: bool,
    anchor: Point,
    /// Its place among the plan's choices.
    pub(super) choice: Option<usize>,
}

impl Region {
    /// What it is, in a few words.
    pub fn name(&self, pose: &Pose) -> String {
        let what = match self.kind {
            _ if self.is_drawn => "drawn region",
            Some(Kind::FailedFlap) => "failed flap",
            Some(Kind::FlapInPlace) => "bone flap",
            Some(Kind::ImplantInPlace) => "old implant",
            Some(Kind::Fontanelle) => "fontanelle",
            Some(Kind::Doubtful) => "doubtful gap",
            Some(Kind::Defect) | None => "defect",
        };
        format!("{} {what}, {:.0} cm²", self.outline.side(pose).name(), self.outline.area_mm2(pose) / 100.0)
    }

    pub fn is_in_place(&self) -> bool {
        self.kind.is_some_and(Kind::is_in_place)
    }

    pub fn is_offered(&self) -> bool {
        self.kind.is_some_and(Kind::is_offered)
    }

    /// How far a point lies from the outline, and zero on the rays within it.
    pub fn distance_to(&self, point: Point, pose: &Pose) -> f32 {
        let to_curve = self.outline.curve(2.0).iter().map(|at| (at - point).norm()).fold(f32::MAX, f32::min);
        if self.outline.encloses(point, pose) { 0.0 } else { to_curve }
    }

    /// Whether a point lies within the outline, and about as far from the vault's centre as that.
    pub(super) fn holds(&self, point: Point, pose: &Pose) -> bool {
        /// A bifrontal region's middle stands this far out of its sides.
        const BULGE_MM: f32 = 40.0;
        let radius_mm = |point: Point| (point - pose.centre()).norm();
        self.outline.encloses(point, pose) && (radius_mm(point) - radius_mm(self.outline.middle(pose))).abs() < BULGE_MM
    }

    /// The index of the region that an edit at a point belongs to, among those that are made.
    pub fn nearest(regions: &[Self], point: Point, pose: &Pose) -> Option<usize> {
        /// Past the widest flange.
        const NEAR_MM: f32 = 25.0;
        /// Along its ray, a point of the head lies no further than this from the vault's centre.
        const HEAD_MM: f32 = 135.0;
        let made = regions.iter().enumerate().filter(|(_, region)| region.make);
        let distances = made.map(|(index, region)| (index, region.distance_to(point, pose)));
        let nearest = distances.filter(|&(_, mm)| mm < NEAR_MM).min_by(|a, b| a.1.total_cmp(&b.1));
        nearest.filter(|_| (point - pose.centre()).norm() < HEAD_MM * pose.scale).map(|(index, _)| index)
    }
}

impl Plan {
    fn region(&self, proposal: Option<&Proposal>, place: Option<usize>) -> Option<Region> {
        let choice = place.map(|place| &self.choices[place]);
        let drawn = choice.and_then(|choice| choice.outline.as_ref());
        let kind = proposal.map(|proposal| proposal.kind);
        let settings = choice.and_then(|choice| choice.settings.as_ref()).unwrap_or(&self.settings);
        Some(Region {
            outline: drawn.or(proposal.map(|proposal| &proposal.outline))?.clone(),
            kind,
            is_drawn: drawn.is_some(),
            make: choice.and_then(|choice| choice.make).unwrap_or(!kind.is_some_and(Kind::is_offered)),
            settings: settings.clone(),
            template: self.template(settings.contour),
            imported: choice.and_then(|choice| choice.imported.clone()),
            edits: choice.map(|choice| choice.edits.clone()).unwrap_or_default(),
            runs_out_of_view: drawn.is_none() && proposal.is_some_and(|proposal| proposal.runs_out_of_view),
            anchor: proposal.map(|proposal| proposal.middle).or(choice.map(|choice| choice.anchor))?,
            choice: place,
        })
    }

    /// The index of the proposal that a choice with no outline is about. A hole beside a flap lies within both outlines.
    fn proposal_of(choice: &Choice, survey: &Survey) -> Option<usize> {
        let proposals = survey.proposals.iter().enumerate();
        let around = proposals.filter(|(_, proposal)| proposal.outline.encloses(choice.anchor, survey.pose()));
        let distances = around.map(|(index, proposal)| (index, (proposal.middle - choice.anchor).norm()));
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    /// In the order of the proposals. A drawn outline takes the place of the first that it overlaps, or else comes last.
    pub fn regions(&self, survey: &Survey) -> Vec<Region> {
        let pose = survey.pose();
        let outline = |place: usize| self.choices[place].outline.as_ref();
        let drawn: Vec<usize> = (0..self.choices.len()).filter(|&place| outline(place).is_some()).collect();
        let mut unplaced = drawn.clone();
        let mut regions = Vec::new();
        for (index, proposal) in survey.proposals.iter().enumerate() {
            let overlaps = |place: &usize| outline(*place).is_some_and(|own| own.overlaps(&proposal.outline, pose));
            if let Some(first) = unplaced.iter().position(overlaps) {
                regions.extend(self.region(Some(proposal), Some(unplaced.remove(first))));
            } else if !drawn.iter().any(overlaps) {
                let is_its_choice =
                    |choice: &Choice| choice.outline.is_none() && Self::proposal_of(choice, survey) == Some(index);
                regions.extend(self.region(Some(proposal), self.choices.iter().rposition(is_its_choice)));
            }
        }
        regions.extend(unplaced.into_iter().filter_map(|place| self.region(None, Some(place))));

        // A flap that is replaced takes the hole beside it along.
        let replaced = regions.iter().filter(|region| region.make && region.is_in_place() && !region.is_drawn);
        let replaced: Vec<Outline> = replaced.map(|region| region.outline.clone()).collect();
        for region in regions.iter_mut().filter(|region| !region.is_in_place() && !region.is_drawn) {
            region.make &= !replaced.iter().any(|flap| flap.encloses(region.anchor, pose));
        }
        regions
    }

    /// The choice about one of this plan's regions, which is made now if there was none.
    pub fn choice(&mut self, region: &Region) -> &mut Choice {
        let known = region.choice.or_else(|| self.choices.iter().position(|choice| choice.anchor == region.anchor));
        let place = known.unwrap_or_else(|| {
            self.choices.push(Choice::at(region.anchor));
            self.choices.len() - 1
        });
        &mut self.choices[place]
    }

    /// Adds an outline. It inherits what was decided about the region that it `replaces`, and is made.
    pub fn draw(&mut self, outline: Outline, replaces: Option<&Region>) {
        match replaces {
            Some(region) => self.set_outline(&Region { make: true, ..region.clone() }, outline),
            None => self.choices.push(Choice::drawn(outline)),
        }
    }

    pub fn set_outline(&mut self, region: &Region, outline: Outline) {
        let choice = self.choice(region);
        choice.outline = Some(outline);
        choice.make = Some(region.make);
    }

    /// Gives a region the proposed outline again or, where there was none, deletes it.
    pub fn drop_outline(&mut self, region: &Region) {
        let Some(place) = region.choice else { return };
        if region.kind.is_some() {
            self.choices[place].outline = None;
            self.choices[place].anchor = region.anchor;
        } else {
            self.choices.remove(place);
        }
    }
}
