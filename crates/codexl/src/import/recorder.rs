//! Makes a trace of calls that are given in order of time, adding the metadata that the agent would have found out.

use clscope_format::api::Function::*;
use clscope_format::api::{Object, Returns, Role, cl, param};
use clscope_format::record::{DeviceTimes, Topic};
use clscope_model::counters::DispatchCounters;
use clscope_model::import::{Coverage, Import, StatedKernel};
use clscope_model::manifest::{Manifest, Moment, Pause, Site};
use clscope_model::{Problem, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use super::stream::Stream;
use crate::atp::MarkerRow;
use crate::atp::arguments::{Argument, Decoded, UNKNOWN_ERROR};
use crate::header::{Device, Header, MOST_DEVICES};

/// Handles that no file gives count from here, which is no address in a program.
pub const FIRST_MADE_UP: u64 = 0xFFFF << 48;
/// The module that call sites are given, since they go by addresses in one.
const MODULE: &str = "the program";
/// How much of the command line is kept. Each process has a copy.
const COMMAND_BYTES: usize = 4096;
/// The latest time that is recorded, well below the model's own limit.
const LATEST_NS: u64 = 3 << 60;

pub struct Step<'a> {
    pub call: Decoded,
    pub span: Option<(u64, u64)>,
    pub is_hidden: bool,
    pub repeats: u64,
    pub site: Option<Site>,
    pub command: Command<'a>,
}

#[derive(Default)]
pub struct Command<'a> {
    pub times: Option<DeviceTimes>,
    pub device: Option<Device>,
    pub kernel: Option<&'a str>,
    pub bytes: Option<u64>,
}

#[derive(Default)]
pub struct Tally {
    pub untimed_calls: u64,
    pub untimed_commands: u64,
    pub folded_rows: u64,
    pub folded_calls: u64,
    pub unknown_errors: u64,
}

#[derive(Default)]
struct Process {
    /// Each queue's device.
    queues: FxHashMap<u64, u64>,
    /// The names of the devices that have been described.
    devices: FxHashMap<u64, String>,
    made_up_devices: FxHashMap<String, u64>,
    kernels: FxHashMap<u64, Vec<u8>>,
    /// Memory objects by the low half of their handles, which is all that RCP keeps of a kernel's argument.
    memory_by_low_half: FxHashMap<u32, u64>,
    /// Objects whose creation the file lacks. They are released at the end, so as not to pass for leaks.
    made_up: Vec<Decoded>,
    /// When each command's times go into the trace, its event, and the times.
    finished: Vec<(u64, u64, DeviceTimes)>,
    latest_of_event: FxHashMap<u64, usize>,
}

pub struct Recorder {
    origin: u64,
    /// The last moment so far. Calls with no times follow it.
    now: u64,
    untimed_from: Option<u64>,
    processes: Vec<Process>,
    /// Each thread's process, id and stream.
    threads: Vec<(usize, u64, Stream)>,
    events: u64,
    sites: FxHashMap<Site, u64>,
    repeats: FxHashMap<(u64, u64), u64>,
    is_empty: bool,
    pub tally: Tally,
    /// The kernels that were launched, with their devices.
    pub launched: FxHashSet<(String, String)>,
}

impl Recorder {
    /// Starts a trace in which nothing may begin before `origin`, which is above 0.
    pub fn new(origin: u64) -> Self {
        let (processes, threads, sites, repeats, tally, launched) = Default::default();
        let (now, untimed_from) = (origin, None);
        Self {
            origin,
            now,
            untimed_from,
            processes,
            threads,
            events: 0,
            sites,
            repeats,
            is_empty: true,
            tally,
            launched,
        }
    }

