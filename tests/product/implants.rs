//! Parts for the demo's defect, measured here by other means than the product's own checks.

use std::sync::Arc;

use calvaria::case::{Case, Plan};
use calvaria::implant::{self, Edit, Fault, Implant, Material, Purpose, Settings};
use calvaria::mesh::{self, Mesh, Tree};
use calvaria::nn::Role;
use calvaria::volume::{Field, Point, Vector, Volume};

use crate::support::{CPU, DEMO, assert_near, assert_says, mask_case, quiet, skull_of};

pub fn part(case: &Case) -> Arc<Implant> {
    case.parts().unwrap().implant(0).unwrap().clone()
}

pub fn designed(change: impl FnOnce(&mut Plan)) -> Arc<Implant> {
    let mut case = DEMO.clone();
    case.edit(change);
    case.update_parts(&CPU, &quiet()).unwrap();
    assert!(
        Arc::ptr_eq(&case.restoration().unwrap().prediction, &DEMO.survey().unwrap().prediction),
        "a network ran again"
    );
    part(&case)
}

pub fn edited(edits: Vec<Edit>) -> Arc<Implant> {
    designed(|plan| plan.choice(&DEMO.regions()[0]).edits = edits)
}

/// The heights, along the default part's way out, at which a line through a point meets a mesh.
fn heights(mesh: &Mesh, through: Point) -> Vec<f32> {
    let mut heights = mesh.crossings(through, part(&DEMO).removal);
    heights.sort_by(f32::total_cmp);
    heights
}

/// A point of the outer face near its middle, between four holes.
pub fn middle() -> Point {
    let implant = part(&DEMO);
    let (mut holes, centre) = (implant.holes.clone(), implant.mesh.centre());
    holes.sort_by(|a, b| {
        (a.at - centre).cross(&implant.removal).norm().total_cmp(&(b.at - centre).cross(&implant.removal).norm())
    });
    holes[0].at.lerp(&holes[1].at, 0.5)
}

#[track_caller]
fn assert_fits(implant: &Implant) {
    assert_eq!((&implant.faults[..], Tree::new(&implant.mesh).flaw()), (&[][..], None));
    assert!(implant.mesh.triangles.len() < 200_000, "{} triangles", implant.mesh.triangles.len());
    let bone = skull_of(&DEMO).sampler(Field::OUTSIDE_MM);
    let on_the_way = |vertex: &Point| (0..60).all(|step| bone(vertex + implant.removal * (0.4 * step as f32)) > -0.05);
    assert!(implant.mesh.vertices.iter().all(on_the_way), "it meets bone in place or on its way out");
}

#[test]
fn each_material_gives_a_part_of_its_thickness_that_fits() {
    for (material, thickness_mm) in [(Material::Peek, 3.0), (Material::Pmma, 4.0), (Material::Titanium, 0.8)] {
        let implant = designed(|plan| plan.settings = Settings::preset(material));
        assert_fits(&implant);
        // Each material has its own pattern of holes.
        let is_clear = |at: &Point| implant.holes.iter().all(|hole| (hole.at - at).cross(&hole.axis).norm() > 2.5);
        let between_holes = (0..8).map(|mm| middle() + Vector::y() * mm as f32).find(is_clear).unwrap();
        let heights = heights(&implant.mesh, between_holes);
        assert_near(heights[1] - heights[0], thickness_mm, 0.12);
        assert_near(implant.measures.thickness_mm, thickness_mm, 0.1);
        assert!(
            implant.removal.x > 0.6
                && implant.measures.share_of_opening_covered > 0.99
                && implant.measures.free_edge_mm == 0.0
        );
        let screws =
            implant.holes.iter().filter(|hole| hole.purpose == Purpose::Screw && hole.bone_mm > Some(1.5)).count();
        assert_eq!(screws > 10, material == Material::Titanium);
    }
}

#[test]
fn the_gap_follows_the_clearance_and_the_rim_is_flush() {
    let [tight, loose] =
        [0.3, 1.0].map(|clearance_mm| designed(|plan| plan.settings.clearance_mm = clearance_mm).measures.clone());
    assert_near(tight.gap_mm.unwrap().median, 0.3, 0.15);
    // The clearance is across the way in, and the rim is bevelled, so the shortest gap is less.
    assert!((0.6..=1.0).contains(&loose.gap_mm.unwrap().median));
    assert!(tight.step_mm.unwrap().median < 0.3 && tight.travel_to_seat_mm < loose.travel_to_seat_mm.or(Some(9.0)));
}

