//! Runs the `clscope` binary on real programs and real drivers. `docs/development.md` says how to
//! choose the driver and the loader.

#![cfg(unix)]

#[macro_use]
mod support;

mod advice;
mod amd_files;
mod any_driver;
mod caches;
mod causes;
mod cells;
mod clusters;
mod compiling;
mod counter_gaps;
mod damage;
mod diff;
mod doctor;
mod driver_habits;
mod exports;
mod faulty_drivers;
mod figures;
mod headers;
mod intel_gpu;
mod kernel_names;
mod launching;
mod line_gaps;
mod loaders;
mod long_runs;
mod machine_code;
mod manuals;
mod missed_processes;
mod occupancy;
mod output;
mod own_cost;
mod presentation;
mod real_programs;
mod replay_gaps;
mod sanitizers;
mod scratch;
mod source_cache;
mod spirv;
mod sprofile;
mod stacks;
mod steady_state;
mod stress;
mod sycl;
mod tuning;
mod unwinding;
mod vendors;
mod visual_studio;
