//! `report.json`. Other programs read it, so its names are set here and nowhere else.

use serde::Serialize;

use super::{Approved, Order, bodies};
use crate::case::{self, Case};
use crate::complete::{self, Side};
use crate::implant::{self, ContourSource, Material, Purpose, Style};
use crate::io::Finding;
use crate::nn::Manifest;
use crate::region::{Kind, Removal};
use crate::scalp::{Cavity, Cover};
use crate::template;
use crate::volume::{Point, Vector};

pub const NOTICE: &str = "Calvaria is research software and not a certified medical device.";

#[derive(Serialize)]
pub struct Report<'a> {
    case_code: &'a str,
    software: &'static str,
    notice: &'static str,
    implants: Vec<Implant>,
    regions: Vec<Region>,
    defects: Vec<Defect>,
    /// Null where the parts differ in them.
    settings: Option<Settings>,
    reference: Option<Reference>,
    intracranial_volume: Option<IntracranialVolume>,
    findings: Vec<Worded<'a>>,
    models: Vec<&'a Manifest>,
}

#[derive(Serialize)]
struct Implant {
    file: String,
    revision: String,
    region: usize,
    /// Its place in the order of insertion, where the region's part is in pieces.
    piece: Option<usize>,
    imported: bool,
    outline_file: String,
    side: Side,
    removal_direction_lps: Vector,
    volume_mm3: f32,
    size_mm: [f32; 3],
    thickness_mm: f32,
    thickness_spread_mm: Option<Spread>,
    thickness_over_opening_mm: Option<Spread>,
    gap_mm: Option<Spread>,
    step_mm: Option<Spread>,
    free_edge_mm: f32,
    widest_gap_lps: Option<Point>,
    travel_to_seat_mm: Option<f32>,
    share_of_opening_covered: f32,
    past_inner_table_mm: Option<f32>,
    uncertainty_mm: Option<Spread>,
    from_model_contour_mm: Option<f32>,
    from_mirrored_side_mm: Option<f32>,
    scalp: Option<Scalp>,
    triangles: usize,
    holes: Vec<Hole>,
    air_cells: Vec<AirCell>,
    removed: Removed,
    guide: Option<Guide>,
    settings: Settings,
    edits: Vec<Edit>,
    notes: Vec<Note>,
}

#[derive(Serialize)]
struct Reference {
    slice_mm: f32,
    median_residual_mm: f32,
    p90_residual_mm: f32,
}

#[derive(Serialize)]
struct IntracranialVolume {
    total_mm3: f32,
    left_mm3: f32,
    right_mm3: f32,
}

#[derive(Serialize)]
struct Scalp {
    rise_mm: Option<f32>,
    stretch: f32,
    thinnest_mm: Option<f32>,
    bulge_mm: Option<f32>,
    lost_muscle_mm: Option<f32>,
}

#[derive(Serialize)]
struct Spread {
    least: f32,
    median: f32,
    p95: f32,
    most: f32,
}

#[derive(Serialize)]
struct Hole {
    purpose: Purpose,
    position_lps: Point,
    axis_lps: Vector,
    diameter_mm: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    safe_length_mm: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bone_mm: Option<f32>,
}

#[derive(Serialize)]
struct AirCell {
    name: String,
    position_lps: Point,
    distance_mm: f32,
}

#[derive(Serialize)]
struct Removed {
    bone_mm3: f32,
    metal_mm3: f32,
    old_implant_mm3: f32,
    sawn_mm2: f32,
}

#[derive(Serialize)]
struct Guide {
    file: String,
    removal_direction_lps: Vector,
    holes: Vec<Hole>,
    lift_mm: f32,
    share_of_cut_guided: f32,
}

#[derive(PartialEq, Serialize)]
struct Settings {
    material: Material,
    style: Style,
    thickness_mm: f32,
    full_thickness: bool,
    clearance_mm: f32,
    least_edge_mm: f32,
    overlap_mm: f32,
    drainage_holes: bool,
    rim_holes: bool,
    hole_diameter_mm: f32,
    hole_pitch_mm: f32,
    hole_margin_mm: f32,
    temporal_build_up_mm: f32,
    engrave: bool,
    draft_degrees: f32,
    kerf_mm: f32,
    contour: ContourSource,
    pieces: usize,
}

