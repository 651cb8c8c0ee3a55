//! Revisions and resections, from the CT of a head that is not symmetric and has two defects, to its parts.

use std::sync::{Arc, LazyLock};

use calvaria::case::{Case, Grade, PartError};
use calvaria::complete::Side;
use calvaria::implant::{Implant, Material, Settings};
use calvaria::mesh::{Mesh, Tree};
use calvaria::region::{Anatomy, Kind, Outline, RegionError, Removal, propose};
use calvaria::segment::{Label, Scribble, Seed};
use calvaria::volume::{Field, Point, Vector, Volume};

use crate::support::patient::{
    self, Flap, LEFT, RIGHT, SKULL, SOFT_HU, TUMOUR, operated, planned, share, without_bone,
};
use crate::support::{CPU, assert_near, assert_says, case_of, quiet, skull_of};

fn kinds(case: &Case) -> Vec<(Option<Kind>, bool)> {
    case.regions().iter().map(|region| (region.kind, region.make)).collect()
}

fn removal(case: &Case, index: usize) -> &Removal {
    case.restoration().unwrap().removal(index).unwrap()
}

fn implant(case: &Case, index: usize) -> &Implant {
    case.parts().unwrap().implant(index).unwrap()
}

fn notes(case: &Case, index: usize) -> String {
    case.parts().unwrap().of_regions[index].as_ref().unwrap().notes.iter().map(ToString::to_string).collect()
}

fn with_drawn(case: &Case, outline: Outline) -> Case {
    let mut case = case.clone();
    case.edit(|plan| plan.draw(outline, None));
    case.update_parts(&CPU, &quiet()).unwrap();
    case
}

fn make(case: &mut Case, index: usize) {
    let region = case.regions().remove(index);
    case.edit(|plan| plan.choice(&region).make = Some(true));
    case.update_parts(&CPU, &quiet()).unwrap();
}

/// The radii at which a ray from the origin meets a mesh, from the inside out.
fn radii(mesh: &Mesh, ray: Vector) -> Vec<f32> {
    let mut radii = mesh.crossings(Point::origin(), ray);
    radii.retain(|&mm| mm > 45.0);
    radii.sort_by(f32::total_cmp);
    radii
}

fn rays_within(flap: Flap, margin_mm: f32) -> impl Iterator<Item = Vector> {
    (0..200).map(move |n| flap.ray((flap.radius_mm - margin_mm) * (n as f32 / 200.0).sqrt(), 2.4 * n as f32))
}

/// The part is whole, closes the flap along the contour that the patient had, and goes in past the host.
#[track_caller]
fn assert_restores(case: &Case, index: usize, flap: Flap) {
    let part = implant(case, index);
    assert_eq!(case.parts().unwrap().of_regions[index].as_ref().unwrap().fault(), None);
    assert_eq!(part.mesh.tunnels(), part.holes.len());
    let is_by_a_hole = |ray: &Vector| part.holes.iter().any(|hole| hole.at.coords.cross(ray).norm() < 2.5);
    let error =
        |ray: Vector| (radii(&part.mesh, ray).last().expect("a gap in the part") - patient::tables(ray)[1]).abs();
    let errors: Vec<f32> = rays_within(flap, 3.0).filter(|ray| !is_by_a_hole(ray)).map(error).collect();
    assert_near(errors.iter().sum::<f32>() / errors.len() as f32, 0.0, 0.8);
    assert!(part.mesh.vertices.iter().all(|&vertex| flap.beside(vertex) < 5.0), "it reaches past the flap");
    let host = case.restoration().unwrap().host().field.sampler(Field::OUTSIDE_MM);
    let is_free = |vertex: &Point| (0..40).all(|step| host(vertex + part.removal * (0.5 * step as f32)) > -0.05);
    assert!(part.mesh.vertices.iter().all(is_free), "it meets the host");
}

