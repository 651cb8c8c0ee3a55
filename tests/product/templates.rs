//! A contour from an earlier scan, or from the other side.

use std::sync::{Arc, LazyLock};

use calvaria::case::{Case, CaseError, PartError};
use calvaria::implant::{ContourSource, DesignError};
use calvaria::io::Head;
use calvaria::template::{Midplane, Reference};
use calvaria::volume::{Grid, Point, Vector, Volume};
use nalgebra::Isometry3;

use crate::support::patient::{self, LEFT, RIGHT, operated, planned, without_bone};
use crate::support::{CPU, DEMO, assert_near, assert_says, case_of, quiet};

/// No model could guess this swelling of the left flap, and the other side does not have it.
const BOSS_MM: f32 = 3.0;

/// Takes the place of each point of the earlier scan in the present one.
fn present_from_earlier() -> Isometry3<f32> {
    Isometry3::new(Vector::new(12.0, -9.0, 6.0), Vector::new(0.3, -0.15, 0.5))
}

/// The head before any operation, lying another way, in slices of some thickness.
fn earlier(slice_mm: usize, warp: impl Fn(Point) -> Point + Sync) -> Head {
    let hu = patient::HEAD.sampler(-1000.0);
    let with_boss = |at: Point| {
        let share = (1.0 - ((LEFT.beside(at) + LEFT.radius_mm) / (LEFT.radius_mm - 3.0)).powi(2)).max(0.0).powi(2);
        hu(at - at.coords.normalize() * BOSS_MM * share)
    };
    let mut grid = Grid::centred([230, 250, 220 / slice_mm], 1.0);
    grid.steps.m33 = slice_mm as f32;
    grid.origin.z *= slice_mm as f32;
    let across_slice =
        |at: Point| (0..slice_mm).map(move |mm| at + Vector::z() * (mm as f32 - (slice_mm - 1) as f32 / 2.0));
    let mean = |at: Point| {
        across_slice(at).map(|at| with_boss(warp(present_from_earlier() * at))).sum::<f32>() / slice_mm as f32
    };
    Head::clone(&case_of(Volume::from_fn(grid, |at| mean(at) as i16)).head)
}

/// Its first region is the left flap.
static OPERATED: LazyLock<Case> = LazyLock::new(|| planned(operated(|at, hu| without_bone(hu, LEFT.beside(at)))));

static REFERENCE: LazyLock<Arc<Reference>> = LazyLock::new(|| registered(earlier(1, |at| at)).unwrap());

fn registered(head: Head) -> Result<Arc<Reference>, CaseError> {
    OPERATED.clone().register(head, &CPU, &quiet())
}

fn following(reference: &Arc<Reference>) -> Case {
    let mut case = OPERATED.clone();
    case.edit(|plan| plan.set_reference(Some(reference.clone())));
    case.update_parts(&CPU, &quiet()).unwrap();
    case
}

/// How far the first part's outer face stands over the skull without its boss, near the flap's middle or its rim.
fn height_mm(case: &Case, from_middle_mm: f32) -> f32 {
    let part = &case.parts().unwrap().implant(0).unwrap().blank;
    let solid = part.sampler(1.0);
    let height = |ray: Vector| {
        let outer = patient::tables(ray)[1];
        (0..400).map(|step| 10.0 - step as f32 / 20.0).find(|mm| solid(Point::from(ray * (outer + mm))) < 0.0).unwrap()
    };
    (0..8).map(|turn| height(LEFT.ray(from_middle_mm, turn as f32 * 0.785))).sum::<f32>() / 8.0
}

#[test]
fn an_earlier_scan_in_another_pose_gives_its_own_contour_flush_at_the_rim() {
    assert!(REFERENCE.residual.median_mm < 0.15, "{}", REFERENCE.residual);
    let case = following(&REFERENCE);
    assert_eq!(case.parts().unwrap().of_regions[0].as_ref().unwrap().fault(), None);
    assert!(height_mm(&OPERATED, 1.0) < BOSS_MM - 1.5);
    assert_near(height_mm(&case, 1.0), BOSS_MM, 0.4);
    assert_near(height_mm(&case, LEFT.radius_mm - 3.0), 0.0, 0.3);
}

#[test]
fn an_earlier_scan_in_slices_of_5_mm_serves_too() {
    assert_near(height_mm(&following(&registered(earlier(5, |at| at)).unwrap()), 1.0), BOSS_MM, 0.8);
}

#[test]
fn another_persons_head_is_refused_as_a_reference() {
    let rounder = |at: Point| Point::new(at.x * 0.97, at.y * 1.03, at.z);
    assert_says(registered(earlier(2, rounder)).unwrap_err(), "does not fit this skull");
}

#[test]
fn a_reference_from_after_the_operation_gives_no_part_and_says_why() {
    let case = following(&registered(Head::clone(&OPERATED.head)).unwrap());
    let made = &case.parts().unwrap().of_regions[0].as_ref().unwrap().made;
    assert_eq!(made.as_ref().err(), Some(&PartError::Design(DesignError::NoBoneInReference)));
}

#[test]
fn a_reference_is_saved_with_its_case_and_closing_it_goes_back_to_the_model() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    following(&REFERENCE).save(&file).unwrap();
    let mut case = Case::open(&file).unwrap();
    case.edit(|plan| plan.settings.thickness_mm = 4.0);
    case.update_parts(&CPU, &quiet()).unwrap();
    assert_near(height_mm(&case, 1.0), BOSS_MM, 0.4);
    case.edit(|plan| plan.set_reference(None));
    case.update_parts(&CPU, &quiet()).unwrap();
    assert_near(height_mm(&case, 1.0), height_mm(&OPERATED, 1.0), 0.1);
}

#[test]
fn the_mirror_of_a_symmetric_head_is_its_lost_contour_and_a_moved_midplane_changes_it() {
    let from_mirror_mm = |midplane: Midplane| {
        let mut case = DEMO.clone();
        case.edit(|plan| plan.settings.contour = ContourSource::Mirror);
        case.edit(|plan| plan.midplane = midplane);
        let parts = case.update_parts(&CPU, &quiet()).unwrap();
        assert_eq!(parts.of_regions[0].as_ref().unwrap().fault(), None);
        let measures = &parts.implant(0).unwrap().measures;
        assert!(measures.step_mm.unwrap().median < 0.35, "{measures:?}");
        (parts.implant(0).unwrap().maps.mean_from_mirror_mm().unwrap(), measures.from_model_mm.unwrap())
    };
    let (true_mm, _) = from_mirror_mm(Midplane::default());
    let (turned_mm, from_model_mm) =
        from_mirror_mm(Midplane { turn_degrees: 10.0, tilt_degrees: 10.0, ..Default::default() });
    assert!(
        true_mm < 0.25 && turned_mm > true_mm + 0.1 && from_model_mm > 0.5,
        "{true_mm} {turned_mm} {from_model_mm}"
    );
}

#[test]
fn a_hole_that_faces_another_cannot_be_mirrored() {
    let facing =
        patient::Flap { towards: Vector::new(-RIGHT.towards.x, RIGHT.towards.y, RIGHT.towards.z), radius_mm: 22.0 };
    let mut case = planned(operated(|at, hu| without_bone(hu, facing.beside(at))));
    case.edit(|plan| plan.settings.contour = ContourSource::Mirror);
    let parts = case.update_parts(&CPU, &quiet()).unwrap();
    assert_says(parts.of_regions[1].as_ref().unwrap().fault().unwrap(), "cannot be mirrored");
}