    pub fn untimed() -> Self {
        Self::new(1)
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub fn has_timeline(&self) -> bool {
        self.untimed_from.is_none_or(|from| from > self.origin + 1)
    }

    /// Adds a thread. Processes are numbered in order, from 0.
    pub fn add_thread(&mut self, process: usize, pid: Option<u64>, command: &[String], id: u64) -> usize {
        let mut stream = Stream::new(self.threads.len(), id);
        if process == self.processes.len() {
            self.processes.push(Process::default());
            let words: Vec<_> = command.iter().flat_map(|word| word.bytes().chain([0])).take(COMMAND_BYTES).collect();
            stream.metadata(self.origin, Topic::Process, pid.unwrap_or(0), 0, &words);
            stream.metadata(self.origin, Topic::Module, 0, u64::MAX, MODULE.as_bytes());
        }
        self.threads.push((process, id, stream));
        self.threads.len() - 1
    }

    pub fn marker(&mut self, thread: usize, MarkerRow { ns, begins, name }: MarkerRow) {
        let (stream, text) = (&mut self.threads[thread].2, name.map(|(name, group)| format!("{name}\0{group}")));
        stream.advance(ns);
        let topic = if begins { Topic::RangeBegan } else { Topic::RangeEnded };
        stream.metadata(ns, topic, 0, 0, text.unwrap_or_default().as_bytes());
        (self.now, self.is_empty) = (self.now.max(ns), false);
    }

    /// Records a call, and returns its command's times as the trace has them.
    pub fn step(&mut self, thread: usize, mut step: Step<'_>) -> Result<Option<DeviceTimes>, String> {
        let (start, end) = step.span.map_or_else(|| self.place_untimed(&mut step.command), Ok)?;
        let Step { mut call, is_hidden, repeats, site, command, .. } = step;
        let (process, id, stream) = &mut self.threads[thread];
        let (process, start) = (&mut self.processes[*process], stream.advance(start));
        (self.now, self.is_empty) = (self.now.max(end), false);
        if repeats > 1 {
            self.repeats.insert((*id, start - self.origin), repeats);
            (self.tally.folded_rows, self.tally.folded_calls) =
                (self.tally.folded_rows + 1, self.tally.folded_calls + repeats);
        }
        self.tally.unknown_errors += u64::from(call.result.is_some_and(|(status, _)| status == UNKNOWN_ERROR));

        let spec = call.function.spec();
        let outputs = spec
            .params
            .iter()
            .zip(&call.arguments)
            .map(|(param, given)| param.kind.is_output() && *given != Argument::Null);
        let wanted =
            outputs.enumerate().fold(0, |wanted, (position, is_wanted)| wanted | u64::from(is_wanted) << position);
        if matches!(spec.role, Role::Enqueue(_)) && call.succeeded() {
            let device = process.name_objects(&call, &command, start, stream)?;
            self.launched.extend(command.kernel.map(|kernel| (kernel.to_owned(), device)));
            self.tally.untimed_commands += u64::from(command.times.is_none());
            self.now = self.now.max(command.times.map_or(0, |times| times.end));
            if let Some(position) = spec.event {
                self.events += 1;
                let event = call.number(position).filter(|&event| event != 0).unwrap_or(FIRST_MADE_UP + self.events);
                call.arguments[position] = Argument::Numbers(vec![event]);
                process.follow(event, end, command.times);
            }
        } else if call.succeeded() {
            process.note_objects(&mut call);
        }
        stream.enter((start, end), call, wanted, is_hidden);
        if let Some(site) = site {
            let next = self.sites.len() as u64 + 1;
            let address = *self.sites.entry(site).or_insert(next);
            stream.write(start, |encoder| encoder.callers(start, &[address]));
        }
        Ok(command.times)
    }

    fn place_untimed(&mut self, command: &mut Command<'_>) -> Result<(u64, u64), String> {
        let start = self.now + 1;
        self.untimed_from.get_or_insert(start);
        self.tally.untimed_calls += 1;
        if let Some(times) = &mut command.times {
            let end = start.saturating_add(times.end.saturating_sub(times.start));
            *times = DeviceTimes { queued: start, submit: start, start, end };
        }
        let is_in_range = command.times.is_none_or(|times| times.end < LATEST_NS);
        is_in_range.then_some((start, start)).ok_or_else(|| "the durations add up to over a century".to_owned())
    }

    pub fn finish(
        self,
        header: &Header,
        coverage: Coverage,
        kernels: Vec<StatedKernel>,
        dispatches: Vec<DispatchCounters>,
        problems: Vec<Problem>,
    ) -> Trace {
        let (mut streams, moment) = (self.threads, |ns| Some(Moment { ticks: ns, ns }));
        for (number, mut process) in self.processes.into_iter().enumerate() {
            let mut stream = Stream::new(streams.len(), 0);
            process.finished.sort_by_key(|&(ns, ..)| ns);
            process
                .finished
                .into_iter()
                .for_each(|(ns, event, times)| stream.write(ns, |encoder| encoder.timed(ns, event, times)));
            process.made_up.into_iter().for_each(|release| stream.hidden(self.now, release));
            streams.push((number, 0, stream));
        }
        let frames = streams.into_iter().flat_map(|(process, _, stream)| {
            stream.finish().into_iter().map(move |(header, records)| (process, header, records))
        });
        let excluded = header.get("CLExcludedAPIs").unwrap_or_default().split([',', ';']).map(str::trim);
        let version = header.get("ProfilerVersion").unwrap_or("of an unknown version");
        let manifest = Manifest {
            format: clscope_format::VERSION,
            writer: header.get("Writer").map_or_else(|| format!("AMD's profiler {version}"), str::to_owned),
            command: Some(header.command())
                .filter(|command| !command.is_empty())
                .unwrap_or_else(|| coverage.files[..1].to_vec()),
            working_directory: header.get("WorkingDirectory").unwrap_or_default().to_owned(),
            start: moment(self.origin),
            end: moment(self.now),
            excluded: excluded.filter(|name| !name.is_empty()).map(str::to_owned).collect(),
            pauses: header.pauses().map(|(start_ticks, end)| Pause { start_ticks, end_ticks: Some(end) }).collect(),
            problems,
            ..Manifest::default()
        };
        let mut sites: Vec<_> =
            self.sites.into_iter().map(|(site, address)| Site { address, module: MODULE.to_owned(), ..site }).collect();
        sites.sort_by_key(|site| site.address);
        let untimed_from_ns = self.untimed_from.map_or(u64::MAX, |from| from - self.origin);
        let import = Import { coverage, untimed_from_ns, repeats: self.repeats, kernels, dispatches };
        Trace::imported(manifest, import, sites, frames.collect())
    }
}

impl Process {
    fn note_objects(&mut self, call: &mut Decoded) {
        let returned = call.result.unwrap_or_default().1;
        match (call.function, call.function.spec().returns) {
            (_, Returns::Handle(Object::Queue)) => {
                _ = self.queues.insert(returned, call.named("device").number().unwrap_or(0))
            }
            (_, Returns::Handle(Object::Memory)) => _ = self.memory_by_low_half.insert(returned as u32, returned),
            (_, Returns::Handle(Object::Kernel)) => {
                let name =
                    if let Argument::Bytes(name) = call.named("kernel_name") { name.clone() } else { Vec::new() };
                self.kernels.insert(returned, name);
            }
            (clCreateKernelsInProgram, _) => {
                self.kernels.extend(call.named("kernels").numbers().iter().map(|&kernel| (kernel, Vec::new())))
            }
            (clSetKernelArg, _) => {
                if let Argument::Bytes(bytes) = &mut call.arguments[param::clSetKernelArg::arg_value]
                    && let [a, b, c, d, 0, 0, 0, 0] = bytes[..]
                    && let Some(handle) = self.memory_by_low_half.get(&u32::from_le_bytes([a, b, c, d]))
                {
                    *bytes = handle.to_le_bytes().to_vec();
                }
            }
            _ => {}
        }
    }

