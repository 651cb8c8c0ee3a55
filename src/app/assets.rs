//! A case's results as the views draw them. Jobs make these, and reuse what has not changed.

use std::sync::Arc;

use rayon::prelude::*;

use crate::case::{Case, Defects, Parts, SkullResult};
use crate::mesh::{self, Mesh, Patchwork};
use crate::render::{Patch, Renderer, Shape, Texture};
use crate::segment::Seeds;
use crate::volume::{Field, VoxelBox};

/// Denser than enamel, and under the 3071 at which most scanners saturate.
pub const METAL_HU: f32 = 2900.0;

#[derive(Clone)]
pub struct SkullAssets {
    of: Arc<SkullResult>,
    seeds: Arc<Seeds>,
    patches: Patchwork<Patch>,
    pub overlay: Texture,
    pub bone: Shape,
    /// The pieces that are left out.
    pub loose: Shape,
}

impl SkullAssets {
    /// Meshes and uploads only what differs from the `earlier` assets.
    fn new(skull: &Arc<SkullResult>, seeds: Seeds, earlier: Option<Self>, renderer: &Renderer) -> Self {
        let (field, make) = (&skull.segmentation.skull.field, |mesh, normals| renderer.patch(mesh, normals, &[]));
        let (patches, overlay) = match earlier.filter(|old| old.of.segmentation.skull.field.grid == field.grid) {
            None => (Patchwork::new(field, make), renderer.overlay(field, &seeds, None)),
            Some(old) => {
                let changes = field.differences(&old.of.segmentation.skull.field);
                let painted = seeds.differences(&old.seeds).map(|index| VoxelBox::of(field.grid.voxel(index)));
                let changed = changes.iter().copied().chain(painted).reduce(VoxelBox::union);
                let overlay = changed.map(|region| renderer.overlay(field, &seeds, Some((&old.overlay, region))));
                (old.patches.updated(field, &changes, make), overlay.unwrap_or(old.overlay))
            }
        };
        let visible = skull.segmentation.loose.par_iter().filter(|piece| piece.voxel_count > 20);
        let (pieces, mut loose) = (visible.map(|piece| mesh::extract(&field.isolated(piece))), Mesh::default());
        pieces.collect::<Vec<_>>().iter().for_each(|piece| loose.append(piece));
        let (bone, loose) = (patches.patches().cloned().collect(), renderer.shape(loose, &[]));
        Self { of: skull.clone(), seeds: Arc::new(seeds), patches, overlay, bone, loose }
    }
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
        let shape = |field: &Field| renderer.shape(mesh::extract(field), &[]);
        let metal = if self.skull.is_some() {
            self.metal
        } else {
            maps.map(|maps| shape(&maps.hu.map(|hu| (METAL_HU - f32::from(hu)) / 1000.0)))
        };
        let skull = results.skull.as_ref().map(|skull| match self.skull {
            Some(old) if Arc::ptr_eq(&old.of, skull) => old,
            earlier => {
                SkullAssets::new(skull, maps.map(|maps| case.seeds(maps)).unwrap_or_default(), earlier, renderer)
            }
        });
        let missing = results.defects.as_ref().map(|defects| {
            let shapes = || (defects.clone(), defects.found.iter().map(|defect| shape(&defect.missing)).collect());
            self.missing.filter(|old| Arc::ptr_eq(&old.0, defects)).unwrap_or_else(shapes)
        });
        let parts = results.parts.as_ref().map(|parts| {
            let shapes = parts.implants.iter().map(|implant| {
                let (implant, maps) = implant.as_ref().map(|implant| (implant, &implant.maps))?;
                Some(renderer.shape(
                    implant.mesh.clone(),
                    &[&maps.thickness_mm, &maps.gap_mm, &maps.uncertainty_mm, &maps.from_mirror_mm],
                ))
            });
            self.parts.filter(|old| Arc::ptr_eq(&old.0, parts)).unwrap_or_else(|| (parts.clone(), shapes.collect()))
        });
        Self { ct: self.ct, skull, metal, missing, parts }
    }
}
