//! The steps from a capture to its lines' costs.

use std::time::{Duration, Instant};

use clscope_disassembly::Request;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::{Bytes, Recipe, Step};
use clscope_model::profile::{KernelLines, doubts_about_samples};
use clscope_replay::{Effort, Marked, Reference, turns};
use serde::{Deserialize, Serialize};

use crate::attribute::{At, Attribution, Counts, Samples};
use crate::cuda::{Cuda, Launch, Loaded, Memory};
use crate::cupti::{Cupti, Sampler};
use crate::machine_lines::MachineLines;
use crate::ptx::{Adapted, Module};
use crate::{METHOD, cannot_sample, line_info, sass};

pub const DEVICE_UUID: u32 = 0x106A;
/// A round of launches runs the kernel for about this long.
const ROUND_NS: u64 = 10_000_000;
const MOST_LAUNCHES_IN_ROUND: u64 = 200;
/// The number of samples that the period is chosen to give in a round.
const SAMPLES_IN_ROUND: u64 = 400_000;
/// With this many, a share is good to a third of a point.
const ENOUGH_SAMPLES: u64 = 30_000;
const LONGEST_SAMPLING: Duration = Duration::from_secs(2);
const REST_NS: std::ops::RangeInclusive<u64> = 3_000_000..=50_000_000;
/// The allowed sampling periods, as powers of two. With a shorter one, samples are dropped.
const PERIODS: std::ops::RangeInclusive<u32> = 8..=31;

/// What the GPU said, before any arithmetic.
#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The PTX from OpenCL's own compiler.
    #[serde(skip)]
    pub ptx: String,
    #[serde(skip)]
    pub cubin: Vec<u8>,
    pub samples: Vec<At<Samples>>,
    pub counts: Vec<At<Counts>>,
}

/// A capture, made ready to run under CUDA.
pub struct Session {
    cuda: Cuda,
    marked: Marked,
    adapted: Adapted,
    header: String,
    options: String,
    local: Vec<u64>,
    pub evidence: Evidence,
}

impl Session {
    pub fn prepare(reference: &Reference<'_>) -> Result<Self, Problem> {
        let (device, replayable) = (reference.device(), reference.replayable);
        let (name, mut marked) = (&replayable.capture.kernel, Marked::new(replayable));
        let ptx = line_info::ptx(&Request::of(replayable, device), &mut marked)?;

        let module = Module::parse(&ptx);
        let (adapted, header) = (module.adapt(name).map_err(cannot_sample)?, module.header());
        let local =
            replayable.capture.original.local.clone().map_or_else(|| drivers_local_size(&module, reference), Ok)?;
        turns::give_up();
        let cuda = Cuda::device(&device.bytes(DEVICE_UUID))?.with_context()?;
        let options = all_options(&replayable.recipe);
        Ok(Self { cuda, marked, adapted, header, options, local, evidence: Evidence { ptx, ..Evidence::default() } })
    }

    /// Loads the kernel: from the cubin once there is one, since compiling can take long.
    fn load(&self, reference: &Reference<'_>) -> Result<Loaded, Problem> {
        let name = &reference.replayable.capture.kernel;
        match &self.evidence.cubin[..] {
            [] => self.cuda.compile(&self.adapted.text, &self.options, name),
            cubin => self.cuda.load(cubin, name),
        }
    }

    fn memory<'a>(&'a self, reference: &Reference<'a>) -> Result<Memory<'a>, Problem> {
        Memory::new(&self.cuda, reference.buffers, &reference.outputs)
    }

