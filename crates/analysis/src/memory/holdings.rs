//! What one process holds, and the uses that its commands make of it.

use std::collections::BTreeMap;

use clscope_format::api::{Function, cl, param};
use clscope_format::arguments::Value;
use clscope_model::{Call, KernelArgument, KernelId, Launch};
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
    /// By kernel, its latest launch since a block last came or went.
    launches: FxHashMap<KernelId, RepeatedLaunch>,
}

/// A launch that a loop repeats. The repeats are counted here, which spares each a look-up of every argument.
#[derive(Default)]
struct RepeatedLaunch {
    arguments: Vec<KernelArgument>,
    version: (u64, u64),
    touch: Touch,
    /// The launches that the blocks have yet to be told of.
    repeats: u64,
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
        let mut uses = Uses::new(self, kernel.and_then(|kernel| kernel.id), 1, fresh);
        for &at in &effects.objects {
            all_of(call.argument(at)).for_each(|handle| uses.object(handle));
        }
        for &at in &effects.addresses {
            all_of(call.argument(at)).for_each(|address| uses.address(address));
        }
        let Uses { holdings, mut touch, .. } = uses.of_arguments(kernel.map_or(&[], |kernel| &kernel.arguments));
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

    /// As [`Holdings::note_uses`], for a launch.
    #[inline(always)]
    pub fn note_launch(
        &mut self,
        kernel: Option<KernelId>,
        launch: &Launch<'_>,
        fresh: &mut Option<CallLocation>,
    ) -> Touch {
        match kernel.and_then(|kernel| self.launches.get_mut(&kernel)) {
            Some(known) if known.version == launch.version || known.arguments == launch.arguments => {
                (known.repeats, known.version) = (known.repeats + 1, launch.version);
                known.touch
            }
            _ => self.note_new_launch(kernel, launch, fresh),
        }
    }

    fn note_new_launch(
        &mut self,
        kernel: Option<KernelId>,
        &Launch { arguments, version, .. }: &Launch<'_>,
        fresh: &mut Option<CallLocation>,
    ) -> Touch {
        const LAUNCHES_KEPT: usize = 1024;
        let touch = Uses::new(self, kernel, 1, fresh).of_arguments(arguments).touch;
        // What an address touches also changes as buffers are mapped.
        let has_addresses = arguments.iter().any(|argument| matches!(argument, KernelArgument::Pointer(_)));
        if let Some(kernel) = kernel.filter(|_| !has_addresses) {
            if self.launches.len() == LAUNCHES_KEPT {
                self.settle_uses();
            }
            let mut launch = self.launches.remove(&kernel).unwrap_or_default();
            self.settle(kernel, &launch);
            arguments.clone_into(&mut launch.arguments);
            self.launches.insert(kernel, RepeatedLaunch { version, touch, repeats: 0, ..launch });
        }
        touch
    }

    /// Brings the blocks' counts of uses up to date. It must be called before a block comes or goes.
    #[inline]
    pub fn settle_uses(&mut self) {
        if !self.launches.is_empty() {
            std::mem::take(&mut self.launches).iter().for_each(|(&kernel, launch)| self.settle(kernel, launch));
        }
    }

    fn settle(&mut self, kernel: KernelId, launch: &RepeatedLaunch) {
        if launch.repeats > 0 {
            Uses::new(self, Some(kernel), launch.repeats, &mut None).of_arguments(&launch.arguments);
        }
    }
}

/// The uses that one command makes of memory.
struct Uses<'a> {
    holdings: &'a mut Holdings,
    kernel: Option<KernelId>,
    /// How many times the command was enqueued.
    count: u64,
    touch: Touch,
    fresh: &'a mut Option<CallLocation>,
}

impl<'a> Uses<'a> {
    #[inline(always)]
    fn new(
        holdings: &'a mut Holdings,
        kernel: Option<KernelId>,
        count: u64,
        fresh: &'a mut Option<CallLocation>,
    ) -> Self {
        Self { holdings, kernel, count, touch: Touch::default(), fresh }
    }

    #[inline(always)]
    fn of_arguments(mut self, arguments: &[KernelArgument]) -> Self {
        for argument in arguments {
            match *argument {
                KernelArgument::Memory(handle) => self.object(handle),
                KernelArgument::Pointer(address) => {
                    self.touch.traits |= Touch::SHARED_WITH_HOST;
                    self.address(address);
                }
                _ => {}
            }
        }
        self
    }

    #[inline(always)]
    fn object(&mut self, handle: u64) {
        /// An image over an image over a sub-buffer over a buffer.
        const DEEPEST: usize = 4;
        let mut next = Some(handle);
        for _ in 0..DEEPEST {
            let Some(block) = next.and_then(|handle| self.holdings.objects.get_mut(&handle)) else { return };
            self.touch.flags |= block.flags.unwrap_or(0);
            self.touch.add_if(block.has(cl::MEM_USE_HOST_PTR), Touch::SHARED_WITH_HOST);
            block.note_use(self.kernel, self.count, self.fresh);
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
            block.note_use(self.kernel, self.count, self.fresh);
        }
    }
}
