//! The skull from a CT, and its correction.

use std::sync::Arc;

use calvaria::case::{Case, Inferred};
use calvaria::nn::Role;
use calvaria::segment::{Cutter, Label, Maps, Scribble, Seed, Seeds};
use calvaria::volume::{Field, Grid, Point, Vector, Volume};

use crate::support::{CPU, DEMO, assert_near, case_of, dice, quiet, skull_of};

/// The outer table of the demo's intact side, at the ear's height and above it.
fn outer_table(skull: &Field, direction: Vector) -> Point {
    let (bone, ray) = (skull.sampler(Field::OUTSIDE_MM), direction.normalize());
    (0..4000).map(|step| Point::from(ray * (110.0 - step as f32 / 50.0))).find(|&at| bone(at) < 0.0).unwrap()
}

fn stroke(case: &mut Case, path: &[Point], radius_mm: f32, label: Option<Label>) -> Field {
    let seed = label.map(|label| Seed { label, spreads: true });
    case.edit(|plan| {
        plan.corrections.scribbles.push(Arc::new(Scribble::Stroke { path: path.into(), radius_mm, seed }))
    });
    case.update_skull(&CPU, &quiet()).unwrap().segmentation.skull.field.clone()
}

/// The demo with maps that are sure and wrong.
fn with_maps(change: impl FnOnce(&mut Maps)) -> Case {
    let (mut case, inferred) = (DEMO.clone(), DEMO.results.maps.as_ref().unwrap());
    let mut maps = Maps::clone(&inferred.value);
    change(&mut maps);
    case.forget(Role::Segmentation);
    case.results.maps = Some(Arc::new(Inferred { value: Arc::new(maps), model: inferred.model.clone() }));
    case
}

fn count(field: &Field, within: impl Fn(Point) -> bool) -> f32 {
    field.grid.all().voxels().filter(|&voxel| field[voxel] < 0.0 && within(field.grid.position(voxel))).count() as f32
}

#[test]
fn the_surface_lies_at_the_half_maximum_of_the_edge() {
    let hu = DEMO.head.hu.sampler(-1000.0);
    let offsets =
        [[-1.0, 0.0, 0.6], [0.0, 0.3, 1.0], [-0.3, -1.0, 0.5], [0.0, 1.0, 0.3]].map(Vector::from).map(|direction| {
            let (surface, ray) = (outer_table(skull_of(&DEMO), direction), direction.normalize());
            let peak = (0..30).map(|step| hu(surface - ray * (0.1 * step as f32))).fold(0.0, f32::max);
            (-100..100)
                .map(|step| step as f32 / 50.0)
                .find(|&mm| hu(surface + ray * mm) < (peak + 40.0) / 2.0)
                .unwrap()
                .abs()
        });
    assert_near(offsets.iter().sum::<f32>() / 4.0, 0.0, 0.25);
}

#[test]
fn a_head_rest_and_a_drain_are_left_out() {
    let (mut hu, top) = (DEMO.head.hu.clone(), outer_table(skull_of(&DEMO), Vector::z()));
    let grid = hu.grid;
    let is_object = |at: Point| {
        ((at.xy() - Point::new(0.0, 8.0, 0.0).xy()).norm() - 99.0).abs() < 1.5 && at.y > 60.0 && at.z < 40.0
            || (at.x + 12.0).hypot(at.y) < 1.5 && (20.0..top.z - 9.0).contains(&at.z)
    };
    hu.update(|voxel, hu| if is_object(grid.position(voxel)) { 900 } else { hu });
    let skull = case_of(hu).update_skull(&CPU, &quiet()).unwrap().segmentation.skull.field.clone();
    assert_eq!(count(&skull, is_object), 0.0);
    assert!(dice(&skull.mask_on(grid), &skull_of(&DEMO).mask_on(grid)) > 0.98);
}

