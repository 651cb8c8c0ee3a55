//! A bounding-box hierarchy over a mesh's triangles, for rays, distances and overlaps.

use glam::Vec3A;

use super::{Mesh, area_normal};
use crate::volume::{Point, Vector};

const LEAF_TRIANGLES: usize = 4;

#[derive(Clone, Copy, Default)]
struct Bounds {
    low: Vec3A,
    high: Vec3A,
}

#[inline(always)]
fn vec3(point: Point) -> Vec3A {
    Vec3A::new(point.x, point.y, point.z)
}

impl Bounds {
    fn of([a, b, c]: [Point; 3]) -> Self {
        let (a, b, c) = (vec3(a), vec3(b), vec3(c));
        Self { low: a.min(b).min(c), high: a.max(b).max(c) }
    }

    #[inline(always)]
    fn distance(self, point: Point) -> f32 {
        (vec3(point).max(self.low).min(self.high) - vec3(point)).length()
    }

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Hit {
    pub triangle: usize,
    pub point: Point,
    pub distance_mm: f32,
}

/// A balanced tree in heap order: node `n` halves its triangles between nodes `2n` and `2n + 1`.
pub struct Tree<'a> {
    mesh: &'a Mesh,
    order: Vec<u32>,
    nodes: Vec<Bounds>,
}

/// Orders triangles, given with their centres, so that each half of each half lies close together.
fn sort(triangles: &mut [(Point, u32)]) {
    if triangles.len() > LEAF_TRIANGLES {
        let (low, high) =
            triangles.iter().fold((triangles[0].0, triangles[0].0), |(low, high), t| (low.inf(&t.0), high.sup(&t.0)));
        let (axis, half) = ((high - low).imax(), triangles.len() / 2);
        triangles.select_nth_unstable_by(half, |a, b| a.0[axis].total_cmp(&b.0[axis]));
        let (first, second) = triangles.split_at_mut(half);
        if half > 4096 {
            rayon::join(|| sort(first), || sort(second));
        } else {
            sort(first);
            sort(second);
        }
    }
}

fn bound(mesh: &Mesh, order: &[u32], node: usize, nodes: &mut [Bounds]) -> Bounds {
    nodes[node] = if order.len() > LEAF_TRIANGLES {
        let (first, second) = order.split_at(order.len() / 2);
        bound(mesh, first, 2 * node, nodes).union(bound(mesh, second, 2 * node + 1, nodes))
    } else {
        order
            .iter()
            .map(|&triangle| Bounds::of(mesh.corners(triangle as usize)))
            .reduce(Bounds::union)
            .unwrap_or_default()
    };
    nodes[node]
}

/// The multiple of `direction` at which a line from `from` meets a triangle.
pub(super) fn pierce([a, b, c]: [Point; 3], from: Point, direction: Vector) -> Option<f32> {
    let normal = area_normal([a, b, c]);
    let (facing, turn) = (normal.dot(&direction), (a - from).cross(&direction));
    let (u, v) = ((c - a).dot(&turn) / facing, -(b - a).dot(&turn) / facing);
    (u >= 0.0 && v >= 0.0 && u + v <= 1.0).then(|| (a - from).dot(&normal) / facing)
}

fn closest_on(face: [Point; 3], point: Point) -> Point {
    let normal = area_normal(face);
    if let Some(along) = pierce(face, point, normal) {
        return point + normal * along;
    }
    let [a, b, c] = [0, 1, 2].map(|side| {
        let (start, edge) = (face[side], face[(side + 1) % 3] - face[side]);
        start + edge * ((point - start).dot(&edge) / edge.norm_squared().max(f32::MIN_POSITIVE)).clamp(0.0, 1.0)
    });
    [b, c].into_iter().fold(a, |best, other| {
        if (other - point).norm_squared() < (best - point).norm_squared() { other } else { best }
    })
}

