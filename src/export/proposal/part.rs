//! The proposal's pages about one part.

use super::figures::{self, PICTURE_SIDE, Printed, SECTION_SCALE, View, pictures};
use crate::case::Note;
use crate::complete::Pose;
use crate::export::pdf::Pages;
use crate::export::{Order, bodies, measures};
use crate::implant::{BoneMap, Edit, Hole, Purpose, Settings, Style};
use crate::mesh;
use crate::render::{
    BONE_COLOUR, Camera, Colouring, Figure, GUIDE_COLOUR, IMPLANT_COLOUR, PIECE_COLOURS, REMOVED_COLOUR,
};
use crate::volume::{Point, Vector};

pub const HEADING: f32 = 10.0;
const HEAD_SPAN_MM: f32 = 215.0;
/// A heading, a row of pictures and a few lines.
const ILLUSTRATED_HEIGHT: f32 = PICTURE_SIDE + 85.0;
const PASSED: &str = "Passed: one closed body, clear of bone and metal and free to slide in. It covers its region, has just the \
                      listed holes, and has no wall, neck or spur that is too thin. Each screw is in solid bone.";

fn settings_rows(settings: &Settings) -> Vec<(&'static str, String)> {
    let mm = |value: f32| format!("{value} mm");
    let if_any = |is_on: bool, text: String| if is_on { text } else { "none".into() };
    let style = match settings.style {
        Style::Inlay => "inlay".into(),
        Style::Onlay => format!("onlay, {} overlap", mm(settings.overlap_mm)),
    };
    let wide = format!("{} wide", mm(settings.hole_diameter_mm));
    vec![
        ("Material", settings.material.name().into()),
        ("Style", style),
        ("Contour", format!("from {}", settings.contour.name())),
        ("Thickness", if settings.full_thickness { "that of the bone".into() } else { mm(settings.thickness_mm) }),
        ("Thinnest edge", mm(settings.least_edge_mm)),
        ("Clearance", mm(settings.clearance_mm)),
        ("Temporal build-up", mm(settings.temporal_build_up_mm)),
        ("Drainage holes", if_any(settings.drainage_holes, format!("{wide}, {} apart", mm(settings.hole_pitch_mm)))),
        ("Rim holes", if_any(settings.rim_holes, wide)),
    ]
}

/// Each note, with the letter that marks its place if it has one.
fn lettered(notes: &[Note]) -> impl Iterator<Item = (&Note, Option<char>)> {
    let mut letters = 'A'..='Z';
    notes.iter().map(move |note| (note, note.at.and_then(|_| letters.next())))
}

fn place(at: Point) -> String {
    format!("LPS ({:.0}, {:.0}, {:.0})", at.x, at.y, at.z)
}

fn edits(pages: &mut Pages, edits: &[Edit]) {
    if !edits.is_empty() {
        pages.heading(HEADING, "Edits by hand");
    }
    edits.iter().for_each(|edit| pages.paragraph(&format!("{edit}, at {}.", place(edit.at()))));
}

fn screw_row(number: usize, screw: &Hole) -> [String; 5] {
    let mm = |value: Option<f32>| value.map(|mm| format!("{mm:.1} mm")).unwrap_or_default();
    [number.to_string(), mm(Some(screw.diameter_mm)), mm(screw.bone_mm), mm(screw.safe_length_mm), place(screw.at)]
}

pub struct Chapter<'a> {
    pub order: &'a Order<'a>,
    pub pose: &'a Pose,
    pub host: Figure<'a>,
    pub bone_map: Option<BoneMap>,
}

