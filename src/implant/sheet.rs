//! A patch of the vault as images: functions of direction from the vault's centre, around one defect.

use nalgebra::Matrix3;

use crate::volume::{Bits, Grid, Point, Vector, Volume, frame_around};

/// An image one voxel deep. Its grid's millimetres are those on a sphere through the defect.
pub type Image<T = f32> = Volume<T>;

pub const PIXEL_MM: f32 = 0.8;

/// A stereographic projection, which keeps circles round, so that a hole drawn on it is a round hole.
#[derive(Debug, Clone)]
pub struct Sheet {
    pub centre: Point,
    /// The third axis points at the middle of the defect.
    pub axes: Matrix3<f32>,
    sphere_mm: f32,
    pub grid: Grid,
}

impl Sheet {
    /// A sheet that holds `points` and a margin. Its y axis leans towards `up`.
    pub fn around(centre: Point, points: &[Point], up: Vector, margin_mm: f32) -> Self {
        let middle: Vector = points.iter().map(|point| (point - centre).normalize()).sum::<Vector>().normalize();
        let across = up.cross(&middle).try_normalize(0.05);
        let axes = across.map_or(frame_around(middle), |x| Matrix3::from_columns(&[x, middle.cross(&x), middle]));
        let sphere_mm = points.iter().map(|point| (point - centre).norm()).sum::<f32>() / points.len() as f32;
        let mut sheet = Self { centre, axes, sphere_mm, grid: Grid::centred([1; 3], PIXEL_MM) };
        let flat: Vec<Point> = points.iter().map(|&point| sheet.flatten(point)).collect();
        let stretch = flat.iter().map(|&at| sheet.stretch(at)).fold(1.0, f32::max);
        sheet.grid = Grid::around(flat, Matrix3::identity(), PIXEL_MM, margin_mm * stretch);
        (sheet.grid.size[2], sheet.grid.origin.z) = (1, 0.0);
        sheet
    }

    /// Where a point's ray meets the sheet, in the sheet's millimetres. The far side of the head is kept finite.
    #[inline]
    pub fn flatten(&self, point: Point) -> Point {
        let local = self.axes.tr_mul(&(point - self.centre));
        let scale = 2.0 * self.sphere_mm / (local.norm() + local.z).max(0.3 * local.norm()).max(1e-3);
        Point::new(local.x * scale, local.y * scale, 0.0)
    }

    /// The fractional pixel of a point's ray.
    #[inline]
    pub fn pixel(&self, point: Point) -> Point {
        ((self.flatten(point) - self.grid.origin) / PIXEL_MM).into()
    }

    /// The unit ray through a place on the sheet.
    pub fn ray(&self, at: Point) -> Vector {
        let half = at.coords.xy() / (2.0 * self.sphere_mm);
        self.axes * Vector::new(2.0 * half.x, 2.0 * half.y, 1.0 - half.norm_squared()) / (1.0 + half.norm_squared())
    }

    /// The sheet's millimetres to one on the sphere.
    pub fn stretch(&self, at: Point) -> f32 {
        1.0 + at.coords.norm_squared() / (2.0 * self.sphere_mm).powi(2)
    }

    /// The millimetres across the rays, at `radius_mm`, to one of the sheet's.
    pub fn scale(&self, at: Point, radius_mm: f32) -> f32 {
        radius_mm / self.sphere_mm / self.stretch(at)
    }

    pub fn value(&self, image: &Image, point: Point) -> f32 {
        image.interpolate(self.pixel(point))
    }
}

/// A Gaussian mean of the pixels that are not NaN. Far from any it fades to zero.
fn local_mean(image: &Image, sigma_mm: f32) -> Image {
    let weights = image.map(|value| f32::from(value.is_finite())).blurred(sigma_mm);
    image
        .map(|value| if value.is_finite() { value } else { 0.0 })
        .blurred(sigma_mm)
        .zip(&weights, |sum, weight| sum / (weight + 0.02))
}

/// A smooth image through the pixels that are not NaN, continued across the others.
///
/// Each pass fits what the coarser ones left, so a curved surface is not flattened, as it is by a single blur.
pub fn fitted(image: &Image, finest_sigma_mm: f32) -> Image {
    let known: Vec<f32> = image.values.iter().copied().filter(|value| value.is_finite()).collect();
    let mut fit = Volume::filled(image.grid, known.iter().sum::<f32>() / known.len().max(1) as f32);
    for sigma_mm in [8.0, 4.0, 4.0, 2.0, 2.0, 1.0, 1.0].map(|times| times * finest_sigma_mm) {
        fit = local_mean(&image.zip(&fit, |value, fit| value - fit), sigma_mm).zip(&fit, |change, fit| fit + change);
    }
    fit
}

/// The signed distance to a region's outline, negative inside, in the sheet's millimetres.
pub fn outline_distance(region: &Image<bool>, reach_mm: f32) -> Image {
    region.map(|inside| if inside { -1.0 } else { 1.0 }).blurred(PIXEL_MM).redistanced(reach_mm)
}

/// The largest connected part of a region.
pub fn largest_part(region: &Image<bool>) -> Image<bool> {
    let mut part = Volume::filled(region.grid, false);
    crate::volume::pieces(&Bits::of(region, |inside| inside))
        .iter()
        .take(1)
        .flat_map(|piece| piece.voxels())
        .for_each(|pixel| part[pixel] = true);
    part
}

/// The slope of an image at a pixel, a sheet's millimetre.
pub fn gradient(image: &Image, at: Point) -> nalgebra::Vector2<f32> {
    nalgebra::Vector2::from_fn(|a, _| {
        (image.interpolate(at + Vector::ith(a, 1.0)) - image.interpolate(at - Vector::ith(a, 1.0))) / (2.0 * PIXEL_MM)
    })
}
