//! A comparison as words and cells, which the terminal and Markdown lay out in their own ways.

pub mod markdown;
pub mod terminal;

use clscope_analysis::diff::{
    Change, CommandChange, Comparison, Excess, Figure, Gate, IterationsRow, LineRow, OldAndNew, Row, RowFigures,
    RowSide, Side, Unit, Verdict,
};
use clscope_model::kernel_name::readable;

use super::marked::{Cell, cell, cells};
use super::table::Column;
use super::units::{self, UNKNOWN};
use super::{Table, names, shortened};

struct Section {
    title: &'static str,
    columns: Vec<Column>,
    rows: Vec<(Verdict, Vec<Cell>)>,
    left_out: usize,
}

fn sections(comparison: &Comparison, top: usize) -> impl Iterator<Item = Section> {
    let all = [
        iterations(comparison.iterations.as_ref()),
        changed_commands(comparison.iterations.as_ref().map_or(&[], |row| &row.commands), top),
        timings("Ranges", &comparison.ranges, Row::figures, top),
        figures("Totals", &comparison.totals, comparison),
        timings("Kernels", &comparison.kernels, |row| comparison.kernel_figures(row), top),
        lines(&comparison.lines, top),
        timings("Transfers", &comparison.transfers, |row| comparison.transfer_figures(row), top),
        timings("Calls", &comparison.calls, Row::figures, top),
        figures("Memory", &comparison.memory, comparison),
    ];
    all.into_iter().filter(|section| !section.rows.is_empty()).map(with_short_names)
}

/// Cuts short the names in a section's first column, which Markdown and a pipe would show at any length.
fn with_short_names(mut section: Section) -> Section {
    let short =
        names::abbreviated(&Vec::from_iter(section.rows.iter().map(|(_, cells)| &*cells[0].text)), names::IN_TEXT);
    section.rows.iter_mut().zip(short).for_each(|((_, cells), name)| cells[0].text = name);
    section
}

const JUDGEMENT: [Column; 3] = [Table::number("change"), Table::number("noise"), Table::text("verdict")];

