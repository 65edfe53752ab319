//! Gives each sample to a kernel, or else to the host.

use std::io;
use std::ops::Range;

use clscope_model::{CodeChange, Command, DeviceId, KernelId, Outcome, Run, Visitor};
use clscope_symbols::Image;
use rustc_hash::FxHashMap;

use crate::Samples;
use crate::hotspots::HostTally;
use crate::sampler::{Located, Location, ModuleKind};

/// Dispatches of one kernel that are closer than this are kept as one stretch.
const JOIN_NS: u64 = 1_000_000;
/// The margin around a dispatch, which allows for the fit of the device's clock.
const SLACK_NS: u64 = 200_000;

/// One kernel of one build on one device.
pub struct Row {
    pub kernel: KernelId,
    pub device: DeviceId,
    /// The first process that ran the kernel.
    pub process: usize,
    /// How many dispatches were timed.
    pub dispatches: u64,
    pub total_ns: u64,
}

pub struct Loaded {
    pub image: Image,
    key: u64,
    gone_ns: u64,
}

struct Stretch {
    span: Range<u64>,
    row: usize,
    /// The latest end of this stretch and all before it.
    reach: u64,
}

#[derive(Default)]
struct ProcessState {
    /// Indexes of [`Recorded::code`], oldest first.
    code: Vec<usize>,
    stretches: Vec<Stretch>,
    /// Each row's latest stretch.
    latest: FxHashMap<usize, usize>,
}

/// What the trace knows: when each kernel ran, and the code that it ran.
#[derive(Default)]
pub struct Recorded {
    pub rows: Vec<Row>,
    pub code: Vec<Loaded>,
    row_of: FxHashMap<(KernelId, DeviceId), usize>,
    processes: FxHashMap<usize, ProcessState>,
}

/// An address in one of [`Recorded::code`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CodeAddress {
    pub code: usize,
    pub address: u64,
}

/// Where a kernel's sample fell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hit {
    /// The sampled address: in the kernel's code, or else in a library that the kernel called.
    pub at: Result<CodeAddress, Location>,
    /// The calls that probably led there, nearest first.
    pub callers: Vec<CodeAddress>,
}

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub samples: u64,
    pub periods: u64,
}

pub struct Tally {
    /// The hits of each row.
    pub kernels: Vec<FxHashMap<Hit, Count>>,
    pub host: HostTally,
}

impl Visitor for Recorded {
    fn command(&mut self, command: &Command, run: &Run) {
        let Some(kernel) = command.kernel else { return };
        let row = *self.row_of.entry((kernel, command.device)).or_insert_with(|| {
            self.rows.push(Row {
                kernel,
                device: command.device,
                process: command.process,
                dispatches: 0,
                total_ns: 0,
            });
            self.rows.len() - 1
        });
        let Outcome::Timed(times) = command.outcome else { return };
        self.rows[row].dispatches += 1;
        self.rows[row].total_ns += times.duration_ns();
        // The same kernel may be running on a CPU meanwhile, whose samples these are.
        if !run.devices[command.device].is_cpu() {
            return;
        }

        let (process, span) = (self.processes.entry(command.process).or_default(), times.host.start..times.host.end);
        match process.latest.get(&row).map(|&latest| &mut process.stretches[latest].span) {
            Some(latest) if (latest.start..latest.end + JOIN_NS).contains(&span.start) => {
                latest.end = latest.end.max(span.end)
            }
            _ => {
                process.latest.insert(row, process.stretches.len());
                process.stretches.push(Stretch { span, row, reach: 0 });
            }
        }
    }

    fn code(&mut self, change: &CodeChange<'_>) {
        let process = self.processes.entry(change.process).or_default();
        if let Some(&earlier) = process.code.iter().rfind(|&&index| self.code[index].key == change.key) {
            self.code[earlier].gone_ns = self.code[earlier].gone_ns.min(change.ns);
        }
        if let Some(image) = change.loaded.and_then(|(file, bias)| Image::parse(file, bias)) {
            process.code.push(self.code.len());
            self.code.push(Loaded { image, key: change.key, gone_ns: u64::MAX });
        }
    }
}

impl Recorded {
    pub fn has_code(&self, process: usize) -> bool {
        self.processes.get(&process).is_some_and(|process| !process.code.is_empty())
    }

