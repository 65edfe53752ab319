//! The things that calls and commands refer to. Ids index the lists in [`Run`].

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_format::api::Function;
use clscope_format::record::{Injection, LineTables};
use clscope_format::sha256::Digest;
use serde::Serialize;

use crate::manifest::Site;
use crate::spirv::{Constants, Module};
use crate::stacks::{SeenSites, StackTree};
use crate::{Problem, kernel_name, stored};

pub type DeviceId = usize;
pub type QueueId = usize;
pub type BuildId = usize;
pub type KernelId = usize;
pub type SiteId = usize;
pub type RangeId = usize;

/// Grows during a walk, and is complete after it.
#[derive(Debug, Default)]
pub struct Run {
    pub processes: Vec<Process>,
    pub devices: Vec<Device>,
    pub queues: Vec<Queue>,
    pub builds: Vec<Build>,
    /// The binaries that were fetched from builds of source, by their SHA-256.
    pub fetched_binaries: BTreeMap<Digest, FetchedBinary>,
    /// The calls that took long to fetch binaries.
    pub slow_fetches: Vec<crate::Fetch>,
    pub kernels: Vec<Kernel>,
    /// The readable form of each kernel's name that is mangled.
    pub demangled: BTreeMap<KernelId, String>,
    /// What sets a kernel apart from the others of its name. It is filled in once the walk has ended.
    pub variants: BTreeMap<KernelId, String>,
    pub kernel_facts: BTreeMap<(KernelId, DeviceId), KernelFacts>,
    /// The launches that `--time-every` timed. They are filled in once the walk has ended.
    pub samples: BTreeMap<(KernelId, DeviceId), crate::Sample>,
    pub sites: Vec<Site>,
    pub stacks: Arc<StackTree>,
    /// Where each function was seen to be called, with and without a limit on the trace.
    pub sites_of_functions: BTreeMap<Function, SeenSites>,
    /// Where each kernel was seen to be launched.
    pub sites_of_kernels: BTreeMap<KernelId, SeenSites>,
    /// A parent comes before its children.
    pub ranges: Vec<RangeName>,
    /// In a trace of format 2 or older, every recorded return address, by launcher and module, as the module's file has it.
    pub return_addresses: BTreeSet<(usize, Arc<str>, u64)>,
    /// Times count from the first launcher's start. This is the last one's end.
    pub end_ns: u64,
    /// Whether the run comes from another profiler's files.
    pub is_imported: bool,
    /// Damage, and gaps that the agents reported.
    pub problems: Vec<Problem>,
}

impl Run {
    pub fn add_kernel(&mut self, kernel: Kernel) -> KernelId {
        let id = self.kernels.len();
        if let Cow::Owned(name) = kernel_name::readable(&kernel.name) {
            self.demangled.insert(id, name);
        }
        self.kernels.push(kernel);
        id
    }

    /// [`kernel_name::readable`], without demangling again.
    pub fn readable_name(&self, kernel: KernelId) -> &str {
        self.demangled.get(&kernel).unwrap_or(&self.kernels[kernel].name)
    }

    /// [`kernel_name::matches`], without demangling again.
    pub fn kernel_matches(&self, kernel: KernelId, pattern: &str) -> bool {
        kernel_name::matches_either(pattern, &self.kernels[kernel].name, self.readable_name(kernel))
    }

    /// A kernel's readable name, and if several builds have it, what sets this one apart.
    pub fn display_name(&self, kernel: KernelId) -> String {
        let name = self.readable_name(kernel);
        self.variants.get(&kernel).map_or_else(|| name.to_owned(), |variant| format!("{name} [{variant}]"))
    }

    /// The build that produced this one's binaries, if it has any and that is known; or else the build itself.
    pub fn producer_of(&self, build: BuildId) -> BuildId {
        match self.builds.get(build) {
            Some(Build { origin: Origin::Binary, inputs, .. }) => inputs.first().copied().unwrap_or(build),
            _ => build,
        }
    }

