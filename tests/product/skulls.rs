//! A skull that comes ready: as a map of labels, or as a surface.

use std::fmt::Write;
use std::path::Path;

use calvaria::io::{self, Finding, Head, ReadOptions};
use calvaria::mesh::{self, Mesh};
use calvaria::volume::{Grid, Point, Vector, Volume};
use nalgebra::Matrix3;

use crate::formats::{Folder, with_steps};
use crate::support::phantom::{self, CENTRE};
use crate::support::{assert_near, assert_says, damaged, quiet, read, refusal};

/// The phantom's wall, with a hole on its left.
fn wall_mm(at: Point) -> f32 {
    (((at - CENTRE).norm() - 46.5).abs() - 3.5).max(15.0 - (at - CENTRE - Vector::x() * 46.0).norm())
}

#[track_caller]
fn assert_is_the_wall(head: &Head) {
    let bone = head.hu.sampler(-1000.0);
    let clear = phantom::grid()
        .all()
        .voxels()
        .map(|voxel| phantom::grid().position(voxel))
        .filter(|&at| wall_mm(at).abs() > 1.8);
    assert_eq!((head.is_mask, clear.filter(|&at| (bone(at) > 0.0) != (wall_mm(at) < 0.0)).count()), (true, 0));
}

fn head(path: &Path, label: Option<&str>) -> Head {
    Head::of(&io::read(path, &ReadOptions { label: label.map(Into::into), ..Default::default() }, &quiet()).unwrap())
        .unwrap()
}

#[test]
fn the_hollow_label_is_the_skull_unless_a_scalp_rivals_it() {
    let folder = Folder::new();
    let labels = |scalp: u8| {
        Volume::from_fn(phantom::grid(), |at| match (at - CENTRE).norm() {
            _ if wall_mm(at) < 0.0 => 7_u8,
            ..30.0 => 2,
            52.0..57.0 => scalp,
            _ => 0,
        })
    };
    assert_is_the_wall(&head(&folder.volume("labels.nii", &labels(0)), None));
    let with_scalp = folder.volume("labels.nii", &labels(3));
    assert_says(refusal(&with_scalp), "--label, from 2 (label 2), 3 (label 3), 7 (label 7)");
    assert_is_the_wall(&head(&with_scalp, Some("7")));
}

#[test]
fn a_cropped_segmentation_in_layers_gives_its_skull_with_room_round_it() {
    let whole = Volume::from_fn(phantom::grid(), wall_mm);
    let cropped = whole.crop(whole.bounds(|mm| mm < 0.0).unwrap());
    let Grid { size: [width, height, depth], origin, .. } = cropped.grid;
    let header = format!(
        "NRRD0004\ntype: uchar\ndimension: 4\nspace: left-posterior-superior\nsizes: 2 {width} {height} {depth}\n\
         space directions: none (2,0,0) (0,2,0) (0,0,2)\nencoding: raw\nspace origin: ({},{},{})\n\
         Segment0_Name:=Thick: rind\nSegment0_Layer:=0\nSegment0_LabelValue:=1\n\
         Segment1_Name:=Skull\nSegment1_Layer:=1\nSegment1_LabelValue:=1\n\n",
        origin.x, origin.y, origin.z
    );
    let layers = cropped.values.iter().flat_map(|&mm| [u8::from(mm < 3.0), u8::from(mm < 0.0)]);
    let folder = Folder::new();
    let file = folder.file("s.seg.nrrd", &header.bytes().chain(layers).collect::<Vec<u8>>());
    for label in [None, Some("skull"), Some("2")] {
        let head = head(&file, label);
        assert_is_the_wall(&head);
        assert!(
            head.view.box_distance()(CENTRE + Vector::x() * 55.0) < 0.0
                && !head.findings.contains(&Finding::VertexClipped)
        );
    }
}

#[test]
fn labels_on_a_tilted_grid_are_never_blended() {
    let sheared = with_steps(Matrix3::new(1.0, 0.0, 0.0, 0.0, 1.0, 0.31, 0.0, 0.0, 1.0));
    let labels =
        Volume::from_fn(sheared, |at| if wall_mm(at) < 0.0 { 2_u8 } else { 4 * u8::from((at - CENTRE).norm() < 20.0) });
    let folder = Folder::new();
    let file = folder.volume("labels.nrrd", &labels);
    let resampled = io::read_values(&file, &ReadOptions::default(), &quiet()).unwrap().voxels;
    assert!(
        resampled.grid().is_orthogonal() && resampled.map(|label| label).values.iter().all(|label| label % 2.0 == 0.0)
    );
    assert_eq!(
        io::read_stored(&file, &ReadOptions::default(), &quiet()).unwrap().0.map(|label| label as u8).values,
        labels.values
    );
}

