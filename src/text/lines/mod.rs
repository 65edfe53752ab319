//! `clscope lines`, as text.

mod details;
mod savings;

use anstyle::Style;
use clscope_model::profile::{Cost, CostBases, KernelLines, Line, Profile, Region};
use clscope_model::{Problem, Severity, count_of};

use super::marked::{Cell, cell, cell_if_known, cells};
use super::replay::typicality;
use super::units::{bar, large_count, share, time};
use super::{Page, Table, style};

const KERNELS_SHOWN: usize = 3;
/// A kernel with more lines than this shows only those with a cost, and their neighbours.
const SHOWN_WHOLE: usize = 60;
const NEIGHBOURS: usize = 1;
const WORTH_SHOWING: f64 = 0.005;
const BAR_WIDTH: usize = 8;

#[derive(Clone, Copy)]
pub struct View {
    pub every_kernel: bool,
    pub every_line: bool,
    pub asm: bool,
}

pub fn render(page: &mut Page, profile: &Profile, view: View) {
    let (shown, rest) =
        profile.kernels.split_at(profile.kernels.len().min(if view.every_kernel { usize::MAX } else { KERNELS_SHOWN }));
    let mut last_words: Vec<&Problem> = profile.problems.iter().collect();
    for kernel in shown {
        headline(page, kernel);
        for problem in &kernel.problems {
            match problem.severity {
                Severity::Note => last_words.extend((!last_words.contains(&problem)).then_some(problem)),
                _ => _ = page.problem(problem),
            }
        }
        source(page, kernel, view);
        savings::render(page, kernel, view);
        details::hardware(page, kernel, view);
        details::counted(page, kernel, view);
        regions(page, kernel, view);
        instructions(page, kernel);
        kernel.machine_code.iter().for_each(|code| super::machine_code::render(page, code));
    }
    if profile.kernels.is_empty() {
        page.line("No kernel ran. `clscope report` says why.");
    }
    if !rest.is_empty() {
        let mut table =
            Table::new(&[Table::names("name"), Table::number("total"), Table::text("method"), Table::text("problem")]);
        for kernel in rest {
            let problem = kernel.problems.iter().find(|problem| problem.severity != Severity::Note);
            table.row([
                kernel.shown_name().to_owned(),
                time(kernel.total_ns),
                kernel.method.clone().unwrap_or_default(),
                problem.map(|problem| problem.code.clone()).unwrap_or_default(),
            ]);
        }
        page.heading("Other kernels, which --kernel NAME or --all shows").table(&table);
    }
    last_words.into_iter().for_each(|problem| _ = page.gap().problem(problem));
}

fn headline(page: &mut Page, kernel: &KernelLines) {
    let build = kernel.build.as_ref().map(|build| format!(" (build {build})")).unwrap_or_default();
    let rank = kernel.rank.map(|rank| format!(", in rank {rank}")).unwrap_or_default();
    page.heading(&format!("{}{build} on {}{rank}", kernel.shown_name(), kernel.device));
    let each = time(kernel.total_ns.and_then(|ns| ns.checked_div(kernel.dispatches)));
    let mut summary = format!("{} in {}, {each} each.", time(kernel.total_ns), count_of(kernel.dispatches, "dispatch"));
    match (&kernel.method, &kernel.replay, kernel.dispatch) {
        (Some(method), Some(replay), Some(number)) => {
            page.line(&summary).line(&typicality(number, &replay.original));
            let how = if replay.cold_caches { " with cold caches" } else { "" };
            summary = format!("Replayed{how}, it took {}", time(replay.replay_ns));
            summary.extend(replay.sampled_ns.map(|ns| format!(" ({} under CUDA)", time(ns))));
            summary += if replay.output_matches == Some(true) { ", with the same output." } else { "." };
            summary += &match (kernel.estimated, kernel.cycles.map(large_count)) {
                (false, Some(cycles)) => {
                    let (samples, launches) = (count_of(kernel.samples, "sample"), count_of(replay.launches, "launch"));
                    format!(" {samples} by {method}, in {launches}. {cycles} cycles a dispatch, by the GPU's clock.")
                }
                _ => format!(" By {method}: executions are exact; shares, times and cycles (~) are estimates."),
            };
        }
        (Some(method), ..) => {
            let how =
                if kernel.estimated { "estimated from CPU time and clock rate" } else { "by the hardware's counter" };
            summary += &format!(" {} by {method}.", count_of(kernel.samples, "sample"));
            summary.extend(
                kernel.cycles.map(|cycles| format!(" {} cycles a dispatch on all cores, {how}.", large_count(cycles))),
            );
        }
        _ => {}
    }
    page.line(&summary);
}