    /// Describes the device and the kernel that an enqueue's row names, which the calls before it may not. Returns the
    /// device's name.
    fn name_objects(
        &mut self,
        call: &Decoded,
        command: &Command<'_>,
        ns: u64,
        stream: &mut Stream,
    ) -> Result<String, String> {
        let (spec, handle) = (call.function.spec(), |handle| [(0, Argument::Number(handle))]);
        let queue = call.number(spec.queue).unwrap_or(0);
        if !self.queues.contains_key(&queue) {
            let name = command.device.as_ref().map(|device| device.name.clone()).unwrap_or_default();
            let next = FIRST_MADE_UP + self.made_up_devices.len() as u64;
            let device = *self.made_up_devices.entry(name).or_insert(next);
            let given = [(param::clCreateCommandQueue::device, Argument::Number(device))];
            stream.hidden(ns, Decoded::made_up(clCreateCommandQueue, queue, &given));
            self.made_up.push(Decoded::made_up(clReleaseCommandQueue, 0, &handle(queue)));
            self.queues.insert(queue, device);
        }
        let device = self.queues[&queue];
        if let Some(stated) = command.device.as_ref().filter(|_| !self.devices.contains_key(&device)) {
            if self.devices.len() == MOST_DEVICES {
                return Err(format!("there are more devices than the limit of {MOST_DEVICES}"));
            }
            describe(stream, ns, device, stated);
            self.devices.insert(device, stated.name.clone());
        }
        if let Some((kernel, name)) = call.number(spec.kernel).zip(command.kernel.map(str::as_bytes)) {
            match self.kernels.insert(kernel, name.to_vec()) {
                Some(known) if known == name => {}
                Some(_) => stream.metadata(ns, Topic::Kernel, kernel, 0, name),
                None => {
                    let given = [(param::clCreateKernel::kernel_name, Argument::Bytes(name.to_vec()))];
                    stream.hidden(ns, Decoded::made_up(clCreateKernel, kernel, &given));
                    self.made_up.push(Decoded::made_up(clReleaseKernel, 0, &handle(kernel)));
                }
            }
        }
        let image = ["image", "src_image", "dst_image"].into_iter().find_map(|name| call.named(name).number());
        let pixels = call.named("region").numbers().iter().copied().reduce(u64::saturating_mul);
        if let Some((image, size)) =
            image.zip(command.bytes.zip(pixels).and_then(|(bytes, pixels)| bytes.checked_div(pixels)))
        {
            stream.metadata(ns, Topic::PixelSize, image, size, &[]);
        }
        Ok(self.devices.get(&device).map_or(super::stated::UNKNOWN_DEVICE, String::as_str).to_owned())
    }

