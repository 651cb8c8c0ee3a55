//! Whether a part is one that a surgeon would sign and a workshop can make.
//!
//! These checks read the part's mesh, the holes that it is said to have, the host and the region's outline. They never
//! read the predicted bone or the design's own fields, so a design that has gone wrong cannot vouch for itself.

use rayon::prelude::*;

use super::fit::Fit;
use super::{Edit, Fault, Hole, Host, Purpose, Settings, screw};
use crate::mesh::{Tree, area_normal, middle};
use crate::region::{Footprint, Wall};
use crate::volume::{Point, Vector, distance_to_segment};

pub const LEAST_COVERED: f32 = 0.95;
/// A part may reach this far past the inner table, and needs the surgeon's eye from half of that.
pub const MOST_INTRUSION_MM: f32 = 5.0;
/// The material that a hole must have all round it.
pub const LEAST_WEB_MM: f32 = 0.7;
/// How far over a hole's listed place the part may lie, as a tab does, and how thick it may be under that.
const OVER_HOLE_MM: f32 = 6.0;
const THROUGH_MM: f32 = 30.0;

/// The middle of a triangle, its unit normal and its area.
struct Facet {
    at: Point,
    normal: Vector,
    area_mm2: f32,
}

/// The value that at least `area_mm2` of some weighted values reach, with its place. A lone triangle says nothing.
fn worst(mut values: Vec<(f32, &Facet)>, area_mm2: f32) -> Option<(f32, Point)> {
    values.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut seen_mm2 = 0.0;
    let reached = values.into_iter().find(|(_, facet)| {
        seen_mm2 += facet.area_mm2;
        seen_mm2 >= area_mm2
    });
    reached.map(|(value, facet)| (value, facet.at))
}

pub struct Soundness<'a> {
    pub fit: Fit<'a>,
    pub host: Host<'a>,
    pub footprint: &'a Footprint,
    pub wall: &'a Wall,
    pub holes: &'a [Hole],
    pub settings: &'a Settings,
    pub edits: &'a [Edit],
    /// Its strokes, between which ridges may be as narrow as they like.
    pub engraving: &'a [[Point; 2]],
}

pub struct Verdict {
    pub faults: Vec<Fault>,
    pub share_covered: f32,
    /// How far the inner face reaches past the inner table, and where.
    pub intrusion: Option<(f32, Point)>,
}

