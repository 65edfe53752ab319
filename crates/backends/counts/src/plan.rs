//! What reading the source yields: the things to count, what each line does, and the edits that bring the counts about.

use std::ops::Range;
use std::sync::Arc;

use clscope_model::profile::Frame;

use crate::flow::{Cell, Flow};

/// A straight run of code. It indexes [`Plan::regions`], and a work-item's counters.
pub type RegionId = usize;
/// Indexes [`Plan::sites`].
pub type SiteId = usize;
/// Indexes [`Plan::parts`].
pub type PartId = usize;

#[derive(Default)]
pub struct Plan {
    /// The counted functions, the kernel first.
    pub functions: Vec<Function>,
    pub regions: Vec<Region>,
    pub statements: Vec<Statement>,
    pub branches: Vec<Branch>,
    pub loops: Vec<Loop>,
    pub accesses: Vec<Access>,
    pub operations: Vec<Operation>,
    pub calls: Vec<Call>,
    /// The places at which a sample of work-items logs a value, by the region that each is in.
    pub sites: Vec<RegionId>,
    /// How many calls there are of `barrier`, or of functions that have one.
    pub barriers: usize,
    pub balances: Vec<Balance>,
    pub parts: Vec<Part>,
    pub flow: Flow,
}

/// Where a statement begins.
pub struct Statement {
    pub frame: Frame,
    /// Which copy of its line it is in. A macro may repeat an argument that has lines of its own.
    pub copy: u32,
    pub region: RegionId,
}

pub struct Function {
    pub name: Arc<str>,
    pub entry: RegionId,
}

pub struct Region {
    /// Indexes [`Plan::functions`].
    pub function: usize,
    /// The region that leads to this one, which comes earlier.
    pub parent: Option<RegionId>,
    /// The condition whose being true, or false, leads to this region.
    pub arm: Option<(SiteId, bool)>,
}

pub struct Branch {
    pub frame: Frame,
    pub before: RegionId,
    pub taken: RegionId,
    /// The other way, if it has a region.
    pub otherwise: Option<RegionId>,
    pub site: SiteId,
}

impl Branch {
    /// How often the condition was true, and false.
    pub fn ways(&self, counts: &[u64]) -> [u64; 2] {
        let taken = counts[self.taken];
        [taken, self.otherwise.map_or(counts[self.before].saturating_sub(taken), |otherwise| counts[otherwise])]
    }
}

/// Two sets of regions whose counts have equal sums, unless the copy was miscompiled.
pub struct Balance {
    pub frame: Frame,
    pub entering: Vec<RegionId>,
    pub leaving: Vec<RegionId>,
}