    fn launch<'a>(&self, memory: &'a Memory<'a>, reference: &Reference<'_>) -> Result<Launch<'a>, Problem> {
        let global = &reference.replayable.capture.original.global;
        Launch::new(memory, self.load(reference)?, &self.adapted, &self.header, global, &self.local)
    }

    /// Launches the kernel once, for another profiler to watch. Returns the driver's occupancy for each size of group.
    pub fn launch_once(&self, reference: &Reference<'_>) -> Result<Vec<(u64, f64)>, Problem> {
        let memory = self.memory(reference)?;
        let launch = self.launch(&memory, reference)?;
        launch.enqueue().and_then(|()| self.cuda.finish())?;
        (32..=1024).step_by(32).map(|size| Ok((size, launch.occupancy(size)?))).collect()
    }

    /// Fills in `lines`. Counting comes last and may take the process down, so `tell` is given them without counts first.
    pub fn measure(
        &mut self,
        cupti: &Cupti,
        reference: &mut Reference<'_>,
        mut lines: KernelLines,
        tell: &mut dyn FnMut(&KernelLines),
    ) -> Result<KernelLines, Problem> {
        cupti.initialize()?;
        self.evidence.cubin = cupti.cubin_loaded_by(|| self.load(reference).map(drop))?;
        log::debug!("has compiled it for CUDA");
        // nvdisasm takes most of a second to start.
        let cubin = self.evidence.cubin.clone();
        let sass = std::thread::spawn(move || sass::disassemble(&cubin));
        // Touching this memory for the first time is slow, and needs no turn.
        let outputs = reference.outputs.clone();
        turns::take();
        let memory = self.memory(reference)?;
        let samples = self.sample(cupti, &memory, outputs, reference, &mut lines)?;
        let uncounted = |cause: &str, sass| {
            let message = format!("{} has no counts of instructions, lanes or sectors: {cause}", lines.name);
            let mut lines = self.attribute(&samples, &[], sass, lines.clone())?;
            lines.problems.push(Problem::note(
                Code::NoInstructionCounts,
                message,
                "Its shares are from samples alone, which overstate the last lines of a brief kernel. --lines=counts gives other counts.",
            ));
            Ok::<_, Problem>(lines)
        };
        log::debug!("has sampled it");
        tell(&uncounted("counting them did not finish.", None)?);

        memory.restore().and_then(|()| self.cuda.finish())?;
        // CUPTI counts only the first kernel that is launched, so nothing may be restored in between.
        let counts = self
            .launch(&memory, reference)
            .and_then(|launch| cupti.count(&self.cuda, || launch.fire().and_then(|()| self.cuda.finish())));
        log::debug!("has counted its instructions");
        turns::give_up();
        let sass = sass.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let lines = match &counts {
            Ok(counts) if counts.is_empty() => uncounted("CUPTI gave none.", Some(&sass))?,
            Ok(counts) => self.attribute(&samples, counts, Some(&sass), lines.clone())?,
            Err(problem) => {
                uncounted(problem.message.split_once(": ").map_or(&problem.message, |parts| parts.1), Some(&sass))?
            }
        };
        (self.evidence.samples, self.evidence.counts) = (samples, counts.unwrap_or_default());
        Ok(lines)
    }

    fn sample(
        &self,
        cupti: &Cupti,
        memory: &Memory<'_>,
        mut outputs: Vec<Vec<u8>>,
        reference: &mut Reference<'_>,
        lines: &mut KernelLines,
    ) -> Result<Vec<At<Samples>>, Problem> {
        let launch = self.launch(memory, reference)?;
        launch.enqueue()?;
        memory.read_into(&mut outputs)?;
        reference.accept("CUDA replay", &outputs, lines)?;
        let first_ns = launch.time(Duration::ZERO)?;
        let rest_ns = first_ns.saturating_mul(4).clamp(*REST_NS.start(), *REST_NS.end());
        let rest = Duration::from_nanos(rest_ns);
        let [timing] = Effort::for_a_share_of(first_ns + rest_ns).time(|| Ok([launch.time(rest)?]))?;
        log::debug!("has timed it under CUDA");
        let cycles_per_ns = launch.cycles_per_ns(rest)?;

        let in_round = (ROUND_NS / timing.median_ns.max(1)).clamp(1, MOST_LAUNCHES_IN_ROUND);
        let busy_cycles =
            (timing.median_ns * in_round * launch.groups().min(self.cuda.multiprocessors())) as f64 * cycles_per_ns;
        let period = (busy_cycles as u64 / SAMPLES_IN_ROUND).max(1).ilog2().clamp(*PERIODS.start(), *PERIODS.end());
        let mut sampler = Sampler::enable(cupti, self.cuda.context, period)?;
        log::debug!("has enabled the sampler");
        let (launch, started, mut launches) = (self.launch(memory, reference)?, Instant::now(), 0);
        while launches == 0 || sampler.count() < ENOUGH_SAMPLES && started.elapsed() < LONGEST_SAMPLING {
            sampler.sample(|| (0..in_round).try_for_each(|_| launch.enqueue()).and_then(|()| self.cuda.finish()))?;
            launches += in_round;
        }
        log::debug!("has taken the samples");
        let (taken, samples) = (sampler.count(), sampler.finish()?);

        reference.note_sampled_time(timing.median_ns, launches, lines);
        lines.cycles = lines.replay.as_ref().map(|replay| (replay.replay_ns as f64 * cycles_per_ns).round() as u64);
        (lines.method, lines.estimated) = (Some(METHOD.to_owned()), false);
        lines.problems.extend((sampler.dropped * 100 > taken).then(|| {
            let message = format!("The GPU dropped {} of the samples of {}.", sampler.dropped, lines.name);
            Problem::warning(
                Code::LostSamples,
                message,
                "Its busiest lines may be understated. Record again on a quiet device.",
            )
        }));
        Ok(samples)
    }

    fn attribute(
        &self,
        samples: &[At<Samples>],
        counts: &[At<Counts>],
        sass: Option<&Result<String, Problem>>,
        mut lines: KernelLines,
    ) -> Result<KernelLines, Problem> {
        let module = Module::parse(&self.evidence.ptx);
        let machine = MachineLines::read(&self.evidence.cubin)
            .ok_or_else(|| cannot_sample("its machine code has no line table"))?;
        let attribution = Attribution::new(&module, &machine, &self.marked);
        attribution.fill(samples, counts, &mut lines);
        match sass {
            Some(Ok(text)) => {
                let work_items = lines.replay.as_ref().map_or(0, |replay| replay.original.global.iter().product());
                lines.machine_code = Some(attribution.measured_sass(&lines.name, text, samples, counts, work_items));
            }
            Some(Err(problem)) => lines.problems.push(problem.clone()),
            None => {}
        }
        if lines.samples == 0 {
            return Err(cannot_sample("no sample fell in it"));
        }
        lines.problems.extend(doubts_about_samples(&lines, "Give it more work in each dispatch."));
        Ok(lines)
    }
}

pub fn all_options(recipe: &Recipe) -> String {
    Vec::from_iter(recipe.parts().iter().map(|part| &*part.options)).join(" ")
}

/// The driver does not say what it chose, so a copy of the kernel is asked.
pub fn drivers_local_size(module: &Module<'_>, reference: &Reference<'_>) -> Result<Vec<u64>, Problem> {
    let (device, capture) = (reference.device(), &reference.replayable.capture);
    let ptx = module.telling_local_size(&capture.kernel).ok_or_else(|| cannot_sample("its PTX has no instructions"))?;
    let step = Step::Binaries(vec![Bytes((ptx + "\0").into_bytes())]);
    let kernel = device.build(&Recipe { id: String::new(), options: String::new(), step })?.kernel(&capture.kernel)?;
    let sizes = device.buffer(&[0; 12])?;
    kernel.set_buffer(capture.dispatch.arguments.len(), &sizes)?;
    reference.runner_of(&kernel).time()?;
    Ok(device.read(&sizes)?.as_chunks().0.iter().map(|&size| u32::from_le_bytes(size).into()).collect())
}
