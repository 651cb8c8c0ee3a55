//! A head that is not symmetric, and the operations that it has had.
//!
//! It is the demo's sound side, mirrored and then warped. Its vault's centre is near the origin.

use std::sync::LazyLock;

use calvaria::case::Case;
use calvaria::region::Outline;
use calvaria::volume::{Field, Point, Vector, Volume, frame_around};

use super::{CPU, DEMO, INTACT, case_of, quiet};

pub const SOFT_HU: f32 = 35.0;
/// The radius at which an angle counts as millimetres.
const VAULT_MM: f32 = 75.0;

/// Where a point of the patient lies in the symmetric head: one side of the back is flat, and the vertex leans.
fn symmetric(at: Point) -> Point {
    let x = at.x + 0.05 * at.z.max(0.0) + 0.04 * at.y;
    let y = at.y * (1.0 + 0.05 * (at.x / 70.0) * f32::from(at.y > 0.0));
    Point::new(-x.abs(), y, at.z)
}

pub static HEAD: LazyLock<Volume<f32>> = LazyLock::new(|| {
    let hu = DEMO.head.hu.sampler(-1000.0);
    Volume::from_fn(DEMO.head.hu.grid, |at| hu(symmetric(at)))
});

/// The signed distance to its skull before any operation, up to 12 mm.
pub static SKULL: LazyLock<Field> = LazyLock::new(|| {
    let bone = INTACT.sampler(Field::OUTSIDE_MM);
    Volume::from_fn(INTACT.grid, |at| bone(symmetric(at))).redistanced(12.0)
});

/// The radii of the inner and the outer table along a direction, before any operation.
pub fn tables(direction: Vector) -> [f32; 2] {
    let bone = SKULL.sampler(9.0);
    let ray = direction.normalize();
    let radii = (0..1200).map(|step| 45.0 + step as f32 / 20.0);
    let mut in_bone = radii.filter(|&mm| bone((ray * mm).into()) < 0.0);
    [in_bone.next().unwrap(), in_bone.next_back().unwrap()]
}

/// A round flap.
#[derive(Clone, Copy)]
pub struct Flap {
    pub towards: Vector,
    pub radius_mm: f32,
}

pub const LEFT: Flap = Flap { towards: Vector::new(0.85, 0.15, 0.6), radius_mm: 30.0 };
/// A clean hole, which every patient here also has.
pub const RIGHT: Flap = Flap { towards: Vector::new(-0.7, -0.45, 0.6), radius_mm: 15.0 };

impl Flap {
    /// Negative within its outline.
    pub fn beside(self, at: Point) -> f32 {
        (at.coords.angle(&self.towards) * VAULT_MM - self.radius_mm).max(45.0 - at.coords.norm())
    }

    /// The ray that lies `from_middle_mm` along the vault, at a turn in radians.
    pub fn ray(self, from_middle_mm: f32, turn: f32) -> Vector {
        let angle = from_middle_mm / VAULT_MM;
        frame_around(self.towards) * Vector::new(angle.sin() * turn.cos(), angle.sin() * turn.sin(), angle.cos())
    }

    pub fn on_outer_table(self, from_middle_mm: f32, turn: f32) -> Point {
        let ray = self.ray(from_middle_mm, turn);
        (ray * tables(ray)[1]).into()
    }

    pub fn ring(self, count: usize) -> Vec<Point> {
        (0..count)
            .map(|n| self.on_outer_table(self.radius_mm, n as f32 * std::f32::consts::TAU / count as f32))
            .collect()
    }

    pub fn outline(self) -> Outline {
        Outline::new(self.ring(12)).unwrap()
    }

    pub fn bone_mm3(self) -> f32 {
        let within = SKULL
            .grid
            .all()
            .voxels()
            .filter(|&voxel| SKULL[voxel] < 0.0 && self.beside(SKULL.grid.position(voxel)) < 0.0);
        within.count() as f32 * SKULL.grid.voxel_mm3()
    }
}

/// The share of a voxel that lies where a distance is negative.
pub fn share(mm: f32) -> f32 {
    (0.5 - mm / 1.2).clamp(0.0, 1.0)
}

/// Soft tissue in place of any bone where `beside` is negative.
pub fn without_bone(hu: f32, beside_mm: f32) -> f32 {
    hu + share(beside_mm) * (hu.min(SOFT_HU) - hu)
}

/// The CT after an operation, which gives each point's density from the one that it had, and after the clean hole.
pub fn operated(operation: impl Fn(Point, f32) -> f32 + Sync) -> Volume<i16> {
    let grid = HEAD.grid;
    Volume::from_voxels(grid, |voxel| {
        let at = grid.position(voxel);
        without_bone(operation(at, HEAD[voxel]), RIGHT.beside(at)) as i16
    })
}

pub fn planned(ct: Volume<i16>) -> Case {
    let mut case = case_of(ct);
    case.update_parts(&CPU, &quiet()).unwrap();
    case
}

/// The left flap has grown 7 mm outward in its middle. Nothing is drawn yet.
pub static TUMOUR: LazyLock<Case> = LazyLock::new(|| {
    let hu = HEAD.sampler(-1000.0);
    planned(operated(|at, own| {
        let growth_mm = 7.0 * ((-LEFT.beside(at) - 6.0) / 16.0).clamp(0.0, 1.0);
        (0..=4).map(|step| hu(at - at.coords.normalize() * growth_mm * step as f32 / 4.0)).fold(own, f32::max)
    }))
});

/// The left flap was put back, hangs by two bridges, and has dissolved in patches.
pub fn resorbed(at: Point, hu: f32) -> f32 {
    let kerf = (LEFT.beside(at) + 1.5).abs() - 1.5;
    let bridges = [0.6, 3.2].map(|turn| 5.0 - at.coords.angle(&LEFT.ray(LEFT.radius_mm, turn)) * VAULT_MM);
    let patches = 5.0 * (0.15 - (at.y / 5.0).sin() * ((at.z - at.x) / 7.0).sin());
    without_bone(hu, kerf.max(bridges[0]).max(bridges[1]).min(patches.max(LEFT.beside(at) + 7.0)))
}
