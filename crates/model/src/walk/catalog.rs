//! Fills in the [`Run`], with one entry for things that are the same in every process.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::programs::Digest;
use super::templates::Templates;
use crate::manifest::Site;
use crate::{Build, BuildId, Device, DeviceId, Kernel, KernelId, Run, SiteId, Trace};

#[derive(Default)]
pub struct Catalog {
    pub run: Run,
    pub opaque_programs: u64,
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
        let mut places = FxHashMap::default();
        for (index, launcher) in trace.launchers.iter().enumerate() {
            catalog.hosts.push(trace.device_suffix(launcher));
            for site in &launcher.sites {
                // One line can be compiled into many calls, in many binaries.
                let is_line = site.line.is_some();
                let place =
                    if is_line { Site { address: 0, module: String::new(), ..site.clone() } } else { site.clone() };
                let id = *places.entry(place).or_insert_with(|| push(&mut catalog.run.sites, site.clone()));
                catalog.sites.insert((index, site.module.as_str().into(), site.address), id);
            }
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
        *self.kernels.entry(kernel).or_insert_with_key(|kernel| push(&mut self.run.kernels, kernel.clone()))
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
