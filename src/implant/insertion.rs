//! The direction along which a part comes out with the least lost to undercuts.

use rayon::prelude::*;

use super::outline::Blank;
use super::site::Site;
use crate::volume::{Field, Point, Vector, frame_around};

/// Undercuts lie within this distance along the way out.
const PATH_MM: f32 = 24.0;

pub fn best_direction(site: &Site, blank: &Blank, skull: &Field) -> Vector {
    let (grid, bone) = (site.sheet.grid, skull.sampler(Field::OUTSIDE_MM));
    let inside: Vec<_> = grid.all().voxels().filter(|&pixel| blank.outline[pixel] < 0.0).collect();
    let area = |pixel| site.sheet.scale(grid.position(pixel), site.outer[pixel]).powi(2);
    let mean = inside.iter().map(|&pixel| site.normal(&blank.top, grid.position(pixel)) * area(pixel)).sum::<Vector>();
    let mean = mean.try_normalize(1e-6).unwrap_or(site.sheet.axes.column(2).into());

    // Points through the part's thickness, near the rim, that the bone leaves free.
    let near_rim = inside.iter().filter(|&&pixel| site.on_vault(&site.opening, pixel) > -5.0);
    let through = |&pixel: &[usize; 3]| {
        let ray = site.sheet.ray(grid.position(pixel));
        [0.15, 0.5, 0.85].map(|share| {
            site.sheet.centre + ray * (blank.top[pixel] + (blank.bottom[pixel] - blank.top[pixel]) * share)
        })
    };
    let points: Vec<Point> = near_rim.flat_map(through).filter(|&point| bone(point) > 0.2).collect();
    let points: Vec<Point> = points.iter().step_by(3 * (points.len() / 4500) + 1).copied().collect();

    let cost = |direction: Vector| {
        let blocked = |point: &&Point| {
            (1..=(PATH_MM / 0.8) as usize).any(|step| bone(*point + direction * (0.8 * step as f32)) < 0.0)
        };
        // Of directions that lose about the same, the one square to the part is the easiest for the surgeon.
        points.iter().filter(blocked).count() as f32 / points.len().max(1) as f32
            + 0.08 * direction.angle(&mean).powi(2)
    };
    cheapest(mean, &[0.35, 0.2, 0.1, 0.05], cost)
}

/// Searches round a direction, in steps of each size in turn.
pub fn cheapest(start: Vector, steps_radians: &[f32], cost: impl Fn(Vector) -> f32 + Sync) -> Vector {
    steps_radians.iter().fold(start, |best, radians| {
        let frame = frame_around(best);
        let around = (0..8).map(|turn| turn as f32 * std::f32::consts::FRAC_PI_4);
        let candidates: Vec<Vector> = [best]
            .into_iter()
            .chain(around.map(|turn| frame * Vector::new(radians * turn.cos(), radians * turn.sin(), 1.0).normalize()))
            .collect();
        candidates
            .into_par_iter()
            .map(|direction| (cost(direction), direction))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(best, |best| best.1)
    })
}
