//! Values on grids: resampling, distance fields, morphology and connected pieces.

mod bits;
mod distance;
mod filter;
mod grid;
pub mod packed;
mod pieces;

use rayon::prelude::*;

pub use bits::Bits;
pub use grid::{Grid, Point, Region, Vector, Voxel, frame_around};
pub(crate) use pieces::root;
pub use pieces::{Piece, pieces};

#[derive(Debug, Clone, PartialEq)]
pub struct Volume<T> {
    pub grid: Grid,
    pub values: Vec<T>,
}

/// A solid, as a signed distance in millimetres that is negative inside.
///
/// It is a true distance only near the surface; [`Field::redistanced`] extends it.
pub type Field = Volume<f32>;

/// What a voxel can hold.
pub trait Value: Copy + Default + Send + Sync {}
impl<T: Copy + Default + Send + Sync> Value for T {}

impl<T> std::ops::Index<Voxel> for Volume<T> {
    type Output = T;

    #[inline]
    fn index(&self, voxel: Voxel) -> &T {
        &self.values[self.grid.index(voxel)]
    }
}

impl<T> std::ops::IndexMut<Voxel> for Volume<T> {
    #[inline]
    fn index_mut(&mut self, voxel: Voxel) -> &mut T {
        &mut self.values[self.grid.index(voxel)]
    }
}

impl<T: Value> Volume<T> {
    pub fn filled(grid: Grid, value: T) -> Self {
        Self { grid, values: vec![value; grid.voxel_count()] }
    }

    pub fn from_voxels(grid: Grid, value: impl Fn(Voxel) -> T + Sync) -> Self {
        let mut volume = Self::filled(grid, T::default());
        volume.update(|voxel, _| value(voxel));
        volume
    }

    pub fn from_fn(grid: Grid, value: impl Fn(Point) -> T + Sync) -> Self {
        Self::from_voxels(grid, |voxel| value(grid.position(voxel)))
    }

    /// Calls `visit` with each row along x, and its y and z, in parallel.
    pub fn for_rows(&mut self, visit: impl Fn(&mut [T], usize, usize) + Sync) {
        let [width, height, _] = self.grid.size;
        let rows = self.values.par_chunks_mut(width.max(1)).with_min_len(16);
        rows.enumerate().for_each(|(row, values)| visit(values, row % height, row / height));
    }

    pub fn update(&mut self, change: impl Fn(Voxel, T) -> T + Sync) {
        self.for_rows(|row, y, z| row.iter_mut().enumerate().for_each(|(x, value)| *value = change([x, y, z], *value)));
    }

    pub fn map<U: Value>(&self, convert: impl Fn(T) -> U + Sync) -> Volume<U> {
        Volume { grid: self.grid, values: self.values.par_iter().map(|&value| convert(value)).collect() }
    }

    /// Combines two volumes on one grid.
    pub fn zip<S: Value, U: Value>(&self, other: &Volume<S>, combine: impl Fn(T, S) -> U + Sync) -> Volume<U> {
        let values = self.values.par_iter().zip_eq(&other.values).map(|(&a, &b)| combine(a, b)).collect();
        Volume { grid: self.grid, values }
    }

    #[inline]
    pub fn row(&self, y: usize, z: usize) -> &[T] {
        &self.values[self.grid.index([0, y, z])..][..self.grid.size[0]]
    }

    pub fn crop(&self, region: Region) -> Self {
        let Region { low, high } = region;
        let mut part = Self::filled(self.grid.crop(region), T::default());
        part.for_rows(|row, y, z| row.copy_from_slice(&self.row(y + low[1], z + low[2])[low[0]..high[0]]));
        part
    }

    /// The box around the voxels that pass `test`.
    pub fn bounds(&self, test: impl Fn(T) -> bool + Sync) -> Option<Region> {
        Bits::of(self, test).bounds()
    }

    /// The nearest voxel's value at each centre of `grid`, and the default outside this volume.
    pub fn resample_nearest(&self, grid: Grid) -> Self {
        let here = grid.transformed(&self.grid.voxel_from_lps());
        Self::from_voxels(grid, |voxel| {
            self.grid.nearest(here.position(voxel)).map_or_else(T::default, |voxel| self[voxel])
        })
    }
}

