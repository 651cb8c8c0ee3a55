//! A part that was finished elsewhere, through `calvaria check`.

use std::path::Path;

use calvaria::implant::{Material, Settings};
use calvaria::io;
use calvaria::mesh::Mesh;
use calvaria::volume::{Point, Vector};

use crate::command_line::{json, run, succeed};
use crate::implants::{designed, edited, middle, part};
use crate::support::{DEMO, assert_says};

/// With the header of another program, which states no space.
pub fn save(path: &Path, mesh: &Mesh, moved: impl Fn(Point) -> Point) {
    let mesh = Mesh { vertices: mesh.vertices.iter().map(|&vertex| moved(vertex)).collect(), ..mesh.clone() };
    let mut bytes = Vec::new();
    io::write_stl(&mut bytes, &mesh, "").unwrap();
    bytes[..80].fill(b' ');
    std::fs::write(path, bytes).unwrap();
}

struct Bench(tempfile::TempDir);

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        DEMO.save(&folder.path().join("demo.calvaria")).unwrap();
        Self(folder)
    }

    fn check(&self, mesh: &Mesh, moved: impl Fn(Point) -> Point, options: &str) -> (i32, String) {
        save(&self.0.path().join("part.stl"), mesh, moved);
        run(self.0.path(), &format!("check part.stl demo.calvaria --device cpu {options}"))
    }

    #[track_caller]
    fn assert_fails(&self, mesh: &Mesh, moved: impl Fn(Point) -> Point, words: &str) {
        let (code, said) = self.check(mesh, moved, "");
        assert_eq!(code, 1, "{said}");
        assert_says(said, words);
    }
}

#[test]
fn a_sound_part_passes_with_its_holes_found_in_lps_and_in_ras() {
    let bench = Bench::new();
    let onlay = designed(|plan| plan.settings = Settings::preset(Material::Titanium));
    for (own, signs, options) in [(part(&DEMO), [1.0; 3], ""), (onlay, [-1.0, -1.0, 1.0], "--material titanium")] {
        let (code, said) = bench.check(&own.mesh, |at| at.coords.component_mul(&Vector::from(signs)).into(), options);
        assert_eq!(code, 0, "{said}");
        assert_says(said, &format!("Holes           {}\n", own.holes.len()));
    }
}

#[test]
fn a_part_that_is_moved_open_short_or_in_other_units_fails_with_its_cause() {
    let bench = Bench::new();
    let own = part(&DEMO);
    let aside = own.removal.cross(&Vector::z()).normalize();
    bench.assert_fails(&own.mesh, |at| at + aside * 1.5, "into bone");
    bench.assert_fails(&own.mesh, |at| at + own.removal * 12.0, "meets no bone");
    bench.assert_fails(&own.mesh.subset(own.mesh.triangles[1..].iter().copied()), |at| at, "cannot be made");
    let trimmed = edited(vec![calvaria::implant::Edit::Trim { at: middle() + aside * 25.0, radius_mm: 25.0 }]);
    bench.assert_fails(&trimmed.mesh, |at| at, "covers only");
    bench.assert_fails(&own.mesh, |at| at + Vector::z() * 300.0, "lies in no region");
    bench.assert_fails(&own.mesh, |at| at / 1000.0, "no part in millimetres");
}

#[test]
fn an_imported_part_is_exported_as_it_came_and_is_kept_in_its_case() {
    let bench = Bench::new();
    let at = bench.0.path();
    let own = designed(|plan| plan.settings.thickness_mm = 5.0);
    save(&at.join("part.stl"), &own.mesh, |at| at);
    succeed(at, "plan demo.calvaria -o first --part part.stl --device cpu --save-case imported.calvaria");
    succeed(at, "plan imported.calvaria -o second --device cpu");
    let triangles = |name: &str| std::fs::read(at.join(name)).unwrap().split_off(80);
    assert!(triangles("second/implant-1.stl") == triangles("part.stl"));
    let entry = json(&at.join("second/report.json"))["implants"][0].take();
    assert_eq!(entry["imported"], true);
    crate::support::assert_near(entry["thickness_mm"].as_f64().unwrap() as f32, 5.0, 0.15);
}
