//! Distances to a field's surface, finer than its voxels, and the morphology that they give.
//!
//! The surface is taken as the points where it crosses the grid's edges. The squared distances to those of each axis are
//! separable, and every pass is the least of a few shifted planes, which vectorises and stays in the cache.

use std::ops::Range;

use rayon::prelude::*;

use super::{Field, Volume, simd};

/// Four of the widest registers, which a pass fills through all its taps.
const RUN: usize = 64;

/// A shifted plane, and how far it is shifted.
type Tap<'a> = (&'a [f32], f32);

#[inline(always)]
fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// A pass: the least, over the taps, of a squared distance. With `CROSSINGS` the taps hold distances and not squares.
struct Least<'a, const CROSSINGS: bool>(&'a mut [f32], Vec<Tap<'a>>);

impl<const CROSSINGS: bool> pulp::WithSimd for Least<'_, CROSSINGS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, s: S) {
        let Self(into, taps) = self;
        let floats = 4 * size_of::<S::f32s>() / size_of::<f32>();
        for (run, values) in into.chunks_exact_mut(floats).enumerate() {
            let mut lowest = [s.splat_f32s(f32::INFINITY); 4];
            for &(plane, mm) in &taps {
                let (others, mm) = (S::as_simd_f32s(&plane[run * floats..][..floats]).0, s.splat_f32s(mm));
                for i in 0..4 {
                    let along = s.add_f32s(mm, others[i]);
                    let square = if CROSSINGS { s.mul_f32s(along, along) } else { s.mul_add_e_f32s(mm, mm, others[i]) };
                    lowest[i] = s.min_f32s(lowest[i], square);
                }
            }
            S::as_mut_simd_f32s(values).0.copy_from_slice(&lowest);
        }
    }
}

/// From the distances to crossings on the taps' own edges, the squared distance to the nearest.
fn to_crossings<'a>(into: &'a mut [f32], taps: impl Iterator<Item = Tap<'a>>) {
    pulp::Arch::new().dispatch(Least::<true>(into, taps.collect()));
}

/// Carries squared distances across to another axis.
fn spread<'a>(into: &'a mut [f32], taps: impl Iterator<Item = Tap<'a>>) {
    pulp::Arch::new().dispatch(Least::<false>(into, taps.collect()));
}

/// Works through a field plane by plane. Its planes have a border of infinities, so that any shift is a slice.
struct Sweep<'a> {
    field: &'a Field,
    reach_mm: f32,
    spacing: [f32; 3],
    radius: [usize; 3],
    /// Values from one row to the next.
    pitch: usize,
    /// The values of a plane that are not its upper or lower border.
    body: Range<usize>,
}

impl<'a> Sweep<'a> {
    fn new(field: &'a Field, reach_mm: f32) -> Self {
        let (size, spacing) = (field.grid.size, field.grid.spacing_mm());
        let radius = [0, 1, 2].map(|a| ((reach_mm / spacing[a]).ceil() as usize).clamp(1, size[a]));
        let pitch = (size[0] + radius[0]).next_multiple_of(16);
        let border = radius[1] * pitch;
        Self { field, reach_mm, spacing, radius, pitch, body: border..border + (size[1] * pitch).next_multiple_of(RUN) }
    }

    fn blank(&self) -> Vec<f32> {
        vec![f32::INFINITY; self.body.end + self.body.start]
    }

