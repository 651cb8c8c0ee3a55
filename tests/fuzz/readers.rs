//! Gives libFuzzer's inputs to the reader of one kind of file. `scripts/fuzz` builds and runs it.

#![no_main]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use calvaria::case::{Case, EXTENSION};
use calvaria::io::{self, Head, ReadOptions};
use calvaria::nn::Network;
use calvaria::progress::Progress;

/// Where each input is written. Its extension says which reader gets it.
static FILE: LazyLock<PathBuf> = LazyLock::new(|| std::env::var_os("FUZZ_FILE").expect("scripts/fuzz sets it").into());

/// The input is a case's CBOR, since hardly any change to a whole file would pass its checksum.
fn write_case(path: &Path, cbor: &[u8]) -> std::io::Result<()> {
    let mut file = std::fs::File::create(path)?;
    writeln!(file, "Calvaria case 2")?;
    flate2::write::GzEncoder::new(file, flate2::Compression::none()).write_all(cbor)
}

fn read(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let extension = path.extension().and_then(|extension| extension.to_str());
    if extension == Some(EXTENSION) { write_case(path, bytes) } else { std::fs::write(path, bytes) }?;
    match extension {
        Some(EXTENSION) => drop(Case::open(path)),
        Some("json") => drop(io::markups::read(path)),
        Some("onnx") => drop(Network::from_onnx(bytes, None).map(|network| network.output_size([16; 3]))),
        _ => drop(io::read(path, &ReadOptions::default(), &Progress::default()).and_then(|scan| Head::of(&scan))),
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(
    // libFuzzer's hook would also report the panics of decoders that the product catches.
    init: drop(std::panic::take_hook()),
    |bytes: &[u8]| read(&FILE, bytes).expect("the input can be written")
);
