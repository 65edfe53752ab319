//! Why a kernel has no line costs, and how far those that it has can be trusted.

use std::collections::BTreeMap;
use std::path::Path;

use clscope_format::pattern::is_mangled;
use clscope_format::problem::Code;
use clscope_format::record::LineTables;
use clscope_model::kernel_name::readable;
use clscope_model::profile::{KernelLines, doubts_about_samples, lack_of_source, no_lines};
use clscope_model::{Build, Problem, Run, count_of};
use clscope_symbols::function_names;
use rustc_hash::FxHashMap;

use crate::Samples;
use crate::attribute::{Count, Hit, Row};
use crate::kernel::Context;
use crate::sampler::ModuleKind;
use crate::sources::Sources;

/// Fewer samples than this may all lie in the code around a kernel's own lines.
const TELLING_SAMPLES: u64 = 20;
/// The share of samples in thread-local lookups from which real kernels ran over a tenth slower than a plain build.
const LEAST_LOOKUP_SHARE: f64 = 0.025;
const LEAST_LOOKUP_SAMPLES: u64 = 5;

/// What keeps a kernel from source from having lines at all.
pub fn obstacle(row: &Row, parts: &[&Build], context: &Context<'_>) -> Option<Problem> {
    let (name, device) = (&context.run.kernels[row.kernel].name, &context.run.devices[row.device]);
    let warning = |code, cause: &str, fix: &str| Some(no_lines(name, code, cause, fix));
    let own = context.run.kernels[row.kernel].build.map(|build| &context.run.builds[build]);
    let has_tables = |outcome| parts.iter().copied().chain(own).any(|part| part.line_tables == Some(outcome));
    if !device.is_cpu() {
        warning(
            Code::NoLineMethod,
            &format!("it ran on {}, and cpu-samples works only on CPU runtimes", device.label),
            "Record with plain --lines, which takes the best method for each device.",
        )
    } else if is_unreplaced_binary(row, context.run) {
        warning(
            Code::NoLineMethod,
            "it ran from a binary that has no line table, and that clscope could not replace with one that has",
            "Record with --lines=counts, which replays it from its source.",
        )
    } else if !has_tables(LineTables::Added) && has_tables(LineTables::Refused) {
        warning(
            Code::NoLineTable,
            "its build failed with the option for line tables, so it was built as the program asked",
            "Try it with -g among its own options, to see what the compiler objects to.",
        )
    } else if !has_tables(LineTables::Added) || row.dispatches > 0 && !context.recorded.has_code(row.process) {
        warning(
            Code::UnknownRuntime,
            &format!("clscope cannot find the machine code of {}", device.platform.as_deref().unwrap_or("its runtime")),
            "Record with --lines=counts, or run it on PoCL or on Intel's CPU runtime.",
        )
    } else {
        None
    }
}

/// Whether a kernel's source is known, though its code came from a binary without line tables.
pub fn is_unreplaced_binary(row: &Row, run: &Run) -> bool {
    let is_unreplaced = |build| run.producer_of(build) != build && run.builds[build].line_tables.is_none();
    run.kernels[row.kernel].build.is_some_and(is_unreplaced)
}

/// The same for a kernel that was compiled before the run. It has lines if its own line table leads to the user's files.
pub fn obstacle_without_source(row: &Row, sources: &Sources, samples: u64, context: &Context<'_>) -> Option<Problem> {
    let Context { run, recorded, .. } = context;
    let name = &run.kernels[row.kernel].name;
    let warning = |code, cause: &str, fix: &str| Some(no_lines(name, code, cause, fix));
    // A SYCL kernel may come as a binary, from a cache or from a compiler that works ahead of time.
    let was_given_g = run.has_spirv_lines(row.kernel) || is_mangled(name) && recorded.has_line_table(row.process, name);
    let has_files = !sources.files.is_empty();
    if !(was_given_g && run.devices[row.device].is_cpu() && recorded.has_code(row.process)) {
        // A binary that was built from OpenCL C names its source by a made-up path.
        return lack_of_source(row.kernel, row.process, run).filter(|_| !has_files || !sources.unreadable.is_empty());
    }
    match sources.unreadable.first() {
        _ if has_files => None,
        Some(file) => warning(
            Code::NoKernelSource,
            &format!("its source, {file}, cannot be read"),
            "Record where its sources are, at the paths from which they were compiled.",
        ),
        None if samples < TELLING_SAMPLES => None,
        None if sources.has_met_files() => warning(
            Code::NoKernelSource,
            "all its samples lie in the headers of SYCL or of another installed library",
            "None: --asm shows its code.",
        ),
        None => warning(
            Code::NoLineTable,
            "the runtime made no line table from the debugging information in its SPIR-V",
            "Add -g to the options with which the program builds it.",
        ),
    }
}

