//! Follows kernels' arguments, which no query returns, and the objects that they may stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, cl, param};
use clscope_format::capture::{Foreign, Sampler};

use super::allocations::Allocations;
use super::choice::Identity;
use super::state;
use crate::call::Call;
use crate::process::lock;
use crate::{extensions, memory, os};

/// The names under which a kernel is given a list of pointers. The last is `CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT`, which
/// older headers lack.
const POINTER_LISTS: [u32; 4] =
    [cl::KERNEL_EXEC_INFO_SVM_PTRS, cl::KERNEL_EXEC_INFO_SVM_PTRS_ARM, cl::KERNEL_EXEC_INFO_USM_PTRS_INTEL, 0x5002];

#[derive(Default)]
pub struct Objects {
    pub kernels: BTreeMap<u64, Kernel>,
    /// A hash of each program's latest build.
    pub builds: BTreeMap<u64, u64>,
    memory: BTreeMap<u64, Alive>,
    created: u64,
    samplers: BTreeMap<u64, Sampler>,
    queues: BTreeSet<u64>,
    pub allocations: Allocations,
    /// From the lowest handle that any memory object or sampler has had, to the highest.
    handle_span: Option<RangeInclusive<u64>>,
}

struct Alive {
    references: u64,
    /// A serial number, which tells the object from an earlier object with the same handle.
    birth: u64,
}

#[derive(Clone, Default)]
pub struct Kernel {
    pub identity: Option<Identity>,
    pub arguments: BTreeMap<u64, Given>,
    /// Whether the kernel has been told of shared virtual memory that no argument names.
    pub follows_pointers: bool,
}

#[derive(Clone)]
pub enum Given {
    Value(Vec<u8>),
    Size(u64),
    Memory { handle: u64, birth: u64 },
    Sampler(Sampler),
    Pointer(u64),
    Foreign(Foreign),
    Queue,
}

#[inline(always)]
pub fn sets_argument(function: Function) -> bool {
    matches!(
        function,
        clSetKernelArg
            | clSetKernelArgSVMPointer
            | clSetKernelArgSVMPointerARM
            | clSetKernelArgMemPointerINTEL
            | clSetKernelArgDevicePointerEXT
            | clSetKernelExecInfo
            | clSetKernelExecInfoARM
    )
}

pub fn follow(call: &Call<'_>) {
    let (spec, first) = (call.function.spec(), call.args.first().copied().unwrap_or(0));
    let frees = matches!(call.function, clEnqueueSVMFree | clEnqueueSVMFreeARM);
    if !call.succeeded() || matches!(spec.role, Role::Enqueue(_) | Role::Wait) && !frees {
        return;
    }
    let sampler = (spec.returns == Returns::Handle(Object::Sampler)).then(|| describe_sampler(call)).flatten();
    let objects = &mut *lock(&state().objects);
    match call.function {
        function if sets_argument(function) => _ = objects.set_argument(call),
        clCreateKernel => _ = objects.kernels.insert(call.returned, Kernel::default()),
        clCloneKernel => {
            _ = objects.kernels.insert(call.returned, objects.kernels.get(&first).cloned().unwrap_or_default())
        }
        clCreateKernelsInProgram => {
            let created = call.items(param::clCreateKernelsInProgram::kernels);
            objects.kernels.extend(created.map(|kernel| (kernel, Kernel::default())));
        }
        clBuildProgram | clCompileProgram => _ = objects.builds.remove(&first),
        clRetainMemObject => _ = objects.memory.entry(first).and_modify(|alive| alive.references += 1),
        clReleaseMemObject => objects.release_memory(first),
        function if spec.role == Role::Lifetime && spec.returns == Returns::Handle(Object::Address) => {
            if let Some(size) = function.position("size").filter(|_| call.returned != 0) {
                objects.allocations.add(function, call.returned, call.args[size]);
            }
        }
        clSVMFree | clSVMFreeARM | clMemFreeINTEL | clMemBlockingFreeINTEL => {
            objects.allocations.remove(call.args[param::clSVMFree::svm_pointer]);
        }
        clSVMFreeWithPropertiesKHR => objects.allocations.remove(call.args[param::clSVMFreeWithPropertiesKHR::ptr]),
        _ if frees => {
            call.items(param::clEnqueueSVMFree::svm_pointers).for_each(|pointer| objects.allocations.remove(pointer));
        }
        _ => {
            if let Returns::Handle(object) = spec.returns {
                objects.create(object, call.returned, sampler);
            }
        }
    }
}

