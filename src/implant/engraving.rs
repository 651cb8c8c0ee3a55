//! The case code, the side and an arrow to the vertex, as strokes on the outer face.

use super::outline::Blank;
use super::site::Site;
use crate::complete::Side;
use crate::volume::{Point, Vector};

pub const STROKE_RADIUS_MM: f32 = 0.5;
/// The side of a cell of the glyphs' lattice.
const CELL_MM: f32 = 1.25;

/// Polylines on a lattice 2 wide and 4 high. Each pair of digits is a corner, and a space lifts the pen.
fn glyph(character: char) -> &'static str {
    match character {
        '0' => "0020240400",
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

/// The strokes in two lines at the middle of the part, or `None` where they do not fit.
pub fn strokes(site: &Site, blank: &Blank, code: &str) -> Option<Vec<[Point; 2]>> {
    let grid = site.sheet.grid;
    let middle = grid.position(grid.all().voxels().min_by(|&a, &b| site.opening[a].total_cmp(&site.opening[b]))?);
    let cell = CELL_MM / site.sheet.scale(middle, (site.point(&blank.top, middle) - site.sheet.centre).norm());
    let side = match site.side {
        Side::Left => "L^",
        Side::Right => "R^",
        Side::Midline => "M^",
    };
    let mut strokes = Vec::new();
    for (line, baseline) in [(side, 1.0), (code, -5.0)] {
        for (place, character) in line.chars().enumerate() {
            let left = 3.5 * (place as f32 - line.len() as f32 / 2.0) + 0.75;
            let corner = |&[x, y]: &[u8; 2]| {
                site.point(
                    &blank.top,
                    middle + Vector::new(left + f32::from(x - b'0'), baseline + f32::from(y - b'0'), 0.0) * cell,
                )
            };
            for polyline in glyph(character).split(' ') {
                strokes.extend(
                    polyline.as_bytes().as_chunks().0.windows(2).map(|ends| [corner(&ends[0]), corner(&ends[1])]),
                );
            }
        }
    }
    let fits =
        |point: &Point| site.sheet.value(&site.opening, *point).max(site.sheet.value(&blank.outline, *point)) < -1.5;
    strokes.as_flattened().iter().all(fits).then_some(strokes)
}