/// The volume of the bone that is in `before` and not in `after`, outside a flap.
fn lost_beside_mm3(before: &Field, after: &Field, flap: Flap, margin_mm: f32) -> f32 {
    let grid = before.grid;
    let lost = grid.all().voxels().filter(|&voxel| before[voxel] < 0.0 && after[voxel] >= 0.0);
    lost.filter(|&voxel| flap.beside(grid.position(voxel)) > margin_mm).count() as f32 * grid.voxel_mm3()
}

static RESORBED: LazyLock<Case> = LazyLock::new(|| planned(operated(patient::resorbed)));
static RESECTED: LazyLock<Case> = LazyLock::new(|| with_drawn(&TUMOUR, LEFT.outline()));

#[test]
fn a_resorbed_flap_is_replaced_whole_and_a_clean_hole_loses_no_bone() {
    assert_eq!(kinds(&RESORBED), [(Some(Kind::FailedFlap), true), (Some(Kind::Defect), true)]);
    assert_restores(&RESORBED, 0, LEFT);
    assert_restores(&RESORBED, 1, RIGHT);
    assert!((0.3..0.8).contains(&(removal(&RESORBED, 0).bone_mm3 / LEFT.bone_mm3())));
    assert!(removal(&RESORBED, 1).solid.is_none());
    assert!(lost_beside_mm3(skull_of(&RESORBED), &RESORBED.restoration().unwrap().host().field, LEFT, 1.5) < 20.0);
    assert_says(notes(&RESORBED, 0), "To be removed before the part goes in");
}

#[test]
fn painting_a_flap_away_spares_the_bone_beside_it_and_gives_a_whole_part() {
    let mut case = RESORBED.clone();
    let bone = SKULL.sampler(9.0);
    let labels = Volume::from_fn(case.head.hu.grid, |at| 2 * u8::from(LEFT.beside(at) < 0.0 && bone(at) < 3.0));
    case.edit(|plan| plan.corrections.scribbles.extend(Scribble::of_labels(&labels, true).into_iter().map(Arc::new)));
    case.update_parts(&CPU, &quiet()).unwrap();
    assert_near(lost_beside_mm3(skull_of(&RESORBED), skull_of(&case), LEFT, 1.0), 0.0, 300.0);
    assert_restores(&case, 0, LEFT);
    assert_says(notes(&case, 0), "as dense as bone where the part goes");
    let [inner, outer] = patient::tables(LEFT.towards);
    let in_painted_wall = Point::from(LEFT.towards.normalize() * (inner + outer) / 2.0);
    assert_eq!(case.restoration().unwrap().host().field.sampler(0.0)(in_painted_wall), Field::OUTSIDE_MM);
}

#[test]
fn a_stroke_that_does_not_spread_changes_only_what_it_covers() {
    let island = Flap { radius_mm: 9.0, ..LEFT };
    let ct = operated(|at, hu| without_bone(hu, LEFT.beside(at).max(-island.beside(at))));
    let mut case = case_of(ct);
    let middle = LEFT.on_outer_table(0.0, 0.0) - LEFT.towards.normalize() * 1.2;
    let mut bone_left = |spreads: bool| {
        let seed = Some(Seed { label: Label::NotBone, spreads });
        case.edit(|plan| {
            plan.corrections.scribbles = vec![Arc::new(Scribble::Stroke { path: vec![middle], radius_mm: 2.0, seed })]
        });
        let segmentation = &case.update_skull(&CPU, &quiet()).unwrap().segmentation;
        let grid = segmentation.skull.field.grid;
        let loose = segmentation.loose.iter().flat_map(|piece| piece.voxels());
        loose.filter(|&voxel| island.beside(grid.position(voxel)) < 1.0).count() as f32 * grid.voxel_mm3()
    };
    let still = bone_left(false);
    assert_near(still, island.bone_mm3(), 0.2 * island.bone_mm3());
    assert!(bone_left(true) < 0.85 * still);
}

