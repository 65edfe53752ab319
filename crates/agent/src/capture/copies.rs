//! The commands that bring a launch's memory to the host, ahead of it.

use std::time::Duration;

use clscope_format::api::Function::*;
use clscope_format::api::cl;
use clscope_format::capture::{Form, Memory, Refusal};

use super::{Refused, queue_of};
use crate::call::Call;
use crate::driver::{Driver, check};

type Word = usize;
type Triple = *const [usize; 3];
type CreateBuffer = unsafe extern "system" fn(Word, u64, usize, Word, *mut i32) -> Word;
type Release = unsafe extern "system" fn(Word) -> i32;
/// Each ends with a wait list and the place for its event.
type ReadBuffer = unsafe extern "system" fn(Word, Word, u32, usize, usize, *mut u8, u32, Word, *mut Word) -> i32;
type CopyBuffer = unsafe extern "system" fn(Word, Word, Word, usize, usize, usize, u32, Word, *mut Word) -> i32;
type CopyImage = unsafe extern "system" fn(Word, Word, Word, Triple, Triple, usize, u32, Word, *mut Word) -> i32;
type CopySvm = unsafe extern "system" fn(Word, u32, *mut u8, Word, usize, u32, Word, *mut Word) -> i32;
type ReadImage =
    unsafe extern "system" fn(Word, Word, u32, Triple, Triple, usize, usize, *mut u8, u32, Word, *mut Word) -> i32;

pub struct Copies {
    driver: Driver,
    /// The driver writes to their spare room, so none is dropped before [`Copies::outcome`] is known.
    contents: Vec<(Vec<u8>, usize)>,
    events: Vec<Word>,
}

/// A queue, and the events for a command on it to wait for.
#[derive(Clone, Copy)]
struct After {
    queue: Word,
    count: u32,
    list: Word,
}

pub fn driver_refusal(status: i32) -> Refused {
    (Refusal::Driver, status.unsigned_abs().into())
}

/// The positions of a launch's count of events to wait for, and of their list.
fn wait_params(call: &Call<'_>) -> (usize, usize) {
    let list = call.function.spec().wait_list.unwrap_or(1);
    (list - 1, list)
}

impl Copies {
    pub fn new(driver: Driver) -> Self {
        Self { driver, contents: Vec::new(), events: Vec::new() }
    }

    pub fn bytes(&self) -> u64 {
        self.contents.iter().map(|&(_, size)| size as u64).sum()
    }

    /// The copy waits for whatever the launch does.
    pub fn enqueue(&mut self, launch: &Call<'_>, (handle, memory): (u64, &Memory)) -> Result<(), Refused> {
        let (size, mut room) = (memory.size as usize, Vec::new());
        room.try_reserve_exact(size).map_err(|_| (Refusal::HostMemory, memory.size))?;
        let (target, (count, list)) = (room.as_mut_ptr(), wait_params(launch));
        self.contents.push((room, size));
        let after = After {
            queue: queue_of(launch) as Word,
            count: launch.args[count] as u32,
            list: launch.args[list] as Word,
        };
        // SAFETY: the handles are alive, the wait list is the call's, and `target` has the room and is kept.
        unsafe {
            match size {
                0 => Ok(()),
                _ if memory.flags & (cl::MEM_HOST_NO_ACCESS | cl::MEM_HOST_WRITE_ONLY) != 0 => {
                    self.read_by_way_of_buffer(after, handle as Word, memory, target)
                }
                _ => self.read(after, handle as Word, memory.form, size, target),
            }
        }
        .map_err(driver_refusal)
    }

    unsafe fn read(&mut self, after: After, handle: Word, form: Form, size: usize, target: *mut u8) -> Result<(), i32> {
        let (driver, After { queue, count, list }, mut event) = (self.driver, after, 0);
        // SAFETY: the functions have these types, and the caller vouches for the rest.
        check(unsafe {
            match form {
                Form::Buffer { .. } => driver.function::<ReadBuffer>(clEnqueueReadBuffer)?(
                    queue, handle, 0, 0, size, target, count, list, &mut event,
                ),
                Form::Svm => driver.function::<CopySvm>(clEnqueueSVMMemcpy)?(
                    queue, 0, target, handle, size, count, list, &mut event,
                ),
                Form::Image(image) => {
                    let (read, region) =
                        (driver.function::<ReadImage>(clEnqueueReadImage)?, image.region.map(|n| n as usize));
                    read(queue, handle, 0, &[0; 3], &region, 0, 0, target, count, list, &mut event)
                }
            }
        })?;
        self.events.push(event);
        Ok(())
    }

