//! A program of one thread on an ideal device, where everything takes exactly the time that it is given.

use std::collections::BTreeMap;
use std::fs;

use clscope_analysis::{Report, invariants};
use clscope_format::api::Function::{self, *};
use clscope_format::api::{Returns, cl};
use clscope_format::capture::{Dispatch, Wire};
use clscope_format::layout;
use clscope_format::record::{DeviceTimes, Topic};
use clscope_model::Trace;
use serde_json::{Value, json};

use crate::log::Argument::{Bytes, List, Number};
use crate::log::{Arguments, Log, START_NS};

pub const US: u64 = 1000;
pub const MS: u64 = 1000 * US;
pub const COMPUTE_UNITS: u64 = 4;
/// A launch that fills any of the devices.
pub const FULL: Shape = Shape { items: 1 << 16, group: 256 };
/// The address of ordinary host memory.
pub const PAGEABLE: u64 = 0x7000_0000;
/// The address of every mapping.
const PINNED: u64 = 0x9000_0000;
const DEVICE: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Cpu,
    Nvidia,
    Amd,
    /// Each of its [`COMPUTE_UNITS`] is an Xe-core of 16 execution units, which run kernels in pairs, 16 wide.
    Intel,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub items: u64,
    pub group: u64,
}

pub struct Simulation {
    log: Log,
    device: Device,
    now_ns: u64,
    last_handle: u64,
    context: u64,
    /// The queue, kernel and buffer that enqueues use.
    pub queue: u64,
    pub kernel: u64,
    pub buffer: u64,
    /// The next command starts only once this event's has ended.
    pub after: Option<u64>,
    /// The least time between two commands of a queue.
    pub gap_ns: u64,
    /// The next command's event goes to the program, which must release it.
    pub wants_event: bool,
    /// Whether commands are left untimed, as between the bursts of `--overhead`; and whether any has been.
    pub is_resting: bool,
    has_rested: bool,
    /// What the driver says that each new kernel needs.
    pub private_bytes: u64,
    /// What a replay found that the kernel's lines could do without, as `counters.json` has it.
    pub avoidable: Vec<Value>,
    /// The savings that `--lines` has measured in that kernel.
    pub savings: Vec<Value>,
    /// The costs of its lines.
    pub lines: Vec<Value>,
    /// The end of each queue's last command.
    busy_until_ns: BTreeMap<u64, u64>,
    /// The times of every command, by its event.
    times: BTreeMap<u64, DeviceTimes>,
    /// The commands whose times are not yet in the log, with their events.
    pending: Vec<(u64, DeviceTimes)>,
    /// The objects that [`Simulation::end`] releases, each with the function that does so.
    owned: Vec<(Function, u64)>,
}

/// The report on a simulation, as JSON, and the time that its program took.
pub struct Outcome {
    pub report: Value,
    pub elapsed_ns: u64,
    pub folder: tempfile::TempDir,
}

impl Simulation {
    /// With a queue, a buffer and a kernel that has been launched once, since no rule judges a first launch.
    pub fn on(device: Device) -> Self {
        let mut new = Self {
            log: Log::new(),
            device,
            now_ns: START_NS,
            last_handle: DEVICE,
            context: 0,
            queue: 0,
            kernel: 0,
            buffer: 0,
            after: None,
            gap_ns: 0,
            wants_event: false,
            is_resting: false,
            has_rested: false,
            private_bytes: 0,
            avoidable: Vec::new(),
            savings: Vec::new(),
            lines: Vec::new(),
            busy_until_ns: BTreeMap::new(),
            times: BTreeMap::new(),
            pending: Vec::new(),
            owned: Vec::new(),
        };
        new.log.metadata(START_NS, Topic::Process, 1, 0, b"simulation\0");
        new.context = new.create_context(0);
        new.queue = new.create_queue(0);
        new.describe_device();
        new.buffer = new.create_buffer(0, 0);
        new.build("first", 0);
        new.launch(FULL, 0);
        new
    }

