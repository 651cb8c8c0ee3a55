//! Format 2: the head, the plan, and the results that are current, each within the one that it was made from.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::case::restore::{Cleared, Ground, Sawing};
use crate::case::results::Evidence;
use crate::case::{Case, Inferred, Made, Part, Parts, Plan, Restoration, Results, SkullResult, Survey};
use crate::complete::chart::Vault;
use crate::complete::{Defect, Prediction};
use crate::io::Head;
use crate::mesh::Mesh;
use crate::region::{Proposal, RegionError, Removal, Wall};
use crate::segment::{Maps, Segmentation, Skull};

#[derive(Serialize, Deserialize)]
pub struct Document<'a> {
    pub head: Arc<Head>,
    pub code: String,
    pub plan: Plan,
    pub maps: Option<Arc<Inferred<Maps>>>,
    pub skull: Option<SkullRecord<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct SkullRecord<'a> {
    pub segmentation: Segmentation,
    pub survey: Option<SurveyRecord<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct SurveyRecord<'a> {
    pub prediction: Arc<Inferred<Prediction>>,
    pub radius_mm: Option<f32>,
    pub defects: Cow<'a, [Defect]>,
    pub proposals: Vec<Proposal>,
    pub restoration: Option<RestorationRecord<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct RestorationRecord<'a> {
    /// One for each region, and `None` for those that are not made.
    pub regions: Vec<Option<RegionRecord>>,
    /// Each of these four is `None` where the skull's or the survey's own serves.
    pub host: Option<Arc<Skull>>,
    pub bare: Option<Arc<Skull>>,
    pub wall: Option<Vault>,
    pub prediction: Option<Arc<Inferred<Prediction>>>,
    pub missing: Cow<'a, [Defect]>,
}

#[derive(Serialize, Deserialize)]
pub struct RegionRecord {
    pub sawing: Sawing,
    pub removal: Result<Removal, RegionError>,
    /// `None` where it failed, or is out of date.
    pub made: Option<Made>,
}

impl<'a> RestorationRecord<'a> {
    fn of(restoration: &'a Arc<Restoration>, case: &Case) -> Self {
        let regions = case.regions();
        let parts = case.results.parts.as_ref().filter(|parts| Arc::ptr_eq(&parts.restoration, restoration));
        let record = |(index, cleared): (usize, &Option<Cleared>)| {
            let cleared = cleared.as_ref()?;
            let part =
                parts.and_then(|parts| parts.of_regions[index].as_ref()).filter(|part| part.is_for(&regions[index]));
            let made = part.and_then(|part| part.made.clone().ok());
            Some(RegionRecord { sawing: cleared.sawing.clone(), removal: cleared.removal.clone(), made })
        };
        let ground = restoration.ground.as_ref();
        let is_the_surveys = Arc::ptr_eq(&restoration.prediction, &restoration.survey.prediction);
        Self {
            regions: restoration.cleared.iter().enumerate().map(record).collect(),
            host: restoration.host.clone(),
            bare: ground.and_then(|ground| ground.bare.clone()),
            wall: ground.map(|ground| ground.wall.vault.clone()),
            prediction: (!is_the_surveys).then(|| restoration.prediction.clone()),
            missing: Cow::Borrowed(&restoration.missing),
        }
    }

    /// The restoration, and the parts that were saved with it.
    fn into_parts(self, survey: &Arc<Survey>, head: &Head, maps: Option<&Maps>, plan: &Plan) -> Parts {
        let cleared = |record: &RegionRecord| Cleared::new(record.sawing.clone(), record.removal.clone());
        let restoration = Arc::new(Restoration {
            survey: survey.clone(),
            cleared: self.regions.iter().map(|record| record.as_ref().map(cleared)).collect(),
            host: self.host,
            ground: self.wall.map(|vault| Ground { wall: Wall::new(*survey.pose(), vault), bare: self.bare }),
            prediction: self.prediction.unwrap_or_else(|| survey.prediction.clone()),
            missing: self.missing.into_owned(),
            surface: OnceLock::new(),
            scalp: OnceLock::new(),
        });
        let regions = plan.regions(survey);
        let part = |(index, record): (usize, Option<RegionRecord>)| {
            let evidence = Evidence { restoration: &restoration, head, maps };
            Some(Arc::new(Part::new(evidence, index, regions.get(index)?, Ok(record?.made?))))
        };
        let of_regions = self.regions.into_iter().enumerate().map(part).collect();
        Parts::new(restoration, of_regions)
    }
}

impl<'a> Document<'a> {
    pub fn of(case: &'a Case) -> Self {
        let survey = case.surveyed().map(|survey| SurveyRecord {
            prediction: survey.prediction.clone(),
            radius_mm: survey.radius_mm,
            defects: Cow::Borrowed(&survey.defects),
            proposals: survey.proposals.clone(),
            restoration: case.restoration().map(|restoration| RestorationRecord::of(restoration, case)),
        });
        Self {
            head: case.head.clone(),
            code: case.code.clone(),
            plan: case.plan.clone(),
            maps: case.results.maps.clone(),
            skull: case.skull().map(|skull| SkullRecord { segmentation: skull.segmentation.clone(), survey }),
        }
    }

    /// Whether its values fit one another, as far as reading them without a panic or a hang needs.
    pub fn is_sound(&self) -> bool {
        let scribbles_fit = self.plan.corrections.scribbles.iter().all(|scribble| scribble.is_well_formed());
        let maps_fit = self.maps.as_ref().is_none_or(|maps| {
            let Maps { hu, odds, smoothness, foreign, .. } = &*maps.value;
            let skull = self.skull.as_ref().map(|skull| skull.segmentation.skull.field.grid);
            let others = [Some(odds.grid), Some(smoothness.grid), foreign.as_ref().map(|codes| codes.grid), skull];
            others.into_iter().flatten().all(|grid| grid.size == hu.grid.size)
        });
        let loose_fit = self
            .skull
            .iter()
            .map(|skull| &skull.segmentation)
            .all(|segmentation| segmentation.loose.iter().all(|piece| piece.fits(&segmentation.skull.field.grid)));
        let restoration = self.skull.iter().flat_map(|skull| &skull.survey).flat_map(|survey| &survey.restoration);
        let mut made =
            restoration.flat_map(|restoration| restoration.regions.iter().flatten()).flat_map(|region| &region.made);
        let are_meshes = made.all(|made| {
            let pieces = made.implant.pieces.iter().map(|piece| &piece.mesh);
            let guides = made.guide.iter().map(|guide| &guide.mesh);
            pieces.chain(guides).chain([&made.implant.mesh]).all(Mesh::is_well_formed)
        });
        scribbles_fit && maps_fit && loose_fit && are_meshes
    }

    pub fn into_case(self) -> Case {
        let mut results = Results { maps: self.maps, ..Results::default() };
        if let Some(SkullRecord { segmentation, survey }) = self.skull {
            let skull = Arc::new(SkullResult::new(self.plan.corrections.clone(), segmentation));
            results.skull = Some(skull.clone());
            if let Some(SurveyRecord { prediction, radius_mm, defects, proposals, restoration }) = survey {
                let survey =
                    Arc::new(Survey { skull, prediction, radius_mm, defects: defects.into_owned(), proposals });
                let maps = results.maps.as_ref().map(|maps| &*maps.value);
                results.parts =
                    restoration.map(|record| Arc::new(record.into_parts(&survey, &self.head, maps, &self.plan)));
                results.restoration = results.parts.as_ref().map(|parts| parts.restoration.clone());
                results.survey = Some(survey);
            }
        }
        Case::of(self.head, self.code, self.plan, results)
    }
}
