//! Volumes and meshes on the graphics device. Any thread may make them, so that no frame waits for an upload.

use std::sync::Arc;

use glam::{Mat4, Vec3};
use half::f16;
use rayon::prelude::*;
use wgpu::util::DeviceExt;

use super::Renderer;
use crate::mesh::Mesh;
use crate::volume::{Grid, Volume};

/// A larger scan is shown at a coarser grid, so that it fits a small card.
const MOST_TEXELS: f32 = 128e6;
/// As in `mesh.wgsl`.
const NO_VALUE: f32 = 1000.0;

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
pub struct Shape {
    pub mesh: Arc<Mesh>,
    pub(super) vertices: wgpu::Buffer,
    pub(super) indices: wgpu::Buffer,
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        self.vertices == other.vertices
    }
}

impl Renderer {
    fn texture<T: bytemuck::Pod>(&self, volume: &Volume<T>, format: wgpu::TextureFormat) -> Texture {
        let [width, height, depth_or_array_layers] = volume.grid.size.map(|n| n as u32);
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D3,
            format,
            usage: wgpu::TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
        };
        let texture = self.device.create_texture_with_data(
            &self.queue,
            &descriptor,
            Default::default(),
            bytemuck::cast_slice(&volume.values),
        );
        let texture_from_voxel = Mat4::from_scale(Vec3::from_array(volume.grid.size.map(|n| n as f32)).recip())
            * Mat4::from_translation(Vec3::splat(0.5));
        let voxel_from_lps = Mat4::from_cols_slice(volume.grid.voxel_from_lps().matrix().as_slice());
        Texture {
            view: texture.create_view(&Default::default()),
            texture_from_lps: texture_from_voxel * voxel_from_lps,
        }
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
        self.texture(&halves, wgpu::TextureFormat::R16Float)
    }

    /// The skull's field and, on the same grid, labels that are 1 for a bone seed and 2 for not bone.
    pub fn overlay(&self, skull: &Volume<f32>, seeds: Option<&Volume<u8>>) -> Texture {
        let level = |mm: f32| (127.5 + 63.0 * mm + 0.5) as u8;
        let layers = seeds.map_or_else(
            || skull.map(|mm| [level(mm), 128]),
            |seeds| skull.zip(seeds, |mm, seed| [level(mm), [128, 255, 0][usize::from(seed)]]),
        );
        self.texture(&layers, wgpu::TextureFormat::Rg8Unorm)
    }

    /// `values` are up to four lists with a number for each vertex, for colour maps. `None` for an empty mesh.
    pub fn shape(&self, mesh: Arc<Mesh>, values: &[&[f32]]) -> Option<Shape> {
        mesh.triangles.first()?;
        let vertex = |(index, normal): (usize, crate::volume::Vector)| Vertex {
            position: mesh.vertices[index].into(),
            normal: [normal.x, normal.y, normal.z, 0.0].map(|part| (127.0 * part).round() as i8),
            values: std::array::from_fn(|list| {
                values
                    .get(list)
                    .and_then(|values| values.get(index))
                    .map_or(f16::ZERO, |value| f16::from_f32(value.min(NO_VALUE)))
            }),
        };
        let vertices: Vec<Vertex> = mesh.vertex_normals().into_par_iter().enumerate().map(vertex).collect();
        let buffer = |contents: &[u8], usage| {
            self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
        };
        let (vertices, indices) = (
            buffer(bytemuck::cast_slice(&vertices), wgpu::BufferUsages::VERTEX),
            buffer(bytemuck::cast_slice(&mesh.triangles), wgpu::BufferUsages::INDEX),
        );
        Some(Shape { mesh, vertices, indices })
    }
}
