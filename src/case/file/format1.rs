//! Format 1, from before there were regions, and its migration. No network runs, and each part stays as it was saved.

use std::sync::Arc;

use serde::Deserialize;

use super::format2::{self, RegionRecord, RestorationRecord, SkullRecord, SurveyRecord};
use crate::case::restore::Sawing;
use crate::case::{self, Choice, Inferred, Made};
use crate::complete::{Defect, Prediction};
use crate::implant::{self, Hole, Implant, Revision, Settings};
use crate::io::Head;
use crate::region::{Proposal, Removal};
use crate::segment::{self, Label, Maps, Seed, Segmentation, Skull};
use crate::volume::{Bits, Grid, Piece, Point, Vector};

/// A defect was left out if its centre lay this near one that the plan listed.
const SAME_DEFECT_MM: f32 = 8.0;

#[derive(Deserialize)]
pub struct Document {
    head: Arc<Head>,
    code: String,
    plan: Plan,
    results: Results,
}

#[derive(PartialEq, Deserialize)]
struct Plan {
    corrections: Corrections,
    radius_mm: Option<f32>,
    settings: Settings,
    /// Each applied to the defect that it was nearest.
    edits: Vec<Edit>,
    left_out: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum Edit {
    AddHole(Point),
    RemoveHole(Point),
    Tab(Point),
    Raise { at: Point, mm: f32, radius_mm: f32 },
    Trim { at: Point, radius_mm: f32 },
    Direction { at: Point, removal: Vector },
}

impl Edit {
    fn migrated(self) -> implant::Edit {
        match self {
            Self::AddHole(at) => implant::Edit::hole(at),
            Self::RemoveHole(at) => implant::Edit::RemoveHole(at),
            Self::Tab(at) => implant::Edit::tab(at),
            Self::Raise { at, mm, radius_mm } => implant::Edit::Raise { at, mm, radius_mm },
            Self::Trim { at, radius_mm } => implant::Edit::Trim { at, radius_mm },
            Self::Direction { at, removal } => implant::Edit::Direction { at, removal },
        }
    }
}

#[derive(PartialEq, Deserialize)]
struct Corrections {
    scribbles: Vec<Scribble>,
    lambda: f32,
}

#[derive(PartialEq, Deserialize)]
enum Scribble {
    Stroke {
        path: Vec<Point>,
        radius_mm: f32,
        label: Option<Label>,
    },
    /// On the maps' grid.
    Voxels {
        indices: Vec<u32>,
        label: Label,
    },
}

/// Each names the part of the plan that it was made from, and is out of date if that has changed.
#[derive(Deserialize)]
struct Results {
    maps: Option<Arc<Inferred<Maps>>>,
    skull: Option<SkullResult>,
    defects: Option<Defects>,
    parts: Option<Parts>,
}

#[derive(Deserialize)]
struct SkullResult {
    corrections: Corrections,
    segmentation: Segmentation,
}

#[derive(Deserialize)]
struct Defects {
    corrections: Corrections,
    prediction: Arc<Inferred<Prediction>>,
    radius_mm: Option<f32>,
    found: Vec<Defect>,
}

#[derive(Deserialize)]
struct Parts {
    plan: Plan,
    /// One for each defect.
    implants: Vec<Option<Arc<Implant>>>,
}

impl Scribble {
    fn migrated(&self, grid: Option<Grid>) -> Option<segment::Scribble> {
        let seed = |label: Label| Seed { label, spreads: true };
        match self {
            Self::Stroke { path, radius_mm, label } => {
                Some(segment::Scribble::Stroke { path: path.clone(), radius_mm: *radius_mm, seed: label.map(seed) })
            }
            Self::Voxels { indices, label } => {
                let grid = grid?;
                let mut mask = Bits::empty(grid.size);
                let on_grid = indices.iter().map(|&index| index as usize).filter(|&index| index < grid.voxel_count());
                on_grid.for_each(|index| mask.set(grid.voxel(index), true));
                let voxels = Piece::of(&mask);
                (voxels.voxel_count > 0).then_some(segment::Scribble::Solid { grid, voxels, seed: seed(*label) })
            }
        }
    }
}

impl Plan {
    /// A choice for each defect, anchored where its proposal has its middle or, with no proposal, at its centre.
    fn choices(&self, defects: &[Defect], proposals: &[Proposal]) -> Vec<Choice> {
        let points: Vec<Vec<Point>> = defects.iter().map(Defect::some_points).collect();
        let nearest = |edit: &implant::Edit| {
            let distance =
                |index: usize| points[index].iter().map(|at| (at - edit.at()).norm()).fold(f32::MAX, f32::min);
            (0..defects.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
        };
        let choice = |(index, defect): (usize, &Defect)| Choice {
            make: Some(self.left_out.iter().all(|centre| (centre - defect.centre).norm() >= SAME_DEFECT_MM)),
            edits: self.edits.iter().map(|edit| edit.migrated()).filter(|edit| nearest(edit) == Some(index)).collect(),
            ..Choice::at(proposals.get(index).map_or(defect.centre, |proposal| proposal.middle))
        };
        defects.iter().enumerate().map(choice).collect()
    }
}

impl Defects {
    fn proposals(&self, skull: &Skull) -> Option<Vec<Proposal>> {
        let Prediction { pose, bone, .. } = &*self.prediction.value;
        self.found.iter().map(|defect| Proposal::of_defect(defect, skull, pose, bone.as_ref()?)).collect()
    }
}

impl Parts {
    /// Nothing was removed, so the host is the skull, just as the parts were checked against it.
    fn migrated(self, proposals: &[Proposal], skull: &Arc<Skull>, missing: &[Defect]) -> RestorationRecord<'static> {
        let region = |(implant, proposal): (Option<Arc<Implant>>, &Proposal)| {
            let mut implant = Arc::unwrap_or_clone(implant?);
            implant.revision = Revision::of_mesh(&implant.mesh);
            for hole in &mut implant.holes {
                *hole = Hole::new(hole.purpose, hole.at, hole.axis, self.plan.settings.hole_diameter_mm, &skull.field);
            }
            Some(RegionRecord {
                made: Some(Made { implant: Arc::new(implant), guide: None }),
                sawing: Sawing { outline: proposal.outline.clone(), draft_degrees: self.plan.settings.draft_degrees },
                removal: Ok(Removal::default()),
            })
        };
        RestorationRecord {
            regions: self.implants.into_iter().zip(proposals).map(region).collect(),
            host: Some(skull.clone()),
            bare: None,
            wall: None,
            prediction: None,
            missing: missing.to_vec().into(),
        }
    }
}

impl Document {
    pub fn migrated(self) -> format2::Document<'static> {
        let Self { head, code, plan, results } = self;
        let Results { maps, skull, defects, parts } = results;
        let segmentation = skull.filter(|skull| skull.corrections == plan.corrections).map(|skull| skull.segmentation);
        let surveyed = defects.as_ref().filter(|defects| defects.corrections == plan.corrections);
        let proposals =
            surveyed.zip(segmentation.as_ref()).and_then(|(defects, segmented)| defects.proposals(&segmented.skull));

        let found = defects.as_ref().map_or(&[][..], |defects| &defects.found);
        let choices = plan.choices(found, proposals.as_deref().unwrap_or_default());
        let parts = parts.filter(|parts| parts.plan == plan);
        let skull = segmentation.map(|segmentation| {
            let survey = defects.zip(proposals).map(|(defects, proposals)| SurveyRecord {
                restoration: parts.map(|parts| parts.migrated(&proposals, &segmentation.skull, &defects.found)),
                prediction: defects.prediction,
                radius_mm: defects.radius_mm,
                defects: defects.found.into(),
                proposals,
            });
            SkullRecord { segmentation, survey }
        });
        let grid = maps.as_ref().map(|maps| maps.value.odds.grid);
        let scribbles = plan.corrections.scribbles.iter().filter_map(|scribble| scribble.migrated(grid)).map(Arc::new);
        let corrections = case::Corrections { scribbles: scribbles.collect(), lambda: plan.corrections.lambda };
        let plan = case::Plan {
            corrections,
            radius_mm: plan.radius_mm,
            settings: plan.settings,
            choices,
            ..Default::default()
        };
        format2::Document { head, code, plan, maps, skull }
    }
}
