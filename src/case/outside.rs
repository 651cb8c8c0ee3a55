//! What comes into a case from other files: an earlier scan, and a part that was made elsewhere.

use std::sync::Arc;

use super::{Case, CaseError, Region, Tools};
use crate::implant::Imported;
use crate::io::Head;
use crate::mesh::Mesh;
use crate::progress::Progress;
use crate::region::Footprint;
use crate::template::{Posed, Reference};

impl Case {
    /// Segments an earlier scan, and lays its skull on this case's. It is for the caller to put it in the plan.
    pub fn register(&mut self, earlier: Head, tools: &Tools, progress: &Progress) -> Result<Arc<Reference>, CaseError> {
        let survey = self.update_survey(tools, progress)?;
        let of_earlier = |cause: CaseError| CaseError::InReference(Box::new(cause));
        let skull = Case::new(earlier).update_skull(tools, progress).map_err(of_earlier)?;
        progress.report("Placing the earlier scan", 0.0)?;
        let pose = tools.completer()?.pose(skull.measured()).map_err(|cause| of_earlier(cause.into()))?;
        let regions: Vec<_> =
            self.regions().iter().flat_map(|region| Footprint::of(&region.outline, survey.pose())).collect();
        let own = Posed { skull: survey.skull.measured(), pose: survey.pose() };
        let earlier = Posed { skull: skull.measured(), pose: &pose };
        Ok(Arc::new(Reference::registered(earlier, own, survey.skull.surface(), &regions)?))
    }

    /// The index of the region that holds most of a part.
    fn region_under(&self, part: &Mesh, regions: &[Region]) -> Option<usize> {
        const SAMPLES: usize = 300;
        /// A flange, and tabs, lie outside the outline.
        const LEAST_SHARE: f32 = 0.3;
        let pose = self.survey()?.pose();
        let points: Vec<_> = part.vertices.iter().step_by(part.vertices.len() / SAMPLES + 1).copied().collect();
        let share = |region: &Region| {
            let holds = |point: &&_| region.holds(**point, pose);
            points.iter().filter(holds).count() as f32 / points.len() as f32
        };
        let shares = regions.iter().map(share).enumerate().filter(|&(_, share)| share > LEAST_SHARE);
        shares.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    /// Makes a part that of the region which it lies in, and returns that region's index.
    ///
    /// The `placements` are those that its file leaves open. The case must have been surveyed.
    pub fn import(&mut self, placements: Vec<Mesh>) -> Result<usize, CaseError> {
        let regions = self.regions();
        let placed = |mesh: Mesh| Some((self.region_under(&mesh, &regions)?, mesh));
        let (index, mesh) = placements.into_iter().find_map(placed).ok_or(CaseError::PartAstray)?;
        self.edit(|plan| {
            let choice = plan.choice(&regions[index]);
            choice.make = Some(true);
            choice.imported = Some(Imported::new(Arc::new(mesh)));
        });
        Ok(index)
    }
}