/// A line's number, with its file's name if the kernel has several.
fn line_name(kernel: &KernelLines, file: &str, line: u32) -> String {
    match kernel.lines.first().zip(kernel.lines.last()).is_some_and(|(first, last)| first.file != last.file) {
        true => format!("{}:{line}", file.rsplit('/').next().unwrap_or_default()),
        false => line.to_string(),
    }
}

fn heat(share: f64) -> Style {
    match share {
        0.2.. => style::ERROR,
        0.05.. => style::WARNING,
        _ => style::PLAIN,
    }
}

/// A cost's bare share of its kernel, which decides whether and how prominently it is shown.
fn weight(cost: &Cost, bases: &CostBases) -> f64 {
    bases.figures(cost).share.unmarked().unwrap_or(0.0)
}

/// The share, time and cycles, which are left blank if there is no cost.
fn cost_cells(cost: &Cost, bases: &CostBases) -> [Cell; 3] {
    let figures = bases.figures(cost);
    match weight(cost, bases) > 0.0 {
        true => {
            [cell(&figures.share, share), cell(&figures.time_ns, time), cell_if_known(&figures.cycles, large_count)]
        }
        false => Default::default(),
    }
}

fn is_counted(kernel: &KernelLines) -> bool {
    kernel.bases().share.is_estimated()
}

fn load_wait_share(line: &Line) -> f64 {
    line.hardware.as_ref().map_or(0.0, |hardware| hardware.load_wait_share)
}

fn source(page: &mut Page, kernel: &KernelLines, view: View) {
    let (text, number) = (Table::text, Table::number);
    let columns = [
        number("share"),
        number("time"),
        number("cycles"),
        number("with calls").optional(),
        number("its loads"),
        number("executions"),
        text(" "),
        number("line"),
        text("source"),
    ];
    let is_whole = view.every_line || kernel.lines.len() <= SHOWN_WHOLE || kernel.samples == 0 && !is_counted(kernel);
    let bases = kernel.bases();
    for lines in kernel.lines.chunk_by(|a, b| a.file == b.file) {
        let is_warm = |line: &Line| {
            bases.inclusive_share(line).unmarked().unwrap_or(0.0).max(load_wait_share(line)) >= WORTH_SHOWING
        };
        let is_near_warm = |at: usize| {
            lines[at.saturating_sub(NEIGHBOURS)..].iter().take(at.min(NEIGHBOURS) + 1 + NEIGHBOURS).any(is_warm)
        };
        let (mut table, mut previous) = (Table::new(&columns), None);
        for (_, line) in lines.iter().enumerate().filter(|&(at, _)| is_whole || is_near_warm(at)) {
            if previous.replace(line.line).is_some_and(|previous| previous + 1 < line.line) {
                table.styled_row(style::DIM, ["", "", "", "", "", "", "", "⋮", ""].map(String::from));
            }
            let [own, time, cycles] = cost_cells(&line.own, &bases);
            let (own_share, inclusive) = (weight(&line.own, &bases), bases.inclusive_share(line));
            let with_calls =
                if inclusive.unmarked() > Some(own_share) { cell(&inclusive, share) } else { Cell::default() };
            let loads = Some(load_wait_share(line)).filter(|&share| share >= WORTH_SHOWING);
            let executions = line
                .executions
                .map(|count| if count == 0 { "never".to_owned() } else { count_of(count, "") })
                .unwrap_or_default();
            let heat_bar = bar(own_share, BAR_WIDTH);
            table.styled_row(
                heat(own_share.max(loads.unwrap_or(0.0))),
                cells![
                    own,
                    time,
                    cycles,
                    with_calls,
                    loads.map(share).unwrap_or_default(),
                    executions,
                    heat_bar,
                    line.line.to_string(),
                    line.text.replace('\t', "    "),
                ],
            );
        }
        if previous.is_some() {
            page.gap().styled(style::DIM, &format!("  {}", lines[0].file)).table(&table);
        }
    }
}

