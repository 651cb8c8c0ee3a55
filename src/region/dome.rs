//! Surfaces over the whole vault, as charts of their true distance from its centre.

use nalgebra::Affine3;

use super::profile::RADII_MM;
use crate::complete::Pose;
use crate::complete::chart::{self, Chart};
use crate::mesh::Mesh;
use crate::volume::{Point, Vector, Volume, Voxel};

/// The rays of a chart, as they run through one head.
#[derive(Clone, Copy)]
pub struct Dome {
    pub pose: Pose,
    atlas_from_lps: Affine3<f32>,
}

/// Whether a unit ray of the atlas frame passes over the orbits, the ears and the neck.
fn is_of_vault(direction: Vector) -> bool {
    /// The sines of the lowest such rays, at the front and at the back.
    const FLOOR: [f32; 2] = [-0.2, -0.62];
    let [front, back] = FLOOR;
    let backward = direction.xy().try_normalize(1e-6).map_or(0.0, |level| level.y);
    direction.z > front + (back - front) * (1.0 + backward) / 2.0
}

impl Dome {
    pub fn of(pose: &Pose) -> Self {
        Self { pose: *pose, atlas_from_lps: pose.atlas_from_lps() }
    }

    fn ray(&self, direction: Vector) -> Vector {
        (self.pose.lps_from_atlas * direction).normalize()
    }

    /// The point at a distance along a unit ray.
    pub fn along(&self, ray: Vector, mm: f32) -> Point {
        self.pose.centre() + ray * mm
    }

    /// A value for each unit ray through the vault, in LPS. It is NaN for the others.
    pub fn chart(&self, value: impl Fn(Vector) -> Option<f32> + Sync) -> Chart {
        Volume::from_fn(chart::grid(chart::SIZE), |at| {
            let direction = chart::direction(at);
            let is_held = at.coords.norm() < chart::EDGE_RADIANS && is_of_vault(direction);
            is_held.then(|| value(self.ray(direction))).flatten().unwrap_or(f32::NAN)
        })
    }

    /// A chart's value on a ray, if it has one.
    pub fn value(&self, chart: &Chart, ray: Vector) -> Option<f32> {
        Some(chart::value(chart, self.atlas_from_lps * ray)).filter(|value| value.is_finite())
    }

    /// The same on a point's ray.
    pub fn value_at(&self, chart: &Chart, point: Point) -> Option<f32> {
        self.value(chart, point - self.pose.centre())
    }

    pub fn outer_table(&self, bone: impl Fn(Point) -> f32 + Sync) -> Chart {
        let [nearest, furthest] = RADII_MM.map(|mm| mm * self.pose.scale);
        self.chart(|ray| Some(chart::wall(|mm| bone(self.along(ray, mm)), nearest, furthest)?[1]))
    }

    /// The point at a pixel of some radii.
    pub fn point(&self, radii: &Chart, pixel: Voxel) -> Point {
        self.along(self.ray(chart::direction(radii.grid.position(pixel))), radii[pixel])
    }

    /// The surface at some radii. It is open where they have no value or take a step.
    pub fn surface(&self, radii: &Chart) -> Mesh {
        /// Three times the distance between two rays.
        const LONGEST_EDGE_MM: f32 = 7.0;
        Mesh::of_image(&Volume::from_voxels(radii.grid, |pixel| self.point(radii, pixel)), LONGEST_EDGE_MM)
    }
}

/// The value under which a share of a chart's values lie, if it has at least `least_count` of them.
pub fn quantile(chart: &Chart, share: f32, least_count: usize) -> Option<f32> {
    let mut values: Vec<f32> = chart.values.iter().copied().filter(|value| value.is_finite()).collect();
    values.sort_by(f32::total_cmp);
    (values.len() >= least_count.max(1)).then(|| values[(share * (values.len() - 1) as f32) as usize])
}
