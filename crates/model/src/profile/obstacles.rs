//! What keeps a kernel from having line costs, or casts doubt on them, whatever the method.

use clscope_format::problem::Code;

use super::KernelLines;
use crate::kernel_name::readable;
use crate::{KernelId, Origin, Outdated, Problem, Run, count_of};

/// With fewer samples than this, a share can be off by more than five points.
const ENOUGH_SAMPLES: u64 = 400;
const MOST_UNPLACED: f64 = 0.1;
const ADD_G: &str =
    "Compile it with -g beside -O2, as in icpx -fsycl -O2 -g. Then plain --lines samples it on Intel's CPU runtime.";

/// The problems of too few samples, or too many without a line. `more` says how to get more.
pub fn doubts_about_samples(kernel: &KernelLines, more: &str) -> Vec<Problem> {
    let name = readable(&kernel.name);
    let few = (1..ENOUGH_SAMPLES).contains(&kernel.samples).then(|| {
        // Twice the standard error of a share of one half.
        let (samples, points) = (count_of(kernel.samples, "sample"), 100.0 / (kernel.samples as f64).sqrt());
        Problem::warning(
            Code::FewSamples,
            format!("{name} has only {samples}, so a share may be off by {points:.0} points."),
            more,
        )
    });
    let unplaced: f64 = kernel.unplaced.iter().filter_map(|unplaced| unplaced.cost.share).sum();
    let unplaced = (unplaced > MOST_UNPLACED).then(|| {
        Problem::warning(
            Code::UnplacedSamples,
            format!("{:.0}% of the samples of {name} have no line.", unplaced * 100.0),
            "They are in code that the compiler added, or in a header that cannot be read now. --asm shows the code.",
        )
    });
    few.into_iter().chain(unplaced).collect()
}

pub fn no_lines(kernel: &str, code: Code, cause: &str, fix: &str) -> Problem {
    Problem::warning(code, format!("{} has no line costs: {cause}.", readable(kernel)), fix)
}

/// Why a kernel has no source, if it has none. `process` is one that ran it.
pub fn lack_of_source(kernel: KernelId, process: usize, run: &Run) -> Option<Problem> {
    let parts = run.kernels[kernel].build.map(|build| run.compiled_parts(build)).unwrap_or_default();
    let outdated = parts.first().and_then(|part| part.outdated.as_ref());
    let (cause, fix) = match (run.origin_of(kernel), outdated) {
        (Origin::Source, _) => return None,
        (Origin::Binary, _) if run.kernels[kernel].name.starts_with("_ZTS") => {
            ("it is a SYCL kernel from a binary".to_owned(), ADD_G)
        }
        (Origin::Binary, None) => (
            "its program was loaded from a binary, which no recording that clscope remembers has built".to_owned(),
            cache_fix(&run.processes[process].command),
        ),
        (Origin::Binary, Some(Outdated::Header(path))) => (
            format!("its program was loaded from a binary, which was built with another version of {path}"),
            "Empty the program's cache of kernels, which is out of date, and record again.",
        ),
        (Origin::Binary, Some(Outdated::Folder(path))) => (
            format!("its program was loaded from a binary, whose headers were found from the folder {path}"),
            "Record in that folder; or empty the program's cache of kernels, and record again.",
        ),
        (Origin::Il, _) if run.has_spirv_lines(kernel) => (
            "it was built from SPIR-V, for which the only method is cpu-samples".to_owned(),
            "Run it on Intel's CPU runtime, and record with plain --lines.",
        ),
        (Origin::Il, _) => ("it was built from SPIR-V that has no debugging information".to_owned(), ADD_G),
        (Origin::BuiltIn, _) => ("it is built into the driver".to_owned(), "None: only its total can be known."),
        _ => (
            "it was not built from OpenCL C source".to_owned(),
            "Have the program build it with clCreateProgramWithSource.",
        ),
    };
    Some(no_lines(&run.kernels[kernel].name, Code::NoKernelSource, &cause, fix))
}

fn cache_fix(command: &[String]) -> &'static str {
    match command.first() {
        Some(program) if program.contains("hashcat") => {
            "Delete hashcat's kernels folder (~/.cache/hashcat/kernels, or beside the program), and record again. clscope \
             then remembers each binary's source."
        }
        _ => {
            "Record one run that builds it, and clscope remembers the source. If the program has a cache of kernels, empty \
             that first: ~/.cache/pyopencl, ~/.cache/opencv, ~/.cache/tinygrad/cache.db or ~/.cache/hashcat/kernels."
        }
    }
}

impl Run {
    /// What a kernel's program was made from. It is [`Origin::Source`] only if the trace has the source of some part.
    pub fn origin_of(&self, kernel: KernelId) -> Origin {
        let parts = self.kernels[kernel].build.map(|build| self.compiled_parts(build)).unwrap_or_default();
        match parts.first().map(|part| part.origin) {
            _ if parts.iter().any(|part| part.source.is_some()) => Origin::Source,
            None | Some(Origin::Source) => Origin::Unknown,
            Some(origin) => origin,
        }
    }

    /// Whether some part of a kernel's program is SPIR-V that was compiled with `-g`.
    pub fn has_spirv_lines(&self, kernel: KernelId) -> bool {
        let parts = self.kernels[kernel].build.map(|build| self.compiled_parts(build)).unwrap_or_default();
        parts.iter().filter_map(|part| part.spirv()).any(|module| module.has_lines())
    }

    /// A build, or those that were linked to make it, or that produced its binaries.
    pub fn compiled_parts(&self, build: crate::BuildId) -> Vec<&crate::Build> {
        let (mut parts, mut next) = (vec![build], 0);
        while let Some(&part) = parts.get(next) {
            let inputs: Vec<_> =
                self.builds[part].inputs.iter().filter(|input| !parts.contains(input)).copied().collect();
            parts.extend(inputs);
            next += 1;
        }
        parts.into_iter().map(|part| &self.builds[part]).filter(|part| part.inputs.is_empty()).collect()
    }
}
