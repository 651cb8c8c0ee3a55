//! What the stages make. Each result holds those that it was made from.

use std::sync::{Arc, OnceLock};

use super::{Corrections, Grade, Note, Region, Restoration, notes};
use crate::complete::{Defect, Pose, Prediction};
use crate::implant::{DesignError, Edit, Guide, Implant, Settings};
use crate::mesh::{self, Mesh};
use crate::nn::Manifest;
use crate::region::{Proposal, RegionError};
use crate::segment::{Maps, Segmentation, Skull};

/// Any of these may be stale, and all were made from `maps`. [`super::Case`] has the current ones.
#[derive(Clone, Default)]
pub struct Results {
    pub maps: Option<Arc<Inferred<Maps>>>,
    pub skull: Option<Arc<SkullResult>>,
    pub survey: Option<Arc<Survey>>,
    pub restoration: Option<Arc<Restoration>>,
    pub parts: Option<Arc<Parts>>,
}

/// A network's answer, and the model that gave it.
#[derive(Debug)]
pub struct Inferred<T> {
    pub value: Arc<T>,
    pub model: Manifest,
}

#[derive(Debug)]
pub struct SkullResult {
    pub(super) corrections: Corrections,
    pub segmentation: Segmentation,
    measured: OnceLock<Arc<Skull>>,
    surface: OnceLock<Arc<Mesh>>,
}

impl SkullResult {
    pub(super) fn new(corrections: Corrections, segmentation: Segmentation) -> Self {
        Self { corrections, segmentation, measured: OnceLock::new(), surface: OnceLock::new() }
    }

    /// The skull with true distances, for every later stage.
    pub fn measured(&self) -> &Arc<Skull> {
        self.measured.get_or_init(|| Arc::new(self.segmentation.skull.with_true_distances()))
    }

    pub fn surface(&self) -> &Arc<Mesh> {
        self.surface.get_or_init(|| Arc::new(mesh::extract(&self.measured().field)))
    }
}

/// What was found on the skull as it was scanned.
pub struct Survey {
    pub skull: Arc<SkullResult>,
    pub prediction: Arc<Inferred<Prediction>>,
    pub(super) radius_mm: Option<f32>,
    /// Largest first.
    pub defects: Vec<Defect>,
    pub proposals: Vec<Proposal>,
}

impl Survey {
    pub fn pose(&self) -> &Pose {
        &self.prediction.value.pose
    }
}

/// Why one region has no part. It does not stop the others.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum PartError {
    #[error(transparent)]
    Region(#[from] RegionError),
    #[error(transparent)]
    Design(#[from] DesignError),
}

/// What is manufactured for one region.
#[derive(Debug, Clone)]
pub struct Made {
    pub implant: Arc<Implant>,
    /// Where bone is to be sawn.
    pub guide: Option<Arc<Guide>>,
}

#[derive(Debug, Clone)]
pub struct Part {
    pub settings: Settings,
    pub edits: Vec<Edit>,
    pub made: Result<Made, PartError>,
    /// The gravest first.
    pub notes: Vec<Note>,
}

impl Part {
    /// The first note that blocks its export.
    pub fn fault(&self) -> Option<&Note> {
        self.notes.iter().find(|note| note.grade == Grade::Fault)
    }
    pub(super) fn is_for(&self, region: &Region) -> bool {
        self.settings == region.settings && self.edits == region.edits
    }
}

pub struct Parts {
    pub restoration: Arc<Restoration>,
    /// One for each region, and `None` for those that are not made.
    pub of_regions: Vec<Option<Arc<Part>>>,
}

impl Parts {
    /// Each part is designed alone, so it is here that one is found to overlap an earlier one, or no longer to.
    pub(super) fn new(restoration: Arc<Restoration>, of_regions: Vec<Option<Arc<Part>>>) -> Self {
        let mut parts = Self { restoration, of_regions };
        for index in 0..parts.of_regions.len() {
            let Some(own) = parts.implant(index) else { continue };
            let clash = (0..index).find_map(|other| notes::of_clash(own, parts.implant(other)?));
            let Some(part) = &mut parts.of_regions[index] else { continue };
            if part.notes.iter().find(|note| note.is_of_clash()) != clash.as_ref() {
                let notes = &mut Arc::make_mut(part).notes;
                notes.retain(|note| !note.is_of_clash());
                notes.splice(..0, clash);
            }
        }
        parts
    }

    pub(super) fn are_for(&self, restoration: &Arc<Restoration>, regions: &[Region]) -> bool {
        let fits = |(part, region): (&Option<Arc<Part>>, &Region)| {
            part.as_ref().map_or(!region.make, |part| part.is_for(region))
        };
        Arc::ptr_eq(&self.restoration, restoration) && self.of_regions.iter().zip(regions).all(fits)
    }

    /// Each with the index of its region.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Arc<Part>)> {
        self.of_regions.iter().enumerate().filter_map(|(index, part)| Some((index, part.as_ref()?)))
    }

    pub fn made(&self, index: usize) -> Option<&Made> {
        self.of_regions.get(index)?.as_ref()?.made.as_ref().ok()
    }

    pub fn implant(&self, index: usize) -> Option<&Arc<Implant>> {
        self.made(index).map(|made| &made.implant)
    }
}
