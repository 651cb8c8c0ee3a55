//! Brings a case's results up to date with its plan, doing only the work that the changes call for.

use std::sync::Arc;

use super::results::Evidence;
use super::{
    Case, CaseError, Inferred, Made, Part, PartError, Parts, Region, Restoration, Results, SkullResult, Survey, Tools,
};
use crate::complete::Defect;
use crate::implant::{self, ContourSource, DesignError, Edit, Guide, Host, Implant, Site, TabPlaces};
use crate::nn::Role;
use crate::progress::Progress;
use crate::region::{self, Anatomy, Cut};
use crate::segment::{Cutter, Maps, Seeds, Segmentation};
use crate::volume::Point;

impl Case {
    /// Drops a network's answer and all that follows from it, so that the next update runs that network again.
    pub fn forget(&mut self, role: Role) {
        self.results = match role {
            Role::Segmentation => Results::default(),
            Role::Completion => {
                let skull = self.skull().or(self.results.skull.as_ref()).cloned();
                Results { maps: self.results.maps.clone(), skull, ..Results::default() }
            }
        };
    }

    /// Runs the segmentation network afresh, which outdates every other result.
    pub fn run_network(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<Inferred<Maps>>, CaseError> {
        let segmenter = tools.segmenter()?;
        let maps = Arc::new(Inferred {
            value: Arc::new(segmenter.maps(&self.head, tools.engine()?, progress)?),
            model: segmenter.model.manifest.clone(),
        });
        self.results = Results { maps: Some(maps.clone()), ..Results::default() };
        Ok(maps)
    }

    pub fn maps(&self) -> Option<&Maps> {
        self.results.maps.as_ref().map(|maps| &*maps.value)
    }

    pub fn seeds(&self, maps: &Maps) -> Seeds {
        Seeds::painted(&maps.odds.grid, self.plan.corrections.scribbles.iter().map(Arc::as_ref))
    }

    fn cut(&self, maps: &Arc<Maps>, progress: &Progress) -> Result<Segmentation, CaseError> {
        let lambda = self.plan.corrections.lambda;
        let mut held = self.cutter.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let kept = held.take().filter(|cutter| Arc::ptr_eq(&cutter.maps, maps) && cutter.lambda == lambda);
        let mut cutter = kept.unwrap_or_else(|| Cutter::new(maps.clone(), lambda));
        let segmentation = cutter.segment(&self.head, &self.seeds(maps), progress);
        *held = Some(cutter);
        Ok(segmentation?)
    }

    pub fn update_skull(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<SkullResult>, CaseError> {
        if let Some(skull) = self.skull().cloned() {
            return Ok(self.results.skull.insert(skull).clone());
        }
        self.plan.validate()?;
        let segmentation = if self.head.is_mask {
            progress.report("Smoothing the mask", 0.0)?;
            Segmentation::of_mask(&self.head)
        } else {
            let maps = self.results.maps.clone().map_or_else(|| self.run_network(tools, progress), Ok)?;
            self.cut(&maps.value, progress)?
        };
        if !segmentation.skull.field.values.iter().any(|&mm| mm < 0.0) {
            return Err(CaseError::NoSkull);
        }
        let skull = SkullResult::new(self.plan.corrections.clone(), segmentation);
        Ok(self.results.skull.insert(Arc::new(skull)).clone())
    }

    /// Finds the skull's pose and its defects, and proposes the regions.
    pub fn update_survey(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<Survey>, CaseError> {
        let skull = self.update_skull(tools, progress)?;
        if let Some(survey) = self.survey() {
            return Ok(survey.clone());
        }
        self.plan.validate()?;
        let completer = tools.completer()?;
        let prediction = match self.surveyed() {
            Some(survey) => survey.prediction.clone(),
            None => Arc::new(Inferred {
                value: Arc::new(completer.predict(skull.measured(), tools.engine()?, progress)?),
                model: completer.model.manifest.clone(),
            }),
        };
        let radius_mm = self.plan.radius_mm;
        let mut defects = prediction.value.defects(skull.measured(), radius_mm, progress)?;
        defects.retain(Defect::is_a_hole);

        progress.report("Outlining the regions", 0.0)?;
        let pose = &prediction.value.pose;
        let anatomy = Anatomy { skull: skull.measured(), segmentation: &skull.segmentation, maps: self.maps(), pose };
        let proposals = region::propose(anatomy, prediction.value.bone.as_ref(), &defects, &completer.surface)?;
        let survey = Survey { skull, prediction, radius_mm, defects, proposals };
        Ok(self.results.survey.insert(Arc::new(survey)).clone())
    }

    pub fn update_restoration(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<Restoration>, CaseError> {
        let survey = self.update_survey(tools, progress)?;
        let restoration = match self.restoration() {
            Some(restoration) => restoration.clone(),
            None => Arc::new(Restoration::new(&survey, self.maps(), &self.regions(), tools, progress)?),
        };
        Ok(self.results.restoration.insert(restoration).clone())
    }

    pub fn update_parts(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<Parts>, CaseError> {
        let mut restoration = self.update_restoration(tools, progress)?;
        if let Some(parts) = self.parts() {
            return Ok(parts.clone());
        }
        self.plan.validate()?;
        super::posture::check(&self.head, restoration.survey.pose())?;
        if restoration.ground.is_none() {
            self.results.parts = None;
            self.results.restoration = None;
            restoration = self.update_restoration(tools, progress)?;
        }
        let earlier = self.results.parts.as_ref().filter(|parts| Arc::ptr_eq(&parts.restoration, &restoration));
        let mut of_regions = Vec::new();
        for (index, region) in self.regions().iter().enumerate() {
            let before = earlier.and_then(|parts| parts.of_regions[index].as_ref());
            of_regions.push(match before {
                Some(part) if part.is_for(region) => Some(part.clone()),
                _ if region.make => Some(Arc::new(self.part(&restoration, index, region, before, progress)?)),
                _ => None,
            });
        }
        Ok(self.results.parts.insert(Arc::new(Parts::new(restoration, of_regions))).clone())
    }

    /// `before` is the region's last part on the same restoration. Its guide serves again if the saw is the same.
    fn part(
        &self,
        restoration: &Restoration,
        index: usize,
        region: &Region,
        before: Option<&Arc<Part>>,
        progress: &Progress,
    ) -> Result<Part, CaseError> {
        let before = before.filter(|part| part.region.settings.kerf_mm == region.settings.kerf_mm);
        let guide = before.and_then(|part| part.made.as_ref().ok()?.guide.clone());
        let made = match self.make(restoration, index, region, guide, progress) {
            Err(PartError::Design(DesignError::Cancelled(cancelled))) => return Err(cancelled.into()),
            made => made,
        };
        Ok(Part::new(Evidence { restoration, head: &self.head, maps: self.maps() }, index, region, made))
    }

    fn metal_beside(&self, restoration: &Restoration, site: &Site) -> Vec<Point> {
        let removals: Vec<_> = restoration.removals().collect();
        let stays = |maps| region::metal_that_stays(maps, restoration.host(), &removals, &site.footprint, &site.wall);
        self.maps().map(stays).unwrap_or_default()
    }

    fn host<'a>(&'a self, restoration: &'a Restoration, metal: &'a [Point]) -> Host<'a> {
        let hu = self.maps().map(|maps| &maps.hu);
        Host { skull: restoration.host(), surface: restoration.surface(), hu, metal, case_code: &self.code }
    }

    /// A set of tabs for a region's current part, each with its screw in sound bone. Empty where there is no such place.
    pub fn sound_tabs(&self, index: usize) -> Vec<Edit> {
        let Some(parts) = self.parts() else { return Vec::new() };
        let restoration = &parts.restoration;
        let Some((implant, site)) = parts.implant(index).zip(restoration.site(index)) else { return Vec::new() };
        let metal = self.metal_beside(restoration, site);
        let settings = &self.regions()[index].settings;
        TabPlaces { host: self.host(restoration, &metal), site, settings, implant }.sound_tabs()
    }

    fn make(
        &self,
        restoration: &Restoration,
        index: usize,
        region: &Region,
        guide: Option<Arc<Guide>>,
        progress: &Progress,
    ) -> Result<Made, PartError> {
        const CLEARED: &str = "a region that is made has been cleared, on a wall";
        let removal = restoration.cleared[index].as_ref().expect(CLEARED).removal.as_ref().map_err(|&error| error)?;
        progress.report("Measuring the region", 0.0).map_err(DesignError::from)?;
        let site = restoration.site(index).expect(CLEARED);
        let metal = self.metal_beside(restoration, site);
        let host = self.host(restoration, &metal);
        let new_guide = || {
            let skull = &restoration.survey.skull;
            let before = Host { skull: skull.measured(), surface: skull.surface(), ..host };
            let cut =
                Cut { footprint: &site.footprint, wall: &site.wall, draft_degrees: region.settings.draft_degrees };
            implant::guide(before, site, cut, region.settings.kerf_mm, progress).map(Arc::new)
        };
        region.settings.validate().map_err(DesignError::from)?;
        let (implant, guide) = rayon::join(
            || implant_for(region, host, site, progress),
            || removal.needs_a_saw().then(|| guide.map_or_else(new_guide, Ok)).transpose(),
        );
        Ok(Made { implant: Arc::new(implant?), guide: guide? })
    }
}

fn implant_for(region: &Region, host: Host, site: &Site, progress: &Progress) -> Result<Implant, DesignError> {
    let Region { settings, edits, .. } = region;
    match (&region.imported, &region.template) {
        (Some(imported), _) => implant::inspect(host, site, settings, edits, &imported.mesh),
        (None, Some(template)) => {
            implant::design(host, &site.following(template, host.skull)?, settings, edits, progress)
        }
        (None, None) if settings.contour == ContourSource::Reference => Err(DesignError::NoReference),
        (None, None) => implant::design(host, site, settings, edits, progress),
    }
}