    /// Where most of a kernel's launches came from.
    pub fn site_of_kernel(&self, kernel: KernelId) -> Option<&Site> {
        Some(&self.sites[self.sites_of_kernels.get(&kernel)?.commonest()?.0])
    }
}

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub launcher: usize,
    pub rank: Option<u32>,
    pub pid: u64,
    pub parent_pid: Option<u64>,
    pub command: Vec<String>,
    /// Each loader's path, and how the agent got in under it.
    pub loaders: Vec<(String, Injection)>,
    /// Including those outside the recording's window.
    pub calls: u64,
    /// Whether the process was still running when the trace was opened.
    pub live: bool,
    pub last_ns: u64,
    /// When the process is taken to have ended, since an exit leaves no record: the last to make a call lasts as long as
    /// the run, and any other until its own last call. Set before [`Visitor::process_ended`](crate::Visitor::process_ended).
    pub end_ns: u64,
    /// Whether the process's timers, for `--lines`, could not start or had to stop.
    pub lacks_timers: bool,
    /// The time that its threads spent on taking stacks.
    pub stacks_ns: u64,
    /// How many commands' times the agent read, and about how long that held up the program's threads.
    pub readings: u64,
    pub reading_ns: u64,
    /// Whether a queue kept its forced profiling between the bursts of `--overhead`.
    pub is_always_profiled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Device {
    /// The name, made different from that of any other device in the run.
    pub label: String,
    pub name: Option<String>,
    pub vendor: Option<String>,
    /// `cpu`, `gpu` or `other`.
    #[serde(rename = "type")]
    #[borsh(deserialize_with = "stored::interned")]
    pub kind: Option<&'static str>,
    pub version: Option<String>,
    pub driver: Option<String>,
    pub platform: Option<String>,
    pub platform_version: Option<String>,
    pub compute_units: Option<u64>,
    pub clock_mhz: Option<u64>,
    pub max_work_group_size: Option<u64>,
    pub max_work_item_sizes: Vec<u64>,
    pub max_allocation_bytes: Option<u64>,
    pub global_memory_bytes: Option<u64>,
    pub local_memory_bytes: Option<u64>,
    /// Whether the device shares the host's memory, so that no transfer crosses a bus.
    pub unified_memory: Option<bool>,
    /// How many floats its vector instructions take.
    pub vector_width: Option<u64>,
    /// The work-items in a warp or a wavefront. Only NVIDIA and AMD say.
    pub wave_size: Option<u64>,
    /// Whether the device can transfer while it runs a kernel. Only NVIDIA says.
    pub overlaps_transfers: Option<bool>,
    /// NVIDIA's, major and minor.
    pub compute_capability: Option<[u64; 2]>,
    /// The major version of AMD's graphics IP.
    pub gfx_generation: Option<u64>,
    /// The version of Intel's graphics IP, major and minor: 12.55 for an Arc A770.
    pub ip_version: Option<[u64; 2]>,
    /// The execution units in an Xe-core or sub-slice. Only Intel says, whose compute units they are.
    pub units_per_core: Option<u64>,
    /// The hardware threads of each execution unit. Only Intel says.
    pub threads_per_unit: Option<u64>,
}

impl Device {
    pub const NVIDIAS_PLATFORM: &str = "NVIDIA CUDA";

    pub fn is_nvidia(&self) -> bool {
        self.platform.as_deref() == Some(Self::NVIDIAS_PLATFORM)
    }

    pub fn is_intel_gpu(&self) -> bool {
        self.kind == Some("gpu") && self.platform.as_deref().is_some_and(|name| name.starts_with("Intel(R) OpenCL"))
    }

    /// Whether its compute units are Intel's execution units, many of which share a work-group. Mesa counts whole cores.
    pub fn counts_execution_units(&self) -> bool {
        let is_intels = self.vendor.as_deref().is_some_and(|vendor| vendor.starts_with("Intel"));
        self.kind == Some("gpu") && is_intels && !self.is_rusticl()
    }

    /// How many of the parts it has that each hold whole work-groups: its compute units, or Intel's Xe-cores. If Intel's
    /// driver has not said how large those are, this is the fewest that it can be.
    pub fn cores(&self) -> Option<u64> {
        const MOST_UNITS_PER_CORE: u64 = 16;
        let units = self.compute_units.filter(|&units| units > 0)?;
        let per_core = self.counts_execution_units().then(|| self.units_per_core.unwrap_or(MOST_UNITS_PER_CORE));
        Some(units.div_ceil(per_core.unwrap_or(1).max(1)))
    }

    /// Whether AMD's driver runs it through PAL, as on Windows, and not through ROCm.
    pub fn is_amd_pal(&self) -> bool {
        self.platform.as_deref().is_some_and(|name| name.starts_with("AMD"))
            && self.driver.as_deref().is_some_and(|version| version.contains("(PAL"))
    }

    /// Whether its driver makes a kernel's machine code only when it is first launched with each group size, as PoCL does.
    pub fn compiles_at_launch(&self) -> bool {
        self.platform.as_deref() == Some("Portable Computing Language")
    }

    pub fn is_rusticl(&self) -> bool {
        self.platform.as_deref() == Some("rusticl")
    }

