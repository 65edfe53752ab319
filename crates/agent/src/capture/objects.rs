//! Follows kernels' arguments, which no query returns, and the objects that they may stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use clscope_format::api::Function::{self, *};
use clscope_format::api::{Object, Returns, Role, cl, param};
use clscope_format::capture::Sampler;

use super::choice::Identity;
use super::state;
use crate::call::Call;
use crate::memory;
use crate::process::lock;

#[derive(Default)]
pub struct Objects {
    pub kernels: BTreeMap<u64, Kernel>,
    /// A hash of each program's latest build.
    pub builds: BTreeMap<u64, u64>,
    memory: BTreeMap<u64, Alive>,
    created: u64,
    samplers: BTreeMap<u64, Sampler>,
    queues: BTreeSet<u64>,
    /// Each allocation's size, by its address.
    svm: BTreeMap<u64, u64>,
}

struct Alive {
    references: u64,
    /// Tells it from an earlier object with the same handle.
    birth: u64,
}

#[derive(Clone, Default)]
pub struct Kernel {
    pub identity: Option<Identity>,
    pub arguments: BTreeMap<u64, Given>,
    /// It has been told of shared virtual memory that no argument names.
    pub follows_pointers: bool,
}

#[derive(Clone)]
pub enum Given {
    Value(Vec<u8>),
    Size(u64),
    Memory { handle: u64, birth: u64 },
    Sampler(Sampler),
    SvmPointer(u64),
    ForeignPointer,
    Queue,
}

#[inline(always)]
pub fn sets_argument(function: Function) -> bool {
    matches!(
        function,
        clSetKernelArg
            | clSetKernelArgSVMPointer
            | clSetKernelArgMemPointerINTEL
            | clSetKernelArgDevicePointerEXT
            | clSetKernelExecInfo
    )
}

pub fn follow(call: &Call<'_>) {
    let (spec, first) = (call.function.spec(), call.args.first().copied().unwrap_or(0));
    if !call.succeeded() || matches!(spec.role, Role::Enqueue(_) | Role::Wait) && call.function != clEnqueueSVMFree {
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
        clSVMAlloc if call.returned != 0 => _ = objects.svm.insert(call.returned, call.args[param::clSVMAlloc::size]),
        clSVMFree => _ = objects.svm.remove(&call.args[param::clSVMFree::svm_pointer]),
        clEnqueueSVMFree => {
            call.items(param::clEnqueueSVMFree::svm_pointers).for_each(|pointer| _ = objects.svm.remove(&pointer));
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

    /// In order.
    pub fn svm_ranges(&self) -> Vec<Range<u64>> {
        self.svm.iter().map(|(&start, &size)| start..start.saturating_add(size)).collect()
    }

    fn create(&mut self, object: Object, handle: u64, sampler: Option<Sampler>) {
        // The handle may have been another kind of object's.
        self.samplers.remove(&handle);
        self.queues.remove(&handle);
        self.builds.remove(&handle);
        self.samplers.extend(sampler.map(|sampler| (handle, sampler)));
        self.created += 1;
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
            clSetKernelExecInfo => {
                let lists_pointers = call.args[arg_index] == cl::KERNEL_EXEC_INFO_SVM_PTRS.into();
                self.kernels.get_mut(&call.args[kernel])?.follows_pointers |= lists_pointers && call.args[arg_size] > 0;
                return None;
            }
            clSetKernelArg if call.args[arg_value] == 0 => Given::Size(call.args[arg_size]),
            clSetKernelArg => {
                // SAFETY: the pointer is the call's.
                self.classify(unsafe { memory::bytes(call.args[arg_value], call.args[arg_size] as usize) }?)
            }
            _ if pointer == 0 => Given::Size(size_of::<usize>() as u64),
            clSetKernelArgSVMPointer => Given::SvmPointer(pointer),
            _ => Given::ForeignPointer,
        };
        self.kernels.get_mut(&call.args[kernel])?.arguments.insert(call.args[arg_index], given);
        Some(())
    }

    /// Arguments have no types, so a value that equals a live handle is taken for it.
    fn classify(&self, value: &[u8]) -> Given {
        let as_object = |handle| {
            let memory = self.memory.get(&handle).map(|alive| Given::Memory { handle, birth: alive.birth });
            let sampler = || self.samplers.get(&handle).copied().map(Given::Sampler);
            memory.or_else(sampler).or_else(|| self.queues.contains(&handle).then_some(Given::Queue))
        };
        let handle = value.try_into().ok().map(|bytes| usize::from_ne_bytes(bytes) as u64);
        handle.and_then(as_object).unwrap_or_else(|| Given::Value(value.to_vec()))
    }
}
