//! Holds what clscope says of two kernels against their known answers, on the user's own device.

mod program;

use std::ffi::OsString;
use std::path::Path;

use clscope_analysis::{Report, profile};
use clscope_format::problem::Code;
use clscope_model::profile::{InstructionClass, KernelLines, MachineCode, Mix, SavingKind};
use clscope_model::{Problem, Trace};
use clscope_record::probe::{FoundDevice, Prober};
use clscope_worker::Handler;
use program::{GROUP_SIZE, RunKnownKernels, SOURCE, TRIPS};

use crate::Feature;

pub const JOBS: &[Handler] = &[Handler::of::<RunKnownKernels>()];

const LONG_BODY: &str = "a * a";
const SHORT_BODY: &str = "b * b";
/// How far a saving may be from its loop's share of the trips.
const SAVING_WITHIN: f64 = 0.1;

/// What was found, as it should be or not.
type Verdict = Result<String, String>;

struct Recorded {
    report: Report,
    known: KernelLines,
    tabled: KernelLines,
    work_items: u64,
}

type Check = fn(&Recorded) -> Verdict;

/// Checks the device with this place in the loader's list.
pub fn check(prober: &Prober, index: usize, device: &FoundDevice, trace: &Path) -> (Vec<Feature>, Option<Problem>) {
    let is_cpu = device.kind == "cpu";
    let everywhere: [(_, Check); 3] = [("executions", executions), ("savings", savings), ("binaries", binaries)];
    let on_gpus: [(_, Check); 5] = [
        ("classes", classes),
        ("waits", waits),
        ("scratch", scratch),
        ("instructions", instructions),
        ("occupancy", occupancy),
    ];
    let recorded = record(prober, index, if is_cpu { 1 << 10 } else { 1 << 18 }, trace);
    let judged = |(name, judge): (_, Check)| {
        let verdict = recorded.as_ref().map_err(String::clone).and_then(judge);
        Feature { name, works: verdict.is_ok(), detail: verdict.unwrap_or_else(|why| why) }
    };
    let features = Vec::from_iter(everywhere.into_iter().chain(on_gpus.into_iter().filter(|_| !is_cpu)).map(judged));
    let wrong = Vec::from_iter(features.iter().filter(|feature| !feature.works).map(|feature| feature.name));
    let problem = (!wrong.is_empty()).then(|| {
        let message = format!("On {}, these do not give the known answer: {}.", device.name, wrong.join(", "));
        Problem::error(Code::WrongAnswer, message, "If the machine was busy, try again when it is quiet. Otherwise please report this, with the file that --bundle writes.")
    });
    (features, problem)
}

fn record(prober: &Prober, device: usize, work_items: usize, trace: &Path) -> Result<Recorded, String> {
    let options = ["record", "--lines=counts", "--counters", "-o"].map(OsString::from);
    let command = [&options[..], &[trace.into(), "--".into()]].concat();
    let mut worker = prober.0.clone();
    // Savings take many builds.
    worker.time_limit *= 20;
    let ran = worker.run_under(&command, &RunKnownKernels { device, work_items });
    ran.map_err(|failure| format!("the program {failure}"))??;
    let trace = Trace::open(trace).map_err(|error| error.to_string())?;
    let kernels = profile::of(&trace).kernels;
    let named =
        |name: &str| kernels.iter().find(|it| it.name == name).cloned().ok_or(format!("{name} was not recorded"));
    let (known, tabled) = (named("known")?, named("tabled")?);
    Ok(Recorded { report: Report::of(&trace, &|_| ()), known, tabled, work_items: work_items as u64 })
}

fn verdict(is_right: bool, found: String, known: &str) -> Verdict {
    if is_right { Ok(found) } else { Err(format!("{found}; expected {known}")) }
}

/// Why a kernel lacks something, as far as its problems say.
fn lack(kernel: &KernelLines, what: &str) -> String {
    let causes = kernel.problems.iter().map(|problem| format!(" {problem} {}", problem.evidence.join("; ")));
    format!("{} has no {what}.{}", kernel.name, String::from_iter(causes))
}

fn executions_of(kernel: &KernelLines, text: &str) -> Result<u64, String> {
    let line = kernel.lines.iter().find(|line| line.text.contains(text));
    line.and_then(|line| line.executions).ok_or_else(|| lack(kernel, "counts"))
}

fn executions(run: &Recorded) -> Verdict {
    let [long, short] = [executions_of(&run.known, LONG_BODY)?, executions_of(&run.known, SHORT_BODY)?];
    let known = TRIPS.map(|trips| trips as u64 * run.work_items);
    verdict([long, short] == known, format!("two loops ran {long} and {short} times"), &format!("{known:?}"))
}