    fn describe_device(&mut self) {
        let mut note =
            |name: u32, value: &[u8]| self.log.metadata(self.now_ns, Topic::Device, DEVICE, name.into(), value);
        note(cl::DEVICE_NAME, b"ideal");
        note(cl::PLATFORM_VERSION, b"OpenCL 3.0 ideal");
        if self.device == Device::Intel {
            note(cl::DEVICE_VENDOR, b"Intel(R) Corporation");
            note(cl::PLATFORM_NAME, b"Intel(R) OpenCL Graphics");
        }
        let shared = [(cl::DEVICE_MAX_COMPUTE_UNITS, COMPUTE_UNITS), (cl::DEVICE_MAX_WORK_GROUP_SIZE, 1024)];
        let gpu = [(cl::DEVICE_TYPE, cl::DEVICE_TYPE_GPU), (cl::DEVICE_HOST_UNIFIED_MEMORY, 0)];
        let own = match self.device {
            Device::Cpu => vec![
                (cl::DEVICE_TYPE, cl::DEVICE_TYPE_CPU),
                (cl::DEVICE_HOST_UNIFIED_MEMORY, 1),
                (cl::DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, 8),
            ],
            Device::Nvidia => [&gpu[..], &[(cl::DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 9)]].concat(),
            Device::Amd => [&gpu[..], &[(cl::DEVICE_GFXIP_MAJOR_AMD, 8)]].concat(),
            Device::Intel => {
                let units =
                    [(cl::DEVICE_MAX_COMPUTE_UNITS, 16 * COMPUTE_UNITS), (cl::DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, 16)];
                [&gpu[..], &units, &[(cl::DEVICE_IP_VERSION_INTEL, 12 << 22 | 55 << 14 | 8)]].concat()
            }
        };
        shared.into_iter().chain(own).for_each(|(name, value)| note(name, &value.to_le_bytes()));
    }

    /// The program's own work.
    pub fn work(&mut self, ns: u64) {
        self.now_ns += ns;
    }

    /// Returns once `end_ns` has come, with the times of all commands that have ended by then in the log.
    fn call_until(&mut self, function: Function, arguments: Arguments<'_>, end_ns: u64, result: Result<u64, i32>) {
        self.log.enter(self.now_ns, function, arguments);
        self.advance_to(end_ns);
        self.log.leave(self.now_ns, function, arguments, result);
    }

    fn advance_to(&mut self, ns: u64) {
        self.now_ns = self.now_ns.max(ns);
        for (event, times) in self.pending.extract_if(.., |(_, times)| times.end <= self.now_ns) {
            self.log.timed(self.now_ns, event, times);
        }
    }

    pub fn call(&mut self, function: Function, arguments: Arguments<'_>) {
        self.call_until(function, arguments, 0, Ok(0));
    }

    pub fn fail(&mut self, function: Function, error: i32) {
        self.call_until(function, &[], 0, Err(error));
    }

    fn new_handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    fn create(&mut self, function: Function, arguments: Arguments<'_>, ns: u64, release: Function) -> u64 {
        let handle = self.new_handle();
        self.call_until(function, arguments, self.now_ns + ns, Ok(handle));
        self.owned.push((release, handle));
        handle
    }

    pub fn release(&mut self, handle: u64, ns: u64) {
        let (release, _) = self.owned.remove(self.owned.iter().position(|owned| owned.1 == handle).unwrap());
        self.call_until(release, &[(release.params()[0].name, Number(handle))], self.now_ns + ns, Ok(0));
    }

    pub fn leak(&mut self, handle: u64) {
        self.owned.retain(|owned| owned.1 != handle);
    }

    pub fn create_context(&mut self, ns: u64) -> u64 {
        self.create(clCreateContext, &[("devices", List(&[DEVICE]))], ns, clReleaseContext)
    }

    pub fn create_queue(&mut self, properties: u64) -> u64 {
        let arguments =
            [("context", Number(self.context)), ("device", Number(DEVICE)), ("properties", Number(properties))];
        self.create(clCreateCommandQueue, &arguments, 0, clReleaseCommandQueue)
    }

    /// A buffer of 8 MB.
    pub fn create_buffer(&mut self, flags: u64, ns: u64) -> u64 {
        let arguments = [("context", Number(self.context)), ("flags", Number(flags)), ("size", Number(8_000_000))];
        self.create(clCreateBuffer, &arguments, ns, clReleaseMemObject)
    }

