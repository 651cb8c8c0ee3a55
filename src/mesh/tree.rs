//! A bounding-box hierarchy over a mesh's triangles, for rays, distances and overlaps.

use glam::Vec3A;

use super::{Mesh, area_normal};
use crate::volume::{Point, Vector};

const LEAF_TRIANGLES: usize = 4;
/// Fewer are not worth another thread.
const PARALLEL_TRIANGLES: usize = 8192;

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

    #[inline(always)]
    fn touches(self, other: Self) -> bool {
        (self.low.cmple(other.high) & other.low.cmple(self.high)).all()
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

/// A node, with its triangles.
#[derive(Clone, Copy)]
struct Branch<'a> {
    node: usize,
    order: &'a [u32],
}

impl Branch<'_> {
    /// `None` for a leaf.
    fn halves(self) -> Option<[Self; 2]> {
        let (first, second) = self.order.split_at(self.order.len() / 2);
        let halves = [Self { node: 2 * self.node, order: first }, Self { node: 2 * self.node + 1, order: second }];
        (self.order.len() > LEAF_TRIANGLES).then_some(halves)
    }
}

/// Orders triangles, given with their centres, so that each half of each half lies close together.
fn sort(triangles: &mut [(Point, u32)]) {
    if triangles.len() > LEAF_TRIANGLES {
        let boxes = triangles.iter().map(|&(centre, _)| Bounds { low: vec3(centre), high: vec3(centre) });
        let Bounds { low, high } = boxes.reduce(Bounds::union).unwrap_or_default();
        let axis = (high - low).max_position();
        let half = triangles.len() / 2;
        triangles.select_nth_unstable_by(half, |a, b| a.0[axis].total_cmp(&b.0[axis]));
        let (first, second) = triangles.split_at_mut(half);
        if 2 * half > PARALLEL_TRIANGLES {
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

    /// Some triangle that is within `mm` of a point. The one that is `likely` is tried first.
    pub fn near(&self, point: Point, mm: f32, likely: usize) -> Option<usize> {
        let is_near =
            |triangle: usize| (closest_on(self.mesh.corners(triangle), point) - point).norm_squared() < mm * mm;
        if likely < self.order.len() && is_near(likely) {
            return Some(likely);
        }
        let mut found = None;
        self.search(1, &self.order, &mut { mm }, &|bounds| bounds.distance(point), &mut |triangle, limit| {
            if found.is_none() && Bounds::of(self.mesh.corners(triangle)).distance(point) < mm && is_near(triangle) {
                found = Some(triangle);
                *limit = -1.0;
            }
        });
        found
    }

    pub fn is_near(&self, point: Point, mm: f32) -> bool {
        self.near(point, mm, usize::MAX).is_some()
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

    /// Every pair of triangles whose boxes touch and that passes a test, once.
    pub fn pairs(&self, test: impl Fn(usize, usize) -> bool + Sync) -> Vec<[usize; 2]> {
        let boxes: Vec<Bounds> = self.mesh.faces().map(Bounds::of).collect();
        let root = Branch { node: 1, order: &self.order };
        self.pairs_within(root, &|a, b| boxes[a].touches(boxes[b]) && test(a, b))
    }

    fn pairs_within(&self, branch: Branch, test: &(impl Fn(usize, usize) -> bool + Sync)) -> Vec<[usize; 2]> {
        let Some([first, second]) = branch.halves() else {
            let triangles = || branch.order.iter().map(|&triangle| triangle as usize);
            let pairs = triangles().flat_map(|a| triangles().filter(move |&b| a < b).map(move |b| [a, b]));
            return pairs.filter(|&[a, b]| test(a, b)).collect();
        };
        let [of_first, of_second] = [first, second].map(|half| move || self.pairs_within(half, test));
        let is_large = branch.order.len() > PARALLEL_TRIANGLES;
        let (mut pairs, more) = if is_large { rayon::join(of_first, of_second) } else { (of_first(), of_second()) };
        pairs.extend(more);
        self.pairs_between(first, second, test, &mut pairs);
        pairs
    }

    fn pairs_between(&self, a: Branch, b: Branch, test: &impl Fn(usize, usize) -> bool, pairs: &mut Vec<[usize; 2]>) {
        if !self.nodes[a.node].touches(self.nodes[b.node]) {
            return;
        }
        let [larger, other] = if a.order.len() < b.order.len() { [b, a] } else { [a, b] };
        if let Some(halves) = larger.halves() {
            return halves.into_iter().for_each(|half| self.pairs_between(half, other, test, pairs));
        }
        for &own in larger.order {
            let all = other.order.iter().map(|&other| [own as usize, other as usize]);
            pairs.extend(all.filter(|&[a, b]| test(a, b)));
        }
    }
}
