//! Why a source was refused.

use std::collections::BTreeSet;

use crate::Limit;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct Error {
    pub cause: Cause,
    pub file: String,
    pub line: u32,
    /// The names that were taken as undefined, as in [`Unit::unknown`](crate::Unit::unknown). Unless it is empty, a
    /// wrong guess may be the cause.
    pub unknown: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("#error {0}")]
    ErrorDirective(String),
    #[error("cannot find the header \"{0}\"")]
    MissingHeader(String),
    #[error("the macro {name} takes {expected} arguments, but is given {found}")]
    ArgumentCount { name: String, expected: usize, found: usize },
    #[error("the arguments of {0} have no closing parenthesis")]
    UnclosedCall(String),
    #[error("#{0} is not a known directive")]
    UnknownDirective(String),
    #[error("the build option {0} names no macro")]
    BadOption(String),
    #[error("{0}")]
    Syntax(&'static str),
    #[error(transparent)]
    Limit(#[from] Limit),
}

pub(crate) type Result<T> = std::result::Result<T, Cause>;
