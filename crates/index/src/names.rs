//! What the index keeps of a [`Run`]: all that the records of calls and memory objects name, and the builds' sources.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::manifest::Site;
use clscope_model::stacks::StackTree;
use clscope_model::{Build, Device, Kernel, Problem, Process, Queue, RangeName, Run};
use clscope_store::{Extent, Sink};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Source;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Names {
    is_imported: bool,
    /// Each process's rank, id and count of calls.
    processes: Vec<(Option<u32>, u64, u64)>,
    devices: Vec<Device>,
    /// Each queue's process and number.
    queues: Vec<(usize, u64)>,
    builds: Vec<String>,
    /// Each kernel's name and build.
    kernels: Vec<(String, Option<usize>)>,
    sites: Vec<Site>,
    stacks: StackTree,
    ranges: Vec<String>,
    problems: Vec<Problem>,
}

impl Names {
    pub fn of(run: &Run) -> Self {
        Self {
            is_imported: run.is_imported,
            processes: run.processes.iter().map(|process| (process.rank, process.pid, process.calls)).collect(),
            devices: run.devices.clone(),
            queues: run.queues.iter().map(|queue| (queue.process, queue.number)).collect(),
            builds: run.builds.iter().map(|build| build.id.clone()).collect(),
            kernels: run.kernels.iter().map(|kernel| (kernel.name.clone(), kernel.build)).collect(),
            sites: run.sites.clone(),
            stacks: StackTree::clone(&run.stacks),
            ranges: run.ranges.iter().map(|range| range.name.clone()).collect(),
            problems: run.problems.clone(),
        }
    }

    /// A run that has these names and problems, and nothing else.
    pub fn into_run(self) -> Run {
        let build = |id| Build { id, ..Build::default() };
        let mut run = Run {
            is_imported: self.is_imported,
            processes: self
                .processes
                .into_iter()
                .map(|(rank, pid, calls)| Process { rank, pid, calls, ..Process::default() })
                .collect(),
            devices: self.devices,
            queues: self
                .queues
                .into_iter()
                .map(|(process, number)| Queue { process, number, out_of_order: false, is_profiled: false })
                .collect(),
            builds: self.builds.into_iter().map(build).collect(),
            sites: self.sites,
            stacks: self.stacks.into(),
            problems: self.problems,
            ranges: self
                .ranges
                .into_iter()
                .map(|name| RangeName { name, group: None, parent: None, depth: 0 })
                .collect(),
            ..Run::default()
        };
        self.kernels.into_iter().for_each(|(name, build)| _ = run.add_kernel(Kernel { name, build }));
        run
    }
}

/// A [`Source`] whose texts are in the file.
#[derive(Serialize, Deserialize)]
pub struct StoredSource {
    pub build: String,
    files: Vec<(Option<String>, Extent)>,
}

impl StoredSource {
    /// Writes each text once: a tuner builds one source thousands of times.
    pub fn write_all(run: &Run, sink: &Sink) -> Vec<Self> {
        let mut written = FxHashMap::default();
        let mut write = |text: &Arc<str>| *written.entry(text.as_ptr()).or_insert_with(|| sink.append(text.as_bytes()));
        let sources = run.builds.iter().enumerate().map(|(index, build)| {
            let Build { source, headers, .. } = &run.builds[run.producer_of(index)];
            let own = source.iter().map(|text| (None, text));
            let files = own.chain(headers.iter().map(|(name, text)| (Some(name.clone()), text)));
            Self { build: build.id.clone(), files: files.map(|(name, text)| (name, write(text))).collect() }
        });
        sources.collect()
    }

    pub fn read(&self, file: &[u8]) -> Source {
        let files =
            self.files.iter().map(|(name, text)| (name.clone(), String::from_utf8_lossy(text.rows(file)).into_owned()));
        Source { build: self.build.clone(), files: files.collect() }
    }
}
