//! A part that was made elsewhere. Its faces, its holes and its way out are read off its mesh, and it is then checked as
//! any other is.

use std::sync::Arc;

use rayon::prelude::*;

use super::design::{Body, Brief};
use super::fit;
use super::joint::Portion;
use super::outline::Blank;
use super::{DesignError, Edit, Fault, Hole, Host, Implant, Purpose, Revision, Settings, Site, Style, air, insertion};
use crate::mesh::{Mesh, Tree, area_normal};
use crate::region::sheet::{self, Image, Sheet};
use crate::volume::{Field, Grid, Piece, Point, Vector, Volume, frame_around};

/// No part lies further than this from the vault's centre.
const BEYOND_HEAD_MM: f32 = 160.0;
/// A part that meets bone along less of its edge than this is not where it belongs.
const LEAST_SEATED: f32 = 0.4;
/// How far from an outline its distance is known.
const REACH_MM: f32 = 8.0;

#[derive(Debug, Clone)]
pub struct Imported {
    pub mesh: Arc<Mesh>,
    revision: Revision,
}

impl Imported {
    pub fn new(mesh: Arc<Mesh>) -> Self {
        Self { revision: Revision::of_mesh(&mesh), mesh }
    }
}

impl PartialEq for Imported {
    fn eq(&self, other: &Self) -> bool {
        self.revision == other.revision
    }
}

/// Where the rays from the vault's centre first meet a part, coming from one side.
struct Sighting {
    /// NaN where a ray misses it.
    radii: Image,
    /// Whether a ray misses the face, and meets an edge, the wall of a hole or nothing.
    is_off_face: Volume<bool>,
}

impl Sighting {
    /// The rays start `from_mm` away from the centre, and run outwards if `sense` is one.
    fn of(sheet: &Sheet, part: &Tree, from_mm: f32, sense: f32) -> Self {
        /// The cosine between a ray and a triangle's normal under which the triangle is a side.
        const SIDE: f32 = 0.5;
        let hits = Volume::from_fn(sheet.grid, |at| {
            let ray = sheet.ray(at);
            let Some(hit) = part.cast(sheet.centre + ray * from_mm, ray * sense, BEYOND_HEAD_MM) else {
                return (f32::NAN, true);
            };
            let normal = area_normal(part.mesh().corners(hit.triangle)).normalize();
            ((hit.point - sheet.centre).norm(), normal.dot(&ray).abs() < SIDE)
        });
        Self { radii: hits.map(|(radius, _)| radius), is_off_face: hits.map(|(_, is_off_face)| is_off_face) }
    }

    /// The face, continued over its holes. Their walls would dent it, and tilt the axes along which they are sought.
    fn face(&self) -> Image {
        const SMOOTHING_MM: f32 = 1.5;
        let to_side = sheet::outline_distance(&self.is_off_face, REACH_MM);
        let clear_of_sides = self.radii.zip(&to_side, |radius, mm| if mm > SMOOTHING_MM { radius } else { f32::NAN });
        sheet::fitted(&clear_of_sides, SMOOTHING_MM)
    }
}

/// The two faces and the outline, as the rays from the vault's centre meet them.
fn blank_of(site: &Site, part: &Tree) -> Blank {
    let sheet = &site.sheet;
    let from_outside = Sighting::of(sheet, part, BEYOND_HEAD_MM, -1.0);
    let outside = sheet::largest_part(&from_outside.radii.map(f32::is_nan));
    let outline = sheet::outline_distance(&outside.map(|is_outside| !is_outside), REACH_MM);
    let top = from_outside.face();
    let bottom = Sighting::of(sheet, part, 0.0, 1.0).face();
    let lean = Volume::from_fn(sheet.grid, |at| site.normal(&top, at).dot(&sheet.ray(at)).max(0.15));
    Blank { top, bottom, lean, outline }
}

fn style_of(site: &Site, blank: &Blank) -> Style {
    /// An onlay's inner face lies no further under the contour than this.
    const SUNK_MM: f32 = 0.8;
    let within = || site.sheet.grid.all().voxels().filter(|&pixel| blank.outline[pixel] < 0.0);
    let is_on_bone = |&pixel: &_| site.missing[pixel] > 3.5 && blank.bottom[pixel] > site.outer[pixel] - SUNK_MM;
    // A flange goes right round, and takes a good share of any part. Tabs do not.
    if 8 * within().filter(is_on_bone).count() > within().count() { Style::Onlay } else { Style::Inlay }
}

/// The direction along which the least of the part catches on bone.
fn way_out(host: Host, site: &Site, mesh: &Mesh) -> Vector {
    const NEAR_BONE_MM: f32 = 1.8;
    const SAMPLES: usize = 2500;
    let centre = site.sheet.centre;
    let outward =
        mesh.faces().map(|face| (face[0], area_normal(face))).filter(|(at, normal)| normal.dot(&(at - centre)) > 0.0);
    let mean = outward
        .map(|(_, normal)| normal)
        .sum::<Vector>()
        .try_normalize(0.0)
        .unwrap_or(site.sheet.axes.column(2).into());
    let around = Grid::around(mesh.vertices.iter().copied(), frame_around(mean), 2.0, 0.0);
    let bone = fit::bone_around(host.surface, &around);
    let bone = Tree::new(&bone);
    let near = host.skull.field.sampler(Field::OUTSIDE_MM);
    let points: Vec<Point> = fit::samples(mesh).into_iter().filter(|&point| near(point) < NEAR_BONE_MM).collect();
    let points: Vec<Point> = points.iter().step_by(points.len() / SAMPLES + 1).copied().collect();
    let cost = |direction: Vector| {
        let caught = points.iter().filter(|&&point| bone.cast(point, direction, f32::MAX).is_some()).count();
        caught as f32 + direction.angle(&mean)
    };
    insertion::cheapest(mean, &[0.3, 0.2, 0.12, 0.07, 0.04, 0.03, 0.02, 0.01], cost)
}

