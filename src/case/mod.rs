//! The document: a head, the user's plan, and the results that derive from the two.
//!
//! Each result remembers the part of the plan that it was made from, so staleness is a comparison, and an undo makes a
//! result current again. Clones are cheap: a job works on one, and the window adopts its results.

mod file;
mod plan;
mod stages;
mod tools;

use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use crate::complete::{CompletionError, Defect, Prediction};
use crate::implant::{DesignError, Implant, SettingError, Site};
use crate::io::{Head, ScanError, WriteError};
use crate::mesh::Mesh;
use crate::nn::{Manifest, ModelError, RunError};
use crate::progress::Cancelled;
use crate::segment::{Cutter, Maps, Segmentation, Skull};
pub use file::{EXTENSION, FileError, is_case};
pub use plan::{Corrections, Plan};
pub use stages::nearest_site;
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
    Design(#[from] DesignError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("No skull was found in the scan.")]
    NoSkull,
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// A network's answer, and the model that gave it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inferred<T> {
    pub value: Arc<T>,
    pub model: Manifest,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SkullResult {
    corrections: Corrections,
    pub segmentation: Segmentation,
    #[serde(skip)]
    measured: OnceLock<Arc<Skull>>,
    #[serde(skip)]
    surface: OnceLock<Arc<Mesh>>,
}

impl SkullResult {
    /// The skull with true distances, for every later stage.
    pub fn measured(&self) -> &Arc<Skull> {
        self.measured.get_or_init(|| Arc::new(self.segmentation.skull.with_true_distances()))
    }

    pub fn surface(&self) -> &Arc<Mesh> {
        self.surface.get_or_init(|| Arc::new(crate::mesh::extract(&self.measured().field)))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Defects {
    corrections: Corrections,
    pub prediction: Arc<Inferred<Prediction>>,
    radius_mm: Option<f32>,
    /// Largest first.
    pub found: Vec<Defect>,
    #[serde(skip)]
    sites: OnceLock<Arc<[Site]>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Parts {
    plan: Plan,
    /// One for each defect, and `None` for those that the user leaves out.
    pub implants: Vec<Option<Arc<Implant>>>,
}

/// Any of these may be stale. [`Case`] has the current ones.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Results {
    pub maps: Option<Arc<Inferred<Maps>>>,
    pub skull: Option<Arc<SkullResult>>,
    pub defects: Option<Arc<Defects>>,
    pub parts: Option<Arc<Parts>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    pub head: Arc<Head>,
    /// Names the case to a manufacturer. It derives from the voxels, and tells nothing of the patient.
    pub code: String,
    plan: Plan,
    pub results: Results,
    #[serde(skip)]
    undone: Vec<Plan>,
    #[serde(skip)]
    earlier: Vec<Plan>,
    #[serde(skip)]
    cutter: Arc<Mutex<Option<Cutter>>>,
}

impl Case {
    pub fn new(head: Head) -> Self {
        // FNV-1a over a sample of the voxels.
        let hash = head
            .hu
            .values
            .iter()
            .step_by(7)
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, &hu| (hash ^ hu as u64).wrapping_mul(0x100_0000_01b3));
        Self {
            code: format!("{:06X}", hash >> 40),
            head: Arc::new(head),
            plan: Plan::default(),
            results: Results::default(),
            undone: Vec::new(),
            earlier: Vec::new(),
            cutter: Arc::default(),
        }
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

    pub fn skull(&self) -> Option<&Arc<SkullResult>> {
        self.results.skull.as_ref().filter(|skull| skull.corrections == self.plan.corrections)
    }

    /// Whether the missing bone was predicted on the skull as it is now, so that a design needs no network.
    pub fn prediction(&self) -> Option<&Arc<Inferred<Prediction>>> {
        self.results
            .defects
            .as_ref()
            .filter(|defects| defects.corrections == self.plan.corrections)
            .map(|defects| &defects.prediction)
    }

    pub fn defects(&self) -> Option<&Arc<Defects>> {
        self.results
            .defects
            .as_ref()
            .filter(|defects| self.prediction().is_some() && defects.radius_mm == self.plan.radius_mm)
    }

    pub fn parts(&self) -> Option<&Arc<Parts>> {
        self.results
            .parts
            .as_ref()
            .filter(|parts| parts.plan == self.plan && self.skull().is_some() && self.defects().is_some())
    }
}
