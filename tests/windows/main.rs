//! Runs `clscope.exe` on real programs, the Khronos loader and a real driver. `scripts/test-windows` builds the
//! programs, and runs these under Wine.

#![cfg(windows)]

#[macro_use]
mod support;

mod attaching;
mod causes;
mod commands;
mod launching;
#[path = "../support/python_stacks.rs"]
mod python_stacks;
