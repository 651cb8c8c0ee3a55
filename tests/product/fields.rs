//! Distance fields, morphology, pieces and meshes.

use calvaria::mesh::{self, Flaw, Mesh, Patchwork, Tree};
use calvaria::volume::{Field, Grid, Point, Vector, Volume};
use nalgebra::{Matrix3, Rotation3};

use crate::support::assert_near;

fn ball(radius_mm: f32) -> Field {
    Volume::from_fn(Grid::centred([70, 44, 48], 0.5), |at| at.coords.norm() - radius_mm)
}

#[test]
fn redistancing_recovers_true_distances_from_any_level_set() {
    let grid = Grid { steps: Matrix3::from_diagonal(&Vector::new(0.5, 0.6, 0.7)), ..Grid::centred([70, 60, 50], 0.5) };
    let found = Volume::from_fn(grid, |at| at.coords.norm_squared() - 81.0).redistanced(3.0);
    grid.all()
        .voxels()
        .for_each(|voxel| assert_near(found[voxel], (grid.position(voxel).coords.norm() - 9.0).clamp(-3.0, 3.0), 0.15));
}

#[test]
fn distances_hold_on_grids_that_are_thinner_than_the_reach() {
    for size in [[1, 40, 3], [40, 1, 1], [3, 2, 40], [40, 40, 1]] {
        let (grid, axis) = (Grid::centred(size, 0.5), size.iter().position(|&n| n == 40).unwrap());
        let found = Volume::from_fn(grid, |at| 3.0 * (at[axis] - 1.1)).redistanced(4.0);
        let expected = |voxel| (grid.position(voxel)[axis] - 1.1).clamp(-4.0, 4.0);
        grid.all().voxels().for_each(|voxel| assert_near(found[voxel], expected(voxel), 1e-4));
    }
}

fn noise(size: [usize; 3], seed: u64) -> Field {
    let (mut random, grid) = (fastrand::Rng::with_seed(seed), Grid::centred(size, 1.0));
    Volume { grid, values: (0..grid.voxel_count()).map(|_| random.f32() - 0.5).collect() }
}

#[test]
fn resampling_gives_the_interpolated_values_on_parallel_reversed_and_turned_grids() {
    let (field, centred) = (noise([13, 9, 7], 1), Grid::centred([25, 8, 14], 1.0));
    let turn = *Rotation3::from_euler_angles(0.1, 0.2, 0.3).matrix();
    for steps in
        [[0.71, 1.3, 0.83], [-0.71, 1.3, -0.83]].map(|mm| Matrix3::from_diagonal(&mm.into())).into_iter().chain([turn])
    {
        let grid = Grid { steps, origin: steps * centred.origin, ..centred };
        let (bounded, continued) = (field.resample(grid, 9.0), field.resample_with(grid, None, |mm| mm));
        let nearest = field.resample_nearest(grid);
        assert!(bounded.values.contains(&9.0));
        for voxel in grid.all().voxels() {
            let at = field.grid.voxel_from_lps() * grid.position(voxel);
            assert_near(bounded[voxel], field.interpolate_or(at, 9.0), 1e-4);
            assert_eq!(nearest[voxel], field.grid.nearest(at).map_or(0.0, |voxel| field[voxel]));
            assert_near(continued[voxel], field.interpolate(at), 1e-4);
        }
    }
}

#[test]
fn patches_make_up_the_whole_surface_and_an_edit_remeshes_only_those_near_it() {
    let (before, meshed) = (noise([128, 35, 5], 2), std::sync::atomic::AtomicUsize::new(0));
    let make = |mesh: Mesh, normals: Vec<Vector>| {
        meshed.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        (mesh, normals)
    };
    // Each corner of each triangle, as a position and a normal.
    let corners = |patches: &mut dyn Iterator<Item = &(Mesh, Vec<Vector>)>| {
        let of_patch = |(mesh, normals): &(Mesh, Vec<Vector>)| {
            let corner = |&vertex: &u32| [mesh.vertices[vertex as usize].coords, normals[vertex as usize]];
            mesh.triangles.as_flattened().iter().map(corner).collect::<Vec<_>>()
        };
        let all: Vec<_> = patches.flat_map(of_patch).collect();
        (all.len(), [0, 1].map(|i| all.iter().map(|corner| corner[i].abs().cast::<f64>().sum()).sum::<f64>()))
    };
    let (patches, mut after) = (Patchwork::new(&before, |mesh, normals| (mesh, normals)), before.clone());
    after[[32, 7, 2]] *= -1.0;
    let updated = patches.updated(&after, &after.differences(&before), make);
    assert_eq!(meshed.into_inner(), 2);
    assert!(updated.patches().eq(Patchwork::new(&after, |mesh, normals| (mesh, normals)).patches()));

    let whole = mesh::extract(&after);
    let (expected, found) =
        (corners(&mut [(whole.clone(), whole.vertex_normals())].iter()), corners(&mut updated.patches()));
    assert_eq!(found.0, expected.0);
    (0..2).for_each(|i| assert_near((found.1[i] / expected.1[i]) as f32, 1.0, 1e-5));
}