    /// Schedules a command's times. It is known by its event, so they must come after its enqueue and before the
    /// handle's next use.
    fn follow(&mut self, event: u64, enqueue_end: u64, times: Option<DeviceTimes>) {
        if let Some(earlier) = self.latest_of_event.remove(&event) {
            self.finished[earlier].0 = self.finished[earlier].0.min(enqueue_end - 1);
        }
        if let Some(times) = times {
            self.latest_of_event.insert(event, self.finished.len());
            self.finished.push((times.end.max(enqueue_end + 1), event, times));
        }
    }
}

fn describe(stream: &mut Stream, ns: u64, handle: u64, device: &Device) {
    let kind = if device.is_cpu { cl::DEVICE_TYPE_CPU } else { cl::DEVICE_TYPE_GPU };
    stream.metadata(ns, Topic::Device, handle, cl::DEVICE_TYPE.into(), &kind.to_le_bytes());
    let answers = [
        (cl::DEVICE_NAME, Some(&device.name)),
        (cl::PLATFORM_NAME, device.platform.as_ref()),
        (cl::PLATFORM_VERSION, device.platform_version.as_ref()),
        (cl::DRIVER_VERSION, device.driver.as_ref()),
        (cl::DEVICE_VERSION, device.version.as_ref()),
    ];
    for (query, answer) in answers {
        answer
            .into_iter()
            .for_each(|answer| stream.metadata(ns, Topic::Device, handle, query.into(), answer.as_bytes()));
    }
}
