//! An orthographic camera, so that a millimetre is the same length all over a picture.

use glam::{Mat3, Mat4, Quat, Vec2, Vec3};

use crate::volume::{Point, Vector};

/// More than any head reaches to either side of the target.
const DEPTH_MM: f32 = 500.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Camera {
    pub target: Point,
    /// View space has x to the right, y up, and z towards the viewer.
    lps_from_view: Quat,
    /// What the view's shorter side spans.
    pub span_mm: f32,
}

pub fn vec3(vector: Vector) -> Vec3 {
    Vec3::from_array(vector.into())
}

impl Camera {
    /// Looks at `target` from the side `towards_viewer`, with `up` upward as far as may be.
    pub fn new(target: Point, towards_viewer: Vector, up: Vector, span_mm: f32) -> Self {
        let z = vec3(towards_viewer).normalize();
        let x = vec3(up).cross(z).try_normalize().unwrap_or(z.any_orthonormal_vector());
        Self { target, lps_from_view: Quat::from_mat3(&Mat3::from_cols(x, z.cross(x), z)), span_mm }
    }

    /// With the vertex upward, or the face where it looks from above or below.
    pub fn upright(target: Point, towards_viewer: Vector, span_mm: f32) -> Self {
        Self::new(
            target,
            towards_viewer,
            if towards_viewer.normalize().z.abs() > 0.95 { -Vector::y() } else { Vector::z() },
            span_mm,
        )
    }

    /// Right, up, and towards the viewer.
    pub fn axes(&self) -> [Vector; 3] {
        [Vec3::X, Vec3::Y, Vec3::Z].map(|axis| (self.lps_from_view * axis).to_array().into())
    }

    pub fn mm_a_pixel(&self, size: Vec2) -> f32 {
        self.span_mm / size.min_element().max(1.0)
    }

    /// Pixels from the top left of a view of `size`, and millimetres towards the viewer.
    pub fn project(&self, point: Point, size: Vec2) -> Vec3 {
        let view = self.lps_from_view.inverse() * vec3(point - self.target);
        (Vec2::new(view.x, -view.y) / self.mm_a_pixel(size) + size / 2.0).extend(view.z)
    }

    /// The point under a pixel, in the plane through the target.
    pub fn unproject(&self, pixel: Vec2, size: Vec2) -> Point {
        let ([right, up, _], mm) = (self.axes(), (pixel - size / 2.0) * self.mm_a_pixel(size));
        self.target + right * mm.x - up * mm.y
    }

    pub fn clip_from_lps(&self, size: Vec2) -> Mat4 {
        let half = size * self.mm_a_pixel(size) / 2.0;
        let clip_from_view =
            Mat4::from_translation(Vec3::Z / 2.0) * Mat4::from_scale(half.recip().extend(-0.5 / DEPTH_MM));
        clip_from_view * Mat4::from_rotation_translation(self.lps_from_view, vec3(self.target.coords)).inverse()
    }

    /// Turns the head with a drag: sideways about its own long axis, and up or down about the view's.
    pub fn orbit(&mut self, radians: Vec2) {
        let upright = (self.lps_from_view * Vec3::Y).z.signum();
        self.lps_from_view =
            (Quat::from_rotation_z(-radians.x * upright) * self.lps_from_view * Quat::from_rotation_x(-radians.y))
                .normalize();
    }

    pub fn pan(&mut self, pixels: Vec2, size: Vec2) {
        self.target = self.unproject(size / 2.0 - pixels, size);
    }

    /// Zooms in by `factor`, keeping the point under `pixel` where it is.
    pub fn zoom(&mut self, factor: f32, pixel: Vec2, size: Vec2) {
        let before = self.unproject(pixel, size);
        self.span_mm = (self.span_mm / factor).clamp(10.0, 900.0);
        self.target += before - self.unproject(pixel, size);
    }
}