#[test]
fn a_large_piece_is_left_out_in_the_air_and_kept_in_tissue() {
    let grid = skull_of(&DEMO).grid;
    let [rail, inner] = [grid.position([12, grid.size[1] - 13, grid.size[2] - 13]), Point::origin()];
    let within = |middle: Point| move |at: Point| (at - middle).amax() < 8.0;
    let mut case = with_maps(|maps| {
        let is_block = |voxel| [rail, inner].into_iter().any(|middle| within(middle)(grid.position(voxel)));
        maps.odds.update(|voxel, odds| if is_block(voxel) { 100 } else { odds });
    });
    let hu = &mut Arc::make_mut(&mut case.head).hu;
    let head_grid = hu.grid;
    hu.update(|voxel, hu| if within(inner)(head_grid.position(voxel)) { 900 } else { hu });
    let skull = case.update_skull(&CPU, &quiet()).unwrap().segmentation.skull.field.clone();
    assert!(count(&skull, within(rail)) == 0.0 && count(&skull, within(inner)) > 6000.0);
}

#[test]
fn one_stroke_removes_a_lump_of_cement_that_the_network_took_for_bone() {
    let (before, direction) = (skull_of(&DEMO), Vector::new(-0.7, 0.2, 0.7).normalize());
    let (middle, bone) = (outer_table(before, direction) + direction * 4.0, before.sampler(Field::OUTSIDE_MM));
    let beyond = |at: Point| (at - middle).norm() - 9.0;
    for cement_hu in [800.0, 1100.0, 1400.0] {
        let mut case = with_maps(|Maps { hu, odds, smoothness, .. }| {
            let grid = hu.grid;
            let share = |voxel| {
                (0.5 - beyond(grid.position(voxel)) / 1.6).clamp(0.0, 1.0)
                    * (0.5 + bone(grid.position(voxel)) / 1.6).clamp(0.0, 1.0)
            };
            hu.update(|voxel, hu| {
                (f32::from(hu) + share(voxel) * (cement_hu - if hu < 0 { hu.into() } else { 40.0 })) as i16
            });
            odds.update(|voxel, odds| {
                if beyond(grid.position(voxel)) < 1.0 {
                    odds.max((-50.0 * beyond(grid.position(voxel))).min(90.0) as i8)
                } else {
                    odds
                }
            });
            smoothness.update(|voxel, cost| match beyond(grid.position(voxel)) {
                ..0.0 => 60,
                ..0.9 if before[voxel] > 0.0 => 1,
                _ => cost,
            });
        });
        let in_lump = |at: Point| beyond(at) < 0.0 && bone(at) > 0.0;
        let lump = count(&case.update_skull(&CPU, &quiet()).unwrap().segmentation.skull.field, in_lump);
        let after =
            stroke(&mut case, &[-4.0, 4.0].map(|mm| middle + direction + Vector::y() * mm), 1.5, Some(Label::NotBone));
        let changed =
            count(&after.zip(before, |a, b| if (a < 0.0) != (b < 0.0) { -1.0 } else { 1.0 }), |at| !in_lump(at));
        let (left, changed) = (count(&after, in_lump) / lump, changed / count(before, |_| true));
        assert!(
            lump > 3000.0 && left < 0.1 && changed < 0.001,
            "at {cement_hu} HU, {left} of the lump is left and {changed} of the bone changed"
        );
    }
}

