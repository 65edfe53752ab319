//! The counter `.csv`: a row for each dispatch, with its duration but not its start.

use std::rc::Rc;

use clscope_format::api::Function;
use clscope_model::counters::Resources;

use super::{Columns, Kind, Row};
use crate::error::{BadLine, Faults};
use crate::header::{Device, Header};

pub const KIND: Kind = Kind { columns: &["method", "executionorder", "globalworksize", "time", "kerneltime"] };

const METHOD: &[&str] = &["method"];
const ORDER: &[&str] = &["executionorder"];
const THREAD: &[&str] = &["threadid"];
const GLOBAL_SIZE: &[&str] = &["globalworksize"];
const GROUP_SIZE: &[&str] = &["workgroupsize", "groupworksize"];
const TIME: &[&str] = &["time", "kerneltime", "timems"];
const LOCAL_BYTES: &[&str] = &["localmemsize", "localmem"];
const BYTES: &[&str] = &["memtransfersize"];
const VECTOR_REGISTERS: &[&str] = &["vgprs"];
const SCALAR_REGISTERS: &[&str] = &["sgprs"];
const NOT_COUNTERS: [&[&str]; 11] = [
    METHOD,
    ORDER,
    THREAD,
    &["callindex"],
    GLOBAL_SIZE,
    GROUP_SIZE,
    TIME,
    LOCAL_BYTES,
    BYTES,
    VECTOR_REGISTERS,
    SCALAR_REGISTERS,
];

/// The longest time that is believed: a week.
const LONGEST_MS: f64 = 7.0 * 24.0 * 3600e3;

pub enum Entry {
    Dispatch(Box<Dispatch>),
    /// A memory transfer. Only the Stream Profiler lists these.
    Transfer {
        function: Function,
        bytes: u64,
        duration_ns: Option<u64>,
    },
}

#[derive(Default)]
pub struct Dispatch {
    pub kernel: String,
    pub device: Option<Device>,
    pub thread: u64,
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub duration_ns: Option<u64>,
    pub resources: Resources,
    pub counters: Vec<(String, f64)>,
}

pub fn read(
    text: &str,
    faults: &mut Faults,
    mut each: impl FnMut(Entry, usize) -> Result<(), BadLine>,
) -> Result<Header, BadLine> {
    let mut known: Option<(Rc<Columns>, Vec<usize>)> = None;
    super::read(text, &KIND, faults, |row, header, faults| {
        known.take_if(|(columns, _)| !Rc::ptr_eq(columns, row.columns));
        let (_, counters) = known.get_or_insert_with(|| (row.columns.clone(), counter_positions(row.columns)));
        // Titles and totals have no place in the order.
        let is_ordered = row.columns.position(ORDER).is_none() || matches!(row.whole(ORDER), Ok(Some(_)));
        let is_sized = |keys| row.columns.position(GLOBAL_SIZE).is_none() || row.text(keys).is_some();
        let method = row.text(METHOD).filter(|_| is_ordered && (is_sized(GLOBAL_SIZE) || is_sized(BYTES)));
        match method.map_or(Ok(None), |method| entry(&row, method, header, counters))? {
            Some(entry) => each(entry, row.line)?,
            None => faults.skip(row.line, "it lacks a kernel's or a known transfer's Method, ExecutionOrder or size"),
        }
        Ok(())
    })
}

fn counter_positions(columns: &Columns) -> Vec<usize> {
    let others = NOT_COUNTERS.map(|keys| columns.position(keys));
    (0..columns.names.len()).filter(|&at| !others.contains(&Some(at)) && !columns.names[at].is_empty()).collect()
}

fn entry(row: &Row<'_>, method: &str, header: &Header, counter_positions: &[usize]) -> Result<Option<Entry>, BadLine> {
    let duration_ns = match row.decimal(TIME)?.zip(row.columns.position(TIME)) {
        Some((ms, position)) if ms > LONGEST_MS => return Err(row.bad(position, "is over a week, in milliseconds")),
        time => time.map(|(ms, _)| (ms * 1e6).round() as u64),
    };
    if let Some(bytes) = row.whole(BYTES)?.filter(|_| row.text(GLOBAL_SIZE).is_none()) {
        let function = match () {
            _ if method.contains("HostToDevice") || method.starts_with("Write") => Function::clEnqueueWriteBuffer,
            _ if method.contains("DeviceToHost") || method.starts_with("Read") => Function::clEnqueueReadBuffer,
            _ if method.contains("DeviceToDevice") || method.starts_with("Copy") => Function::clEnqueueCopyBuffer,
            _ if method.starts_with("Map") => Function::clEnqueueMapBuffer,
            _ => return Ok(None),
        };
        return Ok(Some(Entry::Transfer { function, bytes, duration_ns }));
    }
    let mut counters = Vec::new();
    for &position in counter_positions.iter().take_while(|&&position| position < row.cells.len()) {
        counters.extend(row.number_if_any(position)?.map(|value| (row.columns.names[position].clone(), value)));
    }
    let (kernel, device) = unmangled(method);
    Ok(Some(Entry::Dispatch(Box::new(Dispatch {
        kernel: kernel.to_owned(),
        device: device.map(|word| header.numbered_device(word)),
        thread: row.whole(THREAD)?.unwrap_or(0),
        global: sizes(row, GLOBAL_SIZE)?,
        local: sizes(row, GROUP_SIZE)?,
        duration_ns,
        resources: Resources {
            vector_registers: row.whole(VECTOR_REGISTERS)?,
            scalar_registers: row.whole(SCALAR_REGISTERS)?,
            local_bytes: row.whole(LOCAL_BYTES)?,
            ..Resources::default()
        },
        counters,
    }))))
}

/// The kernel and the device in `KERNEL__kN_DEVICE`, where N numbers the kernel objects.
fn unmangled(method: &str) -> (&str, Option<&str>) {
    let split = method.rmatch_indices("__k").find_map(|(at, mark)| {
        let numbered = &method[at + mark.len()..];
        let rest = numbered.trim_start_matches(|c: char| c.is_ascii_digit());
        Some((&method[..at], rest.strip_prefix('_').filter(|_| rest.len() < numbered.len())?))
    });
    split.map_or((method, None), |(kernel, device)| (kernel, Some(device)))
}

fn sizes(row: &Row<'_>, keys: &[&str]) -> Result<Vec<u64>, BadLine> {
    let Some((text, position)) = row.text(keys).zip(row.columns.position(keys)) else { return Ok(Vec::new()) };
    let words = text
        .split(|c: char| c.is_whitespace() || "{};,".contains(c))
        .filter(|word| !word.is_empty() && *word != "NULL");
    let sizes = words.map(|word| word.parse().ok()).collect::<Option<Vec<_>>>().filter(|sizes| sizes.len() <= 3);
    sizes.ok_or_else(|| row.bad(position, "is not a size such as {1024 1 1}"))
}
