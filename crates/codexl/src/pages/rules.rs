//! The rules of AMD's analyzer, as it applied them. They are blunter than `clscope report`'s advice.

use std::collections::{BTreeMap, BTreeSet};

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Kind, Object, Returns, Role, Scalar, Work, cl, names};
use clscope_format::wire::little_endian;
use rustc_hash::FxHashMap;

use super::{Event, Page, html, index_cell};
use crate::atp::arguments::{Argument, Decoded, UNKNOWN_ERROR};
use crate::header::Header;
use crate::symbols;

const RETURN_CODES: Rule = ("RetCodeAnalyzer", "Error");
const LEAKS: Rule = ("RefTracker", "Warning");
const DEPRECATED: Rule = ("DeprecatedFunctionAnalyzer", "Warning");
const BLOCKING_WRITES: Rule = ("BlockingWrite", "Best Practices");
const SIZES: Rule = ("BadWorkGroupSize", "Best Practices");
const TRANSFERS: Rule = ("DataTransferAnalyzer", "Best Practices");
const WAITS: Rule = ("SyncAnalyzer", "Best Practices");

/// A rule's name, and the type of what it finds.
type Rule = (&'static str, &'static str);

/// Which rules are checked. All are on by default.
#[derive(Debug, Default)]
pub struct Rules {
    off: BTreeSet<&'static str>,
}

impl Rules {
    /// Reads lines of `APITrace.APIRules.RULE=True` or `=False`. Also returns the lines that name no rule.
    pub fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> (Self, Vec<&'a str>) {
        let (mut rules, all) =
            (Self::default(), [RETURN_CODES, LEAKS, DEPRECATED, BLOCKING_WRITES, SIZES, TRANSFERS, WAITS]);
        let mut apply = |line: &str| {
            let (name, value) = line.strip_prefix("APITrace.APIRules.")?.split_once('=')?;
            let (name, _) = all.into_iter().find(|rule| rule.0 == name.trim())?;
            rules.off.extend((!value.trim().eq_ignore_ascii_case("true")).then_some(name));
            Some(())
        };
        let unknown = lines.filter(|line| apply(line).is_none()).collect();
        (rules, unknown)
    }
}

/// A call's thread and its index there.
type Place = (u64, Option<u64>);

struct Wait {
    place: Place,
    function: Function,
    /// The events that `clWaitForEvents` names.
    events: Option<Vec<u64>>,
}

#[derive(Default)]
struct Process {
    /// Each object's reference count, and the call that created it.
    references: FxHashMap<u64, (u64, Place, Function)>,
    out_of_order: BTreeSet<u64>,
    memory_flags: FxHashMap<u64, u64>,
    /// For each kernel, the arguments that are buffers in the host's memory.
    host_arguments: FxHashMap<u64, BTreeSet<u64>>,
    /// Each queue's latest command: whether the host has reason to wait for it, and its event.
    latest: FxHashMap<u64, (bool, Option<u64>)>,
    waits: Vec<Wait>,
}

pub struct Analyzer<'a> {
    rules: &'a Rules,
    sees_all_releases: bool,
    processes: BTreeMap<usize, Process>,
    findings: Vec<(Rule, Place, String)>,
}

impl<'a> Analyzer<'a> {
    pub fn new(rules: &'a Rules, header: &Header) -> Self {
        let excluded = header.get("CLExcludedAPIs").unwrap_or_default();
        let lacks_some = ["Release", "Retain", "Free"].iter().any(|word| excluded.contains(word))
            || header.pauses().next().is_some();
        Self { rules, sees_all_releases: !lacks_some, processes: BTreeMap::new(), findings: Vec::new() }
    }

    pub(super) fn add(&mut self, event: &Event<'_>) {
        let Some(call) = &event.call else { return };
        let (process, place) = (self.processes.entry(event.process).or_default(), (event.thread, event.index));
        let failure = call.result.map(|(status, _)| status).filter(|&status| status != 0).map(|status| match status {
            UNKNOWN_ERROR => format!("{} returns NULL", event.name),
            _ => format!("{} returns {}", event.name, names::status(status)),
        });
        let deprecation =
            replacement(call.function).map(|better| format!("{} is deprecated. Use {better}.", event.name));
        let mut found = vec![(RETURN_CODES, failure), (DEPRECATED, deprecation)];
        if call.succeeded() {
            process.follow_objects(call, place);
            found.extend([
                (BLOCKING_WRITES, process.blocking_write(call)),
                (SIZES, poor_size(event)),
                (TRANSFERS, process.slow_memory(call, event)),
            ]);
            let message = |wait: &Wait| {
                format!("Redundant synchronization detected. Synchronization API = {}", wait.function.name())
            };
            self.findings
                .extend(process.needless_waits(call, event).iter().map(|wait| (WAITS, wait.place, message(wait))));
        }
        self.findings.extend(found.into_iter().filter_map(|(rule, message)| Some((rule, place, message?))));
    }

