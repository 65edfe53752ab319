//! Describes a launch's arguments, and the memory objects behind them.

use clscope_format::api::Function::*;
use clscope_format::api::{Object, cl, param};
use clscope_format::capture::{Argument, Dispatch, Foreign, Form, Image, Memory, Pointer, Refusal};

use super::allocations::{Allocation, Allocations};
use super::copies::driver_refusal;
use super::objects::Given;
use super::{Refused, kernel_of, state};
use crate::call::Call;
use crate::driver::{Driver, Live};
use crate::process::lock;

pub struct Snapshot {
    pub dispatch: Dispatch,
    driver: Driver,
    /// For each object, its handle or address, and that of the allocation that it lies in.
    handles: Vec<(u64, u64)>,
}

impl Snapshot {
    pub fn describe(call: &Call<'_>, allocations: &Allocations) -> Result<Self, Refused> {
        let mut snapshot = Self { dispatch: Dispatch::default(), driver: call.driver(), handles: Vec::new() };
        let kernel = lock(&state().objects).kernels.get(&kernel_of(call).handle()).cloned().unwrap_or_default();
        if kernel.follows_pointers {
            return Err((Refusal::SvmGraph, 0));
        }
        // If one was never set, the launch fails, and the capture is dropped with its refusal.
        let count = kernel_of(call).info::<u32>(cl::KERNEL_NUM_ARGS).unwrap_or(0);
        if let Some(missing) = (0..u64::from(count)).find(|index| !kernel.arguments.contains_key(index)) {
            return Err(foreign(Foreign::Unseen, missing));
        }
        for (index, given) in kernel.arguments {
            let argument = snapshot.argument(index, given, allocations)?;
            snapshot.dispatch.arguments.push(argument);
        }
        if matches!(call.function, clEnqueueNDRangeKernel | clEnqueueNDCountKernelINTEL) {
            let offsets = call.items(param::clEnqueueNDRangeKernel::global_work_offset);
            snapshot.dispatch.global_offset.iter_mut().zip(offsets).for_each(|(slot, offset)| *slot = offset);
        }
        Ok(snapshot)
    }

    pub fn bytes(&self) -> u64 {
        self.dispatch.objects.iter().map(|object| object.size).sum()
    }

    /// Each object, with its handle or address.
    pub fn sources(&self) -> impl Iterator<Item = (u64, &Memory)> {
        self.handles.iter().map(|&(handle, _)| handle).zip(&self.dispatch.objects)
    }

    fn argument(&mut self, index: u64, given: Given, allocations: &Allocations) -> Result<Argument, Refused> {
        match given {
            Given::Value(bytes) => self.value(bytes, allocations),
            Given::Size(size) => Ok(Argument::Size(size)),
            Given::Sampler(sampler) => Ok(Argument::Sampler(sampler)),
            Given::Queue => Err((Refusal::DeviceQueue, index)),
            Given::Foreign(kind) => Err(foreign(kind, index)),
            Given::Pointer(address) => {
                let place = allocations.find(address).and_then(|allocation| self.allocation(allocation, address));
                place
                    .map(|(object, offset)| Argument::Memory { object, offset })
                    .ok_or(foreign(Foreign::Pointer, index))
            }
            Given::Memory { handle, birth } => {
                if !lock(&state().objects).is_alive(handle, birth) {
                    return Err((Refusal::Released, index));
                }
                // SAFETY: the program has not released it, and may not while it launches a kernel that takes it.
                let memory = unsafe { Live::new(self.driver, Object::Memory, handle) };
                if memory.info(cl::MEM_TYPE) == Ok(cl::MEM_OBJECT_PIPE) {
                    return Err((Refusal::Pipe, index));
                }
                Ok(Argument::Memory { object: self.object(memory).map_err(driver_refusal)?, offset: 0 })
            }
        }
    }

