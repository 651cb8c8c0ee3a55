//! Values between voxel centres, and on other grids.

use super::{Grid, Point, Region, Value, Volume, simd};

/// The voxel at or before a fractional index, the one after it, and the second's share. The ends continue outward.
#[inline(always)]
fn between(at: f32, size: usize) -> (usize, usize, f32) {
    let at = at.max(0.0).min((size - 1) as f32);
    let below = at as i32;
    (below as usize, (below as usize + 1).min(size - 1), at - below as f32)
}

#[inline(always)]
fn mix(a: f32, b: f32, share: f32) -> f32 {
    a + (b - a) * share
}

#[inline(always)]
fn within(at: f32, size: usize) -> bool {
    at >= -0.5 && at <= size as f32 - 0.5
}

/// Whether each axis of a grid, given in another's voxels, strays from that one's by under a thousandth of a voxel.
fn is_parallel(here: &Grid) -> bool {
    (0..3).all(|a| (0..3).all(|b| a == b || here.steps[(b, a)].abs() * (here.size[a] as f32) < 1e-3))
}

impl<T: Value> Volume<T> {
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
        let ((x0, x1, u), (y0, y1, v), (z0, z1, w)) =
            (between(at.x, width), between(at.y, height), between(at.z, depth));
        let line = |row: usize| mix(self.values[row * width + x0].into(), self.values[row * width + x1].into(), u);
        let plane = |z: usize| mix(line(z * height + y0), line(z * height + y1), v);
        mix(plane(z0), plane(z1), w)
    }

    #[inline]
    pub fn interpolate_or(&self, at: Point, outside: f32) -> f32 {
        if (0..3).all(|a| within(at[a], self.grid.size[a])) { self.interpolate(at) } else { outside }
    }

    /// Trilinear values at LPS points, and `outside` beyond the box that the voxels fill.
    pub fn sampler(&self, outside: f32) -> impl Fn(Point) -> f32 + Sync + Copy {
        let voxel_from_lps = self.grid.voxel_from_lps();
        move |point| self.interpolate_or(voxel_from_lps * point, outside)
    }

    /// Between parallel grids, four whole rows are mixed at once, and then read along x. Voxels beyond this volume are
    /// only written if it `continues`.
    fn resample_parallel<U: Value>(
        &self,
        here: &Grid,
        continues: bool,
        into: &mut Volume<U>,
        convert: impl Fn(f32) -> U + Sync,
    ) {
        let size = self.grid.size;
        let source = |a: usize, i: usize| {
            let at = here.origin[a] + here.steps[(a, a)] * i as f32;
            (continues || within(at, size[a])).then(|| between(at, size[a]))
        };
        let Some(first) = (0..here.size[0]).find(|&x| source(0, x).is_some()) else { return };
        let columns: Vec<_> = (first..here.size[0]).map_while(|x| source(0, x)).collect();
        let (low, high) = columns.iter().fold((usize::MAX, 0), |(low, high), read| (low.min(read.0), high.max(read.1)));
        into.for_rows(|row, y, z| {
            let Some(((y0, y1, v), (z0, z1, w))) = source(1, y).zip(source(2, z)) else { return };
            let [a, b, c, d] = [(y0, z0), (y1, z0), (y0, z1), (y1, z1)].map(|(y, z)| &self.row(y, z)[low..=high]);
            let (mut mixed, mut values) = (vec![0.0; a.len()], vec![0.0; columns.len()]);
            simd(
                #[inline(always)]
                || {
                    for (mixed, ((&a, &b), (&c, &d))) in mixed.iter_mut().zip(a.iter().zip(b).zip(c.iter().zip(d))) {
                        *mixed = mix(mix(a.into(), b.into(), v), mix(c.into(), d.into(), v), w);
                    }
                    for (value, &(x0, x1, u)) in values.iter_mut().zip(&columns) {
                        *value = mix(mixed[x0 - low], mixed[x1 - low], u);
                    }
                    for (converted, &value) in row[first..].iter_mut().zip(&values) {
                        *converted = convert(value);
                    }
                },
            );
        });
    }

    /// Trilinear values at the centres of `grid`, each passed through `convert`. With no value for `outside`, the
    /// outermost voxels continue outward.
    pub fn resample_with<U: Value>(
        &self,
        grid: Grid,
        outside: impl Into<Option<f32>>,
        convert: impl Fn(f32) -> U + Sync,
    ) -> Volume<U> {
        let (here, outside) = (grid.transformed(&self.grid.voxel_from_lps()), outside.into());
        let mut resampled = Volume::filled(grid, outside.map_or_else(U::default, &convert));
        if is_parallel(&here) {
            self.resample_parallel(&here, outside.is_none(), &mut resampled, convert);
            return resampled;
        }
        let covered = grid.region_around(self.grid.corners(), self.grid.spacing_mm().iter().sum());
        let Region { low, high } = if outside.is_some() { covered } else { grid.all() };
        resampled.for_rows(|row, y, z| {
            if (low[1]..high[1]).contains(&y) && (low[2]..high[2]).contains(&z) {
                let (first, step) = (here.position([0, y, z]), here.steps.column(0).into_owned());
                for (x, value) in row.iter_mut().enumerate().take(high[0]).skip(low[0]) {
                    let at = first + step * x as f32;
                    *value = convert(outside.map_or_else(|| self.interpolate(at), |far| self.interpolate_or(at, far)));
                }
            }
        });
        resampled
    }

    pub fn resample(&self, grid: Grid, outside: f32) -> Volume<f32> {
        self.resample_with(grid, outside, |value| value)
    }
}
