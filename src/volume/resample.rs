//! Values between voxel centres, and on other grids.

use glam::{Affine3A, Mat4, Vec3A, Vec4};

use super::{Grid, Point, Value, Vector, Volume, VoxelBox, simd};

/// The voxel at or before a fractional index, the one after it, and the second's share. The ends continue outward.
#[inline(always)]
fn between(at: f32, size: usize) -> (usize, usize, f32) {
    // Signed 32-bit conversions are the quickest, and these comparisons send NaN to zero.
    let last = size as i32 - 1;
    let at = if at > 0.0 { at } else { 0.0 };
    let at = if at < last as f32 { at } else { last as f32 };
    let below = at as i32;
    (below as usize, (below + 1).min(last) as usize, at - below as f32)
}

/// The whole parts and the fractions of three indices that are not negative, all at once.
#[inline(always)]
fn split(at: Vec3A) -> ([usize; 3], Vec3A) {
    /// From here on floats are whole numbers, and their lowest bits count up. That is much quicker than a cast.
    const WHOLE: f32 = (1 << 23) as f32;
    let rounded = (at + WHOLE) - WHOLE;
    let below = Vec3A::select(rounded.cmpgt(at), rounded - 1.0, rounded);
    ((below + WHOLE).to_array().map(|index| (index.to_bits() - WHOLE.to_bits()) as usize), at - below)
}

#[inline(always)]
fn mix(a: f32, b: f32, share: f32) -> f32 {
    a + (b - a) * share
}

#[inline(always)]
fn within(at: f32, size: usize) -> bool {
    (at >= -0.5) & (at <= size as i32 as f32 - 0.5)
}

/// Whether each axis of a grid, given in another's voxels, strays from that one's by under a thousandth of a voxel.
fn is_parallel(here: &Grid) -> bool {
    (0..3).all(|a| (0..3).all(|b| a == b || here.steps[(b, a)].abs() * (here.size[a] as f32) < 1e-3))
}

impl<T: Value> Volume<T> {
    /// The nearest voxel's value at each centre of `grid`, and the default outside this volume.
    pub fn resample_nearest(&self, grid: Grid) -> Self {
        let here = grid.transformed(&self.grid.voxel_from_lps());
        if !is_parallel(&here) {
            let nearest = |voxel| self.grid.nearest(here.position(voxel));
            return Self::from_voxels(grid, |voxel| nearest(voxel).map_or_else(T::default, |voxel| self[voxel]));
        }
        let source = |a: usize, i: usize| {
            let at = here.origin[a] + here.steps[(a, a)] * i as f32;
            Some(self.grid.nearest(Vector::ith(a, at).into())?[a])
        };
        let columns: Vec<Option<usize>> = (0..grid.size[0]).map(|x| source(0, x)).collect();
        let mut resampled = Self::filled(grid, T::default());
        resampled.for_rows(|row, y, z| {
            let Some(own) = source(1, y).zip(source(2, z)).map(|(y, z)| self.row(y, z)) else { return };
            row.iter_mut().zip(&columns).for_each(|(value, x)| *value = x.map_or_else(T::default, |x| own[x]));
        });
        resampled
    }
}

impl<T: Value + Into<f32>> Volume<T> {
    /// The trilinear value in the cube whose first voxel has index `first`, and whose others lie `steps` on.
    #[inline(always)]
    fn in_cube(&self, first: usize, [x, y, z]: [usize; 3], [u, v, w]: [f32; 3]) -> f32 {
        let cube = &self.values[first..=first + x + y + z];
        let lows = Vec4::new(cube[0].into(), cube[y].into(), cube[z].into(), cube[y + z].into());
        let highs = Vec4::new(cube[x].into(), cube[x + y].into(), cube[x + z].into(), cube[x + y + z].into());
        let lines = lows + (highs - lows) * u;
        mix(mix(lines.x, lines.y, v), mix(lines.z, lines.w, v), w)
    }

    /// The value in an image that is one voxel deep.
    #[inline(always)]
    fn in_plane(&self, at: Point) -> f32 {
        let [width, height, _] = self.grid.size;
        let (x0, x1, u) = between(at.x, width);
        let (y0, y1, v) = between(at.y, height);
        let along = |y: usize| mix(self.values[y * width + x0].into(), self.values[y * width + x1].into(), u);
        mix(along(y0), along(y1), v)
    }

    /// The trilinear value at fractional indices. The outermost voxels continue outward.
    #[inline(always)]
    pub fn interpolate(&self, at: Point) -> f32 {
        let [width, height, depth] = self.grid.size;
        if depth == 1 {
            return self.in_plane(at);
        }
        let (x0, x1, u) = between(at.x, width);
        let (y0, y1, v) = between(at.y, height);
        let (z0, z1, w) = between(at.z, depth);
        self.in_cube(self.grid.index([x0, y0, z0]), [x1 - x0, (y1 - y0) * width, (z1 - z0) * width * height], [u, v, w])
    }

    /// For the few points that lie in the outer half of an outermost voxel.
    #[inline(never)]
    fn at_the_edge(&self, at: Vec3A) -> f32 {
        self.interpolate(at.to_array().into())
    }

    /// Values at fractional indices, and `outside` beyond the box that the voxels fill.
    #[inline(always)]
    fn voxel_sampler(&self, outside: f32) -> impl Fn(Vec3A) -> f32 + Sync + Copy {
        let [width, height, _] = self.grid.size;
        let last = Vec3A::from_array(self.grid.size.map(|count| count as i32 as f32 - 1.0));
        #[inline(always)]
        move |at: Vec3A| {
            if (at.cmpge(Vec3A::ZERO) & at.cmplt(last)).all() {
                let (voxel, fractions) = split(at);
                self.in_cube(self.grid.index(voxel), [1, width, width * height], fractions.to_array())
            } else if (at.cmpge(Vec3A::splat(-0.5)) & at.cmple(last + 0.5)).all() {
                self.at_the_edge(at)
            } else {
                outside
            }
        }
    }

    #[inline(always)]
    pub fn interpolate_or(&self, at: Point, outside: f32) -> f32 {
        self.voxel_sampler(outside)(Vec3A::new(at.x, at.y, at.z))
    }

    /// Trilinear values at LPS points, and `outside` beyond the box that the voxels fill.
    pub fn sampler(&self, outside: f32) -> impl Fn(Point) -> f32 + Sync + Copy {
        let voxel_from_lps = Affine3A::from_mat4(Mat4::from_cols_slice(self.grid.voxel_from_lps().matrix().as_slice()));
        let at_voxel = self.voxel_sampler(outside);
        #[inline(always)]
        move |point: Point| at_voxel(voxel_from_lps.transform_point3a(Vec3A::new(point.x, point.y, point.z)))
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
        let covered = grid.box_around(self.grid.corners(), self.grid.spacing_mm().iter().sum());
        let VoxelBox { low, high } = if outside.is_some() { covered } else { grid.all() };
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
