//! The first page: the scan, and the brushes that correct its skull.

use eframe::egui::Ui;

use super::{Form, advanced};
use crate::app::tools::Tool;
use crate::app::widgets::{self, caption, folded};

pub fn show(ui: &mut Ui, form: &mut Form) {
    let head = &form.session.case.head;
    let [x, y, z] = head.scan_grid.spacing_mm();
    caption(ui, "Scan");
    ui.label(format!("{}, {x:.2} × {y:.2} × {z:.2} mm", if head.is_mask { "Skull mask" } else { "Head CT" }));
    if !head.is_mask {
        caption(ui, "Correct the skull, if need be");
        form.tool_row(ui, &Tool::CORRECTING[..3]);
        form.tool_row(ui, &Tool::CORRECTING[3..]);
        form.tool_size(ui, &Tool::CORRECTING);
        widgets::switch(ui, &mut form.controls.spreads, "Spread to the object's edges")
            .on_hover_text("Without this, only what you paint changes");
    }
    ui.separator();
    folded(ui, "Advanced", |ui| advanced::show(ui, form));
}
