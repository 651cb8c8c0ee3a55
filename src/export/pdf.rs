//! A4 pages that are filled from the top down, in the standard Helvetica.

use std::io::Write;

use pdf_writer::{Content, Filter, Name, Pdf, Rect, Ref, Str};

const PAGE: [f32; 2] = [595.0, 842.0];
pub const MARGIN: f32 = 45.0;
pub const WIDTH: f32 = PAGE[0] - 2.0 * MARGIN;
pub const POINTS_A_MM: f32 = 72.0 / 25.4;
const FONTS: [(Name, Name); 2] = [(Name(b"Plain"), Name(b"Helvetica")), (Name(b"Bold"), Name(b"Helvetica-Bold"))];

/// Whether the fonts have all of a text's characters.
pub fn is_printable(text: &str) -> bool {
    text.chars().all(|character| matches!(character, ' '..='~' | '\u{a0}'..='ÿ'))
}

pub struct Pages {
    footer: String,
    done: Vec<Content>,
    pub page: Content,
    /// The height on the page above which it is full.
    pub y: f32,
    /// Square and RGB.
    images: Vec<Vec<u8>>,
}

impl Pages {
    pub fn new(footer: String) -> Self {
        Self { footer, done: Vec::new(), page: Content::new(), y: PAGE[1] - MARGIN, images: Vec::new() }
    }

    pub fn turn(&mut self) {
        self.text([MARGIN, 25.0], 7.5, false, &format!("{}  Page {}", self.footer, self.done.len() + 1));
        self.done.push(std::mem::replace(&mut self.page, Content::new()));
        self.y = PAGE[1] - MARGIN;
    }

    /// Turns the page unless it has room for `height`.
    pub fn keep_together(&mut self, height: f32) {
        if self.y - height < MARGIN {
            self.turn();
        }
    }

    /// Moves down by `height`, on a new page if this one has no room.
    pub fn take(&mut self, height: f32) {
        self.keep_together(height);
        self.y -= height;
    }

    pub fn text(&mut self, [x, y]: [f32; 2], size: f32, bold: bool, text: &str) {
        let latin: Vec<u8> = text
            .chars()
            .map(|character| if is_printable(&character.to_string()) { character as u8 } else { b'?' })
            .collect();
        self.page
            .set_fill_gray(0.1)
            .begin_text()
            .set_font(FONTS[usize::from(bold)].0, size)
            .next_line(x, y)
            .show(Str(&latin))
            .end_text();
    }

    pub fn heading(&mut self, size: f32, text: &str) {
        self.take(size * 1.9);
        self.text([MARGIN, self.y + 4.0], size, true, text);
    }

    pub fn paragraph(&mut self, text: &str) {
        // Helvetica's letters average under half its size in width.
        const CHARACTERS: usize = (WIDTH / 4.5) as usize;
        let mut lines = vec![String::new()];
        for word in text.split(' ') {
            match lines.last_mut().filter(|line| line.len() + word.len() < CHARACTERS) {
                Some(line) => *line += &format!("{word} "),
                None => lines.push(format!("{word} ")),
            }
        }
        for line in lines {
            self.take(12.0);
            self.text([MARGIN, self.y], 9.0, false, &line);
        }
    }

    /// Labels and values, in two columns.
    pub fn table(&mut self, rows: &[(impl AsRef<str>, String)]) {
        for pair in rows.chunks(2) {
            self.take(12.5);
            for (column, (label, value)) in pair.iter().enumerate() {
                let x = MARGIN + column as f32 * WIDTH / 2.0;
                self.text([x, self.y], 9.0, true, label.as_ref());
                self.text([x + 85.0, self.y], 9.0, false, value);
            }
        }
    }

    pub fn image(&mut self, [x, y]: [f32; 2], side: f32, rgb: Vec<u8>) {
        let name = format!("Image{}", self.images.len());
        self.page.save_state().transform([side, 0.0, 0.0, side, x, y]).x_object(Name(name.as_bytes())).restore_state();
        self.images.push(rgb);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.turn();
        let (mut pdf, mut next) = (Pdf::new(), Ref::new(1));
        let deflated = |bytes: &[u8]| {
            let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::new(3));
            encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("memory can always be written to")
        };
        let [catalogue, tree, plain, bold] = [(); 4].map(|()| next.bump());
        for (font, (_, name)) in [plain, bold].into_iter().zip(FONTS) {
            pdf.type1_font(font).base_font(name).encoding_predefined(Name(b"WinAnsiEncoding"));
        }
        let images: Vec<(String, Ref)> =
            (0..self.images.len()).map(|index| (format!("Image{index}"), next.bump())).collect();
        for ((_, id), rgb) in images.iter().zip(&self.images) {
            let (side, data) = ((rgb.len() / 3).isqrt() as i32, deflated(rgb));
            let mut image = pdf.image_xobject(*id, &data);
            image.width(side).height(side).bits_per_component(8).filter(Filter::FlateDecode);
            image.color_space().device_rgb();
        }
        let mut pages = Vec::new();
        for content in self.done {
            let [id, stream] = [(); 2].map(|()| next.bump());
            pdf.stream(stream, &deflated(&content.finish())).filter(Filter::FlateDecode);
            let mut page = pdf.page(id);
            page.media_box(Rect::new(0.0, 0.0, PAGE[0], PAGE[1])).parent(tree).contents(stream);
            let mut resources = page.resources();
            resources.fonts().pair(FONTS[0].0, plain).pair(FONTS[1].0, bold);
            resources.x_objects().pairs(images.iter().map(|(name, id)| (Name(name.as_bytes()), *id)));
            pages.push(id);
        }
        pdf.catalog(catalogue).pages(tree);
        pdf.pages(tree).count(pages.len() as i32).kids(pages);
        pdf.finish()
    }
}
