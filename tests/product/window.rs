//! Whole journeys through the window, by its labels.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use calvaria::app::{Action, App, Environment, Source, Store};
use calvaria::case::{Case, Tools};
use calvaria::nn::Device;
use calvaria::volume::{Field, Point, Vector};
use eframe::egui::{self, Key, Modifiers, PointerButton};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};

use crate::cases::names;
use crate::support::patient::{Flap, LEFT, RIGHT, TUMOUR, operated, planned, without_bone};
use crate::support::series::{Series, set, write_files};
use crate::support::{DEMO, assert_says, dice, skull_of};

pub struct Window {
    pub harness: Harness<'static, App>,
    /// What the user will pick in the next file dialog.
    answer: Arc<Mutex<Option<PathBuf>>>,
    /// What has been handed to other programs.
    pub launched: Arc<Mutex<Vec<PathBuf>>>,
}

impl Window {
    /// `home` is where the application keeps its own files.
    pub fn new(home: &Path, device: Device) -> Self {
        let (answer, mut tools) = (Arc::new(Mutex::new(None)), Tools::default());
        tools.set_device(device);
        let given = answer.clone();
        let launched = Arc::new(Mutex::new(Vec::new()));
        let heard = launched.clone();
        let environment = Environment {
            tools,
            reading: Default::default(),
            store: Store::new(home.join("store")),
            chooser: Arc::new(move |_| given.lock().unwrap().take()),
            launcher: Arc::new(move |path| {
                heard.lock().unwrap().push(path.to_owned());
                Ok(())
            }),
        };
        let harness = Harness::builder()
            .with_size([1280.0, 720.0])
            .wgpu()
            .build_eframe(|creation| App::new(creation, environment).unwrap());
        Self { harness, answer, launched }
    }

    pub fn with_case(home: &Path, case: &Case) -> Self {
        case.save(&home.join("case.calvaria")).unwrap();
        let mut window = Self::new(home, Device::Cpu);
        window.choose("Open file", &home.join("case.calvaria"));
        window
    }

    /// Draws frames until no job is left, and then a few more, since a new prompt's first frame only measures it.
    pub fn settle(&mut self) {
        let mut idle_frames = 0;
        while idle_frames < 3 {
            self.harness.step();
            idle_frames += 1;
            if self.harness.state().is_busy() {
                idle_frames = 0;
                std::thread::sleep(std::time::Duration::from_millis(40));
            }
        }
    }

    pub fn press(&mut self, label: &str) {
        self.harness.get_by_label(label).click_accesskit();
        self.harness.run_steps(2);
    }

    pub fn click(&mut self, label: &str) {
        self.press(label);
        self.settle();
    }

    pub fn choose(&mut self, label: &str, path: &Path) {
        *self.answer.lock().unwrap() = Some(path.into());
        self.click(label);
    }

    pub fn drag(&mut self, view: usize, ends: [Point; 2]) {
        let [from, to] = ends.map(|end| self.harness.state().session().unwrap().on_screen(view, end).unwrap());
        self.harness.hover_at(from);
        self.harness.drag_at(from);
        self.harness.hover_at(from.lerp(to, 0.5));
        self.harness.hover_at(to);
        self.harness.drop_at(to);
        self.settle();
    }

    pub fn click_at(&mut self, view: usize, point: Point, button: egui::PointerButton) {
        let pos = self.harness.state().session().unwrap().on_screen(view, point).unwrap();
        self.harness.hover_at(pos);
        for pressed in [true, false] {
            self.harness.event(egui::Event::PointerButton { pos, button, pressed, modifiers: Modifiers::NONE });
        }
        self.settle();
    }

    pub fn case(&self) -> &Case {
        &self.harness.state().session().unwrap().case
    }

    pub fn can(&self, label: &str) -> bool {
        self.harness.query_by_label(label).is_some_and(|node| !node.accesskit_node().is_disabled())
    }