    /// Builds a program whose source is its one kernel's name, and makes that the kernel to launch.
    pub fn build(&mut self, name: &str, ns: u64) {
        let source = [("context", Number(self.context)), ("count", Number(1)), ("strings", Bytes(name.as_bytes()))];
        let program = self.create(clCreateProgramWithSource, &source, 0, clReleaseProgram);
        self.call_until(clBuildProgram, &[("program", Number(program))], self.now_ns + ns, Ok(0));
        let arguments = [("program", Number(program)), ("kernel_name", Bytes(name.as_bytes()))];
        self.kernel = self.create(clCreateKernel, &arguments, 0, clReleaseKernel);
        self.log.metadata(self.now_ns, Topic::Kernel, self.kernel, 2, name.as_bytes());
        let multiple: u64 = if self.device == Device::Amd { 64 } else { 32 };
        let intels = [(cl::KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 16), (cl::KERNEL_REGISTER_COUNT_INTEL, 128)];
        let intels = intels.into_iter().filter(|_| self.device == Device::Intel);
        for (name, answer) in Vec::from_iter(intels.chain([
            (cl::KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, multiple),
            (cl::KERNEL_PRIVATE_MEM_SIZE, self.private_bytes),
            (cl::KERNEL_LOCAL_MEM_SIZE, 0),
        ])) {
            let value = [&name.to_le_bytes()[..], &answer.to_le_bytes()].concat();
            self.log.metadata(self.now_ns, Topic::WorkGroup, self.kernel, DEVICE, &value);
        }
        self.pass_buffer();
    }

    /// Makes the buffer the kernel's first argument.
    pub fn pass_buffer(&mut self) {
        let value = self.buffer.to_le_bytes();
        self.call(
            clSetKernelArg,
            &[("kernel", Number(self.kernel)), ("arg_size", Number(8)), ("arg_value", Bytes(&value))],
        );
    }

    pub fn pass_local_memory(&mut self, bytes: u64) {
        self.call(
            clSetKernelArg,
            &[("kernel", Number(self.kernel)), ("arg_index", Number(1)), ("arg_size", Number(bytes))],
        );
    }

    /// Returns the command's event.
    pub fn enqueue(&mut self, function: Function, own: Arguments<'_>, ns: u64, blocks: bool) -> u64 {
        let (event, after) = (self.new_handle(), Vec::from_iter(self.after.take()));
        let free_ns = self.busy_until_ns.get(&self.queue).map_or(0, |last| last + self.gap_ns);
        let start = after.iter().map(|event| self.times[event].end).fold(free_ns.max(self.now_ns), u64::max);
        let times = DeviceTimes { queued: self.now_ns, submit: self.now_ns, start, end: start + ns };
        self.busy_until_ns.insert(self.queue, times.end);
        self.times.insert(event, times);

        let (spec, outputs) = (function.spec(), [("event", List(&[event]))]);
        let mut arguments = [own, &[("command_queue", Number(self.queue))]].concat();
        arguments.extend(spec.blocking.map(|at| (spec.params[at].name, Number(blocks.into()))));
        if !after.is_empty() {
            arguments.extend([("num_events_in_wait_list", Number(1)), ("event_wait_list", List(&after))]);
        }
        if std::mem::take(&mut self.wants_event) {
            arguments.extend(outputs);
            self.owned.push((clReleaseEvent, event));
        }
        self.log.enter(self.now_ns, function, &arguments);
        self.advance_to(if blocks { times.end } else { 0 });
        let returned = if matches!(spec.returns, Returns::Handle(_)) { PINNED } else { 0 };
        self.log.leave(self.now_ns, function, &outputs, Ok(returned));
        if self.is_resting {
            self.log.skipped(self.now_ns, event);
            self.has_rested = true;
        } else {
            self.pending.push((event, times));
        }
        event
    }

    pub fn launch(&mut self, Shape { items, group }: Shape, ns: u64) -> u64 {
        let arguments = [
            ("kernel", Number(self.kernel)),
            ("work_dim", Number(1)),
            ("global_work_size", List(&[items])),
            ("local_work_size", List(&[group])),
        ];
        self.enqueue(clEnqueueNDRangeKernel, &arguments, ns, false)
    }

    /// Marks a launch as one that `--capture` copied.
    pub fn capture(&mut self, event: u64) {
        self.log.metadata(self.now_ns, Topic::Capture, event, event, &Dispatch::default().to_bytes());
    }

    /// A read or a write. It moves 2 bytes a nanosecond, or 4 of pinned memory, and takes at least 2 µs.
    pub fn transfer(&mut self, function: Function, host: u64, bytes: u64, blocks: bool) -> u64 {
        let arguments = [("buffer", Number(self.buffer)), ("size", Number(bytes)), ("ptr", Number(host))];
        self.enqueue(function, &arguments, (bytes / if host == PINNED { 4 } else { 2 }).max(2 * US), blocks)
    }

    /// A write under `--hash-transfers`.
    pub fn upload_hashed(&mut self, bytes: u64, hash: u64) {
        self.transfer(clEnqueueWriteBuffer, PAGEABLE, bytes, false);
        self.log.metadata(self.now_ns, Topic::UploadHashed, self.buffer, hash, b"");
    }

