//! The part as a contour drag will leave it, shown from the first move until the new part is there.

use std::sync::Arc;

use rayon::prelude::*;

use super::Session;
use super::assets::PartAssets;
use super::tools::Tool;
use crate::case::Region;
use crate::implant::{Falloff, Implant};
use crate::render::{Renderer, Shape};
use crate::volume::Point;

pub struct Preview {
    of: Arc<Implant>,
    rise_mm: f32,
    shape: Shape,
}

impl Session {
    fn previewed(&self, at: Point, renderer: &Renderer) -> Option<Preview> {
        let parts = self.case.results.parts.as_ref()?;
        let pose = parts.restoration.survey.pose();
        let index = Region::nearest(&self.regions(), at, pose)?;
        let implant = parts.implant(index)?;
        let falloff = Falloff::around(parts.restoration.site(index)?, at, self.controls.contour_mm / 2.0);
        let moves_inner_face = self.pen.tool == Tool::Contour;
        let rise_mm = self.pen.rise_mm;
        let mut mesh = implant.mesh.clone();
        let normals = mesh.vertex_normals();
        mesh.vertices.par_iter_mut().zip(normals).for_each(|(vertex, normal)| {
            let outward = (*vertex - pose.centre()).normalize();
            if moves_inner_face || normal.dot(&outward) > 0.0 {
                *vertex += outward * rise_mm * falloff.share(*vertex);
            }
        });
        Some(Preview { of: implant.clone(), rise_mm, shape: renderer.shape(mesh, &[]) })
    }

    pub(super) fn update_preview(&mut self, renderer: &Renderer) {
        match self.pen.path.first().filter(|_| self.pen.tool.raises()) {
            Some(_) if self.preview.as_ref().is_some_and(|preview| preview.rise_mm == self.pen.rise_mm) => {}
            Some(&at) => self.preview = self.previewed(at, renderer),
            None if self.case.parts().is_some() => self.preview = None,
            None => {}
        }
    }

    /// What stands in for a part, if anything does.
    pub(super) fn preview_of(&self, part: &PartAssets) -> Option<&Shape> {
        let preview = self.preview.as_ref().filter(|preview| Arc::ptr_eq(&preview.of, &part.of.implant));
        preview.map(|preview| &preview.shape)
    }
}
