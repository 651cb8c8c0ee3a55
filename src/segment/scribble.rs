//! The user's corrections. They paint one seed volume, the later over the earlier, and the skull depends on that alone.
//!
//! Each is placed in millimetres, so it holds on whatever grid a model works on.

use std::collections::BTreeMap;

use crate::volume::{Bits, Grid, Piece, Point, Volume, Voxel, distance_to_segment};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Bone = 1,
    NotBone = 2,
}

/// What a scribble paints.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seed {
    pub label: Label,
    /// Whether it also changes the rest of the object that it lies in.
    pub spreads: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Scribble {
    /// A ball dragged along a path. With no seed it erases.
    Stroke { path: Vec<Point>, radius_mm: f32, seed: Option<Seed> },
    /// A piece that was clicked, or one label of a volume, on the grid that it came with.
    Solid { grid: Grid, voxels: Piece, seed: Seed },
}

/// The voxels of `grid` that a ball touches on its way along a path.
fn along(path: &[Point], radius_mm: f32, grid: &Grid) -> Vec<Voxel> {
    // The thinnest brush still reaches the nearest voxel.
    let radius_mm = radius_mm.max(0.87 * grid.spacing_mm()[0]);
    let ends = path.iter().skip(1).chain(path.last());
    let touched = |(&from, &to): (&Point, &Point)| {
        let near = grid.box_around([from, to], radius_mm).voxels();
        near.filter(move |&voxel| distance_to_segment([from, to], grid.position(voxel)) <= radius_mm)
    };
    path.iter().zip(ends).flat_map(touched).collect()
}

/// The voxels of `grid` that a solid on its `own` grid covers.
fn covered(voxels: &Piece, own: &Grid, grid: &Grid) -> Vec<Voxel> {
    let own_from_lps = own.voxel_from_lps();
    let is_covered =
        |voxel: Voxel| own.nearest(own_from_lps * grid.position(voxel)).is_some_and(|at| voxels.contains(at));
    let near = grid.box_around(own.crop(voxels.bounds()).corners(), own.spacing_mm().iter().sum());
    let mut found: Vec<Voxel> = near.voxels().filter(|&voxel| is_covered(voxel)).collect();

    // A stroke on one slice of a finer grid can fall between this grid's centres.
    let here = own.transformed(&grid.voxel_from_lps());
    let is_missed = |voxel: &Voxel| !is_covered(*voxel) && !grid.neighbours(*voxel).any(is_covered);
    found.extend(voxels.voxels().filter_map(|voxel| grid.nearest(here.position(voxel))).filter(is_missed));
    found
}

impl Scribble {
    /// The scribbles in a volume that holds 1 for bone and 2 for not bone.
    pub fn of_labels(labels: &Volume<u8>, spreads: bool) -> Vec<Self> {
        let solid = |label: Label| {
            let voxels = Piece::of(&Bits::of(labels, |value| value == label as u8));
            (voxels.voxel_count > 0).then_some(Self::Solid { grid: labels.grid, voxels, seed: Seed { label, spreads } })
        };
        [Label::Bone, Label::NotBone].into_iter().filter_map(solid).collect()
    }

    pub fn voxels_on(&self, grid: &Grid) -> Vec<Voxel> {
        match self {
            Self::Stroke { path, radius_mm, .. } => along(path, *radius_mm, grid),
            Self::Solid { grid: own, voxels, .. } if own == grid => voxels.voxels().collect(),
            Self::Solid { grid: own, voxels, .. } => covered(voxels, own, grid),
        }
    }

    /// Whether a scribble from a file can be painted.
    pub fn is_well_formed(&self) -> bool {
        match self {
            Self::Stroke { radius_mm, .. } => radius_mm.is_finite(),
            Self::Solid { grid, voxels, .. } => grid.is_sound() && voxels.fits(grid),
        }
    }

    fn seed(&self) -> Option<Seed> {
        match *self {
            Self::Stroke { seed, .. } => seed,
            Self::Solid { seed, .. } => Some(seed),
        }
    }
}

/// By voxel index.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seeds(pub BTreeMap<usize, Seed>);

impl Seeds {
    pub fn painted<'a>(grid: &Grid, scribbles: impl IntoIterator<Item = &'a Scribble>) -> Self {
        let mut seeds = BTreeMap::new();
        for scribble in scribbles {
            for index in scribble.voxels_on(grid).into_iter().map(|voxel| grid.index(voxel)) {
                match scribble.seed() {
                    Some(seed) => seeds.insert(index, seed),
                    None => seeds.remove(&index),
                };
            }
        }
        Self(seeds)
    }

    pub fn label(&self, index: usize) -> Option<Label> {
        self.0.get(&index).map(|seed| seed.label)
    }

    /// The voxels that these seeds and `other` label differently.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = usize> {
        self.0.keys().chain(other.0.keys()).copied().filter(|&index| self.label(index) != other.label(index))
    }
}
