//! Opens a scan or a case, or asks what must be known first. The case that is open stays so until another has been read.

use std::path::PathBuf;
use std::sync::Arc;

use eframe::egui;

use super::actions::outcome;
use super::assets::Assets;
use super::job::Outcome;
use super::reorienting::Reorienting;
use super::session::{Revision, Session};
use super::{Action, App, Prompt, SeriesChoice};
use crate::case::{self, Case};
use crate::io::{self, Catalogue, Finding, Head, Orientation, ReadOptions, Scan, ScanError};
use crate::progress::Progress;
use crate::volume::Volume;

#[derive(Clone)]
pub enum Source {
    Demo,
    Path(PathBuf),
    Series(Arc<Catalogue>, usize),
    Oriented(Box<Source>, Orientation),
    /// With the number of the segment that is the skull.
    Labelled(Box<Source>, usize),
    /// As the command line's options say.
    Configured(Box<Source>, ReadOptions),
    Autosave(PathBuf),
}

enum Opened {
    Case(Box<Case>),
    Scan(Box<Scan>),
    Several(Catalogue),
}

fn thumbnail(slice: &Volume<f32>) -> egui::ColorImage {
    const SIDE: usize = 128;
    let step = *slice.grid.size.iter().max().unwrap_or(&1) as f32 / SIDE as f32;
    let grey = |index: usize| {
        ((slice.interpolate_or([(index % SIDE) as f32 * step, (index / SIDE) as f32 * step, 0.0].into(), -1000.0)
            + 400.0)
            / 1600.0
            * 255.0) as u8
    };
    egui::ColorImage::from_gray([SIDE; 2], &(0..SIDE * SIDE).map(grey).collect::<Vec<_>>())
}

/// A message without its advice, which is about the command line.
pub fn cause_of(error: &impl ToString) -> String {
    format!("{}.", error.to_string().split(':').next().unwrap_or_default())
}

impl Source {
    fn saved_case(&self) -> Option<&PathBuf> {
        match self {
            Self::Path(path) if case::is_case(path) => Some(path),
            Self::Configured(source, _) => source.saved_case(),
            _ => None,
        }
    }

    /// The head, with no question asked: of several series, that of the best.
    pub(super) fn head(&self, progress: &Progress) -> anyhow::Result<Head> {
        Ok(match self.read(ReadOptions::default(), progress)? {
            Opened::Case(case) => Head::clone(&case.head),
            Opened::Scan(scan) => Head::of(&scan)?,
            Opened::Several(catalogue) => Head::of(&catalogue.read(&ReadOptions::default(), progress)?)?,
        })
    }

    /// Another series of the same files, by its number in their list.
    pub(super) fn sibling(&self, number: usize) -> Option<Self> {
        match self {
            Self::Series(catalogue, _) => Some(Self::Series(catalogue.clone(), number - 1)),
            Self::Oriented(source, _) | Self::Labelled(source, _) | Self::Configured(source, _) => {
                source.sibling(number)
            }
            Self::Path(_) => {
                let options = ReadOptions { series: Some(number.to_string()), ..Default::default() };
                Some(Self::Configured(Box::new(self.clone()), options))
            }
            Self::Demo | Self::Autosave(_) => None,
        }
    }

    /// The latest answer to each question holds.
    fn read(&self, options: ReadOptions, progress: &Progress) -> anyhow::Result<Opened> {
        let scan = match self {
            Self::Oriented(source, given) => {
                return source
                    .read(ReadOptions { orientation: options.orientation.or(Some(*given)), ..options }, progress);
            }
            Self::Labelled(source, number) => {
                return source.read(ReadOptions { label: Some(number.to_string()), ..options }, progress);
            }
            Self::Configured(source, given) => {
                let orientation = options.orientation.or(given.orientation);
                let label = options.label.or(given.label.clone());
                return source.read(ReadOptions { orientation, label, ..given.clone() }, progress);
            }
            Self::Autosave(path) => return Ok(Opened::Case(Box::new(Case::open(path)?))),
            Self::Path(path) if case::is_case(path) => return Ok(Opened::Case(Box::new(Case::open(path)?))),
            Self::Path(path) if io::is_dicom(path) => {
                let catalogue = Catalogue::of(path, progress)?;
                if catalogue.series.len() > 1 && options.series.is_none() {
                    return Ok(Opened::Several(catalogue));
                }
                catalogue.read(&options, progress)?
            }
            Self::Path(path) => io::read(path, &options, progress)?,
            Self::Series(catalogue, place) => {
                catalogue.read(&ReadOptions { series: Some((place + 1).to_string()), ..options }, progress)?
            }
            Self::Demo => io::demo()?,
        };
        Ok(Opened::Scan(Box::new(scan)))
    }
}

