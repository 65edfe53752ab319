//! Makes an enqueue of each row of a table.

use clscope_format::api::{Function, param};
use clscope_format::record::DeviceTimes;
use rustc_hash::FxHashMap;

use super::recorder::{Command, FIRST_MADE_UP, Recorder, Step};
use super::stated::Stated;
use super::{File, Kind};
use crate::atp::arguments::{Argument, Decoded};
use crate::error::{BadLine, Faults};
use crate::header::{Device, Header};
use crate::table::counters::{self, Dispatch, Entry};
use crate::table::occupancy;

struct Enqueuer<'a> {
    recorder: &'a mut Recorder,
    command: Vec<String>,
    threads: FxHashMap<u64, usize>,
    /// The handles of kernels, and of a queue for each device.
    handles: FxHashMap<(bool, String), u64>,
}

/// Reads a table. Without a recorder, it only takes what the table says of each kernel.
pub fn read(
    file: &File,
    recorder: Option<&mut Recorder>,
    stated: &mut Stated,
    faults: &mut Faults,
) -> Result<Header, BadLine> {
    let (threads, handles) = Default::default();
    let mut enqueuer = recorder.map(|recorder| Enqueuer { recorder, command: file.command(), threads, handles });
    if file.kind == Kind::Occupancy {
        return occupancy::read(&file.text, faults, |entry, line| {
            let dispatch = Dispatch {
                kernel: entry.kernel.clone(),
                device: entry.device.clone(),
                thread: entry.thread,
                global: Vec::from_iter(entry.items),
                local: Vec::from_iter(entry.group_size),
                ..Dispatch::default()
            };
            stated.add_occupancy(entry);
            enqueuer.iter_mut().try_for_each(|enqueuer| enqueuer.launch(&dispatch, line).map(drop))
        });
    }
    counters::read(&file.text, faults, |entry, line| match entry {
        Entry::Dispatch(dispatch) => {
            let times = enqueuer.as_mut().map(|enqueuer| enqueuer.launch(&dispatch, line)).transpose()?;
            stated.add_counters(*dispatch, times.flatten());
            Ok(())
        }
        Entry::Transfer { function, bytes, duration_ns } => {
            enqueuer.iter_mut().try_for_each(|enqueuer| enqueuer.transfer(function, bytes, duration_ns, line))
        }
    })
}

impl Enqueuer<'_> {
    fn handle(&mut self, is_kernel: bool, name: &str) -> Argument {
        let next = FIRST_MADE_UP + self.handles.len() as u64;
        Argument::Number(*self.handles.entry((is_kernel, name.to_owned())).or_insert(next))
    }

    fn launch(&mut self, dispatch: &Dispatch, line: usize) -> Result<Option<DeviceTimes>, BadLine> {
        use param::clEnqueueNDRangeKernel::*;
        let sizes =
            |sizes: &[u64], otherwise| if sizes.is_empty() { otherwise } else { Argument::Numbers(sizes.to_vec()) };
        let given = [
            (kernel, self.handle(true, &dispatch.kernel)),
            (work_dim, Argument::Number(dispatch.global.len() as u64)),
            (global_work_offset, Argument::Unknown),
            (global_work_size, sizes(&dispatch.global, Argument::Unknown)),
            (local_work_size, sizes(&dispatch.local, Argument::Null)),
        ];
        let call = Decoded::made_up(Function::clEnqueueNDRangeKernel, 0, &given);
        self.enqueue(call, dispatch.thread, dispatch.duration_ns, dispatch.device.clone(), Some(&dispatch.kernel), line)
    }

    fn transfer(
        &mut self,
        function: Function,
        bytes: u64,
        duration_ns: Option<u64>,
        line: usize,
    ) -> Result<(), BadLine> {
        let size = function.position("size").map(|position| (position, Argument::Number(bytes)));
        self.enqueue(Decoded::made_up(function, 0, size.as_slice()), 0, duration_ns, None, None, line).map(drop)
    }

    fn enqueue(
        &mut self,
        mut call: Decoded,
        thread: u64,
        duration_ns: Option<u64>,
        device: Option<Device>,
        kernel: Option<&str>,
        line: usize,
    ) -> Result<Option<DeviceTimes>, BadLine> {
        call.arguments[0] = self.handle(false, device.as_ref().map_or("", |device| &device.name));
        let thread =
            *self.threads.entry(thread).or_insert_with(|| self.recorder.add_thread(0, None, &self.command, thread));
        let times = duration_ns.map(|end| DeviceTimes { end, ..DeviceTimes::default() });
        let command = Command { times, device, kernel, bytes: None };
        let step = Step { call, span: None, is_hidden: false, repeats: 1, site: None, command };
        self.recorder.step(thread, step).map_err(|cause| BadLine { line, cause })
    }
}
