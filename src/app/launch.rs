//! Opens the native window.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use eframe::egui;
use eframe::egui_wgpu::WgpuSetupCreateNew;

use super::{Action, App, Environment, Source, Store, dialogs};
use crate::case::Tools;
use crate::io::ReadOptions;

/// The graphics back ends in the order in which they are tried, each with whether it must be a software renderer.
const BACK_ENDS: [(wgpu::Backends, bool); 4] = [
    (wgpu::Backends::PRIMARY.union(wgpu::Backends::GL), false),
    (wgpu::Backends::DX12.union(wgpu::Backends::GL), false),
    (wgpu::Backends::PRIMARY, true),
    (wgpu::Backends::GL, true),
];

fn setup(attempt: usize) -> WgpuSetupCreateNew {
    let (mut setup, (backends, software)) =
        (WgpuSetupCreateNew::without_display_handle(), BACK_ENDS[attempt % BACK_ENDS.len()]);
    setup.instance_descriptor.backends = wgpu::Backends::from_env().unwrap_or(backends);
    if software {
        setup.native_adapter_selector = Some(Arc::new(|adapters, _| {
            adapters
                .iter()
                .find(|adapter| adapter.get_info().device_type == wgpu::DeviceType::Cpu)
                .cloned()
                .ok_or("there is no software renderer".into())
        }));
    }
    setup
}

pub fn run(path: Option<PathBuf>, demo: bool, reading: ReadOptions, tools: Tools) -> anyhow::Result<()> {
    let has_display = !cfg!(target_os = "linux")
        || ["DISPLAY", "WAYLAND_DISPLAY"]
            .iter()
            .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    ensure!(has_display, "There is no display for the window: use `calvaria plan SCAN -o FOLDER`, which needs none.");
    let (store, _warming) = (Store::of_user()?, tools.warm());
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("calvaria")
        .with_inner_size([1440.0, 900.0])
        .with_min_inner_size([1240.0, 640.0]);
    let mut options = eframe::NativeOptions {
        viewport: viewport.with_icon(eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon.png"))?),
        ..Default::default()
    };
    options.wgpu_options.wgpu_setup = setup(store.starting()).into();
    let create: eframe::AppCreator = Box::new(move |creation| {
        let launcher = Arc::new(|path: &Path| open::that_detached(path));
        let mut app =
            App::new(creation, Environment { tools, reading, store, chooser: Arc::new(dialogs::native), launcher })?;
        path.map(Source::Path)
            .or(demo.then_some(Source::Demo))
            .into_iter()
            .for_each(|source| app.act(Action::Open(source)));
        Ok(Box::new(app))
    });
    let failed = |error| {
        anyhow!(
            "The window cannot open ({error}): start again to try another graphics back end, or use `calvaria plan`, which needs none."
        )
    };
    eframe::run_native("Calvaria", options, create).map_err(failed)
}
