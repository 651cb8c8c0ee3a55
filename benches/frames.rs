//! Times each thing that a user waits for in the window, and its frames meanwhile: `cargo bench --bench frames -- SCAN`.
//!
//! A frame's time is that of the window's own thread. The graphics device draws it afterwards.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use calvaria::app::{Action, App, Environment, Question, Source, Store};
use eframe::egui::vec2;
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;

type Window = Harness<'static, App>;

fn time(window: &mut Window, name: &str, act: impl FnOnce(&mut Window)) {
    let (start, mut frames) = (Instant::now(), Vec::new());
    act(window);
    while frames.len() < 3 || window.state().is_working() {
        let frame = Instant::now();
        window.step();
        frames.push(frame.elapsed());
        std::thread::sleep(Duration::from_millis(4));
    }
    frames.sort();
    let (median, longest) = (frames[frames.len() / 2], frames[frames.len() - 1]);
    println!("{name:15} {:8.2?}; frames: median {median:.1?}, longest {longest:.1?}", start.elapsed());
    // The autosave is not waited for, and must not slow the next step.
    while window.state().is_busy() {
        std::thread::sleep(Duration::from_millis(50));
        window.step();
    }
    window.run_steps(3);
}

fn click(window: &mut Window, label: &str) {
    time(window, label, |window| window.get_by_label(label).click_accesskit());
}

fn main() -> anyhow::Result<()> {
    let scan = PathBuf::from(std::env::args().skip(1).find(|word| !word.starts_with('-')).context("Name a scan.")?);
    let home = tempfile::tempdir()?;
    let (folder, saved) = (home.path().to_owned(), home.path().join("case.calvaria"));
    let (store, case) = (Store::new(folder.join("store")), saved.clone());
    let chooser = move |question: &Question| {
        Some(if matches!(question, Question::SaveCase(_)) { case.clone() } else { folder.clone() })
    };
    let environment = Environment {
        tools: Default::default(),
        reading: Default::default(),
        store,
        chooser: Arc::new(chooser),
        launcher: Arc::new(|_| Ok(())),
    };
    let (start, _warming) = (Instant::now(), environment.tools.warm());
    let build = |creation: &mut eframe::CreationContext| {
        App::new(creation, environment).expect("the harness has a graphics device")
    };
    let window = &mut Harness::builder().with_size([1440.0, 900.0]).wgpu().build_eframe(build);
    println!("{:15} {:8.2?}", "Start", start.elapsed());

    time(window, "Open", |window| window.state_mut().act(Action::Open(Source::Path(scan))));
    click(window, "Segment");
    window.get_by_label("Not bone").click_accesskit();
    window.run_steps(3);
    let middle = window.get_by_label("3D view").rect().center() - vec2(0.0, 60.0);
    time(window, "A stroke", |window| {
        window.hover_at(middle);
        window.drag_at(middle);
        window.hover_at(middle + vec2(25.0, 0.0));
        window.drop_at(middle + vec2(25.0, 0.0));
    });
    ["Undo", "Design implant", "PMMA", "Export STL"].into_iter().for_each(|label| click(window, label));
    time(window, "Save", |window| window.state_mut().act(Action::Save { ask: false, then: None }));
    time(window, "Reopen", |window| window.state_mut().act(Action::Open(Source::Path(saved))));
    Ok(())
}
