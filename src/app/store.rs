//! The little that the application keeps between runs, in a folder that only its owner can read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

const RECENT_CASES: usize = 6;
const STARTS: &str = "back-ends.json";
/// One unfinished start may be a kill or a power cut. After this many running, a back end always goes last.
const CRASHES_FOR_GOOD: usize = 2;

/// How the graphics back ends have fared, each by its place in the order.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Starts {
    unfinished: Option<usize>,
    /// An entry for each crash since a back end last worked.
    crashes: Vec<usize>,
}

/// Failing to keep any of this must not stop a plan, so write errors are dropped.
#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).ok();
        Self { folder }
    }

    pub fn of_user() -> anyhow::Result<Self> {
        let folders = crate::io::user_folders().context("The user has no home folder to keep autosaves in.")?;
        Ok(Self::new(folders.data_local_dir().into()))
    }

    fn read<T: serde::de::DeserializeOwned + Default>(&self, name: &str) -> T {
        fs::read(self.folder.join(name)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn write(&self, name: &str, value: &impl serde::Serialize) {
        serde_json::to_vec(value).ok().and_then(|bytes| fs::write(self.folder.join(name), bytes).ok());
    }

    /// The cases that still exist, newest first.
    pub fn recent(&self) -> Vec<PathBuf> {
        self.read::<Vec<PathBuf>>("recent.json").into_iter().filter(|path| path.is_file()).collect()
    }

    pub fn add_recent(&self, case: &Path) -> Vec<PathBuf> {
        let case = std::path::absolute(case).unwrap_or(case.into());
        let others = self.recent().into_iter().filter(|other| *other != case);
        let recent: Vec<PathBuf> = [case.clone()].into_iter().chain(others).take(RECENT_CASES).collect();
        self.write("recent.json", &recent);
        recent
    }

    /// Which of `count` graphics back ends to try, in order. One that crashed the last start goes last.
    pub fn back_ends(&self, count: usize) -> Vec<usize> {
        let mut starts: Starts = self.read(STARTS);
        let crashed = starts.unfinished.take();
        starts.crashes.extend(crashed);
        let is_trusted = |&back_end: &usize| {
            let crashes = starts.crashes.iter().filter(|&&other| other == back_end).count();
            Some(back_end) != crashed && crashes < CRASHES_FOR_GOOD
        };
        let (trusted, others): (Vec<_>, Vec<_>) = (0..count).partition(is_trusted);
        self.write(STARTS, &starts);
        [trusted, others].concat()
    }

    pub fn starting(&self, back_end: usize) {
        self.write(STARTS, &Starts { unfinished: Some(back_end), ..self.read(STARTS) });
    }

    pub fn started(&self) {
        let mut starts: Starts = self.read(STARTS);
        let working = starts.unfinished.take();
        starts.crashes.retain(|&back_end| Some(back_end) != working);
        self.write(STARTS, &starts);
    }

    /// For a window that has ended with no crash. Returns whether it ended before [`Store::started`].
    pub fn ended(&self) -> bool {
        let mut starts: Starts = self.read(STARTS);
        let was_starting = starts.unfinished.take().is_some();
        self.write(STARTS, &starts);
        was_starting
    }
}
