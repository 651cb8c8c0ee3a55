//! How far the head moved between slices, from how far a slice's bone lies from where its neighbours put it.

use nalgebra::{Matrix4, Vector4};
use rayon::prelude::*;

use crate::volume::{Grid, Point, Vector, Volume};

/// Slices are compared at this size of pixel, and blurred so that a shift of several millimetres is still in reach.
const PIXEL_MM: f32 = 1.5;
const BLUR_MM: f32 = 2.0;
/// Only bone counts: the head rest does not move, and soft tissue changes with contrast.
const BONE_HU: [f32; 2] = [150.0, 900.0];
/// A turn counts by how far it moves a point this far from the head's middle.
const HEAD_RADIUS_MM: f32 = 75.0;

/// A slice's bone, from 0 to 1, as an image in millimetres along the slice's own axes.
#[derive(Clone)]
pub struct Section {
    bone: Volume<f32>,
    /// Along the slices' normal.
    height_mm: f32,
}

impl Section {
    /// `slices` gives the size and the directions of the pixels. `hu` gives the value of each, by its index.
    pub fn of(slices: &Grid, first_pixel: Point, hu: impl Fn(usize) -> f32 + Sync) -> Self {
        let [across, down] = [0, 1].map(|axis| slices.steps.column(axis).normalize());
        let spacing = slices.spacing_mm();
        let strides = [0, 1].map(|axis| ((PIXEL_MM / spacing[axis]) as usize).max(1));
        let grid = Grid {
            size: [slices.size[0].div_ceil(strides[0]), slices.size[1].div_ceil(strides[1]), 1],
            origin: Point::new(first_pixel.coords.dot(&across), first_pixel.coords.dot(&down), 0.0),
            steps: nalgebra::Matrix3::from_diagonal(&Vector::new(
                spacing[0] * strides[0] as f32,
                spacing[1] * strides[1] as f32,
                PIXEL_MM,
            )),
        };
        let [soft, dense] = BONE_HU;
        let bone =
            |[x, y, _]: [usize; 3]| (hu(y * strides[1] * slices.size[0] + x * strides[0]) - soft) / (dense - soft);
        Self {
            bone: Volume::from_voxels(grid, |pixel| bone(pixel).clamp(0.0, 1.0)).blurred(BLUR_MM),
            height_mm: first_pixel.coords.dot(&across.cross(&down).normalize()),
        }
    }
}

/// A rigid move of a slice: across, down, through the slices, and a turn. Each is in millimetres.
pub type Slip = Vector4<f32>;

/// A place on an edge of the bone, as the slices on either side show it.
struct Edge {
    at: Point,
    bone: f32,
    /// How the bone there changes with each part of a slip.
    slopes: Vector4<f32>,
}

fn edges([below, above]: [&Section; 2], height_mm: f32) -> Vec<Edge> {
    /// An edge of solid bone is ten times as steep.
    const LEAST_SLOPE: f32 = 0.015;
    let apart_mm = above.height_mm - below.height_mm;
    let share = (height_mm - below.height_mm) / apart_mm;
    let upper = above.bone.resample(below.bone.grid, 0.0);
    let between = below.bone.zip(&upper, |lower, upper| lower + (upper - lower) * share);
    let grid = between.grid;
    let edge = |pixel: [usize; 3]| {
        let at = Point::from(pixel.map(|index| index as f32));
        let slope = |axis: usize| {
            let [before, after] = [-1.0, 1.0].map(|step| between.interpolate(at + Vector::ith(axis, step)));
            (after - before) / (2.0 * grid.steps[(axis, axis)])
        };
        let slopes = Vector4::new(slope(0), slope(1), (upper[pixel] - below.bone[pixel]) / apart_mm, 0.0);
        (slopes.xy().norm() > LEAST_SLOPE).then(|| Edge { at: grid.position(pixel), bone: between[pixel], slopes })
    };
    grid.all().voxels().filter(|&pixel| between[pixel] > LEAST_SLOPE).filter_map(edge).collect()
}

