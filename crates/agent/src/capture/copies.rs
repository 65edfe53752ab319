//! The commands that bring a launch's memory to the host, ahead of it.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Acquire};
use std::time::Duration;

use clscope_format::api::Function::*;
use clscope_format::api::{Object, cl};
use clscope_format::capture::{Form, Memory, Refusal};

use super::snapshot::Snapshot;
use super::{Refused, queue_of};
use crate::call::Call;
use crate::driver::{Driver, Live, Retained, check};
use crate::process::keep_for_good;
use crate::thread::Thread;
use crate::timing::{self, Probe, Queue};

type Word = usize;
type Triple = *const [usize; 3];
type CreateBuffer = unsafe extern "system-unwind" fn(Word, u64, usize, Word, *mut i32) -> Word;
type FindFunction = unsafe extern "system-unwind" fn(Word, *const u8) -> Option<CopySvm>;
type Release = unsafe extern "system-unwind" fn(Word) -> i32;
/// The types of the enqueues that make the copies. Each ends with a wait list and the place for its event.
type ReadBuffer = unsafe extern "system-unwind" fn(Word, Word, u32, usize, usize, *mut u8, u32, Word, *mut Word) -> i32;
type CopyBuffer = unsafe extern "system-unwind" fn(Word, Word, Word, usize, usize, usize, u32, Word, *mut Word) -> i32;
type CopyImage = unsafe extern "system-unwind" fn(Word, Word, Word, Triple, Triple, usize, u32, Word, *mut Word) -> i32;
type CopySvm = unsafe extern "system-unwind" fn(Word, u32, *mut u8, Word, usize, u32, Word, *mut Word) -> i32;
type ReadImage = unsafe extern "system-unwind" fn(
    Word,
    Word,
    u32,
    Triple,
    Triple,
    usize,
    usize,
    *mut u8,
    u32,
    Word,
    *mut Word,
) -> i32;

pub struct Copies {
    driver: Driver,
    probe: Probe,
    /// The copies' buffers and sizes. The driver writes to the buffers' spare room. They are freed only by
    /// [`Copies::finish`], and leak if this is dropped.
    contents: ManuallyDrop<Vec<(Vec<u8>, usize)>>,
    events: Vec<Retained>,
    /// Whether every one of the contents has a command that fills it.
    is_whole: bool,
    /// With [`Probe::Callback`], how many of the events are over.
    called_back: Option<&'static AtomicUsize>,
}

/// What a capture's copies brought.
pub struct Copied {
    pub contents: Result<Vec<Vec<u8>>, Refused>,
    /// How long the device took over the copies.
    pub duration: Duration,
    /// From the start of the first to the end of the last, by the device's clock.
    pub ran: Option<Range<u64>>,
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
    pub fn new(launch: &Call<'_>) -> Self {
        let probe = Queue::of(launch.thread, queue_of(launch).handle()).backlog().probe;
        // SAFETY: it is never freed, since a callback may come at any time.
        let called_back = (probe == Probe::Callback).then(|| unsafe { keep_for_good(AtomicUsize::new(0)).as_ref() });
        let (contents, events) = Default::default();
        Self { driver: launch.driver(), probe, contents, events, is_whole: true, called_back }
    }

    pub fn bytes(&self) -> u64 {
        self.contents.iter().map(|&(_, size)| size as u64).sum()
    }

    /// Enqueues the copies, which wait for whatever the launch does.
    ///
    /// # Safety
    /// The snapshot is of this launch.
    pub unsafe fn enqueue(&mut self, launch: &Call<'_>, snapshot: &Snapshot) -> Result<(), Refused> {
        let was_whole = std::mem::replace(&mut self.is_whole, false);
        // SAFETY: the launch keeps its arguments alive.
        snapshot.sources().try_for_each(|source| unsafe { self.enqueue_one(launch, source) })?;
        self.is_whole = was_whole;
        Ok(())
    }