/// A warning if a C++ kernel's source is newer than the program or library that launched it, and so holds it.
pub fn changed_source(row: &Row, sources: &Sources, context: &Context<'_>) -> Option<Problem> {
    let Context { run, manifest, .. } = context;
    let is_cpp = sources.is_precompiled() && is_mangled(&run.kernels[row.kernel].name);
    let module = &run.site_of_kernel(row.kernel).filter(|site| is_cpp && !site.module.is_empty())?.module;
    let modified = |path: &str| Path::new(&manifest.working_directory).join(path).metadata().ok()?.modified().ok();
    let built = modified(module)?;
    let file = sources.files.iter().find(|file| modified(&file.name) > Some(built))?;
    let message = format!(
        "{} has changed since {module} was built, so the costs of {} may be shown on the wrong lines.",
        file.name,
        run.readable_name(row.kernel)
    );
    Some(Problem::warning(Code::SourceChanged, message, "Build the program again, and record again."))
}

/// A warning if a kernel spent much time in thread-local storage. Asked for a line table in any way, Intel's runtime
/// keeps work-items' state there, and reaches it through the C library.
pub fn slowed_by_line_table(kernel: &KernelLines, hits: &FxHashMap<Hit, Count>, samples: &Samples) -> Option<Problem> {
    let in_lookups = samples_in_system_function("pthread_getspecific", hits, samples);
    let share = in_lookups as f64 / kernel.samples as f64;
    (in_lookups >= LEAST_LOOKUP_SAMPLES && share >= LEAST_LOOKUP_SHARE).then(|| {
        // The rest of each lookup is in the runtime, whose samples are the host's.
        let message = format!(
            "{} was slowed by its line table, perhaps several times over: with one, Intel's runtime looks up each \
             work-item's state, which took at least {:.0}% of its time. Lines with barriers or IDs weigh too much.",
            readable(&kernel.name),
            (share * 100.0).floor()
        );
        let fix = "Time it without --lines, and built without -g. Savings and --lines=counts add no line table.";
        Problem::warning(Code::SlowedByLineTable, message, fix)
    })
}

fn samples_in_system_function(function: &str, hits: &FxHashMap<Hit, Count>, samples: &Samples) -> u64 {
    let mut by_library = BTreeMap::<&str, Vec<(u32, u64)>>::new();
    for (location, count) in hits.iter().filter_map(|(hit, count)| Some((hit.at.err()?, count))) {
        let module = samples.module(location);
        if module.kind == ModuleKind::System {
            by_library.entry(&module.path).or_default().push((location.offset, count.samples));
        }
    }
    let named = by_library.into_iter().flat_map(|(path, counts)| {
        let names = function_names(path, counts.iter().map(|&(offset, _)| offset.into())).unwrap_or_default();
        names.into_iter().zip(counts)
    });
    // The C library's aliases add underscores.
    named
        .filter(|(name, _)| name.as_ref().is_some_and(|name| name.contains(function)))
        .map(|(_, (_, count))| count)
        .sum()
}

pub fn doubts(kernel: &KernelLines, has_one_line: bool, is_borrowed: bool, samples: &Samples) -> Vec<Problem> {
    let more = match samples.perf_refusal {
        Some(_) => "Run it for longer or on more data, or allow perf events, which sample faster.",
        None => "Run it for longer or on more data, or raise --sample-rate.",
    };
    let mut problems = doubts_about_samples(kernel, more);
    if kernel.samples == 0 {
        let shown = if has_one_line { " Its cost is shown on its only line of code." } else { "" };
        let message = format!("{} ran too briefly to be sampled.{shown}", readable(&kernel.name));
        problems.push(Problem::warning(Code::FewSamples, message, more));
    }
    if is_borrowed && !cfg!(target_arch = "x86_64") {
        problems.push(no_lines(
            &kernel.name,
            Code::NoLineTable,
            "PoCL before 4.0 runs code that has no line table, which clscope can make up for only on x86-64",
            "Record with --lines=counts, or use a later PoCL.",
        ));
    } else if is_borrowed {
        problems.push(Problem::note(
            Code::BorrowedLines,
            "PoCL before 4.0 runs code that has no line table, so lines are taken from a debug build of it. A few may be wrong.",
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
