//! How a long computation reports where it is, and learns that nobody waits for it any more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("The work was cancelled.")]
pub struct Cancelled;

type Listener = dyn Fn(&'static str, f32) + Send + Sync;

/// Clones share one listener and one cancellation. The default has no listener.
#[derive(Clone, Default)]
pub struct Progress {
    listener: Option<Arc<Listener>>,
    cancelled: Arc<AtomicBool>,
}

impl Progress {
    /// `listener` hears the name of the current stage and the fraction of it that is done.
    pub fn new(listener: impl Fn(&'static str, f32) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..Self::default() }
    }

    pub fn report(&self, stage: &'static str, fraction: f32) -> Result<(), Cancelled> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(Cancelled);
        }
        if let Some(listener) = &self.listener {
            listener(stage, fraction);
        }
        Ok(())
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}
