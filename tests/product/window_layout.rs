//! The window's layout, its notes, history and measurements, and the journeys that start from other files.

use calvaria::app::gathered;
use calvaria::case::{Grade, Note};
use calvaria::implant::{ContourSource, Dimension, Edit, Material, Settings, Style};
use calvaria::nn::Device;
use calvaria::volume::{Point, Vector};
use eframe::egui::{PointerButton, Rect};
use egui_kittest::kittest::{NodeT, Queryable};

use crate::cases::names;
use crate::implants::{middle, part};
use crate::support::patient::{self, LEFT, operated, planned, without_bone};
use crate::support::{CPU, DEMO, assert_near, quiet};
use crate::window::Window;

const AXIAL: usize = 0;
const SCENE: usize = 3;

fn place_of(window: &Window, label: &str) -> Rect {
    window.harness.get_by_label(label).rect()
}

/// A point of the axial slice that the demo opens on.
fn on_axial(x: f32, y: f32) -> Point {
    Point::new(x, y, DEMO.regions()[0].outline.middle(DEMO.survey().unwrap().pose()).z)
}

#[test]
fn no_control_moves_when_notes_come_and_the_main_action_stays_in_view() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    let labels = ["Export STL", "PMMA", "Style and thickness", "Ruler", "Rim sections", "Colour", "History", "3D view"];
    let before = labels.map(|label| place_of(&window, label));
    let screen = Rect::from_min_size(Default::default(), [1280.0, 720.0].into());
    assert!(before.iter().all(|rect| screen.contains_rect(*rect)));
    assert_near(place_of(&window, "Ruler").center().y, place_of(&window, "Colour").center().y, 3.0);

    let mut faulty = DEMO.regions()[0].settings.clone();
    faulty.thickness_mm = 12.0;
    window.harness.state_mut().act(calvaria::app::Action::Change(calvaria::app::Change::Settings(faulty)));
    window.settle();
    assert!(window.shows("1 fault") && !window.can("Export STL"));
    ["Pieces", "Outer contour", "Style and thickness", "Cut open", "Rim sections"]
        .into_iter()
        .for_each(|label| window.click(label));
    assert_eq!(labels.map(|label| place_of(&window, label)), before);
    assert_eq!(window.harness.get_by_label("Cut open").accesskit_node().role(), eframe::egui::Role::Switch);
}

#[test]
fn a_click_on_a_note_goes_to_its_place() {
    let home = tempfile::tempdir().unwrap();
    let mut case = DEMO.clone();
    case.edit(|plan| plan.settings = Settings::preset(Material::Titanium));
    let parts = case.update_parts(&CPU, &quiet()).unwrap();
    let place = parts.of_regions[0].as_ref().unwrap().notes[0].at.unwrap();
    let mut window = Window::with_case(home.path(), &case);
    let from_middle = |window: &Window| {
        let at = window.harness.state().session().unwrap().on_screen(SCENE, place).unwrap();
        at.distance(place_of(window, "3D view").center())
    };
    assert!(from_middle(&window) > 20.0);
    window.click("Go to A");
    assert!(from_middle(&window) < 1.0);
}

#[test]
fn notes_that_are_alike_are_counted_as_one_and_the_gravest_come_first() {
    let note = |grade, sentence: String, x: f32| (None, Note { grade, sentence, at: Some(Point::new(x, 0.0, 0.0)) });
    let thin = (0..10).map(|screw| note(Grade::Warning, format!("A screw has only 1.{screw} mm."), screw as f32));
    let others = [note(Grade::Information, "A remark.".into(), 0.0), note(Grade::Fault, "A fault.".into(), 0.0)];
    let remarks = gathered(thin.chain(others));
    let summary: Vec<_> = remarks.iter().map(|remark| (remark.grade, remark.count, remark.places.len())).collect();
    assert_eq!(summary, [(Grade::Fault, 1, 1), (Grade::Warning, 10, 10), (Grade::Information, 1, 1)]);
}

#[test]
fn an_error_shows_over_the_views_and_an_export_offers_its_proposal() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    window.click("Skull");
    window.click("Keep piece");
    window.click_at(AXIAL, on_axial(0.0, 0.0), PointerButton::Primary);
    let views = place_of(&window, "Axial view").union(place_of(&window, "3D view"));
    assert!(views.contains_rect(place_of(&window, "There is no loose piece there.")));
    window.click("Dismiss");
    window.choose("Export STL", home.path());
    window.click("Open the proposal");
    assert_eq!(*window.launched.lock().unwrap(), [home.path().join(format!("plan-{}/proposal.pdf", DEMO.code))]);
}

#[test]
fn design_puts_the_brush_down_and_an_eraser_on_nothing_changes_nothing() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    window.click("Skull");
    window.click("Eraser");
    window.click_at(AXIAL, on_axial(0.0, 0.0), PointerButton::Primary);
    assert!(window.can("Export STL") && !window.case().can_undo());
    window.click("Bone");
    window.drag(AXIAL, [on_axial(-10.0, 0.0), on_axial(10.0, 0.0)]);
    window.click("Design implant");
    window.drag(SCENE, [middle() + Vector::z() * 40.0, middle()]);
    assert!(window.case().plan().corrections.scribbles.len() == 1 && window.can("Export STL"));
}

