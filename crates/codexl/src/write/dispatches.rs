//! The dispatches that the tables have a row for.

use std::collections::{BTreeMap, BTreeSet};

use clscope_analysis::Report;
use clscope_analysis::summary::KernelRow;
use clscope_format::api::{Function, Object, Role, Work};
use clscope_model::counters::Resources;
use clscope_model::{Call, Command, Device, DeviceId, KernelId, Run, Trace, Visitor};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug)]
pub struct Wanted {
    /// The kernels to list; any, if empty.
    pub kernels: BTreeSet<String>,
    pub most: usize,
}

pub(super) struct Dispatch<'a> {
    pub command: Command,
    pub pid: u64,
    pub thread: u64,
    /// The enqueue's place among its thread's calls, as AMD counts them.
    pub call_index: u64,
    /// Numbers the process's kernel objects.
    pub kernel_object: u64,
    pub kernel: &'a KernelRow,
    pub device: &'a Device,
}

impl Dispatch<'_> {
    /// The kernel's resources, with this dispatch's own `__local` arguments.
    pub fn resources(&self) -> Resources {
        let (usual, usual_arguments) =
            (self.kernel.resources.resources, self.kernel.main_size().map_or(0, |size| size.local_argument_bytes));
        let own = |bytes: u64| bytes.saturating_sub(usual_arguments).saturating_add(self.command.local_argument_bytes);
        Resources { local_bytes: usual.local_bytes.map(own), ..usual }
    }

    /// The work-group size: the program's, or the driver's choice where that is known.
    pub fn group_size(&self) -> Option<u64> {
        let is_usual = self.kernel.main_size().map(|size| size.shape) == self.command.shape;
        let chosen =
            self.kernel.work_group_info.required_group_size.or(self.kernel.resources.group_size.filter(|_| is_usual));
        self.command.shape?.group_size().or(chosen)
    }
}

/// A trace's dispatches, in the order of their enqueues.
pub struct Dispatches<'a> {
    pub(super) trace: &'a Trace,
    pub(super) rows: Vec<Dispatch<'a>>,
    /// How many dispatches were wanted, but are past the limit.
    pub left_out: u64,
}

struct Gatherer<'a> {
    wanted: &'a Wanted,
    calls: FxHashMap<(usize, u64), u64>,
    /// By call: the thread, the call's index, the kernel object, and in time the command.
    found: BTreeMap<u64, (u64, u64, u64, Option<Command>)>,
    left_out: u64,
}

impl Visitor for Gatherer<'_> {
    fn call(&mut self, call: &Call<'_>, run: &Run) {
        let (spec, count) = (call.function.spec(), self.calls.entry((call.process, call.thread)).or_default());
        let call_index = *count;
        *count += u64::from(!call.hidden && call.function != Function::clGetEventInfo);
        let name = call.kernel().and_then(|kernel| kernel.id).map(|kernel| &run.kernels[kernel].name);
        let is_wanted = self.wanted.kernels.is_empty() || name.is_some_and(|name| self.wanted.kernels.contains(name));
        if spec.role != Role::Enqueue(Work::Kernel) || !call.succeeded() || !is_wanted {
            return;
        }
        if self.found.len() == self.wanted.most {
            self.left_out += 1;
        } else {
            let object = call.number(spec.kernel).and_then(|handle| call.objects.get(Object::Kernel, handle));
            self.found.insert(call.index, (call.thread, call_index, object.map_or(0, |object| object.number), None));
        }
    }

    fn command(&mut self, command: &Command, _: &Run) {
        self.found.entry(command.call).and_modify(|found| found.3 = Some(*command));
    }
}

impl<'a> Dispatches<'a> {
    pub fn of(trace: &'a Trace, report: &'a Report, wanted: &Wanted) -> Self {
        let mut gatherer = Gatherer { wanted, calls: FxHashMap::default(), found: BTreeMap::new(), left_out: 0 };
        let run = trace.walk(&mut gatherer, &|_| ());
        let kernels: FxHashMap<_, _> =
            report.kernels.iter().map(|row| ((&*row.name, row.build.as_deref(), &*row.device), row)).collect();
        let row_of = |kernel: KernelId, device: DeviceId| {
            let (kernel, device) = (&run.kernels[kernel], &*run.devices[device].label);
            kernels.get(&(&*kernel.name, kernel.build.map(|build| &*run.builds[build].id), device)).copied()
        };
        let rows = gatherer.found.into_values().filter_map(|(thread, call_index, kernel_object, command)| {
            let command = command?;
            let (kernel, device) =
                (row_of(command.kernel?, command.device)?, &report.devices.get(command.device)?.device);
            Some(Dispatch {
                command,
                pid: run.processes[command.process].pid,
                thread,
                call_index,
                kernel_object,
                kernel,
                device,
            })
        });
        Self { trace, rows: rows.collect(), left_out: gatherer.left_out }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = &'a Device> {
        let devices: BTreeMap<_, _> = self.rows.iter().map(|row| (row.command.device, row.device)).collect();
        devices.into_values()
    }
}

/// How the tables show what is not known.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "NA".to_owned(), |value| value.to_string())
}
