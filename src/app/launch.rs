//! Opens the native window, on the first graphics back end that works.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{anyhow, bail, ensure};
use eframe::egui;
use eframe::egui_wgpu::WgpuSetupCreateNew;
use wgpu::Backends;

use super::{Action, App, Environment, Source, Store, dialogs};
use crate::case::Tools;
use crate::io::ReadOptions;

#[derive(Clone, Copy)]
struct BackEnd {
    among: Backends,
    software_only: bool,
}

/// In the order in which they are tried. The first takes the best adapter of all, which is most often Vulkan's.
const BACK_ENDS: [BackEnd; 5] = [
    BackEnd { among: Backends::PRIMARY.union(Backends::GL), software_only: false },
    BackEnd { among: Backends::DX12, software_only: false },
    BackEnd { among: Backends::GL, software_only: false },
    BackEnd { among: Backends::VULKAN, software_only: false },
    BackEnd { among: Backends::PRIMARY, software_only: true },
];

impl BackEnd {
    fn setup(self) -> WgpuSetupCreateNew {
        let mut setup = WgpuSetupCreateNew::without_display_handle();
        setup.instance_descriptor.backends = Backends::from_env().unwrap_or(self.among);
        if self.software_only {
            setup.native_adapter_selector = Some(Arc::new(|adapters, _| {
                let software = adapters.iter().find(|adapter| adapter.get_info().device_type == wgpu::DeviceType::Cpu);
                software.cloned().ok_or("there is no software renderer".into())
            }));
        }
        setup
    }

    /// Returns when the window is closed.
    fn show(self, environment: Environment, source: Option<Source>) -> anyhow::Result<()> {
        let viewport = egui::ViewportBuilder::default()
            .with_app_id("calvaria")
            .with_inner_size([1440.0, 900.0])
            .with_min_inner_size([1240.0, 640.0])
            .with_icon(eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon.png"))?);
        let mut options = eframe::NativeOptions { viewport, ..Default::default() };
        options.wgpu_options.wgpu_setup = self.setup().into();
        let create: eframe::AppCreator = Box::new(move |creation| {
            let mut app = App::new(creation, environment)?;
            source.into_iter().for_each(|source| app.act(Action::Open(source)));
            Ok(Box::new(app))
        });
        // wgpu panics where a driver refuses a shader or a surface.
        let shown = catch_unwind(AssertUnwindSafe(|| eframe::run_native("Calvaria", options, create)));
        shown.map_err(|_| anyhow!("it stopped on a fault"))?.map_err(|error| anyhow!("{error}"))
    }
}

fn has_display() -> bool {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !cfg!(target_os = "linux") || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(is_set)
}

fn show_on_any(environment: &Environment, source: Option<Source>) -> anyhow::Result<()> {
    let store = &environment.store;
    let mut causes = Vec::new();
    for index in store.back_ends(BACK_ENDS.len()) {
        store.starting(index);
        let shown = BACK_ENDS[index].show(environment.clone(), source.clone());
        let was_starting = store.ended();
        match shown {
            Ok(()) => return Ok(()),
            Err(cause) if was_starting => causes.push(cause),
            Err(cause) => bail!("The window closed, because {cause}. The next start offers any unsaved work."),
        }
    }
    bail!("No graphics back end can open the window ({}): use `calvaria plan`, which needs none.", causes[0])
}

pub fn run(path: Option<PathBuf>, demo: bool, reading: ReadOptions, tools: Tools) -> anyhow::Result<()> {
    ensure!(has_display(), "There is no display for the window: use `calvaria plan SCAN -o FOLDER`, which needs none.");
    let _warming = tools.warm();
    let launcher = Arc::new(|path: &Path| open::that_detached(path));
    let environment =
        Environment { tools, reading, store: Store::of_user()?, chooser: Arc::new(dialogs::native), launcher };
    let source = path.map(Source::Path).or(demo.then_some(Source::Demo));
    show_on_any(&environment, source).inspect_err(|error| {
        // There, no terminal shows it.
        if cfg!(windows) {
            rfd::MessageDialog::new().set_title("Calvaria").set_description(error.to_string()).show();
        }
    })
}