    /// A value has no type, so a word in it that is an address in an allocation is taken for a pointer.
    fn value(&mut self, bytes: Vec<u8>, allocations: &Allocations) -> Result<Argument, Refused> {
        let pointers = allocations.pointers_in(&bytes).map(|(at, address, allocation)| {
            let is_unified = allocation.memory().is_some_and(|memory| memory.unified_kind().is_some());
            let place =
                (is_unified && size_of::<usize>() == Pointer::SIZE).then(|| self.allocation(allocation, address));
            place.flatten().map(|(object, offset)| Pointer { at, object, offset }).ok_or((Refusal::SvmGraph, 0))
        });
        let pointers = pointers.collect::<Result<Vec<_>, _>>()?;
        Ok(if pointers.is_empty() { Argument::Value(bytes) } else { Argument::Struct { bytes, pointers } })
    }

    /// Adds the whole of an allocation to the snapshot. Returns its index, and the offset of an address in it.
    fn allocation(&mut self, allocation: Allocation, address: u64) -> Option<(usize, u64)> {
        let (start, memory) = (allocation.start, allocation.memory()?);
        Some((self.position(start).unwrap_or_else(|| self.add(start, start, memory)), address - start))
    }

    fn position(&self, handle: u64) -> Option<usize> {
        self.handles.iter().position(|&(known, _)| known == handle)
    }

    fn add(&mut self, handle: u64, root: u64, memory: Memory) -> usize {
        self.handles.push((handle, root));
        self.dispatch.objects.push(memory);
        self.handles.len() - 1
    }

    /// Adds a memory object to the snapshot, and returns its index. A sub-buffer is taken without the rest of its
    /// parent, which other queues may be writing.
    fn object(&mut self, memory: Live<'_>) -> Result<usize, i32> {
        let handle = memory.handle();
        if let Some(known) = self.position(handle) {
            return Ok(known);
        }
        let ask = |name| memory.info::<usize>(name).map(|value| value as u64);
        let (kind, flags) = (memory.info(cl::MEM_TYPE)?, memory.info(cl::MEM_FLAGS)?);
        let parent = memory.its(Object::Memory).ok();
        if kind != cl::MEM_OBJECT_BUFFER {
            let (image, size) = self.image(memory, kind, parent)?;
            return Ok(self.add(handle, handle, Memory { size, flags, form: Form::Image(image) }));
        }
        let root = parent.map_or(handle, Live::handle);
        let family = self.handles.iter().position(|&(_, known)| known == root).unwrap_or(self.handles.len());
        let form = Form::Buffer { family, origin: if parent.is_some() { ask(cl::MEM_OFFSET)? } else { 0 } };
        Ok(self.add(handle, root, Memory { size: ask(cl::MEM_SIZE)?, flags, form }))
    }

    fn image(&mut self, image: Live<'_>, kind: u32, parent: Option<Live<'_>>) -> Result<(Image, u64), i32> {
        let ask = |name| image.image_info::<usize>(name).map(|value| value as u64);
        let [channel_order, channel_type] = image.image_info(cl::IMAGE_FORMAT)?;
        let (width, height, layers) = (ask(cl::IMAGE_WIDTH)?, || ask(cl::IMAGE_HEIGHT), || ask(cl::IMAGE_ARRAY_SIZE));
        let region = match kind {
            cl::MEM_OBJECT_IMAGE1D_ARRAY => [width, layers()?, 1],
            cl::MEM_OBJECT_IMAGE2D => [width, height()?, 1],
            cl::MEM_OBJECT_IMAGE2D_ARRAY => [width, height()?, layers()?],
            cl::MEM_OBJECT_IMAGE3D => [width, height()?, ask(cl::IMAGE_DEPTH)?],
            _ => [width, 1, 1],
        };
        let buffer = parent.filter(|parent| parent.info(cl::MEM_TYPE) == Ok(cl::MEM_OBJECT_BUFFER));
        let over_buffer =
            buffer.map(|buffer| Ok::<_, i32>((self.object(buffer)?, ask(cl::IMAGE_ROW_PITCH)?))).transpose()?;
        let size = if buffer.is_some() { 0 } else { region.iter().product::<u64>() * ask(cl::IMAGE_ELEMENT_SIZE)? };
        Ok((Image { kind, channel_order, channel_type, region, over_buffer }, size))
    }
}

fn foreign(kind: Foreign, argument: u64) -> Refused {
    (Refusal::ForeignPointer, kind.detail(argument))
}