impl Soundness<'_> {
    fn part(&self) -> &Tree<'_> {
        self.fit.part
    }

    fn facets(&self) -> Vec<Facet> {
        let facet = |face: [Point; 3]| Facet {
            at: middle(face),
            normal: area_normal(face).normalize(),
            area_mm2: area_normal(face).norm() / 2.0,
        };
        self.part().mesh().faces().map(facet).collect()
    }

    fn outward(&self, point: Point) -> Vector {
        (point - self.footprint.sheet.centre).normalize()
    }

    /// The share of the region's rays that meet the part or a listed hole, leaving out those that the user has trimmed.
    pub(super) fn share_covered(&self) -> f32 {
        /// The clearance and the rounded edge take this much of the outline, and of a trim's surroundings.
        const EDGE_MM: f32 = 2.0;
        const EVERY: usize = 3;
        let sheet = &self.footprint.sheet;
        let passes_within = |ray: Vector, point: Point, mm: f32| (point - sheet.centre).cross(&ray).norm() < mm;
        let is_trimmed = |ray: Vector| {
            let reaches = |edit: &Edit| matches!(*edit, Edit::Trim { at, radius_mm } if passes_within(ray, at, radius_mm + 2.0 * EDGE_MM));
            self.edits.iter().any(reaches)
        };
        let is_covered = |ray: &&Vector| {
            let meets_hole = |hole: &Hole| passes_within(**ray, hole.at, hole.diameter_mm / 2.0 + 1.0);
            self.part().cast(sheet.centre, **ray, f32::MAX).is_some() || self.holes.iter().any(meets_hole)
        };
        let inside = self.footprint.places_within(EDGE_MM + self.settings.clearance_mm).step_by(EVERY);
        let rays: Vec<Vector> = inside.map(|at| sheet.ray(at)).filter(|&ray| !is_trimmed(ray)).collect();
        if rays.is_empty() { 1.0 } else { rays.par_iter().filter(is_covered).count() as f32 / rays.len() as f32 }
    }

    /// A hole is open along its axis, and has material all round it.
    fn is_whole(&self, hole: &Hole) -> bool {
        let meets_part = |from: Point| self.part().cast(from, -hole.axis, THROUGH_MM).is_some();
        let mut web = hole.ring(hole.diameter_mm / 2.0 + LEAST_WEB_MM, OVER_HOLE_MM);
        !meets_part(hole.at + hole.axis * OVER_HOLE_MM) && web.all(meets_part)
    }

    fn holes(&self) -> Option<Fault> {
        let found = self.part().mesh().tunnels();
        let listed = self.holes.len();
        let broken = self.holes.iter().find(|hole| !self.is_whole(hole));
        broken.map(|hole| Fault::BrokenHole(hole.at)).or((found != listed).then_some(Fault::Tunnels { found, listed }))
    }

    /// Where two faces lie back to back, closer than the material allows.
    fn thinnest(&self, facets: &[Facet]) -> Option<Fault> {
        /// Cosines: between faces that are back to back, and under which a face is a side, and not the top or the bottom.
        const OPPOSED: f32 = -0.75;
        const SIDE: f32 = 0.35;
        const LEAST_NECK_MM: f32 = 0.6;
        /// An edge is rounded, so a sound one has some faces that are closer than its thickness.
        const SHARE_OF_LEAST_EDGE: f32 = 0.5;
        const LEAST_AREA_MM2: f32 = 4.0;
        let mesh = self.part().mesh();
        let thickness_mm = |facet: &Facet| {
            let is_side = facet.normal.dot(&self.outward(facet.at)).abs() < SIDE;
            let least_wall_mm = SHARE_OF_LEAST_EDGE * self.settings.least_edge_mm;
            let least_mm = if is_side { LEAST_NECK_MM.min(self.settings.least_edge_mm) } else { least_wall_mm };
            let behind = self.part().cast(facet.at - facet.normal * 1e-3, -facet.normal, least_mm)?;
            let is_opposed = area_normal(mesh.corners(behind.triangle)).normalize().dot(&facet.normal) < OPPOSED;
            let is_engraved = || self.engraving.iter().any(|&stroke| distance_to_segment(stroke, facet.at) < 1.0);
            (is_opposed && !is_engraved()).then_some(behind.distance_mm)
        };
        let thin = facets.par_iter().filter_map(|facet| Some((-thickness_mm(facet)?, facet))).collect();
        worst(thin, LEAST_AREA_MM2).map(|(negated_mm, at)| Fault::Thin { mm: -negated_mm, at })
    }

    fn intrusion(&self, facets: &[Facet]) -> Option<(f32, Point)> {
        const FACES_INWARD: f32 = 0.6;
        const LEAST_AREA_MM2: f32 = 60.0;
        let depth_mm = |facet: &Facet| {
            let inward = -facet.normal.dot(&self.outward(facet.at));
            (inward > FACES_INWARD).then(|| self.wall.depth(facet.at).under_inner_mm * inward)
        };
        worst(facets.iter().filter_map(|facet| Some((depth_mm(facet)?, facet))).collect(), LEAST_AREA_MM2)
    }

    /// A point of the metal that lies in the part, or under it on its way in.
    fn metal(&self) -> Option<Fault> {
        let blocks = |point: &&Point| self.part().cast(**point, -self.fit.removal, f32::MAX).is_some();
        self.host.metal.iter().find(blocks).map(|&at| Fault::OnMetal(at))
    }

    pub fn verdict(&self) -> Verdict {
        let facets = self.facets();
        let share_covered = self.share_covered();
        let intrusion = self.intrusion(&facets);
        let mut faults = self.fit.faults();
        faults.extend((share_covered < LEAST_COVERED).then_some(Fault::Uncovered(share_covered)));
        faults.extend(
            self.holes
                .iter()
                .filter(|hole| hole.purpose == Purpose::Screw)
                .filter_map(|hole| screw::fault(hole, self.host)),
        );
        // Only a solid has tunnels to count.
        if !faults.iter().any(|fault| matches!(fault, Fault::Invalid(_))) {
            faults.extend(self.holes());
        }
        faults.extend(self.thinnest(&facets));
        faults.extend(intrusion.filter(|&(mm, _)| mm > MOST_INTRUSION_MM).map(|(mm, at)| Fault::Intrudes { mm, at }));
        faults.extend(self.metal());
        Verdict { faults, share_covered, intrusion }
    }
}