/// The cells of the [`JUDGEMENT`] columns.
fn judgement(value: &Change) -> [Cell; 3] {
    let noise = value.noise.filter(|&noise| noise > 0.0).map(|noise| format!("±{}", units::share(noise)));
    let verdict = match value.verdict {
        Verdict::Worse => "worse",
        Verdict::Better => "better",
        Verdict::Same if value.is_unchanged() => "same",
        Verdict::Same => "within noise",
        Verdict::Added => "added",
        Verdict::Removed => "removed",
        Verdict::Unknown => "not judged",
    };
    cells![growth(value.change), noise.unwrap_or_default(), verdict.to_owned()]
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

/// The old cell and the new. One that the verdict shows to be absent needs no footnote.
fn sides(OldAndNew { old, new }: &OldAndNew, unit: Unit, verdict: Verdict) -> [Cell; 2] {
    [(old, Verdict::Added), (new, Verdict::Removed)].map(|(figure, absence)| match verdict == absence {
        true => UNKNOWN.to_owned().into(),
        false => cell(figure, |value| amount(Some(value), unit)),
    })
}

/// An exact count or size in both runs, in one cell.
fn transition(values: [Option<u64>; 2], unit: Unit) -> Cell {
    let [old, new] = values.map(|value| amount(value, unit).into());
    if values == [None; 2] { Cell::default() } else { Cell::transition(old, new) }
}

fn figures(title: &'static str, figures: &[Figure], comparison: &Comparison) -> Section {
    let row = |figure: &Figure| {
        let [old, new] = sides(&comparison.values(figure), figure.unit, figure.value.verdict);
        let name = figure.name.to_lowercase();
        let (old, new) = (old.named(format!("old {name}")), new.named(format!("new {name}")));
        (figure.value.verdict, [cells![figure.name.to_owned(), old, new], judgement(&figure.value)].concat())
    };
    let columns = [[Table::text("figure"), Table::number("old"), Table::number("new")], JUDGEMENT].concat();
    Section { title, columns, rows: figures.iter().map(row).collect(), left_out: 0 }
}

fn iterations(row: Option<&IterationsRow>) -> Section {
    let figures = row.into_iter().flat_map(|row| {
        [
            ("Pace", Unit::Ns, &row.pace_ns),
            ("Median", Unit::Ns, &row.median_ns),
            ("p95", Unit::Ns, &row.p95_ns),
            ("Device idle in each", Unit::Ns, &row.idle_ns),
            ("Count", Unit::Count, &row.count),
        ]
    });
    let cells = |(name, unit, value): (&str, Unit, &Change)| {
        let [old, new] = sides(&value.measured(), unit, value.verdict);
        (value.verdict, [cells![name.to_owned(), old, new], judgement(value)].concat())
    };
    let columns = [[Table::text("figure"), Table::number("old"), Table::number("new")], JUDGEMENT].concat();
    Section { title: "Iterations", columns, rows: figures.map(cells).collect(), left_out: 0 }
}

fn changed_commands(rows: &[CommandChange], top: usize) -> Section {
    let cells = |&CommandChange { ref name, old_count, new_count, old_ns, new_ns }: &CommandChange| {
        let (counts, times) =
            (transition([old_count, new_count].map(Some), Unit::Count), transition([old_ns, new_ns], Unit::Ns));
        (Verdict::Unknown, cells![readable(name).into_owned(), counts, times].into())
    };
    Section {
        title: "What is different in an iteration",
        columns: vec![Table::names("command"), Table::number("count"), Table::number("time")],
        rows: rows.iter().take(top).map(cells).collect(),
        left_out: rows.len().saturating_sub(top),
    }
}

fn timings(title: &'static str, rows: &[Row], figures: impl Fn(&Row) -> RowFigures, top: usize) -> Section {
    let cells = |row: &Row| {
        let both = |value: fn(&RowSide) -> Option<u64>| [&row.old, &row.new].map(|side| value(side.as_ref()?));
        let each = &row.typical_ns;
        let RowFigures { typical, total } = figures(row);
        let [[old, new], [old_total, new_total]] = [&typical, &total].map(|ns| sides(ns, Unit::Ns, each.verdict));
        let has_total = total.old.basis().is_known() || total.new.basis().is_known();
        let first = cells![row.display_name.clone(), old, new];
        let last = cells![
            transition(both(|side| Some(side.count)), Unit::Count),
            transition(both(|side| side.bytes), Unit::Bytes),
            shortened(&row.remarks.join(", ")),
            if has_total { Cell::transition(old_total, new_total) } else { Cell::default() },
        ];
        (each.verdict, [&first[..], &judgement(each), &last].concat())
    };
    let first = [Table::names("name"), Table::number("old each"), Table::number("new each")];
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
        let [old, new] = sides(&row.times(), Unit::Ns, row.time_ns.verdict);
        let (time, sides) = (&row.time_ns, [row.old.as_ref(), row.new.as_ref()]);
        let numbers = transition(sides.map(|side| Some(side?.line.into())), Unit::Count);
        let source = sides[1].or(sides[0]).map(|side| shortened(side.text.trim())).unwrap_or_default();
        let first = cells![readable(&row.kernel).into_owned(), numbers, old, new];
        (time.verdict, [&first[..], &judgement(time), &cells![source]].concat())
    };
    let first = [Table::names("kernel"), Table::number("line"), Table::number("old"), Table::number("new")];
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
        let subject = match *section {
            "kernels" => format!("Kernel {}", names::brief(name)),
            "ranges" => format!("Range {}", shortened(name)),
            "calls" => format!("Calls of {name}"),
            "transfers" => format!("Transfers of the kind {name}"),
            _ => name.clone(),
        };
        let growth = value.change.map(|change| format!(", {}", growth(Some(change)))).unwrap_or_default();
        #[expect(clippy::disallowed_fields, reason = "a gate judges only medians and sizes, which are never estimates")]
        let [old, new] = [value.old, value.new].map(|value| amount(value, *unit));
        format!("{subject}: {old} → {new}{growth}")
    };
    let doubts = gate.inconclusive.iter().map(move |excess| {
        format!("{}, is over the limit but within its noise of ±{}", describe(excess), units::share(excess.value.noise))
    });
    let reruns = gate.reruns_needed.map(|count| {
        let more = clscope_model::count_of(count.into(), "more run");
        format!("The runs are too noisy to tell. About {more} of each side would settle it: give them as --old-rerun and --new-rerun.")
    });
    let negligible = gate
        .negligible
        .iter()
        .map(move |excess| format!("{}, is too small a part of the run to count", describe(excess)));
    gate.obstacles
        .iter()
        .cloned()
        .chain(gate.regressions.iter().map(describe))
        .chain(doubts)
        .chain(reruns)
        .chain(negligible)
}

fn notes(comparison: &Comparison) -> impl Iterator<Item = String> {
    let problems = [("old", &comparison.old), ("new", &comparison.new)].into_iter().flat_map(|(name, side)| {
        side.problems.iter().map(move |problem| {
            format!("The {name} run has {}[{}]: {}", problem.severity.name(), problem.code, problem.message)
        })
    });
    problems.chain(comparison.notes.iter().cloned())
}