#[test]
fn full_thickness_is_that_of_the_bone_across_the_head() {
    let implant = designed(|plan| plan.settings.full_thickness = true);
    assert_fits(&implant);
    let (own, mirror) = (heights(&implant.mesh, middle()), |v: Vector| Vector::new(-v.x, v.y, v.z));
    let mut other = DEMO.skull().unwrap().surface().crossings(mirror(middle().coords).into(), mirror(implant.removal));
    other.retain(|mm| mm.abs() < 20.0);
    assert_near(own[1] - own[0], (other[1] - other[0]).abs(), 0.7);
}

#[test]
fn holes_can_be_added_and_removed_singly() {
    let before = part(&DEMO);
    assert_eq!(before.mesh.tunnels(), before.holes.len());
    let after =
        edited(vec![Edit::hole(middle()), Edit::RemoveHole(before.holes[0].at), Edit::RemoveHole(before.holes[1].at)]);
    assert_eq!((after.mesh.tunnels(), heights(&after.mesh, middle()).len()), (before.holes.len() - 1, 0));
}

#[test]
fn a_contour_edit_raises_its_point_and_leaves_the_rim_flush() {
    let after = edited(vec![Edit::Raise { at: middle(), mm: 2.0, radius_mm: 60.0 }]);
    assert_fits(&after);
    assert_near(heights(&after.mesh, middle())[1] - heights(&part(&DEMO).mesh, middle())[1], 2.0, 0.15);
    assert!(after.measures.step_mm.unwrap().median < 0.3);
}

/// How far an edit moves the inner and the outer face, on the ray through a point.
fn moved_mm(edits: Vec<Edit>, through: Point) -> [f32; 2] {
    let centre = DEMO.survey().unwrap().pose().centre();
    let [before, after] = [Vec::new(), edits].map(|edits| {
        let solid = designed(|plan| {
            plan.settings.drainage_holes = false;
            plan.settings.rim_holes = false;
            plan.choice(&DEMO.regions()[0]).edits = edits;
        });
        let mut radii = solid.mesh.crossings(centre, (through - centre).normalize());
        radii.sort_by(f32::total_cmp);
        radii
    });
    [0, 1].map(|face| after[face] - before[face])
}

#[test]
fn beside_the_rim_it_is_the_dragged_point_that_rises_most() {
    let rim = part(&DEMO).rim[0];
    let at = rim.at - rim.outward * 7.0;
    let raise = || vec![Edit::Raise { at, mm: 2.0, radius_mm: 30.0 }];
    assert_near(moved_mm(raise(), at)[1], 2.0, 0.1);
    assert!(moved_mm(raise(), at - rim.outward * 6.0)[1] < 2.0);
}

#[test]
fn a_build_up_raises_the_outer_face_alone_and_smoothing_takes_a_bump_down() {
    let [inner, outer] = moved_mm(vec![Edit::BuildUp { at: middle(), mm: 3.0, radius_mm: 20.0 }], middle());
    assert_near(inner, 0.0, 0.1);
    assert_near(outer, 3.0, 0.1);
    let bump = Edit::Raise { at: middle(), mm: 2.0, radius_mm: 6.0 };
    let smooth = Edit::Smooth { at: middle(), radius_mm: 20.0 };
    assert!(moved_mm(vec![bump, smooth], middle())[1] < 0.6);
    assert_near(moved_mm(vec![smooth], middle())[1], 0.0, 0.2);
}

#[test]
fn a_tab_lies_on_the_bone_and_a_trim_draws_the_outline_back() {
    let before = part(&DEMO);
    let (tab, trim) = (before.rim[0], before.rim[before.rim.len() / 2]);
    let after = edited(vec![Edit::tab(tab.at), Edit::Trim { at: trim.at, radius_mm: 8.0 }]);
    assert_fits(&after);
    let (tree, screw) =
        (Tree::new(&after.mesh), after.holes.iter().find(|hole| hole.purpose == Purpose::Screw).unwrap());
    assert!(
        screw.bone_mm > Some(2.0)
            && (screw.at - tab.at).dot(&tab.outward) > 4.0
            && tree.closest(screw.at, 2.0).is_some()
    );
    assert!(tree.closest(trim.at, 7.0).is_none() && after.measures.free_edge_mm > 8.0);
}

