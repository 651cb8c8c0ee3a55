//! An open case, and how it is being looked at.

use std::path::PathBuf;
use std::sync::Arc;

use super::Source;
use super::assets::Assets;
use super::controls::{Controls, Step};
use super::overlays::Overlays;
use super::preview::Preview;
use super::tools::Pen;
use super::views::Viewing;
use crate::case::{Case, Plan, Results};
use crate::implant::Implant;

/// Tells whether a case has changed since it was saved.
#[derive(Clone)]
pub struct Revision(Plan, Results);

impl Revision {
    pub fn of(case: &Case) -> Self {
        Self(case.plan().clone(), case.results.clone())
    }

    pub fn is(&self, case: &Case) -> bool {
        fn same<T>(a: &Option<Arc<T>>, b: &Option<Arc<T>>) -> bool {
            a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
        }
        // A mask's skull takes no work from the user.
        self.0 == *case.plan() && same(&self.1.maps, &case.results.maps) && same(&self.1.parts, &case.results.parts)
    }
}

pub struct Session {
    pub case: Case,
    pub(super) assets: Assets,
    /// The plan as the controls show it. A drag changes it many times, and makes one step to undo when it ends.
    pub(super) draft: Plan,
    pub(super) path: Option<PathBuf>,
    /// The scan that it was opened from. A saved case has none.
    pub(super) source: Option<Source>,
    pub(super) saved: Option<Revision>,
    /// The plan whose update failed or was cancelled, so that it is not tried again unasked.
    pub(super) attempted: Option<Plan>,
    pub(super) viewing: Viewing,
    pub(super) pen: Pen,
    pub(super) preview: Option<Preview>,
    pub(super) controls: Controls,
    pub(super) overlays: Overlays,
    /// The index of the region that the settings, the notes and the sections are about.
    pub(super) selected: usize,
}

impl Session {
    pub(super) fn new(case: Case, assets: Assets, path: Option<PathBuf>) -> Self {
        let mut session = Self {
            draft: case.plan().clone(),
            saved: Some(Revision::of(&case)),
            viewing: Viewing::new(&case.head),
            case,
            assets,
            path,
            source: None,
            attempted: None,
            pen: Pen::default(),
            preview: None,
            controls: Controls::default(),
            overlays: Overlays::default(),
            selected: 0,
        };
        if session.case.surveyed().is_some() {
            session.controls.step = session.step_after_survey();
        }
        session.face_region();
        session
    }

    /// With one plain defect there is nothing to decide about the regions.
    fn step_after_survey(&self) -> Step {
        match &self.regions()[..] {
            [only] if only.make && !only.is_drawn && !self.removes_much() => Step::Part,
            _ => Step::Regions,
        }
    }

    pub fn is_unsaved(&self) -> bool {
        self.saved.as_ref().is_none_or(|saved| !saved.is(&self.case))
    }

    /// Where a point of the patient lies on the screen in a slice view (0 to 2) or the 3D view (3).
    pub fn on_screen(&self, view: usize, point: crate::volume::Point) -> Option<eframe::egui::Pos2> {
        self.viewing.on_screen(view, point)
    }

    pub(super) fn commit_draft(&mut self) {
        if self.draft != *self.case.plan() {
            self.case.edit(|plan| plan.clone_from(&self.draft));
        }
    }

    /// Changes the case's plan by other means than the controls.
    pub(super) fn change<T>(&mut self, change: impl FnOnce(&mut Case) -> T) -> T {
        self.commit_draft();
        let result = change(&mut self.case);
        self.draft = self.case.plan().clone();
        self.selected = self.selected.min(self.regions().len().saturating_sub(1));
        result
    }

    /// The selected part as it was last designed, which may be out of date.
    pub(super) fn implant(&self) -> Option<&Arc<Implant>> {
        self.case.results.parts.as_ref()?.implant(self.selected)
    }

    /// Moves the slices to the selected region's middle, and turns the 3D view to face it.
    pub(super) fn face_region(&mut self) {
        let Some((region, survey)) = self.region().zip(self.case.surveyed()) else { return };
        let pose = survey.pose();
        let axis = region.outline.axis(pose);
        self.viewing.face(region.outline.middle(pose), axis, self.case.head.centre);
        // The slice that lies along the region would only graze it.
        const INSET_MM: f32 = 10.0;
        let along = axis.iamax();
        self.viewing.crosshair[along] -= INSET_MM * axis[along].signum();
    }

    pub(super) fn removes_anything(&self) -> bool {
        self.case.results.restoration.as_ref().is_some_and(|restoration| restoration.removes_anything())
    }

    fn removes_much(&self) -> bool {
        /// Less is a few crumbs, and no reason to hide the part.
        const LEAST_MM3: f32 = 500.0;
        let mut removals = self.case.results.restoration.iter().flat_map(|restoration| restoration.removals());
        removals.any(|removal| removal.bone_mm3 + removal.metal_mm3 + removal.cement_mm3 > LEAST_MM3)
    }

    pub(super) fn adopt(&mut self, results: Results, assets: Assets) {
        let was_surveyed = self.case.surveyed().is_some();
        let removed_before = self.removes_much();
        self.case.results = results;
        self.assets = assets;
        // The first thing to see of a revision or a resection is what it removes.
        if self.removes_much() != removed_before {
            self.controls.layers.show_removal(!removed_before);
        }
        if !was_surveyed && self.case.surveyed().is_some() {
            self.select_last_drawn();
            if self.pen.tool.step().is_none() {
                self.controls.step = self.step_after_survey();
            }
            // The user who has just drawn an outline is looking at it already.
            if self.region().is_some_and(|region| !region.is_drawn) {
                self.face_region();
            }
        }
    }
}