impl Chapter<'_> {
    /// The whole head, along the part's way in.
    fn facing(&self) -> Camera {
        let implant = self.order.implant;
        Camera::upright(self.pose.centre().lerp(&implant.mesh.centre(), 0.3), implant.removal, HEAD_SPAN_MM)
    }

    fn close_up(&self, margin_mm: f32) -> Camera {
        let implant = self.order.implant;
        Camera::upright(implant.mesh.centre(), implant.removal, 1.2 * implant.measures.size_mm[0] + 2.0 * margin_mm)
    }

    /// Returns the picture of the part in place.
    fn overview(&self, pages: &mut Pages, part: Figure) -> Printed {
        let front = Camera::upright(self.pose.centre(), -Vector::y(), HEAD_SPAN_MM);
        let views = [
            View { caption: "The opening", figures: vec![self.host], camera: self.facing() },
            View { caption: "In place, along the way in", figures: vec![self.host, part], camera: self.facing() },
            View {
                caption: "From the front: patient's right on the left",
                figures: vec![self.host, part],
                camera: front,
            },
        ];
        let in_place = pictures(pages, views)[1];
        for (note, letter) in lettered(self.order.notes) {
            note.at.zip(letter).into_iter().for_each(|(at, letter)| in_place.mark(pages, at, &letter.to_string()));
        }
        in_place
    }

    fn sections(&self, pages: &mut Pages, in_place: Printed) {
        const COUNT: usize = 8;
        const NUMBER_ASIDE_MM: f32 = 6.0;
        let implant = self.order.implant;
        let stations: Vec<_> = (0..COUNT).filter_map(|n| implant.rim.get(n * implant.rim.len() / COUNT)).collect();
        for (number, station) in (1..).zip(&stations) {
            in_place.mark(pages, station.at + station.outward * NUMBER_ASIDE_MM, &format!("{number}"));
        }
        pages.heading(HEADING, &format!("Rim sections at {SECTION_SCALE}:1, with the part on the left"));
        figures::sections(pages, &stations, self.host.mesh, &implant.mesh);
    }

    fn notes(&self, pages: &mut Pages) {
        pages.heading(HEADING, if self.order.notes.is_empty() { "No notes" } else { "Notes" });
        for (note, letter) in lettered(self.order.notes) {
            let letter = letter.map(|letter| format!(" ({letter})")).unwrap_or_default();
            pages.paragraph(&format!("{}{letter}: {note}", note.grade.name().to_uppercase()));
        }
    }

    fn screws(&self, pages: &mut Pages, part: Figure) {
        const NUMBER_ASIDE_MM: f32 = 8.0;
        let implant = self.order.implant;
        let screws: Vec<&Hole> = implant.holes.iter().filter(|hole| hole.purpose == Purpose::Screw).collect();
        if screws.is_empty() {
            return;
        }
        pages.keep_together(ILLUSTRATED_HEIGHT);
        pages.heading(HEADING, "Screws");
        let mut figures = vec![self.host, part];
        figures.extend(self.bone_map.iter().map(|bone| Figure {
            map: Colouring::Bone.map(0.0).map(|map| (map, &bone.thickness_mm[..])),
            ..Figure::plain(&bone.mesh, &bone.normals, BONE_COLOUR)
        }));
        let [picture] =
            pictures(pages, [View { caption: Colouring::Bone.name(), figures, camera: self.close_up(12.0) }]);
        let middle = implant.mesh.centre();
        for (number, screw) in (1..).zip(&screws) {
            picture.mark(pages, screw.at + (screw.at - middle).normalize() * NUMBER_ASIDE_MM, &format!("{number}"));
        }
        let columns =
            [("Screw", 0.1), ("Diameter", 0.15), ("Solid bone", 0.15), ("Safe length", 0.15), ("Place", 0.45)];
        let rows: Vec<_> = (1..).zip(screws).map(|(number, screw)| screw_row(number, screw)).collect();
        pages.table(columns, &rows);
        pages.paragraph("A safe length runs from the part's outer face, and ends within the solid bone.");
    }

    fn pieces(&self, pages: &mut Pages) {
        let implant = self.order.implant;
        if implant.pieces.is_empty() {
            return;
        }
        let normals: Vec<_> = implant.pieces.iter().map(|piece| piece.mesh.vertex_normals()).collect();
        let figure =
            |index: usize| Figure::plain(&implant.pieces[index].mesh, &normals[index], PIECE_COLOURS[index % 2]);
        let in_place = |count: usize| [self.host].into_iter().chain((0..count).map(figure)).collect();
        let camera = self.close_up(8.0);
        pages.keep_together(ILLUSTRATED_HEIGHT);
        pages.heading(HEADING, "Pieces, in the order in which they go in");
        let first = View { caption: "The first in place", figures: in_place(1), camera };
        let [_, all] =
            pictures(pages, [first, View { caption: "All in place", figures: in_place(normals.len()), camera }]);
        let mut rows = Vec::new();
        for (number, (name, piece)) in (1..).zip(bodies(self.order.number, implant)) {
            all.mark(pages, piece.mesh.centre(), &format!("{number}"));
            let [x, y, z] = (-piece.removal).into();
            let way_in = format!("LPS ({x:.2}, {y:.2}, {z:.2})");
            rows.push([format!("{number}"), format!("implant-{name}.stl"), piece.revision.to_string(), way_in]);
        }
        pages.table([("Piece", 0.1), ("File", 0.3), ("Revision", 0.2), ("Goes in along", 0.4)], &rows);
        pages.paragraph(
            "Each later piece drops into the sockets of the one before. Fix a plate across each pair of holes.",
        );
    }

    fn scalp(&self, pages: &mut Pages, part: Figure) {
        let Some(cover) = self.order.cover else { return };
        let map = Colouring::Room.map(0.0).map(|map| (map, &cover.room_mm[..]));
        pages.keep_together(ILLUSTRATED_HEIGHT);
        pages.heading(HEADING, "Scalp: red where it must rise, and blue where it is lifted off the part");
        let figures = vec![Figure { map, ..part }];
        pictures(pages, [View { caption: Colouring::Room.name(), figures, camera: self.close_up(0.0) }]);
    }

    /// What is taken out, and the guide for it.
    fn removal(&self, pages: &mut Pages) {
        let Self { order, host, .. } = *self;
        let Some(solid) = &order.removal.solid else { return };
        let removed = mesh::extract(solid);
        let normals = removed.vertex_normals();
        let removed = Figure::plain(&removed, &normals, REMOVED_COLOUR);
        let normals = order.guide.map(|guide| guide.mesh.vertex_normals()).unwrap_or_default();
        let guide = order.guide.map(|guide| Figure::plain(&guide.mesh, &normals, GUIDE_COLOUR));
        let camera = self.facing();
        let [right, _, towards] = camera.axes();
        let aslant = Camera::upright(camera.target, towards + right, camera.span_mm);
        pages.keep_together(ILLUSTRATED_HEIGHT);
        pages.heading(HEADING, "To be removed, in red");
        let before = View { caption: "As it is", figures: vec![host, removed], camera };
        let second = match guide {
            Some(guide) => View { caption: "The cutting guide in place", figures: vec![host, removed, guide], camera },
            None => View { caption: "From the side", figures: vec![host, removed], camera: aslant },
        };
        pictures(pages, [before, second, View { caption: "What goes", figures: vec![removed], camera }]);
        if let Some(guide) = order.guide {
            let Settings { kerf_mm, draft_degrees, .. } = order.region.settings;
            pages.paragraph(&format!(
                "Take out any old implant, seat guide-{}.stl with its arrow to the vertex, and fix it through its {} holes. \
                 Saw through the slot, which takes a kerf of {kerf_mm} mm, with the blade against its outer wall: that leans \
                 {draft_degrees}° inward, so that the part seats. Take the guide off, and finish the cut under its bridges.",
                order.number,
                guide.holes.len()
            ));
        }
    }

    fn maps(&self, pages: &mut Pages, part: Figure) {
        let implant = self.order.implant;
        let maps = [
            (Colouring::Thickness, &implant.maps.thickness_mm),
            (Colouring::Mirror, &implant.maps.from_mirror_mm),
            (Colouring::Uncertainty, &implant.maps.uncertainty_mm),
        ];
        let views = maps.map(|(colouring, values)| {
            let map = colouring.map(implant.measures.thickness_mm).map(|map| (map, &values[..]));
            View { caption: colouring.name(), figures: vec![Figure { map, ..part }], camera: self.close_up(0.0) }
        });
        pages.keep_together(ILLUSTRATED_HEIGHT);
        pages.heading(HEADING, "Maps, grey where there is no value");
        pictures(pages, views);
    }

    pub fn write(&self, pages: &mut Pages) {
        let Order { number, region, implant, .. } = *self.order;
        let normals = implant.mesh.vertex_normals();
        let part = Figure::plain(&implant.mesh, &normals, IMPLANT_COLOUR);
        pages.keep_together(ILLUSTRATED_HEIGHT);
        pages.heading(12.0, &format!("Implant {number}, revision {}: {}", implant.revision, region.name(self.pose)));
        let in_place = self.overview(pages, part);
        self.sections(pages, in_place);
        pages.heading(HEADING, "Checks");
        pages.paragraph(PASSED);
        pages.pairs(&measures(implant));
        self.notes(pages);
        if region.imported.is_none() {
            pages.heading(HEADING, "Settings");
            pages.pairs(&settings_rows(&region.settings));
            edits(pages, &region.edits);
        }
        self.pieces(pages);
        self.screws(pages, part);
        self.removal(pages);
        self.maps(pages, part);
        self.scalp(pages, part);
    }
}
