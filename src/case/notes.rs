//! What a surgeon should know about a region and its part. The window, the report and the PDF show the same notes.

use super::results::Evidence;
use super::{Part, Region, Restoration};
use crate::complete::Pose;
use crate::implant::{AirCell, Fault, Guide, Implant, MOST_INTRUSION_MM, Purpose, SLIP_MM, Settings};
use crate::io::Head;
use crate::region::{Kind, Removal};
use crate::scalp::Cover;
use crate::template::Template;
use crate::volume::{Field, Point, Volume};

/// A gap this much wider than the clearance is worth the surgeon's attention.
const WIDE_GAP_MM: f32 = 1.5;
/// A free edge that is longer than this leaves the part cantilevered.
const LONG_FREE_EDGE_MM: f32 = 25.0;
/// A contour that may be out by more than this can show through the scalp.
const WIDE_BAND_MM: f32 = 2.5;
const CLASH: &str =
    "It overlaps another region's part: reduce the overlap of their flanges, trim one, or draw one outline round both.";
/// A guide that a slip lifts by less than this does not rock enough to show that it is out of place.
const LEAST_LIFT_MM: f32 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// It blocks the export.
    Fault,
    /// It needs the surgeon's eye.
    Warning,
    Information,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Note {
    pub grade: Grade,
    pub sentence: String,
    pub at: Option<Point>,
}

impl Grade {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fault => "fault",
            Self::Warning => "warning",
            Self::Information => "information",
        }
    }

    fn note(self, sentence: impl ToString) -> Note {
        Note { grade: self, sentence: sentence.to_string(), at: None }
    }
}

impl Note {
    fn at(self, place: Point) -> Self {
        Self { at: Some(place), ..self }
    }

    pub(super) fn is_of_clash(&self) -> bool {
        self.sentence == CLASH
    }
}

/// The sentence, and the place for readers who cannot click on it.
impl std::fmt::Display for Note {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}", self.sentence)?;
        self.at.map_or(Ok(()), |at| write!(formatter, " See LPS ({:.0}, {:.0}, {:.0}).", at.x, at.y, at.z))
    }
}

impl Region {
    /// For a region that gets no part: what is left as it is.
    pub fn note_if_left(&self) -> Option<Note> {
        let sentence = match self.kind {
            _ if self.make => return None,
            Some(Kind::FlapInPlace) => "A bone flap is in place there, so it gets no part unless you replace it.",
            Some(Kind::ImplantInPlace) => "An old implant is in place there, so it gets no part unless you replace it.",
            Some(Kind::Fontanelle) => "It is open by nature, so it gets no part unless you ask for one.",
            Some(Kind::Doubtful) => {
                "The bone there is too uncertain to call it a defect, so it gets no part unless you ask for one."
            }
            _ => "It gets no part of its own.",
        };
        Some(Grade::Information.note(sentence))
    }
}

fn of_removal(removal: &Removal) -> Option<Note> {
    let amounts = [(removal.bone_mm3, "bone"), (removal.cement_mm3, "old implant"), (removal.metal_mm3, "metal")];
    let worded = |&(mm3, what): &(f32, &str)| match mm3 {
        ..50.0 => format!("under 0.1 cm³ of {what}"),
        _ => format!("{:.1} cm³ of {what}", mm3 / 1000.0),
    };
    let listed: Vec<String> = amounts.iter().filter(|amount| amount.0 > 0.0).map(worded).collect();
    let how =
        if removal.needs_a_saw() { " The bone is sawn along the outline, through the cutting guide." } else { "" };
    let sentence = format!("To be removed before the part goes in: {}.{how}", listed.join(" and "));
    removal.solid.as_ref().map(|_| Grade::Warning.note(sentence))
}

