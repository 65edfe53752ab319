//! The pages that add up calls, kernels and transfers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use clscope_format::api::{Object, Returns};
use rustc_hash::FxHashMap;

use super::html::{UNKNOWN, megabytes_per_second, milliseconds, page, size};
use super::{Event, Page, index_cell};
use crate::atp::Enqueued;
use crate::header::MOST_DEVICES;

const TOP: usize = 10;
const TRANSFERS: [&str; 4] = ["Read", "Write", "Map", "Copy"];

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    timed: u64,
    total_ns: u64,
    range_ns: Option<(u64, u64)>,
    bytes: u64,
}

impl Tally {
    fn add(&mut self, duration_ns: Option<u64>, bytes: Option<u64>) {
        (self.count, self.bytes) = (self.count + 1, self.bytes.saturating_add(bytes.unwrap_or(0)));
        let Some(ns) = duration_ns else { return };
        (self.timed, self.total_ns) = (self.timed + 1, self.total_ns.saturating_add(ns));
        self.range_ns = Some(self.range_ns.map_or((ns, ns), |(least, most)| (least.min(ns), most.max(ns))));
    }

    /// The total time; `None` if there were some commands, and none was timed.
    fn total(&self) -> Option<f64> {
        (self.timed > 0 || self.count == 0).then_some(self.total_ns as f64)
    }

    fn percent_of(&self, all_ns: f64) -> String {
        self.total()
            .filter(|_| all_ns > 0.0)
            .map_or_else(|| UNKNOWN.to_owned(), |ns| format!("{:.5}", 100.0 * ns / all_ns))
    }

    /// The mean, the most and the least.
    fn spread(&self) -> [String; 3] {
        let (least, most) = self.range_ns.map(|(least, most)| (least as f64, most as f64)).unzip();
        [self.total().map(|ns| ns / self.timed as f64), most, least].map(milliseconds)
    }
}

#[derive(Default)]
struct Context<'a> {
    /// The numbers of queues, buffers and images.
    objects: [u64; 3],
    kernels: BTreeMap<&'a str, Tally>,
    all_transfers: Tally,
    transfers: [Tally; TRANSFERS.len()],
}

struct Listed<'a> {
    command: Enqueued<'a>,
    thread: u64,
    index: Option<u64>,
}

#[derive(Default)]
pub struct Summaries<'a> {
    calls: BTreeMap<&'a str, Tally>,
    kernels: BTreeMap<(&'a str, &'a str), Tally>,
    transfers: BTreeMap<(&'a str, u64, u64), Tally>,
    contexts: BTreeMap<u64, Context<'a>>,
    total: Context<'a>,
    /// Contexts' ids, by process and handle; and how many each process has created.
    context_ids: FxHashMap<(usize, u64), u64>,
    contexts_created: FxHashMap<usize, u64>,
    kernel_list: Vec<Listed<'a>>,
    transfer_list: Vec<Listed<'a>>,
}

fn longest_first<K>(tallies: BTreeMap<K, Tally>) -> (Vec<(K, Tally)>, f64) {
    let mut tallies = Vec::from_iter(tallies);
    tallies.sort_by_key(|(_, tally)| Reverse(tally.total_ns));
    let all_ns = tallies.iter().map(|(_, tally)| tally.total_ns as f64).sum();
    (tallies, all_ns)
}

impl<'a> Summaries<'a> {
    pub fn add(&mut self, event: &Event<'a>) {
        self.calls.entry(event.name).or_default().add(event.duration_ns, None);
        self.count_objects(event);
        let Some(command) = event.enqueued else { return };
        let (listed, ns) = (Listed { command, thread: event.thread, index: event.index }, command.duration_ns());
        let contexts = [self.contexts.entry(command.context).or_default(), &mut self.total];
        if let Some(kernel) = command.kernel {
            self.kernels.entry((kernel.name, command.device)).or_default().add(ns, None);
            contexts.into_iter().for_each(|context| context.kernels.entry(command.device).or_default().add(ns, None));
            self.kernel_list.push(listed);
        } else if command.bytes.is_some() {
            let is_of_kind = |kind: &&str| {
                command.command.contains(&kind.to_uppercase()) || *kind == "Copy" && command.command.ends_with("CPY")
            };
            for context in contexts {
                context.all_transfers.add(ns, command.bytes);
                TRANSFERS
                    .iter()
                    .position(is_of_kind)
                    .into_iter()
                    .for_each(|kind| context.transfers[kind].add(ns, command.bytes));
            }
            self.transfers.entry((command.command, command.context, command.queue)).or_default().add(ns, command.bytes);
            self.transfer_list.push(listed);
        }
    }