/// The slip that lays a slice on the ones below and above it. `None` where there is too little bone to tell.
pub fn slip(slice: &Section, neighbours: [&Section; 2]) -> Option<Slip> {
    fitted(slice, edges(neighbours, slice.height_mm))
}

/// The same within the slice alone. Where the neighbours lie on either side of a step, that would pass for a slope.
fn sideways_slip(slice: &Section, neighbours: [&Section; 2]) -> Option<Slip> {
    /// Near the vertex the slices graze the bone, and its outline leaps from each to the next.
    const LEAST_WIDTH_MM: f32 = 95.0;
    let mut edges = edges(neighbours, slice.height_mm);
    edges.iter_mut().for_each(|edge| edge.slopes.z = 0.0);
    let across = edges.iter().map(|edge| edge.at.x);
    let width_mm = across.clone().fold(f32::MIN, f32::max) - across.fold(f32::MAX, f32::min);
    (width_mm > LEAST_WIDTH_MM).then(|| fitted(slice, edges)).flatten()
}

fn fitted(slice: &Section, mut edges: Vec<Edge>) -> Option<Slip> {
    const LEAST_EDGES: usize = 300;
    const ROUNDS: usize = 8;
    /// Keeps a round vault from turning, and an upright wall from sliding through the slices, on noise alone.
    const DAMPING: f32 = 3e-4;
    if edges.len() < LEAST_EDGES {
        return None;
    }
    let middle = edges.iter().map(|edge| edge.at.coords).sum::<Vector>() / edges.len() as f32;
    let sideways = |at: Point| Vector::z().cross(&(at.coords - middle)) / HEAD_RADIUS_MM;
    edges.iter_mut().for_each(|edge| edge.slopes.w = edge.slopes.xy().dot(&sideways(edge.at).xy()));
    let stiffness = edges.iter().map(|edge| edge.slopes * edge.slopes.transpose()).sum::<Matrix4<f32>>();
    let damping = DAMPING * edges.len() as f32;
    let solver = (stiffness + Matrix4::identity() * damping).cholesky()?;
    let bone = slice.bone.sampler(0.0);
    let mut slip = Slip::zeros();
    for _ in 0..ROUNDS {
        let pull = |edge: &Edge| {
            let moved = edge.at + slip.xy().push(0.0) + sideways(edge.at) * slip.w;
            edge.slopes * (edge.bone - edge.slopes.z * slip.z - bone(moved))
        };
        slip += solver.solve(&(edges.iter().map(pull).sum::<Vector4<f32>>() - slip * damping));
    }
    Some(slip)
}

/// The largest sideways step from one slice to the next, among those that some points lie in, and the point nearest to it.
///
/// The two slices at a step each lie half of it from between their neighbours, in opposite directions.
pub fn largest_step(hu: &Volume<i16>, points: &[Point]) -> Option<(f32, Point)> {
    let grid = hu.grid;
    let slices = grid.grown(grid.box_around(points.iter().copied(), 0.0), 2);
    let area = grid.size[0] * grid.size[1];
    let section = |z: usize| Section::of(&grid, grid.position([0, 0, z]), |pixel| hu.values[z * area + pixel].into());
    let sections: Vec<Section> = (slices.low[2]..slices.high[2]).into_par_iter().map(section).collect();
    let slips: Vec<Option<Slip>> =
        sections.par_windows(3).map(|three| sideways_slip(&three[1], [&three[0], &three[2]])).collect();
    let step = |(place, pair): (usize, &[Option<Slip>])| {
        let [lower, upper] = [pair[0]?, pair[1]?].map(|slip| Vector::new(slip.x, slip.y, slip.w));
        let shared_mm = (-lower.dot(&upper)).max(0.0).sqrt();
        Some((2.0 * shared_mm, (slices.low[2] + place) as f32 + 1.5))
    };
    let (mm, z) = slips.windows(2).enumerate().filter_map(step).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let voxel_from_lps = grid.voxel_from_lps();
    let away = |point: &Point| ((voxel_from_lps * point).z - z).abs();
    Some((mm, *points.iter().min_by(|a, b| away(a).total_cmp(&away(b)))?))
}