    /// Maps a new buffer with these flags, and returns the address.
    pub fn map(&mut self, flags: u64, map_flags: u64) -> u64 {
        let buffer = self.create_buffer(flags, 0);
        let arguments = [("buffer", Number(buffer)), ("map_flags", Number(map_flags)), ("size", Number(8_000_000))];
        self.enqueue(clEnqueueMapBuffer, &arguments, US, true);
        PINNED
    }

    pub fn flush(&mut self) {
        self.call(clFlush, &[("command_queue", Number(self.queue))]);
    }

    pub fn finish(&mut self) {
        let end_ns = self.busy_until_ns.get(&self.queue).copied().unwrap_or(0);
        self.call_until(clFinish, &[("command_queue", Number(self.queue))], end_ns, Ok(0));
    }

    pub fn wait(&mut self, event: u64) {
        let arguments = [("num_events", Number(1)), ("event_list", List(&[event]))];
        self.call_until(clWaitForEvents, &arguments, self.times[&event].end, Ok(0));
    }

    /// Asks whether a command has ended.
    pub fn poll(&mut self, event: u64) -> bool {
        const RUNNING: i32 = 1;
        let has_ended = self.times[&event].end <= self.now_ns;
        let status = if has_ended { cl::COMPLETE } else { RUNNING }.to_le_bytes();
        let arguments = [
            ("event", Number(event)),
            ("param_name", Number(cl::EVENT_COMMAND_EXECUTION_STATUS.into())),
            ("param_value_size", Number(4)),
            ("param_value", Bytes(&status)),
        ];
        self.call(clGetEventInfo, &arguments);
        has_ended
    }

    /// The time in which any command ran.
    fn busy_ns(&self) -> u64 {
        let (mut spans, mut counted_ns) =
            (Vec::from_iter(self.times.values().map(|times| (times.start, times.end))), 0);
        spans.sort();
        let new_part = |(start, end): (u64, u64)| {
            let from = start.max(counted_ns);
            counted_ns = counted_ns.max(end);
            end.saturating_sub(from)
        };
        spans.into_iter().map(new_part).sum()
    }

    /// Waits for every queue, releases what is still owned, and reads the trace.
    pub fn end(mut self) -> Outcome {
        for queue in Vec::from_iter(self.busy_until_ns.keys().copied()) {
            self.queue = queue;
            self.finish();
        }
        while let Some(&(_, handle)) = self.owned.last() {
            self.release(handle, 0);
        }
        let folder = tempfile::tempdir().unwrap();
        let launcher = self.log.store(folder.path(), self.now_ns, !self.avoidable.is_empty());
        let prices = json!({ "enqueue_ns": 0, "enqueue_with_event_ns": 0, "reading_ns": 0 });
        fs::write(launcher.join(layout::CALIBRATION), json!([{ "device": "ideal", "prices": prices }]).to_string())
            .unwrap();
        let add_to_manifest = |member: &str| {
            let path = launcher.join(layout::MANIFEST);
            fs::write(&path, fs::read_to_string(&path).unwrap().replacen('{', &format!("{{{member},"), 1)).unwrap();
        };
        if self.has_rested {
            add_to_manifest(r#""overhead_budget":0.1"#);
        }
        let open = || Trace::open(folder.path()).unwrap();
        let (checked, breaches) = invariants::check(&open(), &|_| {});
        assert_eq!(breaches, [""; 0]);
        if !self.avoidable.is_empty() {
            let row = &checked.kernels[0];
            let kernel =
                json!({ "name": row.name, "build": row.build, "device": row.device, "avoidable": self.avoidable });
            fs::write(launcher.join(layout::COUNTERS), json!({ "kernels": [kernel] }).to_string()).unwrap();
        }
        if !self.savings.is_empty() || !self.lines.is_empty() {
            let row = &checked.kernels[0];
            let kernel = json!({ "name": row.name, "build": row.build, "device": row.device,
                                 "savings": self.savings, "lines": self.lines });
            fs::write(launcher.join(layout::PROFILE), json!({ "kernels": [kernel] }).to_string()).unwrap();
            add_to_manifest(r#""lines":true"#);
        }
        let report = serde_json::to_value(Report::of(&open(), &|_| {})).unwrap();
        let mut problems = report["problems"].as_array().unwrap().iter();
        assert_eq!(
            problems.find(|problem| problem["severity"] != "note" && problem["code"] != "estimated-times"),
            None
        );
        if !self.has_rested {
            assert_eq!(report["totals"]["busy_ns"], self.busy_ns(), "the reader has moved the commands");
        }
        Outcome { report, elapsed_ns: self.now_ns - START_NS, folder }
    }
}
