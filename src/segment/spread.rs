//! Spreads a stroke in 3D to the edges of the object that it lies in.
//!
//! A hard seed alone would flip little more than itself where the network is sure. So each seed that contradicts the
//! network also overrides the odds around it, fading with a geodesic distance that is short through voxels like the seed
//! and long across a change of density. A kerf stops it outright. Where it runs on into the skull and meets neither, it
//! has found no object, and only what was painted changes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap as HashMap, FxHashSet as HashSet};

use super::maps::{Maps, STEPS_A_NAT};
use super::{Label, Seeds};
use crate::volume::Voxel;

/// How far a stroke spreads, counted along the grid's axes, through tissue just like its own.
const REACH_MM: f32 = 30.0;
/// The geodesic distance at which a stroke has faded out.
const FADED: u32 = 10_000;
/// A bone stroke spreads only from and through voxels that are denser than soft tissue.
const LEAST_BONE_HU: f32 = 100.0;
/// The odds that a stroke gives the voxels that it fully reaches.
const OVERRIDE: f32 = 9.0 * STEPS_A_NAT;
/// The densities of a skull's bone. A fainter sheet is scalp, and a denser one is metal.
const SKULL_HU: std::ops::Range<f32> = 400.0..2300.0;
/// A step that costs less than this many times one through like tissue crosses no edge.
const EDGE_RESISTANCE: f32 = 4.0;
/// A front has found no object if it ends without an edge along more than this share of the bone that stops it.
const UNBOUNDED_SHARE: f32 = 0.04;

/// A voxel's density, and the least and the greatest among it and its neighbours.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Profile {
    own: i16,
    least: i16,
    most: i16,
}

impl Profile {
    /// Whether a neighbour is denser by more than a ratio and the noise, as on an object's blurred edge.
    fn rises_by(self, ratio: f32) -> bool {
        const NOISE_HU: f32 = 60.0;
        f32::from(self.most) > ratio * f32::from(self.own) + NOISE_HU
    }
}

/// The cost of each millimetre through a voxel, for a front that started at `seed`.
fn resistance(label: Label, seed: Profile, here: Profile) -> f32 {
    let seed_hu = f32::from(seed.own);
    let fainter_hu = seed_hu - f32::from(here.own);
    let unlike = match label {
        // What was missed is thin, and its density wavers with its thickness. Denser is no reason to stop.
        Label::Bone if f32::from(here.own) < LEAST_BONE_HU => return f32::INFINITY,
        Label::Bone => fainter_hu.max(0.0) / (0.4 * seed_hu),
        // The neighbours tell the inside of an even lump from a table of the skull that is just as dense.
        Label::NotBone => {
            let wider_hu =
                (f32::from(seed.least) - f32::from(here.least)).max(f32::from(here.most) - f32::from(seed.most));
            fainter_hu.abs().max(wider_hu) / (40.0 + 0.07 * seed_hu.abs())
        }
    };
    1.0 + unlike.powi(4)
}

/// How a front came to a voxel.
#[derive(Clone, Copy)]
struct Arrival {
    distance: u32,
    seed: Profile,
}

/// One label's seeds, spreading through the voxels that the network labels otherwise. Voxels go by their index.
struct Spread<'a> {
    maps: &'a Maps,
    seeds: &'a Seeds,
    label: Label,
    reached: HashMap<usize, Arrival>,
}

impl<'a> Spread<'a> {
    fn hu(&self, index: usize) -> i16 {
        self.maps.hu.values[index]
    }

