//! Scenes to images, with no window: on a graphics device for the views, and on the CPU for the report.

mod camera;
mod picture;
mod renderer;
mod resources;

pub use camera::Camera;
pub use picture::picture;
pub use renderer::{ColourMap, Renderer, Slice, Surface, Target};
pub use resources::{Patch, Shape, Texture};

/// sRGB, in the window and the report alike.
pub const BONE_COLOUR: [f32; 3] = [0.91, 0.87, 0.78];
pub const IMPLANT_COLOUR: [f32; 3] = [0.29, 0.72, 0.85];