    /// The shifts of a plane along x or y.
    fn shifts<'p>(&self, plane: &'p [f32], axis: usize) -> impl Iterator<Item = Tap<'p>> {
        let (radius, stride) = (self.radius[axis] as isize, [1, self.pitch as isize][axis]);
        (-radius..radius)
            .map(move |i| (&plane[self.body.start.wrapping_add_signed(i * stride)..], i as f32 * self.spacing[axis]))
    }

    /// The planes around `z`, from a ring that holds them.
    fn around<'p>(&self, ring: &'p [Vec<f32>], z: usize) -> impl Iterator<Item = Tap<'p>> {
        (z.saturating_sub(self.radius[2])..(z + self.radius[2]).min(self.field.grid.size[2])).map(move |other| {
            (&ring[other % ring.len()][self.body.start..], (other as f32 - z as f32) * self.spacing[2])
        })
    }

    /// How far along each voxel's edge to the next the surface crosses, and infinity where it does not.
    #[inline(always)]
    fn crossings(&self, z: usize, axis: usize, into: &mut [f32]) {
        let [width, height, depth] = self.field.grid.size;
        for (y, row) in into[self.body.clone()].chunks_mut(self.pitch).take(height).enumerate() {
            let next = match axis {
                0 => &self.field.row(y, z)[1..],
                1 => self.field.row((y + 1).min(height - 1), z),
                _ => self.field.row(y, (z + 1).min(depth - 1)),
            };
            row[width - 1] = f32::INFINITY;
            for ((mm, &here), &next) in row.iter_mut().zip(self.field.row(y, z)).zip(next) {
                let along = here / (here - next) * self.spacing[axis];
                *mm = if (here < 0.0) != (next < 0.0) { along } else { f32::INFINITY };
            }
        }
    }

    /// Turns a row's squares into signed distances. Beside the surface, the plane that the field describes is nearer.
    #[inline(always)]
    fn finish(&self, squares: &[f32], [y, z]: [usize; 2], shift_mm: f32, into: &mut [f32]) {
        let ([width, height, depth], field) = (self.field.grid.size, self.field);
        let own = [&field.row(y, z)[..1], field.row(y, z), &field.row(y, z)[width - 1..]].concat();
        let (left, here, right) = (&own[..width], &own[1..=width], &own[2..][..width]);
        let (front, back) = (field.row(y.saturating_sub(1), z), field.row((y + 1).min(height - 1), z));
        let (below, above) = (field.row(y, z.saturating_sub(1)), field.row(y, (z + 1).min(depth - 1)));
        let beside = self.spacing.into_iter().fold(0.0, f32::max).min(self.reach_mm * 0.99);
        let (per_mm, reach_mm) = (self.spacing.map(f32::recip), self.reach_mm);
        let (into, squares) = (&mut into[..width], &squares[..width]);
        for x in 0..width {
            let inside = here[x] < 0.0;
            // Across the surface, the slope between its two sides keeps the crossing where it is.
            let across = |other: f32| if (other < 0.0) != inside { (other - here[x]).abs() } else { 0.0 };
            let slope = |before: f32, after: f32, axis: usize| {
                let steepest = greater(across(before), across(after));
                (if steepest > 0.0 { steepest } else { (after - before) / 2.0 } * per_mm[axis]).powi(2)
            };
            let slope = slope(left[x], right[x], 0) + slope(front[x], back[x], 1) + slope(below[x], above[x], 2);
            let exact = lesser(squares[x].sqrt(), reach_mm);
            let planar = greater(lesser(here[x].abs() / slope.sqrt(), exact), exact - 0.35 * beside);
            let mm = if exact < beside { planar } else { exact };
            into[x] = if inside { -greater(mm, 1e-6) } else { mm } - shift_mm;
        }
    }

    #[inline(always)]
    fn run(&self, first_z: usize, shift_mm: f32, into: &mut [f32]) {
        let ([width, height, depth], radius) = (self.field.grid.size, self.radius[2]);
        let [mut upward, mut flat] = [(); 2].map(|()| vec![self.blank(); (2 * radius).min(depth)]);
        let [mut crossings, mut first, mut second] = [(); 3].map(|()| self.blank());
        let (body, mut unread) = (|| self.body.clone(), first_z.saturating_sub(radius));
        for (z, plane) in (first_z..).zip(into.chunks_mut(width * height)) {
            while unread < (z + radius).min(depth) {
                let slot = unread % flat.len();
                for (axis, line) in [&mut first, &mut second].into_iter().enumerate() {
                    self.crossings(unread, axis, &mut crossings);
                    to_crossings(&mut line[body()], self.shifts(&crossings, axis));
                }
                spread(&mut flat[slot][body()], self.shifts(&first, 1).chain(self.shifts(&second, 0)));
                self.crossings(unread, 2, &mut upward[slot]);
                unread += 1;
            }
            to_crossings(&mut first[body()], self.around(&upward, z));
            spread(&mut second[body()], self.shifts(&first, 0));
            spread(&mut first[body()], self.shifts(&second, 1).chain(self.around(&flat, z)));
            for (y, (row, squares)) in plane.chunks_mut(width).zip(first[body()].chunks(self.pitch)).enumerate() {
                self.finish(squares, [y, z], shift_mm, row);
            }
        }
    }
}

impl Field {
    fn distances(&self, reach_mm: f32, shift_mm: f32) -> Field {
        let (sweep, mut distances) = (Sweep::new(self, reach_mm), Volume::filled(self.grid, 0.0));
        let [width, height, depth] = self.grid.size;
        // Each thread also reads a radius of planes on either side of its own.
        let planes = depth.div_ceil(rayon::current_num_threads()).max(2 * sweep.radius[2]);
        distances.values.par_chunks_mut(planes * width * height).enumerate().for_each(|(part, values)| {
            simd(
                #[inline(always)]
                || sweep.run(part * planes, shift_mm, values),
            );
        });
        distances
    }

    /// The same surface, with true distances up to `reach_mm` from it and `reach_mm` beyond.
    ///
    /// Distances are exact to the points where the surface crosses the grid's edges, and first-order beside it.
    /// The cost grows with the reach.
    pub fn redistanced(&self, reach_mm: f32) -> Field {
        self.distances(reach_mm, 0.0)
    }

    /// The solid grown by `mm`, or shrunk where that is negative.
    pub fn offset(&self, mm: f32) -> Field {
        self.distances(mm.abs() + 1.5 * self.grid.spacing_mm().into_iter().fold(0.0, f32::max), mm)
    }

    /// Erosion, then dilation, with a ball: what remains is all that the ball can reach from inside.
    pub fn opened(&self, radius_mm: f32) -> Field {
        self.offset(-radius_mm).offset(radius_mm)
    }
}
