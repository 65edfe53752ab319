//! A program that died, and what it was doing at the time.

use clscope_format::problem::Code;
use clscope_model::exit::{self, ACCESS_VIOLATION, exception_name, signal_name};
use clscope_model::{Call, Problem, Run, count_of};

use super::first_few;
use crate::RunRow;
use crate::calls::CallRecord;

fn is_fault(signal: &str) -> bool {
    matches!(signal, "SIGILL" | "SIGTRAP" | "SIGABRT" | "SIGBUS" | "SIGFPE" | "SIGKILL" | "SIGSEGV" | "SIGSYS")
}

/// Calls that never returned, in processes that have ended.
#[derive(Default)]
pub struct Unfinished(Vec<String>);

impl Unfinished {
    #[cold]
    pub fn call(&mut self, call: &Call<'_>, run: &Run) {
        if !run.processes[call.process].live {
            self.0.push(format!("in progress: {}", CallRecord::new(call, run)));
        }
    }

    pub fn problem(self, end: &RunRow, kernels_in_flight: Vec<String>, run: &Run) -> Option<Problem> {
        // A shell reports its child's death by signal N as status 128 + N.
        let in_child = || Some(signal_name(end.exit_code?.checked_sub(128)?)).filter(|signal| is_fault(signal));
        let (calls, was_busy) = (self.0.len(), !self.0.is_empty() || !kernels_in_flight.is_empty());
        let fix = |signal: &str| crash_fix(signal, !self.0.is_empty(), !kernels_in_flight.is_empty(), run);
        let windows_code = end.exit_code.filter(|&code| !exit::is_failed_start(code));
        let exception = windows_code.and_then(exception_name);
        let is_exception = exception.is_some() && !windows_code.is_some_and(exit::is_ctrl_c);
        let problem = match (end.signal.map(signal_name).or(exception), in_child()) {
            (Some(signal), _) if is_fault(&signal) || is_exception => {
                let place = if calls == 0 { "outside any OpenCL call" } else { "in the middle of an OpenCL call" };
                Problem::error(Code::Crashed, format!("The program was killed by {signal}, {place}."), fix(&signal))
            }
            (Some(signal), _) => Problem::note(
                Code::Interrupted,
                format!("The program was stopped by {signal}. The trace holds everything up to then."),
                "To profile a set stretch of a long run, use --delay and --duration.",
            ),
            (None, Some(signal)) if was_busy => Problem::error(
                Code::Crashed,
                format!("A process died with OpenCL work under way. The exit status is how a shell reports {signal}."),
                fix(&signal),
            ),
            _ if calls > 0 && !run.problems.iter().any(|problem| problem.is(Code::RecordingStopped)) => {
                Problem::warning(
                    Code::UnfinishedCalls,
                    format!("{} never returned, and so added no time.", count_of(calls as u64, "call")),
                    "The process ended, or a thread was cancelled, in the middle of each. Join threads before exiting.",
                )
            }
            _ => return None,
        };
        Some(
            problem
                .with_evidence(first_few(self.0.into_iter()))
                .with_evidence(first_few(kernels_in_flight.into_iter())),
        )
    }
}

fn crash_fix(signal: &str, in_call: bool, kernels_in_flight: bool, run: &Run) -> &'static str {
    let has_cpu = run.devices.iter().any(|device| device.kind == Some("cpu"));
    match signal {
        "SIGKILL" => "Someone sent it, or the system ran out of memory: `dmesg` tells which.",
        "SIGSEGV" | "SIGBUS" if kernels_in_flight && has_cpu => {
            "On a CPU device, a kernel that reaches outside its buffers kills the program. Check the indices and sizes \
             of the kernels in flight; `oclgrind PROGRAM` finds the line."
        }
        ACCESS_VIOLATION if kernels_in_flight && has_cpu => {
            "On a CPU device, a kernel that reaches outside its buffers kills the program. Check the indices and sizes \
             of the kernels in flight."
        }
        _ if in_call => {
            "Check the pointers and sizes passed to the call in progress, or run the program in a debugger."
        }
        _ => "Run the program in a debugger, without clscope. `clscope calls` shows what it did last.",
    }
}
