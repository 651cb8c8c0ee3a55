//! The user's corrections. They paint one seed volume, the later over the earlier, and the skull depends on that alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::volume::{Grid, Point, Volume, distance_to_segment};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Label {
    Bone = 1,
    NotBone = 2,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Scribble {
    /// A ball dragged along a path. With no label it erases.
    Stroke { path: Vec<Point>, radius_mm: f32, label: Option<Label> },
    /// Voxels of the maps' grid, by index: a piece that was clicked, or a volume of labels.
    Voxels { indices: Vec<u32>, label: Label },
}

impl Scribble {
    /// The scribbles that a volume of labels, 1 for bone and 2 for not bone, paints on `grid`.
    pub fn of_labels(labels: &Volume<u8>, grid: Grid) -> [Self; 2] {
        let (mut resampled, here) = (labels.resample_nearest(grid), labels.grid.transformed(&grid.voxel_from_lps()));
        // A stroke on one slice of a finer grid can fall between this grid's centres.
        for (index, &label) in labels.values.iter().enumerate().filter(|(_, label)| **label != 0) {
            if let Some(voxel) =
                grid.nearest(here.position(labels.grid.voxel(index))).filter(|&voxel| resampled[voxel] == 0)
            {
                resampled[voxel] = label;
            }
        }
        let indices = |label: Label| {
            resampled
                .values
                .iter()
                .zip(0..)
                .filter(|&(&value, _)| value == label as u8)
                .map(|(_, index)| index)
                .collect()
        };
        [Label::Bone, Label::NotBone].map(|label| Self::Voxels { indices: indices(label), label })
    }
}

/// Labels by voxel index.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seeds(pub BTreeMap<usize, Label>);

impl Seeds {
    pub fn painted<'a>(grid: &Grid, scribbles: impl IntoIterator<Item = &'a Scribble>) -> Self {
        let mut seeds = BTreeMap::new();
        for scribble in scribbles {
            match scribble {
                Scribble::Voxels { indices, label } => seeds.extend(
                    indices.iter().map(|&index| (index as usize, *label)).filter(|seed| seed.0 < grid.voxel_count()),
                ),
                Scribble::Stroke { path, radius_mm, label } => {
                    // The thinnest brush still reaches the nearest voxel.
                    let radius_mm = radius_mm.max(0.87 * grid.spacing_mm()[0]);
                    for (&from, &to) in path.iter().zip(path.iter().skip(1).chain(path.last())) {
                        let touched = |point: Point| distance_to_segment([from, to], point) <= radius_mm;
                        for voxel in grid
                            .box_around([from, to], radius_mm)
                            .voxels()
                            .filter(|&voxel| touched(grid.position(voxel)))
                        {
                            match label {
                                Some(label) => seeds.insert(grid.index(voxel), *label),
                                None => seeds.remove(&grid.index(voxel)),
                            };
                        }
                    }
                }
            }
        }
        Self(seeds)
    }

    /// The voxels that these seeds and `other` label differently.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = usize> {
        self.0.keys().chain(other.0.keys()).copied().filter(|index| self.0.get(index) != other.0.get(index))
    }
}