    pub fn shows(&self, words: &str) -> bool {
        self.harness.query_all_by_label_contains(words).next().is_some()
    }

    /// A view's pixels, with the pointer away.
    pub fn picture(&mut self, view: &str) -> Vec<[u8; 4]> {
        self.harness.remove_cursor();
        self.harness.run_steps(2);
        self.rendered(view)
    }

    pub fn rendered(&mut self, view: &str) -> Vec<[u8; 4]> {
        let (view, image) = (self.harness.get_by_label(view).rect(), self.harness.render().unwrap());
        let shown = image.enumerate_pixels().filter(|(x, y, _)| view.contains(egui::pos2(*x as f32, *y as f32)));
        shown.map(|(_, _, pixel)| pixel.0).collect()
    }

    /// The pixels of the 3D view that have the implant's colour.
    pub fn implant_pixels(&mut self) -> usize {
        self.picture("3D view").iter().filter(|pixel| pixel[2] > pixel[0].saturating_add(70)).count()
    }
}

/// A test that fails leaves a picture of its window in `target/tmp`.
impl Drop for Window {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Ok(image) = self.harness.render()
        {
            let name = std::thread::current().name().unwrap_or_default().replace("::", "-");
            let file = std::fs::File::create(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR"))).unwrap();
            let mut encoder = png::Encoder::new(file, image.width(), image.height());
            encoder.set_color(png::ColorType::Rgba);
            encoder.write_header().and_then(|mut writer| writer.write_image_data(&image)).ok();
        }
    }
}

#[test]
fn the_main_path_on_the_gpu_gives_the_cpus_skull_and_implant() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::new(home.path(), Device::Gpu);
    window.click("Try the demo head");
    assert!(!window.can("Design implant") && !window.can("Export STL"));
    window.click("Segment");
    assert_eq!(window.implant_pixels(), 0);
    window.click("Design implant");
    assert!(window.shows("Networks: GPU") && window.implant_pixels() > 3000);
    window.choose("Export STL", home.path());
    assert!(names(&home.path().join(format!("plan-{}", DEMO.code))).contains(&"implant-1.stl".into()));

    let part = |case: &Case| case.parts().unwrap().implant(0).unwrap().blank.clone();
    for [gpu, cpu] in [[skull_of(window.case()).clone(), skull_of(&DEMO).clone()], [part(window.case()), part(&DEMO)]] {
        let overlap = dice(&gpu.mask_on(cpu.grid), &cpu.mask_on(cpu.grid));
        assert!(overlap >= 0.995, "{overlap}");
    }
}

#[test]
fn a_stroke_corrects_the_skull_and_outdates_the_implant_until_it_is_undone() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    // The slices open on the defect's centre, so this lies in the axial one, in the brain.
    let at = Point::new(0.0, 0.0, DEMO.regions()[0].outline.middle(DEMO.survey().unwrap().pose()).z);
    let is_bone = |window: &Window| skull_of(window.case()).sampler(Field::OUTSIDE_MM)(at) < 0.0;
    window.click("Skull");
    window.click("Bone");
    let before = window.picture("Axial view");
    window.drag(0, [at - Vector::x() * 15.0, at + Vector::x() * 15.0]);
    let green = |picture: &[[u8; 4]]| picture.iter().filter(|[r, g, b, _]| *g > r.max(b).saturating_add(30)).count();
    assert!(green(&window.picture("Axial view")) > green(&before) + 100);
    assert!(is_bone(&window) && window.shows("out of date") && !window.can("Export STL"));
    window.click("Undo");
    assert!(!is_bone(&window) && window.can("Export STL") && window.picture("Axial view") == before);
    window.harness.key_press_modifiers(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);
    window.settle();
    assert!(is_bone(&window));

    window.click("Remove piece");
    window.drag(0, [at, at]);
    assert!(!is_bone(&window));
}

