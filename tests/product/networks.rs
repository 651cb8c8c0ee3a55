//! Whole bundled networks, and model folders.

use std::path::{Path, PathBuf};

use calvaria::case::Tools;
use calvaria::complete::chart::{self, Vault};
use calvaria::complete::{Pose, Rim, coarse_inputs, fine_inputs, rim_inputs};
use calvaria::nn::{Kernel, Model, Network, Request};
use calvaria::volume::{Grid, Point, Vector, Volume};
use serde_json::Value;

use crate::support::{CPU, assert_near, assert_says, damaged, on_every_executor, quiet};

pub fn models() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/models")
}

/// Written by `python -m training.record`.
fn recorded(part: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../data/recorded.json")).unwrap()[part].take()
}

/// The same waves as the recording's.
pub fn waves(channels: usize, size: [usize; 3]) -> Vec<Volume<f32>> {
    let wave = |c: usize, [x, y, z]: [usize; 3]| {
        1.0 + (0.31 * x as f32 + 0.17 * y as f32 + c as f32).sin() * (0.23 * z as f32 - 0.11 * y as f32).cos()
    };
    (0..channels).map(|channel| Volume::from_voxels(Grid::centred(size, 1.0), |voxel| wave(channel, voxel))).collect()
}

#[track_caller]
fn assert_matches(volumes: &[Volume<f32>], recording: &Value, tolerance: f32) {
    let expected: Vec<f32> = serde_json::from_value(recording["values"].clone()).unwrap();
    let values: Vec<f32> = volumes
        .iter()
        .flat_map(|volume| volume.values.iter().copied())
        .step_by(recording["every"].as_u64().unwrap() as usize)
        .collect();
    assert_eq!(values.len(), expected.len());
    values
        .iter()
        .zip(expected)
        .for_each(|(&value, expected)| assert_near(value, expected, tolerance * (1.0 + expected.abs())));
}

#[test]
fn every_bundled_network_agrees_with_onnx_runtime_on_every_executor() {
    let recordings = recorded("networks");
    for name in Model::bundled_names() {
        let files = std::fs::read_dir(models().join(name))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        for file in files.filter(|file| file.ends_with(".onnx") && file != "shape.onnx") {
            let (network, recording) = (
                Network::from_onnx(&std::fs::read(models().join(name).join(&file)).unwrap(), None).unwrap(),
                &recordings[format!("{name}/{file}")],
            );
            let inputs = waves(network.input_channels(), serde_json::from_value(recording["size"].clone()).unwrap());
            for (kernel, outputs) in on_every_executor(&network, &inputs) {
                // 16-bit rounding scales with a network's largest values.
                let largest = outputs.iter().flat_map(|output| &output.values).fold(0.0, |most, v| v.abs().max(most));
                assert_matches(&outputs, recording, if kernel == Some(Kernel::Matrix) { 1e-2 * largest } else { 2e-3 });
            }
        }
    }
}

#[test]
fn skipping_unwanted_voxels_leaves_the_wanted_ones_as_they_were() {
    for file in ["lean/network.onnx", "cutcnn-3d/network.onnx"] {
        let (network, inputs) =
            (Network::from_onnx(&std::fs::read(models().join(file)).unwrap(), None).unwrap(), waves(1, [96, 56, 72]));
        let cells = Volume::from_voxels(inputs[0].grid.coarsened([Request::CELL; 3]), |[x, y, z]| {
            u8::from([[0, 0, 0], [11, 7, 9], [23, 2, 17]].contains(&[x, y, z]))
        });
        let [all, some] = [None, Some(&cells)].map(|wanted| {
            CPU.engine().unwrap().run(&network, Request { wanted, ..Request::new(&inputs, "", &quiet()) }).unwrap()
        });
        for voxel in inputs[0].grid.all().voxels().filter(|voxel| cells[voxel.map(|i| i / Request::CELL)] == 1) {
            assert_near(some[1][voxel], all[1][voxel], 2e-3);
        }
        assert_ne!(all, some, "nothing was skipped");
    }
}

#[test]
fn training_and_the_product_make_the_same_inputs_from_one_phantom() {
    let recordings = recorded("inputs");
    let shell = |at: Point| {
        (((at - Point::new(3.0, 0.0, 0.0)).norm() - 70.0).abs() - 3.0)
            .max(18.0 - (at - Point::new(50.0, 0.0, 50.0)).norm())
    };
    let (skull, pose) = (
        Volume::from_fn(Grid::centred([170; 3], 1.0), shell),
        Pose { lps_from_atlas: nalgebra::Affine3::identity(), scale: 1.0, misfit: 0.0 },
    );
    assert_matches(
        &coarse_inputs(&skull, &pose, &Volume::filled(Grid::centred([64; 3], 2.5), 0.25))
            .map(|volume| volume.map(|root| root * root)),
        &recordings["coarse"],
        0.09,
    );

    let vault = Vault { outer: chart::from_fn(|ray| 73.0 + 3.0 * ray.x), thickness: chart::from_fn(|ray| 6.0 + ray.y) };
    let centred = Grid::centred([40; 3], 1.0);
    let zone =
        Volume::from_fn(Grid { origin: centred.origin + Vector::new(45.0, 5.0, 45.0), ..centred }, |at| at.z / 300.0);
    assert_matches(&fine_inputs(&skull, &pose, &vault, &zone), &recordings["fine"], 0.06);

    let hu = Volume { grid: Grid::centred([6, 1, 1], 1.0), values: vec![-3000, -1000, 0, 700, 3000, 9000] };
    assert_matches(&[CPU.segmenter().unwrap().input(&hu)], &recordings["segment"], 1e-6);
}

