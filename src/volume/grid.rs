//! Where voxels are. All of the project's voxel geometry lives here.

use nalgebra::{Affine3, Matrix3, Matrix4};
use serde::{Deserialize, Serialize};

/// A position in millimetres, in the patient's LPS frame unless its name says otherwise.
pub type Point = nalgebra::Point3<f32>;
pub type Vector = nalgebra::Vector3<f32>;
/// The x, y and z index of a voxel.
pub type Voxel = [usize; 3];

/// A lattice of voxel centres. In memory x varies fastest.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub size: [usize; 3],
    /// The centre of the first voxel.
    pub origin: Point,
    /// Each column is the step from a voxel to its neighbour along one axis.
    pub steps: Matrix3<f32>,
}

/// A box of voxels, `low` included and `high` excluded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct VoxelBox {
    pub low: Voxel,
    pub high: Voxel,
}

impl VoxelBox {
    pub fn of(voxel: Voxel) -> Self {
        Self { low: voxel, high: voxel.map(|i| i + 1) }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: std::array::from_fn(|a| self.low[a].min(other.low[a])),
            high: std::array::from_fn(|a| self.high[a].max(other.high[a])),
        }
    }

    /// Where a voxel lies in a crop to this box, if it does.
    pub fn place(self, voxel: Voxel) -> Option<Voxel> {
        let inside = (0..3).all(|a| (self.low[a]..self.high[a]).contains(&voxel[a]));
        inside.then(|| std::array::from_fn(|a| voxel[a] - self.low[a]))
    }

    /// Where a voxel of a crop to this box lies in the whole.
    pub fn uncropped(self, voxel: Voxel) -> Voxel {
        std::array::from_fn(|a| self.low[a] + voxel[a])
    }

    pub fn voxels(self) -> impl Iterator<Item = Voxel> {
        let Self { low, high } = self;
        (low[2]..high[2])
            .flat_map(move |z| (low[1]..high[1]).flat_map(move |y| (low[0]..high[0]).map(move |x| [x, y, z])))
    }
}

/// An orthonormal frame, as columns, whose third axis is `direction`.
pub fn frame_around(direction: Vector) -> Matrix3<f32> {
    let z = direction.normalize();
    let x = if z.z.abs() < 0.9 { Vector::z() } else { Vector::y() }.cross(&z).normalize();
    Matrix3::from_columns(&[x, z.cross(&x), z])
}

pub fn distance_to_segment([from, to]: [Point; 2], point: Point) -> f32 {
    let along = (point - from).dot(&(to - from)) / (to - from).norm_squared().max(1e-9);
    (from.lerp(&to, along.clamp(0.0, 1.0)) - point).norm()
}

impl Grid {
    /// Cubic voxels along the LPS axes, centred on the origin.
    pub fn centred(size: [usize; 3], spacing_mm: f32) -> Self {
        let origin = Point::from(size.map(|n| (1.0 - n as f32) / 2.0 * spacing_mm));
        Self { size, origin, steps: Matrix3::identity() * spacing_mm }
    }

    /// The smallest grid of cubic voxels along orthonormal `axes` that holds `points` and a margin.
    pub fn around(
        points: impl IntoIterator<Item = Point>,
        axes: Matrix3<f32>,
        spacing_mm: f32,
        margin_mm: f32,
    ) -> Self {
        let (mut low, mut high) = (Vector::repeat(f32::MAX), Vector::repeat(f32::MIN));
        for point in points {
            let along = axes.tr_mul(&point.coords);
            (low, high) = (low.inf(&along), high.sup(&along));
        }
        let size = (high - low).map(|mm| ((mm + 2.0 * margin_mm) / spacing_mm - 1e-3).ceil() as usize + 1);
        let first = (low + high) / 2.0 - size.map(|n| (n - 1) as f32 / 2.0 * spacing_mm);
        Self { size: size.into(), origin: (axes * first).into(), steps: axes * spacing_mm }
    }

