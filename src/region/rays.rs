//! Sets of rays from the vault's centre, fine enough to show a saw's kerf, and their morphology in millimetres.
//!
//! Lengths and areas are those on a sphere of the mean vault's size, in the atlas frame.

use std::sync::LazyLock;

use glam::Vec3A;

use crate::complete::chart::{self, Chart, SPHERE_MM};
use crate::volume::{Bits, Point, Vector, Volume, Voxel, pieces};

/// Pixels across, which puts them at most 0.9 mm apart.
const SIZE: usize = 448;

struct Pixel {
    direction: Vec3A,
    /// Zero in the corners, which lie beyond the chart's edge.
    area_mm2: f32,
}

static PIXELS: LazyLock<Vec<Pixel>> = LazyLock::new(|| {
    let grid = chart::grid(SIZE);
    let square_mm2 = (grid.spacing_mm()[0] * SPHERE_MM).powi(2);
    let pixel = |at: Point| {
        let angle = at.coords.norm();
        let area_mm2 = if angle < chart::EDGE_RADIANS { square_mm2 * angle.sin() / angle } else { 0.0 };
        Pixel { direction: Vec3A::from_array(chart::direction(at).into()), area_mm2 }
    };
    grid.all().voxels().map(|voxel| pixel(grid.position(voxel))).collect()
});

#[derive(Clone)]
pub struct Rays(Volume<bool>);

impl Rays {
    pub fn none() -> Self {
        Self(Volume::filled(chart::grid(SIZE), false))
    }

    /// The rays whose unit directions pass a test.
    pub fn of(test: impl Fn(Vector) -> bool + Sync) -> Self {
        Self::of_pixels(|index| test(PIXELS[index].direction.to_array().into()))
    }

    fn of_pixels(test: impl Fn(usize) -> bool + Sync) -> Self {
        let grid = chart::grid(SIZE);
        Self(Volume::from_voxels(grid, |pixel| PIXELS[grid.index(pixel)].area_mm2 > 0.0 && test(grid.index(pixel))))
    }

    fn of_voxels(voxels: impl Iterator<Item = Voxel>) -> Self {
        let mut rays = Self::none();
        voxels.for_each(|pixel| rays.0[pixel] = true);
        rays
    }

    /// The rays through some directions.
    pub fn through(directions: impl Iterator<Item = Vector>) -> Self {
        let grid = chart::grid(SIZE);
        Self::of_voxels(directions.filter_map(|direction| grid.nearest(chart::pixel(direction, SIZE))))
    }

    /// A value for each ray, on a chart as fine as they are.
    pub fn chart_of(value: impl Fn(Vector) -> f32 + Sync) -> Chart {
        let grid = chart::grid(SIZE);
        Volume::from_voxels(grid, |pixel| value(PIXELS[grid.index(pixel)].direction.to_array().into()))
    }

    /// The rays at which such a chart is true.
    pub fn of_chart(chart: &Volume<bool>) -> Self {
        Self::of_pixels(|index| chart.values[index])
    }

    /// Those of these rays whose unit directions pass a test.
    pub fn filtered(&self, test: impl Fn(Vector) -> bool + Sync) -> Self {
        Self::of_pixels(|index| self.0.values[index] && test(PIXELS[index].direction.to_array().into()))
    }

    pub fn contains(&self, direction: Vector) -> bool {
        self.0.grid.nearest(chart::pixel(direction, SIZE)).is_some_and(|pixel| self.0[pixel])
    }

