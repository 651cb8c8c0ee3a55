//! The case code, the side, an arrow to the vertex and the revision, as strokes on the outer face.

use super::Revision;
use super::joint::Portion;
use super::outline::Blank;
use super::site::Site;
use crate::complete::Side;
use crate::region::sheet::Image;
use crate::volume::{Point, Vector};

pub const STROKE_RADIUS_MM: f32 = 0.5;
/// The side of a cell of the glyphs' lattice.
const CELL_MM: f32 = 1.25;
/// From one glyph to the next, in cells.
const ADVANCE: f32 = 3.5;

/// Polylines on a lattice 2 wide and 4 high. Each pair of digits is a corner, and a space lifts the pen.
fn glyph(character: char) -> &'static str {
    match character {
        '0' => "100103142321 2110",
        '1' => "031410 0020",
        '2' => "042422020020",
        '3' => "04242000 0222",
        '4' => "040222 2420",
        '5' => "240402222000",
        '6' => "240400202202",
        '7' => "042410",
        '8' => "0020240400 0222",
        '9' => "220204242000",
        'A' => "0003142320 0222",
        'B' => "0004142312211000 0212",
        'C' => "24040020",
        'D' => "00041423211000",
        'E' => "24040020 0212",
        'F' => "240400 0212",
        'L' => "040020",
        'R' => "000424220220",
        'M' => "0004122420",
        '^' => "1014 021422",
        _ => "",
    }
}

pub fn side_and_arrow(side: Side) -> &'static str {
    match side {
        Side::Left => "L^",
        Side::Right => "R^",
        Side::Midline => "M^",
    }
}

pub fn width_mm(text: &str) -> f32 {
    text.len() as f32 * ADVANCE * CELL_MM
}

/// The strokes of one line of text, as millimetres from its middle.
pub fn flat(text: &str) -> Vec<[Vector; 2]> {
    let mut strokes = Vec::new();
    for (place, character) in text.chars().enumerate() {
        // A glyph's own middle is at the lattice's corner 1, 2.
        let origin = Vector::new(ADVANCE * (place as f32 - (text.len() - 1) as f32 / 2.0) - 1.0, -2.0, 0.0);
        let corner =
            |&[x, y]: &[u8; 2]| (origin + Vector::new(f32::from(x - b'0'), f32::from(y - b'0'), 0.0)) * CELL_MM;
        for polyline in glyph(character).split(' ') {
            let corners = polyline.as_bytes().as_chunks().0;
            strokes.extend(corners.windows(2).map(|ends| [corner(&ends[0]), corner(&ends[1])]));
        }
    }
    strokes
}

/// The same on a surface, centred on a place on the sheet.
pub fn line(site: &Site, surface: &Image, middle: Point, text: &str) -> Vec<[Point; 2]> {
    let scale = site.sheet.scale(middle, (site.point(surface, middle) - site.sheet.centre).norm());
    flat(text).into_iter().map(|stroke| stroke.map(|offset| site.point(surface, middle + offset / scale))).collect()
}

/// The strokes in two lines at the middle of the part, or `None` where they do not fit.
pub fn strokes(
    site: &Site,
    blank: &Blank,
    portion: Portion,
    code: &str,
    revision: Revision,
) -> Option<Vec<[Point; 2]>> {
    let grid = site.sheet.grid;
    let to_edge = |pixel| site.opening[pixel].max(portion.distance(site.point(&blank.top, grid.position(pixel))));
    let places = grid.all().voxels().map(|pixel| (to_edge(pixel), grid.position(pixel)));
    let (_, middle) = places.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let half_a_line = Vector::y() * 3.0 * CELL_MM;
    let upper = line(site, &blank.top, middle + half_a_line, &format!("{} {revision}", side_and_arrow(site.side)));
    let strokes = [upper, line(site, &blank.top, middle - half_a_line, code)].concat();
    let fits = |&point: &Point| {
        let to_rim_mm = site.sheet.value(&site.opening, point).max(site.sheet.value(&blank.outline, point));
        to_rim_mm.max(portion.distance(point)) < -1.5
    };
    strokes.as_flattened().iter().all(fits).then_some(strokes)
}