#[test]
fn training_and_the_product_continue_a_lopsided_vault_alike() {
    let recordings = recorded("inputs");
    let surface = &CPU.completer().unwrap().surface;
    let mean = surface.mean();
    let towards_hole = |ray: Vector| 0.8 * ray.x + 0.6 * ray.z;
    let hole = chart::from_fn(|ray| f32::from(towards_hole(ray) > 0.88));
    let measure = |mean: &chart::Chart, departure: fn(Vector) -> f32| {
        let has_wall = |ray: Vector| ray.z > -0.5 && towards_hole(ray) < 0.9;
        chart::from_fn(|ray| if has_wall(ray) { departure(ray) } else { f32::NAN }).zip(mean, |own, mean| own + mean)
    };
    let measured = Vault {
        outer: measure(&mean.outer, |ray| 3.0 * (3.0 * ray.y + ray.x).sin() + 2.0 * ray.x),
        thickness: measure(&mean.thickness, |ray| (4.0 * ray.z + 2.0 * ray.x).cos()),
    };
    assert_matches(&rim_inputs(&measured, &hole, &mean), &recordings["rim"], 1e-3);

    let errors_mm = chart::from_fn(|ray| (3.0 * (towards_hole(ray) - 0.8)).max(0.0));
    let rim = Rim { vault: measured, errors_mm: Vault { outer: errors_mm.clone(), thickness: errors_mm }, hole };
    let span = surface.span(&rim).unwrap();
    let in_hole = [span.vault.outer, span.vault.thickness].map(|chart| chart.zip(&rim.hole, |mm, hole| mm * hole));
    // That is 0.08 mm of the radius.
    assert_matches(&in_hole, &recordings["proposal"], 1e-3);
    let middle = chart::from_fn(|ray| f32::from(towards_hole(ray) > 0.92));
    assert_matches(&[span.band_mm.zip(&middle, |mm, middle| mm * middle)], &recordings["band"], 0.03);
}

#[test]
fn a_models_folder_loads_and_each_fault_in_it_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let load = || Tools::default().set_model(folder.path());
    assert_says(Tools::default().set_model("leen".as_ref()).unwrap_err(), "There is no model leen");
    assert_says(load().unwrap_err(), "model.toml cannot be read");
    std::fs::copy(models().join("lean/model.toml"), folder.path().join("model.toml")).unwrap();
    assert_says(load().unwrap_err(), "network.onnx cannot be read");
    let network = std::fs::read(models().join("lean/network.onnx")).unwrap();
    std::fs::write(folder.path().join("network.onnx"), &network[..network.len() / 2]).unwrap();
    assert_says(load().unwrap_err(), "truncated");
    std::fs::copy(models().join("vault/fine.onnx"), folder.path().join("network.onnx")).unwrap();
    assert_says(load().unwrap_err(), "1 channels in and 3 out");
    std::fs::write(folder.path().join("network.onnx"), network).unwrap();
    assert_eq!(load().unwrap(), calvaria::nn::Role::Segmentation);
}

#[test]
fn damaged_networks_run_or_are_refused_and_never_panic() {
    let (bytes, mut refused) = (std::fs::read(models().join("bayat/upsampler.onnx")).unwrap(), 0);
    for copy in damaged(&bytes, 7000, 400) {
        let run = |network: Network| {
            CPU.engine().unwrap().run(&network, Request::new(&waves(2, [8, 8, 2]), "", &quiet())).ok()
        };
        refused += usize::from(Network::from_onnx(&copy, None).ok().and_then(run).is_none());
    }
    assert!(refused >= 134, "only {refused} were refused, fewer than were cut short");
}

#[test]
fn a_length_beyond_the_end_of_a_network_file_is_refused() {
    let varint = |number: u64| (0..9).map(move |digit| (number >> (7 * digit)) as u8 & 127 | u8::from(digit < 8) << 7);
    // A graph of 2⁶² bytes, and in it a name, an unknown field or a tensor's data of 2⁶⁰.
    for tags in [&[0x12][..], &[0x7a], &[0x2a, 0x4a]] {
        let mut bytes: Vec<u8> = [0x3a].into_iter().chain(varint(1 << 62)).collect();
        for (depth, &tag) in tags.iter().enumerate() {
            bytes.extend([tag].into_iter().chain(varint(1 << (60 - depth))));
        }
        assert_says(Network::from_onnx(&bytes, None).unwrap_err(), "truncated");
    }
}
