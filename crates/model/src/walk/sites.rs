//! From a call's record of its callers to its stack, and its place in the host code.

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::stack::Reference;
use clscope_format::wire::{Decoder, Malformed};
use rustc_hash::FxHashMap;

use super::catalog::Catalog;
use crate::{CallStack, SiteId};

pub type Callers = (Option<SiteId>, Option<CallStack>);

#[derive(Default)]
pub struct Sites {
    /// Size and path, by load address.
    pub modules: BTreeMap<u64, (u64, Arc<str>)>,
    by_address: FxHashMap<u64, Option<SiteId>>,
    words: Vec<u64>,
}

impl Sites {
    pub fn read(&mut self, decoder: &mut Decoder, process: usize, catalog: &mut Catalog) -> Result<Callers, Malformed> {
        let mut words = std::mem::take(&mut self.words);
        words.clear();
        decoder.callers(&mut words)?;
        let callers = self.find(&words, process, catalog);
        self.words = words;
        Ok(callers)
    }

    pub fn find(&mut self, words: &[u64], process: usize, catalog: &mut Catalog) -> Callers {
        let Some(Reference { number, weight, pick, cost_ns }) = Reference::from_words(words) else {
            return (self.site_of_addresses(words, catalog.run.processes[process].launcher, catalog), None);
        };
        let stacks_ns = &mut catalog.run.processes[process].stacks_ns;
        *stacks_ns = stacks_ns.saturating_add(cost_ns);
        let weight = weight.max(1).saturating_add(catalog.remainder(process, pick));
        catalog.stack(process, number).map(|(id, site)| (site, CallStack { id, weight })).unzip()
    }

    /// Up to format 2, and in imported traces, a call has return addresses. Only those in the program's own code were
    /// resolved, so the nearest that has a site is the one.
    fn site_of_addresses(&mut self, addresses: &[u64], launcher: usize, catalog: &mut Catalog) -> Option<SiteId> {
        addresses.iter().find_map(|&address| {
            *self.by_address.entry(address).or_insert_with(|| {
                let (base, (size, module)) = self.modules.range(..=address).next_back()?;
                (address - base < *size).then(|| catalog.site(launcher, module, address - base))?
            })
        })
    }
}
