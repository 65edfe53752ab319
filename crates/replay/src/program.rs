//! Builds programs from their recipes, and launches their kernels.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::time::Instant;

use cl3::info_type::InfoType;
use cl3::{command_queue, event, kernel, program};
use clscope_format::api::cl;
use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_model::capture::{Recipe, Step};

use crate::device::{Buffer, Handle, OrProblem, Owned, sizes};
use crate::pointers::Addressing;
use crate::sources::Mirror;
use crate::{Parameter, ReplayDevice, turns};

/// The shortest time that is believed. Some drivers make up their times: rusticl 22 gives every command one nanosecond.
const SHORTEST_NS: u64 = 10;
const LOG_LINES_SHOWN: usize = 12;

pub struct Program<'a> {
    device: &'a ReplayDevice,
    handle: Owned,
}

pub struct Kernel<'a> {
    device: &'a ReplayDevice,
    handle: Owned,
}

/// The text up to its first zero byte, as a C string.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

impl ReplayDevice {
    /// Builds source that includes no file.
    pub fn build_text(&self, source: &str, options: &str) -> Result<Program<'_>, Problem> {
        let step = Step::Source { text: source.into(), headers: Vec::new() };
        self.build(&Recipe { id: String::new(), options: options.to_owned(), step })
    }

    /// Builds a recipe that includes no file.
    pub fn build(&self, recipe: &Recipe) -> Result<Program<'_>, Problem> {
        self.make(recipe, None, false)
    }

    pub(crate) fn make(
        &self,
        recipe: &Recipe,
        mirror: Option<&Mirror>,
        is_linked: bool,
    ) -> Result<Program<'_>, Problem> {
        turns::give_up();
        let (context, devices) = (self.context.0, &[self.id]);
        let own = |created: Result<Handle, i32>| {
            let handle = Owned(created.or_problem("creating a program")?, program::release_program);
            Ok::<_, Problem>(Program { device: self, handle })
        };
        let from_source = |text: &str| own(program::create_program_with_source(context, &[text]));
        let mirror = mirror.filter(|_| recipe.source().is_some() || matches!(recipe.step, Step::Link(_)));
        let options = mirror.filter(|_| recipe.source().is_some()).map(|mirror| mirror.options(&recipe.options));
        let options = c_string(options.as_ref().unwrap_or(&recipe.options));

        let (made, headers) = match &recipe.step {
            Step::Source { text, headers } => (from_source(text)?, &headers[..]),
            Step::Il(il) => (own(program::create_program_with_il(context, &il.0))?, &[][..]),
            Step::Binaries(binaries) => {
                // SAFETY: the device is the context's.
                let load = |binary: &[u8]| unsafe { program::create_program_with_binary(context, devices, &[binary]) };
                let loaded = binaries.iter().map(|binary| load(&binary.0));
                let made = own(loaded.reduce(Result::or).unwrap_or(Err(cl::INVALID_VALUE)))?;
                if is_linked {
                    return Ok(made);
                }
                (made, &[][..])
            }
            Step::Link(inputs) => {
                let inputs =
                    inputs.iter().map(|input| self.make(input, mirror, true)).collect::<Result<Vec<_>, _>>()?;
                let handles: Vec<_> = inputs.iter().map(|input| input.handle.0).collect();
                let linked = match handles[..] {
                    [] => Err(cl::INVALID_VALUE),
                    // SAFETY: the programs are the context's.
                    _ => unsafe { program::link_program(context, devices, &options, &handles, None, null_mut()) },
                };
                return own(Ok(linked.or_problem("linking")?));
            }
        };
        let built = if is_linked {
            let programs = headers.iter().map(|(_, text)| from_source(text)).collect::<Result<Vec<_>, _>>()?;
            let handles: Vec<_> = programs.iter().map(|header| header.handle.0).collect();
            let names: Vec<_> = headers.iter().map(|(name, _)| c_string(name)).collect();
            let names: Vec<&CStr> = names.iter().map(CString::as_c_str).collect();
            program::compile_program(made.handle.0, devices, &options, &handles, &names, None, null_mut())
        } else {
            program::build_program(made.handle.0, devices, &options, None, null_mut())
        };
        built.or_problem("building the kernel").map_err(|problem| made.build_failure(problem))?;
        log::debug!("has built a program");
        Ok(made)
    }
}

