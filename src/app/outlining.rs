//! What the user does to regions: draws them, moves their points, grows them, and says which are made.

use super::Session;
use super::tools::Tool;
use crate::case::Region;
use crate::region::{Footprint, Outline, RegionError};
use crate::volume::Point;

/// All but the first three are about the selected region.
#[derive(Debug, Clone, PartialEq)]
pub enum Outlining {
    Select(usize),
    Make(usize, bool),
    /// Closes the outline that is being drawn.
    Finish,
    MovePoint(usize, Point),
    AddPoint(Point),
    DeletePoint(usize),
    Grow(f32),
    CutBack(Vec<Point>),
    /// Goes back to the proposed outline or, where there was none, deletes the region.
    Discard,
}

impl Session {
    /// As the controls show them. Empty while the skull has no current survey.
    pub(super) fn regions(&self) -> Vec<Region> {
        self.case.surveyed().map(|survey| self.draft.regions(survey)).unwrap_or_default()
    }

    pub(super) fn region(&self) -> Option<Region> {
        self.regions().into_iter().nth(self.selected)
    }

    /// Selects the region that was drawn last, wherever its outline has put it among the others.
    pub(super) fn select_last_drawn(&mut self) {
        let last = self.draft.choices.iter().rev().find_map(|choice| choice.outline.as_ref());
        self.selected = self.regions().iter().position(|region| Some(&region.outline) == last).unwrap_or(0);
    }

    /// Refuses at once an outline that could have no part.
    fn checked(&self, outline: Outline) -> Result<Outline, RegionError> {
        self.case.surveyed().map(|survey| Footprint::of(&outline, survey.pose())).transpose()?;
        Ok(outline)
    }

    fn finish_outline(&mut self) -> Result<(), RegionError> {
        let outline = self.checked(Outline::through_clicks(self.pen.clicks.clone(), self.case.head.centre)?)?;
        let pose = self.case.surveyed().map(|survey| *survey.pose());
        let overlaps = |region: &Region| pose.is_some_and(|pose| region.outline.overlaps(&outline, &pose));
        let replaced = self.regions().into_iter().find(overlaps);
        self.change(|case| case.edit(|plan| plan.draw(outline.clone(), replaced.as_ref())));
        self.selected = self.regions().iter().position(|region| region.outline == outline).unwrap_or(0);
        self.pen.pick(Tool::MovePoints);
        Ok(())
    }

    fn reshape(
        &mut self,
        reshaped: impl FnOnce(&Footprint) -> Result<Outline, RegionError>,
    ) -> Result<(), RegionError> {
        let Some((region, survey)) = self.region().zip(self.case.surveyed()) else { return Ok(()) };
        let outline = reshaped(&Footprint::of(&region.outline, survey.pose())?)?;
        self.set_outline(&region, outline)
    }

    fn set_outline(&mut self, region: &Region, outline: Outline) -> Result<(), RegionError> {
        let outline = self.checked(outline)?;
        self.change(|case| case.edit(|plan| plan.set_outline(region, outline.clone())));
        // An outline that has grown over another proposal takes the first place of the two.
        self.selected = self.regions().iter().position(|region| region.outline == outline).unwrap_or(0);
        Ok(())
    }

    fn change_points(
        &mut self,
        change: impl FnOnce(&Outline) -> Result<Outline, RegionError>,
    ) -> Result<(), RegionError> {
        self.region().map_or(Ok(()), |region| self.set_outline(&region, change(&region.outline)?))
    }

    /// Applies a command as one step to undo, or says why not.
    pub(super) fn outline(&mut self, command: Outlining) -> Result<(), RegionError> {
        let Some(skull) = self.case.results.skull.clone() else { return Ok(()) };
        let skull = &skull.segmentation.skull;
        match command {
            Outlining::Select(index) => {
                self.selected = index;
                self.face_region();
            }
            Outlining::Make(index, make) => {
                let Some(region) = self.regions().into_iter().nth(index) else { return Ok(()) };
                self.change(|case| case.edit(|plan| plan.choice(&region).make = Some(make)));
                if make {
                    self.outline(Outlining::Select(index))?;
                }
            }
            Outlining::Finish => self.finish_outline()?,
            Outlining::MovePoint(index, to) => self.change_points(|outline| outline.with_point_moved(index, to))?,
            Outlining::AddPoint(point) => self.change_points(|outline| outline.with_point(point))?,
            Outlining::DeletePoint(index) => self.change_points(|outline| outline.without_point(index))?,
            Outlining::Grow(mm) => self.reshape(|footprint| footprint.grown(mm, skull))?,
            Outlining::CutBack(line) => self.reshape(|footprint| footprint.cut_back(&line, skull))?,
            Outlining::Discard => {
                let Some(region) = self.region() else { return Ok(()) };
                self.change(|case| case.edit(|plan| plan.drop_outline(&region)));
            }
        }
        Ok(())
    }
}
