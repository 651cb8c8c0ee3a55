//! Outlines as curves, and as files.

use calvaria::complete::Pose;
use calvaria::io::markups;
use calvaria::region::{Footprint, Outline, RegionError};
use calvaria::segment::Skull;
use calvaria::volume::{Grid, Point, Vector, Volume, frame_around};

use crate::support::{assert_near, assert_says};

const RADIUS_MM: f32 = 80.0;

fn pose() -> Pose {
    Pose { lps_from_atlas: nalgebra::Affine3::identity(), scale: 1.0, misfit: 0.0 }
}

/// A hollow ball.
fn ball() -> Skull {
    let grid = Grid::centred([120; 3], 1.5);
    Skull {
        field: Volume::from_fn(grid, |at| (at.coords.norm() - RADIUS_MM + 3.0).abs() - 3.0),
        view: grid,
        centre: Point::origin(),
    }
}

fn on_ball(axis: Vector, from_axis_mm: f32, turn: f32) -> Point {
    let angle = from_axis_mm / RADIUS_MM;
    (frame_around(axis) * Vector::new(angle.sin() * turn.cos(), angle.sin() * turn.sin(), angle.cos()) * RADIUS_MM)
        .into()
}

fn circle(axis: Vector, radius_mm: f32) -> Outline {
    Outline::new((0..16).map(|n| on_ball(axis, radius_mm, n as f32 * std::f32::consts::TAU / 16.0)).collect()).unwrap()
}

fn cap_mm2(radius_mm: f32) -> f32 {
    std::f32::consts::TAU * RADIUS_MM.powi(2) * (1.0 - (radius_mm / RADIUS_MM).cos())
}

#[test]
fn a_circle_of_any_size_and_place_holds_its_cap_and_not_the_far_side() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..20 {
        let axis = Vector::new(random.f32() - 0.5, random.f32() - 0.5, random.f32() * 0.5 + 0.05);
        let radius_mm = 8.0 + 125.0 * random.f32();
        let outline = circle(axis, radius_mm);
        let footprint = Footprint::of(&outline, &pose()).unwrap();
        assert_near(outline.area_mm2(&pose()) / cap_mm2(radius_mm), 1.0, 0.01);
        for from_axis_mm in [0.0, radius_mm - 2.0, radius_mm + 2.0, 240.0, RADIUS_MM * std::f32::consts::PI] {
            let point = on_ball(axis, from_axis_mm, 7.0 * random.f32());
            let is_inside = from_axis_mm < radius_mm;
            assert_eq!(
                [outline.encloses(point, &pose()), footprint.distance_to(point) < 0.0],
                [is_inside; 2],
                "{from_axis_mm} of {radius_mm}"
            );
        }
        assert_near(footprint.distance_to(on_ball(axis, radius_mm + 2.0, 1.0)), 2.0, 0.15);
    }
}

#[test]
fn an_outline_grows_and_shrinks_by_its_margin_along_the_bone() {
    let axis = Vector::new(1.0, 0.3, 0.5);
    let footprint = Footprint::of(&circle(axis, 30.0), &pose()).unwrap();
    for margin_mm in [10.0, -5.0] {
        for point in footprint.grown(margin_mm, &ball()).unwrap().curve(2.0) {
            assert_near(point.coords.angle(&axis) * RADIUS_MM, 30.0 + margin_mm, 0.7);
            assert_near(point.coords.norm(), RADIUS_MM, 0.7);
        }
    }
    assert_eq!(Footprint::of(&circle(axis, 10.0), &pose()).unwrap().grown(-12.0, &ball()), Err(RegionError::TooSmall));
}

#[test]
fn a_line_right_across_cuts_the_smaller_side_off() {
    let footprint = Footprint::of(&circle(Vector::z(), 30.0), &pose()).unwrap();
    let line = [-40.0, 40.0].map(|y| Point::new(12.0, y, 70.0));
    let cut = footprint.cut_back(&line, &ball()).unwrap();
    let slopes: Vec<f32> = cut.curve(1.0).iter().map(|point| 70.0 * point.x / point.z).collect();
    assert_near(slopes.iter().copied().fold(f32::MIN, f32::max), 12.0, 0.7);
    assert_near(slopes.iter().copied().fold(f32::MAX, f32::min), -70.0 * (30.0 / RADIUS_MM).tan(), 0.7);
    assert_eq!(footprint.cut_back(&[line[0], Point::new(12.0, 0.0, 70.0)], &ball()), Err(RegionError::LineMisses));
}

#[test]
fn clicks_from_slice_to_slice_give_the_outline_that_clicks_round_it_do() {
    let round = circle(Vector::x(), 25.0);
    let mut by_height = round.points().to_vec();
    by_height.sort_by(|a, b| (a.z.round(), a.y).partial_cmp(&(b.z.round(), b.y)).unwrap());
    assert_eq!(Footprint::of(&Outline::new(by_height.clone()).unwrap(), &pose()).err(), Some(RegionError::Crosses));
    let untangled = Outline::through_clicks(by_height, Point::origin()).unwrap();
    assert_near(untangled.area_mm2(&pose()), round.area_mm2(&pose()), 1.0);
}

#[test]
fn points_are_added_in_their_span_and_three_must_remain() {
    let outline = circle(Vector::x(), 25.0);
    let between = on_ball(Vector::x(), 27.0, 4.5 * std::f32::consts::TAU / 16.0);
    assert_eq!(outline.with_point(between).unwrap().points()[5], between);
    assert_eq!(outline.with_point(between).unwrap().without_point(5).unwrap(), outline);
    assert_eq!(Outline::new(outline.points()[..3].to_vec()).unwrap().without_point(0), Err(RegionError::Points));
    assert_eq!(outline.with_point_moved(0, Point::new(f32::NAN, 0.0, 0.0)), Err(RegionError::Points));
    assert!(outline.overlaps(&outline, &pose()) && outline.overlaps(&circle(Vector::x(), 9.0), &pose()));
    assert!(!outline.overlaps(&circle(-Vector::x(), 25.0), &pose()));
}

#[test]
fn a_markups_file_gives_its_closed_curves_in_lps_however_it_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(file.path(), bytes).unwrap();
        markups::read(file.path())
    };
    let text = r#"{"markups": [
        {"type": "Fiducial", "controlPoints": [{"position": [9, 9, 9]}]},
        {"type": "ClosedCurve", "coordinateSystem": "RAS", "coordinateUnits": "mm", "locked": false, "controlPoints": [
            {"id": "1", "position": [1, 2, 3], "positionStatus": "defined"},
            {"id": "2", "position": "", "positionStatus": "undefined"},
            {"id": "3", "position": [0, 0, 0], "positionStatus": "missing"}]},
        {"type": "ClosedCurve", "coordinateUnits": ["um", "UCUM", "micrometer"], "controlPoints": [{"position": [1000, 0, 0]}]}]}"#;
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes(), &utf16] {
        assert_eq!(read(bytes).unwrap(), [[Point::new(-1.0, -2.0, 3.0)], [Point::new(1.0, 0.0, 0.0)]]);
    }
    assert_says(read(text.replace("ClosedCurve", "Curve").as_bytes()).unwrap_err(), "holds no closed curve");
    assert_says(read(text.replace("RAS", "IJK").as_bytes()).unwrap_err(), "is not a markups file");
    assert_says(read(&text.as_bytes()[..200]).unwrap_err(), "is not a markups file");
}
