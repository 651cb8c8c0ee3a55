//! A part's pieces in place together, and the checks that only concern them together. These too read the meshes.

use super::design::Brief;
use super::fit::{self, Fit};
use super::joint::Joint;
use super::measures::Inspection;
use super::outline::Blank;
use super::soundness::{LEAST_COVERED, Verdict};
use super::{Fault, Hole, Implant, Purpose, Revision, Soundness};
use crate::mesh::{Mesh, Tree};
use crate::segment::Skull;
use crate::volume::{Field, Grid, Point, Vector, frame_around};

/// Whether a piece lies clear of one that went in before it, and comes out past it.
fn passes(later: &Implant, earlier: &Implant, head: &Skull) -> bool {
    let obstacle = Skull { field: earlier.blank.clone(), view: head.view, centre: head.centre };
    let [part, bone] = [later, earlier].map(|piece| Tree::new(&piece.mesh));
    let faults = Fit { part: &part, bone: &bone, skull: &obstacle, removal: later.removal }.faults();
    !faults.iter().any(|fault| matches!(fault, Fault::Overlap(_) | Fault::Blocked))
}

/// Whether a pull across the joint makes the later piece catch on the earlier one.
fn interlocks(later: &Implant, earlier: &Implant, joint: &Joint) -> bool {
    const MOST_PLAY_MM: f32 = 1.0;
    let socket = Tree::new(&earlier.mesh);
    later.mesh.vertices.iter().any(|&vertex| socket.cast(vertex, joint.across, MOST_PLAY_MM).is_some())
}

fn has_a_plate(joint: &Joint, holes: &[Hole]) -> bool {
    /// A build-up raises a hole over the contour.
    const ASIDE_MM: f32 = 2.0;
    let is_drilled = |at: &Point| {
        holes.iter().any(|hole| hole.purpose == Purpose::Plate && (hole.at - at).cross(&hole.axis).norm() < ASIDE_MM)
    };
    joint.plates.iter().any(|pair| pair.iter().all(is_drilled))
}

fn faults_of_joints(joints: &[Joint], pieces: &[Implant], holes: &[Hole], head: &Skull) -> Vec<Fault> {
    let fault = |(index, joint): (usize, &Joint)| {
        let later = &pieces[index + 1];
        if !pieces[..=index].iter().all(|earlier| passes(later, earlier, head)) {
            return Some(Fault::PiecesCollide(joint.middle));
        }
        let holds = interlocks(later, &pieces[index], joint) && has_a_plate(joint, holes);
        (!holds).then_some(Fault::LooseJoint(joint.middle))
    };
    joints.iter().enumerate().filter_map(fault).collect()
}

/// All the pieces as one solid, on a grid whose z axis is `removal`.
fn joined(pieces: &[Implant], mesh: &Mesh, removal: Vector) -> Field {
    const VOXEL_MM: f32 = 0.5;
    let grid = Grid::around(mesh.vertices.iter().copied(), frame_around(removal), VOXEL_MM, Field::OUTSIDE_MM);
    let solids = pieces.iter().map(|piece| piece.blank.resample(grid, Field::OUTSIDE_MM));
    solids.fold(Field::filled(grid, Field::OUTSIDE_MM), |all, solid| all.zip(&solid, f32::min))
}

/// `blank` is that of the whole part.
pub fn assembled(brief: Brief, blank: &Blank, joints: &[Joint], pieces: Vec<Implant>) -> Implant {
    let Brief { host, site, settings, edits, .. } = brief;
    let mut mesh = Mesh::default();
    pieces.iter().for_each(|piece| mesh.append(&piece.mesh));
    let holes: Vec<Hole> = pieces.iter().flat_map(|piece| piece.holes.clone()).collect();
    let removal = pieces.iter().map(|piece| piece.removal).sum::<Vector>().normalize();
    let shape = joined(&pieces, &mesh, removal);
    let mut rim: Vec<_> = pieces.iter().flat_map(|piece| piece.rim.clone()).collect();
    let bearing = |at: Point| {
        let place = site.sheet.flatten(at);
        place.y.atan2(place.x)
    };
    rim.sort_by(|a, b| bearing(a.at).total_cmp(&bearing(b.at)));

    let bone = fit::bone_around(host.surface, &shape.grid);
    let [part, bone] = [&mesh, &bone].map(Tree::new);
    let fit = Fit { part: &part, bone: &bone, skull: host.skull, removal };
    let soundness = Soundness {
        fit,
        host,
        footprint: &site.footprint,
        wall: &site.wall,
        holes: &holes,
        settings,
        edits,
        engraving: &[],
    };
    let share_covered = soundness.share_covered();
    let mut faults = faults_of_joints(joints, &pieces, &holes, host.skull);
    faults.extend((share_covered < LEAST_COVERED).then_some(Fault::Uncovered(share_covered)));
    let intrusion = pieces.iter().filter_map(|piece| piece.measures.intrusion).max_by(|a, b| a.0.total_cmp(&b.0));
    let verdict = Verdict { faults, share_covered, intrusion };
    let (measures, maps) = Inspection { fit, site, blank, holes: &holes, settings }.run(&rim, &verdict);

    let mut air_cells: Vec<_> = pieces.iter().flat_map(|piece| piece.air_cells.clone()).collect();
    super::air::keep_nearest(&mut air_cells);
    let revision = Revision::of_pieces(pieces.iter().map(|piece| piece.revision));
    let faults = verdict.faults;
    Implant {
        revision,
        mesh,
        blank: shape,
        removal,
        side: site.side,
        holes,
        rim,
        air_cells,
        measures,
        maps,
        faults,
        pieces,
    }
}
