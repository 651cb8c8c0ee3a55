//! A skull or a part that comes as a surface: STL, PLY or OBJ.

use std::path::Path;

use ply_rs_bw::ply::{DefaultElement, Property};

use super::{Finding, Orientation, ScanError, Voxels, orientation};
use crate::mesh::Mesh;
use crate::volume::{Grid, Point};

const MOST_BYTES: u64 = 2 << 30;
const VOXEL_MM: f32 = 0.5;
/// Room for missing bone that bulges past all that remains.
const ROOM_MM: f32 = 25.0;
/// From an infant's vault to a skull with its spine and shoulders.
const LENGTHS_MM: std::ops::Range<f32> = 60.0..600.0;
/// 3D Slicer states the space within the first bytes of each format.
const HEADER_BYTES: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Stl,
    Ply,
    Obj,
}

fn of_corners(vertices: Vec<Point>) -> Mesh {
    let triangles = (0..vertices.len() as u32 / 3).map(|index| [0, 1, 2].map(|corner| 3 * index + corner)).collect();
    Mesh { vertices, triangles }
}

/// A binary file may start with "solid" as a text one does, so its length decides.
fn stl(bytes: &[u8]) -> Result<Mesh, String> {
    const COUNT: std::ops::Range<usize> = 80..84;
    const RECORD_BYTES: usize = 50;
    let count = bytes.get(COUNT).map(|count| u32::from_le_bytes(bytemuck::pod_read_unaligned(count)) as usize);
    if let Some(records) = count.and_then(|count| bytes[COUNT.end..].get(..count * RECORD_BYTES)) {
        let corners = |record: &[u8]| bytemuck::pod_read_unaligned::<[[f32; 3]; 3]>(&record[12..48]).map(Point::from);
        return Ok(of_corners(records.chunks(RECORD_BYTES).flat_map(corners).collect()));
    }
    let text = String::from_utf8_lossy(bytes).to_lowercase();
    let corner = |numbers: &str| {
        let mut numbers = numbers.split_whitespace().map(|number| number.parse().ok());
        Some(Point::new(numbers.next()??, numbers.next()??, numbers.next()??))
    };
    let corners = text.lines().filter_map(|line| line.trim_start().strip_prefix("vertex")).map(corner);
    let corners = corners.collect::<Option<_>>().filter(|_| text.contains("endsolid"));
    corners.map(of_corners).ok_or("it is a truncated or damaged STL".into())
}

fn ply_corner(vertex: &DefaultElement) -> Option<Point> {
    let coordinate = |name: &str| match *vertex.get(name)? {
        Property::Float(mm) => Some(mm),
        Property::Double(mm) => Some(mm as f32),
        _ => None,
    };
    Some(Point::new(coordinate("x")?, coordinate("y")?, coordinate("z")?))
}

fn ply_polygon(face: &DefaultElement) -> Option<Vec<u32>> {
    match face.get("vertex_indices").or(face.get("vertex_index"))? {
        Property::ListInt(corners) => Some(corners.iter().map(|&corner| corner as u32).collect()),
        Property::ListUInt(corners) => Some(corners.clone()),
        Property::ListUShort(corners) => Some(corners.iter().map(|&corner| corner.into()).collect()),
        _ => None,
    }
}

fn ply(mut bytes: &[u8]) -> Result<Mesh, String> {
    let parser = ply_rs_bw::parser::Parser::<DefaultElement>::new();
    let file = parser.read_ply(&mut bytes).map_err(|_| "it is a truncated or damaged PLY")?;
    let elements = |name: &str| file.payload.get(name).into_iter().flatten();
    let vertices = elements("vertex").map(ply_corner).collect::<Option<_>>().ok_or("its vertices have no positions")?;
    let fan =
        |polygon: Vec<u32>| (2..polygon.len()).map(move |corner| [polygon[0], polygon[corner - 1], polygon[corner]]);
    Ok(Mesh { vertices, triangles: elements("face").filter_map(ply_polygon).flat_map(fan).collect() })
}

fn obj(bytes: &[u8]) -> Result<Mesh, String> {
    let options = tobj::LoadOptions { triangulate: true, ignore_points: true, ignore_lines: true, single_index: false };
    let text = String::from_utf8_lossy(bytes);
    let no_materials = |_: &Path| Ok(Default::default());
    let (models, _) = tobj::load_obj_buf(&mut text.trim_start_matches('\u{feff}').as_bytes(), &options, no_materials)
        .map_err(|error| format!("it is a damaged OBJ ({error})"))?;
    let mut whole = Mesh::default();
    for tobj::Mesh { positions, indices, .. } in models.into_iter().map(|model| model.mesh) {
        let vertices = positions.as_chunks().0.iter().map(|&at| Point::from(at)).collect();
        whole.append(&Mesh { vertices, triangles: indices.as_chunks().0.to_vec() });
    }
    Ok(whole)
}

