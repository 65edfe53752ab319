//! What one process holds, and the uses that its commands make of it.

use std::collections::BTreeMap;

use clscope_format::api::{Function, cl, param};
use clscope_format::arguments::Value;
use clscope_model::{Call, KernelArgument, KernelId};
use rustc_hash::FxHashMap;

use super::block::Block;
use super::effects::Effects;
use super::references::References;
use crate::place::CallLocation;

/// What kinds of memory a command involves.
#[derive(Clone, Copy, Debug, Default)]
pub struct Touch {
    /// The flags of its memory objects, joined.
    pub flags: u64,
    /// Any of the constants below. As fields of their own, copying them would stall the processor at every launch.
    pub traits: u8,
}

impl Touch {
    /// The host can read or write some of the memory with no call.
    pub const SHARED_WITH_HOST: u8 = 1;
    /// The command's host memory came from the driver, which can then transfer it directly.
    pub const PINNED: u8 = 2;
    pub const MAPS_FOR_READING: u8 = 4;

    #[inline(always)]
    pub fn has(self, wanted: u8) -> bool {
        self.traits & wanted != 0
    }

    #[inline(always)]
    fn add_if(&mut self, holds: bool, traits: u8) {
        self.traits |= u8::from(holds) * traits;
    }
}

#[derive(Default)]
pub struct Holdings {
    pub references: References,
    pub objects: FxHashMap<u64, Box<Block>>,
    pub svm: BTreeMap<u64, Box<Block>>,
    /// The size of each mapping of a `CL_MEM_ALLOC_HOST_PTR` buffer, by address.
    pinned: BTreeMap<u64, u64>,
}

/// The handles in an argument that is one or a list.
pub fn all_of<'a>(value: Value<'a>) -> impl Iterator<Item = u64> + 'a {
    let one = if let Value::Number(number) = value { Some(number) } else { None };
    one.into_iter().chain(value.numbers().iter().copied()).filter(|&handle| handle != 0)
}

impl Holdings {
    /// Sets `fresh` as [`Block::note_use`] does.
    #[inline(always)]
    pub fn note_uses(
        &mut self,
        call: &Call<'_>,
        effects: &Effects,
        returned: u64,
        fresh: &mut Option<CallLocation>,
    ) -> Touch {
        let kernel = call.kernel().filter(|_| effects.launches);
        let mut uses =
            Uses { holdings: self, kernel: kernel.and_then(|kernel| kernel.id), touch: Touch::default(), fresh };
        for &at in &effects.objects {
            all_of(call.argument(at)).for_each(|handle| uses.object(handle));
        }
        for &at in &effects.addresses {
            all_of(call.argument(at)).for_each(|address| uses.address(address));
        }
        for argument in kernel.map_or(&[][..], |kernel| &kernel.arguments) {
            match *argument {
                KernelArgument::Memory(handle) => uses.object(handle),
                KernelArgument::Pointer(address) => {
                    uses.touch.traits |= Touch::SHARED_WITH_HOST;
                    uses.address(address);
                }
                _ => {}
            }
        }
        let Uses { holdings, mut touch, .. } = uses;
        let maps_for_reading = call.function == Function::clEnqueueMapBuffer
            && call.number(param::clEnqueueMapBuffer::map_flags).is_some_and(|flags| flags & cl::MAP_READ != 0);
        touch.add_if(maps_for_reading, Touch::MAPS_FOR_READING);
        match call.function {
            Function::clEnqueueMapBuffer if touch.flags & cl::MEM_ALLOC_HOST_PTR != 0 => {
                holdings.pinned.insert(returned, call.number(param::clEnqueueMapBuffer::size).unwrap_or(0));
            }
            Function::clEnqueueUnmapMemObject => {
                holdings.pinned.remove(&call.number(param::clEnqueueUnmapMemObject::mapped_ptr).unwrap_or(0));
            }
            _ => {}
        }
        touch
    }
}

/// The uses that one command makes of memory.
struct Uses<'a> {
    holdings: &'a mut Holdings,
    kernel: Option<KernelId>,
    touch: Touch,
    fresh: &'a mut Option<CallLocation>,
}

impl Uses<'_> {
    #[inline(always)]
    fn object(&mut self, handle: u64) {
        /// An image over an image over a sub-buffer over a buffer.
        const DEEPEST: usize = 4;
        let mut next = Some(handle);
        for _ in 0..DEEPEST {
            let Some(block) = next.and_then(|handle| self.holdings.objects.get_mut(&handle)) else { return };
            self.touch.flags |= block.flags.unwrap_or(0);
            self.touch.add_if(block.has(cl::MEM_USE_HOST_PTR), Touch::SHARED_WITH_HOST);
            block.note_use(self.kernel, self.fresh);
            next = block.parent_handle();
        }
    }

    fn address(&mut self, address: u64) {
        let Holdings { svm, pinned, .. } = self.holdings;
        let is_pinned = pinned.range(..=address).next_back().is_some_and(|(start, size)| address - start < *size);
        self.touch.add_if(is_pinned, Touch::PINNED);
        if let Some((start, block)) = svm.range_mut(..=address).next_back()
            && address - start < block.own_bytes()
        {
            self.touch.traits |= Touch::SHARED_WITH_HOST | Touch::PINNED;
            block.note_use(self.kernel, self.fresh);
        }
    }
}
