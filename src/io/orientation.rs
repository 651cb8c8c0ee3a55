//! The orientation that a user states for a file that lacks a trustworthy one.

use nalgebra::Matrix3;

use super::Finding;
use crate::volume::{Grid, Vector};

/// The side of the patient towards which each voxel axis runs, written as three letters such as `LPS` or `RAS`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Orientation(Matrix3<f32>);

impl std::str::FromStr for Orientation {
    type Err = &'static str;

    fn from_str(letters: &str) -> Result<Self, Self::Err> {
        let direction = |letter| "LRPASI".find(letter).map(|i| Vector::ith(i / 2, if i % 2 == 0 { 1.0 } else { -1.0 }));
        let axes: Option<Vec<Vector>> = letters.to_uppercase().chars().map(direction).collect();
        let axes = axes.filter(|axes| axes.len() == 3).map(|axes| Matrix3::from_columns(&axes));
        axes.filter(|axes| axes.determinant() != 0.0)
            .map(Self)
            .ok_or("use one letter each of L or R, P or A, and S or I, such as LPS")
    }
}

impl Orientation {
    fn describes(&self, grid: &Grid) -> bool {
        (0..3).all(|axis| grid.directions().column(axis).dot(&self.0.column(axis)) > 0.7)
    }
}

fn sides_disagree(a: &Grid, b: &Grid) -> bool {
    let leftward = |grid: &Grid| grid.directions().row(0).into_owned();
    a.steps.determinant() * b.steps.determinant() < 0.0 || leftward(a).dot(&leftward(b)) < 0.0
}

/// Chooses among the placements that a file states, best first. `bare` has the voxel size alone.
pub(super) fn place(stated: &[Grid], bare: Grid, by_user: Option<Orientation>, findings: &mut Vec<Finding>) -> Grid {
    let stated: Vec<Grid> = stated.iter().copied().filter(Grid::is_sound).collect();
    let grid = stated.first().copied().unwrap_or(bare);
    if !grid.is_sound() {
        findings.push(Finding::NoGeometry);
        return Grid::centred(bare.size, 1.0);
    }
    match (by_user, &stated[..]) {
        (Some(orientation), _) => {
            let steps = orientation.0 * Matrix3::from_diagonal(&grid.spacing_mm().into());
            return stated.iter().copied().find(|grid| orientation.describes(grid)).unwrap_or(Grid { steps, ..grid });
        }
        (None, []) => findings.push(Finding::NoOrientation),
        (None, [a, b]) if sides_disagree(a, b) => findings.push(Finding::SidesDisagree),
        _ => {}
    }
    grid
}