    /// Whether the code that a process loaded for a kernel has a line table.
    pub fn has_line_table(&self, process: usize, kernel: &str) -> bool {
        let code = self.processes.get(&process).into_iter().flat_map(|process| &process.code);
        code.map(|&code| &self.code[code].image).any(|image| {
            let mut own = image.functions.iter().filter(|function| function.is_kernel(kernel));
            own.any(|function| !image.places(function.span.start).is_empty())
        })
    }

    pub fn attribute(&mut self, run: &Run, samples: &mut Samples, trace_ns: impl Fn(u64) -> u64) -> io::Result<Tally> {
        let mut by_pid = FxHashMap::<u64, Vec<usize>>::default();
        for (&index, process) in &mut self.processes {
            by_pid.entry(run.processes[index].pid).or_default().push(index);
            process.stretches.sort_by_key(|stretch| stretch.span.start);
            process.stretches.iter_mut().fold(0, |reach, stretch| {
                stretch.reach = stretch.span.end.max(reach);
                stretch.reach
            });
        }
        let mut tally = Tally { kernels: vec![FxHashMap::default(); self.rows.len()], host: HostTally::default() };
        samples.for_each(|sample, module| {
            // One id is several processes after an `exec`.
            let mut processes =
                by_pid.get(&sample.process.into()).into_iter().flatten().map(|index| &self.processes[index]);
            let may_be_kernel =
                matches!(module.kind, ModuleKind::Generated | ModuleKind::BuiltIns | ModuleKind::System);
            match may_be_kernel
                .then(|| processes.find_map(|process| self.kernel_hit(process, sample, trace_ns(sample.ns), run)))
                .flatten()
            {
                Some((row, hit)) => {
                    let count = tally.kernels[row].entry(hit).or_default();
                    (count.samples, count.periods) = (count.samples + 1, count.periods + u64::from(sample.periods));
                }
                None => tally.host.add(Located { ns: trace_ns(sample.ns), ..*sample }),
            }
        })?;
        Ok(tally)
    }

    fn kernel_hit(&self, process: &ProcessState, sample: &Located, ns: u64, run: &Run) -> Option<(usize, Hit)> {
        let begun =
            &process.stretches[..process.stretches.partition_point(|stretch| stretch.span.start <= ns + SLACK_NS)];
        let running = begun
            .iter()
            .rev()
            .take_while(|stretch| stretch.reach + SLACK_NS >= ns)
            .filter(|stretch| stretch.span.end + SLACK_NS >= ns);
        running.clone().next()?;

        // Code is noticed late, so of those that have been at an address, it is the first not yet gone.
        let find = |address: u64| {
            process.code.iter().filter(|&&code| self.code[code].gone_ns > ns).find_map(|&code| {
                let address = address.wrapping_sub(self.code[code].image.bias);
                self.code[code].image.function_at(address).map(|_| CodeAddress { code, address })
            })
        };
        let callers = sample.kernel_callers.iter().filter(|&&word| word != 0).filter_map(|&word| find(word));
        let callers = callers.filter(|caller| self.code[caller.code].image.follows_call(caller.address));
        let mut callers: Vec<_> = callers.map(|caller| CodeAddress { address: caller.address - 1, ..caller }).collect();
        let at = find(sample.address);
        let chain: Vec<_> = at.iter().chain(&callers).copied().collect();

        // How far out in the chain the row's own function is; failing that, whether its file is there.
        let name = |stretch: &Stretch| &run.kernels[self.rows[stretch.row].kernel].name;
        let depth = |stretch: &Stretch| {
            let is_own = |link: &CodeAddress| {
                let image = &self.code[link.code].image;
                image
                    .function_at(link.address)
                    .is_some_and(|function| image.functions[function].is_kernel(name(stretch)))
            };
            let in_file =
                || chain.iter().any(|link| self.code[link.code].image.has_kernel(name(stretch))).then_some(chain.len());
            chain.iter().position(is_own).or_else(in_file)
        };
        let candidates =
            running.filter_map(|stretch| Some((depth(stretch)?, !stretch.span.contains(&ns), stretch.row)));
        let (depth, _, row) = candidates.min()?;
        // Words beyond the kernel's own frame are left over from earlier calls.
        callers.truncate(depth + usize::from(at.is_none()));
        Some((row, Hit { at: at.ok_or(sample.at), callers }))
    }
}
