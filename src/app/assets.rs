//! A case's results as the views draw them. Jobs make these, and reuse what has not changed.

use std::sync::Arc;

use rayon::prelude::*;

use crate::case::{Case, Made, Part, Parts, Restoration, SkullResult};
use crate::implant::Implant;
use crate::mesh::{self, Mesh, Patchwork};
use crate::render::{Mark, Patch, Renderer, Shape, Texture};
use crate::scalp::Cover;
use crate::segment::{Foreign, Label, Maps, Seeds, Skull};
use crate::volume::{Bits, Field, Piece, Voxel, VoxelBox};

/// A loose piece of fewer voxels is noise, and is not drawn.
const LEAST_LOOSE_VOXELS: usize = 20;

/// What the bone's assets are made from.
#[derive(Clone)]
struct Source {
    skull: Arc<SkullResult>,
    /// Where it removes anything from that skull.
    restoration: Option<Arc<Restoration>>,
    seeds: Arc<Seeds>,
    /// The voxels that are to be removed, on the skull's grid.
    removed: Arc<Bits>,
}

impl Source {
    fn of(case: &Case) -> Option<Self> {
        let skull = case.results.skull.clone()?;
        let is_of_skull = |restoration: &Arc<Restoration>| Arc::ptr_eq(&restoration.survey.skull, &skull);

        let restoration = case
            .results
            .restoration
            .clone()
            .filter(|restoration| is_of_skull(restoration) && restoration.removes_anything());
        let grid = skull.segmentation.skull.field.grid;
        let mut removed = Bits::empty(grid.size);
        for solid in
            restoration.iter().flat_map(|restoration| restoration.removals()).flat_map(|removal| &removal.solid)
        {
            let here = solid.grid.transformed(&grid.voxel_from_lps());
            let inside = Piece::of(&Bits::of(solid, |mm| mm < 0.0));
            inside
                .voxels()
                .filter_map(|voxel| grid.nearest(here.position(voxel)))
                .for_each(|voxel| removed.set(voxel, true));
        }
        let seeds = Arc::new(case.maps().map(|maps| case.seeds(maps)).unwrap_or_default());
        Some(Self { skull, restoration, seeds, removed: Arc::new(removed) })
    }

    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.skull, &other.skull) && self.removes_as(other)
    }

    fn removes_as(&self, other: &Self) -> bool {
        self.restoration.as_ref().map(Arc::as_ptr) == other.restoration.as_ref().map(Arc::as_ptr)
    }

    fn shown(&self) -> &Skull {
        self.restoration.as_ref().map_or(&self.skull.segmentation.skull, |restoration| restoration.host())
    }

    fn foreign_at(&self, voxel: Voxel, maps: Option<&Maps>) -> Option<Foreign> {
        maps?.foreign_at(voxel).filter(|_| self.shown().field[voxel] > 0.0 && !self.removed.get(voxel))
    }

    fn overlay(&self, maps: Option<&Maps>, earlier: Option<(&Texture, VoxelBox)>, renderer: &Renderer) -> Texture {
        let field = &self.shown().field;
        let mark = |voxel: Voxel| match self.foreign_at(voxel, maps) {
            Some(Foreign::Metal) => Mark::Metal,
            Some(Foreign::Cement) => Mark::Cement,
            None if self.removed.get(voxel) => Mark::Removed,
            None => Mark::None,
        };
        let seeds = self.seeds.0.iter().map(|(&index, seed)| {
            (field.grid.voxel(index), if seed.label == Label::Bone { Mark::BoneSeed } else { Mark::NotBoneSeed })
        });
        renderer.overlay(field, mark, seeds, earlier)
    }

    fn loose(&self) -> Mesh {
        let segmentation = &self.skull.segmentation;
        let is_left_out = |voxel: Voxel| !self.removed.get(voxel) && self.shown().field[voxel] > 0.0;
        let is_shown = |piece: &&Piece| piece.voxel_count > LEAST_LOOSE_VOXELS && piece.voxels().all(is_left_out);
        let shown = segmentation.loose.par_iter().filter(is_shown);
        let pieces: Vec<Mesh> = shown.map(|piece| mesh::extract(&segmentation.skull.field.isolated(piece))).collect();
        let mut loose = Mesh::default();
        pieces.iter().for_each(|piece| loose.append(piece));
        loose
    }
}

#[derive(Clone)]
pub struct SkullAssets {
    source: Source,
    patches: Patchwork<Patch>,
    pub overlay: Texture,
    /// The host, where anything is removed.
    pub bone: Shape,
    /// The pieces that are left out.
    pub loose: Shape,
    pub metal: Shape,
    pub cement: Shape,
    pub removed: Vec<Shape>,
}

fn shape_of(solid: &Field, renderer: &Renderer) -> Shape {
    renderer.shape(mesh::extract(solid), &[])
}

