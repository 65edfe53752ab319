//! A capture's memory objects on a device.

use std::cell::RefCell;
use std::ptr::{null, null_mut};

use cl3::types::{cl_buffer_region, cl_image_desc, cl_image_format};
use cl3::{command_queue, event, memory, sampler};
use clscope_format::api::cl;
use clscope_format::capture::{Argument, Dispatch, Form, Image, Memory, Pointer};
use clscope_model::Problem;

use crate::cache_control::CacheControl;
use crate::device::{Handle, OrProblem, Owned};
use crate::pointers::Addressing;
use crate::{Buffer, Kernel, ReplayDevice, turns};

/// The part of a buffer that a dispatch's arguments cover.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: u64,
    pub size: u64,
    is_shared: bool,
}

/// For the first buffer of each family, the allocation that holds the whole family.
pub fn allocations(dispatch: &Dispatch) -> Vec<Option<Allocation>> {
    let mut allocations = vec![None::<Allocation>; dispatch.objects.len()];
    for object in &dispatch.objects {
        if let Form::Buffer { family, origin } = object.form {
            let (known, end) = (allocations[family], origin + object.size);
            let start = known.map_or(origin, |known| known.start.min(origin));
            let end = known.map_or(end, |known| end.max(known.start + known.size));
            allocations[family] = Some(Allocation { start, size: end - start, is_shared: known.is_some() });
        }
    }
    allocations
}

/// A capture's memory objects, created on a device.
pub struct ReplayBuffers<'a> {
    pub device: &'a ReplayDevice,
    #[deprecated = "renamed to `device`"]
    pub bench: &'a ReplayDevice,
    pub dispatch: &'a Dispatch,
    pub inputs: &'a [Vec<u8>],
    objects: Vec<Placed>,
    /// Which objects may no longer hold their inputs.
    dirty: RefCell<Vec<bool>>,
    /// For each object, how its input is put back.
    origins: RefCell<Vec<Origin>>,
    /// The cache control; `None` on a CPU.
    pub(crate) cache_control: Option<CacheControl<'a>>,
    /// The OpenCL objects, in the order in which they are released.
    owned: RefCell<Vec<Owned>>,
}

struct Placed {
    /// The handle that a kernel is given.
    handle: Handle,
    /// The object that the contents are copied through; `offset` is their place in it.
    holder: Handle,
    offset: usize,
}

/// Outputs are compared in pieces of this size, which stay in the host's cache.
const PIECE: usize = 4 << 20;

enum Origin {
    /// It has not been written yet.
    Unwritten,
    /// It has been written once. If it is needed again, the device gets a copy of its own.
    WrittenOnce,
    Host,
    Device(Buffer),
}

