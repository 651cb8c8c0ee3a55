//! What a screw meets under its hole.

use std::ops::Range;

use rayon::prelude::*;

use super::site::Site;
use super::{Fault, Hole, Host};
use crate::mesh::Mesh;
use crate::volume::{Field, Point, Vector, distance_to_segment};

/// Thinner bone does not hold a screw.
pub const LEAST_BONE_MM: f32 = 1.5;
/// A screw gains nothing by going deeper into the bone than this.
const FULL_BITE_MM: f32 = 4.0;
/// Air and metal must stay this far beyond the tip of a screw with a full bite.
const PAST_TIP_MM: f32 = 1.0;
/// Screws come in steps of this length.
const LENGTH_STEP_MM: f32 = 0.5;

/// The depths under a point at which a screw enters bone, and at which it meets the first gap in it.
pub fn bone_along(skull: &Field, at: Point, axis: Vector) -> Option<Range<f32>> {
    const STEP_MM: f32 = 0.1;
    /// The thickest part lies no further over the bone than this, and no bone is thicker than that.
    const DEEPEST_ENTRY_MM: f32 = 14.0;
    const DEEPEST_MM: f32 = 35.0;
    let bone = skull.sampler(Field::OUTSIDE_MM);
    let mut depths = (0..(DEEPEST_MM / STEP_MM) as usize).map(|step| step as f32 * STEP_MM);
    let entry = depths.find(|&mm| bone(at - axis * mm) < 0.0).filter(|&mm| mm < DEEPEST_ENTRY_MM)?;
    Some(entry..depths.find(|&mm| bone(at - axis * mm) >= 0.0).unwrap_or(DEEPEST_MM))
}

fn bone_under(skull: &Field, at: Point, axis: Vector) -> f32 {
    bone_along(skull, at, axis).map_or(0.0, |bone| bone.end - bone.start)
}

/// The longest screw whose tip stays in the solid bone, and that bites no deeper than it needs to.
pub fn safe_length_mm(bone: &Range<f32>) -> f32 {
    let tip_mm = bone.end.min(bone.start + FULL_BITE_MM);
    (tip_mm / LENGTH_STEP_MM).floor() * LENGTH_STEP_MM
}

pub fn fault(hole: &Hole, host: Host) -> Option<Fault> {
    const AIR_HU: f32 = -400.0;
    const STEP_MM: f32 = 0.5;
    const DEEPEST_MM: f32 = FULL_BITE_MM + PAST_TIP_MM;
    let radius_mm = hole.diameter_mm / 2.0;
    let bone = bone_along(&host.skull.field, hole.at, hole.axis).unwrap_or_default();
    let meets_air = host.hu.is_some_and(|hu| {
        let hu = hu.sampler(0.0);
        let depths = (1..=(DEEPEST_MM / STEP_MM) as usize).map(|step| bone.start + step as f32 * STEP_MM);
        depths.flat_map(|mm| hole.ring(radius_mm, -mm)).any(|point| hu(point) < AIR_HU)
    });
    let path = [hole.at, hole.at - hole.axis * (bone.start + DEEPEST_MM)];
    let bone_mm = bone.end - bone.start;
    if meets_air {
        Some(Fault::ScrewInAir(hole.at))
    } else if host.metal.iter().any(|&metal| distance_to_segment(path, metal) < radius_mm + 0.5) {
        Some(Fault::ScrewOnMetal(hole.at))
    } else {
        (bone_mm < LEAST_BONE_MM).then_some(Fault::ScrewUnheld { mm: bone_mm, at: hole.at })
    }
}

/// The outer table around a region, with the solid bone that a screw would find at each vertex.
pub struct BoneMap {
    /// It lies a little over the host's surface, to be drawn on top of that.
    pub mesh: Mesh,
    pub normals: Vec<Vector>,
    pub thickness_mm: Vec<f32>,
}

impl BoneMap {
    pub fn of(site: &Site, skull: &Field, surface: &Mesh) -> Self {
        /// Past the widest flange.
        const REACH_MM: f32 = 22.0;
        /// The outer table lies no further from the contour than this, and faces outward by this cosine.
        const FROM_CONTOUR_MM: f32 = 5.0;
        const OUTWARD: f32 = 0.3;
        const LIFT_MM: f32 = 0.08;
        let sheet = &site.sheet;
        let is_near = |&vertex: &Point| {
            site.distance_to(vertex) < REACH_MM && (site.on_contour(vertex) - vertex).norm() < FROM_CONTOUR_MM
        };
        let near: Vec<bool> = surface.vertices.par_iter().map(is_near).collect();
        let is_outer_table = |triangle: &[u32; 3]| {
            let face = || triangle.map(|vertex| surface.vertices[vertex as usize]);
            let outward = || crate::mesh::area_normal(face()).angle(&(face()[0] - sheet.centre)).cos();
            triangle.iter().all(|&vertex| near[vertex as usize]) && outward() > OUTWARD
        };
        let mut mesh = surface.subset(surface.triangles.iter().copied().filter(is_outer_table));
        let normals = mesh.vertex_normals();
        let thickness = |&vertex: &Point| {
            let axis = site.normal(&site.outer, sheet.flatten(vertex));
            bone_under(skull, vertex + axis * 0.5, axis)
        };
        let thickness_mm = mesh.vertices.par_iter().map(thickness).collect();
        mesh.vertices.iter_mut().zip(&normals).for_each(|(vertex, normal)| *vertex += normal * LIFT_MM);
        Self { mesh, normals, thickness_mm }
    }
}
