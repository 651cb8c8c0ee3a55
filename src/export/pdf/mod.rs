//! A4 pages that are filled from the top down.

mod ink;
mod text;

use krilla::image::Image;
use krilla::page::PageSettings;

pub use ink::{Area, Ink, Place};
use text::{Lettering, Typesetter};

const PAGE: Place = Place::new(595.0, 842.0);
pub const MARGIN: f32 = 45.0;
pub const WIDTH: f32 = PAGE.x - 2.0 * MARGIN;
pub const POINTS_A_MM: f32 = 72.0 / 25.4;

const BODY: Lettering = Lettering { points: 8.0, is_bold: false };
const LABEL: Lettering = Lettering { is_bold: true, ..BODY };
const CAPTION: Lettering = Lettering { points: 6.5, is_bold: false };
const MARK: Lettering = Lettering { points: 7.0, is_bold: true };
const LINE_HEIGHT: f32 = 11.5;

pub struct Pages {
    typesetter: Typesetter,
    footer: String,
    done: Vec<Vec<Ink>>,
    page: Vec<Ink>,
    /// How far down the page is full.
    y: f32,
}

impl Pages {
    pub fn new(footer: String) -> Self {
        Self { typesetter: Typesetter::new(), footer, done: Vec::new(), page: Vec::new(), y: MARGIN }
    }

    pub fn can_print(&mut self, text: &str) -> bool {
        self.typesetter.find_fonts_for(text)
    }

    pub fn turn(&mut self) {
        let footer = format!("{}  Page {}", self.footer, self.done.len() + 1);
        self.caption(Place::new(MARGIN, PAGE.y - MARGIN / 2.0), &footer);
        self.done.push(std::mem::take(&mut self.page));
        self.y = MARGIN;
    }

    /// Turns the page unless it has room for `height`.
    pub fn keep_together(&mut self, height: f32) {
        if self.y + height > PAGE.y - MARGIN {
            self.turn();
        }
    }

    /// The top left corner of the next band of this height, on a new page if this one has no room.
    pub fn take(&mut self, height: f32) -> Place {
        self.keep_together(height);
        self.y += height;
        Place::new(MARGIN, self.y - height)
    }

    pub fn add(&mut self, ink: Ink) {
        self.page.push(ink);
    }

    fn write(&mut self, at: Place, lettering: Lettering, text: &str) {
        for line in self.typesetter.lines(text, lettering, f32::INFINITY) {
            self.add(Ink::Text { at, points: lettering.points, line });
        }
    }

    pub fn caption(&mut self, at: Place, text: &str) {
        self.write(at, CAPTION, text);
    }

    /// A letter or a number on a picture, centred on its place.
    pub fn mark(&mut self, at: Place, text: &str) {
        let to_baseline = Place::new(-0.35 * text.len() as f32, 0.37) * MARK.points;
        self.write(at + to_baseline, MARK, text);
    }

    /// It never stands alone at the foot of a page.
    pub fn heading(&mut self, points: f32, text: &str) {
        self.keep_together(1.9 * points + 2.0 * LINE_HEIGHT);
        let corner = self.take(1.9 * points);
        self.write(corner + Place::Y * 1.5 * points, Lettering { points, is_bold: true }, text);
    }

    /// Texts side by side, each wrapped within its width.
    fn row(&mut self, cells: &[(&str, Lettering, f32)]) {
        let mut typeset =
            |&(text, lettering, width): &(&str, Lettering, f32)| self.typesetter.lines(text, lettering, width);
        let columns: Vec<_> = cells.iter().map(&mut typeset).collect();
        let line_count = columns.iter().map(Vec::len).max().unwrap_or(0);
        let mut corner = self.take(LINE_HEIGHT * line_count as f32);
        for (lines, &(_, lettering, width)) in columns.into_iter().zip(cells) {
            for (place, line) in lines.into_iter().enumerate() {
                let at = corner + Place::Y * (LINE_HEIGHT * place as f32 + lettering.points);
                self.add(Ink::Text { at, points: lettering.points, line });
            }
            corner.x += width;
        }
    }

    pub fn paragraph(&mut self, text: &str) {
        self.row(&[(text, BODY, WIDTH)]);
    }

    /// Labels and values, in two columns.
    pub fn pairs(&mut self, pairs: &[(&str, String)]) {
        const LABEL_WIDTH: f32 = 92.0;
        for row in pairs.chunks(2) {
            let cells = row
                .iter()
                .flat_map(|(label, value)| [(*label, LABEL, LABEL_WIDTH), (value, BODY, WIDTH / 2.0 - LABEL_WIDTH)]);
            self.row(&cells.collect::<Vec<_>>());
        }
    }

    /// Each column has its title and its share of the width.
    pub fn table<const N: usize>(&mut self, columns: [(&str, f32); N], rows: &[[String; N]]) {
        self.row(&columns.map(|(title, share)| (title, LABEL, share * WIDTH)));
        for row in rows {
            self.row(&std::array::from_fn::<_, N, _>(|column| (&*row[column], BODY, columns[column].1 * WIDTH)));
        }
    }

    /// A square picture, given as RGB.
    pub fn picture(&mut self, area: Area, rgb: &[u8]) {
        let side = (rgb.len() / 3).isqrt() as u32;
        let rgba = rgb.as_chunks().0.iter().flat_map(|&[red, green, blue]| [red, green, blue, u8::MAX]).collect();
        self.add(Ink::Picture { area, image: Image::from_rgba8(rgba, side, side) });
    }

    pub fn finish(mut self) -> std::io::Result<Vec<u8>> {
        self.turn();
        let mut document = krilla::Document::new();
        for inks in self.done {
            let mut page = document.start_page_with(PageSettings::from_wh(PAGE.x, PAGE.y).expect("A4 has a size"));
            let mut surface = page.surface();
            inks.into_iter().for_each(|ink| _ = ink.draw(&mut surface));
        }
        document.finish().map_err(|error| std::io::Error::other(format!("{error:?}")))
    }
}