#[test]
fn engraving_takes_material_and_a_build_up_adds_it() {
    let plain = designed(|plan| plan.settings.drainage_holes = false).measures.volume_mm3;
    let engraved = designed(|plan| (plan.settings.drainage_holes, plan.settings.engrave) = (false, true));
    assert_fits(&engraved);
    assert!(
        (15.0..80.0).contains(&(plain - engraved.measures.volume_mm3)),
        "{plain} and {}",
        engraved.measures.volume_mm3
    );
    assert!(
        designed(|plan| plan.settings.temporal_build_up_mm = 5.0).measures.volume_mm3
            > part(&DEMO).measures.volume_mm3 + 20.0
    );
}

#[test]
fn a_chosen_direction_has_its_undercuts_removed_and_one_into_the_head_fails() {
    let along = |removal: Vector| edited(vec![Edit::Direction { at: middle(), removal }]);
    let removal = (part(&DEMO).removal + Vector::y() * 0.8).normalize();
    let slanted = along(removal);
    assert_fits(&slanted);
    assert!(slanted.removal.angle(&removal) < 1e-3 && slanted.measures.volume_mm3 < part(&DEMO).measures.volume_mm3);
    assert!(along(-part(&DEMO).removal).faults.contains(&Fault::Inward));
}

#[test]
fn the_checks_catch_bone_that_the_design_did_not_know_of() {
    let implant = part(&DEMO);
    let restoration = DEMO.restoration().unwrap();
    let skull = restoration.host();
    let faults_with_ball_at = |centre: Point| {
        let surface = mesh::extract(
            &skull.field.zip(&Volume::from_fn(skull.field.grid, |at| (at - centre).norm() - 2.0), f32::min),
        );
        let host = implant::Host { skull, surface: &surface, hu: None, metal: &[], case_code: "" };
        implant::design(host, restoration.site(0).unwrap(), &Settings::default(), &[], &quiet()).unwrap().faults
    };
    assert!(matches!(faults_with_ball_at(middle())[..], [Fault::Overlap(_), ..]));
    assert_eq!(faults_with_ball_at(middle() + implant.removal * 3.0), [Fault::Blocked]);
}

#[test]
fn an_air_cell_beside_the_rim_is_reported() {
    assert_eq!(part(&DEMO).air_cells, []);
    let (rim, mut head) = (part(&DEMO).rim[0], calvaria::io::Head::clone(&DEMO.head));
    let (cell, grid) = (rim.at + rim.outward * 3.5 - rim.normal * 3.0, head.hu.grid);
    head.hu.update(|voxel, hu| if (grid.position(voxel) - cell).norm() < 2.2 { -1000 } else { hu });
    let mut case = Case::new(head);
    case.update_parts(&CPU, &quiet()).unwrap();
    assert_near((part(&case).air_cells[0].at - cell).norm(), 0.0, 3.0);
    // An onlay lies further from the cell, which is as open as it was.
    case.edit(|plan| plan.settings = Settings::preset(Material::Titanium));
    case.update_parts(&CPU, &quiet()).unwrap();
    assert_near((part(&case).air_cells[0].at - cell).norm(), 0.0, 3.0);
}

