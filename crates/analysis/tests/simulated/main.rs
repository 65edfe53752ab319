//! Reports on simulated programs, whose right answers are known exactly.

mod advice;
mod bursts;
mod distortion;
mod gate;
mod iterations;
#[path = "../support/log.rs"]
mod log;
mod simulation;
