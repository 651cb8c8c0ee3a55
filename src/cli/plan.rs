//! The `plan` command: its options become choices about the regions, and the parts are written.

use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::arguments::PlanArguments;
use super::commands::Context;
use crate::case::{self, Case, CaseError, Part, Parts, Region};
use crate::export;
use crate::implant::{Edit, Settings, Style};
use crate::io::{self, Head, ReadOptions, markups};
use crate::nn::Role;
use crate::region::Outline;
use crate::template::Midplane;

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
    let inputs = arguments.input.iter().chain(&arguments.reference);
    let inputs = inputs.map(|path| resolved(path)).collect::<Result<Vec<_>, _>>()?;
    for file in replaced {
        ensure!(
            !inputs.contains(&resolved(&file)?),
            "The input is part of the plan that would be replaced: choose another folder."
        );
    }
    arguments.save_case.as_deref().map_or(Ok(()), |file| check_case_path(file, arguments))
}

pub fn read_outlines(files: &[PathBuf]) -> Result<Vec<Outline>> {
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
pub fn add_outlines(case: &mut Case, outlines: Vec<Outline>) {
    let Some(survey) = case.survey().cloned() else { return };
    let mut earlier = case.regions();
    for outline in outlines {
        let overlapped = earlier.iter().position(|region| region.outline.overlaps(&outline, survey.pose()));
        let replaced = overlapped.map(|place| earlier.remove(place));
        case.edit(|plan| plan.draw(outline, replaced.as_ref()));
    }
}

pub fn make_only(case: &mut Case, number: usize) -> Result<()> {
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
            Some(index) if regions[index].imported.is_none() => edits.push((&regions[index], edit)),
            Some(_) => bail!(
                "The point ({}, {}, {}) is on a part that was made elsewhere, which cannot be edited.",
                at.x,
                at.y,
                at.z
            ),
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
        if has_part && region.settings.style == Style::Inlay && region.imported.is_none() {
            let tabs = case.sound_tabs(index);
            ensure!(!tabs.is_empty(), "No place round region {} has sound bone for a tab's screw.", index + 1);
            sets.push((region, tabs));
        }
    }
    case.edit(|plan| sets.into_iter().for_each(|(region, tabs)| plan.choice(region).set_tabs(tabs)));
    Ok(())
}

fn build_up_lost_muscle(case: &mut Case, parts: &Parts) -> Result<()> {
    ensure!(!case.head.is_mask, "A skull's mask shows no muscle: give the build-up with --build-up.");
    let lost = parts.iter().filter_map(|(_, part)| Some((&part.region, part.cover.as_ref()?.lost_muscle_mm?)));
    let lost: Vec<_> = lost.collect();
    ensure!(!lost.is_empty(), "No part reaches a temple that can be compared with the other side's.");
    case.edit(|plan| {
        lost.into_iter().for_each(|(region, mm)| plan.choice(region).settings = Some(region.settings.built_up(mm)))
    });
    Ok(())
}

/// Its measurements and its notes, a line each.
pub fn describe(part: &Part) -> String {
    let measures = part.made.iter().flat_map(|made| export::measures(&made.implant));
    let measures = measures.map(|(label, value)| format!("  {label:15} {value}\n"));
    measures.chain(part.notes.iter().map(|note| format!("  {note}\n"))).collect()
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
        let files: Vec<String> =
            export::bodies(number, &made.implant).map(|(name, _)| format!("implant-{name}.stl")).collect();
        writeln!(said, "{}: {}, {}", files.join(", then "), made.implant.side.name(), region.settings.material.name())?;
        said += &describe(part);
        if let Some(guide) = &made.guide {
            writeln!(
                said,
                "guide-{number}.stl: a slot for a kerf of {} mm, and {} screws",
                region.settings.kerf_mm,
                guide.holes.len()
            )?;
        }
    }
    if let Some(cavity) = parts.cavity().filter(|_| parts.iter().next().is_some()) {
        writeln!(said, "Intracranial volume: {cavity}.")?;
    }
    Ok(said)
}

impl Context<'_> {
    fn reference(&self, path: &Path, series: Option<String>) -> Result<Head, CaseError> {
        let head = || {
            if case::is_case(path) {
                return Ok(Head::clone(&Case::open(path)?.head));
            }
            Ok(Head::of(&io::read(path, &ReadOptions { series, ..Default::default() }, self.progress)?)?)
        };
        head().map_err(|cause| CaseError::InReference(Box::new(cause)))
    }

    pub fn plan(&self, arguments: &PlanArguments) -> Result<String> {
        let is_saved = arguments.input.as_deref().is_some_and(case::is_case);
        let mut usual = Settings::default();
        arguments.design.apply(&mut usual);
        if !is_saved {
            usual.validate()?;
        }
        check_outputs(arguments)?;
        let outlines = read_outlines(&arguments.outline)?;
        let imports = arguments.part.iter().map(|path| io::read_part(path)).collect::<Result<Vec<_>, _>>()?;
        let earlier = arguments.reference.as_ref().map(|path| self.reference(path, arguments.reference_series.clone()));
        let earlier = earlier.transpose()?;

        let (mut case, said) = match &arguments.input {
            Some(path) => self.case(path)?,
            None => (Case::new(Head::of(&io::demo()?)?), String::new()),
        };
        arguments.dicom.then(|| export::check_source(&case.head)).transpose()?;
        // A saved case keeps its networks' answers, unless another model is asked for.
        let replaced = [Role::Completion, Role::Segmentation].into_iter().filter(|&role| self.tools.was_chosen(role));
        replaced.for_each(|role| case.forget(role));
        case.edit(|plan| {
            plan.radius_mm = arguments.design.radius.or(plan.radius_mm);
            let given =
                |[shift_mm, turn_degrees, tilt_degrees]: [f32; 3]| Midplane { shift_mm, turn_degrees, tilt_degrees };
            plan.midplane = arguments.design.midplane.map_or(plan.midplane, given);
            if !is_saved {
                plan.settings = usual;
            }
        });
        self.add_scribbles(&mut case, &arguments.scribbles)?;
        case.update_survey(self.tools, self.progress)?;
        add_outlines(&mut case, outlines);
        if let Some(earlier) = earlier {
            let reference = case.register(earlier, self.tools, self.progress)?;
            case.edit(|plan| plan.set_reference(Some(reference)));
        }
        imports.into_iter().try_for_each(|placements| case.import(placements).map(drop))?;
        arguments.defect.map(|number| make_only(&mut case, number.get())).transpose()?;
        apply_design(&mut case, arguments)?;
        if arguments.design.build_up_lost_muscle {
            let parts = case.update_parts(self.tools, self.progress)?;
            build_up_lost_muscle(&mut case, &parts)?;
        }
        if arguments.design.tabs {
            case.update_parts(self.tools, self.progress)?;
            place_tabs(&mut case)?;
        }

        let parts = case.update_parts(self.tools, self.progress)?;
        check_parts(&parts)?;
        let PlanArguments { force, mould, name_in_pdf, dicom, .. } = *arguments;
        let options = export::Options { replace: force, mould, name_in_pdf, dicom };
        export::write(&case, &arguments.output, options, self.progress)?;
        arguments.save_case.as_ref().map(|file| case.save(file)).transpose()?;
        Ok(said + &summary(&case, &parts)?)
    }
}
