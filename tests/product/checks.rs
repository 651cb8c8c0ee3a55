//! Each check fails on a part that has its fault, and every allowed setting gives a part that has none.

use calvaria::case::Grade;
use calvaria::implant::{Edit, Fault, Fit, Hole, Host, Implant, Material, Purpose, Settings, Soundness, Style};
use calvaria::mesh::{self, Mesh, Tree};
use calvaria::volume::{Field, Point, Vector, Volume};

use crate::implants::{designed, edited, middle, part};
use crate::support::{CPU, DEMO, assert_says, quiet, skull_of};

/// What a part is judged with, besides the demo's host and outline.
#[derive(Default)]
struct Evidence<'a> {
    holes: &'a [Hole],
    hu: Option<&'a Volume<i16>>,
    metal: &'a [Point],
}

fn faults_of(mesh: &Mesh, Evidence { holes, hu, metal }: Evidence) -> Vec<Fault> {
    let restoration = DEMO.restoration().unwrap();
    let site = restoration.site(0).unwrap();
    let host = Host { skull: restoration.host(), surface: restoration.surface(), hu, metal, case_code: "" };
    let fit =
        Fit { part: &Tree::new(mesh), bone: &Tree::new(host.surface), skull: host.skull, removal: part(&DEMO).removal };
    let settings = &Settings::default();
    let soundness = Soundness {
        fit,
        host,
        footprint: &site.footprint,
        wall: &site.wall,
        holes,
        settings,
        edits: &[],
        engraving: &[],
    };
    soundness.verdict().faults
}

/// The demo's part with no holes, less a solid.
fn without(solid: impl Fn(Point) -> f32 + Sync) -> Mesh {
    let blank = &part(&DEMO).blank;
    let mut left: Field = Volume::from_voxels(blank.grid, |voxel| blank[voxel].max(-solid(blank.grid.position(voxel))));
    left.keep_largest_piece();
    mesh::extract(&left)
}

/// The distance from the line along the way out through the part's middle, and the height along it.
fn about_the_middle() -> impl Fn(Point) -> [f32; 2] + Sync {
    let through = middle();
    let removal = part(&DEMO).removal;
    move |point| [(point - through).cross(&removal).norm(), (point - through).dot(&removal)]
}

fn with_a_tab() -> std::sync::Arc<Implant> {
    edited(vec![Edit::tab(part(&DEMO).rim[0].at)])
}

#[test]
fn a_tunnel_must_be_listed_and_a_listed_hole_must_be_there() {
    let whole = without(|_| 1.0);
    let place = about_the_middle();
    let drilled = without(|at| place(at)[0] - 1.0);
    let listed = [Hole::new(Purpose::Drainage, middle(), part(&DEMO).removal, 2.0, skull_of(&DEMO))];
    assert_eq!(faults_of(&drilled, Evidence { holes: &listed, ..Evidence::default() }), []);
    assert_eq!(faults_of(&drilled, Evidence::default()), [Fault::Tunnels { found: 1, listed: 0 }]);
    assert_eq!(faults_of(&whole, Evidence { holes: &listed, ..Evidence::default() }), [Fault::BrokenHole(middle())]);
}

#[test]
fn a_hole_in_the_edge_and_a_tab_that_is_trimmed_off_are_faults() {
    let rim = part(&DEMO).rim[0];
    let is_broken = |edits| edited(edits).faults.iter().any(|fault| matches!(fault, Fault::BrokenHole(_)));
    assert!(is_broken(vec![Edit::hole(rim.at - rim.outward * 0.8)]));
    assert!(is_broken(vec![Edit::tab(rim.at), Edit::Trim { at: rim.at, radius_mm: 16.0 }]));
}

#[test]
fn half_a_part_does_not_cover_its_region() {
    let through = middle();
    let half = without(|at| through.y - at.y);
    assert!(matches!(faults_of(&half, Evidence::default())[..], [Fault::Uncovered(0.3..0.7)]));
}

#[test]
fn a_wall_that_is_ground_thin_is_a_fault() {
    let place = about_the_middle();
    let top_mm = part(&DEMO).mesh.crossings(middle(), part(&DEMO).removal).into_iter().fold(f32::MIN, f32::max);
    let hollow = without(|at| (place(at)[0] - 3.0).max(place(at)[1] - top_mm + 0.45));
    let faults = faults_of(&hollow, Evidence::default());
    assert!(
        faults.iter().any(|fault| matches!(fault, Fault::Thin { mm: ..0.5, at } if (at - middle()).norm() < 4.0)),
        "{faults:?}"
    );
}

