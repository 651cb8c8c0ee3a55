//! Colours, fonts and icons.

use eframe::egui::{self, Align2, Color32, FontId, TextStyle, vec2};
pub use lucide_icons::Icon;

use crate::case::Grade;
use crate::implant::ContourSource;

pub const BACKGROUND: Color32 = Color32::from_rgb(14, 17, 22);
pub const PANEL: Color32 = Color32::from_rgb(24, 29, 36);
pub const CONTROL: Color32 = Color32::from_rgb(41, 49, 60);
pub const TEXT: Color32 = Color32::from_rgb(226, 231, 237);
pub const QUIET: Color32 = Color32::from_rgb(150, 161, 175);
pub const ACCENT: Color32 = Color32::from_rgb(22, 122, 158);
pub const IMPLANT: Color32 = Color32::from_rgb(84, 204, 236);
pub const GUIDE: Color32 = Color32::from_rgb(125, 215, 115);
/// Stands out on bone, on the implant and on black alike.
pub const OUTLINE: Color32 = Color32::from_rgb(255, 130, 20);
pub const MIRROR: Color32 = Color32::from_rgb(225, 130, 235);
pub const REFERENCE: Color32 = Color32::from_rgb(150, 225, 130);
pub const SKIN: Color32 = Color32::from_rgb(232, 184, 160);
pub const GOOD: Color32 = Color32::from_rgb(98, 203, 138);
pub const WARNING: Color32 = Color32::from_rgb(240, 190, 90);
pub const ERROR: Color32 = Color32::from_rgb(250, 125, 115);

fn fonts() -> egui::FontDefinitions {
    let mut fonts = egui::FontDefinitions::default();
    fonts.font_data.insert("icons".into(), egui::FontData::from_static(lucide_icons::LUCIDE_FONT_BYTES).into());
    // Straight after the letters, and before the emoji, which use some of the same code points.
    fonts.families.entry(egui::FontFamily::Proportional).or_default().insert(1, "icons".into());
    fonts
}

pub fn apply(context: &egui::Context) {
    context.set_fonts(fonts());
    context.set_theme(egui::Theme::Dark);
    context.all_styles_mut(|style| {
        for (kind, size) in
            [(TextStyle::Body, 14.0), (TextStyle::Button, 14.0), (TextStyle::Small, 12.0), (TextStyle::Heading, 19.0)]
        {
            style.text_styles.insert(kind, FontId::proportional(size));
        }
        style.spacing.item_spacing = vec2(6.0, 6.0);
        style.spacing.button_padding = vec2(8.0, 3.0);
        style.spacing.slider_width = 84.0;
        style.spacing.tooltip_width = 300.0;
        style.interaction.selectable_labels = false;
        let visuals = &mut style.visuals;
        visuals.panel_fill = PANEL;
        visuals.window_fill = PANEL;
        visuals.extreme_bg_color = BACKGROUND;
        visuals.selection.bg_fill = ACCENT;
        visuals.selection.stroke.color = TEXT;
        visuals.weak_text_color = Some(QUIET);
        visuals.slider_trailing_fill = true;
        let widgets = &mut visuals.widgets;
        widgets.noninteractive.bg_stroke.color = CONTROL;
        widgets.noninteractive.fg_stroke.color = TEXT;
        for (widget, brightness) in
            [(&mut widgets.inactive, 0), (&mut widgets.hovered, 16), (&mut widgets.active, 26), (&mut widgets.open, 10)]
        {
            widget.bg_fill = lighter(CONTROL, brightness);
            widget.weak_bg_fill = widget.bg_fill;
            widget.fg_stroke.color = TEXT;
            widget.corner_radius = 4.into();
        }
    });
}

pub fn lighter(colour: Color32, by: u8) -> Color32 {
    Color32::from_rgb(colour.r() + by, colour.g() + by, colour.b() + by)
}

pub fn paint_icon(painter: &egui::Painter, icon: Icon, centre: egui::Pos2, size: f32, colour: Color32) {
    /// The icons' glyphs stand this share of their size above the middle of the text's line.
    const RAISED: f32 = 0.1;
    let centre = centre + egui::vec2(0.0, RAISED * size);
    painter.text(centre, Align2::CENTER_CENTER, icon.unicode(), FontId::proportional(size), colour);
}

/// An sRGB colour of the 3D view, for what is drawn flat.
pub fn flat(colour: [f32; 3]) -> Color32 {
    let [r, g, b] = colour.map(|part| (255.0 * part) as u8);
    Color32::from_rgb(r, g, b)
}

/// Shape and colour both tell the grades apart. Information is as quiet as any other text.
pub fn of_grade(grade: Grade) -> (Icon, Color32) {
    match grade {
        Grade::Fault => (Icon::OctagonX, ERROR),
        Grade::Warning => (Icon::TriangleAlert, WARNING),
        Grade::Information => (Icon::Info, QUIET),
    }
}

/// Of a contour, where they are compared.
pub fn of_source(source: ContourSource) -> Color32 {
    match source {
        ContourSource::Model => TEXT,
        ContourSource::Mirror => MIRROR,
        ContourSource::Reference => REFERENCE,
    }
}

/// The reverse of [`flat`].
pub fn lit(colour: Color32) -> [f32; 3] {
    [colour.r(), colour.g(), colour.b()].map(|part| f32::from(part) / 255.0)
}
