//! The proposal's pictures, maps and sections.

use rayon::prelude::*;

use crate::export::pdf::{Area, Ink, POINTS_A_MM, Pages, Place, WIDTH};
use crate::implant::RimPoint;
use crate::mesh::Mesh;
use crate::render::{self, Camera, ColourMap, Figure};
use crate::volume::Point;

pub const PICTURE_SIDE: f32 = WIDTH / 3.0;
const PICTURE_PIXELS: usize = 480;
const CAPTION_HEIGHT: f32 = 13.0;
/// Sections are printed at this many times life size.
pub const SECTION_SCALE: f32 = 1.5;

pub struct View<'a> {
    pub caption: &'a str,
    pub figures: Vec<Figure<'a>>,
    pub camera: Camera,
}

/// A picture that is on the page, to mark places on.
#[derive(Clone, Copy)]
pub struct Printed {
    area: Area,
    camera: Camera,
}

impl Printed {
    pub fn mark(&self, pages: &mut Pages, point: Point, text: &str) {
        pages.mark(self.area.corner + self.camera.project(point, self.area.size).truncate(), text);
    }
}

/// A bar of a map's colours, with the values at its ends.
fn legend(pages: &mut Pages, corner: Place, map: &ColourMap) {
    const STEPS: usize = 40;
    const STEP: Place = Place::new(2.5, 6.0);
    /// Neighbours overlap, so that no white line shows between them.
    const OVERLAP: Place = Place::new(0.2, 0.0);
    let [least, most] = map.range;
    let bar = corner + Place::X * 16.0;
    for step in 0..STEPS {
        let colour = map.colour(least + (most - least) * (step as f32 + 0.5) / STEPS as f32);
        let area = Area { corner: bar + Place::X * STEP.x * step as f32, size: STEP + OVERLAP };
        pages.add(Ink::Block { area, colour });
    }
    pages.caption(corner + Place::Y * STEP.y, &format!("{least}"));
    pages.caption(bar + STEP * Place::new(STEPS as f32 + 2.0, 1.0), &format!("{most} mm"));
}

/// Up to three pictures side by side, each with its caption and the legend of any map in it.
pub fn pictures<const N: usize>(pages: &mut Pages, views: [View; N]) -> [Printed; N] {
    let map_of = |view: &View| view.figures.iter().find_map(|figure| Some(figure.map?.0));
    let has_legends = views.iter().any(|view| map_of(view).is_some());
    let band = pages.take(PICTURE_SIDE + CAPTION_HEIGHT * if has_legends { 2.0 } else { 1.0 });
    let draw = |view: &View| render::picture(&view.figures, &view.camera, PICTURE_PIXELS);
    let images: Vec<Vec<u8>> = views.par_iter().map(draw).collect();
    std::array::from_fn(|place| {
        let view = &views[place];
        let area = Area { corner: band + Place::X * PICTURE_SIDE * place as f32, size: Place::splat(PICTURE_SIDE) };
        let under = area.corner + Place::Y * PICTURE_SIDE;
        pages.picture(area, &images[place]);
        pages.caption(under + Place::Y * 0.7 * CAPTION_HEIGHT, view.caption);
        map_of(view).iter().for_each(|map| legend(pages, under + Place::Y * CAPTION_HEIGHT, map));
        Printed { area, camera: view.camera }
    })
}

fn section(pages: &mut Pages, frame: Area, station: &RimPoint, skull: &Mesh, part: &Mesh) {
    const BONE_INK: [f32; 3] = [0.35, 0.3, 0.2];
    const PART_INK: [f32; 3] = [0.0, 0.5, 0.7];
    /// Past the frame's furthest corner.
    const REACH_MM: f32 = 25.0;
    let rim = frame.corner + frame.size * Place::new(0.5, 0.25);
    let on_page = |point: Point| {
        let offset = (point - station.at) * SECTION_SCALE * POINTS_A_MM;
        rim + Place::new(offset.dot(&station.outward), -offset.dot(&station.normal))
    };
    pages.add(Ink::Lines { within: frame, segments: frame.sides(), colour: [0.75; 3], width: 0.8 });
    for (mesh, colour) in [(skull, BONE_INK), (part, PART_INK)] {
        let cut = mesh.section(station.at, station.outward.cross(&station.normal));
        let near = cut.into_iter().filter(|ends| (ends[0] - station.at).norm() < REACH_MM);
        let segments = near.map(|ends| ends.map(on_page)).collect();
        pages.add(Ink::Lines { within: frame, segments, colour, width: 0.9 });
    }
}

/// Sections at right angles to the rim, numbered from 1.
pub fn sections(pages: &mut Pages, stations: &[&RimPoint], skull: &Mesh, part: &Mesh) {
    const IN_A_ROW: usize = 4;
    const FRAME: Place = Place::new(WIDTH / IN_A_ROW as f32 - 6.0, 72.0);
    for (row, stations) in stations.chunks(IN_A_ROW).enumerate() {
        let band = pages.take(FRAME.y + CAPTION_HEIGHT);
        for (column, station) in stations.iter().enumerate() {
            let corner = band + Place::X * WIDTH * column as f32 / IN_A_ROW as f32;
            section(pages, Area { corner, size: FRAME }, station, skull, part);
            let caption = format!("{}: {station}", row * IN_A_ROW + column + 1);
            pages.caption(corner + Place::Y * (FRAME.y + 0.7 * CAPTION_HEIGHT), &caption);
        }
    }
}
