//! What can be put on a page. Places are in points, from its top left corner.

use krilla::color::rgb;
use krilla::geom::{Path, PathBuilder, Point, Rect, Size, Transform};
use krilla::image::Image;
use krilla::paint::{Fill, FillRule, Stroke};
use krilla::surface::Surface;

use super::text::Run;

pub type Place = glam::Vec2;

#[derive(Debug, Clone, Copy)]
pub struct Area {
    pub corner: Place,
    pub size: Place,
}

pub enum Ink {
    /// `at` is the left end of the baseline.
    Text {
        at: Place,
        points: f32,
        line: Vec<Run>,
    },
    Picture {
        area: Area,
        image: Image,
    },
    Block {
        area: Area,
        colour: [f32; 3],
    },
    /// Only what lies within the area is drawn.
    Lines {
        within: Area,
        segments: Vec<[Place; 2]>,
        colour: [f32; 3],
        width: f32,
    },
}

const TEXT_COLOUR: [f32; 3] = [0.1; 3];

fn colour_of(shares: [f32; 3]) -> rgb::Color {
    let [red, green, blue] = shares.map(|share| (255.0 * share) as u8);
    rgb::Color::new(red, green, blue)
}

fn fill_with(surface: &mut Surface, colour: [f32; 3]) {
    surface.set_stroke(None);
    surface.set_fill(Some(Fill { paint: colour_of(colour).into(), ..Fill::default() }));
}

fn path_of(segments: &[[Place; 2]]) -> Option<Path> {
    let mut path = PathBuilder::new();
    for [from, to] in segments {
        path.move_to(from.x, from.y);
        path.line_to(to.x, to.y);
    }
    path.finish()
}

impl Area {
    pub fn sides(self) -> Vec<[Place; 2]> {
        let corners = [Place::ZERO, Place::X, Place::ONE, Place::Y].map(|share| self.corner + self.size * share);
        (0..4).map(|side| [corners[side], corners[(side + 1) % 4]]).collect()
    }

    fn path(self) -> Option<Path> {
        let mut path = PathBuilder::new();
        path.push_rect(Rect::from_xywh(self.corner.x, self.corner.y, self.size.x, self.size.y)?);
        path.finish()
    }
}

impl Ink {
    /// `None` where there is nothing to draw.
    pub(super) fn draw(self, surface: &mut Surface) -> Option<()> {
        match self {
            Self::Text { at, points, line } => {
                fill_with(surface, TEXT_COLOUR);
                for Run { x, font, glyphs, text } in line {
                    surface.draw_glyphs(Point::from_xy(at.x + x, at.y), &glyphs, font, &text, points, false);
                }
            }
            Self::Picture { area, image } => {
                let size = Size::from_wh(area.size.x, area.size.y)?;
                surface.push_transform(&Transform::from_translate(area.corner.x, area.corner.y));
                surface.draw_image(image, size);
                surface.pop();
            }
            Self::Block { area, colour } => {
                fill_with(surface, colour);
                surface.draw_path(&area.path()?);
            }
            Self::Lines { within, segments, colour, width } => {
                let path = path_of(&segments)?;
                surface.push_clip_path(&within.path()?, &FillRule::NonZero);
                surface.set_fill(None);
                surface.set_stroke(Some(Stroke { paint: colour_of(colour).into(), width, ..Stroke::default() }));
                surface.draw_path(&path);
                surface.pop();
            }
        }
        Some(())
    }
}
