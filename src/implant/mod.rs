//! From a region to a part that goes in, fits and can be made.
//!
//! A [`Site`] describes the region once. From it and the settings come a blank, a way out, a solid that is clear of the
//! bone, its holes, a mesh, and the checks on that mesh.

mod air;
mod brow;
mod contour;
mod drilling;
mod edge;
mod edit;
mod engraving;
mod fault;
mod fit;
mod guide;
mod hole;
mod insertion;
mod measures;
mod mending;
mod mould;
mod outline;
mod revision;
mod rim;
mod screw;
mod settings;
mod site;
mod solid;
mod soundness;
mod tab;
mod tab_places;

use crate::complete::Side;
use crate::mesh::{self, Mesh};
use crate::progress::{Cancelled, Progress};
use crate::segment::Skull;
use crate::volume::{Field, Point, Vector, Volume};
pub use air::AirCell;
pub use contour::Falloff;
pub use edit::Edit;
pub use fault::Fault;
pub use fit::Fit;
pub use guide::{Guide, SLIP_MM, guide};
pub use hole::{Hole, Purpose};
pub use measures::{Measures, Spread, SurfaceMaps};
pub use mould::mould;
pub use revision::Revision;
pub use rim::RimPoint;
pub use screw::BoneMap;
pub use settings::{Material, SettingError, Settings, Style};
pub use site::Site;
pub use soundness::{MOST_INTRUSION_MM, Soundness};
pub use tab_places::TabPlaces;

/// How far the written mesh may lie from the surface of the part's field.
pub const TOLERANCE_MM: f32 = 0.05;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum DesignError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("Nothing is left of the part: reduce the trimming, the clearance or the least edge thickness.")]
    NothingLeft,
    #[error("The part is too small for its engraving: turn the engraving off.")]
    NoRoomToEngrave,
    #[error(
        "There is too little sound vault around the outline for a cutting guide to sit on: draw the outline further from the face, the base or the other gaps."
    )]
    NoSeatForGuide,
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// What a part is designed against.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub skull: &'a Skull,
    /// The skull's surface, as it is exported.
    pub surface: &'a Mesh,
    /// `None` for a ready mask, which shows no air.
    pub hu: Option<&'a Volume<i16>>,
    /// The centres of the voxels of metal that stay beside the region.
    pub metal: &'a [Point],
    pub case_code: &'a str,
}

#[derive(Debug, Clone)]
pub struct Implant {
    pub revision: Revision,
    pub mesh: Mesh,
    /// The part without holes or engraving, which is what a mould can release. Its grid's z axis is `removal`.
    pub blank: Field,
    /// A unit vector out of the head.
    pub removal: Vector,
    pub side: Side,
    pub holes: Vec<Hole>,
    pub rim: Vec<RimPoint>,
    pub air_cells: Vec<AirCell>,
    pub measures: Measures,
    pub maps: SurfaceMaps,
    /// A part with any is not exported.
    pub faults: Vec<Fault>,
}

const STAGE: &str = "Designing the implant";
/// A margin from the bone in every direction, for what interpolation and simplification can add to a part. The first
/// nearly always serves. On a thin, rough bevel the checks can find that it did not, and the next is tried.
const SAFETY_MM: [f32; 3] = [0.08, 0.16, 0.26];
/// Each designs the part again.
const MOST_MENDS: usize = 4;

pub fn design(
    host: Host,
    site: &Site,
    settings: &Settings,
    edits: &[Edit],
    progress: &Progress,
) -> Result<Implant, DesignError> {
    settings.validate()?;
    edits.iter().try_for_each(Edit::validate)?;
    progress.report(STAGE, 0.0)?;
    let mut blank = outline::Blank::new(site, settings, edits);
    let chosen = edits
        .iter()
        .rev()
        .find_map(|edit| if let Edit::Direction { removal, .. } = edit { Some(removal.normalize()) } else { None });
    let removal = chosen.unwrap_or_else(|| insertion::best_direction(site, &blank, &host.skull.field));
    let mut outlined = edits.to_vec();
    for mends_left in (0..=MOST_MENDS).rev() {
        let brief = Brief { host, site, settings, edits, blank: &blank, removal };
        let implant = with_enough_safety(|safety_mm| attempt(brief, safety_mm, progress), |implant| &implant.faults)?;
        let trims = mending::trims(&implant, site, &blank, settings);
        if trims.is_empty() || mends_left == 0 {
            return Ok(implant);
        }
        outlined.extend(trims);
        blank = outline::Blank::new(site, settings, &outlined);
    }
    unreachable!("the last round returns its part")
}