#[test]
fn a_sound_flap_is_offered_after_the_defects_and_replaced_on_request() {
    let mut case = planned(operated(|at, hu| without_bone(hu, (LEFT.beside(at) + 1.0).abs() - 1.0)));
    assert_eq!(kinds(&case), [(Some(Kind::Defect), true), (Some(Kind::FlapInPlace), false)]);
    assert!(case.parts().unwrap().of_regions[1].is_none());
    assert_says(case.regions()[1].note_if_left().unwrap(), "A bone flap is in place");
    make(&mut case, 1);
    assert_restores(&case, 1, LEFT);
    assert_near(removal(&case, 1).bone_mm3 / LEFT.bone_mm3(), 0.87, 0.1);
}

#[test]
fn an_old_cement_implant_is_offered_and_replaced_on_request() {
    let bone = SKULL.sampler(9.0);
    let mut case = planned(operated(|at, hu| {
        let cement = share((LEFT.beside(at) + 2.0).max(bone(at)));
        without_bone(hu, LEFT.beside(at)) + cement * (800.0 - SOFT_HU)
    }));
    assert!(case.regions()[1].is_in_place() && !case.regions()[1].make);
    make(&mut case, 1);
    assert_restores(&case, 1, LEFT);
    let removed = removal(&case, 1);
    assert_near((removed.bone_mm3 + removed.cement_mm3) / LEFT.bone_mm3(), 0.87, 0.15);
}

#[test]
fn an_old_mesh_is_removed_with_its_flange() {
    let bone = SKULL.sampler(9.0);
    let case = planned(operated(|at, hu| {
        let is_outside = bone(at + at.coords.normalize()) > bone(at);
        let strands = -(at.y * 1.9).sin().max(((at.z + 0.6 * at.x) * 1.9).sin()) / 1.9;
        let mesh =
            share(((bone(at) - 0.8).abs() - 0.5).max(LEFT.beside(at) - 7.0).max(strands)) * f32::from(is_outside);
        (without_bone(hu, LEFT.beside(at)) + 5000.0 * mesh).min(3071.0)
    }));
    assert_eq!(kinds(&case), [(Some(Kind::Defect), true); 2]);
    assert_restores(&case, 0, LEFT);
    assert!(removal(&case, 0).metal_mm3 > 1500.0 && removal(&case, 1).solid.is_none());
    assert_says(notes(&case, 0), "cm³ of metal");
}

#[test]
fn a_sunken_fragment_is_removed_and_calcified_dura_stays() {
    let hu = patient::HEAD.sampler(SOFT_HU);
    let bone = SKULL.sampler(9.0);
    let fragment = Flap { towards: LEFT.ray(14.0, 0.0), radius_mm: 10.0 };
    let dura = Flap { towards: LEFT.ray(24.0, 3.1), radius_mm: 18.0 };
    let case = planned(operated(|at, own| {
        let outward = at.coords.normalize();
        let sunken = share(fragment.beside(at)) * (hu(at + outward * 6.0) - SOFT_HU).max(0.0);
        let sag_mm = 1.0 + 0.25 * (-LEFT.beside(at)).max(0.0);
        let is_inside = bone(at + outward) < bone(at);
        let sheet = share(((bone(at) - sag_mm).abs() - 0.9).max(dura.beside(at)).max(LEFT.beside(at) - 1.0));
        without_bone(own, LEFT.beside(at)) + sunken + 900.0 * sheet * f32::from(is_inside)
    }));
    assert_restores(&case, 0, LEFT);
    let host = case.restoration().unwrap().surface();
    assert!(radii(host, fragment.towards.normalize()).is_empty());
    assert_eq!(radii(host, LEFT.ray(16.0, 3.1)).len(), 2);
    assert_near(removal(&case, 0).bone_mm3 / fragment.bone_mm3(), 0.9, 0.3);
}

