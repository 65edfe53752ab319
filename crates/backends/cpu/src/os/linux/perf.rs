//! Samples by `perf_event_open`.
//!
//! The events are opened on this process, switched off. Each program that it starts inherits them,
//! and they switch on there at `exec`, so the program is sampled from its first instruction.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicU64, Ordering::*};

use clscope_format::samples::{STACK_WORDS, Sample};
use clscope_symbols::Registers;
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::*;

use super::pmus::{CorePmus, processors_in};
use crate::sampler::{Event, Mapping, Snapshot};

/// The size of a ring that an ordinary user may lock, with the page before it, for each processor.
const USUAL_RING_BYTES: usize = 512 << 10;
/// What all rings may take beyond that, out of the user's general allowance: half of systemd's default.
const EXTRA_BYTES: usize = 4 << 20;
/// A ring holds the samples of at least this long, and the rest of its room goes to their copies of the stack.
const RING_MS: usize = 60;
const MOST_STACK_BYTES: usize = 32 << 10;

/// The registers that unwinding needs, as a mask; a sample has them in the order of their numbers.
const REGISTERS: u64 = match () {
    _ if cfg!(target_arch = "x86_64") => 0b111 << 6,
    _ if cfg!(target_arch = "aarch64") => 0b1111 << 29,
    _ => 1,
};

pub struct Perf {
    rings: Vec<Ring>,
    copies: Vec<u8>,
    samples_in_ring: u64,
}

struct Ring {
    _event: File,
    pages: MmapRaw,
    page_size: usize,
}

impl Perf {
    /// Samples once in `period` cycles, by the hardware's counter, on whichever kind of core.
    pub fn on_cycles(period: u64, rate: u64) -> io::Result<Self> {
        let pmus = CorePmus::of_this_machine();
        Self::open(PERF_TYPE_HARDWARE, |processor| pmus.config_on(PERF_COUNT_HW_CPU_CYCLES, processor), period, rate)
    }

    pub fn on_time(period_ns: u64) -> io::Result<Self> {
        Self::open(PERF_TYPE_SOFTWARE, |_| Some(PERF_COUNT_SW_CPU_CLOCK.into()), period_ns, 1_000_000_000 / period_ns)
    }

    fn open(kind: u32, config_on: impl Fn(i32) -> Option<u64>, period: u64, rate: u64) -> io::Result<Self> {
        let mut settings = perf_event_attr {
            type_: kind,
            size: size_of::<perf_event_attr>() as u32,
            sample_type: (PERF_SAMPLE_IP
                | PERF_SAMPLE_TID
                | PERF_SAMPLE_TIME
                | PERF_SAMPLE_REGS_USER
                | PERF_SAMPLE_STACK_USER)
                .into(),
            sample_regs_user: REGISTERS,
            clockid: libc::CLOCK_MONOTONIC_RAW,
            ..Default::default()
        };
        settings.sample_period = period;
        use perf_event_attr as Attr;
        let flags = [
            Attr::set_disabled,
            Attr::set_inherit,
            Attr::set_enable_on_exec,
            Attr::set_exclude_kernel,
            Attr::set_exclude_hv,
            Attr::set_mmap,
            Attr::set_task,
            Attr::set_use_clockid,
            Attr::set_sample_id_all,
        ];
        flags.into_iter().for_each(|set| set(&mut settings, 1));

        // An inherited event can be mapped only if it is for one processor.
        let online = std::fs::read_to_string("/sys/devices/system/cpu/online")?;
        let processors = processors_in(&online);
        let mut with_rings_of = |bytes: usize| {
            let stack_bytes = (bytes * 1000 / RING_MS / rate as usize).clamp(STACK_WORDS * 8, MOST_STACK_BYTES) & !7;
            settings.sample_stack_user = stack_bytes as u32;
            let ring = |&processor| {
                settings.config = config_on(processor).ok_or(io::ErrorKind::Unsupported)?;
                Ring::open(&mut settings, processor, bytes)
            };
            let rings = processors.iter().map(ring).collect::<io::Result<_>>()?;
            Ok(Self { rings, copies: Vec::new(), samples_in_ring: (bytes / stack_bytes) as u64 })
        };
        // The allowance may be lower, or another profiler may be using some of it.
        with_rings_of(1 << (USUAL_RING_BYTES + EXTRA_BYTES / processors.len().max(1)).ilog2())
            .or_else(|_: io::Error| with_rings_of(USUAL_RING_BYTES))
            .or_else(|_| with_rings_of(USUAL_RING_BYTES / 4))
    }

    pub fn samples_in_ring(&self) -> u64 {
        self.samples_in_ring
    }

