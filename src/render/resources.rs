//! Volumes and meshes on the graphics device. Any thread may make them, so that no frame waits for an upload.

use std::sync::Arc;

use glam::{Mat4, Vec3};
use half::f16;
use rayon::prelude::*;
use wgpu::util::DeviceExt;

use super::Renderer;
use crate::mesh::Mesh;

use crate::volume::{Field, Grid, Point, Vector, Volume, Voxel, VoxelBox};

/// A larger scan is shown at a coarser grid, so that it fits a small card.
const MOST_TEXELS: f32 = 128e6;
/// As in `mesh.wgsl`.
const NO_VALUE: f32 = 1000.0;

/// What tints a voxel in the slices. `shaders/slice.wgsl` lists their colours in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    None,
    BoneSeed,
    NotBoneSeed,
    Metal,
    Cement,
    Removed,
}

#[derive(Clone, PartialEq)]
pub struct Texture {
    pub(super) view: wgpu::TextureView,
    pub(super) texture_from_lps: Mat4,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Vertex {
    position: [f32; 3],
    normal: [i8; 4],
    values: [f16; 4],
}

#[derive(Clone)]
pub struct Patch {
    mesh: Arc<Mesh>,
    vertices: wgpu::Buffer,
    indices: wgpu::Buffer,
}

/// Meshes that are drawn as one surface.
#[derive(Clone)]
pub struct Shape(Arc<[Patch]>);

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl FromIterator<Patch> for Shape {
    fn from_iter<I: IntoIterator<Item = Patch>>(patches: I) -> Self {
        Self(patches.into_iter().collect())
    }
}

impl Shape {
    pub fn meshes(&self) -> impl Iterator<Item = &Mesh> {
        self.0.iter().map(|patch| &*patch.mesh)
    }

    /// Every distance along a ray at which it meets the surface.
    pub fn crossings(&self, from: Point, direction: Vector) -> Vec<f32> {
        self.0.par_iter().flat_map_iter(|patch| patch.mesh.crossings(from, direction)).collect()
    }

