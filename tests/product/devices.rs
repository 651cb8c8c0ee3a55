//! The choice between a GPU and the CPU, and what a GPU must not do.

use calvaria::nn::{Device, Engine, Kernel, Network, Request};
use calvaria::volume::{Grid, Volume};
#[cfg(target_os = "linux")]
use serde_json::{Value, json};

use crate::networks::{models, waves};
use crate::support::onnx::Graph;
use crate::support::{assert_near, assert_says, quiet};

/// A user's cache folder, in which the program is started again and again.
#[cfg(target_os = "linux")]
struct Machine(tempfile::TempDir);

#[cfg(target_os = "linux")]
impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("in"), vec![0; 2 * 8 * 8 * 4]).unwrap();
        Self(folder)
    }

    fn cached(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join("calvaria").join(name)
    }

    /// What a small network ran on.
    fn run(&self, device: &str) -> String {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_calvaria"));
        command.current_dir(&self.0).env("XDG_CACHE_HOME", self.0.path());
        command.args(["--device", device, "probe", "network"]).arg(models().join("bayat/upsampler.onnx"));
        let output = command.args(["in", "out", "8", "8", "1"]).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["engine"].as_str().unwrap().into()
    }

    fn record(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.cached("kernels.json")).unwrap()).unwrap()
    }

    fn change_record(&self, change: impl FnOnce(&mut Value)) -> Value {
        let mut record = self.record();
        change(&mut record);
        std::fs::write(self.cached("kernels.json"), record.to_string()).unwrap();
        record
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_gpus_trial_found_is_kept_and_obeyed_unless_it_is_another_drivers() {
    const AUTO: &str = "auto-or-emulated";
    let machine = Machine::new();
    machine.run(AUTO);
    let first = machine.record();
    assert!(first["is_faster"].is_boolean() && first["fastest"].as_object().unwrap().len() >= 5, "{first}");

    let changed = machine.change_record(|record| {
        record["is_faster"] = true.into();
        record["fastest"].as_object_mut().unwrap().values_mut().for_each(|kernel| *kernel = "direct".into());
    });
    assert!(machine.run(AUTO).starts_with("GPU"));
    assert_eq!(machine.record(), changed);

    machine.change_record(|record| record["is_faster"] = false.into());
    assert_says(machine.run(AUTO), "faster than the GPU");
    assert!(machine.run("gpu").starts_with("GPU"));

    let reject_all = |record: &mut Value| {
        record["accepted"].as_object_mut().unwrap().values_mut().for_each(|kernels| *kernels = json!([]))
    };
    machine.change_record(reject_all);
    assert_says(machine.run("gpu"), "its results differ from the CPU's");
    machine.change_record(|record| record["system"] = "another driver".into());
    assert!(machine.run("gpu").starts_with("GPU"));
    assert_eq!(machine.record()["accepted"], first["accepted"]);

    std::fs::write(machine.cached("left.watch"), "").unwrap();
    assert_says(machine.run("auto"), "an earlier start ended in the GPU's driver");
    assert!(machine.run("gpu").starts_with("GPU"));
    assert!(!machine.run("auto").contains("earlier start"));
}

/// Multiplies one channel by each weight in turn, with a ReLU after each.
fn chain(weights: &[f32], width: usize) -> Network {
    let mut graph = Graph::new(1, 2);
    let mut tensor = "x".to_string();
    for (layer, &weight) in weights.iter().enumerate() {
        let [inputs, outputs] = [layer, layer + 1].map(|end| if end == 0 || end == weights.len() { 1 } else { width });
        let weights = graph.constant(&[outputs, inputs, 1, 1], &vec![weight / inputs as f32; outputs * inputs]);
        let product = graph.node("Conv", &[&tensor, &weights], Vec::new());
        tensor = graph.node("Relu", &[&product], Vec::new());
    }
    Network::from_onnx(&graph.bytes(), None).unwrap()
}

fn last_output(engine: &Engine, network: &Network, size: [usize; 3], input: f32) -> f32 {
    let inputs = [Volume::filled(Grid::centred(size, 1.0), input)];
    *engine.run(network, Request::new(&inputs, "", &quiet())).unwrap()[0].values.last().unwrap()
}

#[test]
#[ignore = "needs Mesa 26's cooperative matrices, which scripts/test installs"]
fn a_value_too_large_for_16_bits_hands_the_work_to_the_cpu() {
    let engines = Engine::new(Device::Gpu).unwrap().by_kernel();
    let (_, engine) = engines.into_iter().find(|(kernel, _)| *kernel == Kernel::Matrix).unwrap();
    let network = chain(&[-1.0, 1e-3], 16);
    assert_near(last_output(&engine, &network, [8, 8, 1], -1e4), 10.0, 0.05);
    assert!(engine.uses_gpu());
    assert_near(last_output(&engine, &network, [8, 8, 1], -1e5), 100.0, 0.01);
    assert_says(engine.description(), "too large for 16 bits");
}

#[test]
#[ignore = "needs Mesa 26's cooperative matrices, which scripts/test installs"]
fn a_kernel_that_gives_another_answer_than_the_cpu_is_not_used() {
    // The first weight is zero in 16 bits.
    let network = chain(&[1e-9, 1e4, 1e4], 16);
    let engine = Engine::new(Device::Gpu).unwrap();
    let (_, in_halves) = engine.by_kernel().into_iter().find(|(kernel, _)| *kernel == Kernel::Matrix).unwrap();
    assert_eq!(last_output(&in_halves, &network, [8, 8, 1], 1.0), 0.0);
    assert_near(last_output(&engine, &network, [8, 8, 1], 1.0), 0.1, 1e-4);
    assert_eq!(engine.accepted_kernels(&network), [Kernel::Direct, Kernel::Tiled]);
}

#[test]
fn a_gpu_skips_unwanted_voxels_and_leaves_the_wanted_ones_as_they_were() {
    let network = Network::from_onnx(&std::fs::read(models().join("lean/network.onnx")).unwrap(), None).unwrap();
    let inputs = waves(1, [80, 48, 16]);
    let is_wanted = |cell: [usize; 3]| [[0, 0, 0], [7, 3, 2], [19, 11, 3]].contains(&cell);
    let cells = Volume::from_voxels(inputs[0].grid.coarsened([Request::CELL; 3]), |cell| u8::from(is_wanted(cell)));
    for (kernel, engine) in Engine::new(Device::Gpu).unwrap().by_kernel() {
        let run = |wanted| engine.run(&network, Request { wanted, ..Request::new(&inputs, "", &quiet()) }).unwrap();
        let [all, some] = [None, Some(&cells)].map(run);
        for voxel in inputs[0].grid.all().voxels().filter(|voxel| is_wanted(voxel.map(|i| i / Request::CELL))) {
            assert_eq!(some[1][voxel], all[1][voxel], "{kernel:?} at {voxel:?}");
        }
        assert!(engine.uses_gpu() && all != some, "{kernel:?} skipped nothing");
    }
}

#[test]
fn jobs_on_new_threads_share_one_pool_of_the_gpus_memory() {
    let engine = Engine::new(Device::Gpu).unwrap();
    let network = chain(&[2.0, 3.0], 16);
    for _ in 0..3 {
        let job = || last_output(&engine, &network, [8, 8, 1], 1.0);
        assert_near(std::thread::scope(|scope| scope.spawn(job).join().unwrap()), 6.0, 0.01);
    }
    assert!(engine.uses_gpu());
    assert_eq!(engine.gpu_memory_pools(), 1);
}
