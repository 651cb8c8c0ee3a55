//! What can be typed.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::implant::{ContourSource, Edit, Material, Settings, Style};
use crate::io::{Orientation, ReadOptions};
use crate::nn::Device;
use crate::volume::Point;

/// Plans cranial implants: from a head CT to an STL that fits.
///
/// With no command, opens the window. This is research software and not a certified medical device.
#[derive(Parser)]
#[command(version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// A scan or a saved case to open in the window
    pub path: Option<PathBuf>,
    /// Open the bundled demo head
    #[arg(long, conflicts_with = "path")]
    pub demo: bool,
    /// What runs the networks
    #[arg(long, global = true, value_enum, default_value_t)]
    pub device: Device,
    /// A bundled model or a model's folder, in place of the default of its role. May repeat
    #[arg(long, global = true, value_name = "NAME|FOLDER")]
    pub model: Vec<PathBuf>,
    /// The DICOM series to read: its number in the list that `info` prints, or its UID
    #[arg(long, global = true)]
    series: Option<String>,
    /// The sides towards which the file's three axes run, such as LPS or RAS, where it does not say or is wrong
    #[arg(long, global = true)]
    orientation: Option<Orientation>,
    /// The segment of a label map that is the skull
    #[arg(long, global = true, value_name = "NAME|N")]
    label: Option<String>,
}

impl Arguments {
    pub fn reading(&self) -> ReadOptions {
        ReadOptions { series: self.series.clone(), orientation: self.orientation, label: self.label.clone() }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// List a scan's series, geometry and findings
    Info { scan: PathBuf },
    /// Write the volume as Calvaria sees it: HU on an orthogonal grid
    Convert {
        scan: PathBuf,
        /// A .nii, .nii.gz or .nrrd file
        #[arg(short, long)]
        output: PathBuf,
    },
    /// Write the skull's mask
    Segment {
        scan: PathBuf,
        /// A .nii, .nii.gz or .nrrd file
        #[arg(short, long)]
        output: PathBuf,
        #[command(flatten)]
        scribbles: Scribbles,
        /// The weight of the cut's smoothness [default: 1]
        #[arg(long, allow_negative_numbers = true)]
        lambda: Option<f32>,
    },
    /// Write the mask of the missing bone, which is empty where there is no defect
    Complete {
        skull: PathBuf,
        /// A .nii, .nii.gz or .nrrd file
        #[arg(short, long)]
        output: PathBuf,
        /// Of the erosion and dilation that clean the result [default: the model's own]
        #[arg(long, value_name = "MM", allow_negative_numbers = true)]
        radius: Option<f32>,
    },
    /// Design the implants, and write them with the skull, the masks and a report
    Plan(Box<PlanArguments>),
    /// Run every check on a part that was made elsewhere. Exits 1 on a fault
    Check(CheckArguments),
    /// Score a mask against the truth, as JSON
    Evaluate {
        prediction: PathBuf,
        truth: PathBuf,
        /// The remaining bone, for the border Dice
        #[arg(long)]
        skull: Option<PathBuf>,
    },
    /// Entry points for training and benchmarks
    #[command(subcommand, hide = true)]
    Probe(super::probe::Probe),
}

fn list(text: &str) -> Vec<f32> {
    text.split(',').map(|number| number.trim().parse().ok()).collect::<Option<_>>().unwrap_or_default()
}

fn numbers<const N: usize>(text: &str) -> Result<[f32; N], String> {
    list(text).try_into().map_err(|_| format!("give {N} numbers, parted by commas"))
}

fn tab(text: &str) -> Result<Edit, &'static str> {
    match list(text)[..] {
        [x, y, z] => Ok(Edit::tab(Point::new(x, y, z))),
        [x, y, z, width_mm] => Ok(Edit::Tab { at: Point::new(x, y, z), width_mm, diameter_mm: None }),
        [x, y, z, width_mm, mm] => Ok(Edit::Tab { at: Point::new(x, y, z), width_mm, diameter_mm: Some(mm) }),
        _ => Err("give 3 to 5 numbers, parted by commas"),
    }
}

fn hole(text: &str) -> Result<Edit, &'static str> {
    match list(text)[..] {
        [x, y, z] => Ok(Edit::hole(Point::new(x, y, z))),
        [x, y, z, mm] => Ok(Edit::AddHole { at: Point::new(x, y, z), diameter_mm: Some(mm) }),
        _ => Err("give 3 or 4 numbers, parted by commas"),
    }
}

#[derive(Args)]
pub struct Scribbles {
    /// A volume on any grid, with 1 for bone and 2 for not bone
    #[arg(long = "scribbles", value_name = "LABELS")]
    pub labels: Option<PathBuf>,
    /// Change only the voxels that the scribbles cover
    #[arg(long, requires = "labels")]
    pub no_spread: bool,
}

