//! Grows a tree from each terminal, pushes flow where they meet, and repairs them.

use super::{Graph, NODES_A_BLOCK};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Tree {
    #[default]
    Free,
    Source,
    Sink,
}

/// A node's parent is a side, from 0 to 5, or one of these.
const TERMINAL: u8 = 6;
const ORPHAN: u8 = 7;

#[derive(Debug, Clone, Copy, Default)]
pub struct Node {
    /// What can still flow to each neighbour.
    pub residual: [u16; 6],
    /// What can still flow from the source or, if negative, to the sink.
    pub excess: i32,
    /// When `depth`, the steps to the terminal, was last known to be right.
    checked: u32,
    depth: u16,
    parent: u8,
    pub tree: Tree,
    queued: bool,
}

impl Node {
    /// Makes a node with excess a root of its terminal's tree.
    pub fn plant(&mut self) {
        if self.excess != 0 {
            (self.tree, self.parent, self.depth) =
                (if self.excess > 0 { Tree::Source } else { Tree::Sink }, TERMINAL, 1);
        }
    }
}

impl Graph {
    #[inline(always)]
    fn node(&mut self, index: u32) -> &mut Node {
        &mut self.nodes[index as usize]
    }

    /// What an arc from `parent` to its neighbour `child`, on `side`, can carry in the direction of `tree`'s flow.
    #[inline(always)]
    fn capacity(&mut self, tree: Tree, parent: u32, side: usize, child: u32) -> u16 {
        if tree == Tree::Source { self.node(parent).residual[side] } else { self.node(child).residual[side ^ 1] }
    }

    pub(super) fn activate(&mut self, index: u32) {
        self.stirred[index as usize / NODES_A_BLOCK] = true;
        if !std::mem::replace(&mut self.node(index).queued, true) {
            self.active.push_back(index);
        }
    }

    fn orphan(&mut self, index: u32) {
        if std::mem::replace(&mut self.node(index).parent, ORPHAN) != ORPHAN {
            self.orphans.push_back(index);
        }
    }

    /// Lets go of a node that leaves `tree`: its children are orphaned, and neighbours that could reach it look again.
    fn leave(&mut self, index: u32, tree: Tree) {
        self.stirred[index as usize / NODES_A_BLOCK] = true;
        for side in 0..6 {
            let other = self.lattice.neighbour(index, side);
            let Node { tree: others_tree, parent, .. } = *self.node(other);
            if others_tree != Tree::Free && self.capacity(others_tree, other, side ^ 1, index) > 0 {
                self.activate(other);
            }
            if others_tree == tree && tree != Tree::Free && usize::from(parent) == side ^ 1 {
                self.orphan(other);
            }
        }
    }

    /// Restores the trees' invariants at a node whose excess was changed.
    pub(super) fn replant(&mut self, index: u32) {
        let before = *self.node(index);
        self.node(index).plant();
        if self.node(index).tree != before.tree {
            self.leave(index, before.tree);
            self.activate(index);
        } else if before.excess == 0 && before.parent == TERMINAL && before.tree != Tree::Free {
            self.orphan(index);
        }
    }

    /// The node's steps to its terminal, or `None` if the way leads to an orphan.
    fn depth(&mut self, start: u32) -> Option<u16> {
        let (clock, mut index, mut depth) = (self.clock, start, 0_u16);
        loop {
            let node = *self.node(index);
            match node.parent {
                ORPHAN => return None,
                TERMINAL => depth = depth.saturating_add(1),
                _ if node.checked == clock => depth = depth.saturating_add(node.depth),
                side => {
                    (index, depth) = (self.lattice.neighbour(index, side.into()), depth.saturating_add(1));
                    continue;
                }
            }
            break;
        }
        let (mut on_the_way, mut remaining) = (start, depth);
        while on_the_way != index {
            let node = self.node(on_the_way);
            (node.checked, node.depth, remaining) = (clock, remaining, remaining - 1);
            let side = node.parent.into();
            on_the_way = self.lattice.neighbour(on_the_way, side);
        }
        Some(depth)
    }