fn ask_for_series(catalogue: Catalogue) -> anyhow::Result<Outcome> {
    /// Each takes a slice to be decoded.
    const MOST_THUMBNAILS: usize = 40;
    let image = |place: usize| (place < MOST_THUMBNAILS).then(|| catalogue.middle_slice(place)).flatten();
    let images: Vec<_> = (0..catalogue.series.len()).map(|place| image(place).as_ref().map(thumbnail)).collect();
    outcome(move |app| {
        let texture = |image: Option<_>| Some(app.context.load_texture("series", image?, Default::default()));
        let thumbnails = images.into_iter().map(texture).collect();
        let chosen = catalogue.choice(None).ok();
        app.prompt = Some(Prompt::Series(SeriesChoice { chosen, catalogue: Arc::new(catalogue), thumbnails }));
    })
}

fn ask_for_orientation(source: Source, scan: &Scan, reason: String) -> anyhow::Result<Outcome> {
    let reorienting = Box::new(Reorienting::new(source, scan, reason));
    outcome(move |app| app.prompt = Some(Prompt::Orientation(reorienting)))
}

impl App {
    pub(super) fn open(&mut self, source: Source) {
        // The command line's options are about its own scan alone.
        let source = match (std::mem::take(&mut self.environment.reading), source) {
            (options, source @ Source::Path(_)) => Source::Configured(Box::new(source), options),
            (_, source) => source,
        };
        let renderer = self.graphics.renderer.clone();
        let given_up = self.session.as_ref().map(|session| Revision::of(&session.case));
        self.prompt = None;
        self.asking = None;
        self.start("Opening", move |progress| {
            let case = match source.read(ReadOptions::default(), progress)? {
                Opened::Case(case) => *case,
                Opened::Several(catalogue) => return ask_for_series(catalogue),
                Opened::Scan(scan) => match Head::of(&scan) {
                    Ok(head) => Case::new(head),
                    Err(ScanError::Unfit(finding @ (Finding::NoOrientation | Finding::SidesDisagree))) => {
                        return ask_for_orientation(source, &scan, cause_of(&finding));
                    }
                    Err(ScanError::Unfit(Finding::WhichSegment { segments })) => {
                        return outcome(move |app| app.prompt = Some(Prompt::Segment { source, segments }));
                    }
                    Err(error) => return Err(error.into()),
                },
            };
            let assets = Assets::new(&case, &renderer);
            outcome(move |app| match given_up.zip(app.session.as_ref()) {
                // The user has worked on while the file was read.
                Some((given_up, open)) if !given_up.is(&open.case) => {
                    app.prompt = Some(Prompt::Unsaved(Box::new(Action::Open(source))));
                }
                _ => app.opened(case, assets, source),
            })
        });
    }

    fn opened(&mut self, case: Case, assets: Assets, source: Source) {
        self.close();
        self.graphics.clear();
        let mut session = Session::new(case, assets, source.saved_case().cloned());
        match (&session.path, source) {
            (Some(path), _) => self.recent = self.environment.store.add_recent(path),
            (None, Source::Autosave(path)) => {
                self.autosave.adopt(&path, &session.case);
                session.saved = None;
            }
            (None, Source::Demo) => {}
            (None, source) => session.source = Some(source),
        }
        self.session = Some(session);
    }

    pub(super) fn reorient(&mut self, reason: String) {
        let Some(source) = self.session.as_ref().and_then(|session| session.source.clone()) else { return };
        self.start("Reading the scan", move |progress| match source.read(ReadOptions::default(), progress)? {
            Opened::Scan(scan) => ask_for_orientation(source, &scan, reason),
            _ => anyhow::bail!("The files have changed since they were opened: open them again."),
        });
    }
}
