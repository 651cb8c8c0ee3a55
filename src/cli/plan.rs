//! The `plan` command: its options become choices about the regions, and the parts are written.

use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::arguments::PlanArguments;
use super::commands::Context;
use crate::case::{self, Case, Parts, Region};
use crate::export;
use crate::implant::{Edit, Settings, Style};
use crate::io::{self, Head, markups};
use crate::nn::Role;
use crate::region::Outline;

/// A path without links or `..`, of which the last parts need not exist yet.
fn resolved(path: &Path) -> std::io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

fn check_case_path(file: &Path, arguments: &PlanArguments) -> Result<()> {
    ensure!(
        !resolved(file)?.starts_with(resolved(&arguments.output)?),
        "The case holds the patient's scan and name: save it outside the folder that goes to the manufacturer."
    );
    ensure!(io::folder_of(file).is_dir(), "The folder {} does not exist.", io::folder_of(file).display());
    if !file.exists() {
        return Ok(());
    }
    ensure!(case::is_saved_case(file), "{} exists and is not a case, so it was not replaced.", file.display());
    let is_the_input = arguments.input.as_deref().map(resolved).transpose()? == Some(resolved(file)?);
    ensure!(is_the_input || arguments.force, "{} is another case: use --force to replace it.", file.display());
    Ok(())
}

/// Refuses, before any work is spent, what could not be written or would destroy an input.
fn check_outputs(arguments: &PlanArguments) -> Result<()> {
    let replaced = export::check_folder(&arguments.output, arguments.force)?;
    let input = arguments.input.as_deref().map(resolved).transpose()?;
    for file in replaced {
        ensure!(
            Some(resolved(&file)?) != input,
            "The input is part of the plan that would be replaced: choose another folder."
        );
    }
    arguments.save_case.as_deref().map_or(Ok(()), |file| check_case_path(file, arguments))
}

fn read_outlines(files: &[PathBuf]) -> Result<Vec<Outline>> {
    let mut outlines = Vec::new();
    for file in files {
        for points in markups::read(file)? {
            outlines.push(
                Outline::new(points).map_err(|error| anyhow::anyhow!("{} cannot be used. {error}", file.display()))?,
            );
        }
    }
    Ok(outlines)
}

/// Each outline replaces a saved case's own outline that it overlaps, and inherits what was decided about that region.
fn add_outlines(case: &mut Case, outlines: Vec<Outline>) {
    let Some(survey) = case.survey().cloned() else { return };
    let mut earlier = case.regions();
    for outline in outlines {
        let overlapped = earlier.iter().position(|region| region.outline.overlaps(&outline, survey.pose()));
        let replaced = overlapped.map(|place| earlier.remove(place));
        case.edit(|plan| plan.draw(outline, replaced.as_ref()));
    }
}

fn make_only(case: &mut Case, number: usize) -> Result<()> {
    let regions = case.regions();
    ensure!(number <= regions.len(), "There is no defect {number}: {} were found.", regions.len());
    case.edit(|plan| (1..).zip(&regions).for_each(|(own, region)| plan.choice(region).make = Some(own == number)));
    Ok(())
}

/// The settings go to each region that is made, and each edit to the one that it is nearest.
fn apply_design(case: &mut Case, arguments: &PlanArguments) -> Result<()> {
    let survey = case.survey().cloned().context("The skull has not been surveyed.")?;
    let regions = case.regions();
    let made: Vec<&Region> = regions.iter().filter(|region| region.make).collect();
    let mut edits = Vec::new();
    for edit in arguments.design.edits() {
        let at = edit.at();
        match Region::nearest(&regions, at, survey.pose()) {
            Some(index) => edits.push((&regions[index], edit)),
            None => bail!("The point ({}, {}, {}) is not near any defect.", at.x, at.y, at.z),
        }
    }
    if let Some(removal) = arguments.design.direction {
        ensure!(
            made.len() <= 1,
            "There are {} defects, and --direction is for one: choose it with --defect.",
            made.len()
        );
        let along = |region: &Region| Edit::Direction { at: region.outline.points()[0], removal: removal.into() };
        edits.extend(made.iter().map(|&region| (region, along(region))));
    }
    case.edit(|plan| {
        for region in made {
            let mut settings = region.settings.clone();
            arguments.design.apply(&mut settings);
            if settings != region.settings {
                plan.choice(region).settings = Some(settings);
            }
        }
        edits.into_iter().for_each(|(region, edit)| plan.choice(region).edits.push(edit));
    });
    Ok(())
}