    fn adopt_orphans(&mut self) {
        self.clock += 1;
        while let Some(index) = self.orphans.pop_front() {
            let Node { tree, parent: ORPHAN, .. } = *self.node(index) else { continue };
            let mut best: Option<(u16, usize)> = None;
            for side in 0..6 {
                let other = self.lattice.neighbour(index, side);
                if self.node(other).tree == tree
                    && self.capacity(tree, other, side ^ 1, index) > 0
                    && let Some(depth) = self.depth(other).filter(|&depth| best.is_none_or(|best| depth < best.0))
                {
                    best = Some((depth, side));
                }
            }
            let (clock, node) = (self.clock, self.node(index));
            if let Some((depth, side)) = best {
                (node.parent, node.depth, node.checked) = (side as u8, depth.saturating_add(1), clock);
            } else {
                node.tree = Tree::Free;
                self.leave(index, tree);
            }
        }
    }

    fn push(&mut self, from: u32, side: usize, to: u32, flow: u16) {
        self.node(from).residual[side] -= flow;
        self.node(to).residual[side ^ 1] += flow;
    }

    /// Pushes all that fits along the path through the arc from a source node to a sink node.
    fn augment(&mut self, from: u32, side: usize, to: u32) {
        let ends = [(Tree::Source, from), (Tree::Sink, to)];
        let mut flow = self.node(from).residual[side];
        for (tree, mut index) in ends {
            while let up @ ..6 = usize::from(self.node(index).parent) {
                let parent = self.lattice.neighbour(index, up);
                (flow, index) = (flow.min(self.capacity(tree, parent, up ^ 1, index)), parent);
            }
            flow = self.node(index).excess.abs().min(flow.into()) as u16;
        }
        self.push(from, side, to, flow);
        for (tree, mut index) in ends {
            while let up @ ..6 = usize::from(self.node(index).parent) {
                let parent = self.lattice.neighbour(index, up);
                if tree == Tree::Source {
                    self.push(parent, up ^ 1, index, flow)
                } else {
                    self.push(index, up, parent, flow)
                }
                if self.capacity(tree, parent, up ^ 1, index) == 0 {
                    self.orphan(index);
                }
                index = parent;
            }
            let root = self.node(index);
            root.excess -= root.excess.signum() * i32::from(flow);
            if root.excess == 0 {
                self.orphan(index);
            }
        }
    }

    /// Takes free neighbours into the node's tree, and pushes flow to those of the other tree until none is left.
    fn grow(&mut self, index: u32) {
        let mut side = 0;
        while side < 6 {
            let (Node { tree, depth, .. }, other) = (*self.node(index), self.lattice.neighbour(index, side));
            let others_tree = self.node(other).tree;
            if tree == Tree::Free {
                return;
            } else if others_tree == tree || self.capacity(tree, index, side, other) == 0 {
                side += 1;
            } else if others_tree == Tree::Free {
                let child = self.node(other);
                (child.tree, child.parent, child.depth, child.checked) =
                    (tree, side as u8 ^ 1, depth.saturating_add(1), 0);
                self.activate(other);
            } else {
                if tree == Tree::Source {
                    self.augment(index, side, other)
                } else {
                    self.augment(other, side ^ 1, index)
                }
                self.adopt_orphans();
            }
        }
    }

    pub(super) fn search<E>(&mut self, mut poll: impl FnMut() -> Result<(), E>) -> Result<(), E> {
        self.adopt_orphans();
        while !self.active.is_empty() {
            poll()?;
            for _ in 0..1 << 16 {
                let Some(index) = self.active.pop_front() else { break };
                self.node(index).queued = false;
                self.grow(index);
            }
        }
        Ok(())
    }
}