    fn count_objects(&mut self, event: &Event<'_>) {
        let Some(call) = event.call.as_ref().filter(|call| call.succeeded()) else { return };
        let kind = match call.function.spec().returns {
            Returns::Handle(Object::Context) => {
                let count = self.contexts_created.entry(event.process).or_default();
                self.context_ids.insert((event.process, call.result.unwrap_or_default().1), *count);
                return *count += 1;
            }
            Returns::Handle(Object::Queue) => 0,
            Returns::Handle(Object::Memory) if event.name.contains("Image") || event.name.contains("Texture") => 2,
            Returns::Handle(Object::Memory) => 1,
            _ => return,
        };
        if let Some(&id) =
            call.named("context").number().and_then(|handle| self.context_ids.get(&(event.process, handle)))
        {
            self.contexts.entry(id).or_default().objects[kind] += 1;
            self.total.objects[kind] += 1;
        }
    }

    pub fn pages(mut self) -> Vec<Page> {
        for list in [&mut self.kernel_list, &mut self.transfer_list] {
            list.sort_by_key(|listed| Reverse(listed.command.duration_ns()));
        }
        let pages = [
            self.context_page(),
            call_page(self.calls),
            kernel_page(self.kernels),
            transfer_page(self.transfers),
            kernel_list("CLTop10KernelSummary", "The longest dispatches", &self.kernel_list, TOP),
            kernel_list("CLKernelSummaryList", "Dispatches", &self.kernel_list, usize::MAX),
            transfer_list("CLTop10DataTransferSummary", "The longest transfers", &self.transfer_list, TOP),
            transfer_list("CLDataTransferList", "Transfers", &self.transfer_list, usize::MAX),
        ];
        pages.into_iter().flatten().collect()
    }

    fn context_page(&self) -> Option<Page> {
        let devices: BTreeSet<_> = self.total.kernels.keys().take(MOST_DEVICES).collect();
        let mut columns = ["Context ID", "# of Queues", "# of Buffers", "# of Images"].map(str::to_owned).to_vec();
        columns.extend(devices.iter().flat_map(|device| {
            [format!("# of Kernel Dispatch - {device}"), format!("Total Kernel Time(ms) - {device}")]
        }));
        columns.extend(["# of Memory Transfer", "Total Memory Time(ms)"].map(str::to_owned));
        columns.extend(
            TRANSFERS
                .iter()
                .flat_map(|kind| [format!("# of {kind}"), format!("Total {kind} Time(ms)"), format!("Size of {kind}")]),
        );
        let counted = |tally: Tally| [tally.count.to_string(), milliseconds(tally.total())];
        let row = |(id, context): (String, &Context<'_>)| {
            let mut cells = vec![id];
            cells.extend(context.objects.map(|count| count.to_string()));
            cells.extend(
                devices.iter().flat_map(|&device| counted(context.kernels.get(device).copied().unwrap_or_default())),
            );
            cells.extend(counted(context.all_transfers));
            cells.extend(
                context.transfers.iter().flat_map(|&tally| counted(tally).into_iter().chain([size(Some(tally.bytes))])),
            );
            cells
        };
        let total = (!self.contexts.is_empty()).then(|| ("Total".to_owned(), &self.total));
        let contexts = self.contexts.iter().map(|(id, context)| (id.to_string(), context)).chain(total);
        page("CLContextSummary", "Contexts", columns, contexts.map(row))
    }
}

