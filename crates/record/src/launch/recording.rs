//! The launcher's side of a run: keeps the manifest, works the window, and finalizes the trace.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use clscope_analysis::Report;
use clscope_format::clock::Clock;
use clscope_format::control::PauseEvent;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::manifest::{Manifest, Pause};
use clscope_model::{Problem, count_of};
use clscope_os::{self as os, End, Environment, Executable, Notices, Program, Signals};
use clscope_postprocess::{self as postprocess, Live, Processed, SourceCache, Summarize};

use super::folder::{TraceFolder, not_writable};
use super::job::Job;
use super::keeper::Keeper;
use super::tails::Tails;
use super::window::{Request, Window};
use super::{Agent, Event, Mappings, Outcome, Plan};
use crate::diagnose::{self, Scene, Setting, Watcher};

/// How soon a request from another terminal is noticed.
const LONGEST_NAP: Duration = Duration::from_millis(50);
/// How long to wait for the program's descendants. After Ctrl-C a shell ends at once, and the program that it ran a
/// moment later.
const GRACE_FOR_SURVIVORS: Duration = Duration::from_millis(500);
/// How long interrupts are ignored after the run. The signal that ended the program often comes twice, and must not
/// cost the user the summary.
const DEAF_AFTER_END: Duration = Duration::from_secs(1);
/// The largest job whose launchers use inotify. A user has 128 instances, and the program must be left its share.
const MOST_RANKS_WATCHING_OPENS: u32 = 32;

pub struct Recording<'a> {
    plan: &'a Plan,
    summarize: Summarize,
    on_event: &'a dyn Fn(Event<'_>),
    /// The unpacked agents, the program's first.
    agents: Vec<Agent>,
    /// Whether the agent stands in for AMD's marker library.
    is_preloaded: bool,
    folder: TraceFolder,
    mappings: Mappings,
    tails: Tails,
    /// What the watcher is made from, until the run starts.
    watch: Option<(Setting, Notices)>,
    keeper: Option<Keeper>,
    clock: Clock,
    window: Window,
    live: Live,
    manifest: Manifest,
}

