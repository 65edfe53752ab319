//! Reads the few kinds of record that make up nearly all of a long log, several times as quickly as
//! [`crate::arguments`] does. A call is *routine* if it is of one of these kinds, succeeded, and has nothing but its
//! callers between its two records.

use crate::api::{Function, Object, param};
use crate::arguments::Arguments;
use crate::record::{CALLERS_TAG, DeviceTimes, FIRST_FUNCTION_TAG, RETURN_TAG, SUCCEED_TAG, TIMED_TAG, Tag};
use crate::wire::{Decoder, History, Malformed, take_number};

const SET_ARGUMENT_TAG: u64 = FIRST_FUNCTION_TAG + Function::clSetKernelArg as u64;
const LAUNCH_TAG: u64 = FIRST_FUNCTION_TAG + Function::clEnqueueNDRangeKernel as u64;

/// A routine call, or a command's times.
#[derive(Clone, Copy, Debug)]
pub struct Routine<'a> {
    pub start_ticks: u64,
    pub end_ticks: u64,
    pub body: Body<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    /// `clSetKernelArg`. The value is `None` for a null pointer.
    SetArgument {
        kernel: u64,
        index: u64,
        size: u64,
        value: Option<&'a [u8]>,
    },
    /// `clFlush`, or a retain or a release of a queue, a context or an event.
    OnHandle {
        function: Function,
        handle: u64,
    },
    /// `clEnqueueNDRangeKernel`. `event` is 0 if neither the program nor the agent asked for one.
    Launch {
        queue: u64,
        kernel: u64,
        event: u64,
        is_event_wanted: bool,
        lists: &'a LaunchLists,
    },
    Timed {
        event: u64,
        times: DeviceTimes,
    },
}

/// The arguments of a launch that are lists. A null pointer gives an empty one.
#[derive(Debug, Default)]
pub struct LaunchLists {
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub awaited: Vec<u64>,
    /// The body of the launch's [`Tag::Callers`] record, if it has one.
    pub callers: Vec<u64>,
}

/// A place between two records, from which a [`Decoder`] of the same frame can go on.
#[derive(Clone)]
pub struct Bookmark {
    remaining: usize,
    history: History,
}

/// The values that routine records are relative to.
#[derive(Clone, Copy)]
struct Latest {
    ticks: u64,
    device_time: u64,
    queue: u64,
    context: u64,
    kernel: u64,
    event: u64,
    address: u64,
}