enum Transfer<'a> {
    Write(&'a [u8]),
    /// Of a buffer, the bytes from an offset on. Of an image, all.
    Read(usize, &'a mut [u8]),
    Copy(&'a Buffer),
}

impl<'a> ReplayBuffers<'a> {
    pub fn new(device: &'a ReplayDevice, dispatch: &'a Dispatch, inputs: &'a [Vec<u8>]) -> Result<Self, Problem> {
        let (objects, dirty, owned) = (Vec::new(), RefCell::new(vec![true; inputs.len()]), RefCell::default());
        #[allow(deprecated)]
        let mut buffers = Self {
            device,
            bench: device,
            dispatch,
            inputs,
            objects,
            dirty,
            origins: RefCell::new(inputs.iter().map(|_| Origin::Unwritten).collect()),
            cache_control: CacheControl::of(device),
            owned,
        };
        let allocations = allocations(dispatch);
        for object in &dispatch.objects {
            let placed = buffers.place(object, &allocations).or_problem("creating the kernel's memory")?;
            buffers.objects.push(placed);
        }
        Ok(buffers)
    }

    fn keep(&self, memory: Handle) -> Handle {
        self.owned.borrow_mut().insert(0, Owned(memory, memory::release_mem_object));
        memory
    }

    fn place(&self, object: &Memory, allocations: &[Option<Allocation>]) -> Result<Placed, i32> {
        let (context, size) = (self.device.context.0, object.size as usize);
        let access = object.flags & (cl::MEM_READ_WRITE | cl::MEM_READ_ONLY | cl::MEM_WRITE_ONLY);
        let whole = |handle| Placed { handle, holder: handle, offset: 0 };
        // SAFETY: no host pointer is given, and each description is of the type that its function takes.
        unsafe {
            match object.form {
                Form::Svm => Addressing::of(object, self.device).allocate(size).map(whole),
                Form::Image(image) => {
                    let format = cl_image_format {
                        image_channel_order: image.channel_order,
                        image_channel_data_type: image.channel_type,
                    };
                    let access = if image.over_buffer.is_some() { 0 } else { access };
                    Ok(whole(self.keep(memory::create_image(
                        context,
                        access,
                        &format,
                        &self.describe(image),
                        null_mut(),
                    )?)))
                }
                Form::Buffer { family, origin } => {
                    let allocation = allocations[family].ok_or(cl::INVALID_VALUE)?;
                    // Memory that lay on the host is slower for some devices to reach, and stays so.
                    let on_host = object.flags & (cl::MEM_USE_HOST_PTR | cl::MEM_ALLOC_HOST_PTR) != 0;
                    let flags = if allocation.is_shared { 0 } else { access }
                        | if on_host { cl::MEM_ALLOC_HOST_PTR } else { 0 };
                    let holder = match self.objects.get(family) {
                        Some(first) => first.holder,
                        None => self.keep(memory::create_buffer(context, flags, allocation.size as usize, null_mut())?),
                    };
                    if object.size == allocation.size {
                        return Ok(whole(holder));
                    }
                    let region = cl_buffer_region { origin: (origin - allocation.start) as usize, size };
                    let part = memory::create_sub_buffer(
                        holder,
                        0,
                        memory::CL_BUFFER_CREATE_TYPE_REGION,
                        (&raw const region).cast(),
                    )?;
                    Ok(Placed { handle: self.keep(part), holder, offset: region.origin })
                }
            }
        }
    }

    fn describe(&self, image: Image) -> cl_image_desc {
        let [width, second, third] = image.region.map(|size| size as usize);
        let (height, depth, layers) = match image.kind {
            cl::MEM_OBJECT_IMAGE1D_ARRAY => (0, 0, second),
            cl::MEM_OBJECT_IMAGE2D => (second, 0, 0),
            cl::MEM_OBJECT_IMAGE2D_ARRAY => (second, 0, third),
            cl::MEM_OBJECT_IMAGE3D => (second, third, 0),
            _ => (0, 0, 0),
        };
        let pitch = image.over_buffer.filter(|_| image.kind == cl::MEM_OBJECT_IMAGE2D).map_or(0, |(_, pitch)| pitch);
        cl_image_desc {
            image_type: image.kind,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: layers,
            image_row_pitch: pitch as usize,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: image.over_buffer.map_or(null_mut(), |(buffer, _)| self.objects[buffer].handle),
        }
    }

    fn addressing(&self, object: usize) -> Addressing<'a> {
        Addressing::of(&self.dispatch.objects[object], self.device)
    }

    fn address(&self, object: usize, offset: u64) -> Handle {
        self.objects[object].handle.wrapping_byte_add(offset as usize)
    }

    /// Gives a kernel the captured arguments, with `local_scale` times the `__local` memory.
    pub(crate) fn bind(&self, kernel: &Kernel<'_>, local_scale: u64) -> Result<(), Problem> {
        let indirect =
            Vec::from_iter((0..self.objects.len()).filter(|&object| self.dispatch.field_of(object).is_some()));
        if let Some(&first) = indirect.first() {
            let addresses = Vec::from_iter(indirect.iter().map(|&object| self.address(object, 0)));
            kernel.allow_access(&addresses, self.addressing(first))?;
        }
        for (index, argument) in self.dispatch.arguments.iter().enumerate() {
            match *argument {
                Argument::Value(ref bytes) => kernel.set_bytes(index, bytes)?,
                Argument::Struct { ref bytes, ref pointers } => {
                    let mut bytes = bytes.clone();
                    for &Pointer { at, object, offset } in pointers {
                        let address = self.address(object, offset) as u64;
                        bytes[at..][..Pointer::SIZE].copy_from_slice(&address.to_ne_bytes());
                    }
                    kernel.set_bytes(index, &bytes)?;
                }
                // If more is refused, it was a null buffer.
                Argument::Size(size) => kernel
                    .set_size(index, size.saturating_mul(local_scale))
                    .or_else(|_| kernel.set_size(index, size))?,
                Argument::Memory { object, offset } if self.dispatch.objects[object].form == Form::Svm => {
                    kernel.set_pointer(index, self.address(object, offset), self.addressing(object))?;
                }
                Argument::Memory { object, .. } => kernel.set_handle(index, self.objects[object].handle)?,
                Argument::Sampler(kind) => {
                    let created = sampler::create_sampler(
                        self.device.context.0,
                        kind.normalized.into(),
                        kind.addressing,
                        kind.filter,
                    );
                    let handle = created.or_problem("creating a sampler")?;
                    self.owned.borrow_mut().push(Owned(handle, sampler::release_sampler));
                    kernel.set_handle(index, handle)?;
                }
            }
        }
        Ok(())
    }

    /// Puts the inputs back, for a kernel that will change the objects that are `written`; `None` for any.
    pub(crate) fn restore(&self, written: Option<&[bool]>) -> Result<(), Problem> {
        let dirty = self.dirty.replace(written.map_or_else(|| vec![true; self.inputs.len()], <[bool]>::to_vec));
        let mut objects = (0..self.inputs.len()).filter(|&object| dirty[object]);
        objects.try_for_each(|object| self.put_back(object)).or_problem("writing the inputs")?;
        self.cache_control.iter().try_for_each(CacheControl::settle)
    }

    /// A copy within a GPU is a hundred times as quick as one from the host.
    fn put_back(&self, object: usize) -> Result<(), i32> {
        let (origin, input) = (&mut self.origins.borrow_mut()[object], &self.inputs[object]);
        match origin {
            Origin::Unwritten => *origin = Origin::WrittenOnce,
            Origin::WrittenOnce => {
                let bytes: u64 = self.inputs.iter().map(|input| input.len() as u64).sum();
                let has_room = self.device.number(cl::DEVICE_GLOBAL_MEM_SIZE).is_some_and(|memory| bytes < memory / 4);
                let is_buffer = matches!(self.dispatch.objects[object].form, Form::Buffer { .. });
                let copy =
                    (has_room && is_buffer && !self.device.is_cpu()).then(|| self.device.resident_buffer(input).ok());
                *origin = copy.flatten().map_or(Origin::Host, Origin::Device);
            }
            Origin::Host | Origin::Device(_) => {}
        }
        // A driver may find that it has no room only when the copy is first used.
        if let Origin::Device(copy) = origin {
            match self.transfer(object, Transfer::Copy(copy)) {
                Ok(()) => return Ok(()),
                Err(_) => *origin = Origin::Host,
            }
        }
        self.transfer(object, Transfer::Write(input))
    }

    /// Whether the device's caches are emptied before each run.
    pub fn has_cold_caches(&self) -> bool {
        self.cache_control.as_ref().is_some_and(CacheControl::is_cold)
    }

    /// What every object holds.
    pub(crate) fn outputs(&self) -> Result<Vec<Vec<u8>>, Problem> {
        let mut outputs = Vec::from_iter(self.inputs.iter().map(|input| vec![0; input.len()]));
        self.read_into(&mut outputs).map(|()| outputs)
    }

    /// As [`ReplayBuffers::outputs`], into memory of the inputs' sizes.
    pub(crate) fn read_into(&self, outputs: &mut [Vec<u8>]) -> Result<(), Problem> {
        let read = |(object, output): (usize, &mut Vec<u8>)| self.transfer(object, Transfer::Read(0, output));
        outputs.iter_mut().enumerate().try_for_each(read).or_problem("reading the outputs")?;
        self.dirty.replace(outputs.iter().zip(self.inputs).map(|(output, input)| output != input).collect());
        Ok(())
    }

    /// Which objects were found changed by the last reading of them, or may have been since.
    pub(crate) fn changed(&self) -> Vec<bool> {
        self.dirty.borrow().clone()
    }

    fn read(&self, object: usize) -> Result<Vec<u8>, Problem> {
        let mut bytes = vec![0; self.inputs[object].len()];
        self.transfer(object, Transfer::Read(0, &mut bytes)).or_problem("reading the outputs").map(|()| bytes)
    }

    /// The objects that do not hold what is `expected`, with what they do hold. `is_changed` says which of those
    /// expectations differ from the inputs.
    pub(crate) fn deviations(
        &self,
        expected: &[Vec<u8>],
        is_changed: &[bool],
    ) -> Result<Vec<(usize, Vec<u8>)>, Problem> {
        let (mut deviations, mut piece, mut dirty) = (Vec::new(), Vec::new(), is_changed.to_vec());
        for (object, expected) in expected.iter().enumerate() {
            let is_image = matches!(self.dispatch.objects[object].form, Form::Image(_));
            let size = if is_image { expected.len().max(1) } else { PIECE };
            for (index, expected) in expected.chunks(size).enumerate() {
                piece.resize(expected.len(), 0);
                self.transfer(object, Transfer::Read(index * size, &mut piece)).or_problem("reading the outputs")?;
                if piece != expected {
                    deviations.push((object, self.read(object)?));
                    dirty[object] = true;
                    break;
                }
            }
        }
        self.dirty.replace(dirty);
        Ok(deviations)
    }

    fn transfer(&self, object: usize, transfer: Transfer<'_>) -> Result<(), i32> {
        use command_queue::*;
        let (queue, Placed { holder, offset, .. }) = (self.device.queue.0, &self.objects[object]);
        let (Memory { form, .. }, size) = (self.dispatch.objects[object], self.inputs[object].len());
        let (origin, region) =
            ([0; 3], if let Form::Image(image) = form { image.region.map(|n| n as usize) } else { [0; 3] });
        turns::take();
        // SAFETY: each call is waited for, and the bytes lie within the object as it was captured.
        let done = unsafe {
            match (form, transfer) {
                _ if size == 0 => return Ok(()),
                (_, Transfer::Copy(copy)) => {
                    enqueue_copy_buffer(queue, copy.memory.0, *holder, 0, *offset, size, 0, null())
                }
                (Form::Buffer { .. }, Transfer::Write(bytes)) => {
                    enqueue_write_buffer(queue, *holder, 1, *offset, size, bytes.as_ptr().cast(), 0, null())
                }
                (Form::Buffer { .. }, Transfer::Read(from, bytes)) => enqueue_read_buffer(
                    queue,
                    *holder,
                    1,
                    offset + from,
                    bytes.len(),
                    bytes.as_mut_ptr().cast(),
                    0,
                    null(),
                ),
                (Form::Svm, Transfer::Write(bytes)) => {
                    self.addressing(object).copy(*holder, bytes.as_ptr().cast_mut().cast(), size)
                }
                (Form::Svm, Transfer::Read(from, bytes)) => {
                    let source = holder.wrapping_byte_add(from);
                    self.addressing(object).copy(bytes.as_mut_ptr().cast(), source, bytes.len())
                }
                (Form::Image(_), Transfer::Write(bytes)) => enqueue_write_image(
                    queue,
                    *holder,
                    1,
                    origin.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    bytes.as_ptr().cast_mut().cast(),
                    0,
                    null(),
                ),
                (Form::Image(_), Transfer::Read(_, bytes)) => enqueue_read_image(
                    queue,
                    *holder,
                    1,
                    origin.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    bytes.as_mut_ptr().cast(),
                    0,
                    null(),
                ),
            }
        };
        // A blocking write may return before the device has the data, which would then be timed with the kernel.
        let done = Owned(done?, event::release_event);
        event::wait_for_events(&[done.0])
    }
}