fn place_tabs(case: &mut Case) -> Result<()> {
    let regions = case.regions();
    let mut sets = Vec::new();
    for (index, region) in regions.iter().enumerate() {
        let has_part = case.parts().is_some_and(|parts| parts.made(index).is_some());
        if has_part && region.settings.style == Style::Inlay {
            let tabs = case.sound_tabs(index);
            ensure!(!tabs.is_empty(), "No place round region {} has sound bone for a tab's screw.", index + 1);
            sets.push((region, tabs));
        }
    }
    case.edit(|plan| sets.into_iter().for_each(|(region, tabs)| plan.choice(region).set_tabs(tabs)));
    Ok(())
}

/// Names the first region that has a fault, and the way to make the others.
fn check_parts(parts: &Parts) -> Result<()> {
    let Some((index, note)) = parts.iter().find_map(|(index, part)| Some((index, part.fault()?.clone()))) else {
        return Ok(());
    };
    let sound = parts.iter().filter(|(_, part)| part.fault().is_none());
    let options: Vec<String> = sound.map(|(index, _)| format!("--defect {}", index + 1)).collect();
    let failed = export::ExportError::Failed(index + 1, note);
    ensure!(options.is_empty(), "{failed} To make the rest, plan with {}.", options.join(", and again with "));
    Err(failed.into())
}

fn summary(case: &Case, parts: &Parts) -> Result<String> {
    let pose = parts.restoration.survey.pose();
    let regions = case.regions();
    let mut said = String::new();
    if regions.iter().all(|region| region.is_offered() && !region.make) {
        writeln!(said, "No defect found.")?;
    }
    for (index, region) in regions.iter().enumerate() {
        let number = index + 1;
        if let Some(note) = region.note_if_left() {
            writeln!(said, "Region {number}: {}. {note} To make one, plan with --defect {number}.", region.name(pose))?;
        }
        let Some((part, made)) = parts.of_regions[index].as_ref().zip(parts.made(index)) else { continue };
        writeln!(said, "implant-{number}.stl: {}, {}", made.implant.side.name(), part.settings.material.name())?;
        export::measures(&made.implant).iter().try_for_each(|(label, value)| writeln!(said, "  {label:15} {value}"))?;
        part.notes.iter().try_for_each(|note| writeln!(said, "  {note}"))?;
        if let Some(guide) = &made.guide {
            writeln!(
                said,
                "guide-{number}.stl: a slot for a kerf of {} mm, and {} screws",
                part.settings.kerf_mm,
                guide.holes.len()
            )?;
        }
    }
    Ok(said)
}

impl Context<'_> {
    pub fn plan(&self, arguments: &PlanArguments) -> Result<String> {
        let is_saved = arguments.input.as_deref().is_some_and(case::is_case);
        let mut usual = Settings::default();
        arguments.design.apply(&mut usual);
        if !is_saved {
            usual.validate()?;
        }
        check_outputs(arguments)?;
        let outlines = read_outlines(&arguments.outline)?;

        let (mut case, said) = match &arguments.input {
            Some(path) => self.case(path)?,
            None => (Case::new(Head::of(&io::demo()?)?), String::new()),
        };
        // A saved case keeps its networks' answers, unless another model is asked for.
        let replaced = [Role::Completion, Role::Segmentation].into_iter().filter(|&role| self.tools.was_chosen(role));
        replaced.for_each(|role| case.forget(role));
        case.edit(|plan| {
            plan.radius_mm = arguments.design.radius.or(plan.radius_mm);
            if !is_saved {
                plan.settings = usual;
            }
        });
        self.add_scribbles(&mut case, &arguments.scribbles)?;
        case.update_survey(self.tools, self.progress)?;
        add_outlines(&mut case, outlines);
        arguments.defect.map(|number| make_only(&mut case, number.get())).transpose()?;
        apply_design(&mut case, arguments)?;
        if arguments.design.tabs {
            case.update_parts(self.tools, self.progress)?;
            place_tabs(&mut case)?;
        }

        let parts = case.update_parts(self.tools, self.progress)?;
        check_parts(&parts)?;
        let options =
            export::Options { replace: arguments.force, mould: arguments.mould, name_in_pdf: arguments.name_in_pdf };
        export::write(&case, &arguments.output, options, self.progress)?;
        arguments.save_case.as_ref().map(|file| case.save(file)).transpose()?;
        Ok(said + &summary(&case, &parts)?)
    }
}
