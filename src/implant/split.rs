//! A part in interlocking pieces. Each is designed as a part is, with a way in of its own.

use super::design::Brief;
use super::joint::{Joint, Portion};
use super::outline::Blank;
use super::{DesignError, Edit, Implant, assembly};
use crate::progress::Progress;

/// Without the holes and the tabs that lie on other pieces.
fn edits_of(portion: Portion, edits: &[Edit]) -> Vec<Edit> {
    let is_its_own = |edit: &&Edit| match edit {
        Edit::AddHole { at, .. } | Edit::Tab { at, .. } => portion.owns(*at),
        _ => true,
    };
    edits.iter().filter(is_its_own).copied().collect()
}

/// `blank` is that of the whole part.
pub fn design(brief: Brief, blank: &Blank, progress: &Progress) -> Result<Implant, DesignError> {
    let site = brief.site;
    let count = brief.settings.pieces;
    let mut joints = Joint::all(site, count, brief.edits);
    let best_for = |index| brief.direction(&blank.clone().cut_to(Portion { joints: &joints, index }, site));
    let mut removals: Vec<_> = (0..count).map(best_for).collect();
    for (joint, removal) in joints.iter_mut().zip(&mut removals[1..]) {
        *removal = joint.interlock(site, blank, *removal)?;
    }
    let piece = |(index, removal)| {
        let portion = Portion { joints: &joints, index };
        let edits = &edits_of(portion, brief.edits);
        Brief { portion, edits, ..brief }.design(blank.clone().cut_to(portion, site), removal, progress)
    };
    let pieces = removals.into_iter().enumerate().map(piece).collect::<Result<_, _>>()?;
    Ok(assembly::assembled(brief, blank, &joints, pieces))
}
