//! Frames of one kind, put in order and stacked into a volume. Geometry comes from their positions alone.

use std::cmp::Ordering;
use std::sync::Arc;

use nalgebra::Matrix3;
use rayon::prelude::*;

use super::frame::{Frame, Kind};
use super::object::{self, Unopened};
use super::provenance::Provenance;
use super::store::Store;
use crate::io::samples::within_limits;
use crate::io::{Finding, Identity, Orientation, Scan, ScanError, Voxels, orientation, stack};
use crate::progress::Progress;
use crate::volume::{Grid, Point, Vector, Volume};

/// Slices nearer than this are repeats of one position.
const SAME_POSITION_MM: f32 = 0.02;
/// How many slices are decoded side by side, which bounds the memory beyond the volume's own.
const BATCH: usize = 32;

pub struct Series {
    pub(super) kind: Kind,
    /// In order along the normal, one for each position, unless all share one.
    pub(super) frames: Vec<Frame>,
    /// The other frames at those positions, each with the place of the frame that it repeats.
    pub(super) repeats: Vec<(usize, Frame)>,
    /// How many of the files' series it was joined from.
    pieces: usize,
    /// Whether it is also part of such a series.
    pub(super) is_a_piece: bool,
}

impl Series {
    pub(super) fn new(kind: Kind, mut all: Vec<Frame>) -> Self {
        let mut series = Self { kind, frames: Vec::new(), repeats: Vec::new(), pieces: 1, is_a_piece: false };
        let earlier = |a: &Frame, b: &Frame| {
            a.pass.partial_cmp(&b.pass).unwrap_or(Ordering::Equal).then(a.instance.total_cmp(&b.instance))
        };
        all.sort_by(|a, b| series.height(a).total_cmp(&series.height(b)).then(earlier(a, b)));
        let flat = series.height(&all[all.len() - 1]) - series.height(&all[0]) < SAME_POSITION_MM;
        for frame in all {
            match series.frames.last() {
                Some(last) if !flat && series.height(&frame) - series.height(last) < SAME_POSITION_MM => {
                    series.repeats.push((series.frames.len() - 1, frame))
                }
                _ => series.frames.push(frame),
            }
        }
        series
    }

    /// Of at least one series.
    pub(super) fn joined(pieces: &[&Self]) -> Self {
        let frames = pieces.iter().flat_map(|piece| piece.all_frames()).cloned().collect();
        let mut kind = pieces[0].kind.clone();
        kind.is_lossy = pieces.iter().any(|piece| piece.kind.is_lossy);
        Self { pieces: pieces.len(), ..Self::new(kind, frames) }
    }

