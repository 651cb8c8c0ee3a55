//! Draws a slice, or a list of surfaces, into a texture.

use glam::{Mat3, Mat4, Vec2};
use wgpu::util::DeviceExt;

use super::camera::{Camera, vec3};
use super::resources::{Shape, Texture, Vertex};
use crate::volume::{Point, Vector};

const COLOUR: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
const DEPTH: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;
const SAMPLES: u32 = 4;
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
}

pub struct Target {
    pub size: [u32; 2],
    pub view: wgpu::TextureView,
    /// Multisampled colour and depth, made when a scene first needs them.
    scene: Option<[wgpu::TextureView; 2]>,
}

#[derive(Clone)]
pub struct Renderer {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    sampler: wgpu::Sampler,
    slice: wgpu::RenderPipeline,
    /// A see-through surface lays down its depth first, so that only its nearest layer shows.
    depth_only: wgpu::RenderPipeline,
    surface: wgpu::RenderPipeline,
}

fn pipeline(
    device: &wgpu::Device,
    module: &wgpu::ShaderModule,
    write_mask: wgpu::ColorWrites,
    is_mesh: bool,
) -> wgpu::RenderPipeline {
    let attributes = wgpu::vertex_attr_array![0 => Float32x3, 1 => Snorm8x4, 2 => Float16x4];
    let vertices = [Some(wgpu::VertexBufferLayout {
        array_stride: size_of::<Vertex>() as u64,
        step_mode: Default::default(),
        attributes: &attributes,
    })];
    let depth = wgpu::DepthStencilState {
        format: DEPTH,
        depth_write_enabled: Some(true),
        depth_compare: Some(wgpu::CompareFunction::LessEqual),
        stencil: Default::default(),
        bias: Default::default(),
    };
    let targets =
        [Some(wgpu::ColorTargetState { format: COLOUR, blend: Some(wgpu::BlendState::ALPHA_BLENDING), write_mask })];
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            buffers: if is_mesh { &vertices } else { &[] },
            compilation_options: Default::default(),
        },
        primitive: Default::default(),
        depth_stencil: is_mesh.then_some(depth),
        multisample: wgpu::MultisampleState { count: if is_mesh { SAMPLES } else { 1 }, ..Default::default() },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            targets: &targets,
            compilation_options: Default::default(),
        }),
        multiview_mask: None,
        cache: None,
    })
}

impl Renderer {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let slice = device.create_shader_module(wgpu::include_wgsl!("../../shaders/slice.wgsl"));
        let mesh = device.create_shader_module(wgpu::include_wgsl!("../../shaders/mesh.wgsl"));
        let linear = wgpu::FilterMode::Linear;
        Self {
            sampler: device.create_sampler(&wgpu::SamplerDescriptor {
                mag_filter: linear,
                min_filter: linear,
                ..Default::default()
            }),
            slice: pipeline(&device, &slice, wgpu::ColorWrites::ALL, false),
            depth_only: pipeline(&device, &mesh, wgpu::ColorWrites::empty(), true),
            surface: pipeline(&device, &mesh, wgpu::ColorWrites::ALL, true),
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

    fn pass(
        &self,
        target: &Target,
        multisampled: Option<&[wgpu::TextureView; 2]>,
        draw: impl FnOnce(&mut wgpu::RenderPass),
    ) {
        let colour = wgpu::RenderPassColorAttachment {
            view: multisampled.map_or(&target.view, |views| &views[0]),
            depth_slice: None,
            resolve_target: multisampled.map(|_| &target.view),
            ops: wgpu::Operations { load: wgpu::LoadOp::Clear(BACKGROUND), store: wgpu::StoreOp::Store },
        };
        let depth_ops = Some(wgpu::Operations { load: wgpu::LoadOp::Clear(1.0), store: wgpu::StoreOp::Discard });
        let depth_stencil_attachment = multisampled.map(|views| wgpu::RenderPassDepthStencilAttachment {
            view: &views[1],
            depth_ops,
            stencil_ops: None,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        draw(&mut encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(colour)],
            depth_stencil_attachment,
            ..Default::default()
        }));
        self.queue.submit([encoder.finish()]);
    }

    pub fn draw_slice(&self, target: &Target, slice: &Slice) {
        let lps_from_clip = slice.camera.clip_from_lps(Vec2::from_array(target.size.map(|n| n as f32))).inverse();
        let textures = [&slice.ct, slice.overlay.as_ref().unwrap_or(&slice.ct)];
        let [ct_from_clip, overlay_from_clip] =
            textures.map(|texture| (texture.texture_from_lps * lps_from_clip).to_cols_array());
        let levels = [slice.window_hu[0], slice.window_hu[1], f32::from(slice.overlay.is_some()), 0.0];
        let [ct, overlay] = textures.map(|texture| wgpu::BindingResource::TextureView(&texture.view));
        let group = self.bind(
            &self.slice,
            &[&ct_from_clip[..], &overlay_from_clip, &levels].concat(),
            &[wgpu::BindingResource::Sampler(&self.sampler), ct, overlay],
        );
        self.pass(target, None, |pass| {
            pass.set_pipeline(&self.slice);
            pass.set_bind_group(0, &group, &[]);
            pass.draw(0..3, 0..1);
        });
    }

    pub fn draw_scene(&self, target: &mut Target, camera: &Camera, surfaces: &[Surface]) {
        let size = target.size;
        let views = target
            .scene
            .get_or_insert_with(|| [COLOUR, DEPTH].map(|format| self.attachment(size, format, SAMPLES)))
            .clone();
        let [right, up, towards] = camera.axes().map(vec3);
        let matrices = [
            camera.clip_from_lps(Vec2::from_array(size.map(|n| n as f32))),
            Mat4::from_mat3(Mat3::from_cols(right, up, towards).transpose()),
        ];
        let uniforms = |surface: &Surface| {
            let plane =
                surface.cut.map_or([0.0, 0.0, 0.0, -1.0], |(at, normal)| normal.push(-normal.dot(&at.coords)).into());
            let map = surface.map.unwrap_or(ColourMap { list: usize::MAX, range: [0.0, 1.0], colours: [[0.0; 3]; 5] });
            let rgba = |[r, g, b]: [f32; 3]| [r, g, b, surface.opacity];
            let rows = [
                rgba(surface.colour),
                surface.offset.push(0.0).into(),
                plane,
                std::array::from_fn(|i| f32::from(i == map.list)),
                [map.range[0], map.range[1], 0.0, 0.0],
            ];
            [
                matrices.map(|matrix| matrix.to_cols_array()).as_flattened(),
                rows.as_flattened(),
                map.colours.map(rgba).as_flattened(),
            ]
            .concat()
        };
        let (opaque, clear): (Vec<_>, Vec<_>) =
            surfaces.iter().filter(|surface| surface.opacity > 0.0).partition(|surface| surface.opacity >= 1.0);
        let draws = opaque
            .into_iter()
            .map(|surface| (&self.surface, surface))
            .chain(clear.into_iter().flat_map(|surface| [(&self.depth_only, surface), (&self.surface, surface)]));
        self.pass(target, Some(&views), |pass| {
            for (pipeline, surface) in draws {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, &self.bind(pipeline, &uniforms(surface), &[]), &[]);
                surface.shape.draw(pass);
            }
        });
    }
}