#[test]
fn a_loose_piece_can_be_removed() {
    let home = tempfile::tempdir().unwrap();
    let mut hu = DEMO.head.hu.clone();
    let grid = hu.grid;
    let chip = on_axial(-20.0, 10.0);
    hu.update(|voxel, hu| if (grid.position(voxel) - chip).norm() < 4.0 { 1200 } else { hu });
    let mut case = crate::support::case_of(hu);
    let maps = case.run_network(&CPU, &quiet()).unwrap();
    let mut sure = calvaria::segment::Maps::clone(&maps.value);
    let grid = sure.odds.grid;
    sure.odds.update(|voxel, odds| if (grid.position(voxel) - chip).norm() < 4.0 { 100 } else { odds });
    case.results.maps = Some(calvaria::case::Inferred { value: sure.into(), model: maps.model.clone() }.into());
    case.update_parts(&CPU, &quiet()).unwrap();
    let is_loose = |window: &Window| {
        let loose = &window.case().skull().unwrap().segmentation.loose;
        loose.iter().any(|piece| piece.contains(grid.voxel_at(chip).unwrap()))
    };
    let mut window = Window::with_case(home.path(), &case);
    assert!(is_loose(&window));
    window.click("Skull");
    window.click("Remove piece");
    window.click_at(AXIAL, chip, PointerButton::Primary);
    assert!(!is_loose(&window) && window.harness.state().message().is_none());
}

#[test]
fn whatever_the_sliders_reach_is_valid_and_a_material_keeps_what_the_operation_decides() {
    let mut random = fastrand::Rng::with_seed(19);
    let mut settings = Settings::default();
    for _ in 0..2000 {
        let dimension = Dimension::ALL[random.usize(..Dimension::ALL.len())];
        let range = dimension.range(&settings);
        *dimension.of(&mut settings) = if random.bool() { *range.start() } else { *range.end() };
        settings.style = if random.bool() { Style::Inlay } else { Style::Onlay };
        settings.engrave = random.bool();
        settings.full_thickness = random.bool();
        settings.rim_holes = random.bool();
        settings.make_valid();
        assert_eq!(settings.validate(), Ok(()));
    }
    let chosen =
        Settings { temporal_build_up_mm: 4.0, contour: ContourSource::Mirror, pieces: 2, ..Settings::default() };
    let kept = chosen.in_material(Material::Titanium);
    assert!(kept.temporal_build_up_mm == 4.0 && kept.contour == ContourSource::Mirror && kept.pieces == 2);
}

#[test]
fn any_one_thing_in_the_history_of_a_reopened_case_can_be_deleted() {
    let home = tempfile::tempdir().unwrap();
    let mut case = DEMO.clone();
    let edits = vec![Edit::Raise { at: middle(), mm: 2.0, radius_mm: 20.0 }, Edit::hole(middle())];
    case.edit(|plan| plan.choice(&DEMO.regions()[0]).edits = edits.clone());
    case.edit(|plan| plan.draw(patient::RIGHT.outline(), None));
    case.update_parts(&CPU, &quiet()).unwrap();
    let mut window = Window::with_case(home.path(), &case);
    window.click("History");
    window.click("Delete: 1. Contour moved +2.0 mm, within 20 mm");
    assert!(window.case().regions().len() == 2 && window.case().regions()[0].edits == edits[1..]);
    window.click("Delete: 2. Outline drawn");
    assert!(window.case().regions().len() == 1 && window.can("Export STL"));
    window.click("Undo");
    assert_eq!(window.case().regions().len(), 2);
}

#[test]
fn measurements_are_right_and_each_shows_on_its_own_slice_alone() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    let amber =
        |window: &mut Window, view| window.picture(view).iter().filter(|pixel| pixel[..3] == [240, 190, 90]).count();
    window.click("Figures");
    window.click("Ruler");
    window.drag(AXIAL, [on_axial(-15.0, 0.0), on_axial(15.0, 40.0)]);
    window.drag(AXIAL, [on_axial(-30.0, -20.0), on_axial(30.0, -20.0)]);
    window.click("Angle");
    [(20.0, 20.0), (-20.0, 20.0), (20.0, -20.0)]
        .into_iter()
        .for_each(|(x, y)| window.click_at(AXIAL, on_axial(x, y), PointerButton::Primary));
    assert!(["Delete: 50.0 mm", "Delete: 60.0 mm", "Delete: 45.0°"].iter().all(|label| window.can(label)));
    assert!(
        amber(&mut window, "Axial view") > 40
            && amber(&mut window, "Coronal view") + amber(&mut window, "3D view") == 0
    );
    window.harness.state_mut().act(calvaria::app::Action::MoveSlices(on_axial(0.0, 0.0) + Vector::z() * 2.0));
    assert_eq!(amber(&mut window, "Axial view"), 0);

    // Over the top of the head, the tape is longer than the straight line as an arc is longer than its chord.
    window.click("Look from");
    window.click("Top");
    window.click("Along the skull");
    let ends = [Vector::new(-0.6, 0.0, 0.8), Vector::new(0.6, 0.0, 0.8)].map(|ray| {
        let bone = crate::support::INTACT.sampler(2.0);
        (0..2000).map(|step| Point::from(ray * (110.0 - step as f32 / 20.0))).find(|&at| bone(at) < 0.0).unwrap()
    });
    window.drag(SCENE, ends);
    let label = window
        .harness
        .query_all_by_label_contains("along the skull")
        .filter_map(|node| node.accesskit_node().label())
        .find(|label| label.starts_with("Delete"))
        .unwrap();
    let taped_mm: f32 = label.split(' ').nth(1).unwrap().parse().unwrap();
    assert_near(taped_mm / (ends[1] - ends[0]).norm(), 1.08, 0.04);
}