#[test]
fn a_resection_is_drawn_reshaped_and_exported_with_its_guide() {
    const SCENE: usize = 3;
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &TUMOUR);
    window.click("Look from");
    window.click("Left");
    window.click("Regions");
    window.click("Draw");
    // Low enough to be in sight from the side.
    let flap = Flap { towards: LEFT.ray(8.0, -1.57), radius_mm: 24.0 };
    let ring = flap.ring(8);
    ring.iter().chain(&ring[..1]).for_each(|&point| window.click_at(SCENE, point, PointerButton::Primary));
    let points = |window: &Window| window.case().regions()[1].outline.points().to_vec();
    let removed_mm3 = |window: &Window| window.case().parts().unwrap().restoration.removal(1).unwrap().bone_mm3;
    assert!(points(&window).len() == 8 && window.shows("To be removed") && window.shows("2: left drawn"));

    let before_mm3 = removed_mm3(&window);
    let further = flap.on_outer_table(34.0, -1.57);
    window.drag(SCENE, [points(&window)[6], further]);
    crate::support::assert_near((points(&window)[6] - further).norm(), 0.0, 1.5);
    assert!(removed_mm3(&window) > before_mm3 + 200.0);
    let on_curve = window.case().regions()[1].outline.curve(2.0)[5];
    window.click_at(SCENE, on_curve, PointerButton::Primary);
    assert_eq!(points(&window).len(), 9);
    window.click_at(SCENE, on_curve, PointerButton::Secondary);
    assert_eq!(points(&window).len(), 8);

    window.click("Part");
    window.click("PMMA");

    let picture = window.picture("3D view");
    assert!(picture.iter().filter(|[r, g, ..]| *r > g.saturating_add(80)).count() > 1500, "nothing is red");
    assert!(picture.iter().filter(|[r, g, ..]| *g > r.saturating_add(40)).count() > 1500, "there is no guide");
    window.choose("Export STL", home.path());
    let plan = home.path().join(format!("plan-{}", TUMOUR.code));
    assert!(["guide-2.stl", "implant-1.stl", "implant-2.stl"].iter().all(|name| plan.join(name).exists()));
    let report: serde_json::Value = serde_json::from_slice(&std::fs::read(plan.join("report.json")).unwrap()).unwrap();
    assert_eq!([0, 1].map(|part| &report["implants"][part]["settings"]["material"]), ["peek", "pmma"]);
}

#[test]
fn tabs_are_placed_and_a_tab_and_a_hole_are_moved_and_deleted() {
    const SCENE: usize = 3;
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    let holes = |window: &Window| crate::implants::part(window.case()).holes.clone();
    let screws = |window: &Window| holes(window).into_iter().filter(|hole| hole.bone_mm.is_some()).collect::<Vec<_>>();
    window.click("Tabs, screws and holes");
    window.click("Place tabs");
    let placed = screws(&window);
    assert!(placed.len() >= 3 && window.can("Export STL"));
    let plain = window.picture("3D view");
    window.click("Show bone thickness");
    assert!(window.picture("3D view").iter().zip(&plain).filter(|(now, before)| now != before).count() > 3000);

    window.click("Select");
    let along_rim = placed[0].at + placed[0].axis.cross(&(placed[0].at - crate::implants::middle())).normalize() * 12.0;
    window.drag(SCENE, [placed[0].at, along_rim]);
    assert!(screws(&window).len() == placed.len() && window.shows("safe length"));
    assert!(screws(&window).iter().any(|screw| (screw.at - along_rim).norm() < 5.0));
    window.click("Delete it");
    assert_eq!(screws(&window).len(), placed.len() - 1);

    let before = holes(&window);
    let hole = before[before.len() - 5];
    window.click_at(SCENE, hole.at, PointerButton::Primary);
    window.harness.key_press(Key::Delete);
    window.settle();
    assert!(holes(&window).len() == before.len() - 1 && !holes(&window).contains(&hole));
}

