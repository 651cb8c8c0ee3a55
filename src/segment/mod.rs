//! From a CT to the skull: a network's bone and edge maps, a graph cut, and the user's scribbles.

mod cut;
mod foreign;
mod maps;
mod scribble;
mod skull;
mod spread;

pub use cut::Cutter;
pub use foreign::Foreign;
pub use maps::{Maps, Segmenter};
pub use scribble::{Label, Scribble, Seed, Seeds};
pub use skull::{Segmentation, Skull};
