//! Plans cranial implants: from a head CT to an STL that fits.
//!
//! Everything is in millimetres, in the patient's LPS frame. `docs/architecture.md` follows the data through the modules.

pub mod app;
pub mod case;
pub mod cli;
pub mod complete;
pub mod export;
pub mod implant;
pub mod io;
pub mod maxflow;
pub mod mesh;
pub mod nn;
pub mod progress;
pub mod region;
pub mod render;
pub mod scalp;
pub mod segment;
pub mod template;
pub mod volume;