#[test]
fn a_missing_brow_turns_into_the_orbit_as_the_bone_did() {
    let whole = &*crate::support::patient::SKULL;
    let surface = mesh::extract(whole);
    // Down the forehead, the last bone that juts forward before the orbit opens.
    let jut = |z: f32| surface.crossings(Point::new(28.0, -140.0, z), Vector::y()).into_iter().fold(f32::MAX, f32::min);
    let heights = (0..120).map(|step| 30.0 - step as f32 / 2.0);
    let rim_z = heights.take_while(|&z| jut(z) < jut(z + 0.5) + 3.0).last().unwrap();
    let rim = Point::new(28.0, jut(rim_z + 3.0) - 140.0, rim_z);
    let gap =
        |at: Point| (at - rim - Vector::z() * 10.0).component_div(&Vector::new(16.0, 18.0, 28.0)).norm() * 16.0 - 16.0;
    let mut case =
        mask_case(&Volume::from_voxels(whole.grid, |at| whole[at].max(-gap(whole.grid.position(at)))), whole.grid);
    case.update_parts(&CPU, &quiet()).unwrap();

    let implant = part(&case);
    assert_eq!(implant.faults, []);
    let tree = Tree::new(&implant.mesh);
    let is_on_rim = |&(at, normal): &(&Point, Vector)| {
        gap(*at) < -4.0 && at.z < rim_z + 5.0 && at.y < rim.y + 6.0 && normal.y + normal.z < -0.5
    };
    let on_rim: Vec<_> = surface.vertices.iter().zip(surface.vertex_normals()).filter(is_on_rim).collect();
    let near = on_rim.iter().filter(|(at, _)| tree.is_near(**at, 1.0)).count();
    assert!(on_rim.len() > 100 && near * 10 > on_rim.len() * 7, "{near} of {} at {rim}", on_rim.len());
}

#[test]
fn a_loose_fragment_leaves_no_hole_in_the_part_and_is_removed() {
    let (skull, centre) = (skull_of(&DEMO), middle() - part(&DEMO).removal * 2.0);
    let mut case =
        mask_case(&skull.zip(&Volume::from_fn(skull.grid, |at| (at - centre).norm() - 4.0), f32::min), skull.grid);
    case.update_parts(&CPU, &quiet()).unwrap();
    assert!(part(&case).blank.sampler(1.0)(centre + part(&DEMO).removal * 0.5) < 0.0);
    assert_near(case.restoration().unwrap().removal(0).unwrap().bone_mm3, 268.0, 30.0);
}

#[test]
fn both_halves_of_the_mould_are_solids_that_release_the_part() {
    let implant = designed(|plan| (plan.settings.drainage_holes, plan.settings.rim_holes) = (false, false));
    let halves = implant::mould(&implant, &DEMO.code);
    for (half, away) in halves.iter().zip([implant.removal, -implant.removal]) {
        let tree = Tree::new(half);
        assert_eq!(tree.flaw(), None);
        assert!(
            half.volume_mm3() < 6.0 * implant.measures.volume_mm3,
            "a half is {} mm³, and no shell",
            half.volume_mm3()
        );
        // The mould's voxels are coarser than the part's, so the points are taken a little inside it.
        let no_slivers = implant.mesh.faces().filter(|&face| mesh::area_normal(face).norm() > 0.1);
        let mut inside = no_slivers.map(|face| mesh::middle(face) - mesh::area_normal(face).normalize() * 0.2);
        assert!(inside.all(|point| tree.cast(point, away, f32::MAX).is_none()), "the mould has an undercut");
    }
    let cavity =
        [heights(&halves[0], middle() + Vector::y() * 12.0)[1], heights(&halves[1], middle() + Vector::y() * 12.0)[0]];
    heights(&implant.mesh, middle() + Vector::y() * 12.0)
        .into_iter()
        .zip(cavity)
        .for_each(|(own, mould)| assert_near(mould, own, 0.15));
}

#[test]
fn senseless_settings_are_refused_by_name() {
    let refusal = |change: fn(&mut Plan)| {
        let mut case = DEMO.clone();
        case.edit(change);
        case.forget(Role::Completion);
        case.update_parts(&CPU, &quiet()).map(drop).unwrap_err()
    };
    assert_says(refusal(|plan| plan.settings.thickness_mm = f32::NAN), "The thickness must be");
    assert_says(refusal(|plan| plan.settings.clearance_mm = -1.0), "The clearance must be");
    assert_says(refusal(|plan| plan.settings.least_edge_mm = 3.0), "The least edge thickness must be");
    assert_says(refusal(|plan| plan.settings.hole_pitch_mm = 2.0), "The hole pitch must be");
    assert_says(refusal(|plan| plan.radius_mm = Some(9.0)), "erosion and dilation");
}