    fn pixels(&self) -> impl Iterator<Item = &'static Pixel> {
        PIXELS.iter().zip(&self.0.values).filter(|(_, held)| **held).map(|(pixel, _)| pixel)
    }

    pub fn directions(&self) -> impl Iterator<Item = Vector> {
        self.pixels().map(|pixel| pixel.direction.to_array().into())
    }

    pub fn is_empty(&self) -> bool {
        !self.0.values.contains(&true)
    }

    pub fn area_mm2(&self) -> f32 {
        self.pixels().map(|pixel| pixel.area_mm2).sum()
    }

    pub fn with(&self, other: &Self) -> Self {
        Self(self.0.zip(&other.0, |own, other| own || other))
    }

    pub fn within(&self, other: &Self) -> Self {
        Self(self.0.zip(&other.0, |own, other| own && other))
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.zip(&other.0, |own, other| own && !other))
    }

    pub fn others(&self) -> Self {
        Self::of_pixels(|index| !self.0.values[index])
    }

    /// The rays within `mm` of these.
    ///
    /// Two sweeps hand each pixel the nearest of its neighbours' nearest rays. The chart is stretched towards its edge, so
    /// distances are taken between the directions, and not between the pixels.
    pub fn grown(&self, mm: f32) -> Self {
        let limit = (mm / SPHERE_MM).powi(2);
        let mut nearest: Vec<Option<u32>> =
            (0..).zip(&self.0.values).map(|(index, held)| held.then_some(index)).collect();
        let mut inherit = |index: usize, neighbours: [usize; 4]| {
            if self.0.values[index] || neighbours.iter().all(|&other| nearest[other].is_none()) {
                return;
            }
            let square = |source: u32| PIXELS[source as usize].direction.distance_squared(PIXELS[index].direction);
            let offered = neighbours.into_iter().chain([index]).filter_map(|other| nearest[other]);
            let best = offered.map(|source| (source, square(source))).min_by(|a, b| a.1.total_cmp(&b.1));
            nearest[index] = best.filter(|&(_, square)| square <= limit).map(|(source, _)| source);
        };
        let inner = SIZE + 1..SIZE * (SIZE - 1) - 1;
        inner.clone().for_each(|i| inherit(i, [i - 1, i - SIZE - 1, i - SIZE, i - SIZE + 1]));
        inner.rev().for_each(|i| inherit(i, [i + 1, i + SIZE + 1, i + SIZE, i + SIZE - 1]));
        Self::of_pixels(|index| nearest[index].is_some())
    }

    pub fn shrunk(&self, mm: f32) -> Self {
        self.others().grown(mm).others()
    }

    /// Without what is narrower than a disc of `radius_mm`.
    pub fn opened(&self, radius_mm: f32) -> Self {
        self.shrunk(radius_mm).grown(radius_mm).within(self)
    }

    /// With all that these rays surround, where they leave no way in for a disc of `radius_mm`.
    pub fn enclosing(&self, radius_mm: f32) -> Self {
        let grown = self.grown(radius_mm);
        // The corner lies beyond the chart's edge, under the skull's base, where there is never a gap.
        let around = pieces(&Bits::of(&grown.0, |held| !held)).into_iter().find(|piece| piece.contains([0; 3]));
        let outside = Self::of_voxels(around.iter().flat_map(|piece| piece.voxels()));
        outside.grown(radius_mm).others().with(self)
    }

    /// The connected sets that cover at least `least_mm2`.
    pub fn pieces(&self, least_mm2: f32) -> Vec<Self> {
        let grid = self.0.grid;
        let mut found = pieces(&Bits::of(&self.0, |held| held));
        found.retain(|piece| piece.voxels().map(|pixel| PIXELS[grid.index(pixel)].area_mm2).sum::<f32>() >= least_mm2);
        found.iter().map(|piece| Self::of_voxels(piece.voxels())).collect()
    }

    /// One in these rays, on a chart of the usual size.
    pub fn on_chart(&self) -> Chart {
        chart::from_fn(|direction| f32::from(self.contains(direction)))
    }
}

impl<'a> std::iter::Sum<&'a Rays> for Rays {
    fn sum<I: Iterator<Item = &'a Rays>>(sets: I) -> Self {
        sets.fold(Self::none(), |all, set| all.with(set))
    }
}
