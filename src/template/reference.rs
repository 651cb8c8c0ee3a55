//! An earlier scan of the patient, in place on the present one.

use nalgebra::Affine3;

use super::registration::{self, Sample};
use crate::complete::Pose;
use crate::complete::chart::Chart;
use crate::mesh::Mesh;
use crate::region::Footprint;
use crate::region::dome::{self, Dome};
use crate::segment::Skull;
use crate::volume::{Field, Grid, Point, Vector};

/// The bone this near a region may have been bevelled, or have healed, since the earlier scan.
const BESIDE_REGION_MM: f32 = 6.0;
/// About 100 cm². Less of a vault can lie on a stranger's by chance.
const LEAST_SHARED_RAYS: usize = 2500;
/// Two scans of one vault agree better than this, and the vaults of two people never do.
const MOST_RESIDUAL: Residual = Residual { median_mm: 0.6, p90_mm: 1.5 };

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum ReferenceError {
    #[error(
        "The reference does not fit this skull: their vaults lie {:.1} mm apart, and a tenth of them over {:.1} mm. Check that it is the same patient, at the same size.",
        .0.median_mm,
        .0.p90_mm
    )]
    Misfit(Residual),
    #[error("The reference shares too little of the vault with this scan to be placed on it.")]
    TooLittleShared,
}

/// The distance between the two outer tables, where both have sound bone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Residual {
    pub median_mm: f32,
    pub p90_mm: f32,
}

#[derive(Debug)]
pub struct Reference {
    /// With true distances, in the frame of the present scan.
    pub skull: Skull,
    /// From one of its slices to the next.
    pub slice_step: Vector,
    pub residual: Residual,
}

/// Its place and its fit tell it from any other, with no need to compare its voxels.
impl PartialEq for Reference {
    fn eq(&self, other: &Self) -> bool {
        self.skull.field.grid == other.skull.field.grid && self.residual == other.residual
    }
}

/// A skull with true distances, and its pose.
#[derive(Clone, Copy)]
pub struct Posed<'a> {
    pub skull: &'a Skull,
    pub pose: &'a Pose,
}

/// Points all over the skull, without the jaw and the neck, which move by themselves.
fn samples(own: Posed, surface: &Mesh, is_sound: impl Fn(Point) -> bool) -> Vec<Sample> {
    const COUNT: usize = 12_000;
    /// In the atlas frame, the level of the foramen magnum.
    const LOWEST_MM: f32 = -58.0;
    let atlas_from_lps = own.pose.atlas_from_lps();
    let points = surface.vertices.iter().step_by(surface.vertices.len() / COUNT + 1).copied();
    let of_skull = points.filter(|&point| (atlas_from_lps * point).z > LOWEST_MM && is_sound(point));
    of_skull.map(|point| (point, own.skull.field.normal(point, 0.8))).collect()
}

fn moved(skull: &Skull, new_from_old: &Affine3<f32>) -> Skull {
    Skull {
        field: Field { grid: skull.field.grid.transformed(new_from_old), values: skull.field.values.clone() },
        view: skull.view.transformed(new_from_old),
        centre: new_from_old * skull.centre,
    }
}

fn longest_step(grid: &Grid) -> Vector {
    grid.steps.column(Vector::from(grid.spacing_mm()).imax()).into()
}

/// How far the outer table of `other` stands over that of `own`, where both have one.
fn heights_over(other: &Skull, own: Posed) -> Chart {
    let dome = Dome::of(own.pose);
    let [other, own] = [other, own.skull].map(|skull| dome.outer_table(skull.field.sampler(Field::OUTSIDE_MM)));
    other.zip(&own, |other, own| other - own)
}

impl Reference {
    /// Lays `earlier` on the patient's own skull, whose `surface` is given, going by the bone outside the `regions`.
    pub fn registered(
        earlier: Posed,
        own: Posed,
        surface: &Mesh,
        regions: &[Footprint],
    ) -> Result<Self, ReferenceError> {
        let is_sound = |point: Point| regions.iter().all(|region| region.distance_to(point) > BESIDE_REGION_MM);
        let samples = samples(own, surface, is_sound);
        let own_from_earlier = registration::own_from_other(&samples, own.pose, &earlier.skull.field, earlier.pose);
        let skull = moved(earlier.skull, &nalgebra::convert(own_from_earlier));

        let dome = Dome::of(own.pose);
        let heights = heights_over(&skull, own);
        let distances = dome.chart(|ray| {
            let on_vault = dome.along(ray, crate::complete::chart::SPHERE_MM);
            dome.value(&heights, ray).filter(|_| is_sound(on_vault)).map(f32::abs)
        });
        let under = |share| dome::quantile(&distances, share, LEAST_SHARED_RAYS).ok_or(ReferenceError::TooLittleShared);
        let residual = Residual { median_mm: under(0.5)?, p90_mm: under(0.9)? };
        if residual.median_mm > MOST_RESIDUAL.median_mm || residual.p90_mm > MOST_RESIDUAL.p90_mm {
            return Err(ReferenceError::Misfit(residual));
        }
        Ok(Self { slice_step: longest_step(&skull.view), skull, residual })
    }
}

impl std::fmt::Display for Residual {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:.2} mm, 90% under {:.2}", self.median_mm, self.p90_mm)
    }
}
