//! Saves what a view shows, with its labels, as a PNG file.

use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;

use eframe::egui::{self, ColorImage};

use super::actions::outcome;
use super::{App, Message};
use crate::io;

fn write(path: &Path, image: &ColorImage) -> Result<(), io::WriteError> {
    io::write_atomically(path, &io::ordinary_temporary(), |file| {
        let mut encoder = png::Encoder::new(file, image.width() as u32, image.height() as u32);
        encoder.set_color(png::ColorType::Rgba);
        Ok(encoder.write_header()?.write_image_data(image.as_raw())?)
    })
}

impl App {
    pub(super) fn save_picture(&mut self, view: usize, path: PathBuf) {
        let Some(session) = &mut self.session else { return };
        let Some(rect) = session.viewing.rect_of(view) else { return };
        session.viewing.is_posing = true;
        let (sender, screenshot) = channel();
        let taken = egui::ScreenshotCallback::new(move |image| _ = sender.send(image));
        self.context.send_viewport_cmd(egui::ViewportCommand::Screenshot(taken));
        let pixels_a_point = self.context.pixels_per_point();
        self.start("Saving the picture", move |_| {
            let written = write(&path, &screenshot.recv()?.region(&rect, Some(pixels_a_point)));
            outcome(move |app| {
                app.session.iter_mut().for_each(|session| session.viewing.is_posing = false);
                let saved = || Message::done("The picture is saved.").offering("Open the picture", path);
                app.message = Some(written.map_or_else(Message::error, |()| saved()));
            })
        });
    }
}