    /// # Safety
    /// `memory` describes the live object or allocation that `handle` names.
    unsafe fn enqueue_one(&mut self, launch: &Call<'_>, (handle, memory): (u64, &Memory)) -> Result<(), Refused> {
        let (size, mut room) = (memory.size as usize, Vec::new());
        room.try_reserve_exact(size).map_err(|_| (Refusal::HostMemory, memory.size))?;
        let (target, (count, list)) = (room.as_mut_ptr(), wait_params(launch));
        self.contents.push((room, size));
        let after = After {
            queue: queue_of(launch).handle() as Word,
            count: launch.args[count] as u32,
            list: launch.args[list] as Word,
        };
        // SAFETY: the handles are alive, the wait list is the call's, and `target` has the room and is kept.
        unsafe {
            match size {
                0 => Ok(()),
                _ if memory.flags & (cl::MEM_HOST_NO_ACCESS | cl::MEM_HOST_WRITE_ONLY) != 0 => {
                    self.read_by_way_of_buffer(queue_of(launch), after, handle as Word, memory, target)
                }
                _ if memory.unified_kind().is_some() => {
                    self.read_unified(queue_of(launch), after, handle as Word, size, target)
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
        // SAFETY: the event is new.
        unsafe { self.hold(event) };
        Ok(())
    }

    unsafe fn read_unified(
        &mut self,
        on: Live<'_>,
        after: After,
        from: Word,
        size: usize,
        target: *mut u8,
    ) -> Result<(), i32> {
        let (platform, mut event) = (on.its(Object::Device)?.its(Object::Platform)?.handle() as Word, 0);
        // SAFETY: as in `read`. `clEnqueueMemcpyINTEL` has the type of `clEnqueueSVMMemcpy`.
        unsafe {
            let find = self.driver.function::<FindFunction>(clGetExtensionFunctionAddressForPlatform)?;
            let copy = find(platform, c"clEnqueueMemcpyINTEL".as_ptr().cast()).ok_or(cl::INVALID_OPERATION)?;
            check(copy(after.queue, 0, target, from, size, after.count, after.list, &mut event))?;
            self.hold(event);
        }
        Ok(())
    }

    /// # Safety
    /// The caller has a reference to `event`, and gives it up.
    unsafe fn hold(&mut self, event: Word) {
        // SAFETY: passed on to the caller.
        let event = unsafe { Retained::take_over(self.driver, event as u64) };
        self.called_back.into_iter().for_each(|count| timing::count_when_over(event.live(), count));
        self.events.push(event);
    }

    /// Copies an object that the host may not read, through a temporary buffer.
    unsafe fn read_by_way_of_buffer(
        &mut self,
        on: Live<'_>,
        after: After,
        handle: Word,
        memory: &Memory,
        target: *mut u8,
    ) -> Result<(), i32> {
        let (driver, After { queue, count, list }, size) = (self.driver, after, memory.size as usize);
        let (context, mut status, mut copied) = (on.its(Object::Context)?.handle() as Word, 0, 0);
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
                self.hold(copied);
                let after = After { queue, count: 1, list: &raw const copied as Word };
                self.read(after, buffer, Form::Buffer { family: 0, origin: 0 }, size, target)
            });
            release(buffer);
            read
        }
    }

    /// Has a launch on an out-of-order queue wait for the copies.
    ///
    /// # Safety
    /// The list that is returned, and these copies, outlive the call.
    pub unsafe fn order_before(&self, launch: &mut Call<'_>) -> Vec<Word> {
        let properties = queue_of(launch).info::<u64>(cl::QUEUE_PROPERTIES);
        if self.events.is_empty() || properties.is_ok_and(|bits| bits & cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0) {
            return Vec::new();
        }
        let (count, list) = wait_params(launch);
        let events = launch.items(list).chain(self.events.iter().map(|event| event.live().handle()));
        let events = Vec::from_iter(events.map(|event| event as Word));
        // SAFETY: passed on to the caller.
        unsafe {
            launch.forward(count, events.len() as u64);
            launch.forward(list, events.as_ptr() as u64);
        }
        events
    }

    /// The copies' status: `None` while the driver may still be writing, and then the first failure, or `CL_COMPLETE`.
    fn status(&self) -> Option<i32> {
        let have_called_back = self.called_back.is_some_and(|count| count.load(Acquire) == self.events.len());
        let mut statuses = self.events.iter().rev().map(Retained::live).map(|event| {
            let may_ask = have_called_back || self.probe.may_ask(event);
            may_ask.then(|| event.status().ok()).flatten().filter(|&status| status <= cl::COMPLETE)
        });
        statuses
            .try_fold(cl::COMPLETE, |earliest, status| status.map(|status| if status < 0 { status } else { earliest }))
    }

    /// Takes what the copies brought. `None`, with nothing changed, until the driver has finished with them all.
    pub fn finish(&mut self, thread: &Thread) -> Option<Copied> {
        let status = self.status()?;
        let span = |event: &Retained| {
            let time = |name| event.live().time(name).ok().filter(|&time| time > 0);
            Some(time(cl::PROFILING_COMMAND_START)?..time(cl::PROFILING_COMMAND_END)?)
        };
        let spans = Vec::from_iter(self.events.iter().filter_map(span));
        thread.owed.add(self.events.drain(..));
        let filled = |(mut bytes, size): (Vec<u8>, usize)| {
            // SAFETY: each has a command that has written that much.
            unsafe { bytes.set_len(size) };
            bytes
        };
        let contents = std::mem::take(&mut *self.contents);
        Some(Copied {
            contents: match status {
                cl::COMPLETE if self.is_whole => Ok(contents.into_iter().map(filled).collect()),
                _ => Err(driver_refusal(status)),
            },
            duration: spans.iter().map(|span| Duration::from_nanos(span.end.saturating_sub(span.start))).sum(),
            ran: spans.into_iter().reduce(|all, span| all.start.min(span.start)..all.end.max(span.end)),
        })
    }
}
