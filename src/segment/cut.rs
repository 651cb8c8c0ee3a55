//! CutCNN's graph cut over the maps, with the user's seeds, and the skull that it gives.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap as HashMap;

use super::maps::{Maps, STEPS_A_NAT};
use super::{Label, Seeds, Segmentation, spread};
use crate::io::Head;
use crate::maxflow::{BLOCK, CERTAIN, Energy, Graph, MAX_LINK};
use crate::progress::{Cancelled, Progress};
use crate::volume::{Bits, Field, Piece, Voxel, pieces};

/// Capacities are this much finer than the maps, so that a fraction in λ counts.
const CAPACITY_A_STEP: i32 = 10;
/// The slope of a calibrated network's odds across the surface.
const MM_A_NAT: f32 = 0.22;
/// How near a voxel's centre the surface passes where the cut overrules the odds.
const OVERRULED_MM: f32 = 0.15;

/// How far from the surface a voxel with these odds lies.
fn distance(steps: f32) -> f32 {
    (steps * (-MM_A_NAT / STEPS_A_NAT)).clamp(-Field::OUTSIDE_MM, Field::OUTSIDE_MM)
}

/// Labelling a voxel costs `-ln p`, and parting neighbours `-λ ln max(pe)`.
struct Costs<'a> {
    maps: &'a Maps,
    /// By the lesser smoothness of two neighbours.
    links: [u16; 256],
}

impl<'a> Costs<'a> {
    fn new(maps: &'a Maps, lambda: f32) -> Self {
        let link = |steps: usize| lambda * maps.edge_weight * steps as f32 * CAPACITY_A_STEP as f32;
        Self { maps, links: std::array::from_fn(|steps| (link(steps) as u16).min(MAX_LINK)) }
    }
}

impl Energy for Costs<'_> {
    fn preference(&self, voxel: Voxel) -> i32 {
        match self.maps.odds[voxel] {
            i8::MIN => -CERTAIN,
            odds => i32::from(odds) * CAPACITY_A_STEP,
        }
    }

    #[inline(always)]
    fn link(&self, a: Voxel, b: Voxel) -> u16 {
        self.links[usize::from(self.maps.smoothness[a].min(self.maps.smoothness[b]))]
    }
}

/// Holds the flow between edits.
pub struct Cutter {
    pub maps: Arc<Maps>,
    pub lambda: f32,
    /// The voxels whose odds favour bone.
    likely: Bits,
    /// The largest piece of those.
    likely_skull: OnceLock<Piece>,
    graph: Option<Graph>,
    /// The preferences in the graph that differ from the network's, by voxel index.
    edited: HashMap<usize, i32>,
}

impl Cutter {
    pub fn new(maps: Arc<Maps>, lambda: f32) -> Self {
        Self {
            likely: Bits::of(&maps.odds, |odds| odds > 0),
            likely_skull: OnceLock::new(),
            maps,
            lambda,
            graph: None,
            edited: HashMap::default(),
        }
    }

    /// The network's energy, before any seed.
    pub fn energy(&self) -> impl Energy {
        Costs::new(&self.maps, self.lambda)
    }

    pub fn graph_bytes(&self) -> usize {
        self.graph.as_ref().map_or(0, Graph::bytes)
    }

    /// The minimum cut with these seeds. It starts from the last one.
    pub fn solve(&mut self, seeds: &Seeds, progress: &Progress) -> Result<Bits, Cancelled> {
        let (costs, grid) = (Costs::new(&self.maps, self.lambda), self.maps.odds.grid);
        let is_skull = |voxel: Voxel| {
            let skull = self.likely_skull.get_or_init(|| pieces(&self.likely).into_iter().next().unwrap_or_default());
            skull.contains(voxel)
        };
        let spread = spread::overridden_odds(&self.maps, seeds, is_skull)
            .into_iter()
            .map(|(index, odds)| (index, i32::from(odds) * CAPACITY_A_STEP));
        let hard =
            seeds.0.iter().map(|(&index, seed)| (index, if seed.label == Label::Bone { CERTAIN } else { -CERTAIN }));
        let edited: HashMap<usize, i32> = spread.chain(hard).collect();

        let graph = self.graph.get_or_insert_with(|| {
            Graph::new(
                grid.size,
                &Bits::of(&self.maps.odds, |odds| odds != i8::MIN).cells(&grid, [BLOCK; 3], 0),
                &costs,
            )
        });
        edited.iter().filter(|edit| *edit.1 > -CERTAIN).for_each(|edit| graph.hold(grid.voxel(*edit.0), &costs));
        for &index in edited.keys().chain(self.edited.keys().filter(|index| !edited.contains_key(index))) {
            let voxel = grid.voxel(index);
            let [now, before] =
                [&edited, &self.edited].map(|edits| edits.get(&index).copied().unwrap_or(costs.preference(voxel)));
            graph.prefer(voxel, now - before);
        }
        self.edited = edited;
        graph.solve(|| progress.report("Cutting out the skull", 0.5)).cloned()
    }

    /// The cut decides what is bone, and the odds place the surface between voxel centres.
    pub fn segment(&mut self, head: &Head, seeds: &Seeds, progress: &Progress) -> Result<Segmentation, Cancelled> {
        let (cut, odds) = (self.solve(seeds, progress)?, &self.maps.odds);
        let (grid, mut field) = (odds.grid, odds.map(|odds| distance(odds.into())));
        cut.differences(&self.likely).for_each(|voxel| {
            let overruled = if cut.get(voxel) { -OVERRULED_MM } else { OVERRULED_MM };
            // A stroke says nothing of where in a voxel the surface is, so it only speaks where the network is overruled.
            let stroked = self.edited.get(&grid.index(voxel));
            let stroked = stroked.map(|preference| distance((preference / CAPACITY_A_STEP).clamp(-25, 25) as f32));
            field[voxel] = stroked.filter(|&mm| (mm < 0.0) == cut.get(voxel)).unwrap_or(overruled);
        });
        let seeded = |piece: &Piece| piece.voxels().any(|voxel| seeds.label(grid.index(voxel)) == Some(Label::Bone));
        Ok(Segmentation::of_field(field, &cut, head, seeded))
    }
}
