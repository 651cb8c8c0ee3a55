//! A small section through the rim for each dimension, with an arrow across what it measures.

use eframe::egui::{self, Color32, Pos2, Sense, Stroke, Ui, Vec2, vec2};

use crate::app::theme;
use crate::implant::Dimension;
use crate::render::BONE_COLOUR;

const SIZE: Vec2 = vec2(220.0, 84.0);

/// The corners of a convex shape, in points from the drawing's upper left.
type Outline = &'static [[f32; 2]];

const BONE: Outline = &[[0.0, 30.0], [80.0, 30.0], [80.0, 66.0], [0.0, 66.0]];
const BEVELLED_BONE: Outline = &[[0.0, 30.0], [40.0, 30.0], [110.0, 66.0], [0.0, 66.0]];
const SAWN_BONE: Outline = &[[0.0, 30.0], [80.0, 30.0], [96.0, 66.0], [0.0, 66.0]];
const FLAP: Outline = &[[104.0, 30.0], [220.0, 30.0], [220.0, 66.0], [120.0, 66.0]];
const INLAY: Outline = &[[84.0, 30.0], [220.0, 30.0], [220.0, 52.0], [84.0, 52.0]];
const LOOSE_INLAY: Outline = &[[104.0, 30.0], [220.0, 30.0], [220.0, 52.0], [104.0, 52.0]];
const BEVELLED_INLAY: Outline = &[[72.0, 30.0], [220.0, 30.0], [220.0, 54.0], [92.0, 54.0], [72.0, 44.0]];
const SEATED_INLAY: Outline = &[[83.0, 30.0], [220.0, 30.0], [220.0, 52.0], [93.0, 52.0]];
const ONLAY: Outline = &[[26.0, 21.0], [220.0, 21.0], [220.0, 29.0], [26.0, 29.0]];
const MOUND: Outline = &[[96.0, 31.0], [130.0, 13.0], [160.0, 9.0], [190.0, 13.0], [220.0, 27.0], [220.0, 31.0]];
const DRILLED: &[Outline] = &[
    &[[84.0, 30.0], [116.0, 30.0], [116.0, 52.0], [84.0, 52.0]],
    &[[136.0, 30.0], [176.0, 30.0], [176.0, 52.0], [136.0, 52.0]],
    &[[196.0, 30.0], [220.0, 30.0], [220.0, 52.0], [196.0, 52.0]],
];

struct Drawing {
    bone: &'static [Outline],
    part: &'static [Outline],
    /// The ends of the arrow.
    measures: [[f32; 2]; 2],
}

fn drawing(dimension: Dimension) -> Drawing {
    let on_rim = |part, measures| Drawing { bone: &[BONE], part, measures };
    match dimension {
        Dimension::Thickness => on_rim(&[INLAY], [[150.0, 30.0], [150.0, 52.0]]),
        Dimension::Clearance => on_rim(&[LOOSE_INLAY], [[80.0, 41.0], [104.0, 41.0]]),
        Dimension::LeastEdge => {
            Drawing { bone: &[BEVELLED_BONE], part: &[BEVELLED_INLAY], measures: [[76.0, 30.0], [76.0, 45.0]] }
        }
        Dimension::Overlap => on_rim(&[ONLAY], [[26.0, 12.0], [80.0, 12.0]]),
        Dimension::TemporalBuildUp => on_rim(&[INLAY, MOUND], [[160.0, 9.0], [160.0, 30.0]]),
        Dimension::HoleDiameter => on_rim(DRILLED, [[116.0, 41.0], [136.0, 41.0]]),
        Dimension::HolePitch => on_rim(DRILLED, [[126.0, 20.0], [186.0, 20.0]]),
        Dimension::HoleMargin => on_rim(DRILLED, [[80.0, 20.0], [126.0, 20.0]]),
        Dimension::Draft => {
            Drawing { bone: &[SAWN_BONE], part: &[SEATED_INLAY], measures: [[80.0, 73.0], [98.0, 73.0]] }
        }
        Dimension::Kerf => Drawing { bone: &[SAWN_BONE, FLAP], part: &[], measures: [[88.0, 48.0], [112.0, 48.0]] },
    }
}

pub fn show(ui: &mut Ui, dimension: Dimension) {
    let (response, painter) = ui.allocate_painter(SIZE, Sense::hover());
    let place = |&[x, y]: &[f32; 2]| -> Pos2 { response.rect.min + vec2(x, y) };
    let fill = |outlines: &[Outline], colour: Color32| {
        let shape =
            |outline: &Outline| egui::Shape::convex_polygon(outline.iter().map(place).collect(), colour, Stroke::NONE);
        painter.extend(outlines.iter().map(shape));
    };
    let Drawing { bone, part, measures } = drawing(dimension);
    fill(bone, theme::flat(BONE_COLOUR));
    fill(part, theme::ACCENT);
    let [from, to] = measures.each_ref().map(place);
    let stroke = Stroke::new(1.8, theme::OUTLINE);
    painter.line_segment([from, to], stroke);
    for (tip, other) in [(from, to), (to, from)] {
        let back = (other - tip).normalized() * 4.5;
        painter.line(vec![tip + back + back.rot90(), tip, tip + back - back.rot90()], stroke);
    }
}