impl<T: Value + Into<f32>> Volume<T> {
    /// The trilinear value at fractional indices. The outermost voxels continue outward.
    #[inline]
    pub fn interpolate(&self, at: Point) -> f32 {
        let [width, height, depth] = self.grid.size;
        let locate = |at: f32, size: usize, stride: usize| {
            let at = at.max(0.0).min((size - 1) as f32);
            let below = at as i32;
            (below as usize * stride, if (below as usize) + 1 < size { stride } else { 0 }, at - below as f32)
        };
        let ((x, dx, u), (y, dy, v), (z, dz, w)) =
            (locate(at.x, width, 1), locate(at.y, height, width), locate(at.z, depth, width * height));
        let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
        let line = |i: usize| mix(self.values[i].into(), self.values[i + dx].into(), u);
        let plane = |i: usize| mix(line(i), line(i + dy), v);
        mix(plane(x + y + z), plane(x + y + z + dz), w)
    }

    /// Trilinear values at LPS points, and `outside` beyond the box that the voxels fill.
    pub fn sampler(&self, outside: f32) -> impl Fn(Point) -> f32 + Sync + Copy {
        let voxel_from_lps = self.grid.voxel_from_lps();
        move |point| self.interpolate_or(voxel_from_lps * point, outside)
    }

    #[inline]
    pub fn interpolate_or(&self, at: Point, outside: f32) -> f32 {
        let inside = (0..3).all(|a| at[a] >= -0.5 && at[a] <= self.grid.size[a] as f32 - 0.5);
        if inside { self.interpolate(at) } else { outside }
    }

    /// Trilinear values at the centres of `grid`, each passed through `convert`.
    pub fn resample_with<U: Value>(&self, grid: Grid, outside: f32, convert: impl Fn(f32) -> U + Sync) -> Volume<U> {
        let here = grid.transformed(&self.grid.voxel_from_lps());
        let Region { low, high } = grid.region_around(self.grid.corners(), self.grid.spacing_mm().iter().sum());
        let mut resampled = Volume::filled(grid, convert(outside));
        resampled.for_rows(|row, y, z| {
            if (low[1]..high[1]).contains(&y) && (low[2]..high[2]).contains(&z) {
                let (first, step) = (here.position([0, y, z]), here.steps.column(0).into_owned());
                for (x, value) in row.iter_mut().enumerate().take(high[0]).skip(low[0]) {
                    *value = convert(self.interpolate_or(first + step * x as f32, outside));
                }
            }
        });
        resampled
    }

    pub fn resample(&self, grid: Grid, outside: f32) -> Volume<f32> {
        self.resample_with(grid, outside, |value| value)
    }
}

impl Field {
    /// A distance for points beyond a field's grid: clearly outside, and small enough to interpolate well.
    pub const OUTSIDE_MM: f32 = 2.0;

    /// One where a centre of `grid` is inside the solid.
    pub fn mask_on(&self, grid: Grid) -> Volume<u8> {
        self.resample_with(grid, Self::OUTSIDE_MM, |mm| u8::from(mm < 0.0))
    }

    pub fn pieces(&self) -> Vec<Piece> {
        pieces(&Bits::of(self, |mm| mm < 0.0))
    }

    /// Takes a piece out of the solid.
    pub fn remove(&mut self, piece: &Piece) {
        piece.voxels().for_each(|voxel| self[voxel] = self[voxel].abs().max(0.1));
    }

    /// The direction out of the solid at a point, from differences over `span_mm`.
    pub fn normal(&self, point: Point, span_mm: f32) -> Vector {
        let voxel_from_lps = self.grid.voxel_from_lps();
        let value = |offset: Vector| self.interpolate(voxel_from_lps * (point + offset));
        let slope =
            Vector::from_fn(|a, _| value(Vector::ith(a, span_mm / 2.0)) - value(Vector::ith(a, -span_mm / 2.0)));
        slope.try_normalize(1e-9).unwrap_or_default()
    }
}
