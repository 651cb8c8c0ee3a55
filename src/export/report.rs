//! `report.json`, and the words in which the window and the proposal give the same facts.

use serde::Serialize;

use super::Approved;
use crate::case::Case;
use crate::complete::Side;
use crate::implant::{AirCell, Edit, Hole, Implant, Measures, Settings, Spread};
use crate::io::Finding;
use crate::nn::Manifest;
use crate::volume::{Point, Vector};

pub const NOTICE: &str = "Calvaria is research software and not a certified medical device.";
/// A gap this much wider than the clearance is worth the surgeon's attention.
const WIDE_GAP_MM: f32 = 1.5;

#[derive(Serialize)]
struct Part<'a> {
    file: String,
    side: Side,
    removal_direction_lps: Vector,
    #[serde(flatten)]
    measures: &'a Measures,
    triangles: usize,
    holes: &'a [Hole],
    air_cells: &'a [AirCell],
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Found {
    side: Side,
    centre_lps: Point,
    opening_mm2: f32,
    missing_bone_mm3: f32,
}

#[derive(Serialize)]
struct Worded<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    message: String,
}

#[derive(Serialize)]
pub struct Report<'a> {
    case_code: &'a str,
    software: &'static str,
    notice: &'static str,
    implants: Vec<Part<'a>>,
    defects: Vec<Found>,
    settings: &'a Settings,
    edits: &'a [Edit],
    findings: Vec<Worded<'a>>,
    models: Vec<&'a Manifest>,
}

impl<'a> Approved<'a> {
    pub(super) fn models(&self) -> Vec<&'a Manifest> {
        self.case.results.maps.iter().map(|maps| &maps.model).chain([&self.defects.prediction.model]).collect()
    }
}

impl<'a> Report<'a> {
    pub(super) fn of(plan: &Approved<'a>) -> Self {
        let part = |&(number, implant): &(usize, &'a Implant)| Part {
            file: format!("implant-{number}.stl"),
            side: implant.side,
            removal_direction_lps: implant.removal,
            measures: &implant.measures,
            triangles: implant.mesh.triangles.len(),
            holes: &implant.holes,
            air_cells: &implant.air_cells,
            notes: notes(plan.case, implant),
        };
        let found = plan.defects.found.iter().map(|d| Found {
            side: d.side,
            centre_lps: d.centre,
            opening_mm2: d.opening_mm2,
            missing_bone_mm3: d.volume_mm3,
        });
        Self {
            case_code: &plan.case.code,
            software: concat!("Calvaria ", env!("CARGO_PKG_VERSION")),
            notice: NOTICE,
            implants: plan.implants.iter().map(part).collect(),
            defects: found.collect(),
            settings: &plan.case.plan().settings,
            edits: &plan.case.plan().edits,
            findings: plan
                .case
                .head
                .findings
                .iter()
                .map(|finding| Worded { finding, message: finding.to_string() })
                .collect(),
            models: plan.models(),
        }
    }
}

/// A part's measurements, as labels and values.
pub fn checks(implant: &Implant) -> Vec<(&'static str, String)> {
    let measures = &implant.measures;
    let spread =
        |spread: Option<Spread>| spread.map(|spread| format!("{:.2} mm, 95% under {:.2}", spread.median, spread.p95));
    let [length, width, height] = measures.size_mm;
    let rows = [
        ("Size", Some(format!("{length:.0} × {width:.0} × {height:.0} mm"))),
        ("Volume", Some(format!("{:.1} cm³", measures.volume_mm3 / 1000.0))),
        (
            "Thickness",
            measures.thickness_spread_mm.map(|spread| format!("{:.1} mm, least {:.1}", spread.median, spread.least)),
        ),
        ("Gap to bone", spread(measures.gap_mm)),
        ("Step at rim", spread(measures.step_mm)),
        ("Free edge", Some(format!("{:.0} mm", measures.free_edge_mm))),
        ("Travel to seat", Some(measures.travel_to_seat_mm.map_or("no seat".into(), |mm| format!("{mm:.1} mm")))),
        (
            "Uncertainty",
            measures.uncertainty_mm.map(|band| format!("±{:.1} mm, at most ±{:.1}", band.median, band.most)),
        ),
        ("Holes", Some(implant.holes.len().to_string())),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

/// What a surgeon should know about a part that passes its checks.
pub fn notes(case: &Case, implant: &Implant) -> Vec<String> {
    let (measures, place) = (&implant.measures, |at: Point| format!("LPS ({:.0}, {:.0}, {:.0})", at.x, at.y, at.z));
    let air = |cell: &AirCell| {
        format!(
            "Air in the {} lies {:.1} mm from the part, at {}, and may be open to the defect.",
            cell.name,
            cell.distance_mm,
            place(cell.at)
        )
    };
    let mut notes: Vec<String> = implant.air_cells.iter().map(air).collect();
    // A loose piece is not part of the skull, so the design and its checks pass straight through it.
    if let Some(segmentation) = case.skull().map(|skull| &skull.segmentation) {
        let (grid, part) = (segmentation.skull.field.grid, implant.blank.sampler(1.0));
        for piece in segmentation.loose.iter().filter(|piece| piece.voxel_count as f32 * grid.voxel_mm3() > 5.0) {
            notes.extend(piece.voxels().map(|voxel| grid.position(voxel)).find(|&at| part(at) < 0.0).map(|at| {
                format!("A loose piece of bone lies where the part goes, at {}, and must be taken out.", place(at))
            }));
        }
    }
    if measures.travel_to_seat_mm.is_none() {
        notes.push("The part has no seat on the bone, so it needs fixation to hold its height.".into());
    }
    if let Some((gap, at)) = measures
        .gap_mm
        .zip(measures.widest_gap_lps)
        .filter(|(gap, _)| gap.p95 > case.plan().settings.clearance_mm + WIDE_GAP_MM)
    {
        notes.push(format!("Parts of the rim leave a wide gap, up to {:.1} mm at {}.", gap.most, place(at)));
    }
    if measures.share_of_opening_covered < 0.95 {
        notes.push(format!("The part covers {:.0}% of the opening.", 100.0 * measures.share_of_opening_covered));
    }
    if let Some(least) = implant.holes.iter().filter_map(|hole| hole.bone_mm).reduce(f32::min) {
        notes.push(format!("The thinnest bone under a screw is {least:.1} mm."));
    }
    notes
}