impl SkullAssets {
    /// Meshes and uploads only what differs from the `earlier` assets, which are of the same maps.
    fn new(source: Source, maps: Option<&Maps>, earlier: Option<Self>, renderer: &Renderer) -> Self {
        let field = &source.shown().field;
        let make = |mesh, normals| renderer.patch(mesh, normals, &[]);
        let (patches, overlay) = match &earlier {
            None => (Patchwork::new(field, make), source.overlay(maps, None, renderer)),
            Some(old) => {
                let changes = field.differences(&old.source.shown().field);
                let painted = source.seeds.differences(&old.source.seeds).map(|index| field.grid.voxel(index));
                let marked = painted.chain(source.removed.differences(&old.source.removed)).map(VoxelBox::of);
                let changed = changes.iter().copied().chain(marked).reduce(VoxelBox::union);
                let overlay = changed.map(|changed| source.overlay(maps, Some((&old.overlay, changed)), renderer));
                (old.patches.updated(field, &changes, make), overlay.unwrap_or(old.overlay.clone()))
            }
        };
        // A stroke seldom uncovers metal, and must not wait for it to be meshed again.
        let unchanged = earlier.filter(|old| old.source.removes_as(&source)).map(|old| [old.metal, old.cement]);
        let [metal, cement] = unchanged.unwrap_or_else(|| {
            [Foreign::Metal, Foreign::Cement].map(|material| {
                let solid = Field::of_voxels(field.grid, |voxel| source.foreign_at(voxel, maps) == Some(material));
                renderer.shape(solid.as_ref().map(mesh::extract).unwrap_or_default(), &[])
            })
        });
        let removals = source.restoration.iter().flat_map(|restoration| restoration.removals());
        Self {
            bone: patches.patches().cloned().collect(),
            loose: renderer.shape(source.loose(), &[]),
            removed: removals.flat_map(|removal| &removal.solid).map(|solid| shape_of(solid, renderer)).collect(),
            source,
            patches,
            overlay,
            metal,
            cement,
        }
    }
}

#[derive(Clone)]
pub struct PartAssets {
    pub of: Made,
    /// One for each of its bodies, with the same four maps.
    pub bodies: Vec<Shape>,
    /// With the room under the skin, where the scan shows skin.
    pub room: Option<Shape>,
    pub guide: Option<Shape>,
}

fn mapped(body: &Implant, renderer: &Renderer) -> Shape {
    let maps = &body.maps;
    renderer.shape(body.mesh.clone(), &[&maps.thickness_mm, &maps.gap_mm, &maps.uncertainty_mm, &maps.from_mirror_mm])
}

impl PartAssets {
    fn new(made: &Made, cover: Option<&Cover>, earlier: &[Self], renderer: &Renderer) -> Self {
        if let Some(same) = earlier.iter().find(|old| Arc::ptr_eq(&old.of.implant, &made.implant)) {
            return same.clone();
        }
        Self {
            of: made.clone(),
            bodies: made.implant.bodies().iter().map(|body| mapped(body, renderer)).collect(),
            room: cover.map(|cover| renderer.shape(made.implant.mesh.clone(), &[&cover.room_mm])),
            guide: made.guide.as_ref().map(|guide| renderer.shape(guide.mesh.clone(), &[])),
        }
    }

    fn of_all(parts: &Parts, earlier: &[Self], renderer: &Renderer) -> Vec<Self> {
        let assets = |part: &Part| Some(Self::new(part.made.as_ref().ok()?, part.cover.as_deref(), earlier, renderer));
        parts.iter().filter_map(|(_, part)| assets(part)).collect()
    }
}

#[derive(Clone)]
pub struct RestoredAssets {
    of: Arc<Restoration>,
    pub missing: Vec<Shape>,
    /// The bone round each region, with its thickness.
    pub bone_maps: Vec<Shape>,
}

impl RestoredAssets {
    fn new(restoration: &Arc<Restoration>, region_count: usize, renderer: &Renderer) -> Self {
        let bone_maps = (0..region_count).filter_map(|index| restoration.bone_map(index));
        Self {
            of: restoration.clone(),
            missing: restoration.missing.iter().map(|defect| shape_of(&defect.missing, renderer)).collect(),
            bone_maps: bone_maps.map(|map| renderer.shape(map.mesh, &[&map.thickness_mm])).collect(),
        }
    }
}

#[derive(Clone)]
pub struct Assets {
    pub ct: Texture,
    /// What the skull's assets take metal and cement from.
    maps: Option<Arc<Maps>>,
    pub skull: Option<SkullAssets>,
    pub restored: Option<RestoredAssets>,
    pub parts: Vec<PartAssets>,
}

impl Assets {
    pub fn new(case: &Case, renderer: &Renderer) -> Self {
        let ct = renderer.ct(&case.head.hu);
        Self { ct, maps: None, skull: None, restored: None, parts: Vec::new() }.updated(case, renderer)
    }

    pub fn updated(self, case: &Case, renderer: &Renderer) -> Self {
        let results = &case.results;
        let maps = results.maps.as_ref().map(|maps| maps.value.clone());
        let earlier = self.skull.filter(|_| self.maps.as_ref().map(Arc::as_ptr) == maps.as_ref().map(Arc::as_ptr));
        let skull = Source::of(case).map(|source| match earlier {
            Some(old) if old.source.is(&source) => old,
            earlier => SkullAssets::new(source, case.maps(), earlier, renderer),
        });
        let restored = results.restoration.as_ref().map(|restoration| {
            let kept = self.restored.filter(|old| Arc::ptr_eq(&old.of, restoration));
            kept.unwrap_or_else(|| RestoredAssets::new(restoration, case.regions().len(), renderer))
        });
        let parts = results.parts.as_ref().map(|parts| PartAssets::of_all(parts, &self.parts, renderer));
        Self { ct: self.ct, maps, skull, restored, parts: parts.unwrap_or_default() }
    }

    /// Whether these show the case's current results. An undo can make earlier ones current with no stage run.
    pub fn show(&self, case: &Case) -> bool {
        let skull = self.skull.as_ref().map(|skull| Arc::as_ptr(&skull.source.skull));
        let restoration = self.restored.as_ref().map(|restored| Arc::as_ptr(&restored.of));
        case.skull().is_none_or(|own| skull == Some(Arc::as_ptr(own)))
            && case.restoration().is_none_or(|own| restoration == Some(Arc::as_ptr(own)))
    }
}
