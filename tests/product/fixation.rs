//! Tabs, screws and the pattern of holes.

use calvaria::implant::{Edit, Hole, Implant, Purpose};
use calvaria::mesh::Tree;
use calvaria::volume::{Field, Point, Vector};

use crate::implants::{designed, edited, middle, part};
use crate::support::{CPU, DEMO, assert_near, quiet, skull_of};

fn holes_for(purpose: Purpose, implant: &Implant) -> Vec<Hole> {
    implant.holes.iter().filter(|hole| hole.purpose == purpose).copied().collect()
}

/// From a hole's axis to the nearest of the part, halfway through a tab.
fn bore_mm(implant: &Implant, hole: &Hole) -> f32 {
    2.0 * Tree::new(&implant.mesh).closest(hole.at - hole.axis * 0.6, 5.0).unwrap().distance_mm
}

#[test]
fn a_hole_and_a_tab_have_their_own_sizes() {
    let rim = part(&DEMO).rim[0];
    let with_tab = |width_mm: f32| {
        let tab = Edit::Tab { at: rim.at, width_mm, diameter_mm: Some(1.5) };
        edited(vec![tab, Edit::AddHole { at: middle(), diameter_mm: Some(4.0) }])
    };
    for width_mm in [5.0, 12.0] {
        let implant = with_tab(width_mm);
        assert_eq!(implant.faults, []);
        let screw = holes_for(Purpose::Screw, &implant)[0];
        // On each side, simplification may take 0.05 mm, and the chord across a voxel 0.03 mm.
        assert_near(bore_mm(&implant, &screw), 1.5, 0.16);
        assert_near(bore_mm(&implant, implant.holes.last().unwrap()), 4.0, 0.15);
        let tree = Tree::new(&implant.mesh);
        let aside = screw.axis.cross(&rim.outward).normalize();
        let has_tab_at = |mm: f32| tree.cast(screw.at + aside * mm + screw.axis * 2.0, -screw.axis, 5.0).is_some();
        assert!(has_tab_at(width_mm / 2.0 - 0.8) && !has_tab_at(width_mm / 2.0 + 0.8));
    }
}

#[test]
fn a_screw_of_the_safe_length_bites_and_ends_in_the_bone() {
    let bone = skull_of(&DEMO).sampler(Field::OUTSIDE_MM);
    let onlay = designed(|plan| plan.settings = plan.settings.in_material(calvaria::implant::Material::Titanium));
    for screw in holes_for(Purpose::Screw, &onlay) {
        let length_mm = screw.safe_length_mm.unwrap();
        let is_bone = |mm: f32| bone(screw.at - screw.axis * mm) < 0.02;
        assert!(is_bone(length_mm - 0.1) && is_bone(length_mm - 1.0), "{screw:?}");
        assert!(length_mm >= 4.5 || !is_bone(length_mm + 0.6), "a longer one would do: {screw:?}");
    }
}

#[test]
fn the_map_of_bone_gives_the_thickness_under_each_screw() {
    let map = DEMO.restoration().unwrap().bone_map(0).unwrap();
    for screw in holes_for(Purpose::Screw, &edited(DEMO.sound_tabs(0))) {
        let away = |index: &usize| (map.mesh.vertices[*index] - screw.at).norm();
        let under = (0..map.thickness_mm.len()).min_by(|a, b| away(a).total_cmp(&away(b))).unwrap();
        assert_near(map.thickness_mm[under], screw.bone_mm.unwrap(), 0.5);
    }
}

#[test]
fn a_set_of_tabs_surrounds_the_part_and_keeps_out_of_an_air_cell() {
    let first = holes_for(Purpose::Screw, &edited(DEMO.sound_tabs(0)))[0];
    let cell = first.at - first.axis * 3.5;
    let mut head = calvaria::io::Head::clone(&DEMO.head);
    let grid = head.hu.grid;
    head.hu.update(|voxel, hu| if (grid.position(voxel) - cell).norm() < 2.2 { -1000 } else { hu });
    let mut case = calvaria::case::Case::new(head);
    case.update_parts(&CPU, &quiet()).unwrap();
    let region = case.regions().remove(0);
    let tabs = case.sound_tabs(0);
    case.edit(|plan| plan.choice(&region).set_tabs(tabs));
    case.update_parts(&CPU, &quiet()).unwrap();

    let implant = part(&case);
    let screws = holes_for(Purpose::Screw, &implant);
    assert!(implant.faults.is_empty() && screws.len() >= 3, "{:?}", implant.faults);
    assert!(screws.iter().all(|screw| (screw.at - first.at).norm() > 3.0 && screw.bone_mm >= Some(2.0)));
    let pull: Vector = screws.iter().map(|screw| screw.at - implant.mesh.centre()).sum();
    assert!(pull.cross(&implant.removal).norm() / (screws.len() as f32) < 8.0);
}

#[test]
fn drainage_holes_lie_a_pitch_apart_and_about_the_middle() {
    let implant = part(&DEMO);
    let holes: Vec<Point> = holes_for(Purpose::Drainage, &implant).iter().map(|hole| hole.at).collect();
    for hole in &holes {
        let nearest_mm = holes.iter().map(|other| (other - hole).norm()).filter(|&mm| mm > 0.0).fold(99.0, f32::min);
        assert_near(nearest_mm, 10.0, 0.6);
    }
    let offset: Vector = holes.iter().map(|hole| hole - implant.mesh.centre()).sum();
    assert!(holes.len() > 15 && offset.cross(&implant.removal).norm() / (holes.len() as f32) < 2.0);
}
