//! A mesh in blocks that are simplified apart: on every core, and each within the processor's cache.

use rayon::prelude::*;
use rustc_hash::FxHashMap as HashMap;

use super::Mesh;
use crate::volume::Point;

pub type Triangles = Vec<[u32; 3]>;

/// Some of a mesh's triangles, with vertices of their own.
pub struct Block {
    pub mesh: Mesh,
    /// Each vertex's index in the whole mesh.
    pub origins: Vec<u32>,
}

impl Block {
    fn of(whole: &Mesh, triangles: &[[u32; 3]]) -> Self {
        let mut origins = Vec::new();
        let mut places = HashMap::with_capacity_and_hasher(triangles.len(), Default::default());
        let mut place = |vertex: u32| {
            *places.entry(vertex).or_insert_with(|| {
                origins.push(vertex);
                origins.len() as u32 - 1
            })
        };
        let triangles = triangles.iter().map(|triangle| triangle.map(&mut place)).collect();
        let vertices = origins.iter().map(|&vertex| whole.vertices[vertex as usize]).collect();
        Self { mesh: Mesh { vertices, triangles }, origins }
    }

    /// Those of the whole mesh's values that belong to its vertices.
    pub fn own<T: Copy>(&self, by_vertex: &[T]) -> Vec<T> {
        self.origins.iter().map(|&vertex| by_vertex[vertex as usize]).collect()
    }

    pub fn in_whole(&self, triangles: &[[u32; 3]]) -> Vec<[u32; 3]> {
        triangles.iter().map(|triangle| triangle.map(|vertex| self.origins[vertex as usize])).collect()
    }

    /// Which of its vertices lie within some rings of triangles of the flawed ones. `None` where it has no flawed one.
    fn around(&self, is_flawed: &[bool], rings: usize) -> Option<Vec<bool>> {
        let mut near = Some(self.own(is_flawed)).filter(|near| near.contains(&true))?;
        for _ in 0..rings {
            let touches = |triangle: &&[u32; 3]| triangle.iter().any(|&vertex| near[vertex as usize]);
            let ring: Vec<u32> = self.mesh.triangles.iter().filter(touches).flatten().copied().collect();
            ring.into_iter().for_each(|vertex| near[vertex as usize] = true);
        }
        Some(near)
    }
}

impl Mesh {
    fn blocks(&self, side_mm: f32) -> Vec<Block> {
        let mut by_place: HashMap<[i32; 3], Vec<[u32; 3]>> = HashMap::default();
        let place = |vertex: &Point| vertex.map(|mm| (mm / side_mm).floor() as i32).into();
        let places: Vec<[i32; 3]> = self.vertices.par_iter().map(place).collect();
        let place_of = |triangle: &[u32; 3]| places[triangle[0] as usize];
        for run in self.triangles.chunk_by(|a, b| place_of(a) == place_of(b)) {
            by_place.entry(place_of(&run[0])).or_default().extend(run);
        }
        let groups: Vec<_> = by_place.into_values().collect();
        groups.par_iter().map(|triangles| Block::of(self, triangles)).collect()
    }

    /// The mesh with each block made simple, or the mesh itself where that cannot be done without a flaw.
    ///
    /// `simplify` gives a block's triangles in the whole mesh, from its locked vertices and the number of the attempt.
    /// Round the vertices that `flaws` finds in the result, more are locked, and those blocks are done again.
    pub(super) fn simplified_in_blocks(
        &self,
        side_mm: f32,
        must_stay: impl Fn(Point) -> bool + Sync,
        simplify: impl Fn(&Block, &[bool], usize) -> Triangles + Sync,
        flaws: impl Fn(&Triangles) -> Vec<u32>,
    ) -> Self {
        const ATTEMPTS: usize = 8;
        let blocks = self.blocks(side_mm);
        let seams = self.seams(&blocks);
        let first_attempt = |block: &Block| {
            let vertices = block.mesh.vertices.iter().zip(block.own(&seams));
            let locked: Vec<bool> = vertices.map(|(&vertex, is_on_seam)| is_on_seam || must_stay(vertex)).collect();
            (simplify(block, &locked, 0), locked)
        };
        let (mut simple, mut locked): (Vec<_>, Vec<_>) = blocks.par_iter().with_max_len(1).map(first_attempt).unzip();
        for attempt in 1..=ATTEMPTS {
            let joined = simple.concat();
            let flawed = flaws(&joined);
            if flawed.is_empty() {
                return self.subset(joined);
            }
            let mut is_flawed = vec![false; self.vertices.len()];
            flawed.into_iter().for_each(|vertex| is_flawed[vertex as usize] = true);
            (&blocks, &mut simple, &mut locked).into_par_iter().with_max_len(1).for_each(|(block, simple, locked)| {
                let Some(near) = block.around(&is_flawed, 2 * attempt) else { return };
                locked.iter_mut().zip(near).for_each(|(locked, near)| *locked |= near);
                *simple = simplify(block, locked, attempt);
            });
        }
        self.clone()
    }

    /// Which vertices are shared between blocks, and so must stay.
    fn seams(&self, blocks: &[Block]) -> Vec<bool> {
        let mut users = vec![0_u8; self.vertices.len()];
        blocks.iter().flat_map(|block| &block.origins).for_each(|&vertex| users[vertex as usize] += 1);
        users.into_iter().map(|users| users > 1).collect()
    }
}
