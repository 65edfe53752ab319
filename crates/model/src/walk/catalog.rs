//! Fills in the [`Run`], with one entry for things that are the same in every process.

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::api::{Function, Role};
use rustc_hash::FxHashMap;

use super::programs::Digest;
use super::templates::Templates;
use crate::manifest::Site;
use crate::stacks::Sightings;
use crate::{Build, BuildId, CallStack, Device, DeviceId, Kernel, KernelId, Run, SiteId, StackId, Trace};

#[derive(Default)]
pub struct Catalog {
    pub run: Run,
    pub opaque_programs: u64,
    /// Up to format 2, a build's id left out its specialization constants, and the trace's other files use those ids.
    pub ignores_constants: bool,
    pub templates: Templates,
    /// For each launcher, the text that follows its devices' labels.
    hosts: Vec<String>,
    devices: FxHashMap<DeviceKey, DeviceId>,
    label_uses: FxHashMap<String, usize>,
    builds: FxHashMap<Digest, BuildId>,
    sources: FxHashMap<Digest, Arc<str>>,
    kernels: FxHashMap<Kernel, KernelId>,
    /// The call sites, by launcher, module and return address.
    sites: FxHashMap<(usize, Arc<str>, u64), SiteId>,
    /// By process and its own number for a stack, the stack and its site.
    stacks: Vec<Vec<Option<(StackId, SiteId)>>>,
    /// By process, [`crate::stacks::StoredStacks::remainders`].
    remainders: Vec<BTreeMap<u32, u32>>,
    clocks: usize,
}

/// Handles differ between processes, so a device is known by these.
#[derive(PartialEq, Eq, Hash)]
struct DeviceKey {
    host: String,
    platform: Option<String>,
    label: String,
    position: usize,
}

impl Catalog {
    pub fn new(trace: &Trace) -> Self {
        let mut catalog = Self::default();
        catalog.run.is_imported = trace.import.is_some();
        catalog.ignores_constants = trace.launchers.iter().any(|launcher| launcher.manifest.format <= 2);
        let (mut places, mut first_stacks) = (FxHashMap::default(), Vec::new());
        let mut id_of = |site: &Site, run: &mut Run| {
            // One line can be compiled into many calls, in many binaries.
            let is_line = site.line.is_some();
            let place = if is_line { Site { address: 0, module: String::new(), ..site.clone() } } else { site.clone() };
            *places.entry(place).or_insert_with(|| push(&mut run.sites, site.clone()))
        };
        for (index, launcher) in trace.launchers.iter().enumerate() {
            catalog.hosts.push(trace.device_suffix(launcher));
            first_stacks.push(Arc::make_mut(&mut catalog.run.stacks).append(&launcher.stacks.tree));
            for site in &launcher.sites {
                catalog.sites.insert((index, site.module.as_str().into(), site.address), id_of(site, &mut catalog.run));
            }
        }
        for log in &trace.logs {
            let (stored, first) = (&trace.launchers[log.launcher].stacks, first_stacks[log.launcher]);
            let stacks = stored.logs.get(&log.name()).into_iter().flatten().map(|&stack| {
                let (id, site) = stack.filter(|&(id, _)| id < stored.tree.nodes.len())?;
                Some((first + id, id_of(stored.tree.frames.get(site)?, &mut catalog.run)))
            });
            let stacks = stacks.collect();
            catalog.stacks.push(stacks);
            catalog.remainders.push(stored.remainders.get(&log.name()).cloned().unwrap_or_default());
        }
        catalog
    }

    /// `position` is the device's place in its platform's list.
    pub fn device(&mut self, process: usize, device: &Device, label: String, position: usize) -> DeviceId {
        let host = self.hosts[self.run.processes[process].launcher].clone();
        let key = DeviceKey { host: host.clone(), platform: device.platform.clone(), label: label.clone(), position };
        *self.devices.entry(key).or_insert_with(|| {
            let uses = self.label_uses.entry(format!("{label}{host}")).and_modify(|uses| *uses += 1).or_insert(1);
            let label = if *uses == 1 { label + &host } else { format!("{label} #{uses}{host}") };
            push(&mut self.run.devices, Device { label, ..device.clone() })
        })
    }

    pub fn new_clock(&mut self) -> usize {
        self.clocks += 1;
        self.clocks - 1
    }

    pub fn build(&mut self, digest: Digest, new: impl FnOnce() -> Build) -> BuildId {
        *self.builds.entry(digest).or_insert_with(|| push(&mut self.run.builds, new()))
    }

    pub fn source(&mut self, digest: Digest, text: &[u8]) -> Arc<str> {
        self.sources.entry(digest).or_insert_with(|| String::from_utf8_lossy(text).into()).clone()
    }

    pub fn kernel(&mut self, kernel: Kernel) -> KernelId {
        *self.kernels.entry(kernel).or_insert_with_key(|kernel| self.run.add_kernel(kernel.clone()))
    }

    #[inline]
    pub fn stack(&self, process: usize, number: u32) -> Option<(StackId, SiteId)> {
        *self.stacks[process].get(number as usize)?
    }

    #[inline]
    pub fn remainder(&self, process: usize, pick: u32) -> u32 {
        self.remainders[process].get(&pick).copied().unwrap_or(0)
    }

    /// Notes where a call was made. `kernel` is the one that it takes.
    pub fn see_site(&mut self, function: Function, kernel: Option<KernelId>, site: SiteId, stack: Option<CallStack>) {
        let sighting = Sightings { stacks: 1, calls: stack.map_or(1, |stack| stack.weight.into()) };
        self.run.sites_of_functions.entry(function).or_default().add(site, sighting);
        if let Some(kernel) = kernel.filter(|_| matches!(function.spec().role, Role::Enqueue(_))) {
            self.run.sites_of_kernels.entry(kernel).or_default().add(site, sighting);
        }
    }

    pub fn site(&mut self, launcher: usize, module: &Arc<str>, address: u64) -> Option<SiteId> {
        let key = (launcher, module.clone(), address);
        let site = self.sites.get(&key).copied();
        self.run.return_addresses.insert(key);
        site
    }
}

/// Returns the new item's index.
pub fn push<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}
