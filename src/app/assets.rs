//! A case's results as the views draw them. Jobs make these, and reuse what has not changed.

use std::sync::Arc;

use crate::case::{Case, Defects, Parts, SkullResult};
use crate::mesh;
use crate::render::{Renderer, Shape, Texture};
use crate::volume::{Field, Volume};

/// Denser than enamel, and under the 3071 at which most scanners saturate.
pub const METAL_HU: f32 = 2900.0;

#[derive(Clone)]
pub struct SkullAssets {
    of: Arc<SkullResult>,
    pub overlay: Texture,
    pub bone: Option<Shape>,
    /// The pieces that are left out.
    pub loose: Option<Shape>,
}

#[derive(Clone)]
pub struct Assets {
    pub ct: Texture,
    pub skull: Option<SkullAssets>,
    pub metal: Option<Shape>,
    pub missing: Option<(Arc<Defects>, Vec<Shape>)>,
    /// One for each defect.
    pub parts: Option<(Arc<Parts>, Vec<Option<Shape>>)>,
}

impl Assets {
    pub fn new(case: &Case, renderer: &Renderer) -> Self {
        Self { ct: renderer.ct(&case.head.hu), skull: None, metal: None, missing: None, parts: None }
            .updated(case, renderer)
    }

    pub fn updated(self, case: &Case, renderer: &Renderer) -> Self {
        let (results, maps) = (&case.results, case.results.maps.as_ref().map(|maps| &maps.value));
        let shape = |field: &Field| renderer.shape(Arc::new(mesh::extract(field)), &[]);
        let metal = if self.skull.is_some() {
            self.metal
        } else {
            maps.and_then(|maps| shape(&maps.hu.map(|hu| (METAL_HU - f32::from(hu)) / 1000.0)))
        };
        let skull = results.skull.as_ref().map(|skull| {
            self.skull.filter(|old| Arc::ptr_eq(&old.of, skull)).unwrap_or_else(|| {
                let (field, pieces) = (&skull.segmentation.skull.field, &skull.segmentation.loose);
                let mut loose = Volume::filled(field.grid, 0.5);
                pieces
                    .iter()
                    .filter(|piece| piece.voxel_count > 20)
                    .flat_map(|piece| piece.voxels())
                    .for_each(|voxel| loose[voxel] = -field[voxel]);
                let seeds = maps.map(|maps| case.seeds(maps).volume(field.grid));
                SkullAssets {
                    of: skull.clone(),
                    overlay: renderer.overlay(field, seeds.as_ref()),
                    bone: renderer.shape(skull.surface().clone(), &[]),
                    loose: shape(&loose),
                }
            })
        });
        let missing = results.defects.as_ref().map(|defects| {
            let shapes =
                || (defects.clone(), defects.found.iter().filter_map(|defect| shape(&defect.missing)).collect());
            self.missing.filter(|old| Arc::ptr_eq(&old.0, defects)).unwrap_or_else(shapes)
        });
        let parts = results.parts.as_ref().map(|parts| {
            let shapes = parts.implants.iter().map(|implant| {
                let (implant, maps) = implant.as_ref().map(|implant| (implant, &implant.maps))?;
                renderer.shape(
                    Arc::new(implant.mesh.clone()),
                    &[&maps.thickness_mm, &maps.gap_mm, &maps.uncertainty_mm, &maps.from_mirror_mm],
                )
            });
            self.parts.filter(|old| Arc::ptr_eq(&old.0, parts)).unwrap_or_else(|| (parts.clone(), shapes.collect()))
        });
        Self { ct: self.ct, skull, metal, missing, parts }
    }
}
