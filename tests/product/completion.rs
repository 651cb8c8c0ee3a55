//! The missing bone, on the demo's skull made whole and then cut.

use calvaria::case::{Case, CaseError};
use calvaria::complete::{CompletionError, Defect, Side};
use calvaria::volume::{Field, Grid, Point, Vector, Volume, VoxelBox};
use nalgebra::{Affine3, Matrix3, Rotation3};

use crate::support::{CPU, INTACT, assert_says, dice, mask_case, quiet};

/// The whole skull without cones around some directions, and what they took.
pub fn cut(holes: &[([f32; 3], f32)]) -> [Field; 2] {
    let beside = |at: Point| {
        holes
            .iter()
            .map(|&(towards, radius_mm)| at.coords.angle(&Vector::from(towards)) * 75.0 - radius_mm)
            .fold(f32::MAX, f32::min)
    };
    let outside = Volume::from_fn(INTACT.grid, |at| beside(at).max(45.0 - at.coords.norm()));
    [INTACT.zip(&outside, |bone, outside| bone.max(-outside)), INTACT.zip(&outside, f32::max)]
}

fn defects(mut case: Case) -> Vec<Defect> {
    case.update_restoration(&CPU, &quiet()).unwrap().missing.clone()
}

#[test]
fn an_intact_skull_has_no_defect_even_with_its_vertex_or_its_base_out_of_view() {
    let (grid, [width, height, depth]) = (INTACT.grid, INTACT.grid.size);
    for planes in [0..depth, 0..depth - 16, 50..depth] {
        assert!(
            defects(mask_case(
                &INTACT,
                grid.crop(VoxelBox { low: [0, 0, planes.start], high: [width, height, planes.end] })
            ))
            .is_empty(),
            "{planes:?}"
        );
    }
}

#[test]
fn each_of_two_defects_is_its_own_result_with_its_side() {
    let [skull, truth] = cut(&[([-1.0, 0.2, 0.6], 30.0), ([0.8, -0.5, 0.6], 11.0)]);
    let found = defects(mask_case(&skull, skull.grid));
    assert_eq!(found.iter().map(|defect| defect.side).collect::<Vec<_>>(), [Side::Right, Side::Left]);
    assert!(dice(&Defect::mask_on(&found, skull.grid), &truth.mask_on(skull.grid)) > 0.92);
}

#[test]
fn a_turned_skull_on_a_mirrored_grid_of_other_voxels_gives_the_same_left_defect() {
    let turn: Affine3<f32> = nalgebra::convert(Rotation3::new(Vector::new(0.5, -0.3, 0.4)));
    let [skull, truth] =
        cut(&[([1.0, 0.0, 0.5], 35.0)]).map(|field| Volume { grid: field.grid.transformed(&turn), ..field });
    let grid = Grid {
        size: [300, 260, 170],
        origin: [105.0, -115.0, -90.0].into(),
        steps: Matrix3::from_diagonal(&Vector::new(-0.7, 0.9, 1.2)),
    };
    let found = defects(mask_case(&skull, grid));
    assert_eq!(found.iter().map(|defect| defect.side).collect::<Vec<_>>(), [Side::Left]);
    assert!(dice(&Defect::mask_on(&found, grid), &truth.mask_on(grid)) > 0.9);
}

#[test]
fn a_defect_whose_rim_leaves_the_scan_asks_for_a_fuller_one() {
    let ([skull, _], [width, height, depth]) = (cut(&[([1.0, 0.0, 1.2], 35.0)]), INTACT.grid.size);
    let mut case = mask_case(&skull, skull.grid.crop(VoxelBox { low: [0; 3], high: [width, height, depth - 25] }));
    assert_says(
        case.update_restoration(&CPU, &quiet()).unwrap().first_error().unwrap().1,
        "runs out of the field of view",
    );
}

#[test]
fn a_vertex_defect_is_closed_in_a_mask_that_was_cropped_to_the_remaining_bone() {
    let [skull, _] = cut(&[([0.0, 0.1, 1.0], 30.0)]);
    let grid =
        skull.grid.crop(skull.grid.box_around(skull.grid.crop(skull.bounds(|mm| mm < 0.0).unwrap()).corners(), 3.0));
    assert_eq!(defects(mask_case(&skull, grid)).iter().map(|defect| defect.side).collect::<Vec<_>>(), [Side::Midline]);
}

#[test]
fn a_skull_of_a_size_that_no_head_has_is_refused() {
    let shrunken =
        Volume { grid: Grid { steps: INTACT.grid.steps / 2.0, ..INTACT.grid }, values: INTACT.values.clone() };
    let error = mask_case(&shrunken, shrunken.grid).update_survey(&CPU, &quiet()).map(drop).unwrap_err();
    assert!(
        matches!(error, CaseError::Completion(CompletionError::Size(..0.6) | CompletionError::NotASkull)),
        "{error}"
    );
}
