//! Text in any script, shaped and broken into lines.

use std::collections::HashMap;
use std::sync::Arc;

use cosmic_text::{Attrs, Buffer, Family, FontSystem, LayoutGlyph, Metrics, Shaping, Weight, fontdb};
use krilla::text::{Font, GlyphId, KrillaGlyph};

/// It has the Latin, Greek, Cyrillic, Armenian, Georgian, Hebrew and Arabic alphabets.
const BUNDLED_FAMILY: &str = "DejaVu Sans";

#[derive(Debug, Clone, Copy)]
pub struct Lettering {
    pub points: f32,
    pub is_bold: bool,
}

/// Glyphs of one font, side by side.
pub struct Run {
    /// From the start of its line.
    pub x: f32,
    pub font: Font,
    pub glyphs: Vec<KrillaGlyph>,
    /// What the glyphs' ranges point into, for a reader that searches or copies.
    pub text: String,
}

pub struct Typesetter {
    system: FontSystem,
    embedded: HashMap<fontdb::ID, Option<Font>>,
}

impl Typesetter {
    pub fn new() -> Self {
        let mut fonts = fontdb::Database::new();
        for bytes in [dejavu::sans::regular(), dejavu::sans::bold()] {
            fonts.load_font_source(fontdb::Source::Binary(Arc::new(bytes)));
        }
        Self { system: FontSystem::new_with_locale_and_db("en".into(), fonts), embedded: HashMap::new() }
    }

    fn shaped(&mut self, text: &str, lettering: Lettering, width: Option<f32>) -> Buffer {
        let weight = if lettering.is_bold { Weight::BOLD } else { Weight::NORMAL };
        let attributes = Attrs::new().family(Family::Name(BUNDLED_FAMILY)).weight(weight);
        let mut buffer = Buffer::new_empty(Metrics::relative(lettering.points, 1.0));
        buffer.set_size(width, None);
        buffer.set_text(text, &attributes, Shaping::Advanced, Some(cosmic_text::Align::Left));
        buffer.shape_until_scroll(&mut self.system, false);
        buffer
    }

    fn font(&mut self, id: fontdb::ID) -> Option<Font> {
        let read = || self.system.db().with_face_data(id, |bytes, index| Font::new(bytes.to_vec().into(), index))?;
        self.embedded.entry(id).or_insert_with(read).clone()
    }

    fn has_every_glyph(&mut self, text: &str) -> bool {
        let buffer = self.shaped(text, Lettering { points: 10.0, is_bold: false }, None);
        let mut glyphs = buffer.layout_runs().flat_map(|line| line.glyphs);
        glyphs.all(|glyph| glyph.glyph_id != 0 && self.font(glyph.font_id).is_some())
    }

    /// Whether all of a text can be printed. The computer's own fonts are only read where the bundled one falls short.
    pub fn find_fonts_for(&mut self, text: &str) -> bool {
        if self.has_every_glyph(text) {
            return true;
        }
        self.system.db_mut().load_system_fonts();
        self.has_every_glyph(text)
    }

    fn run(&mut self, glyphs: &[&LayoutGlyph], text: &str) -> Option<Run> {
        let placed = |glyph: &&LayoutGlyph| {
            let id = GlyphId::new(glyph.glyph_id.into());
            let advance = glyph.w / glyph.font_size;
            KrillaGlyph::new(id, advance, glyph.x_offset, glyph.y_offset, 0.0, glyph.start..glyph.end, None)
        };
        Some(Run {
            x: glyphs[0].x,
            font: self.font(glyphs[0].font_id)?,
            glyphs: glyphs.iter().map(placed).collect(),
            text: text.into(),
        })
    }

    /// From the top down, each no wider than `width`.
    pub fn lines(&mut self, text: &str, lettering: Lettering, width: f32) -> Vec<Vec<Run>> {
        let buffer = self.shaped(text, lettering, Some(width));
        let mut lines = Vec::new();
        for line in buffer.layout_runs() {
            let mut from_left: Vec<&LayoutGlyph> = line.glyphs.iter().collect();
            from_left.sort_by(|a, b| a.x.total_cmp(&b.x));
            let by_font = from_left.chunk_by(|a, b| a.font_id == b.font_id);
            lines.push(by_font.filter_map(|glyphs| self.run(glyphs, line.text)).collect());
        }
        lines
    }
}
