//! Why a kernel has no line costs, and how far those that it has can be trusted.

use clscope_format::problem::Code;
use clscope_format::record::LineTables;
use clscope_model::profile::KernelLines;
use clscope_model::{Build, Origin, Problem, Run, count_of};

use crate::Samples;
use crate::attribute::Row;
use crate::kernel::Context;

/// With fewer, a share can be off by more than five points.
const ENOUGH_SAMPLES: u64 = 400;
const MOST_UNPLACED: f64 = 0.1;

/// What keeps a kernel from having lines at all.
pub fn obstacle(row: &Row, parts: &[&Build], context: &Context<'_>) -> Option<Problem> {
    let (name, device) = (&context.run.kernels[row.kernel].name, &context.run.devices[row.device]);
    let warning =
        |code, cause: &str, fix: &str| Some(Problem::warning(code, format!("{name} has no line costs: {cause}."), fix));
    let has_source = parts.iter().any(|part| part.source.is_some());
    let has_tables = |outcome| parts.iter().any(|part| part.line_tables == Some(outcome));
    match parts.first().map(|part| part.origin) {
        _ if device.kind != Some("cpu") => warning(
            Code::NoLineMethod,
            &format!("it ran on {}, and this version of clscope measures lines only on CPU runtimes", device.label),
            "Run it on a CPU runtime such as PoCL to see where its work is, bearing in mind that costs differ there.",
        ),
        Some(Origin::Binary) if !has_source => warning(
            Code::NoKernelSource,
            "its program was loaded from a binary",
            cache_fix(&context.run.processes[row.process].command),
        ),
        Some(Origin::BuiltIn) => {
            warning(Code::NoKernelSource, "it is built into the driver", "None: only its total can be known.")
        }
        _ if !has_source => warning(
            Code::NoKernelSource,
            "it was not built from OpenCL C source",
            "Have the program build it with clCreateProgramWithSource.",
        ),
        _ if !has_tables(LineTables::Added) && has_tables(LineTables::Refused) => warning(
            Code::NoLineTable,
            "its build failed with the option for line tables, so it was built as the program asked",
            "Try it with -g among its own options, to see what the compiler objects to.",
        ),
        _ if !has_tables(LineTables::Added) || row.dispatches > 0 && !context.recorded.has_code(row.process) => {
            warning(
                Code::UnknownRuntime,
                &format!(
                    "clscope cannot find the machine code of {}",
                    device.platform.as_deref().unwrap_or("its runtime")
                ),
                "Run it on PoCL or on Intel's CPU runtime.",
            )
        }
        _ => None,
    }
}

fn cache_fix(command: &[String]) -> &'static str {
    match command.first() {
        Some(program) if program.contains("hashcat") => {
            "hashcat caches its kernels. Delete its kernels folder (~/.cache/hashcat/kernels, or beside the program), and record again."
        }
        _ => {
            "Have it build from source, by bypassing its cache. pyopencl: --env PYOPENCL_NO_CACHE=1. OpenCV: --env \
             OPENCV_OPENCL_CACHE_ENABLE=0. hashcat: delete ~/.cache/hashcat/kernels."
        }
    }
}

pub fn doubts(kernel: &KernelLines, has_one_line: bool, is_borrowed: bool, samples: &Samples) -> Vec<Problem> {
    let (name, mut problems) = (&kernel.name, Vec::new());
    let more = match samples.perf_refusal {
        Some(_) => "Run it for longer or on more data, or allow perf events, which sample faster.",
        None => "Run it for longer or on more data, or raise --sample-rate.",
    };
    // Twice the standard error of a share of one half.
    let error_points = (100.0 / (kernel.samples as f64).sqrt()).min(100.0);
    let few = match kernel.samples {
        0 if has_one_line => {
            Some(format!("{name} ran too briefly to be sampled. Its cost is shown on its only line of code."))
        }
        0 => Some(format!("{name} ran too briefly to be sampled.")),
        1..ENOUGH_SAMPLES => Some(format!(
            "{name} has only {}, so a share may be off by {error_points:.0} points.",
            count_of(kernel.samples, "sample")
        )),
        _ => None,
    };
    problems.extend(few.map(|message| Problem::warning(Code::FewSamples, message, more)));

    let unplaced: f64 = kernel.unplaced.iter().filter_map(|unplaced| unplaced.cost.share).sum();
    if unplaced > MOST_UNPLACED {
        problems.push(Problem::warning(
            Code::UnplacedSamples,
            format!("{:.0}% of the samples of {name} have no line.", unplaced * 100.0),
            "They are in code that the compiler added, or in a header that cannot be read now. --asm shows the code.",
        ));
    }
    if is_borrowed {
        problems.push(Problem::note(
            Code::BorrowedLines,
            "PoCL before 4.0 runs code that has no line table, so lines are taken from a twin of it. A few may be wrong.",
            "For exact lines, use a later PoCL, or Intel's CPU runtime.",
        ));
    }
    problems
}

pub fn of_sampling(samples: &Samples, run: &Run) -> Vec<Problem> {
    let timers = samples.perf_refusal.as_ref().map(|refusal| {
        Problem::note(
            Code::SampledByTimers,
            "Perf events are forbidden here, so samples were taken by timers. There are fewer, and the program's own code has none.",
            "To allow them: sudo sysctl kernel.perf_event_paranoid=2; in a container, add CAP_PERFMON.",
        )
        .with_evidence([refusal.clone()])
    });
    let lost = (samples.lost > 0).then(|| {
        let message = format!(
            "{} could not be stored in time, so cycles and CPU times are too low.",
            count_of(samples.lost, "sample")
        );
        Problem::warning(Code::LostSamples, message, "Lower --sample-rate, and check that the disk has room.")
    });
    let no_timers = run.processes.iter().find(|process| process.lacks_timers).map(|process| {
        let message = format!(
            "Process {} was not sampled throughout: it uses real-time signal 60 itself, or the timers could not start.",
            process.pid
        );
        Problem::warning(Code::LostSamples, message, "Allow perf events, which need no signal.")
    });
    [timers, lost, no_timers].into_iter().flatten().collect()
}
