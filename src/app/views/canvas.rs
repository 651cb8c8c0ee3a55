//! Each view's texture. It is only drawn again when what it shows has changed, so an idle window does no work.

use std::collections::HashMap;

use eframe::egui::{self, Color32, Rect, Ui};
use eframe::egui_wgpu::RenderState;

use crate::render::{Camera, Renderer, Shape, Slice, Surface, Target};
use crate::volume::Point;

#[derive(Clone, PartialEq)]
pub enum Content {
    Slice(Box<Slice>),
    Scene(Camera, Vec<Surface>),
}

struct Canvas {
    target: Target,
    texture: egui::TextureId,
    shown: Option<Content>,
}

/// Shapes, a plane's point and normal, and the segments in which it cuts them.
type Outline = (Vec<Shape>, [Point; 2], Vec<[Point; 2]>);

pub struct Graphics {
    state: RenderState,
    pub renderer: Renderer,
    canvases: [Option<Canvas>; 4],
    /// By view and by layer.
    outlines: HashMap<(usize, usize), Outline>,
}

impl Graphics {
    pub fn new(state: RenderState) -> Self {
        Self {
            renderer: Renderer::new(state.device.clone(), state.queue.clone()),
            state,
            canvases: Default::default(),
            outlines: Default::default(),
        }
    }

    /// Lets go of the last case's textures and meshes.
    pub fn clear(&mut self) {
        self.canvases.iter_mut().flatten().for_each(|canvas| canvas.shown = None);
        self.outlines = Default::default();
    }

    pub fn paint(&mut self, ui: &Ui, view: usize, rect: Rect, content: Content) {
        let longest = self.state.device.limits().max_texture_dimension_2d;
        let size = [rect.width(), rect.height()]
            .map(|points| ((points * ui.pixels_per_point()).round() as u32).clamp(1, longest));
        if let Some(old) = self.canvases[view].take_if(|canvas| canvas.target.size != size) {
            self.state.renderer.write().free_texture(&old.texture);
        }
        let canvas = self.canvases[view].get_or_insert_with(|| {
            let target = self.renderer.target(size);
            let texture = self.state.renderer.write().register_native_texture(
                &self.state.device,
                &target.view,
                wgpu::FilterMode::Linear,
            );
            Canvas { target, texture, shown: None }
        });
        if canvas.shown.as_ref() != Some(&content) {
            match canvas.shown.insert(content) {
                Content::Slice(slice) => self.renderer.draw_slice(&canvas.target, slice),
                Content::Scene(camera, surfaces) => self.renderer.draw_scene(&mut canvas.target, camera, surfaces),
            }
        }
        ui.painter().image(
            canvas.texture,
            rect,
            Rect::from_min_max(egui::pos2(0.0, 0.0), egui::pos2(1.0, 1.0)),
            Color32::WHITE,
        );
    }

    /// Where a slice view's plane cuts the shapes.
    pub fn outline(&mut self, view: usize, layer: usize, shapes: Vec<Shape>, camera: &Camera) -> &[[Point; 2]] {
        let normal = camera.axes()[2];
        let plane = [normal * camera.target.coords.dot(&normal), normal].map(Point::from);
        self.outlines.retain(|&key, outline| key != (view, layer) || (outline.0 == shapes && outline.1 == plane));
        let cut = || shapes.iter().flat_map(Shape::meshes).flat_map(|mesh| mesh.section(plane[0], normal)).collect();
        &self.outlines.entry((view, layer)).or_insert_with(|| (shapes.clone(), plane, cut())).2
    }
}
