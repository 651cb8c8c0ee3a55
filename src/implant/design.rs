//! The steps from a site and its settings to one checked body: a whole part, or a piece of one.

use super::fit::{self, Fit};
use super::joint::Portion;
use super::measures::Inspection;
use super::outline::Blank;
use super::{
    DesignError, Edit, Fault, Hole, Host, Implant, Revision, Settings, Site, Soundness, TOLERANCE_MM, air, drilling,
    engraving, insertion, mending, rim, solid, split, tab,
};
use crate::mesh::{self, Mesh, Tree};
use crate::progress::Progress;
use crate::volume::{Field, Point, Vector};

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
    let brief = Brief { host, site, settings, edits, portion: Portion::WHOLE };
    let blank = Blank::new(site, settings, edits);
    if settings.pieces > 1 {
        return split::design(brief, &blank, progress);
    }
    let removal = brief.direction(&blank);
    brief.design(blank, removal, progress)
}

/// Makes something with each margin of [`SAFETY_MM`] in turn, until it has no fault that a wider one could mend.
pub fn with_enough_safety<T>(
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

/// What is asked of a body.
#[derive(Clone, Copy)]
pub struct Brief<'a> {
    pub host: Host<'a>,
    pub site: &'a Site,
    pub settings: &'a Settings,
    pub edits: &'a [Edit],
    pub portion: Portion<'a>,
}

/// A body that is ready to be checked.
pub struct Body {
    pub mesh: Mesh,
    pub revision: Revision,
    /// Without its holes.
    pub shape: Field,
    pub removal: Vector,
    pub holes: Vec<Hole>,
    pub engraving: Vec<[Point; 2]>,
    /// The voxels of air beside it.
    pub air: Vec<Point>,
}

impl Brief<'_> {
    pub fn chosen_direction(&self) -> Option<Vector> {
        let chosen =
            |edit: &Edit| if let Edit::Direction { removal, .. } = edit { Some(removal.normalize()) } else { None };
        self.edits.iter().rev().find_map(chosen)
    }

    pub fn direction(&self, blank: &Blank) -> Vector {
        self.chosen_direction().unwrap_or_else(|| insertion::best_direction(self.site, blank, &self.host.skull.field))
    }

    pub fn design(&self, mut blank: Blank, removal: Vector, progress: &Progress) -> Result<Implant, DesignError> {
        let Self { site, settings, portion, .. } = *self;
        let mut outlined = self.edits.to_vec();
        for mends_left in (0..=MOST_MENDS).rev() {
            let attempt = |safety_mm| Ok(self.checked(self.body(&blank, removal, safety_mm, progress)?, &blank));
            let implant = with_enough_safety(attempt, |implant| &implant.faults)?;
            let trims = mending::trims(&implant, site, &blank, settings);
            if trims.is_empty() || mends_left == 0 {
                return Ok(implant);
            }
            outlined.extend(trims);
            blank = Blank::new(site, settings, &outlined).cut_to(portion, site);
        }
        unreachable!("the last round returns its part")
    }

    /// The strokes of the case code, the side and a revision, if the part is to be engraved.
    fn engraving(&self, blank: &Blank, revision: Revision) -> Result<Vec<[Point; 2]>, DesignError> {
        if !self.settings.engrave {
            return Ok(Vec::new());
        }
        engraving::strokes(self.site, blank, self.portion, self.host.case_code, revision)
            .ok_or(DesignError::NoRoomToEngrave)
    }

    fn body(&self, blank: &Blank, removal: Vector, safety_mm: f32, progress: &Progress) -> Result<Body, DesignError> {
        let Self { host, site, settings, edits, portion } = *self;
        let skull = &host.skull.field;
        let tabs = tab::tabs(site, settings, edits);
        progress.report(STAGE, 0.15)?;
        let shape = solid::shape(self, blank, &tabs, removal, safety_mm).ok_or(DesignError::NothingLeft)?;

        progress.report(STAGE, 0.45)?;
        let air = host.hu.map(|hu| air::enclosed(hu, skull, site, &shape)).unwrap_or_default();
        // The revision follows from the holes, and every revision's text takes the same room.
        let room_for_text = self.engraving(blank, Revision::default())?;
        let keep_clear = &air.iter().chain(host.metal).chain(room_for_text.as_flattened()).copied().collect::<Vec<_>>();
        let drilling =
            drilling::Drilling { site, blank, skull, shape: &shape, keep_clear, settings, tabs: &tabs, portion };
        let holes = drilling.holes(edits);
        let mut part = shape.clone();
        solid::drill(&mut part, site, blank, &holes);
        let revision = Revision::of_part(&part, settings);
        let engraving = self.engraving(blank, revision)?;
        solid::engrave(&mut part, &engraving);
        solid::make_one_body(&mut part);

        progress.report(STAGE, 0.55)?;
        let mesh = Some(mesh::extract(&part)).filter(Mesh::is_well_formed).ok_or(DesignError::NothingLeft)?;
        let mesh = mesh.reduced(TOLERANCE_MM);
        progress.report("Checking the implant", 0.0)?;
        Ok(Body { mesh, revision, shape, removal, holes, engraving, air })
    }

    pub fn checked(&self, body: Body, blank: &Blank) -> Implant {
        let Self { host, site, settings, edits, portion } = *self;
        let Body { mesh, revision, shape, removal, holes, engraving, air } = body;
        let bone = fit::bone_around(host.surface, &shape.grid);
        let (own, bone) = rayon::join(|| Tree::new(&mesh), || Tree::new(&bone));
        let fit = Fit { part: &own, bone: &bone, skull: host.skull, removal };
        let Site { footprint, wall, side, .. } = site;
        let soundness = Soundness { fit, host, footprint, wall, holes: &holes, settings, edits, engraving: &engraving };
        let inspection = Inspection { fit, site, blank, holes: &holes, settings };
        let (mut verdict, mut rim) = rayon::join(|| soundness.verdict(), || rim::survey(&inspection, &shape));
        // It is for the assembly to cover the region, and a joint is no part of the rim.
        verdict.faults.retain(|fault| portion.is_whole() || !matches!(fault, Fault::Uncovered(_)));
        rim.retain(|point| !portion.is_at_a_joint(point.at));
        let (measures, maps) = inspection.run(&rim, &verdict);
        let air_cells = air::cells(&air, &own, site, host.hu.map_or(0.0, |hu| hu.grid.voxel_mm3()));
        let faults = verdict.faults;
        let pieces = Vec::new();
        Implant {
            revision,
            mesh,
            blank: shape,
            removal,
            side: *side,
            holes,
            rim,
            air_cells,
            measures,
            maps,
            faults,
            pieces,
        }
    }
}