#[test]
fn one_stroke_restores_a_patch_of_thin_bone_that_was_missed() {
    let (before, direction) = (skull_of(&DEMO), Vector::new(-1.0, -0.3, -0.1).normalize());
    let (surface, grid) = (outer_table(before, direction), before.grid);
    let in_patch = |at: Point| (at - surface).norm() < 9.0;
    let mut case = with_maps(|maps| {
        maps.hu.update(|voxel, hu| if in_patch(grid.position(voxel)) && hu > 40 { 40 + hu / 6 } else { hu });
        maps.odds.update(|voxel, odds| if in_patch(grid.position(voxel)) { -90 } else { odds });
        maps.smoothness.update(|voxel, cost| if in_patch(grid.position(voxel)) { 60 } else { cost });
    });
    assert_eq!(count(&case.update_skull(&CPU, &quiet()).unwrap().segmentation.skull.field, in_patch), 0.0);
    let after =
        stroke(&mut case, &[-3.0, 3.0].map(|mm| surface - direction * 1.5 + Vector::y() * mm), 0.75, Some(Label::Bone));
    let patch = |field: &Field| {
        Volume::from_voxels(grid, |voxel| u8::from(field[voxel] < 0.0 && in_patch(grid.position(voxel))))
    };
    let overlap = dice(&patch(&after), &patch(before));
    let added = after.zip(before, |now, before| now.max(-before));
    let elsewhere = count(&added, |at| (at - surface).norm() > 11.0);
    assert!(
        overlap > 0.85 && elsewhere < 20.0,
        "the overlap is {overlap}, and {elsewhere} voxels were added elsewhere"
    );
}

#[test]
fn re_solving_solving_afresh_and_undo_agree_voxel_for_voxel() {
    let (mut case, mut random, mut earlier) =
        (DEMO.clone(), fastrand::Rng::with_seed(3), vec![skull_of(&DEMO).clone()]);
    let (maps, top) = (case.results.maps.clone().unwrap().value.clone(), outer_table(skull_of(&DEMO), Vector::z()));
    for label in [Some(Label::NotBone), Some(Label::Bone), None, Some(Label::Bone)] {
        let path = [(); 3].map(|()| top + Vector::from_fn(|_, _| 14.0 * random.f32() - 9.0));
        let field = stroke(&mut case, &path, 2.5, label);
        let afresh = Cutter::new(maps.clone(), 1.0).segment(&case.head, &case.seeds(&maps), &quiet()).unwrap();
        assert!(field == afresh.skull.field && earlier.last() != Some(&field));
        assert!(
            case.seeds(&maps).0.iter().all(|(&index, seed)| (field.values[index] < 0.0) == (seed.label == Label::Bone)),
            "a seed is a hard constraint"
        );
        earlier.push(field);
    }
    for expected in earlier.iter().rev().skip(1) {
        case.undo();
        assert!(case.update_skull(&CPU, &quiet()).unwrap().segmentation.skull.field == *expected);
    }
    assert!(case.parts().is_some(), "the undo made the implant current again");
}

#[test]
fn a_painted_solid_covers_the_same_millimetres_on_another_models_grid() {
    let middle = Point::new(5.0, -3.0, 8.0);
    let labels = Volume::from_fn(Grid::centred([60; 3], 0.8), |at| 2 * u8::from((at - middle).norm() < 6.0));
    let scribbles = Scribble::of_labels(&labels, true);
    for grid in [Grid::centred([101, 90, 95], 0.5), Grid::centred([40; 3], 1.1)] {
        let seeds = Seeds::painted(&grid, &scribbles);
        assert_near(seeds.0.len() as f32 * grid.voxel_mm3(), 905.0, 45.0);
        assert!(seeds.0.keys().all(|&index| (grid.position(grid.voxel(index)) - middle).norm() < 6.8));
    }
}

#[test]
fn a_large_piece_with_no_cortex_is_set_aside() {
    // The maps take a ball of the brain for bone.
    let mut case = with_maps(|maps| {
        let grid = maps.odds.grid;
        maps.odds.update(|voxel, odds| if grid.position(voxel).coords.norm() < 14.0 { 100 } else { odds });
    });
    let segmentation = &case.update_skull(&CPU, &quiet()).unwrap().segmentation;
    assert_eq!(count(&segmentation.skull.field, |at| at.coords.norm() < 14.0), 0.0);
    assert!(segmentation.loose.iter().any(|piece| piece.volume_mm3(&segmentation.skull.field.grid) > 9000.0));
}