#[test]
fn a_resection_ignores_the_tumour_and_narrows_inward_by_its_draft() {
    assert_eq!(kinds(&TUMOUR), [(Some(Kind::Defect), true)]);
    assert_eq!(kinds(&RESECTED), [(Some(Kind::Defect), true), (None, true)]);
    assert_restores(&RESECTED, 1, LEFT);
    assert!(removal(&RESECTED, 1).bone_mm3 > 1.15 * LEFT.bone_mm3());
    assert!(implant(&RESECTED, 1).measures.travel_to_seat_mm < Some(1.5));

    let mut steep = RESECTED.clone();
    let region = steep.regions().remove(1);
    steep.edit(|plan| plan.choice(&region).settings.get_or_insert_default().draft_degrees = 22.0);
    steep.update_restoration(&CPU, &quiet()).unwrap();
    // How far in from the outline the host reaches, 4 mm under the outer table.
    let ledge_mm = |case: &Case| {
        let host = case.restoration().unwrap().host().field.sampler(Field::OUTSIDE_MM);
        let at_depth = |mm: f32| {
            let on_table = LEFT.on_outer_table(LEFT.radius_mm - mm, 1.6);
            on_table - on_table.coords.normalize() * 4.0
        };
        (-20..100).map(|step| step as f32 / 20.0).find(|&mm| host(at_depth(mm)) > 0.0).unwrap()
    };
    assert_near(
        ledge_mm(&steep) - ledge_mm(&RESECTED),
        4.0 * (22_f32.to_radians().tan() - 8_f32.to_radians().tan()),
        0.3,
    );
}

#[test]
fn the_guide_sits_on_the_uncut_skull_with_its_slot_just_inside_the_cut() {
    let parts = RESECTED.parts().unwrap();
    assert!(parts.made(0).unwrap().guide.is_none());
    let guide = parts.made(1).unwrap().guide.as_ref().unwrap();
    let tree = Tree::new(&guide.mesh);
    assert_eq!((tree.flaw(), &guide.faults[..]), (None, &[][..]));
    let bone = RESECTED.skull().unwrap().measured().field.sampler(Field::OUTSIDE_MM);
    let lifts_off = |vertex: &Point| (0..40).all(|step| bone(vertex + guide.removal * (0.5 * step as f32)) > -0.05);
    assert!(guide.mesh.vertices.iter().all(lifts_off));
    assert!(
        guide.holes.len() >= 3 && guide.holes.iter().all(|hole| hole.bone_mm > Some(1.5) && LEFT.beside(hole.at) > 3.0)
    );
    assert!(guide.lift_mm > 0.02 && guide.share_of_cut_guided == 1.0);

    // The share of a ring, 1 mm over the bone, that lies in the guide.
    let solid = |from_outline_mm: f32| {
        let is_solid = |turn: f32| {
            let ray = LEFT.ray(LEFT.radius_mm + from_outline_mm, turn);
            let height = patient::tables(ray)[1] + 1.0;
            radii(&guide.mesh, ray).iter().filter(|&&mm| mm < height).count() % 2 == 1
        };
        (0..120).filter(|&step| is_solid(step as f32 * std::f32::consts::TAU / 120.0)).count() as f32 / 120.0
    };
    let [frame, slot, rail, window] = [1.0, -0.7, -3.5, -8.0].map(solid);
    assert!(frame > 0.97 && rail > 0.97 && window == 0.0, "{frame}, {rail} and {window}");
    assert!((0.04..0.2).contains(&slot), "only the bridges cross the slot, and {slot} of it is solid");
}

#[test]
fn each_region_has_its_own_material_and_changing_one_leaves_the_other_part_alone() {
    let mut case = RESECTED.clone();
    let region = case.regions().remove(0);
    case.edit(|plan| plan.choice(&region).settings = Some(region.settings.in_material(Material::Pmma)));
    case.update_parts(&CPU, &quiet()).unwrap();
    assert_near(implant(&case, 0).measures.thickness_mm, 4.0, 0.1);
    assert_eq!([0, 1].map(|index| implant(&case, index).side), [Side::Right, Side::Left]);
    assert!(std::ptr::eq(implant(&case, 1), implant(&RESECTED, 1)));
}

