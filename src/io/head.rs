//! Decides whether a scan can be planned on, and cuts the head out of it.

use rayon::prelude::*;

use super::calibration::Calibration;
use super::{Finding, Identity, Scan, ScanError, Stored, Voxels};
use crate::volume::{Bits, Grid, Point, Vector, Volume, VoxelBox, pieces, simd};

/// Above soft tissue and most contrast, and under the partial volume of thin bone in thick slices.
const BONE_HU: f32 = 220.0;
/// From the middle of the cranial cavity to beyond the chin.
const REACH_MM: f32 = 175.0;
/// From there to beyond the skull's base. The jaw and the neck move by themselves, and no part lies on them.
const SKULL_MM: f32 = 100.0;
/// From the top of an infant's vault alone to a hydrocephalic head.
const CAVITY_MM3: std::ops::Range<f32> = 60e3..2800e3;
const WIDEST_CAVITY_MM: f32 = 230.0;
/// Keeps the scalp and the nose in view.
const MARGIN_MM: f32 = 22.0;

/// The part of a scan that shows a head, fit to plan on.
#[derive(Debug, Clone, PartialEq)]
pub struct Head {
    /// A ready mask reads as -1000 outside the bone and 1000 inside.
    pub hu: Volume<i16>,
    pub is_mask: bool,
    /// The middle of the cranial cavity.
    pub centre: Point,
    /// The grid of the whole scan, on which masks are written.
    pub scan_grid: Grid,
    /// The box that was scanned.
    pub view: Grid,
    pub identity: Identity,
    pub findings: Vec<Finding>,
}

/// The background and the foreground of a volume that holds exactly two values. The foreground is the rarer.
pub(super) fn two_values<T: Stored>(volume: &Volume<T>) -> Option<[f32; 2]> {
    let first: f32 = volume.values[0].into();
    let second = volume.values.iter().map(|&value| value.into()).find(|&value| value != first)?;
    let count = |values: &[T]| {
        let of = |wanted: f32| values.iter().map(|&value| u32::from(value.into() == wanted)).sum::<u32>() as usize;
        Some(of(second)).filter(|seconds| seconds + of(first) == values.len())
    };
    let seconds: usize = volume.values.par_chunks(1 << 14).map(count).sum::<Option<usize>>()?;
    Some(if 2 * seconds < volume.values.len() { [first, second] } else { [second, first] })
}

/// The middle and volume of the largest space that has bone on both sides, at most `widest_mm` apart, along two axes.
///
/// A skull stays enclosed in that sense with a large defect; ribs and the pelvis enclose far less.
fn cavity(bone: &Volume<u8>, widest_mm: f32) -> Option<(Point, f32)> {
    let grid = bone.grid;
    let mut enclosed = Volume::filled(grid, 0_u8);
    for axis in 0..3 {
        let mut starts = grid.all();
        starts.high[axis] = 1;
        for start in starts.voxels() {
            let at = |i: usize| std::array::from_fn(|a| if a == axis { i } else { start[a] });
            let walls: Vec<usize> = (0..grid.size[axis]).filter(|&i| bone[at(i)] != 0).collect();
            for pair in
                walls.windows(2).filter(|pair| (pair[1] - pair[0]) as f32 * grid.spacing_mm()[axis] <= widest_mm)
            {
                (pair[0] + 1..pair[1]).for_each(|i| enclosed[at(i)] += 1);
            }
        }
    }
    // Erosion parts the cranial cavity from the narrow spaces of the face and the neck.
    let open = enclosed.map(|axes| u8::from(axes < 2)).dilated(1);
    let piece = pieces(&Bits::of(&open, |open| open == 0)).into_iter().next()?;
    let sum: Vector = piece.voxels().map(|voxel| grid.position(voxel) - grid.origin).sum();
    Some((grid.origin + sum / piece.voxel_count as f32, piece.voxel_count as f32 * grid.voxel_mm3()))
}

/// The bone on a grid some ninety cells across, and the side of a cell.
fn coarse(bone: &Bits, grid: &Grid) -> (Volume<u8>, f32) {
    let cell_mm = (grid.voxel_count() as f32 * grid.voxel_mm3()).cbrt() / 90.0;
    (bone.cells(grid, grid.spacing_mm().map(|mm| ((cell_mm / mm).round() as usize).max(1)), 0), cell_mm)
}

/// `None` where the bone encloses no such space.
pub(super) fn cranial_cavity_mm3(bone: &Bits, grid: &Grid) -> Option<f32> {
    cavity(&coarse(bone, grid).0, WIDEST_CAVITY_MM).map(|(_, mm3)| mm3).filter(|mm3| CAVITY_MM3.contains(mm3))
}

/// The middle of the cranial cavity.
fn locate(bone: &Bits, grid: &Grid) -> Result<Point, Finding> {
    // What `cavity` gives for an adult, and the width of that adult's skull.
    const ADULT_MM3: f32 = 900e3;
    const ADULT_WIDTH_MM: f32 = 145.0;
    let (cells, cell_mm) = coarse(bone, grid);
    let plausible = |(_, mm3): &(Point, f32)| CAVITY_MM3.contains(mm3);
    match (cavity(&cells, WIDEST_CAVITY_MM).filter(plausible), cavity(&cells, f32::MAX)) {
        // Part of an enlarged skull can pass for a head, but all of it then fills much of the scan.
        (Some((centre, _)), whole)
            if whole.is_none_or(|whole| plausible(&whole) || whole.1 < (45.0 * cell_mm).powi(3) / 4.0) =>
        {
            Ok(centre)
        }
        (_, Some((_, mm3))) if mm3 > (20.0 * cell_mm).powi(3) => {
            Err(Finding::ImplausibleSize { width_mm: ADULT_WIDTH_MM * (mm3 / ADULT_MM3).cbrt() })
        }
        _ => Err(Finding::NoHead { extent_mm: grid.extent_mm() }),
    }
}