#[test]
fn a_detached_header_finds_its_data_in_the_folder_that_it_names() {
    let folder = Folder::new();
    let decoy = folder.file("data.raw", &[1; 8]);
    std::fs::create_dir(decoy.with_file_name("sub")).unwrap();
    folder.file("sub/data.raw", &[2; 8]);
    let header = "NRRD0004\ntype: uchar\nsizes: 2 2 2\nspacings: 1 1 1\nencoding: raw\ndata file: sub/data.raw\n";
    assert_eq!(read(&folder.file("scan.nhdr", header.as_bytes())).unwrap().voxels.map(|value| value).values, [2.0; 8]);
}

fn surface() -> Mesh {
    mesh::extract(&Volume::from_fn(phantom::grid(), wall_mm))
}

fn stl(mesh: &Mesh) -> Vec<u8> {
    let mut bytes = Vec::new();
    io::write_stl(&mut bytes, mesh, "").unwrap();
    bytes
}

/// In RAS, as 3D Slicer once wrote it.
fn ply(mesh: &Mesh) -> Vec<u8> {
    let mut text = format!(
        "ply\nformat ascii 1.0\ncomment SPACE=RAS\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\n\
         element face {}\nproperty list uchar int vertex_indices\nend_header\n",
        mesh.vertices.len(),
        mesh.triangles.len()
    );
    mesh.vertices.iter().for_each(|at| writeln!(text, "{} {} {}", -at.x, -at.y, at.z).unwrap());
    mesh.triangles.iter().for_each(|[a, b, c]| writeln!(text, "3 {a} {b} {c}").unwrap());
    text.into()
}

/// With no space stated, and inside out.
fn obj(mesh: &Mesh) -> Vec<u8> {
    let mut text = String::new();
    mesh.vertices.iter().for_each(|at| write!(text, "v {} {} {}\r\n", at.x, at.y, at.z).unwrap());
    mesh.triangles.iter().for_each(|[a, b, c]| write!(text, "f {} {} {}\r\n", c + 1, b + 1, a + 1).unwrap());
    text.into()
}

#[test]
fn a_surface_in_each_format_and_space_gives_the_same_skull_even_where_it_is_open() {
    let folder = Folder::new();
    let closed = surface();
    let is_torn =
        |triangle: &[u32; 3]| (closed.vertices[triangle[0] as usize] - CENTRE - Vector::y() * 50.0).norm() < 6.0;
    let open = closed.subset(closed.triangles.iter().copied().filter(|triangle| !is_torn(triangle)));
    let mut named_solid = stl(&open);
    named_solid[..6].copy_from_slice(b"solid ");
    for (name, bytes) in [("a.stl", named_solid), ("a.ply", ply(&closed)), ("a.OBJ", obj(&closed))] {
        let head = head(&folder.file(name, &bytes), None);
        assert_is_the_wall(&head);
        assert_eq!(head.findings.contains(&Finding::SpaceAssumed), name == "a.OBJ");
        let mm3 = head.hu.values.iter().filter(|&&hu| hu > 0).count() as f32 * head.hu.grid.voxel_mm3();
        assert_near(mm3 / closed.volume_mm3(), 1.0, 0.005);
    }
}

#[test]
fn a_damaged_surface_or_one_in_metres_is_refused() {
    let folder = Folder::new();
    let in_metres = Mesh { vertices: surface().vertices.iter().map(|at| at / 1000.0).collect(), ..surface() };
    assert_says(refusal(&folder.file("a.stl", &stl(&in_metres))), "units");
    assert_says(refusal(&folder.file("a.stl", &stl(&surface())[..5000])), "truncated");
    let scrap = in_metres.subset(in_metres.triangles[..20].iter().copied());
    for (name, bytes) in [("a.stl", stl(&scrap)), ("a.ply", ply(&scrap)), ("a.obj", obj(&scrap))] {
        assert!(
            damaged(&bytes, 300, 60)
                .all(|copy| read(&folder.file(name, &copy)).and_then(|scan| Head::of(&scan)).is_err())
        );
    }
}
