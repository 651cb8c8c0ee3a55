//! Times the window's frames while its jobs run: `cargo bench --bench frames -- SCAN`.
//!
//! A frame's time is that of the window's own thread. The graphics device draws it afterwards.

use std::sync::Arc;
use std::time::{Duration, Instant};

use calvaria::app::{App, Environment, Store};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;

fn main() -> anyhow::Result<()> {
    let scan = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let (scan, home) = (scan.ok_or_else(|| anyhow::anyhow!("Name a scan."))?, tempfile::tempdir()?);
    let environment = Environment {
        tools: Default::default(),
        reading: Default::default(),
        store: Store::new(home.path().into()),
        chooser: Arc::new(move |_| Some(scan.clone().into())),
    };
    let build = |creation: &mut eframe::CreationContext| {
        App::new(creation, environment).expect("the harness has a graphics device")
    };
    let mut harness = Harness::builder().with_size([1440.0, 900.0]).wgpu().build_eframe(build);
    for label in ["Open file", "Open series", "Segment", "Design implant", "PMMA"] {
        let Some(button) = harness.query_by_label(label) else { continue };
        button.click_accesskit();
        let (start, mut frames) = (Instant::now(), Vec::new());
        while frames.len() < 3 || harness.state().is_busy() {
            let frame = Instant::now();
            harness.step();
            frames.push(frame.elapsed());
            std::thread::sleep(Duration::from_millis(16));
        }
        frames.sort();
        let (median, longest) = (frames[frames.len() / 2], frames[frames.len() - 1]);
        println!(
            "{label:15} {:.1?} with its autosave; frames: median {median:.1?}, longest {longest:.1?}",
            start.elapsed()
        );
        harness.run_steps(3);
    }
    Ok(())
}
