//! Draws a slice, or a list of surfaces, into a texture.

use glam::{Mat3, Mat4, Vec2};
use wgpu::util::DeviceExt;

use super::camera::{Camera, vec3};
use super::pipeline::{self, COLOUR, DEPTH, RELIEF, SAMPLES};
use super::resources::{Shape, Texture};
use crate::volume::{Point, Vector};

/// The relief where there is no surface. It is so far back that one such sample marks a pixel as an edge.
const NO_RELIEF: wgpu::Color = wgpu::Color { r: 0.0, g: 0.0, b: -1000.0, a: 0.0 };
const BACKGROUND: wgpu::Color = wgpu::Color { r: 0.075, g: 0.09, b: 0.115, a: 1.0 };

#[derive(Clone, PartialEq)]
pub struct Slice {
    /// The plane is the one through its target.
    pub camera: Camera,
    pub ct: Texture,
    pub overlay: Option<Texture>,
    pub window_hu: [f32; 2],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ColourMap {
    /// Which of the shape's lists of values is shown.
    pub list: usize,
    pub range: [f32; 2],
    pub colours: [[f32; 3]; 5],
}

#[derive(Clone, PartialEq)]
pub struct Surface {
    pub shape: Shape,
    pub colour: [f32; 3],
    pub opacity: f32,
    pub offset: Vector,
    pub map: Option<ColourMap>,
    /// A point of a plane and its normal. The side that the normal points to is cut away.
    pub cut: Option<(Point, Vector)>,
    /// Whether it comes from a scan, whose slices leave terraces that the shading should hide.
    pub has_terraces: bool,
}

pub struct Target {
    pub size: [u32; 2],
    pub view: wgpu::TextureView,
    /// Made when a scene first needs them.
    scene: Option<SceneTextures>,
}

/// Each pair is a multisampled texture, and the one that it is resolved into.
#[derive(Clone)]
struct SceneTextures {
    colour: [wgpu::TextureView; 2],
    relief: [wgpu::TextureView; 2],
    depth: wgpu::TextureView,
}

#[derive(Clone)]
pub struct Renderer {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    sampler: wgpu::Sampler,
    slice: wgpu::RenderPipeline,
    opaque: wgpu::RenderPipeline,
    /// A see-through surface lays down its depth first, so that only its nearest layer shows.
    depth_only: wgpu::RenderPipeline,
    see_through: wgpu::RenderPipeline,
    finish: wgpu::RenderPipeline,
}

impl Renderer {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let module = |source: &str| {
            let source = wgpu::ShaderSource::Wgsl([include_str!("../../shaders/light.wgsl"), source].concat().into());
            device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source })
        };
        let mesh = module(include_str!("../../shaders/mesh.wgsl"));
        let linear = wgpu::FilterMode::Linear;
        let sampler = wgpu::SamplerDescriptor { mag_filter: linear, min_filter: linear, ..Default::default() };
        Self {
            sampler: device.create_sampler(&sampler),
            slice: pipeline::covering(&device, &module(include_str!("../../shaders/slice.wgsl"))),
            opaque: pipeline::of_meshes(&device, &mesh, None, wgpu::ColorWrites::ALL),
            depth_only: pipeline::of_meshes(&device, &mesh, None, wgpu::ColorWrites::empty()),
            see_through: pipeline::of_meshes(
                &device,
                &mesh,
                Some(wgpu::BlendState::ALPHA_BLENDING),
                wgpu::ColorWrites::ALL,
            ),
            finish: pipeline::covering(&device, &module(include_str!("../../shaders/finish.wgsl"))),
            device,
            queue,
        }
    }

    fn attachment(
        &self,
        [width, height]: [u32; 2],
        format: wgpu::TextureFormat,
        sample_count: u32,
    ) -> wgpu::TextureView {
        let read = if sample_count == 1 { wgpu::TextureUsages::TEXTURE_BINDING } else { wgpu::TextureUsages::empty() };
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | read,
            view_formats: &[],
        };
        self.device.create_texture(&descriptor).create_view(&Default::default())
    }

    pub fn target(&self, size: [u32; 2]) -> Target {
        Target { size, view: self.attachment(size, COLOUR, 1), scene: None }
    }

    /// Binds a block of uniforms, then the other resources in order.
    fn bind(
        &self,
        pipeline: &wgpu::RenderPipeline,
        uniforms: &[f32],
        others: &[wgpu::BindingResource],
    ) -> wgpu::BindGroup {
        let descriptor = wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(uniforms),
            usage: wgpu::BufferUsages::UNIFORM,
        };
        let buffer = self.device.create_buffer_init(&descriptor);
        let resources = [buffer.as_entire_binding()].into_iter().chain(others.iter().cloned());
        let entries: Vec<_> =
            resources.zip(0..).map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource }).collect();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        })
    }

    fn submit(&self, pass: &wgpu::RenderPassDescriptor, draw: impl FnOnce(&mut wgpu::RenderPass)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        draw(&mut encoder.begin_render_pass(pass));
        self.queue.submit([encoder.finish()]);
    }

    /// Runs a shader on every pixel of a target.
    fn cover(
        &self,
        target: &Target,
        pipeline: &wgpu::RenderPipeline,
        uniforms: &[f32],
        others: &[wgpu::BindingResource],
    ) {
        let color_attachments = &[cleared(&target.view, None, BACKGROUND)];
        self.submit(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() }, |pass| {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &self.bind(pipeline, uniforms, others), &[]);
            pass.draw(0..3, 0..1);
        });
    }

    pub fn draw_slice(&self, target: &Target, slice: &Slice) {
        let lps_from_clip = slice.camera.clip_from_lps(Vec2::from_array(target.size.map(|n| n as f32))).inverse();
        let textures = [&slice.ct, slice.overlay.as_ref().unwrap_or(&slice.ct)];
        let [ct_from_clip, overlay_from_clip] =
            textures.map(|texture| (texture.texture_from_lps * lps_from_clip).to_cols_array());
        let levels = [slice.window_hu[0], slice.window_hu[1], f32::from(slice.overlay.is_some()), 0.0];
        let [ct, overlay] = textures.map(|texture| wgpu::BindingResource::TextureView(&texture.view));
        let uniforms = [&ct_from_clip[..], &overlay_from_clip, &levels].concat();
        self.cover(target, &self.slice, &uniforms, &[wgpu::BindingResource::Sampler(&self.sampler), ct, overlay]);
    }

    fn scene_textures(&self, size: [u32; 2]) -> SceneTextures {
        let pair = |format| [SAMPLES, 1].map(|samples| self.attachment(size, format, samples));
        SceneTextures { colour: pair(COLOUR), relief: pair(RELIEF), depth: self.attachment(size, DEPTH, SAMPLES) }
    }

    pub fn draw_scene(&self, target: &mut Target, camera: &Camera, surfaces: &[Surface]) {
        let size = Vec2::from_array(target.size.map(|n| n as f32));
        let textures = target.scene.get_or_insert_with(|| self.scene_textures(target.size)).clone();
        let [right, up, towards] = camera.axes().map(vec3);
        let matrices = [camera.clip_from_lps(size), Mat4::from_mat3(Mat3::from_cols(right, up, towards).transpose())];
        let (opaque, clear): (Vec<_>, Vec<_>) =
            surfaces.iter().filter(|surface| surface.opacity > 0.0).partition(|surface| surface.opacity >= 1.0);
        let clear = clear.into_iter().flat_map(|surface| [(&self.depth_only, surface), (&self.see_through, surface)]);
        let draws = opaque.into_iter().map(|surface| (&self.opaque, surface)).chain(clear);

        let SceneTextures { colour, relief, depth } = &textures;
        let depth_ops = Some(wgpu::Operations { load: wgpu::LoadOp::Clear(1.0), store: wgpu::StoreOp::Discard });
        let pass = wgpu::RenderPassDescriptor {
            color_attachments: &[
                cleared(&colour[0], Some(&colour[1]), BACKGROUND),
                cleared(&relief[0], Some(&relief[1]), NO_RELIEF),
            ],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: depth,
                depth_ops,
                stencil_ops: None,
            }),
            ..Default::default()
        };
        self.submit(&pass, |pass| {
            for (pipeline, surface) in draws {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, &self.bind(pipeline, &surface.uniforms(&matrices), &[]), &[]);
                surface.shape.draw(pass);
            }
        });
        let drawn = [&colour[1], &relief[1]].map(wgpu::BindingResource::TextureView);
        self.cover(target, &self.finish, &[camera.mm_a_pixel(size).recip(), 0.0, 0.0, 0.0], &drawn);
    }
}

