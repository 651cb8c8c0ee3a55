//! The names and the types under which a case file holds each value.
//!
//! The code's own types have no say in the file. Renaming a field there fails to compile here, and is mended with a
//! `#[serde(rename)]` that keeps the file as it is. Only grids, volumes, meshes, a model's manifest and the words that the
//! command line shares bring their own form.

use std::sync::Arc;

use nalgebra::Affine3;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::case::restore::Sawing;
use crate::case::{Choice, Corrections, Inferred, Made, Plan};
use crate::complete::chart::{Chart, Vault};
use crate::complete::{Bone, Cleaning, Defect, Pose, Prediction, Side};
use crate::implant::{
    AirCell, ContourSource, Edit, Fault, Guide, Hole, Implant, Imported, Material, Measures, Purpose, Revision,
    RimPoint, Settings, Spread, Style, SurfaceMaps,
};
use crate::io::{Finding, Head, Identity, Image, Provenance, SourceSlice, Visit};
use crate::mesh::{Flaw, Mesh};
use crate::nn::Manifest;
use crate::region::{Kind, Outline, Proposal, RegionError, Removal};
use crate::segment::{Label, Maps, Scribble, Seed, Segmentation, Skull};
use crate::template::{Midplane, Reference, Residual};
use crate::volume::{Field, Grid, Piece, Point, Vector, Volume};

/// Gives each type the form in the file that its twin here has.
macro_rules! schema {
    ($($keyword:tt $name:ty { $($body:tt)* })*) => {$(
        const _: () = {
            type Own = $name;

            #[derive(Serialize, Deserialize)]
            #[serde(remote = "Own")]
            $keyword Twin { $($body)* }

            impl Serialize for Own {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    Twin::serialize(self, serializer)
                }
            }

            impl<'de> Deserialize<'de> for Own {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    Twin::deserialize(deserializer)
                }
            }
        };
    )*};
}

// The scan.
schema! {
    struct Head {
        hu: Volume<i16>,
        is_mask: bool,
        centre: Point,
        scan_grid: Grid,
        view: Grid,
        identity: Identity,
        findings: Vec<Finding>,
    }
    struct Identity {
        patient_name: String,
        patient_id: String,
        date: String,
        description: String,
        #[serde(default)] study_uid: String,
        #[serde(default)] series_uid: String,
        #[serde(default)] frame_of_reference_uid: String,
        #[serde(default)] provenance: Option<Arc<Provenance>>,
    }
    struct Provenance {
        visit: Arc<Visit>,
        pixels: [u16; 2],
        pixel_mm: [f32; 2],
        directions: [Vector; 2],
        thickness_mm: f32,
        slices: Vec<SourceSlice>,
    }
    struct Visit {
        patient_name: String,
        birth_date: String,
        sex: String,
        study_time: String,
        study_id: String,
        accession_number: String,
        referring_physician: String,
    }
    struct SourceSlice { image: Arc<Image>, frame: u32, position: Point }
    struct Image { class_uid: String, instance_uid: String, series_uid: String, has_several_frames: bool }
}

// What the user decides.
schema! {
    struct Plan {
        corrections: Corrections,
        radius_mm: Option<f32>,
        settings: Settings,
        choices: Vec<Choice>,
        #[serde(default)] reference: Option<Arc<Reference>>,
        #[serde(default)] midplane: Midplane,
    }
    struct Reference { skull: Skull, slice_step: Vector, residual: Residual }
    struct Residual { median_mm: f32, p90_mm: f32 }
    struct Midplane { shift_mm: f32, turn_degrees: f32, tilt_degrees: f32 }
    struct Corrections { scribbles: Vec<Arc<Scribble>>, lambda: f32 }
    enum Scribble {
        Stroke { path: Vec<Point>, radius_mm: f32, seed: Option<Seed> },
        Solid { grid: Grid, voxels: Piece, seed: Seed },
    }
    struct Seed { label: Label, spreads: bool }
    enum Label { Bone, NotBone }
    struct Choice {
        anchor: Point,
        outline: Option<Outline>,
        make: Option<bool>,
        settings: Option<Settings>,
        edits: Vec<Edit>,
        #[serde(default)] imported: Option<Imported>,
    }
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
        #[serde(default = "usual_draft_degrees")] draft_degrees: f32,
        #[serde(default = "usual_kerf_mm")] kerf_mm: f32,
        #[serde(default)] contour: ContourSource,
        #[serde(default = "usual_pieces")] pieces: usize,
    }
    enum Edit {
        AddHole { at: Point, diameter_mm: Option<f32> },
        RemoveHole(Point),
        Tab { at: Point, width_mm: f32, diameter_mm: Option<f32> },
        Raise { at: Point, mm: f32, radius_mm: f32 },
        BuildUp { at: Point, mm: f32, radius_mm: f32 },
        Smooth { at: Point, radius_mm: f32 },
        Trim { at: Point, radius_mm: f32 },
        Direction { at: Point, removal: Vector },
        Joint { at: Point, through: Point },
    }
}