fn of_guide(guide: &Guide) -> Vec<Note> {
    let mut notes: Vec<Note> = guide
        .faults
        .iter()
        .map(|fault| Grade::Fault.note(format!("Its cutting guide fails a check. {fault}")))
        .collect();
    if guide.lift_mm < LEAST_LIFT_MM {
        notes.push(Grade::Warning.note(format!(
            "The bone under the guide is so round that a slip of {SLIP_MM} mm lifts it by only {:.2} mm: confirm its place from landmarks or by navigation.",
            guide.lift_mm
        )));
    }
    if guide.share_of_cut_guided < 0.95 {
        let percent = 100.0 * guide.share_of_cut_guided;
        notes.push(Grade::Warning.note(format!("The guide finds a seat along only {percent:.0}% of the cut.")));
    }
    if guide.holes.len() < 2 {
        notes.push(Grade::Warning.note("The bone around the cut is too thin to hold the guide by two screws."));
    }
    notes
}

/// What the CT shows as dense where the part goes, though it is neither in the host nor among what is removed: a loose
/// piece, bone that was painted away, or bone that the network has missed.
fn of_dense_tissue(restoration: &Restoration, hu: &Volume<i16>, implant: &Implant) -> Option<Note> {
    /// Denser than any soft tissue, and than the blurred edge of bone this far from it.
    const DENSE_HU: i16 = 450;
    const CLEAR_MM: f32 = 1.5;
    const LEAST_MM3: f32 = 60.0;
    let part = implant.blank.sampler(1.0);
    let host = restoration.host().field.sampler(Field::OUTSIDE_MM);
    let solids = restoration.removals().flat_map(|removal| &removal.solid);
    let removed: Vec<Field> = solids.map(|solid| solid.redistanced(Field::OUTSIDE_MM)).collect();
    let removed: Vec<_> = removed.iter().map(|solid| solid.sampler(Field::OUTSIDE_MM)).collect();
    let is_unexplained =
        |at: Point| part(at) < 0.0 && host(at) > CLEAR_MM && removed.iter().all(|solid| solid(at) > CLEAR_MM);
    let near = hu.grid.box_around(implant.blank.grid.corners(), 0.0);
    let places = hu.places_where(near, |voxel, value| value > DENSE_HU && is_unexplained(hu.grid.position(voxel)));
    let mm3 = places.len() as f32 * hu.grid.voxel_mm3();
    let sentence = format!(
        "The CT shows {:.1} cm³ as dense as bone where the part goes. It must be taken out or, if it is sound, painted as Bone.",
        mm3 / 1000.0
    );
    (mm3 >= LEAST_MM3).then(|| Grade::Warning.note(sentence).at(places[places.len() / 2]))
}

fn of_motion(head: &Head, restoration: &Restoration, index: usize) -> Option<Note> {
    /// A smaller step is within what thick slices and the clearance leave uncertain.
    const LEAST_STEP_MM: f32 = 1.2;
    let (mm, at) = restoration.cleared[index].as_ref()?.largest_step(head).filter(|&(mm, _)| mm > LEAST_STEP_MM)?;
    let sentence = format!(
        "The head seems to have moved by {mm:.1} mm between two slices through the rim, so the part may not fit there."
    );
    Some(Grade::Warning.note(sentence).at(at))
}

fn of_posture(pose: &Pose) -> Option<Note> {
    let degrees = super::posture::unusual_degrees(pose)?;
    Some(Grade::Warning.note(format!(
        "The head lies {degrees:.0}° from upright. If it did not in the scanner, the file's axes are wrong, and its sides may be."
    )))
}

fn of_faults(implant: &Implant, is_imported: bool) -> Vec<Note> {
    let note = |whose: String, fault: &Fault| {
        let sentence = fault.to_string();
        // The advice after the colon is about settings, which do not change a part that was made elsewhere.
        let cause = sentence.split_once(':').filter(|_| is_imported && *fault != Fault::Adrift);
        let sentence = cause.map_or(sentence.clone(), |(cause, _)| format!("{cause}."));
        Note { at: fault.place(), ..Grade::Fault.note(whose + &sentence) }
    };
    let of_pieces = (1..).zip(&implant.pieces).flat_map(|(number, piece)| {
        piece.faults.iter().map(move |fault| note(format!("Piece {number} fails a check. "), fault))
    });
    of_pieces.chain(implant.faults.iter().map(|fault| note(String::new(), fault))).collect()
}