impl<'a> Program<'a> {
    pub fn log(&self) -> String {
        let log = program::get_program_build_data(self.handle.0, self.device.id, cl::PROGRAM_BUILD_LOG);
        String::from_utf8_lossy(&log.unwrap_or_default()).trim_end_matches('\0').to_owned()
    }

    fn build_failure(&self, failure: Problem) -> Problem {
        let log = self.log();
        let lines = || log.lines().filter(|line| !line.trim().is_empty());
        let first_error = lines().position(|line| line.contains("error")).unwrap_or(0);
        Problem::error(Code::BuildFailed, failure.message, "Mend what the compiler objects to.").with_evidence(
            lines().skip(first_error).take(LOG_LINES_SHOWN).map(|line| clscope_model::clipped(line, 300)),
        )
    }

    pub fn binary(&self) -> Result<Vec<u8>, Problem> {
        match program::get_program_info(self.handle.0, cl::PROGRAM_BINARIES) {
            Ok(InfoType::VecVecUchar(mut binaries)) => Ok(binaries.pop().unwrap_or_default()),
            other => other.map(|_| Vec::new()).or_problem("reading the program's binary"),
        }
    }

    pub fn kernel_names(&self) -> Vec<String> {
        let names = program::get_program_info(self.handle.0, program::CL_PROGRAM_KERNEL_NAMES).map(String::from);
        names.unwrap_or_default().split(';').filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel<'a>, Problem> {
        let handle =
            kernel::create_kernel(self.handle.0, &c_string(name)).or_problem(&format!("looking for {name}"))?;
        Ok(Kernel { device: self.device, handle: Owned(handle, kernel::release_kernel) })
    }
}