fn usual_draft_degrees() -> f32 {
    Settings::default().draft_degrees
}

fn usual_kerf_mm() -> f32 {
    Settings::default().kerf_mm
}

fn usual_pieces() -> usize {
    Settings::default().pieces
}

/// As its mesh.
impl Serialize for Imported {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.mesh.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Imported {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mesh = Some(Mesh::deserialize(deserializer)?).filter(Mesh::is_well_formed);
        mesh.map(|mesh| Self::new(Arc::new(mesh))).ok_or(D::Error::custom("a part has no triangles"))
    }
}

/// As its points.
impl Serialize for Outline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.points().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

// The skull, its regions and their bone.
schema! {
    struct Inferred<Maps> { value: Arc<Maps>, model: Manifest }
    struct Maps {
        hu: Volume<i16>,
        odds: Volume<i8>,
        smoothness: Volume<u8>,
        foreign: Option<Volume<u8>>,
        edge_weight: f32,
    }
    struct Segmentation { skull: Arc<Skull>, loose: Vec<Piece> }
    struct Skull { field: Field, view: Grid, centre: Point }
    struct Inferred<Prediction> { value: Arc<Prediction>, model: Manifest }
    struct Prediction { pose: Pose, bone: Option<Bone>, cleaning: Cleaning }
    struct Pose { lps_from_atlas: Affine3<f32>, scale: f32, misfit: f32 }
    struct Bone { whole: Field, missing: Field, uncertainty: Option<Chart> }
    struct Defect {
        missing: Field,
        centre: Point,
        volume_mm3: f32,
        opening_mm2: f32,
        side: Side,
        #[serde(default)] runs_out_of_view: bool,
    }
    struct Proposal { outline: Outline, kind: Kind, middle: Point, remnants: Chart, runs_out_of_view: bool }
    enum Kind { Defect, FailedFlap, FlapInPlace, ImplantInPlace, Fontanelle, Doubtful }
    struct Sawing { outline: Outline, draft_degrees: f32 }
    struct Vault { outer: Chart, thickness: Chart }
    struct Removal { solid: Option<Field>, bone_mm3: f32, metal_mm3: f32, cement_mm3: f32, sawn_mm2: f32 }
    enum RegionError { Points, Crosses, TooSmall, OffVault(f32), Overlaps(usize), OutOfView, LineMisses }
}

// What is manufactured.
schema! {
    struct Revision { checksum: u32 }
    struct Made { implant: Arc<Implant>, guide: Option<Arc<Guide>> }
    struct Implant {
        #[serde(default)] revision: Revision,
        mesh: Mesh,
        blank: Field,
        removal: Vector,
        side: Side,
        holes: Vec<Hole>,
        rim: Vec<RimPoint>,
        air_cells: Vec<AirCell>,
        measures: Measures,
        maps: SurfaceMaps,
        faults: Vec<Fault>,
        #[serde(default)] pieces: Vec<Implant>,
    }
    struct Guide {
        mesh: Mesh,
        removal: Vector,
        holes: Vec<Hole>,
        lift_mm: f32,
        share_of_cut_guided: f32,
        faults: Vec<Fault>,
    }
    struct Hole {
        purpose: Purpose,
        #[serde(rename = "position_lps")] at: Point,
        #[serde(rename = "axis_lps")] axis: Vector,
        #[serde(default)] diameter_mm: f32,
        bone_mm: Option<f32>,
        #[serde(default)] safe_length_mm: Option<f32>,
        #[serde(default)] made_by: Option<Edit>,
    }
    struct RimPoint {
        at: Point,
        outward: Vector,
        normal: Vector,
        length_mm: f32,
        gap_mm: Option<f32>,
        step_mm: Option<f32>,
    }
    struct AirCell { name: String, #[serde(rename = "position_lps")] at: Point, distance_mm: f32 }
    struct Measures {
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
        intrusion: Option<(f32, Point)>,
        uncertainty_mm: Option<Spread>,
        #[serde(default)] from_model_mm: Option<f32>,
    }
    struct Spread { least: f32, median: f32, p95: f32, most: f32 }
    struct SurfaceMaps { thickness_mm: Vec<f32>, gap_mm: Vec<f32>, uncertainty_mm: Vec<f32>, from_mirror_mm: Vec<f32> }
    enum Fault {
        Invalid(Flaw),
        Overlap(f32),
        Blocked,
        Inward,
        Uncovered(f32),
        Tunnels { found: usize, listed: usize },
        BrokenHole(Point),
        Thin { mm: f32, at: Point },
        Intrudes { mm: f32, at: Point },
        ScrewInAir(Point),
        ScrewUnheld { mm: f32, at: Point },
        ScrewOnMetal(Point),
        OnMetal(Point),
        PiecesCollide(Point),
        LooseJoint(Point),
        Adrift,
    }
    enum Flaw { Open, NotManifold, Inward, SelfIntersecting, Bodies(usize) }
}
