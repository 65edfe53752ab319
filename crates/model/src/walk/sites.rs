//! From a call's return addresses to its place in the host code.

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::wire::{Decoder, Malformed};
use rustc_hash::FxHashMap;

use super::catalog::Catalog;
use crate::SiteId;

#[derive(Default)]
pub struct Sites {
    /// Size and path, by load address.
    pub modules: BTreeMap<u64, (u64, Arc<str>)>,
    by_address: FxHashMap<u64, Option<SiteId>>,
    addresses: Vec<u64>,
}

impl Sites {
    pub fn read(
        &mut self,
        decoder: &mut Decoder,
        launcher: usize,
        catalog: &mut Catalog,
    ) -> Result<Option<SiteId>, Malformed> {
        let mut addresses = std::mem::take(&mut self.addresses);
        addresses.clear();
        decoder.callers(&mut addresses)?;
        let site = self.find(&addresses, launcher, catalog);
        self.addresses = addresses;
        Ok(site)
    }

    /// The launcher resolved only the addresses in the program's own code, so the nearest that has
    /// a site is the one.
    pub fn find(&mut self, addresses: &[u64], launcher: usize, catalog: &mut Catalog) -> Option<SiteId> {
        addresses.iter().find_map(|&address| {
            *self.by_address.entry(address).or_insert_with(|| {
                let (base, (size, module)) = self.modules.range(..=address).next_back()?;
                (address - base < *size).then(|| catalog.site(launcher, module, address - base))?
            })
        })
    }
}