#[test]
fn a_contour_drag_shows_at_once_and_the_mould_can_be_viewed() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    window.click("Shape by hand");
    window.click("Contour");
    let before = window.picture("3D view");
    let from = window.harness.state().session().unwrap().on_screen(3, crate::implants::middle()).unwrap();
    let to = from - egui::vec2(0.0, 120.0);
    window.harness.hover_at(from);
    window.harness.drag_at(from);
    window.harness.hover_at(to);
    window.harness.run_steps(3);
    let during = window.rendered("3D view");
    let is_part = |pixel: &[u8; 4]| pixel[2] > pixel[0].saturating_add(70);
    let reshaded = during.iter().zip(&before).filter(|(now, before)| is_part(now) && is_part(before) && now != before);
    assert!(reshaded.count() > 1500 && window.case().regions()[0].edits.is_empty());
    window.harness.drop_at(to);
    window.settle();
    assert!(matches!(window.case().regions()[0].edits[..], [calvaria::implant::Edit::Raise { mm: 3.8..4.2, .. }]));

    let with_head = window.implant_pixels();
    window.click("Export");
    window.click("View the mould");
    assert!(window.implant_pixels() < with_head / 2, "the outer half hides the part");
    window.click("View the mould");
    assert_eq!(window.implant_pixels(), with_head);
    window.click("View the test-fit model");
    assert!(window.implant_pixels() > with_head / 2 && !window.can("View the cutting guide"));
}

#[test]
fn a_flap_in_place_is_replaced_with_one_click() {
    let home = tempfile::tempdir().unwrap();
    let case = planned(operated(|at, hu| without_bone(hu, (LEFT.beside(at) + 1.0).abs() - 1.0)));
    let mut window = Window::with_case(home.path(), &case);
    assert!(window.shows("A bone flap is in place"));
    window.click("Replace it");
    assert!(window.case().parts().unwrap().implant(1).is_some() && window.can("Export STL"));
}

#[test]
fn a_stroke_in_3d_does_not_fall_through_a_hole() {
    let home = tempfile::tempdir().unwrap();
    let mut case = TUMOUR.clone();
    case.forget(calvaria::nn::Role::Completion);
    let mut window = Window::with_case(home.path(), &case);
    window.click("Not bone");
    let [in_hole, on_bone] = [0.0, 28.0].map(|mm| RIGHT.on_outer_table(mm, 0.0));
    window.click("Look from");
    window.click("Top");
    window.click_at(3, in_hole, PointerButton::Primary);
    assert_eq!(window.case().plan().corrections.scribbles.len(), 0);
    window.click_at(3, on_bone, PointerButton::Primary);
    assert_eq!(window.case().plan().corrections.scribbles.len(), 1);
}

#[test]
fn a_change_of_material_updates_the_part_and_is_there_after_saving_and_reopening() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    window.click("PMMA");
    window.click("File");
    window.click("Close case");
    assert!(window.shows("Save this case?"));
    window.click("Save case");
    assert!(window.harness.state().session().is_none());
    assert!(
        names(&home.path().join("store")).iter().all(|name| !name.ends_with(".calvaria")),
        "an autosave outlived the saved case"
    );
    window.click("case");
    crate::support::assert_near(window.case().parts().unwrap().implant(0).unwrap().measures.thickness_mm, 4.0, 0.1);
}

#[test]
fn work_is_restored_after_a_kill_and_a_clean_close_leaves_nothing() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    window.click("Titanium");
    let plan = window.case().plan().clone();
    assert!(!Window::new(home.path(), Device::Cpu).shows("Restore"), "a living window's autosave was offered");
    drop(window);

    let mut window = Window::new(home.path(), Device::Cpu);
    window.click("Restore unsaved work");
    assert!(*window.case().plan() == plan && window.harness.state().session().unwrap().is_unsaved());
    window.click("File");
    window.click("Quit");
    window.press("Don't save");
    eframe::App::on_exit(window.harness.state_mut());
    assert!(names(&home.path().join("store")).iter().all(|name| name.ends_with(".json")));
}

