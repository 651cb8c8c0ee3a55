//! The minimum cut of a 6-connected grid, re-solved after edits.
//!
//! The search is Boykov and Kolmogorov's (2004), on an implicit grid of blocks as in Jamriška et al. (2012). After an edit
//! it keeps the flow and both search trees, after Kohli and Torr (2007). Capacities are integers, and the cut is what the
//! source reaches, so the result depends on the capacities alone and not on the order of edits.

mod lattice;
mod search;

use std::collections::VecDeque;

use rayon::prelude::*;

use crate::volume::{Bits, Grid, Volume, Voxel};
pub use lattice::BLOCK;
use lattice::{Lattice, NODES_A_BLOCK};
use search::{Node, Tree};

/// Twice this still fits an arc's residual.
pub const MAX_LINK: u16 = u16::MAX / 2;
/// More than all six links of a voxel together, so that no cut goes against it.
pub const CERTAIN: i32 = 8 * MAX_LINK as i32;

/// What a cut costs.
pub trait Energy: Sync {
    /// How much more it costs to leave a voxel out than to take it in. Negative where taking it in costs more.
    fn preference(&self, voxel: Voxel) -> i32;
    /// The cost of parting two neighbours, the same both ways, at most [`MAX_LINK`].
    fn link(&self, a: Voxel, b: Voxel) -> u16;
}

pub struct Graph {
    lattice: Lattice,
    nodes: Vec<Node>,
    active: VecDeque<u32>,
    orphans: VecDeque<u32>,
    /// Counts augmentations, to date the distances that nodes remember.
    clock: u32,
    cut: Bits,
    /// The blocks in which a node may have changed its tree since `cut` was brought up to date.
    stirred: Vec<bool>,
}

/// A node before any flow. Those of a block that lie beyond the grid have no capacity.
fn fresh(lattice: &Lattice, grid: &Grid, energy: &impl Energy, index: u32) -> Node {
    let mut node = Node::default();
    let Some(voxel) = lattice.voxel(index).filter(|voxel| (0..3).all(|a| voxel[a] < grid.size[a])) else {
        return node;
    };
    node.excess = energy.preference(voxel);
    let [x, y, z] = voxel;
    let [left, front, below] = voxel.map(|i| i.wrapping_sub(1));
    // In the order of `Grid::neighbour`, written out so that the loop unrolls.
    let others = [[x + 1, y, z], [left, y, z], [x, y + 1, z], [x, front, z], [x, y, z + 1], [x, y, below]];
    for (side, other) in others.into_iter().enumerate() {
        if other[side / 2] >= grid.size[side / 2] {
            continue;
        }
        // A link to a voxel that is always out is one more cost of taking this one in.
        match lattice.neighbour(index, side) as usize {
            ..NODES_A_BLOCK => node.excess -= i32::from(energy.link(voxel, other)),
            _ => node.residual[side] = energy.link(voxel, other),
        }
    }
    node.plant();
    node
}

impl Graph {
    /// A graph over a grid of `size` voxels, with nodes only where `blocks` is not zero. Every other voxel is out.
    pub fn new(size: [usize; 3], blocks: &Volume<u8>, energy: &impl Energy) -> Self {
        let (lattice, grid) = (Lattice::new(blocks), Grid::centred(size, 1.0));
        // The room for more blocks takes no memory until it is used.
        let mut nodes = Vec::with_capacity(lattice.node_count() as usize * 9 / 8);
        nodes.par_extend((0..lattice.node_count()).into_par_iter().map(|index| fresh(&lattice, &grid, energy, index)));
        // A path can only start where two different trees, or a tree and a free node, meet.
        let borders = |&index: &u32| {
            let node: &Node = &nodes[index as usize];
            node.tree != Tree::Free
                && (0..6).any(|side| {
                    node.residual[side] > 0 && nodes[lattice.neighbour(index, side) as usize].tree != node.tree
                })
        };
        let borders: Vec<u32> = (0..lattice.node_count()).into_par_iter().filter(borders).collect();
        let (cut, stirred) = (Bits::empty(size), vec![true; nodes.len() / NODES_A_BLOCK]);
        let (active, orphans) = (VecDeque::new(), VecDeque::new());
        let mut graph = Self { lattice, nodes, active, orphans, clock: 0, cut, stirred };
        borders.into_iter().for_each(|index| graph.activate(index));
        graph
    }

    /// Gives a voxel's block its nodes, if it has none, and keeps the flow. `energy` has the graph's links.
    pub fn hold(&mut self, voxel: Voxel, energy: &impl Energy) {
        if self.lattice.node(voxel).is_some() {
            return;
        }
        let (first, grid) = (self.lattice.node_count(), Grid::centred(self.cut.size, 1.0));
        self.lattice.add(voxel.map(|i| i / BLOCK));
        let added = first..self.lattice.node_count();
        self.nodes.extend(added.clone().map(|index| fresh(&self.lattice, &grid, energy, index)));
        self.stirred.push(true);
        for index in added {
            self.activate(index);
            for side in 0..6 {
                let (other, link) = (self.lattice.neighbour(index, side), self.nodes[index as usize].residual[side]);
                // An older neighbour has so far paid for this link as for one to a voxel that is always out.
                if other < first && link > 0 {
                    self.nodes[other as usize].residual[side ^ 1] = link;
                    self.nodes[other as usize].excess += i32::from(link);
                    self.replant(other);
                    self.activate(other);
                }
            }
        }
    }

    /// Adds to the preference of a voxel that the graph holds.
    pub fn prefer(&mut self, voxel: Voxel, change: i32) {
        if let Some(index) = self.lattice.node(voxel).filter(|_| change != 0) {
            self.nodes[index as usize].excess += change;
            self.replant(index);
        }
    }

    /// Finds the minimum cut, starting from the flow so far. `poll` is called now and then, and may stop the search.
    ///
    /// The result is the voxels that the source reaches.
    pub fn solve<E>(&mut self, poll: impl FnMut() -> Result<(), E>) -> Result<&Bits, E> {
        self.search(poll)?;
        for (block, stirred) in self.stirred.iter_mut().enumerate() {
            for index in (block * NODES_A_BLOCK..).take(if std::mem::take(stirred) { NODES_A_BLOCK } else { 0 }) {
                let voxel =
                    self.lattice.voxel(index as u32).filter(|voxel| (0..3).all(|a| voxel[a] < self.cut.size[a]));
                voxel.into_iter().for_each(|voxel| self.cut.set(voxel, self.nodes[index].tree == Tree::Source));
            }
        }
        Ok(&self.cut)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + self.lattice.bytes()
    }
}
