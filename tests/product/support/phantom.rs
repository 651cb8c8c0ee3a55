//! A hollow ball 100 mm across, with a metal bead inside that lies differently along each axis.

use calvaria::io::Scan;
use calvaria::mesh;
use calvaria::volume::{Grid, Point, Vector, Volume};

use super::assert_near;

pub const CENTRE: Point = Point::new(7.0, -11.0, 23.0);
const TO_BEAD: Vector = Vector::new(24.0, -15.0, 6.0);

pub fn hu(at: Point) -> f32 {
    let within = |centre: Point, radius: f32| (0.5 - ((at - centre).norm() - radius) / 6.0).clamp(0.0, 1.0);
    -1000.0 + 2000.0 * within(CENTRE, 50.0) - 960.0 * within(CENTRE, 43.0)
        + 2000.0 * within(CENTRE + TO_BEAD, 6.0) * f32::from((at - CENTRE).norm() < 40.0)
}

pub fn grid() -> Grid {
    let centred = Grid::centred([60, 64, 58], 2.0);
    Grid { origin: centred.origin + CENTRE.coords, ..centred }
}

pub fn volume(grid: Grid) -> Volume<i16> {
    Volume::from_fn(grid, |at| hu(at).round() as i16)
}

/// Asserts that a scan shows the phantom at its true size and place, with its left on the left.
#[track_caller]
pub fn assert_true_to_life(scan: &Scan) {
    let [ball, bead] = [0.0, 1300.0].map(|level| mesh::extract(&scan.voxels.map(|hu| level - hu)));
    for axis in 0..3 {
        let along = || ball.vertices.iter().map(|vertex| vertex[axis]);
        let (low, high) = (along().fold(f32::MAX, f32::min), along().fold(f32::MIN, f32::max));
        assert_near(high - low, 100.0, 0.3);
        assert_near((high + low) / 2.0, CENTRE[axis], 0.15);
        assert_near(bead.centre()[axis], CENTRE[axis] + TO_BEAD[axis], 0.3);
    }
}
