//! The agent as a shared library, which `build.rs` compiles.
//!
//! This crate holds nothing else and has no features, so the agent is compiled beside the other crates, and again only
//! when its own source or the format's changes.

#![forbid(unsafe_code)]

/// The agent for programs of this build's own target.
pub static AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent"));
/// The agent for 32-bit programs. It is empty unless Rust had [`TARGET_32`] when clscope was built.
pub static AGENT_32: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent-32"));
/// A hash of both agents' bytes.
pub const HASH: &str = env!("CLSCOPE_AGENT_HASH");
/// The 32-bit target that goes with this build's own; empty if there is none.
pub const TARGET_32: &str = env!("CLSCOPE_32_BIT_TARGET");
