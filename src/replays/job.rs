//! The far end of a [`super::Replayer`]: the process that builds and runs a capture.

use std::path::{Path, PathBuf};

use clscope_analysis::occupancy::resources_from_code_object;
use clscope_cpu::meter::OwnMeter;
use clscope_model::capture::Replayable;
use clscope_model::counters::{Amounts, Compiled, Values};
use clscope_model::profile::KernelLines;
use clscope_model::{Device, Problem};
use clscope_nvidia::{Cupti, Session};
use clscope_replay::experiment::{Experiment, Progress};
use clscope_replay::{Bench, DeviceChoice, Reference, Stage};
use serde::{Deserialize, Serialize};

/// Those that measure lines are given the kernel's totals, and answer with them filled in.
#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    /// Answers with its [`Progress`].
    Experiment(Box<Experiment>),
    GpuSamples {
        replayable: Replayable,
        lines: KernelLines,
        cupti: Option<PathBuf>,
    },
    Counts {
        replayable: Replayable,
        lines: KernelLines,
        cache: Option<PathBuf>,
    },
    /// These two answer with a dispatch's counters.
    GpuCounters {
        replayable: Replayable,
        cupti: Option<PathBuf>,
    },
    CpuCounters(Replayable),
    /// Answers with what is [`Compiled`] into the kernel.
    Compiled(Replayable),
}

impl Job {
    /// Each answer takes the place of the one before.
    pub fn run(self, answer_file: &Path) -> std::io::Result<()> {
        let tell = &mut |so_far: &KernelLines| _ = answer(answer_file, Ok(so_far));
        match self {
            Self::Experiment(experiment) => {
                let outcome = experiment.run(&mut |progress| _ = answer(answer_file, Ok(&progress)));
                answer(answer_file, outcome.map(|outcome| Progress::Finished(outcome.into())))
            }
            Self::GpuSamples { replayable, lines, cupti } => {
                let measure = |cupti: Cupti| {
                    with_reference(&replayable, |reference| {
                        Session::prepare(reference)?.measure(&cupti, reference, lines, tell)
                    })
                };
                answer(answer_file, Cupti::load(cupti.as_deref()).and_then(measure))
            }
            Self::GpuCounters { replayable, cupti } => {
                let measure = |cupti: Cupti| {
                    with_reference(&replayable, |reference| clscope_nvidia::counters::of_replay(&cupti, reference))
                };
                answer(answer_file, Cupti::load(cupti.as_deref()).and_then(measure))
            }
            Self::CpuCounters(replayable) => {
                let meter = OwnMeter::start();
                answer(answer_file, with_reference(&replayable, |reference| cpu_counters(&meter, reference)))
            }
            Self::Compiled(replayable) => {
                answer(answer_file, with_reference(&replayable, |reference| compiled(reference)))
            }
            Self::Counts { replayable, lines, cache } => answer(
                answer_file,
                with_reference(&replayable, |reference| {
                    clscope_counts::measure(reference, lines, cache.as_deref(), tell)
                }),
            ),
        }
    }
}

fn answer<T: Serialize>(file: &Path, answer: Result<T, Problem>) -> std::io::Result<()> {
    crate::probe::child::write_answer(file, Ok(answer))
}

pub fn with_reference<T>(
    replayable: &Replayable,
    work: impl FnOnce(&mut Reference<'_>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let (bench, inputs) =
        (Bench::open(&DeviceChoice::Recorded(replayable.capture.device.clone()))?, replayable.contents()?);
    let stage = Stage::new(&bench, &replayable.capture.dispatch, &inputs)?;
    let mut reference = Reference::run(&stage, replayable)?;
    reference.match_caches().and_then(|()| work(&mut reference))
}

fn cpu_counters(meter: &OwnMeter, reference: &Reference<'_>) -> Result<Values, Problem> {
    const LONG_ENOUGH_NS: u64 = 50_000_000;
    const MOST_RUNS: u64 = 200;
    let (mut runner, mut sum, mut runs, mut ns) = (reference.runner(), Amounts::ZERO, 0, 0);
    runner.output()?;
    while ns < LONG_ENOUGH_NS && runs < MOST_RUNS {
        runner.prepare()?;
        let (span, amounts) = meter.measure(|| runner.fire());
        sum.add(&amounts, 1.0);
        (runs, ns) = (runs + 1, ns + span.map(|span| span.end - span.start)?);
    }
    Ok(sum.values(runs, ns))
}

fn compiled(reference: &Reference<'_>) -> Result<Compiled, Problem> {
    let (bench, replayable) = (reference.stage.bench, reference.replayable);
    if bench.platform == Device::NVIDIAS_PLATFORM {
        return clscope_nvidia::counters::compiled(reference);
    }
    let binary = bench.build_with(&replayable.recipe, &replayable.headers, &replayable.working_directory)?.binary()?;
    Ok(Compiled { resources: resources_from_code_object(&binary, &replayable.capture.kernel), chosen_group_size: None })
}
