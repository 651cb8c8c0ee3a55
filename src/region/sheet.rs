//! A patch of the vault as images: functions of direction from the vault's centre, around one defect.

use nalgebra::Matrix3;

use rustc_hash::FxHashMap as HashMap;

use crate::complete::Pose;
use crate::volume::{Bits, Grid, Piece, Point, Vector, Volume, Voxel, distance_to_segment, frame_around, pieces};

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
    /// A sheet that holds `points` and a margin.
    pub fn around(pose: &Pose, points: &[Point], margin_mm: f32) -> Self {
        let middle: Vector = points.iter().map(|point| (point - pose.centre()).normalize()).sum();
        Self::facing(pose, middle.try_normalize(1e-6).unwrap_or(pose.up()), points, margin_mm)
    }

    /// The same, around the unit direction `middle`. Its y axis leans towards the vertex and, there, towards the face.
    pub fn facing(pose: &Pose, middle: Vector, points: &[Point], margin_mm: f32) -> Self {
        let centre = pose.centre();
        let up = pose.lps_from_atlas * Vector::new(0.0, -0.1, 1.0);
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

    /// Where a point's ray meets the sheet, in the sheet's millimetres.
    #[inline]
    pub fn flatten(&self, point: Point) -> Point {
        /// The cosine of the furthest ray that a sheet can hold. Those beyond would run off to infinity.
        const FAR_SIDE: f32 = -0.8;
        let local = self.axes.tr_mul(&(point - self.centre));
        let length = local.norm();
        if local.z <= FAR_SIDE * length {
            return Point::new(self.sphere_mm * 20.0, 0.0, 0.0);
        }
        let scale = 2.0 * self.sphere_mm / (length + local.z);
        Point::new(local.x * scale, local.y * scale, 0.0)
    }

    /// The fractional pixel of a point's ray.
    #[inline]
    pub fn pixel(&self, point: Point) -> Point {
        self.pixel_at(self.flatten(point))
    }

    /// The fractional pixel of a place on the sheet.
    #[inline]
    pub fn pixel_at(&self, at: Point) -> Point {
        ((at - self.grid.origin) / PIXEL_MM).into()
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

    /// The point of a surface, given by its radii, over a place on the sheet.
    pub fn point(&self, surface: &Image, at: Point) -> Point {
        self.centre + self.ray(at) * surface.interpolate(self.pixel_at(at))
    }

    /// The outward unit normal of a surface over a place on the sheet.
    pub fn normal(&self, surface: &Image, at: Point) -> Vector {
        let tangent =
            |a: usize| self.point(surface, at + Vector::ith(a, 1.0)) - self.point(surface, at - Vector::ith(a, 1.0));
        tangent(0).cross(&tangent(1)).normalize()
    }

    /// The distance to a line through some points' rays, up to `reach_mm`.
    pub fn distance_to_line(&self, line: &[Point], reach_mm: f32) -> Image {
        let mut distance = Volume::filled(self.grid, reach_mm);
        for pair in line.windows(2) {
            let ends = [self.flatten(pair[0]), self.flatten(pair[1])];
            for pixel in self.grid.box_around(ends, reach_mm).voxels() {
                distance[pixel] = distance[pixel].min(distance_to_segment(ends, self.grid.position(pixel)));
            }
        }
        distance
    }

    /// The signed distance to a closed line, negative inside, up to `reach_mm`.
    pub fn distance_to_loop(&self, corners: &[Point], reach_mm: f32) -> Image {
        let closed: Vec<Point> = corners.iter().chain(corners.first()).copied().collect();
        let pixels: Vec<Point> = closed.iter().map(|&point| self.pixel(point)).collect();
        let mut distance = self.distance_to_line(&closed, 2.0 * PIXEL_MM);
        distance.for_rows(|row, y, _| {
            let y = y as f32;
            let sides = pixels.windows(2).filter(|ends| (ends[0].y < y) != (ends[1].y < y));
            // Each side that the row crosses turns all that lies beyond it inside out.
            for ends in sides {
                let x = ends[0].x + (ends[1].x - ends[0].x) * (y - ends[0].y) / (ends[1].y - ends[0].y);
                row.iter_mut().skip(x.ceil() as usize).for_each(|mm| *mm = -*mm);
            }
        });
        distance.redistanced(reach_mm)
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

/// The connected parts of a region, largest first.
pub fn parts(region: &Image<bool>) -> Vec<Piece> {
    pieces(&Bits::of(region, |inside| inside))
}

pub fn mask_of(grid: Grid, part: &Piece) -> Image<bool> {
    let mut mask = Volume::filled(grid, false);
    part.voxels().for_each(|pixel| mask[pixel] = true);
    mask
}

pub fn largest_part(region: &Image<bool>) -> Image<bool> {
    mask_of(region.grid, &parts(region).into_iter().next().unwrap_or_default())
}

/// The lines along which an image is zero, each as places in order, with the negative side on its left.
///
/// A line that reaches the image's border runs along that, so each is closed.
pub fn level_lines(image: &Image) -> Vec<Vec<Point>> {
    /// Two pixels side by side: one inside, and one outside.
    type Crossing = [Voxel; 2];
    let [width, height, _] = image.grid.size;
    let is_inside = |pixel @ [x, y, _]: Voxel| image[pixel] < 0.0 && x > 0 && y > 0 && x + 1 < width && y + 1 < height;
    let mut next: HashMap<Crossing, Crossing> = HashMap::default();
    let mut starts = Vec::new();
    for (x, y) in (1..height).flat_map(|y| (1..width).map(move |x| (x, y))) {
        // Going anticlockwise round a square of four pixels, a line leads from each way out to the next way in.
        let square = [[x - 1, y - 1, 0], [x, y - 1, 0], [x, y, 0], [x - 1, y, 0]];
        let corner = |index: usize| square[index % 4];
        for out in (0..4).filter(|&side| is_inside(corner(side)) && !is_inside(corner(side + 1))) {
            let back_in = (out + 2..).find(|&index| is_inside(corner(index))).unwrap_or(out);
            starts.push([corner(out), corner(out + 1)]);
            next.insert([corner(out), corner(out + 1)], [corner(back_in), corner(back_in + 3)]);
        }
    }
    let place = |[inside, outside]: Crossing| {
        let share = image[inside] / (image[inside] - image[outside].max(0.0));
        image.grid.position(inside).lerp(&image.grid.position(outside), share)
    };
    let mut follow = |start: Crossing| {
        let first = next.remove(&start);
        std::iter::successors(first, |crossing| next.remove(crossing)).map(place).collect::<Vec<Point>>()
    };
    starts.into_iter().map(&mut follow).filter(|line| !line.is_empty()).collect()
}

/// The longest of them.
pub fn level_line(image: &Image) -> Vec<Point> {
    level_lines(image).into_iter().max_by_key(Vec::len).unwrap_or_default()
}

pub fn length_mm(line: &[Point]) -> f32 {
    line.windows(2).map(|pair| (pair[1] - pair[0]).norm()).sum()
}

/// `count` points at even steps round a closed line. `shift` is where in its step each lies, from 0 to 1.
pub fn evenly(line: &[Point], count: usize, shift: f32) -> Vec<Point> {
    let sides = line.iter().zip(line.iter().cycle().skip(1)).map(|(from, to)| (to - from).norm());
    let walked_mm: Vec<f32> = sides
        .scan(0.0, |sum, side| {
            *sum += side;
            Some(*sum)
        })
        .collect();
    let Some(&length_mm) = walked_mm.last() else { return Vec::new() };
    let point = |index: usize| {
        let wanted_mm = length_mm * (index as f32 + shift) / count as f32;
        line[walked_mm.partition_point(|&mm| mm < wanted_mm).min(line.len() - 1)]
    };
    (0..count).map(point).collect()
}

/// The slope of an image at a pixel, a sheet's millimetre.
pub fn gradient(image: &Image, at: Point) -> nalgebra::Vector2<f32> {
    nalgebra::Vector2::from_fn(|a, _| {
        (image.interpolate(at + Vector::ith(a, 1.0)) - image.interpolate(at - Vector::ith(a, 1.0))) / (2.0 * PIXEL_MM)
    })
}
