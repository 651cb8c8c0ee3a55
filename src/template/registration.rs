//! Lays one scan of a skull rigidly on another, by the surface that both share.

use nalgebra::{Isometry3, SVector, Translation3, UnitQuaternion};
use rayon::prelude::*;

use crate::complete::Pose;
use crate::volume::{Field, Grid, Normal, Point, Vector};

/// A point of the patient's bone, and the unit normal there.
pub type Sample = (Point, Vector);

/// From the widest misfit that counts, to the narrowest. Two poses of one skull differ by a few millimetres.
const ROUGH_TOLERANCES_MM: [f32; 5] = [6.0, 4.0, 3.0, 2.0, 1.5];
const FINE_TOLERANCES_MM: [f32; 3] = [1.0, 0.7, 0.5];
const STEPS_A_TOLERANCE: usize = 5;
const ROUGH_VOXEL_MM: f32 = 1.3;
const ROUGH_REACH_MM: f32 = 9.0;

/// Takes the atlas frame to a skull's, with no change of size.
fn rigid(pose: &Pose) -> Isometry3<f32> {
    let turn = pose.lps_from_atlas.matrix().fixed_view::<3, 3>(0, 0) / pose.scale;
    Isometry3::from_parts(pose.centre().into(), UnitQuaternion::from_matrix(&turn))
}

/// Improves `other_from_own` until the samples lie where a field is zero. It is a true distance up to `reach_mm`.
fn refined(
    mut other_from_own: Isometry3<f32>,
    samples: &[Sample],
    distance: &Field,
    reach_mm: f32,
    tolerances_mm: &[f32],
) -> Isometry3<f32> {
    /// The cosine under which two surfaces face apart, as the outer table and the inner do.
    const ALIKE: f32 = 0.4;
    let damping = SVector::<f32, 6>::from_fn(|unknown, _| if unknown < 3 { 1.0 } else { 3e-4 });
    let bone = distance.sampler(reach_mm);
    let pivot = distance.grid.centre();
    for &tolerance_mm in tolerances_mm.iter().flat_map(|mm| [mm; STEPS_A_TOLERANCE]) {
        let term = |(point, own_normal): &Sample| {
            let point = other_from_own * point;
            let mm = Some(bone(point)).filter(|mm| mm.abs() < 0.85 * reach_mm)?;
            let normal = distance.normal(point, 0.8);
            let turning = (point - pivot).cross(&normal);
            let slopes = SVector::<f32, 6>::from_iterator(turning.iter().chain(&normal).copied());
            (normal.dot(&(other_from_own * own_normal)) > ALIKE).then_some((mm, slopes))
        };
        let terms: Vec<_> = samples.par_iter().filter_map(term).collect();
        let step = Normal::of(terms.into_iter(), tolerance_mm).step(damping);
        let turn = Isometry3::rotation_wrt_point(UnitQuaternion::new(step.fixed_rows::<3>(0).into_owned()), pivot);
        other_from_own = Translation3::from(step.fixed_rows::<3>(3).into_owned()) * turn * other_from_own;
    }
    other_from_own
}

/// Takes the other scan's frame to the patient's own. `other` has true distances, and each pose is in its scan's frame.
pub fn own_from_other(samples: &[Sample], own_pose: &Pose, other: &Field, other_pose: &Pose) -> Isometry3<f32> {
    let coarse = Grid::around(other.grid.corners(), other.grid.directions(), ROUGH_VOXEL_MM, ROUGH_REACH_MM);
    let rough = other.resample(coarse, Field::OUTSIDE_MM).redistanced(ROUGH_REACH_MM);
    let by_poses = rigid(other_pose) * rigid(own_pose).inverse();
    let near = refined(by_poses, samples, &rough, ROUGH_REACH_MM, &ROUGH_TOLERANCES_MM);
    refined(near, samples, other, Field::OUTSIDE_MM, &FINE_TOLERANCES_MM).inverse()
}
