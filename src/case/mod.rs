//! The document: a head, the user's plan, and the results that derive from the two.
//!
//! Each result holds the results and the part of the plan that it was made from. So staleness is a comparison, and an
//! undo makes a result current again. Clones are cheap: a job works on one, and the window adopts its results.

mod file;
mod history;
mod notes;
mod outside;
mod plan;
mod posture;
mod regions;
mod restore;
mod results;
mod stages;
mod tools;

use std::sync::{Arc, Mutex};

use crate::complete::CompletionError;
use crate::implant::SettingError;
use crate::io::{Head, ScanError, WriteError};
use crate::nn::{ModelError, RunError};
use crate::progress::Cancelled;
use crate::segment::Cutter;
use crate::template::ReferenceError;
pub use file::{EXTENSION, FileError, is_case, is_saved_case};
pub use history::{Entry, Item};
pub use notes::{Grade, Note};
pub use plan::{Choice, Corrections, Plan};
pub use posture::PostureError;
pub use regions::Region;
pub use restore::Restoration;
pub use results::{Inferred, Made, Part, PartError, Parts, Results, SkullResult, Survey};
pub use tools::{Tools, Warming};

#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    #[error(transparent)]
    Scan(#[from] ScanError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Completion(#[from] CompletionError),
    #[error(transparent)]
    Posture(#[from] PostureError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("No skull was found in the scan.")]
    NoSkull,
    #[error(transparent)]
    Reference(#[from] ReferenceError),
    #[error("The reference cannot be used. {0}")]
    InReference(Box<CaseError>),
    #[error(
        "The part lies in no region of this skull: check that it was made on this scan and has not been moved or, for a resection, give its outline first."
    )]
    PartAstray,
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

#[derive(Clone)]
pub struct Case {
    pub head: Arc<Head>,
    /// Names the case to a manufacturer. It derives from the voxels, and tells nothing of the patient.
    pub code: String,
    plan: Plan,
    pub results: Results,
    undone: Vec<Plan>,
    earlier: Vec<Plan>,
    cutter: Arc<Mutex<Option<Cutter>>>,
}

impl Case {
    pub fn new(head: Head) -> Self {
        // FNV-1a over a sample of the voxels.
        let sample = head.hu.values.iter().step_by(7);
        let hash = sample.fold(0xcbf2_9ce4_8422_2325_u64, |hash, &hu| (hash ^ hu as u64).wrapping_mul(0x100_0000_01b3));
        Self::of(Arc::new(head), format!("{:06X}", hash >> 40), Plan::default(), Results::default())
    }

    fn of(head: Arc<Head>, code: String, plan: Plan, results: Results) -> Self {
        Self { head, code, plan, results, undone: Vec::new(), earlier: Vec::new(), cutter: Arc::default() }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Changes the plan, as one step to undo.
    pub fn edit(&mut self, change: impl FnOnce(&mut Plan)) {
        let before = self.plan.clone();
        change(&mut self.plan);
        if self.plan != before {
            self.earlier.push(before);
            self.undone.clear();
        }
    }

    pub fn can_undo(&self) -> bool {
        !self.earlier.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.undone.is_empty()
    }

    pub fn undo(&mut self) {
        self.undone.extend(self.earlier.pop().map(|plan| std::mem::replace(&mut self.plan, plan)));
    }

    pub fn redo(&mut self) {
        self.earlier.extend(self.undone.pop().map(|plan| std::mem::replace(&mut self.plan, plan)));
    }

    /// The skull for the corrections as they are now.
    ///
    /// Where an undo has led back to the skull that was surveyed, it is that very one, and never one that was cut again.
    pub fn skull(&self) -> Option<&Arc<SkullResult>> {
        let surveyed = self.results.survey.iter().map(|survey| &survey.skull);
        surveyed.chain(&self.results.skull).find(|skull| skull.corrections == self.plan.corrections)
    }

    /// The survey of the skull as it is now, though perhaps with another clean-up. With it, the parts follow each edit.
    pub fn surveyed(&self) -> Option<&Arc<Survey>> {
        self.results.survey.as_ref().filter(|survey| survey.skull.corrections == self.plan.corrections)
    }

    pub fn survey(&self) -> Option<&Arc<Survey>> {
        self.surveyed().filter(|survey| survey.radius_mm == self.plan.radius_mm)
    }

    /// Empty until the skull has been surveyed.
    pub fn regions(&self) -> Vec<Region> {
        self.survey().map(|survey| self.plan.regions(survey)).unwrap_or_default()
    }

    pub fn restoration(&self) -> Option<&Arc<Restoration>> {
        let survey = self.survey()?;
        let of_parts = self.results.parts.iter().map(|parts| &parts.restoration);
        of_parts.chain(&self.results.restoration).find(|restoration| restoration.is_for(survey, &self.regions()))
    }

    pub fn parts(&self) -> Option<&Arc<Parts>> {
        let restoration = self.restoration()?;
        self.results.parts.as_ref().filter(|parts| parts.are_for(restoration, &self.regions()))
    }
}