    /// For an object that the host may not read.
    unsafe fn read_by_way_of_buffer(
        &mut self,
        after: After,
        handle: Word,
        memory: &Memory,
        target: *mut u8,
    ) -> Result<(), i32> {
        let (driver, After { queue, count, list }, size) = (self.driver, after, memory.size as usize);
        let (context, mut status, mut copied) =
            (driver.query(clGetCommandQueueInfo, queue as u64, cl::QUEUE_CONTEXT)?, 0, 0);
        // SAFETY: as in `read`. The driver keeps the buffer until the commands that use it have finished.
        unsafe {
            let (copy_buffer, copy_image, release) = (
                driver.function::<CopyBuffer>(clEnqueueCopyBuffer)?,
                driver.function::<CopyImage>(clEnqueueCopyImageToBuffer)?,
                driver.function::<Release>(clReleaseMemObject)?,
            );
            let buffer =
                driver.function::<CreateBuffer>(clCreateBuffer)?(context, cl::MEM_READ_WRITE, size, 0, &mut status);
            check(status)?;
            let read = check(match memory.form {
                Form::Image(image) => copy_image(
                    queue,
                    handle,
                    buffer,
                    &[0; 3],
                    &image.region.map(|n| n as usize),
                    0,
                    count,
                    list,
                    &mut copied,
                ),
                _ => copy_buffer(queue, handle, buffer, 0, 0, size, count, list, &mut copied),
            })
            .and_then(|()| {
                self.events.push(copied);
                let after = After { queue, count: 1, list: &raw const copied as Word };
                self.read(after, buffer, Form::Buffer { family: 0, origin: 0 }, size, target)
            });
            release(buffer);
            read
        }
    }

    /// Has a launch on an out-of-order queue wait for the copies. The list returned must outlive the call.
    pub fn order_before(&self, launch: &mut Call<'_>) -> Vec<Word> {
        let properties = self.driver.query::<u64>(clGetCommandQueueInfo, queue_of(launch), cl::QUEUE_PROPERTIES);
        if self.events.is_empty() || properties.is_ok_and(|bits| bits & cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0) {
            return Vec::new();
        }
        let (count, list) = wait_params(launch);
        let own = launch.handles(list, launch.args[count]).map(|event| event as Word);
        let events: Vec<_> = own.chain(self.events.iter().copied()).collect();
        (launch.forwarded[count], launch.forwarded[list]) = (events.len() as u64, events.as_ptr() as u64);
        events
    }

    /// How long the device took over them, once the driver has finished with them all.
    pub fn outcome(&self) -> Option<Result<Duration, Refused>> {
        let mut outcome = Ok(Duration::ZERO);
        for event in self.events.iter().rev().map(|&event| event as u64) {
            let time = |name| self.driver.query::<u64>(clGetEventProfilingInfo, event, name).unwrap_or(0);
            match self.driver.query::<i32>(clGetEventInfo, event, cl::EVENT_COMMAND_EXECUTION_STATUS).ok()? {
                1.. => return None,
                cl::COMPLETE => {
                    let ns = time(cl::PROFILING_COMMAND_END).saturating_sub(time(cl::PROFILING_COMMAND_START));
                    outcome = outcome.map(|sum| sum + Duration::from_nanos(ns));
                }
                failure => outcome = Err(driver_refusal(failure)),
            }
        }
        Some(outcome)
    }

    /// For when the outcome is known. Nothing, unless every copy was enqueued and has `succeeded`.
    pub fn into_contents(self, succeeded: bool) -> Vec<Vec<u8>> {
        self.events.iter().for_each(|&event| self.driver.release_event(event as u64));
        let filled = |(mut bytes, size): (Vec<u8>, usize)| {
            // SAFETY: the driver has written that much.
            unsafe { bytes.set_len(size) };
            bytes
        };
        self.contents.into_iter().filter(|_| succeeded).map(filled).collect()
    }
}
