//! What is remembered of a GPU from one start to the next. Losing any of it only costs a new trial.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::Kernel;

fn folder() -> Option<PathBuf> {
    let folder = crate::io::user_folders()?.cache_dir().to_owned();
    fs::create_dir_all(&folder).ok().map(|()| folder)
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// Names the device, its driver and these kernels. What was found for another is void.
    system: String,
    /// Whether it beat the CPU, once they have raced.
    pub is_faster: Option<bool>,
    /// By a network's digest, the kernels that gave the CPU's answer.
    pub accepted: BTreeMap<u64, Vec<Kernel>>,
    /// By the form of a convolution.
    pub fastest: BTreeMap<String, Kernel>,
}

impl Record {
    const FILE: &str = "kernels.json";

    pub fn of(adapter: &wgpu::AdapterInfo) -> Self {
        let wgpu::AdapterInfo { name, driver, driver_info, backend, .. } = adapter;
        let system = format!("{name}, {driver} {driver_info}, {backend}, Calvaria {}", env!("CARGO_PKG_VERSION"));
        Self::read().filter(|kept| kept.system == system).unwrap_or(Self { system, ..Self::default() })
    }

    fn read() -> Option<Self> {
        serde_json::from_slice(&fs::read(folder()?.join(Self::FILE)).ok()?).ok()
    }

    pub fn save(&self) -> Option<()> {
        let bytes = serde_json::to_vec_pretty(self).ok()?;
        let path = folder()?.join(Self::FILE);
        crate::io::write_atomically(&path, &tempfile::Builder::new(), |file| file.write_all(&bytes)).ok()
    }
}

/// A locked file that exists while a driver starts or compiles. One whose lock is free was left by a crash.
pub struct Watch {
    _file: Option<NamedTempFile>,
}

impl Watch {
    const EXTENSION: &str = "watch";

    pub fn start() -> Self {
        let suffix = format!(".{}", Self::EXTENSION);
        let file = folder().and_then(|folder| tempfile::Builder::new().suffix(&suffix).tempfile_in(folder).ok());
        Self { _file: file.filter(|file| file.as_file().lock().is_ok()) }
    }

    fn left_by_crashes() -> impl Iterator<Item = PathBuf> {
        let files = folder().into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let watches = files.filter(|path| path.extension().is_some_and(|extension| extension == Self::EXTENSION));
        watches.filter(|path| File::open(path).is_ok_and(|file| file.try_lock().is_ok()))
    }

    pub fn saw_a_crash() -> bool {
        Self::left_by_crashes().next().is_some()
    }

    pub fn forget_crashes() {
        Self::left_by_crashes().for_each(|path| drop(fs::remove_file(path)));
    }
}
