//! The controls that the panels are made of. None changes its size with its state.

use std::ops::RangeInclusive;

use eframe::egui::{self, Align2, Color32, FontId, Rect, Response, Role, Sense, Ui, Vec2, WidgetInfo, vec2};

use super::theme::{self, ACCENT, BACKGROUND, CONTROL, Icon, QUIET, TEXT, lighter};

pub const ROW_POINTS: f32 = 26.0;
const ROUNDING: f32 = 4.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    Plain,
    /// The tool in hand, or the next step.
    Lit,
}

impl Look {
    pub fn lit_if(is_lit: bool) -> Self {
        if is_lit { Self::Lit } else { Self::Plain }
    }
}

fn paint_face(ui: &Ui, rect: Rect, response: &Response, fill: Color32) {
    let glow = if response.hovered() || response.has_focus() { 16 } else { 0 };
    ui.painter().rect_filled(rect, ROUNDING, lighter(fill, glow));
}

fn face(ui: &mut Ui, label: &str, look: Look, size: Vec2) -> Response {
    let (rect, response) = ui.allocate_exact_size(size, Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, ui.is_enabled(), label));
    paint_face(ui, rect, &response, if look == Look::Lit && ui.is_enabled() { ACCENT } else { CONTROL });
    response
}

/// A button with an icon and a label, at least `least` in size.
pub fn button(ui: &mut Ui, icon: Icon, label: &str, look: Look, least: Vec2) -> Response {
    const ICON_POINTS: f32 = 20.0;
    let font = FontId::proportional(if least.y > 30.0 { 15.0 } else { 14.0 });
    let text = ui.painter().layout_no_wrap(label.into(), font, TEXT);
    let width = ICON_POINTS + text.size().x;
    let response = face(ui, label, look, vec2(width + 12.0, ROW_POINTS).max(least));
    let start = response.rect.center() - vec2(width / 2.0, 0.0);
    theme::paint_icon(ui.painter(), icon, start + vec2(7.5, 0.0), 15.0, TEXT);
    ui.painter().galley(start + vec2(ICON_POINTS, -text.size().y / 2.0), text, TEXT);
    response
}

/// The same across a panel. Returns whether it was clicked.
pub fn wide_button(ui: &mut Ui, icon: Icon, label: &str, hint: &str, enabled: bool) -> bool {
    let size = vec2(ui.available_width(), ROW_POINTS);
    let response = ui.add_enabled_ui(enabled, |ui| button(ui, icon, label, Look::Plain, size)).inner;
    response.on_hover_text(hint).on_disabled_hover_text(hint).clicked()
}

/// A square button. Only its tooltip shows its label.
pub fn icon_button(ui: &mut Ui, icon: Icon, label: &str, look: Look) -> Response {
    let response = face(ui, label, look, Vec2::splat(ROW_POINTS));
    theme::paint_icon(ui.painter(), icon, response.rect.center(), 16.0, TEXT);
    response.on_hover_text(label)
}

/// On or off, with its label beside it.
pub fn switch(ui: &mut Ui, is_on: &mut bool, label: &str) -> Response {
    const TRACK: Vec2 = vec2(28.0, 16.0);
    let text = ui.painter().layout_no_wrap(label.into(), FontId::proportional(14.0), TEXT);
    let (rect, mut response) = ui.allocate_exact_size(vec2(TRACK.x + 6.0 + text.size().x, 20.0), Sense::click());
    if response.clicked() {
        *is_on = !*is_on;
        response.mark_changed();
    }
    response.widget_info(|| WidgetInfo::selected(Role::Switch, ui.is_enabled(), *is_on, label));
    let track = Align2::LEFT_CENTER.anchor_size(rect.left_center(), TRACK);
    let radius = TRACK.y / 2.0;
    let glow = if response.hovered() || response.has_focus() { 24 } else { 8 };
    ui.painter().rect_filled(track, radius, lighter(if *is_on { ACCENT } else { CONTROL }, glow));
    let knob = if *is_on { track.right_center() - vec2(radius, 0.0) } else { track.left_center() + vec2(radius, 0.0) };
    ui.painter().circle_filled(knob, radius - 2.5, if *is_on { TEXT } else { QUIET });
    ui.painter().galley(track.right_center() + vec2(6.0, -text.size().y / 2.0), text, TEXT);
    response
}

/// One of a few values, side by side in `width` points. Each has a label, and a hint or none.
pub fn choice<T: PartialEq + Copy>(ui: &mut Ui, width: f32, value: &mut T, options: &[(T, &str, &str)]) -> bool {
    let (frame, _) = ui.allocate_exact_size(vec2(width, ROW_POINTS), Sense::hover());
    ui.painter().rect_filled(frame, ROUNDING, BACKGROUND);
    let each = vec2(width / options.len() as f32, ROW_POINTS);
    let before = *value;
    for (place, &(option, label, hint)) in options.iter().enumerate() {
        let rect = Rect::from_min_size(frame.min + vec2(place as f32 * each.x, 0.0), each).shrink(2.0);
        let response = ui.interact(rect, ui.scope_id().with((label, options.len())), Sense::click());
        let is_chosen = option == before;
        response.widget_info(|| WidgetInfo::selected(Role::RadioButton, ui.is_enabled(), is_chosen, label));
        paint_face(ui, rect, &response, if is_chosen { ACCENT } else { BACKGROUND });
        ui.painter().text(rect.center(), Align2::CENTER_CENTER, label, FontId::proportional(13.5), TEXT);
        let response = if hint.is_empty() { response } else { response.on_hover_text(hint) };
        if response.clicked() {
            *value = option;
        }
    }
    *value != before
}

/// A labelled slider, as a row of a [`grid`]. Returns the label's response and the slider's together.
pub fn slider(ui: &mut Ui, label: &str, value: &mut f32, range: RangeInclusive<f32>, unit: &str) -> Response {
    let label = ui.label(label);
    let slider = egui::Slider::new(value, range).suffix(unit).min_decimals(1).max_decimals(1);
    let slider = ui.add(slider.clamping(egui::SliderClamping::Edits).update_while_editing(false)).labelled_by(label.id);
    ui.end_row();
    slider | label
}

pub fn grid(ui: &mut Ui, name: &str, rows: impl FnOnce(&mut Ui)) {
    egui::Grid::new(name).num_columns(2).min_col_width(104.0).spacing([4.0, 5.0]).show(ui, rows);
}

/// A section that is folded away until it is wanted.
pub fn folded(ui: &mut Ui, title: &str, contents: impl FnOnce(&mut Ui)) {
    egui::CollapsingHeader::new(title).show_unindented(ui, contents);
}

pub fn caption(ui: &mut Ui, text: &str) {
    ui.add_space(4.0);
    ui.label(egui::RichText::new(text).size(12.5).color(QUIET));
}

/// A wrapped line of text, after an icon in a colour.
pub fn notice(ui: &mut Ui, icon: Icon, colour: Color32, text: &str) {
    ui.horizontal_top(|ui| {
        let rect = ui.allocate_space(vec2(14.0, 17.0)).1;
        theme::paint_icon(ui.painter(), icon, rect.center(), 14.0, colour);
        ui.add(egui::Label::new(egui::RichText::new(text).size(13.0)).wrap());
    });
}
