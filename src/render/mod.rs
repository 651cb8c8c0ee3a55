//! Scenes to images, with no window: on a graphics device for the views, and on the CPU for the report.

mod camera;
mod colouring;
mod picture;
mod pipeline;
mod renderer;
mod resources;

pub use camera::Camera;
pub use colouring::Colouring;
pub use picture::{Figure, picture};
pub use renderer::{ColourMap, Renderer, Slice, Surface, Target};
pub use resources::{Mark, Patch, Shape, Texture};

/// sRGB, in the window and the report alike.
pub const BONE_COLOUR: [f32; 3] = [0.91, 0.87, 0.78];
pub const IMPLANT_COLOUR: [f32; 3] = [0.29, 0.72, 0.85];
pub const REMOVED_COLOUR: [f32; 3] = [0.93, 0.27, 0.42];
pub const GUIDE_COLOUR: [f32; 3] = [0.45, 0.78, 0.42];
/// The pieces of a part take turns with these.
pub const PIECE_COLOURS: [[f32; 3]; 2] = [IMPLANT_COLOUR, [0.2, 0.5, 0.85]];
