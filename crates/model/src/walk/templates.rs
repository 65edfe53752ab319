//! Lets the commands of a loop share their templates.

use std::hash::BuildHasher;

use clscope_format::api::Function;
use rustc_hash::FxBuildHasher;

use crate::clock::Stamps;
use crate::{KernelId, Outcome, QueueId, RangeId, Run, Shape, SiteId, Template, TemplateId};

pub const SLOTS: usize = 1024;

/// A place in the cache of templates.
pub type Slot = u16;

/// A template, with what it takes to judge its commands' times.
#[derive(Clone, Copy)]
pub struct Definition {
    pub id: TemplateId,
    pub template: Template,
    pub stamps: Stamps,
    pub is_in_order: bool,
    /// The outcome of a command that has no event.
    pub without_event: Outcome,
}

/// The fields of a [`Template`] that decide the rest.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub function: Function,
    pub queue: QueueId,
    pub kernel: Option<KernelId>,
    pub shape: Option<&'a Shape>,
    pub local_argument_bytes: u64,
    pub site: Option<SiteId>,
    pub range: Option<RangeId>,
}

/// A direct-mapped cache, so a program that never repeats itself takes no more memory than one that does.
pub struct Templates {
    slots: Vec<Option<Template>>,
    made: u64,
}

impl Default for Templates {
    fn default() -> Self {
        Self { slots: vec![None; SLOTS], made: 0 }
    }
}

impl Templates {
    /// The key's slot, and whether its template is there already.
    #[inline(always)]
    pub fn find(&self, key: Key<'_>) -> (Slot, bool) {
        let Key { function, queue, kernel, shape, local_argument_bytes, site, range } = key;
        let or_zero = |id: Option<usize>| id.map_or(0, |id| id as u64 + 1);
        let ids = or_zero(kernel)
            ^ (queue as u64) << 20
            ^ (function as u64) << 32
            ^ or_zero(site) << 42
            ^ or_zero(range) << 52;
        let slot = FxBuildHasher.hash_one((ids, shape.map_or(0, Shape::digest))) as usize % SLOTS;
        let is_known = matches!(&self.slots[slot], Some(known)
            if (known.kernel, known.queue, known.function, known.local_argument_bytes, known.site, known.range)
                == (kernel, queue, function, local_argument_bytes, site, range)
                && known.shape.as_ref() == shape);
        (slot as Slot, is_known)
    }

    #[cold]
    pub fn define(&mut self, slot: Slot, template: Template, run: &Run, has_bursts: bool) -> Box<Definition> {
        (self.slots[usize::from(slot)], self.made) = (Some(template), self.made + 1);
        // The agent lends an event to every command that it means to time, if its function can return one.
        let may_have_event = template.function.spec().event.is_some();
        let is_skipped = template.kernel.is_some() && !run.is_imported || has_bursts && may_have_event;
        Box::new(Definition {
            id: TemplateId(self.made),
            template,
            stamps: Stamps::of(template.function, template.work, &run.devices[template.device]),
            is_in_order: !run.queues[template.queue].out_of_order,
            without_event: if is_skipped { Outcome::Skipped(None) } else { Outcome::NoEvent },
        })
    }
}