/// Makes something with each margin of [`SAFETY_MM`] in turn, until it has no fault that a wider one could mend.
fn with_enough_safety<T>(
    attempt: impl Fn(f32) -> Result<T, DesignError>,
    faults: impl Fn(&T) -> &[Fault],
) -> Result<T, DesignError> {
    let mut made = attempt(SAFETY_MM[0])?;
    for &safety_mm in &SAFETY_MM[1..] {
        if faults(&made).iter().any(Fault::is_of_contact) {
            made = attempt(safety_mm)?;
        }
    }
    Ok(made)
}

/// What every attempt at a part starts from.
#[derive(Clone, Copy)]
struct Brief<'a> {
    host: Host<'a>,
    site: &'a Site,
    settings: &'a Settings,
    edits: &'a [Edit],
    blank: &'a outline::Blank,
    removal: Vector,
}

impl Brief<'_> {
    /// The strokes of the case code, the side and a revision, if the part is to be engraved.
    fn engraving(&self, revision: Revision) -> Result<Vec<[Point; 2]>, DesignError> {
        if !self.settings.engrave {
            return Ok(Vec::new());
        }
        engraving::strokes(self.site, self.blank, self.host.case_code, revision).ok_or(DesignError::NoRoomToEngrave)
    }
}

fn attempt(brief: Brief, safety_mm: f32, progress: &Progress) -> Result<Implant, DesignError> {
    let Brief { host, site, settings, edits, blank, removal } = brief;
    let skull = &host.skull.field;
    let tabs = tab::tabs(site, settings, edits);
    progress.report(STAGE, 0.15)?;
    let shape =
        solid::shape(site, blank, settings, &tabs, skull, removal, safety_mm).ok_or(DesignError::NothingLeft)?;

    progress.report(STAGE, 0.45)?;
    let air = host.hu.map(|hu| air::enclosed(hu, skull, site, &shape)).unwrap_or_default();
    // The revision follows from the holes, and every revision's text takes the same room.
    let room_for_text = brief.engraving(Revision::default())?;
    let keep_clear: Vec<Point> = air.iter().chain(host.metal).chain(room_for_text.as_flattened()).copied().collect();
    let drilling =
        drilling::Drilling { site, blank, skull, shape: &shape, keep_clear: &keep_clear, settings, tabs: &tabs };
    let holes = drilling.holes(edits);
    let mut part = shape.clone();
    solid::drill(&mut part, site, blank, &holes);
    let revision = Revision::of_part(&part, settings);
    let engraving = brief.engraving(revision)?;
    solid::engrave(&mut part, &engraving);
    solid::make_one_body(&mut part);
    progress.report(STAGE, 0.55)?;
    let mesh = Some(mesh::extract(&part)).filter(Mesh::is_well_formed).ok_or(DesignError::NothingLeft)?;
    let mesh = mesh.reduced(TOLERANCE_MM);

    progress.report("Checking the implant", 0.0)?;
    let bone = fit::bone_around(host.surface, &part.grid);
    let (own, bone) = rayon::join(|| mesh::Tree::new(&mesh), || mesh::Tree::new(&bone));
    let fit = Fit { part: &own, bone: &bone, skull: host.skull, removal };
    let Site { footprint, wall, side, .. } = site;
    let verdict =
        Soundness { fit, host, footprint, wall, holes: &holes, settings, edits, engraving: &engraving }.verdict();
    let inspection = measures::Inspection { fit, site, blank, holes: &holes, settings };
    let rim = rim::survey(&inspection, &shape);
    let (measures, maps) = inspection.run(&rim, &verdict);
    let air_cells = air::cells(&air, &own, site, host.hu.map_or(0.0, |hu| hu.grid.voxel_mm3()));
    let faults = verdict.faults;
    Ok(Implant { revision, mesh, blank: shape, removal, side: *side, holes, rim, air_cells, measures, maps, faults })
}
