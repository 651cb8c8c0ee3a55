//! The state of every control that is no part of the plan. Panels change a copy, and hand that back as an action.

use super::views::{BONE_WINDOW_HU, Layers};
use crate::export;
use crate::render::Colouring;

/// The page of the left panel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Skull,
    Regions,
    Part,
    Export,
}

/// The page of the right panel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Review {
    Notes,
    Figures,
    History,
    View,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Controls {
    pub step: Step,
    pub review: Review,
    pub hide_patient: bool,
    pub export: export::Options,

    pub window_hu: [f32; 2],
    pub show_overlay: bool,
    pub layers: Layers,
    pub colouring: Colouring,
    /// Whether the slices show the contour that each source would give.
    pub compares_contours: bool,
    /// How far from the crosshair the 3D view is cut open, if it is.
    pub cut_mm: Option<f32>,
    pub slide_mm: f32,
    /// The place round the rim, from 0 to 1, whose section stands in for the sagittal view.
    pub rim: Option<f32>,

    /// The widths of what the tools touch.
    pub brush_mm: f32,
    pub contour_mm: f32,
    pub trim_mm: f32,
    /// Whether a stroke also changes the rest of the object that it lies in.
    pub spreads: bool,
    /// By which a region is grown.
    pub margin_mm: f32,
}

impl Default for Controls {
    fn default() -> Self {
        Self {
            step: Step::Skull,
            review: Review::Notes,
            hide_patient: false,
            export: export::Options::default(),
            window_hu: BONE_WINDOW_HU,
            show_overlay: true,
            layers: Layers::AFTER,
            colouring: Colouring::Plain,
            compares_contours: false,
            cut_mm: None,
            slide_mm: 0.0,
            rim: None,
            brush_mm: 3.0,
            contour_mm: 50.0,
            trim_mm: 12.0,
            spreads: true,
            margin_mm: 5.0,
        }
    }
}