    pub(super) fn draw(&self, pass: &mut wgpu::RenderPass) {
        for patch in self.0.iter() {
            pass.set_vertex_buffer(0, patch.vertices.slice(..));
            pass.set_index_buffer(patch.indices.slice(..), wgpu::IndexFormat::Uint32);
            pass.draw_indexed(0..3 * patch.mesh.triangles.len() as u32, 0, 0..1);
        }
    }
}

fn extent(grid: &Grid) -> wgpu::Extent3d {
    let [width, height, depth_or_array_layers] = grid.size.map(|n| n as u32);
    wgpu::Extent3d { width, height, depth_or_array_layers }
}

impl Renderer {
    fn texture(&self, grid: &Grid, format: wgpu::TextureFormat) -> Texture {
        let texture = self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: extent(grid),
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D3,
            format,
            usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_SRC | wgpu::TextureUsages::COPY_DST,
            view_formats: &[],
        });
        let texture_from_voxel = Mat4::from_scale(Vec3::from_array(grid.size.map(|n| n as f32)).recip())
            * Mat4::from_translation(Vec3::splat(0.5));
        let voxel_from_lps = Mat4::from_cols_slice(grid.voxel_from_lps().matrix().as_slice());
        Texture {
            view: texture.create_view(&Default::default()),
            texture_from_lps: texture_from_voxel * voxel_from_lps,
        }
    }

    /// Writes a box of texels, whose first is at `corner`.
    fn write<T: bytemuck::Pod>(&self, texture: &Texture, corner: Voxel, texels: &Volume<T>) {
        let ([x, y, z], size) = (corner.map(|i| i as u32), extent(&texels.grid));
        self.queue.write_texture(
            wgpu::TexelCopyTextureInfo { origin: wgpu::Origin3d { x, y, z }, ..texture.view.texture().as_image_copy() },
            bytemuck::cast_slice(&texels.values),
            wgpu::TexelCopyBufferLayout {
                offset: 0,
                bytes_per_row: Some(size.width * size_of::<T>() as u32),
                rows_per_image: Some(size.height),
            },
            size,
        );
    }

    pub fn ct(&self, hu: &Volume<i16>) -> Texture {
        let (grid, longest) = (hu.grid, self.device.limits().max_texture_dimension_3d as usize);
        let halves = if grid.voxel_count() as f32 <= MOST_TEXELS && grid.size.iter().all(|&n| n <= longest) {
            hu.map(|hu| f16::from_f32(hu.into()))
        } else {
            let widest_mm = grid.extent_mm().into_iter().fold(0.0, f32::max);
            let spacing_mm = (grid.voxel_mm3() * grid.voxel_count() as f32 / MOST_TEXELS)
                .cbrt()
                .max(widest_mm / (longest - 2) as f32);
            hu.resample_with(Grid::around(grid.corners(), grid.directions(), spacing_mm, 0.0), -1000.0, f16::from_f32)
        };
        let texture = self.texture(&halves.grid, wgpu::TextureFormat::R16Float);
        self.write(&texture, [0; 3], &halves);
        texture
    }

    /// The skull's field, and on its grid a mark for each voxel, with the `seeds` over those.
    ///
    /// An `earlier` overlay gives all but the box in which any of them changed.
    pub fn overlay(
        &self,
        skull: &Field,
        mark: impl Fn(Voxel) -> Mark + Sync,
        seeds: impl Iterator<Item = (Voxel, Mark)>,
        earlier: Option<(&Texture, VoxelBox)>,
    ) -> Texture {
        let texture = self.texture(&skull.grid, wgpu::TextureFormat::Rg8Unorm);
        if let Some((earlier, _)) = earlier {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let [from, to] = [earlier, &texture].map(|texture| texture.view.texture().as_image_copy());
            encoder.copy_texture_to_texture(from, to, extent(&skull.grid));
            self.queue.submit([encoder.finish()]);
        }
        let changed = earlier.map_or(skull.grid.all(), |(_, changed)| changed);
        let mut layers = Volume::from_voxels(skull.grid.crop(changed), |voxel| {
            let voxel = changed.uncropped(voxel);
            [(128.0 + 63.0 * skull[voxel]) as u8, mark(voxel) as u8]
        });
        for (voxel, mark) in seeds {
            changed.place(voxel).into_iter().for_each(|voxel| layers[voxel][1] = mark as u8);
        }
        self.write(&texture, changed.low, &layers);
        texture
    }

    /// `values` are up to four lists with a number for each vertex, for colour maps.
    pub fn shape(&self, mesh: Mesh, values: &[&[f32]]) -> Shape {
        let normals = mesh.vertex_normals();
        (!mesh.triangles.is_empty()).then(|| self.patch(mesh, normals, values)).into_iter().collect()
    }

    /// Of a mesh that is not empty.
    pub fn patch(&self, mesh: Mesh, normals: Vec<Vector>, values: &[&[f32]]) -> Patch {
        let vertex = |(index, normal): (usize, Vector)| Vertex {
            position: mesh.vertices[index].into(),
            normal: [normal.x, normal.y, normal.z, 0.0].map(|part| (127.0 * part).round() as i8),
            values: std::array::from_fn(|list| {
                values
                    .get(list)
                    .and_then(|values| values.get(index))
                    .map_or(f16::ZERO, |value| f16::from_f32(value.min(NO_VALUE)))
            }),
        };
        let vertices: Vec<Vertex> = normals.into_par_iter().with_min_len(1 << 14).enumerate().map(vertex).collect();
        let buffer = |contents: &[u8], usage| {
            self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
        };
        let (vertices, indices) = (
            buffer(bytemuck::cast_slice(&vertices), wgpu::BufferUsages::VERTEX),
            buffer(bytemuck::cast_slice(&mesh.triangles), wgpu::BufferUsages::INDEX),
        );
        Patch { mesh: Arc::new(mesh), vertices, indices }
    }
}