fn regions(page: &mut Page, kernel: &KernelLines, view: View) {
    let (text, number) = (Table::text, Table::number);
    let mut table = Table::new(&[
        number("share"),
        number("time"),
        number("cycles"),
        number("self"),
        text("total of"),
        text("code"),
    ]);
    let many_files = kernel.lines.iter().any(|line| line.file != kernel.lines[0].file);
    let place = |region: &Region| {
        let file =
            if many_files { format!("{} ", region.file.rsplit('/').next().unwrap_or_default()) } else { String::new() };
        match (region.first_line, region.last_line) {
            (first, last) if first == last => format!("{file}line {first}"),
            (first, last) => format!("{file}lines {first}-{last}"),
        }
    };
    let functions =
        kernel.functions.iter().map(|region| (region, format!("function {}, {}", region.function, place(region))));
    let loops = kernel.loops.iter().map(|region| (region, format!("loop in {}, {}", region.function, place(region))));
    let bases = kernel.bases();
    let is_shown =
        |cost: &Cost| weight(cost, &bases) > 0.0 && (view.every_line || weight(cost, &bases) >= WORTH_SHOWING);
    for (region, title) in functions.chain(loops).filter(|(region, _)| is_shown(&region.inclusive)) {
        let code = match region.vector_bits {
            _ if !view.asm || kernel.replay.is_some() => String::new(),
            Some(1..) => format!("vectorised, {} bits", region.vector_bits.unwrap_or(0)),
            _ => "not vectorised".to_owned(),
        };
        let rest = cells![cell(&bases.self_share(region), share), title, code];
        table.row(cost_cells(&region.inclusive, &bases).into_iter().chain(rest));
    }
    for unplaced in &kernel.unplaced {
        let title = format!("no line: {}", unplaced.symbol);
        table.styled_row(
            style::DIM,
            cost_cells(&unplaced.cost, &bases).into_iter().chain(cells![String::new(), title, String::new()]),
        );
    }
    if kernel.samples > 0 || is_counted(kernel) {
        page.gap().table(&table);
    }
}

fn instructions(page: &mut Page, kernel: &KernelLines) {
    let (text, number) = (Table::text, Table::number);
    for function in kernel.instructions.chunk_by(|_, next| next.symbol.is_none()) {
        let is_ptx = function[0].share.is_some();
        let mut table = Table::new(&[
            number("share"),
            number("samples"),
            number("line"),
            number(if is_ptx { "PTX line" } else { "address" }),
            text("instruction"),
        ]);
        for instruction in function {
            let samples = if instruction.samples > 0 { count_of(instruction.samples, "") } else { String::new() };
            let line = instruction.line.map(|line| line.to_string()).unwrap_or_default();
            let part = instruction.share.unwrap_or(instruction.samples as f64 / kernel.samples as f64);
            let own = instruction.share.filter(|&own| own > 0.0).map(share).unwrap_or_default();
            let address = if is_ptx { instruction.address.to_string() } else { format!("{:#x}", instruction.address) };
            table.styled_row(heat(part), [own, samples, line, address, instruction.text.clone()]);
        }
        let symbol = function[0].symbol.as_deref().unwrap_or_default();
        page.gap().styled(style::DIM, &format!("  {symbol}, the blocks that have samples")).table(&table);
    }
}
