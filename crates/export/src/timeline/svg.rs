//! The timeline as one still picture, for a notebook: a row for each thread's calls and each queue's commands.

use std::collections::BTreeMap;
use std::fmt::Write;

use clscope_format::api::{Role, Work};
use clscope_model::{Call, Command, Outcome, RoutineCall, Run, Trace, Visitor, units};

const COLUMNS: usize = 760;
const LABEL_WIDTH: usize = 130;
const ROW_HEIGHT: usize = 22;
const MOST_ROWS: usize = 24;
const TICKS: usize = 4;

/// What fills a row, with its name and its colour.
#[derive(Clone, Copy)]
enum Kind {
    Kernel,
    Transfer,
    Build,
    Wait,
    Call,
}

const KINDS: [(&str, &str); 5] = [
    ("kernels", "#2f7ed8"),
    ("transfers", "#e6862d"),
    ("builds", "#8e5cc7"),
    ("waiting", "#9aa4ad"),
    ("other calls", "#3aa675"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Queue(usize),
    Thread(u64),
}

struct Picture {
    column_ns: u64,
    /// For each column of a row, the time of each kind.
    rows: BTreeMap<Row, Vec<[u64; KINDS.len()]>>,
    has_more_rows: bool,
}

impl Picture {
    fn add(&mut self, row: Row, kind: Kind, start_ns: u64, end_ns: u64) {
        let like_rows =
            || self.rows.keys().filter(|known| matches!(known, Row::Queue(_)) == matches!(row, Row::Queue(_)));
        if !self.rows.contains_key(&row) && like_rows().count() >= MOST_ROWS / 2 {
            self.has_more_rows = true;
            return;
        }
        let columns = self.rows.entry(row).or_insert_with(|| vec![[0; KINDS.len()]; COLUMNS]);
        for column in start_ns / self.column_ns..end_ns.div_ceil(self.column_ns).min(COLUMNS as u64) {
            let ns = end_ns.min((column + 1) * self.column_ns).saturating_sub(start_ns.max(column * self.column_ns));
            columns[column as usize][kind as usize] += ns;
        }
    }
}

impl Visitor for Picture {
    const TAKES_ROUTINE_CALLS: bool = true;

    fn routine_call(&mut self, call: &RoutineCall, _: Option<u64>, _: &Run) {
        self.add(Row::Thread(call.thread), Kind::Call, call.start_ns, call.end_ns);
    }

    fn routine_launch(&mut self, call: &RoutineCall, _: &clscope_model::Launch<'_>, run: &Run) {
        self.routine_call(call, None, run);
    }

    fn call(&mut self, call: &Call<'_>, _: &Run) {
        let kind = match call.function.spec().role {
            Role::Build => Kind::Build,
            _ if call.blocks() => Kind::Wait,
            _ => Kind::Call,
        };
        if let Some(finish) = call.finish.filter(|_| !call.hidden) {
            self.add(Row::Thread(call.thread), kind, call.start_ns, finish.end_ns);
        }
    }

    fn command(&mut self, command: &Command, _: &Run) {
        let kind =
            if matches!(command.work, Work::Kernel | Work::CommandBuffer) { Kind::Kernel } else { Kind::Transfer };
        if let Outcome::Timed(times) = command.outcome
            && command.work != Work::Other
        {
            self.add(Row::Queue(command.queue), kind, times.host.start, times.host.end);
        }
    }
}

/// A column's height is the share of its time that was filled. The picture holds no text of the program's.
pub fn svg(trace: &Trace, end_ns: u64) -> String {
    let mut picture =
        Picture { column_ns: end_ns.div_ceil(COLUMNS as u64).max(1), rows: BTreeMap::new(), has_more_rows: false };
    let run = trace.walk(&mut picture, &|_| {});
    let (width, bottom) = (LABEL_WIDTH + COLUMNS, picture.rows.len() * ROW_HEIGHT);
    let mut out = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="Timeline" viewBox="0 0 {width} {}" width="{width}" font-family="sans-serif" font-size="12" fill="currentColor">"#,
        bottom + 2 * ROW_HEIGHT,
    );
    for (index, (row, columns)) in picture.rows.iter().enumerate() {
        let label = match *row {
            Row::Queue(queue) => format!("queue {}", run.queues[queue].number),
            Row::Thread(thread) => format!("thread {thread}"),
        };
        let (top, height) = (index * ROW_HEIGHT, ROW_HEIGHT - 4);
        let _ = write!(out, r#"<text y="{}">{label}</text>"#, top + 14);
        let _ = write!(out, r#"<rect x="{LABEL_WIDTH}" y="{top}" width="{COLUMNS}" height="{height}" opacity=".07"/>"#);
        let mut paths = [const { String::new() }; KINDS.len()];
        for (x, times) in (LABEL_WIDTH..).zip(columns) {
            let (filled_ns, kind) =
                (times.iter().sum::<u64>(), (0..KINDS.len()).max_by_key(|&kind| times[kind]).unwrap_or(0));
            if filled_ns > 0 {
                let bar = (filled_ns.min(picture.column_ns) * height as u64).div_ceil(picture.column_ns);
                let _ = write!(paths[kind], "M{x}.5 {}v-{bar}", top + height);
            }
        }
        for (path, (_, colour)) in paths.iter().zip(KINDS).filter(|(path, _)| !path.is_empty()) {
            let _ = write!(out, r#"<path stroke="{colour}" d="{path}"/>"#);
        }
    }
    for tick in 0..=TICKS {
        let (column, anchor) = (tick * COLUMNS / TICKS, ["start", "middle", "end"][(tick > 0) as usize + tick / TICKS]);
        let time = units::time(column as u64 * picture.column_ns);
        let _ = write!(
            out,
            r#"<text x="{}" y="{}" text-anchor="{anchor}">{time}</text>"#,
            LABEL_WIDTH + column,
            bottom + 12
        );
    }
    let more = picture.has_more_rows.then_some(("more rows in clscope view", "currentColor"));
    for (index, (name, colour)) in KINDS.into_iter().chain(more).enumerate() {
        let (x, y) = (LABEL_WIDTH + index * 100, bottom + ROW_HEIGHT + 14);
        let _ = write!(out, r#"<text x="{x}" y="{y}"><tspan fill="{colour}">■</tspan> {name}</text>"#);
    }
    out + "</svg>"
}