#[derive(Serialize)]
struct Edit {
    what: String,
    position_lps: Point,
}

#[derive(Serialize)]
struct Note {
    grade: &'static str,
    message: String,
    position_lps: Option<Point>,
}

#[derive(Serialize)]
struct Region {
    number: usize,
    /// What was found there, or null on sound bone.
    found: Option<&'static str>,
    drawn: bool,
    made: bool,
    side: Side,
    area_mm2: f32,
    note: Option<Note>,
}

#[derive(Serialize)]
struct Defect {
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

fn each<'a, T: 'a, U: From<&'a T>>(values: impl IntoIterator<Item = &'a T>) -> Vec<U> {
    values.into_iter().map(U::from).collect()
}

impl From<implant::Spread> for Spread {
    fn from(implant::Spread { least, median, p95, most }: implant::Spread) -> Self {
        Self { least, median, p95, most }
    }
}

impl From<&implant::Hole> for Hole {
    fn from(hole: &implant::Hole) -> Self {
        let implant::Hole { purpose, at, axis, diameter_mm, bone_mm, safe_length_mm, .. } = *hole;
        Self { purpose, position_lps: at, axis_lps: axis, diameter_mm, safe_length_mm, bone_mm }
    }
}

impl From<&implant::AirCell> for AirCell {
    fn from(cell: &implant::AirCell) -> Self {
        Self { name: cell.name.clone(), position_lps: cell.at, distance_mm: cell.distance_mm }
    }
}

impl From<&Removal> for Removed {
    fn from(&Removal { bone_mm3, metal_mm3, cement_mm3, sawn_mm2, .. }: &Removal) -> Self {
        Self { bone_mm3, metal_mm3, old_implant_mm3: cement_mm3, sawn_mm2 }
    }
}

impl From<&implant::Settings> for Settings {
    fn from(settings: &implant::Settings) -> Self {
        Self {
            material: settings.material,
            style: settings.style,
            thickness_mm: settings.thickness_mm,
            full_thickness: settings.full_thickness,
            clearance_mm: settings.clearance_mm,
            least_edge_mm: settings.least_edge_mm,
            overlap_mm: settings.overlap_mm,
            drainage_holes: settings.drainage_holes,
            rim_holes: settings.rim_holes,
            hole_diameter_mm: settings.hole_diameter_mm,
            hole_pitch_mm: settings.hole_pitch_mm,
            hole_margin_mm: settings.hole_margin_mm,
            temporal_build_up_mm: settings.temporal_build_up_mm,
            engrave: settings.engrave,
            draft_degrees: settings.draft_degrees,
            kerf_mm: settings.kerf_mm,
            contour: settings.contour,
            pieces: settings.pieces,
        }
    }
}

impl From<&implant::Edit> for Edit {
    fn from(edit: &implant::Edit) -> Self {
        Self { what: edit.to_string(), position_lps: edit.at() }
    }
}

impl From<&case::Note> for Note {
    fn from(note: &case::Note) -> Self {
        Self { grade: note.grade.name(), message: note.sentence.clone(), position_lps: note.at }
    }
}

impl From<&complete::Defect> for Defect {
    fn from(defect: &complete::Defect) -> Self {
        let &complete::Defect { side, centre, opening_mm2, volume_mm3, .. } = defect;
        Self { side, centre_lps: centre, opening_mm2, missing_bone_mm3: volume_mm3 }
    }
}

impl From<&Cover> for Scalp {
    fn from(&Cover { rise, thinnest, bulge, stretch, lost_muscle_mm, .. }: &Cover) -> Self {
        let [rise_mm, thinnest_mm, bulge_mm] = [rise, thinnest, bulge].map(|worst| worst.map(|(mm, _)| mm));
        Self { rise_mm, stretch, thinnest_mm, bulge_mm, lost_muscle_mm }
    }
}

impl From<Cavity> for IntracranialVolume {
    fn from(cavity: Cavity) -> Self {
        Self { total_mm3: cavity.volume_mm3(), left_mm3: cavity.left_mm3, right_mm3: cavity.right_mm3 }
    }
}

impl From<&template::Reference> for Reference {
    fn from(reference: &template::Reference) -> Self {
        let template::Residual { median_mm, p90_mm } = reference.residual;
        Self { slice_mm: reference.slice_step.norm(), median_residual_mm: median_mm, p90_residual_mm: p90_mm }
    }
}

