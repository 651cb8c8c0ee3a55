//! The `check` command: a part that was made elsewhere is put in its region, and judged as any other is.

use anyhow::{Context as _, Result, bail};

use super::arguments::CheckArguments;
use super::commands::Context;
use super::plan::{add_outlines, describe, make_only, read_outlines};
use crate::case::Grade;
use crate::implant::Edit;
use crate::io;

impl Context<'_> {
    pub fn check(&self, arguments: &CheckArguments) -> Result<String> {
        let placements = io::read_part(&arguments.part)?;
        let outlines = read_outlines(&arguments.outline)?;
        let (mut case, said) = self.case(&arguments.input)?;
        let survey = case.update_survey(self.tools, self.progress)?;
        add_outlines(&mut case, outlines);
        let index = case.import(placements)?;
        make_only(&mut case, index + 1)?;
        let region = case.regions().swap_remove(index);
        case.edit(|plan| {
            let choice = plan.choice(&region);
            choice.settings =
                Some(arguments.material.map_or(region.settings.clone(), |own| region.settings.in_material(own)));
            let along = |removal: [f32; 3]| Edit::Direction { at: region.outline.points()[0], removal: removal.into() };
            choice.edits = Vec::from_iter(arguments.direction.map(along));
        });

        let parts = case.update_parts(self.tools, self.progress)?;
        let part = parts.of_regions[index].as_ref().context("The part's region was not made.")?;
        let faults = part.notes.iter().filter(|note| note.grade == Grade::Fault);
        let faults: Vec<String> = faults.map(ToString::to_string).collect();
        if !faults.is_empty() {
            bail!("The part fails its checks. {}", faults.join(" "));
        }
        let name = region.name(survey.pose());
        Ok(format!("{said}The part passes every check in region {}: {name}.\n{}", index + 1, describe(part)))
    }
}