/// A part that bends far round the head loses much of its rim to undercuts, whichever way it goes in.
fn of_splitting(implant: &Implant, region: &Region) -> Option<Note> {
    const LARGE_MM: f32 = 100.0;
    let measures = &implant.measures;
    let is_wide = measures.gap_mm.is_some_and(|gap| gap.p95 > region.settings.clearance_mm + WIDE_GAP_MM);
    let is_short = implant.faults.iter().any(|fault| matches!(fault, Fault::Uncovered(_)));
    let may_split = implant.pieces.is_empty() && region.imported.is_none() && measures.size_mm[0] > LARGE_MM;
    let sentence = "No one way in suits all of this rim. Split the part in two, and each piece gets its own.";
    (may_split && (is_wide || is_short)).then(|| Grade::Information.note(sentence))
}

fn of_contour(implant: &Implant, region: &Region) -> Option<Note> {
    /// The model is seldom out by more. A template that is may show the disease, or a head that is far from symmetric.
    const UNLIKELY_MM: f32 = 5.0;
    if region.imported.is_some() {
        return Some(
            Grade::Information.note("The part was made elsewhere. It is checked as it is, and no setting changes it."),
        );
    }
    let mm = implant.measures.from_model_mm?;
    let fit = match region.template.as_ref()? {
        Template::Mirror(_) => String::new(),
        Template::Reference(reference) => format!(" That scan fits the sound vault to {}.", reference.residual),
    };
    let source = region.settings.contour.name();
    let grade = if mm > UNLIKELY_MM { Grade::Warning } else { Grade::Information };
    Some(grade.note(format!("The contour follows {source}, and lies up to {mm:.1} mm from the model's.{fit}")))
}

fn of_cover(cover: &Cover) -> Vec<Note> {
    /// Scar and dura fill the bone's place, and the scalp's thickness is uncertain by about as much again.
    const BULGING_MM: f32 = 3.0;
    const SUNKEN_MM: f32 = 5.0;
    const THIN_MM: f32 = 3.0;
    const LOST_MM: f32 = 1.5;
    let bulge = cover.bulge.filter(|&(mm, _)| mm > BULGING_MM).map(|(mm, at)| {
        let sentence = format!("The brain bulges about {mm:.0} mm past the contour, so the part would press on it.");
        Grade::Warning.note(sentence).at(at)
    });
    let rise = cover.rise.filter(|&(mm, _)| mm > SUNKEN_MM).map(|(mm, at)| {
        let percent = 100.0 * cover.stretch.max(0.0);
        let sentence = format!("The scalp is sunken: it must rise by {mm:.0} mm, and gain {percent:.0}% in area.");
        Grade::Information.note(sentence).at(at)
    });
    let thin = cover.thinnest.filter(|&(mm, _)| mm < THIN_MM).map(|(mm, at)| {
        Grade::Information.note(format!("The scalp over or beside the part is as thin as {mm:.1} mm.")).at(at)
    });
    let lost = cover.lost_muscle_mm.filter(|&mm| mm > LOST_MM).map(|mm| {
        Grade::Information.note(format!("The temple has {mm:.1} mm less soft tissue than the other side's."))
    });
    [bulge, rise, thin, lost].into_iter().flatten().collect()
}

pub(super) fn of_clash(implant: &Implant, other: &Implant) -> Option<Note> {
    let in_other = other.blank.sampler(Field::OUTSIDE_MM);
    implant.mesh.vertices.iter().find(|&&vertex| in_other(vertex) < 0.0).map(|&at| Grade::Fault.note(CLASH).at(at))
}

