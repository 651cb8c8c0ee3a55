//! Work on a thread of its own, with progress and cancel.

use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::sync::{Arc, Mutex};

use eframe::egui;

use super::App;
use crate::case::Plan;
use crate::progress::Progress;

/// What a finished job does to the window, on the window's thread.
pub type Outcome = Box<dyn FnOnce(&mut App) + Send>;

pub struct Job {
    progress: Progress,
    status: Arc<Mutex<(&'static str, f32)>>,
    outcome: Receiver<anyhow::Result<Outcome>>,
    /// For a design that follows the settings: the plan that it is for, and is of no use without.
    pub follows: Option<Plan>,
}

impl Job {
    pub fn spawn(
        context: &egui::Context,
        stage: &'static str,
        work: impl FnOnce(&Progress) -> anyhow::Result<Outcome> + Send + 'static,
    ) -> Self {
        let (status, (sender, outcome)) = (Arc::new(Mutex::new((stage, 0.0))), channel());
        let shown = status.clone();
        let progress =
            Progress::new(move |stage, fraction| drop(shown.lock().map(|mut status| *status = (stage, fraction))));
        let (context, own) = (context.clone(), progress.clone());
        std::thread::spawn(move || {
            sender.send(work(&own)).ok();
            context.request_repaint();
        });
        Self { progress, status, outcome, follows: None }
    }

    pub fn status(&self) -> (&'static str, f32) {
        self.status.lock().map_or(("", 0.0), |status| *status)
    }

    /// Empties the slot if its job has ended, and gives the result.
    pub fn finished(slot: &mut Option<Self>) -> Option<anyhow::Result<Outcome>> {
        let result = match slot.as_ref()?.outcome.try_recv() {
            Err(TryRecvError::Empty) => return None,
            Err(TryRecvError::Disconnected) => {
                Err(anyhow::anyhow!("The work stopped on a fault in Calvaria. The case is as it was."))
            }
            Ok(result) => result,
        };
        *slot = None;
        Some(result)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.progress.cancel();
    }
}