#[test]
fn a_region_that_cannot_be_made_says_why_and_does_not_stop_the_others() {
    let ring = LEFT.ring(12);
    let figure_of_eight = [0, 1, 2, 8, 7, 6, 5, 4, 10, 11].map(|index| ring[index]).to_vec();
    let in_the_air: Vec<Point> = ring.iter().map(|point| point * 1.3).collect();
    let mut case = with_drawn(&TUMOUR, Outline::new(figure_of_eight).unwrap());
    case = with_drawn(
        &case,
        Outline::new(in_the_air.iter().map(|at| Point::new(at.x - 75.0, at.y + 75.0, at.z - 20.0)).collect()).unwrap(),
    );
    let parts = case.parts().unwrap();
    let errors: Vec<_> = parts.iter().map(|(_, part)| part.made.as_ref().err().cloned()).collect();
    assert!(
        matches!(
            errors[..],
            [None, Some(PartError::Region(RegionError::Crosses)), Some(PartError::Region(RegionError::OffVault(_)))]
        ),
        "{errors:?}"
    );
    assert_eq!(parts.of_regions[1].as_ref().unwrap().notes[0].grade, Grade::Fault);
    assert_restores(&case, 0, RIGHT);
}

#[test]
fn an_outline_that_is_drawn_over_a_proposal_replaces_it_until_it_is_dropped() {
    let wider = Flap { radius_mm: RIGHT.radius_mm + 7.0, ..RIGHT };
    let mut case = with_drawn(&TUMOUR, wider.outline());
    assert_eq!(case.regions().iter().map(|region| region.is_drawn).collect::<Vec<_>>(), [true]);
    assert_restores(&case, 0, wider);
    assert_near(removal(&case, 0).bone_mm3 / (wider.bone_mm3() - RIGHT.bone_mm3()), 0.95, 0.15);
    let region = case.regions().remove(0);
    case.edit(|plan| plan.drop_outline(&region));
    assert_eq!(case.regions()[0].outline, TUMOUR.regions()[0].outline);
}

#[test]
fn a_regions_choices_outlive_a_correction_of_the_skull() {
    let mut case = TUMOUR.clone();
    let region = case.regions().remove(0);
    case.edit(|plan| plan.choice(&region).settings = Some(region.settings.in_material(Material::Titanium)));
    let seed = Some(Seed { label: Label::NotBone, spreads: true });
    let stroke = Scribble::Stroke { path: vec![RIGHT.on_outer_table(RIGHT.radius_mm, 0.0)], radius_mm: 6.0, seed };
    case.edit(|plan| plan.corrections.scribbles.push(Arc::new(stroke)));
    case.update_survey(&CPU, &quiet()).unwrap();
    assert!(case.regions()[0].outline != region.outline && case.regions()[0].settings.material == Material::Titanium);
}

#[test]
fn a_growing_skull_keeps_its_bones_its_sutures_and_its_fontanelle() {
    let fontanelle = Flap { towards: Vector::new(0.0, -0.45, 1.0), radius_mm: 13.0 };
    let mut ct = operated(|at, hu| {
        let sutures = (at.x.abs().min((at.y + 0.45 * at.z).abs()).min((at.y - 55.0).abs()) - 2.0).max(-at.z);
        without_bone(hu, sutures.min(fontanelle.beside(at)).min(LEFT.beside(at)))
    });
    ct.grid = ct.grid.transformed(&nalgebra::convert(nalgebra::Similarity3::from_scaling(0.75)));
    let case = planned(ct);
    assert_eq!(kinds(&case), [(Some(Kind::Defect), true), (Some(Kind::Defect), true), (Some(Kind::Fontanelle), false)]);
    assert!(case.restoration().unwrap().removals().all(|removal| removal.solid.is_none()));
    assert_says(notes(&case, 0), "still growing");
}