/// The space that the file's header states.
fn stated_space(bytes: &[u8]) -> Option<Orientation> {
    let header = String::from_utf8_lossy(&bytes[..bytes.len().min(HEADER_BYTES)]).to_uppercase();
    header.split_once("SPACE=")?.1.get(..3)?.parse().ok()
}

/// The lowest and the highest of the box round a mesh that has vertices.
fn corners(mesh: &Mesh) -> [Point; 2] {
    mesh.vertices.iter().fold([mesh.vertices[0]; 2], |[low, high], vertex| [low.inf(vertex), high.sup(vertex)])
}

/// The grid of a surface's mask. It is a little off round numbers, so that its rows miss the edges of a mesh of voxels.
fn grid_around(mesh: &Mesh) -> Result<Grid, Finding> {
    const OFF_ROUND_MM: f32 = 0.0371;
    let [low, high] = corners(mesh);
    if !LENGTHS_MM.contains(&(high - low).max()) {
        return Err(Finding::ImplausibleSize { width_mm: (high - low).x });
    }
    let mut grid = Grid::around([low, high], nalgebra::Matrix3::identity(), VOXEL_MM, ROOM_MM);
    grid.origin += crate::volume::Vector::new(1.0, 2.0, 3.0) * OFF_ROUND_MM;
    Ok(grid)
}

/// A file's triangles, in its own space, and that space if it is stated.
fn parse(path: &Path, format: Format) -> Result<(Mesh, Option<Orientation>), ScanError> {
    if std::fs::metadata(path).map_err(ScanError::from_io(path))?.len() > MOST_BYTES {
        return Err(ScanError::TooMuch { path: path.into(), limit: "2 GiB" });
    }
    let bytes = std::fs::read(path).map_err(ScanError::from_io(path))?;
    let parse = match format {
        Format::Stl => stl,
        Format::Ply => ply,
        Format::Obj => obj,
    };
    let mesh = parse(&bytes).map_err(|cause| ScanError::unreadable(path, cause))?;
    if !mesh.is_well_formed() {
        return Err(ScanError::unreadable(path, "it has no triangles, or some without three corners"));
    }
    Ok((mesh, stated_space(&bytes)))
}

/// Where a part may lie, in LPS: in the space that its file states or, where it states none, in LPS or in RAS.
pub fn read_part(path: &Path, format: Format) -> Result<Vec<Mesh>, ScanError> {
    /// From the cover of a burr hole to a whole vault.
    const PART_LENGTHS_MM: std::ops::Range<f32> = 8.0..300.0;
    let (mesh, stated) = parse(path, format)?;
    let mesh = Some(mesh.welded()).filter(Mesh::is_well_formed);
    let mesh = mesh.ok_or_else(|| ScanError::unreadable(path, "its triangles have no area"))?;
    let [low, high] = corners(&mesh);
    let length_mm = (high - low).max();
    if !PART_LENGTHS_MM.contains(&length_mm) {
        return Err(ScanError::unreadable(
            path,
            format!("it is {length_mm:.2} units long, so it is no part in millimetres"),
        ));
    }
    let spaces =
        stated.map_or_else(|| ["LPS", "RAS"].iter().flat_map(|space| space.parse()).collect(), |space| vec![space]);
    let in_lps = |space: Orientation| mesh.transformed(&space.applied_to(Grid::centred([1; 3], 1.0)).directions());
    Ok(spaces.into_iter().map(in_lps).collect())
}

/// The solid that the surface bounds, as a mask.
pub fn read(path: &Path, format: Format, by_user: Option<Orientation>) -> Result<(Voxels, Vec<Finding>), ScanError> {
    let (mesh, space) = parse(path, format)?;
    let in_file = grid_around(&mesh).map_err(ScanError::Unfit)?;
    let mut mask = mesh.mask_on(in_file);

    let mut findings = Vec::from_iter((space.is_none() && by_user.is_none()).then_some(Finding::SpaceAssumed));
    let stated = space.map_or(in_file, |space| space.applied_to(in_file));
    let placed = orientation::place(&[stated], in_file, by_user, &mut findings);
    // A space's axes turn about its origin, and not about the first voxel.
    mask.grid = Grid { origin: placed.directions() * in_file.origin, ..placed };
    Ok((Voxels::Whole(mask), findings))
}
