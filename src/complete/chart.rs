//! Functions of direction from the vault's centre, as square images: an azimuthal equidistant map around the vertex.

use crate::volume::{Field, Grid, Point, Vector, Volume};

/// Pixels across, which puts them 2 mm apart on an adult's vault.
pub const SIZE: usize = 192;
/// The angle from the vertex to the middle of the chart's side. It takes in the temples and the occiput.
pub const EDGE_RADIANS: f32 = 140.0 * std::f32::consts::PI / 180.0;
/// The mean vault's radius, at which angles count as millimetres.
pub const SPHERE_MM: f32 = 80.0;

/// An image one voxel deep. NaN means that there is no value.
pub type Chart = Volume<f32>;

pub fn grid(size: usize) -> Grid {
    Grid::centred([size, size, 1], 2.0 * EDGE_RADIANS / (size - 1) as f32)
}

pub fn from_fn(value: impl Fn(Vector) -> f32 + Sync) -> Chart {
    Volume::from_fn(grid(SIZE), |at| value(direction(at)))
}

/// The unit vector, in the atlas frame, of a position on the chart.
pub fn direction(at: Point) -> Vector {
    let angle = at.coords.norm().max(1e-6);
    Vector::new(at.x * angle.sin() / angle, at.y * angle.sin() / angle, angle.cos())
}

/// The fractional pixel of a direction, on a chart `size` pixels across.
pub fn pixel(direction: Vector, size: usize) -> Point {
    let across = direction.xy().norm().max(1e-6);
    let at = direction.xy() * (across.atan2(direction.z) / across / EDGE_RADIANS);
    Point::new(at.x + 1.0, at.y + 1.0, 0.0) * ((size - 1) as f32 / 2.0)
}

pub fn value(chart: &Chart, direction: Vector) -> f32 {
    chart.interpolate(pixel(direction, chart.grid.size[0]))
}

pub fn mirrored(direction: Vector) -> Vector {
    Vector::new(-direction.x, direction.y, direction.z)
}

/// The chart of the mirror image.
pub fn flipped(chart: &Chart) -> Chart {
    Volume::from_voxels(chart.grid, |[x, y, z]| chart[[chart.grid.size[0] - 1 - x, y, z]])
}

/// The directions of a Fibonacci lattice of `count` that lie on the chart. They are evenly spread.
pub fn spiral(count: usize) -> impl Iterator<Item = Vector> {
    let ray = move |index: usize| {
        let (z, turn) =
            (1.0 - (2 * index + 1) as f64 / count as f64, index as f64 * std::f64::consts::PI * (3.0 - 5_f64.sqrt()));
        nalgebra::Vector3::new((1.0 - z * z).sqrt() * turn.cos(), (1.0 - z * z).sqrt() * turn.sin(), z).cast()
    };
    (0..count).map(ray).take_while(|ray: &Vector| ray.z > EDGE_RADIANS.cos())
}

pub fn blurred(chart: Chart, sigma_pixels: f32) -> Chart {
    let pixel = chart.grid.spacing_mm()[0];
    chart.blurred(sigma_pixels * pixel)
}

/// Where a ray enters and leaves the vault: its longest stretch of bone, with the stretches close to it.
///
/// So a sinus counts as part of the vault's wall, and the zygomatic arch does not. `solid` is the field along the ray.
pub fn wall(solid: impl Fn(f32) -> f32, from_mm: f32, to_mm: f32) -> Option<[f32; 2]> {
    const STEP_MM: f32 = 0.4;
    const WIDEST_CELL_MM: f32 = 9.0;
    /// No surface is nearer than this share of the field's value, even in a field that is only roughly a distance.
    const CLEAR_SHARE: f32 = 0.8;
    let mut stretches = Vec::new();
    let mut entry = None;
    let mut radius = from_mm;
    let mut last = solid(radius);
    while radius + STEP_MM <= to_mm {
        // In the open, a stride that does not wait for the last sample lets the processor fetch several at once.
        let step_mm = if last >= Field::OUTSIDE_MM {
            CLEAR_SHARE * Field::OUTSIDE_MM
        } else {
            std::hint::cold_path();
            (CLEAR_SHARE * last.abs().min(Field::OUTSIDE_MM)).max(STEP_MM)
        };
        radius += step_mm;
        let here = solid(radius);
        let crossing = radius - step_mm * here / (here - last);
        match (last < 0.0, here < 0.0) {
            (false, true) => entry = Some(crossing),
            (true, false) => stretches.extend(entry.map(|entry| [entry, crossing])),
            _ => {}
        }
        last = here;
    }
    let length = |stretch: &[f32; 2]| stretch[1] - stretch[0];
    let walls = stretches.chunk_by(|a, b| b[0] - a[1] < WIDEST_CELL_MM);
    let wall = walls.max_by(|a, b| a.iter().map(length).sum::<f32>().total_cmp(&b.iter().map(length).sum()))?;
    Some([wall[0][0], wall[wall.len() - 1][1]])
}

/// A vault as two charts, in the atlas frame's millimetres.
#[derive(Debug, Clone)]
pub struct Vault {
    pub outer: Chart,
    pub thickness: Chart,
}

impl Vault {
    /// The inner table's radius.
    pub fn inner(&self) -> Chart {
        self.outer.zip(&self.thickness, |outer, thickness| outer - thickness)
    }

    /// Measures the wall along each ray, near the radius `expected`, unless that is NaN.
    pub fn measure(
        solid: impl Fn(Point) -> f32 + Sync,
        view: &Grid,
        lps_from_atlas: &nalgebra::Affine3<f32>,
        expected: &Chart,
    ) -> Self {
        let beyond_view = view.box_distance();
        let walls = Volume::from_voxels(expected.grid, |pixel| {
            let (at, radius) = (expected.grid.position(pixel), expected[pixel]);
            let (centre, ray) = (lps_from_atlas * Point::origin(), lps_from_atlas * direction(at));
            let wall = (at.coords.norm() <= EDGE_RADIANS && !radius.is_nan())
                .then(|| wall(|mm| solid(centre + ray * mm), radius - 32.0, radius + 18.0));
            // A wall that the scan's edge cuts short is no measurement.
            wall.flatten().filter(|wall| beyond_view(centre + ray * wall[1]) < -0.5).unwrap_or([f32::NAN; 2])
        });
        Self { outer: walls.map(|[_, outer]| outer), thickness: walls.map(|[inner, outer]| outer - inner) }
    }
}
