//! The missing bone, on the demo's skull made whole, deformed and then cut.

use std::sync::LazyLock;

use calvaria::case::{Case, CaseError};
use calvaria::complete::{CompletionError, Defect, Pose, Prediction, Side, chart};
use calvaria::volume::{Field, Grid, Point, Vector, Volume, VoxelBox};
use nalgebra::{Affine3, Matrix3, Rotation3};

use crate::support::{CPU, INTACT, assert_near, assert_says, dice, mask_case, quiet};

/// The demo's whole skull as no mean skull is: skewed and flattened at the back on one side, and with a wavy vault.
static LOPSIDED: LazyLock<Field> = LazyLock::new(|| {
    let bone = INTACT.sampler(Field::OUTSIDE_MM);
    Volume::from_fn(INTACT.grid, |at| {
        let ray = at.coords.normalize();
        let flattening_mm = 4.0 * ((ray.dot(&Vector::new(0.6, 0.75, 0.28)) - 1.0) / 0.25).exp();
        let waves_mm = 1.0 + (3.0 * ray.y + ray.x).sin() * (2.0 * ray.z).cos();
        bone(at + ray * (flattening_mm + waves_mm) + Vector::y() * 0.03 * at.x)
    })
});

/// That skull without cones around some directions, and what they took.
pub fn cut(holes: &[([f32; 3], f32)]) -> [Field; 2] {
    let beside = |at: Point| {
        holes
            .iter()
            .map(|&(towards, radius_mm)| at.coords.angle(&Vector::from(towards)) * 75.0 - radius_mm)
            .fold(f32::MAX, f32::min)
    };
    let outside = Volume::from_fn(LOPSIDED.grid, |at| beside(at).max(45.0 - at.coords.norm()));
    [LOPSIDED.zip(&outside, |bone, outside| bone.max(-outside)), LOPSIDED.zip(&outside, f32::max)]
}

fn defects(mut case: Case) -> Vec<Defect> {
    case.update_restoration(&CPU, &quiet()).unwrap().missing.clone()
}

