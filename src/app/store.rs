//! The little that the application keeps between runs, in a folder that only its owner can read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

const RECENT_CASES: usize = 6;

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

    /// Which graphics back end to try: the last one, unless that start never reached [`Store::started`].
    pub fn starting(&self) -> usize {
        let (last, unfinished): (u8, bool) = self.read("back-end.json");
        let attempt = last.wrapping_add(unfinished.into());
        self.write("back-end.json", &(attempt, true));
        attempt.into()
    }

    pub fn started(&self) {
        self.write("back-end.json", &(self.read::<(u8, bool)>("back-end.json").0, false));
    }
}
