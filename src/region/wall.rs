//! Where a sound wall would lie within some outlines, going by the bone around them alone.

use nalgebra::Affine3;

use super::Footprint;
use crate::complete::chart::{self, Chart, Vault};
use crate::complete::{CompletionError, Pose, SurfaceModel};
use crate::segment::Skull;
use crate::volume::{Point, Vector};

/// The bone this near an outline may be a healed bevel, which falls away from the contour.
const BEVEL_MM: f32 = 6.0;
/// The sine of the lowest ray through the vault, over the ear and at the back of the head. Under them lies the base.
const FLOOR: [f32; 2] = [-0.42, -0.72];

#[derive(Debug, Clone)]
pub struct Wall {
    pub pose: Pose,
    pub vault: Vault,
    atlas_from_lps: Affine3<f32>,
}

/// Where a point lies in the wall.
#[derive(Debug, Clone, Copy)]
pub struct Depth {
    /// Negative over the outer table.
    pub under_outer_mm: f32,
    /// Positive beneath the wall.
    pub under_inner_mm: f32,
}

impl Depth {
    /// The wall's estimate may be out by this much, so bone this near its inner table may be lying under it.
    const INNER_DOUBT_MM: f32 = 1.2;
    const OUTER_DOUBT_MM: f32 = 3.0;
    /// However thin the wall, bone this near its outer table is in it.
    const THINNEST_MM: f32 = 2.5;

    pub fn is_over_wall(self) -> bool {
        self.under_outer_mm < -Self::OUTER_DOUBT_MM
    }

    pub fn is_in_wall(self) -> bool {
        let is_over_inner_table =
            self.under_inner_mm < -Self::INNER_DOUBT_MM || self.under_outer_mm < Self::THINNEST_MM;
        is_over_inner_table && !self.is_over_wall()
    }
}

/// Whether the vault is a simple wall in a direction of the atlas frame, so that a gap there is no natural one.
pub(super) fn is_simple(surface: &SurfaceModel, direction: Vector) -> bool {
    let ray = direction.normalize();
    let [side, back] = FLOOR;
    let towards_back = ray.xy().try_normalize(1e-6).map_or(0.0, |level| level.y.max(0.0));
    ray.z > side + (back - side) * towards_back && surface.irregularity_mm(ray) < SurfaceModel::SIMPLE_WALL_MM
}

impl Wall {
    pub fn new(pose: Pose, vault: Vault) -> Self {
        Self { atlas_from_lps: pose.atlas_from_lps(), pose, vault }
    }

    pub fn across(
        footprints: &[&Footprint],
        skull: &Skull,
        pose: &Pose,
        surface: &SurfaceModel,
    ) -> Result<Self, CompletionError> {
        let untrusted = Footprint::on_chart(footprints, pose, BEVEL_MM);
        Self::without(&untrusted, &surface.measure(skull, pose), pose, surface)
    }

    pub(super) fn without(
        untrusted: &Chart,
        measured: &Vault,
        pose: &Pose,
        surface: &SurfaceModel,
    ) -> Result<Self, CompletionError> {
        Ok(Self::new(*pose, surface.propose(measured, untrusted)?))
    }

    /// The radii of the inner and the outer table along a ray from the vault's centre.
    #[inline]
    pub fn tables(&self, ray: Vector) -> [f32; 2] {
        let pixel = chart::pixel(self.atlas_from_lps * ray, chart::SIZE);
        let outer = self.vault.outer.interpolate(pixel) * self.pose.scale;
        [outer - self.vault.thickness.interpolate(pixel) * self.pose.scale, outer]
    }

    #[inline]
    pub fn depth(&self, point: Point) -> Depth {
        let ray = point - self.pose.centre();
        let [inner, outer] = self.tables(ray);
        Depth { under_outer_mm: outer - ray.norm(), under_inner_mm: inner - ray.norm() }
    }

    /// Where a point's ray meets the outer table.
    pub fn on_outer_table(&self, point: Point) -> Point {
        let ray = (point - self.pose.centre()).normalize();
        self.pose.centre() + ray * self.tables(ray)[1]
    }
}