    pub(super) fn all_frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter().chain(self.repeats.iter().map(|repeat| &repeat.1))
    }

    fn directions(&self) -> [Vector; 3] {
        let [along, down] = self.kind.directions.unwrap_or([Vector::x(), Vector::y()]);
        [along, down, along.cross(&down).normalize()]
    }

    pub(super) fn height(&self, frame: &Frame) -> f32 {
        frame.position.map_or(0.0, |position| position.coords.dot(&self.directions()[2]))
    }

    pub(super) fn steps_mm(&self) -> Vec<f32> {
        self.frames.windows(2).map(|pair| self.height(&pair[1]) - self.height(&pair[0])).collect()
    }

    pub(super) fn heights_mm(&self) -> std::ops::Range<f32> {
        self.height(&self.frames[0])..self.height(&self.frames[self.frames.len() - 1])
    }

    pub(super) fn length_mm(&self) -> f32 {
        self.heights_mm().end - self.heights_mm().start
    }

    /// The mean from one slice to the next.
    pub(super) fn step_mm(&self) -> f32 {
        self.length_mm() / (self.frames.len() - 1).max(1) as f32
    }

    pub(super) fn is_volume(&self) -> bool {
        !self.kind.is_localizer && self.length_mm() > 0.0 && self.kind.directions.is_some()
    }

    pub(super) fn holds(&self, file: usize) -> bool {
        self.all_frames().any(|frame| frame.file == file)
    }

    pub fn identity(&self) -> &Identity {
        &self.kind.identity
    }

    pub fn uid(&self) -> &str {
        &self.kind.identity.series_uid
    }

    /// The modality, size and spacing, for a list of series.
    pub fn summary(&self) -> String {
        let Kind { modality, pixels: [columns, rows], .. } = &self.kind;
        let apart = if self.length_mm() > 0.0 { format!(", {:.2} mm apart", self.step_mm()) } else { String::new() };
        let joined = if self.pieces > 1 { format!(", joined from {} series", self.pieces) } else { String::new() };
        format!("{modality}, {} × {columns} × {rows} pixels{apart}{joined}", self.frames.len())
    }

    /// Steps that are wider than their slices are thick, and much wider than the steps on either side.
    fn gaps(&self, view: &Grid, positions: &[Point]) -> Vec<(usize, Finding)> {
        let steps = self.steps_mm();
        let median = |steps: &[f32]| {
            let mut sorted = steps.to_vec();
            sorted.sort_by(f32::total_cmp);
            sorted.get(sorted.len().saturating_sub(1) / 2).copied()
        };
        let gap = |(i, &step): (usize, &f32)| {
            // The series' end may be all that follows a gap, so a side of under three steps does not count against another.
            let sides = [&steps[i.saturating_sub(5)..i], &steps[i + 1..(i + 6).min(steps.len())]];
            let usual = sides
                .iter()
                .filter(|side| side.len() >= 3)
                .filter_map(|side| median(side))
                .reduce(f32::max)
                .or(median(&steps))?;
            let thickness = self.frames[i..=i + 1].iter().filter_map(|frame| frame.thickness_mm).fold(0.0, f32::max);
            let middle = view.steps * Vector::new(view.size[0] as f32, view.size[1] as f32, 0.0) / 2.0;
            let centre = positions[i].lerp(&positions[i + 1], 0.5) + middle;
            // Nothing in a vault is worth guessing across a whole centimetre, however regular such steps are.
            (step > 1.05 * thickness && (step > 1.6 * usual || step > 10.5))
                .then_some((i, Finding::MissingSlices { centre, gap_mm: step }))
        };
        steps.iter().enumerate().filter_map(gap).collect()
    }

    /// The grid through the first and last slices, each slice's position, and what is wrong with them.
    pub(super) fn geometry(&self, by_user: Option<Orientation>) -> Result<(Grid, Vec<Point>, Vec<Finding>), ScanError> {
        let size = within_limits([self.kind.pixels[0], self.kind.pixels[1], self.frames.len() as u64])?;
        let ([along, down, normal], [width_mm, height_mm]) =
            (self.directions(), self.kind.pixel_mm.unwrap_or([1.0; 2]));
        let stated: Option<Vec<Point>> = self.frames.iter().map(|frame| frame.position).collect();
        let mut findings = Vec::from_iter(
            (!matches!(&*self.kind.modality, "CT" | ""))
                .then(|| Finding::NotCt { modality: self.kind.modality.clone() }),
        );
        match (&stated, self.kind.pixel_mm) {
            _ if size[2] == 1 => findings.push(Finding::OneSlice),
            (Some(_), Some(_)) if self.length_mm() < SAME_POSITION_MM => findings.push(Finding::OnePosition),
            (Some(_), Some(_)) => {}
            _ => findings.push(Finding::NoGeometry),
        }
        let origin = self.frames[0].position.unwrap_or_default();
        let stated = stated.filter(|_| self.length_mm() >= SAME_POSITION_MM);
        let step = stated.as_ref().map_or(normal * self.frames[0].thickness_mm.unwrap_or(1.0), |all| {
            (all[size[2] - 1] - origin) / (size[2] - 1) as f32
        });
        let bare = Grid { size, origin, steps: Matrix3::from_columns(&[along * width_mm, down * height_mm, step]) };
        let view = orientation::place(self.kind.directions.map(|_| bare).as_slice(), bare, by_user, &mut findings);
        let Some(stated) = stated.filter(|_| bare.is_sound()) else {
            return Ok((view, (0..size[2]).map(|z| view.position([0, 0, z])).collect(), findings));
        };
        let placed_from_stated = view.lps_from_voxel() * bare.voxel_from_lps();
        let positions: Vec<Point> =
            if view == bare { stated } else { stated.iter().map(|position| placed_from_stated * position).collect() };

        let gaps = self.gaps(&view, &positions);
        let steps = self
            .steps_mm()
            .into_iter()
            .enumerate()
            .filter(|step| gaps.iter().all(|gap| gap.0 != step.0))
            .map(|step| step.1);
        findings.extend(Finding::thick_slices(
            steps.chain(self.frames.iter().filter_map(|frame| frame.thickness_mm)).fold(0.0, f32::max),
        ));
        findings.extend(gaps.into_iter().map(|gap| gap.1));
        Ok((view, positions, findings))
    }

    /// Decodes frames in parallel. `open` carries a multi-frame file from one call to the next.
    pub(super) fn decode(
        &self,
        store: &Store,
        frames: &[Frame],
        open: &mut OpenFile,
    ) -> Vec<Result<Vec<f32>, Finding>> {
        let read = |file: usize| match store.read(file, |stream, bytes| object::open(stream, bytes, true)) {
            Ok(Ok(object)) => Ok(Arc::new(object)),
            Ok(Err(Unopened::Damaged(cause))) => Err(cause),
            Ok(Err(Unopened::NotDicom)) => Err("its contents are damaged".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        if let Some(shared) = frames
            .iter()
            .find(|frame| frame.index > 0)
            .filter(|frame| open.as_ref().is_none_or(|open| open.0 != frame.file))
        {
            *open = Some((shared.file, read(shared.file)));
        }
        let decode = |frame: &Frame| {
            let object = open
                .as_ref()
                .filter(|open| open.0 == frame.file)
                .map_or_else(|| read(frame.file), |open| open.1.clone());
            let pixels = object.and_then(|object| frame.pixels(&object, self.kind.pixels.map(|count| count as usize)));
            pixels.map_err(|cause| Finding::BadSlice { file: store.names[frame.file].display().to_string(), cause })
        };
        frames.par_iter().map(decode).collect()
    }

    /// Repeats of nearly every position, with other pixels, are further volumes and not copies.
    fn time_series(&self, store: &Store) -> Option<Finding> {
        let (place, repeat) =
            self.repeats.get(self.repeats.len() / 2).filter(|_| 5 * self.repeats.len() >= 4 * self.frames.len())?;
        let pair = self.decode(store, &[self.frames[*place].clone(), repeat.clone()], &mut None);
        (pair[0] != pair[1])
            .then(|| Finding::TimeSeries { volumes: 1 + self.repeats.len().div_ceil(self.frames.len()) })
    }

    /// The middle slice, for a thumbnail.
    pub(super) fn middle(&self, store: &Store) -> Option<Volume<f32>> {
        let size = within_limits([self.kind.pixels[0], self.kind.pixels[1], 1]).ok()?;
        let values = self.decode(store, &self.frames[self.frames.len() / 2..][..1], &mut None).pop()?.ok()?;
        Some(Volume { grid: Grid::centred(size, 1.0), values })
    }

    pub(super) fn read(
        &self,
        store: &Store,
        by_user: Option<Orientation>,
        progress: &Progress,
    ) -> Result<Scan, ScanError> {
        let (view, positions, mut findings) = self.geometry(by_user)?;
        let (mut voxels, mut open, mut bad) = (Voxels::with_room_for(view)?, None, Vec::new());
        for (batch, frames) in self.frames.chunks(BATCH).enumerate() {
            progress.report("Reading the scan", (batch * BATCH) as f32 / self.frames.len() as f32)?;
            let slices = self.decode(store, frames, &mut open);
            if let (0, Some(Err(finding))) = (batch, slices.first().filter(|_| slices.iter().all(Result::is_err))) {
                return Err(ScanError::Unfit(finding.clone()));
            }
            for slice in slices {
                let values = slice
                    .map_err(|finding| bad.push(finding))
                    .unwrap_or_else(|()| vec![stack::AIR_HU; view.size[0] * view.size[1]]);
                pulp::Arch::new().dispatch(
                    #[inline(always)]
                    || voxels.append(&values),
                )?;
            }
        }
        findings.splice(..0, bad.into_iter().take(3).chain(self.time_series(store)));
        let as_stated = if by_user.is_some() { self.geometry(None)?.0 } else { view };
        findings.extend(self.motion(store, &as_stated, &view));
        findings.extend((self.pieces > 1).then_some(Finding::Joined { count: self.pieces }));
        findings.extend(self.kind.is_lossy.then_some(Finding::Lossy));
        let voxels = stack::orthogonal(voxels, &positions, &mut findings)?;
        let provenance = Provenance::of(self).filter(|_| view == as_stated).map(Arc::new);
        Ok(Scan { voxels, view, identity: Identity { provenance, ..self.kind.identity.clone() }, findings })
    }
}

pub(super) type OpenFile = Option<(usize, Result<Arc<dicom_object::DefaultDicomObject>, String>)>;