/// The openings that one can see right through along `axis_at` each place, as round holes that enclose them.
fn holes_along(
    host: Host,
    site: &Site,
    blank: &Blank,
    part: &Tree,
    axis_at: impl Fn(Point) -> Vector + Sync,
) -> Vec<Hole> {
    /// Finds a hole of a millimetre.
    const PIXEL_MM: f32 = 0.3;
    const OVER_MM: f32 = 6.0;
    const THROUGH_MM: f32 = 30.0;
    const LEAST_PIXELS: usize = 4;
    let mut grid = Grid::around(site.sheet.grid.corners(), nalgebra::Matrix3::identity(), PIXEL_MM, 0.0);
    grid.size[2] = 1;
    grid.origin.z = 0.0;
    let on_face = |at: Point| site.point(&blank.top, at);
    let is_open = Volume::from_fn(grid, |at| {
        let is_past_edge = blank.outline.interpolate(site.sheet.pixel_at(at)) > 0.0;
        is_past_edge || part.cast(on_face(at) + axis_at(at) * OVER_MM, -axis_at(at), THROUGH_MM).is_none()
    });
    let hole = |opening: Piece| {
        let places = || opening.voxels().map(|pixel| grid.position(pixel));
        let middle = Point::from(places().map(|at| at.coords).sum::<Vector>() / opening.voxel_count as f32);
        let at = on_face(middle);
        let axis = axis_at(middle);
        let radius_mm = places().map(|place| (on_face(place) - at).cross(&axis).norm()).fold(0.0, f32::max);
        let purpose = if site.distance_to(at) > 0.0 { Purpose::Screw } else { Purpose::Drainage };
        Hole::new(purpose, at, axis, 2.0 * radius_mm + PIXEL_MM / 2.0, &host.skull.field)
    };
    let enclosed = sheet::parts(&is_open).into_par_iter().filter(|opening| !opening.contains([0; 3]));
    enclosed.filter(|opening| opening.voxel_count >= LEAST_PIXELS).map(hole).collect()
}

/// Holes are drilled square to the face, or all along the way out.
fn holes_of(host: Host, site: &Site, blank: &Blank, part: &Tree, removal: Vector) -> Vec<Hole> {
    let square = holes_along(host, site, blank, part, |at| site.normal(&blank.top, at));
    if square.len() == part.mesh().tunnels() {
        return square;
    }
    let parallel = holes_along(host, site, blank, part, |_| removal);
    if parallel.len() > square.len() { parallel } else { square }
}

fn solid_of(mesh: &Mesh, removal: Vector) -> Field {
    const VOXEL_MM: f32 = 0.33;
    let grid = Grid::around(mesh.vertices.iter().copied(), frame_around(removal), VOXEL_MM, Field::OUTSIDE_MM);
    Field::of_mask(&mesh.mask_on(grid).map(|inside| inside as u8))
}

/// Of the settings only the material's least edge counts, and of the edits only a chosen direction and the trims.
pub fn inspect(
    host: Host,
    site: &Site,
    settings: &Settings,
    edits: &[Edit],
    mesh: &Mesh,
) -> Result<Implant, DesignError> {
    edits.iter().try_for_each(Edit::validate)?;
    let part = Tree::new(mesh);
    let blank = blank_of(site, &part);
    if !blank.outline.values.iter().any(|&mm| mm < 0.0) {
        return Err(DesignError::NothingLeft);
    }
    let settings = &Settings { style: style_of(site, &blank), ..settings.clone() };
    let brief = Brief { host, site, settings, edits, portion: Portion::WHOLE };
    let removal = brief.chosen_direction().unwrap_or_else(|| way_out(host, site, mesh));
    let shape = solid_of(mesh, removal);
    let body = Body {
        mesh: mesh.clone(),
        revision: Revision::of_mesh(mesh),
        air: host.hu.map(|hu| air::enclosed(hu, &host.skull.field, site, &shape)).unwrap_or_default(),
        holes: holes_of(host, site, &blank, &part, removal),
        engraving: Vec::new(),
        shape,
        removal,
    };
    let mut implant = brief.checked(body, &blank);
    let rim_mm: f32 = implant.rim.iter().map(|point| point.length_mm).sum();
    let is_adrift = rim_mm - implant.measures.free_edge_mm <= LEAST_SEATED * rim_mm;
    implant.faults.extend(is_adrift.then_some(Fault::Adrift));
    // The band is that of the model's contour, which this part need not follow.
    implant.measures.uncertainty_mm = None;
    implant.maps.uncertainty_mm.fill(f32::NAN);
    Ok(implant)
}
