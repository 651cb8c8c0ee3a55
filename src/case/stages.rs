//! Brings a case's results up to date with its plan, doing only the work that the changes call for.

use std::sync::{Arc, OnceLock};

use super::{Case, CaseError, Defects, Inferred, Parts, Results, SkullResult, Tools};
use crate::implant::{self, Edit, Host, Site};
use crate::nn::Role;
use crate::progress::Progress;
use crate::segment::{Cutter, Maps, Seeds, Segmentation};

/// The place of the defect that an edit applies to, if it is near any.
pub fn nearest_site(sites: &[Site], edit: &Edit) -> Option<usize> {
    let distances = sites.iter().map(|site| site.distance_to(edit.at())).enumerate();
    distances.filter(|&(_, mm)| mm < 20.0).min_by(|a, b| a.1.total_cmp(&b.1)).map(|nearest| nearest.0)
}

impl Case {
    /// Drops a network's answer and all that follows from it, so that the next update runs that network again.
    pub fn forget(&mut self, role: Role) {
        self.results = match role {
            Role::Segmentation => Results::default(),
            Role::Completion => Results { defects: None, parts: None, ..self.results.clone() },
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

    pub fn seeds(&self, maps: &Maps) -> Seeds {
        Seeds::painted(&maps.odds.grid, self.plan.corrections.scribbles.iter().map(Arc::as_ref))
    }

    fn cut(&self, maps: &Arc<Maps>, progress: &Progress) -> Result<Segmentation, CaseError> {
        let (mut held, lambda) =
            (self.cutter.lock().unwrap_or_else(std::sync::PoisonError::into_inner), self.plan.corrections.lambda);
        let kept = held.take().filter(|cutter| Arc::ptr_eq(&cutter.maps, maps) && cutter.lambda == lambda);
        let mut cutter = kept.unwrap_or_else(|| Cutter::new(maps.clone(), lambda));
        let segmentation = cutter.segment(&self.head, &self.seeds(maps), progress);
        *held = Some(cutter);
        Ok(segmentation?)
    }

    pub fn update_skull(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<SkullResult>, CaseError> {
        if let Some(skull) = self.skull() {
            return Ok(skull.clone());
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
        let skull = Arc::new(SkullResult {
            corrections: self.plan.corrections.clone(),
            segmentation,
            measured: OnceLock::new(),
            surface: OnceLock::new(),
        });
        Ok(self.results.skull.insert(skull).clone())
    }

    pub fn update_defects(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<Defects>, CaseError> {
        let skull = self.update_skull(tools, progress)?.measured().clone();
        if let Some(defects) = self.defects() {
            return Ok(defects.clone());
        }
        self.plan.validate()?;
        let prediction = match self.prediction() {
            Some(prediction) => prediction.clone(),
            None => {
                let completer = tools.completer()?;
                Arc::new(Inferred {
                    value: Arc::new(completer.predict(&skull, tools.engine()?, progress)?),
                    model: completer.model.manifest.clone(),
                })
            }
        };
        let found = prediction.value.defects(&skull, self.plan.radius_mm, progress)?;
        let defects = Defects {
            corrections: self.plan.corrections.clone(),
            prediction,
            radius_mm: self.plan.radius_mm,
            found,
            sites: OnceLock::new(),
        };
        self.results.parts = None;
        Ok(self.results.defects.insert(Arc::new(defects)).clone())
    }

    /// One for each defect.
    pub fn sites(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<[Site]>, CaseError> {
        let (defects, skull) = (self.update_defects(tools, progress)?, self.update_skull(tools, progress)?);
        progress.report("Measuring the defect", 0.0)?;
        let prediction = &defects.prediction.value;
        let site = |defect| Some(Site::of(skull.measured(), &prediction.pose, prediction.bone.as_ref()?, defect));
        Ok(defects.sites.get_or_init(|| defects.found.iter().filter_map(site).collect()).clone())
    }

    pub fn update_parts(&mut self, tools: &Tools, progress: &Progress) -> Result<Arc<Parts>, CaseError> {
        let (defects, skull) = (self.update_defects(tools, progress)?, self.update_skull(tools, progress)?);
        if let Some(parts) = self.parts() {
            return Ok(parts.clone());
        }
        let (sites, plan) = (self.sites(tools, progress)?, &self.plan);
        let host = Host {
            skull: skull.measured(),
            surface: skull.surface(),
            hu: self.results.maps.as_ref().map(|maps| &maps.value.hu),
            case_code: &self.code,
        };
        let design = |index: usize| {
            let edits: Vec<Edit> =
                plan.edits.iter().copied().filter(|edit| nearest_site(&sites, edit) == Some(index)).collect();
            let wanted = !plan.leaves_out(defects.found[index].centre);
            wanted
                .then(|| implant::design(host, &sites[index], &plan.settings, &edits, progress).map(Arc::new))
                .transpose()
        };
        let parts = Parts { plan: plan.clone(), implants: (0..sites.len()).map(design).collect::<Result<_, _>>()? };
        Ok(self.results.parts.insert(Arc::new(parts)).clone())
    }
}
