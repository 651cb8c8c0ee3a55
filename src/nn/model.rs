//! A model is a folder: `model.toml` and its ONNX files. The bundled ones are compiled in.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Array, Network, NetworkError, onnx};

macro_rules! bundle {
    ($($model:literal: [$($file:literal),*]),* $(,)?) => {
        &[$(($model, &[$(($file, include_bytes!(concat!("../../assets/models/", $model, "/", $file)))),*])),*]
    };
}

type Files = &'static [(&'static str, &'static [u8])];

const BUNDLED: &[(&str, Files)] = bundle! {
    "lean": ["model.toml", "network.onnx"],
    "cutcnn-multiview": ["model.toml", "axial.onnx", "coronal.onnx", "sagittal.onnx"],
    "cutcnn-3d": ["model.toml", "network.onnx"],
    "bayat": ["model.toml", "shape.onnx", "coarse.onnx", "upsampler.onnx"],
    "vault": ["model.toml", "coarse.onnx", "rim.onnx", "shape.onnx", "fine.onnx"],
};

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("There is no model {0}: give a model's folder, or one of {names}.", names = Model::bundled_names().collect::<Vec<_>>().join(", "))]
    Unknown(String),
    #[error("The model's file {} cannot be read: {}.", .0.display(), .1.kind())]
    File(PathBuf, std::io::Error),
    #[error("The model's file {} cannot be used: {}.", .0.display(), .1)]
    Network(PathBuf, NetworkError),
    #[error("The model {name} cannot be used: {cause}.")]
    Invalid { name: String, cause: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Segmentation,
    Completion,
}

/// What every `model.toml` states. Each method reads its own settings from the same file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub role: Role,
    pub method: String,
    pub provenance: String,
    pub licence: String,
}

#[derive(Debug, Clone)]
pub struct Model {
    pub manifest: Manifest,
    folder: PathBuf,
    bundled: Option<Files>,
}

impl Model {
    pub fn bundled_names() -> impl Iterator<Item = &'static str> {
        BUNDLED.iter().map(|model| model.0)
    }

    /// A bundled model by its name, or else a folder.
    pub fn open(name_or_folder: &Path) -> Result<Self, ModelError> {
        let bundled = BUNDLED.iter().find(|model| name_or_folder.as_os_str() == model.0).map(|model| model.1);
        if bundled.is_none() && !name_or_folder.is_dir() {
            return Err(ModelError::Unknown(name_or_folder.display().to_string()));
        }
        Ok(Self { manifest: settings(name_or_folder, bundled)?, folder: name_or_folder.into(), bundled })
    }

    pub fn invalid(&self, cause: impl Into<String>) -> ModelError {
        ModelError::Invalid { name: self.folder.display().to_string(), cause: cause.into() }
    }

    pub fn settings<T: serde::de::DeserializeOwned>(&self) -> Result<T, ModelError> {
        settings(&self.folder, self.bundled)
    }

    fn parse<T>(
        &self,
        file: &str,
        parse: impl Fn(&[u8], Option<&Path>) -> Result<T, NetworkError>,
    ) -> Result<T, ModelError> {
        parse(&read(&self.folder, self.bundled, file)?, Some(&self.folder))
            .map_err(|error| ModelError::Network(self.folder.join(file), error))
    }

    /// A network that must have two or three `dimensions`, and these numbers of input and output channels.
    ///
    /// Every method reads logits, so a softmax at the end is left off.
    pub fn network(&self, file: &str, dimensions: usize, channels: [usize; 2]) -> Result<Network, ModelError> {
        let network = self.parse(file, Network::from_onnx)?.without_last_softmax();
        let fits = network.is_planar() == (dimensions == 2)
            && [network.input_channels(), network.output_channels()] == channels;
        fits.then_some(network).ok_or_else(|| {
            self.invalid(format!(
                "{file} must be {dimensions}D, with {} channels in and {} out",
                channels[0], channels[1]
            ))
        })
    }

    pub fn arrays(&self, file: &str) -> Result<HashMap<String, Array>, ModelError> {
        self.parse(file, onnx::arrays)
    }
}

fn read(folder: &Path, bundled: Option<Files>, file: &str) -> Result<Cow<'static, [u8]>, ModelError> {
    let bytes = match bundled {
        Some(files) => files
            .iter()
            .find(|known| known.0 == file)
            .map(|known| known.1.into())
            .ok_or(std::io::ErrorKind::NotFound.into()),
        None => std::fs::read(folder.join(file)).map(Cow::Owned),
    };
    bytes.map_err(|error| ModelError::File(folder.join(file), error))
}

fn settings<T: serde::de::DeserializeOwned>(folder: &Path, bundled: Option<Files>) -> Result<T, ModelError> {
    let invalid = |error: toml::de::Error| ModelError::Invalid {
        name: folder.display().to_string(),
        cause: format!("in model.toml, {}", error.message()),
    };
    toml::from_slice(&read(folder, bundled, "model.toml")?).map_err(invalid)
}