fn call_page(calls: BTreeMap<&str, Tally>) -> Option<Page> {
    let columns = "API Name|Cumulative Time(ms)|% of Total Time|# of Calls|Avg Time(ms)|Max Time(ms)|Min Time(ms)";
    let (tallies, all_ns) = longest_first(calls);
    let row = |(name, tally): (&str, Tally)| {
        [
            &[name.to_owned(), milliseconds(tally.total()), tally.percent_of(all_ns), tally.count.to_string()][..],
            &tally.spread(),
        ]
        .concat()
    };
    page("CLAPISummary", "API calls", columns.split('|'), tallies.into_iter().map(row))
}

fn kernel_page(kernels: BTreeMap<(&str, &str), Tally>) -> Option<Page> {
    let columns =
        "Kernel Name|Device Name|# of Calls|Total Time(ms)|% of Total Time|Avg Time(ms)|Max Time(ms)|Min Time(ms)";
    let (tallies, all_ns) = longest_first(kernels);
    let row = |((name, device), tally): ((&str, &str), Tally)| {
        let cells = [
            name.to_owned(),
            device.to_owned(),
            tally.count.to_string(),
            milliseconds(tally.total()),
            tally.percent_of(all_ns),
        ];
        [&cells[..], &tally.spread()].concat()
    };
    page("CLKernelSummary", "Kernels", columns.split('|'), tallies.into_iter().map(row))
}

fn transfer_page(transfers: BTreeMap<(&str, u64, u64), Tally>) -> Option<Page> {
    let columns = "Command Type|Context ID|Command Queue ID|Number of Transfers|Total Duration(ms)|Total Transfer Size|\
                   Average Transfer Rate(MB/s)";
    let row = |((command, context, queue), tally): ((&str, u64, u64), Tally)| {
        let rate = megabytes_per_second(Some(tally.bytes), tally.total().filter(|_| tally.timed == tally.count));
        vec![
            command.to_owned(),
            context.to_string(),
            queue.to_string(),
            tally.count.to_string(),
            milliseconds(tally.total()),
            size(Some(tally.bytes)),
            rate,
        ]
    };
    page(
        "CLDataTransferSummary",
        "Transfers by type",
        columns.split('|'),
        longest_first(transfers).0.into_iter().map(row),
    )
}

impl Listed<'_> {
    /// A row's cells. Both lists have the same ones around their `own`.
    fn cells(&self, name: &str, own: impl IntoIterator<Item = String>) -> Vec<String> {
        let first = [name.to_owned(), self.command.context.to_string(), self.command.queue.to_string()];
        first.into_iter().chain(own).chain([self.thread.to_string(), index_cell(self.index)]).collect()
    }

    fn ns(&self) -> Option<f64> {
        self.command.duration_ns().map(|ns| ns as f64)
    }
}

fn kernel_list(name: &'static str, title: &str, list: &[Listed<'_>], most: usize) -> Option<Page> {
    let columns = "Kernel Name|Context ID|Command Queue ID|Device Name|Duration(ms)|Global Work Size|Work Group Size|\
                   Thread ID|Call Index";
    let row = |listed: &Listed<'_>| {
        let kernel = listed.command.kernel?;
        Some(listed.cells(
            kernel.name,
            [
                listed.command.device.to_owned(),
                milliseconds(listed.ns()),
                kernel.global.to_owned(),
                kernel.local.to_owned(),
            ],
        ))
    };
    page(name, title, columns.split('|'), list.iter().take(most).filter_map(row))
}

fn transfer_list(name: &'static str, title: &str, list: &[Listed<'_>], most: usize) -> Option<Page> {
    let columns =
        "Command Type|Context ID|Command Queue ID|Duration(ms)|Transfer Size|Transfer Rate(MB/s)|Thread ID|Call Index";
    let row = |listed: &Listed<'_>| {
        let (ns, bytes) = (listed.ns(), listed.command.bytes);
        listed.cells(listed.command.command, [milliseconds(ns), size(bytes), megabytes_per_second(bytes, ns)])
    };
    page(name, title, columns.split('|'), list.iter().take(most).map(row))
}
