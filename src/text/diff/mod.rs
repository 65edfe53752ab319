//! A comparison as words and cells, which the terminal and Markdown lay out in their own ways.

pub mod markdown;
pub mod terminal;

use clscope_analysis::diff::{Change, Comparison, Excess, Figure, Gate, LineRow, Row, RowSide, Side, Unit, Verdict};

use super::table::Column;
use super::units::{self, UNKNOWN};
use super::{Table, shortened};

struct Section {
    title: &'static str,
    columns: Vec<Column>,
    rows: Vec<(Verdict, Vec<String>)>,
    left_out: usize,
}

fn sections(comparison: &Comparison, top: usize) -> impl Iterator<Item = Section> {
    let all = [
        figures("Totals", &comparison.totals),
        timings("Kernels", &comparison.kernels, top),
        lines(&comparison.lines, top),
        timings("Transfers", &comparison.transfers, top),
        timings("Calls", &comparison.calls, top),
        figures("Memory", &comparison.memory),
    ];
    all.into_iter().filter(|section| !section.rows.is_empty())
}

const JUDGEMENT: [Column; 3] = [Table::number("change"), Table::number("noise"), Table::text("verdict")];

/// Its cells.
fn judgement(value: &Change) -> [String; 3] {
    let noise = value.noise.filter(|&noise| noise > 0.0).map(|noise| format!("±{}", units::share(noise)));
    let verdict = match value.verdict {
        Verdict::Worse => "worse",
        Verdict::Better => "better",
        Verdict::Same if value.old == value.new => "same",
        Verdict::Same => "within noise",
        Verdict::Added => "added",
        Verdict::Removed => "removed",
        Verdict::Unknown => "not judged",
    };
    [growth(value.change), noise.unwrap_or_default(), verdict.to_owned()]
}

fn growth(change: Option<f64>) -> String {
    match change {
        None => UNKNOWN.to_owned(),
        Some(change @ 9.0..) => format!("{:.0}×", change + 1.0),
        Some(change) => format!("{:+.1}%", change * 100.0),
    }
}

fn amount(value: Option<u64>, unit: Unit) -> String {
    match unit {
        Unit::Ns => units::time(value),
        Unit::Bytes => units::bytes(value),
        Unit::Count => value.map_or(UNKNOWN.to_owned(), units::count),
    }
}

/// `old → new`, or just the one if they read the same.
fn transition([old, new]: [Option<u64>; 2], unit: Unit) -> String {
    match [old, new].map(|value| amount(value, unit)) {
        _ if old.is_none() && new.is_none() => String::new(),
        [old, new] if old == new => new,
        [old, new] => format!("{old} → {new}"),
    }
}

fn figures(title: &'static str, figures: &[Figure]) -> Section {
    let row = |Figure { name, unit, value, .. }: &Figure| {
        let cells = [name.to_string(), amount(value.old, *unit), amount(value.new, *unit)];
        (value.verdict, [cells, judgement(value)].concat())
    };
    let columns = [[Table::text("figure"), Table::number("old"), Table::number("new")], JUDGEMENT].concat();
    Section { title, columns, rows: figures.iter().map(row).collect(), left_out: 0 }
}

fn timings(title: &'static str, rows: &[Row], top: usize) -> Section {
    let cells = |row: &Row| {
        let both = |value: fn(&RowSide) -> Option<u64>| [&row.old, &row.new].map(|side| value(side.as_ref()?));
        let each = &row.typical_ns;
        let first = [shortened(&row.name), units::time(each.old), units::time(each.new)];
        let last = [
            transition(both(|side| Some(side.count)), Unit::Count),
            transition(both(|side| side.bytes), Unit::Bytes),
            shortened(&row.remarks.join(", ")),
            transition(both(|side| side.total_ns), Unit::Ns),
        ];
        (each.verdict, [&first[..], &judgement(each), &last].concat())
    };
    let first = [Table::text("name"), Table::number("old each"), Table::number("new each")];
    let last = [Table::number("count"), Table::number("bytes"), Table::text("remarks"), Table::number("total")];
    let columns = [&first[..], &JUDGEMENT, &last.map(Column::optional)].concat();
    Section {
        title,
        columns,
        rows: rows.iter().take(top).map(cells).collect(),
        left_out: rows.len().saturating_sub(top),
    }
}

fn lines(rows: &[LineRow], top: usize) -> Section {
    let cells = |row: &LineRow| {
        let (time, sides) = (&row.time_ns, [row.old.as_ref(), row.new.as_ref()]);
        let mark = if row.estimated { "~" } else { "" };
        let [old, new] =
            [time.old, time.new].map(|ns| ns.map_or(UNKNOWN.into(), |ns| mark.to_owned() + &units::time(ns)));
        let numbers = transition(sides.map(|side| Some(side?.line.into())), Unit::Count);
        let source = sides[1].or(sides[0]).map(|side| shortened(side.text.trim())).unwrap_or_default();
        let first = [shortened(&row.kernel), numbers, old, new];
        (time.verdict, [&first[..], &judgement(time), &[source]].concat())
    };
    let first = [Table::text("kernel"), Table::number("line"), Table::number("old"), Table::number("new")];
    Section {
        title: if rows.iter().any(|row| row.estimated) {
            "Lines, in a dispatch (~ is estimated)"
        } else {
            "Lines, in a dispatch"
        },
        columns: [&first[..], &JUDGEMENT, &[Table::text("source")]].concat(),
        rows: rows.iter().take(top).map(cells).collect(),
        left_out: rows.len().saturating_sub(top),
    }
}

fn title(comparison: &Comparison) -> String {
    let name = |side: &Side| match side.reruns {
        0 => side.name.clone(),
        reruns => format!("{} (best of {})", side.name, reruns + 1),
    };
    format!("{} → {}", name(&comparison.old), name(&comparison.new))
}

fn outcome(gate: &Gate) -> String {
    let limit = format!("{}%", (gate.limit * 1e8).round() / 1e6);
    match gate.regressions.len() as u64 {
        _ if gate.passed => format!("Passed: no regression over {limit}."),
        0 => "Failed: the new run cannot be vouched for.".to_owned(),
        count => format!("Failed: {} over {limit}.", clscope_model::count_of(count, "regression")),
    }
}

/// A sentence for each thing behind the outcome.
fn findings(gate: &Gate) -> impl Iterator<Item = String> {
    let describe = |Excess { section, name, unit, value }: &Excess| {
        let subject = if *section == "kernels" { format!("Kernel {}", shortened(name)) } else { name.clone() };
        let growth = value.change.map(|change| format!(", {}", growth(Some(change)))).unwrap_or_default();
        format!("{subject}: {} → {}{growth}", amount(value.old, *unit), amount(value.new, *unit))
    };
    let doubts = gate.inconclusive.iter().map(move |excess| {
        format!("{}, is over the limit but within its noise of ±{}", describe(excess), units::share(excess.value.noise))
    });
    gate.obstacles.iter().cloned().chain(gate.regressions.iter().map(describe)).chain(doubts)
}

fn notes(comparison: &Comparison) -> impl Iterator<Item = String> {
    let problems = [("old", &comparison.old), ("new", &comparison.new)].into_iter().flat_map(|(name, side)| {
        side.problems.iter().map(move |problem| {
            format!("The {name} run has {}[{}]: {}", problem.severity.name(), problem.code, problem.message)
        })
    });
    problems.chain(comparison.notes.iter().cloned())
}
