//! Keeps a copy of unsaved work, so that it outlives a crash or a kill.
//!
//! Each window holds a lock on a file beside its copy. A copy whose lock is free was left by a window that died.

use std::fs::{self, File};
use std::path::PathBuf;
use std::thread::JoinHandle;

use eframe::egui;

use super::Store;
use super::session::Revision;
use crate::case::{Case, EXTENSION};
use crate::io::WriteError;

pub struct Autosave {
    path: PathBuf,
    lock: Option<tempfile::NamedTempFile>,
    writing: Option<JoinHandle<Result<(), WriteError>>>,
    written: Option<Revision>,
    /// Left by windows that died, newest first.
    pub orphans: Vec<PathBuf>,
}

impl Autosave {
    pub fn new(store: &Store) -> Self {
        let files: Vec<PathBuf> =
            fs::read_dir(&store.folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        let with = |extension: &'static str| {
            files.iter().filter(move |path| path.extension().is_some_and(|own| own == extension))
        };
        let dead = with("lock").filter(|lock| File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()));
        dead.for_each(|path| drop(fs::remove_file(path)));
        crate::io::sweep_temporaries(&store.folder);
        let mut orphans: Vec<PathBuf> =
            with(EXTENSION).filter(|path| !path.with_extension("lock").exists()).cloned().collect();
        orphans.sort_by_key(|path| std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok()));

        let lock = tempfile::Builder::new()
            .prefix("autosave-")
            .suffix(".lock")
            .tempfile_in(&store.folder)
            .ok()
            .filter(|lock| lock.as_file().try_lock().is_ok());
        let path =
            lock.as_ref().map_or(store.folder.join("autosave"), |lock| lock.path().into()).with_extension(EXTENSION);
        Self { path, lock, writing: None, written: None, orphans }
    }

    pub fn is_writing(&self) -> bool {
        self.writing.is_some()
    }

    /// Starts a copy if the last one is out of date. Returns the error of one that has just failed.
    pub fn keep(&mut self, case: &Case, context: &egui::Context) -> Result<(), WriteError> {
        self.poll(context)?;
        if self.writing.is_none() && self.written.as_ref().is_none_or(|written| !written.is(case)) {
            let (case, path) = (case.clone(), self.path.clone());
            self.written = Some(Revision::of(&case));
            // One thread of its own leaves the cores to the next job.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().ok();
            self.writing = Some(std::thread::spawn(move || {
                pool.map_or_else(|| case.save(&path), |pool| pool.install(|| case.save(&path)))
            }));
            context.request_repaint();
        }
        Ok(())
    }

    fn poll(&mut self, context: &egui::Context) -> Result<(), WriteError> {
        let finished = self.writing.take_if(|thread| thread.is_finished());
        if self.writing.is_some() {
            context.request_repaint_after_secs(0.5);
        }
        finished.and_then(|thread| thread.join().ok()).unwrap_or(Ok(()))
    }

    /// Removes the copy, once any that is being written is done, because there is no unsaved work.
    pub fn clear(&mut self, context: &egui::Context) {
        self.poll(context).ok();
        if self.writing.is_none() && self.written.take().is_some() {
            fs::remove_file(&self.path).ok();
        }
    }

    /// Makes a restored copy this window's own, so that the work is never without one.
    pub fn adopt(&mut self, orphan: &std::path::Path, case: &Case) {
        self.writing.take().map(JoinHandle::join);
        self.orphans.retain(|other| other != orphan);
        self.written = fs::rename(orphan, &self.path).ok().map(|()| Revision::of(case));
    }

    /// For a clean close.
    pub fn remove(&mut self) {
        self.writing.take().map(JoinHandle::join);
        fs::remove_file(&self.path).ok();
        self.lock = None;
    }
}