    fn around(&self, index: usize) -> impl Iterator<Item = usize> + use<'a> {
        let grid = &self.maps.hu.grid;
        grid.neighbours(grid.voxel(index)).map(|voxel| grid.index(voxel))
    }

    fn profile(&self, index: usize) -> Profile {
        let own = self.hu(index);
        let widen =
            |profile: Profile, hu: i16| Profile { own, least: profile.least.min(hu), most: profile.most.max(hu) };
        self.around(index).map(|other| self.hu(other)).fold(Profile { own, least: own, most: own }, widen)
    }

    fn is_contradicted(&self, index: usize) -> bool {
        (self.maps.odds.values[index] > 0) != (self.label == Label::Bone)
    }

    fn is_open(&self, index: usize) -> bool {
        let is_barred = self.seeds.label(index).is_some_and(|own| own != self.label);
        self.is_contradicted(index) && !self.reached.contains_key(&index) && !is_barred
    }

    /// A seed on an object's blurred edge has a density that the skull's whole surface shares, so it starts no front.
    fn starts_a_front(&self, profile: Profile) -> bool {
        !profile.rises_by(1.15) && (self.label == Label::NotBone || f32::from(profile.own) > LEAST_BONE_HU)
    }

    fn flood(&mut self) {
        let per_step = self.maps.hu.grid.spacing_mm()[0] / REACH_MM * FADED as f32;
        let own = self.seeds.0.iter().filter(|(_, seed)| seed.label == self.label && seed.spreads);
        let starts =
            own.filter(|(index, _)| self.is_contradicted(**index)).map(|(&index, _)| (index, self.profile(index)));
        let starts = starts.filter(|&(_, profile)| self.starts_a_front(profile));
        let mut front: BinaryHeap<_> = starts.map(|(index, seed)| Reverse((0_u32, index, seed))).collect();
        while let Some(Reverse((distance, index, seed))) = front.pop() {
            if self.reached.contains_key(&index) {
                continue;
            }
            self.reached.insert(index, Arrival { distance, seed });
            // The blurred edge of the bone all around is as dense as a thin sheet, and would lead a bone stroke over it.
            if self.label == Label::Bone && self.profile(index).rises_by(1.3) {
                continue;
            }
            for other in self.around(index).filter(|&other| self.is_open(other)) {
                let step = per_step * resistance(self.label, seed, self.profile(other));
                let further = distance.saturating_add(step as u32);
                front.extend((further < FADED).then_some(Reverse((further, other, seed))));
            }
        }
    }

    /// The connected sets of the voxels that were reached.
    fn fronts(&self) -> Vec<Vec<usize>> {
        let mut left: HashSet<usize> = self.reached.keys().copied().collect();
        let mut fronts = Vec::new();
        for &start in self.reached.keys() {
            let mut front = Vec::from_iter(left.take(&start));
            let mut done = 0;
            while let Some(&index) = front.get(done) {
                front.extend(self.around(index).filter(|other| left.remove(other)));
                done += 1;
            }
            fronts.extend((!front.is_empty()).then_some(front));
        }
        fronts
    }

    /// Whether a front has run through the skull's own bone until it faded, where an object's would have met edges.
    fn has_leaked(&self, front: &[usize], is_skull: &impl Fn(Voxel) -> bool) -> bool {
        let ways_on = front.iter().flat_map(|&index| {
            let unpainted =
                self.around(index).filter(|&other| self.is_open(other) && self.seeds.label(other).is_none());
            unpainted.map(move |other| resistance(self.label, self.reached[&index].seed, self.profile(other)))
        });
        let resistances: Vec<f32> = ways_on.collect();
        let unbounded = resistances.iter().filter(|&&resistance| resistance < EDGE_RESISTANCE).count();
        let mean_hu = front.iter().map(|&index| f32::from(self.hu(index))).sum::<f32>() / front.len() as f32;
        // Marrow may be as faint as scalp, but has bone on both sides.
        let is_marrow = mean_hu < SKULL_HU.start && 2 * resistances.len() > front.len();
        unbounded as f32 > UNBOUNDED_SHARE * resistances.len() as f32
            && (SKULL_HU.contains(&mean_hu) || is_marrow)
            && is_skull(self.maps.hu.grid.voxel(front[0]))
    }

    fn take_back_leaks(&mut self, is_skull: &impl Fn(Voxel) -> bool) {
        let mut leaks = self.fronts();
        leaks.retain(|front| self.has_leaked(front, is_skull));
        leaks.iter().flatten().for_each(|index| _ = self.reached.remove(index));
    }

    /// An object's blurred edge goes with it: a voxel that is no denser, then two that each fall off clearly.
    fn take_blurred_edge(&mut self) {
        let mut rim: Vec<(usize, Arrival)> = self.reached.iter().map(|(&index, &arrival)| (index, arrival)).collect();
        for percent in [103, 90, 70] {
            let mut steps = Vec::new();
            for (from, arrival) in rim.drain(..) {
                let falls = |to: &usize| i32::from(self.hu(*to)) * 100 < i32::from(self.hu(from)) * percent;
                steps.extend(
                    self.around(from).filter(|to| self.is_contradicted(*to) && falls(to)).map(|to| (to, arrival)),
                );
            }
            for (index, arrival) in steps {
                if self.reached.get(&index).is_none_or(|known| arrival.distance < known.distance) {
                    self.reached.insert(index, arrival);
                    rim.push((index, arrival));
                }
            }
        }
    }
}

/// The odds that the seeds put in place of the network's, by voxel index.
///
/// `is_skull` says whether a voxel belongs to the largest piece of what the network takes for bone.
pub fn overridden_odds(maps: &Maps, seeds: &Seeds, is_skull: impl Fn(Voxel) -> bool) -> HashMap<usize, i8> {
    let mut odds = HashMap::default();
    for (label, wanted) in [(Label::Bone, OVERRIDE), (Label::NotBone, -OVERRIDE)] {
        let mut spread = Spread { maps, seeds, label, reached: HashMap::default() };
        spread.flood();
        if label == Label::NotBone {
            spread.take_back_leaks(&is_skull);
            spread.take_blurred_edge();
        }
        for (index, arrival) in spread.reached {
            // The stroke has its full say over the first three quarters of its reach.
            let sway = (4.0 * (1.0 - arrival.distance as f32 / FADED as f32)).min(1.0);
            let own = f32::from(maps.odds.values[index]);
            odds.insert(index, (own + (wanted - own) * sway) as i8);
        }
    }
    odds
}
