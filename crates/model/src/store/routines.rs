//! A frame's [routine](clscope_format::routine) records, decoded. That needs nothing from outside the frame, so any
//! thread can do it, ahead of the one that follows the objects.

use clscope_format::api::Function;
use clscope_format::arguments::Arguments;
use clscope_format::record::DeviceTimes;
use clscope_format::routine::{Body, Bookmark, LaunchLists, Routine};
use clscope_format::wire::Decoder;

use crate::clock::HostClock;
use crate::{KernelArgument, Shape};

#[derive(Default)]
pub struct Routines {
    pub rows: Vec<Row>,
    /// For each row, how many of the frame's bytes remained before its first record.
    pub remaining: Vec<u32>,
    pub bookmarks: Vec<Bookmark>,
    pub shapes: Vec<Shape>,
    /// The launches' wait lists and return addresses.
    lists: Vec<u64>,
    /// By the top bits of a hash, where a shape may be in `shapes`.
    shape_places: [u32; 32],
}

#[derive(Clone, Copy)]
pub enum Row {
    /// A value that could be a handle is given as [`KernelArgument::Memory`].
    SetArgument {
        start_ns: u64,
        end_ns: u64,
        kernel: u64,
        index: u32,
        argument: KernelArgument,
        /// See [`KernelArgument::digest`].
        digest: u64,
    },
    OnHandle {
        start_ns: u64,
        end_ns: u64,
        function: Function,
        handle: u64,
    },
    Launch(LaunchRow),
    Timed {
        ns: u64,
        event: u64,
        times: DeviceTimes,
    },
    /// Ends a run of rows. The frame goes on at this bookmark.
    End(u32),
}

#[derive(Clone, Copy)]
pub struct LaunchRow {
    pub start_ns: u64,
    pub end_ns: u64,
    pub queue: u64,
    pub kernel: u64,
    pub event: u64,
    /// Indexes [`Routines::shapes`].
    pub shape: u32,
    /// Where the launch's lists are, if it has any.
    lists: Option<u32>,
    pub is_event_wanted: bool,
}

impl Row {
    /// `None` for the end of a run.
    #[inline(always)]
    pub fn start_ns(&self) -> Option<u64> {
        match *self {
            Self::SetArgument { start_ns, .. } | Self::OnHandle { start_ns, .. } => Some(start_ns),
            Self::Launch(LaunchRow { start_ns: ns, .. }) | Self::Timed { ns, .. } => Some(ns),
            Self::End(_) => None,
        }
    }
}

impl Routines {
    /// Decodes a frame in place of what was here, and leaves the decoder where it was. Whatever follows a record that
    /// makes no sense gets no rows.
    pub fn decode(&mut self, decoder: &mut Decoder, clock: HostClock) {
        let (start, mut arguments, mut lists) = (decoder.bookmark(), Arguments::default(), LaunchLists::default());
        self.clear();
        loop {
            let rows_before = self.rows.len();
            decoder.routines(
                &mut lists,
                #[inline(always)]
                |remaining, routine| {
                    let row = self.row(routine, clock);
                    self.rows.push(row);
                    self.remaining.push(remaining as u32);
                },
            );
            if self.rows.len() > rows_before {
                self.rows.push(Row::End(self.bookmarks.len() as u32));
                self.remaining.push(decoder.remaining() as u32);
                self.bookmarks.push(decoder.bookmark());
            }
            if decoder.remaining() == 0 || decoder.skip_record(&mut arguments).is_err() {
                break;
            }
        }
        decoder.go_to(&start);
    }

    fn clear(&mut self) {
        self.rows.clear();
        self.remaining.clear();
        self.bookmarks.clear();
        self.shapes.clear();
        self.lists.clear();
    }

    #[inline(always)]
    fn row(&mut self, Routine { start_ticks, end_ticks, body }: Routine<'_>, clock: HostClock) -> Row {
        let (start_ns, end_ns) = (clock.ns(start_ticks), clock.ns(end_ticks));
        match body {
            Body::SetArgument { kernel, index, size, value } => {
                let argument = value.map_or(KernelArgument::Local(size), KernelArgument::if_handle);
                let (index, digest) =
                    (index.try_into().unwrap_or(u32::MAX), argument.digest(value.unwrap_or_default()));
                Row::SetArgument { start_ns, end_ns, kernel, index, argument, digest }
            }
            Body::OnHandle { function, handle } => Row::OnHandle { start_ns, end_ns, function, handle },
            Body::Launch { queue, kernel, event, is_event_wanted, lists } => {
                let (shape, lists) = (self.place_of(&lists.global, &lists.local), self.keep(lists));
                Row::Launch(LaunchRow { start_ns, end_ns, queue, kernel, event, shape, lists, is_event_wanted })
            }
            Body::Timed { event, times } => Row::Timed { ns: start_ns, event, times },
        }
    }

    #[inline(always)]
    fn place_of(&mut self, global: &[u64], local: &[u64]) -> u32 {
        let hash =
            global.iter().chain(local).fold(0, |hash: u64, &size| (hash ^ size).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let place = &mut self.shape_places[(hash >> 59) as usize];
        let is_same = |shape: &Shape| shape.global().iter().eq(global) && shape.local().unwrap_or(&[]).iter().eq(local);
        if !self.shapes.get(*place as usize).is_some_and(is_same) {
            *place = self.shapes.len() as u32;
            self.shapes.push(Shape::new(global, local));
        }
        *place
    }

    #[inline(always)]
    fn keep(&mut self, LaunchLists { awaited, callers, .. }: &LaunchLists) -> Option<u32> {
        (!awaited.is_empty() || !callers.is_empty()).then(|| {
            let place = self.lists.len() as u32;
            self.lists.extend([awaited.len() as u64, callers.len() as u64]);
            self.lists.extend(awaited.iter().chain(callers));
            place
        })
    }

    /// The events that a launch waits for, and its return addresses.
    #[inline(always)]
    pub fn lists_of(&self, launch: &LaunchRow) -> (&[u64], &[u64]) {
        match launch.lists.map(|place| &self.lists[place as usize..]) {
            Some([awaited, callers, rest @ ..]) => rest[..(awaited + callers) as usize].split_at(*awaited as usize),
            _ => (&[], &[]),
        }
    }
}
