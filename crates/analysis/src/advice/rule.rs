use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Serialize, Serializer};

macro_rules! rules {
    ($($rule:ident $name:literal,)*) => {
        /// A new rule is a row here, and one in `docs/advice.md`. Released names never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
        #[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename_all = "kebab-case"))]
        pub enum Rule { $($rule),* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$rule => $name),* }
            }
        }
    };
}

// Findings with no saving are listed in this order.
rules! {
    FailedCall "failed-call",
    Leak "leak",
    RedundantSync "redundant-sync",
    BlockingTransfer "blocking-transfer",
    Polling "polling",
    SmallTransfers "small-transfers",
    TransferOverlap "transfer-overlap",
    PinnedMemory "pinned-memory",
    MisplacedBuffer "misplaced-buffer",
    RepeatedBuild "repeated-build",
    AllocationChurn "allocation-churn",
    LaunchBound "launch-bound",
    WorkGroupSize "work-group-size",
    LowParallelism "low-parallelism",
    LowOccupancy "low-occupancy",
    Spills "spills",
    UncoalescedAccess "uncoalesced-access",
    Divergence "divergence",
    DoublePrecision "double-precision",
    DeprecatedCall "deprecated-call",
    RedundantTransfer "redundant-transfer",
    CompileTime "compile-time",
    UnusedBuild "unused-build",
    ObjectChurn "object-churn",
    SlowBuiltin "slow-builtin",
}

impl Rule {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }

    /// Whether the rule's saving is made of the gaps between commands, which recording lengthens.
    pub(crate) fn saves_gaps(self) -> bool {
        use Rule::*;
        matches!(self, RedundantSync | BlockingTransfer | Polling | LaunchBound | SmallTransfers)
    }

    /// Whether the rule goes by when commands ran, and not only by how long they took.
    pub(crate) fn reads_gaps(self) -> bool {
        use Rule::*;
        matches!(self, RedundantSync | BlockingTransfer | Polling | LaunchBound)
            || matches!(self, SmallTransfers | TransferOverlap | PinnedMemory | MisplacedBuffer)
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