fn of_implant(implant: &Implant, settings: &Settings) -> Vec<Note> {
    let measures = &implant.measures;
    let mut notes = Vec::new();
    for cell in &implant.air_cells {
        let AirCell { name, distance_mm, .. } = cell;
        let place = if *distance_mm < 0.1 { "touches".into() } else { format!("lies {distance_mm:.1} mm from") };
        let sentence = format!("Air in the {name} {place} the part, and may be open to the defect.");
        notes.push(Grade::Warning.note(sentence).at(cell.at));
    }
    let has_screws = implant.holes.iter().any(|hole| hole.purpose == Purpose::Screw);
    if measures.travel_to_seat_mm.is_none() && !has_screws {
        notes
            .push(Grade::Warning.note(
                "The part has no seat on the bone and no screws, so it needs plates or tabs to hold its height.",
            ));
    }
    let free = implant.rim.iter().filter(|point| point.gap_mm.is_none()).collect::<Vec<_>>();
    if let Some(middle) = free.get(free.len() / 2).filter(|_| measures.free_edge_mm > LONG_FREE_EDGE_MM) {
        notes.push(
            Grade::Warning
                .note(format!("{:.0} mm of the part's edge meets no bone.", measures.free_edge_mm))
                .at(middle.at),
        );
    }
    if let Some(band) = measures.uncertainty_mm.filter(|band| band.p95 > WIDE_BAND_MM) {
        notes.push(Grade::Warning.note(format!(
            "The contour is uncertain by ±{:.1} mm in places: compare it with the other side.",
            band.p95
        )));
    }
    let is_tolerable = |mm: f32| (MOST_INTRUSION_MM / 2.0..=MOST_INTRUSION_MM).contains(&mm);
    if let Some((mm, at)) = measures.intrusion.filter(|&(mm, _)| is_tolerable(mm)) {
        notes.push(
            Grade::Warning
                .note(format!("The part reaches {mm:.1} mm past the inner table, and may press on the dura."))
                .at(at),
        );
    }
    let wide_gap = measures.gap_mm.filter(|gap| gap.p95 > settings.clearance_mm + WIDE_GAP_MM);
    if let Some((gap, at)) = wide_gap.zip(measures.widest_gap_lps) {
        notes.push(Grade::Warning.note(format!("Parts of the rim leave a wide gap, up to {:.1} mm.", gap.most)).at(at));
    }
    let screws = implant.holes.iter().filter_map(|hole| Some((hole.bone_mm?, hole.at)));
    if let Some((least_mm, at)) = screws.min_by(|a, b| a.0.total_cmp(&b.0)) {
        notes.push(Grade::Information.note(format!("The thinnest bone under a screw is {least_mm:.1} mm.")).at(at));
    }
    notes
}

/// The gravest first.
pub(super) fn of_part(Evidence { restoration, head, maps }: Evidence, index: usize, part: &Part) -> Vec<Note> {
    let region = &part.region;
    let made = match &part.made {
        Ok(made) => made,
        Err(error) => return vec![Grade::Fault.note(error)],
    };
    let mut notes = of_faults(&made.implant, region.imported.is_some());
    notes.extend(restoration.removal(index).and_then(of_removal));
    notes.extend(of_implant(&made.implant, &region.settings));
    notes.extend(of_splitting(&made.implant, region));
    notes.extend(of_contour(&made.implant, region));
    notes.extend(part.cover.iter().flat_map(|cover| of_cover(cover)));
    notes.extend(maps.and_then(|maps| of_dense_tissue(restoration, &maps.hu, &made.implant)));
    notes.extend(made.guide.iter().flat_map(|guide| of_guide(guide)));
    notes.extend(of_motion(head, restoration, index));
    notes.extend(of_posture(restoration.survey.pose()));
    if restoration.survey.pose().is_growing() {
        notes.push(Grade::Warning.note("The skull is still growing, and a rigid part will not grow with it."));
    }
    notes.sort_by_key(|note| note.grade);
    notes
}
