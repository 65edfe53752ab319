//! The samples that `--lines` takes of the host's own code, with their stacks and times.

use serde::{Deserialize, Serialize};

use crate::StackId;
use crate::profile::Part;
use crate::stacks::StackTree;

/// The field names are those of `host-samples.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HostSamples {
    #[serde(flatten)]
    pub tree: StackTree,
    pub stacks: Vec<HostStack>,
    /// In order of time since the launcher's start: that time, a place in `stacks`, and the CPU time that it stands for.
    pub samples: Vec<(u64, usize, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostStack {
    pub part: Part,
    pub stack: StackId,
    /// The frame of the user's own code.
    pub site: Option<usize>,
}

/// A place in a module's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub module: u32,
    pub offset: u32,
}

/// The samples as a back end has them, before they have functions and lines.
#[derive(Debug, Default)]
pub struct NativeSamples {
    /// The modules' paths.
    pub modules: Vec<String>,
    /// Each stack's innermost frame, as the place after its call or in its instruction, and its caller's stack.
    pub nodes: Vec<(Location, Option<usize>)>,
    pub samples: Vec<NativeSample>,
}

#[derive(Clone, Copy, Debug)]
pub struct NativeSample {
    pub ns: u64,
    pub thread: u64,
    pub part: Part,
    pub cpu_ns: u64,
    /// A place in [`NativeSamples::nodes`].
    pub stack: usize,
    /// Whether the stack reaches the start of its thread.
    pub is_whole: bool,
}