fn describe_sampler(call: &Call<'_>) -> Option<Sampler> {
    let ask = |name| call.created()?.info::<u32>(name).ok();
    Some(Sampler {
        normalized: ask(cl::SAMPLER_NORMALIZED_COORDS)? != 0,
        addressing: ask(cl::SAMPLER_ADDRESSING_MODE)?,
        filter: ask(cl::SAMPLER_FILTER_MODE)?,
    })
}

impl Objects {
    pub fn is_alive(&self, handle: u64, birth: u64) -> bool {
        self.memory.get(&handle).is_some_and(|alive| alive.birth == birth)
    }

    fn create(&mut self, object: Object, handle: u64, sampler: Option<Sampler>) {
        // The handle may have been another kind of object's.
        self.samplers.remove(&handle);
        self.queues.remove(&handle);
        self.builds.remove(&handle);
        self.samplers.extend(sampler.map(|sampler| (handle, sampler)));
        self.created += 1;
        if matches!(object, Object::Memory | Object::Sampler) {
            let (lowest, highest) = self.handle_span.take().map_or((handle, handle), RangeInclusive::into_inner);
            self.handle_span = Some(lowest.min(handle)..=highest.max(handle));
        }
        match object {
            Object::Memory => _ = self.memory.insert(handle, Alive { references: 1, birth: self.created }),
            Object::Queue => _ = self.queues.insert(handle),
            _ => {}
        }
    }

    fn release_memory(&mut self, handle: u64) {
        match self.memory.get_mut(&handle) {
            Some(alive) if alive.references > 1 => alive.references -= 1,
            _ => _ = self.memory.remove(&handle),
        }
    }

    fn set_argument(&mut self, call: &Call<'_>) -> Option<()> {
        use param::clSetKernelArg::{arg_index, arg_size, arg_value, kernel};
        let pointer = call.args[param::clSetKernelArgSVMPointer::arg_value];
        let given = match call.function {
            clSetKernelExecInfo | clSetKernelExecInfoARM => {
                let lists_pointers = POINTER_LISTS.contains(&(call.args[arg_index] as u32));
                self.kernels.get_mut(&call.args[kernel])?.follows_pointers |= lists_pointers && call.args[arg_size] > 0;
                return None;
            }
            clSetKernelArg if call.args[arg_value] == 0 => Given::Size(call.args[arg_size]),
            clSetKernelArg => {
                // SAFETY: the pointer is the call's.
                let value = unsafe { memory::bytes(call.args[arg_value], call.args[arg_size] as usize) }?;
                self.classify(value, call.args[kernel])
            }
            _ if pointer == 0 => Given::Size(size_of::<usize>() as u64),
            clSetKernelArgSVMPointer | clSetKernelArgMemPointerINTEL => Given::Pointer(pointer),
            _ => Given::Foreign(Foreign::Pointer),
        };
        self.kernels.get_mut(&call.args[kernel])?.arguments.insert(call.args[arg_index], given);
        Some(())
    }

    /// What a kernel argument's value stands for. Arguments have no types, so a value that equals a live handle is
    /// taken for it.
    fn classify(&self, value: &[u8], kernel: u64) -> Given {
        let as_object = |handle| {
            let memory = self.memory.get(&handle).map(|alive| Given::Memory { handle, birth: alive.birth });
            let sampler = || self.samplers.get(&handle).copied().map(Given::Sampler);
            let queue = || self.queues.contains(&handle).then_some(Given::Queue);
            let unseen = || self.is_unseen_object(handle, kernel).then_some(Given::Foreign(Foreign::Object));
            memory.or_else(sampler).or_else(queue).or_else(unseen)
        };
        let handle = value.try_into().ok().map(|bytes| usize::from_ne_bytes(bytes) as u64);
        handle.and_then(as_object).unwrap_or_else(|| Given::Value(value.to_vec()))
    }

    /// Whether a word that is no known handle is a handle all the same, which a replay would follow into nothing. Each of a
    /// driver's objects starts with the address of its dispatch table.
    fn is_unseen_object(&self, word: u64, kernel: u64) -> bool {
        const WIDTH: usize = size_of::<usize>();
        // Valgrind reports a probe of a wild address, so plain numbers are probed only where there is cause. On Windows
        // the agent may have come in after some objects were made.
        let is_suspect = || {
            cfg!(windows)
                || self.handle_span.as_ref().is_some_and(|span| span.contains(&word))
                || extensions::any_unhooked()
        };
        let may_be_address = (1 << 16..1 << 56).contains(&word) && word.is_multiple_of(WIDTH as u64);
        if !(may_be_address && is_suspect() && os::page_is_readable(word as usize)) {
            return false;
        }
        // SAFETY: the driver has just accepted the kernel, and the word is aligned, in a page that can be read.
        unsafe { memory::item(word, 0, WIDTH) == memory::item(kernel, 0, WIDTH) }
    }
}
