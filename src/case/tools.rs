//! The models and the device that a case's stages run with.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use super::CaseError;
use crate::complete::Completer;
use crate::nn::{Device, Engine, Model, ModelError, Role, RunError};
use crate::progress::Progress;
use crate::segment::Segmenter;

/// The default models and the device are only loaded when a stage first needs them.
#[derive(Clone, Default)]
pub struct Tools {
    device: Device,
    /// By role, whether the user named a model.
    chosen: [bool; 2],
    engine: Arc<OnceLock<Engine>>,
    segmenter: Arc<OnceLock<Segmenter>>,
    completer: Arc<OnceLock<Completer>>,
}

/// Models and kernels that are being made ready. Dropping it stops that, so that no driver is at work as the process ends.
pub struct Warming(Progress, Option<JoinHandle<()>>);

impl Drop for Warming {
    fn drop(&mut self) {
        self.0.cancel();
        self.1.take().map(JoinHandle::join);
    }
}

fn loaded<T, E>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
    cell.get().map_or_else(|| load().map(|value| cell.get_or_init(|| value)), Ok)
}

impl Tools {
    const DEFAULTS: [&str; 2] = ["lean", "vault"];

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn set_device(&mut self, device: Device) {
        (self.device, self.engine) = (device, Arc::default());
    }

    /// Checks a model, bundled or in a folder, and puts it in the place of the one with its role.
    pub fn set_model(&mut self, name_or_folder: &Path) -> Result<Role, ModelError> {
        let model = Model::open(name_or_folder)?;
        let role = model.manifest.role;
        match role {
            Role::Segmentation => self.segmenter = Arc::new(Segmenter::load(model)?.into()),
            Role::Completion => self.completer = Arc::new(Completer::load(model)?.into()),
        }
        self.chosen[role as usize] = true;
        Ok(role)
    }

    /// Loads the models and prepares the device on another thread. A failure shows when a stage meets it.
    pub fn warm(&self) -> Warming {
        let (tools, progress) = (self.clone(), Progress::default());
        let cancellation = progress.clone();
        let warm = move || {
            let networks = [tools.segmenter()?.networks(), tools.completer()?.networks()].concat();
            let engine = Engine::new(tools.device)?;
            networks.iter().try_for_each(|network| Ok::<_, CaseError>(engine.warm(network, &progress)?))
        };
        Warming(cancellation, Some(std::thread::spawn(move || drop(warm()))))
    }

    pub fn was_chosen(&self, role: Role) -> bool {
        self.chosen[role as usize]
    }

    pub fn model_name(&self, role: Role) -> &str {
        let model = match role {
            Role::Segmentation => self.segmenter.get().map(|segmenter| &segmenter.model),
            Role::Completion => self.completer.get().map(|completer| &completer.model),
        };
        model.map_or(Self::DEFAULTS[role as usize], |model| &model.manifest.name)
    }

    pub fn engine(&self) -> Result<&Engine, RunError> {
        loaded(&self.engine, || Engine::new(self.device))
    }

    /// What the networks run on, once that is known.
    pub fn engine_description(&self) -> Option<String> {
        self.engine.get().map(Engine::description)
    }

    pub fn segmenter(&self) -> Result<&Segmenter, CaseError> {
        Ok(loaded(&self.segmenter, || {
            Segmenter::load(Model::open(Self::DEFAULTS[Role::Segmentation as usize].as_ref())?)
        })?)
    }

    pub fn completer(&self) -> Result<&Completer, CaseError> {
        Ok(loaded(&self.completer, || {
            Completer::load(Model::open(Self::DEFAULTS[Role::Completion as usize].as_ref())?)
        })?)
    }
}
