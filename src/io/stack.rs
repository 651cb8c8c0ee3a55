//! From parallel slices at any positions to an even, orthogonal grid.

use nalgebra::Matrix3;
use rayon::prelude::*;

use super::samples::{with_room_for, within_limits};
use super::{Finding, ScanError, Stored, Voxels};
use crate::volume::{Grid, Point, Vector, Volume};

pub const AIR_HU: f32 = -1024.0;
/// Files round positions to a hundredth of a millimetre or so; more than this is a real offset.
const ROUNDING_MM: f32 = 0.03;

/// The grid of slices whose first two steps are `steps`' and whose first pixels are at `positions`.
fn even_grid(slices: &Grid, positions: &[Point]) -> Result<(Grid, [f32; 2]), ScanError> {
    let across = slices.steps.column(0).normalize();
    let normal = across.cross(&slices.steps.column(1)).normalize();
    let axes =
        Matrix3::from_columns(&[across, normal.cross(&across), normal * normal.dot(&slices.steps.column(2)).signum()]);
    let mut steps: Vec<f32> = positions.windows(2).map(|pair| (pair[1] - pair[0]).dot(&axes.column(2))).collect();
    steps.sort_by(f32::total_cmp);
    // The lower quartile keeps a stretch of fine slices, and ignores a few that overlap.
    let step = steps.get(steps.len() / 4).copied().unwrap_or(slices.spacing_mm()[2]);
    let spacing = Vector::new(slices.spacing_mm()[0], slices.steps.column(1).dot(&axes.column(1)), step);

    let (mut low, mut high) = (Vector::zeros(), Vector::zeros());
    for position in positions {
        for corner in &slices.corners()[..4] {
            let at = axes.tr_mul(&(position - positions[0] + (corner - slices.origin))).component_div(&spacing);
            (low, high) = (low.inf(&at), high.sup(&at));
        }
    }
    let (low, high) = (low.map(f32::round), high.map(f32::round));
    let size = within_limits((high - low).map(|n| n as u64 + 1).into())?;
    let grid = Grid {
        size,
        origin: positions[0] + axes * low.component_mul(&spacing),
        steps: axes * Matrix3::from_diagonal(&spacing),
    };
    Ok((grid, [steps.first(), steps.last()].map(|mm| mm.copied().unwrap_or(step))))
}

/// Each voxel of `grid` from the two slices around it, each sampled where it really lies.
///
/// A label is never a blend of two others, so each of those comes from the one nearest voxel.
fn resample<T: Stored>(
    slices: &Volume<T>,
    positions: &[Point],
    grid: Grid,
    are_labels: bool,
) -> Result<Volume<T>, ScanError> {
    let normal = grid.directions().column(2).into_owned();
    let pixel_from_mm =
        Matrix3::from_columns(&[slices.grid.steps.column(0).into(), slices.grid.steps.column(1).into(), normal]);
    let pixel_from_mm = pixel_from_mm.try_inverse().unwrap_or_default();
    let height = |point: Point| (point - positions[0]).dot(&normal);
    // Beyond the slices lies air, or a mask's background.
    let outside = slices.values[0].into();
    let outside =
        if outside < -700.0 || slices.values.iter().any(|&value| value.into() < -700.0) { AIR_HU } else { outside };
    let two_valued = super::head::two_values(slices);

    let mut volume = with_room_for(grid)?;
    volume.values.par_extend(rayon::iter::repeat_n(T::default(), grid.voxel_count()));
    volume.for_rows(|row, y, z| {
        let start = grid.position([0, y, z]);
        let above = positions.partition_point(|&position| height(position) < height(start)).min(positions.len() - 1);
        let below = above.saturating_sub(1);
        let share = ((height(start) - height(positions[below]))
            / (height(positions[above]) - height(positions[below])).max(1e-6))
        .clamp(0.0, 1.0);
        let starts = [below, above].map(|slice| (pixel_from_mm * (start - positions[slice]), slice as f32));
        if are_labels && two_valued.is_none() {
            let (start, slice) = starts[usize::from(share > 0.5)];
            let nearest = |x: usize| slices.grid.nearest(Point::new(start.x + x as f32, start.y, slice));
            return row
                .iter_mut()
                .enumerate()
                .for_each(|(x, label)| *label = nearest(x).map_or(T::default(), |at| slices[at]));
        }
        // Without tilt, a row lies on a row of each slice, and is a plain blend of the two.
        let on_row = |(start, _): &(Vector, f32)| start.x.abs() < 1e-3 && (start.y - y as f32).abs() < 1e-3;
        if two_valued.is_none() && grid.size[..2] == slices.grid.size[..2] && starts.iter().all(on_row) {
            let pairs = row.iter_mut().zip(slices.row(y, below).iter().zip(slices.row(y, above)));
            return pairs.for_each(|(value, (&a, &b))| *value = T::nearest(a.into() + (b.into() - a.into()) * share));
        }
        for (x, value) in row.iter_mut().enumerate() {
            let [a, b] = starts
                .map(|(start, slice)| slices.interpolate_or(Point::new(start.x + x as f32, start.y, slice), outside));
            let mixed = a + (b - a) * share;
            *value = T::nearest(
                two_valued.map_or(mixed, |[p, q]| if (mixed - p).abs() < (mixed - q).abs() { p } else { q }),
            );
        }
    });
    Ok(volume)
}

/// Keeps the voxels' grid where it is orthogonal and the slices' `positions` lie on it, and resamples them otherwise.
pub fn orthogonal(voxels: Voxels, positions: &[Point], findings: &mut Vec<Finding>) -> Result<Voxels, ScanError> {
    let slices = voxels.grid();
    let even =
        positions.iter().enumerate().all(|(z, position)| (position - slices.position([0, 0, z])).norm() < ROUNDING_MM);
    if even && slices.is_orthogonal() {
        return Ok(voxels);
    }
    let (grid, steps_mm) = even_grid(&slices, positions)?;
    findings.push(Finding::Resampled {
        tilt_degrees: grid.steps.column(2).angle(&slices.steps.column(2)).to_degrees(),
        steps_mm,
    });
    let are_labels = super::labels::labels_in(&voxels).is_some();
    Ok(match voxels {
        Voxels::Whole(slices) => Voxels::Whole(resample(&slices, positions, grid, are_labels)?),
        Voxels::Real(slices) => Voxels::Real(resample(&slices, positions, grid, are_labels)?),
    })
}