/// Whether more than a speck of bone lies in the upper face of the scanned box, above the head's middle.
fn vertex_clipped(hu: &Volume<i16>, view: &Grid, centre: Point) -> bool {
    let axis = view.directions().row(2).transpose().iamax();
    let mut face = view.all();
    face.low[axis] = if view.steps[(2, axis)] > 0.0 { view.size[axis] - 1 } else { 0 };
    face.high[axis] = face.low[axis] + 1;
    let sample = hu.sampler(0.0);
    let on_bone = face
        .voxels()
        .map(|voxel| view.position(voxel))
        .filter(|&point| (point - centre).norm() < 100.0 && sample(point) > 2.0 * BONE_HU);
    on_bone.count() as f32 * view.voxel_mm3() / view.spacing_mm()[axis] > 50.0
}

/// The head's voxels, whether they are a mask, and the head's middle.
fn cut_out<T: Stored>(volume: &Volume<T>, findings: &mut Vec<Finding>) -> Result<(Volume<i16>, bool, Point), Finding> {
    let mask = two_values(volume);
    let calibration = if mask.is_none() { Calibration::of(volume)? } else { None };
    findings.extend(calibration.map(Calibration::finding));
    let hu = |value: T| match (mask, calibration) {
        (Some([_, bone]), _) => {
            if value.into() == bone {
                1000.0
            } else {
                -1000.0
            }
        }
        (None, Some(calibration)) => calibration.hu(value.into()),
        (None, None) => value.into(),
    };
    let (grid, bone) = (volume.grid, Bits::of(volume, |value| hu(value) > BONE_HU));
    let centre = locate(&bone, &grid)?;
    let near = grid.box_around([centre], REACH_MM);
    let bounds = bone.bounds().unwrap_or(near);
    let around = grid.box_around(grid.crop(bounds).corners(), if mask.is_some() { 4.0 } else { MARGIN_MM });
    let region = VoxelBox {
        low: std::array::from_fn(|a| near.low[a].max(around.low[a])),
        high: std::array::from_fn(|a| near.high[a].min(around.high[a])),
    };
    let mut head = Volume::filled(grid.crop(region), 0);
    head.for_rows(|row, y, z| {
        let source = &volume.row(y + region.low[1], z + region.low[2])[region.low[0]..];
        simd(
            #[inline(always)]
            || {
                for (value, &source) in row.iter_mut().zip(source) {
                    *value = i16::nearest(hu(source).max(super::stack::AIR_HU));
                }
            },
        );
    });
    Ok((head, mask.is_some(), centre))
}

impl Head {
    /// The head, if one can be found, and everything that there is to say about the scan.
    pub fn assess(scan: &Scan) -> (Option<Self>, Vec<Finding>) {
        let mut findings = scan.findings.clone();
        let no_volume = |finding: &Finding| {
            matches!(finding, Finding::OneSlice | Finding::OnePosition | Finding::NoGeometry | Finding::NotCt { .. })
                || matches!(finding, Finding::WhichSegment { .. } | Finding::NoSuchSegment { .. })
        };
        if findings.iter().any(no_volume) {
            return (None, findings);
        }
        let cut = match &scan.voxels {
            Voxels::Whole(volume) => cut_out(volume, &mut findings),
            Voxels::Real(volume) => cut_out(volume, &mut findings),
        };
        let Ok((hu, is_mask, centre)) = cut.map_err(|finding| findings.push(finding)) else { return (None, findings) };
        let to_slices = |point: Point| (hu.grid.voxel_from_lps() * point).z;
        findings.retain(|finding| match *finding {
            Finding::MissingSlices { centre, gap_mm } => {
                let half = gap_mm / 2.0 / hu.grid.spacing_mm()[2];
                (-half..hu.grid.size[2] as f32 + half).contains(&to_slices(centre))
            }
            Finding::Moved { first_slice, last_slice, .. } => {
                let reach = SKULL_MM / hu.grid.spacing_mm()[2];
                let [first, last] = [first_slice, last_slice].map(to_slices);
                (first.min(last) - reach..first.max(last) + reach).contains(&to_slices(centre))
            }
            _ => true,
        });
        findings.dedup_by(|a, b| matches!((a, b), (Finding::Moved { .. }, Finding::Moved { .. })));
        findings.extend(vertex_clipped(&hu, &scan.view, centre).then_some(Finding::VertexClipped));
        let (scan_grid, view, identity) = (scan.voxels.grid(), scan.view, scan.identity.clone());
        (Some(Self { hu, is_mask, centre, scan_grid, view, identity, findings: findings.clone() }), findings)
    }

    /// The head, or the first finding that prevents planning.
    pub fn of(scan: &Scan) -> Result<Self, ScanError> {
        let (head, findings) = Self::assess(scan);
        let refusal = findings.into_iter().find(Finding::prevents_planning);
        let no_head = Finding::NoHead { extent_mm: scan.view.extent_mm() };
        head.filter(|_| refusal.is_none()).ok_or(ScanError::Unfit(refusal.unwrap_or(no_head)))
    }
}
