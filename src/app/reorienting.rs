//! What the user sees of a scan while stating its orientation: a shadow of its bone, as an X-ray would show it.

use eframe::egui;

use super::Source;
use crate::io::{Orientation, Scan};
use crate::volume::{Grid, Vector, Volume};

const SIDE: usize = 96;
/// The side of the patient that each picture is seen from, and the directions of its right and of its top.
pub const VIEWS: [(&str, [Vector; 2]); 3] = [
    ("From the left: nose to the left, vertex up", [Vector::new(0.0, 1.0, 0.0), Vector::new(0.0, 0.0, 1.0)]),
    ("From the front: patient's right on the left", [Vector::new(1.0, 0.0, 0.0), Vector::new(0.0, 0.0, 1.0)]),
    ("From below: nose up", [Vector::new(1.0, 0.0, 0.0), Vector::new(0.0, -1.0, 0.0)]),
];

pub struct Reorienting {
    pub source: Source,
    /// Why the user is asked.
    pub reason: String,
    pub orientation: Orientation,
    /// Whether the user has said that they know the patient's left.
    pub is_confirmed: bool,
    /// From 0 for air to 1 for bone, on a few voxels along the file's own axes.
    density: Volume<f32>,
    pictures: Option<(Orientation, [egui::TextureHandle; 3])>,
}

fn shadow(density: &Volume<f32>, [right, up]: [Vector; 2]) -> egui::ColorImage {
    let step_mm = density.grid.extent_mm().into_iter().fold(0.0, f32::max) / SIDE as f32;
    let from_middle = |index: usize| step_mm * (index as f32 - SIDE as f32 / 2.0);
    let sample = density.sampler(0.0);
    let through = |pixel: usize| {
        let at = density.grid.centre() + right * from_middle(pixel % SIDE) - up * from_middle(pixel / SIDE);
        (0..SIDE).map(|depth| sample(at + right.cross(&up) * from_middle(depth))).sum::<f32>()
    };
    let sums: Vec<f32> = (0..SIDE * SIDE).map(through).collect();
    let most = sums.iter().copied().fold(1e-6, f32::max);
    egui::ColorImage::from_gray(
        [SIDE; 2],
        &sums.iter().map(|sum| (255.0 * (sum / most).sqrt()) as u8).collect::<Vec<_>>(),
    )
}

impl Reorienting {
    pub fn new(source: Source, scan: &Scan, reason: String) -> Self {
        /// Of the values over the least: metal lies above this share of them, and must not set the scale.
        const DENSE_SHARE: f32 = 0.99;
        let grid = scan.voxels.grid();
        let coarse: Grid = grid.coarsened(grid.size.map(|voxels| voxels.div_ceil(SIDE)));
        let values = scan.voxels.resample(coarse);
        let mut sorted = values.values.clone();
        sorted.sort_by(f32::total_cmp);
        let air = sorted[sorted.len() / 4];
        let dense = sorted[(DENSE_SHARE * sorted.len() as f32) as usize].max(air + 1.0);
        let density = values.map(|value| ((value - air) / (dense - air)).clamp(0.0, 1.0).powi(4));
        Self { source, reason, orientation: Orientation::of(&grid), is_confirmed: false, density, pictures: None }
    }

    /// In the order of [`VIEWS`], for the orientation as it now is.
    pub fn pictures(&mut self, context: &egui::Context) -> &[egui::TextureHandle; 3] {
        self.pictures.take_if(|(drawn_for, _)| *drawn_for != self.orientation);
        let draw = || {
            let placed = Volume { grid: self.orientation.applied_to(self.density.grid), ..self.density.clone() };
            let texture = |(name, axes)| context.load_texture(name, shadow(&placed, axes), Default::default());
            (self.orientation, VIEWS.map(texture))
        };
        &self.pictures.get_or_insert_with(draw).1
    }
}
