//! Values on grids: resampling, distance fields, morphology and connected pieces.

mod bits;
mod distance;
mod filter;
mod fitting;
mod grid;
pub mod packed;
mod pieces;
mod resample;

use rayon::prelude::*;

pub use bits::Bits;
pub use fitting::Normal;
pub use grid::{Grid, Point, Vector, Voxel, VoxelBox, distance_to_segment, frame_around};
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

/// Compiles `work`, and what is inlined into it, for the widest vectors that the processor has.
#[inline(always)]
pub(crate) fn simd<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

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

    pub fn crop(&self, region: VoxelBox) -> Self {
        let VoxelBox { low, high } = region;
        let mut part = Self::filled(self.grid.crop(region), T::default());
        part.for_rows(|row, y, z| row.copy_from_slice(&self.row(y + low[1], z + low[2])[low[0]..high[0]]));
        part
    }

    /// Puts a crop back.
    pub fn paste(&mut self, part: &Self, place: VoxelBox) {
        let VoxelBox { low, high } = place;
        self.for_rows(|row, y, z| {
            if let Some([_, y, z]) = place.place([low[0], y, z]) {
                row[low[0]..high[0]].copy_from_slice(part.row(y, z));
            }
        });
    }

    /// The centres of the voxels of a box that pass `test`, in order.
    pub fn places_where(&self, within: VoxelBox, test: impl Fn(Voxel, T) -> bool + Sync) -> Vec<Point> {
        let VoxelBox { low, high } = within;
        let in_plane = |z: usize| {
            let mut places = Vec::new();
            for y in low[1]..high[1] {
                let values = (low[0]..high[0]).zip(&self.row(y, z)[low[0]..]);
                let passed = values.filter(|&(x, &value)| test([x, y, z], value));
                places.extend(passed.map(|(x, _)| self.grid.position([x, y, z])));
            }
            places
        };
        (low[2]..high[2]).into_par_iter().flat_map_iter(in_plane).collect()
    }

    /// The box around the voxels that pass `test`.
    pub fn bounds(&self, test: impl Fn(T) -> bool + Sync) -> Option<VoxelBox> {
        Bits::of(self, test).bounds()
    }

    /// For each row in which another volume on this grid differs, the stretch that holds the differences.
    pub fn differences(&self, other: &Self) -> Vec<VoxelBox>
    where
        T: bytemuck::Pod + PartialEq,
    {
        let [width, height, _] = self.grid.size;
        let rows = self.values.par_chunks(width).zip_eq(other.values.par_chunks(width)).enumerate();
        let stretch = |(row, (own, others)): (usize, (&[T], &[T]))| {
            if bytemuck::cast_slice::<T, u8>(own) == bytemuck::cast_slice::<T, u8>(others) {
                return None;
            }
            let (y, z, differs) = (row % height, row / height, |&x: &usize| own[x] != others[x]);
            Some(VoxelBox {
                low: [(0..width).find(differs)?, y, z],
                high: [(0..width).rfind(differs)? + 1, y + 1, z + 1],
            })
        };
        rows.with_min_len(256).filter_map(stretch).collect()
    }
}

impl Field {
    /// A distance for points beyond a field's grid: clearly outside, and small enough to interpolate well.
    pub const OUTSIDE_MM: f32 = 2.0;

    /// A mask of zeros and ones as a solid: smoothed so that voxels leave no steps, with each centre on its own side.
    pub fn of_mask(mask: &Volume<u8>) -> Self {
        Self::of_mask_on(mask, mask.grid)
    }

    /// The solid of the voxels that pass a test, cropped close. `None` where none does.
    pub fn of_voxels(grid: Grid, test: impl Fn(Voxel) -> bool + Sync) -> Option<Self> {
        let mask = Volume::from_voxels(grid, |voxel| u8::from(test(voxel)));
        Some(Self::of_mask(&mask.crop(grid.grown(mask.bounds(|held| held == 1)?, 2))))
    }

    pub fn of_mask_on(mask: &Volume<u8>, grid: Grid) -> Self {
        let mut blurred = mask.clone().blurred_mask();
        blurred.update(|voxel, share| if mask[voxel] == 1 { share.max(37) } else { share.min(27) });
        // Across a flat face the blur's odds change ninefold in one voxel.
        let mm_a_nat = mask.grid.voxel_mm3().cbrt() / 9_f32.ln();
        let distance =
            |share: f32| (((64.0 - share) / share).ln() * mm_a_nat).clamp(-Self::OUTSIDE_MM, Self::OUTSIDE_MM);
        blurred.resample_with(
            grid,
            0.0,
            |share| if share == 0.0 { Self::OUTSIDE_MM } else { distance(share.min(64.0)) },
        )
    }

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

    /// Leaves only the largest piece of the solid, and says whether there is one.
    pub fn keep_largest_piece(&mut self) -> bool {
        let pieces = self.pieces();
        pieces.iter().skip(1).for_each(|piece| self.remove(piece));
        !pieces.is_empty()
    }

    /// Fills each bubble that is shut in the solid.
    pub fn fill_voids(&mut self) {
        const JUST_INSIDE_MM: f32 = -0.1;
        let last = self.grid.size.map(|count| count - 1);
        let is_shut_in = |void: &Piece| {
            let VoxelBox { low, high } = void.bounds();
            (0..3).all(|axis| low[axis] > 0 && high[axis] <= last[axis])
        };
        let voids = pieces(&Bits::of(self, |mm| mm >= 0.0));
        voids
            .iter()
            .filter(|void| is_shut_in(void))
            .flat_map(Piece::voxels)
            .for_each(|voxel| self[voxel] = JUST_INSIDE_MM);
    }

    /// A piece alone, cropped close. It may be one that was removed.
    pub fn isolated(&self, piece: &Piece) -> Self {
        let region = self.grid.box_around(self.grid.crop(piece.bounds()).corners(), 2.0);
        let mut alone = self.crop(region).map(f32::abs);
        piece.voxels().filter_map(|voxel| region.place(voxel)).for_each(|voxel| alone[voxel] = -alone[voxel]);
        alone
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