#[test]
fn opening_removes_what_is_thinner_than_the_ball_and_keeps_the_rest() {
    let with_fin = Volume::from_fn(ball(0.0).grid, |at| {
        (at.coords.norm() - 7.0).min((at.z.abs() - 0.6).max(at.coords.norm() - 10.0))
    });
    let opened = with_fin.opened(1.0);
    assert!(opened.sampler(1.0)(Point::new(9.0, 0.0, 0.0)) > 0.0);
    assert_near(opened.sampler(1.0)(Point::new(0.0, 0.0, 7.0)), 0.0, 0.05);
}

#[test]
fn pieces_join_through_faces_only_and_come_largest_first() {
    let mut field = Volume::filled(Grid::centred([130, 4, 4], 1.0), 1.0);
    (60..70)
        .map(|x| [x, 1, 1])
        .chain([[69, 2, 1], [69, 2, 2], [70, 0, 0], [129, 3, 3], [128, 3, 3]])
        .for_each(|voxel| field[voxel] = -1.0);
    let pieces = field.pieces();
    assert_eq!(pieces.iter().map(|piece| piece.voxel_count).collect::<Vec<_>>(), [12, 2, 1]);
    assert!(pieces[0].contains([64, 1, 1]) && !pieces[0].contains([70, 1, 1]) && pieces[1].contains([129, 3, 3]));
}

#[test]
fn any_field_gives_a_closed_manifold_surface() {
    for seed in 0..20 {
        let mesh = mesh::extract(&noise([60 + seed as usize % 8, 6, 5], seed));
        assert_eq!(mesh.irregular_vertices(), []);
        assert!(mesh.volume_mm3() > 0.0);
    }
}

#[test]
fn a_ball_has_its_volume_on_a_grid_of_either_hand() {
    let mut field = ball(9.0);
    for _ in 0..2 {
        assert_near(mesh::extract(&field).volume_mm3(), 3053.6, 10.0);
        field.grid.steps.column_mut(0).neg_mut();
    }
}

#[test]
fn rays_and_distances_find_a_ball_from_every_side() {
    let mesh = mesh::extract(&ball(9.0));
    let tree = Tree::new(&mesh);
    for turn in 1..40 {
        let outward = Rotation3::from_euler_angles(turn as f32, 0.7 * turn as f32, 0.3) * Vector::x();
        assert_near(tree.cast((outward * 12.0).into(), -outward, 10.0).unwrap().distance_mm, 3.0, 0.02);
        assert_near(tree.closest((outward * 8.9).into(), 10.0).unwrap().distance_mm, 0.1, 0.015);
        assert!(tree.cast((outward * 12.0).into(), outward, 100.0).is_none());
    }
}

#[test]
fn each_flaw_is_told_apart() {
    let sound = mesh::extract(&ball(4.0));
    let flaw = |change: &dyn Fn(&mut Mesh)| {
        let mut mesh = sound.clone();
        change(&mut mesh);
        Tree::new(&mesh).flaw()
    };
    assert_eq!(flaw(&|_| {}), None);
    assert_eq!(flaw(&|mesh| mesh.triangles.truncate(sound.triangles.len() - 1)), Some(Flaw::Open));
    assert_eq!(flaw(&|mesh| mesh.triangles.push(sound.triangles[0])), Some(Flaw::NotManifold));
    assert_eq!(flaw(&|mesh| mesh.triangles.iter_mut().for_each(|triangle| triangle.swap(0, 1))), Some(Flaw::Inward));
    assert_eq!(flaw(&|mesh| mesh.vertices[0].z += 12.0), Some(Flaw::SelfIntersecting));
    assert_eq!(flaw(&|mesh| *mesh = mesh::extract(&ball(4.0).map(|mm| mm.max(-1.5 - mm)))), Some(Flaw::Bodies(2)));
}

#[test]
fn reduction_drops_most_triangles_and_stays_within_its_tolerance() {
    let fine = mesh::extract(&Volume::from_fn(Grid::centred([110, 110, 30], 0.4), |at| {
        (at.z.abs() - 1.5).max(at.coords.norm() - 20.0).max(1.0 - at.coords.xy().norm())
    }));
    let reduced = fine.reduced(0.05);
    let tree = Tree::new(&reduced);
    assert!(
        reduced.triangles.len() < fine.triangles.len() / 3,
        "{} of {}",
        reduced.triangles.len(),
        fine.triangles.len()
    );
    assert!(fine.vertices.iter().all(|&vertex| tree.closest(vertex, 0.05).is_some()));
    assert_eq!(tree.flaw(), None);
}
