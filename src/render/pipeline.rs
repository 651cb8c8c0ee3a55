//! How the graphics device is set up for each of the shaders.

use super::resources::Vertex;

pub const COLOUR: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
/// What `shaders/finish.wgsl` reads of each pixel's surface.
pub const RELIEF: wgpu::TextureFormat = wgpu::TextureFormat::Rgba16Float;
pub const DEPTH: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;
pub const SAMPLES: u32 = 4;

fn descriptor<'a>(
    module: &'a wgpu::ShaderModule,
    targets: &'a [Option<wgpu::ColorTargetState>],
) -> wgpu::RenderPipelineDescriptor<'a> {
    wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState { module, entry_point: None, buffers: &[], compilation_options: Default::default() },
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            targets,
            compilation_options: Default::default(),
        }),
        multiview_mask: None,
        cache: None,
    }
}

/// For a shader that fills its target with one triangle.
pub fn covering(device: &wgpu::Device, module: &wgpu::ShaderModule) -> wgpu::RenderPipeline {
    device.create_render_pipeline(&descriptor(module, &[Some(COLOUR.into())]))
}

pub fn of_meshes(
    device: &wgpu::Device,
    module: &wgpu::ShaderModule,
    blend: Option<wgpu::BlendState>,
    write_mask: wgpu::ColorWrites,
) -> wgpu::RenderPipeline {
    let attributes = &wgpu::vertex_attr_array![0 => Float32x3, 1 => Snorm8x4, 2 => Float16x4];
    let array_stride = size_of::<Vertex>() as u64;
    let vertices = [Some(wgpu::VertexBufferLayout { array_stride, step_mode: Default::default(), attributes })];
    let targets = [COLOUR, RELIEF].map(|format| Some(wgpu::ColorTargetState { format, blend, write_mask }));
    let mut descriptor = descriptor(module, &targets);
    descriptor.vertex.buffers = &vertices;
    descriptor.multisample.count = SAMPLES;
    descriptor.depth_stencil = Some(wgpu::DepthStencilState {
        format: DEPTH,
        depth_write_enabled: Some(true),
        depth_compare: Some(wgpu::CompareFunction::LessEqual),
        stencil: Default::default(),
        bias: Default::default(),
    });
    device.create_render_pipeline(&descriptor)
}
