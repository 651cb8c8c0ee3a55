//! The rays in which the surface model reads the wall, and those in which it predicts it.

use std::sync::LazyLock;

use super::chart::{self, Chart};
use crate::volume::{Grid, Volume, Voxel};

/// Rays about 10 mm apart, and 5 mm apart near a hole and its mirror image.
static SPARSE: LazyLock<Volume<bool>> = LazyLock::new(|| spiral_pixels(800));
static DENSE: LazyLock<Volume<bool>> = LazyLock::new(|| spiral_pixels(3000));

fn spiral_pixels(count: usize) -> Volume<bool> {
    let mut chosen = Volume::filled(chart::grid(chart::SIZE), false);
    for ray in chart::spiral(count) {
        let pixel = chart::pixel(ray, chart::SIZE);
        chosen[[pixel.x.round() as usize, pixel.y.round() as usize, 0]] = true;
    }
    chosen
}

/// How well the wall beside a hole is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    /// The hole has a wide margin, so its edge is no better a guide than other bone.
    Loose,
    /// Every other pixel along it is read, which gives the wall's slope into the hole.
    Exact,
}

pub struct Rays {
    /// Pixels of a chart.
    pub observed: Vec<Voxel>,
    /// Pixels of `predicted_grid`.
    pub predicted: Vec<Voxel>,
}

impl Rays {
    /// A prediction is smooth, so pixels 4 mm apart hold it.
    pub fn predicted_grid() -> Grid {
        chart::grid(chart::SIZE / 2)
    }

    /// `hole` is one where rays may not be trusted, and `measured` is NaN where they met no wall.
    pub fn around(hole: &Chart, measured: &Chart, edge: Edge) -> Self {
        let with_mirror_image = hole.zip(&chart::flipped(hole), f32::max);
        let is_close = chart::blurred(with_mirror_image.clone(), 3.5).map(|share| share > 0.025);
        let beside = (edge == Edge::Exact).then(|| chart::blurred(hole.clone(), 1.2));
        let is_beside = |pixel: Voxel| beside.as_ref().is_some_and(|share| share[pixel] > 0.04);
        let is_chosen = |pixel @ [x, y, _]: Voxel| match (is_beside(pixel), is_close[pixel]) {
            (true, _) => (x + y).is_multiple_of(2),
            (false, true) => DENSE[pixel],
            (false, false) => SPARSE[pixel],
        };
        let is_usable = |pixel: Voxel| hole[pixel] == 0.0 && measured[pixel].is_finite();
        // The fine network, which follows an exact fit, also looks across the midplane.
        let wanted = if edge == Edge::Exact { with_mirror_image } else { hole.clone() };
        let nearness = chart::blurred(wanted, 8.0).resample(Self::predicted_grid(), 0.0);
        Self {
            observed: hole.grid.all().voxels().filter(|&pixel| is_chosen(pixel) && is_usable(pixel)).collect(),
            predicted: nearness.grid.all().voxels().filter(|&pixel| nearness[pixel] > 0.015).collect(),
        }
    }
}
