//! Lets the commands of a loop share their templates.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use crate::{Template, TemplateId};

const SLOTS: usize = 1024;

pub type Shared = Rc<(TemplateId, Template)>;

/// A direct-mapped cache, so a program that never repeats itself takes no more memory than one that does.
pub struct Templates {
    slots: Vec<Option<Shared>>,
    made: u64,
}

impl Default for Templates {
    fn default() -> Self {
        Self { slots: vec![None; SLOTS], made: 0 }
    }
}

impl Templates {
    #[inline(always)]
    pub fn share(&mut self, template: Template) -> Shared {
        let key = (template.kernel, template.queue, template.function, template.shape.map(|shape| shape.items()));
        match &mut self.slots[FxBuildHasher.hash_one(key) as usize % SLOTS] {
            Some(known) if known.1 == template => known.clone(),
            slot => {
                self.made += 1;
                slot.insert(Rc::new((TemplateId(self.made), template))).clone()
            }
        }
    }
}