impl<'a> Recording<'a> {
    pub fn prepare(plan: &'a Plan, summarize: Summarize, on_event: &'a dyn Fn(Event<'_>)) -> Result<Self, Problem> {
        log::info!("clscope {} on {}", env!("CARGO_PKG_VERSION"), os::system_name());
        let (is_32_bit, imports_amd_markers) = match diagnose::find_program(plan).map(|file| Executable::read(&file)) {
            Ok(Executable::Binary(binary)) => (binary.is_32_bit, binary.imports_amd_markers),
            _ => (false, false),
        };
        let is_preloaded = cfg!(unix) && (plan.scope.amd_markers || imports_amd_markers);
        let (mut agents, clock, job) = (Agent::unpack_all(is_32_bit, is_preloaded)?, Clock::best(), Job::of(plan));
        let folder = TraceFolder::claim(plan.output.as_deref(), &plan.name, &job)?;
        on_event(Event::OpenLog(&folder.own.join(layout::DIAGNOSTICS)));
        let watches_opens = job.size.is_none_or(|size| size <= MOST_RANKS_WATCHING_OPENS);
        let mut notices =
            Notices::open(&if watches_opens { os::opened_by_opencl(&plan.environment) } else { Vec::new() });
        let mut keeper = Keeper::start(&folder.own, &mut agents, &notices)
            .inspect_err(|error| log::info!("no keeper: {error}"))
            .ok();
        log::info!("agent {}, clock {clock:?}", agents[0].path.display());

        let measure = &plan.scope.measure;
        let mut live = Live::start(measure, &folder.own, &plan.environment);
        // Waiting for other ranks and starting the collectors take a while, which is no part of the run.
        let mut manifest = new_manifest(plan, &job, clock);
        let window = Window::new(&plan.scope, Instant::now());
        let mappings = Mappings::create(&folder.own, clock).and_then(|mappings| {
            mappings.set_modes(window.paused, |function, paused| plan.scope.mode(function, paused))?;
            plan.scope.time_every.into_iter().try_for_each(|launches| mappings.set_time_every(launches))?;
            plan.scope.overhead_budget.into_iter().try_for_each(|budget| mappings.set_overhead_budget(budget))?;
            mappings.set_stack_sampling(measure.samples_stacks)?;
            mappings.set_upload_hashing(measure.hashes_uploads)?;
            if measure.needs_captures() {
                measure.ask_for_captures(&folder.own).and_then(|()| mappings.start_capturing())?;
            }
            if let Some(sampling) = live.start_sampler(measure, &folder.own, &mappings.folder)? {
                mappings.set_sampling(sampling)?;
            }
            manifest.scratch = mappings.is_apart().then(|| mappings.folder.display().to_string());
            folder.write_manifest(&manifest).map(|()| mappings)
        });
        match mappings {
            Ok(mappings) => {
                // After the sampler, which has more need of the memory that a user may lock.
                notices.listen();
                let setting = Setting::new(plan, &agents[0].path, &folder.own, &mappings.folder);
                keeper.iter_mut().for_each(|keeper| keeper.instruct(&setting, &notices));
                let (tails, watch) = (Tails::new(&mappings.folder, &folder.own), Some((setting, notices)));
                Ok(Self {
                    plan,
                    summarize,
                    on_event,
                    agents,
                    is_preloaded,
                    folder,
                    mappings,
                    tails,
                    watch,
                    keeper,
                    clock,
                    window,
                    live,
                    manifest,
                })
            }
            Err(error) => {
                keeper.into_iter().for_each(|mut keeper| keeper.dismiss());
                let problem = not_writable(&folder.trace, &error);
                on_event(Event::CloseLog);
                folder.abandon();
                Err(problem)
            }
        }
    }

    pub fn environment(&self) -> Environment {
        let agents = Vec::from_iter(self.agents.iter().map(|agent| &*agent.path));
        let mut environment = self.plan.environment.with_agents(&agents, &self.folder.own, &self.mappings.folder);
        SourceCache::offer(&mut environment);
        if self.is_preloaded {
            environment.preload(agents[0]);
        }
        log::debug!("environment: {:?}", environment.read_by_opencl());
        environment
    }

    /// Tidies up after a program that did not start. A script that named the trace finds the problem in it, unless that
    /// would cost an earlier trace.
    pub fn never_started(mut self, problem: &Problem, status: u8) {
        log::error!("{}: {problem}", problem.code);
        self.keeper.into_iter().for_each(|mut keeper| keeper.dismiss());
        self.mappings.close();
        self.tails.clear_away();
        if self.plan.output.is_none() || self.folder.holds_earlier_trace() {
            (self.on_event)(Event::CloseLog);
            return self.folder.abandon();
        }
        (self.manifest.end, self.manifest.exit_code) = (self.manifest.start, Some(status.into()));
        self.manifest.problems.push(problem.clone());
        self.folder.free_reserve();
        let _ = self.folder.write_manifest(&self.manifest);
    }

    pub fn run(mut self, mut program: Program<'_>, file: &Path, signals: &Signals) -> anyhow::Result<Outcome> {
        log::info!("started {} as process {}", file.display(), program.process.0);
        let (began, cores_before) = (Instant::now(), os::CoreTimes::now());
        self.manifest.pid = Some(program.process.0.into());
        self.manifest.problems.extend(program.why_agent_is_absent().map(agent_absent));
        self.save_manifest(&self.manifest);
        self.folder.replace_earlier().iter().for_each(|problem| (self.on_event)(Event::Problem(problem)));
        self.tell_outer_launcher();

        let (setting, notices) = self.watch.take().context("the program has run already")?;
        let mut watcher = Watcher::new(setting, notices, &[program.process]);
        let end = self.supervise(&mut program, &mut watcher);
        let ended = Instant::now();
        self.note_end(end);
        let busy = os::CoreTimes::now().zip(cores_before).and_then(|(after, before)| after.busy_since(before));
        while program.has_survivors() && ended.elapsed() < GRACE_FOR_SURVIVORS {
            watcher.update(|_| program.family());
            std::thread::sleep(watcher.wait(Duration::from_millis(5)));
            // A signal that is left pending would end every wait at once.
            signals.discard();
        }

        let is_unrecorded = self.was_paused_throughout(Instant::now());
        let Self {
            plan,
            summarize,
            on_event,
            agents,
            folder,
            mut mappings,
            mut tails,
            mut keeper,
            mut manifest,
            live,
            ..
        } = self;
        let collected = live.finish(is_unrecorded);
        let has_survivors = program.has_survivors();
        manifest.cpu_ns = program.cpu_time().filter(|_| !has_survivors).map(|time| time.as_nanos() as u64);
        manifest.cores = std::thread::available_parallelism().ok().map(|cores| cores.get() as u32);
        if let Some(((cores, busy_share), cpu_ns)) = busy.zip(manifest.cpu_ns) {
            let own_cores = cpu_ns as f64 / (ended - began).as_nanos().max(1) as f64;
            manifest.cores = Some(cores);
            manifest.cores_taken = Some((f64::from(cores) * busy_share - own_cores).max(0.0));
        }
        watcher.look(&program.family());
        let (seen, survivors) = (watcher.seen(), watcher.processes());
        drop(watcher);
        manifest.problems.extend(mappings.failed_starts().map(failed_starts));
        mappings.close();
        manifest.logs = tails.bring_in_ended(!has_survivors);
        if has_survivors || tails.are_in_use() {
            tails.mirror_now();
            keeper.iter_mut().for_each(|keeper| keeper.hand_over(&survivors));
        } else {
            tails.clear_away();
            keeper.iter_mut().for_each(Keeper::dismiss);
        }
        folder.free_reserve();
        if let Err(error) = folder.write_manifest(&manifest) {
            on_event(Event::Problem(&not_stored(&format!("finish the trace {}", folder.trace.display()), &error)));
        }

        let scene = Scene { plan, file, agent: &agents[0].path, own_folder: &folder.own, seen, has_survivors };
        let status = end.status();
        let pass_on = |event| match event {
            postprocess::Event::Progress(step, done) => on_event(Event::Progress(step, done)),
            postprocess::Event::NotStored(problem) => on_event(Event::Problem(&problem)),
            postprocess::Event::Interrupted => on_event(Event::Interrupted { trace: &folder.trace, status }),
        };
        let is_interrupted = || signals.interrupted() && ended.elapsed() > DEAF_AFTER_END;
        let processed = plan.pipeline(&folder.own, summarize, &pass_on, &is_interrupted).run(collected)?;
        let report = diagnosed(processed, &scene, &folder, manifest);
        Ok(Outcome::Ran { trace: folder.trace, status, report: Box::new(report) })
    }

    fn supervise(&mut self, program: &mut Program<'_>, watcher: &mut Watcher) -> End {
        loop {
            let now = Instant::now();
            let is_unrecorded = self.was_paused_throughout(now);
            let next_drain = self.live.drain(is_unrecorded).unwrap_or(LONGEST_NAP);
            let request = Request::receive(&self.folder.own);
            if self.window.update(now, request) {
                self.apply_window();
            }
            request.into_iter().for_each(|_| Request::acknowledge(&self.folder.own));
            watcher.update(|_| program.family());
            if watcher.has_news() {
                self.save_missed(watcher);
            }
            self.tails.mirror();
            if let Some(end) = program.wait(watcher.wait(next_drain.min(self.window.time_to_change(now)))) {
                return end;
            }
        }
    }

    /// Pauses or resumes, as the window now says. The pause on record lies inside the real one, so that nothing
    /// recorded is said to be paused.
    fn apply_window(&mut self) {
        let (paused, before) = (self.window.paused, self.clock.ticks());
        log::info!("{}", if paused { "pausing" } else { "resuming" });
        let applied = self.mappings.set_modes(paused, |function, paused| self.plan.scope.mode(function, paused));
        let event = PauseEvent { ticks: if paused { self.clock.ticks() } else { before }, paused };
        if let Err(error) = applied.and_then(|()| event.append_to(&self.folder.own.join(layout::PAUSE_EVENTS))) {
            (self.on_event)(Event::Problem(&not_stored("pause or resume", &error)));
        }
    }

    /// Whether the recording has been paused all the time since the last call.
    fn was_paused_throughout(&mut self, now: Instant) -> bool {
        !self.window.follow(now, &self.folder.own.join(layout::PAUSE_EVENTS)) && self.window.paused
    }

    fn note_end(&mut self, end: End) {
        log::info!("the program ended: {end:?}");
        (self.manifest.end, self.manifest.end_unix_ns) = (Some(self.clock.sync_point().into()), Some(unix_ns()));
        (self.manifest.exit_code, self.manifest.signal) = end.exit_code_and_signal();
    }

    /// Writes the manifest. A failure is only logged, since it is written again at the end.
    fn save_manifest(&self, manifest: &Manifest) {
        self.folder.write_manifest(manifest).unwrap_or_else(|error| log::warn!("cannot save the manifest: {error}"));
    }

    /// Stores the unrecorded processes so far, for a report on the live run and in case the job is killed. The
    /// diagnosis at the end takes their place.
    fn save_missed(&self, watcher: &Watcher) {
        let missed = diagnose::missed(&watcher.seen().observations, &self.folder.own);
        if !missed.is_empty() {
            let problems = [self.manifest.problems.clone(), missed].concat();
            self.save_manifest(&Manifest { problems, ..self.manifest.clone() });
        }
    }

    /// Tells an enclosing `clscope record`, if there is one, that this one has taken over the recording.
    fn tell_outer_launcher(&self) {
        if let Some(outer) = self.plan.environment.get(layout::env::LOGS) {
            let list = File::options().append(true).create(true).open(Path::new(outer).join(layout::INNER_TRACES));
            let _ = list.and_then(|mut list| writeln!(list, "{}", self.folder.own.with_file_name("").display()));
        }
    }
}

/// Adds the pipeline's problems and the diagnosis to both the manifest and the report.
fn diagnosed(processed: Processed, scene: &Scene<'_>, folder: &TraceFolder, mut manifest: Manifest) -> Report {
    let Processed { trace, mut report, mut problems } = processed;
    problems.extend(diagnose::after_run(scene, &report, &trace));
    if !problems.is_empty() {
        problems.iter().for_each(|problem| log::warn!("{}: {problem}", problem.code));
        manifest.problems.extend(problems.iter().cloned());
        folder.write_manifest(&manifest).unwrap_or_else(|error| log::warn!("cannot store the problems: {error}"));
        report.add_problems(problems);
    }
    report
}

fn not_stored(action: &str, error: &std::io::Error) -> Problem {
    Problem::error(Code::OutputNotWritable, format!("Cannot {action}: {error}."), "Record to a disk with room (-o).")
}

pub(super) fn unix_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

pub(super) fn new_manifest(plan: &Plan, job: &Job, clock: Clock) -> Manifest {
    let (start, start_unix_ns) = (clock.sync_point(), unix_ns());
    let starts_paused = plan.scope.paused || plan.scope.delay.is_some();
    let mut excluded: Vec<_> = plan.scope.excluded.iter().map(|function| function.name().to_owned()).collect();
    excluded.sort();
    excluded.dedup();
    Manifest {
        format: clscope_format::VERSION,
        writer: env!("CARGO_PKG_VERSION").to_owned(),
        run_id: job.run_id.clone(),
        rank: job.rank,
        ranks: job.size,
        host: os::host_name(),
        command: plan.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        working_directory: plan.working_directory().display().to_string(),
        environment: plan.environment.read_by_opencl(),
        start_unix_ns,
        clock_error_ns: os::wall_clock_error_ns(),
        start: Some(start.into()),
        pauses: Vec::from_iter(starts_paused.then_some(Pause { start_ticks: start.ticks, end_ticks: None })),
        excluded,
        time_every: plan.scope.time_every,
        overhead_budget: plan.scope.overhead_budget,
        sampled_stacks: plan.scope.measure.samples_stacks && !plan.scope.measure.call_sites,
        lines: plan.scope.measure.lines.is_some(),
        counters: plan.scope.measure.counters,
        captured: plan.scope.measure.wanted.iter().map(|wanted| wanted.pattern.clone()).collect(),
        ..Manifest::default()
    }
}

fn failed_starts((count, error): (u32, std::io::Error)) -> Problem {
    Problem::error(
        Code::RecordingStopped,
        format!("{} ran unrecorded, because the log could not be created: {error}.", count_of(count.into(), "process")),
        "Record to a folder that has room, and that the program may write to (-o).",
    )
}

fn agent_absent(error: &std::io::Error) -> Problem {
    let message = format!(
        "clscope's agent could not be put into the program: {error}. It is recorded only if its loader takes layers."
    );
    Problem::warning(Code::AgentNotLoaded, message, os::wording::LET_AGENT_IN)
}
