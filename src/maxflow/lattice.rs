//! Numbers the voxels of the chosen blocks, so that neighbours lie close in memory and no arc is stored.

use crate::volume::{Volume, Voxel};

/// Voxels along a block's side.
pub const BLOCK: usize = 4;
pub const NODES_A_BLOCK: usize = BLOCK.pow(3);

/// Block 0 stands for every block that was not chosen. Its nodes have no capacity.
pub struct Lattice {
    numbers: Volume<u32>,
    corners: Vec<Voxel>,
    neighbours: Vec<[u32; 6]>,
}

impl Lattice {
    pub fn new(chosen: &Volume<u8>) -> Self {
        let mut lattice =
            Self { numbers: Volume::filled(chosen.grid, 0), corners: vec![[0; 3]], neighbours: vec![[0; 6]] };
        chosen.grid.all().voxels().filter(|&place| chosen[place] != 0).for_each(|place| lattice.add(place));
        lattice
    }

    /// Gives a block the next nodes.
    pub fn add(&mut self, place: Voxel) {
        let (number, grid) = (self.corners.len() as u32, self.numbers.grid);
        let around = std::array::from_fn(|side| grid.neighbour(place, side).map_or(0, |other| self.numbers[other]));
        for (side, &other) in around.iter().enumerate().filter(|(_, other)| **other != 0) {
            self.neighbours[other as usize][side ^ 1] = number;
        }
        self.numbers[place] = number;
        self.corners.push(place.map(|i| i * BLOCK));
        self.neighbours.push(around);
    }

    pub fn node_count(&self) -> u32 {
        (self.corners.len() * NODES_A_BLOCK) as u32
    }

    #[inline]
    pub fn node(&self, voxel: Voxel) -> Option<u32> {
        let (block, [x, y, z]) = (self.numbers[voxel.map(|i| i / BLOCK)], voxel.map(|i| i % BLOCK));
        (block > 0).then_some(block * NODES_A_BLOCK as u32 + ((z * BLOCK + y) * BLOCK + x) as u32)
    }

    pub fn voxel(&self, node: u32) -> Option<Voxel> {
        let (block, within) = (node as usize / NODES_A_BLOCK, node as usize % NODES_A_BLOCK);
        (block > 0).then(|| std::array::from_fn(|a| self.corners[block][a] + within / BLOCK.pow(a as u32) % BLOCK))
    }

    /// Sides are numbered as in `Grid::neighbour`, so `side ^ 1` leads back.
    #[inline(always)]
    pub fn neighbour(&self, node: u32, side: usize) -> u32 {
        const NODES: u32 = NODES_A_BLOCK as u32;
        let stride = 1 << (side & !1);
        let (mask, forward) = (3 * stride, side.is_multiple_of(2));
        if node & mask == if forward { mask } else { 0 } {
            self.neighbours[(node / NODES) as usize][side] * NODES + ((node % NODES) ^ mask)
        } else if forward {
            node + stride
        } else {
            node - stride
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.numbers.values[..]) + size_of_val(&self.corners[..]) + size_of_val(&self.neighbours[..])
    }
}
