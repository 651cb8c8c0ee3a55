//! Two passes of the scanner that overlap are one volume only if the head kept still between them.

use rayon::prelude::*;

use super::frame::Frame;
use super::series::Series;
use super::store::Store;
use crate::io::Finding;
use crate::io::motion::{self, Section};
use crate::volume::Grid;

/// Three times the usual clearance. Slices of one pass lie a few tenths from between their neighbours.
const MOST_MOTION_MM: f32 = 1.0;
const SAMPLES: usize = 5;

/// A slice, between the two that lie below and above it.
type Triple<'a> = [&'a Frame; 3];

fn sampled<T: Copy>(all: &[T]) -> Vec<T> {
    let count = all.len().min(SAMPLES);
    (0..count).map(|place| all[(2 * place + 1) * all.len() / (2 * count)]).collect()
}

impl Series {
    fn triples(&self) -> impl Iterator<Item = Triple<'_>> {
        self.frames.windows(3).map(|three| [&three[0], &three[1], &three[2]])
    }

    /// The ways in which a slice of one pass can come to lie among those of another.
    fn suspects(&self) -> [Vec<Triple<'_>>; 4] {
        /// Thicker slices differ too much to be compared with no other sign of two passes.
        const THIN_MM: f32 = 3.0;
        let usual_mm = self.step_mm();
        let span_mm = |[below, _, above]: &Triple| self.height(above) - self.height(below);
        let is_labelled = |[below, own, above]: &Triple| {
            let is_out_of_order = (own.instance - below.instance) * (above.instance - own.instance) < 0.0;
            (own.pass != below.pass && below.pass == above.pass) || is_out_of_order
        };
        let repeats = self.repeats.iter().filter_map(|(place, repeat)| {
            Some([self.frames.get(place.checked_sub(1)?)?, repeat, self.frames.get(place + 1)?])
        });
        [
            self.triples().filter(is_labelled).collect(),
            repeats.collect(),
            self.triples().filter(|triple| span_mm(triple) < 1.4 * usual_mm).collect(),
            self.triples().filter(|triple| span_mm(triple) < 2.0 * THIN_MM).collect(),
        ]
    }

    /// `slices` gives the size and the directions of the pixels, as the files state them. `placed` is the same grid as
    /// it is read.
    pub(super) fn motion(&self, store: &Store, slices: &Grid, placed: &Grid) -> Vec<Finding> {
        // A file of many frames is one pass, and too large to open again and again.
        if self.frames.iter().any(|frame| frame.index > 0) {
            return Vec::new();
        }
        let slip_mm = |triple: &Triple| {
            let section = |frame: &Frame| {
                let hu = self.decode(store, std::slice::from_ref(frame), &mut None).pop()?.ok()?;
                Some(Section::of(slices, frame.position?, |pixel| hu[pixel]))
            };
            let [below, own, above] = triple.map(section);
            Some(motion::slip(&own?, [&below?, &above?])?.norm())
        };
        let placed_from_stated = placed.lps_from_voxel() * slices.voxel_from_lps();
        let finding = |suspects: &Vec<Triple>| {
            let mut slips: Vec<f32> = sampled(suspects).par_iter().filter_map(slip_mm).collect();
            slips.sort_by(f32::total_cmp);
            let median_mm = slips.get(slips.len().checked_sub(1)? / 2).copied();
            let place = |[_, own, _]: &Triple| Some(placed_from_stated * own.position?);
            Some(Finding::Moved {
                mm: median_mm.filter(|&mm| mm > MOST_MOTION_MM)?,
                first_slice: place(suspects.first()?)?,
                last_slice: place(suspects.last()?)?,
            })
        };
        self.suspects().iter().filter_map(finding).collect()
    }
}
