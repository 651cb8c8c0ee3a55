//! Distances to a field's surface, finer than its voxels, and the morphology that they give.

use super::{Bits, Field, Volume, Voxel};

impl Field {
    /// Visits each edge between voxel centres that the surface crosses: its first voxel, and the fraction along it.
    fn for_crossings(&self, inside: &Bits, axis: usize, mut visit: impl FnMut(Voxel, f32)) {
        let [width, height, depth] = self.grid.size;
        let stride = [1, width, width * height][axis];
        for z in 0..depth - usize::from(axis == 2) {
            for y in 0..height - usize::from(axis == 1) {
                let (row, next) =
                    (inside.row(y, z), inside.row(y + usize::from(axis == 1), z + usize::from(axis == 2)));
                for word in 0..row.len() {
                    let changes = row[word] ^ if axis == 0 { Bits::ahead(row, word) } else { next[word] };
                    for x in Bits::ones(changes).map(|bit| 64 * word + bit).filter(|x| axis > 0 || x + 1 < width) {
                        let index = self.grid.index([x, y, z]);
                        visit([x, y, z], self.values[index] / (self.values[index] - self.values[index + stride]));
                    }
                }
            }
        }
    }

    /// The distance to the plane that the values around a voxel describe.
    fn first_order_distance(&self, voxel: Voxel, spacing: [f32; 3]) -> f32 {
        let here = self[voxel];
        let slope = |axis: usize| {
            let beside = |to: usize| self[std::array::from_fn(|a| if a == axis { to } else { voxel[a] })];
            let (before, after) =
                (beside(voxel[axis].saturating_sub(1)), beside((voxel[axis] + 1).min(self.grid.size[axis] - 1)));
            // Across the surface, the slope between its two sides keeps the crossing where it is.
            let across = [before, after]
                .into_iter()
                .filter(|&other| (other < 0.0) != (here < 0.0))
                .map(|other| (other - here).abs());
            across.reduce(f32::max).unwrap_or((after - before) / 2.0) / spacing[axis]
        };
        here.abs() / (0..3).map(|axis| slope(axis).powi(2)).sum::<f32>().sqrt()
    }

    /// The same surface, with true distances up to `reach_mm` from it and `reach_mm` beyond.
    ///
    /// Distances are exact to the points where the surface crosses the grid's edges, and first-order beside it.
    /// The cost grows with the reach.
    pub fn redistanced(&self, reach_mm: f32) -> Field {
        let (grid, spacing, far) = (self.grid, self.grid.spacing_mm(), reach_mm.powi(2));
        let inside = Bits::of(self, |mm| mm < 0.0);
        let radius = spacing.map(|mm| (reach_mm / mm).ceil() as usize);
        let strides = [1, grid.size[0], grid.size[0] * grid.size[1]];
        // Both lower the squared distances in `squares`.
        let to_crossings = |axis: usize, squares: &mut Field| {
            self.for_crossings(&inside, axis, |voxel, fraction| {
                let line = grid.index(voxel) - voxel[axis] * strides[axis];
                for i in
                    voxel[axis].saturating_sub(radius[axis] - 1)..(voxel[axis] + radius[axis] + 1).min(grid.size[axis])
                {
                    let square = &mut squares.values[line + i * strides[axis]];
                    *square = square.min(((i as f32 - voxel[axis] as f32 - fraction) * spacing[axis]).powi(2));
                }
            });
        };
        let spread = |axis: usize, from: &Field, squares: &mut Field| {
            let steps: Vec<f32> = (0..radius[axis]).map(|i| (i as f32 * spacing[axis]).powi(2)).collect();
            from.fold_along(
                squares,
                axis,
                &steps,
                |least, square, step| if square + step < least { square + step } else { least },
            );
        };
        let clear = |squares: &mut Field| squares.for_rows(|row, _, _| row.fill(far));

        // The crossings along each axis are spread along the other two; those of x and y share their last pass.
        let [mut line, mut plane, mut squares] = [(); 3].map(|()| Volume::filled(grid, far));
        for (axis, across) in [(0, 1), (1, 0)] {
            to_crossings(axis, &mut line);
            spread(across, &line, &mut plane);
            clear(&mut line);
        }
        spread(2, &plane, &mut squares);
        clear(&mut plane);
        to_crossings(2, &mut line);
        spread(0, &line, &mut plane);
        spread(1, &plane, &mut squares);

        let beside = spacing.into_iter().fold(0.0, f32::max).min(reach_mm * 0.99);
        squares.for_rows(|row, y, z| {
            for (x, (value, &old)) in row.iter_mut().zip(self.row(y, z)).enumerate() {
                let mut mm = value.sqrt();
                if mm < beside {
                    mm = mm.min(self.first_order_distance([x, y, z], spacing)).max(mm - 0.35 * beside);
                }
                *value = if old < 0.0 { -mm.max(1e-6) } else { mm };
            }
        });
        squares
    }

    /// The solid grown by `mm`, or shrunk where that is negative.
    pub fn offset(&self, mm: f32) -> Field {
        let voxel = self.grid.spacing_mm().into_iter().fold(0.0, f32::max);
        let mut grown = self.redistanced(mm.abs() + 1.5 * voxel);
        grown.update(|_, distance| distance - mm);
        grown
    }

    /// Erosion, then dilation, with a ball: what remains is all that the ball can reach from inside.
    pub fn opened(&self, radius_mm: f32) -> Field {
        self.offset(-radius_mm).offset(radius_mm)
    }
}
