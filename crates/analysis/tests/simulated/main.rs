//! Reports on simulated programs, whose right answers are known exactly.

mod advice;
mod gate;
mod iterations;
#[path = "../support/log.rs"]
mod log;
mod simulation;