impl<'a> Tree<'a> {
    pub fn new(mesh: &'a Mesh) -> Self {
        let mut centres: Vec<(Point, u32)> = mesh.faces().map(|[a, b, c]| a + b.coords + c.coords).zip(0..).collect();
        sort(&mut centres);
        let order: Vec<u32> = centres.into_iter().map(|(_, triangle)| triangle).collect();
        let mut nodes = vec![Bounds::default(); 2 * order.len().div_ceil(LEAF_TRIANGLES).next_power_of_two()];
        bound(mesh, &order, 1, &mut nodes);
        Self { mesh, order, nodes }
    }

    pub fn mesh(&self) -> &'a Mesh {
        self.mesh
    }

    /// Visits, nearer boxes first, the triangles in boxes whose `cost` is under `limit`. `visit` may lower the limit.
    fn search(
        &self,
        node: usize,
        order: &[u32],
        limit: &mut f32,
        cost: &impl Fn(Bounds) -> f32,
        visit: &mut impl FnMut(usize, &mut f32),
    ) {
        if order.len() <= LEAF_TRIANGLES {
            return order.iter().for_each(|&triangle| visit(triangle as usize, limit));
        }
        let (first, second) = order.split_at(order.len() / 2);
        let mut halves =
            [(cost(self.nodes[2 * node]), 2 * node, first), (cost(self.nodes[2 * node + 1]), 2 * node + 1, second)];
        if halves[1].0 < halves[0].0 {
            halves.swap(0, 1);
        }
        for (least, node, order) in halves {
            if least < *limit {
                self.search(node, order, limit, cost, visit);
            }
        }
    }

    fn nearest_hit(
        &self,
        mut within_mm: f32,
        cost: impl Fn(Bounds) -> f32,
        hit: impl Fn([Point; 3]) -> Option<(Point, f32)>,
    ) -> Option<Hit> {
        let mut best = None;
        self.search(1, &self.order, &mut within_mm, &cost, &mut |triangle, limit| {
            if let Some((point, distance_mm)) = hit(self.mesh.corners(triangle)).filter(|hit| hit.1 < *limit) {
                (*limit, best) = (distance_mm, Some(Hit { triangle, point, distance_mm }));
            }
        });
        best
    }

    /// Whether any of the surface is within `mm` of a point. It stops at the first that is.
    pub fn is_near(&self, point: Point, mm: f32) -> bool {
        let mut limit = mm;
        self.search(1, &self.order, &mut limit, &|bounds| bounds.distance(point), &mut |triangle, limit| {
            if *limit > 0.0 && (closest_on(self.mesh.corners(triangle), point) - point).norm() < mm {
                *limit = -1.0;
            }
        });
        limit < 0.0
    }

    /// The point of the surface that is nearest to `point`, if it is within `within_mm`.
    pub fn closest(&self, point: Point, within_mm: f32) -> Option<Hit> {
        let cost = |bounds: Bounds| bounds.distance(point);
        self.nearest_hit(within_mm, cost, |face| Some(closest_on(face, point)).map(|on| (on, (on - point).norm())))
    }

    /// Where a ray along a unit direction first meets the surface.
    pub fn cast(&self, from: Point, direction: Vector, within_mm: f32) -> Option<Hit> {
        let inverse = vec3(direction.map(|d| 1.0 / if d == 0.0 { 1e-20 } else { d }).into());
        let cost = |bounds: Bounds| {
            let (a, b) = ((bounds.low - vec3(from)) * inverse, (bounds.high - vec3(from)) * inverse);
            let enter = a.min(b).max_element().max(0.0);
            if enter <= a.max(b).min_element() + 1e-4 { enter } else { f32::INFINITY }
        };
        self.nearest_hit(within_mm, cost, |face| {
            pierce(face, from, direction).filter(|&mm| mm > 0.0).map(|mm| (from + direction * mm, mm))
        })
    }

    /// Visits the triangles that could touch `face`.
    pub fn for_nearby(&self, face: [Point; 3], mut visit: impl FnMut(usize)) {
        let own = Bounds::of(face);
        let gap = |other: Bounds| (other.low - own.high).max(own.low - other.high).max_element();
        self.search(1, &self.order, &mut 1e-6, &gap, &mut |triangle, _| {
            if gap(Bounds::of(self.mesh.corners(triangle))) <= 0.0 {
                visit(triangle);
            }
        });
    }
}
