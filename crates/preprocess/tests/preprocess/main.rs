//! The preprocessor through its public interface.

mod against_cpp;
mod conditions;
mod includes;
mod limits;
mod macros;
mod options;
mod origins;
mod support;