#[test]
fn a_picture_of_a_view_is_saved_at_its_size() {
    let home = tempfile::tempdir().unwrap();
    let mut window = Window::with_case(home.path(), &DEMO);
    let file = home.path().join("view.png");
    window.choose("Save a picture of 3D", &file);
    let mut reader =
        png::Decoder::new(std::io::BufReader::new(std::fs::File::open(file).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width;
    assert_near(width as f32, place_of(&window, "3D view").width(), 1.0);
    assert!(pixels.chunks(4).filter(|pixel| pixel[2] > pixel[0].saturating_add(70)).count() > 3000);
}

#[test]
fn contours_are_compared_an_earlier_scan_is_followed_and_the_skin_is_shown() {
    let home = tempfile::tempdir().unwrap();
    let earlier = home.path().join("earlier.nii");
    calvaria::io::write_volume(&earlier, &patient::HEAD.map(|hu| hu as i16)).unwrap();
    let mut window = Window::with_case(home.path(), &planned(operated(|at, hu| without_bone(hu, LEFT.beside(at)))));
    ["Part", "Outer contour", "Earlier scan"].into_iter().for_each(|label| window.click(label));
    assert!(window.shows("Open an earlier scan first"));
    window.choose("Open a file…", &earlier);
    assert!(window.shows("The contour follows the earlier scan") && window.can("Export STL"));
    window.click("Compare them in the slices");
    assert!(window.shows("From the mirrored side: up to") && window.shows("From the earlier scan: up to"));
    window.click("Mirror");
    assert!(window.shows("The contour follows the mirrored side"));

    ["Colour", "Plain", "View"].into_iter().for_each(|label| window.click(label));
    assert!(window.implant_pixels() > 1000);
    window.click("Skin after repair");
    assert_eq!(window.implant_pixels(), 0, "the part stands out of the skin");
}

#[test]
fn a_part_is_split_another_is_imported_and_the_archive_gets_a_folder_of_its_own() {
    let home = tempfile::tempdir().unwrap();
    crate::archive::write_demo(&home.path().join("ct"));
    let mut window = Window::new(home.path(), Device::Cpu);
    window.choose("Open DICOM folder", &home.path().join("ct"));
    ["Segment", "Design implant"].into_iter().for_each(|label| window.click(label));
    let whole = part(window.case());
    ["Pieces", "In two", "Move a joint"].into_iter().for_each(|label| window.click(label));
    window.drag(SCENE, [-15.0, 15.0].map(|mm| middle() + Vector::z().cross(&whole.removal) * mm));
    assert!(
        part(window.case()).pieces.len() == 2 && matches!(window.case().regions()[0].edits[..], [Edit::Joint { .. }])
    );

    crate::imports::save(&home.path().join("part.stl"), &whole.mesh, |at| at);
    window.click("A part made elsewhere");
    window.choose("Import a part…", &home.path().join("part.stl"));
    assert!(window.shows("made elsewhere. It is checked") && part(window.case()).holes.len() == whole.holes.len());

    window.choose("Export STL", home.path());
    window.click("Export");
    window.choose("Export DICOM…", home.path());
    let code = &window.case().code;
    assert_eq!(names(&home.path().join(format!("archive-{code}"))).len(), 3);
    assert!(!home.path().join(format!("plan-{code}/dicom")).exists());
}

#[test]
fn a_revision_opens_on_the_page_that_shows_what_is_removed() {
    let home = tempfile::tempdir().unwrap();
    // A kerf round the flap, and a wide hole in it.
    let spared_mm = |at: Point| ((LEFT.beside(at) + 1.0).abs() - 1.0).min(LEFT.beside(at) + 13.0);
    let hu = calvaria::volume::Volume::from_voxels(patient::HEAD.grid, |voxel| {
        without_bone(patient::HEAD[voxel], spared_mm(patient::HEAD.grid.position(voxel))) as i16
    });
    let mut case = crate::support::case_of(hu);
    case.update_skull(&CPU, &quiet()).unwrap();
    let mut window = Window::with_case(home.path(), &case);
    window.click("Design implant");
    assert!(window.case().regions().len() == 1 && window.implant_pixels() < 100);
    window.click("Part in place");
    assert!(window.implant_pixels() > 1000);
}