#[test]
fn an_intact_skull_has_no_defect_even_with_its_vertex_or_its_base_out_of_view() {
    let (grid, [width, height, depth]) = (LOPSIDED.grid, LOPSIDED.grid.size);
    for planes in [0..depth, 0..depth - 16, 50..depth] {
        assert!(
            defects(mask_case(
                &LOPSIDED,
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

/// How a hole's restoration compares with the bone that was cut out.
struct Outcome {
    volume_ratio: f32,
    share_in_band: f32,
    middle_band_mm: f32,
}

fn restored(towards: Vector, radius_mm: f32) -> Outcome {
    let [skull, truth] = cut(&[(towards.into(), radius_mm)]);
    let mut case = mask_case(&skull, skull.grid);
    let restoration = case.update_restoration(&CPU, &quiet()).unwrap();
    let Prediction { pose, bone: Some(bone), .. } = &*restoration.prediction.value else { panic!("no defect") };
    let [restored, whole] = [&bone.whole, &*LOPSIDED].map(|solid| solid.sampler(Field::OUTSIDE_MM));
    let band_mm = |ray: Vector| chart::value(bone.uncertainty.as_ref().unwrap(), pose.atlas_from_lps() * ray);
    let is_held = |ray: &&Vector| {
        let outer = |solid: &dyn Fn(Point) -> f32| chart::wall(|mm| solid(pose.centre() + **ray * mm), 45.0, 110.0);
        (outer(&restored).unwrap()[1] - outer(&whole).unwrap()[1]).abs() < band_mm(**ray)
    };
    let rays: Vec<Vector> = chart::spiral(3000).filter(|ray| ray.angle(&towards) < radius_mm / 100.0).collect();
    Outcome {
        volume_ratio: restoration.missing[0].volume_mm3 / truth.pieces()[0].volume_mm3(&truth.grid),
        share_in_band: rays.iter().filter(is_held).count() as f32 / rays.len() as f32,
        middle_band_mm: band_mm(towards),
    }
}

#[test]
fn a_fresh_cut_is_restored_with_its_volume_and_within_its_band() {
    let outcome = restored(Vector::new(0.9, 0.2, 0.5), 45.0);
    assert_near(outcome.volume_ratio, 1.0, 0.06);
    assert_near(outcome.share_in_band, 0.9, 0.15);
    assert_near(outcome.middle_band_mm, 1.2, 0.8);
}

#[test]
fn the_band_of_a_near_total_defect_is_wide_and_holds_the_truth() {
    let outcome = restored(Vector::new(0.1, -0.3, 1.0), 89.0);
    assert_near(outcome.share_in_band, 0.9, 0.15);
    assert_near(outcome.middle_band_mm, 5.0, 2.0);
}

#[test]
fn a_skull_without_its_top_is_posed_as_the_whole_one_is() {
    let [topless, _] = cut(&[([0.0, 0.0, 1.0], 95.0)]);
    let [topless, whole] = [&topless, &*LOPSIDED].map(|field| {
        let skull = mask_case(field, field.grid).update_skull(&CPU, &quiet()).unwrap();
        CPU.completer().unwrap().pose(skull.measured()).unwrap()
    });
    let vertex = |pose: Pose| pose.lps_from_atlas * Point::new(0.0, 0.0, 80.0);
    assert_near(vertex(topless).z, vertex(whole).z, 3.0);
}

/// How far the restored contour lies over the true one, across a hole whose edge thins over this width.
fn bias_with_a_healed_edge_mm(taper_mm: f32) -> f32 {
    let towards = Vector::new(0.9, 0.2, 0.5);
    let distances = LOPSIDED.redistanced(5.0);
    let healed = Volume::from_voxels(LOPSIDED.grid, |voxel| {
        let beside_mm = LOPSIDED.grid.position(voxel).coords.angle(&towards) * 75.0 - 35.0;
        let thinning_mm = 2.5 * (1.0 - beside_mm / taper_mm).max(0.0);
        (distances[voxel] + thinning_mm).max(-beside_mm)
    });
    let mut case = mask_case(&healed, healed.grid);
    let survey = case.update_survey(&CPU, &quiet()).unwrap();
    let restored = survey.prediction.value.bone.as_ref().unwrap().whole.sampler(Field::OUTSIDE_MM);
    let whole = LOPSIDED.sampler(Field::OUTSIDE_MM);
    let error_mm = |ray: Vector| {
        let outer = |solid: &dyn Fn(Point) -> f32| chart::wall(|mm| solid((ray * mm).into()), 45.0, 110.0).unwrap()[1];
        outer(&restored) - outer(&whole)
    };
    let errors_mm: Vec<f32> = chart::spiral(3000).filter(|ray| ray.angle(&towards) < 0.45).map(error_mm).collect();
    errors_mm.iter().sum::<f32>() / errors_mm.len() as f32
}

#[test]
fn the_contour_does_not_follow_a_healed_edge_into_the_hole() {
    assert_near(bias_with_a_healed_edge_mm(7.0), 0.0, 0.3);
}

#[test]
fn the_contour_is_not_flattened_by_a_long_bevel() {
    assert_near(bias_with_a_healed_edge_mm(16.0), 0.0, 0.5);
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
    let ([skull, _], [width, height, depth]) = (cut(&[([1.0, 0.0, 1.2], 35.0)]), LOPSIDED.grid.size);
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
        Volume { grid: Grid { steps: LOPSIDED.grid.steps / 2.0, ..LOPSIDED.grid }, values: LOPSIDED.values.clone() };
    let error = mask_case(&shrunken, shrunken.grid).update_survey(&CPU, &quiet()).map(drop).unwrap_err();
    assert!(
        matches!(error, CaseError::Completion(CompletionError::Size(..0.6) | CompletionError::NotASkull)),
        "{error}"
    );
}