#[test]
fn cancelling_or_opening_another_scan_in_a_job_leaves_nothing_of_it() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::new(home.path(), Device::Gpu);
    window.click("Try the demo head");
    window.press("Segment");
    window.click("Cancel");
    assert!(
        window.case().results.maps.is_none() && window.can("Segment") && window.harness.state().message().is_none()
    );

    write_files(&home.path().join("phantom"), Series::axial().plain_files());
    window.press("Segment");
    window.press("File");
    window.choose("Open a DICOM folder…", &home.path().join("phantom"));
    assert!(window.shows("Phantom Ball") && window.case().results.skull.is_none());
    window.click("Hide patient");
    assert!(!window.shows("Phantom Ball"));
}

#[test]
fn a_question_about_one_case_is_dropped_when_another_is_opened() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    (0..2).for_each(|_| window.choose("Export STL", home.path()));
    assert!(window.shows("Replace the earlier plan?"));
    window.harness.state_mut().act(Action::Open(Source::Demo));
    window.settle();
    assert!(!window.shows("Replace the earlier plan?") && window.can("Segment"));
}

#[test]
fn a_bad_file_gets_its_cause_and_several_series_get_a_choice() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::new(home.path(), Device::Cpu);
    std::fs::write(home.path().join("scan.nii"), "short").unwrap();
    window.choose("Open file", &home.path().join("scan.nii"));
    assert_says(&window.harness.state().message().unwrap().text, "truncated");
    assert!(window.shows("truncated"));

    let named = |uid: &'static str| {
        Series::axial()
            .files(|_, object| set(object, dicom_dictionary_std::tags::SERIES_INSTANCE_UID, dicom_core::VR::UI, uid))
    };
    ["1.1", "1.2"].into_iter().for_each(|uid| write_files(&home.path().join("cd").join(uid), named(uid)));
    window.choose("Open DICOM folder", &home.path().join("cd"));
    assert!(window.shows("Series 1") && window.shows("Series 2"));
    window.click("Open series");
    assert!(window.can("Segment"));
}

#[test]
fn a_file_that_cannot_be_opened_leaves_the_case_open() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    std::fs::write(home.path().join("scan.nii"), "short").unwrap();
    window.harness.state_mut().act(Action::Open(Source::Path(home.path().join("scan.nii"))));
    window.settle();
    assert!(window.shows("truncated") && window.can("Export STL"));
}

#[test]
fn an_upside_down_head_is_turned_upright_in_a_prompt() {
    let home = tempfile::tempdir().unwrap();
    let folder = crate::formats::Folder::new();
    let mut window = Window::new(home.path(), Device::Cpu);
    window.choose("Open file", &crate::posture::misplaced(&folder, crate::posture::scaled(1.0, 1.0, -1.0)));
    window.click("Design implant");
    window.settle();
    assert_says(&window.harness.state().message().unwrap().text, "upside down");
    assert!(window.shows("Left and right cannot be told"));
    assert!(!window.can("Open scan"));
    window.click("Flip top and bottom");
    window.click("The defect is on the side that the patient's notes say");
    window.click("Open scan");
    window.click("Design implant");
    assert!(window.shows("left defect") && window.shows("given by hand") && window.can("Export STL"));
}

#[test]
fn a_back_end_that_crashed_goes_last_once_and_for_good_only_after_a_second_crash() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::new(home.path().into());
    let start = |finishes: bool| {
        let first = store.back_ends(3)[0];
        store.starting(first);
        if finishes {
            store.started();
        }
        first
    };
    assert_eq!([false, true, true].map(start), [0, 1, 0]);
    assert_eq!([false, true, false, true, true].map(start), [0, 1, 0, 1, 1]);

    store.starting(1);
    assert!(store.ended(), "it failed as it started");
    assert_eq!(store.back_ends(3), [1, 2, 0]);
}