fn cleared<'a>(
    view: &'a wgpu::TextureView,
    resolve_target: Option<&'a wgpu::TextureView>,
    to: wgpu::Color,
) -> Option<wgpu::RenderPassColorAttachment<'a>> {
    let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(to), store: wgpu::StoreOp::Store };
    Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target, ops })
}

impl Surface {
    /// As `shaders/mesh.wgsl` lays them out.
    fn uniforms(&self, matrices: &[Mat4; 2]) -> Vec<f32> {
        let plane = self.cut.map_or([0.0, 0.0, 0.0, -1.0], |(at, normal)| normal.push(-normal.dot(&at.coords)).into());
        let map = self.map.unwrap_or(ColourMap { list: usize::MAX, range: [0.0, 1.0], colours: [[0.0; 3]; 5] });
        let rgba = |[r, g, b]: [f32; 3]| [r, g, b, self.opacity];
        // This is also the relief's alpha, so a see-through surface leaves the relief as it is.
        let has_terraces = f32::from(self.has_terraces && self.opacity >= 1.0);
        let rows = [
            rgba(self.colour),
            self.offset.push(0.0).into(),
            plane,
            std::array::from_fn(|i| f32::from(i == map.list)),
            [map.range[0], map.range[1], has_terraces, 0.0],
        ];
        let matrices = matrices.map(|matrix| matrix.to_cols_array());
        [matrices.as_flattened(), rows.as_flattened(), map.colours.map(rgba).as_flattened()].concat()
    }
}