impl Implant {
    /// One for each body. What is removed, the guide and the notes are the region's, and each of its pieces repeats them.
    fn all_of(order: &Order) -> Vec<Self> {
        let named = (1..).zip(bodies(order.number, order.implant));
        named.map(|(place, (name, body))| Self::of(order, body, &name, place)).collect()
    }

    fn of(order: &Order, implant: &implant::Implant, name: &str, place: usize) -> Self {
        let measures = &implant.measures;
        let guide = |guide: &implant::Guide| Guide {
            file: format!("guide-{}.stl", order.number),
            removal_direction_lps: guide.removal,
            holes: each(&guide.holes),
            lift_mm: guide.lift_mm,
            share_of_cut_guided: guide.share_of_cut_guided,
        };
        Self {
            file: format!("implant-{name}.stl"),
            piece: (!order.implant.pieces.is_empty()).then_some(place),
            imported: order.region.imported.is_some(),
            from_model_contour_mm: measures.from_model_mm,
            from_mirrored_side_mm: implant.maps.mean_from_mirror_mm(),
            scalp: order.cover.map(Scalp::from),
            revision: implant.revision.to_string(),
            region: order.number,
            outline_file: format!("outline-{}.mrk.json", order.number),
            side: implant.side,
            removal_direction_lps: implant.removal,
            volume_mm3: measures.volume_mm3,
            size_mm: measures.size_mm,
            thickness_mm: measures.thickness_mm,
            thickness_spread_mm: measures.thickness_spread_mm.map(Spread::from),
            thickness_over_opening_mm: measures.thickness_over_opening_mm.map(Spread::from),
            gap_mm: measures.gap_mm.map(Spread::from),
            step_mm: measures.step_mm.map(Spread::from),
            free_edge_mm: measures.free_edge_mm,
            widest_gap_lps: measures.widest_gap_lps,
            travel_to_seat_mm: measures.travel_to_seat_mm,
            share_of_opening_covered: order.implant.measures.share_of_opening_covered,
            past_inner_table_mm: measures.intrusion.map(|(mm, _)| mm),
            uncertainty_mm: measures.uncertainty_mm.map(Spread::from),
            triangles: implant.mesh.triangles.len(),
            holes: each(&implant.holes),
            air_cells: each(&implant.air_cells),
            removed: order.removal.into(),
            guide: order.guide.map(guide),
            settings: (&order.region.settings).into(),
            edits: each(&order.region.edits),
            notes: each(order.notes),
        }
    }
}

fn found(kind: Kind) -> &'static str {
    match kind {
        Kind::Defect => "defect",
        Kind::FailedFlap => "failed_flap",
        Kind::FlapInPlace => "flap_in_place",
        Kind::ImplantInPlace => "implant_in_place",
        Kind::Fontanelle => "fontanelle",
        Kind::Doubtful => "doubtful",
    }
}

fn findings(case: &Case) -> Vec<Worded<'_>> {
    case.head.findings.iter().map(|finding| Worded { finding, message: finding.to_string() }).collect()
}

impl<'a> Report<'a> {
    pub(super) fn of(plan: &Approved<'a>) -> Self {
        let pose = plan.restoration.survey.pose();
        let region = |(number, region): (usize, &case::Region)| Region {
            number,
            found: region.kind.map(found),
            drawn: region.is_drawn,
            made: region.make,
            side: region.outline.side(pose),
            area_mm2: region.outline.area_mm2(pose),
            note: region.note_if_left().as_ref().map(Note::from),
        };
        let first = plan.orders.first().map_or(&plan.case.plan().settings, |order| &order.region.settings);
        Self {
            case_code: &plan.case.code,
            software: concat!("Calvaria ", env!("CARGO_PKG_VERSION")),
            notice: NOTICE,
            implants: plan.orders.iter().flat_map(Implant::all_of).collect(),
            regions: (1..).zip(plan.regions).map(region).collect(),
            defects: each(&plan.restoration.missing),
            settings: plan.orders.iter().all(|order| order.region.settings == *first).then(|| first.into()),
            reference: plan.case.plan().reference.as_deref().map(Reference::from),
            intracranial_volume: plan.parts.cavity().map(IntracranialVolume::from),
            findings: findings(plan.case),
            models: plan.models(),
        }
    }
}