fn savings(run: &Recorded) -> Verdict {
    let of_loop = |body: &str| {
        let line = SOURCE.lines().position(|line| line.contains(body)).unwrap_or(0) as u32 + 1;
        let saving = run.known.savings.iter().find(|it| it.what == SavingKind::Loop && it.last_line == line);
        let saving = saving.ok_or_else(|| lack(&run.known, "savings"))?;
        saving.share.ok_or_else(|| saving.reason.clone().unwrap_or_default())
    };
    let [long, short] = [of_loop(LONG_BODY)?, of_loop(SHORT_BODY)?];
    let is_right = (long - 0.75).abs() <= SAVING_WITHIN && (short - 0.25).abs() <= SAVING_WITHIN;
    verdict(is_right, format!("two loops would save {:.0}% and {:.0}%", long * 100.0, short * 100.0), "75% and 25%")
}

fn binaries(run: &Recorded) -> Verdict {
    executions_of(&run.tabled, "out[i] = table")
        .map(|_| "a kernel that was loaded as a binary has its lines".to_owned())
}

fn code_of(kernel: &KernelLines) -> Result<&MachineCode, String> {
    kernel.machine_code.as_ref().ok_or_else(|| lack(kernel, "machine code"))
}

fn mix<'a>(code: &'a MachineCode, text: &str) -> Result<&'a Mix, String> {
    code.lines.iter().find(|mix| mix.text.contains(text)).ok_or_else(|| format!("no instruction has the line `{text}`"))
}

fn has(code: &MachineCode, text: &str, class: InstructionClass) -> Result<(), String> {
    let found = &mix(code, text)?.instructions;
    found.get(&class).map(drop).ok_or_else(|| format!("the line `{text}` has {found:?}; expected {class:?}"))
}

fn classes(run: &Recorded) -> Verdict {
    let code = code_of(&run.known)?;
    has(code, "= in[i]", InstructionClass::Global)?;
    has(code, "tile[l] =", InstructionClass::Local)?;
    has(code, "native_sqrt", InstructionClass::Special)?;
    Ok(format!("{} instructions for {} are on their lines", code.instructions.len(), code.target))
}

fn waits(run: &Recorded) -> Verdict {
    let code = code_of(&run.known)?;
    let line = mix(code, "= in[i]")?.first_line;
    let load = code.instructions.iter().rfind(|it| it.line == Some(line) && it.class == Some(InstructionClass::Global));
    let waiter = load.and_then(|load| code.instructions.iter().find(|it| it.waits_for.contains(&load.address)));
    waiter.map(|it| format!("`{}` waits for the load", it.text)).ok_or_else(|| "nothing waits for the load".to_owned())
}

/// Before Xe-HPC, Intel's compiler keeps private arrays in global memory.
fn scratch(run: &Recorded) -> Verdict {
    let code = code_of(&run.tabled)?;
    let is_global = ["Gen", "Xe-LP", "Xe-HP"].iter().any(|family| code.target.starts_with(family));
    let found = has(code, "& 1023] = k", InstructionClass::Scratch);
    found.or_else(|why| if is_global { has(code, "& 1023] = k", InstructionClass::Global) } else { Err(why) })?;
    Ok("a private array's accesses are on their line".to_owned())
}

/// A trip takes two or three instructions of arithmetic, and twice that where a wave is issued in halves.
fn instructions(run: &Recorded) -> Verdict {
    let code = code_of(&run.known)?;
    let per_trip = |body: &str, trips: i32| {
        let executions = mix(code, body)?.executions.get(&InstructionClass::Vector).copied().unwrap_or(0);
        Ok::<_, String>(executions as f64 / (trips as u64 * run.work_items) as f64)
    };
    let [long, short] = [per_trip(LONG_BODY, TRIPS[0])?, per_trip(SHORT_BODY, TRIPS[1])?];
    let is_right = [long, short].iter().all(|each| (1.9..6.5).contains(each));
    verdict(is_right, format!("the loops run {long:.2} and {short:.2} vector instructions a trip"), "2 to 6")
}

fn occupancy(run: &Recorded) -> Verdict {
    let row = run.report.kernels.iter().find(|row| row.name == "known").ok_or("known is not in the report")?;
    let (found, resources) = (&row.resources, &row.resources.resources);
    let Some((occupancy, wave)) = found.occupancy.zip(resources.wave_size) else { return Err(found.reasons.join(" ")) };
    let (local, spills) = (resources.local_bytes.unwrap_or(0), resources.spill_bytes.unwrap_or(0));
    let is_right = occupancy > 0.0 && [8, 16, 32, 64].contains(&wave) && local >= 4 * GROUP_SIZE as u64 && spills == 0;
    let found =
        format!("{:.0}%, with waves of {wave}, {local} B of local memory and {spills} B spilled", occupancy * 100.0);
    verdict(is_right, found, "waves of 8 to 64, 256 B or more, and no spills")
}