impl Kernel<'_> {
    pub fn set_bytes(&self, index: usize, value: &[u8]) -> Result<(), Problem> {
        // SAFETY: the value is as long as said. If it is a handle, this process exists to bear the consequences.
        let set = unsafe { kernel::set_kernel_arg(self.handle.0, index as u32, value.len(), value.as_ptr().cast()) };
        set.or_problem(&format!("setting argument {index}"))
    }

    pub fn set_buffer(&self, index: usize, buffer: &Buffer) -> Result<(), Problem> {
        self.set_handle(index, buffer.memory.0)
    }

    pub(crate) fn set_handle(&self, index: usize, handle: Handle) -> Result<(), Problem> {
        self.set_bytes(index, &(handle as usize).to_ne_bytes())
    }

    pub(crate) fn set_size(&self, index: usize, size: u64) -> Result<(), Problem> {
        // SAFETY: there is no value to read.
        let set = unsafe { kernel::set_kernel_arg(self.handle.0, index as u32, size as usize, null()) };
        set.or_problem(&format!("setting argument {index}"))
    }

    pub(crate) fn set_pointer(&self, index: usize, pointer: Handle, how: Addressing<'_>) -> Result<(), Problem> {
        how.set_argument(self.handle.0, index as u32, pointer).or_problem(&format!("setting argument {index}"))
    }

    pub(crate) fn allow_access(&self, addresses: &[Handle], how: Addressing<'_>) -> Result<(), Problem> {
        how.allow_access(self.handle.0, addresses).or_problem("telling the kernel of its memory")
    }

    /// The answer to a `cl_kernel_info`, empty if there is none.
    pub fn bytes(&self, question: u32) -> Vec<u8> {
        kernel::get_kernel_data(self.handle.0, question).unwrap_or_default()
    }

    /// The numbers in the answer to a `cl_kernel_work_group_info`.
    pub fn work_group_info(&self, question: u32) -> Vec<u64> {
        sizes(&kernel::get_kernel_work_group_data(self.handle.0, self.device.id, question).unwrap_or_default())
    }

    /// The sub-group size in a group of 64, if the driver says.
    pub fn sub_group_size(&self) -> Option<u64> {
        let (group, question) = (64_usize, cl::KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE);
        let input = (&raw const group).cast();
        let answer =
            kernel::get_kernel_sub_group_info(self.handle.0, self.device.id, question, size_of::<usize>(), input);
        answer.ok().map(|size| size.to_size() as u64)
    }

    /// A parameter, if the driver kept it.
    pub(crate) fn parameter(&self, index: usize) -> Option<Parameter> {
        let ask = |question| kernel::get_kernel_arg_info(self.handle.0, index as u32, question).ok();
        Some(Parameter {
            name: ask(kernel::CL_KERNEL_ARG_NAME)?.into(),
            type_name: ask(kernel::CL_KERNEL_ARG_TYPE_NAME)?.into(),
            is_constant: u64::from(ask(kernel::CL_KERNEL_ARG_TYPE_QUALIFIER)?)
                & u64::from(kernel::CL_KERNEL_ARG_TYPE_CONST)
                != 0,
        })
    }

    /// The group size that the kernel requires, in so many dimensions.
    pub fn required_size(&self, dimensions: usize) -> Option<Vec<u64>> {
        let required = self.work_group_info(kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
        required.get(..dimensions).filter(|required| !required.contains(&0)).map(<[u64]>::to_vec)
    }

    /// Enqueues one work-item. `cl3`'s own function always asks for an event, which is the cost to be measured.
    pub(crate) fn enqueue_one_item(&self, event: Option<&mut Handle>) -> Result<(), i32> {
        let (runtime, event) = (
            cl3::load_library().as_ref().map_err(|_| cl::PLATFORM_NOT_FOUND_KHR)?,
            event.map_or(null_mut(), std::ptr::from_mut),
        );
        // Without a local size, a launch takes NVIDIA's driver twice as long.
        match runtime.clEnqueueNDRangeKernel(self.device.queue.0, self.handle.0, 1, null(), &1, &1, 0, null(), event) {
            Some(cl::SUCCESS) => Ok(()),
            status => Err(status.unwrap_or(cl::PLATFORM_NOT_FOUND_KHR)),
        }
    }

    /// Launches the kernel, waits for it, and returns when it ran, by the device's clock.
    pub fn launch(&self, offset: [u64; 3], global: &[u64], local: Option<&[u64]>) -> Result<Range<u64>, i32> {
        let words = |sizes: &[u64]| sizes.iter().map(|&size| size as usize).collect::<Vec<_>>();
        let (dimensions, global, local) = (global.len(), words(global), local.map(words));
        if dimensions > 3 || local.as_ref().is_some_and(|local| local.len() != dimensions) {
            return Err(cl::INVALID_WORK_DIMENSION);
        }
        let offset = (offset != [0; 3]).then(|| words(&offset));
        let list = |sizes: &Option<Vec<usize>>| sizes.as_ref().map_or(null(), |sizes| sizes.as_ptr());
        turns::take();
        let began = Instant::now();
        // SAFETY: each list has a size for every dimension. What the kernel does is this process's risk.
        let launched = unsafe {
            let (queue, kernel) = (self.device.queue.0, self.handle.0);
            command_queue::enqueue_nd_range_kernel(
                queue,
                kernel,
                dimensions as u32,
                list(&offset),
                global.as_ptr(),
                list(&local),
                0,
                null(),
            )
        };
        let launched = Owned(launched?, event::release_event);
        event::wait_for_events(&[launched.0])?;
        let time = |question| event::get_event_profiling_info(launched.0, question).map(u64::from);
        let span = time(cl::PROFILING_COMMAND_START).and_then(|start| Ok(start..time(cl::PROFILING_COMMAND_END)?));
        Ok(span.ok().filter(|span| span.end.saturating_sub(span.start) >= SHORTEST_NS).unwrap_or_else(|| {
            self.device.is_timed_by_host.set(true);
            0..began.elapsed().as_nanos() as u64
        }))
    }
}
