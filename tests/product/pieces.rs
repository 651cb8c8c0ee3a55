//! A large part in interlocking pieces.

use std::sync::LazyLock;

use calvaria::case::Case;
use calvaria::export::{self, Options};
use calvaria::implant::{Edit, Implant, Material, Purpose};
use calvaria::mesh::Tree;
use calvaria::volume::{Field, Vector};

use crate::cases::names;
use crate::command_line::json;
use crate::implants::part;
use crate::support::patient::{Flap, operated, planned, without_bone};
use crate::support::{CPU, DEMO, assert_near, assert_says, quiet};

/// Across the back of the head, from one parietal bone to the other.
const WIDE: Flap = Flap { towards: Vector::new(0.05, 0.6, 0.8), radius_mm: 55.0 };

static WHOLE: LazyLock<Case> = LazyLock::new(|| planned(operated(|at, hu| without_bone(hu, WIDE.beside(at)))));
static IN_TWO: LazyLock<Case> = LazyLock::new(|| split(&WHOLE, 2, Material::Peek, Vec::new()));

fn split(case: &Case, pieces: usize, material: Material, edits: Vec<Edit>) -> Case {
    let mut case = case.clone();
    let region = case.regions().remove(0);
    case.edit(|plan| {
        let choice = plan.choice(&region);
        choice.settings.insert(region.settings.in_material(material)).pieces = pieces;
        choice.edits = edits;
    });
    case.update_parts(&CPU, &quiet()).unwrap();
    case
}

/// Each piece goes in past the host and the pieces before it, and cannot then be drawn away from those.
#[track_caller]
fn assert_assembles(case: &Case, count: usize) {
    assert_eq!(case.parts().unwrap().of_regions[0].as_ref().unwrap().fault(), None);
    let pieces = &part(case).pieces;
    assert_eq!(pieces.len(), count);
    for (index, piece) in pieces.iter().enumerate() {
        assert!(Tree::new(&piece.mesh).flaw().is_none() && piece.mesh.tunnels() == piece.holes.len());
        let obstacles =
            pieces[..index].iter().map(|earlier| &earlier.blank).chain([&case.restoration().unwrap().host().field]);
        for solid in obstacles.map(|solid| solid.sampler(Field::OUTSIDE_MM)) {
            let is_free = |vertex: &_| (0..30).all(|step| solid(vertex + piece.removal * 0.5 * step as f32) > -0.05);
            assert!(piece.mesh.vertices.iter().all(is_free), "piece {index} catches on its way in");
        }
    }
    for [earlier, later] in pieces.array_windows() {
        let away = (later.mesh.centre() - earlier.mesh.centre()).normalize() * 2.0;
        let socket = earlier.blank.sampler(1.0);
        assert!(later.mesh.vertices.iter().any(|vertex| socket(vertex + away) < -0.2), "the joint does not hold");
    }
}

fn plate_holes(piece: &Implant) -> usize {
    piece.holes.iter().filter(|hole| hole.purpose == Purpose::Plate).count()
}

#[test]
fn two_pieces_interlock_have_holes_for_plates_and_together_make_the_part() {
    assert_assembles(&IN_TWO, 2);
    let assembly = part(&IN_TWO);
    let [first, second] = &assembly.pieces[..] else { unreachable!() };
    assert!(plate_holes(first) >= 2 && plate_holes(first) == plate_holes(second));
    assert!(first.removal.angle(&second.removal).to_degrees() > 20.0);
    assert_near(assembly.measures.volume_mm3 / part(&WHOLE).measures.volume_mm3, 1.0, 0.04);
    assert_near(first.measures.volume_mm3 / second.measures.volume_mm3, 1.0, 0.25);
    assert!(assembly.measures.free_edge_mm < 10.0, "the joint counts as a free edge");
}

#[test]
fn three_pieces_and_an_onlay_in_two_assemble() {
    assert_assembles(&split(&WHOLE, 3, Material::Pmma, Vec::new()), 3);
    assert_assembles(&split(&WHOLE, 2, Material::Titanium, Vec::new()), 2);
}

#[test]
fn a_joint_moves_onto_its_line_and_one_that_is_too_short_is_refused() {
    let line = |from_middle_mm: f32| {
        let middle = WIDE.on_outer_table(from_middle_mm, 0.0);
        let aside = WIDE.towards.cross(&middle.coords).normalize() * 10.0;
        vec![Edit::Joint { at: middle - aside, through: middle + aside }]
    };
    let moved = split(&WHOLE, 2, Material::Peek, line(20.0));
    assert_assembles(&moved, 2);
    let volumes = part(&moved).pieces.iter().map(|piece| piece.measures.volume_mm3).collect::<Vec<_>>();
    // The chord at 20 of 55 mm leaves 27% of a disc.
    assert_near(volumes[0].min(volumes[1]) / (volumes[0] + volumes[1]), 0.27, 0.06);
    let at_rim = split(&WHOLE, 2, Material::Peek, line(50.0));
    assert_says(at_rim.parts().unwrap().of_regions[0].as_ref().unwrap().fault().unwrap(), "too short to interlock");
}

#[test]
fn a_joint_without_a_plate_is_a_fault() {
    let for_plates = part(&IN_TWO).holes.clone().into_iter().filter(|hole| hole.purpose == Purpose::Plate);
    let plugged = split(&WHOLE, 2, Material::Peek, for_plates.map(|hole| Edit::RemoveHole(hole.at)).collect());
    assert_says(plugged.parts().unwrap().of_regions[0].as_ref().unwrap().fault().unwrap(), "no room for a plate");
}

#[test]
fn each_piece_has_its_own_files_and_entry_and_a_whole_part_replaces_them() {
    let folder = tempfile::tempdir().unwrap();
    let saved = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    IN_TWO.save(&saved).unwrap();
    export::write(&Case::open(&saved).unwrap(), folder.path(), Options::default(), &quiet()).unwrap();
    let report = json(&folder.path().join("report.json"));
    for (index, piece) in part(&IN_TWO).pieces.iter().enumerate() {
        let entry = &report["implants"][index];
        assert_eq!(entry["file"], format!("implant-1-{}.stl", index + 1));
        assert!(entry["piece"] == index + 1 && entry["holes"].as_array().unwrap().len() == piece.holes.len());
    }
    export::write(&DEMO, folder.path(), Options { replace: true, ..Options::default() }, &quiet()).unwrap();
    assert!(!names(folder.path()).contains(&"implant-1-2.stl".into()));
}
