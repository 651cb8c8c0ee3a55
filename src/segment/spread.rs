//! Spreads a stroke in 3D to the edges of the object that it lies in.
//!
//! A hard seed alone would flip little more than itself where the network is sure. So each seed that contradicts the
//! network also overrides the odds around it, fading with a geodesic distance that is short through voxels like the seed
//! and long across a change of density.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap as HashMap;

use super::maps::{Maps, STEPS_A_NAT};
use super::{Label, Seeds};

/// How far a stroke spreads, counted along the grid's axes, through tissue just like its own.
const REACH_MM: f32 = 30.0;
/// The geodesic distance at which a stroke has faded out.
const FADED: u32 = 10_000;
/// A bone stroke spreads only from and through voxels that are denser than soft tissue.
const LEAST_BONE_HU: f32 = 100.0;
/// The odds that a stroke gives the voxels that it fully reaches.
const OVERRIDE: f32 = 9.0 * STEPS_A_NAT;

/// A voxel's density, and the least and the greatest among it and its neighbours.
type Profile = [i16; 3];

fn is_slope([own, _, most]: Profile) -> bool {
    f32::from(most) > 1.3 * f32::from(own) + 60.0
}

/// The cost of each millimetre through a voxel, for a front that started at `seed`.
fn resistance(label: Label, seed: Profile, here: Profile) -> f32 {
    let ([seed_hu, seed_least, seed_most], [hu, least, most]) = (seed.map(f32::from), here.map(f32::from));
    let unlike = match label {
        // What was missed is thin, and its density wavers with its thickness. Denser is no reason to stop.
        Label::Bone if hu < LEAST_BONE_HU => return f32::INFINITY,
        Label::Bone => (seed_hu - hu).max(0.0) / (0.4 * seed_hu),
        // The neighbours tell the inside of an even lump from a table of the skull that is just as dense.
        Label::NotBone => {
            (seed_hu - hu).abs().max(seed_least - least).max(most - seed_most) / (40.0 + 0.07 * seed_hu.abs())
        }
    };
    1.0 + unlike.powi(4)
}

/// The geodesic distance to each voxel that a label's seeds reach, among those that the network labels otherwise.
fn distances(maps: &Maps, seeds: &Seeds, label: Label) -> HashMap<usize, u32> {
    let grid = maps.hu.grid;
    let contradicted = |index: usize| (maps.odds.values[index] > 0) != (label == Label::Bone);
    let per_step = grid.spacing_mm()[0] / REACH_MM * FADED as f32;
    let hu = |index: usize| maps.hu.values[index];
    let around = |index: usize| grid.neighbours(grid.voxel(index)).map(|voxel| grid.index(voxel));
    let profile = |index: usize| {
        around(index).map(hu).fold([hu(index); 3], |[own, least, most], hu| [own, least.min(hu), most.max(hu)])
    };
    // A seed on an object's blurred edge has a density that the skull's whole surface shares, so it starts no front.
    let is_core = |[own, _, most]: Profile| {
        f32::from(most) < 1.15 * f32::from(own) + 60.0 && (label == Label::NotBone || f32::from(own) > LEAST_BONE_HU)
    };
    let starts = seeds
        .0
        .iter()
        .filter(|&(&index, &own)| own == label && contradicted(index))
        .map(|(&index, _)| (index, profile(index)));
    let mut front: BinaryHeap<_> =
        starts.filter(|start| is_core(start.1)).map(|(index, seed)| Reverse((0_u32, index, seed))).collect();
    let mut reached = HashMap::default();
    while let Some(Reverse((distance, index, seed))) = front.pop() {
        if reached.contains_key(&index) {
            continue;
        }
        reached.insert(index, distance);
        // The blurred edge of the bone all around is as dense as a thin sheet, and would lead a bone stroke over it.
        if label == Label::Bone && is_slope(profile(index)) {
            continue;
        }
        let open = |other: &usize| {
            contradicted(*other) && !reached.contains_key(other) && seeds.0.get(other).is_none_or(|&own| own == label)
        };
        for other in around(index).filter(open) {
            let further = distance.saturating_add((per_step * resistance(label, seed, profile(other))) as u32);
            front.extend((further < FADED).then_some(Reverse((further, other, seed))));
        }
    }
    if label == Label::NotBone {
        // An object's blurred edge goes with it: a voxel that is no denser, then two that each fall off clearly.
        let mut rim: Vec<(usize, u32)> = reached.iter().map(|(&index, &distance)| (index, distance)).collect();
        for percent in [103, 90, 70] {
            let falls =
                |from: usize, to: usize| contradicted(to) && i32::from(hu(to)) * 100 < i32::from(hu(from)) * percent;
            let steps: Vec<_> = rim
                .drain(..)
                .flat_map(|(from, distance)| {
                    around(from).filter(move |&to| falls(from, to)).map(move |to| (to, distance))
                })
                .collect();
            for (index, distance) in steps {
                let known = reached.entry(index).or_insert(FADED);
                rim.extend((distance < *known).then_some((index, distance)));
                *known = distance.min(*known);
            }
        }
    }
    reached
}

/// The odds that the seeds put in place of the network's, by voxel index.
pub fn overridden_odds(maps: &Maps, seeds: &Seeds) -> HashMap<usize, i8> {
    let mut odds = HashMap::default();
    for (label, wanted) in [(Label::Bone, OVERRIDE), (Label::NotBone, -OVERRIDE)] {
        odds.extend(distances(maps, seeds, label).into_iter().map(|(index, distance)| {
            let (own, sway) =
                (f32::from(maps.odds.values[index]), (4.0 * (1.0 - distance as f32 / FADED as f32)).min(1.0));
            (index, (own + (wanted - own) * sway) as i8)
        }));
    }
    odds
}
