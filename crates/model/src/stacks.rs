//! Call stacks in the host code, as functions and lines. The field names are those of `stacks.json`.

use std::collections::BTreeMap;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::manifest::Site;

/// Far more frames than an agent keeps, inlined ones included. Only a damaged tree has a deeper stack.
const DEEPEST: usize = 2048;

/// Names a stack in a [`StackTree`].
pub type StackId = usize;

/// Stacks, which share their outer frames.
#[derive(Clone, Debug, Default, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
#[serde(default)]
pub struct StackTree {
    pub frames: Vec<Site>,
    /// Each stack's innermost frame, and the stack of its caller, which comes earlier.
    pub nodes: Vec<(usize, Option<StackId>)>,
}

impl StackTree {
    /// A stack's frames, the innermost first. One that is damaged ends early.
    pub fn frames_of(&self, stack: StackId) -> impl Iterator<Item = &Site> {
        let caller = |&stack: &StackId| self.nodes.get(stack)?.1.filter(|&caller| caller < stack);
        std::iter::successors(Some(stack), caller)
            .map_while(|stack| self.frames.get(self.nodes.get(stack)?.0))
            .take(DEEPEST)
    }

    /// Adds another tree's stacks, and returns what their ids have been raised by.
    pub fn append(&mut self, other: &Self) -> usize {
        let (frames, nodes) = (self.frames.len(), self.nodes.len());
        self.frames.extend_from_slice(&other.frames);
        let moved = |&(frame, caller): &(usize, Option<StackId>)| {
            (frame.saturating_add(frames), caller.map(|caller| caller.saturating_add(nodes)))
        };
        self.nodes.extend(other.nodes.iter().map(moved));
        nodes
    }
}

/// Builds a [`StackTree`] in which each frame and each stack stands once.
#[derive(Default)]
pub struct TreeBuilder {
    pub tree: StackTree,
    frames: FxHashMap<Site, usize>,
    nodes: FxHashMap<(usize, Option<StackId>), StackId>,
}

impl TreeBuilder {
    pub fn frame(&mut self, frame: Site) -> usize {
        *self.frames.entry(frame).or_insert_with_key(|frame| {
            self.tree.frames.push(frame.clone());
            self.tree.frames.len() - 1
        })
    }

    /// The stack of these frames, the innermost first. `None` if there are none.
    pub fn stack(&mut self, frames: &[usize]) -> Option<StackId> {
        frames.iter().rev().fold(None, |caller, &frame| {
            Some(*self.nodes.entry((frame, caller)).or_insert_with(|| {
                self.tree.nodes.push((frame, caller));
                self.tree.nodes.len() - 1
            }))
        })
    }
}

/// The stacks of one launcher's processes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredStacks {
    #[serde(flatten)]
    pub tree: StackTree,
    /// By the name of a process's log and its own number for a stack: the stack, and the frame that is its site.
    pub logs: BTreeMap<String, Vec<Option<(StackId, usize)>>>,
    /// By the name of a log and the number of a pick, the like calls after it, which it stands for as well.
    pub remainders: BTreeMap<String, BTreeMap<u32, u32>>,
}

/// The stack of a call that has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallStack {
    pub id: StackId,
    /// How many like calls it stands for, itself included.
    pub weight: u32,
}

/// One stack of a tree. Its JSON is the list of its frames, the innermost first.
#[derive(Clone, Debug)]
pub struct Stack(pub Arc<StackTree>, pub StackId);

impl Serialize for Stack {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Frame<'a> {
            function: &'a Option<String>,
            file: &'a Option<String>,
            line: Option<u32>,
            /// The program or library of a native frame.
            module: Option<&'a String>,
        }
        serializer.collect_seq(self.0.frames_of(self.1).map(|Site { function, file, line, module, .. }| Frame {
            function,
            file,
            line: *line,
            module: Some(module).filter(|module| !module.is_empty()),
        }))
    }
}

/// The sites that calls of one kind were seen at.
#[derive(Clone, Debug, Default)]
pub struct SeenSites(BTreeMap<crate::SiteId, Sightings>);

#[derive(Clone, Copy, Debug, Default)]
pub struct Sightings {
    pub stacks: u64,
    /// The calls that those stacks stand for.
    pub calls: u64,
}

impl SeenSites {
    pub fn add(&mut self, site: crate::SiteId, Sightings { stacks, calls }: Sightings) {
        let known = self.0.entry(site).or_default();
        (known.stacks, known.calls) = (known.stacks + stacks, known.calls.saturating_add(calls));
    }

    pub fn iter(&self) -> impl Iterator<Item = (crate::SiteId, Sightings)> {
        self.0.iter().map(|(&site, &sightings)| (site, sightings))
    }

    pub fn of(&self, site: crate::SiteId) -> Option<Sightings> {
        self.0.get(&site).copied()
    }

    /// The site of most calls, and its share of them.
    pub fn commonest(&self) -> Option<(crate::SiteId, f64)> {
        let all: f64 = self.iter().map(|(_, seen)| seen.calls as f64).sum();
        let (site, seen) = self.iter().max_by_key(|&(site, seen)| (seen.calls, std::cmp::Reverse(site)))?;
        Some((site, seen.calls as f64 / all.max(1.0)))
    }
}
