//! The middle of the plan: the regions are cleared, which leaves the host, and the bone that they lack is shaped.

use std::sync::{Arc, OnceLock};

use super::{CaseError, Inferred, Region, Survey, Tools};
use crate::complete::{Defect, Prediction};
use crate::implant::{BoneMap, Site};
use crate::io::{Head, motion};
use crate::mesh::{self, Mesh};
use crate::progress::Progress;
use crate::region::{Anatomy, Cut, Footprint, Outline, RegionError, Removal, Restored, Theatre, Wall};
use crate::scalp::Scalp;
use crate::segment::{Maps, Skull};
use crate::volume::Point;

/// All of a region that the host and the contour depend on.
#[derive(Debug, Clone, PartialEq)]
pub struct Sawing {
    pub outline: Outline,
    pub draft_degrees: f32,
}

impl Sawing {
    pub fn of(region: &Region) -> Option<Self> {
        region.make.then(|| Self { outline: region.outline.clone(), draft_degrees: region.settings.draft_degrees })
    }
}

/// What has been done in a region that is made.
pub struct Cleared {
    pub sawing: Sawing,
    pub removal: Result<Removal, RegionError>,
    site: OnceLock<Site>,
    largest_step: OnceLock<Option<(f32, Point)>>,
}

impl Cleared {
    pub fn new(sawing: Sawing, removal: Result<Removal, RegionError>) -> Self {
        Self { sawing, removal, site: OnceLock::new(), largest_step: OnceLock::new() }
    }

    /// The furthest that the head moved between two of the slices through the outline, and where.
    pub(super) fn largest_step(&self, head: &Head) -> Option<(f32, Point)> {
        *self.largest_step.get_or_init(|| motion::largest_step(&head.hu, self.sawing.outline.points()))
    }
}

/// What a new part is designed from, besides the host and the prediction.
pub struct Ground {
    pub wall: Wall,
    /// The host without what stays under the regions, where there is any such bone.
    pub bare: Option<Arc<Skull>>,
}

pub struct Restoration {
    pub survey: Arc<Survey>,
    /// One for each region, and `None` for those that are not made.
    pub(super) cleared: Vec<Option<Cleared>>,
    /// `None` where it is the skull itself.
    pub(super) host: Option<Arc<Skull>>,
    /// `None` where no region is made, and in a case of format 1, whose parts are kept but cannot be changed on it.
    pub(super) ground: Option<Ground>,
    /// For the host. It is the survey's own where that saw the same bone and the same regions.
    pub prediction: Arc<Inferred<Prediction>>,
    /// The bone that the regions lack, largest first.
    pub missing: Vec<Defect>,
    pub(super) surface: OnceLock<Arc<Mesh>>,
    pub(super) scalp: OnceLock<Scalp>,
}

/// Whether a piece of missing bone lies in a region, and not only beside it.
fn lies_in(defect: &Defect, footprint: &Footprint) -> bool {
    const LEAST_SHARE: f32 = 0.05;
    let points = defect.some_points();
    points.iter().filter(|&&point| footprint.distance_to(point) < 0.0).count() as f32
        > LEAST_SHARE * points.len() as f32
}

/// A region's footprint, or why it cannot be made.
fn footprint_of(index: usize, regions: &[Region], survey: &Survey) -> Result<Footprint, RegionError> {
    let region = &regions[index];
    let footprint = Footprint::of(&region.outline, survey.pose())?;
    let clashes = |other: &Region| {
        other.make
            && region.make
            && region.is_drawn
            && other.is_drawn
            && other.outline.overlaps(&region.outline, survey.pose())
    };
    match regions[..index].iter().position(clashes) {
        Some(other) => Err(RegionError::Overlaps(other + 1)),
        None if region.make && region.runs_out_of_view => Err(RegionError::OutOfView),
        None => Ok(footprint),
    }
}

