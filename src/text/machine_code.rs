//! A GPU's machine code beside its source, for `lines --asm` and `builds --asm`.

use std::collections::{BTreeSet, HashMap};

use clscope_model::count_of;
use clscope_model::profile::{Instruction, InstructionClass, MachineCode, Mix};

use super::marked::{Cell, cell, cell_if_known, cells, phrase};
use super::units::{count, large_count, share};
use super::{Page, Table, style};

/// A wait for more loads than this names only their lines.
const LOADS_NAMED: usize = 2;

pub fn render(page: &mut Page, code: &MachineCode) {
    let mut summary =
        format!("  Machine code for {}: {}.", code.target, count_of(code.instructions.len() as u64, "instruction"));
    let uncounted: u64 = code.lines.iter().map(|mix| mix.uncounted).sum();
    if code.work_items.is_some() {
        let all = code.lines.iter().filter_map(executions).fold(0, u64::saturating_add);
        summary += &format!(" A work-item runs {}", phrase(&code.per_work_item(Some(all)), times));
        summary += &match uncounted {
            0 => ", by line:".to_owned(),
            _ => format!(", besides {} that the counts say nothing about. By line:", count(uncounted)),
        };
    }
    page.gap().line(&summary);
    lines(page, code);
    loops(page, code);
    let spilling = code.lines.iter().filter(|mix| mix.instructions.contains_key(&InstructionClass::Scratch));
    let spilling = Vec::from_iter(spilling.map(|mix| span(code, mix)));
    if !spilling.is_empty() {
        page.gap()
            .line(&format!("  Lines that use scratch memory, for spills or private arrays: {}.", spilling.join(", ")));
    }
    listing(page, code);
}

fn times(mean: f64) -> String {
    match mean {
        0.0 => "0".to_owned(),
        ..0.01 => "<0.01".to_owned(),
        ..10.0 if mean.fract() != 0.0 => format!("{mean:.2}"),
        _ => large_count(mean.round() as u64),
    }
}

fn executions(mix: &Mix) -> Option<u64> {
    mix.executions.values().copied().reduce(u64::saturating_add)
}

/// A line's number, with its file's name if the code has several.
fn place(code: &MachineCode, file: Option<&str>, lines: String) -> String {
    let first = code.lines.first().and_then(|mix| mix.file.as_deref());
    match (file, code.lines.iter().rev().find_map(|mix| mix.file.as_deref()) != first) {
        (None, _) => "none".to_owned(),
        (Some(file), true) => format!("{}:{lines}", file.rsplit(['/', '\\']).next().unwrap_or_default()),
        (Some(_), false) => lines,
    }
}

fn span(code: &MachineCode, mix: &Mix) -> String {
    let Mix { first_line: first, last_line: last, .. } = mix;
    place(code, mix.file.as_deref(), if first == last { first.to_string() } else { format!("{first}-{last}") })
}

/// The instructions that a work-item runs, if that is known, and otherwise those that there are.
fn by_class(code: &MachineCode, mix: &Mix, is_dynamic: bool) -> [Cell; InstructionClass::ALL.len()] {
    InstructionClass::ALL.map(|class| match mix.instructions.get(&class) {
        None => Cell::default(),
        Some(_) if is_dynamic => {
            cell(&code.per_work_item(mix.executions.get(&class).copied()), times).named("executions".into())
        }
        Some(&instructions) => count(instructions).into(),
    })
}

fn class_table<const N: usize>(first: [&'static str; N]) -> Table {
    let columns =
        first.map(Table::number).into_iter().chain(InstructionClass::ALL.map(|class| Table::number(class.name())));
    Table::new(&Vec::from_iter(columns.chain([Table::text("source").optional()])))
}

fn lines(page: &mut Page, code: &MachineCode) {
    let mut table = class_table(["line", "code", "run"]);
    for mix in &code.lines {
        let run = cell_if_known(&code.per_work_item(executions(mix)), times);
        let first = cells![span(code, mix), count(mix.instructions.values().sum()), run];
        table.row(
            first
                .into_iter()
                .chain(by_class(code, mix, code.work_items.is_some()))
                .chain(cells![mix.text.trim().to_owned()]),
        );
    }
    page.table(&table);
}

fn loops(page: &mut Page, code: &MachineCode) {
    let mut table = class_table(["lines", "address", "unrolled", "run"]);
    for mix in &code.loops {
        let unrolled =
            mix.unrolled.filter(|&factor| factor > 1).map(|factor| format!("~{factor}×")).unwrap_or_default();
        let run = cell_if_known(&code.per_work_item(executions(mix)), times);
        let first = cells![span(code, mix), format!("{:#x}", mix.address.unwrap_or(0)), unrolled, run];
        table.row(first.into_iter().chain(by_class(code, mix, false)).chain(cells![mix.text.trim().to_owned()]));
    }
    if !code.loops.is_empty() {
        page.gap().line("  Its loops, with the instructions that each holds:").table(&table);
    }
}

fn listing(page: &mut Page, code: &MachineCode) {
    let (text, number) = (Table::text, Table::number);
    let columns = [
        number("share"),
        number("runs"),
        number("address"),
        text("instruction"),
        text("waits for"),
        number("line"),
        text("source").optional(),
    ];
    let sources: HashMap<_, _> = code.lines.iter().map(|mix| ((&mix.file, mix.first_line), mix.text.trim())).collect();
    let by_address: HashMap<_, _> =
        code.instructions.iter().map(|instruction| (instruction.address, instruction)).collect();
    let line_of = |it: &Instruction| place(code, it.file.as_deref(), it.line.unwrap_or(0).to_string());
    for function in code.instructions.chunk_by(|_, next| next.symbol.is_none()) {
        let (mut table, mut previous) = (Table::new(&columns), None);
        for instruction in function {
            let loads = instruction.waits_for.iter().filter_map(|address| by_address.get(address));
            let waits = match instruction.waits_for.len() {
                ..=LOADS_NAMED => {
                    Vec::from_iter(loads.map(|load| format!("{:#x} (line {})", load.address, line_of(load)))).join(", ")
                }
                many => {
                    let lines = BTreeSet::from_iter(loads.map(|load| (load.line, line_of(load))));
                    format!(
                        "{many} loads (line {})",
                        Vec::from_iter(lines.into_iter().map(|(_, name)| name)).join(", ")
                    )
                }
            };
            let key = (&instruction.file, instruction.line.unwrap_or(0));
            let source = sources.get(&key).filter(|_| previous.replace(key) != Some(key));
            table.row(cells![
                instruction.share.filter(|&own| own > 0.0).map(share).unwrap_or_default(),
                cell_if_known(&code.per_work_item(instruction.executions), times),
                format!("{:#x}", instruction.address),
                instruction.text.clone(),
                waits,
                instruction.line.map(|_| line_of(instruction)).unwrap_or_default(),
                source.copied().unwrap_or_default().to_owned(),
            ]);
        }
        page.gap()
            .styled(style::DIM, &format!("  {}", function[0].symbol.as_deref().unwrap_or_default()))
            .table(&table);
    }
}