#[derive(Args)]
pub struct CheckArguments {
    /// An STL, PLY or OBJ file, in place on the scan
    pub part: PathBuf,
    /// A scan, a skull mask or a saved case
    pub input: PathBuf,
    /// The outline of a resection, as for `plan`. May repeat
    #[arg(long, value_name = "FILE")]
    pub outline: Vec<PathBuf>,
    /// Sets how thin a wall may be [default: the case's own, or peek]
    #[arg(long)]
    pub material: Option<Material>,
    /// The direction out of the head along which the part comes out [default: the best that is found]
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
    pub direction: Option<[f32; 3]>,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct PlanArguments {
    /// A scan, a skull mask or a saved case
    #[arg(required_unless_present = "demo")]
    pub input: Option<PathBuf>,
    /// Plan the bundled demo head
    #[arg(long, conflicts_with = "input")]
    pub demo: bool,
    /// A new or empty folder
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Replace an earlier plan in the folder, whole, and another case at --save-case
    #[arg(long)]
    pub force: bool,
    /// Make only this defect's part. Defects count from 1, largest first, and then any flap or implant that is in place
    #[arg(long, value_name = "N")]
    pub defect: Option<std::num::NonZeroUsize>,
    /// A region from each closed curve of a 3D Slicer .mrk.json, in place of the proposals that it overlaps. May repeat
    #[arg(long, value_name = "FILE")]
    pub outline: Vec<PathBuf>,
    #[command(flatten)]
    pub scribbles: Scribbles,
    /// An earlier scan or skull of this patient, whose contour the parts then follow
    #[arg(long, value_name = "SCAN")]
    pub reference: Option<PathBuf>,
    /// The reference's DICOM series, as for --series
    #[arg(long, value_name = "N|UID", requires = "reference")]
    pub reference_series: Option<String>,
    /// A part that was made elsewhere, in place of the design for the region that it lies in. May repeat
    #[arg(long, value_name = "FILE")]
    pub part: Vec<PathBuf>,
    /// Also write dicom/*.dcm for the hospital's archive. These name the patient
    #[arg(long)]
    pub dicom: bool,
    /// Also write a two-part mould
    #[arg(long)]
    pub mould: bool,
    /// Print the patient's name in the PDF
    #[arg(long)]
    pub name_in_pdf: bool,
    /// Also save the case, which holds the scan and the patient's name
    #[arg(long, value_name = "FILE")]
    pub save_case: Option<PathBuf>,
    #[command(flatten)]
    pub design: Design,
}

#[derive(Args)]
#[command(next_help_heading = "Design (lengths in mm, positions in LPS)")]
pub struct Design {
    /// Sets every default below [default: peek]
    #[arg(long)]
    material: Option<Material>,
    #[arg(long)]
    style: Option<Style>,
    /// Where the outer contour comes from [default: the reference if one is given, or else the model]
    #[arg(long)]
    contour: Option<ContourSource>,
    /// Moves the plane of the mirror: a shift to the left, and the degrees by which its front and its top go left
    #[arg(long, value_name = "SHIFT,TURN,TILT", value_parser = numbers::<3>, allow_hyphen_values = true)]
    pub midplane: Option<[f32; 3]>,
    /// Make each part in this many interlocking pieces
    #[arg(long, value_name = "N")]
    split: Option<usize>,
    /// Inward from the outer contour
    #[arg(long, value_name = "MM")]
    thickness: Option<f32>,
    /// As thick as the bone that is replaced
    #[arg(long, conflicts_with = "thickness")]
    full_thickness: bool,
    /// To the bone, across the insertion direction
    #[arg(long, value_name = "MM")]
    clearance: Option<f32>,
    /// The thickness at which the part ends on a bevel
    #[arg(long, value_name = "MM")]
    least_edge: Option<f32>,
    /// Of an onlay's flange
    #[arg(long, value_name = "MM")]
    overlap: Option<f32>,
    #[arg(long)]
    no_drainage_holes: bool,
    /// No suture holes in an inlay, or screw holes in an onlay
    #[arg(long)]
    no_rim_holes: bool,
    #[arg(long, value_name = "MM")]
    hole_diameter: Option<f32>,
    #[arg(long, value_name = "MM")]
    hole_pitch: Option<f32>,
    /// From the edge of the opening to the nearest holes
    #[arg(long, value_name = "MM")]
    hole_margin: Option<f32>,
    /// Against temporal hollowing
    #[arg(long, value_name = "MM")]
    build_up: Option<f32>,
    /// A temporal build-up as thick as the soft tissue that the temple lacks, against the other side
    #[arg(long, conflicts_with = "build_up")]
    pub build_up_lost_muscle: bool,
    /// Engrave the case code, the side and an up arrow
    #[arg(long)]
    engrave: bool,
    /// Of the erosion and dilation that clean the missing bone
    #[arg(long, value_name = "MM")]
    pub radius: Option<f32>,
    /// How much a sawn face narrows inward
    #[arg(long, value_name = "DEGREES")]
    draft: Option<f32>,
    /// The width of the saw's cut, for the guide's slot
    #[arg(long, value_name = "MM")]
    kerf: Option<f32>,
    /// The direction out of the head along which the part comes out
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
    pub direction: Option<[f32; 3]>,
    /// A set of tabs round each inlay, each with its screw in sound bone
    #[arg(long, conflicts_with = "tab")]
    pub tabs: bool,
    /// A fixation tab on the rim nearest this point. May repeat, as may those below
    #[arg(long, value_name = "X,Y,Z[,WIDTH[,DIAMETER]]", value_parser = tab, allow_hyphen_values = true)]
    tab: Vec<Edit>,
    #[arg(long, value_name = "X,Y,Z[,DIAMETER]", value_parser = hole, allow_hyphen_values = true)]
    add_hole: Vec<Edit>,
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
    remove_hole: Vec<[f32; 3]>,
    /// Raise the surface around a point, or lower it with a negative height
    #[arg(long, value_name = "X,Y,Z,HEIGHT,RADIUS", value_parser = numbers::<5>, allow_hyphen_values = true)]
    raise: Vec<[f32; 5]>,
    /// Raise the outer face alone around a point, in place of lost muscle
    #[arg(long, value_name = "X,Y,Z,HEIGHT,RADIUS", value_parser = numbers::<5>, allow_hyphen_values = true)]
    build_up_at: Vec<[f32; 5]>,
    /// Even out the contour within a disc
    #[arg(long, value_name = "X,Y,Z,RADIUS", value_parser = numbers::<4>, allow_hyphen_values = true)]
    smooth: Vec<[f32; 4]>,
    /// Draw the outline back from a disc
    #[arg(long, value_name = "X,Y,Z,RADIUS", value_parser = numbers::<4>, allow_hyphen_values = true)]
    trim: Vec<[f32; 4]>,
    /// Move the nearest joint between pieces onto the line through two points
    #[arg(long, value_name = "X,Y,Z,X,Y,Z", value_parser = numbers::<6>, allow_hyphen_values = true)]
    joint: Vec<[f32; 6]>,
}

impl Design {
    pub fn edits(&self) -> Vec<Edit> {
        let raise = |&[x, y, z, mm, radius_mm]: &[f32; 5]| Edit::Raise { at: Point::new(x, y, z), mm, radius_mm };
        let build_up = |&[x, y, z, mm, radius_mm]: &[f32; 5]| Edit::BuildUp { at: Point::new(x, y, z), mm, radius_mm };
        let smooth = |&[x, y, z, radius_mm]: &[f32; 4]| Edit::Smooth { at: Point::new(x, y, z), radius_mm };
        let trim = |&[x, y, z, radius_mm]: &[f32; 4]| Edit::Trim { at: Point::new(x, y, z), radius_mm };
        let mut edits: Vec<Edit> = self.raise.iter().map(raise).collect();
        edits.extend(self.build_up_at.iter().map(build_up));
        edits.extend(self.smooth.iter().map(smooth));
        edits.extend(self.trim.iter().map(trim));
        edits.extend(
            self.joint
                .iter()
                .map(|ends| Edit::Joint { at: Point::from_slice(&ends[..3]), through: Point::from_slice(&ends[3..]) }),
        );
        edits.extend(&self.tab);
        edits.extend(self.remove_hole.iter().map(|&at| Edit::RemoveHole(at.into())));
        edits.extend(&self.add_hole);
        edits
    }

