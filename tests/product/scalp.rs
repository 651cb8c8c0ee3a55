//! The scalp over a part, the brain under it, and the room that the brain has.

use calvaria::case::{Case, Grade, Part};
use calvaria::mesh::Mesh;
use calvaria::scalp::{Cavity, repaired_skin, skin_surface};
use calvaria::segment::Skull;
use calvaria::volume::{Grid, Point, Vector, Volume};

use crate::support::patient::{self, Flap, LEFT, SOFT_HU, operated, planned, without_bone};
use crate::support::{DEMO, assert_near, assert_says};

/// A craniectomy whose middle stands `mm` further out than it did.
fn pushed(flap: Flap, mm: f32) -> Case {
    let hu = patient::HEAD.sampler(-1000.0);
    planned(operated(|at, own| {
        let share = (-flap.beside(at) / (0.6 * flap.radius_mm)).clamp(0.0, 1.0);
        if share > 0.0 {
            hu(at - at.coords.normalize() * mm * share).min(SOFT_HU)
        } else {
            without_bone(own, flap.beside(at))
        }
    }))
}

fn first(case: &Case) -> &Part {
    case.parts().unwrap().of_regions[0].as_ref().unwrap()
}

fn notes(part: &Part, grade: Grade) -> String {
    part.notes.iter().filter(|note| note.grade == grade).map(ToString::to_string).collect()
}

fn radius_mm(skin: &Mesh, ray: Vector) -> f32 {
    skin.crossings(Point::origin(), ray).into_iter().fold(0.0, f32::max)
}

#[test]
fn a_sunken_flap_must_rise_and_the_repaired_head_has_its_old_shape() {
    let case = pushed(LEFT, -12.0);
    let cover = first(&case).cover.as_deref().unwrap();
    assert_near(cover.rise.unwrap().0, 12.0, 1.5);
    assert_says(notes(first(&case), Grade::Information), "The scalp is sunken");
    assert!(!notes(first(&case), Grade::Warning).contains("brain"));

    let today = skin_surface(&case.head.hu);
    let repaired = repaired_skin(&today, &[cover], case.survey().unwrap().pose());
    let before = skin_surface(&patient::HEAD.map(|hu| hu as i16));
    for from_middle_mm in [0.0, 15.0, 28.0, 50.0] {
        let ray = LEFT.ray(from_middle_mm, 1.0);
        assert_near(radius_mm(&repaired, ray), radius_mm(&before, ray), 1.5);
    }
    assert_near(radius_mm(&before, LEFT.ray(0.0, 0.0)) - radius_mm(&today, LEFT.ray(0.0, 0.0)), 12.0, 1.0);
}

#[test]
fn the_neck_over_a_low_defect_is_no_bulging_brain() {
    let low = Flap { towards: Vector::new(0.0, 0.88, -0.47), radius_mm: 18.0 };
    let case = pushed(low, 10.0);
    let behind = case.regions().iter().position(|region| region.outline.points()[0].y > 30.0).unwrap();
    let part = case.parts().unwrap().of_regions[behind].clone().unwrap();
    assert!(part.cover.is_some() && !notes(&part, Grade::Warning).contains("brain"));
}

#[test]
fn a_bulge_at_the_lowest_temple_is_a_warning() {
    let low = Flap { towards: Vector::new(0.95, -0.15, -0.26), radius_mm: 17.0 };
    let case = pushed(low, 10.0);
    let parts = case.parts().unwrap().of_regions.iter().flatten();
    assert_says(parts.map(|part| notes(part, Grade::Warning)).collect::<String>(), "The brain bulges");
}

#[test]
fn a_bulging_brain_is_a_warning_and_a_flat_flap_is_not() {
    let bulging = pushed(LEFT, 8.0);
    assert_near(first(&bulging).cover.as_ref().unwrap().bulge.unwrap().0, 8.0, 1.5);
    assert_says(notes(first(&bulging), Grade::Warning), "The brain bulges");
    let flat = pushed(LEFT, 0.0);
    assert!(
        first(&flat).notes.iter().all(|note| !note.sentence.contains("brain") && !note.sentence.contains("sunken"))
    );
}

#[test]
fn a_wasted_temple_gives_the_build_up_and_a_thin_scalp_is_named() {
    const LOST_MM: f32 = 3.0;
    let temple = Flap { towards: Vector::new(0.85, -0.45, 0.22), radius_mm: 22.0 };
    let hu = patient::HEAD.sampler(-1000.0);
    let bone = patient::SKULL.sampler(12.0);
    let case = planned(operated(|at, own| {
        let is_wasted = temple.beside(at) < 45.0 && at.x > 0.0 && bone(at) > 1.0 && bone(at * 1.01) >= bone(at);
        without_bone(if is_wasted { hu(at + at.coords.normalize() * LOST_MM) } else { own }, temple.beside(at))
    }));
    let cover = first(&case).cover.as_deref().unwrap();
    assert_near(cover.lost_muscle_mm.unwrap(), LOST_MM, 0.8);
    let sound_mm = first(&pushed(temple, 0.0)).cover.as_ref().unwrap().thinnest.unwrap().0;
    assert!(cover.thinnest.unwrap().0 < sound_mm - 1.0, "{:?} {sound_mm}", cover.thinnest);
}

#[test]
fn the_cavity_of_a_hollow_ellipsoid_has_its_volume_once_a_part_closes_it() {
    let pose = DEMO.survey().unwrap().pose();
    let grid = Grid::centred([180, 210, 180], 1.0);
    let atlas_from_lps = pose.atlas_from_lps();
    let shell = |at: Point| {
        let own = (atlas_from_lps * at).coords * pose.scale;
        let half_axes = Vector::new(if own.x > 0.0 { 66.0 } else { 54.0 }, 80.0, 65.0);
        ((own.component_div(&half_axes).norm() - 1.0) * 65.0 - 3.0).abs() - 3.0
    };
    let in_hole = |at: Point| 45.0 - at.z;
    let foramen = |at: Point| (14.0 - at.xy().coords.norm()).min(-at.z);
    let field = Volume::from_fn(grid, |at| shell(at).max(-in_hole(at)).max(foramen(at)).min(2.0));
    let host = Skull { field, view: grid, centre: pose.centre() };
    let part = Volume::from_fn(grid, |at| shell(at).max(in_hole(at)).min(2.0));
    assert_eq!(Cavity::of(&host, &[], pose), None);
    let cavity = Cavity::of(&host, &[&part], pose).unwrap();
    let half_mm3 = |across: f32| 2.0 / 3.0 * std::f32::consts::PI * across * 80.0 * 65.0;
    assert_near(cavity.left_mm3 / half_mm3(66.0), 1.0, 0.01);
    assert_near(cavity.right_mm3 / half_mm3(54.0), 1.0, 0.01);
}