    /// Shows `each` what has happened since the last time, in order.
    pub fn drain(&mut self, mut each: impl FnMut(Event<'_>)) {
        self.copies.clear();
        self.rings.iter().for_each(|ring| ring.move_into(&mut self.copies));
        let (mut records, mut rest) = (Vec::new(), &self.copies[..]);
        while let Some((record, after)) =
            rest.get(6..8).and_then(|size| rest.split_at_checked(u16::from_ne_bytes([size[0], size[1]]).max(8).into()))
        {
            records.push(Record(record));
            rest = after;
        }
        records.sort_by_key(Record::ns);
        records.iter().for_each(|record| record.deliver(&mut each));
    }
}

/// Opens a perf event on this process, for one `processor` or, with -1, for any.
pub(super) fn open_event(settings: &mut perf_event_attr, processor: i32) -> io::Result<File> {
    // SAFETY: the settings are valid, and the descriptor is new.
    unsafe {
        match perf_event_open_sys::perf_event_open(settings, 0, processor, -1, PERF_FLAG_FD_CLOEXEC.into()) {
            ..0 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}

impl Ring {
    fn open(settings: &mut perf_event_attr, processor: i32, bytes: usize) -> io::Result<Self> {
        // SAFETY: takes no pointer.
        let (event, page_size) =
            (open_event(settings, processor)?, unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
        let pages = MmapOptions::new().len(page_size + bytes.max(page_size)).map_raw(&event)?;
        Ok(Self { _event: event, pages, page_size })
    }

    fn move_into(&self, copies: &mut Vec<u8>) {
        let (header, size) =
            (self.pages.as_mut_ptr().cast::<perf_event_mmap_page>(), self.pages.len() - self.page_size);
        // SAFETY: the first page is the header. The system leaves the bytes from the tail to the head
        // alone until the tail is moved.
        unsafe {
            let (head, tail) =
                (AtomicU64::from_ptr(&raw mut (*header).data_head), AtomicU64::from_ptr(&raw mut (*header).data_tail));
            let (end, data) = (head.load(Acquire), self.pages.as_ptr().add(self.page_size));
            let (start, length) = (tail.load(Relaxed) as usize % size, (end - tail.load(Relaxed)) as usize);
            let before_wrap = length.min(size - start);
            copies.extend_from_slice(std::slice::from_raw_parts(data.add(start), before_wrap));
            copies.extend_from_slice(std::slice::from_raw_parts(data, length - before_wrap));
            tail.store(end, Release);
        }
    }
}

struct Record<'a>(&'a [u8]);

impl Record<'_> {
    fn word(&self, index: usize) -> u64 {
        self.0.as_chunks().0.get(index).map_or(0, |word| u64::from_ne_bytes(*word))
    }

    fn half_word(&self, index: usize) -> u32 {
        self.0.as_chunks().0.get(index).map_or(0, |word| u32::from_ne_bytes(*word))
    }

    /// The record's time. Every record but a sample ends with it.
    fn ns(&self) -> u64 {
        self.word(if self.half_word(0) == PERF_RECORD_SAMPLE { 3 } else { self.0.len() / 8 - 1 })
    }

    /// After a sample's time come its registers' ABI, the registers if it has one, and the stack: its room, its bytes,
    /// and how many of them were copied.
    fn snapshot(&self) -> Snapshot<'_> {
        let abi = self.word(4);
        let room = 5 + if abi == 0 { 0 } else { REGISTERS.count_ones() as usize };
        let copied = if self.word(room) == 0 { 0 } else { self.word(self.0.len() / 8 - 1) as usize };
        let registers = match [5, 6, 7, 8].map(|index| self.word(index)) {
            _ if abi != u64::from(PERF_SAMPLE_REGS_ABI_64) => None,
            [frame, stack, instruction, _] if cfg!(target_arch = "x86_64") => {
                Some(Registers { instruction, stack, frame, link: 0 })
            }
            [frame, link, stack, instruction] if cfg!(target_arch = "aarch64") => {
                Some(Registers { instruction, stack, frame, link })
            }
            _ => None,
        };
        let stack = self.0.get((room + 1) * 8..).and_then(|stack| stack.get(..copied)).unwrap_or_default();
        Snapshot { thread: self.half_word(5), registers, stack }
    }

    fn deliver(&self, each: &mut impl FnMut(Event<'_>)) {
        match self.half_word(0) {
            PERF_RECORD_SAMPLE => {
                let snapshot = self.snapshot();
                let mut stack = [0; STACK_WORDS];
                stack
                    .iter_mut()
                    .zip(snapshot.stack.as_chunks().0)
                    .for_each(|(word, bytes)| *word = u64::from_ne_bytes(*bytes));
                let sample =
                    Sample { ns: self.ns(), process: self.half_word(4), periods: 1, address: self.word(1), stack };
                each(Event::Sample(&sample, Some(snapshot)));
            }
            PERF_RECORD_MMAP => {
                let path = self.0.get(40..).and_then(|rest| rest.split(|&byte| byte == 0).next()).unwrap_or_default();
                let path = if path == b"//anon" { String::new() } else { String::from_utf8_lossy(path).into_owned() };
                let span = self.word(2)..self.word(2).saturating_add(self.word(3));
                each(Event::Mapped(self.half_word(2), Mapping { span, offset: self.word(4), path }));
            }
            PERF_RECORD_FORK if self.half_word(2) != self.half_word(3) => {
                each(Event::Forked { child: self.half_word(2), parent: self.half_word(3) });
            }
            PERF_RECORD_LOST => each(Event::Lost(self.word(2))),
            _ => {}
        }
    }
}