    /// Changes what was given, and leaves the rest of a saved case's settings as they are.
    pub fn apply(&self, settings: &mut Settings) {
        if let Some(material) = self.material.filter(|&material| material != settings.material) {
            *settings = settings.in_material(material);
        }
        for (setting, given) in [
            (&mut settings.thickness_mm, self.thickness),
            (&mut settings.clearance_mm, self.clearance),
            (&mut settings.least_edge_mm, self.least_edge),
            (&mut settings.overlap_mm, self.overlap),
            (&mut settings.hole_diameter_mm, self.hole_diameter),
            (&mut settings.hole_pitch_mm, self.hole_pitch),
            (&mut settings.hole_margin_mm, self.hole_margin),
            (&mut settings.temporal_build_up_mm, self.build_up),
            (&mut settings.draft_degrees, self.draft),
            (&mut settings.kerf_mm, self.kerf),
        ] {
            *setting = given.unwrap_or(*setting);
        }
        if self.thickness.is_some() && self.least_edge.is_none() {
            settings.least_edge_mm = settings.least_edge_mm.min(settings.most_least_edge_mm());
        }
        settings.contour = self.contour.unwrap_or(settings.contour);
        settings.pieces = self.split.unwrap_or(settings.pieces);
        settings.style = self.style.unwrap_or(settings.style);
        settings.full_thickness = self.full_thickness || (settings.full_thickness && self.thickness.is_none());
        settings.drainage_holes &= !self.no_drainage_holes;
        settings.rim_holes &= !self.no_rim_holes;
        settings.engrave |= self.engrave;
    }
}