/// A piece of code that an experiment can switch.
pub struct Part {
    pub kind: PartKind,
    pub first: Frame,
    pub last: Frame,
    /// The region in which it is reached.
    pub region: RegionId,
    /// The body of the loop around it, or else its function's entry.
    pub scope: RegionId,
    /// The lengths of the plan's lists before it, and after it.
    pub contents: Range<Lengths>,
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct Lengths {
    pub regions: usize,
    pub operations: usize,
    pub accesses: usize,
    pub calls: usize,
}

/// The ranges are of tokens.
pub enum PartKind {
    Loop {
        /// Whether a `goto` or a `switch` can lead into it.
        has_labels: bool,
    },
    /// A call of one of the program's functions.
    Call {
        call: Range<usize>,
        result: CallResult,
    },
    /// A built-in function, for which its first argument can stand.
    Builtin {
        argument: Range<usize>,
    },
    Atomic {
        memory: Cell,
        operands: Vec<Range<usize>>,
    },
    Access {
        memory: Cell,
        target: Target,
        /// If it takes some lanes of a vector, the size of that.
        vector_bytes: Option<u64>,
    },
}

#[derive(Clone, Copy)]
pub enum CallResult {
    Nothing,
    Number,
    Pointer,
    Structure,
}

/// What a moved access reaches.
pub enum Target {
    /// An expression that has an address.
    Object(Range<usize>),
    /// The operands of a `vload` or a `vstore`.
    Vector { pointer: Range<usize>, index: Range<usize>, width: u8 },
}

#[derive(Clone, Copy)]
pub struct Loop {
    pub frame: Frame,
    pub before: RegionId,
    pub body: RegionId,
    pub site: Option<SiteId>,
    pub is_tested_first: bool,
}

/// An access to global or constant memory.
pub struct Access {
    pub frame: Frame,
    pub region: RegionId,
    pub text: String,
    pub reads: bool,
    pub writes: bool,
    /// The size of the access, by its declared type.
    pub bytes: u64,
    /// Where the access is logged; `None` if its address cannot be worked out a second time without changing anything.
    pub site: Option<SiteId>,
}

pub struct Operation {
    pub frame: Frame,
    pub region: RegionId,
    /// The operation runs no more often than this region, since its operands change no more often.
    pub hoisted_to: RegionId,
    pub class: Class,
    pub number: Number,
    /// The width of the operation's vectors.
    pub width: u8,
    /// How many operations of its class it is worth.
    pub amount: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Arithmetic,
    /// An addition that a multiplication takes along.
    Fused,
    Divide,
    Root,
    Transcendental,
    Native,
    Rounding,
    Local,
    Image,
    Barrier,
    GlobalAtomic,
    LocalAtomic,
}

impl Class {
    pub fn is_arithmetic(self) -> bool {
        !matches!(self, Self::Local | Self::Image | Self::Barrier | Self::GlobalAtomic | Self::LocalAtomic)
    }
}

/// The kinds of number, in the order in which an operator promotes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Number {
    #[default]
    Integer,
    Float,
    Double,
}

pub struct Call {
    pub frame: Frame,
    pub region: RegionId,
    pub callee: Arc<str>,
}

/// A change to the source, which goes before the token with the number `at`.
pub struct Edit {
    pub at: usize,
    pub change: Change,
}

pub enum Change {
    /// Leaves out the tokens up to this one.
    Omit(usize),
    /// Ends a list of parameters, or of arguments, with the work-item's state. The list may have been empty.
    KernelParameter {
        is_first: bool,
    },
    /// Comes before the kernel's declaration.
    KernelAttributes,
    Parameter {
        is_first: bool,
    },
    Argument {
        is_first: bool,
    },
    OpenBlock,
    CloseBlock,
    BeginKernel,
    /// Follows what is left of a `return`.
    LeaveKernel,
    EndKernel,
    Count(RegionId),
    /// Indexes [`Plan::loops`].
    EnterLoop(usize),
    /// Ends an arm of an `if` that holds a barrier and no jump.
    CloseBarrierArm,
    /// An `else` that only counts.
    Else(RegionId),
    /// `tally` counts how often the condition is true, without branching on it.
    OpenCondition {
        site: SiteId,
        tally: RegionId,
    },
    CloseCondition(SiteId),
    /// Wraps an expression that is evaluated for the access.
    OpenAccess(SiteId, Address),
    CloseAccess(SiteId),
    /// A part that is a statement.
    OpenLoop(PartId),
    /// A part that is an expression.
    OpenPart(PartId),
    /// Ends either.
    ClosePart(PartId),
}

/// How to work out an access's address and size, from ranges of tokens.
pub enum Address {
    /// The address of `object`, with the size of `value`, which is it or a part of it.
    Of { object: Range<usize>, value: Range<usize> },
    /// The address in `pointer`, with the size of `value`, which is a member of what it points to.
    Member { pointer: Range<usize>, value: Range<usize> },
    /// `pointer + index * width`, with the size of `width` things that it points to.
    Vector { pointer: Range<usize>, index: Option<Range<usize>>, width: u8 },
}

impl Plan {
    pub fn lengths(&self) -> Lengths {
        Lengths {
            regions: self.regions.len(),
            operations: self.operations.len(),
            accesses: self.accesses.len(),
            calls: self.calls.len(),
        }
    }

    pub fn add_site(&mut self, region: RegionId) -> SiteId {
        self.sites.push(region);
        self.sites.len() - 1
    }
}
