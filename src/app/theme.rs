//! Colours, icons and the button that carries both.

use eframe::egui::{self, Color32, FontId, Rect, Response, Sense, Stroke, TextStyle, Ui, vec2};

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
pub const GOOD: Color32 = Color32::from_rgb(98, 203, 138);
pub const WARNING: Color32 = Color32::from_rgb(240, 190, 90);
pub const ERROR: Color32 = Color32::from_rgb(250, 125, 115);

pub fn apply(context: &egui::Context) {
    context.set_theme(egui::Theme::Dark);
    context.all_styles_mut(|style| {
        for (kind, size) in
            [(TextStyle::Body, 14.0), (TextStyle::Button, 14.0), (TextStyle::Small, 12.0), (TextStyle::Heading, 19.0)]
        {
            style.text_styles.insert(kind, FontId::proportional(size));
        }
        (style.spacing.item_spacing, style.spacing.button_padding, style.spacing.slider_width) =
            (vec2(6.0, 6.0), vec2(8.0, 3.0), 96.0);
        style.interaction.selectable_labels = false;
        let visuals = &mut style.visuals;
        (visuals.panel_fill, visuals.window_fill, visuals.extreme_bg_color, visuals.selection.bg_fill) =
            (PANEL, PANEL, BACKGROUND, ACCENT);
        (visuals.weak_text_color, visuals.selection.stroke.color, visuals.slider_trailing_fill) =
            (Some(QUIET), TEXT, true);
        let widgets = &mut visuals.widgets;
        widgets.noninteractive.bg_stroke.color = CONTROL;
        widgets.noninteractive.fg_stroke.color = TEXT;
        for (widget, brightness) in
            [(&mut widgets.inactive, 0), (&mut widgets.hovered, 16), (&mut widgets.active, 26), (&mut widgets.open, 10)]
        {
            (widget.bg_fill, widget.weak_bg_fill) = (lighter(CONTROL, brightness), lighter(CONTROL, brightness));
            (widget.fg_stroke.color, widget.corner_radius) = (TEXT, 4.into());
        }
    });
}

fn lighter(colour: Color32, by: u8) -> Color32 {
    Color32::from_rgb(colour.r() + by, colour.g() + by, colour.b() + by)
}

/// Polylines on a lattice from 0 to 8, with y downward. Each pair of digits is a corner, and a space lifts the pen.
#[derive(Debug, Clone, Copy)]
pub struct Icon(&'static str);

impl Icon {
    pub const FILE: Self = Self("105072781810 505272");
    pub const FOLDER: Self = Self("01314282870701");
    pub const SKULL: Self = Self("2826151230507275666828 3435 5455 4748");
    pub const SAVE: Self = Self("006082880800 20235350 28256568");
    pub const UNDO: Self = Self("200224 026284866828");
    pub const REDO: Self = Self("608264 822204062868");
    pub const IMPLANT: Self = Self("0513325273857664241605");
    pub const EXPORT: Self = Self("05088885 4540 224062");
    pub const CROSSHAIR: Self = Self("4043 4548 0434 5484");
    pub const CONTRAST: Self = Self("206082866828060220 4048 4282 4484 4686");
    pub const RULER: Self = Self("0660822806 2435 4253");
    pub const BRUSH: Self = Self("8035 352415084635");
    pub const NO_BRUSH: Self = Self("8035 352415084635 5588 8558");
    pub const ERASER: Self = Self("0550833805 2356 3888");
    pub const TICK: Self = Self("153772");
    pub const CROSS: Self = Self("1177 7117");
    pub const PLUS: Self = Self("4147 1474");
    pub const TAB: Self = Self("1018 12728385761612 5464");
    pub const CONTOUR: Self = Self("0726456687 4340 314051");
    pub const TRIM: Self = Self("108858 7038 0838");
    pub const OUTLINE: Self = Self("2161837647160421");
    pub const POINTS: Self = Self("0634 5486 3353553533");
    pub const INFORMATION: Self = Self("206082866828060220 4243 4446");
    pub const EXPAND: Self = Self("030030 508083 858858 380805");
    pub const WARNING: Self = Self("40880840 4345 4647");

    pub fn paint(self, painter: &egui::Painter, rect: Rect, colour: Color32) {
        for line in self.0.split(' ') {
            let corner =
                |&[x, y]: &[u8; 2]| rect.min + vec2(f32::from(x - b'0'), f32::from(y - b'0')) * rect.size() / 8.0;
            painter.line(line.as_bytes().as_chunks().0.iter().map(corner).collect(), Stroke::new(1.3, colour));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    Plain,
    /// The tool in hand.
    Selected,
    /// The next step.
    Next,
}

/// A button with an icon and a label, at least `least` in size.
pub fn button(ui: &mut Ui, icon: Icon, label: &str, look: Look, least: egui::Vec2) -> Response {
    let text =
        ui.painter().layout_no_wrap(label.into(), FontId::proportional(if least.y > 30.0 { 15.0 } else { 14.0 }), TEXT);
    let content = vec2(text.size().x + 21.0, 14.0);
    let (rect, response) = ui.allocate_exact_size((content + vec2(16.0, 12.0)).max(least), Sense::click());
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Button, ui.is_enabled(), label));
    let fill = if look == Look::Plain || !ui.is_enabled() { CONTROL } else { ACCENT };
    ui.painter().rect_filled(rect, 4.0, lighter(fill, if response.hovered() || response.has_focus() { 16 } else { 0 }));
    let corner = rect.center() - content / 2.0;
    icon.paint(ui.painter(), Rect::from_min_size(corner, vec2(14.0, 14.0)), TEXT);
    ui.painter().galley(corner + vec2(21.0, 7.0 - text.size().y / 2.0), text, TEXT);
    response
}

/// A wrapped line of text, after an icon in its colour.
pub fn notice(ui: &mut Ui, icon: Icon, colour: Color32, text: &str) {
    ui.horizontal_top(|ui| {
        let rect = ui.allocate_space(vec2(12.0, 16.0)).1;
        icon.paint(ui.painter(), Rect::from_center_size(rect.center(), vec2(11.0, 11.0)), colour);
        ui.add(egui::Label::new(egui::RichText::new(text).color(colour).size(13.0)).wrap());
    });
}
