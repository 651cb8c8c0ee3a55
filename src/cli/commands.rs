//! Each command returns what it has to say.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::arguments::Scribbles;
use crate::case::{self, Case, Tools};
use crate::export;

use crate::io::{self, Catalogue, Finding, Head, Identity, ReadOptions, Scan, ScanError, Voxels};

use crate::progress::Progress;
use crate::segment::Scribble;

pub struct Context<'a> {
    pub tools: &'a Tools,
    pub reading: &'a ReadOptions,
    pub progress: &'a Progress,
}

fn listed(findings: &[Finding]) -> String {
    findings
        .iter()
        .map(|finding| {
            format!("{}: {finding}\n", if finding.prevents_planning() { "Prevents planning" } else { "Finding" })
        })
        .collect()
}

/// An output must not destroy what it is made from.
fn check_output(output: &Path, input: &Path) -> Result<()> {
    io::check_volume_path(output)?;
    ensure!(io::folder_of(output).is_dir(), "The folder {} does not exist.", io::folder_of(output).display());
    ensure!(
        output.canonicalize().ok().is_none_or(|output| input.canonicalize().ok() != Some(output)),
        "{} is the input: choose another output.",
        output.display()
    );
    Ok(())
}

impl Context<'_> {
    /// The scan, and a line that names the series where there was a choice.
    fn scan(&self, path: &Path) -> Result<(Scan, String), ScanError> {
        if !io::is_dicom(path) {
            return Ok((io::read(path, self.reading, self.progress)?, String::new()));
        }
        let catalogue = Catalogue::of(path, self.progress)?;
        let (place, count) = (catalogue.choice(self.reading.series.as_deref())?, catalogue.series.len());
        let named = |place: usize| {
            let series = &catalogue.series[place];
            let Identity { description, date, .. } = series.identity();
            format!("{description} ({}), of {}", series.summary(), if date.is_empty() { "no date" } else { date })
        };
        let mut said = if count > 1 {
            format!("Read series {} of {count}: {}.\n", place + 1, named(place))
        } else {
            String::new()
        };
        let scan = catalogue.read(self.reading, self.progress)?;
        // A finding goes to the manufacturer, and so has no date.
        for finding in &scan.findings {
            if let Finding::OtherStudy { series, is_later } = finding {
                said += &format!("Not read: series {series}, {}.\n", named(series - 1));
                if !is_later {
                    said += &format!(
                        "To take the contour from it, give this input as --reference too, with --reference-series {series}.\n"
                    );
                }
            }
        }
        Ok((scan, said))
    }

    pub fn case(&self, path: &Path) -> Result<(Case, String)> {
        let (case, said) = if case::is_case(path) {
            (Case::open(path)?, String::new())
        } else {
            let (scan, said) = self.scan(path)?;
            (Case::new(Head::of(&scan)?), said)
        };
        let findings = listed(&case.head.findings);
        Ok((case, said + &findings))
    }

    pub fn info(&self, path: &Path) -> Result<String> {
        let mut said = String::new();
        let scan = if io::is_dicom(path) {
            let catalogue = Catalogue::of(path, self.progress)?;
            let choice = catalogue.choice(self.reading.series.as_deref());
            for (place, series) in catalogue.series.iter().enumerate() {
                let (who, mark) = (
                    series.identity(),
                    if choice.as_ref().is_ok_and(|&chosen| chosen == place) { " (chosen)" } else { "" },
                );
                writeln!(said, "Series {}{mark}: {} ({})", place + 1, who.description, series.summary())?;
                writeln!(
                    said,
                    "  Patient {}, ID {}, date {}, UID {}",
                    who.patient_name,
                    who.patient_id,
                    who.date,
                    series.uid()
                )?;
            }
            if let Err(several @ ScanError::SeveralPatients(_)) = choice {
                return Ok(format!("{said}{several}\n"));
            }
            catalogue.read(self.reading, self.progress)?
        } else {
            io::read(path, self.reading, self.progress)?
        };
        let (grid, (head, findings)) = (scan.voxels.grid(), Head::assess(&scan));
        let ([width, height, depth], [x, y, z]) = (grid.size, grid.spacing_mm());
        writeln!(said, "Volume: {width} × {height} × {depth} voxels of {x:.3} × {y:.3} × {z:.3} mm")?;
        writeln!(said, "First voxel: LPS ({:.2}, {:.2}, {:.2}) mm", grid.origin.x, grid.origin.y, grid.origin.z)?;
        let axes: Vec<String> = grid
            .directions()
            .column_iter()
            .map(|axis| format!("({:.3}, {:.3}, {:.3})", axis.x + 0.0, axis.y + 0.0, axis.z + 0.0))
            .collect();
        writeln!(said, "Axes in LPS: {}", axes.join(" "))?;
        if let Some(head) = head {
            writeln!(said, "Holds: {}", if head.is_mask { "a skull mask" } else { "a head CT" })?;
        }
        Ok(said + &listed(&findings))
    }

    pub fn convert(&self, path: &Path, output: &Path) -> Result<String> {
        check_output(output, path)?;
        let as_stored = || Ok((io::read_values(path, self.reading, self.progress)?, String::new()));
        let (scan, said) = if io::is_dicom(path) { self.scan(path) } else { as_stored() }?;
        let write = || match &scan.voxels {
            Voxels::Whole(volume) => io::write_volume(output, volume),
            Voxels::Real(volume) => io::write_volume(output, volume),
        };
        let (written, (_, findings)) = rayon::join(write, || Head::assess(&scan));
        written?;
        Ok(said + &listed(&findings))
    }

    pub fn add_scribbles(&self, case: &mut Case, options: &Scribbles) -> Result<()> {
        let Some(path) = &options.labels else { return Ok(()) };
        ensure!(!case.head.is_mask, "Scribbles correct the segmentation of a CT, and the input is already a mask.");
        let reading = ReadOptions { orientation: self.reading.orientation, ..ReadOptions::default() };
        let (voxels, findings) = io::read_stored(path, &reading, self.progress)?;
        let is_unplaced = |finding: &&Finding| {
            matches!(finding, Finding::NoOrientation | Finding::SidesDisagree | Finding::NoGeometry)
        };
        let is_one_segment = findings.iter().any(|finding| matches!(finding, Finding::SegmentChosen { .. }));
        ensure!(!is_one_segment, "Scribbles must be one volume of labels, and {} holds segments.", path.display());
        if let Some(finding) = findings.iter().find(is_unplaced) {
            bail!("The scribbles cannot be placed. {finding}");
        }
        let labels = voxels.map(|value| [0.0, 1.0, 2.0].iter().position(|&label| label == value).unwrap_or(3) as u8);
        ensure!(!labels.values.contains(&3), "{} must hold only 0, 1 for bone and 2 for not bone.", path.display());
        let scribbles = Scribble::of_labels(&labels, !options.no_spread);
        let lands = scribbles.iter().any(|scribble| !scribble.voxels_on(&case.head.hu.grid).is_empty());
        ensure!(lands || scribbles.is_empty(), "The scribbles in {} all lie outside the head.", path.display());
        case.edit(|plan| plan.corrections.scribbles.extend(scribbles.into_iter().map(Arc::new)));
        Ok(())
    }

    pub fn segment(&self, path: &Path, output: &Path, scribbles: &Scribbles, lambda: Option<f32>) -> Result<String> {
        check_output(output, path)?;
        let (mut case, said) = self.case(path)?;
        case.edit(|plan| plan.corrections.lambda = lambda.unwrap_or(plan.corrections.lambda));
        self.add_scribbles(&mut case, scribbles)?;
        let skull = case.update_skull(self.tools, self.progress)?;
        io::write_volume(output, &export::skull_mask(&case, &skull.segmentation.skull))?;
        Ok(said)
    }

    pub fn complete(&self, path: &Path, output: &Path, radius_mm: Option<f32>) -> Result<String> {
        check_output(output, path)?;
        let (mut case, mut said) = self.case(path)?;
        case.edit(|plan| plan.radius_mm = radius_mm.or(plan.radius_mm));
        let restoration = case.update_restoration(self.tools, self.progress)?;
        if let Some((index, error)) = restoration.first_error() {
            bail!("Defect {} cannot be completed. {error}", index + 1);
        }
        let defects = &restoration.missing;
        io::write_volume(output, &export::missing_mask(&export::host_mask(&case, &restoration), defects))?;
        for (number, defect) in (1..).zip(defects) {
            writeln!(
                said,
                "Defect {number}: {}, {:.0} mm² open, {:.0} mm³ of bone missing.",
                defect.side.name(),
                defect.opening_mm2,
                defect.volume_mm3
            )?;
        }
        Ok(said + if defects.is_empty() { "No defect found.\n" } else { "" })
    }
}