    pub fn voxel_count(&self) -> usize {
        self.size.iter().product()
    }

    pub fn spacing_mm(&self) -> [f32; 3] {
        std::array::from_fn(|axis| self.steps.column(axis).norm())
    }

    pub fn voxel_mm3(&self) -> f32 {
        self.steps.determinant().abs()
    }

    pub fn extent_mm(&self) -> [f32; 3] {
        let spacing = self.spacing_mm();
        std::array::from_fn(|axis| self.size[axis] as f32 * spacing[axis])
    }

    /// Unit vectors along the axes, as columns.
    pub fn directions(&self) -> Matrix3<f32> {
        Matrix3::from_columns(&[0, 1, 2].map(|axis| self.steps.column(axis).normalize()))
    }

    pub fn is_orthogonal(&self) -> bool {
        let directions = self.directions();
        (directions.tr_mul(&directions) - Matrix3::identity()).amax() < 1e-3
    }

    /// Whether the grid has voxels and places them in three dimensions.
    pub fn is_sound(&self) -> bool {
        self.size.iter().all(|&n| n > 0)
            && self.origin.iter().all(|mm| mm.abs() < 1e6)
            && self.spacing_mm().iter().all(|mm| (1e-4..1e4).contains(mm))
            && self.directions().determinant().abs() > 0.1
    }

