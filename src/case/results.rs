//! What the stages make. Each result holds those that it was made from.

use std::sync::{Arc, OnceLock};

use super::{Corrections, Grade, Note, Region, Restoration, notes};
use crate::complete::{Defect, Pose, Prediction};
use crate::implant::{DesignError, Guide, Implant};
use crate::io::Head;
use crate::mesh::{self, Mesh};
use crate::nn::Manifest;
use crate::region::{Footprint, Proposal, RegionError};
use crate::scalp::{Cavity, Cover};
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
    /// As it was when the part was made.
    pub region: Region,
    pub made: Result<Made, PartError>,
    /// `None` for a ready mask, which shows no scalp.
    pub cover: Option<Arc<Cover>>,
    /// The gravest first.
    pub notes: Vec<Note>,
}

/// What the scan says of any part.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub restoration: &'a Restoration,
    pub head: &'a Head,
    pub maps: Option<&'a Maps>,
}

impl Part {
    /// For the region with this index.
    pub(super) fn new(evidence: Evidence, index: usize, region: &Region, made: Result<Made, PartError>) -> Self {
        let Evidence { restoration, head, .. } = evidence;
        let cover = |made: &Made| {
            let footprint = Footprint::of(&region.outline, restoration.survey.pose()).ok()?;
            Some(Arc::new(restoration.scalp(head)?.over(&made.implant.mesh, &footprint)))
        };
        let mut part =
            Self { region: region.clone(), cover: made.as_ref().ok().and_then(cover), made, notes: Vec::new() };
        part.notes = notes::of_part(evidence, index, &part);
        part
    }

    /// The first note that blocks its export.
    pub fn fault(&self) -> Option<&Note> {
        self.notes.iter().find(|note| note.grade == Grade::Fault)
    }

    pub(super) fn is_for(&self, region: &Region) -> bool {
        let own = &self.region;
        let is_designed_alike = own.settings == region.settings && own.edits == region.edits;
        is_designed_alike && own.template == region.template && own.imported == region.imported
    }
}

pub struct Parts {
    pub restoration: Arc<Restoration>,
    /// One for each region, and `None` for those that are not made.
    pub of_regions: Vec<Option<Arc<Part>>>,
    cavity: OnceLock<Option<Cavity>>,
}

impl Parts {
    /// Each part is designed alone, so it is here that one is found to overlap an earlier one, or no longer to.
    pub fn new(restoration: Arc<Restoration>, of_regions: Vec<Option<Arc<Part>>>) -> Self {
        let mut parts = Self { restoration, of_regions, cavity: OnceLock::new() };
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

    /// With every part in place.
    pub fn cavity(&self) -> Option<Cavity> {
        *self.cavity.get_or_init(|| {
            let solids: Vec<_> = self.iter().filter_map(|(index, _)| Some(&self.implant(index)?.blank)).collect();
            Cavity::of(self.restoration.host(), &solids, self.restoration.survey.pose())
        })
    }

    pub fn made(&self, index: usize) -> Option<&Made> {
        self.of_regions.get(index)?.as_ref()?.made.as_ref().ok()
    }

    pub fn implant(&self, index: usize) -> Option<&Arc<Implant>> {
        self.made(index).map(|made| &made.implant)
    }
}
