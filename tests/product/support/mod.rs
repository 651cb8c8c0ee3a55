//! Heads and helpers that many tests share.

pub mod onnx;
pub mod patient;
pub mod phantom;
pub mod series;

use std::path::Path;
use std::sync::LazyLock;

use calvaria::case::{Case, Tools};
use calvaria::io::{self, Head, ReadOptions, Scan, ScanError, Voxels};

use calvaria::nn::{Device, Engine, Kernel, Network, Request};
use calvaria::progress::Progress;
use calvaria::volume::{Field, Grid, Volume};

pub fn quiet() -> Progress {
    Progress::default()
}

pub static CPU: LazyLock<Tools> = LazyLock::new(|| {
    let mut tools = Tools::default();
    tools.set_device(Device::Cpu);
    tools
});

/// A network's outputs from the CPU, which has no kernel, and from each of the GPU's kernels.
pub fn on_every_executor(network: &Network, inputs: &[Volume<f32>]) -> Vec<(Option<Kernel>, Vec<Volume<f32>>)> {
    let gpus = Engine::new(Device::Gpu).unwrap().by_kernel().into_iter().map(|(kernel, engine)| (Some(kernel), engine));
    let run = |(kernel, engine): (Option<Kernel>, Engine)| {
        let outputs = engine.run(network, Request::new(inputs, "", &quiet())).unwrap();
        assert_eq!(engine.uses_gpu(), kernel.is_some(), "{kernel:?}: {}", engine.description());
        (kernel, outputs)
    };
    [(None, Engine::new(Device::Cpu).unwrap())].into_iter().chain(gpus).map(run).collect()
}

/// The demo head, designed with the default settings. Its defect is on the left.
pub static DEMO: LazyLock<Case> = LazyLock::new(|| {
    let mut case = Case::new(Head::of(&io::demo().unwrap()).unwrap());
    case.update_parts(&CPU, &quiet()).unwrap();
    case
});

pub fn skull_of(case: &Case) -> &Field {
    &case.skull().unwrap().segmentation.skull.field
}

/// The demo's skull with its right half mirrored over the defect. The demo's midplane is x = 0.
pub static INTACT: LazyLock<Field> = LazyLock::new(|| {
    let bone = skull_of(&DEMO).sampler(Field::OUTSIDE_MM);
    Volume::from_fn(skull_of(&DEMO).grid, |at| bone([-at.x.abs(), at.y, at.z].into()))
});

pub fn case_of(volume: Volume<i16>) -> Case {
    let view = volume.grid;
    Case::new(
        Head::of(&Scan { voxels: Voxels::Whole(volume), view, identity: Default::default(), findings: Vec::new() })
            .unwrap(),
    )
}

/// A case of the solid's mask on `grid`.
pub fn mask_case(skull: &Field, grid: Grid) -> Case {
    case_of(skull.mask_on(grid).map(i16::from))
}

pub fn dice(a: &Volume<u8>, b: &Volume<u8>) -> f32 {
    let count = |volume: &Volume<u8>| volume.values.iter().filter(|&&value| value != 0).count() as f32;
    2.0 * count(&a.zip(b, u8::min)) / (count(a) + count(b))
}

pub fn read(path: &Path) -> Result<Scan, ScanError> {
    io::read(path, &ReadOptions::default(), &quiet())
}

/// The sentence with which a path is refused for planning.
pub fn refusal(path: &Path) -> String {
    read(path).and_then(|scan| Head::of(&scan)).map(drop).unwrap_err().to_string()
}

/// Seeded copies of `bytes` that are cut short, or have a few bytes changed, mostly within the first `header` bytes.
pub fn damaged(bytes: &[u8], header: usize, count: u64) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(move |seed| {
        let (mut random, mut copy) = (fastrand::Rng::with_seed(seed), bytes.to_vec());
        let reach = if seed % 5 == 0 { bytes.len() } else { header.min(bytes.len()) };
        match seed % 3 {
            0 => copy.truncate(random.usize(..reach)),
            _ => (0..random.usize(1..4)).for_each(|_| copy[random.usize(..reach)] ^= random.u8(1..)),
        }
        copy
    })
}

#[track_caller]
pub fn assert_near(value: f32, expected: f32, tolerance: f32) {
    assert!((value - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

#[track_caller]
pub fn assert_says(message: impl ToString, words: &str) {
    let message = message.to_string();
    assert!(message.contains(words), "{message:?} does not say {words:?}");
}
