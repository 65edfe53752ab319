//! Bounds on time, memory and stack, each far above what real kernels need.

/// The limit on the source, the options and every header, each counted once.
pub const MAX_INPUT_BYTES: usize = 64 << 20;
pub const MAX_INCLUDE_DEPTH: usize = 200;
/// The limit on macros within the bodies or arguments of macros.
pub const MAX_EXPANSION_DEPTH: usize = 512;
/// The limit on parentheses and operators within each other in one `#if`.
pub const MAX_CONDITION_DEPTH: usize = 512;
/// The limit on tokens: in all files together, in one expansion, and in the output.
pub const MAX_TOKENS: usize = 8 << 20;
/// The limit on steps of work. A step is a token that is read or copied, or a byte of text that is made or put out.
pub const MAX_WORK: usize = 48 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("the source and its headers pass the limit of {MAX_INPUT_BYTES} bytes")]
    InputBytes,
    #[error("includes are nested past the limit of {MAX_INCLUDE_DEPTH}")]
    IncludeDepth,
    #[error("macros are nested past the limit of {MAX_EXPANSION_DEPTH}")]
    ExpansionDepth,
    #[error("the condition is nested past the limit of {MAX_CONDITION_DEPTH}")]
    ConditionDepth,
    #[error("the program passes the limit of {MAX_TOKENS} tokens")]
    Tokens,
    #[error("preprocessing passes the limit of {MAX_WORK} steps")]
    Work,
}

impl Limit {
    pub(crate) fn check(self, amount: usize) -> Result<(), Self> {
        let most = match self {
            Self::InputBytes => MAX_INPUT_BYTES,
            Self::IncludeDepth => MAX_INCLUDE_DEPTH,
            Self::ExpansionDepth => MAX_EXPANSION_DEPTH,
            Self::ConditionDepth => MAX_CONDITION_DEPTH,
            Self::Tokens => MAX_TOKENS,
            Self::Work => MAX_WORK,
        };
        if amount <= most { Ok(()) } else { Err(self) }
    }
}

/// A running total that has a limit.
pub(crate) struct Budget {
    limit: Limit,
    spent: usize,
}

impl Budget {
    pub fn new(limit: Limit) -> Self {
        Self { limit, spent: 0 }
    }

    pub fn spend(&mut self, amount: usize) -> Result<(), Limit> {
        self.spent = self.spent.saturating_add(amount);
        self.limit.check(self.spent)
    }
}
