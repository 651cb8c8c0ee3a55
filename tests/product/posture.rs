//! The anatomy checks the header.

use calvaria::case::{Case, CaseError};
use calvaria::complete::Side;
use calvaria::io::{self, Head, ReadOptions};
use calvaria::volume::{Grid, Vector, Volume};
use nalgebra::{Matrix3, Rotation3};

use crate::formats::Folder;
use crate::support::{CPU, DEMO, assert_says, quiet, skull_of};

/// The demo's skull, in a file whose header turns, mirrors or stretches it.
pub fn misplaced(folder: &Folder, change: Matrix3<f32>) -> std::path::PathBuf {
    let grid = Grid::centred([140, 170, 150], 1.4);
    let mask = skull_of(&DEMO).mask_on(grid);
    folder.volume("skull.nrrd", &Volume { grid: Grid { steps: change * grid.steps, ..grid }, ..mask })
}

fn opened(change: Matrix3<f32>, orientation: Option<&str>) -> Case {
    let options =
        ReadOptions { orientation: orientation.map(|letters| letters.parse().unwrap()), ..Default::default() };
    Case::new(Head::of(&io::read(&misplaced(&Folder::new(), change), &options, &quiet()).unwrap()).unwrap())
}

fn side_planned(mut case: Case) -> Result<Side, CaseError> {
    Ok(case.update_parts(&CPU, &quiet())?.implant(0).unwrap().side)
}

pub fn scaled(x: f32, y: f32, z: f32) -> Matrix3<f32> {
    Matrix3::from_diagonal(&Vector::new(x, y, z))
}

#[test]
fn a_head_that_is_upside_down_or_back_to_front_is_refused_until_its_axes_are_stated() {
    assert_says(side_planned(opened(scaled(1.0, 1.0, -1.0), None)).unwrap_err(), "upside down");
    assert_says(side_planned(opened(scaled(-1.0, -1.0, 1.0), None)).unwrap_err(), "back to front");
    let corrected = opened(scaled(1.0, 1.0, -1.0), Some("LPS"));
    assert_says(
        corrected.head.findings.iter().map(ToString::to_string).collect::<String>(),
        "in place of the file's LPI",
    );
    assert_eq!(side_planned(corrected).unwrap(), Side::Left);
}

#[test]
fn a_sound_orientation_cannot_be_overruled_and_a_tilted_head_plans() {
    assert_says(side_planned(opened(Matrix3::identity(), Some("RPS"))).unwrap_err(), "agrees with the anatomy");
    let tilted = Rotation3::from_euler_angles(0.9, 0.2, 1.2);
    assert_eq!(side_planned(opened(*tilted.matrix(), None)).unwrap(), Side::Left);
}

#[test]
fn proportions_that_no_head_has_are_refused_and_a_long_or_a_flat_skull_is_not() {
    let survey = |change| opened(change, None).update_survey(&CPU, &quiet()).map(drop);
    assert_says(survey(scaled(1.0, 1.0, 0.62)).unwrap_err(), "from top to bottom, the skull is 0.6 times");
    assert_says(survey(scaled(1.6, 1.0, 1.0)).unwrap_err(), "from side to side");
    survey(scaled(0.88, 1.15, 0.95)).unwrap();
    survey(scaled(1.05, 1.0, 0.8)).unwrap();
}

#[test]
fn a_flat_skull_that_has_lost_its_top_is_not_taken_for_a_squashed_one() {
    let bone = crate::support::INTACT.sampler(2.0);
    for (flatness, top_mm) in [(0.85, 20.0), (0.8, 25.0), (0.78, 32.0)] {
        let topless = |at: calvaria::volume::Point| bone([at.x, at.y, at.z / flatness].into()).max(at.z - top_mm);
        let mask = Volume::from_fn(Grid::centred([140, 170, 150], 1.4), |at| i16::from(topless(at) < 0.0));
        let skull = crate::support::case_of(mask).update_skull(&CPU, &quiet()).unwrap();
        CPU.completer().unwrap().pose(skull.measured()).unwrap();
    }
}
