//! The room that the brain has, once the parts are in place.

use std::f32::consts::PI;

use rayon::prelude::*;

use crate::complete::Pose;
use crate::segment::Skull;
use crate::volume::{Field, Vector};

const RAYS: usize = 3000;
/// A ray through a foramen, the orbit or a hole of the part is taken to end where those within this angle do.
const NEIGHBOURS_RADIANS: f32 = 0.2;
/// It has slipped through where it runs on for this much more than they do.
const SLIPPED_MM: f32 = 10.0;
/// The foramen magnum takes about a hundredth of the rays. Where far more find no wall, the scan lacks the base.
const MOST_OPEN: f32 = 0.12;

/// The cranial cavity, as far as it can be seen from the vault's centre.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cavity {
    pub left_mm3: f32,
    pub right_mm3: f32,
}

/// A Fibonacci lattice on the whole sphere.
fn directions() -> impl Iterator<Item = Vector> {
    let golden_angle = PI * (3.0 - 5_f32.sqrt());
    (0..RAYS).map(move |index| {
        let z = 1.0 - (2 * index + 1) as f32 / RAYS as f32;
        let (sine, cosine) = (index as f32 * golden_angle).sin_cos();
        let level = (1.0 - z * z).sqrt();
        Vector::new(level * cosine, level * sine, z)
    })
}

fn first_wall(solid: impl Fn(f32) -> f32) -> Option<f32> {
    const STEP_MM: f32 = 0.4;
    const FURTHEST_MM: f32 = 115.0;
    /// Where the fields have levelled off, no wall lies within this many steps.
    const OPEN_STEPS: f32 = 4.0;
    let mut radius_mm = STEP_MM;
    while radius_mm < FURTHEST_MM {
        radius_mm += match solid(radius_mm) {
            ..0.0 => return Some(radius_mm - STEP_MM / 2.0),
            Field::OUTSIDE_MM.. => OPEN_STEPS * STEP_MM,
            _ => STEP_MM,
        };
    }
    None
}

impl Cavity {
    /// `None` where the host and the parts do not enclose it.
    pub fn of(host: &Skull, parts: &[&Field], pose: &Pose) -> Option<Self> {
        let solids: Vec<_> = parts.iter().chain([&&host.field]).map(|solid| solid.sampler(Field::OUTSIDE_MM)).collect();
        let centre = pose.centre();
        let wall = |direction: Vector| {
            let ray = (pose.lps_from_atlas * direction).normalize();
            first_wall(|mm| solids.iter().map(|solid| solid(centre + ray * mm)).fold(f32::MAX, f32::min))
        };
        let directions: Vec<Vector> = directions().collect();
        let walls: Vec<(Vector, f32)> = directions.par_iter().filter_map(|&ray| Some((ray, wall(ray)?))).collect();
        if (walls.len() as f32) < (1.0 - MOST_OPEN) * RAYS as f32 {
            return None;
        }
        let radius_mm = |direction: Vector| {
            let nearest = walls.iter().max_by(|a, b| a.0.dot(&direction).total_cmp(&b.0.dot(&direction)))?;
            let near = walls.iter().filter(|(ray, _)| ray.dot(&nearest.0) > NEIGHBOURS_RADIANS.cos());
            let mut around: Vec<f32> = near.map(|&(_, mm)| mm).collect();
            around.sort_by(f32::total_cmp);
            let usual_mm = around[around.len() / 2];
            Some(if nearest.1 > usual_mm + SLIPPED_MM { usual_mm } else { nearest.1 })
        };
        let cone_mm3 =
            |&direction: &Vector| radius_mm(direction).map_or(0.0, |mm| 4.0 * PI / 3.0 * mm.powi(3) / RAYS as f32);
        let cones: Vec<f32> = directions.par_iter().map(cone_mm3).collect();
        let half =
            |side: f32| directions.iter().zip(&cones).filter(|(ray, _)| ray.x * side > 0.0).map(|(_, mm3)| mm3).sum();
        Some(Self { left_mm3: half(1.0), right_mm3: half(-1.0) })
    }

    pub fn volume_mm3(&self) -> f32 {
        self.left_mm3 + self.right_mm3
    }
}

impl std::fmt::Display for Cavity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let left_percent = 100.0 * self.left_mm3 / self.volume_mm3();
        write!(formatter, "{:.0} cm³, {left_percent:.1}% on the left", self.volume_mm3() / 1000.0)
    }
}
