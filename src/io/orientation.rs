//! The sides of the patient towards which a file's axes run: as the file states them, or as the user does.

use nalgebra::Matrix3;
use serde::{Deserialize, Serialize};

use super::Finding;
use crate::volume::{Grid, Vector};

/// The two ends of LPS's x, then of y, then of z.
const SIDES: &str = "LRPASI";

/// The side of the patient towards which each voxel axis runs, written as three letters such as `LPS` or `RAS`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Orientation {
    lps_from_axes: Matrix3<f32>,
}

fn towards(side: usize) -> Vector {
    Vector::ith(side / 2, if side.is_multiple_of(2) { 1.0 } else { -1.0 })
}

impl std::str::FromStr for Orientation {
    type Err = &'static str;

    fn from_str(letters: &str) -> Result<Self, Self::Err> {
        let axes: Option<Vec<Vector>> =
            letters.to_uppercase().chars().map(|letter| SIDES.find(letter).map(towards)).collect();
        let axes = axes.filter(|axes| axes.len() == 3).map(|axes| Matrix3::from_columns(&axes));
        let axes = axes.filter(|axes| axes.determinant() != 0.0);
        axes.map(|lps_from_axes| Self { lps_from_axes })
            .ok_or("use one letter each of L or R, P or A, and S or I, such as LPS")
    }
}

impl std::fmt::Display for Orientation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.lps_from_axes.column_iter().try_for_each(|axis| {
            let side = 2 * axis.iamax() + usize::from(axis.sum() < 0.0);
            write!(formatter, "{}", &SIDES[side..=side])
        })
    }
}

impl From<Orientation> for String {
    fn from(orientation: Orientation) -> Self {
        orientation.to_string()
    }
}

impl TryFrom<String> for Orientation {
    type Error = &'static str;

    fn try_from(letters: String) -> Result<Self, Self::Error> {
        letters.parse()
    }
}

impl Orientation {
    /// The one that a grid's axes lie nearest to.
    pub fn of(grid: &Grid) -> Self {
        const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let directions = grid.directions();
        let agreement = |order: &[usize; 3]| (0..3).map(|axis| directions[(order[axis], axis)].abs()).sum::<f32>();
        let order = ORDERS.into_iter().max_by(|a, b| agreement(a).total_cmp(&agreement(b))).unwrap_or(ORDERS[0]);
        let axes = [0, 1, 2].map(|axis| Vector::ith(order[axis], directions[(order[axis], axis)].signum()));
        Self { lps_from_axes: Matrix3::from_columns(&axes) }
    }

    /// The turn or mirror that takes a head as `other` places it to where this does.
    pub fn relative_to(self, other: Self) -> Matrix3<f32> {
        self.lps_from_axes * other.lps_from_axes.transpose()
    }

    /// The same, with the head turned or mirrored.
    pub fn changed(self, change: Matrix3<f32>) -> Self {
        Self { lps_from_axes: change * self.lps_from_axes }
    }

    /// The grid with its axes towards these sides. It keeps its first voxel, and any tilt of the gantry.
    pub fn applied_to(self, grid: Grid) -> Grid {
        Grid { steps: self.relative_to(Self::of(&grid)) * grid.steps, ..grid }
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
    let doubt = match &stated[..] {
        [] => Some(Finding::NoOrientation),
        [a, b] if sides_disagree(a, b) => Some(Finding::SidesDisagree),
        _ => None,
    };
    let Some(given) = by_user else {
        findings.extend(doubt);
        return grid;
    };
    let own = doubt.is_none().then(|| Orientation::of(&grid));
    findings.extend((own != Some(given)).then_some(Finding::OrientationGiven { given, stated: own }));
    stated.into_iter().find(|grid| Orientation::of(grid) == given).unwrap_or(given.applied_to(grid))
}
