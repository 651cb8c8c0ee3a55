//! Every test, in one binary, so that the library is linked once.

mod acquisitions;
mod archive;
mod cases;
mod checks;
mod command_line;
mod completion;
mod dicom;
mod fields;
mod fixation;
mod formats;
mod implants;
mod imports;
mod maxflow;
mod networks;
mod operations;
mod outlines;
mod pieces;
mod posture;
mod regions;
mod scalp;
mod segmentation;
mod skulls;
mod support;
mod templates;
mod window;
mod window_layout;