#[test]
fn a_part_deep_in_the_cranial_cavity_is_a_fault_and_one_near_it_a_warning() {
    let is_intrusion = |fault: &Fault| matches!(fault, Fault::Intrudes { mm: 5.0..9.0, .. });
    assert!(designed(|plan| plan.settings.thickness_mm = 12.0).faults.iter().any(is_intrusion));
    let mut case = DEMO.clone();
    case.edit(|plan| plan.settings.thickness_mm = 9.0);
    let notes = case.update_parts(&CPU, &quiet()).unwrap().of_regions[0].as_ref().unwrap().notes.clone();
    assert_eq!(notes[0].grade, Grade::Warning);
    assert_says(notes.iter().map(ToString::to_string).collect::<String>(), "past the inner table");
}

#[test]
fn a_screw_must_lie_in_solid_bone_and_nothing_may_meet_metal_that_stays() {
    let implant = with_a_tab();
    let screw = *implant.holes.iter().find(|hole| hole.purpose == Purpose::Screw).unwrap();
    let faults = |evidence: Evidence| faults_of(&implant.mesh, Evidence { holes: &implant.holes, ..evidence });
    assert_eq!(faults(Evidence { hu: Some(&DEMO.head.hu), ..Evidence::default() }), []);

    let under_screw = screw.at - screw.axis * 3.5;
    let grid = DEMO.head.hu.grid;
    let with_sinus = Volume::from_voxels(grid, |voxel| {
        if (grid.position(voxel) - under_screw).norm() < 2.5 { -1000 } else { DEMO.head.hu[voxel] }
    });
    assert_eq!(faults(Evidence { hu: Some(&with_sinus), ..Evidence::default() }), [Fault::ScrewInAir(screw.at)]);
    assert_eq!(faults(Evidence { metal: &[under_screw], ..Evidence::default() }), [Fault::ScrewOnMetal(screw.at)]);
    let in_part = middle() - implant.removal;
    assert_eq!(faults(Evidence { metal: &[in_part], ..Evidence::default() }), [Fault::OnMetal(in_part)]);

    let mut over_the_brain = part(&DEMO).holes.clone();
    over_the_brain[0].purpose = Purpose::Screw;
    let faults = faults_of(&part(&DEMO).mesh, Evidence { holes: &over_the_brain, ..Evidence::default() });
    assert_eq!(faults, [Fault::ScrewUnheld { mm: 0.0, at: over_the_brain[0].at }]);
}

#[test]
fn thin_inlays_come_out_whole() {
    for (material, thickness_mm) in [(Material::Peek, 1.0), (Material::Titanium, 0.8), (Material::Titanium, 0.6)] {
        let implant = designed(|plan| {
            plan.settings = Settings { thickness_mm, style: Style::Inlay, ..Settings::preset(material) };
            plan.settings.least_edge_mm = plan.settings.least_edge_mm.min(plan.settings.most_least_edge_mm());
        });
        assert_eq!((&implant.faults[..], implant.mesh.tunnels()), (&[][..], implant.holes.len()));
    }
}

#[test]
fn a_sweep_of_settings_and_edits_gives_sound_parts() {
    let mut random = fastrand::Rng::with_seed(11);
    let rim = part(&DEMO).rim.clone();
    for _ in 0..8 {
        let mut between = |least: f32, most: f32| least + (most - least) * random.f32();
        let mut settings = Settings {
            style: if between(0.0, 1.0) < 0.7 { Style::Inlay } else { Style::Onlay },
            thickness_mm: between(0.6, 6.0),
            clearance_mm: between(0.0, 1.5),
            overlap_mm: between(7.0, 16.0),
            hole_diameter_mm: between(1.0, 4.0),
            hole_pitch_mm: between(7.0, 20.0),
            hole_margin_mm: between(4.0, 10.0),
            temporal_build_up_mm: between(0.0, 4.0),
            ..Settings::default()
        };
        settings.least_edge_mm = between(0.3, settings.most_least_edge_mm().min(2.0));
        let place = between(0.0, rim.len() as f32) as usize;
        let edits = vec![
            Edit::Raise {
                at: middle() + Vector::y() * between(-15.0, 15.0),
                mm: between(-1.0, 3.0),
                radius_mm: between(15.0, 50.0),
            },
            Edit::Trim { at: rim[(place + rim.len() / 2) % rim.len()].at, radius_mm: between(3.0, 10.0) },
            Edit::tab(rim[place].at),
        ];
        let implant = designed(|plan| {
            plan.settings = settings.clone();
            plan.choice(&DEMO.regions()[0]).edits = edits.clone();
        });
        assert_eq!(
            (&implant.faults[..], implant.mesh.tunnels()),
            (&[][..], implant.holes.len()),
            "{settings:?} {edits:?}"
        );
    }
}
