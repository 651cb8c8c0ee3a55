//! Something that is made for a part, shown by itself in place of the head.

use std::sync::Arc;

use crate::case::{Made, Restoration};
use crate::implant::{self, Implant};
use crate::mesh::Mesh;
use crate::render::{BONE_COLOUR, GUIDE_COLOUR, IMPLANT_COLOUR, Renderer, Shape};
use crate::volume::Vector;

const MOULD_COLOUR: [f32; 3] = [0.72, 0.72, 0.76];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// Opened, with the part between its halves. Of a part in pieces, it is the first piece's.
    Mould,
    Guide,
    /// With the part in it.
    TestFit,
}

pub struct Item {
    pub shape: Shape,
    pub colour: [f32; 3],
    /// Where it lies at first, and where each millimetre of sliding out takes it.
    pub offset: Vector,
    pub slides_along: Vector,
}

pub struct Exhibit {
    pub subject: Subject,
    pub of: Arc<Implant>,
    pub items: Vec<Item>,
}

impl Exhibit {
    pub fn new(subject: Subject, made: &Made, restoration: &Restoration, case_code: &str, renderer: &Renderer) -> Self {
        const OPEN_MM: f32 = 35.0;
        let still = |mesh: Mesh, colour| Item {
            shape: renderer.shape(mesh, &[]),
            colour,
            offset: Vector::zeros(),
            slides_along: Vector::zeros(),
        };
        let part = |body: &Implant| still(body.mesh.clone(), IMPLANT_COLOUR);
        let items = match subject {
            Subject::Mould => {
                let cast = &made.implant.bodies()[0];
                let half = |(mesh, way): (Mesh, Vector)| Item {
                    offset: way * OPEN_MM,
                    slides_along: way,
                    ..still(mesh, MOULD_COLOUR)
                };
                implant::mould(cast, case_code)
                    .into_iter()
                    .zip([-cast.removal, cast.removal])
                    .map(half)
                    .chain([part(cast)])
                    .collect()
            }
            Subject::Guide => made.guide.iter().map(|guide| still(guide.mesh.clone(), GUIDE_COLOUR)).collect(),
            Subject::TestFit => {
                let bone = crate::export::test_fit_model(&restoration.host().field, &made.implant);
                let bodies = made.implant.bodies().iter().map(|body| Item { slides_along: body.removal, ..part(body) });
                bodies.chain([still(bone, BONE_COLOUR)]).collect()
            }
        };
        Self { subject, of: made.implant.clone(), items }
    }
}
