//! The kernel's own account of forks, execs and loaded libraries: the side-band records of a perf event that counts
//! nothing.
//!
//! The events are opened on this process, and its descendants inherit them. They are on from the start:
//! `enable_on_exec` can be used up by an earlier child, since the kernel swaps a parent's events with a new child's.

use std::fs::{self, File};
use std::io;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicU64, Ordering::*};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::*;

use super::files::text_from_bytes;
use crate::ProcessEvent;

/// The most processors that are watched. Each new thread of the program gets a copy of each processor's event, for a
/// little over 1 µs apiece.
const MOST_PROCESSORS: usize = 32;
/// The size of a ring, which has room for the events of about a hundred processes.
const RING_BYTES: usize = 64 << 10;

/// Opens one event for each processor, since an inherited event can be mapped only if it is for one. Also returns
/// whether those are all the processors there are.
pub(super) fn open_events() -> io::Result<(Vec<File>, bool)> {
    let online = processors(&fs::read_to_string("/sys/devices/system/cpu/online")?);
    let is_everywhere = online.len() <= MOST_PROCESSORS;
    let watched = if is_everywhere { online } else { processors(&super::processes::allowed_processors()) };
    if watched.is_empty() || watched.len() > MOST_PROCESSORS {
        return Err(io::Error::other(format!("on over {MOST_PROCESSORS} processors they would slow new threads")));
    }

    let mut settings = perf_event_attr {
        type_: PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        config: PERF_COUNT_SW_DUMMY.into(),
        sample_type: PERF_SAMPLE_TIME.into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    use perf_event_attr as Attr;
    let flags = [
        Attr::set_inherit,
        Attr::set_exclude_kernel,
        Attr::set_exclude_hv,
        Attr::set_mmap,
        Attr::set_comm,
        Attr::set_task,
        Attr::set_use_clockid,
        Attr::set_sample_id_all,
    ];
    flags.into_iter().for_each(|set| set(&mut settings, 1));
    // SAFETY: the settings are valid, and the descriptor is new.
    let open = |processor| unsafe {
        match perf_event_open_sys::perf_event_open(&mut settings, 0, processor, -1, PERF_FLAG_FD_CLOEXEC.into()) {
            ..0 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    };
    Ok((watched.into_iter().map(open).collect::<io::Result<_>>()?, is_everywhere))
}

/// The processors in a list such as `0-3,8`.
fn processors(list: &str) -> Vec<i32> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().collect()
}

/// A perf event's ring buffer. Two processes may map one, and the second to read goes on where the first stopped.
pub(super) struct Ring {
    pages: MmapRaw,
    page_size: usize,
}

/// The events in all rings since the last call, in order of time.
pub(super) fn drain(rings: &[Ring]) -> Vec<ProcessEvent> {
    // Later records are left, or a child's could be read from one ring before its fork from another.
    let (until, mut events) = (now_ns(), Vec::new());
    rings.iter().for_each(|ring| ring.take(until, &mut events));
    events.sort_by_key(|(ns, _)| *ns);
    events.into_iter().map(|(_, event)| event).collect()
}

fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl Ring {
    pub fn map(event: &File) -> io::Result<Self> {
        // SAFETY: takes no pointer.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        Ok(Self { pages: MmapOptions::new().len(page_size + RING_BYTES.max(page_size)).map_raw(event)?, page_size })
    }

    fn take(&self, until: u64, events: &mut Vec<(u64, ProcessEvent)>) {
        let (header, size) =
            (self.pages.as_mut_ptr().cast::<perf_event_mmap_page>(), self.pages.len() - self.page_size);
        // SAFETY: the first page is the header. The system leaves the bytes from the tail to the head alone until
        // the tail is moved.
        let (tail, bytes) = unsafe {
            let (head, tail) =
                (AtomicU64::from_ptr(&raw mut (*header).data_head), AtomicU64::from_ptr(&raw mut (*header).data_tail));
            let (start, length) =
                (tail.load(Relaxed) as usize % size, (head.load(Acquire) - tail.load(Relaxed)) as usize);
            let (data, before_wrap) = (self.pages.as_ptr().add(self.page_size), length.min(size - start));
            let parts = [(data.add(start), before_wrap), (data, length - before_wrap)];
            (tail, parts.map(|(start, length)| std::slice::from_raw_parts(start, length)).concat())
        };
        // The kernel reports a loss only with the next record that fits.
        if bytes.len() + libc::PATH_MAX as usize > size {
            events.push((until, ProcessEvent::Lost));
        }
        let mut rest = &bytes[..];
        while let Some(&[.., low, high]) = rest.first_chunk::<8>()
            && let Some((record, after)) = rest.split_at_checked(u16::from_ne_bytes([low, high]).max(8).into())
            && let Some(ns) = record.last_chunk().copied().map(u64::from_ne_bytes).filter(|&ns| ns <= until)
        {
            events.extend(parse(record).map(|event| (ns, event)));
            rest = after;
        }
        tail.fetch_add((bytes.len() - rest.len()) as u64, Release);
    }
}

fn parse(record: &[u8]) -> Option<ProcessEvent> {
    let word = |index: usize| record.as_chunks().0.get(index).copied().map(u32::from_ne_bytes);
    let text = |offset: usize| record.get(offset..)?.split(|&byte| byte == 0).next();
    let flags = u32::from(u16::from_ne_bytes([record[4], record[5]]));
    match word(0)? {
        PERF_RECORD_FORK if word(2) != word(3) => Some(ProcessEvent::Forked { child: word(2)?, parent: word(3)? }),
        PERF_RECORD_COMM if flags & PERF_RECORD_MISC_COMM_EXEC != 0 => {
            Some(ProcessEvent::Executed { pid: word(2)?, name: String::from_utf8_lossy(text(16)?).into() })
        }
        PERF_RECORD_MMAP => {
            let file = text(40).filter(|path| path.starts_with(b"/") && !path.starts_with(b"//"))?;
            Some(ProcessEvent::Loaded { pid: word(2)?, file: text_from_bytes(file).into() })
        }
        PERF_RECORD_LOST => Some(ProcessEvent::Lost),
        _ => None,
    }
}
