//! The grid solver against a plain one, on random grids.

use std::collections::VecDeque;

use calvaria::maxflow::{BLOCK, CERTAIN, Energy, Graph};
use calvaria::volume::{Grid, Volume, Voxel};

/// From a node, across a side, to a node.
type Arc = (usize, usize, usize);

struct Random {
    preferences: Volume<i32>,
    links: Volume<u16>,
    blocks: Volume<u8>,
}

impl Energy for Random {
    fn preference(&self, voxel: Voxel) -> i32 {
        self.preferences[voxel]
    }

    fn link(&self, a: Voxel, b: Voxel) -> u16 {
        (self.links[a] + self.links[b]) % 11
    }
}

impl Random {
    fn new(random: &mut fastrand::Rng) -> Self {
        let (grid, strength) =
            (Grid::centred([random.usize(1..11), random.usize(1..10), random.usize(1..9)], 1.0), random.i32(3..40));
        let blocks = grid.coarsened([BLOCK; 3]);
        Self {
            preferences: Volume {
                grid,
                values: (0..grid.voxel_count())
                    .map(|_| random.i32(-strength..=strength + 2) * random.i32(0..2))
                    .collect(),
            },
            links: Volume { grid, values: (0..grid.voxel_count()).map(|_| random.u16(..11)).collect() },
            blocks: Volume {
                grid: blocks,
                values: (0..blocks.voxel_count()).map(|_| u8::from(random.u8(..6) > 0)).collect(),
            },
        }
    }

    /// What the source reaches after shortest augmenting paths, with every arc stored.
    fn plain_cut(&self) -> Vec<bool> {
        let grid = self.preferences.grid;
        let mut excess: Vec<i32> = grid
            .all()
            .voxels()
            .map(|voxel| if self.blocks[voxel.map(|i| i / BLOCK)] == 1 { self.preferences[voxel] } else { -CERTAIN })
            .collect();
        let mut residual: Vec<[i32; 6]> = grid
            .all()
            .voxels()
            .map(|a| std::array::from_fn(|side| grid.neighbour(a, side).map_or(0, |b| self.link(a, b).into())))
            .collect();
        loop {
            let mut reached: Vec<bool> = excess.iter().map(|&excess| excess > 0).collect();
            let mut queue: VecDeque<(usize, Vec<Arc>)> =
                (0..excess.len()).filter(|&node| reached[node]).map(|node| (node, Vec::new())).collect();
            let (end, path) = loop {
                let Some((node, path)) = queue.pop_front() else { return reached };
                if excess[node] < 0 {
                    break (node, path);
                }
                for side in (0..6).filter(|&side| residual[node][side] > 0) {
                    let next = grid.index(grid.neighbour(grid.voxel(node), side).unwrap());
                    if !std::mem::replace(&mut reached[next], true) {
                        queue.push_back((next, [&path[..], &[(node, side, next)]].concat()));
                    }
                }
            };
            let flow = path
                .iter()
                .map(|&(node, side, _)| residual[node][side])
                .fold(excess[path[0].0].min(-excess[end]), i32::min);
            (excess[path[0].0], excess[end]) = (excess[path[0].0] - flow, excess[end] + flow);
            for (node, side, next) in path {
                residual[node][side] -= flow;
                residual[next][side ^ 1] += flow;
            }
        }
    }
}

fn solved(graph: &mut Graph, grid: Grid) -> Vec<bool> {
    let cut = graph.solve(|| Ok::<(), ()>(())).unwrap();
    grid.all().voxels().map(|voxel| cut.get(voxel)).collect()
}

#[test]
fn the_cut_equals_a_plain_solvers_at_first_and_after_every_edit() {
    let mut mixed = 0;
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut energy = Random::new(&mut random);
        let grid = energy.preferences.grid;
        let mut graph = Graph::new(grid.size, &energy.blocks, &energy);
        for round in 0..6 {
            let cut = solved(&mut graph, grid);
            assert_eq!(cut, energy.plain_cut(), "seed {seed}, after {round} edits");
            mixed += usize::from(cut.contains(&true) && cut.contains(&false));
            for _ in 0..random.usize(1..30) {
                let (voxel, wanted) = (
                    grid.voxel(random.usize(..grid.voxel_count())),
                    [CERTAIN, -CERTAIN, 0, random.i32(-30..30)][random.usize(..4)],
                );
                if random.u8(..6) == 0 {
                    energy.blocks[voxel.map(|i| i / BLOCK)] = 1;
                    graph.hold(voxel, &energy);
                }
                graph.prefer(voxel, wanted - std::mem::replace(&mut energy.preferences[voxel], wanted));
            }
        }
    }
    assert!(mixed > 600, "only {mixed} cuts had both labels");
}