    pub fn page(mut self, is_cut: bool) -> Page {
        let can_tell_leaks = self.sees_all_releases && !is_cut;
        let mut leaks = Vec::from_iter(
            self.processes.into_values().flat_map(|process| process.references).filter(|_| can_tell_leaks),
        );
        leaks.sort_by_key(|&(handle, (_, place, _))| (place, handle));
        self.findings.extend(leaks.into_iter().map(|(handle, (count, place, creator))| {
            (
                LEAKS,
                place,
                format!(
                    "Memory leak detected [Ref = {count}, Handle = {handle:#x}]: Object created by {}",
                    creator.name()
                ),
            )
        }));
        let findings = self.findings.into_iter().filter(|((rule, _), ..)| !self.rules.off.contains(rule));
        let rows = findings.enumerate().map(|(number, ((_, kind), (thread, index), message))| {
            vec![number.to_string(), index_cell(index), thread.to_string(), kind.to_owned(), message]
        });
        let table = html::table(["Index", "Call Index", "Thread ID", "Type", "Message"], rows);
        let caveat =
            if can_tell_leaks { "" } else { "<p>Leaks are not listed, since the trace lacks some calls.</p>\n" };
        Page { name: "CLBestPractices", html: html::document("Warnings and errors", &(table + caveat)) }
    }
}

impl Process {
    fn follow_objects(&mut self, call: &Decoded, place: Place) {
        let (function, spec, returned) = (call.function, call.function.spec(), call.result.unwrap_or_default().1);
        let creates = matches!(spec.returns, Returns::Handle(_)) && matches!(spec.role, Role::Lifetime | Role::Build);
        let listed = spec.params.iter().zip(&call.arguments).filter(|(param, _)| match param.kind {
            Kind::OutputList { item: Scalar::Handle(_), .. } => spec.role == Role::Lifetime,
            kind => kind == Kind::Output(Scalar::Handle(Object::Event)),
        });
        let created = listed.flat_map(|(_, handles)| handles.numbers()).copied().chain(creates.then_some(returned));
        self.references.extend(created.filter(|&handle| handle != 0).map(|handle| (handle, (1, place, function))));

        let (name, subject) = (function.name(), call.number(usize::from(function == clSVMFree)).unwrap_or(0));
        let freed = if function == clEnqueueSVMFree { call.named("svm_pointers").numbers() } else { &[] };
        freed.iter().for_each(|pointer| _ = self.references.remove(pointer));
        match (self.references.get_mut(&subject), spec.returns) {
            (Some((count, ..)), _) if name.starts_with("clRetain") => *count += 1,
            (Some((count @ 2.., ..)), _) if name.starts_with("clRelease") => *count -= 1,
            _ if name.starts_with("clRelease") || function == clSVMFree => _ = self.references.remove(&subject),
            (_, Returns::Handle(Object::Memory)) => {
                _ = self.memory_flags.insert(returned, call.named("flags").number().unwrap_or(0))
            }
            (_, Returns::Handle(Object::Kernel)) => _ = self.host_arguments.remove(&returned),
            (_, Returns::Handle(Object::Queue)) => {
                let properties = call.named("properties");
                let pair = properties.numbers().chunks_exact(2).find(|pair| pair[0] == u64::from(cl::QUEUE_PROPERTIES));
                let flags =
                    if function == clCreateCommandQueue { properties.number() } else { pair.map(|pair| pair[1]) };
                set_member(
                    &mut self.out_of_order,
                    returned,
                    flags.unwrap_or(0) & cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
                );
            }
            _ if function == clSetKernelArg => {
                let bytes = if let Argument::Bytes(bytes) = call.named("arg_value") { &bytes[..] } else { &[] };
                let is_in_host = self.has_flag(little_endian(bytes), cl::MEM_ALLOC_HOST_PTR);
                set_member(
                    self.host_arguments.entry(subject).or_default(),
                    call.named("arg_index").number().unwrap_or(0),
                    is_in_host,
                );
            }
            _ => {}
        }
    }

    fn has_flag(&self, memory: u64, flag: u64) -> bool {
        self.memory_flags.get(&memory).is_some_and(|flags| flags & flag != 0)
    }

