//! Chooses a set of tabs whose screws are all in sound bone.

use super::site::Site;
use super::tab::{THICKNESS_MM, Tab, Tracks};
use super::{Edit, Hole, Host, Implant, Purpose, Settings, screw};
use crate::volume::Point;

/// Where tabs could go on a part that has been designed.
pub struct TabPlaces<'a> {
    pub host: Host<'a>,
    pub site: &'a Site,
    pub settings: &'a Settings,
    pub implant: &'a Implant,
}

impl TabPlaces<'_> {
    /// Whether the bone under a tab is vault that lies on the contour, and faces the way out.
    fn has_seat(&self, tab: &Tab, screw: &Hole) -> bool {
        const OFF_CONTOUR_MM: f32 = 1.0;
        const LEAST_FACING: f32 = 0.25;
        let Site { sheet, bone, outer, allowed, .. } = self.site;
        let is_seat = |at: Point| {
            (sheet.value(bone, at) - sheet.value(outer, at)).abs() < OFF_CONTOUR_MM && sheet.value(allowed, at) < 0.0
        };
        screw.ring(tab.width_mm / 2.0, 0.0).all(is_seat) && screw.axis.dot(&self.implant.removal) > LEAST_FACING
    }

    /// How much solid bone a tab's screw is sure of, if the place is sound.
    fn bone_mm(&self, tab: &Tab) -> Option<f32> {
        /// The screw must also be sound if the surgeon drills this far off.
        const SLIP_MM: f32 = 1.5;
        /// With a margin over what the checks allow.
        const LEAST_BONE_MM: f32 = 2.0;
        /// Further from the part than this, a root has been trimmed away.
        const ROOT_IN_PART_MM: f32 = 1.0;
        let axis = self.site.normal(&self.site.outer, self.site.sheet.flatten(tab.screw));
        let screw_at = |at: Point| {
            Hole::new(Purpose::Screw, at + axis * THICKNESS_MM, axis, tab.diameter_mm, &self.host.skull.field)
        };
        let screw = screw_at(tab.screw);
        let part = self.implant.blank.sampler(f32::MAX);
        let under_root = self.site.on_contour(tab.root) - axis * self.settings.thickness_mm.min(2.0) / 2.0;
        let is_rooted =
            screw.ring(tab.width_mm / 2.0, 0.0).all(|at| part(under_root + (at - screw.at)) < ROOT_IN_PART_MM);
        if !(is_rooted && self.has_seat(tab, &screw)) {
            return None;
        }
        let slipped: Vec<Hole> = screw.ring(SLIP_MM, -THICKNESS_MM).step_by(2).map(screw_at).chain([screw]).collect();
        let least_mm = slipped.iter().filter_map(|screw| screw.bone_mm).fold(f32::MAX, f32::min);
        let is_sound = least_mm >= LEAST_BONE_MM && slipped.iter().all(|hole| screw::fault(hole, self.host).is_none());
        is_sound.then_some(least_mm)
    }

    /// Tabs at even steps round the rim, each moved to the nearest place where its screw is sound and well held.
    pub fn sound_tabs(&self) -> Vec<Edit> {
        const PITCH_MM: f32 = 70.0;
        /// Three hold a part in every direction.
        const COUNTS: [usize; 2] = [3, 6];
        /// Thicker bone is no better. Each millimetre that it lacks costs as much as this far from the even place.
        const AMPLE_BONE_MM: f32 = 4.0;
        const DETOUR_MM: f32 = 6.0;
        const LEAST_APART_MM: f32 = 18.0;
        let rim = &self.implant.rim;
        let tracks = Tracks::of(self.site);
        let seated = rim.iter().filter(|point| point.gap_mm.is_some());
        let tabs = seated.filter_map(|point| tracks.tab(Edit::tab(point.at), self.settings));
        let sound: Vec<(Tab, f32)> = tabs.filter_map(|tab| Some((tab, self.bone_mm(&tab)?))).collect();
        let length_mm: f32 = rim.iter().map(|point| point.length_mm).sum();
        let count = ((length_mm / PITCH_MM).round() as usize).clamp(COUNTS[0], COUNTS[1]);

        // A set, and how far it falls short of an even one in thick bone.
        let set_from = |first: usize| {
            let mut set: Vec<Tab> = Vec::new();
            let mut shortfall_mm = 0.0;
            for even in (0..count).map(|n| rim[(first + n * rim.len() / count) % rim.len()].at) {
                let cost = |tab: &Tab, bone_mm: f32| {
                    (tab.edit.at() - even).norm() + DETOUR_MM * (AMPLE_BONE_MM - bone_mm).max(0.0)
                };
                let is_apart = |tab: &Tab| set.iter().all(|other| (other.screw - tab.screw).norm() > LEAST_APART_MM);
                let free = sound.iter().filter(|(tab, _)| is_apart(tab)).map(|(tab, mm)| (*tab, cost(tab, *mm)));
                let best = free.min_by(|a, b| a.1.total_cmp(&b.1));
                shortfall_mm += best.map_or(length_mm, |(_, cost)| cost);
                set.extend(best.map(|(tab, _)| tab));
            }
            (set, shortfall_mm)
        };
        let best = (0..rim.len() / count).map(set_from).min_by(|a, b| a.1.total_cmp(&b.1));
        best.into_iter().flat_map(|(set, _)| set).map(|tab| tab.edit).collect()
    }
}