    /// The axes of an orthogonal grid, reordered and reversed to lie nearest to left, posterior and superior.
    pub fn upright_axes(&self) -> Matrix3<f32> {
        let directions = self.directions();
        let fit = |order: &[usize; 3]| (0..3).map(|lps| directions[(lps, order[lps])].abs()).sum::<f32>();
        let orders = [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let order =
            orders.into_iter().fold([0, 1, 2], |best, order| if fit(&order) > fit(&best) { order } else { best });
        Matrix3::from_columns(
            &[0, 1, 2].map(|lps| directions.column(order[lps]) * directions[(lps, order[lps])].signum()),
        )
    }

    pub fn lps_from_voxel(&self) -> Affine3<f32> {
        Affine3::from_matrix_unchecked(Matrix4::new_translation(&self.origin.coords) * self.steps.to_homogeneous())
    }

    pub fn voxel_from_lps(&self) -> Affine3<f32> {
        self.lps_from_voxel().inverse()
    }

    /// The same voxels in another frame.
    pub fn transformed(&self, new_from_old: &Affine3<f32>) -> Self {
        let steps = new_from_old.matrix().fixed_view::<3, 3>(0, 0) * self.steps;
        Self { size: self.size, origin: new_from_old * self.origin, steps }
    }

    #[inline]
    pub fn position(&self, voxel: Voxel) -> Point {
        self.origin + self.steps * Vector::new(voxel[0] as i32 as f32, voxel[1] as i32 as f32, voxel[2] as i32 as f32)
    }

    pub fn centre(&self) -> Point {
        self.origin + self.steps * Vector::from(self.size.map(|n| (n as f32 - 1.0) / 2.0))
    }

    /// The centres of the eight corner voxels.
    pub fn corners(&self) -> [Point; 8] {
        std::array::from_fn(|corner| self.position(std::array::from_fn(|a| (corner >> a & 1) * (self.size[a] - 1))))
    }

    #[inline]
    pub fn index(&self, [x, y, z]: Voxel) -> usize {
        (z * self.size[1] + y) * self.size[0] + x
    }

    #[inline]
    pub fn voxel(&self, index: usize) -> Voxel {
        [index % self.size[0], index / self.size[0] % self.size[1], index / (self.size[0] * self.size[1])]
    }

    /// The voxel that holds fractional indices, if any does.
    #[inline]
    pub fn nearest(&self, at: Point) -> Option<Voxel> {
        let inside = (0..3).all(|a| at[a] >= -0.5 && at[a] < self.size[a] as f32 - 0.5);
        inside.then(|| std::array::from_fn(|a| ((at[a] + 0.5) as usize).min(self.size[a] - 1)))
    }

    pub fn voxel_at(&self, point: Point) -> Option<Voxel> {
        self.nearest(self.voxel_from_lps() * point)
    }

    /// The voxel across one face. Sides 0 to 5 lead to greater x, lesser x, greater y, and so on.
    #[inline]
    pub fn neighbour(&self, mut voxel: Voxel, side: usize) -> Option<Voxel> {
        voxel[side / 2] = voxel[side / 2].wrapping_add_signed(if side.is_multiple_of(2) { 1 } else { -1 });
        (voxel[side / 2] < self.size[side / 2]).then_some(voxel)
    }

    pub fn neighbours(&self, voxel: Voxel) -> impl Iterator<Item = Voxel> {
        (0..6).filter_map(move |side| self.neighbour(voxel, side))
    }

    /// The grid whose voxels each stand for `factors` of these, along each axis.
    pub fn coarsened(&self, factors: [usize; 3]) -> Self {
        let scale = Vector::from(factors.map(|n| n as f32));
        Self {
            size: std::array::from_fn(|a| self.size[a].div_ceil(factors[a])),
            origin: self.origin + self.steps * scale.add_scalar(-1.0) / 2.0,
            steps: self.steps * Matrix3::from_diagonal(&scale),
        }
    }

    /// The signed distance to the box that the voxels fill, negative inside.
    pub fn box_distance(&self) -> impl Fn(Point) -> f32 + Sync + use<> {
        let (voxel_from_lps, size) = (self.voxel_from_lps(), self.size);
        let across_mm = [0, 1, 2].map(|a| 1.0 / voxel_from_lps.matrix().fixed_view::<1, 3>(a, 0).norm());
        move |point| {
            let at = voxel_from_lps * point;
            (0..3).map(|a| (-0.5 - at[a]).max(at[a] + 0.5 - size[a] as f32) * across_mm[a]).fold(f32::MIN, f32::max)
        }
    }

    pub fn all(&self) -> VoxelBox {
        VoxelBox { low: [0; 3], high: self.size }
    }

    /// The voxels of this grid within the box around `points` and a margin. May be empty.
    pub fn box_around(&self, points: impl IntoIterator<Item = Point>, margin_mm: f32) -> VoxelBox {
        let (voxel_from_lps, spacing) = (self.voxel_from_lps(), self.spacing_mm());
        let (mut low, mut high) = (Point::from([f32::MAX; 3]), Point::from([f32::MIN; 3]));
        for at in points.into_iter().map(|point| voxel_from_lps * point) {
            (low, high) = (low.inf(&at), high.sup(&at));
        }
        let low: Voxel = std::array::from_fn(|a| ((low[a] - margin_mm / spacing[a] + 1e-3) as usize).min(self.size[a]));
        let high =
            std::array::from_fn(|a| ((high[a] + margin_mm / spacing[a] + 1.999) as usize).clamp(low[a], self.size[a]));
        VoxelBox { low, high }
    }

    /// A box and a margin of `voxels`, within this grid.
    pub fn grown(&self, VoxelBox { low, high }: VoxelBox, voxels: usize) -> VoxelBox {
        let high = std::array::from_fn(|a| (high[a] + voxels).min(self.size[a]));
        VoxelBox { low: low.map(|i| i.saturating_sub(voxels)), high }
    }

    pub fn crop(&self, region: VoxelBox) -> Self {
        let size = std::array::from_fn(|a| region.high[a] - region.low[a]);
        Self { size, origin: self.position(region.low), steps: self.steps }
    }

    /// Grown evenly, by whole voxels, until each size is a multiple of `multiple`.
    pub fn padded_to(&self, multiple: usize) -> Self {
        let size = self.size.map(|n| n.next_multiple_of(multiple));
        let before = Vector::from_fn(|a, _| ((size[a] - self.size[a]) / 2) as f32);
        Self { size, origin: self.origin - self.steps * before, steps: self.steps }
    }
}