    fn blocking_write(&self, call: &Decoded) -> Option<String> {
        let spec = call.function.spec();
        let blocks = spec.role == Role::Enqueue(Work::Write) && call.number(spec.blocking)? != 0;
        (blocks && !self.out_of_order.contains(&call.number(spec.queue)?))
            .then(|| "The write blocks, though its queue would keep the order without that.".to_owned())
    }

    fn slow_memory(&self, call: &Decoded, event: &Event<'_>) -> Option<String> {
        let message = match call.function {
            clEnqueueMapBuffer => (call.named("map_flags").number()? & cl::MAP_READ != 0
                && self.has_flag(call.named("buffer").number()?, cl::MEM_USE_PERSISTENT_MEM_AMD))
            .then_some("A buffer with CL_MEM_USE_PERSISTENT_MEM_AMD is mapped for reading, which is slow for the host."),
            clEnqueueNDRangeKernel => (is_on_gpu(event) && !self.host_arguments.get(&call.named("kernel").number()?)?.is_empty())
                .then_some("The kernel uses a buffer with CL_MEM_ALLOC_HOST_PTR, which is slow unless the GPU shares the host's memory."),
            _ => None,
        };
        message.map(str::to_owned)
    }

    /// The waits since the last enqueue, if this one follows a command whose result the host cannot have needed.
    fn needless_waits(&mut self, call: &Decoded, event: &Event<'_>) -> Vec<Wait> {
        let (function, spec) = (call.function, call.function.spec());
        let Role::Enqueue(work) = spec.role else {
            let is_wait = matches!(function, clFinish | clWaitForEvents) || event.repeats > 1;
            let events = (function == clWaitForEvents).then(|| call.named("event_list").numbers().to_vec());
            self.waits.extend(is_wait.then_some(Wait { place: (event.thread, event.index), function, events }));
            return Vec::new();
        };
        let is_for_host =
            matches!(work, Work::Read | Work::Map | Work::Unmap) || function.name().starts_with("clEnqueueRelease");
        let previous = self.latest.insert(call.number(spec.queue).unwrap_or(0), (is_for_host, call.number(spec.event)));
        let mut waits = std::mem::take(&mut self.waits);
        let Some((false, event)) = previous else { return Vec::new() };
        waits.retain(|wait| {
            wait.events.as_ref().is_none_or(|events| event.is_some_and(|event| events.contains(&event)))
        });
        waits
    }
}

fn set_member(set: &mut BTreeSet<u64>, item: u64, is_member: bool) {
    _ = if is_member { set.insert(item) } else { set.remove(&item) };
}

fn is_on_gpu(event: &Event<'_>) -> bool {
    event.enqueued.is_some_and(|command| !command.device.contains("CPU"))
}

fn poor_size(event: &Event<'_>) -> Option<String> {
    const FEWEST_ITEMS: u64 = 2560;
    const WAVE: u64 = 64;
    let kernel = event.enqueued?.kernel.filter(|_| is_on_gpu(event))?;
    let product = |sizes| symbols::list(sizes)?.into_iter().reduce(u64::saturating_mul).filter(|&product| product > 0);
    match (product(kernel.global)?, product(kernel.local)) {
        (items @ ..FEWEST_ITEMS, _) => Some(format!("{items} work-items are too few to fill a GPU.")),
        (_, Some(size @ ..WAVE)) => Some(format!("A work-group of {size} is smaller than a wavefront of {WAVE}.")),
        (_, Some(size)) if size % WAVE != 0 => Some(format!("A work-group of {size} is not a multiple of {WAVE}.")),
        _ => None,
    }
}

fn replacement(function: Function) -> Option<&'static str> {
    Some(match function {
        clSetCommandQueueProperty => "the properties given as the queue is created",
        clCreateImage2D | clCreateImage3D => "clCreateImage",
        clEnqueueMarker => "clEnqueueMarkerWithWaitList",
        clEnqueueBarrier | clEnqueueWaitForEvents => "clEnqueueBarrierWithWaitList",
        clUnloadCompiler => "clUnloadPlatformCompiler",
        clGetExtensionFunctionAddress => "clGetExtensionFunctionAddressForPlatform",
        clCreateFromGLTexture2D | clCreateFromGLTexture3D => "clCreateFromGLTexture",
        clEnqueueTask => "clEnqueueNDRangeKernel",
        clCreateCommandQueue => "clCreateCommandQueueWithProperties",
        clCreateSampler => "clCreateSamplerWithProperties",
        _ => return None,
    })
}