    pub fn is_cpu(&self) -> bool {
        self.kind == Some("cpu")
    }

    pub fn has_own_memory(&self) -> bool {
        !self.is_cpu() && self.unified_memory == Some(false)
    }
}

/// A name that the program gave to ranges of time, at one place in their nesting.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RangeName {
    pub name: String,
    /// The range's group. Only AMD's marker functions give one.
    pub group: Option<String>,
    pub parent: Option<RangeId>,
    /// How many it lies within.
    pub depth: usize,
}

/// One stretch of one thread's time, marked by the program.
#[derive(Clone, Copy, Debug)]
pub struct MarkedRange {
    pub name: RangeId,
    pub process: usize,
    pub thread: u64,
    pub start_ns: u64,
    /// The range's end; or if it never ended, the last that is known of its process.
    pub end_ns: u64,
    pub has_ended: bool,
}

#[derive(Clone, Debug)]
pub struct Queue {
    pub process: usize,
    /// Numbers the queues of one process, from 1.
    pub number: u64,
    pub out_of_order: bool,
    /// Whether the program itself asked for profiling.
    pub is_profiled: bool,
}

/// The kind of input that a program was made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Source,
    Binary,
    Il,
    BuiltIn,
    Linked,
    /// The program was made before the process was forked, or in a part of the trace that is lost.
    #[default]
    Unknown,
}

/// One program text with one set of options, however often it was built.
#[derive(Clone, Debug, Default)]
pub struct Build {
    /// A hash of the source and the options.
    pub id: String,
    pub origin: Origin,
    /// The strings of a program from source, joined.
    pub source: Option<Arc<str>>,
    /// The binaries or IL that the program was made from, one for each device.
    pub binaries: Arc<[Vec<u8>]>,
    /// The specialization constants that the program had set in its IL.
    pub constants: Constants,
    /// The headers that a compile was given, by name.
    pub headers: Vec<(String, Arc<str>)>,
    /// The builds that a link was given; or the one that produced a program's binaries, if that is known.
    pub inputs: Vec<BuildId>,
    pub options: String,
    /// The compiler's latest words, for each device by name.
    pub logs: Vec<(String, String)>,
    /// Whether the latest attempt failed.
    pub failed: bool,
    /// The result of asking for line tables, if `--lines` did.
    pub line_tables: Option<LineTables>,
    /// Whether only an earlier run built it, so that it is here as the source of a binary.
    pub is_remembered: bool,
    /// Why the source that was remembered for its binaries does not count.
    pub outdated: Option<Outdated>,
}

/// Why a build of a binary's source would now get other headers than the binary did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outdated {
    /// The header at this path has changed, or is gone.
    Header(String),
    /// The headers were found from this other working folder.
    Folder(String),
}

#[derive(Clone, Copy, Debug)]
pub struct FetchedBinary {
    pub build: BuildId,
    /// Whether it comes from `clCompileProgram`, and has yet to be linked.
    pub is_object: bool,
}

impl Build {
    /// The module of a program from SPIR-V.
    pub fn spirv(&self) -> Option<Module> {
        Module::parse(self.binaries.first().filter(|_| self.origin == Origin::Il)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub name: String,
    pub build: Option<BuildId>,
}

/// The answers of `clGetKernelWorkGroupInfo` for a kernel on one device, before any argument is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct KernelFacts {
    pub max_group_size: Option<u64>,
    pub preferred_multiple: Option<u64>,
    /// The work-items in the group that `reqd_work_group_size` demands, if it is given.
    pub required_group_size: Option<u64>,
    pub local_bytes: Option<u64>,
    pub private_bytes: Option<u64>,
    /// The bytes of spilled registers. Only Intel's GPUs say, where this and `private_bytes` are for a hardware thread.
    pub spill_bytes: Option<u64>,
    /// The work-items in a hardware thread: the SIMD width. Only Intel's GPUs are asked.
    pub sub_group_size: Option<u64>,
    /// The registers that each hardware thread is allotted. Only Intel's GPUs say.
    pub registers: Option<u64>,
}

/// Kernels' machine code came into a process, or left it. Only `--lines` records this.
#[derive(Clone, Copy, Debug)]
pub struct CodeChange<'a> {
    pub process: usize,
    /// When the change was noticed, which is after it happened.
    pub ns: u64,
    /// Names the code for as long as it is loaded.
    pub key: u64,
    /// An ELF file, and what was added to its addresses. `None` when it has gone.
    pub loaded: Option<(&'a [u8], u64)>,
}
