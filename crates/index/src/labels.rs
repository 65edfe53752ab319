//! Gives each function, kernel and range that has a span a number.

use clscope_format::api::{Function, Role, Work};
use clscope_model::{DeviceId, KernelId, RangeId, Run};
use rustc_hash::FxHashMap;

use crate::catalog::Label;

/// Numbered as they are met, so that those of a small trace each have a mark to themselves.
#[derive(Default)]
pub struct Labels {
    pub all: Vec<Label>,
    /// The labels of calls, by function and then by whether it blocks.
    calls: Vec<[Option<usize>; 2]>,
    commands: FxHashMap<(Work, Option<KernelId>, DeviceId), usize>,
    ranges: FxHashMap<RangeId, usize>,
}

impl Labels {
    #[inline(always)]
    pub fn of_call(&mut self, function: Function, blocks: bool) -> usize {
        if self.calls.is_empty() {
            self.calls = vec![[None; 2]; Function::COUNT];
        }
        *self.calls[function as usize][usize::from(blocks)].get_or_insert_with(|| {
            let kind = match function.spec().role {
                _ if blocks => "wait",
                Role::Enqueue(_) => "enqueue",
                Role::Build => "build",
                _ => "call",
            };
            self.all.push(Label { name: function.name().into(), kind: kind.into(), build: None, device: None });
            self.all.len() - 1
        })
    }

    pub fn of_range(&mut self, range: RangeId, run: &Run) -> usize {
        *self.ranges.entry(range).or_insert_with(|| {
            self.all.push(Label {
                name: run.ranges[range].name.clone(),
                kind: "range".into(),
                build: None,
                device: None,
            });
            self.all.len() - 1
        })
    }

    #[inline(always)]
    pub fn of_command(&mut self, work: Work, kernel: Option<KernelId>, device: DeviceId, run: &Run) -> usize {
        match self.commands.get(&(work, kernel, device)) {
            Some(&label) => label,
            None => self.of_new_command(work, kernel, device, run),
        }
    }

    #[cold]
    fn of_new_command(&mut self, work: Work, kernel: Option<KernelId>, device: DeviceId, run: &Run) -> usize {
        *self.commands.entry((work, kernel, device)).or_insert_with(|| {
            let kernel = kernel.map(|kernel| &run.kernels[kernel]);
            let kind = match work {
                Work::Kernel => "kernel",
                _ if work.is_transfer() => "transfer",
                _ => "command",
            };
            self.all.push(Label {
                name: kernel.map_or(work.name(), |kernel| &kernel.name).into(),
                kind: kind.into(),
                build: kernel.and_then(|kernel| Some(run.builds[kernel.build?].id.clone())),
                device: Some(run.devices[device].label.clone()),
            });
            self.all.len() - 1
        })
    }
}
