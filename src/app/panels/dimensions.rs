//! A part's dimensions, in a surgeon's words.

use eframe::egui::Ui;

use super::{Form, drawings};
use crate::app::Change;
use crate::app::widgets::{self, switch};
use crate::implant::{Dimension, Settings, Style};

impl Form<'_> {
    /// Lets some controls change a copy of the selected part's settings. What they hand back is always valid.
    pub(super) fn with_settings(&mut self, show: impl FnOnce(&mut Settings)) {
        let before = self.session.settings();
        let mut settings = before.clone();
        show(&mut settings);
        if settings != before {
            settings.make_valid();
            self.change(Change::Settings(settings));
        }
    }
}

/// Its label and what it means.
fn words(dimension: Dimension) -> (&'static str, &'static str) {
    match dimension {
        Dimension::Thickness => ("Wall thickness", "Measured inward from the outer contour."),
        Dimension::Clearance => ("Gap to bone", "Left between the part and the rim, so that it drops in."),
        Dimension::LeastEdge => ("Thinnest edge", "On a bevelled rim, the part ends where it thins to this."),
        Dimension::Overlap => ("Flange width", "How far an onlay reaches over the bone."),
        Dimension::TemporalBuildUp => ("Temporal fill", "Thickens the part at the temple, against hollowing."),
        Dimension::HoleDiameter => ("Hole size", "The diameter of every hole that has no size of its own."),
        Dimension::HolePitch => ("Hole spacing", "From one drainage hole to the next."),
        Dimension::HoleMargin => ("From the rim", "From the edge of the opening to the nearest holes."),
        Dimension::Draft => ("Bevel of the cut", "The sawn face leans inward by this, so that the part seats on it."),
        Dimension::Kerf => ("Saw's kerf", "The width of the saw's cut, for the guide's slot."),
    }
}

fn applies(dimension: Dimension, settings: &Settings) -> bool {
    match dimension {
        Dimension::Thickness => !settings.full_thickness,
        Dimension::LeastEdge => settings.style == Style::Inlay,
        Dimension::Overlap => settings.style == Style::Onlay,
        Dimension::HolePitch => settings.drainage_holes,
        _ => true,
    }
}

pub fn sliders(ui: &mut Ui, settings: &mut Settings, dimensions: &[Dimension]) {
    for &dimension in dimensions {
        let (label, meaning) = words(dimension);
        let range = dimension.range(settings);
        ui.add_enabled_ui(applies(dimension, settings), |ui| {
            widgets::grid(ui, label, |ui| {
                widgets::slider(ui, label, dimension.of(settings), range, dimension.unit()).on_hover_ui(|ui| {
                    drawings::show(ui, dimension);
                    ui.label(meaning);
                });
            });
        });
    }
}

pub fn of_body(ui: &mut Ui, settings: &mut Settings) {
    let styles = [
        (Style::Inlay, "Inlay", "Sits in the defect, flush with the outer table"),
        (Style::Onlay, "Onlay", "Lies over the defect, with a flange that is screwed to the bone"),
    ];
    widgets::choice(ui, ui.available_width(), &mut settings.style, &styles);
    ui.add_enabled_ui(settings.style == Style::Inlay, |ui| {
        switch(ui, &mut settings.full_thickness, "As thick as the bone")
    });
    sliders(ui, settings, &[Dimension::Thickness, Dimension::Clearance, Dimension::LeastEdge, Dimension::Overlap]);
    switch(ui, &mut settings.engrave, "Engrave code, side and arrow");
}

pub fn of_holes(ui: &mut Ui, settings: &mut Settings) {
    ui.horizontal(|ui| {
        switch(ui, &mut settings.drainage_holes, "Drainage");
        switch(
            ui,
            &mut settings.rim_holes,
            if settings.style == Style::Inlay { "Suture holes" } else { "Screw holes" },
        );
    });
    sliders(ui, settings, &[Dimension::HoleDiameter, Dimension::HolePitch, Dimension::HoleMargin]);
}