#[test]
fn a_sound_strip_between_two_holes_stays_and_flanges_that_meet_on_it_are_a_fault() {
    let neighbour = Flap { towards: RIGHT.ray(42.0, 1.57), ..RIGHT };
    let mut case = planned(operated(|at, hu| without_bone(hu, neighbour.beside(at))));
    assert_eq!(kinds(&case), [(Some(Kind::Defect), true); 2]);
    assert!(!case.restoration().unwrap().removes_anything());
    let mut faults = |overlap_mm: f32| {
        case.edit(|plan| plan.settings = Settings { overlap_mm, ..Settings::preset(Material::Titanium) });
        let parts = case.update_parts(&CPU, &quiet()).unwrap();
        parts.iter().filter_map(|(_, part)| Some(part.fault()?.to_string())).collect::<String>()
    };
    assert_says(faults(9.0), "overlaps another region's part");
    assert_eq!(faults(5.0), "");
}

#[test]
fn a_guided_saw_leaves_no_sliver_of_the_rim_and_no_crumb_in_the_way() {
    let [_, outer] = patient::tables(RIGHT.towards);
    let crumb = Point::from(RIGHT.towards.normalize() * (outer - 3.5));
    let mut ct = operated(|_, hu| hu);
    let grid = ct.grid;
    ct.update(|voxel, hu| hu + (1400.0 * share((grid.position(voxel) - crumb).norm() - 1.4)) as i16);
    // It runs 1 mm outside the hole on one side, and 9 mm on the other.
    let drawn = Flap { towards: RIGHT.ray(4.0, 0.0), radius_mm: RIGHT.radius_mm + 5.0 };
    let case = with_drawn(&case_of(ct), drawn.outline());
    assert_restores(&case, 0, drawn);
    let host = &case.restoration().unwrap().host().field;
    assert!(host.grid.all().voxels().all(|voxel| host[voxel] > 0.0 || drawn.beside(host.grid.position(voxel)) > -1.8));
}

#[test]
fn a_small_gap_whose_contour_is_uncertain_is_only_offered() {
    let survey = TUMOUR.survey().unwrap();
    let skull = &survey.skull;
    let anatomy = Anatomy {
        skull: skull.measured(),
        segmentation: &skull.segmentation,
        maps: TUMOUR.maps(),
        pose: survey.pose(),
    };
    let kind_with_band = |mm: f32| {
        let mut bone = survey.prediction.value.bone.clone().unwrap();
        bone.uncertainty = bone.uncertainty.map(|band| band.map(|_| mm));
        propose(anatomy, Some(&bone), &survey.defects, &CPU.completer().unwrap().surface).unwrap()[0].kind
    };
    assert_eq!([2.0, 6.0].map(kind_with_band), [Kind::Defect, Kind::Doubtful]);
    assert!(Kind::Doubtful.is_offered());
}

#[test]
fn the_lip_of_an_undercut_rim_is_not_sawn() {
    // A box whose sides open inward, with a burr hole at each of two corners.
    let frame = calvaria::volume::frame_around(LEFT.towards);
    let gap = |at: Point| {
        let own = frame.tr_mul(&at.coords);
        let half_width_mm = 26.0 + 0.6 * (72.0 - own.z);
        let burr_hole = (own.x.abs() - 27.0).hypot(own.y - 22.0) - 4.0;
        (own.x.abs() - half_width_mm).max(own.y.abs() - 22.0).min(burr_hole).max(48.0 - own.z)
    };
    let holed = Volume::from_voxels(SKULL.grid, |voxel| SKULL[voxel].max(-gap(SKULL.grid.position(voxel))));
    let mut case = crate::support::mask_case(&holed, holed.grid);
    let parts = case.update_parts(&CPU, &quiet()).unwrap();
    assert!(parts.made(0).unwrap().guide.is_none() && removal(&case, 0).sawn_mm2 == 0.0);
}
