//! The triangles for each of a cube's 256 patterns of inside corners, derived from one rule.
//!
//! On each face, a line cuts off every stretch of inside corners, so two inside corners that meet only diagonally are
//! parted. Neighbouring cubes see the same face and agree, which makes every surface closed and manifold.

use std::sync::LazyLock;

/// The corner at which an edge starts, as x, y and z bits, and the axis along which it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub corner: usize,
    pub axis: usize,
}

impl Edge {
    fn between(a: usize, b: usize) -> Self {
        Self { corner: a & b, axis: (a ^ b).trailing_zeros() as usize }
    }

    fn shares_a_face(self, other: Self) -> bool {
        (0..3).any(|axis| axis != self.axis && axis != other.axis && (self.corner ^ other.corner) >> axis & 1 == 0)
    }
}

pub static TRIANGLES: LazyLock<[Vec<[Edge; 3]>; 256]> = LazyLock::new(|| std::array::from_fn(triangles));

/// The lines on the cube's faces, each with the outside on its left.
fn lines(pattern: usize) -> Vec<(Edge, Edge)> {
    let inside = |corner: usize| pattern >> corner & 1 == 1;
    let mut lines = Vec::new();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]) {
        let (u, v) = (1 << ((axis + 1) % 3), 1 << ((axis + 2) % 3));
        let anticlockwise = if side == 1 { [0, u, u | v, v] } else { [0, v, u | v, u] };
        let corner = |i: usize| anticlockwise[i % 4] | side << axis;
        for enter in (0..4).filter(|&i| !inside(corner(i)) && inside(corner(i + 1))) {
            let leave = (enter + 1..enter + 4)
                .find(|&i| !inside(corner(i + 1)))
                .expect("the walk returns to its outside corner");
            lines.push((
                Edge::between(corner(enter), corner(enter + 1)),
                Edge::between(corner(leave), corner(leave + 1)),
            ));
        }
    }
    lines
}

fn triangles(pattern: usize) -> Vec<[Edge; 3]> {
    let (mut lines, mut triangles) = (lines(pattern), Vec::new());
    while let Some((first, mut next)) = lines.pop() {
        let mut ring = vec![first];
        while let Some(line) = lines.iter().position(|line| line.0 == next) {
            ring.push(next);
            next = lines.swap_remove(line).1;
        }
        // A diagonal that lay in a face could coincide with the neighbouring cube's.
        let at = |i: usize| ring[i % ring.len()];
        let hub = (0..ring.len()).find(|&hub| (2..ring.len() - 1).all(|i| !at(hub).shares_a_face(at(hub + i))));
        let hub = hub.expect("every ring has a fan that stays inside the cube");
        triangles.extend((1..ring.len() - 1).map(|i| [at(hub), at(hub + i), at(hub + i + 1)]));
    }
    triangles
}