impl Restoration {
    pub(super) fn new(
        survey: &Arc<Survey>,
        maps: Option<&Maps>,
        regions: &[Region],
        tools: &Tools,
        progress: &Progress,
    ) -> Result<Self, CaseError> {
        progress.report("Clearing the regions", 0.0)?;
        let completer = tools.completer()?;
        let skull = survey.skull.measured();
        let pose = survey.pose();
        let footprints: Vec<_> = (0..regions.len()).map(|index| footprint_of(index, regions, survey)).collect();
        // The bone in a region that is neither made nor sound is no guide to the wall either.
        let is_unsound = |region: &Region| region.make || region.kind.is_some_and(|kind| !kind.is_offered());
        let unsound = footprints.iter().zip(regions).filter(|(_, region)| is_unsound(region));
        let unsound: Vec<&Footprint> = unsound.filter_map(|(footprint, _)| footprint.as_ref().ok()).collect();
        let wall =
            (!unsound.is_empty()).then(|| Wall::across(&unsound, skull, pose, &completer.surface)).transpose()?;

        let anatomy = Anatomy { skull, segmentation: &survey.skull.segmentation, maps, pose };
        let mut theatre = Theatre::new(anatomy, &survey.proposals, &completer.surface);
        let mut outlined = Vec::new();
        let mut cleared = Vec::new();
        for (region, footprint) in regions.iter().zip(&footprints) {
            let mut clear = |sawing: &Sawing| {
                let footprint = footprint.as_ref().map_err(|&error| error)?;
                let wall = wall.as_ref().expect("a region that is made is among the unsound ones");
                let cut = Cut { footprint, wall, draft_degrees: sawing.draft_degrees };
                region.is_drawn.then(|| cut.check(skull)).transpose()?;
                let removal = theatre.remove(cut);
                outlined
                    .extend((region.is_drawn || region.is_in_place() || removal.solid.is_some()).then_some(footprint));
                Ok(removal)
            };
            cleared.push(Sawing::of(region).map(|sawing| Cleared::new(sawing.clone(), clear(&sawing))));
        }
        let operated = theatre.finish();
        let host = operated.host.map(Arc::new);
        let bare = operated.bare.map(Arc::new);

        let (prediction, mut missing) = if outlined.is_empty() && bare.is_none() {
            (survey.prediction.clone(), survey.defects.clone())
        } else {
            let trusted = bare.as_ref().or(host.as_ref()).unwrap_or(skull);
            let outlined = Footprint::on_chart(if bare.is_some() { &unsound } else { &outlined }, pose, 0.0);
            let prediction = completer.restore(trusted, *pose, &outlined, tools.engine()?, progress)?;
            let missing = prediction.defects(trusted, survey.radius_mm, progress)?;
            (Arc::new(Inferred { value: Arc::new(prediction), model: completer.model.manifest.clone() }), missing)
        };
        missing.retain(|defect| unsound.iter().any(|footprint| lies_in(defect, footprint)));
        let ground = wall.map(|wall| Ground { wall, bare });
        let (surface, scalp) = Default::default();
        Ok(Self { survey: survey.clone(), cleared, host, ground, prediction, missing, surface, scalp })
    }

    pub(super) fn is_for(&self, survey: &Arc<Survey>, regions: &[Region]) -> bool {
        let sawings = self.cleared.iter().map(|cleared| cleared.as_ref().map(|cleared| cleared.sawing.clone()));
        Arc::ptr_eq(&self.survey, survey) && sawings.eq(regions.iter().map(Sawing::of))
    }

    /// The skull less what the regions remove, with true distances.
    pub fn host(&self) -> &Arc<Skull> {
        self.host.as_ref().unwrap_or_else(|| self.survey.skull.measured())
    }

    pub fn removes_anything(&self) -> bool {
        self.removals().any(|removal| removal.solid.is_some())
    }

    /// The host's surface, as it is exported.
    pub fn surface(&self) -> &Arc<Mesh> {
        let own = self.host.as_ref().map(|host| self.surface.get_or_init(|| Arc::new(mesh::extract(&host.field))));
        own.unwrap_or_else(|| self.survey.skull.surface())
    }

    /// `None` for a ready mask.
    pub(super) fn scalp(&self, head: &Head) -> Option<&Scalp> {
        let measure = || Scalp::of(&head.hu, self.survey.skull.measured(), self.survey.pose());
        (!head.is_mask).then(|| self.scalp.get_or_init(measure))
    }

    /// What is taken out of a region, if it is made.
    pub fn removal(&self, index: usize) -> Option<&Removal> {
        self.cleared.get(index)?.as_ref()?.removal.as_ref().ok()
    }

    /// The first region that is to be made and cannot be, by its index.
    pub fn first_error(&self) -> Option<(usize, RegionError)> {
        self.cleared
            .iter()
            .enumerate()
            .find_map(|(index, cleared)| Some((index, *cleared.as_ref()?.removal.as_ref().err()?)))
    }

    pub fn removals(&self) -> impl Iterator<Item = &Removal> {
        (0..self.cleared.len()).filter_map(|index| self.removal(index))
    }

    pub fn bone_map(&self, index: usize) -> Option<BoneMap> {
        Some(BoneMap::of(self.site(index)?, &self.host().field, self.surface()))
    }

    /// A region's site, if it is made and sound.
    pub fn site(&self, index: usize) -> Option<&Site> {
        let cleared = self.cleared.get(index)?.as_ref().filter(|cleared| cleared.removal.is_ok())?;
        if let Some(site) = cleared.site.get() {
            return Some(site);
        }
        let ground = self.ground.as_ref()?;
        let footprint = Footprint::of(&cleared.sawing.outline, self.survey.pose()).ok()?;
        let defects: Vec<&Defect> = self.missing.iter().filter(|defect| lies_in(defect, &footprint)).collect();
        let bare = ground.bare.as_ref().unwrap_or_else(|| self.host());
        let restored =
            Restored { host: self.host(), bare, bone: self.prediction.value.bone.as_ref(), defects: &defects };
        let site = Site::of(footprint, restored, &ground.wall);
        Some(cleared.site.get_or_init(|| site))
    }
}