struct Reader<'a> {
    rest: &'a [u8],
    latest: Latest,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        take_number(&mut self.rest)
    }

    #[inline(always)]
    fn expect(&mut self, number: u64) -> Option<()> {
        (self.number()? == number).then_some(())
    }

    #[inline(always)]
    fn ticks(&mut self) -> Option<u64> {
        self.latest.ticks = self.number()?.checked_add(self.latest.ticks)?;
        Some(self.latest.ticks)
    }

    #[inline(always)]
    fn handle(&mut self, latest: fn(&mut Latest) -> &mut u64) -> Option<u64> {
        *latest(&mut self.latest) ^= self.number()?;
        Some(*latest(&mut self.latest))
    }

    #[inline(always)]
    fn device_time(&mut self) -> Option<u64> {
        let zigzag = self.number()?;
        self.latest.device_time = self.latest.device_time.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
        Some(self.latest.device_time)
    }

    /// Reads a list in place of what `items` held. A pointer that could not be read makes the call not routine.
    #[inline(always)]
    fn list(&mut self, items: &mut Vec<u64>, item: impl Fn(&mut Self) -> Option<u64>) -> Option<()> {
        items.clear();
        match self.number()? {
            0 => Some(()),
            extent => (0..extent.checked_sub(2)?).try_for_each(|_| item(self).map(|item| items.push(item))),
        }
    }

    #[inline(always)]
    fn routine<'b>(&mut self, lists: &'b mut LaunchLists) -> Option<Routine<'b>>
    where
        'a: 'b,
    {
        let (tag, start_ticks) = (self.number()?, self.ticks()?);
        let body = match tag {
            TIMED_TAG => self.timed()?,
            SET_ARGUMENT_TAG => self.set_argument()?,
            LAUNCH_TAG => self.launch(lists)?,
            _ => self.on_handle(Function::from_id(tag.checked_sub(FIRST_FUNCTION_TAG)?)?)?,
        };
        Some(Routine { start_ticks, end_ticks: self.latest.ticks, body })
    }

    #[inline(always)]
    fn succeed(&mut self) -> Option<()> {
        self.expect(SUCCEED_TAG)?;
        self.ticks().map(drop)
    }

    #[inline(always)]
    fn timed(&mut self) -> Option<Body<'a>> {
        let (event, queued, submit) = (self.handle(|it| &mut it.event)?, self.device_time()?, self.device_time()?);
        Some(Body::Timed {
            event,
            times: DeviceTimes { queued, submit, start: self.device_time()?, end: self.device_time()? },
        })
    }

    #[inline(always)]
    fn set_argument(&mut self) -> Option<Body<'a>> {
        let (kernel, index, size) = (self.handle(|it| &mut it.kernel)?, self.number()?, self.number()?);
        let value = match self.number()? {
            0 => None,
            extent => Some(self.rest.split_off(..usize::try_from(extent.checked_sub(2)?).ok()?)?),
        };
        self.succeed().map(|()| Body::SetArgument { kernel, index, size, value })
    }

    #[inline(always)]
    fn on_handle(&mut self, function: Function) -> Option<Body<'a>> {
        use Function::*;
        let handle = match function {
            clFlush | clRetainCommandQueue | clReleaseCommandQueue => self.handle(|it| &mut it.queue)?,
            clRetainContext | clReleaseContext => self.handle(|it| &mut it.context)?,
            clRetainEvent | clReleaseEvent => self.handle(|it| &mut it.event)?,
            _ => return None,
        };
        self.succeed().map(|()| Body::OnHandle { function, handle })
    }

    #[inline(always)]
    fn launch<'b>(&mut self, lists: &'b mut LaunchLists) -> Option<Body<'b>> {
        let is_event_wanted = self.number()? >> param::clEnqueueNDRangeKernel::event & 1 == 1;
        let (queue, kernel) = (self.handle(|it| &mut it.queue)?, self.handle(|it| &mut it.kernel)?);
        let _dimensions = self.number()?;
        // The offsets are not wanted, and the sizes take their place.
        self.list(&mut lists.global, Self::number)?;
        self.list(&mut lists.global, Self::number)?;
        self.list(&mut lists.local, Self::number)?;
        let _awaited_count = self.number()?;
        self.list(&mut lists.awaited, |reader| reader.handle(|it| &mut it.event))?;

        lists.callers.clear();
        let mut tag = self.number()?;
        if tag == CALLERS_TAG {
            self.ticks()?;
            self.list(&mut lists.callers, |reader| reader.handle(|it| &mut it.address))?;
            tag = self.number().filter(|_| !lists.callers.is_empty())?;
        }
        self.ticks().filter(|_| tag == RETURN_TAG)?;
        self.expect(Function::clEnqueueNDRangeKernel as u64)?;
        self.expect(0)?;
        let event = match self.number()? {
            0 if !is_event_wanted => 0,
            3 => self.handle(|it| &mut it.event).filter(|&event| event != 0)?,
            _ => return None,
        };
        Some(Body::Launch { queue, kernel, event, is_event_wanted, lists })
    }
}

impl Decoder {
    /// Reads routine records for as long as they follow one another. `take` is also told how many bytes remained
    /// before each.
    #[inline(always)]
    pub fn routines(&mut self, lists: &mut LaunchLists, mut take: impl FnMut(usize, Routine<'_>)) {
        const OBJECTS: [Object; 5] = [Object::Queue, Object::Context, Object::Kernel, Object::Event, Object::Address];
        let (rest, history) = self.rest();
        let [queue, context, kernel, event, address] = OBJECTS.map(|object| history.handles[object as usize]);
        let mut latest =
            Latest { ticks: history.ticks, device_time: history.device_time, queue, context, kernel, event, address };
        let (mut reader, mut remaining) = (Reader { rest, latest }, rest.len());
        while let Some(routine) = reader.routine(lists) {
            take(remaining, routine);
            (latest, remaining) = (reader.latest, reader.rest.len());
        }
        (history.ticks, history.device_time) = (latest.ticks, latest.device_time);
        let handles = [latest.queue, latest.context, latest.kernel, latest.event, latest.address];
        OBJECTS.into_iter().zip(handles).for_each(|(object, handle)| history.handles[object as usize] = handle);
        self.leave(remaining);
    }

    /// Passes over one record. Handles are stored as differences, so even an unwanted one must be decoded.
    pub fn skip_record(&mut self, scratch: &mut Arguments) -> Result<(), Malformed> {
        match self.begin()?.0 {
            Tag::Enter(function) => scratch.read_inputs(function, self),
            Tag::Return => scratch.read_outcome(self).map(drop),
            Tag::Timed => self.timed().map(drop),
            Tag::Untimed => self.untimed().map(drop),
            Tag::Fact => self.metadata().map(drop),
            Tag::Callers => self.callers(&mut Vec::new()),
            Tag::Succeed | Tag::Hidden => Ok(()),
        }
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark { remaining: self.remaining(), history: self.history.clone() }
    }

    #[inline]
    pub fn go_to(&mut self, bookmark: &Bookmark) {
        self.history.clone_from(&bookmark.history);
        self.leave(bookmark.remaining);
    }
}
